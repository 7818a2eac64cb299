"""The baseline of the CUSUM tests in `cusum.py`: each segment's ordinary traffic, and the thresholds that follow.

Ordinary bursts lift a CUSUM S in excursions whose heights have an exponential tail, whatever the traffic:

    P(height > h) = exp(-h / beta),    beta = integral(S² dt) / (2 integral(S dt))

Each segment measures its own beta, so the user has no threshold to set. With beta known from k samples, the threshold

    h = beta k (exp(L / k) - 1),    L = ln(excursions so far × odds)

is passed once in `odds` times the length of the baseline. S, beta and h are in seconds, and levels in dBFS.
A baseline is kept as an array of (ROWS, segments) sums over time, which a history stores.
"""

from typing import NamedTuple

import numpy as np

from sdr_sense.detection import Cause
from sdr_sense.sensing.records import BUSY, IDLE, Looks
from sdr_sense.sensing.totals import ratio

# The three tests: far busier than before; busy nearly all the time; at an anomalous level.
BUSIER, SOLID, LEVEL = range(3)
RISE = np.array([0.3, 0.85, 0.5])[:, None]  # f, by test: the share of a segment's idle time that a jam must fill
SATURATED_SHARE = 0.85  # a segment that is busier than this cannot become far busier, only louder
MOSTLY_BUSY_SHARE = 0.5
SHORTEST_BASELINE_S = 10.0  # no outage is raised on less
LONGEST_UPDATE_S = 2.0  # the most time that one update stands for, so a sparse log needs several sweeps to alarm

# The rows of the sums. Their order is part of a history's format. Each _DB row is a level, weighted by the row above.
KNOWN_S = 0  # the time for which the verdict was idle or blocked
BLOCKED_S = 1  # busy, clipping or under a raised floor
ANOMALOUS_S = 2  # at an anomalous level
ACTIVE_S, ACTIVE_DB = 3, 4  # blocked or anomalous
QUIET_S, QUIET_DB = 5, 6  # not blocked
STRONG_S, STRONG_DB, STRONG_DB2 = 7, 8, 9  # busy beyond any false alarm; the last has the squared level
AREA, AREA2 = slice(10, 13), slice(13, 16)  # the integrals of S and of S², by test
ROWS = 16
ROW_OF_TEST = [BLOCKED_S, BLOCKED_S, ANOMALOUS_S]  # what each test counts

_ODDS_OWN, _ODDS_OTHER = 100.0, 300.0  # for all the user's own bands together, and for all other bands together
# A baseline with no traffic has no excursions to go by, and one packet can last 2.7 s.
_LEAST_THRESHOLD_OWN_S, _LEAST_THRESHOLD_OTHER_S = 3.0, 5.0
_LEAST_THRESHOLD_FACTOR = np.array([2, 1, 1])[:, None]  # by test: BUSIER adds up several packets, so it needs more
_MOST_THETA = 0.99  # keeps 1 - theta, which S is divided by, away from 0
_PRIOR_EXCURSIONS = 8.0
_EXCURSIONS_PER_SAMPLE = 6.0  # beta comes from the third moment, whose variance is six times that of a mean

_SLOW_QUANTILE = 0.9  # the segments whose beta is above this quantile are the slow ones
_BORROW_S = 3600.0  # for about this long, a segment may yet turn out to have bursts like theirs
_VOICE_PAUSE_S = 300.0  # between the bursts of a voice channel that is 1% busy
_SILENT_SHARE = 0.05  # in a segment that is less busy than this, any signal may have an anomalous level

# A level is anomalous if it lies beyond the spread of the segment's signals, and is far louder or fills their pauses.
_ANOMALY_SIGMAS, _LOUDER_DB, _DIFFERENT_DB = 2.5, 6.0, 1.5
_MINOR_WEIGHT = 1e-4  # of the looks that a mean level is not about, so that it has a value where there are no others


class Baseline(NamedTuple):
    """Arrays are (tests, segments), unless marked."""

    share: np.ndarray  # p: the share of the time that the test counts
    theta: np.ndarray  # the CUSUM's reference value
    beta_s: np.ndarray
    threshold_s: np.ndarray
    longest_step_s: np.ndarray  # the most that one update adds to S; 0 where the test cannot tell anything
    bounds_db: np.ndarray  # (3, segments): see `_level_bounds_db`
    quiet_db: np.ndarray  # (segments,) the level between its signals, or theirs if they never pause


