"""What time shows of a sweep log: how noisy its values are, each bin's quiet level, and how the floor drifts.

`power` is always (sweeps, bins), linear, in the order of time, with NaN where a value is missing.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtri, gammainc, gammaincinv

DB = 10 / math.log(10)  # decibels in a natural logarithm of power
FEWEST_VALUES = 8  # that show a level

_DRIFT_STEP_DB = 0.5  # the floor drifts by less than this from sweep to sweep; a signal switches on at once
_MOST_DRIFT_DB = 8.0
_DRIFT_VALUES = 512  # independent ones in a sweep, for a step of that size to show
_DRIFT_BINS = 128
_QUARTILE_WORTH = 1 / 6  # a quartile of neighbours is as exact as the mean of this share of them
_QUARTILES = np.array([[0.25], [0.75]])
_NEIGHBOURS = 9


def linear(level_db: np.ndarray | float) -> np.ndarray:
    return np.exp(np.asarray(level_db) / DB)


def independent(bins: np.ndarray | int) -> np.ndarray:
    """What the mean of so many neighbours is worth. Under a Hann window their powers correlate by 4/9."""
    return np.square(bins) / (bins + 2 * (np.asarray(bins) - 1) * 4 / 9)


def noise_quantile(averages: float, share: np.ndarray | float) -> np.ndarray:
    """The level, as a multiple of the mean, that this share of noise stays under."""
    return gammaincinv(averages, share) / averages


def row_quantile(values: np.ndarray, share: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """Of each row, without its NaNs, and how many values that leaves. numpy's own takes the rows one at a time."""
    ordered, count = np.sort(values), np.count_nonzero(values == values, axis=1)
    return ordered[np.arange(len(values)), (share * count - 1e-6).astype(int)], count


def count_averages(power: np.ndarray) -> float:
    """How many independent powers a value is the mean of. A log's `samples` cannot tell: each tool counts its own.

    It shows in the scatter between neighbours, in time or in frequency, whichever signals disturb less.
    """
    levels = np.log(power[: max(8, (1 << 18) // power.shape[1]), : 1 << 15])
    # A steady carrier scatters less than noise, so only the quieter half of the bins counts, where time shows which.
    usual, _ = row_quantile(levels.T, 0.5)
    counts = ~(usual > row_quantile(usual[np.newaxis], 0.5)[0]) | (len(levels) < 4)
    steps = [np.diff(levels[:, counts], axis=0), (levels[:, 2:] - levels[:, :-2])[:, counts[2:] & counts[:-2]]]
    steps = [np.abs(step[np.isfinite(step)]) for step in steps]
    scatter = min((np.median(step) for step in steps if len(step) >= 4), default=math.inf)
    candidates = np.geomspace(1, 1e5, 60)
    found = float(np.interp(-scatter, -np.log(fdtri(2 * candidates, 2 * candidates, 0.75)), candidates))
    return 1.0 if found < 2 else found


def quiet_levels(power: np.ndarray, averages: float) -> np.ndarray:
    """Each bin's mean over the sweeps in which no signal that comes and goes is on."""
    by_bin = np.ascontiguousarray(power.T)
    level = _mean_when_low(by_bin, by_bin, averages)
    if averages < 4:
        # One bin's noise scatters too widely to tell from a weak burst, but a burst covers its neighbours too.
        ratio = np.pad(np.nan_to_num(by_bin / level[:, np.newaxis], nan=1.0), ((_NEIGHBOURS // 2,), (0,)), "symmetric")
        around = sum(ratio[shift : shift + len(by_bin)] for shift in range(_NEIGHBOURS)) + 0 * by_bin
        level = _mean_when_low(by_bin, around, averages * float(independent(_NEIGHBOURS)))
    return level


def _mean_when_low(values: np.ndarray, guide: np.ndarray, averages: float) -> np.ndarray:
    """The mean of each row of `values` where `guide` is in its lowest cluster, found by cutting off the rest."""
    # Start from the lowest tenth, or from higher up if that would be too few values to go by.
    share = float(np.clip(FEWEST_VALUES / (averages * guide.shape[1]), 0.1, 0.6))
    start, count = row_quantile(guide, share)
    level = start / noise_quantile(averages, share)
    reach = max(float(noise_quantile(averages, 0.97)), float(linear(0.7)))
    kept_mean = gammainc(averages + 1, averages * reach) / gammainc(averages, averages * reach)

    def mean(rows: np.ndarray, kept: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", rows, kept) / np.maximum(np.count_nonzero(kept, axis=1), 1) / kept_mean

    filled = np.nan_to_num(guide)
    for _ in range(4):
        kept = guide <= np.maximum(level * reach, start).astype(guide.dtype)[:, np.newaxis]
        level = mean(filled, kept)
    return np.where(count > 0, mean(np.nan_to_num(values), kept), np.nan).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Drift:
    """Measures how far all floors have moved together, from some of the quietest bins."""

    bins: np.ndarray
    levels: np.ndarray
    averages: float
    ceiling: float = 1.0  # a rise beyond this ratio is a signal

    def measured(self, power: np.ndarray, errors: float = 3.0) -> np.ndarray:
        """(sweeps,) as a ratio to the log's quieter times. A move within so many standard errors counts as none."""
        if len(self.bins) < FEWEST_VALUES:
            return np.ones(len(power), np.float32)
        ratios, count = row_quantile(power[:, self.bins] / self.levels, _QUARTILES)
        lower, upper = np.log(ratios / noise_quantile(self.averages, _QUARTILES))
        moved = np.maximum(lower, np.minimum(upper, 0))  # three quarters of the bins must agree
        clear = np.abs(moved) * np.sqrt(self.averages * count * _QUARTILE_WORTH) > errors
        return np.exp(np.where(clear & (count >= FEWEST_VALUES), moved, 0), dtype=np.float32)


def learn_drift(power: np.ndarray, averages: float) -> Drift:
    wanted = min(power.shape[1], 2 * max(_DRIFT_BINS, math.ceil(_DRIFT_VALUES / averages)))
    some = np.linspace(0, power.shape[1] - 1, wanted).astype(int)
    levels = quiet_levels(power[:, some], averages)
    usable = np.flatnonzero(levels <= 2 * row_quantile(levels[np.newaxis], 0.5)[0])
    if len(power) < 4 or averages * len(power) < 32:
        usable = usable[:0]
    drift = Drift(some[usable], levels[usable], averages)
    moved = drift.measured(power, errors=0)
    worth = max(averages * len(usable) * _QUARTILE_WORTH, 1.0)
    usual = _mean_when_low(moved[np.newaxis], moved[np.newaxis], worth)[0]
    drift = replace(drift, levels=drift.levels * usual)
    if averages * len(usable) < _DRIFT_VALUES:
        return drift
    # The floor is followed up to the highest level that it has reached by small steps.
    moved_db = DB * np.log(moved / usual)
    small = np.abs(np.diff(moved_db)) < _DRIFT_STEP_DB
    steady_db = moved_db[np.append(small, True) & np.append(True, small)]
    ladder_db = np.sort(np.append(steady_db[steady_db > 0], np.float32(0)))
    top_db = ladder_db[np.argmax(np.diff(ladder_db, append=math.inf) > 2 * _DRIFT_STEP_DB)]
    ceiling = float(linear(min(top_db + _DRIFT_STEP_DB, _MOST_DRIFT_DB)))
    return replace(drift, ceiling=ceiling)
