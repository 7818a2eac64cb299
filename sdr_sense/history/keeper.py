"""Keeps a history up to date with a sensor's ledger, and fills the ledger from it at the start."""

import logging
import math
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from datetime import tzinfo
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from sdr_sense.errors import InputError
from sdr_sense.history import recordings
from sdr_sense.history.cautions import Cautions
from sdr_sense.history.layout import DAY, HOUR, MINUTE, PRESENT_WINDOWS_S, Sums, floor_to
from sdr_sense.history.reader import Present, explained
from sdr_sense.history.series import Column, Series, edges
from sdr_sense.history.writer import Learnt, StoredEvent, Writer, check_writable
from sdr_sense.sensing import Outage, Pattern, Sensor, Status, Step
from sdr_sense.sensing.totals import FIELDS, WINDOW_ROWS, Totals

log = logging.getLogger(__name__)

SAVE_EVERY_S = 7.0  # as seldom as a crash that may lose 10 s allows, to spare an SD card
_LEARNT_EVERY_S = 60.0  # a policy's state can be ten times the size of a minute's totals
_PRESENT_EVERY_S = 1.0
_PATTERNS_AFTER_S = 600.0  # a storm of outages must not make it search all of them after each
_BATCH_BYTES = 2 << 20  # a replay saves as soon as this much waits
_MOST_WAITING_BYTES = 16 << 20  # while the disk is full: about a day of 100 bands
_MOST_WAITING_EVENTS = 10_000
_USUAL = "usual of radio "  # among the learnt arrays, what the alarms go by
_LONGEST_GAP_SHARE = 0.1  # of the retention, is the most that one gap counts for


