"""Gear: groups of transmitters, each with its tuning range and the distances that it needs."""

import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sdr_sense.bands import parse_range
from sdr_sense.documents import Document, Hertz, read_yaml
from sdr_sense.errors import InputError, as_text, unknown_name
from sdr_sense.units import parse_hz

MAX_FREQUENCIES = 200
MAX_GROUPS = 24
DEFAULT_PROFILE = "analogue"
_SPELLINGS = {"analog": "analogue", "iem": "in-ear", "inear": "in-ear"}
MOST_MHZ = 8000  # a bare frequency below this is in megahertz
_MOST_HZ = 1e9  # of any distance

Distance = Annotated[Hertz, Field(le=_MOST_HZ)]


class GearRules(Document):
    """The spacing rules for one kind of gear, in Hz. A rule that is None comes from a profile or a plan."""

    step: Distance | None = Field(default=None, ge=1)  # of the tuning grid
    width: Distance | None = Field(default=None, gt=0)  # of a channel, all of which must be clear
    spacing: Distance | None = None  # the least distance from another carrier,
    imd2: Distance | None = None  # from any 2a - b,
    imd3: Distance | None = None  # from any a + b - c,
    guard: Distance | None = None  # and from the edge of a station

    def given(self) -> dict[str, float]:
        return {name: value for name in GearRules.model_fields if (value := getattr(self, name)) is not None}


@cache
def profiles() -> dict[str, GearRules]:
    content = read_yaml(Path(__file__).parents[1] / "data" / "gear.yaml")
    return {name: GearRules.check(gear_rules) for name, gear_rules in content.items()}


def profile_name(text: Any) -> str:
    name = "-".join(str(text).lower().replace("_", " ").split())
    if (name := _SPELLINGS.get(name, name)) not in profiles():
        raise unknown_name("profile", str(text), profiles())
    return name


def _items(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    if re.search(r"(?<![\d.])\d{1,4},\d", str(value)):
        raise InputError(f"the comma in '{value}' is ambiguous; write decimals with a point, and a list as [a, b]")
    return str(value).split(",")


def _frequency_hz(value: Any) -> float:
    text = str(value).strip()
    is_megahertz = re.fullmatch(r"\d+(\.\d*)?", text) and float(text) < MOST_MHZ
    return parse_hz(f"{text}M" if is_megahertz else value)


def _edges(value: Any) -> list[Any]:
    """Of `470-475`, `470M:475M` or a pair."""
    return list(value) if isinstance(value, list | tuple) else re.split(r"(?i)[:–-]|to", str(value))


def edges_hz(value: Any) -> tuple[float, float]:
    """Read `LOW:HIGH`, or a pair."""
    text = ":".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    if text.count(":") == 2:
        raise InputError(f"'{text}' has a step; give the range as LOW:HIGH, and the tuning grid with --step")
    return parse_range(text)


def _ranges(value: Any) -> list[tuple[float, float]]:
    ranges = [_edges(item) for item in _items(value)]
    if [len(edges) for edges in ranges] == [1, 1] and not isinstance(value, str):
        ranges = [ranges[0] + ranges[1]]
    return [edges_hz([f"{_frequency_hz(e)}Hz" for e in edges] if len(edges) == 2 else edges) for edges in ranges]


class Group(GearRules):
    """Transmitters of one kind. `count` includes those that are `locked`."""

    name: Annotated[str, AfterValidator(lambda name: as_text(" ".join(name.split())))] = Field(
        default="", max_length=80
    )
    count: int | None = Field(default=None, ge=0, le=MAX_FREQUENCIES)
    spares: int | None = Field(default=None, ge=0, le=MAX_FREQUENCIES)
    profile: Annotated[str, BeforeValidator(profile_name)] | None = None
    range: Annotated[list[tuple[float, float]], BeforeValidator(_ranges)] = Field(default=[], max_length=100)
    locked: Annotated[list[float], BeforeValidator(lambda value: [_frequency_hz(item) for item in _items(value)])] = []

    @model_validator(mode="after")
    def _counted(self) -> Self:
        if self.count is None and not self.locked:
            raise InputError("a group needs a count, or frequencies that are locked")
        if self.count is not None and self.count < len(self.locked):
            raise InputError(f"the count includes the {len(self.locked)} locked frequencies; raise it, or leave it out")
        if len(set(self.locked)) < len(self.locked):
            raise InputError("a frequency is locked twice; keep one")
        return self

    @property
    def total(self) -> int:
        return len(self.locked) if self.count is None else self.count
