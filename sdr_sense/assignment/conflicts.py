"""A set of compatible transmitters, and the candidates that could still join it.

A new frequency must neither sit on a product nor make one that hits another. Both are the same few inequalities,
in which each receiver asks for its own distance:

    |a - b|         >= the spacing of a and of b, and half their widths together
    |2a - b - c|    >= imd2 of b and of c, on which 2a - c and 2a - b fall; and imd3 of a, on which b + c - a falls
    |a + b - c - d| >= imd3 of all four, since each is hit by a product of the other three

Each candidate has a count of the inequalities that it would break, so a transmitter comes or goes in O(n²).
"""

import copy
from functools import lru_cache
from typing import Self

import numpy as np

from sdr_sense.assignment.problem import Choice, Distances, Pool, Problem, Transmitter

_CALL_WORK = 600  # numpy's overhead for one update takes as long as this many zones


@lru_cache(256)
def _pairs(count: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(count, 1)


def _zones(new: Transmitter, others: np.ndarray, own: Distances) -> tuple[np.ndarray, np.ndarray]:
    """The middles and half-widths of the zones that `new`, with the `others`, bars to gear with the `own` distances.

    `others` is (transmitters, 3): the frequency, imd2 and imd3.
    """
    x, (_, x_imd2, x_imd3) = new.center_hz, new.distances
    a, a_imd2, a_imd3 = others.T
    middles = [2 * x - a, 2 * a - x, (x + a) / 2]
    halves = [
        np.maximum(a_imd2, max(own.imd2_hz, x_imd3)),
        np.maximum(a_imd3, max(own.imd2_hz, x_imd2)),
        np.maximum(a_imd2, max(own.imd3_hz, x_imd2)) / 2,
    ]
    imd3 = np.maximum(a_imd3, max(own.imd3_hz, x_imd3))
    if imd3.any():
        first, second = _pairs(len(a))
        b, c = a[first], a[second]
        middles += [b + c - x, x + b - c, x + c - b]
        halves += [np.maximum(imd3[first], imd3[second])] * 3
    return np.concatenate(middles), np.concatenate(halves)


def _violations(pool: Pool, new: Transmitter, middles: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """For each candidate, how many of the zones it lies in, and one more if it is too near to `new` itself."""
    centers_hz, size = pool.centers_hz, len(pool.centers_hz) + 1
    starts = centers_hz.searchsorted(middles - halves, "right")
    stops = np.maximum(centers_hz.searchsorted(middles + halves), starts)
    counts = (np.bincount(starts, minlength=size) - np.bincount(stops, minlength=size)).cumsum()[:-1]
    # 2a - b is as far from a as b is, so the spacing is never less than a product's distance.
    spacing_hz = max(*pool.distances, *new.distances, 1.0)
    return counts + (np.abs(centers_hz - new.center_hz) < np.maximum((pool.widths_hz + new.width_hz) / 2, spacing_hz))


class CompatibleSet:
    def __init__(self, problem: Problem) -> None:
        self.pools = problem.pools
        self.chosen: list[Choice] = []
        self.work = 0  # done on it so far, in zones: a measure of time that is the same on every machine
        self._fixed = len(problem.fixed)
        self._members = np.zeros((0, 3))  # the fixed, then the chosen
        self._violations = [(pool.room < 1).astype(int) for pool in self.pools]
        for transmitter in problem.fixed:
            self._enter(transmitter)

    def copy(self) -> Self:
        twin = copy.copy(self)  # arrays are replaced, never changed, so they can be shared
        twin.chosen, twin.work = list(self.chosen), 0
        return twin

    def allows(self, choice: Choice) -> bool:
        return not self._violations[choice.pool][choice.candidate]

    def free(self, pool: int) -> np.ndarray:
        """The numbers of the candidates that could join."""
        return np.flatnonzero(self._violations[pool] == 0)

    def counts(self) -> list[int]:
        """How many have been chosen from each pool."""
        return np.bincount([choice.pool for choice in self.chosen], minlength=len(self.pools)).tolist()

    def add(self, choice: Choice) -> None:
        self._enter(self.pools[choice.pool].transmitter(choice.candidate))
        self.chosen.append(choice)

    def remove(self, choice: Choice) -> None:
        self._members = np.delete(self._members, self._fixed + self.chosen.index(choice), axis=0)
        self.chosen.remove(choice)
        self._count(self.pools[choice.pool].transmitter(choice.candidate), -1)

    def _enter(self, transmitter: Transmitter) -> None:
        self._count(transmitter, 1)
        self._members = np.concatenate([self._members, [(transmitter.center_hz, *transmitter.distances[1:])]])

    def _count(self, transmitter: Transmitter, sign: int) -> None:
        updated = []
        for pool, violations in zip(self.pools, self._violations, strict=True):
            middles, halves = _zones(transmitter, self._members, pool.distances)
            updated.append(violations + sign * _violations(pool, transmitter, middles, halves))
            self.work += _CALL_WORK + len(middles) + len(violations) // 8
        self._violations = updated
