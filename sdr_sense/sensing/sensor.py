"""The loop: choose, look, judge, learn."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Self, get_args

import numpy as np

from sdr_sense.bands import Band, check_bands
from sdr_sense.errors import InputError, RadioError, unknown_name
from sdr_sense.policies import DEFAULT_POLICY, Policy, make_policy
from sdr_sense.radios import Radio, open_radio
from sdr_sense.sensing.advice import Advisor
from sdr_sense.sensing.fleet import Fleet
from sdr_sense.sensing.floor_watch import FloorWatch
from sdr_sense.sensing.occupancy import Totals
from sdr_sense.sensing.ranking import Ranker
from sdr_sense.sensing.receiver import Goal, Receiver, Result, Rewards
from sdr_sense.sensing.records import Event, Observation, Step
from sdr_sense.sensing.schedule import Errand, Mode, Scheduler
from sdr_sense.sensing.status import Present, Status, summarise
from sdr_sense.sensing.tally import Tally
from sdr_sense.sensing.wording import listed
from sdr_sense.units import format_time

log = logging.getLogger(__name__)

_REVIEW_S = 0.25  # how often the advice, and the contenders for it, are thought over
_GIVE_UP_S = 30.0  # a run that ends by a count of slots waits this long for a lost radio
_LAST_CHANCE_S = 2.0
_MOST_OBSERVATIONS = 1 << 17  # in one step of a replay


class Sensor:
    """Senses `bands` with `radios`. Iterate over it for observations; leaving it closes the radios.

    With `policy_only`, no looks are added to the policy's own. That is for scoring policies: occupancy is then biased.
    """

    def __init__(
        self,
        radios: Sequence[Radio | str],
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
        _check(radios, goal, pfa, link_snr_db)
        self.radios = [open_radio(radio, seed=seed) if isinstance(radio, str) else radio for radio in radios]
        self.bands = tuple(self.radios[0].default_bands() if bands is None else bands)
        check_bands(self.bands)
        self.names = [band.name for band in self.bands]
        if current is not None and current not in self.names:
            raise unknown_name("band", current, self.names)
        self.goal, self.live = goal, self.radios[0].live
        self._current = None if current is None else self.names.index(current)
        name = policy if isinstance(policy, str) else getattr(policy, "__name__", type(policy).__name__)
        self.settings = {"policy": name, "pfa": pfa, "link_snr_db": link_snr_db, "seed": seed}
        self._detection = (dwell_s, pfa, floor_db)

        if duration_s is None and slots is None:
            duration_s = self.radios[0].duration_s
        self.end_s = math.inf if duration_s is None else duration_s
        self._most_slots = math.inf if slots is None else slots
        self.slots = self._earlier_slots = 0
        self.cut_every_s: float | None = None  # if set, no step of a replay crosses a multiple of this in Unix time
        self._stopping, self._reviewed_s = False, -math.inf

        rewards = Rewards(goal, link_snr_db, np.array([band.width_hz for band in self.bands]))
        self._fleet = Fleet(self.radios, self.bands, rewards)
        stops = max((receiver.stops for receiver in self._fleet.receivers), key=len)
        self._hopping = len(stops) > 1 or len(self._fleet.receivers) > 1
        # A recording seen whole leaves nothing to choose, so it is judged many looks at a time.
        self._batched = isinstance(policy, str) and self.radios[0].span_hz == math.inf
        self._tally, ranker = Tally(len(self.bands), self._hopping), Ranker(self.bands, goal)
        self._advisor, self._floors = Advisor(ranker, self._tally), FloorWatch()
        policy = _policy(policy, len(self.bands), len(stops), seed)
        mode = _mode(policy, goal, policy_only or len(stops) == 1)
        self._scheduler = Scheduler(policy, mode, stops, self._tally, ~ranker.watch_only, seed)
        self._observations = (
            o for step in self.steps() for looks in step.looks for o in looks.observations(self.names)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._fleet.close()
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
    def measuring(self) -> bool:
        """True while the loop waits for a radio, when an interrupt loses nothing."""
        return self._fleet.waiting

    @property
    def now_s(self) -> float:
        return self._fleet.now_s

    @property
    def epoch_s(self) -> float | None:
        """The Unix time at which `now_s` was 0, if the source knows. It follows a step of the system's clock."""
        return self._fleet.epoch_s

    def start(self) -> None:
        """Set the radios up. The first step does so if need be."""
        if self._fleet.started or self._stopping:
            return
        self._fleet.start(*self._detection)
        if not self._hopping and self.radios[0].tunable and len(self.bands) > 1:
            log.info("All %d bands fit in one tuning, so there is nothing to schedule.", len(self.bands))

    def steps(self) -> Iterator[Step]:
        """Run to the end, a step at a time."""
        self.start()
        most_looks = _MOST_OBSERVATIONS // len(self.bands) if self._batched else 1
        only_slots = self._most_slots < math.inf and self.end_s == math.inf
        patience_s = _GIVE_UP_S if self.live and only_slots else math.inf
        working_s = 0.0
        while not self._stopping and self.slots < self._most_slots and (now_s := self.now_s) < self.end_s:
            errands = self._scheduler.assign(self._fleet.healthy(), now_s)
            visits = {receiver: errand.visit for receiver, errand in errands.items()}
            try:
                looks = int(min(most_looks, self._most_slots - self.slots))
                results = self._fleet.visit(visits, self.slots, looks, self.end_s)
            except EOFError:
                break
            if self.cut_every_s and self._batched and results[0].looks:
                *earlier, results[0] = results[0].cut(self.cut_every_s)
                yield from (self._learn(errands, [part]) for part in earlier)
            step = self._learn(errands, results)
            step.events.extend(self._review())
            working_s = now_s if step.looks else working_s
            if now_s > working_s + patience_s:
                raise RadioError(f"no samples for {patience_s:.0f} s; check the cable, then run `sdr-sense devices`")
            yield step
        if (survey_s := self._fleet.receivers[0].survey_s) > self.end_s / 2:
            log.info("Measuring the noise floor took %.1f s of the %.1f s; run for longer.", survey_s, self.now_s)
        yield from self._last_chance()

    def _last_chance(self) -> Iterator[Step]:
        """A run that ends while its radios are being reopened has not failed: wait a moment to see."""
        end_s = self.now_s + _LAST_CHANCE_S
        while not self._stopping and not self._fleet.healthy() and self.now_s < end_s:
            yield self._learn({}, self._fleet.visit({}, self.slots, 1, end_s))
        if not self._stopping and not self._fleet.healthy():
            raise RadioError(f"{self.radios[0].name} was lost and did not come back; check its cable and power")

    def _learn(self, errands: dict[Receiver, Errand], results: list[Result]) -> Step:
        step = Step([], [], [])
        for name, state in self._fleet.changes():
            step.events.append(self._event(f"radio_{state}", f"{name} is {state}.", radio=name))
        for (receiver, errand), result in zip(errands.items(), results, strict=True):
            for number, looks in enumerate(result.looks):
                spare = number > 0 and len(errand.visit) == 1
                self._tally.add(looks, errand.left if errand.timed and not spare else 0, errand.looks)
            step.looks.extend(result.looks)
            step.spectra.extend(result.spectra)
            step.events.extend(self._floor_rises(receiver, result))
        if (unreached := self._fleet.unreached()) is not None:
            self._tally.skip(unreached)
        slots = max((result.slots for result in results), default=0)
        self.slots += slots
        if slots and not self._batched:
            self._scheduler.learn(step.looks)
        return step

    def _floor_rises(self, receiver: Receiver, result: Result) -> Iterator[Event]:
        for tuning, floor_db in result.floors_db:
            if rise_db := self._floors.rise_db(tuning, floor_db, receiver.now_s):
                names = [self.names[band] for band in tuning.bands]
                message = f"The noise floor under {listed(names)} has risen by {rise_db} dB."
                yield self._event("floor_rise", message, radio=receiver.name, bands=names, rise_db=rise_db)

    def _review(self) -> Iterator[Event]:
        if (now_s := self.now_s) < self._reviewed_s + _REVIEW_S:
            return
        self._reviewed_s = now_s
        if self._advisor.review():
            band = self._name(self._advisor.standing)
            yield self._event("advice", f"The advice is now {band or 'no band'}.", band=band)
        if self._scheduler.mode == "mixed":
            self._scheduler.review(self._advisor.ranking, self._advisor.standing, self._current)

    def _event(self, kind: str, message: str, **details: object) -> Event:
        now_s, epoch_s = self.now_s, self.epoch_s
        return Event(kind, format_time(None if epoch_s is None else epoch_s + now_s), now_s, details, message)

    def _name(self, band: int | None) -> str | None:
        return None if band is None else self.names[band]

    def status(self) -> Status:
        now_s, epoch_s, tally, read = self.now_s, self.epoch_s, self._tally, self.radios[0].progress
        present = Present(tally.cause, now_s - tally.seen_s, self._advisor.ranking)
        bands, advice = summarise(self.bands, tally.totals, self.goal, present)
        standing = advice.best if self._advisor.undecided else self._name(self._advisor.standing)
        free_now = self._name(self._advisor.free_now(now_s))
        progress = min(max(now_s / max(self.end_s, 1e-9), self.slots / max(self._most_slots, 1), read or 0.0), 1.0)
        return Status(
            goal=self.goal,
            bands=bands,
            advice=advice._replace(standing=standing, free_now=free_now, current=self._name(self._current)),
            slots=self._earlier_slots + self.slots,
            t_s=now_s,
            time_s=None if epoch_s is None else epoch_s + now_s,
            progress=None if read is None and self.end_s == self._most_slots == math.inf else progress,
            radios=self._fleet.status(),
            settings=self.settings | {"dwell_s": self._fleet.receivers[0].look_s},
        )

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


