"""What a policy remembers of each band: everything, a discounted past, or a window of slots."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import InitVar, dataclass
from math import log

import numpy as np

from sdr_sense.errors import InputError
from sdr_sense.policies.base import IndexPolicy

# The weight of a band with no looks. It is not 0, so that a formula can divide by it and get a huge bonus.
NO_WEIGHT = 1e-30

Features = Callable[[np.ndarray], np.ndarray]  # rewards of any shape to (features, *shape); the first is the reward


class Memory(ABC):
    """Each band's average of some features of its rewards, such as the reward itself and its square."""

    def __init__(self, shape: tuple[int, int], features: int) -> None:
        runs, bands = shape
        self.weight = np.full(shape, NO_WEIGHT, order="F")  # how many looks are remembered
        self.means = np.zeros((features, bands, runs)).transpose(0, 2, 1)  # (features, runs, bands)
        self.span = 0.0  # how many slots are remembered

    @abstractmethod
    def add(self, reward: np.ndarray, seen: np.ndarray, features: Features) -> None:
        """Take in one slot."""


class Discounted(Memory):
    """A look's weight shrinks by `gamma` every slot. With 1, nothing is forgotten."""

    def __init__(self, shape: tuple[int, int], features: int, gamma: float) -> None:
        super().__init__(shape, features)
        self.gamma = gamma

    def add(self, reward: np.ndarray, seen: np.ndarray, features: Features) -> None:
        # It keeps the mean, not a sum: a discounted sum underflows while a band waits, and its mean then drifts.
        looks = seen.astype(float)
        if self.gamma < 1:
            self.weight *= self.gamma
            self.weight += NO_WEIGHT
        self.weight += looks
        looks /= self.weight
        change = features(reward) - self.means
        change *= looks
        self.means += change
        self.span = self.span * self.gamma + 1


class Queue:
    """First in, first out, many numbers at a time. It grows to hold the most that were ever in it."""

    growing = ("ring",)

    def __init__(self, dtype: type) -> None:
        self.ring: np.ndarray = np.zeros(64, dtype)
        self.first = self.length = 0

    def push(self, values: np.ndarray) -> None:
        if (needed := self.length + len(values)) > len(self.ring):
            ring = np.zeros(needed + needed // 2, self.ring.dtype)
            ring[: len(self.ring)] = np.roll(self.ring, -self.first)
            self.ring, self.first = ring, 0
        end = (self.first + self.length) % len(self.ring)
        before_wrap = min(len(values), len(self.ring) - end)
        self.ring[end : end + before_wrap] = values[:before_wrap]
        self.ring[: len(values) - before_wrap] = values[before_wrap:]
        self.length = needed

    def pop(self, count: int) -> np.ndarray:
        values = self.ring[self.first : self.first + count]
        if len(values) < count:
            values = np.concatenate([values, self.ring[: count - len(values)]])
        self.first, self.length = (self.first + count) % len(self.ring), self.length - count
        return values


class Windowed(Memory):
    """The looks of the last `window` slots. It stores the looks made, not a window for every band."""

    def __init__(self, shape: tuple[int, int], features: int, window: int) -> None:
        super().__init__(shape, features)
        self.window = window
        # A cell is one band of one run, numbered band by band.
        self.looks = np.zeros(self.weight.size)
        self.sums = np.zeros((len(self.means), self.weight.size))
        self.cells, self.rewards, self.slot_sizes = Queue(np.int32), Queue(np.float64), Queue(np.int32)

    def add(self, reward: np.ndarray, seen: np.ndarray, features: Features) -> None:
        if self.slot_sizes.length == self.window:
            size = int(self.slot_sizes.pop(1)[0])
            self._count(self.cells.pop(size).astype(np.intp), features(self.rewards.pop(size)), np.subtract)
        cells = np.flatnonzero(seen.T)
        rewards = reward.T.take(cells)
        self._count(cells, features(rewards), np.add)
        self.cells.push(cells)
        self.rewards.push(rewards)
        self.slot_sizes.push(np.array([len(cells)]))
        self.span = self.slot_sizes.length

        runs, bands = self.weight.shape
        np.add(self.looks.reshape(bands, runs), NO_WEIGHT, out=self.weight.T)
        means = self.means.transpose(0, 2, 1)
        np.divide(self.sums.reshape(means.shape), np.maximum(self.weight.T, 1), out=means)
        means.clip(0, 1, out=means)  # adding and taking away leaves rounding errors

    def _count(self, cells: np.ndarray, features: np.ndarray, sign: np.ufunc) -> None:
        self.looks[cells] = sign(self.looks[cells], 1)
        for sums, values in zip(self.sums, features, strict=True):
            sums[cells] = sign(sums[cells], values)


@dataclass(eq=False)
class MemoryPolicy(IndexPolicy):
    """A memory plus a formula. A subclass lists its parameters as fields; `gamma` or `window` picks the memory."""

    bands: int
    runs: int = 1
    seed: InitVar[int | None] = None

    def __post_init__(self, seed: int | None) -> None:
        super().__init__(self.bands, self.runs, seed)
        gamma, window = getattr(self, "gamma", 1.0), getattr(self, "window", None)
        if window and gamma < 1:
            raise InputError("gamma and window are two ways to forget; give only one")
        features = len(self.features(np.zeros(1)))
        self.memory = Windowed(self.shape, features, window) if window else Discounted(self.shape, features, gamma)
        self.prepare()

    def prepare(self) -> None:
        """Check and set up whatever else the formula needs."""

    def features(self, reward: np.ndarray) -> np.ndarray:
        """What the memory averages: (features, *reward.shape), each from 0 to 1."""
        return reward[np.newaxis]

    def learn(self, reward: np.ndarray, seen: np.ndarray) -> None:
        self.memory.add(reward, seen, self.features)

    @property
    def mean(self) -> np.ndarray:
        return self.memory.means[0]

    @property
    def variance(self) -> np.ndarray:
        """For a policy whose second feature is the reward's square."""
        return np.maximum(self.memory.means[1] - self.mean**2, 0)

    @property
    def log_slots(self) -> float:
        """ln t, over the slots remembered. It is above 0, so that a band with no looks always has a bonus."""
        return log(max(self.memory.span, 1.001))

    def radius(self, scale: float | np.ndarray) -> np.ndarray:
        """sqrt(scale / looks), the shape of every confidence bound."""
        return np.sqrt(scale / self.memory.weight)


@dataclass(eq=False, kw_only=True)
class Forgetful(MemoryPolicy):
    """A formula made for bands that never change. With `gamma` or `window` it follows ones that do."""

    gamma: float = 1.0
    window: int | None = None
