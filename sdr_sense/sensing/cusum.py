"""Sequential change detection: Page's CUSUM tests find the segments that are jammed, compared with their baselines.

Each segment has three tests (see `cusum_baseline.py`). Looks within a quarter of a second make one update:

    S = max(0, S + dt (y - theta) / (1 - theta)),    theta = p + f (1 - p)

y is the share of the update's looks that the test counts, p its baseline value, f the rise that the test looks for, and
dt the time since the last update. S is in seconds: a solid jam raises it by one each second.

An *excursion* is a time with S > 0. It becomes an *outage* once S passes the baseline's threshold. A fourth CUSUM, for
recovery, then waits for the segment to return to its baseline. Only excursions that ended without an outage are added
to the baseline, so one jam does not raise the threshold for the next.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sdr_sense.sensing.cusum_baseline import (
    ACTIVE_DB,
    ACTIVE_S,
    ANOMALOUS_S,
    AREA,
    AREA2,
    BLOCKED_S,
    BUSIER,
    KNOWN_S,
    LEVEL,
    LONGEST_UPDATE_S,
    MOSTLY_BUSY_SHARE,
    RISE,
    ROW_OF_TEST,
    ROWS,
    SATURATED_SHARE,
    SHORTEST_BASELINE_S,
    SOLID,
    STRONG_S,
    fit_baseline,
    sums_per_second,
)
from sdr_sense.sensing.records import Looks
from sdr_sense.sensing.totals import ratio

# Arrays of (cusums, segments) have a row for each of the three tests, and then one for recovery.
_TESTS, _RECOVERY, _CUSUMS = slice(3), 3, 4
_UPDATE_S = 0.25  # looks this close together make one update
_MOST_UPDATES = 128  # that are worked out at once, in a replay

_RARE = 0.01  # an excursion that is less probable than this gets extra looks
_UNUSUAL = 0.05  # and one that is less probable than this may join a neighbour's alarm
_DATING_PROGRESS = 0.6  # a test may date the start if it has this share of the most advanced test's progress
_LEVEL_MEMORY_S = 3.0  # the time constant of an excursion's mean level
_RECOVERY_S, _FLICKER_RECOVERY_S = 5.0, 80.0  # the recovery threshold is 5 s + 80 s × (the outage's idle share)²

_LEARN_EVERY_S = 1.0
_BASELINE_MEMORY_S = 86400.0  # its time constant; an outage that lasts this long becomes the new baseline
_NEAR_MISS = 1.5  # an outage shorter than this many thresholds may have been a burst, and is learnt as one
# Outages of under two minutes are also learnt as bursts, once there have been more than five in about an hour.
_FREQUENT_COUNT, _FREQUENT_WITHIN_S, _LONGEST_FREQUENT_S = 5.0, 3600.0, 120.0


class CusumStatus(NamedTuple):
    """Arrays are (segments,). Times are on the clock of the looks' `t_s`."""

    in_outage: np.ndarray
    recovering: np.ndarray  # in an outage, but lately at its baseline
    in_excursion: np.ndarray  # however slight
    unusual: np.ndarray  # not in an outage, but in an excursion with a probability under 5%
    rare: np.ndarray  # the same, under 1%
    saturated: np.ndarray  # always so busy that a jam cannot make it busier
    seen_s: np.ndarray  # its latest look
    start_s: np.ndarray  # of its outage, or else of its present excursion
    end_s: np.ndarray  # of its last outage, or of the present one if the recovery lasts
    cleared: np.ndarray  # its last outage went away, and did not just become the baseline
    longest_burst_s: np.ndarray  # a shorter outage may have been a burst of its ordinary traffic
    rise_db: np.ndarray  # of the outage's or the excursion's level, over the baseline's quiet level


