"""Notices a noise floor that rises and stays up, as it does under a jammer or a faulty power supply."""

import math
from dataclasses import dataclass

from sdr_sense.capture import Tuning

_RISE_DB = 3.0
_LASTING_S = 2.0
_LASTING_LOOKS = 3


@dataclass
class _Watch:
    usual_s: float  # when its floor was last seen at the usual level
    raised_since_s: float = math.inf
    raised_looks: int = 0


class FloorWatch:
    """One radio's. A rise is reported once, however many tunings come to show it."""

    def __init__(self) -> None:
        self._watches: dict[Tuning, _Watch] = {}
        self._reported_s = -math.inf

    def risen(self, tuning: Tuning, rise_db: float, now_s: float) -> tuple[list[int], float] | None:
        """The bands whose floor is raised, and by how much, the one time that it has clearly lasted."""
        if rise_db < _RISE_DB / 2:
            self._watches[tuning] = _Watch(now_s)
        watch = self._watches.get(tuning)
        if watch is None or not rise_db >= _RISE_DB or watch.usual_s <= self._reported_s:
            return None
        watch.raised_since_s, watch.raised_looks = min(watch.raised_since_s, now_s), watch.raised_looks + 1
        if watch.raised_looks < _LASTING_LOOKS or now_s < watch.raised_since_s + _LASTING_S:
            return None
        raised = (
            each for each, other in self._watches.items() if other.raised_looks and other.usual_s > self._reported_s
        )
        bands = sorted({band for each in raised for band in each.bands.tolist()})
        self._reported_s = now_s
        return bands, round(rise_db, 1)
