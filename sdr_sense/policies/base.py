"""What every policy is: `choose` and `update`, on arrays shaped (runs, bands)."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from sdr_sense.errors import InputError
from sdr_sense.policies.state import restore_state, save_state


class Policy(ABC):
    """Picks the band to sense next, in many independent runs at once. Live use is one run."""

    adaptive = True  # False if its choices ignore the rewards
    unbiased = False  # True if they follow only long-run figures, so that its looks measure occupancy without bias

    def __init__(self, bands: int, runs: int = 1, seed: int | None = None) -> None:
        self.shape = (runs, bands)
        self.rng = np.random.default_rng(seed)
        self.slots = 0  # completed so far
        # Slots since each band was seen; 1 if in the slot before. Arrays keep each band's runs together
        # (order "F"), which makes a maximum over a few bands many times faster.
        self.age = np.ones(self.shape, np.intp, order="F")

    @abstractmethod
    def choose(self, allowed: np.ndarray | None = None) -> np.ndarray:
        """The band for each run, (runs,), from those that `allowed` marks. May be called again within a slot."""

    @abstractmethod
    def learn(self, reward: np.ndarray, seen: np.ndarray) -> None:
        """Take in one slot. `reward` is 0 where not `seen`; `age` and `slots` do not yet count the slot."""

    def update(self, reward: np.ndarray, seen: np.ndarray) -> None:
        """End a slot. `reward` counts only where `seen` is true, and must lie in [0, 1] there."""
        reward, seen = np.asarray(reward, float), np.asarray(seen, bool)
        if reward.shape != self.shape or seen.shape != self.shape:
            raise InputError(f"reward and seen must both have the shape (runs, bands) = {self.shape}")
        if not _in_range(reward) and not _in_range(reward := np.where(seen, reward, 0.0)):
            raise InputError("a reward is NaN or outside 0 to 1; scale rewards to that range")
        self.learn(reward * seen, seen)
        self.slots += 1
        self.age *= ~seen
        self.age += 1

    def check_allowed(self, allowed: np.ndarray) -> np.ndarray:
        """The mask that `choose` was given, once it is known to leave every run a band."""
        allowed = np.asarray(allowed, bool)
        if allowed.shape != self.shape or not allowed.any(axis=1).all():
            raise InputError(f"allowed must have the shape (runs, bands) = {self.shape}, and allow each run a band")
        return allowed

    def state(self) -> dict[str, np.ndarray]:
        """A copy of every array and number that the policy and its parts hold."""
        return save_state(self)

    def restore(self, state: Mapping[str, np.ndarray]) -> bool:
        """Carry on from `state`. One from another policy, shape or parameters changes nothing, and gives False."""
        return restore_state(self, state)


def _in_range(reward: np.ndarray) -> bool:
    # On a few bands, argmin is much quicker than min. Both point at a NaN, which fails the comparison.
    values = reward.ravel("K")
    return values[values.argmin()] >= 0 and values[values.argmax()] <= 1


def check_choice(choice: object, shape: tuple[int, int]) -> np.ndarray:
    """What a user's `choose` returned, once it is known to name a band for each run."""
    (runs, bands), pick = shape, np.asarray(choice)
    if pick.shape != (runs,) or pick.dtype.kind not in "iu" or pick[pick.argmin()] < 0 or pick[pick.argmax()] >= bands:
        raise InputError(f"choose() must give each of {runs} runs a band from 0 to {bands - 1}, not {choice!r:.60}")
    return pick


class IndexPolicy(Policy):
    """Senses each band once, then the one with the largest index. A tie goes to the longest wait."""

    def __init__(self, bands: int, runs: int = 1, seed: int | None = None) -> None:
        super().__init__(bands, runs, seed)
        self.starting = True  # until every band has been seen

    @abstractmethod
    def index(self) -> np.ndarray:
        """(runs, bands); +inf is allowed, NaN and -inf are not."""

    def choose(self, allowed: np.ndarray | None = None) -> np.ndarray:
        index = self.index()
        if self.starting:
            unseen = self.age > self.slots
            index, self.starting = np.where(unseen, np.inf, index), bool(unseen.any())
        if allowed is not None:
            index = np.where(self.check_allowed(allowed), index, -np.inf)
        largest = index[0, index.argmax()] if len(index) == 1 else index.max(axis=1, keepdims=True)
        return ((index == largest) * self.age).argmax(axis=1)


class Sweep(IndexPolicy):
    """Round-robin, like a sweeping scanner: always the band that has waited longest.

    `jitter` shortens each wait by a random share up to that, so that it cannot lock on to a periodic signal.
    """

    adaptive = False

    def __init__(self, bands: int, runs: int = 1, seed: int | None = None, *, jitter: float = 0.0) -> None:
        super().__init__(bands, runs, seed)
        self.jitter = jitter

    def learn(self, reward: np.ndarray, seen: np.ndarray) -> None:
        pass

    def index(self) -> np.ndarray:
        return self.age * self.rng.uniform(1 - self.jitter, 1, self.shape) if self.jitter else self.age
