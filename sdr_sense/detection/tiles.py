"""The energy tests: the mean power of tiles of a look, against that look's own floor.

A tile is the whole band, a few bins for the whole look (a carrier), or some bins for a few frames (a burst). Tiles
slide over the capture once, whatever the bands; each band then takes the strongest that lies inside it.
"""

from typing import NamedTuple

import numpy as np

from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection.chance import independent_tries, limit, variance
from sdr_sense.detection.findings import Cause
from sdr_sense.detection.passband import Passband, lines
from sdr_sense.detection.ranges import Ranges, ones

_GUARD_BINS = 2  # at a band's edges, where the window leaks a neighbour in; only carriers count there
_WIDTHS = (2, 8, 32)  # of tiles, in bins
_WIDEST = 64
_CACHED_CELLS = 1 << 16  # worked on at a time, to stay in the processor's cache
_SPENT = 0.92  # of the false-alarm rate; the rest allows for what the model leaves out
_BAND_SHARE = 0.6  # of that goes to the whole band, if it also has carrier tiles
_ENERGY = Cause.ENERGY.value
_BURST_MARGIN = 2.0  # real noise is impulsive, and would set off a textbook threshold in most looks


class Pooled(NamedTuple):
    """A capture's weighted power, added up over ever longer spells."""

    rows: np.ndarray  # (spells of every length, looks, the bins that the bands reach); the last is the whole look
    white: np.ndarray  # (looks, bins) the mean over the whole look


def _add_frames(power: np.ndarray, count: int, out: np.ndarray) -> None:
    """Sums of `count` consecutive frames: (frames, looks, bins) to (spells, looks, bins). The last may hold fewer."""
    whole, rest = divmod(len(power), count)
    spells = power[: whole * count].reshape(whole, count, *power.shape[1:])
    np.matmul(ones(count), spells.swapaxes(1, 2), out=out[:whole])
    if rest:
        np.matmul(ones(rest), power[-rest:].swapaxes(0, 1), out=out[whole])


