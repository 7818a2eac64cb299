"""The loop: choose, look, judge, learn."""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, get_args

import numpy as np

from sdr_sense.bands import Band, check_bands
from sdr_sense.errors import InputError, RadioError, unknown_name
from sdr_sense.policies import DEFAULT_POLICY, Policy, make_policy
from sdr_sense.radios import Radio
from sdr_sense.sensing.advice import Advisor
from sdr_sense.sensing.floor_watch import FloorWatch
from sdr_sense.sensing.occupancy import Totals
from sdr_sense.sensing.ranking import Ranker
from sdr_sense.sensing.receiver import Goal, Receiver, Result, Rewards
from sdr_sense.sensing.records import CAUSE_NAMES, VERDICT_NAMES, Event, Observation, Step
from sdr_sense.sensing.schedule import Errand, Mode, Scheduler
from sdr_sense.sensing.status import RadioStatus, Status, summarise
from sdr_sense.sensing.tally import Tally
from sdr_sense.sensing.wording import listed
from sdr_sense.units import format_range, format_time

log = logging.getLogger(__name__)

_REVIEW_S = 0.25  # how often the advice, and the contenders for it, are thought over
_GIVE_UP_S = 30.0  # a run that ends by a count of slots waits this long for a lost radio
_MOST_OBSERVATIONS = 1 << 17  # in one step of a replay


