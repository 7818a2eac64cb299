"""The child process, where drivers may crash, hang and chatter. It answers pickled calls until its input ends."""

import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from sdr_sense.errors import RadioError, SenseError
from sdr_sense.radios.base import CaptureFailed, RadioOptions
from sdr_sense.radios.live import routes
from sdr_sense.radios.live.driver import Driver
from sdr_sense.radios.live.gain import Stages
from sdr_sense.radios.live.process import CLOSE_S, DriverFailed
from sdr_sense.radios.live.reader import CaptureReader
from sdr_sense.radios.live.sweep import Swept


class DriverWorker:
    """Its methods are the calls that the parent can make."""

    _driver: Driver | None = None
    _reader: CaptureReader
    _ahead: tuple[Any, int] | None = None

    def inventory(self) -> routes.Inventory:
        return routes.inventory()

    def open(self, source: str, options: RadioOptions, taken: Collection[str]) -> routes.Opened:
        return self._keep(*routes.open_first(source, options, taken))

    def reopen(self, source: str, options: RadioOptions, before: routes.Opened) -> routes.Opened:
        return self._keep(*routes.reopen(source, options, before))

    def _keep(self, driver: Driver, opened: routes.Opened) -> routes.Opened:
        self._driver, self._reader = driver, CaptureReader(driver)
        return opened

    def set_gain(self, stages: Stages) -> None:
        self._reader.set_gain(stages)

    def read(self, center_hz: float, n_samples: int, then_hz: float | None = None) -> tuple[bytes, float]:
        answer = self._reader.read(center_hz, n_samples)
        self._ahead = None if then_hz in (None, center_hz) else (then_hz, n_samples)
        return answer

    def tune_ahead(self) -> None:
        """Once a read has been answered, and while the parent judges it."""
        ahead, self._ahead = self._ahead, None
        if ahead:
            self._reader.prepare(*ahead)

    def sweep(self, centers_hz: tuple[int, ...], passes: int, look_samples: int) -> Swept:
        return self._reader.sweep(centers_hz, passes, look_samples)

    def set_settling(self, settle_s: float) -> float:
        return self._reader.set_settling(settle_s)

    def close(self) -> None:
        driver, self._driver = self._driver, None
        if driver:
            with suppress(RadioError, OSError):
                driver.close()

    def answer(self, method: str, arguments: tuple[Any, ...]) -> Any:
        try:
            return getattr(self, method)(*arguments)
        except (SenseError, CaptureFailed) as error:
            return error
        except Exception as error:  # a driver's own exception may not unpickle in the parent
            return DriverFailed(f"its driver failed ({type(error).__name__}: {error})")


def _end_with_parent(parent: int, worker: DriverWorker) -> None:
    """For when the main thread is stuck inside a driver, and so cannot see its input end."""
    while os.getppid() == parent:
        time.sleep(0.2)
    time.sleep(0.2)
    threading.Thread(target=worker.close, daemon=True).start()
    time.sleep(CLOSE_S / 2)
    os._exit(1)


def main() -> None:
    # The parent says when to stop, so that the bias tee and the amplifier are switched off first.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # some drivers print to standard output
    worker = DriverWorker()
    if os.name == "posix":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        threading.Thread(target=_end_with_parent, args=(int(sys.argv[1]), worker), daemon=True).start()
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            pickle.dump(worker.answer(*pickle.load(sys.stdin.buffer)), answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()
            worker.tune_ahead()
    worker.close()
    os._exit(0)  # drivers' exit handlers can hang


if __name__ == "__main__":
    main()
