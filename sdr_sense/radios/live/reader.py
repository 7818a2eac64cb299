"""Cuts a driver's blocks into captures that are fresh, contiguous and timed."""

import math
import time
from contextlib import suppress

import numpy as np

from sdr_sense.errors import RadioError
from sdr_sense.radios.base import CaptureFailed, system_clock_s
from sdr_sense.radios.live.driver import Driver, Overflow, Start
from sdr_sense.radios.live.gain import Stages
from sdr_sense.radios.live.sweep import Swept

_PAUSE_S = 0.05  # a reader further behind than this, beyond the length of its captures, has paused
_AHEAD_S = 0.02  # how far a fast crystal may carry the count of samples past the clock
_ATTEMPTS = 3


class CaptureReader:
    """Time is counted in samples from the last retune or flush, since drivers' own timestamps are wrong or absent."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._rate_hz = driver.description.sample_rate_hz
        self._sample_bytes = 2 * np.dtype(driver.description.dtype).itemsize
        self._center_hz: float | None = None
        self._left = memoryview(b"")  # of the last block
        self._origin_s, self._taken = 0.0, 0

    @property
    def _next_s(self) -> float:
        return self._origin_s + self._taken / self._rate_hz

    def set_gain(self, stages: Stages) -> None:
        self._driver.set_gain(stages)
        self._center_hz = None

    def sweep(self, centers_hz: tuple[int, ...], passes: int, look_samples: int) -> Swept:
        self._center_hz = None
        return self._driver.sweep(centers_hz, passes, look_samples)

    def set_settling(self, settle_s: float) -> float:
        """Returns what was allowed before."""
        before_s, self._driver.settle_s = self._driver.settle_s, settle_s
        return before_s

    def read(self, center_hz: float, n_samples: int) -> tuple[bytes, float]:
        """The samples, and when the first was taken."""
        behind = self._out_of_step(n_samples / self._rate_hz)
        for _ in range(_ATTEMPTS):
            try:
                if center_hz != self._center_hz:
                    self._arrive(center_hz, n_samples)
                elif behind:
                    asked_s = system_clock_s()
                    self._begin(Start(self._driver.flush(), max(asked_s, self._next_s)))
                t_s = self._next_s
                return self._take(n_samples), t_s
            except Overflow:
                behind = True
                if n_samples > self._rate_hz / 2:  # too long to try again within one read
                    break
        self._origin_s = -math.inf
        raise CaptureFailed("samples were dropped")

    def prepare(self, center_hz: float, n_samples: int) -> None:
        """Tune ahead of the read. If that fails, the read will try again, and say why."""
        with suppress(RadioError, Overflow):
            self._arrive(center_hz, n_samples)

    def _arrive(self, center_hz: float, n_samples: int) -> None:
        self._center_hz = None
        self._begin(self._tune(center_hz, n_samples))
        self._center_hz = center_hz

    def _out_of_step(self, capture_s: float) -> bool:
        lag_s = system_clock_s() - self._next_s
        return not -max(_AHEAD_S, capture_s) < lag_s < _PAUSE_S + self._driver.block_s + 2 * capture_s

    def _tune(self, center_hz: float, n_samples: int) -> Start:
        """A dongle that hops refuses a retune now and then, and takes the next."""
        for _ in range(_ATTEMPTS - 1):
            try:
                return self._driver.tune(center_hz, n_samples)
            except RadioError:
                time.sleep(0.002)
        return self._driver.tune(center_hz, n_samples)

    def _begin(self, start: Start) -> None:
        self._left, self._origin_s, self._taken = memoryview(b""), start.first_s, 0
        self._take(max(0, math.ceil((start.settled_s - start.first_s) * self._rate_hz)))

    def _take(self, n_samples: int) -> bytes:
        parts, missing = [], n_samples * self._sample_bytes
        self._driver.gather((missing - len(self._left)) / self._sample_bytes / self._rate_hz)
        while missing:
            block = self._left or memoryview(self._driver.receive())
            parts.append(block[:missing])
            self._left = block[missing:]
            missing -= len(parts[-1])
        self._taken += n_samples
        return b"".join(parts)
