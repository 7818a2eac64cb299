"""The scheduler: where each radio looks next, and for how many looks.

The sensor calls it at three points:

    review   after each update of the advice, with the bands that matter now (`priorities.py`)
    assign   before each step, for one request to each radio
    learn    after each step, to give the policy its rewards, from 0 to 1

All radios share one policy, but each has a schedule of its own: `hop_schedule.py` for a radio that is retuned for each
visit, and `sweep_schedule.py` for one that sweeps by itself.
"""

from collections.abc import Collection

import numpy as np

from sdr_sense.policies import Policy
from sdr_sense.policies.appointments import RevisitRequest
from sdr_sense.sensing.hop_schedule import HopSchedule
from sdr_sense.sensing.priorities import Priorities
from sdr_sense.sensing.radio_schedule import RadioSchedule
from sdr_sense.sensing.receiver import Receiver
from sdr_sense.sensing.records import Looks
from sdr_sense.sensing.requests import Request
from sdr_sense.sensing.sweep_schedule import SweepSchedule


class Scheduler:
    """With `policy_only`, the policy chooses every look, and each one counts as unbiased."""

    def __init__(
        self, policy: Policy, receivers: list[Receiver], watch_only: np.ndarray, seed: int | None, policy_only: bool
    ) -> None:
        self.policy = policy
        self.revisits: Collection[RevisitRequest] | None = None  # where and when a scan would like to listen
        self._receivers = receivers
        self._watch_only = watch_only  # (bands,) those that are never advised
        self._policy_only = policy_only
        self._rng = np.random.default_rng(seed)
        self._schedules: dict[Receiver, RadioSchedule] = {}

    def review(self, priorities: Priorities) -> None:
        """Take new priorities. This must be called before the first `assign`."""
        self._priorities = {
            receiver: priorities.by_group(receiver.group_of, len(receiver.groups)) for receiver in self._receivers
        }
        for receiver, schedule in self._schedules.items():
            schedule.priorities = self._priorities[receiver]

    def assign(self, receivers: list[Receiver], now_s: float) -> dict[Receiver, Request]:
        """A request for each of these radios. Two share a channel group only if there is no other."""
        if not self._schedules:  # only a radio that has started knows whether it sweeps
            self._schedules = {receiver: self._make_schedule(receiver) for receiver in self._receivers}
        schedules = [self._schedules[receiver] for receiver in receivers]
        schedules.sort(key=lambda schedule: schedule.precedence, reverse=True)
        taken = np.zeros(len(self._watch_only), bool)  # the bands that a radio has been sent to in this step
        requests = {schedule.receiver: schedule.next_request(taken, self.revisits, now_s) for schedule in schedules}

        for schedule in schedules:
            request = requests[schedule.receiver]
            if request.visit and isinstance(schedule, HopSchedule) and schedule.can_choose_ahead(len(self._receivers)):
                next_hz = schedule.choose_ahead(taken, self.revisits, now_s)
                requests[schedule.receiver] = request._replace(next_hz=next_hz)
        return requests

    def learn(self, seen: list[Looks]) -> None:
        """Give the policy the rewards of one step, slot by slot. Where radios differ, the lowest reward counts."""
        if not seen:
            return
        slots = max(len(looks.t_s) for looks in seen)
        reward = np.full((slots, 1, len(self._watch_only)), np.inf)  # (slots, runs, bands)
        for looks in seen:
            rows = slice(len(looks.t_s))
            reward[rows, 0, looks.bands] = np.minimum(reward[rows, 0, looks.bands], looks.reward)
        observed = np.isfinite(reward)
        for slot_reward, slot_observed in zip(np.where(observed, reward, 0), observed, strict=True):
            self.policy.update(slot_reward, slot_observed)

    def _make_schedule(self, receiver: Receiver) -> RadioSchedule:
        kind = SweepSchedule if receiver.sweep else HopSchedule
        return kind(receiver, self.policy, self._priorities[receiver], self._watch_only, self._policy_only, self._rng)
