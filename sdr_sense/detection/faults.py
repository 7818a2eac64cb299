"""Receiver faults: clipping, low gain, a dead tuner and clock spurs, and the messages that report them.

Levels are compared with the ADC's least significant bit (LSB). Noise of one LSB rms on each of I and Q has

    lsb_power = 2 / full_scale² / bins        in one bin, and quantization noise is a twelfth of that

Powers are linear, 1 at full scale.
"""

import logging
from typing import NamedTuple, Self

import numpy as np

from sdr_sense.capture import Capture
from sdr_sense.detection.statistics import from_db
from sdr_sense.dsp import sample_scale
from sdr_sense.units import format_hz

log = logging.getLogger(__name__)

_FAINT_LSB = 1.5  # rms; a tuner that has lost its lock leaves less noise than this
_DC_VALUES = 1 << 15  # of a capture are averaged to measure its DC offset


class ReferenceClock(NamedTuple):
    """A receiver's clock. Its spurs lie at multiples of half of `hz`, moved by a frequency converter's `shift_hz`."""

    hz: float
    shift_hz: float = 0.0


class Adc(NamedTuple):
    """What the samples show of the analogue-to-digital converter. A log has no samples, and gets the defaults."""

    lsb_power: float = 0.0  # 0 for floats
    eight_bit: bool = False  # if so, its own noise is high enough to show
    dc_power: float = 0.0  # of the samples' mean

    @classmethod
    def of(cls, capture: Capture) -> Self:
        if capture.samples is None:
            return cls()
        zero, full_scale = sample_scale(capture.samples.dtype)
        values = capture.samples.ravel()[:_DC_VALUES]
        dc_power = sum(((values[axis::2].mean(dtype=float) - zero) / full_scale) ** 2 for axis in (0, 1))
        return cls(lsb_power(capture), capture.samples.itemsize == 1, float(dc_power))

    def is_faint(self, power: float) -> bool:
        """Whether a bin's power is so low that it may be the ADC's own noise."""
        return self.eight_bit and power < _FAINT_LSB**2 * self.lsb_power

    def may_be_dead(self, level_db: float) -> bool:
        """With 8 bits, a tuning that has lost its lock must be faint. With more, its level rules nothing out."""
        return not self.eight_bit or self.is_faint(from_db(level_db))


def lsb_power(capture: Capture) -> float:
    if capture.samples is None or capture.samples.dtype.kind == "f":
        return 0.0
    return 2 / sample_scale(capture.samples.dtype)[1] ** 2 / len(capture.bins_hz)


def distortion_share(clipped: np.ndarray) -> np.ndarray:
    """The strongest distortion product, as a share of the strongest signal. It grows with the share that clips."""
    return np.minimum(3 * clipped, 0.25)


def dead_spectra(spectra: np.ndarray, lsb_power: float) -> np.ndarray:
    """Which of (spectra, bins) have far less noise than quantization, or a float's rounding, would make by itself."""
    some = np.sort(np.nan_to_num(spectra[:, :: max(spectra.shape[1] // 16, 1)]))
    noise, strongest = some[:, 2 * some.shape[1] // 3], some[:, -1]
    return noise <= np.maximum(lsb_power / 50, 1e-13 * strongest)


def dead_looks(capture: Capture) -> np.ndarray:
    """The looks that hold zeros, constants or no value at all."""
    if capture.samples is None:
        return np.count_nonzero(capture.mean_power > 0, axis=1) == 0
    return dead_spectra(capture.mean_power, lsb_power(capture))


_MESSAGES = {
    "overload": (
        logging.WARNING,
        "The receiver is overloaded at %s: its samples clip. In such looks only the strong signal's band is busy "
        "for sure, and the others are unknown.",
    ),
    "low gain": (
        logging.WARNING,
        "The noise at %s is under one step of the converter, so weak signals are missed.",
    ),
    "dead": (
        logging.WARNING,
        "The tuning at %s gives constant samples or far too little noise, so its bands are unknown. "
        "The tuner may have failed to lock there.",
    ),
    "spur": (
        logging.INFO,
        "The line at %s is a probable receiver spur: a harmonic of its clock. In a narrow band it counts as busy, "
        "unless `sdr-sense calibrate` finds it with the antenna off.",
    ),
}


class Remedies(NamedTuple):
    """What the user can do about each fault of the gain, as a sentence. An empty one leaves the fault unmentioned."""

    overload: str = "Lower the gain"
    low_gain: str = "Raise the gain"


class FaultLog:
    """Logs each kind of fault once."""

    def __init__(self, remedies: Remedies) -> None:
        self._remedies = {"overload": remedies.overload, "low gain": remedies.low_gain}
        self._reported = {kind for kind, remedy in self._remedies.items() if not remedy}

    def report(self, kind: str, hz: float) -> None:
        if kind not in self._reported:
            self._reported.add(kind)
            level, text = _MESSAGES[kind]
            remedy = f" {self._remedies[kind]}." if kind in self._remedies else ""
            log.log(level, "%s%s", text % format_hz(round(hz, -3)), remedy)
