"""Boxes: where in frequency, and when, each look of a scan held a signal. They need no list of bands.

1. The tiles that pass their thresholds (hits.py) mark their bins, and adjacent marked bins make a run.
2. A run is cut at each valley that parts two signals (valleys.py), and the teeth of an idle LTE cell are joined.
3. Each run is then a box, whose edges hold 99% of its power: the occupied bandwidth of ITU-R SM.443.
4. Boxes that are side lobes, or distortion from clipping, are dropped.

`ratio` is power / noise, and `excess` is that less 1. Both are linear, and most arrays are laid out as runs.py says.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection.faults import distortion_share
from sdr_sense.detection.findings import Cause, Findings, Spectrum
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.hits import TILE_WIDTHS, Hits, active_blocks, tile_threshold, time_blocks
from sdr_sense.detection.runs import Runs
from sdr_sense.detection.statistics import relative_variance, threshold, to_db
from sdr_sense.detection.tolerances import TOLERANCES
from sdr_sense.detection.valleys import moving_mean, valleys

OUTSIDE_SHARE = 0.005  # of a signal's power lies beyond each of its edges
_CARRIER_WIDTHS, _BURST_WIDTHS = (1, *TILE_WIDTHS), (*TILE_WIDTHS, 128)  # of tiles, in bins
_MAX_HOLE_LEAKS = 4  # a run goes on over a hole of up to this many times the window's leakage
_VALLEY_DEPTH = 10.0  # the signals on both sides of a valley must be this many times stronger than it
_FADE_DEPTH, _FADING_HZ = 100.0, 500e3  # the depth in a run so wide that multipath cuts notches into it
_LOBE_POWER, _LOBE_PEAK = 1 / 300, 30.0  # a side lobe has less of its run's power, and a lower peak over its skirt
_STRONG_SIGMAS, _STRONG_EXCESS = 20.0, 2.0  # beyond any false alarm, and any error of the floor
_THROUGH_SPUR = 3.0  # a signal shows through a spur at this many times what the spur may rise to
# An idle LTE cell sends only its reference signals, on every third or sixth subcarrier. No channel raster is like it.
_COMB_HZ, _COMB_TEETH, _COMB_GAP_HZ, _COMB_COHERENCE = 45e3, 8, 400e3, 0.55
_BRIEF_SHARE = 0.6  # of a look


class Box(NamedTuple):
    """A table with a row for each box, in order of look and then of frequency."""

    look: np.ndarray
    first: np.ndarray  # its bins, skirts included
    stop: np.ndarray
    low_hz: np.ndarray  # the edges of its occupied bandwidth
    high_hz: np.ndarray
    on_s: np.ndarray  # from the start of the look
    off_s: np.ndarray
    share: np.ndarray  # of the look, in which it was on
    power_hz: np.ndarray  # C/N0 while it was on: its power over the noise in 1 Hz
    strong: np.ndarray  # beyond any false alarm

    @property
    def brief(self) -> np.ndarray:
        """True for the start or the end of a burst, whose spectrum is rough, and spread by the keying."""
        return self.share < _BRIEF_SHARE

    def rows(self, keep: np.ndarray) -> "Box":
        return Box(*(column[keep] for column in self))


NO_BOX = Box(*(np.empty(0, kind) for kind in (int,) * 3 + (float,) * 6 + (bool,)))


@dataclass(frozen=True, eq=False)
class Boxes:
    """The boxes of one capture, with the spectra that they were found in. Unusable bins are left out."""

    capture: Capture
    bins_hz: np.ndarray
    spur_factor: np.ndarray  # (bins,) what DC and spurs multiply the noise by
    excess: np.ndarray  # (looks, bins) power / noise - 1
    residual: np.ndarray  # the same, but 0 inside boxes, and NaN where the lack of a box proves nothing
    box: Box


class BoxFinder:
    """Finds the boxes in `range_hz`, for one floor. `pfa` is the probability of a false box in a look."""

    def __init__(self, capture: Capture, floor: Floor, range_hz: tuple[float, float], pfa: float) -> None:
        self.floor = floor
        usable = np.isfinite(floor.spur_factor) & ~floor.dead
        self._bins = np.flatnonzero(usable & (capture.bins_hz >= range_hz[0]) & (capture.bins_hz <= range_hz[1]))
        self._columns = len(self._bins) + 1  # cells in a look, with the blank one
        self.used = slice(int(self._bins[0]), int(self._bins[-1]) + 1) if len(self._bins) else slice(0, 0)
        self._bins_hz, self._spur_factor = capture.bins_hz[self._bins], floor.spur_factor[self._bins]
        used_bins = max(self.used.stop - self.used.start, 1)
        self.density = float(floor.level[self.used].sum()) / used_bins / capture.bin_hz  # the noise in 1 Hz

        max_step_hz = np.inf if capture.hops is None else 2.5 * capture.bin_hz  # no run goes on over a gap in a log
        self._before_gaps = np.flatnonzero(np.diff(self._bins_hz, append=np.inf) > max_step_hz)
        self._spurs, spur_free = np.flatnonzero(self._spur_factor > 1), np.flatnonzero(self._spur_factor == 1)
        spur_free = spur_free if len(spur_free) else self._spurs
        above = np.searchsorted(spur_free, self._spurs)
        self._beside_spurs = spur_free.take(np.array([above - 1, above]), mode="clip")  # the nearest on each side
        error_variance = float(f"{floor.error_variance:.2g}")  # rounded, so that many floors share their thresholds
        self._thresholds = _tile_thresholds(floor.frames, floor.averages, error_variance, len(self._bins), pfa)

    def find(self, hits: Hits, signal_rise: np.ndarray, inconclusive: np.ndarray, min_snr: float = 0.0) -> Boxes:
        """`signal_rise`, (looks, 1), is each look's floor over the true noise. `inconclusive` marks looks."""
        capture, bins = hits.capture, len(self._bins)
        block_sums = self._block_sums(hits, signal_rise)
        ratio = block_sums[-1] / np.float32(self.floor.frames)
        fired = self._fired_bins(block_sums, hits.blocks)
        self._fill_in_spurs(ratio)
        distortion = self._distortion(hits, signal_rise)
        clipped = np.flatnonzero(distortion)
        if len(clipped):  # clipping splatters over every bin
            splatter = np.minimum(3 * np.median(ratio[clipped], axis=1), distortion[clipped])
            fired[clipped] &= ratio[clipped] > splatter[:, None]

        excess = ratio - 1
        residual, box = excess.copy(), NO_BOX
        if fired.any():
            runs = self._runs(fired, _MAX_HOLE_LEAKS * capture.leak_bins)
            box = self._boxes(hits, block_sums.reshape(len(block_sums), -1), ratio.ravel(), runs, distortion)
            look_starts = box.look * self._columns
            residual.ravel()[Runs(look_starts + box.first, look_starts + box.stop).cells()] = 0
            if min_snr:
                box = box.rows(box.power_hz >= min_snr * (box.high_hz - box.low_hz))
        residual[inconclusive | (distortion > 0)] = np.nan
        if hits.missing is not None:
            residual[:, :bins][hits.missing[:, self._bins]] = np.nan
        return Boxes(capture, self._bins_hz, self._spur_factor, excess[:, :bins], residual[:, :bins], box)

    def _block_sums(self, hits: Hits, signal_rise: np.ndarray) -> np.ndarray:
        """`Hits.block_sums` without the unusable bins, and with the blank cell after each look."""
        source = hits.block_sums
        sums = np.zeros((*source.shape[:2], self._columns), np.float32)
        breaks = np.flatnonzero(np.diff(self._bins, prepend=-2, append=-2) != 1).tolist()
        for first, stop in pairwise(breaks):  # slices copy faster than an index array
            start = self._bins[first] - self.used.start
            sums[..., first:stop] = source[..., start : start + stop - first]
        return sums * signal_rise if signal_rise.max() > 1 else sums

    def _fired_bins(self, block_sums: np.ndarray, blocks: list[tuple[int, slice]]) -> np.ndarray:
        """The bins of the tiles that pass their thresholds, (looks, columns).

        A tile that has fired is then set to the level of noise, so that it sets off no wider or shorter tile.
        """
        size, columns = block_sums[0].size, self._columns
        fired = np.zeros(size, bool)
        for (frames, rows), thresholds in zip(blocks[::-1], self._thresholds, strict=True):
            sums, summed_width = block_sums[rows].flatten(), 1
            sums.reshape(-1, size)[:, np.flatnonzero(fired)] = frames
            for width, sum_threshold in thresholds:
                while summed_width < width:  # adding a shifted copy doubles the width of a sliding sum
                    sums, summed_width = sums[:-summed_width] + sums[summed_width:], 2 * summed_width
                if sums.max() > sum_threshold:
                    over = np.flatnonzero(sums > sum_threshold)
                    sums[over] = frames * width
                    starts = np.zeros(size, bool)
                    starts[over % size] = True
                    starts.reshape(-1, columns)[:, columns - width :] = False  # these tiles run past their look
                    fired |= _widen(starts, width)
        by_look = fired.reshape(-1, columns)
        by_look[:, -1] = False
        return by_look

    def _fill_in_spurs(self, ratio: np.ndarray) -> None:
        """In place: a signal that stands out of a spur gets its true level there, and a wide one goes on under it."""
        if not len(self._spurs):
            return
        whitened = ratio[:, self._spurs]
        without_spur = (TOLERANCES.spur_margin * whitened - 1) * self._spur_factor[self._spurs]
        own = np.where(whitened > _THROUGH_SPUR, without_spur, whitened)
        ratio[:, self._spurs] = np.maximum(own, ratio[:, self._beside_spurs].min(axis=1))

    def _distortion(self, hits: Hits, signal_rise: np.ndarray) -> np.ndarray:
        """The most that clipping adds to a bin, over the noise, (looks,). What clips may lie outside the range."""
        capture = hits.capture
        clipped = capture.clipped > TOLERANCES.max_clipped
        if not clipped.any():
            return np.zeros(len(clipped))
        bin_noise = hits.gain[:, 0] * self.density * capture.bin_hz
        strongest = capture.mean_power.max(axis=1) * signal_rise[:, 0] / bin_noise
        return clipped * strongest * distortion_share(capture.clipped)

    def _runs(self, fired: np.ndarray, max_hole: int) -> Runs:
        runs = Runs.where(fired)
        look = runs.first // self._columns
        runs = runs.join((runs.first[1:] - runs.stop[:-1] <= max_hole) & (look[1:] == look[:-1]))
        if len(self._before_gaps):
            cells = (self._columns * np.arange(len(fired))[:, None] + self._before_gaps).ravel()
            runs = runs.cut(cells[fired.ravel()[cells] & fired.ravel()[cells + 1]] + 1)
        return runs

    def _boxes(self, hits: Hits, block_sums: np.ndarray, ratio: np.ndarray, whole: Runs, distortion: np.ndarray) -> Box:
        """Steps 2 to 4, for the `whole` runs of step 1."""
        capture, floor, leak_bins = hits.capture, self.floor, hits.capture.leak_bins
        troughs, crests = moving_mean(ratio, leak_bins // 2), moving_mean(ratio, leak_bins)
        on = self._active_blocks(hits, block_sums, whole)
        on_frames = np.maximum(np.rint(on.mean(axis=0) * floor.frames), 1).astype(int)
        noise_depth = _noise_depths(floor.frames, floor.averages, leak_bins)[on_frames]
        may_fade = (whole.widths * capture.bin_hz > _FADING_HZ) & bool(leak_bins)
        cuts = valleys(troughs, crests, *whole, noise_depth, np.where(may_fade, _FADE_DEPTH, _VALLEY_DEPTH))
        runs = whole.cut(cuts)
        if leak_bins and len(runs.first) >= _COMB_TEETH:
            runs = self._join_combs(runs, crests, capture.bin_hz)
        if runs is not whole:
            on = self._active_blocks(hits, block_sums, runs)

        power = np.maximum(runs.reduce(np.add, ratio) - runs.widths, 1e-3)  # over the noise of one bin
        box = self._measure(capture, runs, on, power, self._occupied_bins(runs, ratio, troughs, leak_bins))

        keep = runs.reduce(np.maximum, ratio) > distortion[box.look]
        if len(cuts):
            keep &= ~_side_lobes(runs, whole, power, troughs, crests)
        return box if keep.all() else box.rows(keep)

    def _active_blocks(self, hits: Hits, block_sums: np.ndarray, runs: Runs) -> np.ndarray:
        """When each run's signal was on: (the shortest blocks of time, runs)."""
        frames, rows = hits.blocks[0]
        block_frames = np.minimum(self.floor.frames - frames * np.arange(rows.stop), frames)[:, None]
        widths = runs.widths
        return active_blocks(runs.reduce(np.add, block_sums[rows]) / (block_frames * widths) - 1, frames * widths)

    def _join_combs(self, runs: Runs, crests: np.ndarray, bin_hz: float) -> Runs:
        """Join each chain of n runs whose peaks lie on LTE's raster: |Σ exp(2πj f / 45 kHz)| is then close to n."""
        cells, look = runs.cells(), runs.first // self._columns
        # A run may hold several teeth. Its peak is on one of them, and its middle need not be.
        peaks = cells[crests[cells] == np.repeat(runs.reduce(np.maximum, crests), runs.widths)]
        peaks_hz = self._bins_hz[peaks[peaks.searchsorted(runs.first)] % self._columns]
        chained = (look[1:] == look[:-1]) & ((runs.first[1:] - runs.stop[:-1]) * bin_hz < _COMB_GAP_HZ)
        chain = np.append(0, np.cumsum(~chained))
        teeth, chain_starts = np.bincount(chain), np.flatnonzero(np.append(True, ~chained))
        phasor_sums = np.abs(np.add.reduceat(np.exp(2j * np.pi * peaks_hz / _COMB_HZ), chain_starts))
        # n phasors at random add up to about √n. Beside a sure comb, a few coherent teeth are more of it.
        is_comb = phasor_sums > np.maximum(_COMB_COHERENCE * teeth, np.sqrt(_COMB_TEETH * teeth))
        if is_comb.any():
            is_comb |= (teeth > 2) & (phasor_sums > _COMB_COHERENCE**0.5 * teeth)
        with_next = chained & is_comb[chain[1:]]
        return runs.join(with_next) if with_next.any() else runs

    def _occupied_bins(self, runs: Runs, ratio: np.ndarray, smoothed: np.ndarray, leak_bins: int) -> np.ndarray:
        """The edges of each run's occupied bandwidth, (2, runs), in bins from the lower edge of the first bin."""
        # Noise beside a signal would pull its edges outward, so only cells two sigma above the noise count.
        sigma = (self.floor.variance(self.floor.frames, leak_bins + 1) + self.floor.error_variance) ** 0.5
        cells, widths = runs.cells(), runs.widths
        weights = np.maximum(ratio[cells] - 1, 0) * (smoothed[cells] > 1 + 2 * sigma) + 1e-6
        # Each run is scaled to a sum of 1, or a strong one would round a weak one away in the running sum.
        ends = np.cumsum(widths)
        shares = weights / np.repeat(np.add.reduceat(weights, ends - widths, dtype=float), widths)
        sums = np.cumsum(shares)
        targets = np.arange(len(widths)) + np.array([[OUTSIDE_SHARE], [1 - OUTSIDE_SHARE]])
        crossings = sums.searchsorted(targets)
        edges = crossings + 1 - (sums[crossings] - targets) / shares[crossings]
        look_starts = runs.first // self._columns * self._columns
        return edges + (runs.stop - ends - look_starts)

    def _measure(self, capture: Capture, runs: Runs, on: np.ndarray, power: np.ndarray, edges: np.ndarray) -> Box:
        look, share = runs.first // self._columns, on.mean(axis=0)
        width = np.maximum(edges[1] - edges[0], 1)
        snr = power / width / share
        sigma = np.sqrt(self.floor.variance(self.floor.frames, width) / share + self.floor.error_variance)
        edge_bins = np.minimum(edges.astype(int), len(self._bins) - 1)
        low_hz, high_hz = self._bins_hz[edge_bins] + (edges - edge_bins - 0.5) * capture.bin_hz
        block_s = capture.duration_s / len(on)
        return Box(
            look=look,
            first=runs.first - look * self._columns,
            stop=runs.stop - look * self._columns,
            low_hz=low_hz,
            high_hz=high_hz,
            on_s=on.argmax(axis=0) * block_s,
            off_s=capture.duration_s - on[::-1].argmax(axis=0) * block_s,
            share=share,
            power_hz=power / share * capture.bin_hz,
            strong=snr > np.maximum(_STRONG_SIGMAS * sigma, _STRONG_EXCESS),
        )


def verdicts(box: Box, tuning: Tuning, spectrum: Spectrum, density: np.ndarray, otherwise: int = 0) -> Findings:
    """Findings for the scheduler: a band is busy where a box lies in it, and has the cause `otherwise` elsewhere.

    `density` is each look's noise in 1 Hz.
    """
    widths_hz = tuning.high_hz - tuning.low_hz
    overlaps = (box.low_hz[:, None] < tuning.high_hz) & (box.high_hz[:, None] > tuning.low_hz)  # (boxes, bands)
    power_hz = np.zeros((len(spectrum.t_s), len(tuning.bands)))
    np.add.at(power_hz, box.look, overlaps * (box.power_hz * box.share)[:, None])
    busy, excess = power_hz > 0, power_hz / widths_hz
    noise_db = to_db(density[:, None] * widths_hz)
    return Findings(
        cause=np.where(busy, Cause.ENERGY.value, int(otherwise)).astype(np.uint8),
        power_db=noise_db + to_db(1 + excess),
        noise_db=noise_db,
        snr_db=to_db(np.maximum(excess, 0.01)),
        strong=busy,
        interference=excess,
        airtime=busy.astype(float),
        rise_db=np.zeros(len(busy)),
        spectrum=spectrum,
    )


def with_looks(boxes: Boxes, looks: np.ndarray, again: Boxes) -> Boxes:
    """`boxes`, with these of its looks replaced by those of `again`."""
    boxes.excess[looks], boxes.residual[looks] = again.excess, again.residual
    kept = boxes.box.rows(~np.isin(boxes.box.look, looks))
    fresh = again.box._replace(look=looks[again.box.look])
    box = Box(*map(np.append, kept, fresh))
    return replace(boxes, box=box.rows(np.argsort(box.look, kind="stable")))


def _side_lobes(runs: Runs, whole: Runs, power: np.ndarray, troughs: np.ndarray, crests: np.ndarray) -> np.ndarray:
    """The runs that are weak beside the `whole` run that they were cut from, and stand on its skirt."""
    parent = np.searchsorted(whole.first, runs.first, "right") - 1
    is_weak = power < _LOBE_POWER * np.bincount(parent, power)[parent]
    skirt = np.maximum(troughs[runs.first], troughs[runs.stop])
    return is_weak & (skirt > TOLERANCES.spur_margin) & (runs.reduce(np.maximum, crests) < _LOBE_PEAK * skirt)


@lru_cache(256)
def _tile_thresholds(
    look_frames: int, averages: float, error_variance: float, bins: int, pfa: float
) -> list[list[tuple[int, float]]]:
    """For each length of block, the longest first: each width of tile, with the threshold for its sum."""
    floor = replace(Floor.flat(1, look_frames), averages=averages, error_variance=error_variance)
    blocks, thresholds = time_blocks(look_frames), []
    for frames, rows in blocks[::-1]:
        all_widths = _CARRIER_WIDTHS if frames == look_frames else _BURST_WIDTHS
        widths = [width for width in all_widths if width <= bins / 2 + 1]
        trials = len(blocks) * len(widths) * (rows.stop - rows.start) * bins
        means = [tile_threshold(floor, frames, floor.variance(frames, width), pfa / max(trials, 1)) for width in widths]
        thresholds.append([(width, float(mean) * frames * width) for width, mean in zip(widths, means, strict=True)])
    return thresholds


@lru_cache(16)
def _noise_depths(frames: int, averages: float, leak_bins: int) -> np.ndarray:
    """The deepest valley, as crest / trough, that a flat, noise-like signal shows. It is indexed by the frames on."""
    crest_variance, trough_variance = (
        np.array([relative_variance(max(count, 1), 2 * half_width + 1) for count in range(frames + 1)]) / averages
        for half_width in (leak_bins, leak_bins // 2)
    )
    return threshold(crest_variance, 1e-3) / threshold(trough_variance, 1 - 1e-6)


def _widen(starts: np.ndarray, width: int) -> np.ndarray:
    """In place: mark `width` cells, a power of two, from each marked start."""
    for power in range(width.bit_length() - 1):
        starts[1 << power :] |= starts[: -(1 << power)].copy()
    return starts
