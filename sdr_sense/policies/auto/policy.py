"""Sense the band with the most expected reward plus value of a look."""

import numpy as np

from sdr_sense.policies.auto.axes import Bands, best_of_run, positions
from sdr_sense.policies.auto.beliefs import Beliefs
from sdr_sense.policies.auto.deadline import Deadlines
from sdr_sense.policies.auto.models import EPOCH, EVERY_MODEL
from sdr_sense.policies.auto.value import Prospects, surprise_value
from sdr_sense.policies.auto.weights import ModelWeights
from sdr_sense.policies.base import Policy

_USUAL_RATE = 0.15  # an epoch
_DOUBT_KEPT = 0.97  # after a full reward
_STAY = 0.005  # a band that has just paid keeps the radio against one that is no better than this


class Auto(Policy):
    """Learns how the bands change as well as how good they are. No band waits more than `max_gap` slots."""

    def __init__(self, bands: int, runs: int = 1, seed: int | None = None, *, max_gap: int = 1780) -> None:
        super().__init__(bands, runs, seed)
        self.max_gap = max_gap
        self.beliefs = Beliefs(runs, bands)
        self.trust = ModelWeights(runs, bands)
        self.deadlines = Deadlines(runs, bands, max_gap)
        self.prospects = Prospects(runs, bands)
        self.prospects.refresh(slice(None), self.beliefs, self.trust.weights)
        self.usual = best_of_run(self._expected())  # the best expected reward, averaged over recent slots
        self.paid = np.zeros(self.shape, np.float32)  # in the slot before
        # Grows like age, but a look clears it only as far as it disappoints, so a good look is followed up at once.
        self.doubt = np.zeros(self.shape, np.float32)

    def choose(self, allowed: np.ndarray | None = None) -> np.ndarray:
        by_model = self.trust.weights * self.beliefs.expected()
        index = by_model.dot(EVERY_MODEL).reshape(self.shape)
        best, age = best_of_run(index), self.age
        dip = self.usual - best  # a passing dip makes a look cheap, but what it teaches pays only after the dip
        if allowed is not None:
            allowed = self.check_allowed(allowed)
            index, age = np.where(allowed, index, -np.inf), age * allowed
            best = best_of_run(index)

        index += self.prospects.level_value(best + dip / 2)
        index += self.prospects.spell_value(best + np.maximum(dip, 0), by_model, self._age_column())
        index += surprise_value(best, self.doubt)
        index += _STAY * self.paid
        return self.deadlines.enforce(index.argmax(axis=1), age)

    def learn(self, reward: np.ndarray, seen: np.ndarray) -> None:
        self.paid, looked = reward.astype(np.float32, order="C"), positions(seen)
        rewards = self.paid.ravel()[looked]
        self.trust.score(looked, self.beliefs.observe(looked, rewards))
        self.beliefs.pass_slot()
        self.deadlines.note(seen)
        self.doubt.ravel()[looked] *= _DOUBT_KEPT * rewards
        self.doubt += 1 / self.max_gap
        if (self.slots + 1) % EPOCH:
            self.prospects.refresh(looked, self.beliefs, self.trust.weights)
        else:
            self._pass_epoch(looked)

    def _pass_epoch(self, looked: Bands) -> None:
        self.trust.pass_epoch()
        self.beliefs.pass_epoch(self.trust.weights)
        age = self._age_column() + 1
        age[looked] = 1
        self.prospects.refresh(slice(None), self.beliefs, self.trust.weights, age)
        rate = max(_USUAL_RATE, EPOCH / (self.slots + 1))
        self.usual += rate * (best_of_run(self._expected()) - self.usual)

    def _expected(self) -> np.ndarray:
        return np.vecdot(self.trust.weights, self.beliefs.expected()).reshape(self.shape)

    def _age_column(self) -> np.ndarray:
        return self.age.astype(np.float32, order="C").reshape(-1, 1)
