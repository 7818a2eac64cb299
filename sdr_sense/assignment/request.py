"""From what a user types, on the command line or in Python, to the needs that it stands for."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sdr_sense.assignment.channels import Channels
from sdr_sense.assignment.frequencies import Frequencies
from sdr_sense.assignment.gear import DEFAULT_PROFILE, GearRules, Group, edges_hz, profile_name
from sdr_sense.assignment.gear_file import read_gear
from sdr_sense.assignment.needs import Needs
from sdr_sense.bands import Band, distinct, union
from sdr_sense.errors import InputError
from sdr_sense.plans import Plan, load_plan, plan_names

STRONG_DB = 15.0
Range = str | tuple[float, float]


def _neighbours(plans: dict[str, Plan], offered: Sequence[Band]) -> list[Band]:
    """The channels that may not be handed out, but on which a transmitter must still be kept away from."""
    bands: list[Band] = []
    for name, plan in plans.items():
        if plan.sets.shared or not (plan.sets.spacing or plan.sets.imd2 or plan.sets.imd3 or plan.sets.rated_within):
            continue
        whole = name.rpartition("-")[0]
        bands += (load_plan(whole) if plan.region and whole in plan_names() else plan).bands
    taken = {(band.low_hz, band.high_hz) for band in offered}
    return [band for band in distinct(bands) if (band.low_hz, band.high_hz) not in taken]


def make_needs(
    count: int | None = None,
    *,
    ranges: Sequence[Range] = (),
    plans: Sequence[str] = (),
    gear: str | os.PathLike[str] | Sequence[Group] | None = None,
    profile: str | None = None,
    spares: int | None = None,
    exclude: Sequence[Range] = (),
    strong_db: float = STRONG_DB,
    gear_rules: GearRules | None = None,
) -> Needs:
    """`count` of a plan's channels; or else frequencies, inside the ranges and the plans' channels.

    `spares` and `gear_rules` overrule those of every group, and `profile` is for the groups that name none.
    """
    if (count is None) == (gear is None):
        raise InputError("say how many frequencies you need, either with -n N or with --gear FILE")
    gear_rules = gear_rules or GearRules()
    ranges_hz, excluded_hz = ([edges_hz(one) for one in several] for several in (ranges, exclude))
    loaded = {Path(name).stem: load_plan(name, gear_rules.width) for name in plans}
    bands = distinct([band for plan in loaded.values() for band in plan.bands])
    if count is not None and plans and profile is None:
        bands = [band for band in bands if not any(band.overlaps(*edges) for edges in excluded_hz)]
        inside_hz = union(ranges_hz)
        bands = [
            b for b in bands if not inside_hz or any(low <= b.low_hz and b.high_hz <= high for low, high in inside_hz)
        ]
        watched = [replace(band, watch_only=True) for band in _neighbours(loaded, bands)]
        return Channels(loaded, [*bands, *watched], count, spares, gear_rules, strong_db)

    if gear is None:
        groups = [Group.check({"count": count})]
    else:
        groups = read_gear(Path(gear)) if isinstance(gear, str | os.PathLike) else list(gear)
    overruled = gear_rules.given() | ({} if spares is None else {"spares": spares})
    default_profile = profile_name(profile or DEFAULT_PROFILE)
    groups = [group.model_copy(update=overruled | {"profile": group.profile or default_profile}) for group in groups]
    notes = list(dict.fromkeys(plan.notice for plan in loaded.values() if plan.notice))
    if plans:  # a channel must lie wholly inside what the plans allow
        allowed_hz = union([(band.low_hz, band.high_hz) for band in bands if not band.watch_only])
        ends_hz = [0.0, *(edge_hz for edges in allowed_hz for edge_hz in edges), float("inf")]
        excluded_hz += zip(ends_hz[::2], ends_hz[1::2], strict=True)
        ranges_hz = ranges_hz or allowed_hz
    return Frequencies(groups, ranges_hz, excluded_hz, strong_db, notes)
