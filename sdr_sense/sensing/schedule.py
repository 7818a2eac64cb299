"""The scheduler: where each radio looks next, and for how many looks.

The policy has the radio for at least 85% of the time. The rest goes first to single looks for the alarms, at the user's
own bands and at bands that have just turned busy. What those leave goes to measuring the noise, and to an even,
jittered clock, which visits the channel groups that have gone too long without an unbiased look.

A radio that sweeps by itself is given lists of groups instead: all of them for the clock, and then the policy's choice.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import count as count_up
from typing import NamedTuple

import numpy as np

from sdr_sense.policies import Briefing, Policy
from sdr_sense.policies.appointments import Appointments, Call, Diary
from sdr_sense.sensing.advice import Answer
from sdr_sense.sensing.receiver import Receiver
from sdr_sense.sensing.records import Looks
from sdr_sense.sensing.requests import Request
from sdr_sense.sensing.sweeps import SweepPlan

_OTHER_SHARE = 0.13  # of the time, for the alarms, the clock and the noise; a little is left for set-up and rounding
_CLOCK_RUN = (3, 8)  # visits in a row, so that they share one retune back to the policy's band
_JITTER = 0.4  # so that no visit locks on to a periodic signal
_WATCHED_SHARE = 0.25  # of the clock's visits, for each band that is advised or the user's own
_GUARD_S = 0.5  # between looks for the alarms, at most, as far as their share allows
_GUARD_SHARE, _OWN_SHARE = 0.1, 0.06  # of the time, out of the 13%: for all those looks, and for the regular ones
_RESERVE_S = 0.8  # the alarms may spend this much ahead of their share, to settle a suspicion quickly
_ALTERNATE_S = (0.25, 4.0)  # how long a radio that stays put keeps one offset: at first, and in the end
_STAY_RETUNES = 2.0  # a full stay lasts this many times what a retune costs
_LONE_STAY_S = 0.05  # of a radio that has only one place to be
_SETTLED_LOSS = 0.002  # an expected loss, as a share of the time, under which the search for the best band eases off
# A change of list costs 20 to 40 ms, and what was swept while the last pass was judged.
_LIST_S = 0.2  # so the clock keeps its list at least this long,
_ROUND_PASSES = 4  # and a round of all lists takes this many times the clock's
_CATCH_UP_S = 10.0
_PASSES_S = 0.1  # short passes are asked for this many at a time


class Interest(NamedTuple):
    """Where looks would do most for the goal. Arrays are by band."""

    worth: np.ndarray  # of more looks, in proportion
    watched: list[int]  # the bands in which a change must show at once
    doubt: float  # about the result, from 0 to 1
    tau_s: np.ndarray  # the correlation time of slow bursts
    own: Sequence[int] = ()  # the user's bands, which get regular looks under any policy
    suspects: Sequence[int] = ()  # bands in which a few more looks would raise or end an alarm

    @classmethod
    def in_the_best(cls, answer: Answer, own: list[int]) -> "Interest":
        """For finding the best band, and for watching it and the user's `own`."""
        loss = 1.0 if answer.best is None else float(answer.ranking.regrets(answer.best).mean())
        watched = own if answer.best is None else [answer.best, *own]
        return cls(answer.ranking.improvement(), watched, min(loss / _SETTLED_LOSS, 1.0), answer.estimate.tau_s)


class _Outlook(NamedTuple):
    """The interest for one radio, by channel group."""

    worth: np.ndarray  # its share of the expected improvement
    watched: np.ndarray
    doubt: float  # about the advice, from 0 to 1
    slow_tau_s: float  # of the contenders
    own: Sequence[int] = ()  # groups
    suspects: Sequence[int] = ()


