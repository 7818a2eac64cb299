"""What the schedule of a hopping radio and that of a sweeping radio share: their state, and the call to the policy.

Times here are in seconds. A policy counts slots, so its briefing gives them in hops: a hop is a retune and a look.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection

import numpy as np

from sdr_sense.policies import Briefing, Policy
from sdr_sense.policies.appointments import RevisitRequest, ScanBriefing
from sdr_sense.sensing.priorities import GroupPriorities
from sdr_sense.sensing.receiver import Receiver
from sdr_sense.sensing.requests import Request

_SHORTEST_OFFSET_S, _LONGEST_OFFSET_S = 0.25, 4.0  # for which a radio that does not move keeps one tuning offset


class RadioSchedule(ABC):
    """Makes the requests for one radio."""

    def __init__(
        self,
        receiver: Receiver,
        policy: Policy,
        priorities: GroupPriorities,
        watch_only: np.ndarray,
        policy_only: bool,
        rng: np.random.Generator,
    ) -> None:
        self.receiver = receiver
        self.priorities = priorities
        self._policy = policy
        self._watch_only = watch_only
        self._policy_only = policy_only
        self._rng = rng
        # An adaptive policy chooses by past verdicts. That biases its looks, unless it declares that it does not.
        self._adaptive = getattr(policy, "adaptive", True) and not policy_only
        self._unbiased = not self._adaptive or getattr(policy, "unbiased", False)
        self._group = -1  # the channel group that the radio is at
        self._visited_s = np.full(len(receiver.groups), -math.inf)  # each group's latest visit
        self._deferred: tuple[int, Request] | None = None  # a group and its request, until its noise is measured

    @abstractmethod
    def next_request(self, taken: np.ndarray, revisits: Collection[RevisitRequest] | None, now_s: float) -> Request:
        """`taken` is (bands,), and marks those that other radios have. A hopping radio marks its own in it."""

    @property
    def precedence(self) -> tuple[bool, float]:
        """The radio at the most promising group chooses first, so that two never trade places for nothing."""
        return self._deferred is not None, self.priorities.improvement[self._group]

    def _brief_policy(self, now_s: float, scan: ScanBriefing | None = None) -> None:
        if not hasattr(self._policy, "brief"):
            return
        receiver, priorities, hop_s = self.receiver, self.priorities, self.receiver.hop_s
        briefing = Briefing(
            group_of=receiver.group_of,
            improvement=priorities.improvement,
            watched=priorities.watched,
            wait=(now_s - self._visited_s) / hop_s,
            cost=receiver.visit_s / hop_s,
            correlation=(receiver.account.fast.tau_s + priorities.slow_tau_s) / hop_s,
            uncertainty=priorities.uncertainty,
            scan=scan,
        )
        self._policy.brief(briefing)


def offset_period_s(now_s: float) -> float:
    """How long one tuning offset is kept: briefly early in a run, so that both offsets are soon seen."""
    return min(max(_SHORTEST_OFFSET_S, now_s / 2), _LONGEST_OFFSET_S)


def without(bands: np.ndarray, unwanted: np.ndarray) -> np.ndarray:
    """The mask `bands` less the `unwanted` ones, or all of it if none would be left."""
    rest = bands & ~unwanted
    return rest if rest.any() else bands
