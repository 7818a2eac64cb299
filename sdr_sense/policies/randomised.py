"""Policies that explore by chance."""

from dataclasses import dataclass
from itertools import pairwise
from math import e

import numpy as np

from sdr_sense.policies.base import Policy
from sdr_sense.policies.memory import MemoryPolicy


@dataclass(eq=False, kw_only=True)
class EpsilonGreedy(MemoryPolicy):
    """With probability `epsilon` any band, and otherwise the best discounted mean."""

    epsilon: float = 0.05
    gamma: float = 0.98

    def index(self) -> np.ndarray:
        runs, bands = self.shape
        exploring = np.flatnonzero(self.rng.random(runs) < self.epsilon)
        index = self.mean.copy(order="K")
        index[exploring] = self.rng.random((len(exploring), bands))
        return index


def _running_sum(values: np.ndarray) -> np.ndarray:
    """`cumsum` over the bands, which numpy is slow at for many runs of a few bands."""
    if len(values) < 20 * values.shape[1]:
        return values.cumsum(axis=1)
    sums = values.copy(order="F")
    for before, column in pairwise(sums.T):
        column += before
    return sums


class Exp3S(Policy):
    """EXP3.S (Auer, Cesa-Bianchi, Freund and Schapire): exponential weights that leak, so a band can come back.

    A share `gamma` of the draws is uniform, and `alpha` is the leak.
    """

    def __init__(
        self, bands: int, runs: int = 1, seed: int | None = None, *, gamma: float = 0.0658, alpha: float = 5e-5
    ) -> None:
        super().__init__(bands, runs, seed)
        self.gamma, self.alpha = gamma, alpha
        self.weight = np.full(self.shape, 1 / bands, order="F")
        # Of this slot's draws: how many, the bands drawn, and each band's probabilities summed.
        self.draws = 0
        self.drawn = np.zeros(self.shape, bool, order="F")
        self.offered = np.zeros(self.shape, order="F")

    def choose(self, allowed: np.ndarray | None = None) -> np.ndarray:
        runs, bands = self.shape
        probability = (1 - self.gamma) * self.weight + self.gamma / bands
        if allowed is not None:
            probability *= self.check_allowed(allowed)
            probability /= probability.sum(axis=1, keepdims=True)
        cumulative = _running_sum(probability)
        chosen = (cumulative <= self.rng.random((runs, 1)) * cumulative[:, -1:]).sum(axis=1)
        self.draws += 1
        self.drawn |= (np.arange(bands)[:, np.newaxis] == chosen).T
        self.offered += probability
        return chosen

    def learn(self, reward: np.ndarray, seen: np.ndarray) -> None:
        bands = self.shape[1]
        self.weight *= np.exp(self.gamma / bands * reward / self._chance_of_seeing(seen))
        self.weight += e * self.alpha / bands
        self.weight /= self.weight.sum(axis=1, keepdims=True)
        self.draws, self.drawn[...], self.offered[...] = 0, False, 0

    def _chance_of_seeing(self, seen: np.ndarray) -> np.ndarray | float:
        """Dividing a reward by this makes it unbiased. It is exact for one radio, and an estimate for several."""
        if not self.draws:
            return 1.0  # the look was not the policy's, so its weights had no say in it
        chance, beside = self.offered, seen & ~self.drawn
        if beside.any():
            # Bands that were seen together are taken to share a tuning, which a draw of any of them would show.
            of_drawn, of_beside = ((chance * mask).sum(axis=1, keepdims=True) for mask in (self.drawn, beside))
            chance = np.where(self.drawn, chance, of_drawn / self.draws) + of_beside / self.draws
        return chance.clip(self.gamma / self.shape[1], 1)
