"""Estimates an emitter's period from the few bursts that a hopping radio catches, and predicts the next burst.

Two bursts Δ apart give the candidate periods T = Δ, Δ/2, Δ/3... Each candidate predicts burst n at

    t(n) = t_ref + n T  ±  (jitter + error of t_ref + |n| × error of T)

where t_ref is the start of the latest burst that fitted. A candidate is dropped when earlier bursts do not fit it, or
when the radio listened at a predicted time and heard nothing. The longest one left becomes the period once the
probability that random bursts would fit it so well is under 1%.

Times are seconds from the start of the scan. The arrays of `_Candidates` have the shape (candidates,).
"""

import math
import statistics
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

_PACKET_GAP_S = 0.25  # packets closer than this are one burst, since most sensors repeat theirs
_FITTED_BURSTS = 10  # the period is fitted to this many of the latest bursts
_REFIT_EVERY = 8  # after those, only every 8th burst starts a new fit
_KEPT_SILENCES = 1024
_MAX_CANDIDATES = 300
_MIN_CANDIDATE_S = 0.8  # a shorter period gets no trial visits, and is found only from two consecutive bursts
_JITTER_SHARE = 0.03  # a burst may be early or late by this share of the period
_JITTER_S = 0.025  # most emitters also keep within this time
_LOOSE_CANDIDATES = 2  # the longest candidates are tried a second time without the limit of _JITTER_S
_ASSUMED_LENGTH_S = 0.1  # timing error allowed for a burst whose length has not been measured
_P_FALSE_PERIOD = 0.01
_SHARP_PREDICTION = 8  # the size of a residual is evidence only if the prediction is good to 1/8 of the period
_RESIDUAL_MARGIN = 3  # residuals count as this many times their size, since one may be small by luck
_LOST_AFTER = 3  # this many misses in a row, or bursts that do not fit, end the predictions
_MIN_FRAME_GAPS = 5  # a frame period needs this many gaps between packets,
_REGULAR_GAP_SHARE = 0.8  # and this share of them must be near their median


class Burst(NamedTuple):
    """The part of a packet, or of a train of packets, that the radio heard."""

    on_s: float
    off_s: float
    start_seen: bool  # otherwise it began before the radio arrived
    end_seen: bool


class _Time(NamedTuple):
    t_s: float
    error_s: float


class _Candidates(NamedTuple):
    """Candidate periods, longest first."""

    period_s: np.ndarray
    period_error_s: np.ndarray
    jitter_s: np.ndarray
    misses_left: np.ndarray  # a candidate is dropped when this falls below 0

    def select(self, which: np.ndarray) -> "_Candidates":
        return _Candidates(*(column[which] for column in self))


