"""The live advice: it stands until another band is clearly better, or the advised one turns bad."""

import math
from collections import deque

import numpy as np

from sdr_sense.detection import VERDICT_OF
from sdr_sense.sensing.occupancy import Estimate, Totals, estimate
from sdr_sense.sensing.ranking import NOT_SEEN, Ranker
from sdr_sense.sensing.records import IDLE
from sdr_sense.sensing.tally import Tally

_MEMORY_S = 3600.0  # the live advice forgets at this pace, so that a service follows the seasons
_MEMORY_SLOTS = 1000  # in a log of slow sweeps, no memory is shorter than this
_FIRST_S = (2.0, 10.0)  # the first advice waits this long: at the least, and at the most for bands not yet seen
_LATELY_S = 3.0
_HABIT_LAG_S = 5.0  # a band's habits are judged without its last moments, which may hold the change
_TURN_SHARE = 0.3  # it has turned bad if lately it was worse than usual by this much,
_TURN_SURPRISE = 7.0  # and chance explains that less than once in e to this power
_SOLID_SHARE = 0.7  # of the last few seconds: 3.6 s without a break
_LONGEST_SPELL_S = 5.0
_CLEARLY_BY = 0.002
_STEADY_BY = 0.02  # the advised band is also the one "free now", unless another is better by this
_FRESH_S = 3.0  # "now" is this recent


def _divergence(share: float, usual: float) -> float:
    """Kullback-Leibler: the surprise, for each independent look, of seeing `share` where `usual` is the rule."""
    share, usual = min(share, 1 - 1e-6), max(usual, 1e-6)
    return share * math.log(share / usual) + (1 - share) * math.log((1 - share) / (1 - usual))


class Advisor:
    def __init__(self, ranker: Ranker, tally: Tally) -> None:
        self._ranker, self._tally = ranker, tally
        self.resume(None)

    def resume(self, standing: int | None) -> None:
        """Start from the tally as it stands."""
        self.standing = standing
        self.undecided = standing is None  # too little has been seen to stand by any band
        self._counted = self._tally.sums.copy()
        self._evidence = self._counted * min(1.0, _MEMORY_S / max(self._tally.totals.known_s.max(), 1.0))
        self.ranking = self._ranker.rank(Totals(*self._evidence))
        self._habits: deque[Estimate] = deque([self.ranking.estimate], maxlen=2)
        self._watched_s = self._habits_s = self._lately_s = self._tally.watched_s
        self._lately = 0.0  # the share of the last few seconds in which the advised band was of no use

    def forget(self, totals: np.ndarray) -> None:
        """These stacked totals have left the tally."""
        self._counted -= totals

    def review(self) -> bool:
        """Take in what the tally has gained, and say whether the advice has changed."""
        tally, before = self._tally, self.standing
        counted = tally.sums.copy()
        news, self._counted = counted - self._counted, counted
        memory_s = max(_MEMORY_S, _MEMORY_SLOTS * tally.gap_s)
        self._evidence = self._evidence * math.exp((self._watched_s - tally.watched_s) / memory_s) + news
        self._watched_s = tally.watched_s
        if before is not None and self._turned_bad(before, Totals(*news)):
            self._evidence[:, before] = 0  # its past no longer speaks for it
        if tally.watched_s >= self._habits_s + _HABIT_LAG_S:
            self._habits.append(estimate(tally.totals))
            self._habits_s = tally.watched_s
        evidence = Totals(*self._evidence)
        self.ranking = ranking = self._ranker.rank(evidence)
        if self.undecided:
            self.undecided = tally.watched_s < _FIRST_S[bool(ranking.left_out[NOT_SEEN].any())]
            self._habits = deque([ranking.estimate], maxlen=2)
        if not self.undecided:
            self.standing = self._choice(evidence)
        if self.standing != before:
            self._lately, self._lately_s = 0.0, tally.watched_s
        return self.standing != before

    def _choice(self, evidence: Totals) -> int | None:
        ranking, standing = self.ranking, self.standing
        if standing is None or not ranking.advisable[standing]:
            return ranking.leader
        # A lead counts only over enough time for a few bursts: a band may just not have had its first.
        lead = ranking.low - ranking.high[standing]
        spell_s = min(ranking.estimate.spell_s[standing], _LONGEST_SPELL_S)
        better = ranking.advisable & (lead > _CLEARLY_BY) & (lead * evidence.known_s >= spell_s)
        return int(np.argmax(np.where(better, ranking.score, -1))) if better.any() else standing

    def _turned_bad(self, band: int, news: Totals) -> bool:
        if not news.looks[band]:
            return False
        habit, active = self._habits[0], self._ranker.goal == "busy"
        useless = (
            news.looks[band] - news.busy_looks[band] if active else news.busy_looks[band] + news.unknown_looks[band]
        )
        gap_s, self._lately_s = self._watched_s - self._lately_s, self._watched_s
        span_s = max(_LATELY_S, 4 * self._tally.gap_s)
        self._lately += (useless / news.looks[band] - self._lately) * (1 - math.exp(-gap_s / span_s))
        # Halfway to the bad end of its interval, since the habit itself is uncertain.
        usual = (habit.occupancy[band] + (habit.low if active else habit.high)[band]) / 2
        usual = 0.5 if math.isnan(usual) else 1 - usual if active else usual
        if self._lately < usual + _TURN_SHARE:
            return False
        # It may yet show the bursts of any band that it cannot be told from, but that excuses only so much.
        alike = (habit.low <= habit.high[band]) & (habit.high >= habit.low[band]) & (self._lately < _SOLID_SHARE)
        spell_s = min(np.max(habit.spell_s[alike], initial=habit.spell_s[band]), _LONGEST_SPELL_S)
        looks = 2 * span_s / max(gap_s, spell_s, _LATELY_S / 12)
        return looks * _divergence(self._lately, usual) > _TURN_SURPRISE

    def free_now(self, now_s: float) -> int | None:
        """The best of the bands that were idle when last seen, a moment ago."""
        tally, active = self._tally, self._ranker.goal == "busy"
        free = (VERDICT_OF[tally.cause] == IDLE) & ~self._ranker.watch_only
        free &= now_s - tally.seen_s <= max(_FRESH_S, 2 * tally.gap_s)
        score = 1 - self.ranking.score if active else self.ranking.score.copy()
        if self.standing is not None:
            score[self.standing] += _STEADY_BY
        return int(np.argmax(np.where(free, score, -1))) if free.any() else None
