"""The quiet spectrum of one tuning: each bin's mean power while every signal that ever pauses is off.

    quiet[bin] = mean of the lowest cluster over time (FCME) of a bounded reservoir of short spectra

The spectra are first brought to one gain. Powers are linear, and variances are relative: a share of the mean squared.
"""

from typing import NamedTuple

import numpy as np

from sdr_sense.detection.statistics import (
    cluster_threshold,
    fcme_noise_estimate,
    from_db,
    relative_variance,
    row_quantile,
)
from sdr_sense.detection.tolerances import TOLERANCES

_BLOCK_VARIANCE, _MAX_BLOCK_BINS = 0.04, 8  # bins are judged on or off in blocks that are this exact, or this wide
_WIDE_BLOCKS = 16  # into which a spectrum is cut to measure its wander
_MIN_ROWS = 8  # spectra that it takes to measure wander, or to call a signal continuous
_MIN_CLUSTER_DB = 0.7  # real noise wanders this far from its mean
_WANDER_TAILS = 5.0  # wander has heavy tails, so where it outweighs the noise's own scatter it counts this many times


class SpectrumReservoir:
    """A bounded set of spectra, thinned evenly over time. It forgets only what is older than `memory_s`."""

    def __init__(self, memory_s: float) -> None:
        self.rows: list[np.ndarray] = []
        self.new_rows = 0  # added since it was last read
        self._memory_s, self._times_s = memory_s, list[float]()
        self._stride, self._offered = 1, 0

    @property
    def latest_s(self) -> float:
        return self._times_s[-1] if self._times_s else -np.inf

    def wanted(self, count: int) -> slice:
        """Offer it the next `count` spectra. It answers which of them to add."""
        which = slice(-self._offered % self._stride, None, self._stride)
        self._offered += count
        return which

    def add(self, rows: np.ndarray, times_s: np.ndarray, max_rows: int) -> None:
        self.rows += [row.copy() for row in rows]
        self._times_s += times_s.tolist()
        self.new_rows += len(rows)
        while len(self.rows) > max_rows:
            if self._times_s[-1] - self._times_s[-max_rows] > self._memory_s:
                keep = slice(-max_rows, None)  # the latest rows span the memory by themselves
            else:
                keep, self._stride = slice(None, None, 2), 2 * self._stride
            self.rows, self._times_s = self.rows[keep], self._times_s[keep]


class QuietSpectrum(NamedTuple):
    power: np.ndarray  # (bins,) NaN where there is no value
    rows: int  # the number of spectra behind a typical bin
    variance: float  # of one bin
    wander_variance: float  # of the true noise level from one look to the next

    @property
    def settled(self) -> bool:
        return self.rows >= _MIN_ROWS


