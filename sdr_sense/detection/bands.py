"""The tests of one tuning's bands: the mean of the whole band, and the strongest tile of each kind inside it.

Thresholds are gamma quantiles. Their variance is that of the cells, plus the gain's, plus the floor's measured error.
"""

from typing import NamedTuple

import numpy as np

from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection.findings import Cause
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.hits import WIDEST, WIDTHS, Hits, Tile, lines, on_blocks, tile_threshold, time_blocks
from sdr_sense.detection.ranges import Ranges
from sdr_sense.detection.statistics import independent_tries, threshold
from sdr_sense.detection.tolerances import TOLERANCES

_SPENT = 0.92  # of the false-alarm rate; the rest allows for what the model leaves out
_BAND_SHARE = 0.7  # of that goes to the whole band, if it also has carrier tiles
_BURST_SHARE = 1 / 16  # bursts and lone bins, whose thresholds have a margin as well
_SURE_PFA = 1e-3  # that chance makes a level look lower than it is, where that decides a verdict
_STRONG = 3.5  # times a threshold's excess over the noise is beyond any false alarm
_STEADY_BAND, _STEADY_LINE = 1.2, 4.0  # a quiet spectrum this many times the noise is surely a signal
_ENERGY = Cause.ENERGY.value


class Energies(NamedTuple):
    """(looks, bands)."""

    cause: np.ndarray
    ratio: np.ndarray  # the mean power over the look's own noise
    strong: np.ndarray


