"""A scan's outputs: the live list, CSV, JSON, annotations and the history."""

import logging
import math
import time
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from functools import lru_cache, partial
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sdr_sense.errors import InputError
from sdr_sense.outputs import make_output, parse_output
from sdr_sense.outputs.base import Output, OutputOptions, Worker
from sdr_sense.outputs.closing_csv import ClosingCsv
from sdr_sense.outputs.lines import JsonLines
from sdr_sense.sensing import Run, Status, Step
from sdr_sense.sensing.scan import Scanner, ScanStatus, Signal
from sdr_sense.sensing.wording import troubles
from sdr_sense.units import format_mhz, format_range, format_seconds

if TYPE_CHECKING:
    from sdr_sense.history.reader import StoredSignal

log = logging.getLogger(__name__)

_CLOSING_ROWS = 200
_STEADY_DUTY = 0.95
_SAVE_EVERY_S = 10.0
_ORDER = ("#", "MHz", "width", "SNR", "first", "last", "count", "duty", "period", "channel", "note")
_TEXT_COLUMNS = ("channel", "note")


def _own(status: Status) -> ScanStatus:
    assert isinstance(status, ScanStatus)
    return status


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _width(hz: float) -> str:
    return f"{hz / 1e6:.3g} MHz" if hz >= 999_500 else f"{hz / 1e3:.3g} kHz"


def _figures(signals: Sequence["Signal | StoredSignal"]) -> dict[str, list[str]]:
    """The columns that a scan's list and a history's share."""
    digits = max((len(format_mhz(s.center_hz).partition(".")[2]) for s in signals), default=0)
    return {
        "MHz": [f"{s.center_hz / 1e6:.{max(digits, 3)}f}" for s in signals],
        "width": [_width(s.width_hz) for s in signals],
        "SNR": [f"{s.snr_db:.0f} dB" for s in signals],
        "duty": [
            f"{s.duty:.0%}" if s.duty >= 0.1 else f"{s.duty:.1%}" if s.duty >= 0.001 else "<0.1%" for s in signals
        ],
        "period": ["" if s.period_s is None else f"{s.period_s:.4g} s" for s in signals],
    }


def _columns(status: ScanStatus, signals: list[Signal], live: bool) -> dict[str, list[str]]:
    return _figures(signals) | {
        "#": [str(s.signal) for s in signals],
        "first": [format_seconds(s.first_s) for s in signals],
        "last": [
            ("now" if s.on else f"{format_seconds(max(status.t_s - s.last_s, 0))} ago")
            if live
            else format_seconds(s.last_s)
            for s in signals
        ],
        "count": [f"{s.transmissions:,}" for s in signals],
        "channel": [s.channel or "" for s in signals],
        "note": ["new" * bool(s.new) for s in signals],
    }


def _fitted(columns: dict[str, list[str]], width: int, caption: str | None, news: Sequence[bool] = ()) -> Table:
    columns = {name: columns[name] for name in _ORDER if any(columns.get(name, ()))}
    # A narrow screen loses whole columns, never digits.
    for spare in ("first", "#", "channel", "count", "width", "duty"):
        if sum(max(map(len, [name, *cells])) + 2 for name, cells in columns.items()) - 2 > width:
            columns.pop(spare, None)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False, caption=caption)
    for name in columns:
        table.add_column(name, justify="left" if name in _TEXT_COLUMNS else "right", no_wrap=True)
    for cells, is_news in zip_longest(zip(*columns.values(), strict=True), news):
        table.add_row(*map(Text, cells), style="bold green" if is_news else "")
    return table


def _table(status: ScanStatus, signals: list[Signal], width: int, live: bool) -> list[Table | str]:
    if not signals:
        return []
    hidden = len(status.signals) - len(signals)
    caption = f"and {hidden:,} {'more' if live else 'weaker; -F csv lists them all'}" if hidden else None
    news = [live and signal.on and signal.duty < _STEADY_DUTY for signal in signals]
    return [_fitted(_columns(status, signals, live), width, caption, news), ""]


def print_stored(console: Console, signals: Sequence["StoredSignal"], zone: tzinfo | None) -> None:
    """The signals of a history, with their times on the clock of `zone`, or of this machine."""
    if not signals:
        return
    shown = sorted(sorted(signals, key=lambda s: -s.snr_db)[:_CLOSING_ROWS], key=lambda s: s.center_hz)
    times = {
        name: [f"{datetime.fromtimestamp(time_s, UTC).astimezone(zone):%Y-%m-%d %H:%M}" for time_s in times_s]
        for name, times_s in (("first", [s.first_s for s in shown]), ("last", [s.last_s for s in shown]))
    }
    hidden = len(signals) - len(shown)
    caption = f"and {hidden:,} weaker; -F json lists them all" if hidden else None
    console.print(Text(f"Scans have heard {_count(len(signals), 'signal')}", "bold"))
    console.print(_fitted(_figures(shown) | times, console.width, caption))
    console.print()


def _headline(status: ScanStatus) -> str:
    if not status.slots:
        return "Nothing has been sensed"
    extent, new = (
        format_range(status.ranges_hz[0][0], status.ranges_hz[-1][1]),
        sum(bool(s.new) for s in status.signals),
    )
    found = _count(len(status.signals), "signal") if status.signals else "No signal heard"
    return f"{found} in {extent} after {format_seconds(status.t_s)}{f', {new:,} new' * bool(new)}"


