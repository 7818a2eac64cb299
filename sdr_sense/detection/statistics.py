"""The statistics of noise. The mean of a tile of spectrogram cells is close to a gamma variable. Powers are linear."""

from functools import cache
from typing import Any

import numpy as np
from scipy.special import fdtri, gammainccinv, ndtr, ndtri

DB = 10 / np.log(10)  # a relative error of 1 is this many dB
_APART = np.arange(4)
_CLUSTER_PFA = 3e-4  # the chance that a value of pure noise is left out of the noise's cluster
_LEAST_CLUSTER = 1.08  # a cluster's threshold, however exact the values


def to_db(power: Any) -> Any:
    return 10 * np.log10(np.maximum(power, 1e-30))


def from_db(level_db: Any) -> Any:
    return 10 ** (level_db / 10)


@cache
def _pair_weights(frames: int) -> np.ndarray:
    """The summed correlation between the powers of two bins 0 to 3 apart, over Hann frames that overlap by half."""
    hann = np.sin(np.pi * np.arange(64) / 64) ** 2
    overlaps = np.array([hann * hann, hann * np.append(hann[32:], np.zeros(32))])
    correlations = np.abs(np.fft.fft(overlaps)[:, _APART] / (hann**2).sum()) ** 2  # 0 and 1 frames apart
    return np.array([frames, 2 * (frames - 1)]) @ correlations * np.where(_APART, 2, 1)


def relative_variance(frames: int, bins: Any) -> Any:
    """Of the mean of a tile of noise cells, as a share of that mean squared. About 2 / (frames × bins)."""
    bins = np.asarray(bins, float)
    return np.maximum(bins[..., None] - _APART, 0) @ _pair_weights(frames) / (frames * bins) ** 2


def threshold(variance: Any, pfa: Any) -> Any:
    """What a gamma variable of mean 1 and this variance exceeds with the chance `pfa`."""
    return gammainccinv(1 / variance, pfa) * variance


def independent_tries(places: np.ndarray, frames: int, bins: int, pfa: np.ndarray) -> np.ndarray:
    """A tile that slides a bin at a time gets fewer real chances of a false alarm than it has places."""
    correlation = 1 - relative_variance(frames, 1) / (relative_variance(frames, bins) * bins**2)  # of neighbours
    height = -ndtri(pfa / places)
    return 1 + (places - 1) * (2 * ndtr(height * np.sqrt((1 - correlation) / (1 + correlation))) - 1)


def cluster_threshold(variance: float) -> float:
    """How far above their mean values of this variance may lie and still be taken for the same noise."""
    return max(float(threshold(variance, _CLUSTER_PFA)), _LEAST_CLUSTER)


def fcme_noise_estimate(values: np.ndarray, factor: float, wary: bool = False) -> np.ndarray:
    """The mean of the lowest cluster in each row, by forward consecutive mean excision. NaNs are left out.

    Take the lowest tenth, then each next value while it is within `factor` times the mean of those taken.
    The k lowest values lie under their own cluster's mean, so with `wary` that is factor^(1 + 1/k²).
    """
    rising = np.sort(values, axis=1)
    rows, count = rising.shape
    means = np.add.accumulate(rising, axis=1) / np.arange(1, count + 1, dtype=np.float32)
    last = np.ones((rows, count), bool)
    factors = factor ** (1 + 1 / np.arange(1, count, dtype=np.float32) ** 2) if wary else factor
    np.logical_not(rising[:, 1:] <= factors * means[:, :-1], out=last[:, :-1])
    last[:, : count // 10] = np.isnan(rising[:, 1 : count // 10 + 1])
    return means[np.arange(rows), last.argmax(axis=1)]


def row_quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Of each row, without its NaNs. numpy's own takes the rows one at a time."""
    count = np.count_nonzero(values == values, axis=1)
    return np.sort(values)[np.arange(len(values)), (min(share, 1) * count - 1e-6).astype(int)]


def running_median(values: np.ndarray, reach: int) -> np.ndarray:
    """It follows slopes and steps, and passes under anything narrower than `reach`."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1)
    return np.sort(windows)[:, reach]


def measure_averages(power: np.ndarray) -> float:
    """How many independent powers each of these values, (sweeps, bins), is the mean of.

    The ratio of two neighbours follows an F distribution. Time or frequency is used, whichever signals disturb less.
    """
    levels = np.log(power[: max(8, (1 << 18) // power.shape[1]), : 1 << 15])
    # A steady carrier scatters less than noise, so only the quieter half of the bins counts, where time shows which.
    usual = row_quantile(levels.T, 0.5)
    counts = ~(usual > row_quantile(usual[np.newaxis], 0.5)) | (len(levels) < 4)
    steps = [np.diff(levels[:, counts], axis=0), (levels[:, 2:] - levels[:, :-2])[:, counts[2:] & counts[:-2]]]
    steps = [np.abs(step[np.isfinite(step)]) for step in steps]
    scatter = min((np.median(step) for step in steps if len(step) >= 4), default=np.inf)
    candidates = np.geomspace(1, 1e5, 60)
    found = float(np.interp(-scatter, -np.log(fdtri(2 * candidates, 2 * candidates, 0.75)), candidates))
    return 1.0 if found < 2 else found
