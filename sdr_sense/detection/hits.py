"""`detect`: the energy of time-frequency tiles of a capture, against its noise.

A tile is a few bins for the whole look (a carrier), or some bins for a few frames (a burst). Its statistic is the mean
of power / noise over its cells. Band verdicts and `Hits.boxes` are two reductions of the same tiles.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sdr_sense.capture import Capture
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.model import Noise
from sdr_sense.detection.ranges import ones
from sdr_sense.detection.statistics import from_db, threshold, to_db
from sdr_sense.detection.tolerances import TOLERANCES

WIDTHS = (2, 8, 32)  # of tiles, in bins
WIDEST = 64
_FOLLOWED = 40  # the squared deflection of one block's energy at which its being on or off can be told
_CACHED_CELLS = 1 << 16  # worked on at a time, to stay in the processor's cache


class Tile(NamedTuple):
    bins: int
    frames: int
    rows: slice  # of `Hits.rows`


class Box(NamedTuple):
    """Neighbouring tiles that hold a signal."""

    look: int
    t_s: float
    duration_s: float
    low_hz: float
    high_hz: float
    snr_db: float  # its mean density over the noise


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

    def boxes(self, pfa: float) -> list[Box]:
        """Where and when there were signals. `pfa` is the chance of a false box in a look."""
        capture, (frames, shortest) = self.capture, self.blocks[0]
        block_s, bins_hz = capture.duration_s * frames / self.noise.floor.frames, capture.bins_hz[self.used]
        boxes = []
        for look, fired in enumerate(self._fired_bins(pfa)):
            for first, stop in _runs(fired):
                cells = frames * (stop - first)
                excess = self.rows[shortest, look, first:stop].sum(axis=1) / cells - 1
                low_hz, high_hz = bins_hz[first] - capture.bin_hz / 2, bins_hz[stop - 1] + capture.bin_hz / 2
                for on, off in _runs(on_blocks(excess, cells)):
                    t_s, snr_db = capture.t_s[look] + on * block_s, to_db(excess[on:off].mean())
                    boxes.append(Box(look, *map(float, (t_s, (off - on) * block_s, low_hz, high_hz, snr_db))))
        return boxes

    def _fired_bins(self, pfa: float) -> np.ndarray:
        """(looks, used bins): those of the tiles that stand out, but for tiles that a narrower one explains."""
        floor, (_, looks, bins) = self.noise.floor, self.rows.shape
        tiles = [Tile(width, *block) for width in (1, *WIDTHS) if width <= bins for block in self.blocks]
        sums, fired = np.empty((looks, len(tiles), bins), np.float32), np.zeros((looks, bins), bool)
        self.strongest(tiles, sums)
        for number, (width, frames, rows) in enumerate(tiles):
            tile_pfa = pfa / (len(tiles) * bins * (rows.stop - rows.start))
            limit = tile_threshold(floor, frames, floor.variance(frames, width), tile_pfa) * frames * width
            explained = sliding_window_view(fired, width, axis=1).any(axis=2)
            for look, first in np.argwhere((sums[:, number, : bins - width + 1] > limit) & ~explained):
                fired[look, first : first + width] = True
        return fired


def on_blocks(excess: np.ndarray, cells: np.ndarray | int) -> np.ndarray:
    """In which blocks of time, the first axis, a signal was on. One too weak to follow counts as steady."""
    excess = np.maximum(excess, 1e-9)
    on_level = np.add.reduce(excess * excess) / np.add.reduce(excess)
    return (excess > on_level / 3) | (on_level**2 * cells < _FOLLOWED)


def _runs(flags: np.ndarray) -> list[list[int]]:
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()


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
