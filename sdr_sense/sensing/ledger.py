"""The ledger: all the evidence, by radio, segment and time.

A segment is a band, or one part of a band that is wider than a tuning. Each radio has an `Account`, whose `Totals` are
an array of (fields, segments). Every look adds to the counts and levels. An unbiased look also adds

    weight_s = gap                    the time that it stands for: the gap since the segment's last unbiased look
    samples  = tanh(gap / (2 tau))    its effective samples, where tau is the correlation time of short bursts

and the looks of one visit share both equally. Occupancy is then sum(weight_s × busy) / sum(weight_s × known), where
known means idle or busy. A look long after the last is one independent sample, and one soon after it is a fraction.
Times are in seconds. A column of any array here is a segment.

An account also keeps checkpoints: copies of its totals at past moments, which are thinned out as they age. The totals
less a checkpoint are a window, from that moment until now, which is what change detection compares.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sdr_sense.sensing.burst_statistics import AllanSums, FastCorrelation
from sdr_sense.sensing.records import BUSY, IDLE, UNKNOWN, Looks, WeightedLooks
from sdr_sense.sensing.totals import LOOK_ROWS, UNBIASED_ROWS, WINDOW_ROWS, Totals, busiest_by_band

_CHECKPOINT_S = 0.5  # between new checkpoints
_CHECKPOINT_SPACING = 0.3  # thinning leaves neighbouring checkpoints at most this share of their age apart
_DROPOUT_GAPS, _DROPOUT_S = 5, 2.0  # a pause longer than both 5 mean gaps and 2 s is a dropout, not time watched
_MEAN_GAP_LOOKS = 5  # the time constant of the mean gap
_WEAK_LOOK_WEIGHT = 0.01  # in a band's signal level, since a weak detection may be a false alarm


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
    outage_s: np.ndarray | float = 0.0  # how long each segment's present outage has lasted, or 0
    outages: np.ndarray | float = 0.0  # how many outages each has had; one over n bands counts 1 / n in each
    recurring: np.ndarray | float = 0.0  # the share of a day that each loses to a daily pattern


class _Checkpoint(NamedTuple):
    clock_s: float
    values: np.ndarray  # (window fields, segments): the run's totals at that moment


class Account:
    """One radio's evidence."""

    def __init__(self, radio: str, segments: Segments) -> None:
        self.radio = radio
        self.segments = segments
        count = len(segments.band)
        self.run = Totals.zeros(count)  # of this run alone
        self.past = Totals.zeros(count)  # of earlier runs, from a history, less what has expired
        self.clock_s = 0.0  # the time watched, which stands still in a dropout
        self.mean_gap_s = 0.0  # from one look to the next, at any segment
        self.fast = FastCorrelation()
        self._unbiased_look_s = np.zeros(count)  # on that clock, each segment's latest unbiased look
        self._verdict = np.zeros(count, np.uint8)  # of that look
        self._latest_s = math.nan  # the `t_s` of the latest look
        self._allan = AllanSums(count)
        self._checkpoints: list[_Checkpoint] = []  # oldest first

    def resume(self, past: Totals, windows: Totals) -> None:
        """Start from a history's totals. `windows` are its latest stretches, the shortest first."""
        self.past = past
        # A window is the run's totals less a checkpoint, so one from before the run has negative time and totals.
        self._checkpoints = [_Checkpoint(-window[0].max(), -window) for window in windows.values[::-1]]
        self._checkpoints.append(_Checkpoint(0.0, np.zeros_like(past.values[WINDOW_ROWS])))

    def forget(self, expired: Totals) -> None:
        """Subtract what a history has deleted."""
        # Rounding must not leave a segment with a trace of time and no looks.
        gone = self.run.looks + self.past.looks <= expired.looks
        self.past = Totals(np.where(gone, -self.run.values, self.past.values - expired.values))

    def evidence(self) -> Evidence:
        totals = Totals(self.run.values + self.past.values)
        whole = totals.values[WINDOW_ROWS]
        newest_first = np.array([values for _, values in reversed(self._checkpoints)]).reshape(-1, *whole.shape)
        # A window may extend back into what has expired, so it is capped at the totals.
        windows = np.minimum(self.run.values[WINDOW_ROWS] - newest_first, whole)
        return Evidence(self.radio, self.segments, totals, Totals(windows))

    def add(
        self, looks: Looks, columns: np.ndarray, unbiased: bool, continued: np.ndarray | None
    ) -> WeightedLooks | None:
        """Count one visit's looks at these columns. Returns them with their weights, if they are unbiased.

        `continued` is (looks, columns), and marks the signals that extend in from the segment below.
        """
        busy, unknown = looks.verdict == BUSY, looks.verdict == UNKNOWN
        self.run.values[LOOK_ROWS, columns] += _look_sums(looks, busy, unknown)
        began_s = self.clock_s
        gaps_s = self._advance_clock(looks)  # (looks,)
        # A first look is unbiased under any policy, since nothing was known to choose its moment by.
        if not unbiased and self._unbiased_look_s[columns].any():
            return None

        away_s = began_s - self._unbiased_look_s[columns]  # (columns,) the time since their last unbiased visit
        self.fast.add(looks.verdict, self._verdict[columns], revisit=bool(away_s[0]), dwell_s=looks.duration_s)
        self._unbiased_look_s[columns] = self.clock_s
        self._verdict[columns] = looks.verdict[-1]

        count, two_tau_s = len(gaps_s), 2 * self.fast.tau_s
        weight_s = gaps_s[:, None] + away_s / count  # (looks, columns)
        first_samples = np.tanh((away_s + gaps_s[0]) / two_tau_s)
        later_samples = np.tanh(gaps_s[1:] / two_tau_s).sum()
        samples = (first_samples + later_samples) / count  # (columns,) for each look

        known_s, busy_s = weight_s * ~unknown, weight_s * busy
        sums = [  # in the order of UNBIASED_ROWS
            known_s,
            busy_s,
            weight_s - known_s,  # unknown_s
            np.zeros_like(busy_s) if continued is None else busy_s * continued,  # continued_s
            np.broadcast_to(samples, busy.shape),
            samples * busy,
            samples * unknown,
            busy_s * looks.airtime,  # airtime_s
            known_s**2 / samples,  # weight_s2
        ]
        self._add_unbiased(np.array(sums), columns, began_s + np.cumsum(gaps_s))
        return WeightedLooks(looks, weight_s)

    def _advance_clock(self, looks: Looks) -> np.ndarray:
        """Move the clock over these looks, and return the gap before each. A dropout counts as one mean gap."""
        times_s = looks.t_s.tolist()
        if math.isnan(self._latest_s):
            median_gap_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else 0
            self.mean_gap_s = max(median_gap_s, looks.duration_s)
            self._latest_s = times_s[0] - self.mean_gap_s
        gaps_s = []
        for t_s in times_s:
            gap_s = max(t_s - self._latest_s, 1e-9)
            self._latest_s = max(t_s, self._latest_s)
            dropout_s = max(_DROPOUT_GAPS * self.mean_gap_s, _DROPOUT_S)
            gaps_s.append(gap_s if gap_s <= dropout_s else self.mean_gap_s)
            self.mean_gap_s += (min(gap_s, dropout_s) - self.mean_gap_s) / _MEAN_GAP_LOOKS
        self.clock_s += sum(gaps_s)
        return np.array(gaps_s)

    def _add_unbiased(self, sums: np.ndarray, columns: np.ndarray, clocks_s: np.ndarray) -> None:
        """Add `sums`, (fields, looks, columns). Take a checkpoint at each look where one falls due."""
        last_tick = self._checkpoints[-1].clock_s // _CHECKPOINT_S if self._checkpoints else 0.0
        if clocks_s[-1] // _CHECKPOINT_S > last_tick:
            due = np.flatnonzero(np.diff(clocks_s // _CHECKPOINT_S, prepend=last_tick))
            running = np.repeat(self.run.values[None, WINDOW_ROWS], len(due), axis=0)  # (due, fields, segments)
            running[..., columns] += np.cumsum(sums[WINDOW_ROWS], axis=1)[:, due].swapaxes(0, 1)
            self._allan.add(clocks_s[due], Totals(running), into=self.run)
            self._checkpoints += map(_Checkpoint, clocks_s[due].tolist(), running)
            self._thin_checkpoints()
        self.run.values[UNBIASED_ROWS, columns] += sums.sum(axis=1)

    def _thin_checkpoints(self) -> None:
        """Drop each checkpoint whose neighbours are close enough together for their age. Both ends are kept."""
        older = self._checkpoints
        kept = [older.pop()]
        while older:
            clock_s, values = older.pop()
            if older:
                hole_s = kept[-1].clock_s - older[-1].clock_s
                age_s = self.clock_s - older[-1].clock_s
                if hole_s <= _CHECKPOINT_SPACING * age_s:
                    continue
            # A view would keep its whole batch in memory.
            kept.append(_Checkpoint(clock_s, values if values.base is None else values.copy()))
        self._checkpoints = kept[::-1]


def _look_sums(looks: Looks, busy: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """(fields, columns): what these looks add to the LOOK_ROWS of `Totals`. An unknown look adds no levels."""
    signal_weight = np.where(looks.strong, 1, _WEAK_LOOK_WEIGHT * busy)
    counts = [np.ones_like(busy), busy, unknown, looks.strong, looks.rate_bps]
    levels = [~unknown, looks.power_db, looks.noise_db, signal_weight, signal_weight * looks.snr_db]
    sums = np.array(counts + levels)
    np.copyto(sums[len(counts) :], 0, where=unknown)
    return sums.sum(axis=1)


class Ledger:
    """The accounts of all radios, and what each band showed last."""

    def __init__(self, bands: int, accounts: Sequence[Account]) -> None:
        self.accounts = accounts
        self.slots = 0  # of this run
        self.past_slots = 0
        self.cause = np.zeros(bands, np.uint8)  # of each band's latest look
        self.seen_s = np.full(bands, -math.inf)  # the time of that look
        self.bucket_s: float | None = None  # of a history; no step of a replay crosses a multiple of it in Unix time

    def keep_latest(self, step: Sequence[Looks]) -> None:
        """Keep each band's latest cause and time. If several radios saw a band in this step, the worst counts."""
        # The worst verdict is written last. One radio needs no such order.
        for verdict in (IDLE, UNKNOWN, BUSY) if len(self.accounts) > 1 else (None,):
            for looks in step:
                which = slice(None) if verdict is None else looks.verdict[-1] == verdict
                bands = looks.bands[which]
                self.cause[bands] = looks.cause[-1, which]
                self.seen_s[bands] = looks.t_s[-1]

    def evidence(self) -> list[Evidence]:
        return [account.evidence() for account in self.accounts]

    def by_band(self) -> Totals:
        """The totals so far, of each band's worst segment and radio."""
        totals = np.hstack([account.run.values + account.past.values for account in self.accounts])
        band_of = np.concatenate([account.segments.band for account in self.accounts])
        return busiest_by_band(Totals(totals), band_of, len(self.cause))
