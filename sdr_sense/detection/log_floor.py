"""The noise floor of a sweep log, from a sample of its sweeps.

Time shows each bin's quiet level. A station that never switches off is part of that level, so frequency must show
how much of it can be noise. docs/sweep-logs.md gives the reasoning.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sdr_sense.detection.log_levels import (
    DB,
    FEWEST_VALUES,
    Drift,
    count_averages,
    learn_drift,
    linear,
    noise_quantile,
    quiet_levels,
    row_quantile,
)


class Allowance(NamedTuple):
    """How far real noise strays from an even, steady floor."""

    slope_db_mhz: float  # the steepest that the floor changes with frequency
    uneven_db: float  # a quiet level this far above that floor is still noise
    band_db: float  # a band's noise wanders this far from its quiet level,
    bin_db: float  # and a single bin's this far


# Below 30 MHz the floor is the antenna's, and changes with frequency and by the hour. Above, it is the receiver's.
_SHORTWAVE_HZ = 30e6
_SHORTWAVE = Allowance(slope_db_mhz=1.5, uneven_db=4.0, band_db=2.5, bin_db=4.5)
_ABOVE = Allowance(slope_db_mhz=0.15, uneven_db=2.0, band_db=1.2, bin_db=3.0)

_WIDEST_SIGNAL_HZ = 200e6  # a raised stretch wider than this is the receiver's own doing
_MOST_HUMP_DB = 4.0  # that the floor may stand above the quietest place within such a width
_PATCH_HZ = 100e3  # the narrowest gap between stations that counts as a view of the floor
_PATCH_VALUES = (16, 1024)  # make a patch's level good to 2 dB, and to a quarter of one
_NOTCH_SHARE = 0.03  # lone dips are the receiver's notches, unless this share of the log is as low
_EDGE_SHARE, _EDGE_HZ = 0.2, 4e6  # at each end of a hop the receiver's filter may droop,
_MOST_DROOP_DB = 8.0  # by this much at the very edge


@dataclass(frozen=True, eq=False)
class Floor:
    """The arrays are (bins,), and the levels linear."""

    noise: np.ndarray  # what each bin holds when empty; NaN where nothing shows it
    quiet: np.ndarray  # what it holds at its quietest, steady signals included
    even: np.ndarray  # the level of the quiet places around it
    averages: float  # how many independent powers each value of the log is the mean of
    sweeps: int  # that it was learnt from
    shortwave: np.ndarray  # bool
    drift: Drift

    def allowance(self, bins: np.ndarray | slice) -> Allowance:
        return _allowance(self.shortwave[bins])


def learn_floor(power: np.ndarray, bins_hz: np.ndarray, bin_hz: float, hops: np.ndarray, stated: float | None) -> Floor:
    """`power` is (sweeps, bins), in the order of time. `stated` is the noise in a bin, if the user knows it."""
    averages = count_averages(power)
    drift = learn_drift(power, averages)
    moved = drift.measured(power)
    calm = moved <= max(drift.ceiling, moved.min())  # in the other sweeps a signal covers nearly everything
    power = power[calm] / moved[calm, np.newaxis]
    quiet = quiet_levels(power, averages)
    counts = np.count_nonzero(power == power, axis=0)
    sweeps = int(np.median(counts[counts > 0])) if counts.any() else 1
    values, shortwave = averages * sweeps, bins_hz < _SHORTWAVE_HZ

    most_droop, droop = _droop(quiet, hops, bin_hz, values)
    patch_bins = _patch_bins(len(quiet), bin_hz, values)
    if stated is None:
        patches = _patches(quiet / most_droop, patch_bins, values)
        patches_hz = bins_hz[patch_bins // 2 :: patch_bins][: len(patches)]
        # The lowest of several noisy levels is too low.
        bias_db = DB * math.sqrt(min(math.log(len(patches)), 3) / (values * patch_bins))
        even = _envelope(patches, patches_hz, bins_hz) * linear(bias_db) * droop
    else:
        even = np.full(len(quiet), stated)
    # With few unaveraged sweeps, a bin's own level is mostly chance, and its neighbours know better.
    around = _patches(quiet / droop, patch_bins, values).take(np.arange(len(quiet)) // patch_bins, mode="clip") * droop
    around = np.fmax(around, np.fmin(even, around * math.exp(3 / math.sqrt(values * patch_bins))))
    doubt = math.exp(5 / math.sqrt(values))
    own = np.fmin(np.fmax(around, quiet / doubt), quiet * doubt)
    noise = np.minimum(own, even * linear(_allowance(shortwave).uneven_db))
    if stated is None and counts.sum() < FEWEST_VALUES:
        noise[:] = np.nan
    return Floor(noise.astype(np.float32), quiet, even, averages, sweeps, shortwave, drift)


def _allowance(shortwave: np.ndarray) -> Allowance:
    return Allowance._make(np.where(shortwave, below, above) for below, above in zip(_SHORTWAVE, _ABOVE, strict=True))


def _droop(quiet: np.ndarray, hops: np.ndarray, bin_hz: float, values: float) -> tuple[np.ndarray, np.ndarray]:
    """The most that each bin may have lost at the edge of its hop, and the loss that the hops have in common."""
    widths = np.bincount(hops)
    place = np.arange(len(hops)) - (np.cumsum(widths) - widths)[hops]
    inward = np.minimum(place, widths[hops] - 1 - place) / np.minimum(_EDGE_SHARE * widths[hops], _EDGE_HZ / bin_hz)
    most = linear(-_MOST_DROOP_DB * np.maximum(1 - inward, 0) ** 2 * (widths >= 16)[hops])
    common, width = np.ones(len(hops)), int(np.median(widths))
    if width >= 16 and np.count_nonzero(widths == width) >= 4 and values >= 64:
        alike = widths[hops] == width
        rows = quiet[alike].reshape(-1, width)
        middles, _ = row_quantile(rows[:, width // 4 : -(width // 4)], 0.25)
        common[alike] = row_quantile((rows / middles[:, np.newaxis]).T, 0.5)[0][place[alike]]
    return most, np.fmax(np.fmin(common, 1.0), most)


def _patch_bins(bins: int, bin_hz: float, values: float) -> int:
    """Wide enough for a steady level, and narrow enough for the gaps between stations to show."""
    fewest, ample = (wanted / values for wanted in _PATCH_VALUES)
    preferred = min(max(_PATCH_HZ / bin_hz, min(ample, 10 * _PATCH_HZ / bin_hz)), bins / 16)
    return min(max(math.ceil(fewest), int(preferred), 1), bins)


def _patches(levels: np.ndarray, bins: int, values: float) -> np.ndarray:
    """The middle level of each run of so many bins, as the mean of noise that has `values` behind each bin."""
    rows = levels[: len(levels) // bins * bins].reshape(-1, bins)
    return row_quantile(rows, 0.5)[0] / noise_quantile(values, math.ceil(bins / 2) / (bins + 1))


def _envelope(patches: np.ndarray, patches_hz: np.ndarray, bins_hz: np.ndarray) -> np.ndarray:
    """The highest floor that passes under every patch, rising no faster and no further than a real one does."""
    level_db = _without_notches(DB * np.log(patches))
    slopes_db_hz = _allowance(patches_hz < _SHORTWAVE_HZ).slope_db_mhz / 1e6
    climb_db = np.cumsum(np.diff(patches_hz, prepend=patches_hz[0]) * slopes_db_hz)
    from_below_db = np.fmin.accumulate(level_db - climb_db) + climb_db
    from_above_db = np.fmin.accumulate((level_db + climb_db)[::-1])[::-1] - climb_db
    gentle_db = np.fmin(from_below_db, from_above_db)
    # An opening takes away whatever is narrower than its window, and keeps the steps between a tuner's ranges.
    half_hz = _WIDEST_SIGNAL_HZ / 2
    whole_hz = np.clip(patches_hz, patches_hz[0] + half_hz, max(patches_hz[-1] - half_hz, patches_hz[0] + half_hz))
    wide_db = level_db
    for function, centers_hz in ((np.fmin, whole_hz), (np.fmax, patches_hz)):
        first, end = (np.searchsorted(patches_hz, centers_hz + side * (half_hz + 1)) for side in (-1, 1))
        wide_db = over_ranges(function, wide_db, first, end)
    hump_db = np.where(patches_hz < _SHORTWAVE_HZ, math.inf, _MOST_HUMP_DB)
    return linear(np.interp(bins_hz, patches_hz, np.clip(gentle_db, wide_db, wide_db + hump_db)))


def _without_notches(level_db: np.ndarray) -> np.ndarray:
    """Fill the dips that are one or two patches wide, as far as the lowest level that is common."""
    if len(level_db) < 16:
        return level_db
    beside_db = np.pad(level_db, 2, "reflect")
    filled_db = np.minimum(np.maximum(beside_db[:-4], beside_db[1:-3]), np.maximum(beside_db[3:-1], beside_db[4:]))
    common_db, _ = row_quantile(level_db[np.newaxis], _NOTCH_SHARE + 1 / len(level_db))
    return np.fmax(level_db, np.minimum(filled_db, common_db))


def over_ranges(function: np.ufunc, values: np.ndarray, first: np.ndarray, end: np.ndarray) -> np.ndarray:
    """`function` over each `first:end` of the last axis. The ranges may overlap, and none is empty."""
    if end.max() == values.shape[-1]:
        values = np.concatenate([values, values[..., -1:]], axis=-1)
    return function.reduceat(values[..., : end.max() + 1], np.stack([first, end], axis=1).ravel(), axis=-1)[..., ::2]
