"""`assign` for Python programs: it checks the request, opens the radios, and runs an `Assigner` to its end.

Frequencies and distances are in Hz.
"""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from sdr_sense.assignment.gear import GearRules, Group
from sdr_sense.assignment.needs import Assignment
from sdr_sense.assignment.request import STRONG_DB, Range, make_needs
from sdr_sense.errors import InputError
from sdr_sense.radios import Radio, open_radio
from sdr_sense.sensing.assigner import Assigner


def assign(
    radios: Sequence[Radio | str],
    count: int | None = None,
    *,
    ranges: Sequence[Range] = (),
    plan: str | os.PathLike[str] | Sequence[str] = (),
    gear: str | os.PathLike[str] | Sequence[Group] | None = None,
    profile: str | None = None,
    spares: int | None = None,
    exclude: Sequence[Range] = (),
    strong_db: float = STRONG_DB,
    step_hz: float | None = None,
    width_hz: float | None = None,
    spacing_hz: float | None = None,
    imd2_hz: float | None = None,
    imd3_hz: float | None = None,
    guard_hz: float | None = None,
    **options: Any,
) -> Assignment:
    """Sense, and return a set of compatible frequencies. `options` are a `Sensor`'s, such as `duration_s`."""
    if isinstance(radios, Radio | str) or not radios:
        raise InputError("give a list of one or more radios, as in assign(['sim'], 4, ranges=['470M:480M'])")
    gear_rules_hz = zip(
        GearRules.model_fields, (step_hz, width_hz, spacing_hz, imd2_hz, imd3_hz, guard_hz), strict=True
    )
    gear_rules = GearRules.check({name: f"{hz}Hz" for name, hz in gear_rules_hz if hz is not None})
    needs = make_needs(
        count,
        ranges=[ranges] if isinstance(ranges, str) else ranges,
        plans=[os.fspath(plan)] if isinstance(plan, str | os.PathLike) else plan,
        gear=gear,
        profile=profile,
        spares=spares,
        exclude=[exclude] if isinstance(exclude, str) else exclude,
        strong_db=strong_db,
        gear_rules=gear_rules,
    )
    with ExitStack() as stack:
        seed = options.get("seed")
        opened = [stack.enter_context(open_radio(r, seed=seed)) if isinstance(r, str) else r for r in radios]
        assigner = stack.enter_context(Assigner(opened, needs, **options))
        for _ in assigner.steps():
            pass
        return assigner.status().assignment
