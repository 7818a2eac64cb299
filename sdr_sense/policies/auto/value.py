"""The value of a look: what it may teach, counted in the reward that later slots would gain.

Each `*_value` is (runs, bands). A `rival`, (runs, 1), is the reward that those slots would earn anyway.
"""

import numpy as np

from sdr_sense.policies.auto.axes import Bands, column
from sdr_sense.policies.auto.beliefs import Beliefs
from sdr_sense.policies.auto.models import DRIFT, ERROR, EVERY_MODEL, HAZARD, LEVELS, ON_OFF, PERSISTENCE

_CHANGE_RATE = 0.2 * HAZARD + DRIFT**2
_LEVEL_MATTERS = 1 - 0.8 * ON_OFF  # little, where a user comes and goes: the present spell decides
_SPELL_SLOTS = 0.9 * PERSISTENCE / (1 - PERSISTENCE)
_CARRIED, _RENEWED = PERSISTENCE * (1 - 2 * ERROR), 1 - PERSISTENCE


class Prospects:
    """What a look at each band might reveal. It changes only when the band is seen or an epoch passes."""

    def __init__(self, runs: int, bands: int) -> None:
        self.runs = runs
        # Each level's chance, times how far one look would reveal it, times the slots for which that would pay.
        self.stakes = np.zeros((runs * bands, len(LEVELS)), np.float32)
        self.after_idle = np.zeros(
            (runs * bands, len(HAZARD)), np.float32
        )  # the next slot's reward, if this look is idle

    def refresh(self, bands: Bands, beliefs: Beliefs, weights: np.ndarray, age: np.ndarray | int) -> None:
        weights, mean = weights[bands], beliefs.mean[bands]
        # Knowledge pays until the level changes, and for longer in a band that is seldom looked at.
        horizon = _LEVEL_MATTERS / (1 / (100 + 0.2 * age) + _CHANGE_RATE)
        worth = weights * horizon * (1 - beliefs.memory[bands])  # a look within the same spell tells nothing new
        revealed = LEVELS - column(np.vecdot(weights, mean) - 0.03)
        self.stakes[bands] = (worth[..., np.newaxis, :] @ beliefs.level[bands])[..., 0, :] * revealed
        self.after_idle[bands] = _RENEWED * mean + _CARRIED * column(beliefs.payouts.if_idle[bands])

    def level_value(self, rival: np.ndarray) -> np.ndarray:
        """The band's level may be higher than it has seemed."""
        gain = np.maximum(LEVELS - rival, 0)
        return (self.stakes.reshape(self.runs, -1, len(LEVELS)) @ column(gain))[..., 0]

    def spell_value(self, rival: np.ndarray, idle: np.ndarray, age: np.ndarray) -> np.ndarray:
        """The band may be in an idle spell, however poor its level. `idle` is each model's part of that chance."""
        gain = np.maximum(self.after_idle.reshape(self.runs, -1) - rival, 0).reshape(idle.shape)
        gain *= np.minimum(age, _SPELL_SLOTS)
        gain *= idle
        return gain.dot(EVERY_MODEL).reshape(self.runs, -1)


def surprise_value(rival: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """The band may have improved in a way that nothing so far suggests. `doubt` is in maximum gaps."""
    headroom = 1 - rival  # both the chance that a new level beats the rival, and by how much
    return (92 / doubt.shape[1] * rival * headroom * headroom) * (doubt * doubt)
