"""The charts of the report and the dashboard."""

import math
from collections.abc import Sequence
from datetime import tzinfo

import numpy as np

from sdr_sense.detection import Verdict
from sdr_sense.outputs.drawing import SIZE, UNKNOWN_SHADE, Chart, Scale, bars, line, png, shades_of
from sdr_sense.outputs.spectra import FineSpectrum, decibels
from sdr_sense.outputs.ticks import Tick, frequency_ticks, name_ticks, time_ticks, value_ticks
from sdr_sense.outputs.timeline import Groups, Picture
from sdr_sense.sensing import BandStatus
from sdr_sense.sensing.totals import ratio
from sdr_sense.units import format_hz, format_seconds

_LEVEL_COLOURS = ("#22336eff", "#2a5f9aff", "#2f97a3ff", "#6cc592ff", "#dcdc6cff", "#fff3c4ff")
# The quiet end is see-through, so that it is faint on a light page and on a dark one.
_BUSY_COLOURS = ("#2a9d8f38", "#d9b35588", "#e3964cc8", "#d66a3cf0")
_CHANGE_COLOURS = ("#3566b0f0", "#6f9bd088", "#a8a8a838", "#e3a55c98", "#d66a3cf0")
_HOUR_TICKS = [Tick(hour / 24, f"{hour:02}:00") for hour in range(0, 25, 3)]


def _level_unit(fine: FineSpectrum, offset_db: float | None) -> str:
    return f"{fine.unit if offset_db is None else 'dBm'} in {format_hz(round(fine.bin_hz))}"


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
    paths |= {style: line((db - low_db) / (high_db - low_db)) for style, db in (("peak", peak_db), ("mean", mean_db))}
    caption = f"Level in {_level_unit(fine, offset_db)}, by frequency in MHz."
    return Chart(
        "Spectrum", caption, frequency_ticks(fine.columns), value_ticks(low_db, high_db), 14, paths, legend=legend
    )


def _waterfall(fine: FineSpectrum, rows: Picture, y: list[Tick], offset_db: float | None, live: bool) -> Chart:
    level_db = decibels(_mean_power(rows)) + (offset_db or 0)
    seen_db = level_db[np.isfinite(level_db)]
    low_db, high_db = np.quantile(seen_db, (0.02, 0.995)).round().astype(int) if len(seen_db) else (0, 0)
    high_db = max(high_db, low_db + 12)  # or noise alone would look like signals
    shades = shades_of((level_db - low_db) / (high_db - low_db))
    return Chart(
        "Where it is looking" if live else "Waterfall",
        f"Mean level by frequency in MHz, {format_seconds(rows.row_s)} to a row.",
        frequency_ticks(fine.columns),
        y,
        13 if live else 24,
        image=png(shades[::-1] if live else shades, _LEVEL_COLOURS),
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
    y = [Tick(k / 3, f"{format_seconds((rows.end_s - rows.start_s) * k / 3)} ago" if k else "now") for k in range(4)]
    return _waterfall(fine, rows, y, offset_db, live=True)


def level_change(fine: FineSpectrum, epoch_s: float | None, zone: tzinfo | None) -> Chart:
    """In a waterfall, strong neighbours use up the colours that would show a frequency's own daily swing."""
    rows = fine.waterfall.coarsened()
    # This chart is too low to give every frequency a line of its own.
    rows = rows._replace(sums=np.add.reduceat(rows.sums, np.arange(0, len(fine.peak), 4), axis=2))
    level_db = decibels(_mean_power(rows))
    seen = np.isfinite(level_db)
    change_db = level_db - ratio(np.nansum(level_db, axis=0), seen.sum(axis=0))
    most_db = max(3, round(np.quantile(np.abs(change_db[seen]), 0.95)))
    return Chart(
        "Level over time",
        "Each frequency, in MHz, against its own average.",
        time_ticks(rows.start_s, rows.end_s, epoch_s, zone),
        frequency_ticks(fine.columns),
        17,
        image=png(shades_of(0.5 + (8 * change_db.T / most_db).round() / 16), _CHANGE_COLOURS),
        scale=Scale(_CHANGE_COLOURS, f"{most_db} dB quieter", f"{most_db} dB louder"),
        legend={"blank": "Not looked at"},
    )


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
        return {"advised": bars(0, np.where(self._advised, 1, np.nan), fill=1), style: bars(0, heights)}

    def occupancy(self) -> Chart:
        groups, shares = self._groups, self._column("occupancy")
        mean = ratio(groups.reduce(np.nan_to_num(shares)), groups.reduce(np.isfinite(shares).astype(int)))
        ends = [shares, shares] if self._grouped else [self._column("occupancy_low"), self._column("occupancy_high")]
        low, high = groups.reduce(ends[0], np.fmin), groups.reduce(ends[1], np.fmax)
        top = min(1.0, max(1.05 * np.nan_to_num(high).max(), 0.05))
        paths = self._bar_paths(mean / top, "busy")
        paths["range"] = bars(low / top, high / top, min(0.3, len(mean) / 400))
        paths["unknown"] = bars(0, np.where(np.isnan(mean), 1, np.nan))
        legend = {"busy": "Occupancy", "range": "Least to most" if self._grouped else "95% interval"}
        legend |= {
            style: label for style, label in (("advised", "Advised band"), ("unknown", "Not known")) if paths[style]
        }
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
        shades = shades_of(_occupancy(times_s))
        shades[times_s[:, Verdict.UNKNOWN] > times_s.sum(axis=1) / 2] = UNKNOWN_SHADE
        return Chart(
            title,
            caption + self._grouped,
            x,
            name_ticks(self._names, 12),
            min(17, 1.5 + 1.4 * len(self._names)),
            image=png(shades.T, _BUSY_COLOURS),
            scale=Scale(_BUSY_COLOURS, "0", "100% busy"),
            legend=({"unsure": "Unknown"} if (shades == UNKNOWN_SHADE).any() else {}) | {"blank": "Not measured"},
        )

    def over_time(self, title: str, rows: Picture, epoch_s: float | None, zone: tzinfo | None) -> Chart:
        caption = f"Occupancy of each band, {format_seconds(rows.row_s)} to a column."
        return self._map(title, caption, time_ticks(rows.start_s, rows.end_s, epoch_s, zone), rows.sums)

    def by_hour(self, times_s: np.ndarray) -> list[Chart]:
        """`times_s` is (24, verdicts, bands)."""
        shares = _occupancy(times_s.sum(axis=2))
        top = min(1.0, max(1.05 * np.nan_to_num(shares).max(), 0.01))
        y, paths = value_ticks(0, 100 * top, "%"), {"busy": bars(0, shares / top)}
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
