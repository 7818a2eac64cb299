"""What a run has produced and the history has not yet saved. Times are Unix times.

The ledger's totals only grow, so a minute's totals are those at its end less those at its start. A live run's backlog
is bounded, and counts what it has to drop. This class takes no lock; `History` does.
"""

import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import orjson

from sdr_sense.history.cautions import Cautions
from sdr_sense.history.layout import MINUTE, PRESENT_WINDOWS_S, Sums, floor_to
from sdr_sense.history.learnt import learnt_by
from sdr_sense.history.reader import Present
from sdr_sense.history.writer import Learnt, StoredEvent
from sdr_sense.sensing import Outage, Sensor, Status, Step
from sdr_sense.sensing.totals import WINDOW_ROWS, Totals

_LEARNT_EVERY_S = 60.0  # a policy's state can be ten times the size of a minute's totals
_PRESENT_EVERY_S = 1.0
_MAX_BYTES = 16 << 20  # of minutes, while the disk is full: about a day of 100 bands
_MAX_EVENTS = 10_000

Minute = tuple[int, Sums]  # its start and its totals


class Batch(NamedTuple):
    """A copy of the backlog, to be saved in one transaction."""

    minutes: list[Minute]
    unfinished: Minute | None
    events: list[StoredEvent]
    outages: dict[int, Outage]
    present: Present | None
    learnt: Learnt | None


class Backlog:
    def __init__(self, sensor: Sensor, is_recording: bool) -> None:
        self._sensor, self._is_recording = sensor, is_recording
        self.dropped = 0  # looks and events
        self.has_changed = False  # since the last batch
        self.minute_s: int | None = None  # the start of the minute in progress
        self.latest_s: float | None = None  # the time of the latest looks
        self._minutes: list[Minute] = []  # those that are over
        self._events: list[StoredEvent] = []
        self._cautions = Cautions(sensor.names)
        self._outages: dict[int, Outage] = {}  # by the number of the alarm
        self._alarm_starts_s: dict[int, float] = {}  # kept, so that a step of the clock cannot make two outages of one
        self._present: Present | None = None
        self._learnt: Learnt | None = None
        self._present_due_s = self._learnt_due_s = -math.inf  # on the monotonic clock

    def start(self, first_learnt_s: float) -> None:
        """Count from the ledger's present totals. The learnt state is first copied after `first_learnt_s` seconds."""
        self._sums_at_minute = self._sums = self._run_sums()
        self._learnt_due_s = time.monotonic() + first_learnt_s

    @property
    def nbytes(self) -> int:
        return len(self._minutes) * self._sums.values.nbytes

    @property
    def is_full(self) -> bool:
        return self.nbytes >= _MAX_BYTES

    def add(self, step: Step, epoch_s: float) -> None:
        """`epoch_s` is the Unix time of the run's start."""
        self.has_changed = True
        for event in step.events:
            if self._sensor.live and len(self._events) >= _MAX_EVENTS:
                self.dropped += 1
            else:
                details = orjson.dumps(event.details, option=orjson.OPT_SERIALIZE_NUMPY).decode()
                self._events.append((epoch_s + event.t_s, event.event, details))
        if step.looks:
            self._events += self._cautions.note(step.looks, epoch_s)
            self._add_looks(epoch_s + float(step.looks[0].t_s[0]))
        for event in step.events:
            if event.event == "alarm_end":
                self._add_outage(event.details, epoch_s)
        if step.events or time.monotonic() >= self._present_due_s:
            self._copy_present(epoch_s)
        if time.monotonic() >= self._learnt_due_s:
            self._copy_learnt()

    def finish(self, status: Status, epoch_s: float) -> None:
        self._copy_learnt()
        self._events += self._cautions.last(status.advice.unreferenced)
        self._copy_present(epoch_s)

    def batch(self) -> Batch:
        """Everything stays in the backlog until `remove` says that it was saved."""
        self.has_changed = False
        minutes, events, outages = list(self._minutes), list(self._events), dict(self._outages)
        return Batch(minutes, self._unfinished(), events, outages, self._present, self._learnt)

    def remove(self, saved: Batch) -> None:
        """Whatever has been added or replaced since the batch was made stays."""
        del self._minutes[: len(saved.minutes)]
        del self._events[: len(saved.events)]
        self._outages = {alarm: new for alarm, new in self._outages.items() if new is not saved.outages.get(alarm)}
        if self._learnt is saved.learnt:
            self._learnt = None

    def unsaved(self) -> int:
        """The number of looks and events that it holds."""
        minutes = filter(None, [*self._minutes, self._unfinished()])
        return sum(map(_looks, minutes)) + len(self._events)

    def _run_sums(self) -> Sums:
        ledger = self._sensor.ledger
        return Sums(ledger.slots, np.hstack([account.run.values for account in ledger.accounts]))

    def _add_looks(self, time_s: float) -> None:
        minute_s = floor_to(time_s, MINUTE)
        if self._is_recording and self.minute_s is not None:
            minute_s = max(minute_s, self.minute_s)  # its minutes replace stored ones, so it must never return to one
        if minute_s != self.minute_s:
            if ended := self._unfinished():
                if self._sensor.live and self.is_full:
                    self.dropped += _looks(ended)
                else:
                    self._minutes.append(ended)
            self.minute_s, self._sums_at_minute = minute_s, self._sums
        self._sums, self.latest_s = self._run_sums(), time_s

    def _unfinished(self) -> Minute | None:
        return None if self.minute_s is None else (self.minute_s, self._sums - self._sums_at_minute)

    def _add_outage(self, alarm: Mapping[str, Any], epoch_s: float) -> None:
        number, ended = alarm["alarm"], "duration_s" in alarm
        start_s = self._alarm_starts_s.setdefault(number, epoch_s + alarm["start_s"])
        duration_s = alarm["duration_s"] if ended else self._sensor.ledger.seen_s.max() - alarm["start_s"]
        if len(self._outages) < _MAX_EVENTS:
            details = tuple(alarm["bands"]), alarm["low_hz"], alarm["high_hz"], alarm["rise_db"]
            self._outages[number] = Outage(start_s, float(start_s + duration_s), ended, *details)
        if ended:
            del self._alarm_starts_s[number]

    def _copy_present(self, epoch_s: float) -> None:
        """The open alarms, the advice, and the evidence of the last few seconds."""
        if self.latest_s is None:
            return
        sensor, windows = self._sensor, []
        for alarm in sensor.alarms.open:
            self._add_outage(alarm.as_dict(), epoch_s)
        for evidence in sensor.ledger.evidence():
            values = np.concatenate([evidence.windows.values, evidence.totals.values[None, WINDOW_ROWS]])
            long_enough = np.searchsorted(Totals(values).watched_s.max(axis=1), PRESENT_WINDOWS_S)
            windows.append(values.take(long_enough, axis=0, mode="clip"))
        best = None if sensor.answer.best is None else sensor.names[sensor.answer.best]
        self._present = Present(self.latest_s, best, sensor.answer.reason, np.concatenate(windows, axis=2))
        self._present_due_s = time.monotonic() + _PRESENT_EVERY_S

    def _copy_learnt(self) -> None:
        self._learnt = learnt_by(self._sensor)
        self._learnt_due_s = time.monotonic() + _LEARNT_EVERY_S


def _looks(minute: Minute) -> int:
    _, sums = minute
    return round(sums.totals().looks.sum())
