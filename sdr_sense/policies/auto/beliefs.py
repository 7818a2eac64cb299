"""What each model believes about each band: a Bayes filter on its level, and on whether it is idle just now."""

import numpy as np

from sdr_sense.policies.auto.axes import Bands, column
from sdr_sense.policies.auto.models import (
    DRIFTS,
    ERROR,
    EVERY_LEVEL,
    JUMPS,
    LEVEL_PRIOR,
    LEVELS,
    MODELS,
    ON_OFF,
    PERSISTENCE,
)
from sdr_sense.policies.auto.payouts import Payouts

_TYPICAL_SHARE = 0.75  # of the jumps, those that land at a typical level; the rest land anywhere
_TYPICAL_RATE = 0.0025  # an epoch
_STAYS = 1 - JUMPS
_LEAST_IDLE, _MOST_IDLE = ERROR + 1e-4, 1 - ERROR - 1e-4


class Beliefs:
    """A look is expected to pay the level, pulled towards what the last look showed for as long as spells last."""

    def __init__(self, runs: int, bands: int) -> None:
        self.level = np.tile(LEVEL_PRIOR, (runs * bands, len(MODELS), 1))  # (bands, models, levels): probabilities
        self.mean = _over_levels(self.level, LEVELS)  # (bands, models), as are the next two
        self.last = self.mean.copy()  # the mean reward at the time of the last look, given what it showed
        self.memory = np.zeros_like(self.mean)  # how much of that still holds: persistence ** age
        self.typical = np.tile(LEVEL_PRIOR, (runs, 1))  # (runs, levels): where levels lie in this spectrum
        self.payouts = Payouts(runs * bands)

    def expected(self) -> np.ndarray:
        """(bands, models): the reward of a look in this slot."""
        return self.mean + self.memory * (self.last - self.mean)

    def observe(self, seen: Bands, reward: np.ndarray) -> np.ndarray:
        """Apply Bayes' rule, and return each model's log-likelihood, (seen, models)."""
        sharpness = self.payouts.observe(seen, reward)
        memory = self.memory[seen]
        remembered, forgotten = memory * self.last[seen], 1 - memory
        chance = column(forgotten) * LEVELS  # of a reward, at each level
        chance += column(remembered)
        self._observe_spell(seen, reward, remembered + forgotten * self.mean[seen])
        evidence = self._observe_level(seen, _likelihood(chance, reward, sharpness))
        if sharpness is not None:
            # An on/off model would explain a steady graded reward as one long idle spell, and never learn the level.
            evidence -= ON_OFF * column(0.2 * reward * (1 - reward))
        return evidence

    def _observe_level(self, seen: Bands, likelihood: np.ndarray) -> np.ndarray:
        level = np.multiply(likelihood, self.level[seen], out=likelihood)
        level += 1e-15  # no level is ever ruled out, or sinks to a denormal number
        total = _over_levels(level, EVERY_LEVEL)
        level /= column(total)
        self.level[seen], self.mean[seen] = level, _over_levels(level, LEVELS)
        return np.log(total)

    def _observe_spell(self, seen: Bands, reward: np.ndarray, expected: np.ndarray) -> None:
        if_idle = column(self.payouts.if_idle[seen])
        self.last[seen] = if_idle * _after_verdict(expected / if_idle, column(np.sign(reward)))
        self.memory[seen] = 1

    def pass_slot(self) -> None:
        self.memory *= PERSISTENCE

    def pass_epoch(self, weights: np.ndarray) -> None:
        """Let the levels drift and jump."""
        runs, levels = self.typical.shape
        by_run = self.level.reshape(runs, -1, levels)
        occupied = (weights.reshape(runs, 1, -1) @ by_run)[:, 0] * (runs / len(weights))
        self.typical += _TYPICAL_RATE * (occupied - self.typical)
        landing = _TYPICAL_SHARE * self.typical + (1 - _TYPICAL_SHARE) * LEVEL_PRIOR

        for model, moves in DRIFTS.items():
            self.level[:, model] = self.level[:, model] @ moves
        level = self.level.reshape(runs, -1, *JUMPS.shape)
        level *= _STAYS
        level += JUMPS * landing[:, np.newaxis, np.newaxis]
        self.mean = _over_levels(self.level, LEVELS)
        self.memory *= self.memory > 1e-6


def _over_levels(level: np.ndarray, factors: np.ndarray) -> np.ndarray:
    if level.ndim == 2:
        return level.dot(factors)
    return level.reshape(-1, len(factors)).dot(factors).reshape(level.shape[:-1])


def _likelihood(chance: np.ndarray, reward: np.ndarray, sharpness: np.ndarray | None) -> np.ndarray:
    """A graded reward counts as that share of a success, `sharpness` times over. `chance` is overwritten."""
    if sharpness is None:
        chance -= column(column(1 - reward))
        return np.abs(chance, out=chance)
    log = np.log(1 - chance)
    log *= column(column(sharpness * (1 - reward)))
    np.log(chance, out=chance)
    chance *= column(column(sharpness * reward))
    log += chance
    return np.exp(log, out=log)


def _after_verdict(chance: np.ndarray, idle: np.ndarray) -> np.ndarray:
    """The chance that a second look at the same moment would read idle, from the first one's chance and verdict."""
    chance = np.minimum(np.maximum(chance, _LEAST_IDLE), _MOST_IDLE)
    return ERROR + (chance - ERROR) * (idle - ERROR) / (chance - (1 - idle))
