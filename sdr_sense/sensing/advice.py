"""The one answer: the band to use from now on. `advise` is a pure function of the evidence and the answer before."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from sdr_sense.sensing.ledger import Evidence
from sdr_sense.sensing.occupancy import Disagreement, Estimate, Goal, estimate, wilson
from sdr_sense.sensing.ranking import ALWAYS_BUSY, NOT_SEEN, UNKNOWN, WATCH_ONLY, Ranker, Ranking

_WORTH_A_CHANGE = 0.0025  # the least expected gain, as a share of the time, for which the advice moves
_NEEDS_NO_PROOF = 0.2  # an expected gain that outweighs holding still, however few the looks behind it
_FIRM_SIGMAS = 2.2  # by how many standard errors the other band must then be better, once the free changes are used up
_FREE_CHANGES_PER_DOUBLING = 4  # of the number of bands: finding the best of many takes more changes
_SURE_WITHIN = 0.05  # sure means that no band is better by more than this share,
_SURE_DOUBT = 0.1  # but for this chance
_SURE_SAMPLES = 20
_SURE_AFTER_S = 60.0  # bursts of a minute, which a shorter run can miss in every band
_RECURRENCES = 3  # traffic that comes this often in a run, on average, is missed in only 5% of runs

FIRST = "it is the best of the bands seen so far"  # the reason for advice where there was none


class Earlier(NamedTuple):
    """What the next answer must know of those before it."""

    best: int | None = None
    reason: str = ""
    changes: int = 0  # from one band to another


class Answer(NamedTuple):
    """Bands are given by number."""

    best: int | None
    reason: str  # why it became the advice
    changes: int
    sure: bool
    horizon_s: float  # it allows for traffic that recurs within this time
    tied: np.ndarray  # (bands,) those that the evidence cannot tell from it
    overtaken: bool  # a band with a better record has turned bad
    least_bad: int | None  # if all are always busy, the one with the weakest signal
    estimate: Estimate
    ranking: Ranking
    disagreements: list[Disagreement]

    def order(self) -> np.ndarray:
        """The best first, and those that are left out last."""
        bands = np.arange(len(self.tied))
        return np.lexsort((self.ranking.cost, ~self.ranking.advisable, bands != self.best))

    def withheld(self) -> "Answer":
        """The same figures, with no band named yet."""
        return self._replace(best=None, reason="", sure=False, tied=self.tied & False, overtaken=False)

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
    earlier: Answer | Earlier,
    in_doubt: np.ndarray | bool = False,
) -> Answer:
    """From the evidence of one site's radios, or from the estimate that several sites' figures have been joined to.

    The advice does not move to a band `in_doubt`, whose record may be out of date, while there is another.
    """
    bands, goal = len(ranker.bands), ranker.goal
    found, disagreements = (evidence, []) if isinstance(evidence, Estimate) else estimate(evidence, bands, goal)
    ranking = ranker.rank(found, earlier.best)
    settled = ranking.advisable & ~(in_doubt & (np.arange(bands) != earlier.best))
    best = _leader(found, ranking, settled if settled.any() and goal != "busy" else ranking.advisable)
    reason, changes = earlier.reason, earlier.changes
    if best is not None and _holds(earlier, best, found, ranking):
        best = earlier.best
    if best != earlier.best:
        reason = _reason(ranker, found, ranking, best, earlier.best)
        changes += None not in (best, earlier.best)
    if best is None:
        least_bad, nothing = _least_bad(found, ranking), np.zeros(len(ranker.bands), bool)
        return Answer(None, reason, changes, False, 0.0, nothing, False, least_bad, found, ranking, disagreements)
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
    left_out = ranking.left_out
    judged = ~(left_out[WATCH_ONLY] | left_out[NOT_SEEN] | left_out[UNKNOWN]) & np.isfinite(found.snr_db)
    busy = judged & left_out.get(ALWAYS_BUSY, False)
    return int(np.where(busy, found.snr_db, np.inf).argmin()) if busy.any() else None


def _leader(found: Estimate, ranking: Ranking, candidates: np.ndarray) -> int | None:
    if not candidates.any():
        return None
    leader = int(np.where(candidates, ranking.cost, np.inf).argmin())
    # A strong transmitter blinds the receiver to every band but its own, which must not win by being the only one left.
    blinded = ranking.left_out[UNKNOWN] & ~ranking.left_out[WATCH_ONLY] & (found.idle >= found.idle[leader] / 2)
    return None if np.any(blinded & (found.share < found.share[leader])) else leader


def _holds(earlier: Answer | Earlier, leader: int, found: Estimate, ranking: Ranking) -> bool:
    """Each change asks for more proof than the one before, so the advice comes to rest among tied bands."""
    advised = earlier.best
    if advised is None or not ranking.advisable[advised]:
        return False
    gain = ranking.cost[advised] - ranking.cost[leader]
    if not _WORTH_A_CHANGE <= gain < _NEEDS_NO_PROOF:
        return bool(gain < _WORTH_A_CHANGE)
    if found.turn[advised] > 0 >= found.turn[leader] and found.share[advised] > found.share[leader] + _SURE_WITHIN:
        return False
    free_changes = _FREE_CHANGES_PER_DOUBLING * np.log2(max(np.count_nonzero(ranking.advisable) / 2, 1))
    firmness = min((earlier.changes + 1) / (free_changes + 1), 1.0)
    # A band may lead only because it has not had its next few bursts yet.
    bursts_s = firmness * _FIRM_SIGMAS**2 * found.tau_s[[advised, leader]].max()
    proved = ranking.chance_of_beating(leader, advised) > ndtr(firmness * _FIRM_SIGMAS)
    return not (proved and gain * found.regime_s[leader] > bursts_s)


def _reason(ranker: Ranker, found: Estimate, ranking: Ranking, best: int | None, previous: int | None) -> str:
    if previous is None:
        return FIRST
    name, seeks_activity = ranker.bands[previous].name, ranker.goal == "busy"
    if found.turn[previous] > 0 and found.unknown[previous] < 0.5:
        return f"{name} has {'fallen quiet' if seeks_activity else 'turned busy'}"
    if best is None or not ranking.advisable[previous] or found.turn[previous] > 0:
        why = next((why for why, applies in ranking.left_out.items() if applies[previous]), UNKNOWN)
        return f"{name} is now {why}" if why in (UNKNOWN, ALWAYS_BUSY) else f"{name} is left out: {why}"
    if found.turn[best] < 0:
        return f"{ranker.bands[best].name} has {'become active' if seeks_activity else 'become free'}"
    if abs(found.share[best] - found.share[previous]) < 2 * ranker.pfa and not seeks_activity:
        return f"{ranker.bands[best].name} is as free as {name}, and better by its levels or its record"
    return f"{ranker.bands[best].name} has done better than {name}"


def _sure(best: int, found: Estimate, ranking: Ranking, ranker: Ranker) -> bool:
    """On flat priors, and with each band's bursts as slow as the other bands leave possible."""
    if found.regime_s[best] < _SURE_AFTER_S or found.sure_samples[best] < _SURE_SAMPLES:
        return False
    if (ranking.left_out[NOT_SEEN] & ~ranker.watch_only).any():
        return False
    samples = found.sure_samples + 2
    share = (found.share * found.sure_samples + 1) / samples
    offset, slope = ranker.cost_line(found, ranking.active)
    cost, variance = offset + slope * share, slope**2 * share * (1 - share) / samples
    beats = ndtr((cost[best] - cost - _SURE_WITHIN) / np.sqrt(variance + variance[best]))
    rivals = ~ranker.watch_only & (np.arange(len(cost)) != best)
    # However many rivals there are, none can do better than to be free, or active, all the time.
    least_cost = np.minimum(offset + slope * ranker.pfa, offset + slope)[rivals].min(initial=np.inf)
    leaves_room = ndtr((cost[best] - least_cost - _SURE_WITHIN) / np.sqrt(variance[best]))
    return bool(min(beats[rivals].sum(), leaves_room) < _SURE_DOUBT / 2)


def _tied(best: int, found: Estimate, ranking: Ranking) -> np.ndarray:
    """Their intervals overlap its own: for the share that they are ranked by, and for the busy share alone."""
    tied = ranking.advisable & (np.arange(len(found.share)) != best)
    known = np.maximum(1 - found.unknown, 1e-9)
    for share, samples in ((found.share, found.share_samples), (1 - found.idle / known, known * found.share_samples)):
        low, high = wilson(share.clip(0, 1), samples)
        tied &= (low <= high[best]) & (high >= low[best])
    return tied


def _overtaken(best: int, found: Estimate, ranker: Ranker) -> bool:
    record = -found.occupancy if ranker.goal == "busy" else found.occupancy
    return bool(np.any((found.turn > 0) & ~ranker.watch_only & (record < record[best])))
