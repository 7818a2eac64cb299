"""Occupancy that is true although the looks are adaptive.

A policy lingers on a band while it is idle, so counting its looks flatters the band. Occupancy comes instead from
timed looks, whose moments do not depend on what the band is doing. Each stands for the time since the one before.
"""

import math
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from sdr_sense.detection import Verdict
from sdr_sense.sensing.records import Looks

_GRAIN_S = 0.05  # looks closer together than this never count as independent
_BLOCK_S = 1.0  # the scatter of occupancy between blocks of this length shows how bursty a band is
_Z = 1.96


@dataclass
class Totals:
    """Sums by band, each (bands,). They add and subtract, so any stretch of time has totals of its own."""

    looks: np.ndarray
    busy_looks: np.ndarray
    unknown_looks: np.ndarray
    idle_rate_bps: np.ndarray  # summed over the idle looks
    power_db: np.ndarray  # summed over the idle and busy looks
    noise_db: np.ndarray
    known_s: np.ndarray  # the time that idle and busy timed looks stand for
    busy_s: np.ndarray
    airtime_s: np.ndarray
    unknown_s: np.ndarray
    grain_s2: np.ndarray  # each timed look's time, times the time that one independent look stands for
    timed_looks: np.ndarray  # idle and busy timed looks, those close together counted as one
    timed_busy: np.ndarray
    block_ww: np.ndarray  # over blocks of length w and occupancy x: w²,
    block_wwx: np.ndarray  # w² x,
    block_wwxx: np.ndarray  # w² x²,
    block_wwdd: np.ndarray  # and w² (x - the x of the block before)²

    @classmethod
    def zeros(cls, bands: int) -> Self:
        return cls(*np.zeros((len(fields(cls)), bands)))

    def stacked(self) -> np.ndarray:
        """A copy, (fields, bands). `Totals(*stacked)` is the way back."""
        return np.array([getattr(self, field.name) for field in fields(self)])


class Estimate(NamedTuple):
    """By band; NaN where no timed look has given idle or busy."""

    occupancy: np.ndarray
    low: np.ndarray  # the 95% interval
    high: np.ndarray
    looks: np.ndarray  # how many timed looks of equal weight the evidence amounts to
    worth: np.ndarray  # how many independent ones: fewer, if bursts outlast the time between looks


def ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = math.nan) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(np.shape(top), otherwise), where=bottom > 0)


