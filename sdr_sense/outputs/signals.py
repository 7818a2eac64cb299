"""A scan's outputs: its list on the terminal, as a table and as CSV, and the history."""

import logging
import math
import time
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text

from sdr_sense.errors import InputError
from sdr_sense.outputs.base import Output, Worker
from sdr_sense.outputs.closing_csv import ClosingCsv
from sdr_sense.outputs.listing import Column, Listing, View, answer, more
from sdr_sense.outputs.table import FullTable
from sdr_sense.outputs.terminal import LiveTerminal
from sdr_sense.sensing import Status
from sdr_sense.sensing.scan import Scanner, ScanStatus, Signal
from sdr_sense.sensing.wording import NO_REFERENCE, troubles
from sdr_sense.units import (
    format_count,
    format_mhz,
    format_mhz_column,
    format_range,
    format_relative_db,
    format_seconds,
    format_width,
)

if TYPE_CHECKING:
    from sdr_sense.history.reader import StoredSignal

log = logging.getLogger(__name__)

_CLOSING_ROWS = 200
_STEADY_DUTY = 0.95
_SAVE_EVERY_S = 10.0
_SPARE_COLUMNS = ("first heard", "#", "channel", "count", "width", "duty")


def _own(status: Status) -> ScanStatus:
    assert isinstance(status, ScanStatus)
    return status


def _duty(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{share:.1%}" if share >= 0.001 else "<0.1%"


def _measured(signals: Sequence["Signal | StoredSignal"], times: list[Column]) -> list[Column]:
    """The columns that a scan's list and a history's share, around those that say when each signal was heard."""
    return [
        Column("MHz", format_mhz_column([s.center_hz for s in signals])),
        Column("width", [format_width(s.width_hz) for s in signals]),
        Column("SNR", [format_relative_db(s.snr_db) for s in signals]),
        *times,
        Column("duty", [_duty(s.duty) for s in signals]),
        Column("period", ["" if s.period_s is None else format_seconds(s.period_s, digits=4) for s in signals]),
    ]


def _listing(columns: list[Column], caption: str | None, row_styles: Sequence[str] = ()) -> View:
    return [Listing([column for column in columns if any(column.cells)], row_styles, caption, _SPARE_COLUMNS), Text()]


def _table(status: ScanStatus, signals: list[Signal], live: bool) -> View:
    if not signals:
        return []

    def last_heard(signal: Signal) -> str:
        if not live:
            return f"at {format_seconds(signal.last_s)}"
        return "now" if signal.on else f"{format_seconds(max(status.t_s - signal.last_s, 0))} ago"

    times = [
        Column("first heard", [f"at {format_seconds(s.first_s)}" for s in signals]),
        Column("last heard", [last_heard(s) for s in signals]),
        Column("count", [f"{s.transmissions:,}" for s in signals]),
    ]
    columns = [
        Column("#", [str(s.signal) for s in signals]),
        *_measured(signals, times),
        Column("channel", [s.channel or "" for s in signals], "word"),
        Column("note", ["new" if s.new else "" for s in signals], "word"),
    ]
    news = ["bold green" if live and s.on and s.duty < _STEADY_DUTY else "" for s in signals]
    return _listing(columns, more(len(status.signals) - len(signals), "more" if live else "weaker"), news)


def stored_view(signals: Sequence["StoredSignal"], zone: tzinfo | None, full: bool = False) -> View:
    """The signals of a history, or the strongest of them, with times on the clock of `zone` or of this machine."""
    if not signals:
        return []

    def local(time_s: float) -> str:
        return f"{datetime.fromtimestamp(time_s, UTC).astimezone(zone):%Y-%m-%d %H:%M}"

    strongest = sorted(signals, key=lambda s: -s.snr_db)[: None if full else _CLOSING_ROWS]
    shown = sorted(strongest, key=lambda s: s.center_hz)
    times = [
        Column("first heard", [local(s.first_s) for s in shown]),
        Column("last heard", [local(s.last_s) for s in shown]),
    ]
    title = Text(f"Scans have heard {format_count(len(signals), 'signal')}", "bold")
    return [title, *_listing(_measured(shown, times), more(len(signals) - len(shown), "weaker"))]


def _closing_view(status: ScanStatus, full: bool) -> View:
    strongest = sorted(status.signals, key=lambda s: (not s.new, -s.snr_db))[: None if full else _CLOSING_ROWS]
    table = _table(status, sorted(strongest, key=lambda s: s.center_hz), live=False)
    return table + answer(_headline(status), explanation(status))


def _headline(status: ScanStatus) -> str:
    if not status.slots:
        return "Nothing has been sensed"
    found = f"Heard {format_count(len(status.signals), 'signal')}" if status.signals else "No signal heard"
    extent = format_range(status.ranges_hz[0][0], status.ranges_hz[-1][1])
    new = sum(bool(s.new) for s in status.signals)
    return f"{found} in {extent} after {format_seconds(status.t_s)}" + (f", {new:,} new" if new else "")


def _checked(status: ScanStatus) -> str:
    return f"{math.floor(100 * status.covered)}% of the range has been checked"


def explanation(status: ScanStatus) -> list[str]:
    lines = []
    if status.slots and status.covered < 1:
        lines.append(f"Only {_checked(status)}. Scan for longer, or scan a narrower range.")
    if status.advice.unreferenced and status.slots:
        lines.append(NO_REFERENCE)
    return lines + troubles(status)


def _newest_first(signal: Signal) -> tuple[bool, float]:
    """A steady carrier is always on, and is news only when it is found."""
    is_steady = signal.duty >= _STEADY_DUTY
    return is_steady or not signal.on, -(signal.first_s if is_steady else signal.last_s)


class SignalTerminal(LiveTerminal):
    def live_view(self, status: Status, rows: int) -> View:
        status = _own(status)
        table = _table(status, sorted(status.signals, key=_newest_first)[:rows], live=True)
        so_far = [f"So far, {_checked(status)}."] if status.covered < 1 else []
        footer = " ".join([*so_far, *troubles(status), "Ctrl-C ends the scan."])
        return [*table, Text(_headline(status), "bold"), Text(footer, "dim")]

    def closing_view(self, status: Status) -> View:
        return _closing_view(_own(status), full=False)


class SignalTable(FullTable):
    def view(self, status: Status) -> View:
        return _closing_view(_own(status), full=True)


class SignalCsv(ClosingCsv):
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
