"""What both kinds of notification share: a thread that sends, so that no receiver can hold up sensing."""

import logging
import math
import socket
import threading
import time

from sdr_sense.outputs.base import Output, OutputOptions
from sdr_sense.outputs.notifications.backlog import TITLES, Backlog, Batch, Rate
from sdr_sense.sensing import Event, Run, Status, Step

log = logging.getLogger(__name__)

_PATIENCE_S = 10.0  # at the end of a run
_FIRST_RETRY_S, _LONGEST_RETRY_S = 2.0, 300.0


class Undelivered(Exception):
    """Its text is logged, so it never holds an address or a command's arguments."""


class Notifier(Output):
    """Advice waits apart from the rest, so that however often it changes, an alarm goes at once."""

    rate: Rate
    retries: bool  # whether it is safe to try a message again
    receiver: str  # what the log calls it

    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        self.name = options.name or socket.gethostname()
        self._advice, self._troubles = Backlog(self.rate), Backlog(self.rate)
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="notifier", daemon=True)
        self._sending = 0  # events, in the message that is on its way
        self._pause_s, self._retry_s = 0.0, -math.inf
        self._end_s = math.inf

    def deliver(self, event: Event) -> None:
        """Send one message, or raise `Undelivered`."""
        raise NotImplementedError

    def interrupt(self) -> None:
        """Give up the message that is on its way."""

    def open(self) -> None:
        self._thread.start()

    def write(self, step: Step) -> None:
        for event in step.events:
            if event.event in TITLES:
                with self._changed:
                    (self._advice if event.event == "advice" else self._troubles).add(event, time.monotonic())
                    self._changed.notify()

    def close(self, status: Status) -> None:
        with self._changed:
            self._end_s = time.monotonic() + _PATIENCE_S
            self._changed.notify()
        self._thread.join(_PATIENCE_S)
        with self._changed:
            self._end_s = -math.inf
            self.dropped += self._sending + self._advice.counts.total() + self._troubles.counts.total()
        self.interrupt()
        if self.dropped:
            log.warning("%s did not take %d of the events.", self.receiver, self.dropped)

    def _next(self) -> tuple[Backlog, Batch] | None:
        """Wait for a message that may go. At the end all may, and with half of the patience gone, as one."""
        while (now_s := time.monotonic()) < self._end_s:
            backlog = min(self._troubles, self._advice, key=Backlog.due_s)
            ending, wait_s = self._end_s < math.inf, max(backlog.due_s(), self._retry_s) - now_s
            if backlog.counts and (ending or wait_s <= 0):
                hurried = now_s > self._end_s - _PATIENCE_S / 2 or (ending and self._pause_s > 0 and self.retries)
                return backlog, backlog.take(now_s, whole=hurried)
            if ending:
                break
            self._changed.wait(wait_s if backlog.counts else None)
        return None

    def _run(self) -> None:
        while True:
            with self._changed:
                if not (found := self._next()):
                    return
                backlog, batch = found
                self._sending = batch.counts.total()
            try:
                self.deliver(batch.as_one())
                failure = None
            except Undelivered as error:
                failure = error
            # Outside the lock, since a terminal that has been stopped blocks whoever logs.
            if failure and not self._pause_s and self._end_s > -math.inf:
                log.warning(
                    "%s %s.%s", self.receiver, failure, " Sensing goes on, and it is retried." * self._may_retry()
                )
            with self._changed:
                if self._end_s == -math.inf:
                    return
                self._sending = 0
                self._settle(backlog, batch, failed=failure is not None)

    def _may_retry(self) -> bool:
        return self.retries and self._end_s == math.inf

    def _settle(self, backlog: Backlog, batch: Batch, failed: bool) -> None:
        if not failed:
            self._pause_s = 0.0
            return
        self._pause_s = min(max(2 * self._pause_s, _FIRST_RETRY_S), _LONGEST_RETRY_S)
        if self._may_retry():
            self._retry_s = time.monotonic() + self._pause_s
            backlog.put_back(batch, time.monotonic())
        else:
            self.dropped += batch.counts.total()