class BandTests:
    """Worked out once for a floor, and used for every look. Arrays are (bands,)."""

    def __init__(self, capture: Capture, tuning: Tuning, floor: Floor, pfa: float) -> None:
        self.floor, bins = floor, len(capture.bins_hz)
        low, high = (capture.place_of(edge_hz) for edge_hz in (tuning.low_hz, tuning.high_hz))
        self.width = (tuning.high_hz - tuning.low_hz) / capture.bin_hz  # in bins
        self.span = Ranges(low, high, bins)
        # At a band's edges the window leaks a neighbour in, so only carriers count there.
        self._leak_bins = capture.leak_bins
        guard = np.minimum(self._leak_bins, self.width / 4)
        self.core = Ranges(low + guard, high - guard, bins)
        half = np.where((self.width < 1) | bool(self._leak_bins), 0.49, 0)
        self.reach = Ranges(low - half, high + half, bins)  # holds the nearest bin to any carrier in the band
        self.used = slice(int(self.reach.first.min()), int(self.reach.stop.max()))  # no tile lies outside these bins
        self._used_core = self.core.within(self.used)
        self._noise_bins = np.maximum(self.core.sums(floor.expected), 1e-9)

        self.level = self.span.means(floor.level)
        self.hump = self.span.means(floor.hump)
        self.masked = self.span.means(floor.clear | floor.clock_lines) < 0.45
        self.dead = self.span.sums(floor.dead) > 0
        self.spur = (self.reach.sums(floor.clock_lines) > 0) & (tuning.parts == 1)
        self.spur &= self.width * capture.bin_hz < TOLERANCES.narrow_channel_hz
        self.line_limit = float(tile_threshold(floor, floor.frames, floor.variance(floor.frames, 1), 1e-6))
        self._set_thresholds(_SPENT * pfa / tuning.parts)

    def _set_thresholds(self, pfa: np.ndarray) -> None:
        floor, count, look = self.floor, self.core.count, self.floor.frames
        # The gain is noisy too, but it moves with the bins that it was read from.
        read_from = np.zeros(len(floor.level), bool)
        read_from[floor.blocks] = True
        shared = self.core.sums(read_from)
        gain_variance = floor.gain_variance * (1 - 2 * shared / count)
        carriers = np.array([count >= 2.5 * width for width in WIDTHS])
        # A band that makes up most of those bins cannot stand out from them.
        band_share = np.where(shared > 0.8 * floor.blocks.size, 0.02, np.where(carriers[0], _BAND_SHARE, 1))
        own = floor.variance(look, np.maximum(self._noise_bins, 1))
        self.least = threshold(own + floor.error, 1 - _SURE_PFA)  # the share of its level that a band keeps by chance
        self._band_limit = tile_threshold(floor, look, np.maximum(own + gain_variance, own / 5), band_share * pfa)
        # A signal that the quiet spectrum has always held counts as on, unless the look shows it to be off.
        steady = self.core.means(floor.steady)
        known = steady > np.maximum(np.sqrt(self._band_limit), _STEADY_BAND)
        self._band_limit = np.where(known, np.minimum(self._band_limit, steady * self.least), self._band_limit)

        # Tiles of different sizes often fire together, so their shares may add up to more than the whole.
        carrier_pfa = pfa * np.maximum(1.15 * (1 - band_share), 0.01) / np.maximum(carriers.sum(axis=0), 1)
        widest = np.minimum(2 ** np.floor(np.log2(count)), WIDEST)
        self._tiles, ranges, limits, causes = list[Tile](), [], [], []
        for width in (1 << power for power in range(WIDEST.bit_length())):
            places = np.maximum(count - width + 1, 1)
            for frames, rows in time_blocks(look):
                if frames == look:
                    used, cause = (count >= 2.5 * width) & (width in WIDTHS), Cause.CARRIER
                else:
                    used, cause = (widest == width) | (widest > 2 * width) & (width in WIDTHS), Cause.BURST
                if not used.any():
                    continue
                variance = floor.variance(frames, width)
                if frames == look:
                    variance = np.maximum(variance + gain_variance, variance / 5)
                    tile_pfa = carrier_pfa / independent_tries(places, frames, width, carrier_pfa)
                else:
                    tile_pfa = _BURST_SHARE * pfa / places / (rows.stop - rows.start)
                self._tiles.append(Tile(width, frames, rows))
                ranges.append((self.core.first, self.core.first + places))
                limits.append(
                    np.where(used, tile_threshold(floor, frames, variance, tile_pfa) * frames * width, np.inf)
                )
                causes.append(cause)
        ranges.append((self.reach.first, self.reach.stop))
        lone = tile_threshold(floor, look, floor.variance(look, 1), _BURST_SHARE * pfa / count)
        line = self.reach.highest(lines(floor.steady, self._leak_bins))
        still_on = line * threshold(floor.variance(look, 1) + floor.error, 1 - _SURE_PFA)
        limits.append(np.minimum(lone * TOLERANCES.burst_margin, np.where(line > _STEADY_LINE, still_on, np.inf)))
        causes.append(Cause.CARRIER)
        starts = (self.used.stop - self.used.start) * np.arange(len(ranges)) - self.used.start
        self._cuts = (np.array(ranges) + starts[:, None, None]).mT[:, self.core.order].ravel()
        self._limits = np.array(limits, np.float32)[:, self.core.order]
        self._lone_limit = float(self._limits[-1].min())
        self._causes = np.array(causes, np.uint8)[:, None]

    def test(self, hits: Hits) -> Energies:
        ratio = self.core.sums(hits.ratio) / self._noise_bins
        loud = ratio > self._band_limit
        strong = ratio > 1 + _STRONG * np.abs(self._band_limit - 1)
        if np.count_nonzero(loud) == loud.size:
            return Energies(np.full(loud.shape, _ENERGY, np.uint8), ratio, strong)
        # After the tiles come the lone bins, and a spare row for the last range to end in.
        peaks = np.zeros((len(ratio), len(self._tiles) + 2, self.used.stop - self.used.start), np.float32)
        hits.strongest(self._tiles, peaks)
        if hits.ratio[:, self.used].max() > self._lone_limit:
            peaks[:, -2] = lines(hits.ratio, self._leak_bins)[:, self.used]
        strongest = np.maximum.reduceat(peaks.reshape(len(ratio), -1), self._cuts, axis=1)[:, ::2]
        over = strongest.reshape(len(ratio), *self._limits.shape) / self._limits
        cause = np.maximum.reduce((over > 1) * self._causes, axis=1).take(self.core.unsort, axis=1)
        cause[loud] = _ENERGY
        strong |= (np.maximum.reduce(over, axis=1) > _STRONG - 1).take(self.core.unsort, axis=1)
        return Energies(cause, ratio, strong)

    def airtime(self, hits: Hits) -> np.ndarray | float:
        """The share of each look in which a band's signal was on."""
        frames = hits.blocks[0][0]
        if frames == self.floor.frames:
            return 1.0
        blocks, cells = hits.rows[: self.floor.frames // frames], frames * self._noise_bins
        return np.add.reduce(on_blocks(self._used_core.sums(blocks) / cells - 1, cells)) / len(blocks)
