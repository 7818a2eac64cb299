"""Which part of a recording's quiet spectrum is the receiver's, and which is signals that never stop.

A receiver's filters are symmetric about DC and fall away at the edges, and between them its noise changes gently.
Anything with a steep side is on the air. The work is done in dB, on a grid of at most 256 points.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sdr_sense.capture import USABLE_SHARE
from sdr_sense.detection.chance import from_db, to_db
from sdr_sense.detection.passband import Passband, mirrored, offsets

_POINTS = 256
_GENTLE_DB = 10.0  # the steepest slope in the middle of a passband, over the whole sample rate
_CURVE_DB = 5.0  # and how much more it may bend, up or down, by the edges
_SHELF_DB = 8.0  # a level stretch this far down at the edges is noise beside a signal, not the filter's foot
_CLIFF_DB = 2.0  # a fall this great within 2% of the sample rate is the side of a signal
_SOFT_FALL_DB = 10.0  # the most that an analogue filter loses within the usable share
_STEP_DB = 0.4  # no passband steps by this much
_SIGNAL_DB = 1.5  # a hump this far above that slope is a signal
_EVEN_SHARE = 0.35  # of a capture, for its floor to count as even
_STOP_BAND_DB = 38.0  # noise this far below the middle of a recording was filtered away
_LEVEL_STOP_BAND_DB = 50.0  # or this far, if it is as level as noise
_BLIND_DB = 15.0  # further down a filter's skirt, leakage and aliases outweigh the air
_WEAK_LINE_DB = 3.0  # every receiver has lines this weak
_FOREST, _FOREST_LINE_DB = 12, 9.0  # so many weak lines mean a noisy clock or computer, whose lines get this high
_MOST_DC_DB = 25.0  # over the noise of the whole capture; a stronger constant part is a carrier at the centre
_DC_LEAK = np.array([0.001, 0.01, 1 / 6, 2 / 3, 1 / 6, 0.01, 0.001])  # Hann's spread, and room for DC to wander


class Quiet(NamedTuple):
    power: np.ndarray  # (bins,) with every signal that pauses left out
    spread: float  # the variance of one of those, as a share of its square
    dc_power: float
    rounding: float  # what rounding to whole numbers leaves in one bin; 0 for floats


@dataclass(frozen=True, eq=False)
class _RecordedPassband(Passband):
    """It knows where the steady signals are, so a narrow gap between them is enough to read the floor from."""

    vacant: np.ndarray  # (bins,) bool

    @cached_property
    def blocks(self) -> np.ndarray:
        blocks = Passband(self.shape, np.where(self.vacant, self.spikes, np.inf), self.error).blocks
        return blocks if self.vacant[blocks].all() else Passband(self.shape, self.spikes, self.error).blocks


def fit_baseline(quiet: Quiet, stated: float | None) -> tuple[Passband, float]:
    """The passband, and the noise in one bin at its middle. A level up to `stated` is noise, whatever its shape."""
    bins = len(quiet.power)
    dc_power = np.zeros(bins)
    if quiet.dc_power < from_db(_MOST_DC_DB) * np.median(quiet.power[offsets(bins) < 0.25]) * bins:
        dc_power[bins // 2 - 3 : bins // 2 + 4] = quiet.dc_power * _DC_LEAK
    dc = dc_power > quiet.power / 10
    fine_db, sigma_db = to_db(quiet.power), 4.34 * np.sqrt(quiet.spread)
    fine_db[dc] = np.interp(np.flatnonzero(dc), np.flatnonzero(~dc), fine_db[~dc])
    group = max(bins // _POINTS, 1)
    coarse_db = np.median(np.roll(fine_db, group // 2).reshape(-1, group), axis=1)
    coarse_sigma_db = sigma_db * min(1, np.sqrt(3 / group))

    skirt_db, inner = _skirt(coarse_db, coarse_sigma_db, to_db(quiet.rounding))
    level_db = coarse_db - skirt_db
    noise = ~_steady_signals(level_db, inner, _SIGNAL_DB + 2 * coarse_sigma_db - skirt_db / 2)
    noise &= ~_weak_plateaus(level_db, noise & inner, coarse_sigma_db)
    if stated:
        noise |= level_db < to_db(stated) + 1
    places = np.arange(len(noise))
    smooth_db = np.interp(places, places[noise], _running_median(level_db[noise], len(noise) // 8))

    def refine(values: np.ndarray) -> np.ndarray:
        return np.interp(np.arange(bins) / group, places, values)

    base_db = refine(smooth_db + skirt_db)
    excess_db = fine_db - base_db
    allowance_db = _allowance(excess_db, sigma_db)
    absorbed_db = np.clip(excess_db, refine(skirt_db), allowance_db - refine(skirt_db) / 2)
    noise_power = from_db(base_db + absorbed_db)
    floor = float(from_db(np.median(smooth_db[offsets(len(noise)) < 0.25])))

    spikes = np.where(refine(skirt_db) < -_BLIND_DB, np.inf, 1.0)
    dc &= quiet.power > 1.1 * noise_power
    spikes[dc] = 1 + np.minimum(dc_power, 2 * quiet.power)[dc] / noise_power[dc]
    error = _misfit((level_db - smooth_db)[noise & inner], coarse_sigma_db)
    return _RecordedPassband(noise_power / floor, spikes, error, refine(noise) == 1), floor


def _running_median(values: np.ndarray, reach: int) -> np.ndarray:
    """It follows slopes and steps, and passes under anything narrower than `reach`."""
    return np.median(sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1), axis=1)


def _opening(values: np.ndarray, reach: int) -> np.ndarray:
    """The highest curve under `values` that has no peak narrower than twice `reach`."""
    lowest = sliding_window_view(np.pad(values, 2 * reach, constant_values=np.inf), 2 * reach + 1).min(axis=1)
    return sliding_window_view(lowest, 2 * reach + 1).max(axis=1)


def _skirt(level_db: np.ndarray, sigma_db: float, rounding_db: float) -> tuple[np.ndarray, np.ndarray]:
    """The fall of the filter, and the points inside it.

    It begins at the outermost level stretch that both sides share, since noise beside a wide signal is level.
    """
    half = len(level_db) // 2
    outward_db = _running_median(np.minimum(np.append(level_db[half:], level_db[0]), level_db[half::-1]), half // 32)
    middle_db = outward_db[half // 5 : 2 * half // 5 + 1].min()
    end = _stop_band(outward_db, middle_db, sigma_db, rounding_db)
    edge = min(int(USABLE_SHARE * end), end - 4)
    windows = sliding_window_view(outward_db[:end], max(half // 10, 2) + 1)
    level = np.flatnonzero(windows[:, 0] - windows.min(axis=1) < 0.7 + sigma_db)
    # Aliasing levels off the last few dB of any filter, but not at the foot of a cliff.
    cliff = outward_db[np.maximum(level - half // 32 - 2, 0)] - outward_db[level] > _CLIFF_DB + 2 * sigma_db
    deep = outward_db[level] < outward_db[: edge + 1].min() - _SHELF_DB
    level = level[(level <= edge) | deep | np.logical_or.accumulate(cliff & (level > edge))]
    # An analogue filter begins to fall sooner, and falls less, than the flanks of a station that fills the capture.
    flat_share = 0.4 if outward_db[edge] > middle_db - _SOFT_FALL_DB else 0.55
    edge = level[-1] if len(level) and level[-1] > flat_share * end else edge
    fall_db = np.zeros(half + 1)
    fall_db[edge:] = np.minimum.accumulate(outward_db[edge:]) - outward_db[edge]
    fall_db *= fall_db[-1] < -0.5 - 2 * sigma_db
    outward = np.abs(np.arange(-half, half))
    return fall_db[outward], outward <= edge


def _stop_band(outward_db: np.ndarray, middle_db: float, sigma_db: float, rounding_db: float) -> int:
    """Where a filter has taken the noise away, or one past the end.

    A stop band ripples, or holds nothing but rounding. Noise beside a strong signal is level, and above that.
    """
    outer_db = outward_db[-max(len(outward_db) // 8, 3) :]
    depth_db = _LEVEL_STOP_BAND_DB if np.ptp(outer_db) < 1 + 2 * sigma_db else _STOP_BAND_DB
    stop_db = max(middle_db - depth_db, min(rounding_db + 1.5, middle_db - _BLIND_DB))
    return int(np.flatnonzero(outward_db < stop_db).min(initial=len(outward_db)))


def _steady_signals(level_db: np.ndarray, inner: np.ndarray, least_db: np.ndarray) -> np.ndarray:
    """Where the spectrum rises steeply, and from there on until it is back down at the foot of that rise."""
    count = len(level_db)
    place = np.linspace(-1, 1, count)
    steepest_db = _GENTLE_DB / 2 * place + _CURVE_DB * place**3
    climb_db = np.abs(steepest_db[:, None] - steepest_db[inner])
    envelope_db = (_running_median(level_db, 1)[inner] + climb_db).min(axis=1)
    # However gentle, a hump on an otherwise even floor is a signal too. A passband that ripples does so all over.
    smooth_db = _running_median(level_db, max(count // 64, 2))[inner]
    under_db = _opening(smooth_db, count // 4)
    if np.mean(smooth_db - under_db < least_db[inner] / 6) > _EVEN_SHARE:
        envelope_db[inner] = np.minimum(envelope_db[inner], under_db)
    signal = np.zeros(count, bool)
    for seed in np.flatnonzero(level_db > envelope_db + least_db):
        if not signal[seed]:
            down = np.flatnonzero(level_db < envelope_db[seed] + least_db[seed] / 2)
            first, stop = down[down < seed].max(initial=-1) + 1, down[down > seed].min(initial=count)
            foot = min((stop - first) // 3, count // 64) + 1
            signal[max(first - foot, 0) : stop + foot] = True
    signal[np.flatnonzero(inner)[level_db[inner].argmin()]] = False
    return signal


def _weak_plateaus(level_db: np.ndarray, noise: np.ndarray, sigma_db: float) -> np.ndarray:
    """Signals too low to count as steep and too wide for the running median: a sharp step up, and later one down."""
    side = max(len(level_db) // 32, 4)
    sides_db = np.median(sliding_window_view(np.where(noise, level_db, np.nan), side), axis=1)
    # Four stretches in a row, with a gap of two points for the step between the middle ones.
    count = max(len(sides_db) - 3 * side - 2, 0)
    stretches_db = [sides_db[first : first + count] for first in (0, side, 2 * side + 2, 3 * side + 2)]
    before_db, step_db, after_db = np.diff(stretches_db, axis=0)
    sharp = np.abs(step_db) > np.maximum(_STEP_DB + 2 * sigma_db, 3 * (np.abs(before_db) + np.abs(after_db)))
    ups, downs = (np.flatnonzero(sharp & (sign * step_db > 0)) + 2 * side for sign in (1, -1))
    plateau = np.zeros(len(level_db), bool)
    for up in ups[ups < downs.max(initial=0)]:
        plateau[up : downs[downs > up].min() + side] = True
    return plateau


def _peaks(excess_db: np.ndarray, sigma_db: float, reach: int, highest_db: float) -> np.ndarray:
    """The tops of lines that are lower than `highest_db`, and mostly gone `reach` bins away."""
    next_db, away_db = (np.array([np.roll(excess_db, step), np.roll(excess_db, -step)]) for step in (1, reach))
    narrow = (away_db.min(axis=0) < excess_db / 3) & (away_db.max(axis=0) < excess_db / 2 + 2 * sigma_db)
    return narrow & (excess_db >= next_db.max(axis=0)) & (excess_db > 3 * sigma_db + 0.1) & (excess_db < highest_db)


def _allowance(excess_db: np.ndarray, sigma_db: float) -> np.ndarray:
    """How much of each bin's excess over the smooth shape is the receiver's own: weak lines, and a hump at DC."""
    weak = _peaks(excess_db, sigma_db, 2, _WEAK_LINE_DB + 2 * sigma_db) & (excess_db > 5 * sigma_db + 0.5)
    reach, highest_db = (3, _FOREST_LINE_DB) if weak.sum() >= _FOREST else (2, _WEAK_LINE_DB)
    own = np.convolve(_peaks(excess_db, sigma_db, reach, highest_db), np.ones(2 * reach - 1), "same") > 0
    allowance_db = highest_db * own
    return np.maximum(allowance_db, _dc_hump(excess_db, sigma_db))


def _dc_hump(excess_db: np.ndarray, sigma_db: float) -> np.ndarray:
    """A receiver's extra noise around DC falls away on both sides, where a weak signal there is level."""
    apart, below = offsets(len(excess_db)), np.arange(len(excess_db)) < len(excess_db) / 2
    near, top = apart < 0.04, apart < 0.02
    hump_db = np.minimum(excess_db, mirrored(excess_db)) + sigma_db / 2
    peaked = hump_db[top].mean() > 1.6 * max(excess_db[near & ~top & side].mean() for side in (below, ~below))
    real = hump_db[near].mean() > 2 * sigma_db / np.sqrt(near.sum() / 4) + 0.1
    low = hump_db[top].mean() < _SIGNAL_DB
    return np.clip(hump_db + sigma_db, 0, _SIGNAL_DB) * (near & peaked & real & low)


def _misfit(residual_db: np.ndarray, sigma_db: float) -> float:
    """The variance of the ripple that the smooth shape misses. A few weak signals among it make no difference."""
    size = max(len(residual_db) // 32, 1)
    blocks_db = residual_db[: len(residual_db) // size * size].reshape(-1, size).mean(axis=1)
    ripple_db = max(float(np.quantile(blocks_db, 0.8)), 0) / 0.6
    chance_db = sigma_db * min(1, np.sqrt(2 / size))
    return (max(ripple_db**2 - 3 * chance_db**2, 0) + sigma_db**2 / 20) / 4.34**2
