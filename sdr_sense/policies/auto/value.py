"""The value of a look: what it may teach, counted in the reward that later slots would gain.

Each `*_value` is (runs, bands). A `rival`, (runs, 1), is the reward that those slots would earn anyway.
"""

import numpy as np

from sdr_sense.policies.auto.axes import Bands, blend, column
from sdr_sense.policies.auto.beliefs import Beliefs
from sdr_sense.policies.auto.models import DRIFT, ERROR, EVERY_MODEL, HAZARD, LEVELS, MODELS, ON_OFF, PERSISTENCE

# The shapes of these formulas are reasoned, but their numbers are fitted. Regret changes little near them.
_HORIZON_SLOTS, _HORIZON_PER_AGE = 100, 0.2
_ANY_LOOK = 0.03  # so that a look at the leader is worth something too
_SURPRISE = 92  # shared among the bands
_CHANGE_RATE = 0.2 * HAZARD + DRIFT**2
_LEVEL_MATTERS = 1 - 0.8 * ON_OFF  # little, where a user comes and goes: the present spell decides
_SPELL_SLOTS = 0.9 * PERSISTENCE / (1 - PERSISTENCE)
# How much of an idle verdict carries to the next slot, and how much gives way to the level.
_CARRIED, _RENEWED = PERSISTENCE * (1 - 2 * ERROR), 1 - PERSISTENCE


def _horizon(age: np.ndarray | int) -> np.ndarray:
    """The slots for which knowing a level pays: until it changes, and longer in a band that is seldom looked at."""
    return _LEVEL_MATTERS / (1 / (_HORIZON_SLOTS + _HORIZON_PER_AGE * age) + _CHANGE_RATE)


_FRESH_HORIZON = _horizon(1)


class Prospects:
    """What a look at each band might reveal. It changes only when the band is seen or an epoch passes."""

    def __init__(self, runs: int, bands: int) -> None:
        self.runs = runs
        # Each level's chance, times how far one look would reveal it, times the slots for which that would pay.
        self.stakes = np.zeros((runs * bands, len(LEVELS)), np.float32)
        # By model, the next slot's reward if this look is idle.
        self.after_idle = np.zeros((runs * bands, len(MODELS)), np.float32)

    def refresh(self, bands: Bands, beliefs: Beliefs, weights: np.ndarray, age: np.ndarray | None = None) -> None:
        """`age` is (bands, 1), or None for bands that have just been seen."""
        weights, mean = weights[bands], beliefs.mean[bands]
        horizon = _FRESH_HORIZON if age is None else _horizon(age)
        worth = weights * horizon * (1 - beliefs.memory[bands])  # a look within the same spell tells nothing new
        revealed = LEVELS - column((weights * mean).dot(EVERY_MODEL) - _ANY_LOOK)
        self.stakes[bands] = blend(worth, beliefs.level[bands]) * revealed
        self.after_idle[bands] = _RENEWED * mean + _CARRIED * column(beliefs.payouts.if_idle[bands])

    def level_value(self, rival: np.ndarray) -> np.ndarray:
        """The band's level may be higher than it has seemed."""
        gain = np.maximum(LEVELS - rival, 0)
        if self.runs == 1:
            return self.stakes.dot(gain)[np.newaxis]
        return (self.stakes.reshape(self.runs, -1, len(LEVELS)) @ column(gain))[..., 0]

    def spell_value(self, rival: np.ndarray, idle: np.ndarray, age: np.ndarray) -> np.ndarray:
        """The band may be in an idle spell, however poor its level. `idle` is each model's part of that chance."""
        gain = np.maximum(self.after_idle.reshape(self.runs, -1) - rival, 0).reshape(idle.shape)
        gain *= np.minimum(age, _SPELL_SLOTS)  # a look gains at most the slots since the last
        gain *= idle
        return gain.dot(EVERY_MODEL).reshape(self.runs, -1)


def surprise_value(rival: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """The band may have improved in a way that nothing so far suggests. `doubt` is in maximum gaps."""
    headroom = 1 - rival  # both the chance that a new level beats the rival, and by how much
    return (_SURPRISE / doubt.shape[1] * rival * headroom * headroom) * (doubt * doubt)
