"""What `sdr-sense report` makes of a stretch of history."""

import csv
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import orjson
from rich.text import Text

from sdr_sense.bands import Band
from sdr_sense.errors import InputError
from sdr_sense.files import whole_file
from sdr_sense.history import Reader, read_history
from sdr_sense.history.layout import MINUTE, floor_to
from sdr_sense.history.reader import StoredSignal
from sdr_sense.history.series import Series, edges
from sdr_sense.outputs import HISTORY, Menu, parse_output
from sdr_sense.outputs.base import OutputOptions, output_path
from sdr_sense.outputs.buckets import read_buckets
from sdr_sense.outputs.listing import View
from sdr_sense.outputs.rtl_power import LONE_BIN_HZ, format_row
from sdr_sense.outputs.signals import stored_view
from sdr_sense.outputs.table import plain_text
from sdr_sense.outputs.terminal import outages_view, ranking_view
from sdr_sense.sensing import BandStatus, Status, Totals
from sdr_sense.sensing.advice import PreviousAnswer, advise
from sdr_sense.sensing.alarms import outages_by_band
from sdr_sense.sensing.patterns import recurring
from sdr_sense.sensing.ranking import Ranker
from sdr_sense.sensing.status import RadioStatus, describe
from sdr_sense.sensing.totals import ratio
from sdr_sense.units import format_range, format_time, spreadsheet_text

log = logging.getLogger(__name__)

_COLUMNS = BandStatus._fields[: BandStatus._fields.index("verdict")]  # a history has no last look


def _between(since_s: float, until_s: float, zone: tzinfo | None) -> str:
    since, until = (datetime.fromtimestamp(time_s, UTC).astimezone(zone) for time_s in (since_s, until_s))
    return f"from {since:%Y-%m-%d %H:%M} to {until:%Y-%m-%d %H:%M} {zone or until.tzname()}"


def _heard(signals: Sequence[StoredSignal]) -> tuple[float, float] | None:
    return (min(s.first_s for s in signals), max(s.last_s for s in signals)) if signals else None


def _bands(series: Sequence[Series]) -> list[Band]:
    """The bands of the latest run, then those that only earlier runs had. These are shown, and never advised."""
    bands = list(series[0].bands)
    seen, names = set(edges(bands)), {band.name for band in bands}
    for earlier in series[1:]:
        for band, key in zip(earlier.bands, edges(earlier.bands), strict=True):
            if key not in seen:
                name = f"{band.name} ({format_range(*key)})" if band.name in names else band.name
                bands.append(replace(band, name=name, watch_only=True, note="The latest run did not sense it."))
                seen.add(key)
                names.add(name)
    if gone := len(bands) - len(series[0].bands):
        log.info("The latest run did not sense %d of these bands. They are listed as watch only.", gone)
    return bands