class _Agenda:
    """What the scheduler keeps for one radio."""

    def __init__(self, receiver: Receiver) -> None:
        count = len(receiver.groups)
        self.outlook = _Outlook(np.full(count, 1 / count), np.zeros(count, bool), 1.0, 0.0)
        self.visited_s = np.full(count, -math.inf)
        self.counted_s = np.zeros(count)  # the latest unbiased visit
        self.offset = np.full(count, -1)  # which of each group's visits was made last
        self.group = -1  # where the radio is
        self.arrived_s = 0.0
        self.credit_s = self.credited_s = 0.0  # the time that is owed to the clock, and when that was last worked out
        self.reserve_s = _RESERVE_S  # what the looks for the alarms may still take
        self.clock_left = 0  # visits in its present run
        self.next_run = _CLOCK_RUN[0]
        self.waiting: tuple[int, Request] | None = None  # a group and its request, held up by noise measurements
        self.lowered = receiver.overloads.lowered
        self.ahead: tuple[int, Request] | None = None  # the next, chosen before the present one is judged
        self.sweeps: Iterator[Request] | None = None
        self.called = False  # the radio is answering a call
        self.places = {  # each tuning's group and offset, by its centre
            visit[0].center_hz: (number, offset)
            for number, group in enumerate(receiver.groups)
            for offset, visit in enumerate(group.visits)
        }

    def earn(self, now_s: float) -> None:
        """Share out the time that is not the policy's: the alarms' reserve is refilled, and the clock gets the rest."""
        passed_s, self.credited_s = now_s - self.credited_s, now_s
        refill_s = min(_GUARD_SHARE * passed_s, _RESERVE_S - self.reserve_s)
        self.reserve_s += refill_s
        self.credit_s += _OTHER_SHARE * passed_s - refill_s

    @property
    def precedence(self) -> tuple[bool, float]:
        return self.waiting is not None, self.outlook.worth[self.group]


