"""Recency-based exploration (Oksanen and Koivunen): a mean, plus a bonus that grows while a band waits."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sdr_sense.policies.memory import MemoryPolicy
from sdr_sense.policies.risk import mean_variance

_LONGEST_TABLE = 500_000


def recency_bonus(age: np.ndarray, gap: int) -> np.ndarray:
    """sqrt(ln(gap / (gap - age))). Age can pass the gap while a radio is unplugged: that is +inf, never NaN."""
    with np.errstate(divide="ignore"):
        return np.sqrt(np.log(gap / np.maximum(gap - age, 0.0)))


@lru_cache(4)
def _bonus_by_age(gap: int) -> np.ndarray:
    return recency_bonus(np.arange(gap + 1), gap)


def _tabulated_bonus(age: np.ndarray, gap: int) -> np.ndarray:
    """The same, several times faster, for a gap that stays fixed."""
    return _bonus_by_age(gap).take(age.T, mode="clip").T if gap <= _LONGEST_TABLE else recency_bonus(age, gap)


@dataclass(eq=False, kw_only=True)
class RBE(MemoryPolicy):
    """For bands that never change: the plain mean, and a gap that grows with the run."""

    def index(self) -> np.ndarray:
        return self.mean + recency_bonus(self.age, self.slots + 1)


@dataclass(eq=False, kw_only=True)
class NRBE(MemoryPolicy):
    """A discounted mean plus the recency bonus. No band waits more than `max_gap` slots.

    With `rho` it prefers steady bands: the mean becomes mean - variance / rho.
    """

    gamma: float = 0.98
    max_gap: int = 1700
    rho: float | None = None

    def features(self, reward: np.ndarray) -> np.ndarray:
        return reward[np.newaxis] if self.rho is None else np.stack([reward, reward**2])

    def index(self) -> np.ndarray:
        worth = self.mean if self.rho is None else mean_variance(self.mean, self.variance, self.rho) / self.rho
        return worth + _tabulated_bonus(self.age, self.max_gap)


@dataclass(eq=False, kw_only=True)
class WRBE(MemoryPolicy):
    """The mean over the last `window` slots plus the recency bonus. No band waits longer than the window."""

    window: int = 800

    def index(self) -> np.ndarray:
        if self.slots < self.window:
            return self.mean + recency_bonus(self.age, self.slots + 1)
        return self.mean + _tabulated_bonus(self.age, self.window)
