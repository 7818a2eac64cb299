"""`detect`: the energy of time-frequency tiles of a capture, against its noise.

A tile is a few bins for the whole look (a carrier), or some bins for a few frames (a burst). Its statistic is the mean
of power / noise over its cells. Band verdicts and boxes are two reductions of the same tiles.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from sdr_sense.capture import Capture
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.model import Noise
from sdr_sense.detection.ranges import ones
from sdr_sense.detection.statistics import from_db, threshold
from sdr_sense.detection.tolerances import TOLERANCES

WIDTHS = (2, 8, 32)  # of tiles, in bins
WIDEST = 64
_FOLLOWED = 40  # the squared deflection of one block's energy at which its being on or off can be told
_CACHED_CELLS = 1 << 16  # worked on at a time, to stay in the processor's cache


class Tile(NamedTuple):
    bins: int
    frames: int
    rows: slice  # of `Hits.rows`


def time_blocks(frames: int) -> list[tuple[int, slice]]:
    """The lengths of block in a look of this many frames, each with its rows in `Hits.rows`. The last is the look."""
    blocks, row, length = [], 0, 4 if frames > 100 else 2 if frames > 5 else 1
    while length <= frames / 3:
        count = -(-frames // length)
        blocks.append((length, slice(row, row + count)))
        row, length = row + count, 4 * length
    return [*blocks, (frames, slice(row, row + 1))]


def tile_threshold(floor: Floor, frames: int, variance: np.ndarray, pfa: np.ndarray | float) -> np.ndarray:
    """For the mean of a tile with this variance by chance, as a multiple of the noise."""
    limit = np.maximum(threshold(variance + floor.error, pfa), from_db(TOLERANCES.least_excess_db))
    return limit if frames == floor.frames else TOLERANCES.burst_margin * limit


def detect(capture: Capture, noise: Noise, used: slice = slice(None)) -> "Hits":
    """Only tiles inside the `used` bins are worked out."""
    return Hits(capture, noise, slice(*used.indices(len(capture.bins_hz))[:2]))


class Hits:
    """Each part is worked out when it is first needed: a band that fires as a whole needs no smaller tile."""

    def __init__(self, capture: Capture, noise: Noise, used: slice) -> None:
        self.capture, self.noise, self.used = capture, noise, used
        self.blocks = time_blocks(capture.power.shape[1])
        self.gain = noise.gain.astype(np.float32)[:, None]
        self.ratio = noise.whitened_psd / self.gain  # (looks, bins) mean power over the look's own noise
        self.missing = np.isnan(self.ratio) if np.isnan(self.ratio.sum()) else None
        if self.missing is not None:
            self.ratio[self.missing] = 1

    @cached_property
    def rows(self) -> np.ndarray:
        """Sums of power / noise over blocks of frames of every length: (blocks, looks, used bins)."""
        source, had = self.capture.power[..., self.used].swapaxes(0, 1), 1
        rows = np.empty((self.blocks[-1][1].stop, *source.shape[1:]), np.float32)
        for frames, which in self.blocks[:-1]:
            _add_frames(source, frames // had, rows[which])
            source, had = rows[which], frames
        rows[:-1] *= self.noise.floor.weights[self.used] / self.gain
        np.multiply(self.ratio[:, self.used], self.blocks[-1][0], out=rows[-1])
        return rows

    def strongest(self, tiles: list[Tile], out: np.ndarray) -> None:
        """Fill `out`, (looks, tiles, used bins), with the highest sum of each tile that begins at each bin.

        The tiles must rise in width. Sums that run over the last bin hold nonsense.
        """
        blocks, looks, bins = self.rows.shape
        step = max(_CACHED_CELLS // (blocks * bins), 1)
        for first in range(0, looks, step):
            rows = self.rows[:, first : first + step]
            flat, had = np.zeros(rows.size + WIDEST, np.float32), 1
            sums = flat[: rows.size].reshape(rows.shape)
            sums[:] = rows
            for number, tile in enumerate(tiles):
                while had < tile.bins:
                    flat, had = flat[:-had] + flat[had:], 2 * had
                    sums = flat[: rows.size].reshape(rows.shape)
                whole_look = tile.rows.start == blocks - 1
                out[first : first + step, number] = sums[-1] if whole_look else np.maximum.reduce(sums[tile.rows])


def on_blocks(excess: np.ndarray, cells: np.ndarray | int) -> np.ndarray:
    """In which blocks of time, the first axis, a signal was on. One too weak to follow counts as steady."""
    excess = np.maximum(excess, 1e-9)
    on_level = np.add.reduce(excess * excess) / np.add.reduce(excess)
    return (excess > on_level / 3) | (on_level**2 * cells < _FOLLOWED)


def _add_frames(power: np.ndarray, count: int, out: np.ndarray) -> None:
    """Sums of `count` consecutive frames: (frames, looks, bins) to (blocks, looks, bins). The last may hold fewer."""
    whole, rest = divmod(len(power), count)
    blocks = power[: whole * count].reshape(whole, count, *power.shape[1:])
    np.matmul(ones(count), blocks.swapaxes(1, 2), out=out[:whole])
    if rest:
        np.matmul(ones(rest), power[-rest:].swapaxes(0, 1), out=out[whole])


def lines(ratio: np.ndarray, reach: int) -> np.ndarray:
    """Keep only the peaks that fall to a third within `reach` bins on both sides: carriers, not a signal's skirt."""
    if not reach:
        return ratio
    middle, bins = ratio[..., reach:-reach], ratio.shape[-1]

    def higher_side(apart: int) -> np.ndarray:
        below, above = (ratio[..., reach + step : bins - reach + step] for step in (-apart, apart))
        return np.maximum(below, above)

    peaks = np.zeros_like(ratio)
    peaks[..., reach:-reach] = middle * (middle >= np.maximum(higher_side(1), 3 * higher_side(reach)))
    return peaks
