"""One radio with its detector: it executes a request, and returns looks.

Start at `Receiver.execute`, which leads through `_visit` to `_look`. For each tuning of a visit, that does these:

1. The radio captures samples, as power by look, frame and bin (`Capture`).
2. The detector compares that with its noise model, and gives a cause and levels for each band (`Findings`).
3. Causes become verdicts, rates and rewards (`Looks`, whose arrays are (looks, bands), with levels in dBFS).

A band that is wider than a tuning goes to the ledger by segment, and to the policy and the outputs as a whole.
There is one detector for each of the radio's two gains (see `overload.py`).
"""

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
    Detector,
    DetectorOptions,
    Findings,
    NoiseModel,
    ReferenceClock,
    Remedies,
)
from sdr_sense.radios import CaptureFailed, Radio
from sdr_sense.sensing.overload import GainAccount, Overloads
from sdr_sense.sensing.records import BUSY, Looks
from sdr_sense.sensing.requests import Request, Response, SegmentLooks
from sdr_sense.sensing.rewards import Rewards
from sdr_sense.sensing.sweeps import SweepPlan
from sdr_sense.sensing.tunings import Visit, plan_groups, segments_of, within
from sdr_sense.sensing.wide_bands import join_hops

_WARM_UP_S = 6.0  # the longest warm-up, not counting a sweep's first passes
_DELIVERY_S = 0.1  # a sweep's blocks may take this long to arrive and be judged, even in a short pass
_MOST_PASSES_BEHIND = 4  # the most passes of a backlog that are judged at once
# A sweep's looks are short. A noise floor from fewer than these would mistake a weak, wide signal for passband ripple.
_FIRST_LOOKS = 6


