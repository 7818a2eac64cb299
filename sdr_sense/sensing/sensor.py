"""The loop: choose, look, judge, count, advise."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Self, get_args

import numpy as np

from sdr_sense.bands import Band, check_bands
from sdr_sense.detection import VERDICT_OF, DetectorOptions
from sdr_sense.errors import InputError, RadioError, unknown_name
from sdr_sense.policies import Policy, default_policy, make_policy
from sdr_sense.radios import Radio, open_radio
from sdr_sense.sensing.advice import Earlier, advise
from sdr_sense.sensing.alarms import Alarms
from sdr_sense.sensing.changes import PROOF_S
from sdr_sense.sensing.fleet import Fleet
from sdr_sense.sensing.floor_watch import FloorWatch
from sdr_sense.sensing.ledger import Evidence, Ledger
from sdr_sense.sensing.occupancy import Goal
from sdr_sense.sensing.patterns import Pattern, recurring
from sdr_sense.sensing.ranking import NOT_SEEN, Ranker
from sdr_sense.sensing.receiver import Receiver, Request, Result, Rewards
from sdr_sense.sensing.records import IDLE, Counted, Event, Looks, Observation, Run, Step
from sdr_sense.sensing.schedule import Interest, Scheduler
from sdr_sense.sensing.status import Status, describe
from sdr_sense.sensing.wording import alarm_line, listed
from sdr_sense.units import format_time

log = logging.getLogger(__name__)

_REVIEW_S = 0.25  # how often the advice is thought over,
_REVIEW_S_PER_BAND = 1e-4  # or less often, where thousands of bands make that slow
_REPLAY_REVIEW_S = 1.0
_FIRST_ADVICE_S = 2.0  # it waits this long, at the most, for the bands that have not been seen
_FRESH_S = 3.0  # "now" is this recent
_GIVE_UP_S = 30.0  # a run that ends by a count of slots waits this long for a lost radio
_LAST_CHANCE_S = 2.0
_MOST_OBSERVATIONS = 1 << 17  # in one step of a replay
_MOST_SUSPECTS = 2  # bands that get extra looks because they are on their way to an alarm
_PAUSE_GAPS, _PAUSE_S = 5, 10.0  # a longer pause between looks says nothing of when an outage began
_REPLAY_GROWTH = 0.1  # a replay's batch is cut for a review each time that the looks so far have grown by this share


class Sensor:
    """Senses `bands` with `radios`. Iterate over it for observations; leaving it closes the radios.

    With `policy_only`, no looks are added to the policy's own. That is for scoring policies: occupancy is then biased.
    """

    receiver_type = Receiver
    raises_alarms = True

    def __init__(
        self,
        radios: Sequence[Radio | str],
        bands: Sequence[Band] | None = None,
        *,
        policy: str | Policy | type[Policy] | None = None,
        goal: Goal = "free",
        seed: int | None = None,
        duration_s: float | None = None,
        slots: int | None = None,
        dwell_s: float | None = None,
        pfa: float = 0.01,
        link_snr_db: float = 10.0,
        floor_db: float | None = None,
        squelch_db: float | None = None,
        current: str | Sequence[str] | None = None,
        policy_only: bool = False,
    ) -> None:
        _check(radios, goal, link_snr_db)
        self._detection = dwell_s, DetectorOptions(pfa, floor_db, squelch_db)
        policy = default_policy(goal) if policy is None else policy
        with ExitStack() as on_failure:
            self.radios = [
                on_failure.enter_context(open_radio(r, seed=seed)) if isinstance(r, str) else r for r in radios
            ]
            self.bands = tuple(self.radios[0].default_bands() if bands is None else bands)
            check_bands(self.bands)
            self.names = [band.name for band in self.bands]
            self.own = tuple(dict.fromkeys([current] if isinstance(current, str) else current or ()))
            for name in self.own:
                if name not in self.names:
                    raise unknown_name("band", name, self.names)
            rewards = Rewards(goal, link_snr_db, np.array([band.width_hz for band in self.bands]))
            self._fleet = Fleet(self.radios, self.bands, rewards, self.receiver_type)
            self._groups = max(len(receiver.groups) for receiver in self._fleet.receivers)
            self.policy = _policy(policy, len(self.bands), self._groups, seed)
            on_failure.pop_all()
        self.goal, self.live = goal, self.radios[0].live
        self.run = Run(self.bands, self.live, None if self.radios[0].tunable else self.radios[0])
        name = policy if isinstance(policy, str) else getattr(policy, "__name__", type(policy).__name__)
        self.settings = {"policy": name, "pfa": pfa, "link_snr_db": link_snr_db, "seed": seed}
        self.settings |= {} if squelch_db is None else {"squelch_db": squelch_db}

        if duration_s is None and slots is None:
            duration_s = self.radios[0].duration_s
        self.end_s = math.inf if duration_s is None else duration_s
        self._most_slots = math.inf if slots is None else slots
        self._stopping = False
        # A recording seen whole leaves nothing to choose, so it is judged many looks at a time.
        self._batched = isinstance(policy, str) and self.radios[0].span_hz == math.inf

        self.ledger = Ledger(len(self.bands), [receiver.account for receiver in self._fleet.receivers])
        self._ranker = Ranker(self.bands, goal, pfa)
        self._own = [self.names.index(name) for name in self.own]
        self.alarms = Alarms(self.bands, self._own, [account.segments for account in self.ledger.accounts], squelch_db)
        self._spells = dict(zip(self._fleet.receivers, self.alarms.spells, strict=True))
        self.allow_for(())
        self._floors = {receiver: FloorWatch() for receiver in self._fleet.receivers}
        self._scheduler = Scheduler(self.policy, self._fleet.receivers, self._ranker.watch_only, seed, policy_only)
        self.resume(None, "")
        self._review_s = max(_REPLAY_REVIEW_S if self._batched else _REVIEW_S, _REVIEW_S_PER_BAND * len(self.bands))
        self._review_due_s = 0.0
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
        """End after the present step. Safe from a signal handler or another thread."""
        self._stopping = True

    @property
    def measuring(self) -> bool:
        """True while the loop waits for a radio, when an interrupt loses nothing."""
        return self._fleet.waiting

    @property
    def slots(self) -> int:
        return self.ledger.slots

    @property
    def now_s(self) -> float:
        return self._fleet.now_s

    @property
    def epoch_s(self) -> float | None:
        """The Unix time at which `now_s` was 0, if the source knows. It follows a step of the system's clock."""
        return self._fleet.epoch_s

    def resume(self, advised: str | None, reason: str) -> None:
        """Take the answer from the ledger as it stands, before the first step. `advised` is an earlier run's."""
        previous = self.names.index(advised) if advised in self.names else None
        self.answer = advise(self._evidence(), self._ranker, Earlier(previous, reason))
        self._scheduler.review(self.interest())

    def allow_for(self, patterns: Sequence[Pattern]) -> None:
        """From the next review on, the advice expects these outages every day."""
        self._patterns, self._recurring = tuple(patterns), recurring(patterns, self.names)

    def _evidence(self) -> list[Evidence]:
        outages, daily = self.alarms.by_band(), self._recurring
        return [
            e._replace(outage_s=spells.outage_s(), outages=outages[e.segments.band], recurring=daily[e.segments.band])
            for e, spells in zip(self.ledger.evidence(), self.alarms.spells, strict=True)
        ]

    def start(self) -> None:
        """Set the radios up. The first step does so if need be."""
        if self._fleet.started or self._stopping:
            return
        self._fleet.start(*self._detection)
        if self._groups == 1 and self.radios[0].tunable and len(self.bands) > 1:
            log.info("All %d bands fit in one tuning, so there is nothing to schedule.", len(self.bands))

    def steps(self) -> Iterator[Step]:
        """Run to the end, a step at a time."""
        self.start()
        only_slots = self._most_slots < math.inf and self.end_s == math.inf
        patience_s = _GIVE_UP_S if self.live and only_slots else math.inf
        working_s = 0.0
        while not self._stopping and self.slots < self._most_slots and (now_s := self.now_s) < self.end_s:
            requests = self._requests(now_s)
            try:
                results = self._fleet.carry_out(requests, self.slots, self._most_slots - self.slots, self.end_s)
            except EOFError:
                break
            for part in self._in_parts(results):
                step = self._count(requests, part)
                step.events.extend(self._review(float(step.looks[-1].t_s[-1]) if step.looks else now_s))
                working_s = now_s if step.looks else working_s
                yield step
            if now_s > working_s + patience_s:
                raise RadioError(f"no samples for {patience_s:.0f} s; check the cable, then run `sdr-sense devices`")
        if (noise_s := self._fleet.receivers[0].noise_s) > self.end_s / 2:
            log.info("Measuring the noise floor took %.1f s of the %.1f s; run for longer.", noise_s, self.now_s)
        if (step := self.conclude()).events:
            yield step
        yield from self._last_chance()

    def conclude(self) -> Step:
        """Bring the answer up to date with the last looks. `steps` does so at its end, unless it is interrupted."""
        return Step([], [], list(self._review(self.now_s, last=True)))

    def _requests(self, now_s: float) -> dict[Receiver, Request]:
        if not self._batched:
            return self._scheduler.assign(self._fleet.healthy(), now_s)
        (receiver,) = self._fleet.receivers
        return {receiver: Request(receiver.groups[0].visits[0], _MOST_OBSERVATIONS // len(self.bands), unbiased=True)}

    def _in_parts(self, results: list[Result]) -> list[list[Result]]:
        """A replay's batch may span days. Cut it, so that the advice follows it and a store can file it by time."""
        if not self._batched or not results[0].looks:
            return [results]
        looks = results[0].looks[0]
        growth = np.log1p(self.slots + np.arange(len(looks.t_s))) // _REPLAY_GROWTH
        cuts = np.diff(growth) * np.diff(looks.t_s // self._review_s) != 0
        if self.ledger.bucket_s:
            cuts |= np.diff((looks.t_s + (looks.epoch_s or 0)) // self.ledger.bucket_s) != 0
        return [[part] for part in results[0].cut([0, *(np.flatnonzero(cuts) + 1).tolist(), len(looks.t_s)])]

    def _last_chance(self) -> Iterator[Step]:
        """A run that ends while its radios are being reopened has not failed: wait a moment to see."""
        end_s = self.now_s + _LAST_CHANCE_S
        while not self._stopping and not self._fleet.healthy() and self.now_s < end_s:
            yield self._count({}, self._fleet.carry_out({}, self.slots, 1, end_s))
        if not self._stopping and not self._fleet.healthy():
            raise RadioError(f"{self.radios[0].name} was lost and did not come back; check its cable and power")

    def _count(self, requests: dict[Receiver, Request], results: list[Result]) -> Step:
        counted: list[Counted] = []
        step = Step([], [], [], counted)
        for name, state in self._fleet.changes():
            step.events.append(self._event(f"radio_{state}", self.now_s, f"{name} is {state}.", radio=name))
        for (receiver, request), result in zip(requests.items(), results, strict=True):
            for looks, columns, continued in result.entries:
                counted += filter(None, [receiver.account.add(looks, columns, request.unbiased, continued)])
                step.events.extend(self._follow_spells(receiver, looks, columns))
            step.looks.extend(result.looks)
            step.spectra.extend(result.spectra)
            step.events.extend(self._floor_rises(receiver, result))
        self.ledger.note(step.looks)
        self.ledger.slots += max((result.slots for result in results), default=0)
        if not self._batched:
            self._scheduler.learn(step.looks, max((len(looks.t_s) for looks in step.looks), default=0))
        return step

    def _follow_spells(self, receiver: Receiver, looks: Looks, columns: np.ndarray) -> Iterator[Event]:
        if self.raises_alarms:
            pause_s = max(_PAUSE_GAPS * receiver.account.usual_gap_s, _PAUSE_S)
            for t_s in self._spells[receiver].add(looks, columns, pause_s):
                self._review_due_s = 0.0  # the advice leaves a band in the step that raises its alarm
                yield from self._alarms(t_s)

    def _alarms(self, t_s: float) -> Iterator[Event]:
        for alarm in self.alarms.review(t_s, self.epoch_s, self.ledger.accounts[0].usual_gap_s):
            kind = "alarm" if alarm.duration_s is None else "alarm_end"
            yield self._event(kind, t_s, alarm_line(alarm, t_s), **alarm.as_dict())

    def _floor_rises(self, receiver: Receiver, result: Result) -> Iterator[Event]:
        for tuning, rise_db in result.rises_db:
            if risen := self._floors[receiver].risen(tuning, rise_db, receiver.now_s):
                names, rise_db = [self.names[band] for band in risen[0]], risen[1]
                message = f"The noise floor under {listed(names)} has risen by {rise_db} dB."
                yield self._event("floor_rise", self.now_s, message, radio=receiver.name, bands=names, rise_db=rise_db)

    def _review(self, t_s: float, last: bool = False) -> Iterator[Event]:
        """The only place where the answer changes, so every output names the same band at the same moment."""
        before = self.answer
        looks_for_first = before.best is None and t_s < _FIRST_ADVICE_S and np.isfinite(self.ledger.seen_s).all()
        if not (last or t_s >= self._review_due_s or (looks_for_first and before.ranking.left_out[NOT_SEEN].any())):
            return
        self._review_due_s = t_s + self._review_s
        yield from self._alarms(t_s)
        answer = advise(self._evidence(), self._ranker, before, self.alarms.in_doubt(before.best))
        early = before.best is None and not last and self.ledger.accounts[0].clock_s < _FIRST_ADVICE_S
        self.answer = answer.withheld() if early and answer.ranking.left_out[NOT_SEEN].any() else answer
        self._scheduler.review(self.interest())
        if self.answer.best != before.best:
            band, previous, reason = self._name(answer.best), self._name(before.best), answer.reason
            message = f"The advice is now {band or 'no band'}, because {reason}."
            yield self._event("advice", t_s, message, band=band, previous=previous, reason=reason)

    def interest(self) -> Interest:
        """What the scheduler is told after each review. A verb with another goal than the best band overrides it."""
        found = self.answer.estimate
        # A fresh jam rests on few looks, and would be forgotten as the ledger's marks thin out.
        jammed = np.flatnonzero((found.turn > 0) & (found.regime_s < PROOF_S))
        interest = Interest.in_the_best(self.answer, self._own + jammed.tolist())
        return interest._replace(own=self._own, suspects=self.alarms.suspects(_MOST_SUSPECTS))

    def _event(self, kind: str, t_s: float, message: str, **details: object) -> Event:
        epoch_s = self.epoch_s
        return Event(kind, format_time(None if epoch_s is None else epoch_s + t_s), t_s, details, message)

    def _name(self, band: int | None) -> str | None:
        return None if band is None else self.names[band]

    def status(self) -> Status:
        now_s, epoch_s, ledger, read = self.now_s, self.epoch_s, self.ledger, self.radios[0].progress
        ages_s = now_s - ledger.seen_s
        fresh = ages_s <= max(_FRESH_S, 2 * ledger.accounts[0].usual_gap_s)
        bands, advice = describe(self.answer, self._ranker, ledger.cause, ages_s, self._patterns)
        free = np.flatnonzero(fresh & (VERDICT_OF[ledger.cause] == IDLE) & ~self._ranker.watch_only)
        # An answer is not sure if the radio no longer checks it, or has not had the time to find a jam in this run.
        checked = bool(np.any(fresh) and self._fleet.healthy() and ledger.accounts[0].clock_s >= PROOF_S)
        advice = advice._replace(
            sure=advice.sure and checked,
            free_now=self._name(self.answer.freest(free, self.goal)),
            current=next(iter(self.own), None),
            unreferenced=not all(receiver.has_reference for receiver in self._fleet.receivers),
        )
        progress = min(max(now_s / max(self.end_s, 1e-9), self.slots / max(self._most_slots, 1), read or 0.0), 1.0)
        return Status(
            goal=self.goal,
            bands=bands,
            advice=advice,
            slots=ledger.past_slots + ledger.slots,
            t_s=now_s,
            time_s=None if epoch_s is None else epoch_s + now_s,
            progress=None if read is None and self.end_s == self._most_slots == math.inf else progress,
            radios=self._fleet.status(),
            settings=self.settings | {"dwell_s": self._fleet.receivers[0].look_s},
            totals=ledger.by_band(),
            own=self.own,
            alarms=self.alarms.open,
            patterns=self._patterns,
            alarms_raised=self.alarms.count,
        )


def _check(radios: Sequence[Radio | str], goal: str, link_snr_db: float) -> None:
    if isinstance(radios, Radio | str) or not radios:
        raise InputError("give the sensor a list of one or more radios, as in Sensor([open_radio('sim')], bands)")
    if goal not in get_args(Goal):
        raise unknown_name("goal", goal, get_args(Goal))
    if not -50 <= link_snr_db <= 100:
        raise InputError(f"the link SNR (--link-snr) must be between -50 and 100 dB, not {link_snr_db}")


def _policy(policy: str | Policy | type[Policy], bands: int, tunings: int, seed: int | None) -> Policy:
    if isinstance(policy, str) or callable(policy):
        return make_policy(policy, bands, seed=seed, tunings=tunings)
    if getattr(policy, "shape", (1, bands)) != (1, bands):
        raise InputError(f"the policy must be made for 1 run of {bands} bands")
    return policy
