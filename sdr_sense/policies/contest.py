"""Best-arm identification: find the best band soonest, where the other policies collect the most reward."""

from typing import NamedTuple

import numpy as np

from sdr_sense.policies.appointments import ScanBriefing
from sdr_sense.policies.base import Policy

_JITTER = 0.3  # priorities are lowered by a random share up to this, so that visits cannot lock on to a periodic signal
_PATIENCE = 100.0  # a wait of this many hops doubles a channel group's priority
_WATCH_EVERY = 12.0  # a watched band is visited after at most this many hops


class Briefing(NamedTuple):
    """What a sensor tells the policy before a choice for one radio.

    Arrays have the shape (channel groups,). Times are in hops: one hop is a retune and a look.
    """

    group_of: np.ndarray  # (bands,) each band's group; one past the last group if this radio cannot tune to it
    improvement: np.ndarray  # the group's share of the expected improvement in the choice of band
    watched: np.ndarray  # the group holds the advised band, or one of the user's own
    wait: np.ndarray  # the time since this radio was last there; infinite if it never was
    cost: np.ndarray  # the time that a visit takes
    correlation: float  # the correlation time of occupancy
    uncertainty: float  # the uncertainty of the advice, from 0 to 1
    scan: ScanBriefing | None = None  # only a scan gives this


class Contest(Policy):
    """Visits the channel group with the highest priority, u × gain + (1 - u) × wait / (groups × time of a sweep):

        gain = expected improvement × tanh(wait / 2τ) × (1 + wait / patience) / cost

    τ is the correlation time, so the tanh is the share of an independent sample that a new look gives. u is the
    uncertainty of the advice; as it falls, the policy becomes an even sweep. With no briefing, as in the lab's reward
    worlds, it is Thompson sampling.
    """

    unbiased = True

    def __init__(self, bands: int, runs: int = 1, seed: int | None = None) -> None:
        super().__init__(bands, runs, seed)
        self.paid, self.looks = np.zeros((2, *self.shape))  # the sum and the number of rewards
        self._briefing: Briefing | None = None

    def brief(self, briefing: Briefing) -> None:
        self._briefing = briefing

    def learn(self, reward: np.ndarray, seen: np.ndarray) -> None:
        self.paid += reward
        self.looks += seen

    def choose(self, allowed: np.ndarray | None = None) -> np.ndarray:
        briefing, self._briefing = self._briefing, None
        if briefing is None:
            priority = self.rng.beta(1 + self.paid, 1 + self.looks - self.paid)
        else:
            by_group = np.append(self._priorities(briefing), 0.0)
            priority = by_group[briefing.group_of][np.newaxis]
        if allowed is not None:
            priority = np.where(self.check_allowed(allowed), priority, -np.inf)
        # Of a group's bands, take the one that has waited longest, since the last offset may have hidden it.
        return ((priority == priority.max(axis=1, keepdims=True)) * self.age).argmax(axis=1)

    def _priorities(self, briefing: Briefing) -> np.ndarray:
        wait = briefing.wait
        if np.isinf(wait).any():  # the first pass
            return np.isinf(wait).astype(float)
        independence = np.tanh(wait / (2 * briefing.correlation))
        priority = briefing.uncertainty * briefing.improvement * independence * (1 + wait / _PATIENCE) / briefing.cost
        priority += (1 - briefing.uncertainty) * wait / briefing.cost.sum() / len(wait)
        priority *= self.rng.uniform(1 - _JITTER, 1, len(wait))
        overdue = briefing.watched & (wait > _WATCH_EVERY)
        return priority + np.where(overdue, priority.max() + wait, 0.0)  # those go before all others
