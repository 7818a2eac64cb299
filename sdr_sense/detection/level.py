"""Fits the noise level over frequency to a quiet spectrum, which still holds the signals that never pause.

Noise changes gently with frequency, so it lies within a margin of the lower envelope

    envelope[f] = min over g of (quiet[g] + slope × |f - g|)

What stands higher is a signal. So is all that follows a sharp or a high edge, until the spectrum is back down near the
foot of that edge. The margins grow with the ripple that is measured nearby. The level is then a local straight line
through the remaining points, plus that ripple. Levels are in dB, and arrays are (points,).
"""

from typing import NamedTuple, Self

import numpy as np

from sdr_sense.detection.statistics import DB, relative_variance, row_quantile, running_median, threshold, to_db
from sdr_sense.detection.tolerances import TOLERANCES

_TARGET_SIGMA_DB, _MAX_SIGMA_DB = 0.05, 1.0  # the standard error of a point
_MIN_POINTS, _MAX_POINTS = 24, 1 << 14  # in a spectrum
_MEDIAN_VARIANCE = 1.3  # of the median of a group of bins, over that of their mean
_EDGE_SIGMAS, _OUTLIER_SIGMAS = 5.0, 2.5
_RIPPLE_QUANTILE, _RIPPLE_SCALE = 0.3, 4.5  # a sinusoid's height is 4.5 times this quantile of its steps across the lag
_RIPPLE_WINDOW_HZ, _RIPPLE_NEIGHBOURS = 4e6, 4  # ripple is measured in such windows, and holds for so many beside each
_RIPPLE_SAMPLES = 41  # across its reach; an odd number, so that one lies in the middle
_RIPPLE_MISFIT = 0.06  # of its height is left after smoothing
_LINE_WINDOW_HZ = 2e6  # the level is fitted as a straight line over this width
_FOOT_DB, _FOOT_DB_PER_HZ = 3.0, 0.3e-6  # a signal's far side may end this much higher than it began
_MIN_SWITCH_HOPS = 3  # beyond a step between hops, for it to be a switch of the tuner's signal path