class Cusums:
    """The tests of one radio's segments. `own` is (segments,), and marks those of the user's own bands."""

    def __init__(self, own: np.ndarray, squelch_db: float | None = None) -> None:
        count = len(own)
        self._own = own
        self._squelch_db = squelch_db

        # Looks are summed in `_pending_sums` until S is back at 0, which shows where they belong.
        self._baseline_sums = np.zeros((ROWS, count))
        self._outage_sums = np.zeros((ROWS, count))  # of the present outage
        self._pending_sums = np.zeros((ROWS, count))
        self._learn_due_s = -np.inf

        self._cusum_s = np.zeros((_CUSUMS, count))  # S
        self._left_zero_s = np.zeros((_CUSUMS, count))  # when S last left 0
        self._rising = np.zeros((_CUSUMS, count), bool)  # the latest update raised S
        self.seen_s = np.full(count, -np.inf)  # the time of that update
        self._gap_s = np.zeros(count)  # between that update and the one before
        self._strong = np.zeros(count, bool)  # that update found more than a false alarm
        self._level_sums = np.zeros((2, count))  # ACTIVE_S and ACTIVE_DB of the excursion's latest looks

        self.in_outage = np.zeros(count, bool)
        self._by_level = np.zeros(count, bool)  # only the level test shows this outage
        self._start_s = np.zeros(count)
        self._end_s = np.full(count, -np.inf)
        self._cleared = np.ones(count, bool)
        self._recent_outages = np.zeros(count)  # a count that decays over _FREQUENT_WITHIN_S
        self._refit()

    def state(self) -> np.ndarray:
        """The baseline's sums. With them, a later run at once recognises a jam that is already on."""
        return self._baseline_sums.copy()

    def restore(self, sums: np.ndarray | None) -> None:
        if sums is not None and sums.shape == self._baseline_sums.shape:
            self._baseline_sums = sums.copy()
            self._refit()

    def add(self, looks: Looks, columns: np.ndarray, longest_gap_s: float) -> Iterator[float]:
        """Test looks at these columns. Yields each time at which an outage begins or ends, before it goes on."""
        t_s, rates = _by_update(looks.t_s, sums_per_second(looks, self._baseline.bounds_db[:, columns]))
        while len(t_s):
            taken, changed = self._advance(t_s[:_MOST_UPDATES], rates[:, :_MOST_UPDATES], columns, longest_gap_s)
            now_s = float(t_s[taken - 1])
            t_s, rates = t_s[taken:], rates[:, taken:]
            if now_s >= self._learn_due_s:
                changed |= self._expire_outages(now_s)
                self._learn(now_s)
            if changed:
                yield now_s

    def status(self) -> CusumStatus:
        baseline = self._baseline
        active_s, active_db = self._level_sums + self._outage_sums[[ACTIVE_S, ACTIVE_DB]]
        # Where updates are further apart than their longest step, S climbs slower than the clock by this factor.
        slowdown = ratio(self._gap_s, np.minimum(baseline.longest_step_s[SOLID], LONGEST_UPDATE_S), np.inf)
        return CusumStatus(
            in_outage=self.in_outage,
            recovering=self.in_outage & (self._cusum_s[_RECOVERY] > 0),
            in_excursion=self._cusum_s[_TESTS].max(axis=0) > 0,
            unusual=~self.in_outage & self._rarer_than(_UNUSUAL).any(axis=0),
            rare=~self.in_outage & self._rarer_than(_RARE).any(axis=0),
            saturated=baseline.share[BUSIER] > SATURATED_SHARE,
            seen_s=self.seen_s,
            start_s=np.where(self.in_outage, self._start_s, self._excursion_start_s()),
            end_s=np.where(self.in_outage, self._left_zero_s[_RECOVERY], self._end_s),
            cleared=self._cleared,
            longest_burst_s=_NEAR_MISS * baseline.threshold_s[SOLID] * np.maximum(slowdown, 1),
            rise_db=ratio(active_db, active_s) - baseline.quiet_db,
        )

    def suspicion(self) -> np.ndarray:
        """(segments,) S over its threshold, where S is rising and more looks could begin or end an outage; else 0."""
        beginning = (self._rising[_TESTS] & self._rarer_than(_RARE)) * self._progress()
        ending = self._rising[_RECOVERY] * self._cusum_s[_RECOVERY] / self._threshold_s[_RECOVERY]
        return np.maximum(beginning.max(axis=0), ending)

    def outage_s(self) -> np.ndarray:
        """How long each segment's present outage has lasted, or 0."""
        return np.where(self.in_outage, self.seen_s - self._start_s, 0.0)

    def begin_outages(self, which: np.ndarray) -> None:
        """Declare the present excursions of these segments to be outages."""
        which = which & ~self.in_outage
        shows_as_busier = self._rising[BUSIER] & (self._baseline.share[BUSIER] < MOSTLY_BUSY_SHARE)
        by_level = (self._progress().argmax(axis=0) == LEVEL) & ~shows_as_busier
        self._start_s[which] = self._excursion_start_s()[which]
        self._by_level[which] = by_level[which]
        self._pending_sums[:, which] = 0
        self.in_outage = self.in_outage | which
        self._refit()

    def end_outages(self, which: np.ndarray) -> None:
        """Declare the outages of these segments to have ended when their present recovery began."""
        end_s = self._left_zero_s[_RECOVERY, which]
        decay = np.exp((self._end_s[which] - end_s) / _FREQUENT_WITHIN_S)
        self._recent_outages[which] = 1 + self._recent_outages[which] * decay
        self._leave_outage(which, end_s, cleared=True)

        lasted_s = self._end_s - self._start_s
        frequent = (self._recent_outages > _FREQUENT_COUNT) & (lasted_s < _LONGEST_FREQUENT_S)
        near_miss = lasted_s < _NEAR_MISS * self._baseline.threshold_s[SOLID]
        ordinary = which & (lasted_s > 0) & (frequent | near_miss)
        # Add the triangle that S would have made: up to the outage's length at a slope of 1, and down at f / (1 - f).
        area = lasted_s[ordinary] ** 2 / 2 / RISE
        self._baseline_sums[AREA, ordinary] += area
        self._baseline_sums[AREA2, ordinary] += area * 2 / 3 * lasted_s[ordinary]
        self._refit()

    def discard_excursions(self, which: np.ndarray) -> None:
        """Reset S in these segments, and keep their present excursions out of the baseline."""
        which = which & ~self.in_outage
        self._pending_sums[:, which] = 0
        self._cusum_s[:, which] = 0

    def _leave_outage(self, which: np.ndarray, end_s: np.ndarray | float, cleared: bool) -> None:
        self._end_s[which] = end_s
        self._cleared[which] = cleared
        # The alarm's end still needs the outage's level. It is kept, with the weight of one second at the most.
        level_sums = (self._level_sums + self._outage_sums[[ACTIVE_S, ACTIVE_DB]])[:, which]
        self._level_sums[:, which] = level_sums / np.maximum(level_sums[0], 1)
        self._outage_sums[:, which] = 0
        self.in_outage = self.in_outage & ~which
        self.discard_excursions(which)

    def _progress(self) -> np.ndarray:
        """(tests, segments): S over its threshold."""
        return self._cusum_s[_TESTS] / self._threshold_s[_TESTS]

    def _excursion_start_s(self) -> np.ndarray:
        """The latest start among the advanced tests, since BUSIER also takes in ordinary bursts just before a jam."""
        progress = self._progress()
        advanced = progress >= _DATING_PROGRESS * progress.max(axis=0)
        return np.where(advanced, self._left_zero_s[_TESTS], -np.inf).max(axis=0)

    def _rarer_than(self, probability: float) -> np.ndarray:
        """(tests, segments): S is more than a false alarm, and p exp(-S / beta) is under `probability`."""
        cusum_s = self._cusum_s[_TESTS]
        tail = self._baseline.share * np.exp(-cusum_s / np.maximum(self._baseline.beta_s, _UPDATE_S))
        beyond_false_alarm = cusum_s > np.where(self._strong, 0, _UPDATE_S)
        return (tail < probability) & beyond_false_alarm

    def _advance(
        self, t_s: np.ndarray, rates: np.ndarray, columns: np.ndarray, longest_gap_s: float
    ) -> tuple[int, bool]:
        """Take updates up to the first that begins or ends an outage. Returns how many, and whether one did.

        `rates` is (rows, updates, columns), from `sums_per_second`.
        """
        gap_s = np.empty(rates.shape[1:])
        gap_s[0] = t_s[0] - self.seen_s[columns]
        gap_s[1:] = np.diff(t_s)[:, None]
        weight_s = gap_s.clip(0, LONGEST_UPDATE_S)
        dt_s = np.minimum(weight_s, self._longest_step_s[:, None, columns])
        cusum_s, rising = self._run_cusums(rates, dt_s, columns)

        over = cusum_s > self._threshold_s[:, None, columns]
        changed = bool(over.any())
        taken = int(over.any(axis=(0, 2)).argmax()) + 1 if changed else len(t_s)
        cusum_s, rising, dt_s, rates = (each[:, :taken] for each in (cusum_s, rising, dt_s, rates))

        # An excursion is dated midway between the last update with S = 0 and the next.
        was_zero = np.concatenate([self._cusum_s[:, None, columns], cusum_s[:, :-1]], axis=1) <= 0
        midway_s = t_s[:taken, None] - np.minimum(gap_s[:taken], longest_gap_s) / 2
        left_zero_s = np.where(was_zero, midway_s, -np.inf).max(axis=1)
        self._left_zero_s[:, columns] = np.where(was_zero.any(axis=1), left_zero_s, self._left_zero_s[:, columns])
        self._cusum_s[:, columns] = cusum_s[:, -1]
        self._rising[:, columns] = rising[:, -1]
        self.seen_s[columns] = t_s[taken - 1]
        self._gap_s[columns] = np.minimum(gap_s[taken - 1], longest_gap_s)
        self._strong[columns] = rates[STRONG_S, -1] > 0.5

        area = cusum_s[_TESTS] * dt_s[_TESTS]
        sums = np.concatenate([rates * weight_s[:taken], area, area * cusum_s[_TESTS]])
        self._pending_sums[:, columns] += sums.sum(axis=1)
        self._track_level(sums[[ACTIVE_S, ACTIVE_DB]] * rising[_TESTS].any(axis=0), weight_s[:taken], columns)

        if changed:
            crossed = np.zeros(self._cusum_s.shape, bool)
            crossed[:, columns] = over[:, taken - 1]
            self.end_outages(crossed[_RECOVERY])
            self.begin_outages(crossed[_TESTS].max(axis=0))
        return taken, changed

    def _run_cusums(self, rates: np.ndarray, dt_s: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """S after each update, and whether that update raised it. Both are (cusums, updates, columns)."""
        known = rates[KNOWN_S]
        recovered = known - np.where(self._by_level[columns], rates[ANOMALOUS_S], rates[BLOCKED_S])
        y = np.concatenate([rates[ROW_OF_TEST], recovered[None]])
        theta = self._theta[:, None, columns]
        slope = (y - theta * known) / (1 - theta)
        rising = (slope > 0) & (dt_s > 0)
        was_rising = np.concatenate([self._rising[:, None, columns], rising[:, :-1]], axis=1)
        # One busy update does not show that the band was busy throughout the gap before it. Two in a row suggest so.
        steps_s = slope * np.where(rising & ~was_rising, np.minimum(dt_s, _UPDATE_S), dt_s)
        # S = max(0, S + step) equals the plain running sum, less the lowest value under 0 that it has had so far.
        walk_s = self._cusum_s[:, None, columns] + steps_s.cumsum(axis=1)
        return walk_s - np.minimum(np.minimum.accumulate(walk_s, axis=1), 0), rising

    def _track_level(self, level_sums: np.ndarray, weight_s: np.ndarray, columns: np.ndarray) -> None:
        """Keep an exponentially weighted mean of an excursion's level. During an outage nothing is forgotten."""
        age_s = weight_s[::-1].cumsum(axis=0)[::-1]
        decay = np.exp(-(age_s * ~self.in_outage[columns] / _LEVEL_MEMORY_S))
        self._level_sums[:, columns] = self._level_sums[:, columns] * decay[0] + (level_sums * decay).sum(axis=1)

    def _expire_outages(self, now_s: float) -> bool:
        """End the outages that have lasted a day, and start their baselines afresh. Returns whether there were any."""
        expired = self.in_outage & (now_s - self._start_s > _BASELINE_MEMORY_S)
        if not expired.any():
            return False
        self._leave_outage(expired, now_s, cleared=False)
        self._baseline_sums[:, expired] = 0
        return True

    def _learn(self, now_s: float) -> None:
        """Move the pending sums to the baseline or to the outage, wherever S is back at 0."""
        self._learn_due_s = now_s + _LEARN_EVERY_S
        at_zero = self._cusum_s[_TESTS].max(axis=0) <= 0
        starting = self._baseline_sums[KNOWN_S] < SHORTEST_BASELINE_S
        ordinary = self._pending_sums * (~self.in_outage & (at_zero | starting))
        jammed = self._pending_sums * (self.in_outage & (self._cusum_s[_RECOVERY] <= 0))
        self._baseline_sums = self._baseline_sums * np.exp(-ordinary[KNOWN_S] / _BASELINE_MEMORY_S) + ordinary
        self._outage_sums += jammed
        self._pending_sums -= ordinary + jammed
        self._refit()

    def _refit(self) -> None:
        """Set each CUSUM's theta, threshold and longest step. The tests run outside an outage, and recovery in one."""
        baseline = self._baseline = fit_baseline(self._baseline_sums, self._own, self._squelch_db)
        tested = (baseline.longest_step_s > 0) & ~self.in_outage
        self._cusum_s[_TESTS] *= tested
        has_baseline = self._baseline_sums[KNOWN_S] >= SHORTEST_BASELINE_S
        threshold_s = np.where(tested & has_baseline, baseline.threshold_s, np.inf)

        # An outage is over when y has been nearer to the baseline's share than to the outage's for long enough.
        share_before = np.where(self._by_level, baseline.share[LEVEL], baseline.share[BUSIER])
        counted_s = np.where(self._by_level, self._outage_sums[ANOMALOUS_S], self._outage_sums[BLOCKED_S])
        # The outage is taken to be solid until it has shown pauses.
        share_during = (counted_s + _RECOVERY_S) / (self._outage_sums[KNOWN_S] + _RECOVERY_S)
        least_during = share_before + RISE[BUSIER] * (1 - share_before)
        midway = (share_before + np.maximum(share_during, least_during)) / 2
        recovery_s = np.where(self.in_outage, _RECOVERY_S + _FLICKER_RECOVERY_S * (1 - share_during) ** 2, np.inf)

        self._theta = np.vstack([baseline.theta, 1 - midway])
        self._threshold_s = np.vstack([threshold_s, recovery_s])
        self._longest_step_s = np.vstack([baseline.longest_step_s * tested, self.in_outage * LONGEST_UPDATE_S])


def _by_update(t_s: np.ndarray, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join looks into updates: the time of each one's last look, and the means of `rates` over its looks."""
    if t_s[-1] - t_s[0] < _UPDATE_S:
        return t_s[-1:], rates.mean(axis=1, keepdims=True)
    firsts = np.flatnonzero(np.diff((t_s - t_s[0]) // _UPDATE_S, prepend=-1))
    if len(firsts) == len(t_s):
        return t_s, rates
    sizes = np.diff(firsts, append=len(t_s))
    return t_s[firsts + sizes - 1], np.add.reduceat(rates, firsts, axis=1) / sizes[:, None]
