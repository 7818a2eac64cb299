"""The charts of the report and the dashboard.

Only the data is drawn here, as SVG paths or a small image. The page adds the axes as text and the style sheet the
colours of lines and bars, so one chart suits any width, in light and dark.
"""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import NamedTuple

import numpy as np
from PIL import Image

from sdr_sense.detection import Verdict
from sdr_sense.outputs.spectra import FineSpectrum, decibels
from sdr_sense.outputs.ticks import Tick, frequency_ticks, name_ticks, time_ticks, value_ticks
from sdr_sense.outputs.timeline import Groups, Picture, run_starts
from sdr_sense.sensing import BandStatus
from sdr_sense.sensing.occupancy import ratio
from sdr_sense.units import format_hz, format_seconds

SIZE = 1000  # of the square in which paths are drawn; the page stretches it
_SHADES = 64
_BLANK, _UNKNOWN = _SHADES, _SHADES + 1
_LEVEL_COLOURS = ("#22336eff", "#2a5f9aff", "#2f97a3ff", "#6cc592ff", "#dcdc6cff", "#fff3c4ff")
# The quiet end is see-through, so that it is faint on a light page and on a dark one.
_BUSY_COLOURS = ("#2a9d8f38", "#d9b35588", "#e3964cc8", "#d66a3cf0")
_HOUR_TICKS = [Tick(hour / 24, f"{hour:02}:00") for hour in range(0, 25, 3)]


class Scale(NamedTuple):
    colours: Sequence[str]
    low: str
    high: str


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    x: list[Tick]
    y: list[Tick]
    height_rem: float = 11
    paths: Mapping[str, str] = field(default_factory=dict)  # by style
    image: str = ""  # a data URL
    ground: str = ""  # the style of what shows through its gaps
    scale: Scale | None = None
    legend: Mapping[str, str] = field(default_factory=dict)  # by style


def _shades(share: np.ndarray) -> np.ndarray:
    return np.nan_to_num(share.clip(0, 1) * (_SHADES - 1) + 0.5, nan=_BLANK).astype(np.uint8)


