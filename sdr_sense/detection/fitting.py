"""From a view and its neighbours to its `Floor`."""

import numpy as np

from sdr_sense.detection.calibration import Calibration
from sdr_sense.detection.faults import Clock
from sdr_sense.detection.findings import Cause
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.level import fit_level
from sdr_sense.detection.noise_map import NoiseMap, TuningStats
from sdr_sense.detection.shape import Shape, common_spectrum, fit_polynomial, fit_skirt, moving_spurs
from sdr_sense.detection.statistics import DB, from_db, row_quantile, running_median, threshold, to_db
from sdr_sense.detection.tolerances import TOLERANCES

EDGE_SEARCH_HZ = 0.65 * TOLERANCES.widest_signal_hz  # how far on each side of a tuning the edges of a signal are sought
_FEWEST_VIEWS, _MOST_SHAPE_VIEWS = 3, 64
_FEWEST_VALUES = 8  # that show a level
_REFIT_S = 30.0
_REFIT_GAP_S = 0.02  # of a radio's time for each refit, which takes milliseconds: a sweep has hundreds due at once
_REFIT_CREDIT_S = 0.5  # time that no refit has used is saved up, to this much
_ALIKE_S = 0.25  # floors fitted within this of each other are equally old
_MOST_DEAD_HOPS, _NOTCH_SHARE = 2, 0.03  # more hops, or more bins, that are equally low are gaps between stations
_FEWEST_SKIRT_BINS = 16
_STEADY_DB = 1.0  # a quiet spectrum this far over the noise holds a signal
_GAIN_RIPPLE_DB = 4.0  # a tuner's gain changes this much over frequency, which costs a link nothing


class FloorFitter:
    """Keeps each view's floor up to date. `tunable` says that the survey chose most of the views' tunings."""

    def __init__(
        self, tunable: bool, floor_db: float | None, calibration: Calibration | None, clock: Clock | None
    ) -> None:
        self.floor_db, self._tunable, self._calibration, self._clock = floor_db, tunable, calibration, clock
        self._refitted_s = -np.inf  # up to when the time has been used
        self._put_off_s = np.inf  # when the oldest floor that has waited since the last refit was fitted

    def stated_db(self, center_hz: float) -> float | None:
        """The noise in dBFS/Hz, if the user or a calibration gives it."""
        if self.floor_db is None and self._calibration and self._calibration.covers(center_hz):
            return self._calibration.floor_at(center_hz)
        return self.floor_db

    def fit_shape(self, noise_map: NoiseMap) -> None:
        """At first, and whenever the views have grown by half. A lone view's shape is fitted with each floor."""
        known = len(noise_map.centers_hz)
        if known <= 1 or noise_map.behind_shape <= min(known / 1.5, _MOST_SHAPE_VIEWS):
            sample = [noise_map.by_center[hz] for hz in noise_map.centers_hz or noise_map.by_center]
            noise_map.shape, noise_map.behind_shape = _common_shape(sample, self._tunable), known
            for stats in noise_map.by_center.values():
                stats.refresh(noise_map.shape)

    def floor(self, stats: TuningStats, noise_map: NoiseMap, now_s: float | None = None) -> Floor:
        """Fitted again when the view's sample has doubled, or has grown old."""
        sample, age_s = stats.reservoir, 0.0 if now_s is None else now_s - stats.fitted_s
        # A floor that signals fill rests on its neighbours, which may have changed.
        old = age_s > _REFIT_S and sample.new_rows > len(sample.rows) / 8
        borrowed = self._tunable and stats.floor and stats.floor.fully_occupied and age_s > _REFIT_S / 10
        due = sample.new_rows >= len(sample.rows) / 2 or old or borrowed
        if stats.floor and not (due and self._has_time(stats, now_s)):
            return stats.floor
        stats.refresh()
        self.fit_shape(noise_map)
        stated_db, spurs = self.stated_db(stats.center_hz), np.zeros(1)
        if self._calibration and self._calibration.covers(stats.center_hz):
            spurs = self._calibration.spur_power(stats.bins_hz)
        stated = None if stated_db is None else from_db(stated_db) * stats.bin_hz
        stats.floor, stats.fitted_s = _fit_floor(stats, noise_map, stated, spurs, self._clock), stats.fitted_s + age_s
        return stats.floor

    def _has_time(self, stats: TuningStats, now_s: float | None) -> bool:
        """A free moment is held back briefly for a floor as old as any that has been put off, so that none starves."""
        if not self._tunable or now_s is None:
            return True
        wait_s = _REFIT_GAP_S * (1 if stats.fitted_s <= self._put_off_s + _ALIKE_S else 2)
        if now_s < self._refitted_s + wait_s:
            self._put_off_s = min(self._put_off_s, stats.fitted_s)
            return False
        self._refitted_s, self._put_off_s = max(self._refitted_s + _REFIT_GAP_S, now_s - _REFIT_CREDIT_S), np.inf
        return True

    def floor_cause(self, stats: TuningStats, noise_map: NoiseMap) -> int:
        if stats.feature_test and stats.feature_test.cause:
            return stats.feature_test.cause
        values = stats.quiet.rows * stats.row_frames * len(stats.bins_hz)
        too_little = values < _FEWEST_VALUES or (self._tunable and len(noise_map.centers_hz) < _FEWEST_VIEWS)
        return Cause.NO_FLOOR if too_little and self.stated_db(stats.center_hz) is None else 0


