"""The sensing loop with a set of frequencies for its goal.

It surveys evenly, picks a set, and then spends most of its looks on that set. A frequency that turns out to be in use
is replaced, and the others stay.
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
from sdr_sense.sensing.ranking import NOT_SEEN
from sdr_sense.sensing.records import Step
from sdr_sense.sensing.schedule import Interest
from sdr_sense.sensing.sensor import Sensor
from sdr_sense.sensing.status import Advice, Status
from sdr_sense.sensing.tunings import edges_hz, reachable
from sdr_sense.sensing.wording import listed
from sdr_sense.units import format_range

_SURVEY_LOOKS, _LONGEST_SURVEY_S = 2, 30.0  # at every band, before the first set is picked
_CHECK_EVERY_S = 1.0
_LATER_EFFORT = 0.25  # of a search that starts from a set
_SURE_AFTER_S, _SURE_SAMPLES = 60.0, 12  # a minute holds 15 independent samples of bursts that last 2 s
_LONGEST_S = 300.0  # for a run that ends by itself and never becomes sure
_FOCUS = 4.0  # a frequency of the set is worth this many times the samples of any other
_STEADY = 0.9  # of the time
_MOST_UNKNOWN = 0.2  # of the time
_MOST_BUSY = 0.25  # of its looks, however few


@dataclass(frozen=True)
class AssignStatus(Status):
    """The set is the answer, so it names no best band, and its summary lists no bands."""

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
    """With no `duration_s` it reads a recording to its end, and otherwise stops once the set is sure."""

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
        reach = reachable(wanted, [range_hz for radio in radios for range_hz in radio.ranges_hz])
        if not reach[needs.essential].any():
            covered = listed([format_range(*range_hz) for range_hz in first.ranges_hz])
            raise InputError(f"the {needs.noun} are all outside what {first.name} covers ({covered}); choose others")
        self._sensed = np.flatnonzero(reach)
        self._needs, self._edges_hz, self._seed = needs, edges_hz(wanted), options.get("seed") or 0
        self._pfa = pfa / needs.bands_at_stake
        self._ends_itself = duration_s is None and not self._is_file
        self._chosen: list[Choice] = []
        self._check_due_s = self._search_due_s = 0.0
        self._surveying, self._settled = True, False
        self.assignment = Assignment(needs.wanted)
        super().__init__(radios, [wanted[k] for k in self._sensed], duration_s=duration_s, pfa=self._pfa, **options)
        self.settings["pfa"] = pfa

    def steps(self) -> Iterator[Step]:
        for step in super().steps():
            # A file is read whole before anything is picked, since there are no looks to steer.
            if not self._is_file and self.now_s >= self._check_due_s:
                self._check_due_s = self.now_s + _CHECK_EVERY_S
                self._reconsider(last=False)
                if self._ends_itself and self.assignment.sure:  # the answer lags the last looks, which may undo that
                    step.events.extend(super().conclude().events)
                    self._reconsider(last=False)
                if self._ends_itself and (self.assignment.sure or self.now_s > _LONGEST_S):
                    self.stop()
            yield _without_advice(step)

    def conclude(self) -> Step:
        step = super().conclude()
        self._reconsider(last=True)
        return _without_advice(step)

    def interest(self) -> Interest:
        """A look is worth 1 / samples², which is how fast it narrows an estimate, and more for the set."""
        found = self.answer.estimate
        claim = np.full(len(self._edges_hz[0]), 1 / len(self.bands))
        for choice in self._chosen:
            bands = self._needs.bands_of(choice)
            claim[bands] += _FOCUS**2 / self._groups / (bands.stop - bands.start)
        # A transmitter that comes and goes must be caught at both offsets, or the DC spike may shift its centre.
        places = self._edges_hz[1].searchsorted(self.assignment.transmitters_hz).clip(max=len(claim) - 1)
        claim[places[self._spread(found.share, 1.0)[places] < _STEADY]] += _FOCUS**2 / self._groups
        doubt = 0.0 if self._surveying else 1.0  # with no doubt the policy makes an even round
        return Interest(claim[self._sensed] / (1 + found.share_samples) ** 2, [], doubt, found.tau_s)

    def status(self) -> AssignStatus:
        status = super().status()
        working = any(radio.healthy for radio in status.radios)
        advice = Advice(None, (), False, False, None, unreferenced=status.advice.unreferenced)
        return AssignStatus(
            **vars(replace(status, advice=advice)),
            assignment=self.assignment._replace(sure=self.assignment.sure and working),
            noun=self._needs.noun,
            surveying=self._surveying,
        )

    def _reconsider(self, last: bool) -> None:
        now_s, needs = self.now_s, self._needs
        surveyed = self.answer.estimate.looks.min() >= _SURVEY_LOOKS or now_s > _LONGEST_SURVEY_S
        if self._surveying and not (surveyed or last):
            return
        air = needs.pooled(self._air())
        problem = needs.problem(air)
        if self._surveying:
            self._chosen, self._search_due_s = needs.solve(problem, (), 1.0, self._seed), 2 * now_s
        else:
            self._chosen = needs.repair(problem, self._chosen, _LATER_EFFORT, self._seed)
            # Once people may have dialled it in, a set changes only where it must.
            if not self._settled and (last or now_s >= self._search_due_s or self._is_newly_sure()):
                rival = needs.solve(problem, self._chosen, _LATER_EFFORT, self._seed)
                self._chosen = rival if improves(problem, rival, self._chosen) else self._chosen
                self._search_due_s = 2 * now_s
        self._surveying = False
        self.assignment = needs.describe(air, problem, self._chosen)._replace(sure=self._is_sure())
        self._settled |= self.assignment.sure and (self._ends_itself or self.end_s == math.inf)
        if last and not self.assignment.complete:
            self.assignment = self.assignment._replace(remedies=needs.remedies(air, self.assignment, self._seed))

    def _is_newly_sure(self) -> bool:
        return not self.assignment.sure and self._is_sure()

    def _is_sure(self) -> bool:
        """Every band has been seen, and those of the set for long enough and often enough."""
        found = self.answer.estimate
        checked = self._spread((found.regime_s >= _SURE_AFTER_S) & (found.share_samples >= _SURE_SAMPLES), False)
        unseen = self._spread(self.answer.ranking.left_out[NOT_SEEN], False)
        if self.now_s < _SURE_AFTER_S or unseen[self._needs.essential].any():
            return False
        return all(checked[self._needs.bands_of(choice)].all() for choice in self._chosen)

    def _spread(self, values: np.ndarray, out_of_reach: float) -> np.ndarray:
        """From the bands that are sensed to all that were wanted."""
        spread = np.full(len(self._edges_hz[0]), out_of_reach)
        spread[self._sensed] = values
        return spread

    def _air(self) -> Air:
        found, ranking = self.answer.estimate, self.answer.ranking
        seen, unknown = ~ranking.left_out[NOT_SEEN], ~ranking.active & (found.unknown > _MOST_UNKNOWN)
        # To call a band active takes proof. To withhold it, a doubt is enough: busy looks that are about
        # as unlikely as one false alarm, where real noise may give twice the rate that was asked for.
        known_looks, busy_looks = (found.looks - found.unknown_looks).round().astype(int), found.busy_looks.round()
        by_chance = bdtrc(np.minimum(busy_looks, known_looks) - 1, known_looks, min(2 * self._pfa, 0.9))
        in_doubt = (by_chance < 3 * self._pfa) | (busy_looks > _MOST_BUSY * known_looks)
        clear = seen & ~unknown & ~ranking.active & ~in_doubt

        def measured(values: np.ndarray) -> np.ndarray:
            return self._spread(np.where(seen, values, np.nan), np.nan)

        return Air(
            *self._edges_hz,
            clear=self._spread(clear, False),
            heard=self._spread(ranking.active, False),
            unknown=self._spread(unknown, False),
            seen=self._spread(seen, False),
            snr_db=measured(found.snr_db),
            cost=self._spread(ranking.cost, 1.0),
            busy_share=measured(found.share),
            occupancy=measured(found.occupancy),
            noise_db=measured(found.noise_db),
            power_db=measured(found.power_db),
        )


def _without_advice(step: Step) -> Step:
    return step._replace(events=[event for event in step.events if event.event != "advice"])
