"""The level of the noise over frequency: what is left of the quiet spectrum without the signals that never pause.

Noise changes gently, so it lies within a margin of the lower envelope  min over g of (quiet[g] + slope × |f - g|).
What stands higher is a signal. So is all that follows a sharp or a high edge, until the spectrum is back down near the
foot of that edge. The margins follow the ripple that is measured nearby. All levels here are in dB.
"""

from typing import NamedTuple, Self

import numpy as np

from sdr_sense.detection.statistics import DB, relative_variance, row_quantile, running_median, threshold, to_db
from sdr_sense.detection.tolerances import TOLERANCES

_POINT_DB, _COARSEST_POINT_DB = 0.05, 1.0  # the standard error of a point: wanted, and at the most
_FEWEST_POINTS, _MOST_POINTS = 24, 1 << 14  # in a spectrum
_EDGE_SIGMAS = 5.0
_RIPPLE_SHARE, _RIPPLE_GAIN = 0.3, 4.5  # a sinusoid's height over this quantile of its steps across the lag
_RIPPLE_WIDTH_HZ, _RIPPLE_NEIGHBOURS = 4e6, 4  # ripple is measured over this width, and holds for so many beside it
_RIPPLE_MISFIT = 0.06  # of its height is left after smoothing
_SMOOTH_HZ = 2e6  # the floor is fitted as a straight line over this width
_FOOT_DB, _FOOT_DB_PER_HZ = 3.0, 0.3e-6  # a signal's far side may end this much higher than it began
_FEWEST_HOPS = 3  # beyond a step between hops, for it to be a switch of the tuner's signal path