def _common_shape(noise_map: list[TuningStats], chosen: bool) -> Shape:
    """The shape that these views share. If their tunings were `chosen` by the survey, they lie on no raster."""
    stats, bins = noise_map[0], len(noise_map[0].bins_hz)
    if stats.hops[-1]:
        return _shape_of_hops(stats)
    some = noise_map[:: len(noise_map) // _MOST_SHAPE_VIEWS + 1]
    if chosen and len(some) > _FEWEST_VIEWS:  # a signal that fills a tuning buries the spurs there
        floors = np.array([np.nanmedian(each.quiet.power) for each in some])
        highest = np.sort(floors)[_FEWEST_VIEWS - 1] * from_db(_GAIN_RIPPLE_DB)
        some = [each for each, floor in zip(some, floors, strict=True) if floor <= highest]
    common, variance = stats.quiet.power, float(np.mean([each.quiet.variance for each in some]))
    if len(some) > 1:
        common, variance = common_spectrum(np.array([each.quiet.power for each in some]), variance)
    if chosen and len(some) >= _FEWEST_VIEWS:
        return fit_polynomial(common, variance)
    shape = fit_skirt(common, variance, stats.adc.lsb_power / 12)
    steps_hz = np.diff([each.center_hz for each in noise_map])
    overlap = len(noise_map) > 1 and steps_hz.min() < bins * stats.bin_hz / 2
    return (
        shape._replace(spur_factor=np.maximum(shape.spur_factor, moving_spurs(common, variance))) if overlap else shape
    )


def _shape_of_hops(stats: TuningStats) -> Shape:
    """A log's hops lie on a raster, as stations may, so only the skirt that they share is the receiver's."""
    widths = np.bincount(stats.hops)
    width, response = int(np.median(widths)), np.ones(len(stats.hops))
    alike = widths[stats.hops] == width
    rows = stats.quiet.power[alike].reshape(-1, max(width, 1))
    rows = rows[np.isfinite(rows).all(axis=1)]
    if width >= _FEWEST_SKIRT_BINS and len(rows):
        skirt = fit_skirt(*common_spectrum(rows, stats.quiet.variance), 0.0).response
        place = np.arange(len(stats.hops)) - (np.cumsum(widths) - widths)[stats.hops]
        response = np.maximum(skirt.take(place, mode="clip"), from_db(-TOLERANCES.blind_db))
    return Shape(response, np.ones(len(stats.hops)))


def _fit_floor(
    stats: TuningStats, noise_map: NoiseMap, stated: float | None, spurs: np.ndarray, clock: Clock | None
) -> Floor:
    """`stated` is the noise in a bin, and `spurs` the power of known lines by bin, where those are given."""
    quiet, dead = stats.quiet, _dead_hops(stats) | (not stats.clipped and stats.is_under(noise_map.dead_db()))
    usable = stats.usable & ~dead & ~_notches(stats)
    own = stats.points(usable if usable.any() else stats.usable)
    points, place = noise_map.around(stats, own, EDGE_SEARCH_HZ)
    fitted = fit_level(points, place, None if stated is None else np.full(len(points.hz), to_db(stated)))
    level_db = np.interp(stats.bins_hz, own.hz, fitted.db)
    vacant = np.interp(stats.bins_hz, own.hz, fitted.vacant) > 0.99

    # What roughness is left from bin to bin is the noise's too, as far as the lower half of it shows.
    excess_db, variance = to_db(stats.equalized_psd) - level_db, quiet.variance
    if quiet.settled and np.count_nonzero(usable & vacant) >= _FEWEST_SKIRT_BINS:
        low_db, middle_db = np.quantile(excess_db[usable & vacant], [0.16, 0.5])
        rough_db = 3 * np.sqrt(max((middle_db - low_db) ** 2 - 2 * DB**2 * variance, 0))
        rough_db = min(rough_db, TOLERANCES.max_ripple_db)
        level_db += np.where(usable & vacant, np.clip(excess_db, -rough_db, rough_db), 0)

    level = from_db(level_db)
    excess = np.where(usable, stats.equalized_psd / level, 1)
    spur_factor = np.maximum(stats.spur_factor, np.where(spurs > level / 10, 1 + spurs / level, 1))
    lines = _clock_lines(stats, np.where(spur_factor == 1, excess, 1), clock) & (spur_factor == 1)
    known = quiet.settled and excess > from_db(_STEADY_DB) * threshold(variance, 1e-3)
    return Floor(
        response=stats.shape.response,
        spur_factor=np.where(lines, np.maximum(excess, 1.001), spur_factor),
        level=level,
        vacant=vacant,
        continuous_ratio=np.where((known | ~vacant & quiet.settled) & (spur_factor == 1) & ~lines, excess, 1),
        dead=dead,
        clock_lines=lines,
        frames=stats.frames,
        averages=stats.averages or 1.0,
        error_variance=fitted.error_variance + quiet.wander,
        excess_noise=np.maximum(level / from_db(fitted.lowest_db + _GAIN_RIPPLE_DB) - 1, 0),
    )


def _dead_hops(stats: TuningStats) -> np.ndarray:
    """The bins of the one or two hops of a log that lie wholly, and far, under all the others."""
    if not 3 <= stats.hops[-1] < len(stats.hops) / 2:
        return np.zeros(len(stats.hops), bool)
    firsts = np.flatnonzero(np.diff(stats.hops, prepend=-1))
    smooth_db = running_median(to_db(stats.equalized_psd), 1)
    lowest_db, highest_db = (bound.reduceat(smooth_db, firsts) for bound in (np.fmin, np.fmax))
    dead = highest_db < np.sort(lowest_db)[_MOST_DEAD_HOPS] - TOLERANCES.dead_db
    dead &= highest_db < np.min(lowest_db[~dead], initial=np.inf) - TOLERANCES.dead_db
    return np.repeat(dead, np.diff(firsts, append=len(stats.hops)))


def _notches(stats: TuningStats) -> np.ndarray:
    """Lone bins far under their neighbours, and under nearly all the rest."""
    common = row_quantile(stats.equalized_psd[np.newaxis], _NOTCH_SHARE + 1 / len(stats.equalized_psd))
    lower = np.minimum(running_median(stats.equalized_psd, 1), common)
    return stats.equalized_psd < lower * threshold(stats.quiet.variance, 1 - 1e-4) / from_db(TOLERANCES.hop_step_db)


def _clock_lines(stats: TuningStats, excess: np.ndarray, clock: Clock | None) -> np.ndarray:
    """The bins of steady, narrow lines at multiples of half the clock."""
    lines = np.zeros(len(excess), bool)
    if clock and stats.bin_hz <= TOLERANCES.narrow_channel_hz / 10:  # a wider bin cannot show that a line is narrow
        step_hz, tuned_hz = clock.hz / 2, stats.bins_hz - clock.shift_hz
        for multiple in range(max(int(tuned_hz[0] // step_hz), 0) + 1, int(tuned_hz[-1] // step_hz) + 1):
            top = int(np.abs(tuned_hz - multiple * step_hz).argmin())
            peak, beside = excess[top] - 1, excess.take([top - 4, top - 3, top + 3, top + 4], mode="clip").mean() - 1
            if peak > max(threshold(stats.quiet.variance, 1e-3) - 1, 30 * beside):
                # Hann's side lobes fall with the sixth power of the distance.
                reach = max(int((3 * peak) ** (1 / 6)), 1) + 1
                lines[max(top - reach, 0) : top + reach + 1] = True
    return lines
