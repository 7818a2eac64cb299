"""Frequencies anywhere in a range, as for microphones. The air is sensed in cells, several to a channel."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from sdr_sense.assignment.air import Air, Carrier, carriers, cost_steps, distance_hz, stations, stretches
from sdr_sense.assignment.conflicts import CompatibleSet
from sdr_sense.assignment.gear import DEFAULT_PROFILE, MAX_FREQUENCIES, MAX_GROUPS, Group, profiles
from sdr_sense.assignment.needs import Assigned, Assignment, Needs
from sdr_sense.assignment.pooling import with_weak_stations
from sdr_sense.assignment.problem import Choice, Distances, Pool, Problem, Transmitter
from sdr_sense.bands import MAX_BANDS, Band, union
from sdr_sense.errors import InputError
from sdr_sense.units import format_hz, format_mhz, format_number

Ranges = Sequence[tuple[float, float]]

_CELLS_HZ = (25e3, 50e3, 100e3)  # the finest that the limit on bands allows
_MARGINS_HZ = (24e6, 12e6, 6e6, 3e6, 0.0)  # around the ranges, in a recording; the widest that the limit allows
_MOST_CANDIDATES = 200_000
_MOST_TRANSMITTERS = 60  # the strongest; the products of so many leave no room anyway
_DEFAULT_SPARES = 2


def _cell_numbers(ranges_hz: Ranges, cell_hz: float) -> np.ndarray:
    """Of the cells that cover the ranges. Cell k is centred on k * cell_hz."""
    spans = union([(round(low_hz / cell_hz), round(high_hz / cell_hz)) for low_hz, high_hz in ranges_hz])
    # One too many is enough to show that a range is over the limit.
    return np.concatenate([np.arange(first, min(last, first + MAX_BANDS) + 1) for first, last in spans])


class _Gear:
    """A group, with its profile's figures where it gives none."""

    def __init__(self, group: Group, name: str) -> None:
        gear_rules = profiles()[group.profile or DEFAULT_PROFILE].given() | group.given()
        self.name, self.ranges_hz, self.locked_hz = name, group.range, group.locked
        self.count = group.total - len(group.locked)
        default_spares = _DEFAULT_SPARES if self.count else 0
        self.spares = default_spares if group.spares is None else group.spares
        self.step_hz, self.width_hz, self.guard_hz = gear_rules["step"], gear_rules["width"], gear_rules["guard"]
        self.distances = Distances(gear_rules["spacing"], gear_rules["imd2"], gear_rules["imd3"])
        self.centers_hz = np.zeros(0)

    def tune(self, allowed_hz: Ranges, excluded_hz: Ranges) -> None:
        """List its candidates: on a grid from the foot of its own range, or on round frequencies if it has none."""
        grids = [np.zeros(0)]
        inside_hz = [(start_hz + self.width_hz / 2, end_hz - self.width_hz / 2) for start_hz, end_hz in allowed_hz]
        for low_hz, high_hz in self.ranges_hz or [(0.0, math.inf)]:
            for start_hz, end_hz in inside_hz or [(low_hz, high_hz)]:
                first = math.ceil((max(low_hz, start_hz) - low_hz) / self.step_hz - 1e-6)
                last = math.floor((min(high_hz, end_hz) - low_hz) / self.step_hz + 1e-6)
                if sum(map(len, grids)) + last - first > _MOST_CANDIDATES:
                    raise InputError(f"{self.name} has over {_MOST_CANDIDATES:,} frequencies; use a larger step")
                grids.append(low_hz + self.step_hz * np.arange(first, last + 1))
        centers_hz = np.unique(np.concatenate(grids).round())
        outside = distance_hz(centers_hz, np.reshape(union(excluded_hz), (-1, 2))) >= self.width_hz / 2
        self.centers_hz = centers_hz[outside]
        if not len(self.centers_hz):
            raise InputError(
                f"{self.name} can tune to no frequency with its whole {format_hz(self.width_hz)} in the ranges; "
                "check its range, step and --exclude"
            )