class SpectrumPoints(NamedTuple):
    """A spectrum whose bins have been grouped until it is exact enough to show edges. It rises in frequency."""

    hz: np.ndarray
    db: np.ndarray
    sigma_db: np.ndarray  # the standard error
    hop: np.ndarray  # the number of the tuning at which it was seen

    @classmethod
    def of(cls, hz: np.ndarray, power: np.ndarray, hop: np.ndarray, variance: float, coarse: bool = False) -> Self:
        """Each point is the median of a group of bins. `variance` is that of one bin."""
        size = _group_size(hz, variance, coarse)
        firsts = np.linspace(0, len(hz) - size, -(-len(hz) // size)).round().astype(int)
        medians = np.median(power[firsts[:, None] + np.arange(size)], axis=1)
        bias = threshold(variance, 0.5) if size > 2 else 1.0  # the median of noise is under its mean
        sigma_db = DB * np.sqrt(variance * relative_variance(1, size) * (_MEDIAN_VARIANCE if size > 2 else 1))
        middles_hz = (hz[firsts] + hz[firsts + size - 1]) / 2
        return cls(middles_hz, to_db(medians / bias), np.full(len(firsts), sigma_db), hop[firsts + size // 2])

    @classmethod
    def join(cls, parts: list["SpectrumPoints"]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def only(self, keep: np.ndarray | slice) -> "SpectrumPoints":
        return SpectrumPoints(*(values[keep] for values in self))


class LevelFit(NamedTuple):
    db: np.ndarray
    vacant: np.ndarray  # true where no continuous signal lies
    error_variance: float  # of the true level about this one, as a share of its square
    lowest_db: float  # of the noise anywhere in the wider spectrum


def fit_level(points: SpectrumPoints, own: slice, stated_db: np.ndarray | None = None) -> LevelFit:
    """The level at the `own` points. The others show where signals end, unless `stated_db` gives the noise."""
    extent_hz = float(points.hz[-1] - points.hz[0])
    lag_hz = min(TOLERANCES.ripple_lag_hz, extent_hz / 10)
    max_for_extent_db = TOLERANCES.passband_ripple_db + 2 * TOLERANCES.slope_db_per_hz * extent_hz
    ripple_db = _ripple_db(points, np.searchsorted(points.hz, points.hz + lag_hz, "right"))
    ripple_db = np.minimum(ripple_db, min(TOLERANCES.max_ripple_db, max_for_extent_db))
    if stated_db is None:
        vacant = _vacant(points, ripple_db)
        bridged_db = np.interp(points.hz, points.hz[vacant], points.db[vacant])  # straight across each signal
    else:
        vacant = points.db < stated_db + TOLERANCES.wander_db + 2 * points.sigma_db
        bridged_db = stated_db
    level_db, error_variance = _smooth_level(points.only(own), vacant[own], bridged_db[own], ripple_db[own], lag_hz)
    return LevelFit(level_db, vacant[own], error_variance, lowest_db=float(np.quantile(bridged_db, 0.1)))


def _group_size(hz: np.ndarray, variance: float, coarse: bool) -> int:
    """Enough bins for the target error, if that leaves enough points to resolve ripple. `coarse` takes the most."""
    for_target, for_max_sigma = (2 * variance * (DB / sigma_db) ** 2 for sigma_db in (_TARGET_SIGMA_DB, _MAX_SIGMA_DB))
    quarter_lag_bins = TOLERANCES.ripple_lag_hz / 4 / np.median(np.diff(hz)) if len(hz) > 1 else 1
    largest = min(len(hz) / _MIN_POINTS, quarter_lag_bins)
    wanted = largest if coarse else min(for_target, largest)
    return int(min(max(wanted, for_max_sigma, len(hz) / _MAX_POINTS, 1), len(hz)))


def _spacing_hz(points: SpectrumPoints) -> float:
    return float(np.median(np.diff(points.hz))) if len(points.hz) > 1 else 1.0


def _ripple_db(points: SpectrumPoints, later: np.ndarray) -> np.ndarray:
    """The floor's ripple from peak to peak, estimated from the step between each point and the `later` one.

    A low quantile of the steps in a window is used, since that ignores the edges of signals.
    """
    hz, db, sigma_db, hop = points
    later = later.clip(max=len(hz) - 1)
    within_hop = (hop == hop[later]) | (np.bincount(hop)[hop] <= 2)
    steps_db = np.where(within_hop & (later > np.arange(len(hz))), np.abs(db[later] - db), np.nan)
    size = min(max(int(_RIPPLE_WINDOW_HZ / _spacing_hz(points)), _MIN_POINTS), len(hz))
    windows = np.linspace(0, len(hz) - size, 2 * len(hz) // size).astype(int)[:, None] + np.arange(size)
    step_db = np.nan_to_num(row_quantile(steps_db[windows], _RIPPLE_QUANTILE))
    # With noise alone that quantile is 0.55 sigma, and it scatters, so a whole sigma is taken off.
    noise_db = sigma_db[windows].mean(axis=1)
    ripple_db = _RIPPLE_SCALE * np.sqrt(np.maximum(step_db**2 - noise_db**2, 0))
    middles_hz = hz[windows[:, size // 2]]
    ripple_db = np.minimum(ripple_db, _max_local_ripple_db(middles_hz, ripple_db))
    # The height changes from one crest to the next, so the highest of the nearby windows counts.
    near = np.abs(middles_hz[:, None] - middles_hz) <= _RIPPLE_NEIGHBOURS / 2 * _RIPPLE_WINDOW_HZ
    return np.interp(np.arange(len(hz)), windows.mean(axis=1), (near * ripple_db).max(axis=1))


def _max_local_ripple_db(hz: np.ndarray, ripple_db: np.ndarray) -> np.ndarray:
    """A multiple of the median ripple around each frequency.

    Multipath makes a wide signal ripple too, but only over its own width. The noise's ripple goes on far beyond.
    """
    # Windows crowd where the radio has been tuned, so the median is taken over evenly spaced frequencies instead.
    around_hz = hz[:, None] + TOLERANCES.ripple_reach_hz * np.linspace(-1, 1, _RIPPLE_SAMPLES)
    around_db = np.interp(around_hz, hz, ripple_db, left=np.nan, right=np.nan)
    return TOLERANCES.ripple_spread * row_quantile(around_db, 0.5)


def _vacant(points: SpectrumPoints, ripple_db: np.ndarray) -> np.ndarray:
    """The points that belong to no signal, whether the spectrum is read upward or downward."""
    noise_db = _EDGE_SIGMAS * points.sigma_db
    margin_db = np.maximum(ripple_db + noise_db, TOLERANCES.min_edge_db)
    roughness_db = 2 * _ripple_db(points, np.arange(len(points.hz)) + 2)
    sharp_db = np.minimum(np.maximum(roughness_db, TOLERANCES.passband_ripple_db) + noise_db, margin_db)
    upward = _signals_after_rises(points, margin_db, sharp_db)
    reversed_points = points._replace(hz=-points.hz).only(slice(None, None, -1))
    downward = _signals_after_rises(reversed_points, margin_db[::-1], sharp_db[::-1])[::-1]
    vacant = ~(upward | downward)
    vacant[points.db.argmin()] = True
    return vacant


def _signals_after_rises(points: SpectrumPoints, margin_db: np.ndarray, sharp_db: np.ndarray) -> np.ndarray:
    """The points of the signals that rise over the envelope by `margin_db`, or within two points by `sharp_db`."""
    hz, db, _, hop = points
    # How far noise may climb from each point to the next. Taking that off makes the envelope a running minimum.
    gaps_hz = np.diff(hz, prepend=hz[0])
    starts_hop = (np.diff(hop, prepend=hop[0]) != 0) & (np.bincount(hop)[hop] > 1)
    climb_db = np.minimum(TOLERANCES.slope_db_per_hz * gaps_hz, TOLERANCES.hop_step_db)
    climb_db[starts_hop] = TOLERANCES.hop_step_db + (margin_db - sharp_db)[starts_hop]
    climb_db[gaps_hz > TOLERANCES.widest_signal_hz / 2] = 100  # too far apart to compare
    tilted_db = db - np.cumsum(climb_db)

    signal, indices = np.zeros(len(hz), bool), np.arange(len(hz))
    one_back, two_back = np.maximum(indices - 1, 0), np.maximum(indices - 2, 0)
    start = 0
    while start < len(hz):
        tilted_db[:start] = tilted_db[start]
        excess_db = tilted_db - np.minimum.accumulate(tilted_db)
        before = np.where(tilted_db[one_back] < tilted_db[two_back], one_back, two_back)
        sharp = tilted_db - tilted_db[before] > sharp_db
        last_on_envelope = np.maximum.accumulate(np.where(excess_db == 0, indices, 0))
        feet = np.where(sharp, before, last_on_envelope)
        raised = sharp | (excess_db > margin_db)
        is_edge = sharp | (excess_db > margin_db + TOLERANCES.max_ripple_db)
        start = len(hz)
        for first, stop in np.flatnonzero(np.diff(raised, prepend=False, append=False)).reshape(-1, 2).tolist():
            has_edge = is_edge[first:stop].any()
            end = _signal_end(points, int(feet[first]), first, stop, starts_hop) if has_edge else stop
            if end is None:  # the step is the receiver's own, so the envelope starts afresh beyond it
                start = first
                break
            signal[first : max(end, stop)] = True
    return signal


def _signal_end(points: SpectrumPoints, foot: int, first: int, stop: int, starts_hop: np.ndarray) -> int | None:
    """Where the signal ends that rises from `foot`, and is over the envelope from `first` to `stop`.

    It is None if the rise is no signal, but a switch between the tuner's signal paths.
    """
    hz, db, sigma_db, hop = points
    foot_db = db[foot] + sigma_db[foot]
    height_db = float(np.sort(db[first:stop])[(stop - first) // 2]) - foot_db
    ahead = slice(first, int(np.searchsorted(hz, hz[first] + TOLERANCES.widest_signal_hz)))
    down = db[ahead] < foot_db + np.minimum(height_db / 2, _FOOT_DB + _FOOT_DB_PER_HZ * (hz[ahead] - hz[first]))
    down[:-1] &= down[1:] | (db[ahead][:-1] < foot_db + height_db / 4)  # one noisy point does not end it
    down[0] = False
    comes_down = down.any()
    end = first + int(down.argmax()) if comes_down else ahead.stop

    # A tuner changes its gain between hops, never inside one. A log that does not show its hops may hide one anywhere.
    at_hop = starts_hop[foot + 1 + int(np.diff(db[foot : first + 1]).argmax())]
    too_wide = not comes_down and end < len(hz) and hz[end] - hz[end - 1] < TOLERANCES.widest_signal_hz / 2
    if too_wide and (at_hop or (not starts_hop.any() and db[first + 1 :].min() > foot_db)):
        return None
    # A moderate step between hops that lasts for several is a signal only if a sharp fall undoes it.
    ends_sharply = comes_down and db[max(end - 3, first)] - db[end] > height_db / 2
    is_moderate = db[first] - foot_db < TOLERANCES.max_switch_db + TOLERANCES.hop_step_db
    if at_hop and not ends_sharply and is_moderate and len(set(hop[first:end].tolist())) >= _MIN_SWITCH_HOPS:
        return None
    return end


def _smooth_level(
    points: SpectrumPoints, vacant: np.ndarray, bridged_db: np.ndarray, ripple_db: np.ndarray, lag_hz: float
) -> tuple[np.ndarray, float]:
    """The level through the vacant points, and its error's variance. `bridged_db` serves where none is near."""
    spacing_hz, sigma_db = _spacing_hz(points), float(points.sigma_db[0])
    points_for_accuracy = min(2 * sigma_db / _TARGET_SIGMA_DB, _MIN_POINTS)
    line_half_width = int(max(_LINE_WINDOW_HZ / spacing_hz, points_for_accuracy, 4) / 2)
    line_db = _local_lines(points, vacant, line_half_width)
    inliers = vacant & ~(points.db > line_db + _OUTLIER_SIGMAS * sigma_db + ripple_db)
    line_db = _local_lines(points, inliers, line_half_width)
    line_db = np.where(np.isfinite(line_db), line_db, bridged_db)

    # Ripple is part of the noise, up to the height that was measured nearby.
    median_half_width = max(round(lag_hz / 2 / spacing_hz), 1 if spacing_hz < lag_hz else 0)
    smooth_db = running_median(np.where(vacant, points.db, line_db), median_half_width)
    level_db = line_db + np.clip(smooth_db - line_db, -ripple_db, ripple_db)

    # The error is that of the line, plus that of the median where there is ripple, plus the ripple that it misses.
    line_points = min(2 * line_half_width + 1, max(int(np.count_nonzero(inliers)), 1))
    fit_variance = sigma_db**2 * (2 / line_points + np.mean(ripple_db > 0) / (2 * median_half_width + 1))
    return level_db, float((fit_variance + (_RIPPLE_MISFIT * np.median(ripple_db)) ** 2) / DB**2)


def _local_lines(points: SpectrumPoints, used: np.ndarray, half_width: int) -> np.ndarray:
    """At each point, the least-squares line through the `used` points within `half_width`; NaN if there are none."""
    # A window stays within its hop, if that is wide enough for a line.
    count, hop = len(used), points.hop
    hop_first, hop_stop = np.searchsorted(hop, hop), np.searchsorted(hop, hop, "right")
    narrow = hop_stop - hop_first < _MIN_POINTS / 2
    lowest, highest = np.where(narrow, 0, hop_first), np.where(narrow, count, hop_stop)
    first = np.maximum(np.minimum(np.arange(count) - half_width, highest - 2 * half_width - 1), lowest)
    stop = np.minimum(first + 2 * half_width + 1, highest)

    x, y = np.arange(count, dtype=float), points.db - points.db.mean()
    terms = np.array([used, used * x, used * y, used * x * x, used * x * y])
    sums = np.cumsum(np.pad(terms, ((0, 0), (1, 0))), axis=1)
    n, *moments = sums[:, stop] - sums[:, first]
    mean_x, mean_y, mean_xx, mean_xy = moments / np.where(n > 0.5, n, np.nan)
    # Ridge regression: the more of its window is unused, the further a slope is shrunk towards 0.
    ridge = ((stop - first) * (1 - n / (stop - first)) / 4) ** 2
    slope = (mean_xy - mean_x * mean_y) / (mean_xx - mean_x**2 + ridge + 1e-9)
    return mean_y + slope * (x - mean_x) + points.db.mean()