class Scheduler:
    """With `policy_only` there is no clock, every look counts as unbiased, and the policy chooses each one."""

    def __init__(
        self, policy: Policy, receivers: list[Receiver], watch_only: np.ndarray, seed: int | None, policy_only: bool
    ) -> None:
        self.policy, self._watch_only, self._policy_only = policy, watch_only, policy_only
        self._rng = np.random.default_rng(seed)
        self._agendas = {receiver: _Agenda(receiver) for receiver in receivers}
        self._adaptive = getattr(policy, "adaptive", True) and not policy_only
        self._unbiased = not self._adaptive or getattr(policy, "unbiased", False)
        self.calls: Collection[Call] | None = None  # where and when a scan would like to listen

    def review(self, interest: Interest) -> None:
        worth = (interest.worth + 1e-12) / np.sum(interest.worth + 1e-12)
        slow_tau_s = float(worth @ interest.tau_s)
        for receiver, agenda in self._agendas.items():
            count = len(receiver.groups)  # which is also the group of the bands that it cannot reach
            by_group = np.bincount(receiver.group_of, worth, count + 1)[:count]
            is_watched = np.bincount(receiver.group_of[interest.watched], minlength=count + 1)[:count] > 0
            guarded = (
                sorted({int(receiver.group_of[band]) for band in bands} - {count})
                for bands in (interest.own, interest.suspects)
            )
            agenda.outlook = _Outlook(by_group, is_watched, interest.doubt, slow_tau_s, *guarded)

    def assign(self, receivers: list[Receiver], now_s: float) -> dict[Receiver, Request]:
        """A request for each radio. Two share a group only if there is no other."""
        requests, taken = {}, np.zeros(len(self._watch_only), bool)
        # A radio that is at the likeliest group chooses first, so that two never trade places for nothing.
        for receiver in sorted(receivers, key=lambda receiver: self._agendas[receiver].precedence, reverse=True):
            agenda = self._agendas[receiver]
            if receiver.sweep:
                requests[receiver] = self._assign_sweep(receiver, receiver.sweep, agenda)
                continue
            if agenda.lowered is not receiver.overloads.lowered:  # a group with a new gain is as good as unseen
                agenda.visited_s[agenda.lowered != receiver.overloads.lowered] = -math.inf
                agenda.lowered = receiver.overloads.lowered
            group, request = agenda.waiting or agenda.ahead or self._next(receiver, agenda, taken, now_s)
            agenda.waiting = agenda.ahead = None
            if measurement := receiver.noise_gap(request.visit):
                agenda.waiting, request = (group, request), measurement
            elif request.visit:
                agenda.visited_s[group] = now_s
                agenda.counted_s[group] = now_s if request.unbiased else agenda.counted_s[group]
            if request.visit or agenda.waiting:
                taken[receiver.groups[group].bands] = True
            requests[receiver] = request
        for receiver, request in requests.items():
            if request.visit and self._can_choose_ahead(receiver, agenda := self._agendas[receiver]):
                agenda.ahead = group, then = self._next(receiver, agenda, taken, now_s)
                taken[receiver.groups[group].bands] = True
                requests[receiver] = request._replace(then_hz=then.visit[0].center_hz if then.visit else then.noise_hz)
        return requests

    def learn(self, seen: list[Looks], slots: int) -> None:
        """Tell the policy each slot's rewards. Where radios differ, the lowest counts."""
        if not slots:
            return
        reward = np.full((slots, 1, len(self._watch_only)), np.inf)
        for looks in seen:
            rows = slice(len(looks.t_s))
            reward[rows, 0, looks.bands] = np.minimum(reward[rows, 0, looks.bands], looks.reward)
        looked = np.isfinite(reward)
        for of_slot, looked_in_slot in zip(np.where(looked, reward, 0), looked, strict=True):
            self.policy.update(of_slot, looked_in_slot)

    def _next(self, receiver: Receiver, agenda: _Agenda, taken: np.ndarray, now_s: float) -> tuple[int, Request]:
        allowed = _first_with_any(receiver.reach & ~taken, receiver.reach)
        agenda.earn(now_s)
        if guard := self._guard(receiver, agenda, now_s):
            return guard
        if not agenda.called and self._clock_has_time(receiver, agenda):
            if measurement := receiver.stale_noise():
                agenda.credit_s -= receiver.hop_s + receiver.radio.retune_s * (agenda.clock_left == 0)
                return agenda.group, measurement
            if (group := self._overdue(receiver, agenda, allowed, now_s)) is not None:
                # The full price is paid even where the radio is there already, or the pace would follow the policy.
                agenda.credit_s -= receiver.visit_s[group] + receiver.radio.retune_s * (agenda.clock_left == 0)
                return group, self._request(receiver, agenda, group, None, now_s)._replace(unbiased=True)
            agenda.clock_left = 0
        if self._adaptive and not self._unbiased:
            allowed = _first_with_any(allowed & ~self._watch_only, allowed)  # the clock is enough for those
        if hasattr(self.policy, "brief"):
            self.policy.brief(self._briefing(receiver, agenda, now_s))
        band = int(self.policy.choose(None if allowed.all() else allowed[np.newaxis])[0])
        group = int(receiver.group_of[band])
        answer = self.policy.answer if isinstance(self.policy, Appointments) else None
        agenda.called = answer is not None
        if answer:
            group, offset = agenda.places[answer.center_hz]
            if answer.center_hz != receiver.tuned_hz:
                agenda.group, agenda.offset[group], agenda.arrived_s = group, offset, now_s
            return group, Request(receiver.groups[group].visits[offset], answer.looks)
        stay = self._stay(receiver, agenda, group)
        return group, self._request(receiver, agenda, group, band, now_s)._replace(looks=stay)

    def _guard(self, receiver: Receiver, agenda: _Agenda, now_s: float) -> tuple[int, Request] | None:
        """One look for the alarms, if one is due. A look at a suspect is prompted by the last, so it is biased."""
        own, suspects = agenda.outlook.own, agenda.outlook.suspects
        if not (own or suspects) or self._policy_only or len(receiver.groups) == 1:
            return None
        # A policy that stays on its band must also be tuned back to it.
        cost_s = receiver.visit_s + receiver.radio.retune_s * (not self._unbiased)
        # The jitter is drawn at each choice, so a look comes near the start of its range.
        early = self._rng.uniform(1 - _JITTER, 1)
        own_s = max(_GUARD_S, cost_s[[*own]].sum() / _OWN_SHARE / (1 - _JITTER))
        turns = (own, agenda.counted_s, own_s, True), (suspects, agenda.visited_s, _GUARD_S, False)
        for groups, last_s, due_s, unbiased in turns:
            if not groups or (not unbiased and agenda.reserve_s <= 0):
                continue
            if last_s[group := min(groups, key=last_s.__getitem__)] < now_s - early * due_s:
                agenda.reserve_s -= cost_s[group]
                return group, self._request(receiver, agenda, group, None, now_s)._replace(unbiased=unbiased)
        return None

    def _can_choose_ahead(self, receiver: Receiver, agenda: _Agenda) -> bool:
        """A policy that ignores verdicts need not wait for them, once the first round has measured the noise."""
        if self._adaptive or self._policy_only or receiver.sweep or not receiver.radio.live:
            return False
        has_room = len(receiver.groups) >= 2 * len(self._agendas)  # for each radio's present group and its next
        return has_room and int(np.sum(agenda.visited_s >= 0)) >= len(receiver.groups) / len(self._agendas)

    def _assign_sweep(self, receiver: Receiver, plan: SweepPlan, agenda: _Agenda) -> Request:
        agenda.sweeps = agenda.sweeps or self._sweeps(receiver, plan, agenda)
        request = agenda.waiting[1] if agenda.waiting else next(agenda.sweeps)
        measurement = receiver.noise_gap(request.visit)
        agenda.waiting = measurement and (agenda.group, request)
        return measurement or request

    def _sweeps(self, receiver: Receiver, plan: SweepPlan, agenda: _Agenda) -> Iterator[Request]:
        """Round after round: all groups of each gain, and then the policy's. Each round takes the other offset."""

        def hold(groups: np.ndarray, turn: int, hold_s: float, unbiased: bool) -> Iterator[Request]:
            lowered, end_s = receiver.overloads.lowered, receiver.now_s + hold_s
            passes = max(round(min(_PASSES_S, hold_s) / (plan.hops(groups) * receiver.hop_s)), 1)
            visit = plan.visit(groups, turn)
            while True:
                agenda.visited_s[groups] = receiver.now_s
                yield Request(visit, max(passes, receiver.least_passes(visit)), unbiased)
                # What has been swept is judged first, unless the processor cannot catch up.
                if (
                    receiver.now_s >= end_s + _CATCH_UP_S * (receiver.passes_behind > 0)
                    or receiver.overloads.lowered is not lowered
                ):
                    return

        count = len(receiver.groups)
        pass_s = plan.hops(np.arange(count)) * receiver.hop_s
        round_s = _ROUND_PASSES * max(pass_s, _LIST_S)
        for turn in count_up():
            yield from filter(None, [receiver.stale_noise()])
            chosen = self._policy_list(receiver, plan, agenda) if turn or self._policy_only else None
            if chosen is not None:
                clock_s = round_s / _ROUND_PASSES
                yield from hold(chosen, turn, round_s - clock_s, self._unbiased)
            elif receiver.overloads.lowered.any():
                clock_s = round_s
            else:  # with no other list to make way for, it runs on until the other offset is due
                clock_s = max(_offset_s(receiver.now_s), 2 * _ROUND_PASSES * pass_s)
            for lowered in () if self._policy_only else (False, True):
                if len(groups := np.flatnonzero(receiver.overloads.lowered == lowered)):
                    yield from hold(groups, turn, clock_s * len(groups) / count, True)

    def _policy_list(self, receiver: Receiver, plan: SweepPlan, agenda: _Agenda) -> np.ndarray | None:
        """The groups that the policy picks, one after another. None where the whole list serves as well."""
        worth, most = agenda.outlook.worth, plan.raster.most_runs
        contenders = worth.sum() ** 2 / max(worth @ worth, 1e-9)
        even = not self._adaptive or (self._unbiased and (agenda.outlook.doubt < 1 or contenders > most))
        if even and not self._policy_only:
            return None
        allowed = _first_with_any(receiver.reach & ~self._watch_only, receiver.reach)
        lowered, chosen = np.append(receiver.overloads.lowered, False)[receiver.group_of], list[int]()
        most_hops = math.inf if self._policy_only else plan.hops(np.arange(len(worth))) / 2
        while allowed.any() and len(chosen) < min(math.ceil(contenders) + 1, most):
            if hasattr(self.policy, "brief"):
                self.policy.brief(self._briefing(receiver, agenda, receiver.now_s))
            band = int(self.policy.choose(allowed[np.newaxis])[0])
            group = int(receiver.group_of[band])
            if plan.hops(np.array([*chosen, group])) > most_hops:
                break
            chosen.append(group)
            allowed = allowed & (receiver.group_of != group) & (lowered == lowered[band])  # a sweep has one gain
        return np.array(chosen) if chosen else None

    def _clock_has_time(self, receiver: Receiver, agenda: _Agenda) -> bool:
        run_s = agenda.next_run * receiver.hop_s + receiver.radio.retune_s
        agenda.credit_s = min(agenda.credit_s, 2 * run_s)
        if not agenda.clock_left and agenda.credit_s >= run_s:
            agenda.clock_left = min(agenda.next_run, len(receiver.groups))
            agenda.next_run = int(self._rng.integers(*_CLOCK_RUN))
        has_time = agenda.clock_left > 0
        agenda.clock_left -= has_time
        return has_time

    def _overdue(self, receiver: Receiver, agenda: _Agenda, allowed: np.ndarray, now_s: float) -> int | None:
        """The group that the clock should visit. A policy whose looks are unbiased leaves it little to do."""
        count = len(receiver.groups)
        if self._policy_only or count == 1:
            return None
        urgency = (now_s - agenda.counted_s) * self._rng.uniform(1 - _JITTER, 1, count)
        urgency *= allowed[receiver.first_band]
        if not self._unbiased:
            return int(np.argmax(urgency * np.where(agenda.outlook.watched, max(_WATCHED_SHARE * count, 1), 1)))
        group = int(urgency.argmax())
        return group if urgency[group] > receiver.visit_s.sum() / _OTHER_SHARE else None

    def _briefing(self, receiver: Receiver, agenda: _Agenda, now_s: float) -> Briefing:
        outlook, unit_s = agenda.outlook, receiver.hop_s
        return Briefing(
            tuning_of=receiver.group_of,
            worth=outlook.worth,
            watched=outlook.watched,
            wait=(now_s - agenda.visited_s) / unit_s,
            cost=receiver.visit_s / unit_s,
            correlation=(receiver.account.fast.tau_s + outlook.slow_tau_s) / unit_s,
            doubt=outlook.doubt,
            diary=None if self.calls is None else self._diary(receiver, agenda, self.calls, now_s),
        )

    def _diary(self, receiver: Receiver, agenda: _Agenda, calls: Collection[Call], now_s: float) -> Diary:
        timing = now_s, receiver.radio.retune_s, receiver.look_s
        return Diary(receiver.name, *timing, receiver.tuned_hz, agenda.places, calls)

    def _stay(self, receiver: Receiver, agenda: _Agenda, group: int) -> int:
        """How many looks the policy's choice gets."""
        look_s, retune_s = receiver.look_s, receiver.radio.retune_s
        if len(receiver.groups[group].visits[0]) > 1 or self._policy_only or not agenda.visited_s.max() >= 0:
            return 1
        if len(receiver.groups) == 1:
            return max(round(_LONE_STAY_S / look_s), 1)
        if not self._adaptive or agenda.visited_s[group] < 0 or isinstance(self.policy, Appointments):
            return 1
        full = max(round(_STAY_RETUNES * retune_s / look_s), 1)
        fast_tau_s, outlook = receiver.account.fast.tau_s, agenda.outlook
        # One more look here tells tanh(dwell / 2 tau) of what one elsewhere would, and saves the retune.
        if not self._unbiased:
            return full
        if outlook.doubt < 1 or 2 * fast_tau_s < receiver.hop_s:
            return round(full * (2 - outlook.doubt))
        # Otherwise stay only as long as the other contenders need to change anyway.
        contenders = outlook.worth.sum() ** 2 / max(outlook.worth @ outlook.worth, 1e-9)
        free_s = 4 * (fast_tau_s + outlook.slow_tau_s) / max(contenders, 1) - retune_s
        return min(max(round(free_s / look_s), 1), full)

    def _request(self, receiver: Receiver, agenda: _Agenda, group: int, band: int | None, now_s: float) -> Request:
        """Stay as tuned if that shows the band. Each arrival takes the offset that the one before did not."""
        visits = receiver.groups[group].visits
        offset = int(agenda.offset[group])
        stays = group == agenda.group and now_s < agenda.arrived_s + _offset_s(now_s)
        turns = [(offset + turn) % len(visits) for turn in range(not stays, len(visits) + 1)]
        chosen = next((turn for turn in turns if band is None or band in visits[turn][0].bands), turns[0])
        if not stays or chosen != offset:
            agenda.group, agenda.offset[group], agenda.arrived_s = group, chosen, now_s
        return Request(visits[chosen], unbiased=self._unbiased or len(receiver.groups) == 1)


def _offset_s(now_s: float) -> float:
    """How long one offset is kept."""
    return min(max(_ALTERNATE_S[0], now_s / 2), _ALTERNATE_S[1])


def _first_with_any(*masks: np.ndarray) -> np.ndarray:
    return next(mask for mask in masks if mask.any())
