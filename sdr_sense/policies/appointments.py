"""A sweep that breaks off to be there when a signal is due. The idea is SpecInsight's (Shi, Bahl and Katabi, 2015)."""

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
    """Of a call, in order of precedence."""

    CLIP = 0  # stay while a transmission is recorded
    BURST = 1  # an emitter of known period is due
    MEASURE = 2  # stay to the end of a burst whose length or period is not known
    TRIAL = 3  # a burst is due if a guess at the period is right
    CHECK = 4  # a signal must show at the other offset too, or it is the receiver's own
    FOLLOW = 5  # stay to the end of a burst, only to time it
    WAIT = 6  # for a second burst, which gives the first guesses


# Calls earn a share of the time, and may borrow this many seconds ahead. So the least of them give way first.
_OVERDRAFT_S = {
    Purpose.BURST: 3.0,
    Purpose.MEASURE: 1.5,
    Purpose.TRIAL: 1.0,
    Purpose.CHECK: 1.0,
    Purpose.FOLLOW: 0.0,
    Purpose.WAIT: 0.2,
}
_STAYS = (Purpose.CLIP, Purpose.MEASURE, Purpose.FOLLOW)  # worth nothing once the radio has left
_SAVINGS_S = 0.5  # the most that calls save up, which bounds a pause in the search
_PERSISTENCE_S = 0.12  # of further overdraft for a radio that is there already, so that a retune buys some listening
_SHORT_STAY_S, _LONG_STAY_S = 0.014, 0.05  # between two choices: while a burst is awaited or timed, and otherwise
_CLIPS_S = 0.5  # of a stay for clips, after which no new transmission prolongs it


class Call(NamedTuple):
    """A time at which a scan would like to listen at one tuning."""

    purpose: Purpose
    order: float  # the lowest goes first among those of one purpose
    center_hz: float
    start_s: float
    end_s: float


class Diary(NamedTuple):
    """What a scan knows before a choice for one radio."""

    radio: str
    now_s: float
    retune_s: float
    look_s: float
    tuned_hz: float
    places: Mapping[float, tuple[int, int]]  # by centre: the tunings that this radio has, and their offsets
    calls: Collection[Call]


class Answer(NamedTuple):
    center_hz: float
    looks: int


@dataclass
class _Account:
    """One radio's."""

    credit_s: float
    at_s: float  # when that was worked out
    spending: bool = False
    clips_since_s: float = math.inf  # when its present stay for clips began


class Appointments(Sweep):
    """Answers the calls that are due, with up to `share` of the time, and otherwise sweeps.

    So the search for new signals takes at most 1 / (1 - share) times as long. With no calls it is a jittered sweep.
    """

    adaptive = True
    unbiased = True  # but for the looks that answer a call

    def __init__(
        self, bands: int, runs: int = 1, seed: int | None = None, *, share: float = 0.25, jitter: float = 0.15
    ) -> None:
        super().__init__(bands, runs, seed, jitter=jitter)
        self.share = share
        self.answer: Answer | None = None  # to the last choice, if that was for a call
        self._briefing: Briefing | None = None
        self._accounts: dict[str, _Account] = {}

    def brief(self, briefing: "Briefing") -> None:
        self._briefing = briefing

    def choose(self, allowed: np.ndarray | None = None) -> np.ndarray:
        briefing, self._briefing, self.answer = self._briefing, None, None
        if briefing is None or briefing.diary is None:
            return super().choose(allowed)
        diary, tuning_of = briefing.diary, briefing.tuning_of
        free = tuning_of < len(briefing.wait) if allowed is None else self.check_allowed(allowed)[0]
        account = self._accounts.setdefault(diary.radio, _Account(_SAVINGS_S, diary.now_s))
        earned_s = (self.share - account.spending) * (diary.now_s - account.at_s)
        account.credit_s, account.at_s = min(account.credit_s + earned_s, _SAVINGS_S), diary.now_s
        is_alone = len(briefing.wait) == 1  # there is nowhere else to search, but the other offset must get its turn
        for call in sorted(call for call in diary.calls if self._is_due(call, diary)):
            bands = free & (tuning_of == diary.places[call.center_hz][0])
            if bands.any() and (call.purpose != Purpose.WAIT if is_alone else self._can_afford(call, diary, account)):
                self.answer = Answer(call.center_hz, _looks(call, diary))
                account.spending = call.purpose != Purpose.CLIP and not is_alone
                if call.center_hz != diary.tuned_hz:
                    account.clips_since_s = math.inf
                elif call.purpose == Purpose.CLIP:
                    account.clips_since_s = min(account.clips_since_s, diary.now_s)
                return bands.argmax(0, keepdims=True)
        account.spending, account.clips_since_s = False, math.inf
        wait = np.append(briefing.wait * self.rng.uniform(1 - self.jitter, 1, len(briefing.wait)), 0)
        return np.where(free, wait[tuning_of], -1).argmax(0, keepdims=True)

    def _is_due(self, call: Call, diary: Diary) -> bool:
        """Whether one more visit elsewhere would make the radio late, and it can still be there in time."""
        if call.start_s >= diary.now_s + 2 * diary.retune_s + diary.look_s or call.center_hz not in diary.places:
            return False
        if call.center_hz == diary.tuned_hz:
            return diary.now_s < call.end_s
        return call.purpose not in _STAYS and diary.now_s + diary.retune_s < call.end_s

    def _can_afford(self, call: Call, diary: Diary, account: _Account) -> bool:
        if call.purpose == Purpose.CLIP:
            return call.start_s < account.clips_since_s + _CLIPS_S
        persists = account.spending and call.center_hz == diary.tuned_hz
        return self.share > 0 and account.credit_s > -_OVERDRAFT_S[call.purpose] - _PERSISTENCE_S * persists


def _looks(call: Call, diary: Diary) -> int:
    """Few enough that the radio leaves soon after the burst, and in time for the next call."""
    if call.purpose == Purpose.CHECK:
        return 1
    arrival_s = diary.now_s + diary.retune_s * (call.center_hz != diary.tuned_hz)
    later_s = (other.start_s for other in diary.calls if other.purpose < call.purpose and other.start_s > arrival_s)
    stay_s = _LONG_STAY_S if call.purpose in (Purpose.CLIP, Purpose.WAIT) else _SHORT_STAY_S
    stay_s = min(max(stay_s, call.start_s - arrival_s), _LONG_STAY_S)
    stay_s = min(stay_s, min(later_s, default=math.inf) - diary.retune_s - arrival_s)
    return max(round(stay_s / diary.look_s), 1)
