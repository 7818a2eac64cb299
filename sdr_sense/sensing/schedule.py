"""Where each radio looks next, and for how long.

The policy chooses most looks. The rest are timed: a jittered clock calls them, whatever the bands are doing, so
they measure occupancy without bias. While the advice is in doubt there are more, and they go to the contenders.
The advised band has a clock of its own, so that its figure is sharp and a change in it shows at once.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sdr_sense.policies import Policy
from sdr_sense.sensing.contest import contest
from sdr_sense.sensing.persistence import Persistence
from sdr_sense.sensing.ranking import Ranking
from sdr_sense.sensing.receiver import Receiver
from sdr_sense.sensing.records import Looks
from sdr_sense.sensing.tally import Tally
from sdr_sense.sensing.visits import Stop, Visit

Mode = Literal["mixed", "policy", "clock"]  # who chooses; with only one of the two, every look counts as timed

# Shares of the radio's time that go to timed looks, with no doubt about the leader and with most:
_EVEN_SHARE = (0.15, 0.06)  # spread evenly,
_CONTEST_SHARE = (0.0, 0.9)  # and to the contenders,
_STOP_SHARE = 0.3  # of which no stop takes more than this, or its looks would fall within one burst
_WATCH_LOOKS, _WATCH_TRIPS = 12, 8  # the advised band's clock ticks every so many looks, plus so many round trips
_WATCH_ERRANDS = 5  # but however slowly the loop is driven, this many other errands come between
_ALTERNATE_S = (0.25, 4.0)  # how long a radio that stays put keeps one offset: at first, and in the end
_STAY_RETUNES = 2.0  # a stay lasts this many times what the retune cost


@dataclass
class Errand:
    """What one radio is doing."""

    stop: Stop
    visit: Visit
    arrived_s: float
    timed: bool
    looks: int
    left: int  # of those looks, this one included
    watch: bool = False  # called by the advised band's clock


class Scheduler:
    def __init__(
        self, policy: Policy, mode: Mode, stops: list[Stop], tally: Tally, advisable: np.ndarray, seed: int | None
    ) -> None:
        self.policy, self.mode, self._tally, self._rng = policy, mode, tally, np.random.default_rng(seed)
        self._advisable = advisable
        bands = len(tally.cause)
        self._stop_number = np.full(bands, len(stops))
        for number, stop in enumerate(stops):
            self._stop_number[stop.bands] = number
        self._errands: dict[Receiver, Errand] = {}
        self._offsets: dict[Stop, int] = {}
        self._bursts = Persistence(bands)
        self._advised: int | None = None
        self._watch_s, self._errands_since_watch = 0.0, 0
        self._away = 1.0  # the share of the last few seconds that no radio spent at the advised band
        self._priority = np.ones(bands)  # the rate of timed looks at each band, in proportion
        self._timed_share = _EVEN_SHARE[1] + _CONTEST_SHARE[1]
        self._owed_s = 0.0  # how far the timed looks are behind their share
        self._paying = True  # they are under way, and go on until that is paid
        self._due_s = 0.0  # they start again when it passes this
        self._now_s = 0.0

    def review(self, ranking: Ranking, advised: int | None, current: int | None) -> None:
        chance, doubt = contest(ranking, advised, current, self._rng)
        even, contested = (np.interp(doubt, (0, 1), shares) for shares in (_EVEN_SHARE, _CONTEST_SHARE))
        # Squared chances find the best band sooner than the chances themselves, which linger on outsiders.
        claim = np.bincount(self._stop_number, chance) ** 2
        claim = np.minimum(claim / claim.sum(), _STOP_SHARE)
        self._priority = even / len(claim) + contested * claim[self._stop_number] / claim.sum()
        self._timed_share = float(even + contested)
        self._advised = ranking.leader if advised is None else advised
        self._bursts.review(ranking.estimate)

    def assign(self, receivers: list[Receiver], now_s: float) -> dict[Receiver, Errand]:
        """An errand for each radio that has something to look at; no two share a stop."""
        timed = self._clock_calls(receivers, now_s)
        free = np.ones(len(self._tally.cause), bool)
        errands = {r: e for r in receivers if (e := self._errands.get(r)) and e.left > 1}
        for errand in errands.values():
            errand.left -= 1
            free[errand.stop.bands] = False
        for receiver in sorted(receivers, key=self._turn):
            if receiver not in errands and (allowed := free & receiver.reach).any():
                errands[receiver] = errand = self._errand(receiver, allowed, timed, now_s)
                free[errand.stop.bands] = False
        self._errands = errands
        return errands

    def _turn(self, receiver: Receiver) -> tuple[bool, bool]:
        """Radios that are where they want to be choose first, so that two never trade places for nothing."""
        last = self._errands.get(receiver)
        return not self._at_advised(receiver), last is None or last.timed

    def _at_advised(self, receiver: Receiver) -> bool:
        last = self._errands.get(receiver)
        return last is not None and self._advised is not None and receiver.stop_of.get(self._advised) is last.stop

    def _clock_calls(self, receivers: list[Receiver], now_s: float) -> bool:
        """Timed looks come in short runs, which saves retunes back to the policy's band."""
        if self.mode != "mixed" or not receivers:
            return self.mode == "clock"
        hop_s = max(self._look_s(receivers[0]) + receivers[0].radio.retune_s, 1e-6)
        passed_s, self._now_s = min(now_s - self._now_s, 20 * hop_s), now_s
        was_timed = any(errand.timed and not errand.watch for errand in self._errands.values())
        self._owed_s += passed_s * (self._timed_share - was_timed)
        self._away += passed_s / (60 * hop_s) * (1 - any(map(self._at_advised, receivers)) - self._away)
        if self._paying and self._owed_s < 0:
            self._paying, self._due_s = False, hop_s * self._rng.uniform(0, 3)
        elif self._owed_s > self._due_s:
            self._paying = True
        return self._paying

    def _look_s(self, receiver: Receiver) -> float:
        """The time that one more look takes. In a sweep log that is the time to the next sweep."""
        return receiver.look_s if receiver.radio.tunable else self._tally.gap_s

    def _errand(self, receiver: Receiver, allowed: np.ndarray, timed: bool, now_s: float) -> Errand:
        tally, advised = self._tally, self._advised
        self._errands_since_watch += 1
        due = now_s >= self._watch_s and self._errands_since_watch > _WATCH_ERRANDS
        if due and advised is not None and allowed[advised]:
            look_s = self._look_s(receiver)
            trip_s = self._away * (look_s + 2 * receiver.radio.retune_s)
            self._watch_s = now_s + (_WATCH_LOOKS * look_s + _WATCH_TRIPS * trip_s) * self._rng.uniform(0.6, 1.4)
            self._errands_since_watch = 0
            return Errand(*self._place(receiver, advised, now_s), timed=True, looks=1, left=1, watch=True)
        if timed:
            waited_s = np.where(tally.credited_s > 0, tally.watched_s - tally.credited_s + 1e-3, 1e9)
            band = int(np.argmax(allowed * waited_s * self._priority * self._rng.uniform(0.6, 1, len(allowed))))
        else:
            if self.mode == "mixed" and (wanted := allowed & self._advisable).any():
                allowed = wanted  # timed looks are enough for a band that is only watched
            band = int(self.policy.choose(None if allowed.all() else allowed[np.newaxis])[0])
        stop, visit, arrived_s = self._place(receiver, band, now_s)
        looks = self._stay(receiver, timed) if arrived_s == now_s and len(visit) == 1 else 1
        return Errand(stop, visit, arrived_s, timed or self.mode == "policy", looks, looks)

    def _place(self, receiver: Receiver, band: int, now_s: float) -> tuple[Stop, Visit, float]:
        """Stay as tuned if that shows the band. Each arrival takes the offset that the one before did not."""
        stop, last = receiver.stop_of[band], self._errands.get(receiver)
        keep_s = min(max(_ALTERNATE_S[0], self._tally.watched_s / 2), _ALTERNATE_S[1])
        if last and last.stop is stop and now_s < last.arrived_s + keep_s and band in last.visit[0].bands:
            return stop, last.visit, last.arrived_s
        for _ in stop.visits:
            offset = self._offsets[stop] = (self._offsets.get(stop, -1) + 1) % len(stop.visits)
            if band in stop.visits[offset][0].bands:
                break
        return stop, stop.visits[offset], now_s

    def _stay(self, receiver: Receiver, timed: bool) -> int:
        """How many looks to take after a retune."""
        retune_looks = receiver.radio.retune_s / receiver.look_s
        if self.mode != "mixed":
            return 1
        # A few timed looks are best spread out. Many are best taken in stays, unless bursts make those redundant.
        if timed and (self._timed_share < 2 * _EVEN_SHARE[0] or self._bursts.next_look_worth * (1 + retune_looks) < 1):
            return 1
        return max(1, round(_STAY_RETUNES * retune_looks))

    def learn(self, slot: list[Looks]) -> None:
        reward, seen = np.zeros((1, len(self._tally.cause))), np.zeros((1, len(self._tally.cause)), bool)
        for looks in slot:
            reward[0, looks.bands], seen[0, looks.bands] = looks.reward[0], True
            self._bursts.add(looks)
        self.policy.update(reward, seen)