class Receiver:
    """A `Radio`, with the tunings that cover the bands, its detectors and its account in the ledger."""

    may_sweep = True  # it may use a radio's own sweep, whose looks are short and coarse

    def __init__(self, radio: Radio, name: str, bands: Sequence[Band], rewards: Rewards) -> None:
        self.radio = radio
        self.name = name
        self._rewards = rewards

        hop_groups = plan_groups(bands, radio.ranges_hz, radio.span_hz, radio.tunable)
        self._plan = SweepPlan.if_faster(bands, radio, hop_groups) if self.may_sweep else None
        self.groups = self._plan.groups if self._plan else hop_groups
        self.group_of = np.full(len(bands), len(self.groups))  # by band; len(groups) if the radio cannot tune to it
        for number, group in enumerate(self.groups):
            self.group_of[group.bands] = number
        self.in_range = self.group_of < len(self.groups)  # by band
        self.first_band = np.array([group.bands[0] for group in self.groups], int)  # by group
        self._hops = np.array([len(group.visits[0]) for group in self.groups])  # the tunings of a visit, by group

        self.account = GainAccount(name, self._plan.segments if self._plan else segments_of(self.groups, bands))
        self._first_column = np.searchsorted(self.account.segments.band, np.arange(len(bands)))  # by band
        self.overloads = Overloads(radio, self.groups, self.account)
        self._lowered = False  # the radio is at its lower gain
        self._detectors: dict[bool, Detector] = {}  # by `_lowered`; empty until `start`

        self.sweep: SweepPlan | None = None  # `_plan`, once the radio has begun to sweep it
        self.passes_behind = 0  # the passes that still waited when the last one had been judged
        self._swept: set[tuple[Tuning, bool]] = set()  # the tunings swept so far, each with `_lowered`

        self.origin_s = 0.0  # the radio's clock when the run began
        self.look_s = 0.005  # a guess, until the first capture
        self.noise_s = 0.0  # the time that this run has spent on measuring the noise
        self.tuned_hz = math.nan
        self.failed_captures = 0
        self._reusable: Capture | None = None  # the latest capture, if it measured the noise or came from a sweep
        self._replay_end_s: float | None = None  # where a replay was cut short; the radio's own clock has run on

    def start(self, dwell_s: float | None, options: DetectorOptions) -> None:
        """Set the radio up, and make a detector for each of its gains."""
        radio = self.radio
        centers_hz = [tuning.center_hz for group in self.groups for tuning in group.visits[0]]
        narrowest_hz = self.narrowest_hz
        radio.start(centers_hz, narrowest_hz, dwell_s)
        if self._plan and dwell_s is None:  # a look of a given length needs ordinary captures
            self.sweep = self._plan
            radio.start_sweeps(narrowest_hz)

        # With two gains, warn of an overload only at the lower, and of too little gain only at the usual one.
        lower, advice = radio.lower_gain, radio.gain_advice
        remedies = Remedies("" if lower else advice(overloaded=True), advice(overloaded=False))
        self._detectors[False] = self._make_detector(radio.settings, options, remedies)
        self.noise.preview(radio.preview())
        if lower:
            floor_db = None if options.floor_db is None else options.floor_db - lower.drop_db
            settings = radio.settings | {"gain": lower.setting}
            remedies = Remedies(advice(overloaded=True), "")
            self._detectors[True] = self._make_detector(settings, replace(options, floor_db=floor_db), remedies)

    @property
    def narrowest_hz(self) -> float:
        """The width of the narrowest band, which sets the frequency resolution."""
        return float(self._rewards.widths_hz[self.in_range].min())

    def _make_detector(
        self, settings: dict[str, str | float], options: DetectorOptions, remedies: Remedies
    ) -> Detector:
        radio = self.radio
        stored = Calibration.find(radio.name, settings) if radio.tunable else None
        clock = ReferenceClock(radio.clock_hz, radio.shift_hz) if radio.clock_hz else None
        noise = NoiseModel(radio.ranges_hz if radio.tunable else (), options.floor_db, stored, clock)
        return Detector(noise, options, remedies)

    @property
    def noise(self) -> NoiseModel:
        """The noise model for the present gain."""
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
        while self.now_s < end_s and (request := self.missing_noise(visit)):
            self.execute(request, 0, end_s)
        self.noise_s = 0.0
        self._reusable = None

    def missing_noise(self, visit: Visit) -> Request | None:
        """A measurement of the noise that must be made before this visit can be judged."""
        lowered, now_s = self.overloads.lowers(visit), self.radio.now_s
        missing = (self._detectors[lowered].noise.required_measurement(tuning.center_hz, now_s) for tuning in visit)
        return Request.for_noise(next(filter(None, missing), None), lowered)

    def least_passes(self, visit: Visit) -> int:
        """The fewest passes to request of a sweep. Judging several at once costs little more than judging one."""
        lowered = self.overloads.lowers(visit)
        if all((tuning, lowered) in self._swept for tuning in visit):
            return min(max(self.passes_behind, 1), _MOST_PASSES_BEHIND)
        return _FIRST_LOOKS

    def stale_noise(self) -> Request | None:
        """A measurement of the noise that is due for a refresh, if there is time."""
        return Request.for_noise(self.noise.optional_measurement(self.radio.now_s), self._lowered)

    @property
    def has_reference(self) -> bool:
        return not self._detectors or self._detectors[False].noise.has_reference

    @property
    def now_s(self) -> float:
        return self.radio.now_s - self.origin_s if self._replay_end_s is None else self._replay_end_s

    @property
    def epoch_s(self) -> float | None:
        epoch_s = self.radio.epoch_s
        return None if epoch_s is None else epoch_s + self.origin_s

    @property
    def hop_s(self) -> float:
        """The time for a retune and a look. In a recording, the time from one look to the next."""
        if self.sweep:
            return self.sweep.raster.hop_s
        if self.radio.tunable:
            return self.look_s + self.radio.retune_s
        return max(self.account.mean_gap_s, self.look_s)

    @property
    def visit_s(self) -> np.ndarray:
        """(groups,): the time that the shortest visit to each takes."""
        return self._hops * self.hop_s

    def cost_s(self, request: Request) -> float:
        """About how long this request would take now."""
        if self.sweep and request.visit:
            return len(request.visit) * request.looks * self.hop_s
        tunings = max(len(request.visit), 1)
        retunes = tunings - 1 if request.first_hz == self.tuned_hz else tunings
        return tunings * request.looks * self.look_s + retunes * self.radio.retune_s

    def execute(self, request: Request, slot: int, end_s: float) -> Response:
        """Measure the noise, or make a visit. `slot` numbers the first look. A replay drops looks from `end_s` on."""
        self._use_gain(request.lowered or self.overloads.lowers(request.visit))
        if request.noise_hz is not None:
            self._measure_noise(request.noise_hz, request.looks)
            return Response()
        if self._plan:
            return self._visit_on_raster(self._plan, request, slot, end_s)
        return self._visit(request, slot, end_s)

    def _use_gain(self, lowered: bool) -> None:
        if lowered != self._lowered:
            self._lowered = self.account.looks_lowered = lowered
            self._reusable = None
            self.radio.use_lower_gain(lowered)

    def _measure_noise(self, center_hz: float, looks: int) -> None:
        began_s = self.now_s
        self.tuned_hz = center_hz
        self._reusable = None
        try:
            capture = self.radio.capture(center_hz, max(looks, _FIRST_LOOKS) if self.sweep else looks)
            self.look_s = capture.duration_s
            self.noise.measure(capture)
            self._reusable = capture
        except CaptureFailed:
            self.failed_captures += 1
        self.noise_s += self.now_s - began_s

    def _visit(self, request: Request, slot: int, end_s: float) -> Response:
        """Tune to each tuning in turn. There is more than one only for a wide band."""
        response, tunings = Response(), len(request.visit)
        segments: list[Looks] = []  # of the wide band
        following_hz = [*(tuning.center_hz for tuning in request.visit[1:]), request.next_hz]
        for number, tuning in enumerate(request.visit):
            next_hz = following_hz[number]
            try:
                if next_hz is not None and self._reusable is None:
                    self.radio.announce(next_hz)
                looks = self._look(tuning, request.looks, slot, end_s, response)
            except CaptureFailed:
                self.failed_captures += 1
                break
            if looks is None:
                continue
            if tunings > 1 and looks.bands[-1] == tuning.bands[-1]:
                # The last two ranges are the lower edge of the wide band's segment, and the segment itself.
                segment = looks.columns(slice(-1, None))
                continued = looks.verdict[:, -2:-1] == BUSY if number > 0 else None
                segments.append(segment)
                response.by_segment.append(SegmentLooks(segment, self._first_column[segment.bands] + number, continued))
                looks = looks.columns(slice(-2))
            if len(looks.bands):
                response.by_segment.append(SegmentLooks(looks, self._first_column[looks.bands]))
                response.by_band.append(looks)
        # One busy segment shows that a wide band is busy, but any other verdict needs all of them.
        if len(segments) == tunings or any(segment.verdict[0, 0] == BUSY for segment in segments):
            response.by_band.append(join_hops(segments, tunings))
        return response

    def _visit_on_raster(self, plan: SweepPlan, request: Request, slot: int, end_s: float) -> Response:
        """Visit tunings of the radio's raster: by its own sweep, or by ordinary captures if a dwell was given."""
        response = Response()
        seen: list[Looks] = []
        centers_hz = [tuning.center_hz for tuning in request.visit]
        try:
            captures = self.radio.sweep(centers_hz, request.looks) if self.sweep else repeat(None)
            for tuning, capture in zip(request.visit, captures, strict=False):
                self._reusable = capture
                looks = self._look(tuning, request.looks, slot, end_s, response) if len(tuning.bands) else None
                if looks is not None:
                    seen.append(looks)
                self._swept.add((tuning, self._lowered))
        except CaptureFailed:
            self.failed_captures += 1
            return Response()
        if gathered := plan.gather(request.visit, seen):
            response.by_segment.append(SegmentLooks(gathered.by_segment, gathered.columns, gathered.continued))
            response.by_band.append(gathered.by_band)
            lag_s = self.now_s - gathered.by_band.t_s[-1] - _DELIVERY_S
            self.passes_behind = max(int(lag_s / gathered.by_band.duration_s) - 1, 0) if self.sweep else 0
        return response

    def _look(self, tuning: Tuning, count: int, slot: int, end_s: float, response: Response) -> Looks | None:
        """Take up to `count` looks at one tuning. Their spectrum, floor and count of slots go into `response`."""
        self.tuned_hz = tuning.center_hz
        # A wide band's segments share their slots, except in a replay, where each has its own.
        slots_before = 0 if self.radio.tunable else response.slots
        t_s, found, tuning = self._capture_and_detect(tuning, count, end_s)
        response.slots = slots_before + len(t_s)
        if found is None:
            return None
        response.spectra.append(found.spectrum._replace(t_s=t_s))
        response.floor_rises_db.append((tuning, float(found.rise_db[-1])))
        verdict = VERDICT_OF[found.cause]
        rate_bps, reward = self._rewards.of(tuning, verdict, found.interference)
        return Looks(
            radio=self.name,
            slot=slot + slots_before,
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

    def _capture_and_detect(
        self, tuning: Tuning, count: int, end_s: float
    ) -> tuple[np.ndarray, Findings | None, Tuning]:
        """Returns the looks' times, the findings, and the tuning with only the bands that the capture shows."""
        capture = self._capture(tuning.center_hz, count)
        self.overloads.watch(tuning, capture, self._lowered)
        if not self.radio.tunable:
            capture = self._trim_to_end(capture, end_s)
            tuning = tuning if capture.samples is None else _bands_within(tuning, capture.range_hz)
        self.look_s = capture.duration_s
        found = self._detect(self._detectors[self._lowered], capture, tuning) if len(tuning.bands) else None
        if found and self._lowered:
            found = self.overloads.at_usual_gain(found)
        return capture.t_s - self.origin_s, found, tuning

    def _capture(self, center_hz: float, count: int) -> Capture:
        """A tuning that has just been swept or measured need not be captured again."""
        capture, self._reusable = self._reusable, None
        if not (capture and capture.center_hz == center_hz and len(capture.t_s) >= count):
            capture = self.radio.capture(center_hz, count)
        return capture.looks(slice(-count, None)) if len(capture.t_s) > count else capture

    def _detect(self, detector: Detector, capture: Capture, tuning: Tuning) -> Findings:
        return detector.judge(capture, tuning)

    def _trim_to_end(self, capture: Capture, end_s: float) -> Capture:
        """A replay's looks come in batches: drop those past the end."""
        count = int(np.searchsorted(capture.t_s, end_s))
        if count == len(capture.t_s):
            return capture
        self._replay_end_s = float(capture.t_s[count])
        if not count:
            raise EOFError
        return capture.looks(slice(count))


@lru_cache(1024)
def _bands_within(tuning: Tuning, range_hz: tuple[float, float]) -> Tuning:
    """A recording that hops has its own tunings. Keep only the bands that lie within this capture's range."""
    keep = within(tuning.low_hz, tuning.high_hz, range_hz)
    if tuning.parts[-1] > 1:  # a segment and its lower edge are kept or dropped together
        keep[-2:] = keep[-1]
    if keep.all():
        return tuning
    return Tuning(tuning.center_hz, tuning.bands[keep], tuning.low_hz[keep], tuning.high_hz[keep], tuning.parts[keep])
