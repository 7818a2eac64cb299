"""An emitter's period, from the few bursts that a hopping radio catches.

Two catches Δ apart leave the guesses Δ, Δ/2, Δ/3... A guess stands while every other catch falls on its beat, and the
radio has not listened in vain at a moment when it says that a burst was on. The longest that stands is the period, once
chance is unlikely to have given such a fit.
"""

import math
import statistics
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

TRAIN_GAP_S = 0.25  # packets closer than this are one burst, since most sensors repeat theirs
_CATCHES = 10  # the latest, that a period is fitted to
_QUIET_SPANS = 1024
_MOST_GUESSES = 300
_SHORTEST_GUESS_S = 0.8  # that is worth a trial; a shorter period must show in two catches in a row
_JITTER_SHARE, _JITTER_S = 0.03, 0.025  # a burst may be this share of a period off its beat; most keep within this time
_LOOSE_GUESSES = 2  # of the longest, are also tried with no limit on that time
_UNSEEN_LENGTH_S = 0.1  # is allowed for a burst that has only been glimpsed
_CHANCE = 0.01
_SHARP = 8  # a beat that is known to this fraction of a period can tell how well a catch fits
_LAPSE = 3  # misses in a row, or catches off the beat, end the appointments
_REFIT_EVERY = 8  # catches, once there is little left to learn


class Catch(NamedTuple):
    on_s: float
    off_s: float
    began: bool  # its start was seen, and so `on_s` is exact
    ended: bool


class _Guesses(NamedTuple):
    """Arrays by guess, longest first."""

    period_s: np.ndarray
    drift_s: np.ndarray  # the error of the period
    jitter_s: np.ndarray
    spare: np.ndarray  # misses that it can still bear


