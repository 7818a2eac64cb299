"""The schedule of a radio that is retuned for each visit. Each request goes to the first of these that is due:

1. An alarm check: one look at a band of the user's own, or at a suspect, which is close to raising or ending an alarm.
2. The round robin: it refreshes a stale noise measurement, or else takes one unbiased look at the channel group that
   has gone longest without one. Its timing is jittered, so that it cannot lock on to a periodic signal.
3. The policy's choice, for one or more looks.

The policy has the radio for at least 85% of the time. Two token buckets, both in seconds, enforce that:

    alarm reserve        fills at 0.10 s per second, up to 0.8 s
    round-robin credit   fills at 0.13 s per second, less what the reserve took

A visit to a tuning whose noise is not yet known is deferred until that has been measured.
The default policy, `contest`, chooses by long-run figures alone, so its looks are unbiased too.
"""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from sdr_sense.policies.appointments import Appointments, RevisitRequest, ScanBriefing
from sdr_sense.sensing.radio_schedule import RadioSchedule, offset_period_s, without
from sdr_sense.sensing.requests import Request
from sdr_sense.sensing.tunings import Visit

_OVERHEAD_SHARE = 0.13  # of the time, for steps 1 and 2; the rest of the 15% is left for set-up and rounding
_JITTER = 0.4  # an interval is scaled by a random factor between 1 - this and 1

_ALARM_SHARE = 0.1  # of the time, for all alarm checks
_OWN_SHARE = 0.06  # of the time, for those at the user's own bands
_ALARM_CHECK_S = 0.5  # between two checks of one group, as far as those shares allow
_ALARM_RESERVE_S = 0.8  # checks may run this far ahead of their share, to settle a suspicion quickly

_BATCH_VISITS = (3, 8)  # the round robin makes 3 to 7 visits in a row, which share one retune back to the policy's band
_WATCHED_SHARE = 0.25  # of the round robin's visits, for each band that is advised or the user's own

_VISIT_RETUNES = 2.0  # a full visit lasts this many times what a retune costs
_ONLY_GROUP_VISIT_S = 0.05  # the length of a visit if the radio has only one channel group

Choice = tuple[int, Request]  # a channel group, and the request for it


