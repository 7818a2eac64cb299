"""GLR-klUCB (Besson and Kaufmann): a kl-UCB index that forgets a band when a test finds that it has changed."""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np

from sdr_sense.policies.memory import NO_WEIGHT, MemoryPolicy
from sdr_sense.policies.ucb import HORIZON

# The published test tries every split of a band's rewards. This one keeps a few, each moved up to the present
# after its own number of looks, so its memory and time stay fixed.
_SPLIT_STEPS = np.unique(np.geomspace(2, 40_000, 36).round())
_EDGE = 1e-9  # keeps logarithms finite


def divergence(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Kullback-Leibler, between two coins."""
    p, q = p.clip(_EDGE, 1 - _EDGE), q.clip(_EDGE, 1 - _EDGE)
    return p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))


def kl_upper_bound(mean: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """The largest q with divergence(mean, q) <= limit, by Newton's method from above."""
    p = mean.clip(_EDGE, 1 - 1e-6)
    entropy = -p * np.log(p) - (1 - p) * np.log1p(-p)
    # Pinsker's bound is close for many looks, and the second for a bound near 1.
    q = np.minimum(p + np.sqrt(limit / 2), -np.expm1(-(limit + entropy) / (1 - p))).clip(p + _EDGE, 1 - _EDGE)
    for _ in range(4):
        excess = -entropy - p * np.log(q) - (1 - p) * np.log1p(-q) - limit
        q -= np.maximum(excess, 0) * q * (1 - q) / np.maximum(q - p, _EDGE)
    return q


@dataclass(eq=False, kw_only=True)
class GlrKlUCB(MemoryPolicy):
    """`horizon` sets the test's false-alarm rate, 1 / sqrt(horizon), and the share of forced exploration."""

    horizon: int = HORIZON

    def prepare(self) -> None:
        self.restarted = np.zeros(self.shape, order="F")  # the slot of each band's last restart
        # Each band's looks and total reward at each split.
        self.split_looks, self.split_total = np.zeros((2, *self.shape, len(_SPLIT_STEPS)))

    def index(self) -> np.ndarray:
        if (self.slots + 1) % round(sqrt(self.horizon / log(self.horizon))) == 0:
            return self.age  # forced exploration
        log_slots = np.log(self.slots - self.restarted + 1)
        limit = (log_slots + 3 * np.log(np.maximum(log_slots, 1))) / self.memory.weight
        return np.where(self.memory.weight < 1, np.inf, kl_upper_bound(self.mean, limit))

    def learn(self, reward: np.ndarray, seen: np.ndarray) -> None:
        super().learn(reward, seen)
        cells = np.nonzero(seen)
        looks, mean = self.memory.weight[cells][:, np.newaxis], self.mean[cells][:, np.newaxis]
        early_looks, early_total = self.split_looks[cells], self.split_total[cells]
        late_looks, late_total = looks - early_looks, looks * mean - early_total
        evidence = early_looks * divergence(early_total / np.maximum(early_looks, 1), mean)
        evidence += late_looks * divergence(late_total / late_looks, mean)
        changed = (evidence >= np.log(3 * looks**1.5 * sqrt(self.horizon))).any(axis=1)

        due = late_looks >= _SPLIT_STEPS
        self.split_looks[cells] = np.where(due, looks, early_looks)
        self.split_total[cells] = np.where(due, looks * mean, early_total)
        self._restart((cells[0][changed], cells[1][changed]))

    def _restart(self, cells: tuple[np.ndarray, np.ndarray]) -> None:
        self.memory.weight[cells], self.restarted[cells] = NO_WEIGHT, self.slots
        self.mean[cells] = self.split_looks[cells] = self.split_total[cells] = 0
