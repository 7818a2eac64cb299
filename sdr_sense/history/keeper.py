"""Keeps a history up to date with a running sensor. Times are Unix times.

The sensing loop only adds to a `Backlog`. A thread saves that every few seconds, and retries while the disk fails.
Saving may also expire old totals and find new daily patterns. Those are handed back to the loop, because only the loop
may change the sensor.
"""

import logging
import math
import sqlite3
import threading
import time
from collections import deque
from contextlib import closing
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path

import numpy as np

from sdr_sense.errors import InputError
from sdr_sense.history import recordings, resume
from sdr_sense.history.backlog import Backlog, Batch
from sdr_sense.history.layout import DAY, HOUR, MINUTE, Sums, floor_to
from sdr_sense.history.reader import explained
from sdr_sense.history.retention import Retention
from sdr_sense.history.writer import Writer, check_writable
from sdr_sense.sensing import Pattern, Sensor, Status, Step
from sdr_sense.sensing.totals import Totals

log = logging.getLogger(__name__)

SAVE_EVERY_S = 7.0  # a crash may lose at most 10 s, and saving more often would wear an SD card
_PATTERNS_AFTER_S = 600.0  # the least time between searches for patterns, however many outages there are
_BATCH_BYTES = 12 << 20  # a replay saves once this much is waiting; each save sums its hour and its day again