class Stretch:
    """The part of a history between two Unix times, and its status. `zone` None is this machine's."""

    def __init__(self, reader: Reader, since_s: float, until_s: float, zone: tzinfo | None = None) -> None:
        if not (extent := reader.extent(since_s, until_s)):
            whole: tuple[float, float] | None = reader.extent() or _heard(reader.signals())
            if whole:
                raise InputError(f"the history has nothing in that period; it runs {_between(*whole, zone)}")
            if reader.has_scans():
                raise InputError("the scans in this history have heard no signal; scan for longer, or a wider range")
            raise InputError("the history is still empty; let `sdr-sense run --history` sense for a few seconds")
        self.reader, self.zone, self.asked_s = reader, zone, (since_s, until_s)
        self.since_s, self.until_s = extent
        self.signals = reader.signals(since_s, until_s)
        # A radio's loss can come after the last minute that has any looks.
        self.events = list(reader.events(self.since_s, until_s))
        self.title = f"History {_between(*extent, zone)}"
        series = reader.series_between(*extent)
        if len({each.simulated for each in series}) > 1:
            log.info("This history holds both simulated and real air. Only the real is reported.")
            series = [each for each in series if not each.simulated]
        latest, self.bands = series[0], _bands(series)
        self.series = wanted = latest.covering(self.bands)
        sums = reader.total(wanted, *extent)
        self.outages = reader.outages(*extent)
        # The advice is for the days to come, so a quiet morning does not hide what the evenings before it showed.
        patterns = reader.patterns(wanted, self.until_s, zone)
        daily = recurring(patterns, [band.name for band in self.bands])
        evidence = wanted.by_radio(sums.totals(), reader.windows(wanted, *extent))
        out_s, outages = self._out_s(), outages_by_band(self.outages, self.bands)
        evidence = [
            e._replace(outage_s=out_s[band := e.segments.band], outages=outages[band], recurring=daily[band])
            for e in evidence
        ]
        ranker = Ranker(self.bands, latest.goal, latest.settings.get("pfa", 0.01))
        rows, advice = describe(advise(evidence, ranker, self._advised()), ranker, patterns=patterns)
        radios = tuple(self._radios(series))
        advice = advice._replace(unreferenced=any(kind == "unreferenced" for _, kind, _ in self.events))
        watched_s = float(sums.totals().watched_s.max())
        self.status = Status(
            latest.goal,
            rows,
            advice,
            sums.slots,
            watched_s,
            self.until_s,
            radios=radios,
            settings=latest.settings,
            patterns=patterns,
        )

    def view(self, full: bool = False) -> View:
        return [
            Text(self.title),
            *stored_view(self.signals, self.zone, full),
            *outages_view(self.outages, self.zone, full),
            *ranking_view(self.status, full),
        ]

    def _out_s(self) -> np.ndarray:
        """By band, how long it had been out at the end of this stretch."""
        out_s = np.zeros(len(self.bands))
        for outage in self.outages:
            if outage.end_s >= self.until_s - MINUTE * (not outage.ended):
                hit = [outage.low_hz <= band.center_hz <= outage.high_hz for band in self.bands]
                out_s[hit] = min(outage.end_s, self.until_s) - outage.start_s
        return out_s

    def _radios(self, series: Sequence[Series]) -> Iterator[RadioStatus]:
        """Those of the latest run, and any other that was lost. A history does not count failed captures."""
        changes = [(t, event, d.get("radio")) for t, event, d in self.events if event in ("radio_lost", "radio_back")]
        settings = {name: own for each in reversed(series) for name, own in each.radios.items()}
        for name in settings:
            own = [(time_s, event) for time_s, event, radio in changes if radio == name]
            if own or name in series[0].radios:
                healthy = not own or own[-1][1] == "radio_back" or self._looked_after(name, own[-1][0], series)
                losses = sum(event == "radio_lost" for _, event in own)
                yield RadioStatus(name, healthy, losses, None, settings[name])

    def _looked_after(self, radio: str, time_s: float, series: Sequence[Series]) -> bool:
        """Whether it worked in a later minute. A new run does not say that the radio of the one before is back."""
        if (since_s := floor_to(time_s, MINUTE) + MINUTE) >= self.until_s:
            return False
        latest = next(each for each in series if radio in each.radios)
        looks = self.reader.total(latest, since_s, self.until_s).totals().looks
        return bool(looks[[column.radio == radio for column in latest.columns]].any())

    def _advised(self) -> PreviousAnswer:
        """What the run itself advised at the end of this stretch, and why. The report holds to that among ties."""
        _, present = self.reader.latest(self.since_s, self.until_s) or (None, None)
        names = [band.name for band in self.bands]
        return (
            PreviousAnswer(names.index(present.best), present.reason)
            if present and present.best in names
            else PreviousAnswer()
        )


def read_timeline(
    path: str | Path, names: Sequence[str], since_s: float, until_s: float, bucket_s: float
) -> list[tuple[float, Totals]]:
    """The start and totals of each bucket, for the bands that last had these names. An unknown name has zeros."""
    with read_history(path) as reader:
        if not reader.series:
            return []
        known = {band.name: band for series in reversed(reader.series.values()) for band in series.bands}
        bands = [known.get(name) or Band(name, -2.0, -1.0) for name in names]
        return reader.timeline(next(iter(reader.series.values())).covering(bands), since_s, until_s, bucket_s)


def _listed(signals: Sequence[StoredSignal]) -> list[dict[str, float | str | None]]:
    return [
        {key: value for key, value in s._asdict().items() if key not in ("first_s", "last_s")}
        | {"first": format_time(s.first_s), "last": format_time(s.last_s)}
        for s in signals
    ]


def write_json(stretch: Stretch, file: IO[str]) -> None:
    for time_s, event, details in stretch.events:
        print(orjson.dumps({"event": event, "time": format_time(time_s), **details}).decode(), file=file)
    span = {"since": format_time(stretch.since_s), "until": format_time(stretch.until_s)}
    outages = {"outages": [outage.as_dict() for outage in stretch.outages]}
    signals = {"signals": _listed(stretch.signals)} if stretch.signals else {}
    print(orjson.dumps(stretch.status.summary() | span | outages | signals).decode(), file=file)


