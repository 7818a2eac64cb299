"""The live advice: it stands until another band is clearly better, or the advised one turns bad."""

import math

import numpy as np

from sdr_sense.detection import VERDICT_OF, Verdict
from sdr_sense.sensing.occupancy import Tally, Totals
from sdr_sense.sensing.ranking import Ranker, Ranking
from sdr_sense.sensing.receiver import Goal
from sdr_sense.sensing.records import Looks

_REFRESH_S = 0.25
_PATIENCE_S = 3.0  # the advised band may be of no use for this long, or for longer if such spells have ended before
_FRESH_S = 3.0  # "now" is this recent


class Advisor:
    def __init__(self, ranker: Ranker, tally: Tally, goal: Goal) -> None:
        self._ranker, self._tally = ranker, tally
        self._wanted = Verdict.BUSY if goal == "busy" else Verdict.IDLE
        bands = len(tally.cause)
        self.standing: int | None = None
        self.ranking: Ranking = ranker.rank(tally.totals)
        self._since = np.zeros_like(tally.totals.stacked())  # each band's totals when it last turned bad
        self._bad_since_s = np.full(bands, math.inf)
        self._longest_bad_s = 0.0
        self._refreshed_s = -math.inf

    def add(self, looks: Looks) -> None:
        good = (looks.verdict == self._wanted).any(axis=0)
        bad_since_s = self._bad_since_s[looks.bands]
        self._bad_since_s[looks.bands] = np.where(good, math.inf, np.minimum(bad_since_s, looks.t_s[0]))

    def refresh(self, now_s: float) -> bool:
        """Think again if it is time to, and say whether it did."""
        if now_s < self._refreshed_s + _REFRESH_S:
            return False
        self._refreshed_s = now_s
        totals = self._tally.totals.stacked()
        stuck = self._tally.seen_s - self._bad_since_s > max(_PATIENCE_S, 3 * self._tally.gap_s)
        self._since[:, stuck] = totals[:, stuck]
        self.ranking = ranking = self._ranker.rank(Totals(*(totals - self._since)))
        standing, leader = self.standing, ranking.leader
        if (
            standing is None
            or leader is None
            or not ranking.advisable[standing]
            or ranking.low[leader] > ranking.high[standing]
        ):
            self.standing = leader
        return True

    def free_now(self, now_s: float) -> int | None:
        """The best of the bands that were idle when last seen, a moment ago."""
        tally = self._tally
        free = (VERDICT_OF[tally.cause] == Verdict.IDLE) & ~self._ranker.watch_only
        free &= now_s - tally.seen_s <= max(_FRESH_S, 2 * tally.gap_s)
        if self._wanted == Verdict.IDLE and self.standing is not None and free[self.standing]:
            return self.standing
        score = self.ranking.score if self._wanted == Verdict.IDLE else 1 - self.ranking.score
        return int(np.argmax(np.where(free, score, -1))) if free.any() else None
