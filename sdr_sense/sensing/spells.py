"""The sequential half of change detection: which segments are in a spell that their own past does not explain.

Page's CUSUM keeps the best split of a segment's past up to date, visit by visit:

    S = max(0, S + dt (y - theta) / (1 - theta)),    theta = p + f (1 - p)

y is the share of a visit's looks that were busy, p its usual value, and f how far it must rise. S is in seconds of
solid jam. A *spell* is a time with S > 0, and it is an *outage* once S passes the limit from `usual.py`. One more
CUSUM then waits for the segment to be back. Only spells that proved ordinary join the past, so no jam dulls the next.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sdr_sense.sensing import usual
from sdr_sense.sensing.records import Looks
from sdr_sense.sensing.totals import ratio
from sdr_sense.sensing.usual import AREA, AREA2, BUSIER, HEARD, HEARD_DB, LOST, ODD, ODD_TIME, RISE, SOLID, TIME

_BACK = 3  # the row of S after those of the three tests
_TESTS = slice(_BACK)
_VISIT_S = 0.25  # looks this close together are one visit
_MOST_VISITS = 128  # at a time, in a replay

_RARE, _UNUSUAL = 0.01, 0.05  # the chance of a spell, for it to be worth more looks; and to join an alarm next to it
_TELLING = 0.6  # of the most advanced test's progress, for another test to date the start
_LEVEL_MEMORY_S = 3.0
_HOLD_S, _FLICKER_HOLD_S = 5.0, 80.0  # the calm that ends a solid jam, plus this times (the share of its pauses)²

_LEARN_EVERY_S = 1.0
_MEMORY_S = 86400.0  # of the past; an outage that has lasted this long has become the past
_NEAR_MISS = 1.5  # times its limit: an outage that ends sooner may have been a burst, and is learnt as one
_HABIT_COUNT, _HABIT_S, _LONGEST_HABIT_S = 5.0, 3600.0, 120.0  # so are short ones, once there are so many an hour


class Outages(NamedTuple):
    """By segment. Times are on the looks' clock."""

    out: np.ndarray
    calm: np.ndarray  # out, but lately as usual
    in_spell: np.ndarray  # however slight a one
    unusual: np.ndarray  # not out, but in a spell that few of its own reach
    rare: np.ndarray  # or hardly any
    blind: np.ndarray  # too busy at any time to show a jam by that
    seen_s: np.ndarray  # its latest look
    start_s: np.ndarray  # of its outage, or of its present spell
    end_s: np.ndarray  # of its last outage, or of the present one if the calm lasts
    cleared: np.ndarray  # that one went away, and did not just become usual
    burst_s: np.ndarray  # an outage that ends sooner may have been a burst of its own
    rise_db: np.ndarray


