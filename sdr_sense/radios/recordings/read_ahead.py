"""Spreads the work on a file's batches over two cores, and hands the results over in the file's order.

A second thread works through the batches that have been read. Whenever the caller would have to wait for it, the caller
does a later batch itself, so that neither core idles. Which thread does a batch has no effect on the result.
"""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar

Result = TypeVar("Result")

_BATCHES_AHEAD = 3


@dataclass
class _Batch(Generic[Result]):
    work: Callable[[], Result]
    future: Future[Result]


class ReadAhead(Generic[Result]):
    """`read` reads the next batch, always on the caller's thread, and returns the work that is left to do on it."""

    def __init__(self, read: Callable[[], Callable[[], Result]]) -> None:
        self._read = read
        self._thread = ThreadPoolExecutor(1, "read-ahead")
        self._batches: deque[_Batch[Result]] = deque()
        self._ending: Exception | None = None

    def next_result(self) -> Result:
        """What ended the reading, such as EOFError or a damaged file, is raised after every batch before it."""
        self._read_more()
        if self._ending and not self._batches:
            raise self._ending
        due = self._batches.popleft()
        if not due.future.done():
            self._do_a_later_batch()
        return due.future.result()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _read_more(self) -> None:
        while not self._ending and len(self._batches) <= _BATCHES_AHEAD:
            try:
                work = self._read()
            except Exception as error:
                self._ending = error
            else:
                self._batches.append(_Batch(work, self._thread.submit(work)))

    def _do_a_later_batch(self) -> None:
        for batch in reversed(self._batches):
            if batch.future.cancel():  # which succeeds only if the thread has not begun it
                batch.future = Future()
                batch.future.set_result(batch.work())
                return
