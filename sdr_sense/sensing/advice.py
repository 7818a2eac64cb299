"""The one answer: the band to use from now on. `advise` is a pure function of the evidence and the previous answer.

1. Estimate each band's busy share (`occupancy.py`), and from it the band's expected cost (`ranking.py`).
2. The leader is the advisable band with the lowest cost.
3. Hysteresis: the advice moves to the leader only if its advantage in cost is large, or is significant. The more
   often the advice has changed, the more standard errors that takes, up to 2.2.
4. The answer is `sure` if P(some band is better by more than 0.05) < 5%, after a minute and 20 effective samples.

Costs, advantages and shares are all shares of the time, from 0 to 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from sdr_sense.sensing.ledger import Evidence
from sdr_sense.sensing.occupancy import Disagreement, Estimate, Goal, estimate, wilson
from sdr_sense.sensing.ranking import ALWAYS_BUSY, NOT_SEEN, UNKNOWN, WATCH_ONLY, Ranker, Ranking

_LEAST_ADVANTAGE = 0.0025  # the advice never moves for a smaller expected advantage
_DECISIVE_ADVANTAGE = 0.2  # and it always moves for this one, however few the looks behind it
_MOST_SIGMAS = 2.2  # the standard errors that an advantage in between needs, once the early changes are used up
_EARLY_CHANGES_PER_DOUBLING = 4  # of the number of bands, since finding the best of many takes more changes
_SURE_WITHIN = 0.05  # sure means that no band is better by more than this share
_SURE_ERROR = 0.05  # and this is the probability that is allowed for one being so
_SURE_SAMPLES = 20
_SURE_AFTER_S = 60.0  # a shorter run can miss bursts of a minute in every band
_RECURRENCES = 3  # traffic that comes this often in a run, on average, is missed in only 5% of runs

FIRST = "it is the best of the bands checked so far"  # the reason for advice where there was none


class PreviousAnswer(NamedTuple):
    """The part of an earlier answer that `advise` needs."""

    best: int | None = None
    reason: str = ""
    changes: int = 0  # from one band to another


class Answer(NamedTuple):
    """Bands are given by number."""

    best: int | None
    reason: str  # why it became the advice
    changes: int  # from one band to another, so far
    sure: bool
    horizon_s: float  # `sure` allows for traffic that recurs within this time
    tied: np.ndarray  # (bands,) those whose intervals overlap the best band's
    overtaken: bool  # a band with a better record has turned bad
    least_bad: int | None  # if all are always busy, the one with the weakest signal
    estimate: Estimate
    ranking: Ranking
    disagreements: list[Disagreement]

    def order(self) -> np.ndarray:
        """The bands by rank: the best first, and those that are left out last."""
        bands = np.arange(len(self.tied))
        return np.lexsort((self.ranking.cost, ~self.ranking.advisable, bands != self.best))

    def withheld(self) -> "Answer":
        """The same figures, with no band named yet."""
        return self._replace(best=None, reason="", sure=False, tied=np.zeros_like(self.tied), overtaken=False)

    def freest(self, bands: np.ndarray, goal: Goal) -> int | None:
        """Of these bands, the advised one or else the likeliest to stay free."""
        if not len(bands):
            return None
        if goal == "busy":
            return int(bands[self.ranking.cost[bands].argmax()])
        return self.best if self.best in bands.tolist() else int(bands[self.ranking.cost[bands].argmin()])


def advise(
    evidence: Sequence[Evidence] | Estimate,
    ranker: Ranker,
    previous_answer: Answer | PreviousAnswer,
    maybe_jammed: np.ndarray | bool = False,
) -> Answer:
    """From the evidence of one site's radios, or from the estimate that several sites' figures have been joined to.

    The advice does not move to a band that is `maybe_jammed`, by band, while there is another to move to.
    """
    bands, goal, advised = len(ranker.bands), ranker.goal, previous_answer.best
    found, disagreements = (evidence, []) if isinstance(evidence, Estimate) else estimate(evidence, bands, goal)
    ranking = ranker.rank(found, advised)
    candidates = ranking.advisable & ~(maybe_jammed & (np.arange(bands) != advised))
    if goal == "busy" or not candidates.any():
        candidates = ranking.advisable
    best = _leader(found, ranking, candidates)
    reason, changes = previous_answer.reason, previous_answer.changes
    if best is not None and advised is not None and _keeps_advice(advised, best, changes, found, ranking):
        best = advised
    if best != advised:
        reason = _reason(ranker, found, ranking, best, advised)
        if best is not None and advised is not None:
            changes += 1
    if best is None:
        least_bad, none_tied = _least_bad(found, ranking), np.zeros(bands, bool)
        return Answer(None, reason, changes, False, 0.0, none_tied, False, least_bad, found, ranking, disagreements)
    return Answer(
        best=best,
        reason=reason,
        changes=changes,
        sure=_sure(best, found, ranking, ranker),
        horizon_s=float(found.regime_s[best]) / _RECURRENCES,
        tied=_tied(best, found, ranking),
        overtaken=_overtaken(best, found, ranker),
        least_bad=None,
        estimate=found,
        ranking=ranking,
        disagreements=disagreements,
    )


def _least_bad(found: Estimate, ranking: Ranking) -> int | None:
    """Of the bands that are always busy, the one with the weakest signal."""
    left_out = ranking.left_out
    judged = ~(left_out[WATCH_ONLY] | left_out[NOT_SEEN] | left_out[UNKNOWN]) & np.isfinite(found.snr_db)
    busy = judged & left_out.get(ALWAYS_BUSY, False)
    return int(np.where(busy, found.snr_db, np.inf).argmin()) if busy.any() else None


def _leader(found: Estimate, ranking: Ranking, candidates: np.ndarray) -> int | None:
    """The candidate with the lowest expected cost."""
    if not candidates.any():
        return None
    leader = int(np.where(candidates, ranking.cost, np.inf).argmin())
    # A strong transmitter overloads the receiver, which makes every band but its own unknown. That band must not win
    # by being the only one left, so there is no leader if an unknown band looks better.
    blinded = ranking.left_out[UNKNOWN] & ~ranking.left_out[WATCH_ONLY] & (found.idle >= found.idle[leader] / 2)
    return None if np.any(blinded & (found.share < found.share[leader])) else leader


def _keeps_advice(advised: int, leader: int, changes: int, found: Estimate, ranking: Ranking) -> bool:
    """Hysteresis. Each change needs more evidence than the one before, so the advice comes to rest among tied bands."""
    if not ranking.advisable[advised]:
        return False
    advantage = ranking.cost[advised] - ranking.cost[leader]
    if not _LEAST_ADVANTAGE <= advantage < _DECISIVE_ADVANTAGE:
        return bool(advantage < _LEAST_ADVANTAGE)
    only_advised_worsened = found.change[advised] > 0 and found.change[leader] <= 0
    if only_advised_worsened and found.share[advised] > found.share[leader] + _SURE_WITHIN:
        return False

    early_changes = _EARLY_CHANGES_PER_DOUBLING * np.log2(max(np.count_nonzero(ranking.advisable) / 2, 1))
    firmness = min((changes + 1) / (early_changes + 1), 1.0)
    significant = ranking.probability_better(leader, advised) > ndtr(firmness * _MOST_SIGMAS)
    # A band may lead only because its next few bursts have not come yet, so its lead in seconds must exceed those.
    lead_s = advantage * found.regime_s[leader]
    bursts_s = firmness * _MOST_SIGMAS**2 * found.tau_s[[advised, leader]].max()
    return not (significant and lead_s > bursts_s)


def _reason(ranker: Ranker, found: Estimate, ranking: Ranking, best: int | None, previous: int | None) -> str:
    """Why the advice moves from `previous` to `best`, as a clause that can follow "because"."""
    if previous is None:
        return FIRST
    name, seeks_activity = ranker.bands[previous].name, ranker.goal == "busy"
    if found.change[previous] > 0 and found.unknown[previous] < 0.5:
        return f"{name} has {'fallen quiet' if seeks_activity else 'turned busy'}"
    if best is None or not ranking.advisable[previous] or found.change[previous] > 0:
        why = next((why for why, applies in ranking.left_out.items() if applies[previous]), UNKNOWN)
        return f"{name} is now {why}" if why in (UNKNOWN, ALWAYS_BUSY) else f"{name} is left out: {why}"
    if found.change[best] < 0:
        return f"{ranker.bands[best].name} has {'become active' if seeks_activity else 'become free'}"
    if abs(found.share[best] - found.share[previous]) < 2 * ranker.pfa and not seeks_activity:
        return (
            f"{ranker.bands[best].name} is as free as {name}, and has less noise, weaker neighbours or a better record"
        )
    return f"{ranker.bands[best].name} has done better than {name}"


def _sure(best: int, found: Estimate, ranking: Ranking, ranker: Ranker) -> bool:
    """Step 4 above. It is cautious: priors are flat, and samples are counted at the longest plausible tau."""
    if found.regime_s[best] < _SURE_AFTER_S or found.cautious_samples[best] < _SURE_SAMPLES:
        return False
    if (ranking.left_out[NOT_SEEN] & ~ranker.watch_only).any():
        return False
    # The normal approximation to each band's posterior, which is Beta(k + 1, n - k + 1).
    samples = found.cautious_samples + 2
    share = (found.share * found.cautious_samples + 1) / samples
    offset, slope = ranker.cost_line(found, ranking.active)
    cost = offset + slope * share
    variance = slope**2 * share * (1 - share) / samples

    # P(some rival is better) has two upper bounds. One is the sum over the rivals.
    rivals = ~ranker.watch_only & (np.arange(len(cost)) != best)
    p_better = ndtr((cost[best] - cost - _SURE_WITHIN) / np.sqrt(variance + variance[best]))
    # The other is the probability for a perfect rival, which is free, or for the goal busy active, all the time.
    perfect_cost = np.minimum(offset + slope * ranker.pfa, offset + slope)[rivals].min(initial=np.inf)
    p_perfect_is_better = ndtr((cost[best] - perfect_cost - _SURE_WITHIN) / np.sqrt(variance[best]))
    return bool(min(p_better[rivals].sum(), p_perfect_is_better) < _SURE_ERROR)


def _tied(best: int, found: Estimate, ranking: Ranking) -> np.ndarray:
    """The bands whose 95% intervals overlap the best one's, both with unknown time counted and without it."""
    tied = ranking.advisable & (np.arange(len(found.share)) != best)
    known = np.maximum(1 - found.unknown, 1e-9)
    with_unknown = found.share, found.share_samples
    without_unknown = 1 - found.idle / known, known * found.share_samples
    for share, samples in (with_unknown, without_unknown):
        low, high = wilson(share.clip(0, 1), samples)
        tied &= (low <= high[best]) & (high >= low[best])
    return tied


def _overtaken(best: int, found: Estimate, ranker: Ranker) -> bool:
    """Whether a band that is better over all the time watched has changed for the worse."""
    record = -found.occupancy if ranker.goal == "busy" else found.occupancy
    return bool(np.any((found.change > 0) & ~ranker.watch_only & (record < record[best])))
