"""The sensing loop of `assign`: a `Sensor` whose answer is a set of compatible frequencies.

1. It sweeps evenly until every band has been seen, and picks a set.
2. It then spends most of its looks on that set. A frequency that turns out to be in use is replaced; the others stay.
3. The set is sure once each of its bands has been watched for a minute, with 12 effective samples, and the rest of
   the range has been checked in 7 different seconds. A transmitter missed anywhere could mix with one of the set.

Frequencies are in Hz, and times are seconds from the start. The sensor's arrays are by sensed band; those for
`assignment/` are by wanted band, which includes the bands that no radio can receive.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import bdtrc

from sdr_sense.assignment.air import Air
from sdr_sense.assignment.needs import Assignment, Needs
from sdr_sense.assignment.problem import Choice
from sdr_sense.assignment.search import improves
from sdr_sense.errors import InputError
from sdr_sense.radios import Radio
from sdr_sense.sensing.priorities import Priorities
from sdr_sense.sensing.ranking import NOT_SEEN
from sdr_sense.sensing.records import Step
from sdr_sense.sensing.sensor import Sensor
from sdr_sense.sensing.status import Advice, Status
from sdr_sense.sensing.tunings import edges_hz, reachable
from sdr_sense.sensing.wording import listed
from sdr_sense.units import format_range

_FIRST_PASS_LOOKS = 2  # the first set is picked once every band has had this many looks,
_MAX_FIRST_PASS_S = 30.0  # or after this long
_CHECK_EVERY_S = 1.0
_LATER_EFFORT = 0.25  # the effort of a search that starts from a set, relative to the first search
_SURE_AFTER_S, _SURE_SAMPLES = 60.0, 12  # a minute holds 15 independent samples of bursts that last 2 s
# Every band must be checked in so many different seconds. A transmitter that is on half the time then escapes less than
# once in a hundred. Effective samples would not do, since they know only of the bursts that have been heard.
_SURE_CHECKS = 7
_MAX_RUN_S = 300.0  # for a run with no duration that never becomes sure
_FOCUS = 4.0  # a frequency of the set should get this many times the samples of any other
_STEADY_OCCUPANCY = 0.9
_MAX_UNKNOWN = 0.2  # a band that is unknown for more of the time is not handed out,
_MAX_BUSY = 0.25  # nor is one that was busy in more of its looks, however few those are


@dataclass(frozen=True)
class AssignStatus(Status):
    """The answer is the set, so no band is advised, and the summary lists no bands."""

    assignment: Assignment = field(kw_only=True)
    noun: str = field(kw_only=True)
    surveying: bool = field(kw_only=True)  # no set has been picked yet

    def summary(self) -> dict[str, Any]:
        common = super().summary()
        lists = {name: [one._asdict() for one in getattr(self.assignment, name)] for name in ("assigned", "spares")}
        first = {key: common[key] for key in ("event", "time", "t_s")}
        last = {key: common[key] for key in ("unreferenced", "slots", "radios", "settings", "dropped")}
        return first | self.assignment._asdict() | lists | last


class Assigner(Sensor):
    """With no `duration_s`, it reads a recording to its end, and stops a radio once the set is sure."""

    raises_alarms = False  # its bands are slices of spectrum, which mean nothing to the user

    def __init__(
        self,
        radios: Sequence[Radio],
        needs: Needs,
        *,
        duration_s: float | None = None,
        pfa: float = 0.01,
        **options: Any,
    ) -> None:
        first = radios[0]
        own_hz = [(band.low_hz, band.high_hz) for band in first.default_bands()] if first.tunable else first.ranges_hz
        self._is_file = not first.tunable and bool(first.files)
        wanted = needs.bands(own_hz, recorded=self._is_file)
        receivable = reachable(wanted, [range_hz for radio in radios for range_hz in radio.ranges_hz])
        if not receivable[needs.essential].any():
            covered = listed([format_range(*range_hz) for range_hz in first.ranges_hz])
            raise InputError(f"the {needs.noun} are all outside what {first.name} covers ({covered}); choose others")
        self._sensed = np.flatnonzero(receivable)  # the wanted bands that a radio can receive
        self._needs, self._edges_hz = needs, edges_hz(wanted)
        self._seed = options.get("seed") or 0
        self._pfa = pfa / needs.bands_sharing_pfa  # for one band
        self._stops_when_sure = duration_s is None and not self._is_file
        self._checks = np.zeros(len(self._sensed), int)
        self._checked_second = np.full(len(self._sensed), -math.inf)
        self._chosen: list[Choice] = []
        self._check_due_s = self._search_due_s = 0.0
        self._in_first_pass, self._settled = True, False
        self.assignment = Assignment(needs.wanted)
        super().__init__(radios, [wanted[k] for k in self._sensed], duration_s=duration_s, pfa=self._pfa, **options)
        self.settings["pfa"] = pfa

    def steps(self) -> Iterator[Step]:
        for step in super().steps():
            self._count_checks(step)
            # A file is read whole before anything is picked, since there are no looks to steer.
            if not self._is_file and self.now_s >= self._check_due_s:
                self._check_due_s = self.now_s + _CHECK_EVERY_S
                self._update_set(last=False)
                if self._stops_when_sure and self.assignment.sure:
                    # The estimate lags the latest looks, so take those in before stopping.
                    step.events.extend(super().conclude().events)
                    self._update_set(last=False)
                if self._stops_when_sure and (self.assignment.sure or self.now_s > _MAX_RUN_S):
                    self.stop()
            yield _without_advice(step)

    def conclude(self) -> Step:
        step = super().conclude()
        self._update_set(last=True)
        return _without_advice(step)

    def priorities(self) -> Priorities:
        """One more sample lowers an estimate's variance by about 1 / samples². The set's bands get more weight."""
        estimate = self.answer.estimate
        weight = np.full(len(self._edges_hz[0]), 1 / len(self.bands))
        set_lacks_samples = False
        for choice in self._chosen:
            bands = self._needs.bands_of(choice)
            weight[bands] += _FOCUS**2 / self._groups / (bands.stop - bands.start)
            set_lacks_samples |= bool(self._lacks_samples()[bands].any())
        # A transmitter that comes and goes must be caught at both offsets, or the DC spike may shift its centre.
        heard = self._edges_hz[1].searchsorted(self.assignment.transmitters_hz).clip(max=len(weight) - 1)
        is_intermittent = self._by_wanted_band(estimate.share, 1.0)[heard] < _STEADY_OCCUPANCY
        weight[heard[is_intermittent]] += _FOCUS**2 / self._groups
        # Once the set has its samples, the rest of the range may have to catch up before the set can be sure.
        catching_up = not set_lacks_samples and self._may_hide_a_transmitter()
        survey = self._in_first_pass or catching_up
        uncertainty = 0.0 if survey else 1.0  # at 0 the policy sweeps evenly
        improvement = weight[self._sensed] / (1 + estimate.share_samples) ** 2
        return Priorities(improvement, [], uncertainty, estimate.tau_s, survey=survey)

    def status(self) -> AssignStatus:
        status = super().status()
        working = any(radio.healthy for radio in status.radios)
        advice = Advice(None, (), False, False, None, unreferenced=status.advice.unreferenced)
        return AssignStatus(
            **vars(replace(status, advice=advice)),
            assignment=self.assignment._replace(sure=self.assignment.sure and working),
            noun=self._needs.noun,
            surveying=self._in_first_pass,
        )

    def _update_set(self, last: bool) -> None:
        """Pick the set, or check it against the latest evidence. `last` says that the run is over."""
        now_s, needs = self.now_s, self._needs
        pass_is_done = self.answer.estimate.looks.min() >= _FIRST_PASS_LOOKS or now_s > _MAX_FIRST_PASS_S
        if self._in_first_pass and not (pass_is_done or last):
            return
        air = needs.pooled(self._air())
        problem = needs.problem(air)
        if self._in_first_pass:
            self._chosen = needs.solve(problem, (), 1.0, self._seed)
            self._search_due_s = 2 * now_s  # when there is twice the evidence
        else:
            self._chosen = needs.repair(problem, self._chosen, _LATER_EFFORT, self._seed)
            # Once people may have dialled it in, a set changes only where it must.
            if not self._settled and (last or now_s >= self._search_due_s or self._is_newly_sure()):
                alternative = needs.solve(problem, self._chosen, _LATER_EFFORT, self._seed)
                if improves(problem, alternative, self._chosen):
                    self._chosen = alternative
                self._search_due_s = 2 * now_s
        self._in_first_pass = False
        self.assignment = needs.describe(air, problem, self._chosen)._replace(sure=self._is_sure())
        self._settled |= self.assignment.sure and (self._stops_when_sure or self.end_s == math.inf)
        if last and not self.assignment.complete:
            self.assignment = self.assignment._replace(remedies=needs.remedies(air, self.assignment, self._seed))

    def _is_newly_sure(self) -> bool:
        return not self.assignment.sure and self._is_sure()

    def _count_checks(self, step: Step) -> None:
        for looks in step.looks:
            # A visit is one check, however long. A step of a recording may span hours.
            seconds = np.unique((looks.t_s if self.run.recording else looks.t_s[-1:]) // 1)
            # The few cells under the DC spike count too, since a transmitter there shows in their neighbours.
            bands = slice(looks.bands.min(), looks.bands.max() + 1)
            self._checks[bands] += len(seconds) - (self._checked_second[bands] == seconds[0])
            self._checked_second[bands] = seconds[-1]

    def _lacks_samples(self) -> np.ndarray:
        """By wanted band."""
        return self._by_wanted_band(self.answer.estimate.share_samples < _SURE_SAMPLES, False)

    def _may_hide_a_transmitter(self) -> bool:
        unproved = (self._checks < _SURE_CHECKS) & ~self.answer.ranking.active
        return bool(self._by_wanted_band(unproved, False)[self._needs.essential].any())

    def _is_sure(self) -> bool:
        """The set has been watched for long enough, and the rest often enough to find a transmitter that pauses."""
        if self.now_s < _SURE_AFTER_S or self._may_hide_a_transmitter():
            return False
        watched = self._by_wanted_band(self.answer.estimate.regime_s >= _SURE_AFTER_S, False)
        checked = watched & ~self._lacks_samples()
        return all(checked[self._needs.bands_of(choice)].all() for choice in self._chosen)

    def _by_wanted_band(self, values: np.ndarray, fill: float) -> np.ndarray:
        """Expand an array by sensed band to one by wanted band."""
        expanded = np.full(len(self._edges_hz[0]), fill)
        expanded[self._sensed] = values
        return expanded

    def _air(self) -> Air:
        estimate, ranking = self.answer.estimate, self.answer.ranking
        seen = ~ranking.left_out[NOT_SEEN]
        unknown = ~ranking.active & (estimate.unknown > _MAX_UNKNOWN)
        # It takes less evidence to withhold a band than to call it active: busy looks that are about as unlikely as
        # one false alarm. p_value = P(Binomial(looks, 2 pfa) >= busy looks), since real noise may double the rate.
        known_looks = (estimate.looks - estimate.unknown_looks).round().astype(int)
        busy_looks = estimate.busy_looks.round()
        p_value = bdtrc(np.minimum(busy_looks, known_looks) - 1, known_looks, min(2 * self._pfa, 0.9))
        suspect = (p_value < 3 * self._pfa) | (busy_looks > _MAX_BUSY * known_looks)
        clear = seen & ~unknown & ~ranking.active & ~suspect

        def measured(values: np.ndarray) -> np.ndarray:
            return self._by_wanted_band(np.where(seen, values, np.nan), np.nan)

        return Air(
            *self._edges_hz,
            clear=self._by_wanted_band(clear, False),
            heard=self._by_wanted_band(ranking.active, False),
            unknown=self._by_wanted_band(unknown, False),
            seen=self._by_wanted_band(seen, False),
            snr_db=measured(estimate.snr_db),
            cost=self._by_wanted_band(ranking.cost, 1.0),
            busy_share=measured(estimate.share),
            occupancy=measured(estimate.occupancy),
            noise_db=measured(estimate.noise_db),
            power_db=measured(estimate.power_db),
        )


def _without_advice(step: Step) -> Step:
    return step._replace(events=[event for event in step.events if event.event != "advice"])