def wilson(share: np.ndarray, looks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's 95% interval for a share seen in so many independent looks."""
    middle = looks * share + _Z**2 / 2
    half = _Z * np.sqrt(looks * share * (1 - share) + _Z**2 / 4)
    return np.clip((middle - half) / (looks + _Z**2), 0, share), np.clip((middle + half) / (looks + _Z**2), share, 1)


def _burstiness(totals: Totals, share: np.ndarray, looks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The correlation between neighbouring blocks, and what a look is worth beside an independent one."""
    scatter = totals.block_wwxx - 2 * share * totals.block_wwx + share**2 * totals.block_ww
    scatter[~(scatter > 1e-9 * totals.block_ww)] = 0
    correlation = (1 - ratio(totals.block_wwdd, 2 * scatter, 1.0)).clip(0, 0.999)
    variance = ratio(scatter * (1 + correlation) / (1 - correlation), totals.known_s**2, 0.0)
    return correlation, np.minimum(ratio(share * (1 - share), variance * looks, 1.0), 1.0)


def estimate(totals: Totals) -> Estimate:
    share = ratio(totals.busy_s, totals.known_s).clip(0, 1)
    looks = np.maximum(ratio(totals.known_s**2, totals.grain_s2, 0.0), totals.known_s > 0)
    correlation, useful = _burstiness(totals, share, looks)
    low, high = wilson(share, np.maximum(looks * useful, 1))

    # If a band shows no memory, when a look was made does not matter, and equal weights make more of uneven looks.
    # They may move the figure only within its own noise, and never narrow the interval, in case the band did change.
    memoryless = (1.5 - correlation / 0.2).clip(0, 1)
    spare_looks = np.maximum(totals.timed_looks - looks, 0)
    variance = share * (1 - share) + 1 / (looks + 1)
    leeway = 1.25 * np.sqrt(ratio(variance * spare_looks, looks * totals.timed_looks, 0.0))
    pooled = ratio(totals.timed_busy, totals.timed_looks, 0.0).clip(share - leeway, share + leeway)
    share = (share + memoryless * (pooled - share)).clip(low, high)
    looks = looks + memoryless * spare_looks
    return Estimate(share, low, high, looks, np.maximum(looks * useful, looks > 0))


class Tally:
    """Keeps the totals, and what each band showed last."""

    def __init__(self, bands: int) -> None:
        self.totals = Totals.zeros(bands)
        self.cause = np.zeros(bands, np.uint8)
        self.seen_s = np.full(bands, -math.inf)
        self.gap_s = 0.0  # the usual time from one slot to the next
        self.watched_s = 0.0  # a clock that stands still while nothing is sensed
        self.credited_s = np.zeros(bands)  # how far along that clock each band's timed looks reach
        self._last_s = math.nan
        self._block = np.zeros((2, bands))  # known and busy time of the open block
        self._last_block = np.full(bands, math.nan)

    def add(self, looks: Looks, timed_left: int = 0, timed_stay: int = 1) -> None:
        """Count some looks. A timed visit of `timed_stay` looks, `timed_left` still to count, shares out its time."""
        bands, totals = looks.bands, self.totals
        busy, known = looks.verdict == Verdict.BUSY, looks.verdict != Verdict.UNKNOWN
        totals.looks[bands] += len(busy)
        totals.busy_looks[bands] += busy.sum(axis=0)
        totals.unknown_looks[bands] += len(busy) - known.sum(axis=0)
        totals.idle_rate_bps[bands] += looks.rate_bps.sum(axis=0)
        totals.power_db[bands] += looks.power_db.sum(axis=0, where=known, dtype=float)
        totals.noise_db[bands] += looks.noise_db.sum(axis=0, where=known, dtype=float)
        self.cause[bands], self.seen_s[bands] = looks.cause[-1], looks.t_s[-1]
        gaps_s = self._advance(looks)
        if not timed_left:
            return
        weight_s = np.repeat(gaps_s[:, np.newaxis], len(bands), axis=1)
        weight_s[0] = np.maximum(self.watched_s - gaps_s[1:].sum() - self.credited_s[bands], 1e-9) / timed_left
        self.credited_s[bands] += weight_s.sum(axis=0)
        known_s, busy_s = weight_s * known, weight_s * busy
        totals.known_s[bands] += known_s.sum(axis=0)
        totals.busy_s[bands] += busy_s.sum(axis=0)
        totals.airtime_s[bands] += (busy_s * looks.airtime).sum(axis=0)
        totals.unknown_s[bands] += (weight_s - known_s).sum(axis=0)
        grain_s = np.maximum(weight_s * timed_stay, _GRAIN_S)
        totals.grain_s2[bands] += (known_s * grain_s).sum(axis=0)
        totals.timed_looks[bands] += (known_s / grain_s).sum(axis=0)
        totals.timed_busy[bands] += (busy_s / grain_s).sum(axis=0)
        self._add_blocks(bands, np.array([known_s, busy_s]), math.ceil(_BLOCK_S / max(self.gap_s, 1e-6)))

    def _advance(self, looks: Looks) -> np.ndarray:
        """Move the watched clock over these looks. An outage or a hole in a log counts for nothing."""
        gaps_s = looks.t_s - np.concatenate(([self._last_s], looks.t_s[:-1]))
        if math.isnan(self._last_s):
            gaps_s[0] = gaps_s[1] if len(gaps_s) > 1 else looks.duration_s
        usual_s = float(np.median(gaps_s)) if len(gaps_s) > 2 else self.gap_s or max(gaps_s[0], looks.duration_s)
        gaps_s = np.where(gaps_s > max(5 * usual_s, 2.0), usual_s, np.maximum(gaps_s, 0))
        self.gap_s = usual_s + 0.1 * (float(gaps_s[-1]) - usual_s)
        self._last_s = float(looks.t_s[-1])
        self.watched_s += float(gaps_s.sum())
        return gaps_s

    def _add_blocks(self, bands: np.ndarray, times_s: np.ndarray, looks_a_block: int) -> None:
        """`times_s` is known and busy time, (2, looks, bands)."""
        blocks = np.add.reduceat(times_s, np.arange(0, times_s.shape[1], looks_a_block), axis=1)
        blocks[:, 0] += self._block[:, bands]
        still_open = blocks[0, -1] < _BLOCK_S
        self._block[:, bands] = blocks[:, -1] * still_open
        if blocks.shape[1] == 1 and still_open.all():
            return
        blocks[:, -1] *= ~still_open
        share = np.vstack([self._last_block[bands], ratio(blocks[1], blocks[0])])
        latest = np.maximum.accumulate(np.isfinite(share) * np.arange(len(share))[:, np.newaxis])
        share = np.take_along_axis(share, latest, axis=0)  # an empty block repeats the one before
        self._last_block[bands] = share[-1]
        ww, totals = blocks[0] ** 2, self.totals
        totals.block_ww[bands] += ww.sum(axis=0)
        totals.block_wwx[bands] += (blocks[0] * blocks[1]).sum(axis=0)
        totals.block_wwxx[bands] += (blocks[1] ** 2).sum(axis=0)
        totals.block_wwdd[bands] += np.nansum(ww * np.diff(share, axis=0) ** 2, axis=0)
