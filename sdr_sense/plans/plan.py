"""A band plan, and its YAML form."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field

from sdr_sense.bands import MAX_BANDS, Band, check_bands, distinct, parse_range
from sdr_sense.documents import Document, Hertz, read_yaml
from sdr_sense.errors import InputError, as_text, unknown_name
from sdr_sense.units import format_mhz

# It leads a channel's note, and so goes wherever the channel does: into an exported plan, and into a history.
_REGIONAL = "Not allowed everywhere"

Ranges = list[Annotated[tuple[float, float], BeforeValidator(lambda text: parse_range(str(text)))]]


def is_regional(band: Band) -> bool:
    """Whether some region bars it, in a plan that was given none."""
    return band.note.startswith(_REGIONAL)


class SetRules(Document):
    """What channels that are used together need, beside not overlapping."""

    spacing: Hertz = 0.0  # from centre to centre
    imd2: Hertz = 0.0  # from any 2a - b
    imd3: Hertz = 0.0  # from any a + b - c
    rated_within: Hertz = 0.0  # a product 2a - b may come nearer than this, but lowers the set's rating
    shared: bool = False  # users take turns, so a channel need not be empty


class Plan(NamedTuple):
    title: str
    bands: list[Band]
    source: str = ""  # what its numbers were checked against
    notice: str = ""  # what anyone who uses it should know
    region: str = ""  # the one that it is for, if any
    regions: Mapping[str, Ranges] = {}  # where it has none: the centres that each allows
    sets: SetRules = SetRules()

    def in_region(self, region: str) -> "Plan":
        """Without the channels that this region bars."""
        if region not in self.regions:
            raise unknown_name("region", region, self.regions)
        allowed = [band for band in self.bands if region not in _barred_in(band, self.regions)]
        bands = [replace(band, note=band.note.partition(". ")[2]) if is_regional(band) else band for band in allowed]
        return self._replace(title=f"{self.title}, in {region.upper()}", bands=bands, region=region.upper(), regions={})


def _barred_in(band: Band, regions: Mapping[str, Ranges]) -> list[str]:
    return [name for name, ranges in regions.items() if not any(low <= band.center_hz <= high for low, high in ranges)]


def _marked(band: Band, regions: Mapping[str, Ranges]) -> Band:
    if not (barred := _barred_in(band, regions)):
        return band
    return replace(band, note=f"{_REGIONAL}: barred in {', '.join(barred).upper()}. {band.note}".strip())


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
    region: str = ""
    regions: dict[Annotated[str, Field(pattern=r"^\w{1,20}$")], Annotated[Ranges, Field(max_length=20)]] = Field(
        default={}, max_length=20
    )
    sets: SetRules = SetRules()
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
    title, source, notice, region = map(as_text, (file.title or path.stem, file.source, file.notice, file.region))
    return Plan(title, [_marked(band, file.regions) for band in bands], source, notice, region, file.regions, file.sets)
