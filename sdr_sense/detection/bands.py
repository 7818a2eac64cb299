"""The energy tests for the bands of one tuning. Each compares a mean of power / noise with a CFAR threshold.

    threshold = the value that a gamma variable of mean 1 and variance v exceeds with probability p_fa
    v = variance of the tile's mean + variance of the gain estimate + variance of the floor's error

A band's p_fa is shared among four tests: the mean of the whole band, carrier tiles, burst tiles and single bins.
A carrier tile is a few bins for the whole look, and a burst tile is some bins for a part of it (hits.py).
Thresholds are linear multiples of the noise. `tile_threshold` keeps them above the SNR wall, and adds bursts' margin.
They are worked out once for a floor, and serve every look: start at `BandTests.run`. Arrays are (bands,) unless marked.
"""

from typing import NamedTuple

import numpy as np

from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection.findings import Cause
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.hits import (
    MAX_TILE_WIDTH,
    TILE_WIDTHS,
    Hits,
    Tile,
    active_blocks,
    narrow_peaks,
    tile_threshold,
    time_blocks,
)
from sdr_sense.detection.ranges import BinRanges
from sdr_sense.detection.statistics import independent_trials, threshold
from sdr_sense.detection.tolerances import TOLERANCES

_PFA_SPENT = 0.92  # of the false-alarm rate; the rest allows for what the model leaves out
_BAND_PFA_SHARE = 0.7  # of that goes to the whole band, if it also has carrier tiles
_BURST_PFA_SHARE = 1 / 16  # goes to each size of burst tile and to single bins, whose thresholds also have a margin
_TILE_OVERLAP = 1.15  # carrier tiles often fire together, so their shares may add up to this much of what is left
_SURE_CARRIER_PFA = 1e-6  # for one bin
_P_TOO_LOW = 1e-3  # that a level reads under its lower bound, where that decides a verdict
_MIN_BAND_TO_TILE = 2.5  # a band gets carrier tiles of a width only if it is this many times as wide
_MIN_UNMASKED = 0.45  # the share of a band's bins that must show the air
_STRONG = 3.5  # this many times a threshold's excess over the noise is beyond any false alarm
_CONTINUOUS_BAND, _CONTINUOUS_CARRIER = 1.2, 4.0  # a quiet spectrum this many times the noise is surely a signal
_ENERGY = Cause.ENERGY.value


class BandResults(NamedTuple):
    """Each is (looks, bands)."""

    cause: np.ndarray  # which test fired: ENERGY, CARRIER or BURST; otherwise NOISE_ONLY
    ratio: np.ndarray  # the band's mean power over the look's own noise
    strong: np.ndarray  # it fired beyond any false alarm


class _TileTest(NamedTuple):
    first: np.ndarray  # the tile may start at the bins from `first` up to `stop`
    stop: np.ndarray
    threshold: np.ndarray  # for its sum; infinite in a band that does not use it
    cause: Cause


