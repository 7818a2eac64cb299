"""The statistics of noise in a spectrogram of Hann frames that overlap by half.

The power in one cell of noise is exponential. The mean of a tile of N cells, over the true noise, is close to a gamma
variable with mean 1 and shape 1 / v, where

    v = Σ ρ(i, j) / N²  ≈  2 / N        ρ(i, j) is the correlation between the powers of cells i and j

Every variance in this package is relative in the same way: a share of the mean squared. Powers are linear.
"""

from functools import cache
from typing import Any

import numpy as np
from scipy.special import fdtri, gammainccinv, ndtr, ndtri

DB = 10 / np.log(10)  # a small relative error e is DB × e decibels
_BIN_LAGS = np.arange(4)  # bins further apart are uncorrelated under a Hann window
_CLUSTER_PFA = 3e-4  # the probability that a value of pure noise is left out of the noise's cluster
_MIN_CLUSTER_THRESHOLD = 1.08  # however exact the values are


def to_db(power: Any) -> Any:
    return 10 * np.log10(np.maximum(power, 1e-30))


def from_db(level_db: Any) -> Any:
    return 10 ** (level_db / 10)


@cache
def _summed_correlations(frames: int) -> np.ndarray:
    """Σ ρ over all pairs of frames, for two bins that are 0 to 3 apart. Each pair of bins counts in both orders."""
    hann = np.sin(np.pi * np.arange(64) / 64) ** 2
    window_products = np.array([hann * hann, hann * np.append(hann[32:], np.zeros(32))])  # 0 and 1 frames apart
    correlations = np.abs(np.fft.fft(window_products)[:, _BIN_LAGS] / (hann**2).sum()) ** 2
    frame_pairs = np.array([frames, 2 * (frames - 1)])
    return frame_pairs @ correlations * np.where(_BIN_LAGS, 2, 1)


def relative_variance(frames: int, bins: Any) -> Any:
    """v for a tile of this size."""
    bins = np.asarray(bins, float)
    bin_pairs = np.maximum(bins[..., None] - _BIN_LAGS, 0)
    return bin_pairs @ _summed_correlations(frames) / (frames * bins) ** 2


def threshold(variance: Any, pfa: Any) -> Any:
    """The value that a gamma variable of mean 1 and this variance exceeds with probability `pfa`."""
    return gammainccinv(1 / variance, pfa) * variance


def independent_trials(positions: np.ndarray, frames: int, bins: int, pfa: np.ndarray) -> np.ndarray:
    """The effective number of trials of a tile that slides over this many positions, one bin at a time.

    In the Gaussian approximation, each step adds 2 Φ(z √((1 - r) / (1 + r))) - 1 of a trial, where z is the threshold
    in standard deviations and r the correlation between neighbouring positions.
    """
    r = 1 - relative_variance(frames, 1) / (relative_variance(frames, bins) * bins**2)
    z = -ndtri(pfa / positions)
    return 1 + (positions - 1) * (2 * ndtr(z * np.sqrt((1 - r) / (1 + r))) - 1)


def cluster_threshold(variance: float) -> float:
    """How many times their mean values of this variance may be, and still be taken for the same noise."""
    return max(float(threshold(variance, _CLUSTER_PFA)), _MIN_CLUSTER_THRESHOLD)


def fcme_noise_estimate(values: np.ndarray, factor: float, few_values: bool = False) -> np.ndarray:
    """The mean of the lowest cluster in each row, by forward consecutive mean excision (FCME). NaNs are left out.

    Take the lowest tenth, then each next value for as long as it is within `factor` times the mean of those taken.
    The k lowest values are biased low when k is small, so with `few_values` the factor is raised to 1 + 1/k.
    Otherwise a few low values of noise pass for a cluster, and one such bin makes the noise beside it look raised.
    """
    rising = np.sort(values, axis=1)
    rows, count = rising.shape
    means = np.add.accumulate(rising, axis=1) / np.arange(1, count + 1, dtype=np.float32)
    factors = factor ** (1 + 1 / np.arange(1, count, dtype=np.float32)) if few_values else factor
    ends_cluster = np.ones((rows, count), bool)
    np.logical_not(rising[:, 1:] <= factors * means[:, :-1], out=ends_cluster[:, :-1])  # true before a NaN too
    ends_cluster[:, : count // 10] = np.isnan(rising[:, 1 : count // 10 + 1])
    return means[np.arange(rows), ends_cluster.argmax(axis=1)]


def row_quantile(values: np.ndarray, share: float) -> np.ndarray:
    """The quantile of each row, without its NaNs. `np.nanquantile` is slow, since it takes one row at a time."""
    count = np.count_nonzero(values == values, axis=1)  # NaN differs from itself, and sorts last
    rank = (min(share, 1) * count - 1e-6).astype(int)
    return np.sort(values)[np.arange(len(values)), rank]


def running_median(values: np.ndarray, half_width: int) -> np.ndarray:
    """The median of 2 × half_width + 1 values. It follows slopes and steps, and removes peaks up to `half_width`."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, half_width, "edge"), 2 * half_width + 1)
    return np.sort(windows)[:, half_width]


def measure_averages(power: np.ndarray) -> float:
    """Estimate n, the number of independent powers that a log has averaged into each value of (sweeps, bins).

    The ratio of two values of noise follows F(2n, 2n), so the median of |ln ratio| is the logarithm of its upper
    quartile. The ratios are taken along time or along frequency, whichever the signals disturb less.
    """
    max_sweeps, max_bins = max(8, (1 << 18) // power.shape[1]), 1 << 15  # a part of a large log is enough
    log_power = np.log(power[:max_sweeps, :max_bins])
    # A steady carrier scatters less than noise, so only the quieter half of the bins is used, given enough sweeps.
    medians = row_quantile(log_power.T, 0.5)
    used = ~(medians > row_quantile(medians[np.newaxis], 0.5)) | (len(log_power) < 4)
    along_time = np.diff(log_power[:, used], axis=0)
    along_frequency = (log_power[:, 2:] - log_power[:, :-2])[:, used[2:] & used[:-2]]
    steps = [np.abs(step[np.isfinite(step)]) for step in (along_time, along_frequency)]
    scatter = min((np.median(step) for step in steps if len(step) >= 4), default=np.inf)

    candidates = np.geomspace(1, 1e5, 60)
    candidate_scatter = np.log(fdtri(2 * candidates, 2 * candidates, 0.75))
    averages = float(np.interp(-scatter, -candidate_scatter, candidates))  # negated, since `interp` needs a rising x
    return 1.0 if averages < 2 else averages
