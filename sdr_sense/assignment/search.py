"""The search: as many frequencies as were asked for, then spares, then the quietest, then the most margin.

It fills a set greedily, then drops a few and refills, again and again (a large-neighbourhood search). Its effort is
counted in work, not in seconds, so that a seed gives the same set on any machine.
"""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from sdr_sense.assignment.conflicts import CompatibleSet
from sdr_sense.assignment.problem import Choice, Problem
from sdr_sense.assignment.rating import best_rated, rating
from sdr_sense.assignment.rulers import rulers

_FULL_WORK = 11e6  # under two seconds
_POLISH_SHARE = 0.05  # of that, for making a complete set quieter, and again for each try at a wider margin
_RULERS = 600  # Golomb rulers that are generated at full effort,
_RULERS_TRIED = 0.03  # and the share of them that is built on
_MOST_DROPPED = 3
_STALE_MOVES = 25  # for each member; after so many with no gain, the set is begun again
_MARGINS = (1.25, 1.5, 2.0, 3.0, 4.0)  # the multiples of every distance that are tried


def solve(problem: Problem, keep: Sequence[Choice] = (), effort: float = 1.0, seed: int | None = 0) -> list[Choice]:
    """The best set found, starting from those of `keep` that are still valid. A pool's spares are its last."""
    if problem.rated_within_hz:
        return best_rated(problem)
    rng = np.random.default_rng(seed)
    best = _Search(problem, rng).run(keep, effort)
    # Half a step of cost for each frequency is within the scatter of equally quiet ones.
    least_quietness = _score(best).quietness - len(best.chosen) / 2
    for factor in _MARGINS if _is_complete(best) else ():
        wider = _Search(problem.with_margin(factor), rng).run(best.chosen, effort * _POLISH_SHARE)
        if not _is_complete(wider) or _score(wider).quietness < least_quietness:
            break
        best = wider
    return sorted(best.chosen, key=lambda choice: problem.pools[choice.pool].cost[choice.candidate])


def repair(problem: Problem, keep: Sequence[Choice], effort: float, seed: int | None = 0) -> list[Choice]:
    """Replace those of `keep` that are no longer valid. The others move only if the set is short without that."""
    search = _Search(problem, np.random.default_rng(seed))
    kept = search.starting_with(keep)
    if len(kept.chosen) == len(keep):
        return search.fill(kept).chosen
    if problem.rated_within_hz:
        return best_rated(problem)
    if _score(search.fill(kept)).needed == sum(pool.count for pool in problem.pools):
        return kept.chosen
    return search.run(kept.chosen, effort).chosen


def without_spares(problem: Problem, chosen: Sequence[Choice]) -> list[Choice]:
    by_pool = ([choice for choice in chosen if choice.pool == number] for number in range(len(problem.pools)))
    return [choice for pool, choices in zip(problem.pools, by_pool, strict=True) for choice in choices[: pool.count]]


def improves(problem: Problem, new: Sequence[Choice], old: Sequence[Choice]) -> bool:
    """Whether `new` is enough better to justify a change: larger, better rated, or quieter all round.

    An extra spare does not.
    """

    def merit(chosen: Sequence[Choice], handicap: int) -> tuple[int, float, float]:
        needed = [(problem.pools[pool], candidate) for pool, candidate in without_spares(problem, chosen)]
        rated = rating(problem, [pool.centers_hz[candidate] for pool, candidate in needed]) or 0.0
        cost = sum(pool.cost[candidate] + handicap for pool, candidate in needed)
        return len(needed), round(rated, 6), -cost

    return merit(new, handicap=1) > merit(old, handicap=0)


class _Score(NamedTuple):
    """In order of importance; more is better."""

    needed: int
    pools_with_a_spare: int
    size: int
    quietness: float


def _score(members: CompatibleSet) -> _Score:
    counts = list(zip(members.counts(), (pool.count for pool in members.pools), strict=True))
    cost = sum(members.pools[pool].cost[candidate] for pool, candidate in members.chosen)
    return _Score(sum(map(min, counts)), sum(held > asked for held, asked in counts), len(members.chosen), -cost)


