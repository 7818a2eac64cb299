"""What every output is, and what most of them need: a safe file and a background writer."""

import io
import logging
import os
import queue
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sdr_sense.errors import InputError
from sdr_sense.files import Draft, naming, real_path, user_path
from sdr_sense.sensing import Run, Status, Step

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OutputOptions:
    """The settings that outputs read."""

    inputs: tuple[Path, ...] = ()  # never written to
    overwrite: bool = False
    name: str | None = None  # of this sensor, where several report to one place
    level_offset_db: float | None = None  # dBm = dBFS + this
    retention_s: float | None = None  # of the history
    history: Path | None = None
    timezone: str | None = None  # of local times
    claimed: set[Path] = field(default_factory=set)  # by the outputs made so far


class Output:
    """One destination. The loop's thread calls every method, so none may block while a live radio runs.

    The constructor only checks, so that a mistake in a later option leaves nothing behind.
    """

    uses_stdout = False
    dropped = 0  # how many items it has had to leave out
    abandoned = False  # a replay has broken off because a file could not be written, so `close` must replace none

    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        """`target` is what follows `KIND:` in `-F`, or the whole of a URL."""

    def open(self) -> None:
        """Create files, or connect. The radios are ready, and nothing has been sensed."""

    def write(self, step: Step) -> None:
        """Take every step, in order."""

    def show(self, status: Status) -> None:
        """Take a fresh snapshot, a few times a second of real time."""

    def close(self, status: Status) -> None:
        """Finish, with the last snapshot. Called however the run ends, if `open` was."""


def is_repeatable(run: Run) -> bool:
    """Whether it can simply be run again: a file or a scene, and not a radio or a pipe."""
    return not run.live and (run.recording is None or bool(run.recording.files))


def output_path(text: str, options: OutputOptions) -> Path:
    """Check that a file may be written here, before any time is spent sensing."""
    if not text:
        raise InputError("this output needs a file name, after a colon, as in -F html:report.html")
    path = user_path(text)
    if real_path(path).is_symlink():
        raise InputError(f"cannot write {path}: its symbolic links go round in a loop; remove it, or name another file")
    if path.is_dir() or not real_path(path).parent.is_dir():
        raise InputError(f"cannot write {path}: name a file in a folder that exists")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied; choose another place")
    if real_path(path) in options.claimed:
        raise InputError(f"two outputs would write to {path}; give each its own file")
    if path.is_file() or not path.exists():  # a device such as /dev/null can take many
        options.claimed.add(real_path(path))
    if path.is_file():
        if any(other.exists() and path.samefile(other) for other in options.inputs):
            raise InputError(f"{path} is an input of this run; write to another name")
        if path.stat().st_size and not options.overwrite:
            raise InputError(f"{path} exists; choose another name, or add --overwrite")
    return path


class Worker:
    """Runs slow jobs in order, off the loop's thread. Behind a live radio it drops and counts; in replay it waits."""

    def __init__(self, name: str, live: bool, depth: int = 1024) -> None:
        self.dropped = 0
        self._name, self._live = name, live
        self._jobs: queue.Queue[tuple[Callable[[], object], int] | None] = queue.Queue(depth)
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], object], items: int = 1, wait_s: float = 0.0) -> None:
        """Queue a job that stands for `items` records. Raises what an earlier job raised, unless it was survivable."""
        if self._error:
            error, self._error = self._error, None
            raise error
        try:
            self._jobs.put((job, items), timeout=wait_s if self._live else None)
        except queue.Full:
            self.dropped += items

    def close(self, timeout_s: float = 10.0) -> None:
        """Finish the queue. After a live run, a destination that is stuck is given up on."""
        try:
            self._jobs.put(None, timeout=timeout_s if self._live else None)
        except queue.Full:
            return
        self._thread.join(timeout_s if self._live else None)
        if self._error:
            raise self._error

    def _run(self) -> None:
        failing = False
        while entry := self._jobs.get():
            job, items = entry
            try:
                job()
                failing = False
            except Exception as error:
                # A full disk must not end a service that has run for months.
                if not self._live or not isinstance(error, OSError) or isinstance(error, BrokenPipeError):
                    self._error = error
                elif not failing:
                    log.warning("%s cannot be written (%s); sensing goes on, and it is retried.", self._name, error)
                failing = True
                self.dropped += items


class Stream(Output):
    """An output that sends bytes, as they come, to a file or to standard output.

    A file can be followed while it grows. But a replay can be run again, so there an old file gives way only at the
    end, and a new one that could not be finished is removed. Behind a live radio or a pipe, the old file gives way
    to the first bytes that have been written.
    """

    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        self.uses_stdout = target in ("", "-")
        self._path = None if self.uses_stdout else output_path(target, options)
        self._name, self._live = str(self._path or "standard output"), run.live
        self._repeatable = is_repeatable(run)

    def open(self) -> None:
        self._created = self._path if self._path and not self._path.exists() else None
        with naming(self._name):
            self._draft = Draft(self._path, buffering=0) if self._path else None
            if self._draft and not self._draft.replaces:
                self._draft.publish()
        self._file = self._draft.file if self._draft else io.FileIO(sys.stdout.fileno(), "w", False)
        self._unsent = memoryview(b"")
        self._worker = Worker(self._name, self._live)

    @property
    def dropped(self) -> int:  # type: ignore[override]
        return self._worker.dropped

    def send(self, data: bytes, items: int = 1, wait_s: float = 0.0) -> None:
        if self._live:
            self._worker.submit(partial(self._write, data), items, wait_s)
        elif not self.abandoned:
            try:
                self._write(data)
            except OSError:
                self.abandoned = self._repeatable
                raise

    def _write(self, data: bytes) -> None:
        # What a full disk cut short is finished first, so that no line is ever left broken.
        with naming(self._name):
            for waiting in (self._unsent, memoryview(data)):
                self._unsent = waiting
                while self._unsent:
                    self._unsent = self._unsent[self._file.write(self._unsent) :]
            if self._draft and self._draft.replaces and not self._repeatable:
                self._draft.publish()

    def close(self, status: Status) -> None:
        try:
            self._worker.close()
            if self._draft and self._repeatable and not self.abandoned:
                with naming(self._name):
                    self._draft.publish()
        finally:
            (self._draft or self._file).close()
            if self._created and self.abandoned:
                real_path(self._created).unlink(missing_ok=True)
