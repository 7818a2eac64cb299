"""Which bands may yet turn out best, and whether more looks would tell. This is Thompson sampling on the ranking."""

import numpy as np

from sdr_sense.sensing.occupancy import ratio
from sdr_sense.sensing.ranking import NOT_SEEN, WATCH_ONLY, Ranking

_DRAWS = 48
_MOST_CONTENDERS = 256
_BEHIND = 0.05
_SETTLED_LOSS = 0.002  # an expected loss, as a share of the time, that is not worth more looks


def contest(ranking: Ranking, advised: int | None, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Each band's chance of being the best, (bands,), and the doubt about the leader, from 0 to 1."""
    chance = np.zeros(len(ranking.score))
    if ranking.leader is None or ranking.left_out[NOT_SEEN].any():
        return chance + 1 / len(chance), 1.0
    field = np.argsort(-ranking.high)[:_MOST_CONTENDERS]
    field = np.union1d(field[~ranking.left_out[WATCH_ONLY][field]], [ranking.leader])
    draws = ranking.score[field] + ranking.error[field] * rng.standard_normal((_DRAWS, len(field)))
    wins = np.bincount(draws.argmax(axis=1), minlength=len(field)) / _DRAWS
    chance[field] = wins
    loss = (draws.max(axis=1) - draws[:, field == ranking.leader][:, 0]).mean()
    # Where bursts outlast the time between looks, looking more often shows nothing new.
    useful = wins @ ratio(ranking.estimate.worth[field], ranking.estimate.looks[field], 1.0)
    doubt = min(1.0, loss / _SETTLED_LOSS)
    if advised is not None and ranking.score[ranking.leader] > ranking.score[advised] + _BEHIND:
        chance[advised], doubt = max(chance[advised], 0.5), max(doubt, 0.5)  # it takes looks to unseat it
    return chance, doubt * float(np.clip(3 * useful - 0.75, 0, 1))
