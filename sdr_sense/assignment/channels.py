"""Channels from a plan, as for video pilots or Wi-Fi access points."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sdr_sense.assignment.air import Air, cost_steps
from sdr_sense.assignment.gear import MAX_FREQUENCIES, GearRules
from sdr_sense.assignment.needs import Assigned, Assignment, Needs
from sdr_sense.assignment.problem import Choice, Distances, Pool, Problem, Transmitter
from sdr_sense.assignment.rating import rating, with_best_spares
from sdr_sense.assignment.search import repair, solve, without_spares
from sdr_sense.bands import Band
from sdr_sense.errors import InputError, as_text
from sdr_sense.plans import Plan, is_regional
from sdr_sense.units import format_hz

_MOST_SHARED = 0.5  # the highest occupancy at which a channel that is meant to be shared is still offered
_MOST_RATED = 200  # channels
_MOST_TRANSMITTERS = 16
_TIED_DB = 1.0  # channels this near to the strongest may all hold a transmitter's peak
_POOR_RATING = 50
_REGION_HINT = (
    "These are allowed everywhere. Add your region to the plan's name, as in fpv-us, for more to choose from."
)
_DEFAULT_SPARES = 1
_SMALL_EFFORT = 0.25  # a plan has few candidates


class Channels(Needs):
    """`gear_rules` overrule the plans' own distances. A signal `strong_db` over the noise is somebody's transmitter."""

    noun = "channels"

    def __init__(
        self,
        plans: dict[str, Plan],
        bands: Sequence[Band],
        count: int,
        spares: int | None,
        gear_rules: GearRules,
        strong_db: float,
    ) -> None:
        if not 0 < count <= MAX_FREQUENCIES:
            raise InputError(f"ask for 1 to {MAX_FREQUENCIES} channels")
        self.wanted, self._spares = count, _DEFAULT_SPARES if spares is None else spares
        self.bands_sharing_pfa = count
        self._bands = sorted(bands, key=lambda band: band.center_hz)
        self._offered = np.array([not band.watch_only for band in self._bands], bool)
        if not self._offered.any():
            raise InputError("no channel of the plan is left to choose from; check -f and --exclude")
        rules = [plan.sets for plan in plans.values()]
        least = {name: max(getattr(rule, name) for rule in rules) for name in ("spacing", "imd2", "imd3")}
        self._distances = Distances(*(gear_rules.given().get(name, hz) for name, hz in least.items()))
        self._rated_within_hz = max(rule.rated_within for rule in rules)
        if self._rated_within_hz and len(self._bands) > _MOST_RATED:
            raise InputError(f"a plan whose sets are rated has at most {_MOST_RATED} channels; narrow it with -f")
        self._shared, self._strong_db = all(rule.shared for rule in rules), strong_db
        self._group = as_text("+".join(plans))
        self._notes = tuple(dict.fromkeys(plan.notice for plan in plans.values() if plan.notice))
        self._regional = np.array([is_regional(band) for band in self._bands])

    def bands(self, own_hz: Sequence[tuple[float, float]], recorded: bool = False) -> list[Band]:
        return [replace(band, watch_only=False) for band in self._bands]

    def bands_of(self, choice: Choice) -> slice:
        return slice(choice.candidate, choice.candidate + 1)

    def problem(self, air: Air) -> Problem:
        return self._problem(air, self._distances)

    def repair(self, problem: Problem, keep: Sequence[Choice], effort: float, seed: int | None) -> list[Choice]:
        """If the repair brings in a channel that some region bars, solve afresh, which may avoid it."""
        kept = repair(problem, keep, effort, seed)
        added = [choice.candidate for choice in kept if choice not in keep]
        if not self._regional[added].any():
            return kept
        return list(keep) if set(keep) <= set(kept) else self.solve(problem, keep, effort, seed)

    def _problem(self, air: Air, distances: Distances) -> Problem:
        usable = air.clear | (self._shared & air.seen & ~air.unknown & (air.busy_share < _MOST_SHARED))
        usable &= self._offered
        room, cost = np.where(usable, np.inf, 0), cost_steps(air.cost, usable)
        pool = Pool(self.wanted, self._spares, distances, air.centers_hz, air.high_hz - air.low_hz, cost, room)
        others = [Transmitter(hz, 0.0, distances) for hz in ([] if self._shared else self._others_hz(air))]
        return Problem([pool], others, self._rated_within_hz)

    def _others_hz(self, air: Air) -> list[float]:
        """Where channels overlap, a transmitter shows in several. It is put amid those that show its peak."""
        levels_db = np.where(air.heard, np.nan_to_num(air.snr_db), -np.inf)
        found_hz: list[float] = []
        while levels_db.max() >= self._strong_db and len(found_hz) < _MOST_TRANSMITTERS:
            peak = levels_db.argmax()
            tied = levels_db >= levels_db[peak] - _TIED_DB
            # Twice, since the first peak may be at one end of the tie, and not reach the other.
            for _ in range(2 if self._distances.spacing_hz else 0):
                near = np.flatnonzero(tied & (air.low_hz <= air.high_hz[peak]) & (air.high_hz >= air.low_hz[peak]))
                peak = near[np.abs(air.centers_hz[near] - air.centers_hz[near[[0, -1]]].mean()).argmin()]
            found_hz.append(float(air.centers_hz[peak]))
            its_own = (air.low_hz < air.high_hz[peak]) & (air.high_hz > air.low_hz[peak])
            if self._distances.spacing_hz:  # its skirts reach the channels that only touch its own
                its_own |= (air.low_hz == air.high_hz[peak]) | (air.high_hz == air.low_hz[peak])
            levels_db[its_own] = -np.inf
        return sorted(found_hz)

    def solve(self, problem: Problem, keep: Sequence[Choice], effort: float, seed: int | None) -> list[Choice]:
        """Channels that are allowed everywhere, if they are enough. Plans are small, so spares get what is left."""
        pool = replace(problem.pools[0], spares=0)
        everywhere = replace(pool, room=np.where(self._regional, 0, pool.room))
        for choices in [everywhere, pool] if self._regional.any() else [pool]:
            chosen = solve(replace(problem, pools=[choices]), keep, effort * _SMALL_EFFORT, seed)
            if len(chosen) == self.wanted:
                break
        problem = replace(problem, pools=[replace(choices, spares=self._spares)])
        if problem.rated_within_hz:
            return with_best_spares(problem, chosen)
        return repair(problem, chosen, effort, seed)

    def describe(self, air: Air, problem: Problem, chosen: Sequence[Choice]) -> Assignment:
        needed = without_spares(problem, chosen)
        assigned = tuple(self._assigned(air, choice.candidate) for choice in sorted(needed))
        spares = tuple(self._assigned(air, choice.candidate) for choice in sorted(set(chosen) - set(needed)))
        rated = rating(problem, [one.center_hz for one in assigned])
        notes = self._notes
        if rated is not None and rated < _POOR_RATING and not self._regional[[c.candidate for c in needed]].any():
            notes += (_REGION_HINT,) if self._regional.any() else ()
        others_hz = tuple(transmitter.center_hz for transmitter in problem.fixed)
        return Assignment(self.wanted, assigned, spares, False, rated and round(rated, 1), others_hz, notes)

    def _assigned(self, air: Air, number: int) -> Assigned:
        band = self._bands[number]
        note = " ".join(filter(None, ["" if air.clear[number] else "Others use it too.", band.note]))
        measured = air.occupancy[number], air.noise_db[number], band.width_hz
        return Assigned.measured(band.name, band.center_hz, self._group, *measured, False, note)

    def relaxations(self, air: Air) -> Iterator[tuple[str, Problem]]:
        if any(self._distances[1:]):
            yield "--imd2 0 --imd3 0, which risks products", self._problem(air, Distances(self._distances.spacing_hz))
        if self._distances.spacing_hz:
            how = f"--spacing 0, which keeps channels from overlapping but not {format_hz(self._distances[0])} apart"
            yield how, self._problem(air, self._distances._replace(spacing_hz=0.0))

    def shortage(self, air: Air) -> str:
        states = {"clear": air.clear, "in use": air.heard, "unknown": air.unknown, "not checked": ~air.seen}
        states = {state: bands & self._offered for state, bands in states.items()}
        parts = [f"{bands.sum()} {state}" for state, bands in states.items() if bands.any() or state == "clear"]
        return f"The plan has {self._offered.sum()} channels: {', '.join(parts)}."
