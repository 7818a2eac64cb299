"""Which part of a recording's quiet spectrum is the receiver's, and which is signals that never stop.

A receiver's filters are symmetric about DC and fall away at the edges, and between them its noise changes gently.
Anything with a steep side is on the air. The work is done in dB, on a grid of at most 256 points.
"""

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
_SIGNAL_DB = 1.5  # a hump this far above that slope is a signal
_STOP_BAND_DB = 38.0  # noise this far below the middle of a recording was filtered away
_BLIND_DB = 15.0  # further down a filter's skirt, leakage and aliases outweigh the air
_WEAK_LINE_DB = 3.0  # every receiver has lines this weak, and a hump this high around DC
_FOREST, _FOREST_LINE_DB = 12, 9.0  # so many weak lines mean a noisy clock or computer, whose lines get this high
_DC_LEAK = np.array([0.001, 0.01, 1 / 6, 2 / 3, 1 / 6, 0.01, 0.001])  # Hann's spread, and room for DC to wander


class Quiet(NamedTuple):
    power: np.ndarray  # (bins,) with every signal that pauses left out
    spread: float  # the variance of one of those, as a share of its square
    dc_power: float


def fit_baseline(quiet: Quiet, may_be_filtered: bool, stated: float | None) -> tuple[Passband, float]:
    """The passband, and the noise in one bin at its middle. A level up to `stated` is noise, whatever its shape."""
    bins = len(quiet.power)
    dc_power = np.zeros(bins)
    dc_power[bins // 2 - 3 : bins // 2 + 4] = quiet.dc_power * _DC_LEAK
    dc = dc_power > quiet.power / 10
    fine_db, sigma_db = to_db(quiet.power), 4.34 * np.sqrt(quiet.spread)
    fine_db[dc] = np.interp(np.flatnonzero(dc), np.flatnonzero(~dc), fine_db[~dc])
    group = max(bins // _POINTS, 1)
    coarse_db = np.median(np.roll(fine_db, group // 2).reshape(-1, group), axis=1)
    coarse_sigma_db = sigma_db * min(1, np.sqrt(3 / group))

    skirt_db, inner = _skirt(coarse_db, coarse_sigma_db, may_be_filtered)
    level_db = coarse_db - skirt_db
    noise = ~_steady_signals(level_db, inner, _SIGNAL_DB + 2 * coarse_sigma_db - skirt_db / 2)
    if stated:
        noise |= level_db < to_db(stated) + 1
    places = np.arange(len(noise))
    smooth_db = np.interp(places, places[noise], _running_median(level_db[noise], len(noise) // 8))

    def refine(values: np.ndarray) -> np.ndarray:
        return np.interp(np.arange(bins) / group, places, values)

    base_db = refine(smooth_db + skirt_db)
    excess_db = fine_db - base_db
    absorbed_db = np.clip(excess_db, refine(skirt_db), _allowance(excess_db, sigma_db) - refine(skirt_db) / 2)
    noise_power = from_db(base_db + absorbed_db)
    floor = float(from_db(np.median(smooth_db[offsets(len(noise)) < 0.25])))

    spikes = np.where(refine(skirt_db) < -_BLIND_DB, np.inf, 1.0)
    dc &= quiet.power > 1.1 * noise_power
    spikes[dc] = 1 + np.minimum(dc_power, 2 * quiet.power)[dc] / noise_power[dc]
    error = _misfit((level_db - smooth_db)[noise & inner], coarse_sigma_db)
    return Passband(noise_power / floor, spikes, error), floor


def _running_median(values: np.ndarray, reach: int) -> np.ndarray:
    """It follows slopes and steps, and passes under anything narrower than `reach`."""
    return np.median(sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1), axis=1)


def _skirt(level_db: np.ndarray, sigma_db: float, may_be_filtered: bool) -> tuple[np.ndarray, np.ndarray]:
    """The fall of the filter, and the points inside it.

    It begins at the outermost level stretch that both sides share, since noise beside a wide signal is level.
    """
    half = len(level_db) // 2
    outward_db = _running_median(np.minimum(np.append(level_db[half:], level_db[0]), level_db[half::-1]), half // 32)
    middle_db = outward_db[half // 5 : 2 * half // 5 + 1].min()
    # Eight bits cannot hold a stop band that deep, so there it is noise beside a strong signal.
    stopped = np.flatnonzero((outward_db < middle_db - _STOP_BAND_DB) & may_be_filtered)
    end = int(stopped.min(initial=half + 1))
    edge = min(int(USABLE_SHARE * end), end - 4)
    windows = sliding_window_view(outward_db[:end], max(half // 10, 2) + 1)
    level = np.flatnonzero(windows[:, 0] - windows.min(axis=1) < 0.7 + sigma_db)
    # Aliasing levels off the last few dB of any filter.
    level = level[(level <= edge) | (outward_db[level] < outward_db[: edge + 1].min() - _SHELF_DB)]
    edge = level[-1] if len(level) and level[-1] > 0.55 * end else edge
    fall_db = np.zeros(half + 1)
    fall_db[edge:] = np.minimum.accumulate(outward_db[edge:]) - outward_db[edge]
    fall_db *= fall_db[-1] < -0.5 - 2 * sigma_db
    outward = np.abs(np.arange(-half, half))
    return fall_db[outward], outward <= edge


def _steady_signals(level_db: np.ndarray, inner: np.ndarray, least_db: np.ndarray) -> np.ndarray:
    """Where the spectrum rises steeply, and from there on until it is back down at the foot of that rise."""
    count = len(level_db)
    place = np.linspace(-1, 1, count)
    steepest_db = _GENTLE_DB / 2 * place + _CURVE_DB * place**3
    climb_db = np.abs(steepest_db[:, None] - steepest_db[inner])
    envelope_db = (_running_median(level_db, 1)[inner] + climb_db).min(axis=1)
    signal = np.zeros(count, bool)
    for seed in np.flatnonzero(level_db > envelope_db + least_db):
        if not signal[seed]:
            down = np.flatnonzero(level_db < envelope_db[seed] + least_db[seed] / 2)
            first, stop = down[down < seed].max(initial=-1) + 1, down[down > seed].min(initial=count)
            foot = min((stop - first) // 3, count // 64) + 1
            signal[max(first - foot, 0) : stop + foot] = True
    signal[np.flatnonzero(inner)[level_db[inner].argmin()]] = False
    return signal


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
    near_dc = offsets(len(excess_db)) < 0.04
    hump_db = np.minimum(excess_db, mirrored(excess_db))[near_dc] + sigma_db / 2
    if 2 * sigma_db / np.sqrt(near_dc.sum() / 4) + 0.1 < hump_db.mean() < _SIGNAL_DB:
        allowance_db[near_dc] = np.maximum(allowance_db[near_dc], np.minimum(hump_db + sigma_db, _WEAK_LINE_DB))
    return allowance_db


def _misfit(residual_db: np.ndarray, sigma_db: float) -> float:
    """The variance of the ripple that the smooth shape misses. A few weak signals among it make no difference."""
    size = max(len(residual_db) // 32, 1)
    blocks_db = residual_db[: len(residual_db) // size * size].reshape(-1, size).mean(axis=1)
    ripple_db = max(float(np.quantile(blocks_db, 0.8)), 0) / 0.6
    chance_db = sigma_db * min(1, np.sqrt(2 / size))
    return (max(ripple_db**2 - 3 * chance_db**2, 0) + sigma_db**2 / 20) / 4.34**2