def fit_baseline(sums: np.ndarray, own: np.ndarray, squelch_db: float | None) -> Baseline:
    """`sums` is (ROWS, segments). `own` marks the segments of the user's own bands, which have lower thresholds."""
    share = ratio(sums[ROW_OF_TEST], sums[KNOWN_S], 0.0)
    updates = sums[KNOWN_S] / LONGEST_UPDATE_S
    can_rise = share <= SATURATED_SHARE
    # A short baseline may have been a lull, so p is taken two standard errors high (Wilson's bound with z = 2).
    upper_share = (share * updates + 2 + 2 * np.sqrt(updates * share * (1 - share).clip(0) + 1)) / (updates + 4)
    theta = np.minimum(upper_share + RISE * (1 - upper_share), _MOST_THETA)

    beta_s = ratio(sums[AREA2], 2 * sums[AREA], 0.0)
    excursions = ratio(sums[AREA] * RISE, beta_s**2, 0.0)  # each has the mean area beta² / f
    odds = np.where(own, _ODDS_OWN * own.sum(), _ODDS_OTHER * len(own))
    log_odds = np.log((_PRIOR_EXCURSIONS + np.maximum(excursions, updates)) * odds)  # L
    # With beta measured on k samples, the next excursion passes h with the probability (1 + h / (k beta))^-k.
    k = _PRIOR_EXCURSIONS + excursions / _EXCURSIONS_PER_SAMPLE
    measured_s = beta_s * k * np.expm1(log_odds / k)
    borrowed_s = _borrowed_threshold_s(beta_s * can_rise, share, sums[KNOWN_S], odds)
    least_s = np.where(own, _LEAST_THRESHOLD_OWN_S, _LEAST_THRESHOLD_OTHER_S) * _LEAST_THRESHOLD_FACTOR
    threshold_s = np.maximum(np.maximum(measured_s, borrowed_s), least_s)

    # Updates far apart are independent, so a busy one supplies only -ln p of the L that an outage needs.
    log_odds_per_update = -np.log(np.minimum(upper_share, SATURATED_SHARE))
    longest_step_s = can_rise * threshold_s * log_odds_per_update / log_odds
    bounds_db = _level_bounds_db(sums, share[BUSIER], max(_LOUDER_DB, squelch_db or 0.0))
    quiet_db = ratio(sums[QUIET_DB], sums[QUIET_S])
    return Baseline(share, theta, beta_s, threshold_s, longest_step_s, bounds_db, quiet_db)


def _borrowed_threshold_s(beta_s: np.ndarray, share: np.ndarray, known_s: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """The threshold for a segment that has bursts like those of the slow segments, but has yet to show one.

    Bursts that it has with the probability c need h = beta ln(c odds). For those of the slowest tenth, c is taken as 1.
    For those of the slowest r of N segments, c is r / N at first, and decays while none comes. r starts at 2, because
    a single slow segment may be a jam.
    """
    count = len(known_s)
    slowest_first_s = -np.sort(-beta_s, axis=1)
    tenth = count - 1 - int(_SLOW_QUANTILE * (count - 1))
    threshold_s = slowest_first_s[:, tenth, None] * np.log(odds)
    for doubling in range(1, tenth.bit_length()):
        rank = 2**doubling
        log_odds = np.log(rank / count * odds) - known_s / _VOICE_PAUSE_S
        threshold_s = np.maximum(threshold_s, slowest_first_s[:, rank - 1, None] * log_odds)
    # In a silent segment an ordinary burst also trips the level test, so no test gets less than SOLID does.
    silent = share[BUSIER] < _SILENT_SHARE
    threshold_s = np.maximum(threshold_s, threshold_s[SOLID] * silent)
    return threshold_s * _BORROW_S / (_BORROW_S + known_s)


def _level_bounds_db(sums: np.ndarray, busy_share: np.ndarray, louder_db: float) -> np.ndarray:
    """(3, segments). A blocked look is anomalous below the first or above the second, and any look above the third."""
    mean_db = ratio(sums[STRONG_DB], sums[STRONG_S])
    variance_db2 = np.maximum(ratio(sums[STRONG_DB2], sums[STRONG_S]) - mean_db**2, 0)
    spread_db = _ANOMALY_SIGMAS * np.sqrt(variance_db2)
    apart_db = np.where(busy_share < MOSTLY_BUSY_SHARE, np.maximum(spread_db, _DIFFERENT_DB), np.inf)
    return mean_db + np.array([-apart_db, apart_db, spread_db + louder_db])


def sums_per_second(looks: Looks, bounds_db: np.ndarray) -> np.ndarray:
    """(rows before AREA, looks, segments): what each look adds to the sums, for each second that it stands for."""
    # A strong jammer shows as clipping, and a wide one as a raised floor. Other unknown looks count for nothing.
    jammed = (looks.cause == Cause.CLIPPING.value) | (looks.cause == Cause.RAISED_FLOOR.value)
    blocked = (looks.verdict == BUSY) | jammed
    known = blocked | (looks.verdict == IDLE)
    measured = known & np.isfinite(looks.power_db)
    level_db = np.where(measured, looks.power_db, 0.0)

    low_db, high_db, loud_db = bounds_db
    unlike_its_signals = blocked & ((level_db < low_db) | (level_db > high_db))
    anomalous = measured & ((level_db > loud_db) | unlike_its_signals)
    active = measured & (blocked | anomalous)
    quiet = measured * np.where(blocked, _MINOR_WEIGHT, 1.0)
    strong = measured * np.where(looks.strong, 1.0, _MINOR_WEIGHT)
    levels = [active, active * level_db, quiet, quiet * level_db, strong, strong * level_db, strong * level_db**2]
    return np.array([known, blocked, anomalous, *levels])
