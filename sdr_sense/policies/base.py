"""What every policy is: `choose` and `update`, on arrays shaped (runs, bands)."""

from abc import ABC, abstractmethod

import numpy as np

from sdr_sense.errors import InputError


class Policy(ABC):
    """Picks the band to sense next, in many independent runs at once. Live use is one run."""

    adaptive = True  # False if its choices ignore the rewards, so that its looks measure occupancy without bias

    def __init__(self, bands: int, runs: int = 1, seed: int | None = None) -> None:
        self.shape = (runs, bands)
        self.rng = np.random.default_rng(seed)
        self.slots = 0  # completed so far
        self.age = np.ones(self.shape, np.intp)  # slots since each band was seen; 1 if in the slot before

    @abstractmethod
    def choose(self, allowed: np.ndarray | None = None) -> np.ndarray:
        """The band for each run, (runs,), from those that `allowed` marks. May be called again within a slot."""

    @abstractmethod
    def learn(self, reward: np.ndarray, seen: np.ndarray) -> None:
        """Take in one slot. `reward` is 0 where not `seen`; `age` and `slots` do not yet count the slot."""

    def update(self, reward: np.ndarray, seen: np.ndarray) -> None:
        """End a slot. `reward` counts only where `seen` is true, and must lie in [0, 1] there."""
        seen = np.asarray(seen, bool)
        if np.shape(reward) != self.shape or seen.shape != self.shape:
            raise InputError(f"reward and seen must both have the shape (runs, bands) = {self.shape}")
        reward = np.where(seen, reward, 0.0)
        if not (reward.min() >= 0 and reward.max() <= 1):  # NaN fails both
            raise InputError("a reward is NaN or outside 0 to 1; scale rewards to that range")
        self.learn(reward, seen)
        self.slots += 1
        self.age *= ~seen
        self.age += 1


class IndexPolicy(Policy):
    """Senses each band once, then the one with the largest index. A tie goes to the longest wait."""

    @abstractmethod
    def index(self) -> np.ndarray:
        """(runs, bands); +inf is allowed, NaN is not."""

    def choose(self, allowed: np.ndarray | None = None) -> np.ndarray:
        index = np.where(self.age > self.slots, np.inf, self.index())
        if allowed is not None:
            index = np.where(allowed, index, -np.inf)
        return ((index == index.max(axis=1, keepdims=True)) * self.age).argmax(axis=1)


class Sweep(IndexPolicy):
    """Round-robin, like a sweeping scanner: always the band that has waited longest."""

    adaptive = False

    def learn(self, reward: np.ndarray, seen: np.ndarray) -> None:
        pass

    def index(self) -> np.ndarray:
        return self.age
