"""What the solver is given: pools of frequencies to pick from, and the transmitters that are there already."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np


class Distances(NamedTuple):
    """The least that a receiver needs between its own frequency and..."""

    spacing_hz: float = 0.0  # another carrier
    imd2_hz: float = 0.0  # any two-tone product, 2a - b
    imd3_hz: float = 0.0  # any three-tone product, a + b - c

    def times(self, factor: float) -> "Distances":
        return Distances(*(factor * distance_hz for distance_hz in self))


class Transmitter(NamedTuple):
    center_hz: float
    width_hz: float
    distances: Distances


@dataclass(frozen=True, eq=False)
class Pool:
    """The frequencies that one group of gear may be given. Arrays are (candidates,), and rise in frequency."""

    count: int
    spares: int
    distances: Distances
    centers_hz: np.ndarray
    widths_hz: np.ndarray
    cost: np.ndarray  # whole numbers, from 0 for the quietest
    room: np.ndarray  # the distance from anything heard, over the least distance that is allowed

    @classmethod
    def on_empty_air(cls, count: int, centers_hz: np.ndarray, distances: Distances, spares: int = 0) -> Self:
        zeros = np.zeros(len(centers_hz))
        return cls(count, spares, distances, centers_hz, zeros, zeros, zeros + np.inf)

    def transmitter(self, candidate: int) -> Transmitter:
        return Transmitter(float(self.centers_hz[candidate]), float(self.widths_hz[candidate]), self.distances)


class Choice(NamedTuple):
    pool: int
    candidate: int


@dataclass(frozen=True)
class Problem:
    """Clashes among the fixed transmitters alone are ignored, since the solver cannot mend them."""

    pools: Sequence[Pool]
    fixed: Sequence[Transmitter] = ()  # locked frequencies, and other people's
    rated_within_hz: float = 0.0  # if given, the set whose products 2a - b intrude least on this distance wins

    def with_margin(self, factor: float) -> Self:
        """Every distance this many times as great. Candidates keep their numbers."""
        pools = [replace(pool, distances=pool.distances.times(factor), room=pool.room / factor) for pool in self.pools]
        return replace(self, pools=pools)
