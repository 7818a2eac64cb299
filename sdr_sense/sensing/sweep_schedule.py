"""The schedule of a radio that sweeps by itself. It is given lists of channel groups, and sweeps each pass after pass.

Each round takes the other tuning offset, and holds:

1. A noise measurement, if one is stale.
2. The policy's list, for three quarters of the round. It is left out where the full list serves as well.
3. The full list, whose looks are unbiased, for the rest. A sweep has one gain, so the list is split by gain.

Times are in seconds from the start of the run.
"""

import math
from collections.abc import Collection, Iterator
from itertools import count
from typing import Any

import numpy as np

from sdr_sense.policies.appointments import RevisitRequest
from sdr_sense.sensing.radio_schedule import RadioSchedule, offset_period_s, without
from sdr_sense.sensing.requests import Request

# A change of list costs 20 to 40 ms, and discards what was swept while the last pass was being judged.
_SHORTEST_LIST_S = 0.2  # the full list is therefore kept for at least this long
_ROUND_LISTS = 4  # a round lasts this many times as long as the full list is kept
_CATCH_UP_S = 10.0  # a list is kept up to this much longer while passes still wait to be judged
_REQUEST_S = 0.1  # short passes are requested in batches of this length


class SweepSchedule(RadioSchedule):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        assert self.receiver.sweep
        self._plan = self.receiver.sweep
        self._all_groups = np.arange(len(self.receiver.groups))
        self._requests = self._rounds()

    def next_request(self, taken: np.ndarray, revisits: Collection[RevisitRequest] | None, now_s: float) -> Request:
        request = self._deferred[1] if self._deferred else next(self._requests)
        noise_request = self.receiver.missing_noise(request.visit)
        self._deferred = (self._group, request) if noise_request else None
        return noise_request or request

    def _rounds(self) -> Iterator[Request]:
        receiver = self.receiver
        pass_s = self._plan.hops(self._all_groups) * receiver.hop_s
        round_s = _ROUND_LISTS * max(pass_s, _SHORTEST_LIST_S)
        for number in count():
            if noise_request := receiver.stale_noise():
                yield noise_request

            policy_list = self._policy_list() if number > 0 or self._policy_only else None
            if policy_list is not None:
                full_list_s = round_s / _ROUND_LISTS
                yield from self._sweep(policy_list, number, round_s - full_list_s, self._unbiased)
            elif receiver.overloads.lowered.any():
                full_list_s = round_s
            else:  # with no other list to make way for, it runs on until the other offset is due
                full_list_s = max(offset_period_s(receiver.now_s), 2 * _ROUND_LISTS * pass_s)

            if self._policy_only:
                continue
            for lowered in (False, True):
                groups = np.flatnonzero(receiver.overloads.lowered == lowered)
                if len(groups):
                    duration_s = full_list_s * len(groups) / len(self._all_groups)
                    yield from self._sweep(groups, number, duration_s, unbiased=True)

    def _sweep(self, groups: np.ndarray, round_number: int, duration_s: float, unbiased: bool) -> Iterator[Request]:
        """Requests for one list, until its time is up or some group's gain changes."""
        receiver = self.receiver
        lowered = receiver.overloads.lowered
        end_s = receiver.now_s + duration_s
        pass_s = self._plan.hops(groups) * receiver.hop_s
        passes = max(round(min(_REQUEST_S, duration_s) / pass_s), 1)
        visit = self._plan.visit(groups, round_number)
        while True:
            self._visited_s[groups] = receiver.now_s
            yield Request(visit, max(passes, receiver.least_passes(visit)), unbiased)
            overtime_s = _CATCH_UP_S if receiver.passes_behind else 0.0
            if receiver.now_s >= end_s + overtime_s or receiver.overloads.lowered is not lowered:
                return

    def _policy_list(self) -> np.ndarray | None:
        """The groups that the policy picks, one after another, or None where the full list serves as well."""
        receiver, priorities = self.receiver, self.priorities
        contenders, most_runs = priorities.contenders, self._plan.raster.most_runs
        nothing_to_focus_on = priorities.uncertainty < 1 or contenders > most_runs
        covers_evenly = not self._adaptive or (self._unbiased and nothing_to_focus_on)
        if covers_evenly and not self._policy_only:
            return None

        allowed = without(receiver.in_range, self._watch_only)
        lowered = np.append(receiver.overloads.lowered, False)[receiver.group_of]  # by band
        most_groups = min(math.ceil(contenders) + 1, most_runs)
        most_hops = math.inf if self._policy_only else self._plan.hops(self._all_groups) / 2
        chosen: list[int] = []
        while allowed.any() and len(chosen) < most_groups:
            self._brief_policy(receiver.now_s)
            band = int(self._policy.choose(allowed[np.newaxis])[0])
            group = int(receiver.group_of[band])
            if self._plan.hops(np.array([*chosen, group])) > most_hops:
                break
            chosen.append(group)
            allowed = allowed & (receiver.group_of != group) & (lowered == lowered[band])  # a sweep has one gain
        return np.array(chosen) if chosen else None