class Sensor:
    """Senses `bands` with `radios`. Iterate over it for observations; leaving it closes the radios.

    With `policy_only`, no looks are added to the policy's own. That is for scoring policies: occupancy is then biased.
    """

    def __init__(
        self,
        radios: Sequence[Radio],
        bands: Sequence[Band] | None = None,
        *,
        policy: str | Policy | type[Policy] = DEFAULT_POLICY,
        goal: Goal = "free",
        seed: int | None = None,
        duration_s: float | None = None,
        slots: int | None = None,
        dwell_s: float | None = None,
        pfa: float = 0.01,
        link_snr_db: float = 10.0,
        floor_db: float | None = None,
        current: str | None = None,
        policy_only: bool = False,
    ) -> None:
        self.radios = list(radios)
        _check(self.radios, goal, pfa, link_snr_db)
        self.bands = tuple(self.radios[0].default_bands() if bands is None else bands)
        check_bands(self.bands)
        self.names = [band.name for band in self.bands]
        if current is not None and current not in self.names:
            raise unknown_name("band", current, self.names[:30])
        self.goal, self._current = goal, current
        self._most_slots = math.inf if slots is None else slots
        ends_s = [radio.duration_s for radio in self.radios if radio.duration_s is not None]
        self.end_s = duration_s if duration_s is not None else min(ends_s if slots is None else [], default=math.inf)
        self._sensing = (dwell_s, pfa, floor_db)

        rewards = Rewards(goal, link_snr_db, np.array([band.width_hz for band in self.bands]))
        self._receivers = [
            Receiver(radio, name, self.bands, rewards) for radio, name in zip(self.radios, _names(radios), strict=True)
        ]
        self._check_reach()
        self._receivers = [receiver for receiver in self._receivers if receiver.stops]
        self.tunings = max(len(receiver.stops) for receiver in self._receivers)
        # A recording seen whole leaves nothing to choose, so it is judged many looks at a time.
        self._batched = isinstance(policy, str) and self._receivers[0].radio.span_hz == math.inf
        name = policy if isinstance(policy, str) else getattr(policy, "__name__", type(policy).__name__)
        self.settings = {"policy": name, "pfa": pfa, "link_snr_db": link_snr_db, "seed": seed}
        if isinstance(policy, str | type):
            policy = make_policy(policy, len(self.bands), seed=seed, tunings=self.tunings)
        elif getattr(policy, "shape", (1, len(self.bands))) != (1, len(self.bands)):
            raise InputError(f"the policy must be made for 1 run of {len(self.bands)} bands")
        self._tally = Tally(len(self.bands), hopping=self.tunings > 1)
        self._ranker = Ranker(self.bands, goal)
        self._advisor = Advisor(self._ranker, self._tally)
        self._floors = FloorWatch()
        mode = _mode(policy, goal, policy_only or self.tunings == 1)
        self._scheduler = Scheduler(policy, self._tally, self._receivers[0].stops, np.random.default_rng(seed), mode)
        self._reviewed_s = -math.inf
        self.slots = self._earlier_slots = 0
        self.cut_every_s: float | None = None  # if set, no step of a replay crosses a multiple of this in Unix time
        self.measuring = False  # True while the loop waits for a radio, when an interrupt loses nothing
        self._started = self._stopping = False
        self._lost: set[Receiver] = set()
        self._losses: Counter[Receiver] = Counter()
        self._pool = ThreadPoolExecutor(len(self._receivers))
        self._observations = (
            o for step in self.steps() for looks in step.looks for o in looks.observations(self.names)
        )

    def _check_reach(self) -> None:
        outside = np.flatnonzero(~np.any([receiver.reach for receiver in self._receivers], axis=0))
        if len(outside):
            band, radio = self.bands[outside[0]], self.radios[0]
            ranges = ", ".join(format_range(*range_hz) for range_hz in radio.ranges_hz[:6])
            others = f", and so are {len(outside) - 1} more" if len(outside) > 1 else ""
            raise InputError(
                f"band {band.name} ({format_range(band.low_hz, band.high_hz)}) is outside what {radio.name} "
                f"{'can tune' if radio.tunable else 'recorded'} ({ranges}){others}; choose bands inside that range"
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._pool.shutdown()
        for radio in self.radios:
            radio.close()

    def __iter__(self) -> Iterator[Observation]:
        return self._observations

    def __next__(self) -> Observation:
        return next(self._observations)

    def stop(self) -> None:
        """End after the present slot. Safe from a signal handler or another thread."""
        self._stopping = True

    @property
    def now_s(self) -> float:
        return max(receiver.now_s for receiver in self._receivers) if self._started else 0.0

    @property
    def epoch_s(self) -> float | None:
        """The Unix time at which `now_s` was 0, if the source knows. It follows a step of the system's clock."""
        return self._receivers[0].epoch_s if self._started else self.radios[0].epoch_s if not self.live else time.time()

    @property
    def live(self) -> bool:
        return self.radios[0].live

    def start(self) -> None:
        """Set the radios up. The first step does so if need be."""
        if self._started:
            return
        self.measuring = True
        for receiver in self._receivers:
            receiver.start(*self._sensing)
        self.measuring = False
        origin_s = self.radios[0].now_s if self.live else 0.0
        for receiver in self._receivers:
            receiver.origin_s = origin_s
        self._started = True
        if self.tunings == 1 and self.radios[0].tunable and len(self.bands) > 1:
            log.info("All %d bands fit in one tuning, so there is nothing to schedule.", len(self.bands))

    def steps(self) -> Iterator[Step]:
        """Run to the end, a step at a time."""
        if not self._stopping:
            self.start()
        self._receivers[0].cut_every_s = self.cut_every_s
        working_s = 0.0
        while not self._stopping and self.slots < self._most_slots and (now_s := self.now_s) < self.end_s:
            healthy = [receiver for receiver in self._receivers if receiver.radio.healthy]
            errands = self._scheduler.assign(healthy, now_s)
            try:
                results = self._measure(errands, now_s)
            except EOFError:
                return
            step = self._learn(errands, results)
            if step.looks:
                working_s = now_s
            elif self._most_slots < math.inf == self.end_s and now_s > working_s + _GIVE_UP_S and self.live:
                raise RadioError(f"no samples for {_GIVE_UP_S:.0f} s; check the cable, then run `sdr-sense devices`")
            yield step

    def _measure(self, errands: dict[Receiver, Errand], now_s: float) -> list[Result]:
        most_looks = int(min(self._most_slots - self.slots, _MOST_OBSERVATIONS // len(self.bands)))

        def visit(receiver: Receiver) -> Result:
            if len(self._receivers) > 1 and not self.live:
                receiver.radio.wait_until(now_s)
            return receiver.visit(errands[receiver].visit, self.slots, most_looks if self._batched else 1, self.end_s)

        self.measuring = True
        try:
            if not errands:
                self.radios[0].wait_until(self.radios[0].now_s + 0.05)
            return list((self._pool.map if self.live and len(errands) > 1 else map)(visit, errands))
        finally:
            self.measuring = False

    def _learn(self, errands: dict[Receiver, Errand], results: list[Result]) -> Step:
        step, now_s = Step([], [], self._radio_events()), self.now_s
        for (receiver, errand), result in zip(errands.items(), results, strict=True):
            for looks in result.looks:
                self._tally.add(looks, errand.left if errand.timed else 0, errand.looks)
            step.looks.extend(result.looks)
            step.spectra.extend(result.spectra)
            for tuning, floor_db in result.floors_db:
                if rise_db := self._floors.rise_db(tuning, floor_db, now_s):
                    names = [self.names[band] for band in tuning.bands]
                    message = f"The noise floor under {listed(names)} has risen by {rise_db} dB."
                    step.events.append(
                        self._event("floor_rise", message, radio=receiver.name, bands=names, rise_db=rise_db)
                    )
        slots = max((result.slots for result in results), default=0)
        self.slots += slots
        if slots and not self._batched:
            self._scheduler.learn(step.looks)
        if now_s >= self._reviewed_s + _REVIEW_S:
            self._reviewed_s = now_s
            if self._advisor.review(now_s):
                band = self._name(self._advisor.standing)
                step.events.append(self._event("advice", f"The advice is now {band or 'no band'}.", band=band))
            if self._scheduler.mode == "mixed":
                self._scheduler.review(self._ranker.rank(self._tally.totals), self._advisor.standing)
        return step

    def _radio_events(self) -> list[Event]:
        events = []
        for receiver in self._receivers:
            if receiver.radio.healthy == (receiver in self._lost):
                self._lost ^= {receiver}
                self._losses[receiver] += receiver in self._lost
                state = "lost" if receiver in self._lost else "back"
                events.append(self._event(f"radio_{state}", f"{receiver.name} is {state}.", radio=receiver.name))
        return events

    def _event(self, kind: str, message: str, **details: object) -> Event:
        now_s, epoch_s = self.now_s, self.epoch_s
        return Event(kind, format_time(None if epoch_s is None else epoch_s + now_s), now_s, details, message)

    def _name(self, band: int | None) -> str | None:
        return None if band is None else self.names[band]

    def totals(self) -> Totals:
        """A copy of the sums by band, with whatever was resumed."""
        return Totals(*self._tally.sums.copy())

    def learnt(self) -> dict[str, np.ndarray]:
        """A copy of what the policy has learnt, as plain arrays."""
        policy = self._scheduler.policy
        return policy.state() if hasattr(policy, "state") else {}

    def resume(self, totals: Totals, slots: int, learnt: Mapping[str, np.ndarray], standing: str | None) -> None:
        """Carry on from an earlier run, before the first step. Leave `learnt` empty if policy or bands differ."""
        self._tally.sums[:], self._earlier_slots = totals.stacked(), slots
        self._advisor.resume(self.names.index(standing) if standing in self.names else None)
        if learnt and hasattr(self._scheduler.policy, "restore"):
            self._scheduler.policy.restore(learnt)

    def forget(self, totals: Totals, slots: int) -> None:
        """Take a stretch that has expired out of the totals."""
        expired = totals.stacked()
        self._tally.sums -= expired
        self._advisor.forget(expired)
        self._earlier_slots -= slots

    def status(self) -> Status:
        now_s, epoch_s, tally = self.now_s, self.epoch_s, self._tally
        rows, advice = summarise(self.bands, tally.totals, self.goal)
        latest = zip(rows, tally.cause.tolist(), (now_s - tally.seen_s).round(3).tolist(), strict=True)
        bands = tuple(
            row._replace(verdict=VERDICT_NAMES[cause], cause=CAUSE_NAMES[cause], age_s=age_s)
            if age_s < math.inf
            else row
            for row, cause, age_s in latest
        )
        standing, free_now = self._name(self._advisor.standing), self._name(self._advisor.free_now(now_s))
        shares = (now_s / self.end_s, self.slots / self._most_slots, self.radios[0].progress or 0.0)
        ends = min(self.end_s, self._most_slots) < math.inf or self.radios[0].progress is not None
        radios = tuple(
            RadioStatus(r.name, r.radio.healthy, self._losses[r], r.failed_captures, r.radio.settings)
            for r in self._receivers
        )
        return Status(
            self.goal,
            bands,
            advice._replace(standing=standing, free_now=free_now, current=self._current),
            self._earlier_slots + self.slots,
            now_s,
            None if epoch_s is None else epoch_s + now_s,
            min(max(shares), 1.0) if ends else None,
            radios,
            self.settings | {"dwell_s": self._receivers[0].look_s},
        )


def _check(radios: list[Radio], goal: str, pfa: float, link_snr_db: float) -> None:
    if not radios:
        raise InputError("a sensor needs at least one radio; see open_radio")
    if len(radios) > 1 and not all(radio.tunable and radio.live == radios[0].live for radio in radios):
        raise InputError("only real radios, or only simulated ones, work together; give a recording on its own")
    if goal not in get_args(Goal):
        raise unknown_name("goal", goal, get_args(Goal))
    if not 1e-9 <= pfa <= 0.5:
        raise InputError(f"the false-alarm rate (--pfa) must be between 1e-9 and 0.5, not {pfa}")
    if not -50 <= link_snr_db <= 100:
        raise InputError(f"the link SNR (--link-snr) must be between -50 and 100 dB, not {link_snr_db}")


def _mode(policy: Policy, goal: Goal, policy_only: bool) -> Mode:
    if goal == "survey":
        return "clock"
    return "policy" if policy_only or not getattr(policy, "adaptive", True) else "mixed"


def _names(radios: Sequence[Radio]) -> list[str]:
    """The radios' names, numbered where they are the same."""
    names = [radio.name for radio in radios]
    return [f"{name}#{k}" if names.count(name) > 1 else name for k, name in enumerate(names, 1)]
