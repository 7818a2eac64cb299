"""The terminal: what every verb's live view shares, and the ranking of bands."""

from collections.abc import Sequence
from datetime import datetime, tzinfo

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from sdr_sense.outputs.base import Output
from sdr_sense.outputs.listing import Column, Listing, View, answer, more, print_view
from sdr_sense.sensing import BandStatus, Outage, Status
from sdr_sense.sensing.wording import (
    alarm_lines,
    explanation,
    headline,
    interval,
    listed,
    looks_each,
    noise,
    percent,
    strength,
    troubles,
)
from sdr_sense.units import format_mhz, format_range, format_rate, format_relative_db, format_seconds

CLOSING_ROWS = 30
_STYLES = {"idle": "green", "busy": "red", "unknown": "yellow"}
_SPARE_COLUMNS = ("last checked", "rate", "noise", "MHz", "signals", "lately")
_LIVE_ALARMS = 3
_LINES_BESIDE_ROWS = 8  # of a live view: headings, the answer and the progress bar
_BAR_WIDTH = 72


def make_console(stderr: bool) -> Console:
    console = Console(stderr=stderr, highlight=False)
    if not console.is_terminal:
        console.width = 160  # a file or a pipe has no edge to squeeze the table against
    return console


def _bands(status: Status, bands: list[BandStatus], caption: str | None) -> Listing:
    names = [band.band for band in bands]
    centers = [format_mhz((band.low_hz + band.high_hz) / 2) for band in bands]
    lately = [percent(band.occupancy_since) for band in bands]  # since it changed
    unknown = [f"{band.unknown_looks / max(band.looks, 1):.0%}" for band in bands]
    is_history = status.slots and all(band.age_s is None for band in status.bands)  # which has no last look
    columns = [
        Column("band", names, "prose"),
        Column("MHz", centers),
        Column("verdict", [band.verdict or "-" for band in bands], "word", _STYLES),
        Column("occupancy", [percent(band.occupancy) for band in bands]),
        Column("95% interval", [interval(band) for band in bands]),
        Column("lately", lately),
        Column("unknown", unknown),
        Column("noise", [noise(band) for band in bands]),
        Column("signals", [strength(band) for band in bands]),
        Column("rate", ["-" if band.rate_bps is None else format_rate(band.rate_bps) for band in bands]),
        Column("last checked", ["-" if band.age_s is None else f"{format_seconds(band.age_s)} ago" for band in bands]),
    ]
    says_nothing = {
        "MHz": centers == names,
        "lately": set(lately) == {"-"},
        "unknown": set(unknown) == {"0%"},
        "verdict": is_history,
        "last checked": is_history,
        "rate": status.goal != "rate",
    }
    shown = [column for column in columns if not says_nothing.get(column.heading)]
    return Listing(shown, [band_style(status, band) for band in bands], caption, _SPARE_COLUMNS)


def band_style(status: Status, band: BandStatus) -> str:
    return "bold" if band.band == status.advice.best else "dim" if band.left_out else ""


def closing_bands(status: Status, full: bool) -> list[BandStatus]:
    """In rank order: all of them, or else the leaders and the user's own."""
    own = {*status.own, status.advice.current}
    return [band for band in status.ranked() if full or band.rank <= CLOSING_ROWS or band.band in own]


def _footer(status: Status) -> Text:
    sensed = f"Sensed for {format_seconds(status.t_s)}. Each band has had {looks_each(status)}."
    return Text(" ".join([sensed, *troubles(status)]), "dim")


def ranking_view(status: Status, full: bool = False) -> View:
    shown = closing_bands(status, full)
    table = _bands(status, shown, more(len(status.bands) - len(shown)))
    return [table, _footer(status), Text(), *answer(headline(status), explanation(status))]


def outages_view(outages: Sequence[Outage], zone: tzinfo | None, full: bool = False) -> View:
    """A history's outages, or the latest of them, in the local time of `zone`."""
    if not outages:
        return []
    shown = outages if full else outages[-CLOSING_ROWS:]

    def until(outage: Outage) -> str:
        start, end = (datetime.fromtimestamp(time_s, zone) for time_s in (outage.start_s, outage.end_s))
        return f"{end:%H:%M:%S}" if end.date() == start.date() else f"{end:%m-%d %H:%M:%S}"

    def bands(outage: Outage) -> str:
        return listed(outage.bands) if len(outage.bands) <= 3 else f"{outage.bands[0]} to {outage.bands[-1]}"

    columns = [
        Column("outage from", [f"{datetime.fromtimestamp(o.start_s, zone):%Y-%m-%d %H:%M:%S}" for o in shown], "word"),
        Column("until", [until(o) if o.ended else "not known" for o in shown], "word"),
        Column("lasted", [("" if o.ended else "over ") + format_seconds(o.duration_s) for o in shown]),
        Column("level", ["-" if o.rise_db is None else format_relative_db(o.rise_db) for o in shown]),
        Column("range", [format_range(o.low_hz, o.high_hz) for o in shown], "word"),
        Column("bands", [bands(o) for o in shown], "prose"),
    ]
    return [Listing(columns, caption=more(len(outages) - len(shown), "earlier")), Text()]


class LiveTerminal(Output):
    """Redraws `live_view` while the run goes on, if asked to `animate`, and then prints `closing_view`."""

    prints_closing_view = True  # False when `-F table` prints it in full

    def __init__(self, console: Console, animate: bool) -> None:
        self._console = console
        self._status: Status | None = None
        self._live = Live(console=console, transient=True, get_renderable=self._frame) if animate else None

    def live_view(self, status: Status, rows: int) -> View:
        """`rows` is how many rows of a table the screen has room for."""
        raise NotImplementedError

    def closing_view(self, status: Status) -> View:
        raise NotImplementedError

    def open(self) -> None:
        if self._live:
            self._live.start()

    def show(self, status: Status) -> None:
        self._status = status  # rich draws it on a thread of its own, so a stopped terminal never stalls the radio

    def _frame(self) -> Group:
        if not (status := self._status) or not status.slots:
            return Group(Text("Measuring the noise floor...", "dim"))
        view = self.live_view(status, max(3, self._console.height - _LINES_BESIDE_ROWS))
        if status.progress is None:
            return Group(*view)
        return Group(*view, ProgressBar(1, status.progress, width=min(self._console.width, _BAR_WIDTH)))

    def close(self, status: Status) -> None:
        if self._live:
            self._live.stop()
        if self.prints_closing_view and not self.abandoned:
            print_view(self._console, self.closing_view(status))


class Terminal(LiveTerminal):
    """The terminal of `run`."""

    def live_view(self, status: Status, rows: int) -> View:
        alarms = [Text(line, "bold red") for line in alarm_lines(status, _LIVE_ALARMS)]
        rows = max(3, rows - sum(len(line) // self._console.width + 1 for line in alarms))
        # The order holds still while every band fits; otherwise the leaders are what matters.
        bands = list(status.bands) if len(status.bands) <= rows else status.ranked()[:rows]
        table = _bands(status, bands, more(len(status.bands) - len(bands)))
        advice = Text(f"{headline(status)}    Free now: {status.advice.free_now or 'none'}", "bold")
        return [table, Text(), *alarms, advice, _footer(status)]

    def closing_view(self, status: Status) -> View:
        return ranking_view(status)