class Spells:
    """One radio's. `own` marks the segments of the user's own bands."""

    def __init__(self, own: np.ndarray, squelch_db: float | None = None) -> None:
        count, self._own, self._squelch_db = len(own), own, squelch_db
        self._past = np.zeros((usual.SUMS, count))
        self._outage = np.zeros((usual.SUMS, count))  # the same sums, of the present outage
        self._pending = np.zeros((usual.SUMS, count))  # of the present spell or calm, which may yet belong to either
        self._height_s = np.zeros((_BACK + 1, count))  # S
        self._began_s = np.zeros((_BACK + 1, count))  # when S last left 0
        self._rising = np.zeros((_BACK + 1, count), bool)  # at the last visit
        self._strong = np.zeros(count, bool)  # that visit found more than a false alarm
        self.seen_s = np.full(count, -np.inf)
        self._gap_s = np.zeros(count)  # between that visit and the one before
        self._heard = np.zeros((2, count))  # the weight of a spell's latest looks, and their weighted level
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
        t_s, shares = _by_visit(looks.t_s, usual.shares_of(looks, self._usual.levels_db[:, columns]))
        while len(t_s):
            count, changed = self._advance(t_s[:_MOST_VISITS], shares[:, :_MOST_VISITS], columns, longest_gap_s)
            now_s, t_s, shares = float(t_s[count - 1]), t_s[count:], shares[:, count:]
            if now_s >= self._learn_due_s:
                changed |= self._settle(now_s)
                self._learn(now_s)
            if changed:
                yield now_s

    def outages(self) -> Outages:
        weight, weighted_db = self._heard + self._outage[[HEARD, HEARD_DB]]
        slowed = ratio(self._gap_s, np.minimum(self._usual.most_step_s[SOLID], usual.MOST_VISIT_S), np.inf)
        return Outages(
            out=self.out,
            calm=self.out & (self._height_s[_BACK] > 0),
            in_spell=self._height_s[_TESTS].max(axis=0) > 0,
            unusual=~self.out & self._rarer_than(_UNUSUAL).any(axis=0),
            rare=~self.out & self._rarer_than(_RARE).any(axis=0),
            blind=self._usual.share[BUSIER] > usual.MOST_USUAL,
            seen_s=self.seen_s,
            start_s=np.where(self.out, self._start_s, self._spell_start_s()),
            end_s=np.where(self.out, self._began_s[_BACK], self._end_s),
            cleared=self._cleared,
            burst_s=_NEAR_MISS * self._usual.limit_s[SOLID] * np.maximum(slowed, 1),
            rise_db=ratio(weighted_db, weight) - self._usual.quiet_db,
        )

    def suspicion(self) -> np.ndarray:
        """From 0 to 1, how near an outage is to beginning or ending, where a few more looks would settle that."""
        beginning = (self._rising[_TESTS] & self._rarer_than(_RARE)) * self._progress()
        ending = self._rising[_BACK] * self._height_s[_BACK] / self._limit_s[_BACK]
        return np.maximum(beginning.max(axis=0), ending)

    def outage_s(self) -> np.ndarray:
        """How long each segment has been out, or 0."""
        return np.where(self.out, self.seen_s - self._start_s, 0.0)

    def begin(self, which: np.ndarray) -> None:
        """Take the present spells of these segments for outages."""
        which = which & ~self.out
        shows_as_busier = self._rising[BUSIER] & (self._usual.share[BUSIER] < usual.MOST_WITH_PAUSES)
        by_level = (self._progress().argmax(axis=0) == ODD) & ~shows_as_busier
        self._start_s[which], self._by_level[which] = self._spell_start_s()[which], by_level[which]
        self._pending[:, which] = 0
        self.out = self.out | which
        self._expect()

    def end(self, which: np.ndarray) -> None:
        """Take the present calm of these segments for the end of their outages."""
        end_s = self._began_s[_BACK, which]
        self._habit[which] = 1 + self._habit[which] * np.exp((self._end_s[which] - end_s) / _HABIT_S)
        self._leave(which, end_s, cleared=True)

        lasted_s = self._end_s - self._start_s
        habit = (self._habit > _HABIT_COUNT) & (lasted_s < _LONGEST_HABIT_S)
        ordinary = which & (lasted_s > 0) & (habit | (lasted_s < _NEAR_MISS * self._usual.limit_s[SOLID]))
        # S would have risen to the outage's length at a slope of 1, and fallen at f / (1 - f).
        area = lasted_s[ordinary] ** 2 / 2 / RISE
        self._past[AREA, ordinary] += area
        self._past[AREA2, ordinary] += area * 2 / 3 * lasted_s[ordinary]
        self._expect()

    def dismiss(self, which: np.ndarray) -> None:
        """Forget the present spells of these segments, which say nothing about their usual traffic."""
        which = which & ~self.out
        self._pending[:, which] = self._height_s[:, which] = 0

    def _leave(self, which: np.ndarray, end_s: np.ndarray | float, cleared: bool) -> None:
        self._end_s[which], self._cleared[which] = end_s, cleared
        # The outage's level stays to be read, but with no more weight than a second of the next spell.
        heard = (self._heard + self._outage[[HEARD, HEARD_DB]])[:, which]
        self._heard[:, which], self._outage[:, which] = heard / np.maximum(heard[0], 1), 0
        self.out = self.out & ~which
        self.dismiss(which)

    def _progress(self) -> np.ndarray:
        """(tests, segments): 1 begins an outage."""
        return self._height_s[_TESTS] / self._limit_s[_TESTS]

    def _spell_start_s(self) -> np.ndarray:
        """A lenient test takes in the ordinary bursts just before a jam, so the latest start is the likeliest."""
        progress = self._progress()
        return np.where(progress >= _TELLING * progress.max(axis=0), self._began_s[_TESTS], -np.inf).max(axis=0)

    def _rarer_than(self, most: float) -> np.ndarray:
        """(tests, segments): in a spell that is more than a false alarm, and that few moments of its past were in."""
        heights_s = self._height_s[_TESTS]
        chance = self._usual.share * np.exp(-heights_s / np.maximum(self._usual.beta_s, _VISIT_S))
        return (chance < most) & (heights_s > np.where(self._strong, 0, _VISIT_S))

    def _advance(
        self, t_s: np.ndarray, shares: np.ndarray, columns: np.ndarray, longest_gap_s: float
    ) -> tuple[int, bool]:
        """Take visits up to the first that begins or ends an outage. Returns how many, and whether one did."""
        gap_s = np.empty(shares.shape[1:])
        gap_s[0], gap_s[1:] = t_s[0] - self.seen_s[columns], np.diff(t_s)[:, None]
        weight_s = gap_s.clip(0, usual.MOST_VISIT_S)
        step_s = np.minimum(weight_s, self._most_step_s[:, None, columns])
        heights_s, rising = self._walk(shares, step_s, columns)

        over = heights_s > self._limit_s[:, None, columns]
        changed = bool(over.any())
        count = int(over.any(axis=(0, 2)).argmax()) + 1 if changed else len(t_s)
        heights_s, rising, step_s, shares = (each[:, :count] for each in (heights_s, rising, step_s, shares))

        # A spell began midway between the last visit with S = 0 and the next.
        from_zero = np.concatenate([self._height_s[:, None, columns], heights_s[:, :-1]], axis=1) <= 0
        between_s = t_s[:count, None] - np.minimum(gap_s[:count], longest_gap_s) / 2
        began_s = np.where(from_zero, between_s, -np.inf).max(axis=1)
        self._began_s[:, columns] = np.where(from_zero.any(axis=1), began_s, self._began_s[:, columns])
        self._height_s[:, columns], self._rising[:, columns] = heights_s[:, -1], rising[:, -1]
        self.seen_s[columns], self._strong[columns] = t_s[count - 1], shares[usual.SIGNAL, -1] > 0.5
        self._gap_s[columns] = np.minimum(gap_s[count - 1], longest_gap_s)

        area = heights_s[_TESTS] * step_s[_TESTS]
        sums = np.concatenate([shares * weight_s[:count], area, area * heights_s[_TESTS]])
        self._pending[:, columns] += sums.sum(axis=1)
        self._hear(sums[[HEARD, HEARD_DB]] * rising[_TESTS].any(axis=0), weight_s[:count], columns)

        if changed:
            crossed = np.zeros(self._height_s.shape, bool)
            crossed[:, columns] = over[:, count - 1]
            self.end(crossed[_BACK])
            self.begin(crossed[_TESTS].max(axis=0))
        return count, changed

    def _walk(self, shares: np.ndarray, step_s: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """S after each visit, and whether that raised it. Both are (rows, visits, columns)."""
        back = shares[TIME] - np.where(self._by_level[columns], shares[ODD_TIME], shares[LOST])
        theta = self._theta[:, None, columns]
        slope = (np.concatenate([shares[usual.SHARE_OF_TEST], back[None]]) - theta * shares[TIME]) / (1 - theta)
        rising = (slope > 0) & (step_s > 0)
        was_rising = np.concatenate([self._rising[:, None, columns], rising[:, :-1]], axis=1)
        # One busy visit does not show that the band was busy since the visit before. Two in a row suggest it.
        steps_s = slope * np.where(rising & ~was_rising, np.minimum(step_s, _VISIT_S), step_s)
        walk_s = self._height_s[:, None, columns] + steps_s.cumsum(axis=1)
        return walk_s - np.minimum(np.minimum.accumulate(walk_s, axis=1), 0), rising

    def _hear(self, heard: np.ndarray, weight_s: np.ndarray, columns: np.ndarray) -> None:
        """The level of a spell is that of its latest looks. In an outage it stays, and the outage's sums add to it."""
        age = weight_s[::-1].cumsum(axis=0)[::-1] * ~self.out[columns] / _LEVEL_MEMORY_S
        self._heard[:, columns] = self._heard[:, columns] * np.exp(-age[0]) + (heard * np.exp(-age)).sum(axis=1)

    def _settle(self, now_s: float) -> bool:
        """End the outages that have become the past. Returns whether there were any."""
        settled = self.out & (now_s - self._start_s > _MEMORY_S)
        if settled.any():
            self._leave(settled, now_s, cleared=False)
            self._past[:, settled] = 0
        return bool(settled.any())

    def _learn(self, now_s: float) -> None:
        """File what is pending, wherever S is back at 0 and has thereby shown where it belongs."""
        self._learn_due_s = now_s + _LEARN_EVERY_S
        proved = (self._height_s[_TESTS].max(axis=0) <= 0) | (self._past[TIME] < usual.FIRST_PAST_S)
        ordinary = self._pending * (~self.out & proved)
        jammed = self._pending * (self.out & (self._height_s[_BACK] <= 0))
        self._past = self._past * np.exp(-ordinary[TIME] / _MEMORY_S) + ordinary
        self._outage += jammed
        self._pending -= ordinary + jammed
        self._expect()

    def _expect(self) -> None:
        """Each row's theta, greatest step and limit. The tests rest during an outage, and the last row outside one."""
        self._usual = known = usual.usual(self._past, self._own, self._squelch_db)
        tested = (known.most_step_s > 0) & ~self.out
        self._height_s[_TESTS] *= tested
        limit_s = np.where(tested & (self._past[TIME] >= usual.FIRST_PAST_S), known.limit_s, np.inf)

        # An outage is over when the share has been nearer to its usual value than to the outage's for a while.
        before = np.where(self._by_level, known.share[ODD], known.share[BUSIER])
        lost_s = np.where(self._by_level, self._outage[ODD_TIME], self._outage[LOST])
        during = (lost_s + _HOLD_S) / (self._outage[TIME] + _HOLD_S)  # solid, until it has shown its pauses
        midway = (before + np.maximum(during, before + RISE[BUSIER] * (1 - before))) / 2
        hold_s = np.where(self.out, _HOLD_S + _FLICKER_HOLD_S * (1 - during) ** 2, np.inf)

        self._theta, self._limit_s = np.vstack([known.theta, 1 - midway]), np.vstack([limit_s, hold_s])
        self._most_step_s = np.vstack([known.most_step_s * tested, self.out * usual.MOST_VISIT_S])


def _by_visit(t_s: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The time of each visit's last look, and the means over its looks."""
    if t_s[-1] - t_s[0] < _VISIT_S:
        return t_s[-1:], shares.mean(axis=1, keepdims=True)
    firsts = np.flatnonzero(np.diff((t_s - t_s[0]) // _VISIT_S, prepend=-1))
    if len(firsts) == len(t_s):
        return t_s, shares
    sizes = np.diff(firsts, append=len(t_s))
    return t_s[firsts + sizes - 1], np.add.reduceat(shares, firsts, axis=1) / sizes[:, None]