class Rhythm:
    def __init__(self) -> None:
        self.period_s: float | None = None
        self.tries = 0  # catches since it last began to learn
        self._catches: deque[Catch] = deque(maxlen=_CATCHES)
        self._lengths_s: deque[float] = deque(maxlen=_CATCHES)  # of the bursts that were heard whole
        self._quiet: deque[list[float]] = deque(maxlen=_QUIET_SPANS)  # when the radio listened and heard nothing
        self._train: Catch | None = None  # the latest burst, while more packets may follow
        self._guesses: _Guesses | None = None
        self._beat_s = self._beat_error_s = 0.0  # the start of the latest burst on the beat
        self._missed_s = np.empty(0)  # by guess: the beat of its latest miss
        self._strays = 0
        self._resolution_s = 0.0

    @property
    def length_s(self) -> float:
        """Of a burst."""
        if self._lengths_s:
            return statistics.median(self._lengths_s)
        return max((c.off_s - c.on_s for c in filter(None, [*self._catches, self._train])), default=0.0)

    @property
    def is_measured(self) -> bool:
        return bool(self._lengths_s)

    @property
    def is_learning(self) -> bool:
        """Catches enough have shown no period, if it is not."""
        return self.period_s is None and self.tries < _CATCHES

    @property
    def has_guesses(self) -> bool:
        return self._guesses is not None

    def caught(self, catch: Catch, resolution_s: float) -> None:
        self._resolution_s = resolution_s
        if self._train and catch.on_s - self._train.off_s < TRAIN_GAP_S:
            self._train = self._train._replace(off_s=catch.off_s, ended=catch.ended)
            while self._quiet and self._quiet[-1][0] > self._train.on_s:
                self._quiet.pop()
        else:
            self.finish()
            self._train = catch

    def quiet(self, start_s: float, end_s: float, continued: bool) -> None:
        """The radio listened from `start_s` to `end_s`, and heard nothing."""
        if continued and self._quiet:
            self._quiet[-1][1] = end_s
        else:
            self._quiet.append([start_s, end_s])
        self._end_train(end_s)
        if self._guesses and not self._train:
            self._count_misses(self._guesses, *self._quiet[-1])

    def finish(self) -> None:
        """No more packets will follow the latest."""
        self._end_train(math.inf)

    def due(self, now_s: float, heard_s: float) -> tuple[float, float] | None:
        """When to listen for the next burst that some guess expects, after the one that was on at `heard_s`."""
        self._end_train(now_s)
        if (guesses := self._guesses) is None:
            return None
        period_s, length_s = guesses.period_s, self.length_s
        after_s = np.maximum(self._missed_s, heard_s - length_s / 2) + period_s / 2
        error_s = self._error_s(guesses, (now_s - self._beat_s) / period_s)
        beats = np.ceil((np.maximum(after_s, now_s - error_s - length_s) - self._beat_s) / period_s)
        beat_s, error_s = self._beat_s + beats * period_s, self._error_s(guesses, beats)
        if self.period_s:  # early enough to hear it begin, and for as long as it may be on
            starts_s, ends_s = beat_s - error_s, beat_s + error_s + length_s
        else:  # just long enough that it cannot be missed
            starts_s, ends_s = beat_s + np.minimum(length_s / 2 - error_s, 0), beat_s + error_s + length_s
        first = int(starts_s.argmin())
        # A window that has grown to half the period is no better than chance.
        return (float(starts_s[first]), float(ends_s[first])) if 4 * error_s[first] < period_s[first] else None

    def _error_s(self, guesses: _Guesses, beats: np.ndarray) -> np.ndarray:
        return guesses.jitter_s + self._beat_error_s + np.abs(beats) * guesses.drift_s

    def _missed_beats_s(self, guesses: _Guesses, start_s: np.ndarray | float, end_s: np.ndarray | float) -> np.ndarray:
        """The beat of a burst that must have been heard between these times; NaN if there is none."""
        length_s = min(self._lengths_s, default=self.length_s)
        error_s = self._error_s(guesses, (end_s - self._beat_s) / guesses.period_s)
        beat_s = self._beat_s + np.floor((end_s - error_s - self._beat_s) / guesses.period_s) * guesses.period_s
        return np.where(start_s <= beat_s - error_s + length_s, beat_s, np.nan)

    def _count_misses(self, guesses: _Guesses, start_s: float, end_s: float) -> None:
        beat_s = self._missed_beats_s(guesses, start_s, end_s)
        if (missed := beat_s > self._missed_s + guesses.period_s / 2).any():
            self._missed_s = np.where(missed, beat_s, self._missed_s)
            self._keep(guesses._replace(spare=guesses.spare - missed), guesses.spare >= missed)

    def _keep(self, guesses: _Guesses, standing: np.ndarray) -> None:
        self._guesses = _Guesses(*(column[standing] for column in guesses)) if standing.any() else None
        self._missed_s = self._missed_s[standing]

    def _end_train(self, now_s: float) -> None:
        if self._train and now_s > self._train.off_s + TRAIN_GAP_S:
            catch, self._train = self._train, None
            self._learn(catch)

    def _learn(self, catch: Catch) -> None:
        if catch.began and catch.ended:
            self._lengths_s.append(catch.off_s - catch.on_s)
        self._catches.append(catch)
        self.tries += 1
        start_s, error_s = self._start_s(catch)
        if self.period_s and self._is_on_the_beat(start_s, error_s):
            self._strays = 0
            if self.tries <= _CATCHES or self.tries % _REFIT_EVERY == 0:
                self._fit()
            # A glimpse says less about the beat than the burst before did.
            self._expect(self._known, *((start_s, error_s) if catch.began or catch.ended else self._next(start_s)))
        elif self.period_s and not self._fit():
            self._strays += 1
            if self._strays >= _LAPSE or not self._guesses:
                self._begin_again(start_s, error_s)
        elif not self.period_s:
            self._guesses = None
            if self.tries <= _CATCHES or self.tries % _REFIT_EVERY == 0:
                self._fit()

    def _is_on_the_beat(self, start_s: float, error_s: float) -> bool:
        beat_s, beat_error_s = self._next(start_s)
        allowed_s = float(self._known.jitter_s[0]) + beat_error_s + error_s
        return abs(start_s - beat_s) <= allowed_s < self._known.period_s[0] / 4

    def _next(self, near_s: float) -> tuple[float, float]:
        """The beat nearest to this time, and its error."""
        period_s, drift_s = float(self._known.period_s[0]), float(self._known.drift_s[0])
        beats = round((near_s - self._beat_s) / period_s)
        return self._beat_s + beats * period_s, self._beat_error_s + beats * drift_s

    def _begin_again(self, start_s: float, error_s: float) -> None:
        """The old period is the first guess, since a transmitter that restarts keeps it."""
        kept = list(self._catches)[-self._strays :]
        self._catches.clear()
        self._catches.extend(kept)
        self.period_s, self.tries, self._strays = None, len(kept), 0
        self._expect(self._known._replace(spare=np.zeros(1)), start_s, error_s)

    def _expect(self, guesses: _Guesses, beat_s: float, error_s: float) -> None:
        self._guesses, self._beat_s, self._beat_error_s = guesses, beat_s, error_s
        self._missed_s = np.full(len(guesses.spare), beat_s)

    def _start_s(self, catch: Catch) -> tuple[float, float]:
        """When a burst began, and the error of that."""
        length_s = self.length_s
        if catch.began:
            return catch.on_s, self._resolution_s
        if catch.ended:
            # While only ends have been seen, they keep the beat as well as starts would.
            unknown_s = length_s / 10 if self._lengths_s else _UNSEEN_LENGTH_S * any(c.began for c in self._catches)
            return catch.off_s - length_s, self._resolution_s + unknown_s
        unseen_s = max(length_s - (catch.off_s - catch.on_s), 0 if self._lengths_s else 2 * _UNSEEN_LENGTH_S)
        return catch.on_s - unseen_s / 2, self._resolution_s + unseen_s / 2

    def _fit(self) -> bool:
        """Guess afresh from the latest catches. Returns whether that gave a period; if not, a known one is kept."""
        starts = [self._start_s(catch) for catch in reversed(self._catches)]
        if len(starts) < 2 or starts[0][0] - starts[1][0] < TRAIN_GAP_S:
            return False
        guesses, chance = _guess(starts, self.length_s + TRAIN_GAP_S)
        before = self._guesses, self._beat_s, self._beat_error_s, self._missed_s
        self._expect(guesses, *starts[0])
        spans_s = np.array([span for span in self._quiet if span[0] > starts[-1][0]]).reshape(-1, 2)
        beats_s = self._missed_beats_s(guesses, spans_s[:, :1], spans_s[:, 1:])
        spare = guesses.spare - np.count_nonzero(beats_s == beats_s, axis=0)
        # While a shorter guess stands too, every catch may have been an even number of its beats from the last.
        is_shortest = guesses.period_s < 1.5 * guesses.period_s[spare >= 0].min(initial=math.inf)
        sure = np.flatnonzero((spare >= 0) & (chance + ~is_shortest * 0.5 ** (len(starts) - 1) < _CHANCE))
        sure = sure[guesses.period_s[sure] > 0.75 * guesses.period_s[spare >= 0].max(initial=0)]
        if len(sure):
            self._known = _Guesses(*(column[sure[:1]] for column in guesses))._replace(spare=np.array([_LAPSE - 1]))
            self.period_s, self._strays = float(self._known.period_s[0]), 0
            self._expect(self._known, *starts[0])
        elif self.period_s:
            self._guesses, self._beat_s, self._beat_error_s, self._missed_s = before
        else:
            self._keep(guesses._replace(spare=np.minimum(spare, 0)), (spare >= 0) & self.is_learning)
        return bool(len(sure))


