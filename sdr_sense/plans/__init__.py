"""Band plans: channels under the numbers that users know them by."""

import os
import re
from pathlib import Path

from sdr_sense.errors import InputError, unknown_name
from sdr_sense.files import user_path
from sdr_sense.plans.meshtastic import meshtastic_plan, meshtastic_tables
from sdr_sense.plans.plan import Plan, SetRules, is_regional, read_yaml_plan
from sdr_sense.plans.user_file import read_plan_file

__all__ = ["Plan", "is_regional", "load_plan", "meshtastic_tables", "plan_names"]

_FOLDER = Path(__file__).parents[1] / "data" / "plans"


def plan_names() -> list[str]:
    """The built-in plans. Some also take a region, as in wifi-2g-us, or a preset, as in meshtastic-us-longslow."""
    regions = meshtastic_tables()["regions"]
    return sorted(path.stem for path in _FOLDER.glob("*.yaml")) + [f"meshtastic-{region}" for region in regions]


def load_plan(name: str | os.PathLike[str], width_hz: float | None = None) -> Plan:
    """A built-in plan, or a file. `width_hz` is the width of the channels for which the file gives none."""
    path = user_path(name)
    if path.is_file():
        return read_plan_file(path, width_hz)
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"there is no file {name}; check the name, or see `sdr-sense plans` for those built in")
    words = re.split(r"[-_: ]", path.name.lower())
    if words[0] == "meshtastic":
        return meshtastic_plan(words[1:])._replace(sets=SetRules(shared=True))
    if (built_in := _FOLDER / f"{'-'.join(words)}.yaml").is_file():
        return read_yaml_plan(built_in)
    if (built_in := _FOLDER / f"{'-'.join(words[:-1])}.yaml").is_file() and (plan := read_yaml_plan(built_in)).regions:
        return plan.in_region(words[-1])
    raise unknown_name("plan", str(name), plan_names())
