"""Which band leads on a set of totals, and which others cannot be told from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.sensing.occupancy import Estimate, Totals, estimate, ratio
from sdr_sense.sensing.receiver import Goal

_LEAST_SHARE = 0.02  # of the time a band must be idle to be advised: below it, idle looks may all be misses
_MOST_UNKNOWN = 0.8
_UNKNOWN_CREDIT = 0.1  # unknown time counts as nearly busy, and so ranks between the two

# Why a band cannot be advised; the first that applies is given.
WATCH_ONLY, NOT_SEEN, UNKNOWN, ALWAYS_BUSY, NEVER_BUSY = (
    "watch only",
    "not seen",
    "unknown",
    "busy at nearly every look",
    "no activity",
)


class Ranking(NamedTuple):
    """By band. A score is the share of the time that a band serves the goal, times its worth when it does."""

    estimate: Estimate
    score: np.ndarray
    low: np.ndarray
    high: np.ndarray
    error: np.ndarray  # the score's standard error
    left_out: dict[str, np.ndarray]
    advisable: np.ndarray
    leader: int | None

    def order(self) -> np.ndarray:
        return np.lexsort((-self.score, ~self.advisable))

    def tied(self, band: int) -> np.ndarray:
        """The other advisable bands whose intervals reach this one's."""
        tied = self.advisable & (self.high >= self.low[band])
        tied[band] = False
        return tied


class Ranker:
    def __init__(self, bands: Sequence[Band], goal: Goal) -> None:
        self.goal = goal
        self._widths_hz = np.array([band.width_hz for band in bands])
        self.watch_only = np.array([band.watch_only for band in bands])

    def rank(self, totals: Totals) -> Ranking:
        found = estimate(totals)
        known = ratio(totals.known_s, totals.known_s + totals.unknown_s, 0.0)
        busy, low, high = np.nan_to_num(found.likeliest), np.nan_to_num(found.low), np.nan_to_num(found.high, nan=1)
        idle_looks = totals.looks - totals.busy_looks - totals.unknown_looks
        idle_rate_bps = ratio(totals.idle_rate_bps, idle_looks, 0.0)
        left_out = {WATCH_ONLY: self.watch_only, NOT_SEEN: totals.known_s + totals.unknown_s <= 0}
        left_out[UNKNOWN] = known < 1 - _MOST_UNKNOWN
        if self.goal == "busy":
            share, rest, worth = busy, 0.0, known
            left_out[NEVER_BUSY] = totals.busy_looks == 0
        else:
            share, low, high, rest = 1 - busy, 1 - high, 1 - low, _UNKNOWN_CREDIT * (1 - known)
            left_out[ALWAYS_BUSY] = np.maximum(share * known, ratio(idle_looks, totals.looks, 0.0)) < _LEAST_SHARE
            worth = known
        scale = idle_rate_bps / max(idle_rate_bps.max(), 1e-9) if self.goal == "rate" else 1.0
        # Half a look of each kind is added, so that a band does not lead for having hardly been seen.
        cautious = (share * found.looks + 0.5) / (found.looks + 1)
        score, low, high = ((value * worth + rest) * scale for value in (cautious, low, high))
        score += 1e-7 * idle_rate_bps / self._widths_hz  # among equals, the least interference
        error = np.sqrt(cautious * (1 - cautious) / (found.worth + 1)) * worth * scale
        advisable = ~np.any(list(left_out.values()), axis=0)
        leader = int(np.argmax(np.where(advisable, score, -1))) if advisable.any() else None
        return Ranking(found, score, low, high, error, left_out, advisable, leader)
