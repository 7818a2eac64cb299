"""A band plan, and its YAML form."""

from pathlib import Path
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from sdr_sense.bands import MAX_BANDS, Band, check_bands
from sdr_sense.documents import Document, Hertz, read_yaml
from sdr_sense.errors import InputError
from sdr_sense.units import format_mhz


class Plan(NamedTuple):
    title: str
    bands: list[Band]
    source: str = ""  # what its numbers were checked against
    notice: str = ""  # what anyone who uses it should know


class Channel(Document):
    """One channel, or with `numbers` an evenly spaced series that starts at this one."""

    name: str = ""
    center: Hertz | None = None
    width: Hertz | None = None
    low: Hertz | None = None
    high: Hertz | None = None
    watch_only: bool = False
    note: str = ""
    numbers: str | None = Field(default=None, pattern=r"^\d{1,9}-\d{1,9}$")
    every: int = Field(default=1, gt=0)
    spacing: Hertz | None = None

    @model_validator(mode="after")
    def _makes_bands(self) -> Self:
        self.bands()
        return self

    def bands(self) -> list[Band]:
        if self.low is not None and self.high is not None:
            low_hz, high_hz = self.low, self.high
        elif self.center is not None and self.width is not None:
            low_hz, high_hz = self.center - self.width / 2, self.center + self.width / 2
        else:
            raise InputError("a channel needs a center and a width, or a low and a high edge")
        if self.numbers is None:
            return [Band(self.name or format_mhz((low_hz + high_hz) / 2), low_hz, high_hz, self.watch_only, self.note)]
        first, last = map(int, self.numbers.split("-"))
        numbers = range(first, last + 1, self.every) if first <= last else range(first, last - 1, -self.every)
        if len(numbers) > MAX_BANDS:
            raise InputError(f"{len(numbers):,} channels are more than the limit of {MAX_BANDS:,}; use fewer")
        name, step_hz = self.name if "{n}" in self.name else self.name + "{n}", self.spacing or high_hz - low_hz
        return [
            Band(name.replace("{n}", str(n)), low_hz + k * step_hz, high_hz + k * step_hz, self.watch_only, self.note)
            for k, n in enumerate(numbers)
        ]


class _PlanFile(Document):
    title: str = ""
    source: str = ""
    notice: str = ""
    channels: list[Channel] = Field(min_length=1, max_length=MAX_BANDS)


def read_yaml_plan(path: Path) -> Plan:
    content = read_yaml(path)
    file = _PlanFile.check({"channels": content} if isinstance(content, list) else content, path)
    bands = [band for channel in file.channels for band in channel.bands()]
    check_bands(bands)
    return Plan(file.title or path.stem, bands, file.source, file.notice)
