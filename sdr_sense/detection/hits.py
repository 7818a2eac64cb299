"""The test statistics of the energy detector: the energy in time-frequency tiles of a capture, over its noise.

    T = mean over the tile's cells of  power[frame, bin] / (floor[bin] × gain[look])

A cell is one bin of one FFT frame. A tile is a few bins for the whole look, which suits a carrier, or some bins for a
block of frames, which suits a burst. With noise alone, T is close to a gamma variable of mean 1. The code keeps sums
and scales the thresholds to match. bands.py reduces the tiles to verdicts, and boxes.py to a scan's boxes.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from sdr_sense.capture import Capture
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.model import ExpectedNoise
from sdr_sense.detection.ranges import ones
from sdr_sense.detection.statistics import from_db, threshold
from sdr_sense.detection.tolerances import TOLERANCES

TILE_WIDTHS = (2, 8, 32)  # in bins
MAX_TILE_WIDTH = 64
_MIN_DEFLECTION_SQUARED = 40  # SNR² × cells that one block needs for "on" to be told from "off"
_CACHED_CELLS = 1 << 16  # worked on at a time, to stay in the processor's cache


class Tile(NamedTuple):
    """One size of tile."""

    bins: int
    frames: int
    rows: slice  # the rows of `Hits.block_sums` whose blocks have this many frames


def time_blocks(frames: int) -> list[tuple[int, slice]]:
    """The block lengths for a look of this many frames, each with its rows in `Hits.block_sums`.

    Each length is four times the one before, up to a third of the look. The last is the whole look.
    """
    length = 4 if frames > 100 else 2 if frames > 5 else 1
    blocks, row = [], 0
    while length <= frames / 3:
        count = -(-frames // length)
        blocks.append((length, slice(row, row + count)))
        row, length = row + count, 4 * length
    return [*blocks, (frames, slice(row, row + 1))]


def tile_threshold(floor: Floor, frames: int, variance: np.ndarray, pfa: np.ndarray | float) -> np.ndarray:
    """The threshold for T, as a multiple of the noise. `variance` is that of T if the floor were known exactly."""
    snr_wall = from_db(TOLERANCES.min_excess_db)
    cfar = np.maximum(threshold(variance + floor.error_variance, pfa), snr_wall)
    return cfar if frames == floor.frames else TOLERANCES.burst_margin * cfar


def detect(capture: Capture, noise: ExpectedNoise, used: slice = slice(None)) -> "Hits":
    """Divide a capture by its noise; no threshold is applied yet. Tiles are summed only inside the `used` bins."""
    first, stop, _ = used.indices(len(capture.bins_hz))
    return Hits(capture, noise, slice(first, stop))


class Hits:
    """A capture divided by its noise. Tiles are summed on demand, since a band that fires as a whole needs none."""

    def __init__(self, capture: Capture, noise: ExpectedNoise, used: slice) -> None:
        self.capture, self.noise, self.used = capture, noise, used
        self.blocks = time_blocks(capture.power.shape[1])
        self.gain = noise.gain.astype(np.float32)[:, None]  # (looks, 1)
        self.ratio = noise.whitened_psd / self.gain  # (looks, bins) mean power over the look's own noise
        self.missing = np.isnan(self.ratio) if np.isnan(self.ratio.sum()) else None  # where a log has no value
        if self.missing is not None:
            self.ratio[self.missing] = 1

    @cached_property
    def block_sums(self) -> np.ndarray:
        """Sums of power / noise over the blocks of frames of every length: (blocks, looks, used bins)."""
        source, source_frames = self.capture.power[..., self.used].swapaxes(0, 1), 1
        look_frames, look_row = self.blocks[-1]
        sums = np.empty((look_row.stop, *source.shape[1:]), np.float32)
        for frames, rows in self.blocks[:-1]:  # each length is summed from the one before
            _add_frames(source, frames // source_frames, sums[rows])
            source, source_frames = sums[rows], frames
        sums[:-1] *= self.noise.floor.weights[self.used] / self.gain
        np.multiply(self.ratio[:, self.used], look_frames, out=sums[-1])
        return sums

    def tile_maxima(self, tiles: list[Tile], out: np.ndarray) -> None:
        """Fill `out`, (looks, tiles, used bins), with the highest sum over time of each tile that starts at each bin.

        The tiles must be in rising order of width. A tile that runs past the last bin gets a meaningless sum.
        """
        blocks, looks, bins = self.block_sums.shape
        step = max(_CACHED_CELLS // (blocks * bins), 1)
        for first in range(0, looks, step):
            chunk = self.block_sums[:, first : first + step]
            flat, width = np.zeros(chunk.size + MAX_TILE_WIDTH, np.float32), 1
            sums = flat[: chunk.size].reshape(chunk.shape)
            sums[:] = chunk
            for number, tile in enumerate(tiles):
                while width < tile.bins:  # adding a shifted copy doubles the width of a sliding sum
                    flat, width = flat[:-width] + flat[width:], 2 * width
                    sums = flat[: chunk.size].reshape(chunk.shape)
                whole_look = tile.rows.start == blocks - 1
                out[first : first + step, number] = sums[-1] if whole_look else np.maximum.reduce(sums[tile.rows])


def active_blocks(excess: np.ndarray, cells: np.ndarray | int) -> np.ndarray:
    """In which blocks of time a signal was on. `excess` is T - 1, with the blocks along its first axis.

    The signal's level while on is Σ excess² / Σ excess, and a block is on if it reaches a third of that. A signal that
    is too weak to follow from block to block counts as on throughout.
    """
    excess = np.maximum(excess, 1e-9)
    on_level = np.add.reduce(excess * excess) / np.add.reduce(excess)
    too_weak = on_level**2 * cells < _MIN_DEFLECTION_SQUARED
    return (excess > on_level / 3) | too_weak


def _add_frames(power: np.ndarray, count: int, out: np.ndarray) -> None:
    """Sums of `count` consecutive frames: (frames, looks, bins) to (blocks, looks, bins). The last may hold fewer."""
    whole, rest = divmod(len(power), count)
    blocks = power[: whole * count].reshape(whole, count, *power.shape[1:])
    np.matmul(ones(count), blocks.swapaxes(1, 2), out=out[:whole])
    if rest:
        np.matmul(ones(rest), power[-rest:].swapaxes(0, 1), out=out[whole])


def narrow_peaks(ratio: np.ndarray, half_width: int) -> np.ndarray:
    """Zero all but the peaks that fall to a third at `half_width` bins on both sides: carriers, but no skirts."""
    if not half_width:
        return ratio
    middle, bins = ratio[..., half_width:-half_width], ratio.shape[-1]

    def higher_side(apart: int) -> np.ndarray:
        below, above = (ratio[..., half_width + step : bins - half_width + step] for step in (-apart, apart))
        return np.maximum(below, above)

    is_peak = middle >= np.maximum(higher_side(1), 3 * higher_side(half_width))
    peaks = np.zeros_like(ratio)
    peaks[..., half_width:-half_width] = middle * is_peak
    return peaks