def _png(shades: np.ndarray, colours: Sequence[str]) -> str:
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in colours])
    ramp = [np.interp(np.linspace(0, len(stops) - 1, _SHADES), range(len(stops)), channel) for channel in stops.T]
    image, file = Image.fromarray(np.ascontiguousarray(shades)), io.BytesIO()
    image.putpalette(np.array(ramp, np.uint8).T.tobytes() + bytes.fromhex("00000000 8d80c4b0"), "RGBA")
    image.save(file, "PNG", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _line(heights: np.ndarray) -> str:
    """Through equal cells, with heights from 0 to 1. It breaks at NaN."""
    width, pieces = SIZE / len(heights), []
    starts = run_starts(np.isnan(heights)).tolist()
    for first, run in zip(starts, np.split(SIZE * (1 - heights), starts[1:]), strict=True):
        if not math.isnan(run[0]):
            points = " ".join(f"{(cell + 0.5) * width:.1f},{y:.0f}" for cell, y in enumerate(run.tolist(), first))
            pieces.append(f"M{first * width:.1f},{run[0]:.0f} {points}h{width / 2:.1f}")
    return "".join(pieces)


def _bars(low: np.ndarray | float, high: np.ndarray, fill: float = 0.76) -> str:
    """In equal cells, from `low` up to `high` on a scale of 0 to 1. NaN has no bar, and zero has a thin one."""
    cell = SIZE / len(high)
    width, bottoms = cell * fill, SIZE * (1 - np.broadcast_to(low, high.shape))
    heights = np.maximum(SIZE * (high - low), 8)
    return "".join(
        f"M{(k + 0.5) * cell - width / 2:.1f},{bottom:.0f}v-{height:.0f}h{width:.1f}v{height:.0f}z"
        for k, (bottom, height) in enumerate(zip(bottoms.tolist(), heights.tolist(), strict=True))
        if not math.isnan(height)
    )


def _level_unit(fine: FineSpectrum, offset_db: float | None) -> str:
    return f"{'dBFS' if offset_db is None else 'dBm'} in {format_hz(round(fine.bin_hz))}"


def _mean_power(waterfall: Picture) -> np.ndarray:
    return ratio(waterfall.sums[:, 0], waterfall.sums[:, 1])


def spectrum(fine: FineSpectrum, best: BandStatus | None, offset_db: float | None) -> Chart:
    power = _mean_power(fine.waterfall)
    # Each row counts once, however many looks the scheduler spent in it.
    mean = ratio(np.nansum(power, axis=0), np.isfinite(power).sum(axis=0))
    mean_db, peak_db = decibels(np.array([mean, fine.peak])) + (offset_db or 0)
    low_db, high_db = 5 * math.floor(np.nanmin(mean_db) / 5 - 0.2), 5 * math.ceil(np.nanmax(peak_db) / 5 + 0.2)
    paths, legend = {}, {"peak": "Peak", "mean": "Mean"}
    if best:
        first, end = (
            fine.columns.high_hz.searchsorted(best.low_hz, "right"),
            fine.columns.low_hz.searchsorted(best.high_hz),
        )
        paths["advised"] = (
            f"M{SIZE * first / len(mean):.1f},0H{SIZE * end / len(mean):.1f}V{SIZE}H{SIZE * first / len(mean):.1f}z"
        )
        legend["advised"] = "Advised band"
    paths |= {style: _line((db - low_db) / (high_db - low_db)) for style, db in (("peak", peak_db), ("mean", mean_db))}
    caption = f"Level in {_level_unit(fine, offset_db)}, by frequency in MHz."
    return Chart(
        "Spectrum", caption, frequency_ticks(fine.columns), value_ticks(low_db, high_db), 14, paths, legend=legend
    )


def _waterfall(fine: FineSpectrum, rows: Picture, y: list[Tick], offset_db: float | None, live: bool) -> Chart:
    level_db = decibels(_mean_power(rows)) + (offset_db or 0)
    seen_db = level_db[np.isfinite(level_db)]
    low_db, high_db = np.quantile(seen_db, (0.02, 0.995)).round() if len(seen_db) else (0, 0)
    high_db = max(high_db, low_db + 12)  # or noise alone would look like signals
    shades = _shades((level_db - low_db) / (high_db - low_db))
    return Chart(
        "Where it is looking" if live else "Waterfall",
        f"Mean level by frequency in MHz, {format_seconds(rows.row_s)} to a row.",
        frequency_ticks(fine.columns),
        y,
        13 if live else 24,
        image=_png(shades[::-1] if live else shades, _LEVEL_COLOURS),
        scale=Scale(_LEVEL_COLOURS, f"{low_db:.0f}", f"{high_db:.0f} {_level_unit(fine, offset_db)}")
        if len(seen_db)
        else None,
        legend={"screen": "Not looked at"},
        ground="screen",
    )


def waterfall(fine: FineSpectrum, epoch_s: float | None, zone: tzinfo | None, offset_db: float | None) -> Chart:
    rows = fine.waterfall.coarsened()
    return _waterfall(fine, rows, time_ticks(rows.start_s, rows.end_s, epoch_s, zone), offset_db, live=False)


def live_waterfall(fine: FineSpectrum, offset_db: float | None) -> Chart:
    """The newest row is at the top, and every wait between looks is left blank."""
    rows = fine.waterfall
    y = [Tick(k / 3, f"{(rows.end_s - rows.start_s) * k / 3:.0f} s ago" if k else "now") for k in range(4)]
    return _waterfall(fine, rows, y, offset_db, live=True)


def _occupancy(times_s: np.ndarray) -> np.ndarray:
    """`times_s` has the verdicts on its second axis."""
    return ratio(times_s[:, Verdict.BUSY], times_s[:, Verdict.BUSY] + times_s[:, Verdict.IDLE])


class BandCharts:
    """The charts that have the bands along one axis, in order of frequency."""

    def __init__(self, bands: Sequence[BandStatus], advised: str | None) -> None:
        self._bands, self._groups = bands, Groups(bands)
        self._names = [bands[band].band for band in self._groups.order[self._groups.starts]]
        self._advised = self._groups.reduce(np.array([band.band == advised for band in bands]), np.maximum)
        self._grouped = f" Neighbours are drawn {self._groups.size} to a group." if self._groups.size > 1 else ""

    def _column(self, name: str) -> np.ndarray:
        return np.array([getattr(band, name) for band in self._bands], float)

    def _bar_paths(self, heights: np.ndarray, style: str) -> dict[str, str]:
        return {style: _bars(0, heights), "chosen": _bars(0, np.where(self._advised, heights, np.nan))}

    def occupancy(self) -> Chart:
        groups, shares = self._groups, self._column("occupancy")
        mean = ratio(groups.reduce(np.nan_to_num(shares)), groups.reduce(np.isfinite(shares).astype(int)))
        ends = [shares, shares] if self._grouped else [self._column("occupancy_low"), self._column("occupancy_high")]
        low, high = groups.reduce(ends[0], np.fmin), groups.reduce(ends[1], np.fmax)
        top = min(1.0, max(1.05 * np.nan_to_num(high).max(), 0.05))
        paths = self._bar_paths(mean / top, "busy")
        paths["range"] = _bars(low / top, high / top, min(0.3, len(mean) / 400))
        paths["unknown"] = _bars(0, np.where(np.isnan(mean), 1, np.nan))
        legend = {"busy": "Occupancy", "range": "Least to most" if self._grouped else "95% interval"}
        legend |= {style: label for style, label in (("chosen", "Advised"), ("unknown", "Not known")) if paths[style]}
        caption = "The share of looks at random moments that found a signal." + self._grouped
        return Chart(
            "Occupancy by band",
            caption,
            name_ticks(self._names),
            value_ticks(0, 100 * top, "%"),
            11,
            paths,
            legend=legend,
        )

    def looks(self) -> Chart:
        looks = self._groups.reduce(self._column("looks"))
        shares = looks / max(looks.sum(), 1)
        top = 1.05 * shares.max() or 1.0
        caption = "Each band's share of all the looks." + self._grouped
        paths = self._bar_paths(shares / top, "plain")
        return Chart("Where the looks went", caption, name_ticks(self._names), value_ticks(0, 100 * top, "%"), 8, paths)

    def _map(self, title: str, caption: str, x: list[Tick], times_s: np.ndarray) -> Chart:
        shades = _shades(_occupancy(times_s))
        shades[times_s[:, Verdict.UNKNOWN] > times_s.sum(axis=1) / 2] = _UNKNOWN
        return Chart(
            title,
            caption + self._grouped,
            x,
            name_ticks(self._names, 12),
            min(17, 1.5 + 1.4 * len(self._names)),
            image=_png(shades.T, _BUSY_COLOURS),
            scale=Scale(_BUSY_COLOURS, "0", "100% busy"),
            legend=({"unsure": "Unknown"} if (shades == _UNKNOWN).any() else {}) | {"blank": "Not measured"},
        )

    def over_time(self, title: str, rows: Picture, epoch_s: float | None, zone: tzinfo | None) -> Chart:
        caption = f"Occupancy of each band, {format_seconds(rows.row_s)} to a column."
        return self._map(title, caption, time_ticks(rows.start_s, rows.end_s, epoch_s, zone), rows.sums)

    def by_hour(self, times_s: np.ndarray) -> list[Chart]:
        """`times_s` is (24, verdicts, bands)."""
        shares = _occupancy(times_s.sum(axis=2))
        top = min(1.0, max(1.05 * np.nan_to_num(shares).max(), 0.01))
        y, paths = value_ticks(0, 100 * top, "%"), {"busy": _bars(0, shares / top)}
        return [
            Chart("Occupancy by hour", "All bands together, by hour of the day.", _HOUR_TICKS, y, 8, paths),
            self._map("Each band by hour", "Occupancy by hour of the day.", _HOUR_TICKS, self._groups.reduce(times_s)),
        ]


def busiest_hours(bands: Sequence[BandStatus], times_s: np.ndarray) -> dict[str, tuple[int, float]]:
    """For each band that was ever busy, its busiest hour of the day and its occupancy then."""
    watched_s = times_s.sum(axis=1)
    # An hour that the run barely touched could win by chance.
    shares = np.where(watched_s >= watched_s.max(axis=0) / 4, np.nan_to_num(_occupancy(times_s)), 0)
    found = zip(bands, shares.argmax(axis=0).tolist(), shares.max(axis=0).tolist(), strict=True)
    return {band.band: (hour, share) for band, hour, share in found if share > 0}
