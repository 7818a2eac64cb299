"""The noise floor of a sweep log, from a sample of its sweeps.

Time shows each bin's quiet level. A station that never switches off is part of that level, so frequency must show
how much of it can be noise. docs/sweep-logs.md gives the reasoning.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtri, gammainc, gammaincinv

DB = 10 / math.log(10)  # decibels in a natural logarithm of power


class Allowance(NamedTuple):
    """How far real noise strays from an even, steady floor."""

    slope_db_mhz: float  # the steepest that the floor changes with frequency
    uneven_db: float  # a quiet level this far above that floor is still noise
    band_db: float  # a band's noise wanders this far from its quiet level,
    bin_db: float  # and a single bin's this far


# Below 30 MHz the floor is the antenna's, and changes with frequency and by the hour. Above, it is the receiver's.
_SHORTWAVE_HZ = 30e6
_SHORTWAVE = Allowance(slope_db_mhz=1.5, uneven_db=4.0, band_db=2.5, bin_db=4.5)
_ABOVE = Allowance(slope_db_mhz=0.15, uneven_db=2.2, band_db=1.2, bin_db=3.0)

_WIDEST_SIGNAL_HZ = 200e6  # a raised stretch wider than this is the receiver's own doing
_MOST_HUMP_DB = 4.0  # that the floor may stand above the quietest place within such a width
_PATCH_HZ = 100e3  # the narrowest gap between stations that counts as a view of the floor
_PATCH_VALUES = 16  # the fewest in a patch, for its level to be good to 2 dB
_NOTCH_SHARE = 0.03  # lone dips are the receiver's notches, unless this share of the log is as low
_EDGE_SHARE = 0.15  # at each end of a hop, where the receiver's filter droops
_DRIFT_STEP_DB = 0.5  # the floor drifts by less than this from sweep to sweep; a signal switches on at once
_MOST_DRIFT_DB = 8.0
_DRIFT_BINS = 128
_FEWEST_VALUES = 8


@dataclass(frozen=True, eq=False)
class Floor:
    """The arrays are (bins,), and the levels linear."""

    noise: np.ndarray  # what each bin holds when empty; NaN where nothing shows it
    quiet: np.ndarray  # what it holds at its quietest, steady signals included
    even: np.ndarray  # the level of the quiet places around it
    averages: float  # how many independent powers each value of the log is the mean of
    sweeps: int  # that it was learnt from
    shortwave: np.ndarray  # bool
    drift: "Drift"

    def allowance(self, bins: np.ndarray | slice) -> Allowance:
        return _allowance(self.shortwave[bins])


@dataclass(frozen=True, eq=False)
class Drift:
    """Measures how far all floors have moved together, from the quietest bins."""

    bins: np.ndarray
    levels: np.ndarray
    averages: float
    ceiling: float = math.inf

    def measured(self, power: np.ndarray) -> np.ndarray:
        """(sweeps,) as a ratio. What chance could explain is taken off."""
        if len(self.bins) < _FEWEST_VALUES:
            return np.ones(len(power), np.float32)
        ratio, count = _quantile(power[:, self.bins] / self.levels, 0.25)
        moved = np.log(ratio / _gamma(self.averages, 0.25))
        chance = 6 / np.sqrt(self.averages * np.maximum(count, 1))  # three standard errors of a lower quartile
        moved = np.where(count >= _FEWEST_VALUES, moved - np.clip(moved, -chance, chance), 0)
        return np.exp(moved, dtype=np.float32)


def learn_floor(power: np.ndarray, bins_hz: np.ndarray, bin_hz: float, hops: np.ndarray, stated: float | None) -> Floor:
    """`power` is (sweeps, bins), in the order of time. `stated` is the noise in a bin, if the user knows it."""
    averages = _averages(power)
    drift, moved = _learn_drift(power, averages)
    quiet, count = _quiet_levels(power / moved[:, np.newaxis], averages)
    sweeps = max(int(np.median(count[count > 0])), 1) if count.any() else 1
    shortwave = bins_hz < _SHORTWAVE_HZ
    allowed = _allowance(shortwave)

    droop, inner = _droop(quiet, hops, averages * sweeps)
    patch_bins = math.ceil(max(_PATCH_VALUES / (averages * sweeps), min(_PATCH_HZ / bin_hz, len(quiet) / 16), 1))
    patches, patch_of = _patches(quiet / droop, inner, patch_bins, averages * sweeps)
    if stated is None:
        patches_hz = np.bincount(patch_of, bins_hz) / np.bincount(patch_of)
        # The lowest of several noisy levels is too low.
        bias_db = 2 * DB / math.sqrt(averages * sweeps * patch_bins) * min(math.sqrt(math.log(len(patches))), 1.8)
        even = _envelope(patches, patches_hz, bins_hz) * linear(bias_db) * droop
    else:
        even = np.full(len(quiet), stated)
    # With few unaveraged sweeps, a bin's own level is mostly chance, and its neighbours know better.
    trust = 1 / (1 + DB**2 / (averages * sweeps))
    around = np.fmax(patches[patch_of] * droop, even)
    own = np.where(np.isnan(quiet), even, around * (quiet / around) ** trust)
    noise = np.minimum(own, even * linear(allowed.uneven_db))
    if stated is None and count.sum() < _FEWEST_VALUES:
        noise[:] = np.nan
    return Floor(noise.astype(np.float32), quiet, even, averages, sweeps, shortwave, drift)


def linear(level_db: np.ndarray | float) -> np.ndarray:
    return np.exp(np.asarray(level_db) / DB)


def _allowance(shortwave: np.ndarray) -> Allowance:
    return Allowance._make(np.where(shortwave, below, above) for below, above in zip(_SHORTWAVE, _ABOVE, strict=True))


def _gamma(averages: float, share: float) -> float:
    """The level, as a multiple of the mean, that this share of noise stays under."""
    return float(gammaincinv(averages, share) / averages)


def _quantile(values: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Of each row, without its NaNs, and how many values that leaves. numpy's own takes the rows one at a time."""
    ordered, count = np.sort(values), np.count_nonzero(values == values, axis=1)
    return ordered[np.arange(len(values)), (share * (count - 1) + 0.5).astype(int).clip(0)], count


