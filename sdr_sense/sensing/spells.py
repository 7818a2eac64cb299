"""The sequential half of change detection: which segments are in a spell that their own past does not explain.

Page's CUSUM keeps the best split of a segment's past up to date, look by look:

    S = max(0, S + dt (y - theta) / (1 - theta)),    theta = p + f (1 - p)

y is the share of a visit's looks that were busy, p its usual value, and f how far it must rise. S is in seconds of
solid jam. Ordinary bursts lift S too, to heights whose tail falls as exp(-S / beta) whatever the traffic. So each
segment measures its own beta, and a spell is an *outage* once its past makes that height unlikely.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sdr_sense.detection import Cause
from sdr_sense.sensing.records import BUSY, IDLE, Looks
from sdr_sense.sensing.totals import ratio

# The rows of S: far busier; busy nearly all the time; at a level that is not its own; and, in an outage, back to usual.
_BUSIER, _SOLID, _ODD, _BACK = range(4)
_RISE = np.array([0.3, 0.85, 0.5])[:, None]  # f, for the first three
_MOST_USUAL = 0.85  # a segment that is busier than this cannot become far busier, only louder
# A level is odd if it is so far from that of the segment's signals: beyond their spread, and far louder or, where it
# fills what were pauses, just different.
_ODD_SIGMAS, _LOUDER_DB, _DIFFERENT_DB = 2.5, 6.0, 1.5
_MOST_WITH_PAUSES, _MOST_SILENT = 0.5, 0.05  # usual shares
_MINOR_WEIGHT = 1e-4  # of the looks that a level is not about, so that it has a value where there are no others

# An outage is a spell that would not come once in this many times the past, in any of the bands of its kind.
_ODDS_OWN, _ODDS_OTHER = 100.0, 300.0
_LEAST_OWN_S, _LEAST_OTHER_S = 3.0, 5.0  # a spotless past has no spells to go by, and one packet can last 2.7 s
_LEAST_BY_ROW = np.array([2, 1, 1])[:, None]  # the lenient row adds up several packets, and needs more
_PRIOR_SPELLS, _SPELLS_PER_SAMPLE = 8.0, 6.0  # beta comes from the third moment, which takes six spells for one
_SLOW_QUANTILE, _BORROW_S = 0.9, 3600.0  # for about this long, a band may yet have bursts like those of the slow others
_NEAR_MISS = 1.5  # times its limit: an outage that ends sooner may have been a burst, and is learnt as one
_RARE, _UNUSUAL = 0.01, 0.05  # the chance of a spell, for it to be worth more looks; and to join an alarm next to it
_TELLING = 0.6  # of the most advanced row's progress, for another row to date the start
_FIRST_PAST_S = 10.0
_SAMPLE_S = 2.0  # p is taken to be as uncertain as if it rested on one sample in each such time
_MEMORY_S = 86400.0  # of the past; an outage that has lasted this long has become the past
_HABIT_COUNT, _HABIT_S, _LONGEST_HABIT_S = 5.0, 3600.0, 120.0  # so many short outages an hour are ordinary traffic

_VISIT_S = 0.25  # looks this close together are one visit
_MOST_VISIT_S = 2.0  # the most that a visit stands for: a sparse log needs several sweeps, however far apart
_HOLD_S, _FLICKER_HOLD_S = 5.0, 80.0  # the calm that ends a solid jam, plus this times (the share of its pauses)²
_LEVEL_MEMORY_S = 3.0
_LEARN_EVERY_S = 1.0
_MOST_VISITS = 128  # at a time, in a replay

# The sums that make up a past. Each is weighted by time.
_TIME, _LOST, _ODD_TIME, _HEARD, _HEARD_DB, _QUIET, _QUIET_DB, _SIGNAL, _SIGNAL_DB, _SIGNAL_DB2 = range(10)
_AREA, _AREA2 = slice(10, 13), slice(13, 16)  # the integrals of S and of S², by row
_SUMS = 16
_SHARE_OF_ROW = [_LOST, _LOST, _ODD_TIME]


class Outages(NamedTuple):
    """By segment. Times are on the looks' clock."""

    out: np.ndarray
    suspect: np.ndarray  # not out, but in a spell that most of its own would not reach
    unsettled: np.ndarray  # not out, but in a spell that is rare for it
    in_spell: np.ndarray  # busier than usual, by however little
    blind: np.ndarray  # too busy at any time to show a jam by that
    calm: np.ndarray  # out, but lately as usual
    seen_s: np.ndarray  # its latest look
    start_s: np.ndarray  # of its outage, or of its present spell
    end_s: np.ndarray  # of its last outage, or of the present one if the calm lasts
    cleared: np.ndarray  # that one went away, and did not just become usual
    rise_db: np.ndarray


