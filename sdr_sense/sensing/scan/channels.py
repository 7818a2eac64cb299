"""The channel of a band plan that a signal matches."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.plans import load_plan, plan_names

_OFF_CENTER = 0.2  # of a channel's width
_WIDEST, _NARROWEST = 1.5, 1 / 3  # of a signal, over its channel's width
_VOICE_HZ = 25e3  # a channel up to this wide may hold a bare carrier


class Channels:
    def __init__(self, named: Sequence[tuple[str, Band]], strict: bool) -> None:
        self._names, self._strict = [name for name, _ in named], strict
        self._centers_hz, self._widths_hz = np.array([(b.center_hz, b.width_hz) for _, b in named]).reshape(-1, 2).T

    def match(self, center_hz: float, width_hz: float) -> str | None:
        """The nearest in centre and width; of equals, the first."""
        off_center, filled = np.abs(self._centers_hz - center_hz) / self._widths_hz, width_hz / self._widths_hz
        fits = (off_center <= (_OFF_CENTER if self._strict else 0.5)) & (filled <= _WIDEST)
        if self._strict:
            fits &= (filled >= _NARROWEST) | (self._widths_hz <= _VOICE_HZ)
        if not fits.any():
            return None
        return self._names[int(np.where(fits, 4 * off_center + np.abs(np.log(filled)), np.inf).argmin())]


@cache
def _built_in() -> Channels:
    return Channels([(f"{name} {band.name}", band) for name in plan_names() for band in load_plan(name).bands], True)


def match_built_in(center_hz: float, width_hz: float) -> str | None:
    return _built_in().match(center_hz, width_hz)
