"""The value of a look: what it may teach, counted in reward that later slots would gain."""

import numpy as np

from sdr_sense.policies.auto.beliefs import Beliefs
from sdr_sense.policies.auto.models import DRIFT, ERROR, HAZARD, LEVELS, PERSISTENCE

_CHANGE_RATE = HAZARD / 4 + DRIFT**2
_SPELL = 0.2 * PERSISTENCE / (1 - PERSISTENCE)


def stakes(beliefs: Beliefs, weights: np.ndarray, age: np.ndarray, bands: np.ndarray | slice) -> np.ndarray:
    """(bands, levels): each level's chance, times how much a look would show it, times how long that would pay."""
    weights, age = weights[:, bands], age[bands]
    horizon = (1 - beliefs.memory[:, bands]) / (1 / (80 + 0.3 * age) + _CHANGE_RATE)
    mean = (weights * beliefs.mean[:, bands]).sum(axis=0)
    chance = np.einsum("mb,mbl->bl", weights * horizon, beliefs.level[:, bands])
    return chance * (LEVELS + (0.05 - mean)[:, np.newaxis])


def level_value(stakes: np.ndarray, best: np.ndarray) -> np.ndarray:
    """The band's level may be above `best`, (runs, 1), the reward that is to be had without it."""
    gain = np.maximum(LEVELS - best, 0)[..., np.newaxis]
    return (stakes.reshape(len(best), -1, len(LEVELS)) @ gain).ravel()


def spell_value(beliefs: Beliefs, weighted: np.ndarray, age: np.ndarray, best: np.ndarray) -> np.ndarray:
    """The band may be in an idle spell, however poor its level."""
    if_idle = (1 - PERSISTENCE) * beliefs.mean + PERSISTENCE * (1 - ERROR) * beliefs.idle_reward
    return (weighted * np.minimum(age / 2, _SPELL) * np.maximum(if_idle - best, 0)).sum(axis=0)


def surprise_value(waited: np.ndarray, best: np.ndarray) -> np.ndarray:
    """The band may have changed in a way that nothing so far suggests. `waited` is its age over the maximum gap."""
    return 19 / waited.shape[1] * (1 - best) * waited**2
