"""The gain over time. A sudden rise is a signal until it has proved steady and the same everywhere."""

import math
from collections import deque
from statistics import median

import numpy as np

from sdr_sense.detection.statistics import from_db, to_db
from sdr_sense.detection.tolerances import TOLERANCES

_MOVED_DB = TOLERANCES.wander_db / 2  # a reading further than this from the gain begins an excursion
_LASTING_S = 1.0
_UNPROVED_S = 2.0  # the first gain may itself be a dip, if it lasts no longer than this
_READINGS = 15  # the latest, whose median is the gain that is adopted


class Drift:
    """Follows the gain that all tunings share, in dB. `width_hz` is how far apart its readings must have been."""

    def __init__(self, width_hz: float) -> None:
        self.gain_db = 0.0
        self.usual_s = -math.inf  # when a tuning last showed that gain
        self.read_s = -math.inf  # when a tuning last showed any
        self.began_in_a_dip = False
        self._width_hz = width_hz
        self._first_s = math.inf
        self._highest_db = 0.0  # that has passed for noise
        self._readings: deque[float] = deque(maxlen=_READINGS)  # of the present excursion, relative to the gain
        self.restart()

    def restart(self) -> None:
        self._readings.clear()
        self._since_s, self._low_hz, self._high_hz = math.inf, math.inf, -math.inf

    def lasts(self, t_s: float) -> bool:
        """Whether an excursion is under way, and is more than a burst."""
        return t_s > self._since_s + _LASTING_S

    def likely_db(self, t_s: float) -> float:
        """The gain at a tuning that has not been seen before: with a dip that is under way, or a rise that lasts."""
        latest_db = self._readings[-1] if self._readings else 0.0
        shared = -TOLERANCES.most_dip_db < latest_db < TOLERANCES.most_rise_db * self.lasts(t_s)
        return self.gain_db + shared * latest_db

    def follow(
        self, gains: np.ndarray, t_s: np.ndarray, telling: np.ndarray, low_hz: float, high_hz: float
    ) -> np.ndarray:
        """Read the `telling` ones of these looks at one range. Returns the gain that each should have had."""
        gains_db, usual_db = to_db(gains), np.full(len(gains), self.gain_db)
        looks = np.flatnonzero(telling)
        if not self._readings and np.abs(gains_db - self.gain_db).max() <= _MOVED_DB:
            looks = looks[-1:]
        for look in looks.tolist():
            self._read(gains_db[look] - self.gain_db, t_s[look], low_hz, high_hz)
            usual_db[look:] = self.gain_db
        return from_db(usual_db)

    def _read(self, excursion_db: float, t_s: float, low_hz: float, high_hz: float) -> None:
        self._first_s, self.read_s = min(self._first_s, t_s), t_s
        moved = abs(excursion_db) > _MOVED_DB
        if self._readings and (not moved or abs(excursion_db - self._readings[0]) > TOLERANCES.wander_db):
            self.restart()
        if not moved:
            self.usual_s = t_s
            return
        self._readings.append(excursion_db)
        self._since_s = min(self._since_s, t_s)
        self._low_hz, self._high_hz = min(self._low_hz, low_hz), max(self._high_hz, high_hz)
        gain_db = self.gain_db + median(self._readings)
        everywhere = self._high_hz - self._low_hz >= self._width_hz
        early = self._since_s < self._first_s + _UNPROVED_S
        self.began_in_a_dip |= bool(everywhere and early and TOLERANCES.wander_db < gain_db < TOLERANCES.most_dip_db)
        returns = self.gain_db < gain_db <= self._highest_db + _MOVED_DB
        steady = t_s - self._since_s >= TOLERANCES.steady_s and len(self._readings) > 2
        if everywhere and (returns or (steady and -TOLERANCES.most_dip_db < gain_db < TOLERANCES.most_rise_db)):
            self.gain_db, self._highest_db = gain_db, max(self._highest_db, gain_db if steady else 0)
            self.restart()
