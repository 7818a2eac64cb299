"""Tracks the baseline of the gain that all of a receiver's tunings share. Gains are in dB over the fitted floors.

A reading more than half of `wander_db` from the baseline starts a change. The change becomes the new baseline only when
it has been seen over a wide span of frequencies, and either has held for `rise_hold_s` or is a return to an earlier
baseline. Until then the detector treats a rise as a signal.
"""

import math
from collections import deque
from statistics import median

import numpy as np

from sdr_sense.detection.statistics import from_db, to_db
from sdr_sense.detection.tolerances import TOLERANCES

_MIN_CHANGE_DB = TOLERANCES.wander_db / 2
_LASTING_S = 1.0  # a shorter change is taken for a burst
_STARTUP_S = 2.0  # a rise this soon after the first reading means that the first readings were taken in a dip
_READINGS = 15  # the new baseline is the median of the latest so many


class GainTracker:
    """`span_hz` is the span of frequencies over which a change must show to be the receiver's own."""

    def __init__(self, span_hz: float) -> None:
        self.baseline_db = 0.0
        self.at_baseline_s = -math.inf  # when a tuning was last at the baseline
        self.measured_s = -math.inf  # when a tuning last gave any reading
        self.began_in_a_dip = False
        self._span_hz = span_hz
        self._first_reading_s = math.inf
        self._highest_baseline_db = 0.0
        self._deviations_db: deque[float] = deque(maxlen=_READINGS)  # from the baseline, during the present change
        self.forget_change()

    def forget_change(self) -> None:
        self._deviations_db.clear()
        self._changed_s = math.inf
        self._low_hz, self._high_hz = math.inf, -math.inf  # the span over which the change has been seen

    def has_lasting_change(self, t_s: float) -> bool:
        return t_s > self._changed_s + _LASTING_S

    def likely_db(self, t_s: float) -> float:
        """The gain to assume at a new tuning: the baseline, plus a dip that is under way or a rise that has lasted."""
        latest_db = self._deviations_db[-1] if self._deviations_db else 0.0
        max_rise_db = TOLERANCES.max_rise_db if self.has_lasting_change(t_s) else 0.0
        is_shared = -TOLERANCES.max_dip_db < latest_db < max_rise_db
        # A product, so that the result has the readings' precision in both cases.
        return self.baseline_db + is_shared * latest_db

    def follow(
        self, gains: np.ndarray, t_s: np.ndarray, shows_gain: np.ndarray, low_hz: float, high_hz: float
    ) -> np.ndarray:
        """Take readings from the looks marked in `shows_gain`, and return the baseline at each look.

        The arrays are (looks,), and the gains in and out are linear. The looks cover `low_hz` to `high_hz`.
        """
        gains_db, baselines_db = to_db(gains), np.full(len(gains), self.baseline_db)
        looks = np.flatnonzero(shows_gain)
        if not self._deviations_db and np.abs(gains_db - self.baseline_db).max() <= _MIN_CHANGE_DB:
            looks = looks[-1:]  # nothing has changed, so only the time of the last reading matters
        for look in looks.tolist():
            self._add_reading(gains_db[look] - self.baseline_db, t_s[look], low_hz, high_hz)
            baselines_db[look:] = self.baseline_db
        return from_db(baselines_db)

    def _add_reading(self, deviation_db: float, t_s: float, low_hz: float, high_hz: float) -> None:
        self._first_reading_s, self.measured_s = min(self._first_reading_s, t_s), t_s
        changed = abs(deviation_db) > _MIN_CHANGE_DB
        if self._deviations_db and (not changed or abs(deviation_db - self._deviations_db[0]) > TOLERANCES.wander_db):
            self.forget_change()  # it has ended, or has not held its level
        if not changed:
            self.at_baseline_s = t_s
            return
        self._deviations_db.append(deviation_db)
        self._changed_s = min(self._changed_s, t_s)
        self._low_hz, self._high_hz = min(self._low_hz, low_hz), max(self._high_hz, high_hz)
        if self._high_hz - self._low_hz >= self._span_hz:
            self._weigh_wideband_change(t_s)

    def _weigh_wideband_change(self, t_s: float) -> None:
        gain_db = self.baseline_db + median(self._deviations_db)
        at_startup = self._changed_s < self._first_reading_s + _STARTUP_S
        if at_startup and TOLERANCES.wander_db < gain_db < TOLERANCES.max_dip_db:
            self.began_in_a_dip = True

        is_a_return = self.baseline_db < gain_db <= self._highest_baseline_db + _MIN_CHANGE_DB
        has_held = t_s - self._changed_s >= TOLERANCES.rise_hold_s and len(self._deviations_db) > 2
        is_plausible = -TOLERANCES.max_dip_db < gain_db < TOLERANCES.max_rise_db
        if is_a_return or (has_held and is_plausible):
            self.baseline_db = gain_db
            if has_held:
                self._highest_baseline_db = max(self._highest_baseline_db, gain_db)
            self.forget_change()