def quiet_spectrum(rows: np.ndarray, variance: float, look_rows: int = 1) -> QuietSpectrum:
    """`rows` is (spectra, bins), and `look_rows` of them make a look. `variance` is that of one of their values."""
    if len(rows) == 1:
        return QuietSpectrum(rows[0], 1, variance, 0.0)
    bins = rows.shape[1]
    size = min(_MAX_BLOCK_BINS, int(2 * variance / _BLOCK_VARIANCE) + 1, max(bins // _MAX_BLOCK_BINS, 1))
    block_variance = variance * float(relative_variance(1, size))
    rough = np.maximum(row_quantile(rows.T, 0.2 if len(rows) > _MIN_ROWS else 0.5), 1e-30)
    blocks = _block_means(rows / _smoothed(rough, size), size)
    rows, blocks = _at_one_gain(rows, blocks, block_variance)

    factor = max(cluster_threshold(block_variance), from_db(_MIN_CLUSTER_DB))
    is_dropout = blocks * factor**2 < row_quantile(blocks.T, 0.1)
    blocks = np.where(is_dropout, np.nan, blocks)
    block_noise = fcme_noise_estimate(blocks.T, factor, few_values=True)
    is_quiet = np.repeat(blocks <= factor * block_noise, size, axis=1)[:, :bins] & ~np.isnan(rows)
    counts = np.count_nonzero(is_quiet, axis=0)
    power = np.add.reduce(rows, where=is_quiet, dtype=float) / np.where(counts, counts, np.nan)
    kept = max(int(np.median(counts)), 1)
    wander_variance = _wander_variance(rows / np.maximum(power, 1e-30), variance, look_rows)
    return QuietSpectrum(power, kept, variance / kept, wander_variance)


def _block_means(values: np.ndarray, size: int) -> np.ndarray:
    """Means of `size` values along the last axis, without NaNs. The last block may hold fewer."""
    if size == 1:
        return values
    firsts, present = np.arange(0, values.shape[-1], size), ~np.isnan(values)
    counts = np.add.reduceat(present, firsts, axis=-1, dtype=np.float32)
    return np.add.reduceat(np.where(present, values, 0), firsts, axis=-1) / np.where(counts, counts, np.nan)


def _smoothed(values: np.ndarray, size: int) -> np.ndarray:
    return np.repeat(_block_means(values, size), size)[: len(values)]


def _at_one_gain(rows: np.ndarray, blocks: np.ndarray, variance: float) -> tuple[np.ndarray, np.ndarray]:
    """Leave out the spectra that are raised or lowered as a whole, and scale the others to their typical gain."""
    # A spectrum's gain is the median of its blocks without the signals. Those would bias it, and look like wander.
    max_noise = max(cluster_threshold(variance), 1 + 6 * variance**0.5) * row_quantile(blocks, 0.5)[:, None]
    gains = row_quantile(np.where(blocks <= max_noise, blocks, np.nan), 0.5)
    gain_variance = 2 * variance / blocks.shape[1]
    tolerance = from_db(TOLERANCES.busy_margin_db) * (1 + 3 * gain_variance**0.5)

    # A strong burst can push the gain down, so the search starts from the fifth with the least total power.
    quietest = np.argsort(_block_means(blocks, blocks.shape[1])[:, 0])[: len(blocks) // 5 + 1]
    typical = row_quantile(gains[quietest][np.newaxis], 0.5)
    for _ in range(2):  # move up to the middle of the noise's own spread
        kept = (gains <= typical * tolerance) & (gains >= typical / tolerance)
        if not kept.any():
            return rows, blocks
        typical = row_quantile(gains[kept][np.newaxis], 0.5)
    gains_are_exact = gain_variance < variance / _MAX_BLOCK_BINS  # or else scaling would only add noise
    scale = np.maximum(gains[kept, None] / typical, 1e-30) if gains_are_exact else np.float32(1)
    return rows[kept] / scale, blocks[kept] / scale


def _wander_variance(ratio: np.ndarray, variance: float, look_rows: int) -> float:
    """The variance between looks, less what noise itself gives: the larger of that of bins and of wide blocks.

    The deviation is measured from the 16th percentile to the median, since bursts can only raise the upper half.
    """
    without_bursts = np.where(ratio < max(cluster_threshold(variance), 2), ratio, np.nan)
    looks = _block_means(without_bursts.T, look_rows).T
    if len(looks) < _MIN_ROWS:
        return 0.0
    largest = 0.0
    for size in {1, max(ratio.shape[1] // _WIDE_BLOCKS, 1)}:
        sampling_margin = 1 + 3 / len(looks) ** 0.5
        noise_variance = variance / look_rows * float(relative_variance(1, size)) * sampling_margin
        blocks = _block_means(looks, size).T
        medians = row_quantile(blocks, 0.5)
        sigmas = (medians - row_quantile(blocks, 0.16)) / np.maximum(medians, 1e-9)
        sigma = row_quantile(sigmas[np.newaxis], 0.5)[0]
        largest = max(largest, sigma**2 - noise_variance, _WANDER_TAILS**2 * (sigma**2 - 3 * noise_variance))
    return largest
