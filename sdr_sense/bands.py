"""Bands: the named frequency ranges that compete to be advised."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from sdr_sense.errors import InputError, as_text
from sdr_sense.units import format_hz, format_mhz, format_range, parse_hz

MAX_BANDS = 10_000
_GRID_BANDS = 20  # the most that a grid picked for the user has: one screen
_LOG_STEP_HZ = 2e6  # in a wide log, nearly every wider band would hold some signal
_LOG_BANDS = 2000


@dataclass(frozen=True)
class Band:
    """A named frequency range: one arm of the bandit."""

    name: str
    low_hz: float
    high_hz: float
    watch_only: bool = False  # measured, and never advised
    note: str = ""  # what someone who picks this band should know

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or isinstance(self.low_hz, str) or isinstance(self.high_hz, str):
            raise InputError(f"{self} needs a name as text and edges in hertz, like Band('a', 902e6, 902.25e6)")
        if not self.name.strip() or re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", self.name):
            raise InputError(f"the band name {self.name!r} is empty or holds control characters; use plain text")
        if not (math.isfinite(self.low_hz) and math.isfinite(self.high_hz)):
            raise InputError(f"band '{self.name}' needs finite edges, in hertz")
        _check_order(self.low_hz, self.high_hz)
        object.__setattr__(self, "note", as_text(self.note))

    @property
    def center_hz(self) -> float:
        return (self.low_hz + self.high_hz) / 2

    @property
    def width_hz(self) -> float:
        return self.high_hz - self.low_hz

    def overlaps(self, low_hz: float, high_hz: float) -> bool:
        return self.low_hz < high_hz and low_hz < self.high_hz


def _check_order(low_hz: float, high_hz: float) -> None:
    if low_hz > high_hz:
        raise InputError(f"the range {format_range(low_hz, high_hz)} is reversed; put the low edge first")
    if low_hz == high_hz:
        raise InputError(f"the range at {format_hz(low_hz)} has no width; give a high edge above the low one")


def _check_count(count: float) -> None:
    if count > MAX_BANDS:
        raise InputError(f"{count:,.0f} bands are more than the limit of {MAX_BANDS:,}; use a wider step or less range")


def parse_range(text: str) -> tuple[float, float]:
    """Read `LOW:HIGH`."""
    joined_otherwise = re.search(r"[\dkmgz] ?(-|–|\.\.|to) ?\d", text, re.IGNORECASE)
    edges_hz = [] if joined_otherwise else [parse_hz(edge) for edge in text.split(":")]
    if len(edges_hz) != 2:
        raise InputError(f"'{text}' is not a range; give both edges as LOW:HIGH, like 433.8M:434M")
    _check_order(*edges_hz)
    return edges_hz[0], edges_hz[1]


def parse_bands(text: str) -> list[Band]:
    """Read `[NAME=]LOW:HIGH[:STEP]`. A band with no name is called by its centre in megahertz."""
    name, _, numbers = text.rpartition("=")
    name = name.strip()
    if numbers.count(":") == 2:
        edges, _, step = numbers.rpartition(":")
        return grid(*parse_range(edges), parse_hz(step), name)
    low_hz, high_hz = parse_range(numbers)
    return [Band(name or format_mhz((low_hz + high_hz) / 2), low_hz, high_hz)]


def grid(low_hz: float, high_hz: float, step_hz: float, name: str = "") -> list[Band]:
    """Bands of width `step_hz` from `low_hz` up, as many as fit. With a name they are NAME-1, NAME-2 and so on."""
    count = math.floor((high_hz - low_hz) / step_hz + 1e-6) if step_hz > 0 else 0
    if count < 1:
        raise InputError(f"a step of {format_hz(step_hz)} does not fit in {format_range(low_hz, high_hz)}; change it")
    _check_count(count)
    lows_hz = (low_hz + k * step_hz for k in range(count))
    return [
        Band(f"{name}-{number}" if name else format_mhz(low + step_hz / 2), low, low + step_hz)
        for number, low in enumerate(lows_hz, 1)
    ]


def round_grid(
    ranges_hz: Sequence[tuple[float, float]], finest_hz: float = 0.0, most: float = _GRID_BANDS
) -> list[Band]:
    """Up to `most` bands inside the ranges, on round frequencies, none narrower than `finest_hz`."""
    wanted_hz = max(sum(high - low for low, high in ranges_hz) / most, finest_hz)
    decade = 10 ** math.floor(math.log10(wanted_hz))
    step_hz = next(decade * m for m in (1, 2, 2.5, 5, 10) if decade * m >= wanted_hz * (1 - 1e-9))
    bands: dict[str, Band] = {}  # by name, since the ranges of a scan can overlap
    for low_hz, high_hz in ranges_hz:
        slack_hz = step_hz / 100  # a log that starts a bin after 90 MHz should not lose all up to 91
        first_hz = math.ceil((low_hz - slack_hz) / step_hz) * step_hz
        fits = high_hz + slack_hz - first_hz >= step_hz
        found = grid(first_hz, high_hz + slack_hz, step_hz) if fits else grid(low_hz, high_hz, high_hz - low_hz)
        bands |= {band.name: band for band in found}
    return list(bands.values())


def log_grid(ranges_hz: Sequence[tuple[float, float]], bin_hz: float, least_bins: int = 1) -> list[Band]:
    """For a sweep log: a screenful of bands, or as many more as it takes to find the gaps between signals."""
    count = sum(high - low for low, high in ranges_hz) / max(_LOG_STEP_HZ, least_bins * bin_hz)
    return round_grid(ranges_hz, bin_hz, min(max(count, _GRID_BANDS), _LOG_BANDS))


def distinct(bands: Sequence[Band]) -> list[Band]:
    """Each band once, under a name of its own. Those that share a name get their frequency after it."""
    kept: dict[tuple[str, float, float], Band] = {}
    for band in bands:
        key = band.name, band.low_hz, band.high_hz
        if key not in kept or band.watch_only:
            kept[key] = band
    named = list(kept.values())
    for suffix in (lambda band: format_mhz(band.center_hz), lambda band: format_hz(band.width_hz)):
        uses = Counter(band.name for band in named)
        named = [replace(band, name=f"{band.name} ({suffix(band)})") if uses[band.name] > 1 else band for band in named]
    return named


def check_bands(bands: Sequence[Band]) -> None:
    """Refuse a list that cannot be sensed: empty, too long, or with a name used twice."""
    if not bands:
        raise InputError("no bands to sense; name some with -f LOW:HIGH[:STEP] or --plan NAME (see `sdr-sense plans`)")
    _check_count(len(bands))
    name, uses = Counter(band.name for band in bands).most_common(1)[0]
    if uses > 1:
        raise InputError(f"{uses} bands are named '{name}'; give each its own name, as in -f NAME=LOW:HIGH")


def union(ranges: Iterable[tuple[float, float]], gap_hz: float = 0.0) -> list[tuple[float, float]]:
    """Sorted, with ranges that overlap or lie within `gap_hz` of each other merged."""
    result: list[tuple[float, float]] = []
    for low_hz, high_hz in sorted(ranges):
        if result and low_hz <= result[-1][1] + gap_hz:
            result[-1] = result[-1][0], max(high_hz, result[-1][1])
        else:
            result.append((low_hz, high_hz))
    return result
