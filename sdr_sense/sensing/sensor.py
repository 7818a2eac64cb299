"""The sensing loop. Each turn of `Sensor.steps` does these in order:

1. Choose: the scheduler makes a request for each radio (`schedule.py`; for a whole recording, `replay.py`).
2. Look: each receiver captures samples, and its detector gives a verdict on each band (`fleet.py`, `receiver.py`).
3. Count: the looks go to the ledger (`ledger.py`) and the alarms (`monitor.py`), and their rewards to the policy.
4. Advise: a few times a second the answer is worked out anew (`adviser.py`), and the scheduler gets new priorities.

A turn yields one `Step`. A slot is one look by each radio, so a visit of several looks takes several slots.
Times are in seconds on the source's clock, from the start of the run.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Self, get_args

import numpy as np

from sdr_sense.bands import Band, check_bands
from sdr_sense.detection import DetectorOptions
from sdr_sense.errors import InputError, RadioError, unknown_name
from sdr_sense.policies import Policy, default_policy, make_policy
from sdr_sense.radios import Radio, open_radio
from sdr_sense.sensing import replay
from sdr_sense.sensing.advice import Answer
from sdr_sense.sensing.adviser import Adviser
from sdr_sense.sensing.alarms import Alarms
from sdr_sense.sensing.fleet import Fleet
from sdr_sense.sensing.ledger import Ledger
from sdr_sense.sensing.monitor import Monitor
from sdr_sense.sensing.occupancy import Goal
from sdr_sense.sensing.patterns import Pattern
from sdr_sense.sensing.priorities import Priorities
from sdr_sense.sensing.ranking import Ranker
from sdr_sense.sensing.receiver import Receiver
from sdr_sense.sensing.records import Event, Observation, Run, Step, WeightedLooks
from sdr_sense.sensing.requests import Request, Response
from sdr_sense.sensing.rewards import Rewards
from sdr_sense.sensing.schedule import Scheduler
from sdr_sense.sensing.status import Status
from sdr_sense.units import format_seconds

log = logging.getLogger(__name__)

_REVIEW_S, _REPLAY_REVIEW_S = 0.25, 1.0  # between updates of the advice
_REVIEW_S_PER_BAND = 1e-4  # lengthens that interval where thousands of bands make an update slow
_GIVE_UP_S = 30.0  # a run that ends by a count of slots waits this long for a lost radio
_FINAL_WAIT_S = 2.0  # a run that ends with no working radio waits this long for one to come back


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
        _check_arguments(radios, goal, link_snr_db)
        self._dwell_s = dwell_s
        self._detector_options = DetectorOptions(pfa, floor_db, squelch_db)
        policy = default_policy(goal) if policy is None else policy
        with ExitStack() as on_failure:
            self.radios = [
                on_failure.enter_context(open_radio(r, seed=seed)) if isinstance(r, str) else r for r in radios
            ]
            self.bands = tuple(self.radios[0].default_bands() if bands is None else bands)
            check_bands(self.bands)
            self.names = [band.name for band in self.bands]
            self.own = _own_bands(current, self.names)
            rewards = Rewards(goal, link_snr_db, np.array([band.width_hz for band in self.bands]))
            self._fleet = Fleet(self.radios, self.bands, rewards, self.receiver_type)
            self._groups = max(len(receiver.groups) for receiver in self._fleet.receivers)
            self.policy = _resolve_policy(policy, len(self.bands), self._groups, seed)
            on_failure.pop_all()
        self.goal = goal
        self.live = self.radios[0].live
        self.run = Run(self.bands, self.live, None if self.radios[0].tunable else self.radios[0])
        name = policy if isinstance(policy, str) else getattr(policy, "__name__", type(policy).__name__)
        self.settings = {"policy": name, "pfa": pfa, "link_snr_db": link_snr_db, "seed": seed}
        if squelch_db is not None:
            self.settings["squelch_db"] = squelch_db

        if duration_s is None and slots is None:
            duration_s = self.radios[0].duration_s
        self.end_s = math.inf if duration_s is None else duration_s
        self._most_slots = math.inf if slots is None else slots
        self._stopping = False
        # A recording seen whole leaves nothing to choose, so it is judged many looks at a time.
        self._batched = isinstance(policy, str) and self.radios[0].span_hz == math.inf

        self.ledger = Ledger(len(self.bands), [receiver.account for receiver in self._fleet.receivers])
        self._own = [self.names.index(name) for name in self.own]
        self.alarms = Alarms(self.bands, self._own, [account.segments for account in self.ledger.accounts], squelch_db)
        self._monitor = Monitor(self._fleet, self.alarms, self.names)
        ranker = Ranker(self.bands, goal, pfa)
        self._adviser = Adviser(self.ledger, self.alarms, ranker)
        self._scheduler = Scheduler(self.policy, self._fleet.receivers, ranker.watch_only, seed, policy_only)
        self._scheduler.review(self.priorities())
        self._review_s = max(_REPLAY_REVIEW_S if self._batched else _REVIEW_S, _REVIEW_S_PER_BAND * len(self.bands))
        self._review_due_s, self._review_due_slots = 0.0, 0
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

    @property
    def answer(self) -> Answer:
        return self._adviser.answer

    def resume(self, advised: str | None, reason: str) -> None:
        """Take the answer from the ledger as it stands, before the first step. `advised` is an earlier run's band."""
        self._adviser.resume(advised, reason)
        self._scheduler.review(self.priorities())

    def expect_patterns(self, patterns: Sequence[Pattern]) -> None:
        """From the next review on, the advice expects these outages every day."""
        self._adviser.expect_patterns(patterns)

    def start(self) -> None:
        """Set the radios up. The first step does so if need be."""
        if self._fleet.started or self._stopping:
            return
        self._fleet.start(self._dwell_s, self._detector_options)
        if self._groups == 1 and self.radios[0].tunable and len(self.bands) > 1:
            log.info("The radio covers all of this in one tuning, so it has no need to hop.")

    def steps(self) -> Iterator[Step]:
        """Run to the end, a step at a time."""
        self.start()
        ends_only_by_slots = self._most_slots < math.inf and self.end_s == math.inf
        give_up_s = _GIVE_UP_S if self.live and ends_only_by_slots else math.inf
        last_looks_s = 0.0
        while not self._stopping and self.slots < self._most_slots:
            now_s = self.now_s
            if now_s >= self.end_s:
                break
            requests = self._choose(now_s)
            try:
                responses = self._fleet.execute(requests, self.slots, self._most_slots - self.slots, self.end_s)
            except EOFError:
                break
            pieces = self._cut_into_steps(responses)
            for step_responses in pieces:
                step = self._count(requests, step_responses)
                t_s = float(step.looks[-1].t_s[-1]) if step.looks else now_s
                # A pipe's next batch may be long in coming, so a review is put off only within a batch.
                put_off = self.slots < self._review_due_slots and step_responses is not pieces[-1]
                is_due = t_s >= self._review_due_s and not put_off
                if is_due or self._adviser.can_give_first_advice(t_s):
                    step.events.extend(self._review(t_s))
                if step.looks:
                    last_looks_s = now_s
                yield step
            if now_s > last_looks_s + give_up_s:
                raise RadioError(f"no samples for {give_up_s:.0f} s; check the cable, then run `sdr-sense devices`")

        noise_s = self._fleet.receivers[0].noise_s
        if noise_s > self.end_s / 2:
            times = format_seconds(noise_s), format_seconds(self.now_s)
            log.info("Measuring the noise floor took %s of the %s; run for longer.", *times)
        step = self.conclude()
        if step.events:
            yield step
        yield from self._wait_for_a_radio()

    def conclude(self) -> Step:
        """Bring the answer up to date with the last looks. `steps` does so at its end, unless it is interrupted."""
        return Step([], [], list(self._review(self.now_s, last=True)))

    def _choose(self, now_s: float) -> dict[Receiver, Request]:
        if self._batched:
            (receiver,) = self._fleet.receivers
            return {receiver: replay.batch_request(receiver, len(self.bands))}
        return self._scheduler.assign(self._fleet.healthy(), now_s)

    def _cut_into_steps(self, responses: list[Response]) -> list[list[Response]]:
        if not self._batched:
            return [responses]
        return [[piece] for piece in replay.cut_batch(responses[0], self.slots, self._review_s, self.ledger.bucket_s)]

    def _count(self, requests: dict[Receiver, Request], responses: list[Response]) -> Step:
        """Pass the looks to the ledger, the monitor and the policy."""
        weighted: list[WeightedLooks] = []
        step = Step([], [], self._fleet.health_events(), weighted)
        for (receiver, request), response in zip(requests.items(), responses, strict=True):
            for seen in response.by_segment:
                if unbiased_looks := receiver.account.add(seen.looks, seen.columns, request.unbiased, seen.continued):
                    weighted.append(unbiased_looks)
                if self.raises_alarms:
                    for t_s in self._monitor.test_looks(receiver, seen):
                        step.events.extend(self._monitor.alarm_events(t_s))
                        # The advice leaves a band in the step that raises its alarm.
                        self._review_due_s, self._review_due_slots = 0.0, 0
            step.looks.extend(response.by_band)
            step.spectra.extend(response.spectra)
            step.events.extend(self._monitor.floor_events(receiver, response))
        self.ledger.keep_latest(step.looks)
        self.ledger.slots += max((response.slots for response in responses), default=0)
        if not self._batched:
            self._scheduler.learn(step.looks)
        return step

    def _review(self, t_s: float, last: bool = False) -> Iterator[Event]:
        """Update the alarms, the answer and the scheduler's priorities."""
        self._review_due_s = t_s + self._review_s
        self._review_due_slots = replay.next_review(self.slots) if self._batched else 0
        yield from self._monitor.alarm_events(t_s)
        previous = self._adviser.name_of(self.answer.best)
        self._adviser.update(last)
        self._scheduler.review(self.priorities())
        band, reason = self._adviser.name_of(self.answer.best), self.answer.reason
        if band != previous:
            message = f"The advice is now {band or 'no band'}, because {reason}."
            yield self._fleet.event("advice", t_s, message, band=band, previous=previous, reason=reason)

    def _wait_for_a_radio(self) -> Iterator[Step]:
        """A run that ends while its radios are being reopened fails only if none comes back soon."""
        end_s = self.now_s + _FINAL_WAIT_S
        while not self._stopping and not self._fleet.healthy() and self.now_s < end_s:
            yield self._count({}, self._fleet.execute({}, self.slots, 1, end_s))
        if not self._stopping and not self._fleet.healthy():
            raise RadioError(f"{self.radios[0].name} was lost and did not come back; check its cable and power")

    def priorities(self) -> Priorities:
        """What the scheduler is told after each review. A verb with another goal than the best band overrides it."""
        return self._adviser.priorities(self._own)

    def _event(self, kind: str, t_s: float, message: str, **details: object) -> Event:
        return self._fleet.event(kind, t_s, message, **details)

    def status(self) -> Status:
        """A snapshot of everything known so far."""
        now_s, epoch_s = self.now_s, self.epoch_s
        bands, advice = self._adviser.describe(now_s, has_radio=bool(self._fleet.healthy()))
        unreferenced = not all(receiver.has_reference for receiver in self._fleet.receivers)
        return Status(
            goal=self.goal,
            bands=bands,
            advice=advice._replace(current=self.own[0] if self.own else None, unreferenced=unreferenced),
            slots=self.ledger.past_slots + self.ledger.slots,
            t_s=now_s,
            time_s=None if epoch_s is None else epoch_s + now_s,
            progress=self._progress(now_s),
            radios=self._fleet.status(),
            settings=self.settings | {"dwell_s": self._fleet.receivers[0].look_s},
            totals=self.ledger.by_band(),
            own=self.own,
            alarms=self.alarms.open,
            patterns=self._adviser.patterns,
            alarms_raised=self.alarms.count,
        )

    def _progress(self, now_s: float) -> float | None:
        """From 0 to 1, towards whichever end is nearest, or None if the run has no end."""
        of_file = self.radios[0].progress
        if of_file is None and self.end_s == self._most_slots == math.inf:
            return None
        of_time = now_s / max(self.end_s, 1e-9)
        of_slots = self.slots / max(self._most_slots, 1)
        return min(max(of_time, of_slots, of_file or 0.0), 1.0)


def _own_bands(current: str | Sequence[str] | None, names: list[str]) -> tuple[str, ...]:
    """The names of the user's own bands, each once."""
    own = [current] if isinstance(current, str) else current or ()
    for name in own:
        if name not in names:
            raise unknown_name("band", name, names)
    return tuple(dict.fromkeys(own))


def _check_arguments(radios: Sequence[Radio | str], goal: str, link_snr_db: float) -> None:
    if isinstance(radios, Radio | str) or not radios:
        raise InputError("give the sensor a list of one or more radios, as in Sensor([open_radio('sim')], bands)")
    if goal not in get_args(Goal):
        raise unknown_name("goal", goal, get_args(Goal))
    if not -50 <= link_snr_db <= 100:
        raise InputError(f"the link SNR (--link-snr) must be between -50 and 100 dB, not {link_snr_db}")


def _resolve_policy(policy: str | Policy | type[Policy], bands: int, tunings: int, seed: int | None) -> Policy:
    if isinstance(policy, str) or callable(policy):
        return make_policy(policy, bands, seed=seed, tunings=tunings)
    if getattr(policy, "shape", (1, bands)) != (1, bands):
        raise InputError(f"the policy must be made for 1 run of {bands} bands")
    return policy
