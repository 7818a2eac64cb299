"""The interface that every source of captures has: `Radio`, and `IQRadio` for one that is tuned and gives samples.

Frequencies are in Hz at the antenna. Times are in seconds on the radio's own clock, `now_s`.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.capture import USABLE_SHARE, USUAL_CLOCK_HZ, Capture
from sdr_sense.dsp import Framing, choose_framing


@dataclass(frozen=True)
class RadioOptions:
    """What `open_radio` takes beside the source. None leaves the choice to the radio."""

    gain: str | float | None = None  # dB, or named stages such as "LNA=16,VGA=20"
    ppm: float = 0.0
    sample_rate_hz: float | None = None
    bias_tee: bool = False
    amp: bool = False
    antenna: str | None = None  # the radio's input
    direct_sampling: bool = False
    shift_hz: float = 0.0  # the frequency at the antenna less the radio's or the file's
    center_hz: float | None = None  # of a recording
    format: str | None = None  # of a recording's samples
    span_hz: float | None = None  # the usable width of the receiver that a replay imitates
    timezone: str | None = None  # of a recording's local times
    seed: int | None = None  # of the simulator


class Raster(NamedTuple):
    """The tunings of a radio's own sweep: cell k is centred on k × step + one of the offsets."""

    step_hz: float
    offsets_hz: tuple[float, ...]
    hop_s: float  # from one cell to the next
    narrowest_hz: float  # of the bands that its short looks can judge
    most_runs: int  # of neighbouring cells, in one sweep

    def runs(self, cells: np.ndarray) -> list[range]:
        """What it must sweep to visit these rising cells. Where the runs are too many, the least gaps are bridged."""
        gaps = np.diff(cells)
        widest = np.argsort(-gaps, kind="stable")[: self.most_runs - 1]
        return [range(run[0], run[-1] + 1) for run in np.split(cells, np.sort(widest[gaps[widest] > 1]) + 1)]


class LowerGain(NamedTuple):
    """The least gain at which a radio still shows its noise, for where a strong signal overloads it."""

    setting: str | float  # as `-g` takes it
    drop_db: float  # of the noise, from the usual gain


class CaptureFailed(Exception):
    """This capture is lost. It leaves a gap, not an observation, and the next one may work."""


def system_clock_s() -> float:
    """The clock that all live radios share. It never steps, and on Linux it runs on through a suspend.

    Elsewhere it is `perf_counter`, since on Windows `monotonic` may tick only every 15.6 ms.
    """
    return time.clock_gettime(time.CLOCK_BOOTTIME) if hasattr(time, "CLOCK_BOOTTIME") else time.perf_counter()


