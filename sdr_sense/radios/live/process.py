"""The parent's end of the child process, with the watchdog that ends a call which takes too long."""

import logging
import math
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO, Any, Self, cast

from sdr_sense.errors import RadioError

log = logging.getLogger(__name__)

OPEN_S = 20.0  # to start Python, load the drivers and open a device, on a busy Raspberry Pi
CLOSE_S = 2.0
_TICK_S = 0.25


class DriverFailed(RadioError):
    """The driver crashed, hung, or raised something unforeseen."""


class DriverProcess:
    """A fresh interpreter rather than `multiprocessing`, which would import the user's script again."""

    def __init__(self) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker", str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if log.isEnabledFor(logging.DEBUG) else subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # out of reach of Ctrl-C
            pipesize=1 << 18,
        )
        self._calls, self._answers = cast(IO[bytes], self._child.stdin), cast(IO[bytes], self._child.stdout)
        self.usable = True  # False once a call has gone unanswered
        self._patience_s = math.inf
        self._calling, self._closed = threading.Lock(), threading.Event()
        self._watchdog = threading.Thread(target=self._watch, name="radio watchdog", daemon=True)
        self._watchdog.start()

    def _watch(self) -> None:
        # Ticks are counted, and the clock is not read, so that time spent suspended does not look like a hang.
        while not self._closed.wait(_TICK_S):
            self._patience_s -= _TICK_S
            if self._patience_s < 0:
                self._child.kill()

    def call(self, method: str, *arguments: object, within_s: float) -> Any:
        """Call a method of the `DriverWorker`. What it raises is raised here."""
        with self._calling:
            if not self.usable:
                raise DriverFailed("a call to its driver was interrupted")
            self.usable, self._patience_s = False, within_s
            try:
                pickle.dump((method, arguments), self._calls)
                self._calls.flush()
                answer = pickle.load(self._answers)
            except (EOFError, OSError, ValueError, pickle.UnpicklingError):
                raise DriverFailed(f"its driver {'hung' if self._patience_s < 0 else 'crashed'}") from None
            finally:
                self._patience_s = math.inf
            self.usable = True
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        """Let the child switch off and release its device, and kill it if it does not. Safe from any thread."""
        with suppress(OSError):
            self._calls.close()
        if not self._calling.locked():
            self._answers.close()  # it may be stuck writing an answer that nobody will read
        try:
            self._child.wait(CLOSE_S)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()
        self._answers.close()
        self._closed.set()
        self._watchdog.join()

    @property
    def ended_cleanly(self) -> bool:
        return self._child.returncode == 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
