"""What noise alone does: how far a mean of spectrogram cells strays, and where noise ends and signal begins."""

from functools import cache
from typing import Any

import numpy as np
from scipy.special import gammainccinv, ndtr, ndtri

_CLUSTER_CHANCE = 3e-4  # that a value of pure noise is left out of the noise's cluster


def to_db(power: Any) -> Any:
    return 10 * np.log10(np.maximum(power, 1e-30))


def from_db(level_db: Any) -> Any:
    return 10 ** (level_db / 10)


@cache
def _correlations() -> np.ndarray:
    """Between the powers of two cells 0 or 1 frames and 0 to 3 bins apart, for Hann frames that overlap by half."""
    hann = np.sin(np.pi * np.arange(64) / 64) ** 2
    overlaps = np.array([hann * hann, hann * np.append(hann[32:], np.zeros(32))])
    return np.abs(np.fft.fft(overlaps)[:, :4] / (hann**2).sum()) ** 2


def variance(frames: int, bins: Any) -> Any:
    """Of the mean of a tile of noise cells, as a share of that mean squared. About 2 / (frames × bins)."""
    bins, apart = np.asarray(bins, float), np.arange(4)
    pairs = np.maximum(bins[..., None] - apart, 0) * np.where(apart, 2, 1)
    return pairs @ (np.array([frames, 2 * (frames - 1)]) @ _correlations()) / (frames * bins) ** 2


def limit(spread: Any, chance: Any) -> Any:
    """What a gamma variable of mean 1 and variance `spread` exceeds with this chance."""
    return gammainccinv(1 / spread, chance) * spread


def independent_tries(places: np.ndarray, frames: int, bins: int, chance: np.ndarray) -> np.ndarray:
    """A tile that slides a bin at a time gets fewer real chances of a false alarm than it has places."""
    alike = 1 - variance(frames, 1) / (variance(frames, bins) * bins**2)  # the correlation of neighbouring places
    height = -ndtri(chance / places)
    return 1 + (places - 1) * (2 * ndtr(height * np.sqrt((1 - alike) / (1 + alike))) - 1)


def cluster_reach(spread: float) -> float:
    """How far above their mean values of this variance may lie and still be taken for the same noise."""
    return max(float(limit(spread, _CLUSTER_CHANCE)), 1.08)


def lowest_cluster(values: np.ndarray, reach: float) -> np.ndarray:
    """The mean of the noise in each row, however many of the other values hold signal.

    This is forward consecutive mean excision: take the lowest tenth, then each next value while it is within `reach`
    times the mean of those taken.
    """
    rising = np.sort(values, axis=1)
    rows, count = rising.shape
    means = np.add.accumulate(rising, axis=1) / np.arange(1.0, count + 1)
    last = np.zeros((rows, count), bool)
    last[:, -1], tenth = True, count // 10
    np.greater(rising[:, tenth + 1 :], reach * means[:, tenth:-1], out=last[:, tenth:-1])
    return means[np.arange(rows), last.argmax(axis=1)]
