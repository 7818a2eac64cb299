"""What a route provides: the devices that it finds, and a `Driver` for each. All of it runs in the child process."""

import ctypes
import ctypes.util
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from sdr_sense.errors import InputError, RadioError
from sdr_sense.radios.base import RadioOptions, system_clock_s
from sdr_sense.radios.live.gain import Gains, Stages
from sdr_sense.units import format_hz

STALL_S = 1.0  # a stream that is this late with a block has stopped
UNREADABLE = "?"  # the serial of a device that does not let us ask

Ranges = Sequence[tuple[float, float]]


class MissingDriver(RadioError):
    """The software that a route needs is not installed."""


class Busy(RadioError):
    """Something else has the device open."""


class Overflow(Exception):
    """Samples were dropped, so the next block does not follow on from the last."""


@dataclass(frozen=True)
class Description:
    """What the program knows of an open device."""

    model: str
    route: str
    sample_rate_hz: float
    ranges_hz: Ranges
    gains: Gains
    dtype: str  # of the interleaved values
    step: float = 1.0  # the converter's smallest step, in those values


class Start(NamedTuple):
    """When the next sample was taken, and the time from which samples may be used."""

    first_s: float
    settled_s: float


class Driver(ABC):
    """An open device that delivers blocks of interleaved samples. A fault that needs a reopen is a `RadioError`."""

    description: Description
    block_samples: int

    @abstractmethod
    def set_gain(self, stages: Stages) -> None:
        """A call of `tune` follows before any samples are used."""

    @abstractmethod
    def tune(self, center_hz: float, look_samples: int) -> Start:
        """Tune, and make the stream flow, in blocks that suit looks of this length if there is a choice."""

    @abstractmethod
    def poll(self, timeout_s: float) -> bytes | None:
        """The next block, or None if none comes in time. May raise `Overflow`."""

    @abstractmethod
    def close(self) -> None:
        """Switch off what was powered, then release the device."""

    @property
    def block_s(self) -> float:
        return self.block_samples / self.description.sample_rate_hz

    def receive(self) -> bytes:
        block = self.poll(STALL_S + self.block_s)
        if block is None:
            raise RadioError("it stopped sending samples")
        return block

    def flush(self) -> float:
        """Drop what is queued, and return when the next sample was taken."""
        give_up_s = system_clock_s() + STALL_S
        while True:
            with suppress(Overflow):
                while self.poll(0) is not None:
                    pass
                self.receive()
                arrived_s = system_clock_s()
                if self.poll(0) is None:  # so that block was the newest
                    return arrived_s
            if system_clock_s() > give_up_s:
                raise RadioError("its samples come faster than they can be read; lower the sample rate (-s)")


class Device(NamedTuple):
    """An attached radio. Every route gives the same one the same name, which is also a source that selects it."""

    name: str
    open: Callable[[RadioOptions], Driver]


def load_library(name: str, *files: str) -> ctypes.CDLL | None:
    """The first of `files` that loads, or else whatever the system or Homebrew has for `name`."""
    for file in (*files, f"/opt/homebrew/lib/lib{name}.dylib", None):
        with suppress(OSError):
            if path := file or ctypes.util.find_library(name):
                return ctypes.CDLL(path)
    return None


def checked_rate(options: RadioOptions, usual_hz: float, ranges_hz: Ranges, radio: str) -> float:
    rate_hz = usual_hz if options.sample_rate_hz is None else options.sample_rate_hz
    if not any(low <= rate_hz <= high for low, high in ranges_hz):
        spans = [format_hz(low) + (f" to {format_hz(high)}" if high > low else "") for low, high in ranges_hz]
        raise InputError(f"{radio} cannot sample at {format_hz(rate_hz)}; give -s {', or '.join(spans)}")
    return rate_hz


def refuse_amp(options: RadioOptions, radio: str) -> None:
    if options.amp:
        raise InputError(f"--amp switches a HackRF's amplifier, and {radio} has none; leave it out, or raise -g")


def corrected_hz(center_hz: float, ppm: float) -> int:
    """What to ask of an oscillator that runs `ppm` fast."""
    return math.floor(center_hz / (1 + ppm * 1e-6) + 0.5)