class PeriodEstimator:
    def __init__(self) -> None:
        self.period_s: float | None = None
        self.burst_count = 0  # since the estimate was last restarted
        self._bursts: deque[Burst] = deque(maxlen=_FITTED_BURSTS)
        self._lengths_s: deque[float] = deque(maxlen=_FITTED_BURSTS)  # of the bursts that were heard whole
        self._silences: deque[list[float]] = deque(maxlen=_KEPT_SILENCES)  # [start_s, end_s] of listening in vain
        self._open_burst: Burst | None = None  # the latest burst, while more packets may still join it
        self._candidates: _Candidates | None = None
        self._reference = _Time(0.0, 0.0)  # t_ref
        self._last_miss_s = np.empty(0)  # by candidate: the predicted time of its latest miss
        self._outliers = 0  # bursts in a row that did not fit the period
        self._resolution_s = 0.0

    @property
    def length_s(self) -> float:
        """The median length of a burst; until one has been heard whole, the longest part heard."""
        if self._lengths_s:
            return statistics.median(self._lengths_s)
        bursts = filter(None, [*self._bursts, self._open_burst])
        return max((burst.off_s - burst.on_s for burst in bursts), default=0.0)

    @property
    def knows_length(self) -> bool:
        return bool(self._lengths_s)

    @property
    def is_acquiring(self) -> bool:
        """True until a period is found, or enough bursts have shown that there is none."""
        return self.period_s is None and self.burst_count < _FITTED_BURSTS

    def add_packet(self, packet: Burst, resolution_s: float) -> None:
        self._resolution_s = resolution_s
        burst = self._open_burst
        if burst and packet.on_s - burst.off_s < _PACKET_GAP_S:
            self._open_burst = burst._replace(off_s=packet.off_s, end_seen=packet.end_seen)
            # A pause between two packets of one burst is not a miss.
            while self._silences and self._silences[-1][0] > burst.on_s:
                self._silences.pop()
        else:
            self.finish()
            self._open_burst = packet

    def add_silence(self, start_s: float, end_s: float, extends_last: bool) -> None:
        """The radio listened from `start_s` to `end_s`, and heard nothing."""
        if extends_last and self._silences:
            self._silences[-1][1] = end_s
        else:
            self._silences.append([start_s, end_s])
        self._close_burst(end_s)
        if self._candidates and not self._open_burst:
            self._count_misses(self._candidates, *self._silences[-1])

    def finish(self) -> None:
        """No more packets will join the latest burst."""
        self._close_burst(math.inf)

    def next_window_s(self, now_s: float, last_heard_s: float) -> tuple[float, float] | None:
        """When to listen for the earliest burst that any candidate predicts, after the one at `last_heard_s`."""
        self._close_burst(now_s)
        candidates = self._candidates
        if candidates is None:
            return None
        period_s, length_s, reference_s = candidates.period_s, self.length_s, self._reference.t_s
        # The next burst comes after the last one that was heard or missed, and cannot be over yet.
        after_s = np.maximum(self._last_miss_s, last_heard_s - length_s / 2) + period_s / 2
        error_now_s = self._prediction_error_s(candidates, (now_s - reference_s) / period_s)
        earliest_s = np.maximum(after_s, now_s - error_now_s - length_s)
        cycles = np.ceil((earliest_s - reference_s) / period_s)
        predicted_s = reference_s + cycles * period_s
        error_s = self._prediction_error_s(candidates, cycles)
        # With a known period, arrive in time to hear the burst begin. To test a candidate, any part of it will do.
        lead_s = error_s if self.period_s else np.maximum(error_s - length_s / 2, 0)
        starts_s, ends_s = predicted_s - lead_s, predicted_s + error_s + length_s
        first = int(starts_s.argmin())
        if 4 * error_s[first] >= period_s[first]:  # a window of half the period is no better than sweeping
            return None
        return float(starts_s[first]), float(ends_s[first])

    def _prediction_error_s(self, candidates: _Candidates, cycles: np.ndarray) -> np.ndarray:
        return candidates.jitter_s + self._reference.error_s + np.abs(cycles) * candidates.period_error_s

    def _missed_s(self, candidates: _Candidates, start_s: np.ndarray | float, end_s: np.ndarray | float) -> np.ndarray:
        """By candidate, the predicted time of a burst that must have been heard in this silence; NaN if none."""
        period_s, reference_s = candidates.period_s, self._reference.t_s
        length_s = min(self._lengths_s, default=self.length_s)
        error_s = self._prediction_error_s(candidates, (end_s - reference_s) / period_s)
        cycles = np.floor((end_s - error_s - reference_s) / period_s)
        predicted_s = reference_s + cycles * period_s
        return np.where(start_s <= predicted_s - error_s + length_s, predicted_s, np.nan)

    def _count_misses(self, candidates: _Candidates, start_s: float, end_s: float) -> None:
        missed_s = self._missed_s(candidates, start_s, end_s)
        is_new_miss = missed_s > self._last_miss_s + candidates.period_s / 2
        if is_new_miss.any():
            self._last_miss_s = np.where(is_new_miss, missed_s, self._last_miss_s)
            misses_left = candidates.misses_left - is_new_miss
            self._keep(candidates._replace(misses_left=misses_left), misses_left >= 0)

    def _keep(self, candidates: _Candidates, which: np.ndarray) -> None:
        self._candidates = candidates.select(which) if which.any() else None
        self._last_miss_s = self._last_miss_s[which]

    def _close_burst(self, now_s: float) -> None:
        if self._open_burst and now_s > self._open_burst.off_s + _PACKET_GAP_S:
            burst, self._open_burst = self._open_burst, None
            self._add_burst(burst)

    def _add_burst(self, burst: Burst) -> None:
        if burst.start_seen and burst.end_seen:
            self._lengths_s.append(burst.off_s - burst.on_s)
        self._bursts.append(burst)
        self.burst_count += 1
        start = self._start_of(burst)
        fit_is_due = self.burst_count <= _FITTED_BURSTS or self.burst_count % _REFIT_EVERY == 0
        if not self.period_s:
            self._candidates = None
            if fit_is_due:
                self._fit()
        elif self._fits_period(start):
            self._outliers = 0
            if fit_is_due:
                self._fit()
            # If neither edge was seen, the prediction times this burst better than the measurement does.
            edge_seen = burst.start_seen or burst.end_seen
            self._predict_from(self._accepted, start if edge_seen else self._nearest_prediction(start.t_s))
        elif not self._fit():
            self._outliers += 1
            if self._outliers >= _LOST_AFTER or not self._candidates:
                self._restart(start)

    def _fits_period(self, start: _Time) -> bool:
        predicted = self._nearest_prediction(start.t_s)
        tolerance_s = float(self._accepted.jitter_s[0]) + predicted.error_s + start.error_s
        return abs(start.t_s - predicted.t_s) <= tolerance_s < self._accepted.period_s[0] / 4

    def _nearest_prediction(self, t_s: float) -> _Time:
        period_s, period_error_s = float(self._accepted.period_s[0]), float(self._accepted.period_error_s[0])
        cycles = round((t_s - self._reference.t_s) / period_s)
        return _Time(self._reference.t_s + cycles * period_s, self._reference.error_s + cycles * period_error_s)

    def _restart(self, start: _Time) -> None:
        """Keep only the outliers. The old period is the first candidate, since a transmitter that restarts keeps it."""
        outliers = list(self._bursts)[-self._outliers :]
        self._bursts.clear()
        self._bursts.extend(outliers)
        self.period_s, self.burst_count, self._outliers = None, len(outliers), 0
        self._predict_from(self._accepted._replace(misses_left=np.zeros(1)), start)

    def _predict_from(self, candidates: _Candidates, reference: _Time) -> None:
        self._candidates, self._reference = candidates, reference
        self._last_miss_s = np.full(len(candidates.period_s), reference.t_s)

    def _start_of(self, burst: Burst) -> _Time:
        """When a burst began, from whichever of its edges were seen."""
        if burst.start_seen:
            return _Time(burst.on_s, self._resolution_s)
        length_s = self.length_s
        if burst.end_seen:
            if self._lengths_s:
                length_error_s = length_s / 10
            elif any(other.start_seen for other in self._bursts):
                length_error_s = _ASSUMED_LENGTH_S
            else:  # every burst is timed by its end, so an error in the length cancels
                length_error_s = 0.0
            return _Time(burst.off_s - length_s, self._resolution_s + length_error_s)
        unheard_s = max(length_s - (burst.off_s - burst.on_s), 0 if self._lengths_s else 2 * _ASSUMED_LENGTH_S)
        return _Time(burst.on_s - unheard_s / 2, self._resolution_s + unheard_s / 2)

    def _fit(self) -> bool:
        """Make candidates from the latest bursts. Returns whether one was accepted; if not, a known period stays."""
        starts = [self._start_of(burst) for burst in reversed(self._bursts)]
        if len(starts) < 2 or starts[0].t_s - starts[1].t_s < _PACKET_GAP_S:
            return False
        candidates, p_false, outliers = _candidate_periods(starts, self.length_s + _PACKET_GAP_S)
        before = self._candidates, self._reference, self._last_miss_s
        self._predict_from(candidates, starts[0])

        silences_s = np.array([silence for silence in self._silences if silence[0] > starts[-1].t_s]).reshape(-1, 2)
        missed_s = self._missed_s(candidates, silences_s[:, :1], silences_s[:, 1:])  # (silences, candidates)
        misses_left = candidates.misses_left - np.count_nonzero(~np.isnan(missed_s), axis=0)
        survives = misses_left >= 0

        # While T/2 survives too, it may be the true period: each gap is an even multiple of it with probability 1/2.
        period_s = candidates.period_s
        is_shortest = period_s < 1.5 * period_s[survives].min(initial=math.inf)
        # 2T fits too if the bursts on odd cycles pass as outliers, so none may need more than the best fit does.
        best_fit = np.where(survives, p_false, np.inf).argmin() if survives.any() else None
        eligible = survives if best_fit is None else survives & (outliers <= outliers[best_fit])
        is_longest = period_s > 0.75 * period_s[eligible].max(initial=0)
        p_multiple = np.where(is_shortest, 0.0, 0.5 ** (len(starts) - 1))
        accepted = np.flatnonzero(eligible & is_longest & (p_false + p_multiple < _P_FALSE_PERIOD))

        if len(accepted):
            self._accepted = candidates.select(accepted[:1])._replace(misses_left=np.array([_LOST_AFTER - 1]))
            self.period_s, self._outliers = float(self._accepted.period_s[0]), 0
            self._predict_from(self._accepted, starts[0])
        elif self.period_s:
            self._candidates, self._reference, self._last_miss_s = before
        else:  # from here on, one miss rules a candidate out
            self._keep(candidates._replace(misses_left=np.minimum(misses_left, 0)), survives & self.is_acquiring)
        return bool(len(accepted))