def write_csv(stretch: Stretch, file: IO[str]) -> None:
    bands = (b._replace(band=spreadsheet_text(b.band), note=spreadsheet_text(b.note)) for b in stretch.status.bands)
    rows = (band[: len(_COLUMNS)] for band in bands)
    csv.writer(file, lineterminator="\n").writerows([_COLUMNS, *rows])


def write_table(stretch: Stretch, file: IO[str]) -> None:
    file.write(plain_text(stretch.view(full=True)))


def write_best(stretch: Stretch, file: IO[str]) -> None:
    if stretch.status.advice.best is not None:
        print(stretch.status.advice.best, file=file)


def write_html(stretch: Stretch, file: IO[str]) -> None:
    from sdr_sense.outputs.web.report import history_report

    file.write(history_report(stretch.reader, stretch.series, stretch.status, stretch.asked_s, stretch.zone).decode())


def write_rtl_power(stretch: Stretch, file: IO[str]) -> None:
    """A sweep a minute, and a bin a band."""
    bands = stretch.bands
    order = np.argsort([band.low_hz for band in bands], kind="stable")
    for start_s, totals in read_buckets(stretch.reader, stretch.series, stretch.since_s, stretch.until_s, MINUTE):
        looks = totals.level_looks
        levels_db, began = ratio(totals.power_db, looks), datetime.fromtimestamp(start_s, stretch.zone)
        for row in _rows(bands, order[np.isfinite(levels_db[order])].tolist()):
            first = bands[row[0]]
            file.write(format_row(began, first.center_hz, first.width_hz, looks[row].min(), levels_db[row]).decode())


def _rows(bands: Sequence[Band], rising: list[int]) -> list[list[int]]:
    """These bands' numbers, with narrow neighbours of one width together."""
    rows: list[list[int]] = []
    for number in rising:
        band, last = bands[number], bands[rows[-1][-1]] if rows else None
        follows = last and abs(last.high_hz - band.low_hz) + abs(last.width_hz - band.width_hz) < 1
        if follows and band.width_hz < LONE_BIN_HZ:
            rows[-1].append(number)
        else:
            rows.append([number])
    return rows


def write_signals_table(signals: Sequence[StoredSignal], zone: tzinfo | None, file: IO[str]) -> None:
    file.write(plain_text(stored_view(signals, zone, full=True)))


def write_signals_json(signals: Sequence[StoredSignal], zone: tzinfo | None, file: IO[str]) -> None:
    print(orjson.dumps({"event": "summary", "signals": _listed(signals)}).decode(), file=file)


def write_signals_csv(signals: Sequence[StoredSignal], zone: tzinfo | None, file: IO[str]) -> None:
    """It opens as a plan."""
    rows = _listed(signals)
    csv.writer(file, lineterminator="\n").writerows([rows[0], *(row.values() for row in rows)])


def write_signals_html(signals: Sequence[StoredSignal], zone: tzinfo | None, file: IO[str]) -> None:
    from sdr_sense.outputs.web.report import signals_report

    file.write(signals_report(signals, zone).decode())


class Export(NamedTuple):
    kind: str
    path: Path | None  # None is standard output


def check_exports(texts: Sequence[str], options: OutputOptions) -> list[Export]:
    """Read each -F, before the history is opened."""
    exports: list[Export] = []
    for kind, target in map(parse_output, texts):
        HISTORY.resolve(kind)
        to_stdout = kind != "html" and target in ("", "-")
        if to_stdout and any(other.path is None for other in exports):
            raise InputError("two outputs would mix on standard output; give one a file, as in json:PATH")
        exports.append(Export(kind, None if to_stdout else output_path(target, options)))
    return exports


def write_exports(exports: Sequence[Export], menu: Menu, *subject: object) -> None:
    """`subject` is what the menu's functions take before the file. Nothing is written unless it has every kind."""
    writers = [(export.path, menu.resolve(export.kind)) for export in exports]
    for path, write in writers:
        # A closed pipe must not cost the files that follow it.
        with suppress(BrokenPipeError), whole_file(path, "w") if path else nullcontext(sys.stdout) as file:
            write(*subject, file)
            file.flush()
