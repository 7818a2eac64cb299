"""A sweep that breaks off to be there when a signal is due. The idea is SpecInsight's (Shi, Bahl and Katabi, 2015).

A scan's tracks make revisit requests. The policy grants the one of highest priority that is due and that the radio's
time budget can pay for. The budget is a token bucket, in seconds:

    credit += share × time passed - time spent on revisits
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sdr_sense.policies.base import Sweep

if TYPE_CHECKING:
    from sdr_sense.policies.contest import Briefing


class Purpose(IntEnum):
    """Why a revisit is requested, highest priority first."""

    CLIP = 0  # stay while a transmission is recorded
    BURST = 1  # an emitter of known period is due
    MEASURE = 2  # stay to the end of a burst whose length or period is not known
    TRIAL = 3  # a candidate period predicts a burst, or an emitter of short period is due
    CONFIRM = 4  # look from another tuning, to rule out a spur or to find a signal's other edge
    FOLLOW = 5  # stay to the end of a burst, only to report its duration
    WAIT = 6  # listen for a second burst, which gives the first candidate periods


# How far each purpose may overdraw the budget, so that the least important are refused first. Clips are free.
_OVERDRAFT_S = {
    Purpose.BURST: 3.0,
    Purpose.MEASURE: 1.5,
    Purpose.TRIAL: 1.0,
    Purpose.CONFIRM: 1.0,
    Purpose.FOLLOW: 0.0,
    Purpose.WAIT: 0.2,
}
_HYSTERESIS_S = 0.12  # further overdraft for a radio that is already there, so that a retune buys some listening
_MAX_CREDIT_S = 0.5  # the most that can be saved up, which bounds a pause in the sweep
_NO_RETURN = (Purpose.CLIP, Purpose.MEASURE, Purpose.FOLLOW)  # these are useless once the radio has left
_SHORT_VISIT_S = 0.014  # the time to the next choice while a burst is due or being timed
_LONG_VISIT_S = 0.05  # and otherwise
_CLIP_WINDOW_S = 0.5  # a transmission that begins later than this into a visit for clips does not prolong it


class RevisitRequest(NamedTuple):
    """A request from a scan to listen at one tuning between two times."""

    purpose: Purpose
    order: float  # the lowest goes first among requests of one purpose
    center_hz: float
    start_s: float
    end_s: float


class ScanBriefing(NamedTuple):
    """What a scan tells the policy before a choice for one radio."""

    radio: str
    now_s: float
    retune_s: float
    look_s: float
    tuned_hz: float
    places: Mapping[float, tuple[int, int]]  # (channel group, offset) for each centre frequency of this radio
    revisits: Collection[RevisitRequest]


class GrantedRevisit(NamedTuple):
    center_hz: float
    looks: int


@dataclass
class _Budget:
    """One radio's time for revisits."""

    credit_s: float
    updated_s: float
    spending: bool = False  # the present visit is charged to it
    clips_since_s: float = math.inf  # when the present visit for clips began

    def update(self, now_s: float, share: float) -> None:
        rate = share - 1 if self.spending else share
        self.credit_s = min(self.credit_s + rate * (now_s - self.updated_s), _MAX_CREDIT_S)
        self.updated_s = now_s


class Appointments(Sweep):
    """Grants the revisit requests that are due, with up to `share` of the time, and otherwise sweeps.

    So the search for new signals takes at most 1 / (1 - share) times as long. With no requests it is a jittered sweep.
    """

    adaptive = True
    unbiased = True  # except for the looks of a revisit

    def __init__(
        self, bands: int, runs: int = 1, seed: int | None = None, *, share: float = 0.25, jitter: float = 0.15
    ) -> None:
        super().__init__(bands, runs, seed, jitter=jitter)
        self.share = share
        self.granted: GrantedRevisit | None = None  # set if the last choice was a revisit
        self._briefing: Briefing | None = None
        self._budgets: dict[str, _Budget] = {}

    def brief(self, briefing: "Briefing") -> None:
        self._briefing = briefing

    def choose(self, allowed: np.ndarray | None = None) -> np.ndarray:
        briefing, self._briefing = self._briefing, None
        self.granted = None
        if briefing is None or briefing.scan is None:
            return super().choose(allowed)
        scan, group_of, groups = briefing.scan, briefing.group_of, len(briefing.wait)
        available = group_of < groups if allowed is None else self.check_allowed(allowed)[0]
        budget = self._budgets.setdefault(scan.radio, _Budget(_MAX_CREDIT_S, scan.now_s))
        budget.update(scan.now_s, self.share)

        for request in sorted(request for request in scan.revisits if _is_due(request, scan)):
            group, _ = scan.places[request.center_hz]
            bands = available & (group_of == group)
            # With one channel group a revisit delays nothing, but waiting would keep the radio off its other offset.
            may_go = request.purpose != Purpose.WAIT if groups == 1 else self._can_afford(request, scan, budget)
            if may_go and bands.any():
                self.granted = GrantedRevisit(request.center_hz, _looks(request, scan))
                budget.spending = request.purpose != Purpose.CLIP and groups > 1
                if request.center_hz != scan.tuned_hz:
                    budget.clips_since_s = math.inf
                elif request.purpose == Purpose.CLIP:
                    budget.clips_since_s = min(budget.clips_since_s, scan.now_s)
                return bands.argmax(0, keepdims=True)

        budget.spending, budget.clips_since_s = False, math.inf
        wait = briefing.wait * self.rng.uniform(1 - self.jitter, 1, groups)
        wait_by_band = np.append(wait, 0)[group_of]
        return np.where(available, wait_by_band, -1).argmax(0, keepdims=True)

    def _can_afford(self, request: RevisitRequest, scan: ScanBriefing, budget: _Budget) -> bool:
        if request.purpose == Purpose.CLIP:
            return request.start_s < budget.clips_since_s + _CLIP_WINDOW_S
        overdraft_s = _OVERDRAFT_S[request.purpose]
        if budget.spending and request.center_hz == scan.tuned_hz:
            overdraft_s += _HYSTERESIS_S
        return self.share > 0 and budget.credit_s > -overdraft_s


def _is_due(request: RevisitRequest, scan: ScanBriefing) -> bool:
    """Whether one more visit elsewhere would make the radio late, and it can still be there in time."""
    if request.start_s >= scan.now_s + 2 * scan.retune_s + scan.look_s or request.center_hz not in scan.places:
        return False
    if request.center_hz == scan.tuned_hz:
        return scan.now_s < request.end_s
    return request.purpose not in _NO_RETURN and scan.now_s + scan.retune_s < request.end_s


def _looks(request: RevisitRequest, scan: ScanBriefing) -> int:
    """Few enough that the radio leaves soon after the burst, and in time for any request of higher priority."""
    if request.purpose == Purpose.CONFIRM:
        return 1
    arrival_s = scan.now_s if request.center_hz == scan.tuned_hz else scan.now_s + scan.retune_s
    visit_s = _LONG_VISIT_S if request.purpose in (Purpose.CLIP, Purpose.WAIT) else _SHORT_VISIT_S
    early_s = request.start_s - arrival_s
    visit_s = min(max(visit_s, early_s), _LONG_VISIT_S)
    urgent_s = (
        other.start_s for other in scan.revisits if other.purpose < request.purpose and other.start_s > arrival_s
    )
    leave_by_s = min(urgent_s, default=math.inf) - scan.retune_s
    return max(round(min(visit_s, leave_by_s - arrival_s) / scan.look_s), 1)
