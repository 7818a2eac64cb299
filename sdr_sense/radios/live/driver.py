"""What a route provides: the devices that it finds, and a `Driver` for each. All of it runs in the child process."""

import ctypes
import ctypes.util
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from sdr_sense.errors import InputError, RadioError
from sdr_sense.radios.base import RadioOptions, system_clock_s
from sdr_sense.radios.live.gain import Gains, Stages
from sdr_sense.units import format_sample_rate

_PACED_READS = 3  # in a row, which a pause of this process cannot imitate
STALL_S = 1.0  # a stream that is this late with a block has stopped
UNREADABLE = "?"  # the serial of a device that does not let us ask

RangesHz = Sequence[tuple[float, float]]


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
    ranges_hz: RangesHz
    gains: Gains
    dtype: str  # of the interleaved values
    step: float = 1.0  # the converter's smallest step, in those values
    clock_hz: float | None = None  # as `Radio.clock_hz`
    filter_hz: float = math.inf  # the width of its analogue filter, where that narrows the span
    sweeps: bool = False  # its driver has `sweep`
    cautions: Sequence[str] = ()  # each completes a sentence that begins with the radio's name
    public_model: str = ""  # in place of a model that may identify its owner


class Start(NamedTuple):
    """When the next sample was taken, and the time from which samples may be used."""

    first_s: float
    settled_s: float


class Driver(ABC):
    """An open device that delivers blocks of interleaved samples. A fault that needs a reopen is a `RadioError`."""

    description: Description
    block_samples: int
    settle_s: float  # that is dropped after a retune has returned

    @abstractmethod
    def set_gain(self, stages: Stages) -> None:
        """A call of `tune` follows before any samples are used."""

    @abstractmethod
    def tune(self, center_hz: float, look_samples: int) -> Start:
        """Tune, and make the stream flow, in blocks that suit looks of this length if there is a choice."""

    @abstractmethod
    def poll(self, timeout_s: float) -> bytes | None:
        """The next block, or None if none comes in time. May raise `Overflow`."""

    def gather(self, duration_s: float) -> None:  # noqa: B027
        """Let up to this much queue before it is polled, where that is safe. It saves waking for each small block."""

    def sweep(self, centers_hz: tuple[int, ...], passes: int, look_samples: int) -> Any:
        """The next passes of the device's own sweep over these tunings."""
        raise RadioError("it cannot sweep")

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
        """Drop what is queued, and return when the next sample was taken.

        Some drivers wait for a block whatever the timeout. Their queue is empty once reads keep pace with the air.
        """
        give_up_s, paced = system_clock_s() + STALL_S + _PACED_READS * self.block_s, 0
        while (asked_s := system_clock_s()) < give_up_s:
            with suppress(Overflow):
                if self.poll(0) is None:
                    self.receive()
                    arrived_s = system_clock_s()
                    if self.poll(0) is None:  # so that block was the newest
                        return arrived_s
                paced = paced + 1 if system_clock_s() - asked_s > self.block_s / 2 else 0
                if paced == _PACED_READS:
                    return system_clock_s()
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


def checked_rate(options: RadioOptions, usual_hz: float, ranges_hz: RangesHz, radio: str) -> float:
    rate_hz = usual_hz if options.sample_rate_hz is None else options.sample_rate_hz
    if not any(low <= rate_hz <= high for low, high in ranges_hz):
        spans = [" to ".join(map(format_sample_rate, sorted({low, high}))) for low, high in ranges_hz]
        raise InputError(f"{radio} cannot sample at {format_sample_rate(rate_hz)}; give -s {', or '.join(spans)}")
    return rate_hz


_LACKS = {
    "amp": "--amp switches a HackRF's amplifier, and {} has none; leave it out, or raise -g",
    "antenna": "--antenna chooses among several inputs, and {} has only one; leave it out",
    "direct_sampling": "--direct-sampling is for an RTL-SDR, and {} has no such mode; leave it out",
}


def refuse(options: RadioOptions, radio: str, *lacking: str) -> None:
    """Refuse these options, if they were given."""
    for name in lacking:
        if getattr(options, name):
            raise InputError(_LACKS[name].format(radio))


def corrected_hz(center_hz: float, ppm: float) -> int:
    """What to ask of an oscillator that runs `ppm` fast."""
    return math.floor(center_hz / (1 + ppm * 1e-6) + 0.5)
