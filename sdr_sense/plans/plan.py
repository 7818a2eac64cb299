"""A band plan, and its YAML form."""

from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from sdr_sense.bands import MAX_BANDS, Band, check_bands, distinct
from sdr_sense.documents import Document, Hertz, read_yaml
from sdr_sense.errors import InputError, as_text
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

    def series(self) -> range:
        """Its channels' numbers; a single channel counts as one."""
        first, last = map(int, (self.numbers or "1-1").split("-"))
        return range(first, last + 1, self.every) if first <= last else range(first, last - 1, -self.every)

    def bands(self, width_hz: float | None = None) -> list[Band]:
        """`width_hz` is for a channel that has no width of its own."""
        width_hz = width_hz if self.width is None else self.width
        if self.low is not None and self.high is not None:
            low_hz, high_hz = self.low, self.high
        elif self.center is not None and width_hz is not None:
            low_hz, high_hz = self.center - width_hz / 2, self.center + width_hz / 2
        else:
            raise InputError("a channel needs a center and a width (or --width), or a low and a high edge")
        if low_hz < 0:
            raise InputError("this channel has a negative low edge; check the units of its center and width")
        if self.numbers is None:
            return [Band(self.name or format_mhz((low_hz + high_hz) / 2), low_hz, high_hz, self.watch_only, self.note)]
        name, step_hz = self.name if "{n}" in self.name else self.name + "{n}", self.spacing or high_hz - low_hz
        return [
            Band(name.replace("{n}", str(n)), low_hz + k * step_hz, high_hz + k * step_hz, self.watch_only, self.note)
            for k, n in enumerate(self.series())
        ]


class _PlanFile(Document):
    title: str = ""
    source: str = ""
    notice: str = ""
    channels: list[Channel] = Field(min_length=1, max_length=MAX_BANDS)


def read_yaml_plan(path: Path, width_hz: float | None = None, text: str | None = None) -> Plan:
    content = read_yaml(path, text)
    file = _PlanFile.check({"channels": content} if isinstance(content, list) else content, path)
    if (count := sum(len(channel.series()) for channel in file.channels)) > MAX_BANDS:
        raise InputError(f"{path}: {count:,} channels are more than the limit of {MAX_BANDS:,}; use fewer")
    bands = []
    for number, channel in enumerate(file.channels, 1):
        try:
            bands += channel.bands(width_hz)
        except InputError as error:
            raise InputError(f"{path}: channels item {number}: {error}") from None
    check_bands(bands := distinct(bands))
    return Plan(as_text(file.title or path.stem), bands, as_text(file.source), as_text(file.notice))
