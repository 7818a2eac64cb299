"""How far each task has got, also when it runs in another process."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np

REPORT_EVERY_S = 0.25


class Counter:
    """Is called once a slot, and now and then reports the share of `slots` that has passed."""

    def __init__(self, slots: int, report: Callable[[float], object]) -> None:
        self._slots, self._report = slots, report
        self._passed, self._due_s = 0, -math.inf

    def __call__(self) -> None:
        self._passed += 1
        if (now_s := time.monotonic()) >= self._due_s:
            self._due_s = now_s + REPORT_EVERY_S
            self._report(self._passed / self._slots)


class Board:
    """A file with a byte for each task, since an executor passes nothing back before a task ends."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @classmethod
    @contextmanager
    def temporary(cls, tasks: int) -> Iterator[Self]:
        with TemporaryDirectory(prefix="sdr-sense-", ignore_cleanup_errors=True) as folder:
            path = Path(folder) / "progress"
            path.write_bytes(bytes(tasks))
            yield cls(path)

    def post(self, task: int, share: float) -> None:
        # A worker on another machine finds no such file, and its task counts when it ends.
        with suppress(OSError), self._path.open("r+b") as file:
            file.seek(task)
            file.write(bytes([int(255 * share)]))

    def shares(self) -> np.ndarray:
        return np.fromfile(self._path, np.uint8) / 255
