"""What a user asks for, and the answer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from sdr_sense.assignment.air import Air
from sdr_sense.assignment.problem import Choice, Problem
from sdr_sense.assignment.search import repair, solve, without_spares
from sdr_sense.bands import Band

NO_LICENCE = "A free frequency is not a licence. Check what you may use where you are."
_TRIAL_EFFORT = 0.08


class Assigned(NamedTuple):
    """One frequency to dial in. None means not measured."""

    name: str
    center_hz: float
    group: str
    occupancy: float | None
    noise_db: float | None  # dBFS, in its whole width
    width_hz: float
    locked: bool = False
    note: str = ""

    @classmethod
    def measured(cls, name: str, center_hz: float, group: str, occupancy: float, noise_db: float, *rest: Any) -> Self:
        """From figures that are NaN where they were not measured."""
        share, level_db = (None if math.isnan(value) else float(value) for value in (occupancy, noise_db))
        return cls(name, center_hz, group, share and round(share, 5), level_db and round(level_db, 2), *rest)


class Assignment(NamedTuple):
    wanted: int
    assigned: tuple[Assigned, ...] = ()
    spares: tuple[Assigned, ...] = ()  # compatible with the assigned, and with each other
    sure: bool = False
    rating: float | None = None  # for a plan whose sets are rated by their products
    transmitters_hz: tuple[float, ...] = ()  # other people's, whose products were counted
    notes: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()  # what would make room, if it is short
    clashing_hz: tuple[float, ...] = ()  # locked frequencies that break a rule

    @property
    def complete(self) -> bool:
        return len(self.assigned) == self.wanted


class Needs(ABC):
    """Says which bands to sense, turns what they show into a problem, and puts names to the solver's choices."""

    wanted: int
    noun: str  # for what is handed out
    bands_sharing_pfa: float  # the false-alarm rate is divided among a frequency's cells, or a set's channels
    essential: np.ndarray | slice = slice(None)  # the bands that are not just a margin

    @abstractmethod
    def bands(self, own_hz: Sequence[tuple[float, float]], recorded: bool = False) -> list[Band]:
        """Called once, first. `own_hz` are the source's own ranges, for where the user named none.

        In a `recorded` source, extra bands take no looks from the others.
        """

    def pooled(self, air: Air) -> Air:
        """Adds the signals that show only when several bands are pooled."""
        return air

    @abstractmethod
    def problem(self, air: Air) -> Problem:
        """Candidates keep their numbers from one call to the next."""

    @abstractmethod
    def bands_of(self, choice: Choice) -> slice:
        """The bands whose evidence counts for it."""

    @abstractmethod
    def describe(self, air: Air, problem: Problem, chosen: Sequence[Choice]) -> Assignment: ...

    @abstractmethod
    def relaxations(self, air: Air) -> Iterator[tuple[str, Problem]]:
        """Changes that might make room: how to ask for each, and the problem that it leaves."""

    @abstractmethod
    def shortage(self, air: Air) -> str:
        """A sentence that says how much of the spectrum is clear, in use or unknown."""

    def solve(self, problem: Problem, keep: Sequence[Choice], effort: float, seed: int | None) -> list[Choice]:
        return solve(problem, keep, effort, seed)

    def repair(self, problem: Problem, keep: Sequence[Choice], effort: float, seed: int | None) -> list[Choice]:
        return repair(problem, keep, effort, seed)

    def remedies(self, air: Air, result: Assignment, seed: int | None) -> tuple[str, ...]:
        """Each change is tried, so that only those which help are offered."""
        lines = [self.shortage(air)]
        for how, problem in self.relaxations(air):
            found = len(without_spares(problem, self.solve(problem, (), _TRIAL_EFFORT, seed)))
            fit = found + sum(one.locked for one in result.assigned)
            if fit > len(result.assigned):
                lines.append(f"With {how}, {f'all {fit}' if fit == self.wanted else fit} would fit.")
        return tuple(lines)
