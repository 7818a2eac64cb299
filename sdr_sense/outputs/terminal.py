"""The live table and the closing ranking."""

from collections.abc import Sequence
from datetime import datetime, tzinfo

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sdr_sense.outputs.base import Output
from sdr_sense.sensing import BandStatus, Outage, Status
from sdr_sense.sensing.wording import (
    alarm_lines,
    explanation,
    headline,
    interval,
    listed,
    noise,
    percent,
    strength,
    troubles,
)
from sdr_sense.units import format_mhz, format_range, format_rate, format_seconds

_STYLES = {"idle": "green", "busy": "red", "unknown": "yellow"}
_CLOSING_ROWS = 30
_LIVE_ALARMS = 3


def _columns(status: Status, bands: list[BandStatus]) -> dict[str, list[str]]:
    columns = {
        "band": [band.band for band in bands],
        "MHz": [format_mhz((band.low_hz + band.high_hz) / 2) for band in bands],
        "verdict": [band.verdict or "-" for band in bands],
        "occupancy": [percent(band.occupancy) for band in bands],
        "95% interval": [interval(band) for band in bands],
        "lately": [percent(band.occupancy_since) for band in bands],  # since it changed
        "unknown": [f"{band.unknown_looks / max(band.looks, 1):.0%}" for band in bands],
        "noise": [noise(band) for band in bands],
        "signals": [strength(band) for band in bands],
        "rate": ["-" if band.rate_bps is None else format_rate(band.rate_bps) for band in bands],
        "last look": ["-" if band.age_s is None else format_seconds(band.age_s) for band in bands],
    }
    if columns["MHz"] == columns["band"]:
        del columns["MHz"]
    if set(columns["lately"]) == {"-"}:
        del columns["lately"]
    if set(columns["unknown"]) == {"0%"}:
        del columns["unknown"]
    if status.slots and all(band.age_s is None for band in status.bands):  # a history has no last look
        del columns["verdict"], columns["last look"]
    if status.goal != "rate":
        del columns["rate"]
    return columns


def _table(status: Status, bands: list[BandStatus], marked: str | None, width: int) -> Table:
    columns = _columns(status, bands)
    # A narrow screen loses whole columns, never digits.
    for spare in ("last look", "rate", "noise", "MHz", "signals", "lately"):
        if sum(max(map(len, [name, *cells])) + 2 for name, cells in columns.items()) - 2 > width:
            columns.pop(spare, None)
    hidden = len(status.bands) - len(bands)
    caption = f"and {hidden:,} more; -F json lists them all" if hidden else None
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False, caption=caption)
    for name in columns:
        table.add_column(name, justify="left" if name in ("band", "verdict") else "right", no_wrap=name != "band")
    for row, band in enumerate(bands):
        cells = (Text(c[row], _STYLES.get(c[row], "") if name == "verdict" else "") for name, c in columns.items())
        table.add_row(*cells, style="bold" if band.band == marked else "dim" if band.left_out else "")
    return table


def _footer(status: Status) -> Text:
    slots = f"{status.slots:,} slot{'s' * (status.slots != 1)} in {format_seconds(status.t_s)}"
    return Text("; ".join([slots, *troubles(status)]), "dim")


def make_console(stderr: bool) -> Console:
    console = Console(stderr=stderr, highlight=False)
    if not console.is_terminal:
        console.width = 160  # a file or a pipe has no edge to squeeze the table against
    return console


def print_ranking(console: Console, status: Status) -> None:
    own = {*status.own, status.advice.current}
    shown = [band for band in status.ranked() if band.rank <= _CLOSING_ROWS or band.band in own]
    console.print(_table(status, shown, status.advice.best, console.width), _footer(status), "", sep="\n")
    console.print(Text(headline(status), "bold"), *map(Text, explanation(status)), sep="\n", soft_wrap=True)


def print_outages(console: Console, outages: Sequence[Outage], zone: tzinfo | None) -> None:
    """The latest of a history's, in the local time of `zone`."""
    if not outages:
        return
    hidden = len(outages) - _CLOSING_ROWS
    caption = f"and {hidden:,} earlier; -F json lists them all" if hidden > 0 else None
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False, caption=caption)
    for name in ("outage from", "until", "lasted", "level", "range", "bands"):
        table.add_column(name, justify="right" if name in ("lasted", "level") else "left", no_wrap=name != "bands")
    for outage in outages[-_CLOSING_ROWS:]:
        start, end = (datetime.fromtimestamp(time_s, zone) for time_s in (outage.start_s, outage.end_s))
        until = f"{end:%H:%M:%S}" if end.date() == start.date() else f"{end:%m-%d %H:%M:%S}"
        lasted = ("" if outage.ended else "over ") + format_seconds(outage.duration_s)
        level = "-" if outage.rise_db is None else f"{outage.rise_db:+.0f} dB"
        bands = listed(outage.bands) if len(outage.bands) <= 3 else f"{outage.bands[0]} to {outage.bands[-1]}"
        when = f"{start:%Y-%m-%d %H:%M:%S}", until if outage.ended else "not seen", lasted
        table.add_row(*map(Text, (*when, level, format_range(outage.low_hz, outage.high_hz), bands)))
    console.print(table, "", sep="\n")


class Terminal(Output):
    def __init__(self, console: Console, animate: bool) -> None:
        self._console = console
        self._status: Status | None = None
        self._live = Live(console=console, transient=True, get_renderable=self._frame) if animate else None

    def open(self) -> None:
        if self._live:
            self._live.start()

    def show(self, status: Status) -> None:
        self._status = status  # rich draws it on a thread of its own, so a stopped terminal never stalls the radio

    def _frame(self) -> Group:
        if not (status := self._status) or not status.slots:
            return Group(Text("Measuring the noise floor...", "dim"))
        alarms = [Text(line, "bold red") for line in alarm_lines(status, _LIVE_ALARMS)]
        rows = max(3, self._console.height - 8 - sum(len(line) // self._console.width + 1 for line in alarms))
        # The order holds still while every band fits; otherwise the leaders are what matters.
        bands = list(status.bands) if len(status.bands) <= rows else status.ranked()[:rows]
        advice = Text(f"{headline(status)}    Free now: {status.advice.free_now or 'none'}", "bold")
        bar = [] if status.progress is None else [ProgressBar(1, status.progress, width=min(self._console.width, 72))]
        table = _table(status, bands, status.advice.best, self._console.width)
        return Group(table, "", *alarms, advice, _footer(status), *bar)

    def close(self, status: Status) -> None:
        if self._live:
            self._live.stop()
        if not self.abandoned:
            print_ranking(self._console, status)
