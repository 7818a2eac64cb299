"""The noise model. There is one for each radio, recording or sweep log.

    noise[t, f] = shape[f - centre] × level[f] × gain[t]

`shape` is the receiver's passband, DC spike and spurs (shape.py). `level` is the noise over radio frequency (level.py).
Their product at one tuning is its `Floor`. `gain` is not the radio's gain setting, but a power ratio near 1: a look's
own noise over that floor. It is measured in every look (floor.py), and its baseline is tracked (drift.py).
Powers are linear and per bin, 1 at full scale, unless the name ends in `_db`.

For each capture the detector calls `update` and then `expect`. Between captures the scheduler asks which reference
measurements the model wants at other tunings, and hands them to `measure`.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sdr_sense.capture import USABLE_SHARE, Capture
from sdr_sense.detection import faults
from sdr_sense.detection.calibration import Calibration
from sdr_sense.detection.drift import GainTracker
from sdr_sense.detection.features import FeatureTest
from sdr_sense.detection.findings import Cause
from sdr_sense.detection.fitting import FloorFitter
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.noise_map import NoiseMap, TuningStats
from sdr_sense.detection.references import Measurement, ReferencePlanner
from sdr_sense.detection.statistics import from_db, to_db
from sdr_sense.detection.tolerances import TOLERANCES

# A previewed spectrum must fit in the gaps of time-division signals, so it averages fewer frames where those are long.
_PREVIEW_FRAMES, _PREVIEW_CELLS = 8, 1 << 14
_RESERVOIR_CELLS = 1 << 21  # in the reservoirs of all tunings together
_MIN_ROWS, _MAX_ROWS, _MAX_LIVE_ROWS = 8, 2048, 64  # spectra in one tuning's reservoir
_MIN_RETEST_INTERVAL_S = 20.0  # between feature tests of a floor whose level keeps moving
_MIN_FALL_S = 0.1  # a floor that stays far lower for this long was a signal until then


class ExpectedNoise(NamedTuple):
    """The noise that one capture should hold: the floor in each bin, times the gain of each look."""

    floor: Floor
    whitened_psd: np.ndarray  # (looks, bins) each look's mean power over the floor: a ratio, near `gain` if empty
    gain: np.ndarray  # (looks,) each look's own noise, over the floor
    baseline_gain: np.ndarray  # (looks,) what that gain is when nothing has raised or lowered it
    floor_cause: int  # a `Cause` if the floor itself is a signal or is not known; otherwise 0


class NoiseModel:
    """`ranges_hz` is where the radio can tune; a recording has none. `floor_db`, in dBFS/Hz, states the noise."""

    def __init__(
        self,
        ranges_hz: Sequence[tuple[float, float]] = (),
        floor_db: float | None = None,
        calibration: Calibration | None = None,
        clock: faults.ReferenceClock | None = None,
    ) -> None:
        self._fitter = FloorFitter(bool(ranges_hz), floor_db, calibration, clock)
        self._ranges_hz, self._was_reset = ranges_hz, False
        self._reset()
        self._previewed_until_s = -math.inf
        self._latest_hz = 0.0  # the tuning of the latest look
        self._vacated_s = -math.inf  # when a signal that occupied a whole tuning last seemed to end

    def _reset(self) -> None:
        self._maps: dict[tuple[float, int], NoiseMap] = defaultdict(NoiseMap)  # by bin width and FFT size
        # Only a radio that can tune has a planner.
        self._planner = ReferencePlanner(self._ranges_hz, self._fitter) if self._ranges_hz else None
        self._gain = GainTracker(self._planner.gain_check_span_hz if self._planner else TOLERANCES.wideband_hz)

    @property
    def has_reference(self) -> bool:
        """False if one featureless signal could cover all that has been seen, and be mistaken for its noise."""
        outermost = [stats for noise_map in self._maps.values() for stats in noise_map.outermost()]
        edges_hz = [stats.bins_hz[end] for stats in outermost for end in (0, -1)]
        if not edges_hz or self._fitter.stated_db(edges_hz[0]) is not None:
            return True
        return bool(max(edges_hz) - min(edges_hz) >= TOLERANCES.wideband_hz)

    def floors(self) -> list[tuple[TuningStats, Floor]]:
        """The floor of every tuning that has been seen without clipping, in rising order of frequency."""
        known = [(each.by_center[hz], each) for each in self._maps.values() for hz in each.centers_hz]
        return [(stats, self._fitter.floor(stats, noise_map)) for stats, noise_map in known]

    def required_measurement(self, center_hz: float, now_s: float) -> Measurement | None:
        """A reference measurement that must be made before a look at this tuning can be judged."""
        if self._planner and self._gain.began_in_a_dip and not self._was_reset:
            self._was_reset = True
            self._reset()  # there is no telling which of the first measurements the dip has spoilt
        return self._planner.required(center_hz, now_s) if self._planner else None

    def optional_measurement(self, now_s: float) -> Measurement | None:
        """A reference measurement that is useful if there is time for it."""
        if not self._planner:
            return None
        if self._gain.has_lasting_change(now_s) or self._gain.measured_s < self._vacated_s:
            return self._planner.gain_check(self._latest_hz, now_s)
        return self._planner.confirmation(self._latest_hz, now_s)

    def preview(self, captures: Iterable[Capture]) -> None:
        """Learn from captures spread over a recording, before its replay. Looks up to the last of them add nothing."""
        by_tuning = defaultdict(list)
        for capture in captures:
            self._previewed_until_s = max(self._previewed_until_s, float(capture.t_s[-1]))
            alive = ~faults.dead_looks(capture)
            if alive.any():
                by_tuning[self._map_of(capture), capture.center_hz].append(capture.looks(alive))
        for (noise_map, _), group in by_tuning.items():
            self._preview_tuning(noise_map, group, len(by_tuning))
        for (noise_map, center_hz), group in by_tuning.items():
            self._test_features(noise_map.by_center[center_hz], group)

    def measure(self, capture: Capture) -> None:
        """Take in a reference measurement."""
        stats = self._map_of(capture).by_center.get(capture.center_hz)
        self.update(capture)
        if stats is None:
            return
        if stats.feature_test and not stats.feature_test.done and self._planner:
            self._planner.answered(stats.center_hz)
            stats.feature_test.add([capture], from_db(self._gain.baseline_db))
        self._follow(stats, capture)

    def update(self, capture: Capture) -> None:
        """Start the statistics of the capture's tuning if it is new, or has given only clipped looks until now."""
        noise_map = self._map_of(capture)
        stats = noise_map.by_center.get(capture.center_hz)
        if self._planner:
            self._planner.begin(noise_map, USABLE_SHARE * len(capture.bins_hz) * capture.bin_hz)
        if stats is None or (stats.clipped and capture.clipped.min() <= TOLERANCES.max_clipped):
            self._start_tuning(capture)

    def expect(self, capture: Capture) -> ExpectedNoise:
        """The noise that this capture should hold. Its looks at the baseline gain then refine the model."""
        self._latest_hz = capture.center_hz
        stats = self._map_of(capture).by_center.get(capture.center_hz)
        if stats:
            return self._follow(stats, capture)
        # This tuning has given nothing but constant samples, or no value at all.
        return _against(Floor.flat(len(capture.bins_hz), capture.power.shape[1]), capture, Cause.DEAD_TUNING)

    def _follow(self, stats: TuningStats, capture: Capture) -> ExpectedNoise:
        """Compare a capture with its tuning's floor, and learn from it."""
        noise_map, now_s = self._map_of(capture), float(capture.t_s[-1])

        # 1. Measure each look's gain against the floor, and track the baseline of that gain.
        floor = self._fitter.floor(stats, noise_map, now_s)
        noise = _against(floor, capture, self._fitter.floor_cause(stats, noise_map))
        valid = (capture.clipped <= TOLERANCES.max_clipped) & (noise.gain > from_db(-TOLERANCES.dead_db))
        self._track_gain(stats, capture, noise, valid)

        # 2. Learn nothing from what may be a dip of the gain, or from looks that have been seen before.
        if self._may_be_a_dip(stats, noise, now_s):
            return noise._replace(floor_cause=noise.floor_cause or Cause.RAISED_FLOOR)
        if now_s <= max(self._previewed_until_s, stats.reservoir.latest_s):
            return noise

        # 3. If the level has moved a little, test it for a signal. If it has moved far, learn the floor afresh.
        deviation_db = to_db(noise.gain / noise.baseline_gain)
        latest_deviation_db = float(deviation_db[-1])
        self._retest_if_moved(stats, floor, latest_deviation_db, now_s)
        if self._floor_was_wrong(stats, capture, noise, latest_deviation_db):
            self._gain.forget_change()
            self._start_tuning(capture.looks(slice(-1, None)))
            return self._follow(noise_map.by_center[stats.center_hz], capture)

        # 4. Keep some of the looks at the baseline gain, for the next fit of the floor.
        at_baseline = valid & (np.abs(deviation_db) < TOLERANCES.wander_db)
        self._keep_looks(stats, capture, noise, at_baseline, len(noise_map.by_center))
        return noise

    def _track_gain(self, stats: TuningStats, capture: Capture, noise: ExpectedNoise, valid: np.ndarray) -> None:
        """Fill in `noise.baseline_gain`. Only a floor that is known to be noise says anything about the gain."""
        shows_gain = valid & (not noise.floor.fully_occupied and not noise.floor_cause)
        low_hz, high_hz = stats.bins_hz[0], stats.bins_hz[-1]
        noise.baseline_gain[:] = self._gain.follow(noise.gain, capture.t_s, shows_gain, low_hz, high_hz)

    def _may_be_a_dip(self, stats: TuningStats, noise: ExpectedNoise, now_s: float) -> bool:
        """Whether a fully occupied tuning has fallen to the noise, and no other tuning has been measured since.

        Either its signal has ended or the gain has dipped, and only a tuning that shows noise can tell which.
        """
        if not (self._planner and noise.floor.fully_occupied) or self._fitter.stated_db(stats.center_hz) is not None:
            return False
        np.minimum(noise.baseline_gain, from_db(self._gain.likely_db(now_s)), out=noise.baseline_gain)
        fallen = noise.gain[-1] / noise.baseline_gain[-1] < from_db(TOLERANCES.wander_db)
        stats.vacated_s = min(stats.vacated_s, now_s) if fallen else math.inf
        unconfirmed = bool(fallen and self._gain.measured_s < stats.vacated_s)
        if unconfirmed:
            self._vacated_s = max(self._vacated_s, stats.vacated_s)
        return unconfirmed

    def _retest_if_moved(self, stats: TuningStats, floor: Floor, deviation_db: float, now_s: float) -> None:
        """A step small enough to be wander may also be a weak, wide signal that has come or gone."""
        beyond_wander = abs(deviation_db) > TOLERANCES.wander_db + TOLERANCES.min_edge_db
        if not self._planner or floor.fully_occupied or beyond_wander:
            return
        level_db = stats.floor_db + deviation_db
        if math.isnan(stats.tested_db):
            stats.tested_db = level_db
        moved = abs(level_db - stats.tested_db) > TOLERANCES.wander_db / 2
        if moved and self._fitter.floor_db is None and now_s > stats.tested_s + _MIN_RETEST_INTERVAL_S:
            stats.tested_db, stats.tested_s = level_db, now_s
            self._planner.retest(stats, floor, now_s)

    def _floor_was_wrong(self, stats: TuningStats, capture: Capture, noise: ExpectedNoise, deviation_db: float) -> bool:
        """Whether the floor was learnt from a signal that has now ended, or during a dip of the gain."""
        now_s, clipped = float(capture.t_s[-1]), capture.clipped[-1] > TOLERANCES.max_clipped

        # It was a signal if the level has fallen further than the gain can dip, and the tuner still works.
        min_fall_db = TOLERANCES.busy_margin_db if noise.floor_cause else TOLERANCES.max_dip_db
        fallen = (
            deviation_db < -min_fall_db
            and not clipped
            and not faults.dead_looks(capture)[-1]
            and not stats.adc.is_faint(noise.gain[-1] * noise.floor.level.mean())
        )
        stats.lower_since_s = min(stats.lower_since_s, now_s) if fallen else math.inf
        was_a_signal = now_s - stats.lower_since_s >= _MIN_FALL_S

        # It was a dip if a level that was seen only once has risen, while other tunings have stayed at the baseline.
        # Should the rise be a signal after all, the next fit will find its edges.
        seen_once = self._planner and not stats.confirmed and not noise.floor.fully_occupied and not clipped
        risen = seen_once and TOLERANCES.wander_db < deviation_db < TOLERANCES.max_dip_db
        stats.higher_since_s = min(stats.higher_since_s, now_s) if risen else math.inf
        was_a_dip = stats.higher_since_s < self._gain.at_baseline_s
        return was_a_dip or was_a_signal

    def _keep_looks(
        self, stats: TuningStats, capture: Capture, noise: ExpectedNoise, suitable: np.ndarray, tunings: int
    ) -> None:
        """Offer the `suitable` looks to the tuning's reservoir, with the baseline gain divided out."""
        looks = np.flatnonzero(suitable & (capture.t_s > self._previewed_until_s))
        looks = looks[stats.reservoir.wanted(len(looks))]
        if not len(looks):
            return
        whole_look = stats.row_frames == capture.power.shape[1]
        rows = capture.mean_power[looks] if whole_look else capture.power[looks, : stats.row_frames].mean(axis=1)
        stats.reservoir.add(rows / noise.baseline_gain[looks, None], capture.t_s[looks], self._max_rows(stats, tunings))

    def _start_tuning(self, capture: Capture) -> None:
        alive = ~faults.dead_looks(capture)
        if not alive.any():
            return
        unclipped = alive & (capture.clipped <= TOLERANCES.max_clipped)
        capture = capture.looks(unclipped if unclipped.any() else alive)
        stats = TuningStats(capture, capture.power.shape[1])
        likely_gain = from_db(self._gain.likely_db(stats.first_seen_s))
        stats.reservoir.add(capture.mean_power / likely_gain, capture.t_s, _MAX_ROWS)
        self._map_of(capture).put(stats)
        if self._planner:
            self._planner.note_new(stats)
        else:
            self._test_features(stats, [capture])

    def _preview_tuning(self, noise_map: NoiseMap, captures: list[Capture], tunings: int) -> None:
        max_frames = min(max(_PREVIEW_CELLS // len(captures[0].bins_hz), 1), _PREVIEW_FRAMES)
        frames = min(max_frames, *(capture.power.shape[1] for capture in captures))
        least_clipped = min(captures, key=lambda capture: capture.clipped.min())
        stats = TuningStats(least_clipped, frames)
        noise_map.put(stats)
        for capture in captures:
            rows = _short_spectra(capture.power, frames)
            if len(rows) > len(capture.t_s):  # part of a look can drop out too
                rows = rows[~faults.dead_spectra(rows, stats.adc.lsb_power)]
            rows = rows[stats.reservoir.wanted(len(rows))]
            stats.reservoir.add(rows, np.full(len(rows), capture.t_s[-1]), self._max_rows(stats, tunings))

    def _test_features(self, stats: TuningStats, captures: list[Capture]) -> None:
        """Test a recording's floor for a signal. On a radio, the planner asks for the samples instead."""
        if captures[0].samples is not None and self._fitter.floor_db is None:
            floor = self._fitter.floor(stats, self._map_of(captures[0]))
            stats.feature_test = FeatureTest(floor, stats.bin_hz, stats.first_seen_s)
            stats.feature_test.add(captures, from_db(self._gain.baseline_db))

    def _map_of(self, capture: Capture) -> NoiseMap:
        return self._maps[capture.bin_hz, len(capture.bins_hz)]

    def _max_rows(self, stats: TuningStats, tunings: int) -> int:
        """How many spectra one tuning may keep, when this many tunings share the memory."""
        fair_share = _RESERVOIR_CELLS // tunings // len(stats.bins_hz)
        return min(max(fair_share, _MIN_ROWS), _MAX_LIVE_ROWS if self._planner else _MAX_ROWS)


def _short_spectra(power: np.ndarray, frames: int) -> np.ndarray:
    """(looks, frames, bins) to (rows, bins), each row the mean of `frames` frames."""
    _, count, bins = power.shape
    return power[:, : count // frames * frames].reshape(-1, frames, bins).mean(axis=1)


def _against(floor: Floor, capture: Capture, floor_cause: int) -> ExpectedNoise:
    """The capture measured against a floor. Its baseline gain is 1 until the caller fills it in."""
    whitened_psd = floor.whiten(capture.mean_power)
    return ExpectedNoise(floor, whitened_psd, floor.gain(whitened_psd), np.ones(len(whitened_psd)), floor_cause)
