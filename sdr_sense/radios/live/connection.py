"""The program's hold on one device: it is opened once, and reopened with its gain whenever it is lost."""

import atexit
import logging
import threading
from contextlib import suppress
from typing import Any

from sdr_sense.errors import RadioError, SenseError
from sdr_sense.radios.base import CaptureFailed, RadioOptions
from sdr_sense.radios.live.gain import Stages, parse_gain
from sdr_sense.radios.live.process import OPEN_S, DriverFailed, DriverProcess
from sdr_sense.radios.live.routes import Opened

log = logging.getLogger(__name__)

HANG_S = 2.0  # beyond the time that the samples themselves take
RETURN_S = 5.0  # is waited for a lost radio, where nothing can be done without it
_LONGEST_BLOCK = 131072  # samples; a read may have to wait for two
_BACK_OFF_S = (0.05, 3.0)
_TRIAL_SAMPLES = 16384

_opening = threading.Lock()
_taken: set[str] = set()  # the names of the radios that this program has open


class Connection:
    """Its frequencies are the device's own."""

    def __init__(self, source: str, options: RadioOptions) -> None:
        self._source, self._options = source, options
        asked = parse_gain(options.gain)
        self.present, self._closing = threading.Event(), threading.Event()
        self.losses, self.cause = 0, ""
        self.center_hz: float | None = None  # where it is, if that is known
        self._recovery: threading.Thread | None = None
        self._replacing = threading.Lock()
        self._process = DriverProcess()
        try:
            with _opening:
                self._opened: Opened = self._process.call("open", source, options, set(_taken), within_s=OPEN_S)
                self.name, _, self.description = self._opened
                gains = self.description.gains
                self.stages = gains.usual if asked is None else gains.resolve(asked, self.name)
                self._process.call("set_gain", self.stages, within_s=OPEN_S)
                _taken.add(self.name)
        except BaseException as error:
            self._process.close()
            if isinstance(error, DriverFailed):
                raise RadioError(f"cannot open {source or 'a radio'}: {error}; run `sdr-sense devices`") from None
            raise
        self.present.set()
        atexit.register(self.close)

    def set_gain(self, stages: Stages) -> None:
        if stages == self.stages:
            return
        with self._replacing:
            self.stages, self.center_hz = stages, None
        if self.present.is_set():  # otherwise the recovery sets it
            with suppress(CaptureFailed):
                self.call("set_gain", stages)

    def read(self, center_hz: float, n_samples: int, then_hz: float | None) -> tuple[bytes, float]:
        answer = self.call("read", center_hz, n_samples, then_hz, takes_s=self._read_s(n_samples))
        self.center_hz = center_hz
        return answer

    def _read_s(self, n_samples: int) -> float:
        return (n_samples + 2 * _LONGEST_BLOCK) / self.description.sample_rate_hz

    def call(self, method: str, *arguments: object, takes_s: float = 0.0) -> Any:
        """Call a method of the `DriverWorker`."""
        if self._closing.is_set():
            raise RadioError(f"{self.name} is closed")
        if not self.present.wait(0.01):  # the wait keeps a caller that retries from spinning
            raise CaptureFailed(f"{self.name} is lost: {self.cause}")
        try:
            return self._process.call(method, *arguments, within_s=HANG_S + takes_s)
        except RadioError as error:
            self._lose(str(error))
            raise CaptureFailed(f"{self.name} is lost: {error}") from None

    def _lose(self, cause: str) -> None:
        self.present.clear()
        self.losses, self.cause = self.losses + 1, cause
        if not self._closing.is_set():
            log.info("Reopening %s: %s.", self.name, cause)
            self._recovery = threading.Thread(target=self._recover, name="radio recovery", daemon=True)
            self._recovery.start()

    def _recover(self) -> None:
        """An old handle never works again, and a driver's state is suspect, so each open device gets a new process."""
        delay_s, spent = _BACK_OFF_S[0], True
        while True:
            if spent:
                self._process.close()
            if self._closing.wait(delay_s):
                return
            delay_s = min(2 * delay_s, _BACK_OFF_S[1])
            with suppress(SenseError, CaptureFailed, OSError):
                with self._replacing:
                    if self._closing.is_set():
                        return
                    if spent:
                        self._process = DriverProcess()
                spent = False
                self._process.call("reopen", self._source, self._options, self._opened, within_s=OPEN_S)
                spent = True
                self._restore()
                return
            spent = spent or not self._process.usable

    def _restore(self) -> None:
        """It is back once samples flow at the gain in force: a stalled dongle opens without complaint."""
        center_hz = self.center_hz or sum(self.description.ranges_hz[0]) / 2
        while not self.present.is_set():
            stages = self.stages
            self._process.call("set_gain", stages, within_s=HANG_S)
            self._process.call("read", center_hz, _TRIAL_SAMPLES, within_s=HANG_S + self._read_s(_TRIAL_SAMPLES))
            with self._replacing:
                if stages is self.stages:
                    self.present.set()

    def close(self) -> None:
        with self._replacing:
            if self._closing.is_set():
                return
            self._closing.set()
        atexit.unregister(self.close)
        self._process.close()
        if self._recovery:
            self._recovery.join()
        if self._options.bias_tee and not (self.present.is_set() and self._process.ended_cleanly):
            self._switch_off()
        _taken.discard(self.name)

    def _switch_off(self) -> None:
        """A driver that crashed or hung has left the antenna port powered."""
        with suppress(SenseError), DriverProcess() as process:
            process.call("reopen", self._source, self._options, self._opened, within_s=RETURN_S)
