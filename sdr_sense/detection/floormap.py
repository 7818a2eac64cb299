"""The floor over frequency and time. Any quiet place is an upper bound on the noise near it."""

import math

import numpy as np

from sdr_sense.detection.chance import from_db, to_db

WANDER_DB = 1.0  # the floor may differ this much from look to look
_SLOPE_DB_PER_HZ, _MOST_SLOPE_DB = 0.15e-6, 6.0  # a tuner's gain changes with frequency
_DRIFT_DB_PER_S, _MOST_DRIFT_DB = 0.01, 0.4  # and with time, while an entry waits to be refreshed
_YIELD_DB_PER_S, _MOST_YIELD_DB = 0.002, 5.0  # a small rise that lasts is in the end taken for the receiver's own
_MOST_STEP_DB = 2.4  # between two visits, however far apart; a signal as strong as the noise adds 3 dB
_LONG_S = 10.0
DEAD_DB = 10.0  # a tuning this far below most others has lost its lock


class FloorMap:
    """One entry for each tuning seen. A signal that comes on cannot raise an entry, so it never becomes the floor.

    `faint` is the level under which a tuning may be dead; anything louder is believed.
    """

    def __init__(self, span_hz: float, faint: float) -> None:
        self._span_hz, self._faint_db = span_hz, float(to_db(faint))
        self._index: dict[float, int] = {}
        # An entry's times: when it was last asked for, last measured, and last found at its level.
        self.centers_hz, self._levels_db, self.tried_s, self._looked_s, self._agreed_s = np.empty((5, 0))
        self._dead_db: float | None = None

    def add(self, center_hz: float, floor: float, now_s: float) -> None:
        level_db, k = 10 * math.log10(floor), self._index.setdefault(center_hz, len(self._index))
        if k == len(self.centers_hz):
            columns = (self.centers_hz, self._levels_db, self.tried_s, self._looked_s, self._agreed_s)
            grown = map(np.append, columns, (center_hz, level_db, now_s, now_s, now_s))
            self.centers_hz, self._levels_db, self.tried_s, self._looked_s, self._agreed_s = grown
            self._dead_db = None
            return
        dead_db, rise_db, unseen_s = self.dead_db, level_db - self._levels_db[k], now_s - self._looked_s[k]
        self.tried_s[k] = self._looked_s[k] = now_s
        allowed_db = min(WANDER_DB + 3 * _DRIFT_DB_PER_S * unseen_s, _MOST_STEP_DB)
        allowed_db += min(_YIELD_DB_PER_S * (now_s - self._agreed_s[k]), _MOST_YIELD_DB)
        if level_db < dead_db or (rise_db > allowed_db and self._levels_db[k] >= dead_db):
            return
        # Looks in quick succession are averaged, so that one low reading does not set the bound.
        fresh = abs(rise_db) > WANDER_DB or now_s > self._agreed_s[k] + 1
        self._levels_db[k] += rise_db if fresh else rise_db / 4
        self._agreed_s[k] = now_s
        if fresh:
            self._dead_db = None
        if unseen_s > _LONG_S and abs(rise_db) < _MOST_STEP_DB:
            # The gain drifts at all tunings together, so the entries that wait get part of this one's change.
            self._levels_db += rise_db / 3 * np.minimum((now_s - self._looked_s) / unseen_s, 1)

    def touch(self, center_hz: float, now_s: float) -> None:
        """Note a try at this tuning, which may show nothing."""
        if center_hz in self._index:
            self.tried_s[self._index[center_hz]] = now_s

    @property
    def dead_db(self) -> float:
        if self._dead_db is None:
            usual_db = np.sort(self._levels_db)[len(self._index) // 5 + 1] if len(self._index) > 2 else -np.inf
            self._dead_db = min(float(usual_db) - DEAD_DB, self._faint_db)
        return self._dead_db

    def ceiling(self, center_hz: float, now_s: float) -> tuple[float, int]:
        """The highest floor that can be noise at this tuning (NaN if nothing says), and the entry that says so."""
        if not self._index:
            return math.nan, -1
        apart_hz = np.maximum(np.abs(self.centers_hz - center_hz) - self._span_hz / 2, 0)
        bounds_db = self._levels_db + np.minimum(_SLOPE_DB_PER_HZ * apart_hz, _MOST_SLOPE_DB)
        bounds_db += np.minimum(_DRIFT_DB_PER_S * (now_s - self._agreed_s), _MOST_DRIFT_DB)
        # Further away, a receiver's gain and the antenna's noise can be anything.
        bounds_db[(self._levels_db < self.dead_db) | (apart_hz > 100e6)] = np.inf
        entry = int(bounds_db.argmin())
        return (from_db(float(bounds_db[entry]) + WANDER_DB), entry) if bounds_db[entry] < np.inf else (math.nan, -1)