def _check(radios: Sequence[Radio | str], goal: str, pfa: float, link_snr_db: float) -> None:
    if isinstance(radios, Radio | str) or not radios:
        raise InputError("give the sensor a list of one or more radios, as in Sensor([open_radio('sim')], bands)")
    if goal not in get_args(Goal):
        raise unknown_name("goal", goal, get_args(Goal))
    if not 1e-9 <= pfa <= 0.5:
        raise InputError(f"the false-alarm rate (--pfa) must be between 1e-9 and 0.5, not {pfa}")
    if not -50 <= link_snr_db <= 100:
        raise InputError(f"the link SNR (--link-snr) must be between -50 and 100 dB, not {link_snr_db}")


def _policy(policy: str | Policy | type[Policy], bands: int, tunings: int, seed: int | None) -> Policy:
    if isinstance(policy, str) or callable(policy):
        return make_policy(policy, bands, seed=seed, tunings=tunings)
    if getattr(policy, "shape", (1, bands)) != (1, bands):
        raise InputError(f"the policy must be made for 1 run of {bands} bands")
    return policy


def _mode(policy: Policy, goal: Goal, policy_only: bool) -> Mode:
    if goal == "survey":
        return "clock"
    return "policy" if policy_only or not getattr(policy, "adaptive", True) else "mixed"
