"""Fits the `Floor` of a tuning, and decides when to fit it again.

1. The receiver's shape is what the quiet spectra of all tunings have in common (shape.py).
2. The tuning's quiet spectrum is divided by that passband, and stitched to its neighbours'.
3. The level is fitted under the continuous signals in that wider spectrum (level.py).
4. Spurs are marked: those of the shape, those of a calibration, and harmonics of the receiver's clock.

Arrays are (bins,). Powers are linear and per bin, 1 at full scale, unless the name ends in `_db`.
"""

import numpy as np

from sdr_sense.detection.calibration import Calibration
from sdr_sense.detection.faults import ReferenceClock
from sdr_sense.detection.findings import Cause
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.level import fit_level
from sdr_sense.detection.noise_map import NoiseMap, TuningStats
from sdr_sense.detection.shape import (
    MIN_SPUR_FACTOR,
    Shape,
    common_spectrum,
    fit_polynomial,
    fit_skirt,
    if_spur_factor,
)
from sdr_sense.detection.statistics import DB, from_db, row_quantile, running_median, threshold, to_db
from sdr_sense.detection.tolerances import TOLERANCES

EDGE_SEARCH_HZ = 0.65 * TOLERANCES.widest_signal_hz  # how far on each side of a tuning a signal's edges are sought
_MIN_TUNINGS, _MAX_SHAPE_TUNINGS = 3, 64
_MIN_CELLS = 8  # from which a level can be estimated
_REFIT_S, _OCCUPIED_REFIT_S = 30.0, 3.0  # a fully occupied floor rests on its neighbours, which may have changed
_REFIT_SPACING_S = 0.02  # of a radio's time for each refit, which takes milliseconds: a sweep has hundreds due at once
_MAX_REFIT_CREDIT_S = 0.5  # time that no refit has used is saved up, to this much
_SAME_AGE_S = 0.25  # floors fitted within this of each other count as equally old
_MAX_DEAD_HOPS, _MAX_NOTCH_SHARE = 2, 0.03  # more hops, or more bins, that are equally low are gaps between stations
_MIN_BINS = 16  # to fit a filter's skirt, or to measure roughness
_CONTINUOUS_DB = 1.0  # a quiet spectrum this far over the noise holds a signal
_GAIN_RIPPLE_DB = 4.0  # a tuner's gain changes this much over frequency, which costs a link nothing
_LINE_OVER_SKIRT = 30  # a clock line is this many times the excess three and four bins away


class FloorFitter:
    """`tunable` says that the source is a radio, so that most tunings were chosen to lie on no channel raster."""

    def __init__(
        self, tunable: bool, floor_db: float | None, calibration: Calibration | None, clock: ReferenceClock | None
    ) -> None:
        self.floor_db, self._tunable, self._calibration, self._clock = floor_db, tunable, calibration, clock
        self._budget_used_s = -np.inf  # refits have used up the radio's time until then
        self._oldest_waiting_s = np.inf  # when the oldest floor that has waited since the last refit was fitted

    def stated_db(self, center_hz: float) -> float | None:
        """The noise in dBFS/Hz, if the user or a calibration gives it."""
        if self.floor_db is None and self._calibration and self._calibration.covers(center_hz):
            return self._calibration.floor_at(center_hz)
        return self.floor_db

    def fit_shape(self, noise_map: NoiseMap) -> None:
        """Fit it at first, and whenever the tunings have grown by half. A lone tuning's is fitted with each floor."""
        known = len(noise_map.centers_hz)
        if known <= 1 or noise_map.tunings_at_shape_fit <= min(known / 1.5, _MAX_SHAPE_TUNINGS):
            tunings = [noise_map.by_center[hz] for hz in noise_map.centers_hz or noise_map.by_center]
            noise_map.shape, noise_map.tunings_at_shape_fit = _common_shape(tunings, self._tunable), known
            for stats in noise_map.by_center.values():
                stats.invalidate(noise_map.shape)

    def floor(self, stats: TuningStats, noise_map: NoiseMap, now_s: float | None = None) -> Floor:
        """The tuning's floor. It is fitted again when half of its spectra are new, or when it has grown old."""
        reservoir, age_s = stats.reservoir, 0.0 if now_s is None else now_s - stats.fitted_s
        due = (
            reservoir.new_rows >= len(reservoir.rows) / 2
            or (age_s > _REFIT_S and reservoir.new_rows > len(reservoir.rows) / 8)
            or (age_s > _OCCUPIED_REFIT_S and self._tunable and stats.floor and stats.floor.fully_occupied)
        )
        if stats.floor and not (due and self._take_refit_time(stats, now_s)):
            return stats.floor
        stats.invalidate()
        self.fit_shape(noise_map)
        stated_db, spur_power = self.stated_db(stats.center_hz), np.zeros(1)
        if self._calibration and self._calibration.covers(stats.center_hz):
            spur_power = self._calibration.spur_power(stats.bins_hz)
        stated = None if stated_db is None else from_db(stated_db) * stats.bin_hz
        stats.floor = _fit_floor(stats, noise_map, stated, spur_power, self._clock)
        stats.fitted_s += age_s
        return stats.floor

    def _take_refit_time(self, stats: TuningStats, now_s: float | None) -> bool:
        """A token bucket. A floor younger than one that is waiting must wait twice as long, so that none starves."""
        if not self._tunable or now_s is None:
            return True
        is_oldest = stats.fitted_s <= self._oldest_waiting_s + _SAME_AGE_S
        if now_s < self._budget_used_s + _REFIT_SPACING_S * (1 if is_oldest else 2):
            self._oldest_waiting_s = min(self._oldest_waiting_s, stats.fitted_s)
            return False
        self._budget_used_s = max(self._budget_used_s + _REFIT_SPACING_S, now_s - _MAX_REFIT_CREDIT_S)
        self._oldest_waiting_s = np.inf
        return True

    def floor_cause(self, stats: TuningStats, noise_map: NoiseMap) -> int:
        """A `Cause` if the floor itself is a signal, or if too little has been seen to know it; otherwise 0."""
        if stats.feature_test and stats.feature_test.cause:
            return stats.feature_test.cause
        cells = stats.quiet.rows * stats.row_frames * len(stats.bins_hz)
        too_little = cells < _MIN_CELLS or (self._tunable and len(noise_map.centers_hz) < _MIN_TUNINGS)
        return Cause.NO_FLOOR if too_little and self.stated_db(stats.center_hz) is None else 0