def explanation(status: ScanStatus) -> list[str]:
    lines = []
    if status.slots and status.covered < 1:
        lines.append(
            f"Only {math.floor(100 * status.covered)}% of the range has been seen; scan for longer, or scan less."
        )
    if status.advice.unreferenced and status.slots:
        lines.append("Nothing showed what noise alone looks like, so a featureless signal could pass for it.")
    return [*lines, *(f"{trouble}." for trouble in troubles(status))]


def _newest_first(signal: Signal) -> tuple[bool, float]:
    """A steady carrier is always on, and is news only when it is found."""
    is_steady = signal.duty >= _STEADY_DUTY
    return is_steady or not signal.on, -(signal.first_s if is_steady else signal.last_s)


class SignalTerminal(Output):
    def __init__(self, console: Console, animate: bool) -> None:
        self._console = console
        self._status: ScanStatus | None = None
        self._live = Live(console=console, transient=True, get_renderable=self._frame) if animate else None

    def open(self) -> None:
        if self._live:
            self._live.start()

    def show(self, status: Status) -> None:
        self._status = _own(status)  # rich draws it on a thread of its own

    def _frame(self) -> Group:
        if not (status := self._status) or not status.slots:
            return Group(Text("Measuring the noise floor...", "dim"))
        width, signals = (
            self._console.width,
            sorted(status.signals, key=_newest_first)[: max(3, self._console.height - 8)],
        )
        seen = [f"{math.floor(100 * status.covered)}% seen so far"] * (status.covered < 1)
        footer = Text("; ".join([*seen, *troubles(status), "Ctrl-C ends the scan"]), "dim")
        bar = [] if status.progress is None else [ProgressBar(1, status.progress, width=min(width, 72))]
        return Group(*_table(status, signals, width, live=True), Text(_headline(status), "bold"), footer, *bar)

    def close(self, status: Status) -> None:
        if self._live:
            self._live.stop()
        if self.abandoned:
            return
        status = _own(status)
        strongest = sorted(status.signals, key=lambda s: (not s.new, -s.snr_db))[:_CLOSING_ROWS]
        for part in _table(status, sorted(strongest, key=lambda s: s.center_hz), self._console.width, live=False):
            self._console.print(part)
        self._console.print(Text(_headline(status), "bold"), *map(Text, explanation(status)), sep="\n", soft_wrap=True)


class _SignalJson(JsonLines):
    """Events and the summary. The looks are at whole tunings, and mean nothing to the user."""

    def write(self, step: Step) -> None:
        super().write(step._replace(looks=[]))


class _SignalCsv(ClosingCsv):
    """It is also a band plan, with a channel for each signal."""

    header = ("name", *Signal._fields[:-1])

    def rows(self, status: Status) -> list[tuple[object, ...]]:
        return [(format_mhz(signal.center_hz), *signal[:-1]) for signal in _own(status).signals]


class SignalHistory(Output):
    """Tells the scanner what earlier scans heard, and saves its list as it grows."""

    def __init__(self, path: Path, scanner: Scanner, retention_s: float | None) -> None:
        from sdr_sense.history.signals import SignalStore

        self._store, self._scanner = SignalStore(path, scanner.radios[0].simulated, retention_s), scanner
        self._failing = False

    def open(self) -> None:
        self._opened_s, self._saved_s = time.time(), time.monotonic()
        self._store.open(self._epoch_s() + self._scanner.now_s)
        self._worker = Worker("the history", self._scanner.live, depth=1)
        self._scanner.is_known = lru_cache(1 << 14)(lambda *signal: self._store.row_of(*signal) is not None)

    def _epoch_s(self) -> float:
        """A recording that does not say when it was made is filed under the present time."""
        epoch_s = self._scanner.epoch_s
        return self._opened_s if epoch_s is None else epoch_s

    def show(self, status: Status) -> None:
        if self._scanner.live and time.monotonic() > self._saved_s + _SAVE_EVERY_S:
            self._saved_s = time.monotonic()
            self._worker.submit(partial(self._try_saving, _own(status).signals, self._epoch_s()), items=0)

    def _try_saving(self, signals: tuple[Signal, ...], epoch_s: float) -> None:
        try:
            self._store.save(signals, epoch_s)
            self._failing = False
        except InputError as error:
            if not self._failing:
                log.warning("%s. The scan goes on, and it is retried.", error)
            self._failing = True

    def close(self, status: Status) -> None:
        try:
            self._worker.close()
            if not self.abandoned:
                self._store.save(_own(status).signals, self._epoch_s())
        finally:
            self._store.close()


_AS_IN_RUN = ("html", "http", "rtl_power", "wwb")
_KINDS: dict[str, type[Output]] = {"json": _SignalJson, "csv": _SignalCsv}


def make_scan_output(text: str, run: Run, options: OutputOptions) -> Output:
    """Build the output that `-F text` names."""
    kind, target = parse_output(text)
    if kind in _AS_IN_RUN:
        return make_output(text, run, options)
    if kind == "sigmf":
        from sdr_sense.outputs.annotations import TransmissionAnnotations

        return TransmissionAnnotations(target, run, options)
    if kind not in _KINDS:
        raise InputError(f"-F {kind} is not for a scan; choose from: {', '.join([*_KINDS, 'sigmf', *_AS_IN_RUN])}")
    return _KINDS[kind](target, run, options)
