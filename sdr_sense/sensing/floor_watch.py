"""Notices a noise floor that rises and stays up, as it does under a jammer or a faulty power supply.

A rise is reported when a tuning's floor has been at least 3 dB over its model for 2 s, and on more visits in a row
than bursts explain. Bursts that fill a tuning raise its floor too, so if k of its N earlier visits were raised,

    P(n more in a row) = product over i < n of (k + a + i) / (N + a + 1 + i),    a = 0.2

and the run must be one that is expected less than once in 100 N visits. A tuning counts only if its floor has been
normal, which is within 1.5 dB, since the last report.
"""

import math
from dataclasses import dataclass

from sdr_sense.capture import Tuning

_RISE_DB = 3.0
_LASTING_S = 2.0
_PRIOR_RAISED = 0.2  # a above; with it, a floor that has never been raised needs three or four visits
_ODDS = 100.0


@dataclass
class _Floor:
    """One tuning's."""

    normal_s: float  # when it was last seen at its normal level
    visits: int = 1  # up to then
    bursts: int = 0  # those of them that were raised
    raised_since_s: float = math.inf
    raised_visits: int = 0  # since then
    probability: float = 1.0  # that bursts would raise so many

    def note_raised(self, now_s: float) -> None:
        run = self.raised_visits + _PRIOR_RAISED
        self.probability *= (self.bursts + run) / (self.visits + 1 + run)
        self.raised_since_s = min(self.raised_since_s, now_s)
        self.raised_visits += 1


class FloorWatch:
    """Watches one radio. A rise is reported once, however many tunings come to show it."""

    def __init__(self) -> None:
        self._floors: dict[Tuning, _Floor] = {}
        self._reported_s = -math.inf

    def risen(self, tuning: Tuning, rise_db: float, now_s: float) -> tuple[list[int], float] | None:
        """Note one visit. If that is the moment to report, return the bands whose floor is raised, and the rise."""
        floor = self._floors.get(tuning)
        if rise_db < _RISE_DB / 2:
            self._floors[tuning] = self._back_to_normal(floor, now_s) if floor else _Floor(now_s)
        is_raised = rise_db >= _RISE_DB  # False for NaN
        if floor is None or not is_raised or floor.normal_s <= self._reported_s:
            return None
        floor.note_raised(now_s)
        may_be_bursts = floor.probability * floor.visits * _ODDS > 1
        if may_be_bursts or now_s < floor.raised_since_s + _LASTING_S:
            return None

        bands: set[int] = set()
        for other_tuning, other in self._floors.items():
            if other.raised_visits and other.normal_s > self._reported_s:
                bands.update(other_tuning.bands.tolist())
        self._reported_s = now_s
        return sorted(bands), round(rise_db, 1)

    def _back_to_normal(self, floor: _Floor, now_s: float) -> _Floor:
        """A run of raised visits that ended without a report was bursts."""
        bursts = floor.raised_visits if floor.normal_s > self._reported_s else 0
        return _Floor(now_s, floor.visits + bursts + 1, floor.bursts + bursts)
