"""The `auto` policy: sense the band with the most expected reward plus value of looking. See docs/auto.md."""

import numpy as np

from sdr_sense.policies.auto import value
from sdr_sense.policies.auto.beliefs import Beliefs
from sdr_sense.policies.auto.deadline import Deadlines
from sdr_sense.policies.auto.models import EPOCH
from sdr_sense.policies.auto.weights import ModelWeights
from sdr_sense.policies.base import Policy


class Auto(Policy):
    """Learns how the bands change as well as how good they are. No band waits more than `max_gap` slots."""

    def __init__(self, bands: int, runs: int = 1, seed: int | None = None, *, max_gap: int = 1780) -> None:
        super().__init__(bands, runs, seed)
        self.beliefs = Beliefs(runs, bands)
        self.trust = ModelWeights(runs, bands)
        self.deadlines = Deadlines(runs, bands, max_gap)
        self.stakes = value.stakes(self.beliefs, self.trust.weights, np.ones(runs * bands, np.float32), slice(None))
        self.graded = False
        self.spread = np.tile([[0.0], [0.25]], runs)

    def choose(self, allowed: np.ndarray | None = None) -> np.ndarray:
        age = self.age.astype(np.float32)
        weighted = self.trust.weights * self.beliefs.expected()
        index = weighted.sum(axis=0).reshape(self.shape)
        if allowed is not None:
            index = np.where(allowed, index, -np.inf)
        best = index.max(axis=1, keepdims=True, initial=0)
        index += value.surprise_value(age / self.deadlines.max_gap, best)
        index += (
            value.level_value(self.stakes, best)
            + value.spell_value(self.beliefs, weighted, age.ravel(), best.repeat(self.shape[1]))
        ).reshape(self.shape)
        return self.deadlines.enforce(index.argmax(axis=1), self.age if allowed is None else self.age * allowed)

    def learn(self, reward: np.ndarray, seen: np.ndarray) -> None:
        self.deadlines.note(seen)
        looked = seen.ravel().nonzero()[0]
        rewards = reward.take(looked).astype(np.float32)
        self.trust.score(looked, self.beliefs.observe(looked, rewards, self._sharpness(looked, rewards)))
        self.beliefs.pass_slot()
        age = (self.age * ~seen + 1).astype(np.float32).ravel()
        changed: np.ndarray | slice = looked
        if self.slots % EPOCH == EPOCH - 1:
            self.trust.pass_epoch()
            self.beliefs.pass_epoch(self.trust.weights)
            changed = slice(None)
        self.stakes[changed] = value.stakes(self.beliefs, self.trust.weights, age, changed)

    def _sharpness(self, looked: np.ndarray, rewards: np.ndarray) -> np.ndarray | None:
        shortfall = rewards * (1 - rewards)
        self.graded = self.graded or bool(shortfall.any())
        if not self.graded:
            return None
        runs, run = self.shape[0], looked // self.shape[1]
        expected = (self.trust.weights * self.beliefs.expected()).take(looked, 1).sum(axis=0)
        self.spread *= 0.999
        self.spread[0] += np.bincount(run, shortfall, runs)
        self.spread[1] += np.bincount(run, expected * (1 - expected), runs) + 1e-9
        return (1 / (1 - 0.75 * np.minimum(self.spread[0] / self.spread[1], 0.95))).astype(np.float32)[run]
