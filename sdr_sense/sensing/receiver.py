"""One radio with its own detector and account: it carries out a request, and turns the findings into looks."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import repeat

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection import (
    VERDICT_OF,
    Calibration,
    Clock,
    Detector,
    DetectorOptions,
    Findings,
    NoiseModel,
    Remedies,
)
from sdr_sense.radios import CaptureFailed, Radio
from sdr_sense.sensing.overload import GainAccount, Overloads
from sdr_sense.sensing.records import BUSY, IDLE, Looks
from sdr_sense.sensing.requests import Entry, Request, Result, Rewards
from sdr_sense.sensing.sweeps import SweepPlan
from sdr_sense.sensing.tunings import Visit, plan_groups, segments_of, within

_WARM_UP_S = 6.0  # at the most, after a sweep's first passes
_DELIVERY_S = 0.1  # that a sweep's blocks may take to arrive and be judged, even in a short pass
_MOST_PASSES_BEHIND = 4
# A sweep's looks are short. A floor that rested on fewer would take a weak, wide signal for ripple.
_FIRST_LOOKS = 6


class Receiver:
    may_sweep = True  # with a radio's own sweep, whose looks are short and coarse

    def __init__(self, radio: Radio, name: str, bands: Sequence[Band], rewards: Rewards) -> None:
        self.radio, self.name, self._rewards = radio, name, rewards
        self.groups = plan_groups(bands, radio.ranges_hz, radio.span_hz, radio.tunable)
        self._plan = SweepPlan.if_faster(bands, radio, self.groups) if self.may_sweep else None
        self.groups = self._plan.groups if self._plan else self.groups
        self.sweep: SweepPlan | None = None  # that plan, once the radio has begun to sweep it
        self.passes_behind = 0  # that were waiting when the last had been judged
        self._swept: set[tuple[Tuning, bool]] = set()  # each with whether the gain was lowered
        self.group_of = np.full(len(bands), len(self.groups))  # one past the last for a band out of reach
        for number, group in enumerate(self.groups):
            self.group_of[group.bands] = number
        self.reach = self.group_of < len(self.groups)
        self.first_band = np.array([group.bands[0] for group in self.groups], int)
        self.account = GainAccount(name, self._plan.segments if self._plan else segments_of(self.groups, bands))
        self.overloads = Overloads(radio, self.groups, self.account)
        self.origin_s = 0.0  # the radio's clock when the run began
        self.look_s = 0.005  # until a look has shown it
        self.failed_captures = 0
        self.noise_s = 0.0  # of the run, spent on measuring the noise
        self._column_of = np.searchsorted(self.account.segments.band, np.arange(len(bands)))  # a band's first
        self._hops = np.array([len(group.visits[0]) for group in self.groups])
        self._detectors: dict[bool, Detector] = {}  # by whether the gain is lowered; none until it has started
        self._lowered = False
        self.tuned_hz = math.nan
        self._measured: Capture | None = None  # the latest capture, if it measured the noise or came from a sweep
        self._cut_s: float | None = None  # where a replay was cut short; the radio's own clock has run on

    def start(self, dwell_s: float | None, options: DetectorOptions) -> None:
        centers_hz = [tuning.center_hz for group in self.groups for tuning in group.visits[0]]
        narrowest_hz = self.narrowest_hz
        self.radio.start(centers_hz, narrowest_hz, dwell_s)
        if self._plan and dwell_s is None:  # a look of a given length needs ordinary captures
            self.sweep = self._plan
            self.radio.start_sweeps(narrowest_hz)
        lower, advice = self.radio.lower_gain, self.radio.gain_advice
        # An overload needs no word while there is a lower gain to take, and nor does that gain's faint noise.
        remedies = Remedies("" if lower else advice(overloaded=True), advice(overloaded=False))
        self._detectors[False] = self._make_detector(self.radio.settings, options, remedies)
        self.noise.preview(self.radio.preview())
        if lower:
            floor_db = None if options.floor_db is None else options.floor_db - lower.drop_db
            settings, remedies = self.radio.settings | {"gain": lower.setting}, Remedies(advice(overloaded=True), "")
            self._detectors[True] = self._make_detector(settings, replace(options, floor_db=floor_db), remedies)

    @property
    def narrowest_hz(self) -> float:
        """Of what it must tell apart."""
        return float(self._rewards.widths_hz[self.reach].min())

    def _make_detector(self, settings: dict[str, str | float], options: DetectorOptions, say: Remedies) -> Detector:
        radio = self.radio
        stored = Calibration.find(radio.name, settings) if radio.tunable else None
        clock = Clock(radio.clock_hz, radio.shift_hz) if radio.clock_hz else None
        return Detector(
            NoiseModel(radio.ranges_hz if radio.tunable else (), options.floor_db, stored, clock), options, say
        )

    @property
    def noise(self) -> NoiseModel:
        """Of the gain in force."""
        return self._detectors[self._lowered].noise

    def warm_up(self) -> None:
        """Measure the noise around the first tuning, so that a short run is not spent on it."""
        visit = self.groups[0].visits[0]
        if self.sweep:  # its first visit is to every tuning
            visit = self.sweep.visit(np.arange(len(self.groups)), 0)
            with suppress(CaptureFailed):
                for capture in self.radio.sweep([tuning.center_hz for tuning in visit], _FIRST_LOOKS):
                    self.noise.measure(capture)
                self._swept |= {(tuning, False) for tuning in visit}
            visit = visit[1::3] + visit  # the test of one tuning's floor also serves its two neighbours
        end_s = self.now_s + _WARM_UP_S
        while self.now_s < end_s and (request := self.noise_gap(visit)):
            self.carry_out(request, 0, end_s)
        self.noise_s, self._measured = 0.0, None

    def noise_gap(self, visit: Visit) -> Request | None:
        """A measurement of the noise that must be made before this visit can be judged."""
        lowered, now_s = self.overloads.lowers(visit), self.radio.now_s
        gaps = (self._detectors[lowered].noise.gap(tuning.center_hz, now_s) for tuning in visit)
        return Request.measuring(next(filter(None, gaps), None), lowered)

    def least_passes(self, visit: Visit) -> int:
        """Of a sweep. A backlog is judged several passes at a time, which costs little more than one."""
        lowered = self.overloads.lowers(visit)
        if all((tuning, lowered) in self._swept for tuning in visit):
            return min(max(self.passes_behind, 1), _MOST_PASSES_BEHIND)
        return _FIRST_LOOKS

    def stale_noise(self) -> Request | None:
        """A measurement of the noise that is worth making if there is time."""
        return Request.measuring(self.noise.stale(self.radio.now_s), self._lowered)

    @property
    def has_reference(self) -> bool:
        return not self._detectors or self._detectors[False].noise.has_reference

    @property
    def now_s(self) -> float:
        return self.radio.now_s - self.origin_s if self._cut_s is None else self._cut_s

    @property
    def epoch_s(self) -> float | None:
        epoch_s = self.radio.epoch_s
        return None if epoch_s is None else epoch_s + self.origin_s

    @property
    def hop_s(self) -> float:
        """A retune and a look. In a recording, the time from one look to the next."""
        if self.sweep:
            return self.sweep.raster.hop_s
        if self.radio.tunable:
            return self.look_s + self.radio.retune_s
        return max(self.account.usual_gap_s, self.look_s)

    @property
    def visit_s(self) -> np.ndarray:
        """What the shortest visit to each group takes."""
        return self._hops * self.hop_s

    def cost_s(self, request: Request) -> float:
        """About how long this request would take now."""
        if self.sweep and request.visit:
            return len(request.visit) * request.looks * self.hop_s
        tunings = max(len(request.visit), 1)
        first_hz = request.visit[0].center_hz if request.visit else request.noise_hz
        retunes = tunings - (first_hz == self.tuned_hz)
        return tunings * request.looks * self.look_s + retunes * self.radio.retune_s

    def carry_out(self, request: Request, slot: int, end_s: float) -> Result:
        result = Result()
        self._use_gain(request.lowered or self.overloads.lowers(request.visit))
        if request.noise_hz is not None:
            self._measure_noise(request.noise_hz, request.looks)
            return result
        if self._plan:
            return self._look_on_raster(self._plan, request, slot, end_s)
        parts: list[Looks] = []
        try:
            following_hz = [*(tuning.center_hz for tuning in request.visit[1:]), request.then_hz]
            for number, tuning in enumerate(request.visit):
                if (then_hz := following_hz[number]) is not None and self._measured is None:
                    self.radio.announce(then_hz)
                looks = self._look(tuning, request.looks, slot, end_s, result)
                if looks is not None and len(request.visit) > 1 and looks.bands[-1] == tuning.bands[-1]:
                    parts.append(part := looks.columns(slice(-1, None)))
                    continued = looks.verdict[:, -2:-1] == BUSY if number else None
                    result.entries.append(Entry(part, self._column_of[part.bands] + number, continued))
                    looks = looks.columns(slice(-2))
                if looks is not None and len(looks.bands):
                    result.entries.append(Entry(looks, self._column_of[looks.bands]))
                    result.looks.append(looks)
        except CaptureFailed:
            self.failed_captures += 1
        if parts and (len(parts) == len(request.visit) or any(part.verdict[0, 0] == BUSY for part in parts)):
            result.looks.append(_whole(parts, len(request.visit)))
        return result

    def _use_gain(self, lowered: bool) -> None:
        if lowered != self._lowered:
            self._lowered = self.account.looks_lowered = lowered
            self._measured = None
            self.radio.use_lower_gain(lowered)

    def _look_on_raster(self, plan: SweepPlan, request: Request, slot: int, end_s: float) -> Result:
        result, seen = Result(), []
        centers_hz = [tuning.center_hz for tuning in request.visit]
        try:
            swept = self.radio.sweep(centers_hz, request.looks) if self.sweep else repeat(None)
            for tuning, capture in zip(request.visit, swept, strict=False):
                self._measured = capture
                seen += [self._look(tuning, request.looks, slot, end_s, result)] if len(tuning.bands) else []
                self._swept.add((tuning, self._lowered))
        except CaptureFailed:
            self.failed_captures += 1
            return Result()
        if gathered := plan.gather(request.visit, list(filter(None, seen))):
            result.entries.append(Entry(gathered.by_segment, gathered.columns, gathered.continued))
            result.looks.append(gathered.by_band)
            lag_s = self.now_s - gathered.by_band.t_s[-1] - _DELIVERY_S
            self.passes_behind = max(int(lag_s / gathered.by_band.duration_s) - 1, 0) if self.sweep else 0
        return result

    def _measure_noise(self, center_hz: float, looks: int) -> None:
        began_s, self.tuned_hz, self._measured = self.now_s, center_hz, None
        try:
            capture = self.radio.capture(center_hz, max(looks, _FIRST_LOOKS) if self.sweep else looks)
            self.look_s = capture.duration_s
            self.noise.measure(capture)
            self._measured = capture
        except CaptureFailed:
            self.failed_captures += 1
        self.noise_s += self.now_s - began_s

    def _look(self, tuning: Tuning, count: int, slot: int, end_s: float, result: Result) -> Looks | None:
        self.tuned_hz = tuning.center_hz
        slot += 0 if self.radio.tunable else result.slots  # in a replay, each part of a wide band takes a slot
        t_s, found, tuning = self._judge(tuning, count, end_s)
        result.slots = len(t_s) + (0 if self.radio.tunable else result.slots)
        if found is None:
            return None
        result.spectra.append(found.spectrum._replace(t_s=t_s))
        result.rises_db.append((tuning, float(found.rise_db[-1])))
        verdict = VERDICT_OF[found.cause]
        rate_bps, reward = self._rewards.of(tuning, verdict, found.interference)
        return Looks(
            radio=self.name,
            slot=slot,
            t_s=t_s,
            epoch_s=self.epoch_s,
            duration_s=self.look_s,
            bands=tuning.bands,
            cause=found.cause,
            verdict=verdict,
            power_db=found.power_db,
            noise_db=found.noise_db,
            snr_db=found.snr_db,
            strong=found.strong,
            airtime=found.airtime,
            rate_bps=rate_bps,
            reward=reward,
        )

    def _judge(self, tuning: Tuning, count: int, end_s: float) -> tuple[np.ndarray, Findings | None, Tuning]:
        """Take up to `count` looks: their times, the findings, and the ranges that those are for."""
        # A tuning that has just been swept or measured need not be captured again.
        capture, self._measured = self._measured, None
        if not (capture and capture.center_hz == tuning.center_hz and len(capture.t_s) >= count):
            capture = self.radio.capture(tuning.center_hz, count)
        capture = capture.looks(slice(-count, None)) if len(capture.t_s) > count else capture
        self.overloads.watch(tuning, capture, self._lowered)
        if not self.radio.tunable:
            capture = self._cut(capture, end_s)
            tuning = tuning if capture.samples is None else _shown(tuning, capture.range_hz)
        self.look_s = capture.duration_s
        found = self._find(self._detectors[self._lowered], capture, tuning) if len(tuning.bands) else None
        if found and self._lowered:
            found = self.overloads.at_usual_gain(found)
        return capture.t_s - self.origin_s, found, tuning

    def _find(self, detector: Detector, capture: Capture, tuning: Tuning) -> Findings:
        return detector.judge(capture, tuning)

    def _cut(self, capture: Capture, end_s: float) -> Capture:
        """A replay's looks come in batches: drop those past the end."""
        count = int(np.searchsorted(capture.t_s, end_s))
        if count == len(capture.t_s):
            return capture
        self._cut_s = float(capture.t_s[count])
        if not count:
            raise EOFError
        return capture.looks(slice(count))