class Spells:
    """One radio's. `own` marks the segments of the user's own bands, which may alarm on less."""

    def __init__(self, own: np.ndarray, squelch_db: float | None = None) -> None:
        count = len(own)
        self._odds = np.where(own, _ODDS_OWN * own.sum(), _ODDS_OTHER * count)
        self._least_s = np.where(own, _LEAST_OWN_S, _LEAST_OTHER_S) * _LEAST_BY_ROW
        self._louder_db = max(_LOUDER_DB, squelch_db or 0.0)
        self._past = np.zeros((_SUMS, count))
        self._pending = np.zeros((_SUMS, count))  # joins the past once the present spell has proved ordinary
        self._outage = np.zeros((_SUMS, count))  # or these, once the present outage has proved to go on
        self._height_s = np.zeros((4, count))  # S
        self._began_s = np.zeros((4, count))  # when S last left 0
        self._rising = np.zeros((4, count), bool)  # at the last visit
        self._strong = np.zeros(count, bool)  # that visit found more than a false alarm
        self._seen_s = np.full(count, -np.inf)
        self._heard = np.zeros((2, count))  # the weight of the latest busy looks, and their weighted level
        self.out = np.zeros(count, bool)
        self._by_level = np.zeros(count, bool)  # only its level shows this outage
        self._start_s, self._end_s = np.zeros(count), np.full(count, -np.inf)
        self._cleared = np.ones(count, bool)
        self._habit = np.zeros(count)  # how many outages it has had lately
        self._learn_due_s = -np.inf
        self._expect()

    def state(self) -> np.ndarray:
        """What a later run needs, to know at once a jam that is already on."""
        return self._past.copy()

    def restore(self, past: np.ndarray | None) -> None:
        if past is not None and past.shape == self._past.shape:
            self._past = past.copy()
            self._expect()

    def add(self, looks: Looks, columns: np.ndarray, longest_gap_s: float) -> Iterator[float]:
        """Count looks at these columns, and pause at each time when an outage has begun or ended."""
        t_s, shares = _by_visit(looks.t_s, self._shares(looks, columns))
        while len(t_s):
            count, changed = self._advance(t_s[:_MOST_VISITS], shares[:, :_MOST_VISITS], columns, longest_gap_s)
            now_s, t_s, shares = float(t_s[count - 1]), t_s[count:], shares[:, count:]
            if now_s >= self._learn_due_s:
                changed |= self._learn(now_s)
            if changed:
                yield now_s

    def outages(self) -> Outages:
        heights_s, progress = self._height_s[:_BACK], self._progress()
        # A lenient row takes in the ordinary bursts just before a jam, so the latest start is the likeliest.
        began_s = np.where(progress >= _TELLING * progress.max(axis=0), self._began_s[:_BACK], -np.inf).max(axis=0)
        return Outages(
            out=self.out,
            suspect=~self.out & self._rarer_than(_UNUSUAL).any(axis=0),
            unsettled=~self.out & self._rarer_than(_RARE).any(axis=0),
            seen_s=self._seen_s,
            in_spell=heights_s.max(axis=0) > 0,
            blind=self._usual[_BUSIER] > _MOST_USUAL,
            calm=self.out & (self._height_s[_BACK] > 0),
            start_s=np.where(self.out, self._start_s, began_s),
            end_s=np.where(self.out, self._began_s[_BACK], self._end_s),
            cleared=self._cleared,
            rise_db=ratio(self._heard[1] + self._outage[_HEARD_DB], self._heard[0] + self._outage[_HEARD])
            - self._quiet_db,
        )

    def suspicion(self) -> np.ndarray:
        """From 0 to 1, how near an outage is to beginning or ending, where a few more looks would settle that."""
        suspect = self._rising[:_BACK] & self._rarer_than(_RARE)
        ending = self._rising[_BACK] * self._height_s[_BACK] / self._limit_s[_BACK]
        return np.maximum((suspect * self._progress()).max(axis=0), ending)

    def outage_s(self) -> np.ndarray:
        """How long each segment has been out, or 0."""
        return np.where(self.out, self._seen_s - self._start_s, 0.0)

    def begin(self, which: np.ndarray) -> None:
        """Take the present spells of these segments for outages."""
        which = which & ~self.out
        shows_as_busier = self._rising[_BUSIER] & (self._usual[_BUSIER] < _MOST_WITH_PAUSES)
        by_level = (self._progress().argmax(axis=0) == _ODD) & ~shows_as_busier
        self._start_s[which], self._by_level[which] = self.outages().start_s[which], by_level[which]
        self._pending[:, which] = self._outage[:, which] = self._height_s[_BACK, which] = 0
        self.out = self.out | which
        self._expect()

    def dismiss(self, which: np.ndarray) -> None:
        """Forget the present spells of these segments, which say nothing about their usual traffic."""
        which = which & ~self.out
        self._pending[:, which] = self._height_s[:, which] = 0

    def _rarer_than(self, most: float) -> np.ndarray:
        """(rows, segments): in a spell that is more than a false alarm, and that few moments of its past were in."""
        heights_s = self._height_s[:_BACK]
        chance = self._usual * np.exp(-heights_s / np.maximum(self._beta_s, _VISIT_S))
        return (chance < most) & (heights_s > np.where(self._strong, 0, _VISIT_S))

    def _progress(self) -> np.ndarray:
        """(rows, segments): 1 begins an outage."""
        return self._height_s[:_BACK] / self._limit_s[:_BACK]

    def _shares(self, looks: Looks, columns: np.ndarray) -> np.ndarray:
        """(sums, looks, columns): what each look adds to a past, for each second that it stands for."""
        # An overload or a raised floor is what a strong or a wide jammer looks like. Other unknown looks show nothing.
        lost = (looks.verdict == BUSY) | (looks.cause == Cause.CLIPPING.value)
        lost |= looks.cause == Cause.RAISED_FLOOR.value
        known = lost | (looks.verdict == IDLE)
        measured = known & np.isfinite(looks.power_db)
        level_db = np.where(measured, looks.power_db, 0.0)
        low_db, high_db, loud_db = self._levels_db[:, columns]
        odd = measured & ((level_db > loud_db) | (lost & ((level_db < low_db) | (level_db > high_db))))
        heard = measured & (lost | odd)
        quiet = measured * np.where(lost, _MINOR_WEIGHT, 1.0)
        signal = measured * np.where(looks.strong, 1.0, _MINOR_WEIGHT)
        levels = [heard, heard * level_db, quiet, quiet * level_db, signal, signal * level_db, signal * level_db**2]
        return np.array([known, lost, odd, *levels])

    def _advance(
        self, t_s: np.ndarray, shares: np.ndarray, columns: np.ndarray, longest_gap_s: float
    ) -> tuple[int, bool]:
        """Take visits up to the first that begins or ends an outage. Returns how many, and whether one did."""
        gap_s = np.empty(shares.shape[1:])
        gap_s[0], gap_s[1:] = t_s[0] - self._seen_s[columns], np.diff(t_s)[:, None]
        weight_s = gap_s.clip(0, _MOST_VISIT_S)

        # (rows, visits, columns). `back` is the share of the looks that are not what the outage was.
        back = shares[_TIME] - np.where(self._by_level[columns], shares[_ODD_TIME], shares[_LOST])
        theta = self._theta[:, None, columns]
        slope = (np.concatenate([shares[_SHARE_OF_ROW], back[None]]) - theta * shares[_TIME]) / (1 - theta)
        step_s = np.minimum(weight_s, self._most_step_s[:, None, columns])
        rising = (slope > 0) & (step_s > 0)
        was_rising = np.concatenate([self._rising[:, None, columns], rising[:, :-1]], axis=1)
        # One busy visit does not show that the band was busy since the visit before. Two in a row suggest it.
        steps_s = slope * np.where(rising & ~was_rising, np.minimum(step_s, _VISIT_S), step_s)
        walk_s = self._height_s[:, None, columns] + steps_s.cumsum(axis=1)
        heights_s = walk_s - np.minimum(np.minimum.accumulate(walk_s, axis=1), 0)

        over = heights_s > self._limit_s[:, None, columns]
        changed = bool(over.any())
        count = int(over.any(axis=(0, 2)).argmax()) + 1 if changed else len(t_s)
        heights_s, weight_s, shares = heights_s[:, :count], weight_s[:count], shares[:, :count]

        # A spell began between the last visit with S = 0 and the next.
        from_zero = np.concatenate([self._height_s[:, None, columns], heights_s[:, :-1]], axis=1) <= 0
        between_s = t_s[:count, None] - np.minimum(gap_s[:count], longest_gap_s) / 2
        began_s = np.where(from_zero, between_s, -np.inf).max(axis=1)
        self._began_s[:, columns] = np.where(from_zero.any(axis=1), began_s, self._began_s[:, columns])
        self._height_s[:, columns], self._rising[:, columns] = heights_s[:, -1], rising[:, count - 1]
        self._seen_s[columns], self._strong[columns] = t_s[count - 1], shares[_SIGNAL, -1] > 0.5

        area = heights_s[:_BACK] * step_s[:_BACK, :count]
        sums = np.concatenate([shares * weight_s, area, area * heights_s[:_BACK]])
        self._pending[:, columns] += sums.sum(axis=1)
        # The level of a spell is that of its latest looks. In an outage it stays, and the outage's sums add to it.
        age = weight_s[::-1].cumsum(axis=0)[::-1] * ~self.out[columns] / _LEVEL_MEMORY_S
        heard = (sums[_HEARD : _HEARD_DB + 1] * np.exp(-age) * rising[:_BACK, :count].any(axis=0)).sum(axis=1)
        self._heard[:, columns] = self._heard[:, columns] * np.exp(-age[0]) + heard

        if changed:
            crossed = np.zeros(self._height_s.shape, bool)
            crossed[:, columns] = over[:, count - 1]
            self.end(crossed[_BACK])
            self.begin(crossed[:_BACK].max(axis=0))
        return count, changed

    def end(self, which: np.ndarray) -> None:
        """Take the present calm of these segments for the end of their outages."""
        end_s = self._began_s[_BACK, which]
        self._habit[which] = 1 + self._habit[which] * np.exp((self._end_s[which] - end_s) / _HABIT_S)
        self._end_s[which], self._cleared[which] = end_s, True
        self.out = self.out & ~which
        self.dismiss(which)
        # S would have risen to the outage's length at a slope of 1, and fallen at f / (1 - f).
        height_s = self._end_s - self._start_s
        habit = (self._habit > _HABIT_COUNT) & (height_s < _LONGEST_HABIT_S)
        habit = which & (height_s > 0) & (habit | (height_s < _NEAR_MISS * self._unlikely_s[_SOLID]))
        area = height_s[habit] ** 2 / 2 / _RISE
        self._past[_AREA, habit] += area
        self._past[_AREA2, habit] += area * 2 / 3 * height_s[habit]
        self._expect()

    def _learn(self, now_s: float) -> bool:
        """Add to the past what has proved ordinary. Returns whether an outage has ended by becoming the past."""
        self._learn_due_s = now_s + _LEARN_EVERY_S
        settled = self.out & (now_s - self._start_s > _MEMORY_S)
        if settled.any():
            self._past[:, settled] = 0
            self._end_s[settled], self._cleared[settled] = now_s, False
            self.out = self.out & ~settled
            self.dismiss(settled)
        ordinary = self._pending * (
            ~self.out & ((self._height_s[:_BACK] <= 0).all(axis=0) | (self._past[_TIME] < _FIRST_PAST_S))
        )
        self._past = self._past * np.exp(-ordinary[_TIME] / _MEMORY_S) + ordinary
        self._outage *= self.out
        jammed = self._pending * (self.out & (self._height_s[_BACK] <= 0))
        self._outage += jammed
        self._pending -= ordinary + jammed
        self._expect()
        return bool(settled.any())

    def _expect(self) -> None:
        """From the past: each row's theta, and the height at which it begins or ends an outage."""
        past, past_s = self._past, self._past[_TIME]
        self._usual = usual = ratio(past[_SHARE_OF_ROW], past_s, 0.0)
        # A short past may have been a lull, so p is taken two standard errors high (Wilson's bound).
        samples = past_s / _SAMPLE_S
        at_most = (usual * samples + 2 + 2 * np.sqrt(samples * usual * (1 - usual).clip(0) + 1)) / (samples + 4)
        theta = np.minimum(at_most + _RISE * (1 - at_most), 0.99)

        # An exponential tail has mean(S²) = 2 beta mean(S), and each of its spells has the area beta² / f.
        self._beta_s = ratio(past[_AREA2], 2 * past[_AREA], 0.0)
        spells = ratio(past[_AREA] * _RISE, self._beta_s**2, 0.0)
        surprise = np.log((_PRIOR_SPELLS + np.maximum(spells, samples)) * self._odds)
        # With beta measured on k samples, the next spell passes h with the chance (1 + h / k beta)^-k.
        k = _PRIOR_SPELLS + spells / _SPELLS_PER_SAMPLE
        can_rise = usual <= _MOST_USUAL
        slow_s = np.sort(self._beta_s * can_rise, axis=1)[:, int(_SLOW_QUANTILE * (len(past_s) - 1)), None]
        slow_s = np.maximum(slow_s, slow_s[_SOLID] * (usual[_BUSIER] < _MOST_SILENT))  # there, any signal is odd
        borrowed_s = slow_s * np.log(self._odds) * _BORROW_S / (_BORROW_S + past_s)
        own_s = self._beta_s * k * np.expm1(surprise / k)
        self._unlikely_s = np.maximum(np.maximum(own_s, borrowed_s), self._least_s)
        limit_s = np.where(can_rise & ~self.out & (past_s >= _FIRST_PAST_S), self._unlikely_s, np.inf)
        # Visits far apart are independent, and each busy one is then a surprise of -ln p and no more.
        most_step_s = self._unlikely_s * -np.log(np.minimum(at_most, _MOST_USUAL)) / surprise * (can_rise & ~self.out)
        self._most_step_s = np.vstack([most_step_s, self.out * _MOST_VISIT_S])
        self._height_s[:_BACK] *= can_rise

        # An outage is over when the share has been nearer to its usual value than to the outage's for a while.
        before = np.where(self._by_level, usual[_ODD], usual[_BUSIER])
        lost_s = np.where(self._by_level, self._outage[_ODD_TIME], self._outage[_LOST])
        during = (lost_s + _HOLD_S) / (self._outage[_TIME] + _HOLD_S)  # solid, until it has shown its pauses
        midway = (before + np.maximum(during, before + _RISE[_BUSIER] * (1 - before))) / 2
        hold_s = np.where(self.out, _HOLD_S + _FLICKER_HOLD_S * (1 - during) ** 2, np.inf)
        self._theta, self._limit_s = np.vstack([theta, 1 - midway]), np.vstack([limit_s, hold_s])

        signal_db = ratio(past[_SIGNAL_DB], past[_SIGNAL])
        spread_db = np.sqrt(np.maximum(ratio(past[_SIGNAL_DB2], past[_SIGNAL]) - signal_db**2, 0))
        apart_db = np.where(
            usual[_BUSIER] < _MOST_WITH_PAUSES, np.maximum(_ODD_SIGMAS * spread_db, _DIFFERENT_DB), np.inf
        )
        self._levels_db = signal_db + np.array([-apart_db, apart_db, _ODD_SIGMAS * spread_db + self._louder_db])
        self._quiet_db = ratio(past[_QUIET_DB], past[_QUIET])


def _by_visit(t_s: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The time of each visit's last look, and the means over its looks."""
    if t_s[-1] - t_s[0] < _VISIT_S:
        return t_s[-1:], shares.mean(axis=1, keepdims=True)
    firsts = np.flatnonzero(np.diff((t_s - t_s[0]) // _VISIT_S, prepend=-1))
    if len(firsts) == len(t_s):
        return t_s, shares
    sizes = np.diff(firsts, append=len(t_s))
    return t_s[firsts + sizes - 1], np.add.reduceat(shares, firsts, axis=1) / sizes[:, None]