class BandTests:
    """The thresholds of one tuning's bands over one floor. `pfa` is for one band in one look."""

    def __init__(self, capture: Capture, tuning: Tuning, floor: Floor, pfa: float) -> None:
        self.floor, self._leak_bins, bins = floor, capture.leak_bins, len(capture.bins_hz)
        low, high = (capture.place_of(edge_hz) for edge_hz in (tuning.low_hz, tuning.high_hz))
        self.width_bins = (tuning.high_hz - tuning.low_hz) / capture.bin_hz

        # `span` is the band's bins. `core` leaves out the guard bins, into which the window leaks a neighbour.
        # `outer` takes in the bin nearest to any carrier in the band, even one at its very edge.
        self.span = BinRanges(low, high, bins)
        guard = np.minimum(self._leak_bins, self.width_bins / 4)
        self.core = BinRanges(low + guard, high - guard, bins)
        half_bin = np.where((self.width_bins < 1) | bool(self._leak_bins), 0.49, 0)
        self.outer = BinRanges(low - half_bin, high + half_bin, bins)
        self.used = slice(int(self.outer.first.min()), int(self.outer.stop.max()))  # no tile lies outside these bins
        self._used_core = self.core.within(self.used)
        self._core_noise = np.maximum(self.core.sums(floor.whitened_noise), 1e-9)  # the core's sum with noise alone

        self.level = self.span.means(floor.level)
        self.excess_noise = self.span.means(floor.excess_noise)
        self.masked = self.span.means(floor.spur_free | floor.clock_lines) < _MIN_UNMASKED
        self.dead = self.span.sums(floor.dead) > 0
        narrow = (tuning.parts == 1) & (self.width_bins * capture.bin_hz < TOLERANCES.narrow_channel_hz)
        self.spur = narrow & (self.outer.sums(floor.clock_lines) > 0)
        bin_variance = floor.variance(floor.frames, 1)
        self.carrier_threshold = float(tile_threshold(floor, floor.frames, bin_variance, _SURE_CARRIER_PFA))
        self._set_thresholds(_PFA_SPENT * pfa / tuning.parts)

    def run(self, hits: Hits) -> BandResults:
        """Test the mean of each whole band, and then its tiles, unless every band has fired in every look."""
        ratio = self.core.sums(hits.ratio) / self._core_noise
        band_fired = ratio > self._band_threshold
        strong = ratio > 1 + _STRONG * np.abs(self._band_threshold - 1)
        if np.count_nonzero(band_fired) == band_fired.size:
            return BandResults(np.full(band_fired.shape, _ENERGY, np.uint8), ratio, strong)

        over_threshold = self._highest_tiles(hits) / self._tile_thresholds  # (looks, tests, bands)
        # Of the tests that fired, the highest cause is reported, so a carrier comes before a burst.
        # `unsort` takes the bands from the order of frequency back to the tuning's.
        cause = np.maximum.reduce((over_threshold > 1) * self._causes, axis=1).take(self.core.unsort, axis=1)
        cause[band_fired] = _ENERGY
        strong |= (np.maximum.reduce(over_threshold, axis=1) > _STRONG - 1).take(self.core.unsort, axis=1)
        return BandResults(cause, ratio, strong)

    def airtime(self, hits: Hits) -> np.ndarray | float:
        """The share of each look in which each band's signal was on, (looks, bands)."""
        frames, _ = hits.blocks[0]
        if frames == self.floor.frames:
            return 1.0
        whole_blocks, cells = hits.block_sums[: self.floor.frames // frames], frames * self._core_noise
        excess = self._used_core.sums(whole_blocks) / cells - 1
        return np.add.reduce(active_blocks(excess, cells)) / len(whole_blocks)

    def _highest_tiles(self, hits: Hits) -> np.ndarray:
        """The highest sum of each tile test inside each band: (looks, tests, bands in order of frequency)."""
        looks = len(hits.ratio)
        # After the tiles comes a row for the single bins, and a spare row for the last range to end in.
        sums = np.zeros((looks, len(self._tiles) + 2, self.used.stop - self.used.start), np.float32)
        hits.tile_maxima(self._tiles, sums)
        if hits.ratio[:, self.used].max() > self._lowest_bin_threshold:
            sums[:, -2] = narrow_peaks(hits.ratio, self._leak_bins)[:, self.used]
        highest = np.maximum.reduceat(sums.reshape(looks, -1), self._cuts, axis=1)[:, ::2]
        return highest.reshape(looks, *self._tile_thresholds.shape)

    def _set_thresholds(self, pfa: np.ndarray) -> None:
        floor, count = self.floor, self.core.count
        # The gain estimate is noisy too, but its error partly cancels in a band that holds its reference bins.
        is_reference = np.zeros(len(floor.level), bool)
        is_reference[floor.reference_bins] = True
        reference_count = self.core.sums(is_reference)
        gain_variance = floor.gain_variance * (1 - 2 * reference_count / count)

        # A band that holds most of the reference bins cannot stand out from them, so its tiles get nearly all of p_fa.
        carrier_sizes = np.sum([count >= _MIN_BAND_TO_TILE * width for width in TILE_WIDTHS], axis=0)
        is_own_reference = reference_count > 0.8 * floor.reference_bins.size
        band_share = np.where(is_own_reference, 0.02, np.where(carrier_sizes, _BAND_PFA_SHARE, 1))
        carrier_pfa = pfa * np.maximum(_TILE_OVERLAP * (1 - band_share), 0.01) / np.maximum(carrier_sizes, 1)

        band_variance = floor.variance(floor.frames, np.maximum(self._core_noise, 1))
        self.lower_bound = self._lower_bound(band_variance)
        self._band_threshold = self._whole_band_threshold(_with_gain(band_variance, gain_variance), band_share * pfa)
        self._tiles, tile_tests = self._tile_tests(gain_variance, carrier_pfa, _BURST_PFA_SHARE * pfa)
        self._pack([*tile_tests, self._single_bin_test(_BURST_PFA_SHARE * pfa)])

    def _lower_bound(self, variance: np.ndarray) -> np.ndarray:
        """The lowest share of its true level that a mean with this variance is likely to read."""
        return threshold(variance + self.floor.error_variance, 1 - _P_TOO_LOW)

    def _whole_band_threshold(self, variance: np.ndarray, pfa: np.ndarray) -> np.ndarray:
        cfar = tile_threshold(self.floor, self.floor.frames, variance, pfa)
        # A weak signal that has never paused counts as on, unless the look is clearly lower than its level.
        continuous = self.core.means(self.floor.continuous_ratio)
        has_continuous = continuous > np.maximum(np.sqrt(cfar), _CONTINUOUS_BAND)
        return np.where(has_continuous, np.minimum(cfar, continuous * self.lower_bound), cfar)

    def _tile_tests(
        self, gain_variance: np.ndarray, carrier_pfa: np.ndarray, burst_pfa: np.ndarray
    ) -> tuple[list[Tile], list[_TileTest]]:
        """The sizes of tile that some band uses, in rising order of width, and the test for each."""
        floor, count = self.floor, self.core.count
        widest = np.minimum(2 ** np.floor(np.log2(count)), MAX_TILE_WIDTH)  # that fits in each band
        tiles, tests = [], []
        for width in (1 << power for power in range(MAX_TILE_WIDTH.bit_length())):
            positions, is_standard = np.maximum(count - width + 1, 1), width in TILE_WIDTHS
            for frames, rows in time_blocks(floor.frames):
                if frames == floor.frames:
                    used, cause = is_standard & (count >= _MIN_BAND_TO_TILE * width), Cause.CARRIER
                else:
                    used, cause = (widest == width) | (is_standard & (widest > 2 * width)), Cause.BURST
                if not used.any():
                    continue
                variance = floor.variance(frames, width)
                if cause == Cause.CARRIER:
                    variance = _with_gain(variance, gain_variance)
                    pfa = carrier_pfa / independent_trials(positions, frames, width, carrier_pfa)
                else:
                    pfa = burst_pfa / positions / (rows.stop - rows.start)
                sum_threshold = np.where(used, tile_threshold(floor, frames, variance, pfa) * frames * width, np.inf)
                tiles.append(Tile(width, frames, rows))
                tests.append(_TileTest(self.core.first, self.core.first + positions, sum_threshold, cause))
        return tiles, tests

    def _single_bin_test(self, pfa: np.ndarray) -> _TileTest:
        """For a narrow peak anywhere in the band. It is the only test that covers the guard bins."""
        floor = self.floor
        variance = floor.variance(floor.frames, 1)
        cfar = tile_threshold(floor, floor.frames, variance, pfa / self.core.count) * TOLERANCES.burst_margin
        continuous = self.outer.maxima(narrow_peaks(floor.continuous_ratio, self._leak_bins))
        still_on = np.where(continuous > _CONTINUOUS_CARRIER, continuous * self._lower_bound(variance), np.inf)
        return _TileTest(self.outer.first, self.outer.stop, np.minimum(cfar, still_on), Cause.CARRIER)

    def _pack(self, tests: list[_TileTest]) -> None:
        """Lay the tests' rows end to end, so that one `reduceat` finds the maximum for every test and band."""
        row_starts = (self.used.stop - self.used.start) * np.arange(len(tests)) - self.used.start
        ranges = np.array([(test.first, test.stop) for test in tests]) + row_starts[:, None, None]
        self._cuts = ranges.mT[:, self.core.order].ravel()
        self._tile_thresholds = np.array([test.threshold for test in tests], np.float32)[:, self.core.order]
        self._lowest_bin_threshold = float(self._tile_thresholds[-1].min())
        self._causes = np.array([test.cause for test in tests], np.uint8)[:, None]


def _with_gain(variance: np.ndarray, gain_variance: np.ndarray) -> np.ndarray:
    """The gain's term is negative where its error cancels. At least a fifth of the variance is always kept."""
    return np.maximum(variance + gain_variance, variance / 5)