class History:
    def __init__(
        self, path: Path, sensor: Sensor, retention_s: float | None = None, zone: tzinfo | None = None
    ) -> None:
        """Daily patterns are found on the clock of `zone`, or of this machine."""
        self._path, self._sensor, self._zone = path, sensor, zone
        self._recording = recordings.recording_file(sensor)
        check_writable(path, sensor.radios[0].simulated)
        self._retention = Retention(retention_s)
        self._backlog = Backlog(sensor, bool(self._recording))
        self.dropped = 0  # looks and events that could not be saved
        self._failure: Exception | None = None  # of the latest save
        self._patterns_searched_s = -math.inf
        self._found_patterns = False  # in that search
        self._outage_ended = False  # since then
        # From the saving thread to the loop:
        self._new_patterns: tuple[Pattern, ...] | None = None
        self._expired: deque[Sums] = deque()  # deleted from the file, but still in the sensor's totals
        self._backlog_lock, self._file_lock, self._closing = threading.Lock(), threading.Lock(), threading.Event()

    def open(self) -> None:
        with explained(self._path):
            self._writer = Writer(self._path, durable=self._sensor.live)
            try:
                self._begin()
            except BaseException:
                self._writer.close()
                raise
        self._sensor.ledger.bucket_s = MINUTE
        self._backlog.start(first_learnt_s=SAVE_EVERY_S / 2)
        self._thread = threading.Thread(target=self._keep_saving, name="history", daemon=True)
        self._thread.start()

    def _begin(self) -> None:
        sensor, writer = self._sensor, self._writer
        self._series = resume.series_of(sensor)
        number = resume.continued_series(sensor, self._series, writer, self._recording)
        replayed = number if self._recording else None
        earlier_replay = writer.series[replayed].recording if replayed else None
        self._undated_epoch_s: float = earlier_replay["epoch_s"] if earlier_replay else floor_to(time.time(), MINUTE)
        if self._recording:
            identity = recordings.identify(self._recording) | {"epoch_s": self._epoch_s()}
            self._series = replace(self._series, recording=identity)
        writer.begin(self._series, number)

        self._retention.advance(self._epoch_s() + sensor.now_s)
        if self._retention.is_due:
            with writer.db:
                writer.expire(self._retention.cutoff_s(writer, self._retention.due_s))
            self._retention.done_s = self._retention.due_s

        resume.resume(sensor, writer, self._path, self._epoch_s(), replayed)
        sensor.expect_patterns(self._find_patterns(self._epoch_s() + sensor.now_s))
        resume.resume_advice(sensor, writer, replayed)

    def _epoch_s(self) -> float:
        """When the run began. A recording with no date is filed under the time of its first replay."""
        epoch_s = self._sensor.epoch_s
        return self._undated_epoch_s if epoch_s is None else epoch_s

    def write(self, step: Step) -> None:
        if step.looks or step.events:
            with self._backlog_lock:
                self._backlog.add(step, self._epoch_s())
                self.dropped = self._backlog.dropped
                if self._backlog.minute_s is not None:
                    self._retention.advance(self._backlog.minute_s)
                if any(event.event == "alarm_end" for event in step.events):
                    self._outage_ended = True
        if not self._sensor.live:
            self._save_replay()
        if self._new_patterns is not None:
            with self._backlog_lock:
                patterns, self._new_patterns = self._new_patterns, None
            self._sensor.expect_patterns(patterns)
        while self._expired:
            self._forget(self._expired.popleft())

    def _save_replay(self) -> None:
        """A replay outruns the thread, so it saves for itself. After a failure it goes on until the backlog is full."""
        # A batch may span weeks, in which a pattern that has stopped must not go on counting against its bands.
        patterns_due = (self._outage_ended or self._found_patterns) and self._patterns_due(quiet_wait_s=DAY)
        if not (self._backlog.nbytes > _BATCH_BYTES or self._retention.is_due or patterns_due):
            return
        if self._backlog.is_full:
            if not self._save():
                raise self._unwritable()
        elif not self._failure:
            self._save()

    def _forget(self, expired: Sums) -> None:
        ledger = self._sensor.ledger
        ends = np.cumsum([len(account.segments.band) for account in ledger.accounts])
        for account, values in zip(ledger.accounts, np.split(expired.values, ends[:-1], axis=1), strict=True):
            account.forget(Totals(values))
        ledger.past_slots -= expired.slots

    def _keep_saving(self) -> None:
        while not self._closing.wait(SAVE_EVERY_S):
            if self._backlog.has_changed or self._failure:
                self._save()

    def _save(self) -> bool:
        """One transaction. Returns whether it succeeded."""
        with self._file_lock:
            with self._backlog_lock:
                batch, expiry_s = self._backlog.batch(), self._retention.due_s
            try:
                with explained(self._path), self._writer.db:
                    self._write_batch(batch)
                    expired = None if expiry_s == self._retention.done_s else self._expire(expiry_s)
                    patterns = self._find_patterns(self._backlog.latest_s or 0.0) if self._patterns_due() else None
            except InputError as error:
                if not self._failure:
                    log.warning(
                        "%s cannot be written (%s); sensing goes on, and it is retried.", self._path, error.__cause__
                    )
                self._failure = error
                return False
            if self._failure:
                log.info("%s is being written again.", self._path)
            if expired is not None:
                self._expired.append(expired)
            self._failure, self._retention.done_s = None, expiry_s
            with self._backlog_lock:
                self._backlog.remove(batch)
                if patterns is not None:
                    self._new_patterns = patterns
            return True

    def _write_batch(self, batch: Batch) -> None:
        self._writer.save(batch.minutes, batch.unfinished, batch.events)
        self._writer.save_outages(batch.outages)
        if batch.present:
            self._writer.save_present(batch.present)
        if batch.learnt:
            self._writer.save_learnt(batch.learnt)

    def _expire(self, now_s: int) -> Sums:
        """Returns the totals that were deleted."""
        cutoff_s = self._retention.cutoff_s(self._writer, now_s)
        expired = self._writer.total(self._series, until_s=cutoff_s)
        self._writer.expire(cutoff_s)
        return expired

    def _patterns_due(self, quiet_wait_s: float = HOUR) -> bool:
        """Soon after an outage, and also now and then, since an outage that fails to recur weakens its pattern."""
        wait_s, latest_s = _PATTERNS_AFTER_S if self._outage_ended else quiet_wait_s, self._backlog.latest_s
        return latest_s is not None and abs(latest_s - self._patterns_searched_s) >= wait_s

    def _find_patterns(self, now_s: float) -> tuple[Pattern, ...]:
        self._patterns_searched_s, self._outage_ended = now_s, False
        # A scene begins at the same time in every run, so all that the history holds counts as earlier.
        until_s = math.inf if self._series.simulated and not self._sensor.live else now_s + 1
        patterns = self._writer.patterns(self._series, until_s, self._zone)
        self._found_patterns = bool(patterns)
        return patterns

    def _unwritable(self) -> InputError:
        cause = self._failure and self._failure.__cause__
        return InputError(f"the end of this run is missing from {self._path} ({cause}); free some space on its disk")

    def close(self, status: Status) -> None:
        self._closing.set()
        self._thread.join()
        with closing(self._writer):
            self._backlog.finish(status, self._epoch_s())
            if self._save():
                self._save_settings(status)
                return
        self.dropped += self._backlog.unsaved()
        if not self._sensor.live:
            raise self._unwritable()
        log.warning("%s.", self._unwritable())

    def _save_settings(self, status: Status) -> None:
        series = replace(self._series, settings=dict(status.settings), radios=resume.radio_settings(status))
        try:
            with self._writer.db:
                self._writer.describe(series)
        except sqlite3.Error as error:
            log.warning("The run's last settings could not be added to %s (%s).", self._path, error)