class Tiles:
    """The tiles and thresholds of one tuning's bands. They are worked out once, and used for every look."""

    def __init__(self, capture: Capture, tuning: Tuning, passband: Passband, pfa: float) -> None:
        self.passband = passband
        _, self.frames, bins = capture.power.shape
        self._spells = _spells(self.frames)
        low, high = ((edge_hz - capture.bins_hz[0]) / capture.bin_hz for edge_hz in (tuning.low_hz, tuning.high_hz))
        self.width = high - low  # in bins
        self.span = Ranges(low, high, bins)
        guard = np.minimum(_GUARD_BINS, self.width / 4)
        self.core = Ranges(low + guard, high - guard, bins)
        self.reach = Ranges(low - 0.5, high + 0.5, bins)  # holds the nearest bin to any carrier in the band
        self._used = slice(self.reach.first.min(), self.reach.stop.max())  # no tile lies outside these bins
        self._used_core = self.core.within(self._used)
        self.masked = self.span.sums(passband.clear) < 0.45 * self.span.count
        self.noise_bins = np.maximum(self.core.sums(passband.expected), 1e-9)
        self.line_limit = float(
            limit(variance(self.frames, 1) + passband.error, 1e-6)
        )  # noise stays under it in any bin
        self._set_thresholds(_SPENT * pfa / tuning.parts, bins)

    def _set_thresholds(self, chance: np.ndarray, bins: int) -> None:
        count, blocks, error = self.core.count, self.passband.blocks, self.passband.error
        # The floor is noisy too, but it moves with the bins that it was read from.
        shared = self.core.sums(np.isin(np.arange(bins), blocks)) / count
        floor_spread = variance(self.frames, blocks.size) * (1 - 2 * shared)
        # A band that makes up most of the floor cannot stand out from it.
        fills = shared * count > 0.8 * blocks.size
        carriers = np.array([count >= 2.5 * width for width in _WIDTHS])
        band_share = np.where(fills, 0.02, np.where(carriers[0], _BAND_SHARE, 1))
        own = variance(self.frames, np.maximum(self.noise_bins, 1))
        self._band_limit = limit(np.maximum(own + floor_spread, own / 5) + error, band_share * chance)
        self._band_limit *= self.noise_bins

        # Tiles of different sizes often fire together, so their shares may add up to more than the whole.
        carrier_chance = chance * np.maximum(1.15 * (1 - band_share), 0.01) / np.maximum(carriers.sum(axis=0), 1)
        widest = np.minimum(2 ** np.floor(np.log2(count)), _WIDEST)
        self._kinds: list[tuple[int, slice]] = []  # each a width, and the rows of one length of spell
        ranges, limits, causes = [], [], []
        for width in (1 << power for power in range(_WIDEST.bit_length())):
            places = np.maximum(count - width + 1, 1)
            for frames, rows in self._spells:
                if frames == self.frames:
                    used, cause = (count >= 2.5 * width) & (width in _WIDTHS), Cause.CARRIER
                    tries = independent_tries(places, frames, width, carrier_chance)
                    threshold = limit(variance(frames, width) + floor_spread + error, carrier_chance / tries)
                else:
                    used, cause = (widest == width) | (widest > 2 * width) & (width in _WIDTHS), Cause.BURST
                    tries = 16 * places * (rows.stop - rows.start)
                    threshold = _BURST_MARGIN * limit(variance(frames, width), chance / tries) if used.any() else 0
                if used.any():
                    self._kinds.append((width, rows))
                    ranges.append((self.core.first, self.core.first + places))
                    limits.append(np.where(used, threshold * frames * width, np.inf))
                    causes.append(cause)
        ranges.append((self.reach.first, self.reach.stop))
        limits.append(_BURST_MARGIN * limit(variance(self.frames, 1), chance / 16 / count))
        causes.append(Cause.CARRIER)
        starts = (self._used.stop - self._used.start) * np.arange(len(ranges)) - self._used.start
        self._cuts = (np.array(ranges) + starts[:, None, None]).mT[:, self.core.order].ravel()
        self._limits = np.array(limits, np.float32)[:, self.core.order]
        self._causes = np.array(causes, np.uint8)[:, None]

    def pool(self, power: np.ndarray) -> Pooled:
        source, had, weights = power[..., self._used].swapaxes(0, 1), 1, self.passband.weights
        rows = np.empty((self._spells[-1][1].stop, *source.shape[1:]), np.float32)
        for frames, which in self._spells[:-1]:
            _add_frames(source, frames // had, rows[which])
            source, had = rows[which], frames
        total = ones(self.frames) @ power
        rows[-1] = total[:, self._used]
        rows *= weights[self._used]
        return Pooled(rows, total * weights / self.frames)

    def test(self, pooled: Pooled, floor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cause that each band's tiles give, and its mean power as a multiple of the floor: (looks, bands)."""
        energy = self.core.sums(pooled.white) / floor[:, None]
        loud = energy > self._band_limit
        # A band that fires as a whole needs no smaller tile.
        cause = np.empty(loud.shape, np.uint8) if np.count_nonzero(loud) == loud.size else self._parts(pooled, floor)
        cause[loud] = _ENERGY
        return cause, energy / self.noise_bins

    def _parts(self, pooled: Pooled, floor: np.ndarray) -> np.ndarray:
        """The cause that the carrier and burst tiles give."""
        spells, looks, bins = pooled.rows.shape
        # After the tiles come the carriers anywhere in a band, and a spare row for the last range to end in.
        peaks = np.zeros((looks, len(self._kinds) + 2, bins), np.float32)
        step = max(_CACHED_CELLS // (spells * bins), 1)
        for first in range(0, looks, step):
            self._slide(pooled.rows[:, first : first + step], peaks[first : first + step])
        if np.count_nonzero(pooled.white[:, self._used] > _BURST_MARGIN * floor[:, None]):
            peaks[:, -2] = lines(pooled.white, 2)[:, self._used]
        strongest = np.maximum.reduceat(peaks.reshape(looks, -1), self._cuts, axis=1)[:, ::2]
        fired = strongest.reshape(looks, *self._limits.shape) > self._limits * floor[:, None, None].astype(np.float32)
        return np.maximum.reduce(fired * self._causes, axis=1).take(self.core.unsort, axis=1)

    def _slide(self, rows: np.ndarray, peaks: np.ndarray) -> None:
        """Fill `peaks` with the strongest tile of each kind that begins at each bin."""
        # Sums that run over the end of a row, or into the padding, are never inside a band.
        wide, had = np.zeros(rows.size + _WIDEST, np.float32), 1
        tiles = wide[: rows.size].reshape(rows.shape)
        tiles[:] = rows
        for kind, (width, which) in enumerate(self._kinds):
            while had < width:
                wide, had = wide[:-had] + wide[had:], 2 * had
                tiles = wide[: rows.size].reshape(rows.shape)
            peaks[:, kind] = tiles[-1] if which.start == len(rows) - 1 else np.maximum.reduce(tiles[which])

    def airtime(self, pooled: Pooled, floor: np.ndarray) -> np.ndarray:
        """The share of each look in which a band's signal was on. One too weak to follow counts as steady."""
        frames = self._spells[0][0]
        spells, cells = pooled.rows[: self.frames // frames], frames * self.noise_bins
        excess = np.maximum(self._used_core.sums(spells) / (floor[:, None] * cells) - 1, 1e-9)
        on_level = np.add.reduce(excess * excess) / np.add.reduce(excess)
        on = np.add.reduce(excess > 0.35 * on_level) / len(spells)
        return np.where(on_level**2 * cells > 40, on, 1.0)


def _spells(frames: int) -> list[tuple[int, slice]]:
    """The lengths of spell in a look of this many frames, each with its rows in `Pooled`."""
    spells, row, length = [], 0, 4 if frames > 100 else 2 if frames > 5 else 1
    while length <= frames / 3:
        count = -(-frames // length)
        spells.append((length, slice(row, row + count)))
        row, length = row + count, 4 * length
    return [*spells, (frames, slice(row, row + 1))]
