"""Notices a noise floor that rises and stays up, as it does under a jammer or a faulty power supply."""

import math
from dataclasses import dataclass

from sdr_sense.capture import Tuning

_RISE_DB = 6.0
_LASTING_S = 2.0
_LASTING_LOOKS = 3


@dataclass
class _Floor:
    usual_db: float
    raised_since_s: float = math.inf
    raised_looks: int = 0


class FloorWatch:
    def __init__(self) -> None:
        self._floors: dict[Tuning, _Floor] = {}
        self._reported: set[int] = set()  # bands; one rise shows at both offsets of a stop, and is reported once

    def rise_db(self, tuning: Tuning, floor_db: float, now_s: float) -> float | None:
        """How far this tuning's floor has risen, the one time that it has clearly done so."""
        if not math.isfinite(floor_db):
            return None
        floor = self._floors.get(tuning) or self._floors.setdefault(tuning, _Floor(floor_db))
        rise_db = floor_db - floor.usual_db
        if rise_db < _RISE_DB / 2:
            if floor.raised_looks:
                self._reported -= set(tuning.bands.tolist())
            floor.usual_db, floor.raised_since_s, floor.raised_looks = floor.usual_db + 0.05 * rise_db, math.inf, 0
        elif rise_db >= _RISE_DB:
            floor.raised_since_s, floor.raised_looks = min(floor.raised_since_s, now_s), floor.raised_looks + 1
            lasting = floor.raised_looks >= _LASTING_LOOKS and now_s >= floor.raised_since_s + _LASTING_S
            if lasting and not self._reported.issuperset(bands := tuning.bands.tolist()):
                self._reported.update(bands)
                return round(rise_db, 1)
        return None
