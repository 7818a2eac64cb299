"""A set of frequencies as a table, CSV, JSON, and a sheet to print or to serve."""

import csv
import io
import logging
import time

import orjson
from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from sdr_sense.assignment.needs import NO_LICENCE, Assigned
from sdr_sense.detection import CAUSES, Cause
from sdr_sense.errors import InputError
from sdr_sense.files import try_writing, whole_file
from sdr_sense.outputs import pages, parse_output
from sdr_sense.outputs.base import Output, OutputOptions, Stream, output_path
from sdr_sense.outputs.lines import JsonLines
from sdr_sense.sensing import Run, Status, Step
from sdr_sense.sensing.assigner import AssignStatus
from sdr_sense.sensing.ranking import NOT_SEEN
from sdr_sense.sensing.wording import percent, troubles
from sdr_sense.units import format_mhz, format_seconds, parse_zone, spreadsheet_text

log = logging.getLogger(__name__)


def _own(status: Status) -> AssignStatus:
    assert isinstance(status, AssignStatus)
    return status


def _headline(status: AssignStatus) -> str:
    result = status.assignment
    if status.surveying:
        return "Surveying the air" if status.slots else "Nothing has been sensed"
    if result.complete and (count := len(result.clashing_hz)):
        return f"Not a compatible set: {count} locked {'frequencies clash' if count > 1 else 'frequency clashes'}"
    if result.complete:
        return f"{result.wanted} compatible {status.noun}" if result.wanted > 1 else "The one to use"
    return f"{f'Only {len(result.assigned)}' if result.assigned else 'None'} of the {result.wanted} {status.noun} fit"


def _explanation(status: AssignStatus) -> list[str]:
    result, lines = status.assignment, []
    if result.sure and result.assigned:
        lines.append(f"The set is sure, after {format_seconds(status.t_s)} of listening.")
    elif result.assigned:
        lines.append("The set is not sure: with less than a minute of looks at each frequency, a user may be missed.")
    if result.rating is not None:
        lines.append(f"Its intermodulation rating is {result.rating:.0f}, where 100 is best.")
    if count := len(result.transmitters_hz):
        lines.append(
            f"It allows for {count} other {'transmitters that were' if count > 1 else 'transmitter that was'} heard."
        )
    lines += result.remedies
    if result.remedies:
        if any(band.left_out == NOT_SEEN for band in status.bands):
            lines.append("What was not seen is never handed out; listen for longer.")
        causes = {Cause[band.cause.upper()] for band in status.bands if band.verdict == "unknown" and band.cause}
        lines += [f"Some of the air is unknown, because {CAUSES[cause][1]}." for cause in sorted(causes)]
    if status.advice.unreferenced:
        lines.append("Nothing showed what noise alone looks like, so a featureless signal could pass for it.")
    return [*lines, *result.notes, *(f"{trouble}." for trouble in troubles(status)), NO_LICENCE]


def _columns(status: AssignStatus) -> dict[str, list[str]]:
    result = status.assignment
    rows = [*result.assigned, *result.spares]
    digits = max((len(format_mhz(row.center_hz).partition(".")[2]) for row in rows), default=0)
    digits = max(digits, 3) if digits or status.noun != "channels" else 0  # as gear shows them
    marks = [
        ["Locked." * row.locked, "Spare." * (row in result.spares and "spare" not in row.name), row.note]
        for row in rows
    ]
    columns = {
        "name": [row.name for row in rows],
        "MHz": [f"{row.center_hz / 1e6:.{digits}f}" for row in rows],
        "occupancy": [percent(row.occupancy) for row in rows],
        "noise": ["-" if row.noise_db is None else f"{row.noise_db:.1f} dB" for row in rows],
        "note": [" ".join(filter(None, words)) for words in marks],
    }
    return {name: cells for name, cells in columns.items() if any(cells)}


