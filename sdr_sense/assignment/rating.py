"""Sets of a plan's channels, where products cannot all be avoided and are rated instead, as for video.

    rating = 100 - sum of (limit - d)² / 5n

The sum is over each 2a - b that falls d < limit from the nearest of the n channels, in MHz. With a limit of 35 MHz
this is the rating of IMD Tabler, which video pilots know. All sets are built side by side, a channel at a time.
"""

from itertools import combinations, permutations

import numpy as np

from sdr_sense.assignment.conflicts import CompatibleSet
from sdr_sense.assignment.problem import Choice, Problem
from sdr_sense.errors import InputError

_LARGEST_SET = 16
_MOST_CELLS = 4_000_000  # partial sets times candidates; beyond it only the best are carried on


def _penalty(sets_hz: np.ndarray, limit_hz: float) -> np.ndarray:
    """The sum above, for each of (sets, channels)."""
    columns = np.ascontiguousarray(sets_hz.T)
    total = np.zeros(len(sets_hz))
    for a, b in permutations(columns, 2):
        nearest_hz = np.abs(2 * a - b - columns).min(axis=0)
        total += (np.maximum(limit_hz - nearest_hz, 0) / 1e6) ** 2
    return total


def rating(problem: Problem, centers_hz: list[float]) -> float | None:
    """Of these frequencies together with the fixed ones, if the problem is one that is rated."""
    if not (problem.rated_within_hz and centers_hz):
        return None
    everyone_hz = [*centers_hz, *(transmitter.center_hz for transmitter in problem.fixed)]
    return float(100 - _penalty(np.array([everyone_hz]), problem.rated_within_hz)[0] / (5 * len(everyone_hz)))


def _with_fixed_hz(problem: Problem, sets: np.ndarray) -> np.ndarray:
    fixed_hz = [transmitter.center_hz for transmitter in problem.fixed]
    return np.hstack([np.broadcast_to(fixed_hz, (len(sets), len(fixed_hz))), problem.pools[0].centers_hz[sets]])


def _ranked(problem: Problem, sets: np.ndarray) -> np.ndarray:
    """Rows of candidates, by their rating, then the quietest, then the most widely spaced."""
    (pool,) = problem.pools
    narrowest_hz = np.diff(np.sort(pool.centers_hz[sets])).min(axis=1, initial=np.inf)
    penalty = _penalty(_with_fixed_hz(problem, sets), problem.rated_within_hz).round(6)
    return sets[np.lexsort((-narrowest_hz, pool.cost[sets].sum(axis=1), penalty))]


def best_rated(problem: Problem) -> list[Choice]:
    """The best of the largest sets. Spares are added after, so they cost it nothing."""
    (pool,) = problem.pools
    free = CompatibleSet(problem).free(0)
    follows = _may_follow(problem, free)
    chain = np.ones(len(pool.centers_hz), int)  # the most channels that the spacing allows, from each one up
    for candidate in free[::-1]:
        chain[candidate] += chain[follows[candidate]].max(initial=0)
    largest = min(pool.count, chain[free].max(initial=0))
    if largest > _LARGEST_SET:
        raise InputError(f"a set that is rated by its products has at most {_LARGEST_SET} channels; ask for fewer")
    for size in range(largest, 0, -1):
        sets = free[chain[free] >= size, None]
        for left in range(size - 1, 0, -1):
            max_sets = _MOST_CELLS // len(chain)
            if len(sets) > max_sets:
                sets = _ranked(problem, sets)[:max_sets]
            rows, added = np.nonzero(follows[sets].all(axis=1) & (chain >= left))
            sets = np.column_stack([sets[rows], added])
            sets = sets[_last_keeps_clear(_with_fixed_hz(problem, sets), *pool.distances[1:])]
        if len(sets):
            return with_best_spares(problem, [Choice(0, int(number)) for number in _ranked(problem, sets)[0]])
    return []


def with_best_spares(problem: Problem, chosen: list[Choice]) -> list[Choice]:
    (pool,), members = problem.pools, CompatibleSet(problem)
    for choice in chosen:
        members.add(choice)
    while len(members.chosen) < pool.count + pool.spares and len(free := members.free(0)):
        sets = np.array([[*(choice.candidate for choice in members.chosen), candidate] for candidate in free])
        members.add(Choice(0, int(_ranked(problem, sets)[0, -1])))
    return members.chosen


def _may_follow(problem: Problem, free: np.ndarray) -> np.ndarray:
    """(candidates, candidates): the second is free, above the first, and compatible with it."""
    size = len(problem.pools[0].centers_hz)
    follows, empty = np.zeros((size, size), bool), CompatibleSet(problem)
    for candidate in free:
        members = empty.copy()
        members.add(Choice(0, int(candidate)))
        follows[candidate, members.free(0)] = True
    return np.triu(follows)


def _last_keeps_clear(sets_hz: np.ndarray, imd2_hz: float, imd3_hz: float) -> np.ndarray:
    """Whether each set's last channel keeps the product distances with every two and three of the others."""
    *others, x = sets_hz.T
    clear = np.ones(len(x), bool)
    for a, b in combinations(others, 2) if imd2_hz or imd3_hz else ():
        clear &= np.abs([2 * x - a - b, 2 * a - x - b, 2 * b - x - a]).min(axis=0) >= max(imd2_hz, imd3_hz)
    for a, b, c in combinations(others, 3) if imd3_hz else ():
        clear &= np.abs([x + a - b - c, x + b - a - c, x + c - a - b]).min(axis=0) >= imd3_hz
    return clear