def _guess(starts: Sequence[tuple[float, float]], shortest_s: float) -> tuple[_Guesses, np.ndarray]:
    """The periods that fit these starts, which go back in time, and the chance that each fits by accident."""
    (latest_s, latest_error_s), (before_s, before_error_s) = starts[:2]
    gap_s = latest_s - before_s
    most = min(max(int(gap_s / max(shortest_s, _SHORTEST_GUESS_S)), 1), _MOST_GUESSES)
    beats = np.append(np.arange(1, most + 1), np.arange(1, min(most, _LOOSE_GUESSES) + 1))
    period_s = gap_s / beats
    jitter_s = _JITTER_SHARE * period_s
    jitter_s[:most] = np.minimum(jitter_s[:most], _JITTER_S)
    drift_s = (jitter_s + latest_error_s + before_error_s) / beats
    chance, strays = beats + 0.0, np.zeros(len(beats))  # each longer guess had its chance too
    for start_s, error_s in starts[2:]:
        back_s, own_s = latest_s - start_s, jitter_s + latest_error_s + error_s
        beats = np.maximum(np.rint(back_s / period_s), 1)
        allowed_s = own_s + beats * drift_s
        off_s = np.abs(back_s - beats * period_s)
        fits = off_s <= allowed_s
        # A start at random is as near to a beat with the chance 2 × off / period. Three times that allows for luck.
        near_s = np.minimum(3 * np.maximum(off_s, latest_error_s + error_s), allowed_s)
        near_s = np.where(_SHARP * allowed_s < period_s, near_s, allowed_s)
        chance *= np.where(fits, np.minimum(2 * near_s / period_s, 1), len(starts))
        strays += ~fits
        better = fits & (2 * allowed_s < period_s) & (own_s < beats * drift_s)
        period_s, drift_s = np.where(better, back_s / beats, period_s), np.where(better, own_s / beats, drift_s)
    fits = strays <= (len(starts) - 2) // 4
    if fits[:most].any():  # a loose guess needs a long wait at each trial
        fits[most:] &= ~fits[: len(fits) - most] & (chance[most:] < _CHANCE)
    spare = np.full(len(beats), (len(starts) - 2) // 2)
    return _Guesses(period_s[fits], drift_s[fits], jitter_s[fits], spare[fits]), chance[fits]


def frame_period_s(starts_s: Sequence[float]) -> float | None:
    """Of packets too close together to be bursts, such as time slots, from the starts of some in a row."""
    gaps_s = [after - before for before, after in pairwise(starts_s)]
    if len(gaps_s) < _LAPSE + 2:
        return None
    usual_s = statistics.median(gaps_s)
    regular_s = [gap_s for gap_s in gaps_s if abs(gap_s - usual_s) < 2 * _JITTER_SHARE * usual_s]
    return statistics.fmean(regular_s) if len(regular_s) >= 0.8 * len(gaps_s) else None