class SetTerminal(Output):
    def __init__(self, console: Console, animate: bool) -> None:
        self._console = console
        self._live = Live(Text("Measuring the noise floor...", "dim"), console=console, transient=True)
        self._animate = animate

    def open(self) -> None:
        if self._animate:
            self._live.start()

    def show(self, status: Status) -> None:
        if self._animate and status.slots:
            doing = f"{_headline(_own(status))}; listening for {status.t_s:.0f} s. Ctrl-C ends it early."
            self._live.update(Group(Text(doing, "bold"), *self._table(_own(status))))

    def _table(self, status: AssignStatus) -> list[Table | str]:
        if not (columns := _columns(status)):
            return []
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for name in columns:
            is_text = name in ("name", "note")
            table.add_column(name, justify="left" if is_text else "right", no_wrap=not is_text)
        for number, cells in enumerate(zip(*columns.values(), strict=True)):
            table.add_row(*map(Text, cells), style="dim" if number >= len(status.assignment.assigned) else "")
        return [table, ""]

    def close(self, status: Status) -> None:
        if self._animate:
            self._live.stop()
        for part in self._table(_own(status)):
            self._console.print(part)
        lines = Text(_headline(_own(status)), "bold"), *map(Text, _explanation(_own(status)))
        self._console.print(*lines, sep="\n", soft_wrap=True)


class _SetJson(JsonLines):
    """Events and the summary. Looks at thousands of cells would bury them."""

    def write(self, step: Step) -> None:
        super().write(step._replace(looks=[]))


class _SetCsv(Stream):
    def close(self, status: Status) -> None:
        text, result = io.StringIO(), _own(status).assignment
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow([*Assigned._fields, "spare", "center_mhz"])
        for row in (*result.assigned, *result.spares):
            cells = (*row, row in result.spares, format_mhz(row.center_hz))
            writer.writerow(map(_cell, cells))
        try:
            self.send(text.getvalue().encode(errors="replace"), wait_s=10)
        finally:
            super().close(status)


def _cell(value: object) -> str:
    if isinstance(value, bool) or value is None:
        return "yes" if value else ""
    return spreadsheet_text(value) if isinstance(value, str) else f"{value:.15g}"


def _sheet(status: AssignStatus, options: OutputOptions, live: bool) -> bytes:
    return pages.render(
        "sheet.html",
        headline=_headline(status),
        name=options.name,
        time=None if status.time_s is None else pages.clock(status.time_s, parse_zone(options.timezone)),
        columns=_columns(status),
        first_spare=len(status.assignment.assigned),
        lines=_explanation(status),
        live=live,
    )


class _Sheet(Output):
    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        self._path, self._options = output_path(target, options), options
        parse_zone(options.timezone)

    def open(self) -> None:
        try_writing(self._path)

    def close(self, status: Status) -> None:
        if self.abandoned:
            return
        with whole_file(self._path) as file:
            file.write(_sheet(_own(status), self._options, live=False))


class _ServedSheet(Output):
    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        from sdr_sense.outputs.server import Server

        parse_zone(options.timezone)
        self._server, self._options, self._serving = Server(target), options, False

    def show(self, status: Status) -> None:
        from sdr_sense.outputs.server import Page

        self._status, self._shown_s = _own(status), time.monotonic()
        if not self._serving:
            self._serving = True
            served = {
                "/": Page("text/html", lambda: _sheet(self._status, self._options, live=True)),
                "/status.json": Page("application/json", lambda: orjson.dumps(self._status.summary())),
            }
            self._server.start(served, lambda: time.monotonic() - self._shown_s)
            reach = "" if self._server.loopback else ", open to anyone who can reach this machine"
            log.info("The sheet is at %s%s", self._server.url, reach)

    def close(self, status: Status) -> None:
        if self._serving:
            self._server.stop()


_KINDS: dict[str, type[Output]] = {"json": _SetJson, "csv": _SetCsv, "html": _Sheet, "http": _ServedSheet}


def make_set_output(text: str, run: Run, options: OutputOptions) -> Output:
    """Build the output that `-F text` names."""
    kind, target = parse_output(text)
    if kind not in _KINDS:
        raise InputError(f"-F {kind} is not for a set of frequencies; choose from: {', '.join(_KINDS)}")
    return _KINDS[kind](target, run, options)
