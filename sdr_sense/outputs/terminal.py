"""The live table and the closing ranking."""

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sdr_sense.outputs.base import Output
from sdr_sense.sensing import BandStatus, Status
from sdr_sense.sensing.wording import explanation, headline, interval, percent, troubles
from sdr_sense.units import format_mhz, format_rate, format_seconds

_STYLES = {"idle": "green", "busy": "red", "unknown": "yellow"}
_CLOSING_ROWS = 30


def _table(status: Status, bands: list[BandStatus], marked: str | None) -> Table:
    hidden = len(status.bands) - len(bands)
    caption = f"and {hidden:,} more; -F json lists them all" if hidden else None
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False, caption=caption)
    table.add_column("band", no_wrap=True, max_width=24)
    for name in ("MHz", "verdict", "occupancy", "95% range", "rate", "of looks", "last seen"):
        table.add_column(name, justify="left" if name == "verdict" else "right", no_wrap=True, min_width=len(name))
    if unknown := any(band.unknown_looks > 0.01 * band.looks for band in bands):
        table.add_column("unknown", justify="right", no_wrap=True)
    all_looks = max(1, sum(band.looks for band in status.bands))
    for band in bands:
        table.add_row(
            Text(band.band),
            format_mhz((band.low_hz + band.high_hz) / 2),
            Text(band.verdict or "-", _STYLES.get(band.verdict or "", "")),
            percent(band.occupancy),
            interval(band),
            "-" if band.rate_bps is None else format_rate(band.rate_bps),
            f"{band.looks / all_looks:.0%}",
            "-" if band.age_s is None else format_seconds(band.age_s),
            *[f"{band.unknown_looks / max(band.looks, 1):.0%}"] * unknown,
            style="bold" if band.band == marked else "dim" if band.left_out else "",
        )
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
    shown = [band for band in status.ranked() if band.rank <= _CLOSING_ROWS or band.band == status.advice.current]
    console.print(_table(status, shown, status.advice.best), _footer(status), "", sep="\n")
    console.print(Text(headline(status), "bold"), *map(Text, explanation(status)), sep="\n", soft_wrap=True)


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
        rows = max(3, self._console.height - 8)
        # The order holds still while every band fits; otherwise the leaders are what matters.
        bands = list(status.bands) if len(status.bands) <= rows else status.ranked()[:rows]
        advice = Text(f"{headline(status, live=True)}    Free now: {status.advice.free_now or 'none'}", "bold")
        bar = [] if status.progress is None else [ProgressBar(1, status.progress, width=min(self._console.width, 72))]
        return Group(_table(status, bands, status.advice.standing), "", advice, _footer(status), *bar)

    def close(self, status: Status) -> None:
        if self._live:
            self._live.stop()
        print_ranking(self._console, status)
