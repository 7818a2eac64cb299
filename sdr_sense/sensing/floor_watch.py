"""Notices a noise floor that rises and stays up, as it does under a jammer or a faulty power supply.

A rise is reported when a tuning's floor has been at least 3 dB over its model for 2 s and on 3 visits. A tuning counts
only if its floor has been normal, which is within half of that, since the last report.
"""

import math
from dataclasses import dataclass

from sdr_sense.capture import Tuning

_RISE_DB = 3.0
_LASTING_S = 2.0
_LASTING_VISITS = 3


@dataclass
class _Floor:
    """One tuning's."""

    normal_s: float  # when it was last seen at its normal level
    raised_since_s: float = math.inf
    raised_visits: int = 0


class FloorWatch:
    """Watches one radio. A rise is reported once, however many tunings come to show it."""

    def __init__(self) -> None:
        self._floors: dict[Tuning, _Floor] = {}
        self._reported_s = -math.inf

    def risen(self, tuning: Tuning, rise_db: float, now_s: float) -> tuple[list[int], float] | None:
        """Note one visit. If that is the moment to report, return the bands whose floor is raised, and the rise."""
        if rise_db < _RISE_DB / 2:
            self._floors[tuning] = _Floor(now_s)
        floor = self._floors.get(tuning)
        is_raised = rise_db >= _RISE_DB  # False for NaN
        if floor is None or not is_raised or floor.normal_s <= self._reported_s:
            return None
        floor.raised_since_s = min(floor.raised_since_s, now_s)
        floor.raised_visits += 1
        if floor.raised_visits < _LASTING_VISITS or now_s < floor.raised_since_s + _LASTING_S:
            return None

        bands: set[int] = set()
        for other_tuning, other in self._floors.items():
            if other.raised_visits and other.normal_s > self._reported_s:
                bands.update(other_tuning.bands.tolist())
        self._reported_s = now_s
        return sorted(bands), round(rise_db, 1)