class History:
    """The loop only notes the growth of the ledger. A thread saves that, and retries while it cannot."""

    def __init__(
        self, path: Path, sensor: Sensor, retention_s: float | None = None, zone: tzinfo | None = None
    ) -> None:
        """Daily patterns are found on the clock of `zone`, or of this machine."""
        self._path, self._ledger = path, sensor.ledger
        self.dropped = 0  # looks and events that could not be saved
        self._sensor, self._retention_s, self._zone = sensor, retention_s, zone
        self._recording = recordings.recording_file(sensor)
        check_writable(path, sensor.radios[0].simulated)
        # A policy knows its own state from another's, but not whether the rewards meant the same.
        self._rewards = f"{sensor.goal} {sensor.settings['link_snr_db']}"
        self._minutes: deque[tuple[int, Sums]] = deque()  # that are over, and not yet saved
        self._events: deque[StoredEvent] = deque()
        self._cautions = Cautions(sensor.names)
        self._outages: dict[int, Outage] = {}  # by the number of the alarm, as far as they are not yet saved
        self._starts_s: dict[int, float] = {}  # of the open alarms; a step of the clock must not make two of one
        self._patterns: tuple[Pattern, ...] | None = None  # newly found, and not yet given to the sensor
        self._patterns_s = -math.inf  # the Unix time at which they were last looked for
        self._ended_since = False  # an outage has, and may complete one
        self._expired: deque[Sums] = deque()  # deleted from the file, and still in the sensor's totals
        self._minute_s: int | None = None  # the one in progress
        self._expiry_span_s = HOUR if (self._retention_s or 0) >= DAY else MINUTE
        self._expiry_due_s = self._expiry_done_s = 0  # the hour or minute in which old history is, or was, deleted
        self._present: Present | None = None
        self._present_due_s = -math.inf
        self._latest_s: float | None = None  # the Unix time of the latest looks
        self._learnt: Learnt | None = None
        self._saved_learnt: Learnt | None = None
        self._unsaved = False
        self._failure: Exception | None = None
        self._noting, self._saving, self._closing = threading.Lock(), threading.Lock(), threading.Event()

    def open(self) -> None:
        with explained(self._path):
            self._writer = Writer(self._path, durable=self._sensor.live)
            try:
                self._resume()
            except BaseException:
                self._writer.close()
                raise
        self._ledger.bucket_s = MINUTE
        self._minute_began = self._latest = self._sums()
        self._learnt_due_s = time.monotonic() + SAVE_EVERY_S / 2
        self._thread = threading.Thread(target=self._keep_saving, name="history", daemon=True)
        self._thread.start()

    def _resume(self) -> None:
        sensor, writer = self._sensor, self._writer
        self._undated_epoch_s: float = floor_to(time.time(), MINUTE)
        columns = [
            Column(account.radio, *segment)
            for account in self._ledger.accounts
            for segment in zip(*(values.tolist() for values in account.segments), strict=True)
        ]
        radios, simulated = _radios(sensor.status()), sensor.radios[0].simulated
        self._series = Series(sensor.bands, FIELDS, sensor.goal, sensor.settings, radios, columns, simulated)
        number = self._choose_series()
        if self._recording:
            identity = recordings.identify(self._recording) | {"epoch_s": self._epoch_s()}
            self._series = replace(self._series, recording=identity)
        writer.begin(self._series, number)
        now_s = self._epoch_s() + sensor.now_s
        if self._retention_s:
            self._expiry_due_s = self._expiry_done_s = floor_to(now_s, self._expiry_span_s)
            with writer.db:
                writer.expire(self._cutoff_s(self._expiry_due_s))
        replayed = number if self._recording else None
        earlier = self._fill_ledger(replayed)
        if earlier.slots:
            log.info("Resuming from %s, which holds %s slots.", self._path, f"{earlier.slots:,}")
        if sensor.epoch_s is None and not replayed:
            log.info("The recording does not say when it was made, so the history files it under the present time.")
        elif not sensor.live and writer.total(self._series, now_s, now_s + 1, without=replayed).slots:
            log.info("The history already has looks from the minute in which this source begins; both will count.")

    def _fill_ledger(self, replayed: int | None) -> Sums:
        """Give the ledger, the advice and the policy what earlier runs left."""
        sensor, writer, series = self._sensor, self._writer, self._series
        earlier = writer.total(series, without=replayed)
        windows = writer.windows(series, -math.inf, math.inf, without=replayed)
        for account, past in zip(self._ledger.accounts, series.by_radio(earlier.totals(), windows), strict=True):
            account.resume(past.totals, past.windows)
        self._ledger.past_slots = earlier.slots
        same_bands = (n for n, stored in writer.series.items() if edges(stored.bands) == edges(sensor.bands))
        for number in () if self._recording else same_bands:
            rewards, arrays = writer.learnt(number)
            if rewards == self._rewards and hasattr(sensor.policy, "restore"):
                sensor.policy.restore({name: array for name, array in arrays.items() if not name.startswith(_USUAL)})
                break
        if not self._recording:
            # Levels differ with the gain, so only the same series knows what is usual.
            arrays = writer.learnt(writer.number)[1]
            for radio, spells in enumerate(sensor.alarms.spells):
                spells.restore(arrays.get(f"{_USUAL}{radio}"))
        # A recording that is replayed again will raise its own outages again.
        sensor.alarms.remember(writer.outages(-math.inf, self._epoch_s() if replayed else math.inf))
        sensor.allow_for(self._find_patterns(self._epoch_s() + sensor.now_s))
        latest = writer.latest(-math.inf, math.inf)
        sensor.resume(*(latest[1][1:3] if latest and latest[0] != replayed else (None, "")))
        return earlier

    def _find_patterns(self, now_s: float) -> tuple[Pattern, ...]:
        self._patterns_s, self._ended_since = now_s, False
        # A scene begins at the same time in every run, so all that the history holds is its past.
        until_s = math.inf if self._series.simulated and not self._sensor.live else now_s + 1
        return self._writer.patterns(self._series, until_s, self._zone)

    def _choose_series(self) -> int | None:
        stored = self._writer.series
        if not self._recording:
            return next((number for number, series in stored.items() if series.continues(self._series)), None)
        if number := recordings.earlier_replay(self._recording, self._sensor, stored):
            log.info("The history already holds %s; this replay replaces what it covers.", self._recording)
            self._undated_epoch_s = (stored[number].recording or {})["epoch_s"]
        return number

    def _epoch_s(self) -> float:
        epoch_s = self._sensor.epoch_s
        return self._undated_epoch_s if epoch_s is None else epoch_s

    def _cutoff_s(self, now_s: int) -> int:
        """Where the retention ends, counted back from now.

        A wrong step of the clock looks just like a long gap, and must not expire everything, so a gap counts in part.
        """
        span_s, left_s = self._expiry_span_s, self._retention_s or 0.0
        longest_gap_s = max(_LONGEST_GAP_SHARE * left_s, span_s)
        reached_s = now_s
        for start_s in self._writer.starts_before(now_s, span_s):
            counted_s = min(reached_s - start_s, longest_gap_s)
            if counted_s > left_s:
                break
            reached_s, left_s = start_s, left_s - counted_s
        return floor_to(reached_s - left_s, span_s)

    def _sums(self) -> Sums:
        """Of this run."""
        return Sums(self._ledger.slots, np.hstack([account.run.values for account in self._ledger.accounts]))

    def _note_outage(self, alarm: Mapping[str, Any]) -> None:
        number, ended = alarm["alarm"], "duration_s" in alarm
        start_s = self._starts_s.setdefault(number, self._epoch_s() + alarm["start_s"])
        end_s = start_s + alarm.get("duration_s", self._sensor.ledger.seen_s.max() - alarm["start_s"])
        if len(self._outages) < _MOST_WAITING_EVENTS:
            place = tuple(alarm["bands"]), alarm["low_hz"], alarm["high_hz"], alarm["rise_db"]
            self._outages[number] = Outage(start_s, float(end_s), ended, *place)
        if ended:
            del self._starts_s[number]

    def _note_present(self, time_s: float) -> None:
        sensor, windows = self._sensor, []
        for alarm in sensor.alarms.open:
            self._note_outage(alarm.as_dict())
        for evidence in self._ledger.evidence():
            values = np.concatenate([evidence.windows.values, evidence.totals.values[None, WINDOW_ROWS]])
            places = np.searchsorted(Totals(values).watched_s.max(axis=1), PRESENT_WINDOWS_S)
            windows.append(values.take(places, axis=0, mode="clip"))
        best = None if sensor.answer.best is None else sensor.names[sensor.answer.best]
        self._present = Present(time_s, best, sensor.answer.reason, np.concatenate(windows, axis=2))
        self._present_due_s = time.monotonic() + _PRESENT_EVERY_S

    def _note_learnt(self) -> None:
        policy = self._sensor.policy
        usual = {f"{_USUAL}{radio}": spells.state() for radio, spells in enumerate(self._sensor.alarms.spells)}
        self._learnt = Learnt(self._rewards, {**(policy.state() if hasattr(policy, "state") else {}), **usual})
        self._learnt_due_s = time.monotonic() + _LEARNT_EVERY_S

    def write(self, step: Step) -> None:
        if step.looks or step.events:
            with self._noting:
                self._note(step)
        if not self._sensor.live and (
            self._waiting_bytes() > _BATCH_BYTES
            or self._expiry_due_s != self._expiry_done_s
            or (self._ended_since and self._patterns_due())
        ):
            self._catch_up()
        if self._patterns is not None:
            with self._noting:
                patterns, self._patterns = self._patterns, None
            self._sensor.allow_for(patterns)
        while self._expired:
            self._forget(self._expired.popleft())

    def _note(self, step: Step) -> None:
        epoch_s, self._unsaved = self._epoch_s(), True
        for event in step.events:
            if len(self._events) < _MOST_WAITING_EVENTS or not self._sensor.live:
                details = orjson.dumps(event.details, option=orjson.OPT_SERIALIZE_NUMPY).decode()
                self._events.append((epoch_s + event.t_s, event.event, details))
            else:
                self.dropped += 1
        if step.looks:
            self._events += self._cautions.note(step.looks, epoch_s)
            minute_s = floor_to(epoch_s + step.looks[0].t_s[0], MINUTE)
            # A recording's minutes replace stored ones, so it must never come back to a minute.
            if self._minute_s is None or (minute_s > self._minute_s if self._recording else minute_s != self._minute_s):
                self._end_minute()
                self._minute_s = minute_s
                if self._retention_s:
                    self._expiry_due_s = floor_to(minute_s, self._expiry_span_s)
            self._latest, self._latest_s = self._sums(), epoch_s + float(step.looks[0].t_s[0])
        for event in step.events:
            if event.event == "alarm_end":
                self._note_outage(event.details)
                self._ended_since = True
        if self._latest_s is not None and (step.events or time.monotonic() >= self._present_due_s):
            self._note_present(self._latest_s)
        if time.monotonic() >= self._learnt_due_s:
            self._note_learnt()

    def _unfinished(self) -> tuple[int, Sums] | None:
        return None if self._minute_s is None else (self._minute_s, self._latest - self._minute_began)

    def _end_minute(self) -> None:
        if minute := self._unfinished():
            if self._waiting_bytes() < _MOST_WAITING_BYTES or not self._sensor.live:
                self._minutes.append(minute)
            else:
                self.dropped += _looks(minute[1])
        self._minute_s, self._minute_began = None, self._latest

    def _waiting_bytes(self) -> int:
        return len(self._minutes) * self._latest.values.nbytes

    def _catch_up(self) -> None:
        """A replay waits for the disk. If that fails it goes on, until it would have to lose something."""
        full = self._waiting_bytes() > _MOST_WAITING_BYTES
        if (full or not self._failure) and not self._save() and full:
            raise self._unwritable()

    def _forget(self, expired: Sums) -> None:
        accounts = self._ledger.accounts
        ends = np.cumsum([len(account.segments.band) for account in accounts])
        for account, values in zip(accounts, np.split(expired.values, ends[:-1], axis=1), strict=True):
            account.forget(Totals(values))
        self._ledger.past_slots -= expired.slots

    def _keep_saving(self) -> None:
        while not self._closing.wait(SAVE_EVERY_S):
            if self._unsaved or self._failure:
                self._save()

    def _save(self) -> bool:
        with self._saving:
            with self._noting:
                minutes, events, unfinished = list(self._minutes), list(self._events), self._unfinished()
                expiry_s, learnt, present, self._unsaved = self._expiry_due_s, self._learnt, self._present, False
                outages = dict(self._outages)
            try:
                with explained(self._path), self._writer.db:
                    self._writer.save(minutes, unfinished, events)
                    self._writer.save_outages(outages)
                    if present:
                        self._writer.save_present(present)
                    if learnt and learnt is not self._saved_learnt:
                        self._writer.save_learnt(learnt)
                    expired = [] if expiry_s == self._expiry_done_s else [self._expire(expiry_s)]
                    patterns = self._find_patterns(self._latest_s or 0.0) if self._patterns_due() else None
            except InputError as error:
                if not self._failure:
                    log.warning(
                        "%s cannot be written (%s); sensing goes on, and it is retried.", self._path, error.__cause__
                    )
                self._failure = error
                return False
            if self._failure:
                log.info("%s is being written again.", self._path)
            self._expired.extend(expired)
            self._failure, self._expiry_done_s, self._saved_learnt = None, expiry_s, learnt
            with self._noting:
                self._minutes = deque(islice(self._minutes, len(minutes), None))
                self._events = deque(islice(self._events, len(events), None))
                self._outages = {alarm: new for alarm, new in self._outages.items() if new is not outages.get(alarm)}
                self._patterns = self._patterns if patterns is None else patterns
            return True

    def _patterns_due(self) -> bool:
        """Soon after an outage, and each hour, since one that stays away counts too."""
        wait_s = _PATTERNS_AFTER_S if self._ended_since else HOUR
        return self._latest_s is not None and abs(self._latest_s - self._patterns_s) >= wait_s

    def _expire(self, now_s: int) -> Sums:
        cutoff_s = self._cutoff_s(now_s)
        expired = self._writer.total(self._series, until_s=cutoff_s)
        self._writer.expire(cutoff_s)
        return expired

    def _unwritable(self) -> InputError:
        cause = self._failure and self._failure.__cause__
        return InputError(f"the end of this run is missing from {self._path} ({cause}); free some space on its disk")

    def close(self, status: Status) -> None:
        self._closing.set()
        self._thread.join()
        with closing(self._writer):
            self._note_learnt()
            self._events += self._cautions.last(status.advice.unreferenced)
            if self._latest_s is not None:
                self._note_present(self._latest_s)
            if self._save():
                self._describe(replace(self._series, settings=dict(status.settings), radios=_radios(status)))
                return
        waiting = [*self._minutes, *filter(None, [self._unfinished()])]
        self.dropped += sum(_looks(sums) for _, sums in waiting) + len(self._events)
        if not self._sensor.live:
            raise self._unwritable()
        log.warning("%s.", self._unwritable())

    def _describe(self, series: Series) -> None:
        try:
            with self._writer.db:
                self._writer.describe(series)
        except sqlite3.Error as error:
            log.warning("The run's last settings could not be added to %s (%s).", self._path, error)


def _radios(status: Status) -> dict[str, dict[str, str | float]]:
    return {radio.radio: dict(radio.settings) for radio in status.radios}


def _looks(sums: Sums) -> int:
    return round(sums.totals().looks.sum())
