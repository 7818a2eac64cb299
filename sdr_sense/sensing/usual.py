"""What a segment's own past makes usual, and so the limits that `spells.py` holds it to. There is no threshold to set.

Ordinary bursts lift a CUSUM S to heights whose tail falls as exp(-S / beta), whatever the traffic. Each segment
measures its own beta, and its limit is the height that its past makes unlikely.
"""

from typing import NamedTuple

import numpy as np

from sdr_sense.detection import Cause
from sdr_sense.sensing.records import BUSY, IDLE, Looks
from sdr_sense.sensing.totals import ratio

# The three tests, each a row: far busier; busy nearly all the time; at a level that is not the segment's own.
BUSIER, SOLID, ODD = range(3)
RISE = np.array([0.3, 0.85, 0.5])[:, None]  # f: the share of its pauses that must be filled
MOST_USUAL = 0.85  # a segment that is busier than this cannot become far busier, only louder
MOST_WITH_PAUSES = 0.5
FIRST_PAST_S = 10.0  # before that, nothing is unusual
MOST_VISIT_S = 2.0  # the most that a visit stands for, so a sparse log needs several sweeps, however far apart

# The rows of a past, which are sums over time. HEARD is for busy or odd looks, and SIGNAL for those beyond doubt.
TIME, LOST, ODD_TIME, HEARD, HEARD_DB, QUIET, QUIET_DB, SIGNAL, SIGNAL_DB, SIGNAL_DB2 = range(10)
AREA, AREA2 = slice(10, 13), slice(13, 16)  # the integrals of S and of S², by test
SUMS = 16
SHARE_OF_TEST = [LOST, LOST, ODD_TIME]

# The limit would be passed once in this many times the past, by all the user's own bands together, or by all others.
_ODDS_OWN, _ODDS_OTHER = 100.0, 300.0
_LEAST_OWN_S, _LEAST_OTHER_S = 3.0, 5.0  # a spotless past has no spells to go by, and one packet can last 2.7 s
_LEAST_BY_TEST = np.array([2, 1, 1])[:, None]  # the lenient test adds up several packets, and needs more
_PRIOR_SPELLS = 8.0
_SPELLS_PER_SAMPLE = 6.0  # beta comes from the third moment, whose variance is six times that of a mean
_SLOW_QUANTILE, _BORROW_S = 0.9, 3600.0  # for about this long, a band may yet have bursts like those of the slow others
_PAUSE_S = 300.0  # between the bursts of a voice channel that is 1% busy
_MOST_SILENT = 0.05  # in a segment that is busy less than this, any signal may have an odd level

# A level is odd if it lies beyond the spread of the segment's signals, and is far louder or fills their pauses.
_ODD_SIGMAS, _LOUDER_DB, _DIFFERENT_DB = 2.5, 6.0, 1.5
_MINOR_WEIGHT = 1e-4  # of the looks that a mean level is not about, so that it has a value where there are no others


class Usual(NamedTuple):
    """Arrays are (tests, segments), unless marked."""

    share: np.ndarray  # p
    theta: np.ndarray
    beta_s: np.ndarray
    limit_s: np.ndarray
    most_step_s: np.ndarray  # that one visit adds to S; 0 where the test cannot tell anything
    levels_db: np.ndarray  # (3, segments): a signal is odd under the first or over the second; any look over the third
    quiet_db: np.ndarray  # (segments,) the level between its signals, or theirs if they never pause