def _is_complete(members: CompatibleSet) -> bool:
    return len(members.chosen) == sum(pool.count + pool.spares for pool in members.pools)


class _Search:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self._pools, self._rng = problem.pools, rng
        self._empty = CompatibleSet(problem)
        self._spent = 0

    def starting_with(self, choices: Sequence[Choice]) -> CompatibleSet:
        members = self._empty.copy()
        for choice in choices:
            pool = self._pools[choice.pool]
            if members.allows(choice) and members.counts()[choice.pool] < pool.count + pool.spares:
                members.add(choice)
        return members

    def run(self, keep: Sequence[Choice], effort: float) -> CompatibleSet:
        best = self.fill(self.starting_with(keep))
        if not best.chosen:  # nothing is free
            return best
        if not _is_complete(best):
            best = max([best, *self._packed(effort)], key=_score)
        current, stale, budget = best, 0, effort * _FULL_WORK
        while self._spent < budget:
            if _is_complete(best):
                if not _score(best).quietness:
                    break
                budget = min(budget, self._spent + effort * _POLISH_SHARE * _FULL_WORK)
            if stale > _STALE_MOVES * len(current.chosen):
                current, stale = self.fill(self._empty.copy()), 0
            moved = self._move(current)
            # Until the set is complete, a move to a noisier one may be the way to a larger one.
            judged_by = slice(None if _is_complete(current) else -1)
            gain, held = _score(moved)[judged_by], _score(current)[judged_by]
            stale = 0 if gain > held else stale + 1
            current = moved if gain >= held else current
            best = max(best, current, key=_score)
        return best

    def _packed(self, effort: float) -> list[CompatibleSet]:
        """Sets that aim only to be large: from the bottom up, from the top down, and on the best of many rulers."""
        packed = [self.fill(self._empty.copy(), end) for end in (0, -1)]
        number = int(np.argmax([pool.count if pool.distances.imd3_hz else 0 for pool in self._pools]))
        pool, free = self._pools[number], self._empty.free(number)
        found = list(islice(rulers(pool.centers_hz[free], pool.distances, self._rng), round(effort * _RULERS)))
        for marks in sorted(found, key=len, reverse=True)[: round(len(found) * _RULERS_TRIED)]:
            if self._spent < effort * _FULL_WORK / 2:
                packed.append(self.fill(self.starting_with([Choice(number, int(place)) for place in free[marks]])))
        return packed

    def _move(self, members: CompatibleSet) -> CompatibleSet:
        moved = members.copy()
        places = self._rng.permutation(len(members.chosen))[: self._rng.integers(_MOST_DROPPED) + 1]
        dropped = [members.chosen[place] for place in places]
        for choice in dropped:
            moved.remove(choice)
        return self.fill(moved, avoided=dropped)

    def fill(self, members: CompatibleSet, end: int | None = None, avoided: Sequence[Choice] = ()) -> CompatibleSet:
        """Add until nothing more is wanted or fits: the quietest, or with `end` 0 the lowest and -1 the highest."""
        while (number := self._neediest(members)) is not None:
            free = members.free(number)
            untried = free
            for choice in avoided:
                if choice.pool == number:
                    untried = untried[untried != choice.candidate]
            free = untried if len(untried) else free
            if end is None:
                cost = self._pools[number].cost[free]
                free = free[cost == cost.min()]
            # Most products of a frequency at either end fall outside the range, where they do no harm.
            which_end = -self._rng.integers(2) if end is None else end
            members.add(Choice(number, int(free[which_end])))
        self._spent += members.work
        return members

    def _neediest(self, members: CompatibleSet) -> int | None:
        """The pool with the least room for each frequency that it still lacks. Spares come last, to each in turn."""
        priorities = []
        for number, (pool, count) in enumerate(zip(self._pools, members.counts(), strict=True)):
            lacking = pool.count + pool.spares - count
            room = len(members.free(number)) if lacking else 0
            if room:
                spares_held = max(count - pool.count, -1)  # -1 while it still needs frequencies
                # Gear that minds products goes first, since every other transmitter adds to them.
                ignores_products = not any(pool.distances[1:])
                priorities.append((spares_held, ignores_products, room / lacking, number))
        return min(priorities)[-1] if priorities else None
