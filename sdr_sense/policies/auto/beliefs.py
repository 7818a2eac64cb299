"""What each model believes about each band: a Bayes filter on its level, and on whether it is idle just now."""

import numpy as np

from sdr_sense.policies.auto.models import ERROR, JUMPS, LEVEL_PRIOR, LEVELS, MODELS, MOVES, PERSISTENCE

_ONES = np.ones_like(LEVELS)
_ON_OFF = (PERSISTENCE > 0).astype(np.float32)


class Beliefs:
    """The bands of all runs lie along one axis, run after run; `seen` indexes that axis."""

    def __init__(self, runs: int, bands: int) -> None:
        self.level = np.tile(LEVEL_PRIOR, (len(MODELS), runs * bands, 1))  # (models, bands, levels): probabilities
        self.mean = self.level @ LEVELS  # (models, bands), as are the next two
        self.last = self.mean.copy()  # the mean reward at the time of the last look, given what it showed
        self.memory = np.zeros_like(self.mean)  # how much of that still holds: persistence ** age
        self.idle_reward = np.ones(runs * bands, np.float32)  # what each band pays when it pays at all
        self.idle_looks = np.zeros(runs * bands, np.float32)
        self.typical = np.tile(LEVEL_PRIOR, (runs, 1))  # (runs, levels): where levels lie in this spectrum

    def expected(self) -> np.ndarray:
        """(models, bands): the reward of a look in this slot."""
        return self.mean + self.memory * (self.last - self.mean)

    def observe(self, seen: np.ndarray, reward: np.ndarray, sharpness: np.ndarray | None) -> np.ndarray:
        """Apply Bayes' rule, and return each model's log-likelihood, (models, seen).

        A graded reward counts as that share of a success, `sharpness` times over. None says that all are 0 or 1.
        """
        memory, last, mean = (by_model.take(seen, 1) for by_model in (self.memory, self.last, self.mean))
        chance = (1 - memory)[..., np.newaxis] * LEVELS
        chance += (memory * last)[..., np.newaxis]
        level = _likelihood(chance, reward, sharpness)
        level *= self.level.take(seen, 1)
        level += 1e-15  # no level is ever ruled out, or sinks to a denormal number
        total = level @ _ONES
        level /= total[..., np.newaxis]
        self.level[:, seen], self.mean[:, seen] = level, level @ LEVELS

        evidence, idle = np.log(total), np.sign(reward)
        if sharpness is not None:
            self._learn_idle_reward(seen, reward, idle)
            # An on/off model explains a steady graded reward as one long idle spell, and then never learns the level.
            evidence -= _ON_OFF * (0.2 * reward * (1 - reward))
        idle_reward = self.idle_reward[seen]
        self.last[:, seen] = idle_reward * _after_verdict((mean + memory * (last - mean)) / idle_reward, idle)
        self.memory[:, seen] = 1
        return evidence

    def _learn_idle_reward(self, seen: np.ndarray, reward: np.ndarray, idle: np.ndarray) -> None:
        self.idle_looks[seen] = looks = self.idle_looks[seen] * (1 - 0.02 * idle) + idle
        before = self.idle_reward[seen]
        self.idle_reward[seen] = np.maximum(before + idle * (reward - before) / np.maximum(looks, 1), 1e-6)

    def pass_slot(self) -> None:
        self.memory *= PERSISTENCE

    def pass_epoch(self, weights: np.ndarray) -> None:
        """Let the levels drift and jump. A jump tends to land where other bands are."""
        runs, levels = self.typical.shape
        blended = np.einsum("mb,mbl->bl", weights, self.level).reshape(runs, -1, levels)
        self.typical += 0.0025 * (blended.mean(axis=1) - self.typical)
        landing = 0.7 * self.typical + 0.3 * LEVEL_PRIOR
        self.level = self.level @ MOVES
        by_run = self.level.reshape(len(MODELS), runs, -1, levels)
        by_run += (JUMPS[..., np.newaxis] * landing)[:, :, np.newaxis]
        self.mean = self.level @ LEVELS
        self.memory *= self.memory > 1e-6


def _likelihood(chance: np.ndarray, reward: np.ndarray, sharpness: np.ndarray | None) -> np.ndarray:
    if sharpness is None:
        return np.abs(chance - (1 - reward)[:, np.newaxis])
    successes, failures = (sharpness * reward)[:, np.newaxis], (sharpness * (1 - reward))[:, np.newaxis]
    return np.exp(successes * np.log(chance) + failures * np.log(1 - chance))


def _after_verdict(chance: np.ndarray, idle: np.ndarray) -> np.ndarray:
    """The chance that a second look at the same moment would read idle, given the first one's chance and verdict."""
    chance = np.minimum(np.maximum(chance, ERROR + 1e-4), 1 - 1e-4 - ERROR)
    busy = 1 - idle
    return ERROR + (chance - ERROR) * (1 - ERROR - busy) / (chance - busy)
