"""Recency-based exploration (Oksanen and Koivunen): a mean, plus a bonus that grows while a band waits."""

import numpy as np

from sdr_sense.policies.base import IndexPolicy


def recency_bonus(age: np.ndarray, gap: int) -> np.ndarray:
    """sqrt(ln(gap / (gap - age))). Age can pass the gap while a radio is unplugged: that is +inf, never NaN."""
    with np.errstate(divide="ignore"):
        return np.sqrt(-np.log1p(-np.minimum(age / gap, 1.0)))


class NRBE(IndexPolicy):
    """A discounted mean plus the recency bonus. No band waits more than `max_gap` slots."""

    def __init__(
        self, bands: int, runs: int = 1, seed: int | None = None, *, gamma: float = 0.98, max_gap: int = 1700
    ) -> None:
        super().__init__(bands, runs, seed)
        self.gamma, self.max_gap = gamma, max_gap
        self.mean, self.weight = np.zeros(self.shape), np.zeros(self.shape)

    def learn(self, reward: np.ndarray, seen: np.ndarray) -> None:
        self.weight[seen] = self.weight[seen] * self.gamma ** self.age[seen] + 1
        self.mean[seen] += (reward[seen] - self.mean[seen]) / self.weight[seen]

    def index(self) -> np.ndarray:
        return self.mean + recency_bonus(self.age, self.max_gap)
