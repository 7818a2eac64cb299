"""The quiet spectrum of one tuning: each bin's mean power while every signal that ever pauses is off.

It is the lowest cluster over time, in a bounded sample of short spectra. Powers are linear, by bin.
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

_BLOCK_VARIANCE, _WIDEST_BLOCK = 0.04, 8  # bins are judged on or off in blocks that are this exact, or this wide
_WIDE_BLOCKS = 16  # into which a spectrum is cut to measure its wander
_FEWEST_ROWS = 8  # that show wander, or a signal that is steady
_CLUSTER_DB = 0.7  # real noise wanders this far from its mean
_WANDER_TAILS = 5.0  # where wander outweighs chance, its heavy tails make its spread count this many times


class SpectrumReservoir:
    """An evenly thinned sample of spectra. It forgets only what is older than `memory_s`."""

    def __init__(self, memory_s: float) -> None:
        self.rows: list[np.ndarray] = []
        self.new_rows = 0  # rows added since it was last read
        self._memory_s, self._times_s = memory_s, list[float]()
        self._stride, self._offered = 1, 0

    @property
    def latest_s(self) -> float:
        return self._times_s[-1] if self._times_s else -np.inf

    def wanted(self, count: int) -> slice:
        """Which of the next `count` spectra to add."""
        which = slice(-self._offered % self._stride, None, self._stride)
        self._offered += count
        return which

    def add(self, rows: np.ndarray, times_s: np.ndarray, most: int) -> None:
        self.rows += [row.copy() for row in rows]
        self._times_s += times_s.tolist()
        self.new_rows += len(rows)
        while len(self.rows) > most:
            if self._times_s[-1] - self._times_s[-most] > self._memory_s:
                keep = slice(-most, None)
            else:
                keep, self._stride = slice(None, None, 2), 2 * self._stride
            self.rows, self._times_s = self.rows[keep], self._times_s[keep]


class QuietSpectrum(NamedTuple):
    power: np.ndarray  # (bins,) NaN where there is no value
    rows: int  # behind a typical bin
    variance: float  # of one bin, as a share of its square; that of a mean of bins follows from it
    wander: float  # the variance of the noise from one look to the next, beyond chance

    @property
    def settled(self) -> bool:
        return self.rows >= _FEWEST_ROWS


def quiet_spectrum(rows: np.ndarray, variance: float, look_rows: int = 1) -> QuietSpectrum:
    """`rows` is (spectra, bins), of which `look_rows` make a look. `variance` is that of one of its values."""
    if len(rows) == 1:
        return QuietSpectrum(rows[0], 1, variance, 0.0)
    size = min(_WIDEST_BLOCK, int(2 * variance / _BLOCK_VARIANCE) + 1, max(rows.shape[1] // _WIDEST_BLOCK, 1))
    block_variance = variance * float(relative_variance(1, size))
    typical = np.maximum(row_quantile(rows.T, 0.2) if len(rows) > _FEWEST_ROWS else row_quantile(rows.T, 0.5), 1e-30)
    blocks = _block_means(rows / _smoothed(typical, size), size)
    rows, blocks = _at_usual_gain(rows, blocks, block_variance)

    factor = max(cluster_threshold(block_variance), from_db(_CLUSTER_DB))
    blocks = np.where(blocks * factor**2 < row_quantile(blocks.T, 0.1), np.nan, blocks)  # rare dropouts
    level = fcme_noise_estimate(blocks.T, factor, few_values=True)
    off = np.repeat(blocks <= factor * level, size, axis=1)[:, : rows.shape[1]] & (rows == rows)
    counts = np.count_nonzero(off, axis=0)
    power = np.add.reduce(rows, where=off, dtype=float) / np.where(counts, counts, np.nan)
    kept = max(int(np.median(counts)), 1)
    return QuietSpectrum(power, kept, variance / kept, _wander(rows / np.maximum(power, 1e-30), variance, look_rows))


def _block_means(values: np.ndarray, size: int) -> np.ndarray:
    """Over each `size` bins, without NaNs. The last block may hold fewer."""
    if size == 1:
        return values
    firsts, present = np.arange(0, values.shape[-1], size), values == values
    counts = np.add.reduceat(present, firsts, axis=-1, dtype=np.float32)
    return np.add.reduceat(np.where(present, values, 0), firsts, axis=-1) / np.where(counts, counts, np.nan)


def _smoothed(values: np.ndarray, size: int) -> np.ndarray:
    return np.repeat(_block_means(values, size), size)[: len(values)]


def _at_usual_gain(rows: np.ndarray, blocks: np.ndarray, variance: float) -> tuple[np.ndarray, np.ndarray]:
    """Leave out the spectra that are raised or lowered as a whole, and bring the others to one gain."""
    # A signal over nearly half the blocks would push their median up the noise's spread, and pass for wander.
    middle = row_quantile(blocks, 0.5)
    gains = row_quantile(
        np.where(blocks <= max(cluster_threshold(variance), 1 + 6 * variance**0.5) * middle[:, None], blocks, np.nan),
        0.5,
    )
    # A strong burst can push the gain down, so the calm spectra are found by their total and not by their floor.
    calm = np.argsort(_block_means(blocks, blocks.shape[1])[:, 0])[: len(blocks) // 5 + 1]
    gain_variance = 2 * variance / blocks.shape[1]
    within = from_db(TOLERANCES.busy_margin_db) * (1 + 3 * gain_variance**0.5)
    usual = row_quantile(gains[calm][np.newaxis], 0.5)
    for _ in range(2):  # move up to the middle of the noise's own spread
        kept = (gains <= usual * within) & (gains >= usual / within)
        if not kept.any():
            return rows, blocks
        usual = row_quantile(gains[kept][np.newaxis], 0.5)
    exact = gain_variance < variance / _WIDEST_BLOCK
    scale = np.maximum(gains[kept, None] / usual, 1e-30) if exact else np.float32(1)
    return rows[kept] / scale, blocks[kept] / scale


def _wander(equalized_psd: np.ndarray, variance: float, look_rows: int) -> float:
    """From the lower half of the spread between looks, which bursts leave alone: of bins, and of wide blocks."""
    looks = _block_means(
        np.where(equalized_psd < max(cluster_threshold(variance), 2), equalized_psd, np.nan).T, look_rows
    ).T
    found = 0.0
    for size in {1, max(equalized_psd.shape[1] // _WIDE_BLOCKS, 1)} if len(looks) >= _FEWEST_ROWS else ():
        chance = variance / look_rows * float(relative_variance(1, size)) * (1 + 3 / len(looks) ** 0.5)
        blocks = _block_means(looks, size).T
        middle = row_quantile(blocks, 0.5)
        spread = row_quantile(((middle - row_quantile(blocks, 0.16)) / np.maximum(middle, 1e-9))[np.newaxis], 0.5)[0]
        found = max(found, spread**2 - chance, _WANDER_TAILS**2 * (spread**2 - 3 * chance))
    return found
