"""Boxes: where and when each look held a signal. They are the reduction of a capture's tiles that needs no bands.

Tiles that stand out are joined into runs of bins. A run is cut at each valley that parts two signals, and each piece is
a box, whose edges hold 99% of its power: the occupied bandwidth of ITU-R SM.443.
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
from sdr_sense.detection.statistics import relative_variance, threshold, to_db
from sdr_sense.detection.tolerances import TOLERANCES
from sdr_sense.detection.valleys import moving_mean, valleys

OUTSIDE_SHARE = 0.005  # of a signal's power lies beyond each of its edges
_STEADY_WIDTHS, _BURST_WIDTHS = (1, *TILE_WIDTHS), (*TILE_WIDTHS, 128)  # of tiles, in bins
_BRIDGED_LEAKS = 4  # a run goes on over a hole of up to this many times the window's leak
_VALLEY = 10.0  # the signals on both sides of a valley are this many times stronger than it,
_FADE, _FADING_HZ = 100.0, 500e3  # or this many in a run so wide that multipath cuts notches into it
_SKIRT_POWER, _SKIRT_PEAK = 1 / 300, 30.0  # a side lobe's share of its run's power, and its most over its valleys
_STRONG_SIGMAS, _STRONG_EXCESS = 20.0, 2.0  # beyond any false alarm, and any error of the floor
_THROUGH_SPIKE = 3.0  # times what a spur may rise to
# An idle LTE cell sends only its reference signals, on every third or sixth subcarrier. No channel raster is like it.
_COMB_HZ, _COMB_TEETH, _COMB_GAP_HZ, _COMB_COHERENCE = 45e3, 8, 400e3, 0.55
_BRIEF_SHARE = 0.6  # of a look


class Box(NamedTuple):
    """Columns, with a row for each box, in order of look and then of frequency."""

    look: np.ndarray
    first: np.ndarray  # its bins, skirts and all
    stop: np.ndarray
    low_hz: np.ndarray  # its occupied bandwidth
    high_hz: np.ndarray
    on_s: np.ndarray  # from the start of the look
    off_s: np.ndarray
    share: np.ndarray  # of the look, in which it was on
    power_hz: np.ndarray  # while it was on, over the noise's density
    strong: np.ndarray

    @property
    def brief(self) -> np.ndarray:
        """The start or the end of a burst. Its spectrum is rough, and spread by the keying."""
        return self.share < _BRIEF_SHARE

    def rows(self, keep: np.ndarray) -> "Box":
        return Box(*(column[keep] for column in self))


NO_BOX = Box(*(np.empty(0, kind) for kind in (int,) * 3 + (float,) * 6 + (bool,)))


@dataclass(frozen=True, eq=False)
class Boxes:
    """Those of one capture, with the spectra that they were found in. Bins that show nothing are left out."""

    capture: Capture
    bins_hz: np.ndarray
    spikes: np.ndarray  # (bins,) what DC and spurs multiply the noise by
    excess: np.ndarray  # (looks, bins) power / noise - 1
    rest: np.ndarray  # the same, but 0 inside boxes; NaN where an absence would prove nothing
    box: Box


class _Runs(NamedTuple):
    """Stretches of the looks' bins, laid end to end."""

    first: np.ndarray
    stop: np.ndarray

    def reduce(self, how: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Along the last axis. No run reaches its end."""
        return how.reduceat(values, np.stack(self, axis=1).ravel(), axis=-1)[..., ::2]


class BoxFinder:
    """For one floor. `pfa` is the chance of a false box in a look."""

    def __init__(self, capture: Capture, floor: Floor, view_hz: tuple[float, float], pfa: float) -> None:
        self.floor = floor
        shown = np.isfinite(floor.spur_factor) & ~floor.dead
        self._bins = np.flatnonzero(shown & (capture.bins_hz >= view_hz[0]) & (capture.bins_hz <= view_hz[1]))
        self.used = slice(int(self._bins[0]), int(self._bins[-1]) + 1) if len(self._bins) else slice(0, 0)
        self._bins_hz, self._spikes = capture.bins_hz[self._bins], floor.spur_factor[self._bins]
        self.density = float(floor.level[self.used].sum()) / max(self.used.stop - self.used.start, 1) / capture.bin_hz
        # No run goes on over a gap in a log.
        gaps = np.diff(self._bins_hz, append=np.inf) > (np.inf if capture.hops is None else 2.5 * capture.bin_hz)
        self._parted = np.flatnonzero(gaps)
        self._spiked = np.flatnonzero(self._spikes > 1)
        clear = np.flatnonzero(self._spikes == 1) if self._spikes.min(initial=2) == 1 else self._spiked
        self._beside = clear.take(np.searchsorted(clear, self._spiked) + np.array([[-1], [0]]), mode="clip")
        self._limits = _tile_thresholds(
            floor.frames, floor.averages, float(f"{floor.error_variance:.2g}"), len(self._bins), pfa
        )

    def find(self, hits: Hits, raised: np.ndarray, unsure: np.ndarray, least: float = 0.0) -> Boxes:
        """`raised`, (looks, 1), is the floor over the true noise. A box under `least` times the noise is dropped."""
        capture, looks, bins = hits.capture, len(hits.ratio), len(self._bins)
        rows = self._rows(hits, raised)
        level = rows[-1] / np.float32(self.floor.frames)
        fired = self._fired(rows, hits.blocks)
        fired[:, bins:] = False
        if len(spiked := self._spiked):
            # A signal that stands out of a spur has its own level there, and a wide one goes on under it.
            ratio = level[:, spiked]
            own = np.where(ratio > _THROUGH_SPIKE, (TOLERANCES.spur_margin * ratio - 1) * self._spikes[spiked], ratio)
            level[:, spiked] = np.maximum(own, level[:, self._beside].min(axis=1))
        distortion = self._distortion(hits, raised)
        if len(clipped := np.flatnonzero(distortion)):  # it splatters everywhere
            splatter = np.minimum(3 * np.median(level[clipped], axis=1), distortion[clipped])
            fired[clipped] &= level[clipped] > splatter[:, None]
        excess = level - 1
        rest, box = excess.copy(), NO_BOX
        if fired.any():
            runs = self._runs(fired, _BRIDGED_LEAKS * capture.leak_bins)
            box = self._boxes(hits, rows.reshape(len(rows), -1), level.ravel(), runs, distortion)
            rest.ravel()[_cells(_Runs(*(box.look * level.shape[1] + end for end in (box.first, box.stop))))] = 0
            box = box.rows(box.power_hz >= least * (box.high_hz - box.low_hz)) if least else box
        rest[unsure | (distortion > 0)] = np.nan
        if hits.missing is not None:
            rest[:, :bins][hits.missing[:, self._bins]] = np.nan
        return Boxes(capture, self._bins_hz, self._spikes, excess[:looks, :bins], rest[:, :bins], box)

    def _distortion(self, hits: Hits, raised: np.ndarray) -> np.ndarray:
        """By look, the most that clipping adds to a bin, over the noise. What clips may lie outside the view."""
        capture = hits.capture
        if not (clips := capture.clipped > TOLERANCES.most_clipped).any():
            return np.zeros(len(clips))
        strongest = capture.mean_power.max(axis=1) * raised[:, 0] / (hits.gain[:, 0] * self.density * capture.bin_hz)
        return clips * strongest * distortion_share(capture.clipped)

    def _rows(self, hits: Hits, raised: np.ndarray) -> np.ndarray:
        """`Hits.rows` without the blind bins, and with a blank one after each look, so that no run joins two."""
        source, bins = hits.block_sums, len(self._bins)
        rows = np.zeros((*source.shape[:2], bins + 1), np.float32)
        cuts = np.flatnonzero(np.diff(self._bins, prepend=-2, append=-2) != 1).tolist()
        for first, stop in pairwise(cuts):
            start = self._bins[first] - self.used.start
            rows[..., first:stop] = source[..., start : start + stop - first]
        return rows * raised if raised.max() > 1 else rows

    def _fired(self, rows: np.ndarray, blocks: list[tuple[int, slice]]) -> np.ndarray:
        """The bins of the tiles that stand out. One that has is then read as noise, and sets off no larger tile."""
        size, columns = rows[0].size, rows.shape[2]
        fired = np.zeros(size, bool)
        for (frames, which), limits in zip(blocks[::-1], self._limits, strict=True):
            sums, had = rows[which].flatten(), 1
            sums.reshape(-1, size)[:, np.flatnonzero(fired)] = frames
            for width, limit in limits:
                while had < width:
                    sums, had = sums[:-had] + sums[had:], 2 * had
                if sums.max() > limit:
                    over = np.flatnonzero(sums > limit)
                    sums[over] = frames * width
                    starts = np.zeros(size, bool)
                    starts[over % size] = True
                    starts.reshape(-1, columns)[:, columns - width :] = False
                    fired |= _spread(starts, width)
        return fired.reshape(-1, columns)

    def _runs(self, fired: np.ndarray, hole: int) -> _Runs:
        columns = fired.shape[1]
        first, stop = np.flatnonzero(np.diff(fired.ravel(), prepend=False)).reshape(-1, 2).T
        apart = (first[1:] - stop[:-1] > hole) | (first[1:] // columns != first[:-1] // columns)
        runs = _Runs(first[np.append(True, apart)], stop[np.append(apart, True)])
        if len(self._parted):
            cuts = (columns * np.arange(len(fired))[:, None] + self._parted).ravel()
            runs = _cut(runs, cuts[fired.ravel()[cuts] & fired.ravel()[cuts + 1]] + 1)
        return runs

    def _boxes(self, hits: Hits, rows: np.ndarray, level: np.ndarray, runs: _Runs, distortion: np.ndarray) -> Box:
        capture, floor, columns = hits.capture, self.floor, len(self._bins) + 1
        reach = capture.leak_bins
        troughs, crests = moving_mean(level, reach // 2), moving_mean(level, reach)
        on = self._on_blocks(hits, rows, runs)
        frames = np.maximum(np.rint(on.mean(axis=0) * floor.frames), 1).astype(int)
        is_wide = ((runs.stop - runs.first) * capture.bin_hz > _FADING_HZ) & bool(reach)
        chance = _chance_depths(floor.frames, floor.averages, reach)[frames]
        cuts = valleys(troughs, crests, *runs, chance, np.where(is_wide, _FADE, _VALLEY))
        whole, runs = runs, _cut(runs, cuts)
        runs = self._join_combs(runs, crests, capture.bin_hz) if reach and len(runs.first) >= _COMB_TEETH else runs
        on = on if runs is whole else self._on_blocks(hits, rows, runs)
        look, share = runs.first // columns, on.mean(axis=0)

        # Noise beside a signal would pull its edges outward.
        sigma = (floor.variance(floor.frames, reach + 1) + floor.error_variance) ** 0.5
        cells, ends = _cells(runs), np.cumsum(runs.stop - runs.first)
        weights = np.maximum(level[cells] - 1, 0) * (troughs[cells] > 1 + 2 * sigma) + 1e-6
        low, high = _occupied(weights, np.append(0, ends[:-1]), ends) + (runs.stop - ends - look * columns)
        power = np.maximum(runs.reduce(np.add, level) - (runs.stop - runs.first), 1e-3)
        peak = runs.reduce(np.maximum, level)

        keep = peak > distortion[look]
        if len(cuts):
            run = np.searchsorted(whole.first, runs.first, "right") - 1
            pedestal = np.maximum(troughs[runs.first], troughs[runs.stop])
            lobe = (power < _SKIRT_POWER * np.bincount(run, power)[run]) & (pedestal > TOLERANCES.spur_margin)
            keep &= ~(lobe & (runs.reduce(np.maximum, crests) < _SKIRT_PEAK * pedestal))

        width = np.maximum(high - low, 1)
        excess = power / width / share
        variance = floor.variance(floor.frames, width) / share + floor.error_variance
        strong = excess > np.maximum(_STRONG_SIGMAS * np.sqrt(variance), _STRONG_EXCESS)
        # A fraction of a bin counts from that bin's lower edge.
        edges = (np.minimum(edge.astype(int), columns - 2) for edge in (low, high))
        low_hz, high_hz = (
            self._bins_hz[whole_bin] + (edge - whole_bin - 0.5) * capture.bin_hz
            for edge, whole_bin in zip((low, high), edges, strict=True)
        )
        block_s = capture.duration_s / len(on)
        on_s, off_s = on.argmax(axis=0) * block_s, capture.duration_s - on[::-1].argmax(axis=0) * block_s
        first, stop = runs.first - look * columns, runs.stop - look * columns
        box = Box(look, first, stop, low_hz, high_hz, on_s, off_s, share, power / share * capture.bin_hz, strong)
        return box if keep.all() else box.rows(keep)

    def _join_combs(self, runs: _Runs, crests: np.ndarray, bin_hz: float) -> _Runs:
        columns, cells = len(self._bins) + 1, _cells(runs)
        # A run may hold several teeth. Its peak is on one of them, and its middle need not be.
        peaks = cells[crests[cells] == np.repeat(runs.reduce(np.maximum, crests), runs.stop - runs.first)]
        look, hz = runs.first // columns, self._bins_hz[peaks[peaks.searchsorted(runs.first)] % columns]
        chained = (look[1:] == look[:-1]) & ((runs.first[1:] - runs.stop[:-1]) * bin_hz < _COMB_GAP_HZ)
        chain = np.append(0, np.cumsum(~chained))
        teeth, firsts = np.bincount(chain), np.flatnonzero(np.append(True, ~chained))
        phasors = np.abs(np.add.reduceat(np.exp(2j * np.pi * hz / _COMB_HZ), firsts))
        # n phasors at random add up to about the root of n. Beside a sure comb, a few teeth are more of it.
        is_comb = phasors > np.maximum(_COMB_COHERENCE * teeth, np.sqrt(_COMB_TEETH * teeth))
        is_comb |= is_comb.any() & (teeth > 2) & (phasors > _COMB_COHERENCE**0.5 * teeth)
        if not (joined := chained & is_comb[chain[1:]]).any():
            return runs
        return _Runs(runs.first[np.append(True, ~joined)], runs.stop[np.append(~joined, True)])

    def _on_blocks(self, hits: Hits, rows: np.ndarray, runs: _Runs) -> np.ndarray:
        """(shortest blocks of time, runs)."""
        frames, which = hits.blocks[0]
        counts = np.minimum(self.floor.frames - frames * np.arange(which.stop), frames)[:, None]
        widths = runs.stop - runs.first
        return active_blocks(runs.reduce(np.add, rows[which]) / (counts * widths) - 1, frames * widths)


def verdicts(box: Box, tuning: Tuning, spectrum: Spectrum, density: np.ndarray, otherwise: int = 0) -> Findings:
    """What the scheduler steers by: a band is busy where a box lies in it. `density` is each look's noise in 1 Hz."""
    widths_hz, power_hz = tuning.high_hz - tuning.low_hz, np.zeros((len(spectrum.t_s), len(tuning.bands)))
    inside = (box.low_hz[:, None] < tuning.high_hz) & (box.high_hz[:, None] > tuning.low_hz)
    np.add.at(power_hz, box.look, inside * (box.power_hz * box.share)[:, None])
    busy, excess, noise_db = power_hz > 0, power_hz / widths_hz, to_db(density[:, None] * widths_hz)
    cause = np.where(busy, Cause.ENERGY.value, int(otherwise)).astype(np.uint8)
    levels_db = noise_db + to_db(1 + excess), noise_db, to_db(np.maximum(excess, 0.01))
    return Findings(cause, *levels_db, busy, excess, busy + 0.0, np.zeros(len(busy)), spectrum)


def with_looks(boxes: Boxes, looks: np.ndarray, again: Boxes) -> Boxes:
    """`boxes`, with these of its looks replaced by those of `again`."""
    boxes.excess[looks], boxes.rest[looks] = again.excess, again.rest
    kept, fresh = boxes.box.rows(~np.isin(boxes.box.look, looks)), again.box._replace(look=looks[again.box.look])
    box = Box(*map(np.append, kept, fresh))
    return replace(boxes, box=box.rows(np.argsort(box.look, kind="stable")))


@lru_cache(256)
def _tile_thresholds(
    frames: int, averages: float, error: float, bins: int, pfa: float
) -> list[list[tuple[int, float]]]:
    """For each length of block, longest first: each width of tile, with the most that noise adds up to in it."""
    floor, blocks, limits = (
        replace(Floor.flat(1, frames), averages=averages, error_variance=error),
        time_blocks(frames),
        [],
    )
    for length, which in blocks[::-1]:
        widths = [width for width in (_STEADY_WIDTHS if length == frames else _BURST_WIDTHS) if width <= bins / 2 + 1]
        tile_pfa = pfa / (len(blocks) * len(widths) * (which.stop - which.start) * bins or 1)
        means = [tile_threshold(floor, length, floor.variance(length, width), tile_pfa) for width in widths]
        limits.append([(width, float(mean) * length * width) for width, mean in zip(widths, means, strict=True)])
    return limits


@lru_cache(16)
def _chance_depths(frames: int, averages: float, reach: int) -> np.ndarray:
    """By the frames that a flat, noise-like signal is on for: how far chance puts its crests over its troughs."""
    crest, trough = (
        np.array([relative_variance(max(count, 1), 2 * half + 1) for count in range(frames + 1)]) / averages
        for half in (reach, reach // 2)
    )
    return threshold(crest, 1e-3) / threshold(trough, 1 - 1e-6)


def _spread(starts: np.ndarray, width: int) -> np.ndarray:
    for power in range(width.bit_length() - 1):
        starts[1 << power :] |= starts[: -(1 << power)].copy()
    return starts


def _cut(runs: _Runs, cuts: np.ndarray) -> _Runs:
    return _Runs(*(np.sort(np.append(ends, cuts)) for ends in runs)) if len(cuts) else runs


def _cells(runs: _Runs) -> np.ndarray:
    widths = runs.stop - runs.first
    return np.arange(widths.sum()) + np.repeat(runs.stop - np.cumsum(widths), widths)


def _occupied(weights: np.ndarray, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """The lower and the upper edge of each stretch, as fractional places in `weights`."""
    # Each stretch adds up to 1, or a strong one would round a weak one away.
    shares = weights / np.repeat(np.add.reduceat(weights, first, dtype=float), stop - first)
    sums = np.cumsum(shares)
    wanted = np.arange(len(first)) + np.array([[OUTSIDE_SHARE], [1 - OUTSIDE_SHARE]])
    place = sums.searchsorted(wanted)
    return place + 1 - (sums[place] - wanted) / shares[place]