def _common_shape(tunings: list[TuningStats], off_raster: bool) -> Shape:
    """The shape that these tunings share. Unless they are `off_raster`, stations too may repeat at one offset."""
    first = tunings[0]
    if first.hops[-1]:
        return _shape_of_hops(first)
    used = tunings[:: len(tunings) // _MAX_SHAPE_TUNINGS + 1]
    if off_raster and len(used) > _MIN_TUNINGS:  # a signal that covers a tuning buries the spurs there
        levels = np.array([np.nanmedian(stats.quiet.power) for stats in used])
        highest = np.sort(levels)[_MIN_TUNINGS - 1] * from_db(_GAIN_RIPPLE_DB)
        used = [stats for stats, level in zip(used, levels, strict=True) if level <= highest]
    common, variance = first.quiet.power, float(np.mean([stats.quiet.variance for stats in used]))
    if len(used) > 1:
        common, variance = common_spectrum(np.array([stats.quiet.power for stats in used]), variance)
    if off_raster and len(used) >= _MIN_TUNINGS:
        return fit_polynomial(common, variance)

    shape = fit_skirt(common, variance, quantization_noise=first.adc.lsb_power / 12)
    steps_hz = np.diff([stats.center_hz for stats in tunings])
    tunings_overlap = len(tunings) > 1 and steps_hz.min() < len(first.bins_hz) * first.bin_hz / 2
    if not tunings_overlap:
        return shape
    return shape._replace(spur_factor=np.maximum(shape.spur_factor, if_spur_factor(common, variance)))


def _shape_of_hops(stats: TuningStats) -> Shape:
    """A log's hops lie on a raster, as stations may, so only the skirt that they share is taken for the receiver's."""
    widths = np.bincount(stats.hops)
    width, shape = int(np.median(widths)), Shape.flat(len(stats.hops))
    rows = stats.quiet.power[widths[stats.hops] == width].reshape(-1, max(width, 1))
    rows = rows[np.isfinite(rows).all(axis=1)]
    if width < _MIN_BINS or not len(rows):
        return shape
    skirt = fit_skirt(*common_spectrum(rows, stats.quiet.variance), quantization_noise=0.0).response
    bin_in_hop = np.arange(len(stats.hops)) - (np.cumsum(widths) - widths)[stats.hops]
    return shape._replace(response=np.maximum(skirt.take(bin_in_hop, mode="clip"), from_db(-TOLERANCES.blind_db)))


def _fit_floor(
    stats: TuningStats, noise_map: NoiseMap, stated: float | None, spur_power: np.ndarray, clock: ReferenceClock | None
) -> Floor:
    """`stated` is the noise in a bin, if it is given. `spur_power` is what a calibration's spurs add to each bin."""
    quiet = stats.quiet
    dead = _dead_hops(stats) | (not stats.clipped and stats.is_dead(noise_map.dead_db()))
    usable = stats.usable & ~dead & ~_notches(stats)
    own = stats.points(usable if usable.any() else stats.usable)
    points, own_part = noise_map.stitch(stats, own, EDGE_SEARCH_HZ)
    fit = fit_level(points, own_part, None if stated is None else np.full(len(points.hz), to_db(stated)))
    vacant = np.interp(stats.bins_hz, own.hz, fit.vacant) > 0.99  # the points on both sides are vacant
    level = from_db(_with_roughness(stats, np.interp(stats.bins_hz, own.hz, fit.db), usable & vacant))

    ratio = np.where(usable, stats.equalized_psd / level, 1)
    calibrated_factor = np.where(spur_power > level / 10, 1 + spur_power / level, 1)
    spur_factor = np.maximum(stats.spur_factor, calibrated_factor)
    spur_free = spur_factor == 1
    clock_lines = _clock_lines(stats, np.where(spur_free, ratio, 1), clock) & spur_free
    stands_out = ratio > from_db(_CONTINUOUS_DB) * threshold(quiet.variance, 1e-3)
    is_continuous = quiet.settled & (stands_out | ~vacant) & spur_free & ~clock_lines
    return Floor(
        response=stats.shape.response,
        spur_factor=np.where(clock_lines, np.maximum(ratio, MIN_SPUR_FACTOR), spur_factor),
        level=level,
        vacant=vacant,
        continuous_ratio=np.where(is_continuous, ratio, 1),
        dead=dead,
        clock_lines=clock_lines,
        frames=stats.frames,
        averages=stats.averages or 1.0,
        error_variance=fit.error_variance + quiet.wander_variance,
        excess_noise=np.maximum(level / from_db(fit.lowest_db + _GAIN_RIPPLE_DB) - 1, 0),
    )


def _with_roughness(stats: TuningStats, level_db: np.ndarray, noise_bins: np.ndarray) -> np.ndarray:
    """Let the level follow the noise's fixed pattern from bin to bin, up to three standard deviations of it.

    The deviation is measured from the 16th percentile to the median, since signals can only raise the upper half.
    """
    if not stats.quiet.settled or np.count_nonzero(noise_bins) < _MIN_BINS:
        return level_db
    residual_db = to_db(stats.equalized_psd) - level_db
    low_db, median_db = np.quantile(residual_db[noise_bins], [0.16, 0.5])
    pattern_variance = max((median_db - low_db) ** 2 - 2 * DB**2 * stats.quiet.variance, 0)
    max_db = min(3 * np.sqrt(pattern_variance), TOLERANCES.max_ripple_db)
    return level_db + np.where(noise_bins, np.clip(residual_db, -max_db, max_db), 0)


def _dead_hops(stats: TuningStats) -> np.ndarray:
    """The bins of the one or two hops of a log that lie wholly, and far, under all the others."""
    if not 3 <= stats.hops[-1] < len(stats.hops) / 2:  # it takes four hops, of more than two bins each
        return np.zeros(len(stats.hops), bool)
    firsts = np.flatnonzero(np.diff(stats.hops, prepend=-1))
    smooth_db = running_median(to_db(stats.equalized_psd), 1)
    lowest_db, highest_db = np.fmin.reduceat(smooth_db, firsts), np.fmax.reduceat(smooth_db, firsts)
    dead = highest_db < np.sort(lowest_db)[_MAX_DEAD_HOPS] - TOLERANCES.dead_db
    dead &= highest_db < np.min(lowest_db[~dead], initial=np.inf) - TOLERANCES.dead_db
    return np.repeat(dead, np.diff(firsts, append=len(stats.hops)))


def _notches(stats: TuningStats) -> np.ndarray:
    """Single bins that lie far under their neighbours, and under nearly all the rest."""
    psd = stats.equalized_psd
    low_quantile = row_quantile(psd[np.newaxis], _MAX_NOTCH_SHARE + 1 / len(psd))
    reference = np.minimum(running_median(psd, 1), low_quantile)
    return psd < reference * threshold(stats.quiet.variance, 1 - 1e-4) / from_db(TOLERANCES.hop_step_db)


def _clock_lines(stats: TuningStats, ratio: np.ndarray, clock: ReferenceClock | None) -> np.ndarray:
    """The bins of narrow lines at multiples of half the clock. `ratio` is the quiet spectrum over the level."""
    lines = np.zeros(len(ratio), bool)
    if not clock or stats.bin_hz > TOLERANCES.narrow_channel_hz / 10:  # a wide bin cannot show that a line is narrow
        return lines
    step_hz, tuned_hz = clock.hz / 2, stats.bins_hz - clock.shift_hz
    for multiple in range(max(int(tuned_hz[0] // step_hz), 0) + 1, int(tuned_hz[-1] // step_hz) + 1):
        top = int(np.abs(tuned_hz - multiple * step_hz).argmin())
        peak = ratio[top] - 1
        skirt = ratio.take([top - 4, top - 3, top + 3, top + 4], mode="clip").mean() - 1
        if peak > max(threshold(stats.quiet.variance, 1e-3) - 1, _LINE_OVER_SKIRT * skirt):
            # Hann's side lobes fall with the sixth power of the distance. They are masked down to a third of the noise.
            half_width = max(int((3 * peak) ** (1 / 6)), 1) + 1
            lines[max(top - half_width, 0) : top + half_width + 1] = True
    return lines