class HopSchedule(RadioSchedule):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        groups = self.receiver.groups
        self._unbiased_visit_s = np.zeros(len(groups))  # each group's latest unbiased visit
        self._offset = np.full(len(groups), -1)  # the offset that each group was last visited at
        self._arrived_s = 0.0  # at the present group and offset
        self._lowered = self.receiver.overloads.lowered  # by group, as of the last request
        self._chosen_ahead: Choice | None = None

        self._refilled_s = 0.0  # when the two buckets were last topped up
        self._alarm_reserve_s = _ALARM_RESERVE_S
        self._round_robin_credit_s = 0.0
        self._batch_left = 0  # visits in the round robin's present batch
        self._next_batch = _BATCH_VISITS[0]

        self._on_appointment = False  # the radio is listening where a scan asked, and the round robin must wait
        self._group_and_offset = {  # by centre frequency
            visit[0].center_hz: (number, offset)
            for number, group in enumerate(groups)
            for offset, visit in enumerate(group.visits)
        }

    def next_request(self, taken: np.ndarray, revisits: Collection[RevisitRequest] | None, now_s: float) -> Request:
        receiver = self.receiver
        if self._lowered is not receiver.overloads.lowered:  # a group whose gain has changed counts as unvisited
            self._visited_s[self._lowered != receiver.overloads.lowered] = -math.inf
            self._lowered = receiver.overloads.lowered

        group, request = self._deferred or self._chosen_ahead or self._choose(taken, revisits, now_s)
        self._deferred = self._chosen_ahead = None
        if not request.visit:  # the round robin is refreshing the noise
            return request

        taken[receiver.groups[group].bands] = True
        if noise_request := receiver.missing_noise(request.visit):
            self._deferred = group, request
            return noise_request
        self._visited_s[group] = now_s
        if request.unbiased:
            self._unbiased_visit_s[group] = now_s
        return request

    def can_choose_ahead(self, radios: int) -> bool:
        """A policy that ignores verdicts need not wait for them, once the first round has measured the noise."""
        if self._adaptive or self._policy_only or not self.receiver.radio.live:
            return False
        groups = len(self.receiver.groups)
        has_room = groups >= 2 * radios  # for each radio's present group and its next
        return has_room and int(np.sum(self._visited_s >= 0)) >= groups / radios

    def choose_ahead(
        self, taken: np.ndarray, revisits: Collection[RevisitRequest] | None, now_s: float
    ) -> float | None:
        """Settle the request after the present one, and return its first frequency, so that the retune starts early."""
        group, request = self._choose(taken, revisits, now_s)
        self._chosen_ahead = group, request
        taken[self.receiver.groups[group].bands] = True
        return request.first_hz

    def _choose(self, taken: np.ndarray, revisits: Collection[RevisitRequest] | None, now_s: float) -> Choice:
        allowed = without(self.receiver.in_range, taken)
        self._refill_buckets(now_s)
        return (
            self._alarm_check(now_s)
            or self._round_robin(allowed, now_s)
            or self._policy_choice(allowed, revisits, now_s)
        )

    def _refill_buckets(self, now_s: float) -> None:
        elapsed_s = now_s - self._refilled_s
        self._refilled_s = now_s
        for_alarms_s = min(_ALARM_SHARE * elapsed_s, _ALARM_RESERVE_S - self._alarm_reserve_s)
        self._alarm_reserve_s += for_alarms_s
        self._round_robin_credit_s += _OVERHEAD_SHARE * elapsed_s - for_alarms_s

    def _alarm_check(self, now_s: float) -> Choice | None:
        """One look for the alarms, if one is due."""
        receiver, own, suspects = self.receiver, self.priorities.own, self.priorities.suspects
        if not (own or suspects) or self._policy_only or len(receiver.groups) == 1:
            return None
        return_s = 0.0 if self._unbiased else receiver.radio.retune_s  # back to the band that the policy keeps to
        cost_s = receiver.visit_s + return_s
        # The jitter is drawn anew at each choice, so checks come at close to the shortest interval that it allows.
        jitter = self._rng.uniform(1 - _JITTER, 1)
        own_interval_s = max(_ALARM_CHECK_S, cost_s[[*own]].sum() / _OWN_SHARE / (1 - _JITTER))

        group = _longest_waiting(own, self._unbiased_visit_s, now_s - jitter * own_interval_s)
        unbiased = group is not None  # a look at a suspect is prompted by its last verdict, so that one is biased
        if group is None and self._alarm_reserve_s > 0:
            group = _longest_waiting(suspects, self._visited_s, now_s - jitter * _ALARM_CHECK_S)
        if group is None:
            return None
        self._alarm_reserve_s -= cost_s[group]
        return group, Request(self._visit(group, None, now_s), unbiased=unbiased)

    def _round_robin(self, allowed: np.ndarray, now_s: float) -> Choice | None:
        """A noise measurement or an unbiased look, if the round robin has credit and one is due."""
        if self._on_appointment or not self._take_batch_visit():
            return None
        receiver = self.receiver
        return_s = 0.0 if self._batch_left else receiver.radio.retune_s  # a batch's last visit pays for the way back
        if noise_request := receiver.stale_noise():
            self._round_robin_credit_s -= receiver.hop_s + return_s
            return self._group, noise_request
        group = self._most_overdue(allowed, now_s)
        if group is None:
            self._batch_left = 0
            return None
        # A retune is charged even if the radio is there already, or the pace would depend on the policy's choices.
        self._round_robin_credit_s -= receiver.visit_s[group] + return_s
        return group, Request(self._visit(group, None, now_s), unbiased=True)

    def _take_batch_visit(self) -> bool:
        """Use up one visit of the present batch. A new batch starts once the credit covers all of it."""
        receiver = self.receiver
        batch_s = self._next_batch * receiver.hop_s + receiver.radio.retune_s
        self._round_robin_credit_s = min(self._round_robin_credit_s, 2 * batch_s)
        if not self._batch_left and self._round_robin_credit_s >= batch_s:
            self._batch_left = min(self._next_batch, len(receiver.groups))
            self._next_batch = int(self._rng.integers(*_BATCH_VISITS))
        if not self._batch_left:
            return False
        self._batch_left -= 1
        return True

    def _most_overdue(self, allowed: np.ndarray, now_s: float) -> int | None:
        """The group that has waited longest for an unbiased look, with jitter."""
        receiver, groups = self.receiver, len(self.receiver.groups)
        if self._policy_only or groups == 1:
            return None
        waited_s = (now_s - self._unbiased_visit_s) * self._rng.uniform(1 - _JITTER, 1, groups)
        waited_s *= allowed[receiver.first_band]
        if not self._unbiased:
            weight = np.where(self.priorities.watched, max(_WATCHED_SHARE * groups, 1), 1)
            return int(np.argmax(waited_s * weight))
        # The policy's own looks are unbiased, so step in only for a group that it has left out for a whole round.
        round_s = receiver.visit_s.sum() / _OVERHEAD_SHARE
        group = int(waited_s.argmax())
        return group if waited_s[group] > round_s else None

    def _policy_choice(self, allowed: np.ndarray, revisits: Collection[RevisitRequest] | None, now_s: float) -> Choice:
        receiver = self.receiver
        if not self._unbiased:
            allowed = without(allowed, self._watch_only)  # the round robin is enough for those
        self._brief_policy(now_s, None if revisits is None else self._scan_briefing(revisits, now_s))
        band = int(self._policy.choose(None if allowed.all() else allowed[np.newaxis])[0])

        appointment = self._policy.granted if isinstance(self._policy, Appointments) else None
        self._on_appointment = appointment is not None
        if appointment:
            group, offset = self._group_and_offset[appointment.center_hz]
            if appointment.center_hz != receiver.tuned_hz:
                self._move_to(group, offset, now_s)
            return group, Request(receiver.groups[group].visits[offset], appointment.looks)

        group = int(receiver.group_of[band])
        unbiased = self._unbiased or len(receiver.groups) == 1
        return group, Request(self._visit(group, band, now_s), self._visit_looks(group), unbiased)

    def _scan_briefing(self, revisits: Collection[RevisitRequest], now_s: float) -> ScanBriefing:
        receiver = self.receiver
        retune_s, look_s = receiver.radio.retune_s, receiver.look_s
        return ScanBriefing(receiver.name, now_s, retune_s, look_s, receiver.tuned_hz, self._group_and_offset, revisits)

    def _visit_looks(self, group: int) -> int:
        """How many looks the policy's choice gets."""
        receiver, priorities = self.receiver, self.priorities
        look_s, retune_s = receiver.look_s, receiver.radio.retune_s
        is_wide_band = len(receiver.groups[group].visits[0]) > 1
        is_first_request = self._visited_s.max() < 0
        if is_wide_band or is_first_request or priorities.survey or self._policy_only:
            return 1
        if len(receiver.groups) == 1:
            return max(round(_ONLY_GROUP_VISIT_S / look_s), 1)
        if not self._adaptive or self._visited_s[group] < 0 or isinstance(self._policy, Appointments):
            return 1

        full_looks = max(round(_VISIT_RETUNES * retune_s / look_s), 1)
        if not self._unbiased:
            return full_looks
        # One more look here saves a retune, but adds only tanh(dwell / 2 tau) effective samples.
        fast_tau_s = receiver.account.fast.tau_s
        if priorities.uncertainty < 1 or 2 * fast_tau_s < receiver.hop_s:
            return round(full_looks * (2 - priorities.uncertainty))
        # Bursts are long and the answer is open: spend only the time that the other contenders take to decorrelate.
        spare_s = 4 * (fast_tau_s + priorities.slow_tau_s) / max(priorities.contenders, 1) - retune_s
        return min(max(round(spare_s / look_s), 1), full_looks)

    def _visit(self, group: int, band: int | None, now_s: float) -> Visit:
        """The tunings for a visit to `group`, at an offset that keeps `band` clear of the DC spike.

        A radio that is there already keeps its offset for a while. Each arrival takes the next offset.
        """
        visits = self.receiver.groups[group].visits
        last = int(self._offset[group])
        may_keep = group == self._group and now_s < self._arrived_s + offset_period_s(now_s)
        offsets = [(last + step) % len(visits) for step in range(0 if may_keep else 1, len(visits) + 1)]
        offset = next((each for each in offsets if band is None or band in visits[each][0].bands), offsets[0])
        if not may_keep or offset != last:
            self._move_to(group, offset, now_s)
        return visits[offset]

    def _move_to(self, group: int, offset: int, now_s: float) -> None:
        self._group = group
        self._offset[group] = offset
        self._arrived_s = now_s


def _longest_waiting(groups: Sequence[int], last_s: np.ndarray, before_s: float) -> int | None:
    """Of `groups`, the one with the earliest `last_s`, if that is earlier than `before_s`."""
    group = min(groups, key=last_s.__getitem__, default=None)
    return group if group is not None and last_s[group] < before_s else None
