"""The ledger: all the evidence, by radio, segment and time.

A segment is a band, or one part of a band that is wider than a tuning. Each radio has an account with a column of
`Totals` for each of its segments, and marks of those totals at past moments, which lie further apart as they age.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sdr_sense.sensing.records import BUSY, IDLE, UNKNOWN, Counted, Looks
from sdr_sense.sensing.totals import BLOCKS_S, LOOK_ROWS, UNBIASED_ROWS, WINDOW_ROWS, Totals, busiest_by_band

_MARK_EVERY_S = 0.5
_MARK_SPACING = 0.3  # neighbouring marks lie at most this share of their age apart
_OUTAGE_GAPS, _OUTAGE_S = 5, 2.0  # a pause longer than both of these is an outage, and stands for no time
_WEAK_LOOK_WEIGHT = 0.01  # in a band's signal level, since a weak detection may be a false alarm
_LONGEST_FAST_S = 0.05  # correlation that lasts longer is measured between blocks instead


class Segments(NamedTuple):
    """One radio's columns, each (segments,). A band's segments are neighbours, and rise in frequency."""

    band: np.ndarray
    low_hz: np.ndarray
    high_hz: np.ndarray


class Evidence(NamedTuple):
    """What one radio has seen."""

    radio: str
    segments: Segments
    totals: Totals
    windows: Totals  # (windows, fields, segments): the window fields over the latest stretches, the shortest first
    outage_s: np.ndarray | float = 0.0  # how long each segment has been out, if it is now
    outages: np.ndarray | float = 0.0  # how many each has had; one over n bands counts 1 / n in each
    recurring: np.ndarray | float = 0.0  # the share of a day that each loses to a daily pattern


class FastCorrelation:
    """The correlation time of short bursts, from how seldom a verdict changes between back-to-back looks.

    rho = 1 - (changes per back-to-back pair) / (changes per pair of looks on different visits) = exp(-dwell / tau)
    """

    _MEMORY = 300  # changes
    _PRIOR_CHANGES, _PRIOR_RHO = 4.0, 0.5

    def __init__(self) -> None:
        self._within = np.zeros(2)  # changes, and pairs
        self._between = np.zeros(2)
        self.tau_s = 0.01

    def add(self, verdict: np.ndarray, before: np.ndarray, revisit: bool, dwell_s: float) -> None:
        """`verdict` is (looks, segments), and `before` the verdicts of the look before those."""
        first = np.array([np.count_nonzero(verdict[0] != before), len(before)])
        (self._between if revisit else self._within)[:] += first
        if len(verdict) > 1:
            self._within += np.array([np.count_nonzero(verdict[1:] != verdict[:-1]), verdict[1:].size])
        for counts in (self._within, self._between):
            counts /= max(counts[0] / self._MEMORY, 1)
        expected = self._within[1] * self._between[0] / max(self._between[1], 1)
        if expected:
            changes = self._within[0] + self._PRIOR_CHANGES * (1 - self._PRIOR_RHO)
            rho = max(1 - changes / (expected + self._PRIOR_CHANGES), 1e-3)
            self.tau_s = min(-dwell_s / math.log(rho), _LONGEST_FAST_S)


class _Blocks:
    """Cuts the unbiased looks into blocks of each length, and sums how far successive blocks differ."""

    def __init__(self, segments: int) -> None:
        self._closed = np.zeros(len(BLOCKS_S), int)  # how many blocks of each length have ended
        self._began = np.zeros((len(BLOCKS_S), 2, segments))  # known and busy samples when the open block began
        self._last = np.full((len(BLOCKS_S), 2, segments), np.nan)  # the occupancy and 1 / samples of the one before

    def close(self, clocks_s: np.ndarray, running: Totals, into: Totals) -> None:
        """`running` is the run's window fields at each of these moments: (moments, fields, segments)."""
        for scale, block_s in enumerate(BLOCKS_S):
            ended = (clocks_s // block_s).astype(int)
            ends = np.flatnonzero(np.diff(ended, prepend=self._closed[scale]))
            if not len(ends):
                return
            self._closed[scale] = ended[-1]
            at_ends = Totals(running.values[ends])
            edges = np.stack([at_ends.samples - at_ends.unknown_samples, at_ends.busy_samples], axis=1)
            samples, busy = np.diff(edges, axis=0, prepend=self._began[scale, None]).swapaxes(0, 1)
            self._began[scale] = edges[-1]
            samples[samples < 1e-6] = np.nan
            blocks = np.stack([busy / samples, 1 / samples], axis=1)
            into.blocks[scale] += self._pair_up(scale, blocks, samples > 0)

    def _pair_up(self, scale: int, blocks: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Pair each block with the latest one before it in which the segment was seen."""
        rows = np.concatenate([self._last[scale, None], blocks])
        latest = np.maximum.accumulate(seen * np.arange(1, len(rows))[:, None])
        filled = np.concatenate([rows[:1], np.take_along_axis(rows, latest[:, None], axis=0)])
        self._last[scale], before = filled[-1], filled[:-1]
        weight = 2 / (blocks[:, 1] + before[:, 1])
        scatter = weight * (blocks[:, 0] - before[:, 0]) ** 2 / 2
        paired = weight > 0
        return np.add.reduce(np.array([paired, scatter, weight]), axis=1, where=paired)


class Account:
    """One radio's evidence."""

    def __init__(self, radio: str, segments: Segments) -> None:
        self.radio, self.segments = radio, segments
        count = len(segments.band)
        self.run = Totals.zeros(count)  # of this run alone
        self.past = Totals.zeros(count)  # what a history brought along, less what has expired
        self.clock_s = 0.0  # the time watched: it stands still in an outage
        self.usual_gap_s = 0.0  # from one look to the next
        self.counted_s = np.zeros(count)  # on that clock, each segment's latest unbiased look
        self.fast = FastCorrelation()
        self._verdict = np.zeros(count, np.uint8)  # of that look
        self._latest_s = math.nan  # the time of the latest look
        self._blocks = _Blocks(count)
        self._marks: list[tuple[float, np.ndarray]] = []  # the clock, and the run's window fields then; oldest first

    def resume(self, past: Totals, windows: Totals) -> None:
        """`windows` are the latest stretches of that past, the shortest first."""
        self.past = past
        self._marks = [(-window[0].max(), -window) for window in windows.values[::-1]]
        self._marks.append((0.0, np.zeros_like(past.values[WINDOW_ROWS])))

    def forget(self, expired: Totals) -> None:
        # Rounding must not leave a segment with a trace of time and no looks.
        gone = self.run.looks + self.past.looks <= expired.looks
        self.past = Totals(np.where(gone, -self.run.values, self.past.values - expired.values))

    def evidence(self) -> Evidence:
        totals = Totals(self.run.values + self.past.values)
        marks = np.array([mark for _, mark in reversed(self._marks)]).reshape(-1, *totals.values[WINDOW_ROWS].shape)
        # A window may reach back into what has expired.
        windows = np.minimum(self.run.values[WINDOW_ROWS] - marks, totals.values[WINDOW_ROWS])
        return Evidence(self.radio, self.segments, totals, Totals(windows))

    def add(self, looks: Looks, columns: np.ndarray, unbiased: bool, continued: np.ndarray | None) -> Counted | None:
        """Count looks at these columns. `continued` marks the signals that reach in from the segment below."""
        busy, unknown = looks.verdict == BUSY, looks.verdict == UNKNOWN
        self.run.values[LOOK_ROWS, columns] += _look_sums(looks, busy, unknown)
        began_s, gaps_s = self.clock_s, self._advance(looks)
        # A first look is unbiased under any policy, since nothing was known to choose its moment by.
        if not unbiased and self.counted_s[columns].any():
            return None
        away_s = began_s - self.counted_s[columns]
        self.fast.add(looks.verdict, self._verdict[columns], bool(away_s[0]), looks.duration_s)
        self.counted_s[columns], self._verdict[columns] = self.clock_s, looks.verdict[-1]

        # The looks of one visit share equally the time that the radio was away, and the samples that they make.
        count, two_tau_s = len(gaps_s), 2 * self.fast.tau_s
        weight_s = gaps_s[:, None] + away_s / count
        samples = (np.tanh((away_s + gaps_s[0]) / two_tau_s) + np.tanh(gaps_s[1:] / two_tau_s).sum()) / count
        known_s, busy_s = weight_s * ~unknown, weight_s * busy
        continued_s = 0 * busy_s if continued is None else busy_s * continued
        times = [known_s, busy_s, weight_s - known_s, continued_s]
        counts = [np.broadcast_to(samples, busy.shape), samples * busy, samples * unknown]
        sums = np.array([*times, *counts, busy_s * looks.airtime, known_s**2 / samples])
        self._enter(sums, columns, began_s + np.cumsum(gaps_s))
        return Counted(looks, weight_s)

    def _advance(self, looks: Looks) -> np.ndarray:
        """Move the clock over these looks, and return each one's step. An outage counts for one usual gap."""
        times_s = looks.t_s.tolist()
        if math.isnan(self._latest_s):
            self.usual_gap_s = max(float(np.median(np.diff(times_s))) if len(times_s) > 1 else 0, looks.duration_s)
            self._latest_s = times_s[0] - self.usual_gap_s
        gaps_s = []
        for t_s in times_s:
            gap_s, self._latest_s = max(t_s - self._latest_s, 1e-9), max(t_s, self._latest_s)
            longest_s = max(_OUTAGE_GAPS * self.usual_gap_s, _OUTAGE_S)
            gaps_s.append(gap_s if gap_s <= longest_s else self.usual_gap_s)
            self.usual_gap_s += (min(gap_s, longest_s) - self.usual_gap_s) / _OUTAGE_GAPS
        self.clock_s += sum(gaps_s)
        return np.array(gaps_s)

    def _enter(self, sums: np.ndarray, columns: np.ndarray, clocks_s: np.ndarray) -> None:
        """Add `sums`, (fields, looks, columns), with a mark and the ends of blocks wherever those fall among them."""
        marked_s = self._marks[-1][0] if self._marks else 0.0
        if clocks_s[-1] // _MARK_EVERY_S > marked_s // _MARK_EVERY_S:
            ticks = np.flatnonzero(np.diff(clocks_s // _MARK_EVERY_S, prepend=marked_s // _MARK_EVERY_S))
            running = np.repeat(self.run.values[None, WINDOW_ROWS], len(ticks), axis=0)
            running[..., columns] += np.cumsum(sums[WINDOW_ROWS], axis=1)[:, ticks].swapaxes(0, 1)
            self._blocks.close(clocks_s[ticks], Totals(running), self.run)
            self._mark(list(zip(clocks_s[ticks].tolist(), running, strict=True)))
        self.run.values[UNBIASED_ROWS, columns] += sums.sum(axis=1)

    def _mark(self, new: list[tuple[float, np.ndarray]]) -> None:
        """Add marks, and drop each one whose neighbours are close enough together for their age."""
        marks = self._marks + new
        kept = [marks.pop()]
        while marks:
            clock_s, mark = marks.pop()
            if not marks or kept[-1][0] - marks[-1][0] > _MARK_SPACING * (self.clock_s - marks[-1][0]):
                kept.append((clock_s, mark if mark.base is None else mark.copy()))
        self._marks = kept[::-1]


def _look_sums(looks: Looks, busy: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """The look fields and level fields of `Totals`."""
    signal = np.where(looks.strong, 1, _WEAK_LOOK_WEIGHT * busy)
    counts = [np.ones_like(busy), busy, unknown, looks.strong, looks.rate_bps]
    sums = np.array([*counts, ~unknown, looks.power_db, looks.noise_db, signal, signal * looks.snr_db])
    np.copyto(sums[len(counts) :], 0, where=unknown)
    return sums.sum(axis=1)


class Ledger:
    """The accounts of all radios, and what each band showed last."""

    def __init__(self, bands: int, accounts: Sequence[Account]) -> None:
        self.accounts = accounts
        self.slots = 0  # of this run
        self.past_slots = 0
        self.cause = np.zeros(bands, np.uint8)
        self.seen_s = np.full(bands, -math.inf)
        self.bucket_s: float | None = None  # a store's; no step of a replay crosses a multiple of it in Unix time

    def note(self, step: Sequence[Looks]) -> None:
        """Keep each band's last verdict. Of those in one step, the worst is written last."""
        for verdict in (IDLE, UNKNOWN, BUSY) if len(self.accounts) > 1 else (None,):
            for looks in step:
                which = slice(None) if verdict is None else looks.verdict[-1] == verdict
                bands = looks.bands[which]
                self.cause[bands], self.seen_s[bands] = looks.cause[-1, which], looks.t_s[-1]

    def evidence(self) -> list[Evidence]:
        return [account.evidence() for account in self.accounts]

    def by_band(self) -> Totals:
        """The totals so far, of each band's worst segment and radio."""
        totals = np.hstack([account.run.values + account.past.values for account in self.accounts])
        band_of = np.concatenate([account.segments.band for account in self.accounts])
        return busiest_by_band(Totals(totals), band_of, len(self.cause))
