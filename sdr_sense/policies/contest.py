"""Best-arm identification: find the best band soonest, where the other policies collect the most reward."""

from typing import NamedTuple

import numpy as np

from sdr_sense.policies.appointments import Diary
from sdr_sense.policies.base import Policy

_JITTER = 0.3
_PATIENCE = 100.0  # a wait of this many retunes doubles a tuning's claim
_WATCH_EVERY = 12.0  # retunes between looks at a watched band, at the most


class Briefing(NamedTuple):
    """What a sensor knows before a choice. Arrays are by tuning, and times are in units of a retune and a look."""

    tuning_of: np.ndarray  # (bands,); one past the last tuning for a band that this radio cannot reach
    worth: np.ndarray  # its share of the expected improvement in the choice of band
    watched: np.ndarray  # it holds the advised band, or one of the user's own
    wait: np.ndarray  # since this radio was last there; infinite if it never was
    cost: np.ndarray  # of a visit
    correlation: float  # how long occupancy stays correlated
    doubt: float  # about the advice, from 0 to 1
    diary: Diary | None = None  # from a scan


class Contest(Policy):
    """Looks where a look can do most for the choice of band, once the last one there has grown old:

        claim = expected improvement × tanh(wait / 2 correlation) × (1 + wait / patience) / cost

    As the doubt goes, that gives way to an even round. A sensor briefs it from its ledger. With no briefing it
    draws from its own counts, which is Thompson sampling.
    """

    unbiased = True

    def __init__(self, bands: int, runs: int = 1, seed: int | None = None) -> None:
        super().__init__(bands, runs, seed)
        self.paid, self.looks = np.zeros((2, *self.shape))
        self._briefing: Briefing | None = None

    def brief(self, briefing: Briefing) -> None:
        self._briefing = briefing

    def learn(self, reward: np.ndarray, seen: np.ndarray) -> None:
        self.paid += reward
        self.looks += seen

    def choose(self, allowed: np.ndarray | None = None) -> np.ndarray:
        briefing, self._briefing = self._briefing, None
        if briefing is None:
            claim = self.rng.beta(1 + self.paid, 1 + self.looks - self.paid)
        else:
            claim = np.append(self._claims(briefing), 0.0)[briefing.tuning_of][np.newaxis]
        if allowed is not None:
            claim = np.where(self.check_allowed(allowed), claim, -np.inf)
        # Of a tuning's bands the one that has waited longest, which an offset may have hidden.
        return ((claim == claim.max(axis=1, keepdims=True)) * self.age).argmax(axis=1)

    def _claims(self, briefing: Briefing) -> np.ndarray:
        wait = briefing.wait
        if np.isinf(wait).any():  # the first pass
            return np.isinf(wait) + 0.0
        news = np.tanh(wait / (2 * briefing.correlation))
        claim = briefing.doubt * briefing.worth * news * (1 + wait / _PATIENCE) / briefing.cost
        claim += (1 - briefing.doubt) * wait / briefing.cost.sum() / len(wait)
        claim *= self.rng.uniform(1 - _JITTER, 1, len(wait))
        return claim + (briefing.watched & (wait > _WATCH_EVERY)) * (claim.max() + wait)