def usual(past: np.ndarray, own: np.ndarray, squelch_db: float | None) -> Usual:
    """`past` is (sums, segments). `own` marks the segments of the user's own bands, which may alarm on less."""
    share, visits = ratio(past[SHARE_OF_TEST], past[TIME], 0.0), past[TIME] / MOST_VISIT_S
    can_rise = share <= MOST_USUAL
    # A short past may have been a lull, so p is taken two standard errors high (Wilson's bound).
    at_most = (share * visits + 2 + 2 * np.sqrt(visits * share * (1 - share).clip(0) + 1)) / (visits + 4)
    theta = np.minimum(at_most + RISE * (1 - at_most), 0.99)

    # An exponential tail has mean(S²) = 2 beta mean(S), and each of its spells has the mean area beta² / f.
    beta_s = ratio(past[AREA2], 2 * past[AREA], 0.0)
    spells = ratio(past[AREA] * RISE, beta_s**2, 0.0)
    odds = np.where(own, _ODDS_OWN * own.sum(), _ODDS_OTHER * len(own))
    surprise = np.log((_PRIOR_SPELLS + np.maximum(spells, visits)) * odds)
    # With beta measured on k samples, the next spell passes h with the chance (1 + h / k beta)^-k.
    k = _PRIOR_SPELLS + spells / _SPELLS_PER_SAMPLE
    unlikely_s = beta_s * k * np.expm1(surprise / k)
    borrowed_s = _borrowed_limit_s(beta_s * can_rise, share, past[TIME], odds)
    least_s = np.where(own, _LEAST_OWN_S, _LEAST_OTHER_S) * _LEAST_BY_TEST
    limit_s = np.maximum(np.maximum(unlikely_s, borrowed_s), least_s)

    # Visits far apart are independent, and each busy one is then a surprise of -ln p and no more.
    most_step_s = can_rise * limit_s * -np.log(np.minimum(at_most, MOST_USUAL)) / surprise
    levels_db = _odd_levels_db(past, share[BUSIER], max(_LOUDER_DB, squelch_db or 0.0))
    return Usual(share, theta, beta_s, limit_s, most_step_s, levels_db, ratio(past[QUIET_DB], past[QUIET]))


def _borrowed_limit_s(beta_s: np.ndarray, share: np.ndarray, past_s: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """The limit if a segment has bursts like those of the slow others, and has yet to show one.

    Bursts that it has with the chance c ask for beta ln(c odds). For those of the slowest tenth, c is taken as 1. For
    those of the slowest r of N segments, it is r / N at first, and falls while none comes. One alone may be a jam.
    """
    count = len(past_s)
    slowest_s, tenth = -np.sort(-beta_s, axis=1), count - 1 - int(_SLOW_QUANTILE * (count - 1))
    limit_s = slowest_s[:, tenth, None] * np.log(odds)
    for rank in (2**doubling for doubling in range(1, tenth.bit_length())):
        limit_s = np.maximum(limit_s, slowest_s[:, rank - 1, None] * (np.log(rank / count * odds) - past_s / _PAUSE_S))
    limit_s = np.maximum(limit_s, limit_s[SOLID] * (share[BUSIER] < _MOST_SILENT))
    return limit_s * _BORROW_S / (_BORROW_S + past_s)


def _odd_levels_db(past: np.ndarray, busy_share: np.ndarray, louder_db: float) -> np.ndarray:
    signal_db = ratio(past[SIGNAL_DB], past[SIGNAL])
    spread_db = _ODD_SIGMAS * np.sqrt(np.maximum(ratio(past[SIGNAL_DB2], past[SIGNAL]) - signal_db**2, 0))
    apart_db = np.where(busy_share < MOST_WITH_PAUSES, np.maximum(spread_db, _DIFFERENT_DB), np.inf)
    return signal_db + np.array([-apart_db, apart_db, spread_db + louder_db])


def shares_of(looks: Looks, levels_db: np.ndarray) -> np.ndarray:
    """(sums but the areas, looks, segments): what each look adds to a past, for each second that it stands for."""
    # An overload or a raised floor is what a strong or a wide jammer looks like. Other unknown looks show nothing.
    lost = (looks.verdict == BUSY) | (looks.cause == Cause.CLIPPING.value) | (looks.cause == Cause.RAISED_FLOOR.value)
    known = lost | (looks.verdict == IDLE)
    measured = known & np.isfinite(looks.power_db)
    level_db = np.where(measured, looks.power_db, 0.0)
    low_db, high_db, loud_db = levels_db
    odd = measured & ((level_db > loud_db) | (lost & ((level_db < low_db) | (level_db > high_db))))
    heard = measured & (lost | odd)
    quiet = measured * np.where(lost, _MINOR_WEIGHT, 1.0)
    signal = measured * np.where(looks.strong, 1.0, _MINOR_WEIGHT)
    levels = [heard, heard * level_db, quiet, quiet * level_db, signal, signal * level_db, signal * level_db**2]
    return np.array([known, lost, odd, *levels])
