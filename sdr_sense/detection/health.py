"""Signs that the receiver, not the air, is speaking: too much gain, too little, no life at all, its own clock."""

import logging

import numpy as np

from sdr_sense.capture import Capture
from sdr_sense.dsp import sample_scale
from sdr_sense.units import format_hz

log = logging.getLogger(__name__)

MOST_CLIPPED = 1e-4  # of a look's values; beyond it the distortion sets off the tests
SUSPECT_FLOAT = 1e-15  # a floor this low may be only the rounding of constant floats
CLOCK_HZ = 28.8e6  # an RTL-SDR's crystal


def step_level(capture: Capture) -> float:
    """The power in one bin of noise that is one step of the converter rms on each axis. 0 for floats."""
    assert capture.samples is not None
    dtype = capture.samples.dtype
    return 0.0 if dtype.kind == "f" else 2 / sample_scale(dtype)[1] ** 2 / len(capture.bins_hz)


def faint_level(capture: Capture) -> float:
    """A tuner that has lost its lock leaves little but the converter's own noise, which floats do not show."""
    assert capture.samples is not None
    return 1.5**2 * step_level(capture) if capture.samples.itemsize == 1 else np.inf


def lifeless(capture: Capture, floor: np.ndarray) -> np.ndarray:
    """The looks with far less noise than rounding alone would make: zeros, constants, a stuck converter."""
    assert capture.samples is not None
    dead = floor <= max(step_level(capture) / 50, 1e-28)
    # A float's rounding follows its size, so look at the samples themselves.
    for look in np.flatnonzero(floor < SUSPECT_FLOAT) if capture.samples.dtype.kind == "f" else ():
        dead[look] |= np.array_equal(capture.samples[look, 2:], capture.samples[look, :-2])
    return dead


def usable(capture: Capture, mean: np.ndarray) -> bool:
    """Whether a single look, with this mean spectrum, can teach anything about the noise."""
    return capture.clipped[0] <= MOST_CLIPPED and not lifeless(capture, np.median(mean, keepdims=True))[0]


class Notices:
    """Says each kind of thing once."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def say(self, kind: str, level: int, message: str, center_hz: float) -> None:
        if kind not in self._said:
            self._said.add(kind)
            log.log(level, message, format_hz(center_hz))

    def overload(self, center_hz: float) -> None:
        message = (
            "The receiver is overloaded at %s: its samples clip. In such looks only the strong signal's band is busy "
            "for sure, and the others are unknown. Lower the gain with -g."
        )
        self.say("overload", logging.WARNING, message, center_hz)

    def low_gain(self, center_hz: float) -> None:
        message = "The noise at %s is under one step of the converter, so weak signals are missed. Raise the gain."
        self.say("low gain", logging.WARNING, message, center_hz)

    def dead(self, center_hz: float) -> None:
        message = (
            "The tuning at %s gives constant samples or far too little noise, so its bands are unknown. "
            "The tuner may have failed to lock there."
        )
        self.say("dead", logging.WARNING, message, center_hz)

    def spur(self, line_hz: float) -> None:
        message = (
            "The line at %s is a probable receiver spur: a harmonic of the 28.8 MHz clock. It counts as busy unless "
            "`sdr-sense calibrate` finds it with the antenna off."
        )
        self.say("spur", logging.INFO, message, line_hz)
