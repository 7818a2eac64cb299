"""The output that keeps a history up to date, and resumes from it."""

import logging
import sqlite3
import threading
import time
from collections import deque
from contextlib import closing
from dataclasses import replace
from itertools import islice

import orjson

from sdr_sense.errors import InputError
from sdr_sense.outputs.base import Output, OutputOptions, output_path
from sdr_sense.outputs.history import recordings
from sdr_sense.outputs.history.layout import DAY, FIELDS, HOUR, MINUTE, Series, Sums, edges, floor_to
from sdr_sense.outputs.history.reader import explained, read_history
from sdr_sense.outputs.history.writer import Learnt, StoredEvent, Writer, lock, lock_path
from sdr_sense.sensing import Sensor, Status, Step

log = logging.getLogger(__name__)

SAVE_EVERY_S = 7.0  # as seldom as a crash that may lose 10 s allows, to spare an SD card
_LEARNT_EVERY_S = 60.0  # a policy's state can be ten times the size of a minute's totals
_BATCH_BYTES = 2 << 20  # a replay saves as soon as this much waits
_MOST_WAITING_BYTES = 16 << 20  # while the disk is full: about a day of 100 bands
_MOST_WAITING_EVENTS = 10_000
_LONGEST_GAP_SHARE = 0.1  # of the retention, is the most that one gap counts for


class History(Output):
    """The loop only notes differences of the sensor's totals. A thread saves them, and retries while it cannot."""

    def __init__(self, target: str, sensor: Sensor, options: OutputOptions) -> None:
        # The history is an input of the run, so that no other output replaces it, but it may not be any other input.
        others = tuple(path for radio in sensor.radios for path in radio.files)
        self._path = path = output_path(target, replace(options, inputs=others, overwrite=True))
        self._sensor, self._retention_s = sensor, options.retention_s
        self._recording = recordings.recording_file(sensor)
        if lock_path(path).exists():
            with explained(path):
                lock(path).close()
        if path.exists():
            with read_history(path) as reader:
                reader.check()
        # A policy knows its own state from another's, but not whether the rewards meant the same.
        self._rewards = f"{sensor.goal} {sensor.settings['link_snr_db']}"
        self._minutes: deque[tuple[int, Sums]] = deque()  # that are over, and not yet saved
        self._events: deque[StoredEvent] = deque()
        self._expired: deque[Sums] = deque()  # deleted from the file, and still in the sensor's totals
        self._minute_s: int | None = None  # the one in progress
        self._expiry_span_s = HOUR if (self._retention_s or 0) >= DAY else MINUTE
        self._expiry_due_s = self._expiry_done_s = 0  # the hour or minute in which old history is, or was, deleted
        self._standing: str | None = None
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
        self._sensor.cut_every_s = MINUTE
        self._minute_began = self._latest = self._sums()
        self._learnt_due_s = time.monotonic() + SAVE_EVERY_S / 2
        self._thread = threading.Thread(target=self._keep_saving, name="history", daemon=True)
        self._thread.start()

    def _resume(self) -> None:
        sensor, writer = self._sensor, self._writer
        self._undated_epoch_s: float = floor_to(time.time(), MINUTE)
        number = self._choose_series()
        identity = recordings.identify(self._recording) | {"epoch_s": self._epoch_s()} if self._recording else None
        self._series = Series(sensor.bands, FIELDS, sensor.goal, sensor.settings, _radios(sensor.status()), identity)
        writer.begin(self._series, number)
        now_s = self._epoch_s() + sensor.now_s
        if self._retention_s:
            self._expiry_due_s = self._expiry_done_s = floor_to(now_s, self._expiry_span_s)
            with writer.db:
                writer.expire(self._cutoff_s(self._expiry_due_s))
        replayed = number if self._recording else None
        earlier = writer.total(sensor.bands, without=replayed)
        rewards, standing, arrays = writer.learnt(number) if number and not replayed else (None, None, {})
        self._standing, arrays = (standing, arrays) if rewards == self._rewards else (None, {})
        sensor.resume(earlier.totals(), earlier.slots, arrays, self._standing)
        if earlier.slots:
            log.info("Resuming from %s, which holds %s slots.", self._path, f"{earlier.slots:,}")
        if sensor.epoch_s is None and not replayed:
            log.info("The recording does not say when it was made, so the history files it under the present time.")
        elif not sensor.live and writer.total(sensor.bands, now_s, now_s + 1, without=replayed).slots:
            log.info("The history already has looks from the minute in which this source begins; both will count.")

    def _choose_series(self) -> int | None:
        stored, ours = self._writer.series, edges(self._sensor.bands)
        if not self._recording:
            same = (n for n, s in stored.items() if not s.recording and s.fields == FIELDS and edges(s.bands) == ours)
            return next(same, None)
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
        return Sums(self._sensor.slots, self._sensor.totals().stacked())

    def _note_learnt(self) -> None:
        self._learnt = Learnt(self._rewards, self._standing, self._sensor.learnt())
        self._learnt_due_s = time.monotonic() + _LEARNT_EVERY_S

    def write(self, step: Step) -> None:
        if step.looks or step.events:
            with self._noting:
                self._note(step)
        if not self._sensor.live and (
            self._waiting_bytes() > _BATCH_BYTES or self._expiry_due_s != self._expiry_done_s
        ):
            self._catch_up()
        while self._expired:
            self._forget(self._expired.popleft())

    def _note(self, step: Step) -> None:
        epoch_s, self._unsaved = self._epoch_s(), True
        for event in step.events:
            if event.event == "advice":
                self._standing = event.details["band"]  # type: ignore[assignment]
            if len(self._events) < _MOST_WAITING_EVENTS or not self._sensor.live:
                details = orjson.dumps(event.details, option=orjson.OPT_SERIALIZE_NUMPY).decode()
                self._events.append((epoch_s + event.t_s, event.event, details))
            else:
                self.dropped += 1
        if step.looks:
            minute_s = floor_to(epoch_s + step.looks[0].t_s[0], MINUTE)
            # A recording's minutes replace stored ones, so it must never come back to a minute.
            if self._minute_s is None or (minute_s > self._minute_s if self._recording else minute_s != self._minute_s):
                self._end_minute()
                self._minute_s = minute_s
                if self._retention_s:
                    self._expiry_due_s = floor_to(minute_s, self._expiry_span_s)
            self._latest = self._sums()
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
        held = self._sums()
        # Rounding must not leave a band with a trace of time and no looks.
        gone = held.totals().looks <= expired.totals().looks
        expired.values[:, gone] = held.values[:, gone]
        self._sensor.forget(expired.totals(), expired.slots)
        with self._noting:
            change = self._sums() - held
            self._minute_began, self._latest = self._minute_began + change, self._latest + change

    def _keep_saving(self) -> None:
        while not self._closing.wait(SAVE_EVERY_S):
            if self._unsaved or self._failure:
                self._save()

    def _save(self) -> bool:
        with self._saving:
            with self._noting:
                minutes, events, unfinished = list(self._minutes), list(self._events), self._unfinished()
                expiry_s, learnt, self._unsaved = self._expiry_due_s, self._learnt, False
            try:
                with explained(self._path), self._writer.db:
                    self._writer.save(minutes, unfinished, events)
                    if learnt and learnt is not self._saved_learnt:
                        self._writer.save_learnt(learnt)
                    expired = [] if expiry_s == self._expiry_done_s else [self._expire(expiry_s)]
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
            return True

    def _expire(self, now_s: int) -> Sums:
        cutoff_s = self._cutoff_s(now_s)
        expired = self._writer.total(self._sensor.bands, until_s=cutoff_s)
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