class Radio(ABC):
    """Turns a tuning into a `Capture`, and owns the clock.

    The defaults describe a receiver on the wall clock. A recording or a simulation overrides the clock's members.
    """

    name: str = "radio"
    ranges_hz: Sequence[tuple[float, float]] = ((0.0, 1e12),)  # a band must lie inside one of these
    span_hz: float  # the usable width of one tuning; infinite for a recording seen whole
    tunable: bool = True  # False for a recording, whose captures ignore the centre asked for
    live: bool = True  # it does not wait for a slow reader, and `now_s` is the system clock
    simulated: bool = False  # its air is made up, and must not mix with the real in a history
    clock_hz: float | None = USUAL_CLOCK_HZ  # its spurs lie at multiples of half of this
    shift_hz: float = 0.0  # the frequency at the antenna less its own; every other frequency here is the antenna's
    healthy: bool = True  # False while it is lost and trying to come back
    losses: int = 0  # how often it has been, however briefly
    raster: Raster | None = None  # if it can sweep by itself
    lower_gain: LowerGain | None = None  # if it may step down by itself; known after `start`
    retune_s: float = 0.0  # what a change of tuning costs on its clock, once known
    duration_s: float | None = None  # when it ends by itself, if that is known
    files: Sequence[Path] = ()  # that it reads, and that no output may replace

    @property
    def now_s(self) -> float:
        return system_clock_s()

    @property
    def epoch_s(self) -> float | None:
        """The Unix time at which `now_s` was 0, or None if the source does not say."""
        return time.time() - system_clock_s()

    @property
    def progress(self) -> float | None:
        """The share of a recording that has been read, if its size is known."""
        return None

    @property
    def settings(self) -> dict[str, str | float]:
        """What is in force, for reports: `sample_rate_hz`, `gain` and the like. Complete after `start`."""
        return {}

    def default_bands(self) -> list[Band]:
        """The bands to sense when the user names none."""
        return []

    @abstractmethod
    def start(self, centers_hz: Sequence[float], narrowest_hz: float, dwell_s: float | None) -> None:
        """Get ready for looks of `dwell_s` at these tunings, fine enough for a band `narrowest_hz` wide."""

    def preview(self) -> Iterator[Capture]:
        """A bounded sample of what is to come, to learn the noise from. Only a recording can look ahead."""
        return iter(())

    @abstractmethod
    def capture(self, center_hz: float, most_looks: int = 1) -> Capture:
        """One look, or up to `most_looks` if they are at hand. Every sample was taken at this tuning, once settled.

        Raises `CaptureFailed` if this capture is lost, and `EOFError` at the end of a recording.
        """

    def announce(self, then_hz: float) -> None:  # noqa: B027
        """Where the capture after the next one will be, so that the radio can retune while that one is judged."""

    def start_sweeps(self, narrowest_hz: float) -> None:
        """After `start`, for a radio with a `raster`: make every look as short as those of its sweep."""
        raise NotImplementedError

    def sweep(self, centers_hz: Sequence[float], passes: int) -> Iterator[Capture]:
        """A capture for each of these rising tunings of the raster, with a look from each pass.

        While the tunings stay the same, the passes follow on from those of the last call.
        """
        raise NotImplementedError

    def use_lower_gain(self, lowered: bool) -> None:  # noqa: B027
        """Take the next captures at `lower_gain`, or at the usual gain again."""

    def gain_advice(self, overloaded: bool) -> str:
        """What the user can do about an overload, or else about noise that is too faint."""
        return "Lower the gain" if overloaded else "Raise the gain"

    def wait_until(self, now_s: float) -> None:
        """Let the clock run on to `now_s` without looking."""
        time.sleep(max(0.0, now_s - self.now_s))

    def close(self) -> None:  # noqa: B027
        """Release the device. Safe to call twice."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class IQRadio(Radio):
    """A tunable receiver. A new kind sets `sample_rate_hz` and implements `read`."""

    sample_rate_hz: float
    framing: Framing

    @property
    def span_hz(self) -> float:  # type: ignore[override]
        return USABLE_SHARE * self.sample_rate_hz

    @property
    def settings(self) -> dict[str, str | float]:
        return {"sample_rate_hz": self.sample_rate_hz}

    def start(self, centers_hz: Sequence[float], narrowest_hz: float, dwell_s: float | None) -> None:
        self.framing = choose_framing(self.sample_rate_hz, narrowest_hz, dwell_s)

    @abstractmethod
    def read(self, center_hz: float, n_samples: int) -> tuple[np.ndarray, float]:
        """Fresh, contiguous samples (complex64, or I and Q interleaved), and `now_s` at the first of them."""

    def capture(self, center_hz: float, most_looks: int = 1) -> Capture:
        """Read the samples of `most_looks` looks in one piece, and transform them."""
        samples, began_s = self.read(center_hz, most_looks * self.framing.look_samples)
        values = samples.view(samples.real.dtype).reshape(most_looks, -1)  # I, Q, I, Q... for each look
        t_s = began_s + np.arange(most_looks) * (self.framing.look_samples / self.sample_rate_hz)
        return Capture.from_iq(values, center_hz, self.sample_rate_hz, self.framing.fft_size, t_s)