def _averages(power: np.ndarray) -> float:
    """From the scatter between neighbours, in time or in frequency, whichever signals disturb less."""
    levels = np.log(power[: max(8, (1 << 18) // power.shape[1]), : 1 << 15])
    # A steady carrier scatters less than noise, so only the quieter half of the bins counts, where time shows which.
    usual, _ = _quantile(levels.T, 0.5)
    counts = ~(usual > _quantile(usual[np.newaxis], 0.5)[0]) | (len(levels) < 8)
    steps = [np.diff(levels[:, counts], axis=0), (levels[:, 2:] - levels[:, :-2])[:, counts[2:] & counts[:-2]]]
    steps = [np.abs(step[np.isfinite(step)]) for step in steps]
    candidates = np.geomspace(1, 1e5, 60)
    scatter = np.log(fdtri(2 * candidates, 2 * candidates, 0.75))
    medians = [np.median(step) for step in steps if len(step) >= 4]
    found = float(np.interp(-min(medians), -scatter, candidates)) if medians else 1.0
    return 1.0 if found < 1.5 else found


def _quiet_levels(power: np.ndarray, averages: float) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's mean while no signal comes and goes in it, and how many sweeps have a value there."""
    by_bin = np.ascontiguousarray(power.T)
    lowest, count = _quantile(by_bin, 0.1)
    shares = np.maximum(0.1, 1 / (np.arange(len(power) + 1) + 2))
    level = lowest / (gammaincinv(averages, shares) / averages)[count]
    reach = max(_gamma(averages, 0.95), float(linear(0.7)))
    kept_mean = gammainc(averages + 1, averages * reach) / gammainc(averages, averages * reach)
    filled = np.nan_to_num(by_bin)
    for _ in range(4):
        kept = by_bin <= np.maximum(level * reach, lowest).astype(np.float32)[:, np.newaxis]
        level = np.einsum("ij,ij->i", filled, kept) / np.maximum(np.count_nonzero(kept, axis=1), 1) / kept_mean
    return np.where(count > 0, np.where(count > 1, level, lowest), np.nan), count


def _learn_drift(power: np.ndarray, averages: float) -> tuple[Drift, np.ndarray]:
    """Also each sweep's move, as a ratio to the log's quieter times."""
    few = np.linspace(0, power.shape[1] - 1, min(power.shape[1], 2 * _DRIFT_BINS)).astype(int)
    levels, _ = _quiet_levels(power[:, few], averages)
    usable = (
        np.flatnonzero(levels <= np.median(levels[np.isfinite(levels)]) * 2) if np.isfinite(levels).any() else few[:0]
    )
    usable = usable[:: math.ceil(len(usable) / _DRIFT_BINS) or 1] if len(power) >= 4 else usable[:0]
    drift = Drift(few[usable], levels[usable].astype(np.float32), averages)
    moved = drift.measured(power)
    usual = np.quantile(moved, 0.1, method="higher")
    moved /= usual
    # The floor is followed up to the highest level that it has reached by small steps.
    moved_db = DB * np.log(moved)
    small = np.abs(np.diff(moved_db)) < _DRIFT_STEP_DB
    steady_db = moved_db[np.append(small, True) & np.append(True, small)]
    ladder_db = np.sort(np.append(steady_db[steady_db > 0], 0))
    top_db = ladder_db[np.argmax(np.diff(ladder_db, append=math.inf) > 2 * _DRIFT_STEP_DB)]
    ceiling = float(linear(min(top_db + _DRIFT_STEP_DB, _MOST_DRIFT_DB)))
    return Drift(drift.bins, drift.levels * usual, averages, ceiling), np.minimum(moved, ceiling)


def _droop(quiet: np.ndarray, hops: np.ndarray, values: float) -> tuple[np.ndarray, np.ndarray]:
    """The fall towards the edges that the hops have in common, and which bins are clear of those edges."""
    widths = np.bincount(hops)
    place = np.arange(len(hops)) - (np.cumsum(widths) - widths)[hops]
    margin = np.where(widths >= 16, np.ceil(_EDGE_SHARE * widths), 0)[hops]
    inner = (place >= margin) & (place < widths[hops] - margin)
    droop, width = np.ones(len(hops)), int(np.median(widths))
    alike = widths[hops] == width
    if width >= 16 and np.count_nonzero(widths == width) >= 4 and values >= 4 * _PATCH_VALUES:
        rows = quiet[alike].reshape(-1, width)
        shape, _ = _quantile((rows / _quantile(rows[:, inner[alike][:width]], 0.25)[0][:, np.newaxis]).T, 0.5)
        droop[alike] = np.fmin(shape, 1.0)[place[alike]]
    return np.where(inner, 1.0, droop), inner


def _patches(quiet: np.ndarray, inner: np.ndarray, bins: int, values: float) -> tuple[np.ndarray, np.ndarray]:
    """The middle level of each run of so many inner bins, and the patch that each bin lies in or beside."""
    usable = inner & np.isfinite(quiet)
    count = max(int(usable.sum()) // bins, 1)
    rows = np.pad(quiet[usable], (0, bins), constant_values=np.nan)[: count * bins].reshape(count, bins)
    patch_of = ((np.cumsum(usable) - 1) // bins).clip(0, count - 1)
    return _quantile(rows, 0.5 - 1e-6)[0] / _gamma(values, 0.5), patch_of


def _envelope(patches: np.ndarray, patches_hz: np.ndarray, bins_hz: np.ndarray) -> np.ndarray:
    """The highest floor that passes under every patch, rising no faster and no further than a real one does."""
    level_db = DB * np.log(patches)
    if len(level_db) >= 16:
        beside_db = np.pad(level_db, 2, "reflect")
        filled_db = np.minimum(np.maximum(beside_db[:-4], beside_db[1:-3]), np.maximum(beside_db[3:-1], beside_db[4:]))
        level_db = np.maximum(level_db, np.minimum(filled_db, np.quantile(level_db, _NOTCH_SHARE, method="higher")))
    slopes_db_hz = _allowance(patches_hz < _SHORTWAVE_HZ).slope_db_mhz / 1e6
    climb_db = np.cumsum(np.diff(patches_hz, prepend=patches_hz[0]) * slopes_db_hz)
    from_below_db = np.fmin.accumulate(level_db - climb_db) + climb_db
    from_above_db = np.fmin.accumulate((level_db + climb_db)[::-1])[::-1] - climb_db
    gentle_db = np.fmin(from_below_db, from_above_db)
    # An opening takes away whatever is narrower than its window, and keeps the steps between a tuner's ranges.
    first, end = (np.searchsorted(patches_hz, patches_hz + side * _WIDEST_SIGNAL_HZ / 2) for side in (-1, 1))
    wide_db = over_ranges(np.fmax, over_ranges(np.fmin, level_db, first, end), first, end)
    hump_db = np.where(patches_hz < _SHORTWAVE_HZ, math.inf, _MOST_HUMP_DB)
    return linear(np.interp(bins_hz, patches_hz, np.clip(gentle_db, wide_db, wide_db + hump_db)))


def over_ranges(function: np.ufunc, values: np.ndarray, first: np.ndarray, end: np.ndarray) -> np.ndarray:
    """`function` over each `first:end` of the last axis. The ranges may overlap, and none is empty."""
    if end.max() == values.shape[-1]:
        values = np.concatenate([values, values[..., -1:]], axis=-1)
    return function.reduceat(values[..., : end.max() + 1], np.stack([first, end], axis=1).ravel(), axis=-1)[..., ::2]