@lru_cache(1024)
def _shown(tuning: Tuning, range_hz: tuple[float, float]) -> Tuning:
    """A recorded scan moves as it pleases: keep the bands that this capture shows."""
    keep = within(tuning.low_hz, tuning.high_hz, range_hz)
    if tuning.parts[-1] > 1:  # a segment goes with its edge
        keep[-2:] = keep[-1]
    if keep.all():
        return tuning
    return Tuning(tuning.center_hz, tuning.bands[keep], tuning.low_hz[keep], tuning.high_hz[keep], tuning.parts[keep])


def _whole(parts: list[Looks], count: int) -> Looks:
    """A wide band's observation, from those of its `count` parts that were seen. The rest are taken to hold noise."""
    whole = max(parts, key=lambda part: part.verdict[0, 0])._replace(
        t_s=parts[0].t_s, duration_s=float(parts[-1].t_s[0] - parts[0].t_s[0]) + parts[-1].duration_s
    )
    power, noise = np.sum(10 ** (np.array([(part.power_db, part.noise_db) for part in parts]) / 10), axis=0)
    unseen = noise * (count / len(parts) - 1)
    power_db, noise_db = 10 * np.log10(power + unseen), 10 * np.log10(noise + unseen)
    if whole.verdict[0, 0] == IDLE:
        rate_bps, reward = np.sum([(part.rate_bps, part.reward / count) for part in parts], axis=0)
        whole = whole._replace(rate_bps=rate_bps, reward=np.minimum(reward, 1.0))  # rounding may pass 1
    return whole._replace(power_db=power_db, noise_db=noise_db)
