"""Names a signal by the channel of a band plan that it fits best.

    offset = |signal centre - channel centre| / channel width
    fill = signal width / channel width

Of the channels whose offset and fill are within limits, the one with the least 4 × offset + |ln fill| wins.
Frequencies are in Hz, and arrays have the shape (channels,).
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.plans import load_plan, plan_names

_MAX_OFFSET, _MAX_STRICT_OFFSET = 0.5, 0.2
_MAX_FILL, _MIN_STRICT_FILL = 1.5, 1 / 3
_OFFSET_WEIGHT = 4
_VOICE_HZ = 25e3  # a channel up to this wide may hold a bare carrier, so it needs no minimum fill


class ChannelMatcher:
    """`strict` is for the built-in plans, which the user has not chosen, so a signal must fit more closely."""

    def __init__(self, named: Sequence[tuple[str, Band]], strict: bool) -> None:
        self._names = [name for name, _ in named]
        self._centers_hz = np.array([band.center_hz for _, band in named], float)
        self._widths_hz = np.array([band.width_hz for _, band in named], float)
        self._strict = strict

    def match(self, center_hz: float, width_hz: float) -> str | None:
        """A tie goes to the first channel."""
        offset = np.abs(self._centers_hz - center_hz) / self._widths_hz
        fill = width_hz / self._widths_hz
        fits = (offset <= _MAX_OFFSET) & (fill <= _MAX_FILL)
        if self._strict:
            fits &= offset <= _MAX_STRICT_OFFSET
            fits &= (fill >= _MIN_STRICT_FILL) | (self._widths_hz <= _VOICE_HZ)
        if not fits.any():
            return None
        mismatch = _OFFSET_WEIGHT * offset + np.abs(np.log(fill))
        return self._names[int(np.where(fits, mismatch, np.inf).argmin())]


@cache
def _built_in() -> ChannelMatcher:
    named = [(f"{name} {band.name}", band) for name in plan_names() for band in load_plan(name).bands]
    return ChannelMatcher(named, strict=True)


def match_built_in(center_hz: float, width_hz: float) -> str | None:
    return _built_in().match(center_hz, width_hz)
