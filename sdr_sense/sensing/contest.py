"""Which bands may yet turn out best, and whether more looks would tell. This is Thompson sampling on the ranking."""

import numpy as np

from sdr_sense.sensing.occupancy import Estimate, ratio
from sdr_sense.sensing.ranking import NOT_SEEN, WATCH_ONLY, Ranking

_DRAWS = 48
_MOST_CONTENDERS = 256
_FEW_LOOKS, _MANY_LOOKS = 1.5, 8  # that found a band in its rarer state
_BEHIND = 0.05
_SETTLED_LOSS = 0.002  # an expected loss, as a share of the time, that is not worth more looks


def contest(
    ranking: Ranking, advised: int | None, current: int | None, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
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
    useful = wins @ _useful(ranking.estimate)[field]
    doubt = min(1.0, loss / _SETTLED_LOSS)
    if advised is not None and ranking.score[ranking.leader] > ranking.score[advised] + _BEHIND:
        chance[advised], doubt = max(chance[advised], 0.5), max(doubt, 0.5)  # it takes looks to unseat it
    if current is not None and ranking.tied(ranking.leader)[current] and ranking.error[current] > _BEHIND / 2:
        chance[current], doubt = max(chance[current], 0.3), max(doubt, 0.5)  # the user asked how it compares
    return chance, doubt * float(np.clip(2 * useful - 0.3, 0, 1))


def _useful(found: Estimate) -> np.ndarray:
    """What one more look at each band is worth: little, where spells outlast the time between looks."""
    exceptions = np.minimum(found.occupancy, 1 - found.occupancy) * found.looks
    shown = exceptions >= _FEW_LOOKS
    # One band's spells are hard to measure, so it is taken to be like the others until it has shown shorter ones.
    usual_s = np.median(found.spell_s[shown]) if shown.any() else 0.0
    spell_s = np.where(exceptions >= _MANY_LOOKS, np.minimum(found.spell_s, usual_s), usual_s)
    return ratio(found.gap_s, found.gap_s + spell_s, 1.0) ** 2
