"""Adds looks to the totals."""

import math
from dataclasses import fields

import numpy as np

from sdr_sense.sensing.occupancy import Totals, ratio
from sdr_sense.sensing.records import BUSY, UNKNOWN, Looks

_GRAIN_S = 0.05  # looks closer together than this never count as independent
_BLOCK_S = 1.0  # the scatter of occupancy between blocks of this length shows how bursty a band is
# `Totals` has three groups of fields, each of which is added to in one go.
_FIRST_TIME, _FIRST_BLOCK = map([field.name for field in fields(Totals)].index, ("known_s", "block_ww"))
_COUNTS, _TIMES, _BLOCKS = slice(_FIRST_TIME), slice(_FIRST_TIME, _FIRST_BLOCK), slice(_FIRST_BLOCK, None)


class Tally:
    """Keeps the totals, and what each band showed last.

    Unless the radio is `hopping`, it watches without pause, and a look stands for its own moment alone.
    """

    def __init__(self, bands: int, hopping: bool = False) -> None:
        self._hopping = hopping
        self.sums = Totals.zeros(bands).stacked()
        self.totals = Totals(*self.sums)  # the same numbers, by name
        self.cause = np.zeros(bands, np.uint8)
        self.seen_s = np.full(bands, -math.inf)
        self.gap_s = 0.0  # the usual time from one look to the next
        self.watched_s = 0.0  # a clock that stands still while nothing is sensed
        self.credited_s = np.zeros(bands)  # how far along that clock each band's timed looks reach
        self._last_s = math.nan
        self._block = np.zeros((2, bands))  # known and busy time of the open block
        self._last_block = np.full(bands, math.nan)

    def add(self, looks: Looks, timed_left: int = 0, timed_stay: int = 1) -> None:
        """Count some looks. A timed visit of `timed_stay` looks, `timed_left` still to count, shares out its time."""
        bands, busy, unknown = looks.bands, looks.verdict == BUSY, looks.verdict == UNKNOWN
        counts = np.array([busy, busy, unknown, looks.rate_bps, looks.power_db, looks.noise_db])
        counts[0] = 1
        np.copyto(counts[4:], 0, where=unknown)
        self.sums[_COUNTS, bands] += counts.sum(axis=1)
        self.cause[bands], self.seen_s[bands] = looks.cause[-1], looks.t_s[-1]
        gaps_s = self._advance(looks)
        if not timed_left:
            return
        if self._hopping:
            weight_s = np.maximum(self.watched_s - self.credited_s[bands], 1e-9)[np.newaxis] / timed_left
            self.credited_s[bands] += weight_s[0]
        else:
            weight_s = np.maximum(gaps_s, 1e-9)[:, np.newaxis]
            self.credited_s[bands] = self.watched_s
        busy_s, unknown_s = weight_s * busy, weight_s * unknown
        known_s, grain_s = weight_s - unknown_s, np.maximum(weight_s * timed_stay, _GRAIN_S)
        independent = (known_s * grain_s, known_s / grain_s, busy_s / grain_s)
        times = np.array([known_s, busy_s, busy_s * looks.airtime, unknown_s, *independent])
        self.sums[_TIMES, bands] += times.sum(axis=1)
        self._add_blocks(bands, times[:2], math.ceil(_BLOCK_S / max(self.gap_s, 1e-6)))

    def skip(self, bands: np.ndarray) -> None:
        """No look will stand for the time up to now on these bands."""
        self.credited_s[bands] = self.watched_s

    def _advance(self, looks: Looks) -> list[float]:
        """Move the watched clock over these looks. An outage or a hole in a log counts for one usual gap."""
        times_s = looks.t_s.tolist()
        if math.isnan(self._last_s):
            self.gap_s = max(float(np.median(np.diff(times_s))) if len(times_s) > 1 else 0.0, looks.duration_s)
            self._last_s = times_s[0] - self.gap_s
        gaps_s = []
        for t_s in times_s:
            gap_s, self._last_s = max(t_s - self._last_s, 0.0), max(t_s, self._last_s)
            longest_s = max(5 * self.gap_s, 2.0)
            gaps_s.append(gap_s if gap_s <= longest_s else self.gap_s)
            self.gap_s += 0.2 * (min(gap_s, longest_s) - self.gap_s)
        self.watched_s += sum(gaps_s)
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
        known_s, busy_s = blocks
        share = np.vstack([self._last_block[bands], ratio(busy_s, known_s)])
        latest = np.maximum.accumulate(np.isfinite(share) * np.arange(len(share))[:, np.newaxis])
        share = np.take_along_axis(share, latest, axis=0)  # an empty block repeats the one before
        self._last_block[bands] = share[-1]
        step_s = known_s * np.diff(share, axis=0)
        self.sums[_BLOCKS, bands] += np.nansum([known_s**2, known_s * busy_s, busy_s**2, step_s**2], axis=1)
