"""The noise of a recording, learnt by reading ahead: first what is left when signals pause, then what never pauses."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sdr_sense.capture import USABLE_SHARE, Capture
from sdr_sense.detection import health
from sdr_sense.detection.audit import Audit
from sdr_sense.detection.baseline import Quiet, fit_baseline
from sdr_sense.detection.chance import cluster_reach, from_db, lowest_cluster, variance
from sdr_sense.detection.floormap import DEAD_DB, FloorMap
from sdr_sense.detection.passband import Expectation, Passband, lines, offsets
from sdr_sense.detection.survey import KNOWN_FLOOR_DB
from sdr_sense.dsp import sample_scale, to_complex

_SPELL_FRAMES = 8  # short enough to fit in the gaps of time-division signals
_QUIET_DB = 1.5  # spells this close to the quietest hold the same noise
_MOVES_DB = 2.0  # a recording's floor may rise this much; a signal as strong as the noise raises it by 3 dB
_LOWER_S = 0.1
_PIECE_SAMPLES = 16384  # audited at a time
_EVEN_ENVELOPE = 1.8  # the fourth moment: 2 for noise, 1 for FM, FSK or PSK, and 1.75 for equal parts of both


class _Learnt(NamedTuple):
    passband: Passband
    floor: float  # NaN if the recording shows no noise at all
    ofdm_above: float = math.inf
    excess: np.ndarray | None = None  # (bins,) what never pauses, as a multiple of the noise
    modulated: bool = False  # the floor itself is a signal of constant power


class Preview:
    """One floor for each centre frequency of a recording. For a file it is fixed, so batching changes no verdict."""

    def __init__(self, floor_db: float | None) -> None:
        self._floor_db = floor_db
        self._learnt: dict[tuple[float, float, int], _Learnt] = {}
        self._map: FloorMap | None = None
        self._read_to_s = -math.inf
        self._lower: list[Capture] = []  # looks well under the floor, from beyond what was read ahead

    def prime(self, captures: Iterable[Capture]) -> None:
        alike = defaultdict(list)
        for capture in captures:
            alike[_key(capture)].append(capture)
            self._read_to_s = max(self._read_to_s, float(capture.t_s[-1]))
        for key, group in alike.items():
            center_hz, bin_hz, bins = key
            learnt = self._learnt[key] = self._learn(group)
            self._map = self._map or FloorMap(bins * bin_hz, health.faint_level(group[0]) / bin_hz)
            if learnt.floor > 0:
                self._map.add(center_hz, learnt.floor / bin_hz, 0.0)
        scan = {key: learnt.excess for key in sorted(alike) if (learnt := self._learnt[key]).excess is not None}
        if len(scan) > 1 and len({key[1:] for key in scan}) == 1:
            centers = np.array([center_hz / bin_hz for center_hz, bin_hz, _ in scan])
            spikes = _moving_spurs(centers, np.array(list(scan.values())))
            for key in scan:
                passband = self._learnt[key].passband
                passband = replace(passband, spikes=np.maximum(passband.spikes, spikes))
                self._learnt[key] = self._learnt[key]._replace(passband=passband)

    def expect(self, capture: Capture) -> Expectation:
        learnt = self._learnt.get(_key(capture))
        if learnt is None or math.isnan(learnt.floor):  # a pipe may begin with silence
            self.prime([capture])
            learnt = self._learnt[_key(capture)]
        assert self._map
        dead_below = from_db(self._map.dead_db) * capture.bin_hz
        if self._floor_db is not None:
            ceiling = from_db(self._floor_db + KNOWN_FLOOR_DB) * capture.bin_hz
        else:
            # In a scan, the other centres say whether this one's floor is itself a signal.
            bound = self._map.ceiling(capture.center_hz, 0.0)[0] * capture.bin_hz
            ceiling = bound if bound < learnt.floor else learnt.floor * from_db(_MOVES_DB)
            if learnt.modulated:
                ceiling = min(ceiling, learnt.floor / 2)
        return Expectation(
            learnt.passband, ceiling, learnt.ofdm_above, max(dead_below, learnt.floor / from_db(DEAD_DB))
        )

    def observe(self, capture: Capture, floor: np.ndarray) -> None:
        """A pipe may begin under a signal. When its floor first drops for long enough, learn that as the noise."""
        lower = floor < self._learnt[_key(capture)].floor / from_db(_MOVES_DB + 0.5)
        if lower.any():
            lower &= (capture.t_s > self._read_to_s) & (capture.clipped == 0) & ~health.lifeless(capture, floor)
        edges = np.flatnonzero(np.diff(lower, prepend=False, append=False)).reshape(-1, 2)
        # One unbroken stretch, since a strong burst may push the gain down for a moment.
        for first, stop in edges:
            carried = self._lower if first == 0 else []
            self._lower = [*carried, capture.looks(slice(first, stop))]
            if sum(len(part.t_s) * part.duration_s for part in self._lower) >= _LOWER_S:
                lower_looks, self._lower = self._lower, []
                self.prime(lower_looks)
                return
        if not lower[-1]:
            self._lower = []

    def _learn(self, captures: Sequence[Capture]) -> _Learnt:
        bins, bin_hz = len(captures[0].bins_hz), captures[0].bin_hz
        quiet = _quiet_spectrum(captures)
        if quiet is None:
            return _Learnt(Passband(np.ones(bins), np.ones(bins), 0.0), math.nan)
        stated = None if self._floor_db is None else from_db(self._floor_db) * bin_hz
        passband, floor = fit_baseline(quiet, stated)
        ofdm_above = math.inf if stated else _audit(captures, passband, floor)
        excess = quiet.power / (floor * passband.shape)
        return _Learnt(passband, floor, ofdm_above, excess, _modulated(captures, passband, floor))


def _key(capture: Capture) -> tuple[float, float, int]:
    return capture.center_hz, capture.bin_hz, len(capture.bins_hz)


def _moving_spurs(centers: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """The spikes of a scan: lines at the same offset from every centre. `centers` are in bins, and rise.

    Carriers on a channel raster can look like that too, so an overlapping tuning must show the frequency empty.
    """
    bins, common = excess.shape[1], np.quantile(excess, 0.1, axis=0, method="lower")
    shifts, rows = np.rint(np.diff(centers)).astype(int), np.arange(len(centers) - 1)
    rows, shifts = np.append(rows + 1, rows), np.append(-shifts, shifts)  # each tuning, seen from its neighbours
    spikes, usable = np.ones(bins), offsets(bins) <= USABLE_SHARE / 2
    for k in np.flatnonzero(lines(np.maximum(common - 1, 0), 3) > 0.4):
        there = (k + shifts).clip(0, bins - 1)
        if np.any(usable[there] & (excess[rows, there] < (1 + common[k]) / 2)):
            near = slice(k - 3, k + 4)
            spikes[near] = np.where(common[near] > 1.1, common[near], 1)
    return spikes


def _quiet_spectrum(captures: Sequence[Capture]) -> Quiet | None:
    """Each bin's mean power over the spells in which neither the whole capture nor that part of it was raised."""
    frames = min(_SPELL_FRAMES, *(capture.power.shape[1] for capture in captures))
    spells = np.concatenate([_spells(capture, frames) for capture in captures])
    if not len(spells):
        return None
    bins = spells.shape[1]
    size = min(8, bins // 8)
    typical = np.quantile(spells[:: len(spells) // 256 + 1], 0.2, axis=0) if len(spells) > 8 else spells.mean(axis=0)
    cells = (spells / np.maximum(typical, 1e-30)).reshape(len(spells), -1, size) @ np.full(size, 1 / size, np.float32)
    # A strong burst can push the gain down, so the quiet spells are found by their total and not by their floor.
    levels = np.median(cells, axis=1)
    calm = np.argsort(cells.mean(axis=1))[: len(spells) // 10 + 1]
    reach = max(from_db(_QUIET_DB), cluster_reach(2 * variance(frames, bins)) ** 1.5)
    level = np.quantile(levels[calm], 0.5, method="lower")
    for _ in range(3):  # move up to the middle of the noise's own spread
        quiet = (levels <= level * reach) & (levels >= level / reach)
        level = np.quantile(levels[quiet], 0.5, method="lower")
    cells, spells = cells[quiet], spells[quiet]
    reach = cluster_reach(variance(frames, size) + 0.01)
    kept = (cells <= reach * lowest_cluster(cells.T, reach)).astype(np.float32)
    counts = np.repeat(kept.sum(axis=0), size)
    power = np.einsum("sbk,sb->bk", spells.reshape(len(spells), -1, size), kept).ravel() / counts
    spread = float(variance(frames, 1) / np.median(counts))
    return Quiet(power.astype(float), spread, _dc_power(captures), health.step_level(captures[0]) / 12)


def _spells(capture: Capture, frames: int) -> np.ndarray:
    """Mean spectra over `frames` frames, but for those that dropped out."""
    looks, count, bins = capture.power.shape
    spells = capture.power[:, : count // frames * frames].reshape(looks, -1, frames, bins).mean(axis=2)
    some_noise = np.sort(spells[..., :: max(bins // 16, 1)], axis=2)[..., -6]
    alive = ~health.lifeless(capture, some_noise.max(axis=1))[:, None]
    return spells[alive & (some_noise > max(health.step_level(capture) / 50, 1e-28))]


def _dc_power(captures: Sequence[Capture]) -> float:
    """The power of the samples' constant part, which a carrier even slightly off centre does not have."""
    powers = []
    for capture in captures:
        assert capture.samples is not None
        zero, full_scale = sample_scale(capture.samples.dtype)
        values = capture.samples.ravel()[: 2 * _PIECE_SAMPLES]
        powers.append(sum(((values[axis::2].mean(dtype=float) - zero) / full_scale) ** 2 for axis in (0, 1)))
    return float(np.median(powers))


def _modulated(captures: Sequence[Capture], passband: Passband, floor: float) -> bool:
    """Whether the floor's envelope is too even for noise. It shows only in pieces that hold nothing but the floor."""
    if floor < 2 * health.step_level(captures[0]):  # rounding evens it too, as clipping does
        return False
    moments = []
    for capture in captures[:: len(captures) // 8 + 1]:
        assert capture.samples is not None
        iq = to_complex(capture.samples.ravel()[: 2 * _PIECE_SAMPLES])
        power = np.abs(iq - iq.mean(), dtype=float) ** 2
        if len(iq) >= 2048 and not capture.clipped.any() and 0.5 < power.mean() / (floor * passband.shape.sum()) < 1.2:
            moments.append(np.mean(power**2) / power.mean() ** 2)
    return bool(moments and np.median(moments) < _EVEN_ENVELOPE)


def _audit(captures: Sequence[Capture], passband: Passband, floor: float) -> float:
    """The level above which this recording's floor is OFDM, from its quietest pieces."""
    bins, pieces = len(passband.shape), []
    size = max(_PIECE_SAMPLES, 16 * bins)
    for capture in captures:
        assert capture.samples is not None
        look_size, values = capture.samples.shape[1] // 2, capture.samples.ravel()
        floors = passband.floor(capture.power.mean(axis=1) * passband.weights, capture.power.shape[1])
        for first in range(0, len(values) // 2 - size + 1, size):
            level = floors[first // look_size : (first + size - 1) // look_size + 1].mean()
            if floor / from_db(_QUIET_DB) < level < floor * from_db(_MOVES_DB):
                pieces.append((level, values[2 * first : 2 * (first + size)]))
    audit = Audit(passband, bins * captures[0].bin_hz)
    for _, piece in sorted(pieces, key=lambda piece: piece[0]):
        if audit.done:
            break
        audit.add(piece)
    return min(floor, float(np.median(audit.floors))) / from_db(_QUIET_DB) if audit.found else math.inf