def _candidate_periods(starts: Sequence[_Time], shortest_s: float) -> tuple[_Candidates, np.ndarray, np.ndarray]:
    """The periods that fit these starts, latest first.

    Also, for each, the probability that it fits by accident, and the number of starts that it leaves as outliers.
    """
    latest, previous = starts[:2]
    gap_s = latest.t_s - previous.t_s
    # The first `tight` candidates are gap / 1, gap / 2... with limited jitter. The loose ones follow.
    tight = min(max(int(gap_s / max(shortest_s, _MIN_CANDIDATE_S)), 1), _MAX_CANDIDATES)
    loose = min(tight, _LOOSE_CANDIDATES)
    divisors = np.append(np.arange(1, tight + 1), np.arange(1, loose + 1))
    period_s = gap_s / divisors
    jitter_s = _JITTER_SHARE * period_s
    jitter_s[:tight] = np.minimum(jitter_s[:tight], _JITTER_S)
    period_error_s = (jitter_s + latest.error_s + previous.error_s) / divisors

    p_false = divisors.astype(float)  # a union bound: candidate k is the k-th that was tried
    outliers = np.zeros(len(divisors))
    for start in starts[2:]:
        baseline_s = latest.t_s - start.t_s
        baseline_error_s = jitter_s + latest.error_s + start.error_s
        cycles = np.maximum(np.rint(baseline_s / period_s), 1)
        tolerance_s = baseline_error_s + cycles * period_error_s
        residual_s = np.abs(baseline_s - cycles * period_s)
        fits = residual_s <= tolerance_s
        outliers += ~fits

        # A random start falls within d of a predicted time with probability 2 d / T.
        distance_s = np.minimum(_RESIDUAL_MARGIN * np.maximum(residual_s, latest.error_s + start.error_s), tolerance_s)
        distance_s = np.where(_SHARP_PREDICTION * tolerance_s < period_s, distance_s, tolerance_s)
        # An outlier multiplies the bound instead, since it could have been any of the starts.
        p_false *= np.where(fits, np.minimum(2 * distance_s / period_s, 1), len(starts))

        # A longer baseline refines the period, if the number of cycles in it is unambiguous.
        refines = fits & (2 * tolerance_s < period_s) & (baseline_error_s < cycles * period_error_s)
        period_s = np.where(refines, baseline_s / cycles, period_s)
        period_error_s = np.where(refines, baseline_error_s / cycles, period_error_s)

    tested = len(starts) - 2
    kept = outliers <= tested // 4
    # Each trial of a loose candidate takes long, so beside tight ones it stays only if it is already significant.
    if kept[:tight].any():
        kept[tight:] &= ~kept[:loose] & (p_false[tight:] < _P_FALSE_PERIOD)
    misses_left = np.full(len(divisors), tested // 2)
    return _Candidates(period_s, period_error_s, jitter_s, misses_left).select(kept), p_false[kept], outliers[kept]


def frame_period_s(starts_s: Sequence[float]) -> float | None:
    """The period of packets too close together to count as bursts, such as TDMA frames, from consecutive starts."""
    gaps_s = [after - before for before, after in pairwise(starts_s)]
    if len(gaps_s) < _MIN_FRAME_GAPS:
        return None
    median_s = statistics.median(gaps_s)
    regular_s = [gap_s for gap_s in gaps_s if abs(gap_s - median_s) < 2 * _JITTER_SHARE * median_s]
    return statistics.fmean(regular_s) if len(regular_s) >= _REGULAR_GAP_SHARE * len(gaps_s) else None