class SpectrumPoints(NamedTuple):
    """A spectrum at a resolution that is exact enough to show edges. Each is (points,), rising in frequency."""

    hz: np.ndarray
    db: np.ndarray
    sigma_db: np.ndarray
    hop: np.ndarray  # the tuning that it was seen at

    @classmethod
    def of(cls, hz: np.ndarray, power: np.ndarray, hop: np.ndarray, variance: float, coarse: bool = False) -> Self:
        """Medians over groups of bins. `variance` is that of one bin."""
        ample, fewest = (2 * variance * (DB / sigma_db) ** 2 for sigma_db in (_POINT_DB, _COARSEST_POINT_DB))
        narrow = min(
            len(hz) / _FEWEST_POINTS, TOLERANCES.ripple_lag_hz / 4 / np.median(np.diff(hz)) if len(hz) > 1 else 1
        )
        size = int(min(max(narrow if coarse else min(ample, narrow), fewest, len(hz) / _MOST_POINTS, 1), len(hz)))
        firsts = np.linspace(0, len(hz) - size, -(-len(hz) // size)).round().astype(int)
        medians = np.median(power[firsts[:, None] + np.arange(size)], axis=1)
        bias = threshold(variance, 0.5) if size > 2 else 1.0  # the median of noise is under its mean
        sigma_db = DB * np.sqrt(variance * relative_variance(1, size) * (1.3 if size > 2 else 1))
        middles_hz = (hz[firsts] + hz[firsts + size - 1]) / 2
        return cls(middles_hz, to_db(medians / bias), np.full(len(firsts), sigma_db), hop[firsts + size // 2])

    @classmethod
    def join(cls, parts: list["SpectrumPoints"]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def only(self, keep: np.ndarray | slice) -> "SpectrumPoints":
        return SpectrumPoints(*(values[keep] for values in self))


class LevelFit(NamedTuple):
    """By point."""

    db: np.ndarray
    vacant: np.ndarray  # it holds no steady signal
    error_variance: float  # the variance of the true level about this one, as a share of its square
    lowest_db: float  # of the noise anywhere around


def fit_level(points: SpectrumPoints, own: slice, stated_db: np.ndarray | None = None) -> LevelFit:
    """The level at the `own` points, with the others to show where signals end. `stated_db` pins the noise."""
    extent_hz = float(points.hz[-1] - points.hz[0])
    lag_hz = min(TOLERANCES.ripple_lag_hz, extent_hz / 10)
    most_db = min(TOLERANCES.max_ripple_db, TOLERANCES.passband_ripple_db + 2 * TOLERANCES.slope_db_per_hz * extent_hz)
    ripple_db = np.minimum(_ripple_db(points, np.searchsorted(points.hz, points.hz + lag_hz, "right")), most_db)
    if stated_db is None:
        chance_db = _EDGE_SIGMAS * points.sigma_db
        soft_db = np.maximum(ripple_db + chance_db, TOLERANCES.min_edge_db)
        roughness_db = 2 * _ripple_db(points, np.arange(len(points.hz)) + 2)
        sharp_db = np.minimum(np.maximum(roughness_db, TOLERANCES.passband_ripple_db) + chance_db, soft_db)
        turned = SpectrumPoints(-points.hz, *points[1:]).only(slice(None, None, -1))
        vacant = ~(_signals(points, soft_db, sharp_db) | _signals(turned, soft_db[::-1], sharp_db[::-1])[::-1])
        vacant[points.db.argmin()] = True
        beside_db = np.interp(points.hz, points.hz[vacant], points.db[vacant])
    else:
        vacant, beside_db = points.db < stated_db + TOLERANCES.wander_db + 2 * points.sigma_db, stated_db
    lowest_db = float(np.quantile(beside_db, 0.1))
    points, vacant, beside_db, ripple_db = points.only(own), vacant[own], beside_db[own], ripple_db[own]

    spacing_hz, sigma_db = _spacing_hz(points), float(points.sigma_db[0])
    reach = int(max(_SMOOTH_HZ / spacing_hz, min(2 * sigma_db / _POINT_DB, _FEWEST_POINTS), 4) / 2)
    line_db = _local_lines(points, vacant, reach)
    inliers = vacant & ~(points.db > line_db + 2.5 * sigma_db + ripple_db)
    line_db = _local_lines(points, inliers, reach)
    line_db = np.where(np.isfinite(line_db), line_db, beside_db)

    # Ripple is part of the noise, as far as the ripple measured nearby goes.
    half = max(round(lag_hz / 2 / spacing_hz), int(spacing_hz < lag_hz))
    smooth_db = running_median(np.where(vacant, points.db, line_db), half)
    level_db = line_db + np.clip(smooth_db - line_db, -ripple_db, ripple_db)
    behind = min(2 * reach + 1, max(int(np.count_nonzero(inliers)), 1))
    chance = sigma_db**2 * (2 / behind + np.mean(ripple_db > 0) / (2 * half + 1))
    error_variance = (chance + (_RIPPLE_MISFIT * np.median(ripple_db)) ** 2) / DB**2
    return LevelFit(level_db, vacant, float(error_variance), lowest_db)


def _spacing_hz(points: SpectrumPoints) -> float:
    return float(np.median(np.diff(points.hz))) if len(points.hz) > 1 else 1.0


def _ripple_db(points: SpectrumPoints, later: np.ndarray) -> np.ndarray:
    """How far the floor ripples from peak to peak, from its steps between each point and the `later` one.

    A low quantile of the steps ignores the edges of signals.
    """
    hz, db, sigma_db, hop = points
    later = later.clip(max=len(hz) - 1)
    within_hop = (hop == hop[later]) | (np.bincount(hop)[hop] <= 2)
    steps_db = np.where(within_hop & (later > np.arange(len(hz))), np.abs(db[later] - db), np.nan)
    size = min(max(int(_RIPPLE_WIDTH_HZ / _spacing_hz(points)), _FEWEST_POINTS), len(hz))
    chunks = np.linspace(0, len(hz) - size, 2 * len(hz) // size).astype(int)[:, None] + np.arange(size)
    step_db = np.nan_to_num(row_quantile(steps_db[chunks], _RIPPLE_SHARE))
    chance_db = sigma_db[chunks].mean(axis=1)  # that quantile of noise alone is 0.55 sigma, and scatters
    ripple_db = _RIPPLE_GAIN * np.sqrt(np.maximum(step_db**2 - chance_db**2, 0))
    # Its height changes from one crest to the next, so the highest of those near counts.
    middles_hz = hz[chunks[:, size // 2]]
    near = np.abs(middles_hz[:, None] - middles_hz) <= _RIPPLE_NEIGHBOURS / 2 * _RIPPLE_WIDTH_HZ
    return np.interp(np.arange(len(hz)), chunks.mean(axis=1), (near * ripple_db).max(axis=1))


def _signals(points: SpectrumPoints, soft_db: np.ndarray, sharp_db: np.ndarray) -> np.ndarray:
    """Where signals lie that begin with a rise: over the envelope by `soft_db`, or within two points by `sharp_db`."""
    hz, db, _, hop = points
    gaps_hz = np.diff(hz, prepend=hz[0])
    seam = (np.diff(hop, prepend=hop[0]) != 0) & (np.bincount(hop)[hop] > 1)
    climb_db = np.minimum(TOLERANCES.slope_db_per_hz * gaps_hz, TOLERANCES.hop_step_db)
    climb_db[seam] = TOLERANCES.hop_step_db + (soft_db - sharp_db)[seam]
    climb_db[gaps_hz > TOLERANCES.widest_signal_hz / 2] = 100  # too far apart to compare
    signal, begin, places = np.zeros(len(hz), bool), 0, np.arange(len(hz))
    tilted_db = db - np.cumsum(climb_db)
    while begin < len(hz):
        tilted_db[:begin] = tilted_db[begin]
        excess_db = tilted_db - np.minimum.accumulate(tilted_db)
        one_back, two_back = (np.maximum(places - back, 0) for back in (1, 2))
        before = np.where(tilted_db[one_back] < tilted_db[two_back], one_back, two_back)
        sharp = tilted_db - tilted_db[before] > sharp_db
        feet = np.where(sharp, before, np.maximum.accumulate((excess_db == 0) * places))
        steep = sharp | (excess_db > soft_db)
        edge = sharp | (excess_db > soft_db + TOLERANCES.max_ripple_db)
        runs, begin = np.flatnonzero(np.diff(steep, prepend=False, append=False)).reshape(-1, 2), len(hz)
        for first, stop in runs.tolist():
            end = _far_side(points, int(feet[first]), first, stop, seam) if edge[first:stop].any() else stop
            if end is None:  # the receiver's own step: start afresh beyond it
                begin = first
                break
            signal[first : max(end, stop)] = True
    return signal


def _far_side(points: SpectrumPoints, foot: int, first: int, stop: int, seam: np.ndarray) -> int | None:
    """Where a signal ends that rises from `foot`, steeply from `first` to `stop`. None if that is no signal."""
    hz, db, sigma_db, hop = points
    foot_db = db[foot] + sigma_db[foot]
    height_db = float(np.sort(db[first:stop])[(stop - first) // 2]) - foot_db
    ahead = slice(first, int(np.searchsorted(hz, hz[first] + TOLERANCES.widest_signal_hz)))
    down = db[ahead] < foot_db + np.minimum(height_db / 2, _FOOT_DB + _FOOT_DB_PER_HZ * (hz[ahead] - hz[first]))
    down[:-1] &= down[1:] | (db[ahead][:-1] < foot_db + height_db / 4)  # one noisy point does not end it
    down[0] = False
    end = first + int(down.argmax()) if down.any() else ahead.stop
    # A tuner changes its gain between hops, and never inside one. Such a step is a signal only if another undoes it.
    between_hops = seam[foot + 1 + int(np.diff(db[foot : first + 1]).argmax())]
    endless = not down.any() and end < len(hz) and hz[end] - hz[end - 1] < TOLERANCES.widest_signal_hz / 2
    # A scan that does not show its hops may hide one anywhere.
    if endless and (between_hops or (not seam.any() and db[first + 1 :].min() > foot_db)):
        return None
    closed = down.any() and db[max(end - 3, first)] - db[end] > height_db / 2
    wide = len(set(hop[first:end].tolist())) >= _FEWEST_HOPS if between_hops and not closed else False
    return None if wide and db[first] - foot_db < TOLERANCES.max_switch_db + TOLERANCES.hop_step_db else end


def _local_lines(points: SpectrumPoints, used: np.ndarray, reach: int) -> np.ndarray:
    """At each point, the least-squares line through the `used` points within `reach`; NaN where there are none.

    A line stays within its hop, if that is wide enough for one.
    """
    count, hop = len(used), points.hop
    hop_first, hop_stop = np.searchsorted(hop, hop), np.searchsorted(hop, hop, "right")
    narrow = hop_stop - hop_first < _FEWEST_POINTS / 2
    lowest, highest = np.where(narrow, 0, hop_first), np.where(narrow, count, hop_stop)
    first = np.maximum(np.minimum(np.arange(count) - reach, highest - 2 * reach - 1), lowest)
    stop = np.minimum(first + 2 * reach + 1, highest)
    x, y = np.arange(count, dtype=float), points.db - points.db.mean()
    sums = np.cumsum(np.pad(np.array([used, used * x, used * y, used * x * x, used * x * y]), ((0, 0), (1, 0))), axis=1)
    n, *others = sums[:, stop] - sums[:, first]
    mean_x, mean_y, mean_xx, mean_xy = others / np.where(n > 0.5, n, np.nan)
    # A slope that rests on a few close points is not trusted far from them.
    slope = (mean_xy - mean_x * mean_y) / (
        mean_xx - mean_x**2 + ((stop - first) * (1 - n / (stop - first)) / 4) ** 2 + 1e-9
    )
    return mean_y + slope * (x - mean_x) + points.db.mean()