class Frequencies(Needs):
    """`ranges_hz` limits every group. A carrier `strong_db` over the noise is somebody's transmitter."""

    noun = "frequencies"

    def __init__(
        self, groups: Sequence[Group], ranges_hz: Ranges, excluded_hz: Ranges, strong_db: float, notes: Sequence[str]
    ) -> None:
        names = [group.name or group.profile or DEFAULT_PROFILE for group in groups]
        self.wanted = sum(group.total for group in groups)
        if len(groups) > MAX_GROUPS or not 0 < self.wanted <= MAX_FREQUENCIES:
            raise InputError(f"ask for 1 to {MAX_FREQUENCIES} frequencies, in at most {MAX_GROUPS} groups")
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise InputError(f"two groups are named '{twice}'; give each its own name")
        self._gear = [_Gear(group, name) for group, name in zip(groups, names, strict=True)]
        self._ranges_hz, self._excluded_hz, self._strong_db = union(ranges_hz), excluded_hz, strong_db
        self._numbered_only = not any(group.name for group in groups) and len(groups) == 1
        self._locked = [Transmitter(hz, gear.width_hz, gear.distances) for gear in self._gear for hz in gear.locked_hz]
        self._notes, self._clashes = notes, list(self._clashing_locks())
        self._carriers: list[Carrier] = []

    def _clashing_locks(self) -> Iterator[tuple[float, str]]:
        pools = [Pool.on_empty_air(0, np.sort(gear.locked_hz), gear.distances) for gear in self._gear]
        members = CompatibleSet(Problem(pools))
        for number, pool in enumerate(pools):
            for candidate, center_hz in enumerate(pool.centers_hz):
                if members.allows(Choice(number, candidate)):
                    members.add(Choice(number, candidate))
                else:
                    yield float(center_hz), "not compatible with the other locked frequencies"

    def bands(self, own_hz: Ranges, recorded: bool = False) -> list[Band]:
        wanted_hz = [(lock.center_hz - lock.width_hz, lock.center_hz + lock.width_hz) for lock in self._locked]
        for gear in self._gear:
            if not gear.count + gear.spares:
                continue
            if not (gear.ranges_hz or self._ranges_hz or own_hz):
                raise InputError("say where to look, with -f LOW:HIGH, --plan NAME or a range in the gear file")
            gear.tune(self._ranges_hz or ([] if gear.ranges_hz else union(own_hz)), self._excluded_hz)
            # What lies just outside a range can still be too near to a frequency inside it.
            clearance_hz = max(gear.guard_hz, gear.distances.spacing_hz) + max(gear.width_hz, 600e3)
            runs = np.split(gear.centers_hz, np.flatnonzero(np.diff(gear.centers_hz) > 2 * clearance_hz) + 1)
            wanted_hz += [(max(run[0] - clearance_hz, _CELLS_HZ[-1]), run[-1] + clearance_hz) for run in runs]
        for cell_hz in _CELLS_HZ:
            if len(essential := _cell_numbers(wanted_hz, cell_hz)) <= MAX_BANDS:
                break
        else:
            raise InputError(f"the ranges cover over {format_hz(MAX_BANDS * cell_hz)} in all; narrow them with -f")
        # Transmitters further out still make products, and quiet air there shows up a weak station.
        for margin_hz in _MARGINS_HZ if recorded else (0.0,):
            around_hz = [
                (max(low_hz - margin_hz, start_hz, cell_hz), min(high_hz + margin_hz, end_hz))
                for low_hz, high_hz in union(wanted_hz)
                for start_hz, end_hz in own_hz
            ]
            around_hz = [(low_hz, high_hz) for low_hz, high_hz in around_hz if low_hz < high_hz]
            if len(numbers := _cell_numbers(wanted_hz + around_hz, cell_hz)) <= MAX_BANDS:
                break
        centers_hz, self.essential = cell_hz * numbers, np.isin(numbers, essential)
        self._low_hz, self._cell_hz = centers_hz - cell_hz / 2, cell_hz
        self.bands_sharing_pfa = max(min(gear.width_hz for gear in self._gear) / cell_hz, 1)
        return [Band(format_mhz(hz), hz - cell_hz / 2, hz + cell_hz / 2) for hz in centers_hz.tolist()]

    def _cells(self, centers_hz: np.ndarray | float, width_hz: float) -> tuple[np.ndarray, np.ndarray]:
        """The first cell of each channel, and the one after its last."""
        first = self._low_hz.searchsorted(np.subtract(centers_hz, width_hz / 2 + self._cell_hz), "right")
        return first, self._low_hz.searchsorted(np.add(centers_hz, width_hz / 2))

    def bands_of(self, choice: Choice) -> slice:
        gear = self._gear[choice.pool]
        return slice(*self._cells(gear.centers_hz[choice.candidate], gear.width_hz))

    def pooled(self, air: Air) -> Air:
        return with_weak_stations(air)

    def problem(self, air: Air) -> Problem:
        self._carriers = carriers(air, self._carriers)
        return self._problem(air, [gear.distances for gear in self._gear], self._others())

    def _others(self) -> list[Carrier]:
        """Other people's transmitters. One that is on a locked frequency is the user's own."""
        strong = [carrier for carrier in self._carriers if carrier.snr_db >= self._strong_db]
        return [
            carrier
            for carrier in strong
            if all(abs(carrier.center_hz - lock.center_hz) > lock.width_hz / 2 for lock in self._locked)
        ][:_MOST_TRANSMITTERS]

    def _problem(self, air: Air, distances: Sequence[Distances], others: Sequence[Carrier]) -> Problem:
        narrow_hz = np.sort([[carrier.center_hz] * 2 for carrier in self._carriers], axis=0).reshape(-1, 2)
        not_clear_hz, stations_hz = stretches(air, ~air.clear), stations(air)
        cumulative_cost = np.r_[0, air.cost.cumsum()]
        pools = []
        for gear, own in zip(self._gear, distances, strict=True):
            limits = (not_clear_hz, gear.width_hz / 2), (stations_hz, gear.guard_hz), (narrow_hz, own.spacing_hz)
            room = np.min([distance_hz(gear.centers_hz, edges) / max(least, 1) for edges, least in limits], axis=0)
            first, end = self._cells(gear.centers_hz, gear.width_hz)
            cost = cost_steps((cumulative_cost[end] - cumulative_cost[first]) / (end - first), room >= 1)
            widths_hz = np.full(len(room), gear.width_hz)
            pools.append(Pool(gear.count, gear.spares, own, gear.centers_hz, widths_hz, cost, room))
        locked = [
            Transmitter(hz, gear.width_hz, own)
            for gear, own in zip(self._gear, distances, strict=True)
            for hz in gear.locked_hz
        ]
        # Nothing says what the others' receivers need, so they get the most that any of the user's does.
        theirs = Distances(*np.max(distances, axis=0))._replace(spacing_hz=0.0)
        return Problem(pools, locked + [Transmitter(carrier.center_hz, 0.0, theirs) for carrier in others])

    def describe(self, air: Air, problem: Problem, chosen: Sequence[Choice]) -> Assignment:
        assigned, spares, notes = [], [], list(self._notes)
        for number, gear in enumerate(self._gear):
            centers_hz = [float(gear.centers_hz[choice.candidate]) for choice in chosen if choice.pool == number]
            prefix = "" if self._numbered_only else f"{gear.name} "
            needed_hz, spare_hz = [*gear.locked_hz, *sorted(centers_hz[: gear.count])], sorted(centers_hz[gear.count :])
            assigned += [self._assigned(air, gear, f"{prefix}{k}", hz) for k, hz in enumerate(needed_hz, 1)]
            spares += [self._assigned(air, gear, f"{prefix}spare {k}", hz) for k, hz in enumerate(spare_hz, 1)]
            if len(centers_hz) < gear.count and len(self._gear) > 1:
                notes.append(f"{gear.name} lacks {gear.count - len(centers_hz)}.")
            elif gear.spares and len(centers_hz) == gear.count:
                notes.append(f"There is no room for a spare{f' for {gear.name}' if prefix else ''}.")
        clashes = [*self._clashes, *self._crowded_locks(air, problem)]
        notes[:0] = [f"{format_hz(center_hz)} is locked, but is {why}." for center_hz, why in clashes]
        others_hz = tuple(sorted(carrier.center_hz for carrier in self._others()))
        return Assignment(
            self.wanted,
            tuple(assigned),
            tuple(spares),
            transmitters_hz=others_hz,
            notes=tuple(notes),
            clashing_hz=tuple(sorted(dict(clashes))),
        )

    def _crowded_locks(self, air: Air, problem: Problem) -> Iterator[tuple[float, str]]:
        """The locked frequencies that are closer to something on the air than a new frequency may be."""
        others = problem.fixed[len(self._locked) :]
        for gear in self._gear:
            for center_hz in gear.locked_hz:
                alone = np.array([center_hz])
                if distance_hz(alone, stations(air))[0] < gear.guard_hz:
                    yield center_hz, f"on or within {format_hz(gear.guard_hz)} of a station"
                if not CompatibleSet(Problem([Pool.on_empty_air(0, alone, gear.distances)], others)).free(0).size:
                    yield center_hz, "too near to other people's transmitters or their products"

    def _assigned(self, air: Air, gear: _Gear, name: str, center_hz: float) -> Assigned:
        cells, locked = slice(*self._cells(center_hz, gear.width_hz)), center_hz in gear.locked_hz
        noise_db = 10 * np.log10(np.mean(10 ** (air.noise_db[cells] / 10)) * gear.width_hz / self._cell_hz)
        note = ""
        if air.heard[cells].any():
            note = "A signal is on it; is it yours?"
        elif not air.clear[cells].all():
            note = "It could not be checked."
        occupancy = air.occupancy[cells].max() if note else air.occupancy[cells].mean()
        return Assigned.measured(name, center_hz, gear.name, occupancy, noise_db, gear.width_hz, locked, note)

    def relaxations(self, air: Air) -> Iterator[tuple[str, Problem]]:
        distances, others = [gear.distances for gear in self._gear], self._others()
        if any(own.imd3_hz for own in distances):
            relaxed = [own._replace(imd3_hz=0.0) for own in distances]
            yield "--imd3 0, which risks three-tone products", self._problem(air, relaxed, others)
        if any(any(own[1:]) for own in distances):
            if others:
                level_db = math.floor(max(carrier.snr_db for carrier in others)) + 3
                how = f"--strong {level_db}, which ignores the products of other people's transmitters"
                yield how, self._problem(air, distances, [])
            digital = _Gear(Group(count=1, profile="digital"), "").distances
            yield "digital gear", self._problem(air, [digital] * len(distances), others)
        closest_hz = max(gear.width_hz for gear in self._gear) + 50e3
        if all(own.spacing_hz > closest_hz for own in distances):
            relaxed = [own._replace(spacing_hz=closest_hz) for own in distances]
            spacing = f"{format_number(closest_hz / 1e3)}k"
            yield f"--spacing {spacing}, if the gear allows it", self._problem(air, relaxed, others)

    def shortage(self, air: Air) -> str:
        inside = np.zeros(len(air.clear), bool)
        for gear in self._gear:
            inside |= distance_hz(air.centers_hz, np.column_stack([gear.centers_hz] * 2)) <= gear.step_hz / 2
        states = {"clear": air.clear, "in use": air.heard, "unknown": air.unknown, "not checked": ~air.seen}
        sizes_mhz = {state: np.sum(inside & cells) * self._cell_hz / 1e6 for state, cells in states.items()}
        parts = [f"{mhz:.1f} MHz {state}" for state, mhz in sizes_mhz.items() if mhz >= 0.05 or state == "clear"]
        return f"The ranges hold {', '.join(parts)}. A wider range would make room."
