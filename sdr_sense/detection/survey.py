"""The noise of a radio that can tune, learnt by looking around the bands as well as at them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sdr_sense.capture import USABLE_SHARE, Capture
from sdr_sense.detection import health
from sdr_sense.detection.audit import Audit
from sdr_sense.detection.calibration import Calibration
from sdr_sense.detection.chance import from_db
from sdr_sense.detection.floormap import DEAD_DB, WANDER_DB, FloorMap
from sdr_sense.detection.passband import Expectation, Passband, offsets
from sdr_sense.detection.shape import fit_passband

KNOWN_FLOOR_DB = 1.8  # the room for drift above a floor that was stated or calibrated
_SHAPE_TUNINGS = 16
# On each side of a tuning, the map needs an entry in each of these ranges. The first clears an 8 MHz TV channel.
_NEAR_HZ = ((4.3e6, 6e6),)
_FAR_HZ = ((9e6, 14e6), (20e6, 32e6), (48e6, 68e6))
_VOUCH_HZ = 4.5e6  # a tuning that holds plain noise bounds its neighbours this far away
_REFRESH_EVERY_S, _STALE_S = 2.0, 20.0
_REAUDIT_S = {True: 30.0, False: 600.0}  # by whether OFDM was found


class _Check(NamedTuple):
    """What the audit made of one tuning."""

    due_s: float
    ofdm_above: float = math.inf
    plain: bool = False  # its floor passed both the audit and the map


class Survey:
    """Asks for the tunings that it needs, as late as it can, and keeps the passband and the floor map."""

    def __init__(
        self, reach_hz: Sequence[tuple[float, float]], floor_db: float | None, calibration: Calibration | None
    ) -> None:
        self._reach_hz, self._floor_db, self._calibration = reach_hz, floor_db, calibration
        self._errands: Iterator[float] = iter(())
        self._asked_hz, self._tries = 0.0, 0
        self._capture: Capture | None = None  # the answer to the latest errand
        self._spectra: dict[float, tuple[np.ndarray, float]] = {}  # by centre: the mean spectrum, and when
        self._fitted = 0  # spectra behind the passband
        self._tried_hz: list[float] = []
        self._checks: dict[float, _Check] = {}
        self._passbands: dict[float, Passband] = {}
        self._refreshed_s, self._doubted = -math.inf, -1
        self._map: FloorMap | None = None

    def wanted_hz(self, center_hz: float, now_s: float) -> float | None:
        if self._tries in (1, 2):  # the last one was lost
            self._tries += 1
            return self._asked_hz
        wanted_hz = next(self._errands, None)
        if wanted_hz is None:
            self._errands = self._plan(center_hz, now_s)
            wanted_hz = next(self._errands, None)
        self._asked_hz, self._tries, self._capture = wanted_hz or 0.0, int(wanted_hz is not None), None
        return wanted_hz

    def learn(self, capture: Capture) -> None:
        self._begin(capture)
        self._tries = 0
        mean, now_s = capture.power[0].mean(axis=0), float(capture.t_s[0])
        if not health.usable(capture, mean):
            return
        self._capture = capture
        if len(self._spectra) < 4 * _SHAPE_TUNINGS:
            self._spectra[capture.center_hz] = mean, now_s
        if self._fitted:
            self._enter(capture.center_hz, mean, now_s)

    def expect(self, capture: Capture) -> Expectation:
        floors = self._begin(capture)
        center_hz, check = capture.center_hz, self._checks.get(capture.center_hz, _Check(0))
        passband, dead_below = self._passband, from_db(floors.dead_db)
        if self._floor_db is not None:
            ceiling = from_db(self._floor_db + KNOWN_FLOOR_DB) * capture.bin_hz
        elif self._calibration and self._calibration.covers(center_hz):
            floor = from_db(self._calibration.floor_at(center_hz)) * capture.bin_hz
            ceiling, dead_below = floor * from_db(KNOWN_FLOOR_DB), floor / from_db(DEAD_DB)
            if center_hz not in self._passbands:
                spikes = self._calibration.spikes(capture.bins_hz, floor)
                self._passbands[center_hz] = replace(passband, spikes=np.maximum(passband.spikes, spikes))
            passband = self._passbands[center_hz]
        else:
            ceiling = floors.ceiling(center_hz, float(capture.t_s[0]))[0]
        return Expectation(passband, ceiling if self._fitted else math.nan, check.ofdm_above, dead_below)

    def observe(self, capture: Capture, expected: Expectation, floor: float) -> None:
        """An ordinary look refreshes the map too."""
        floors, center_hz, now_s = self._begin(capture), capture.center_hz, float(capture.t_s[-1])
        if floor > expected.ceiling:
            self._doubted = floors.ceiling(center_hz, now_s)[1]
        if floor < expected.ofdm_above < math.inf:
            del self._checks[center_hz]  # the signal has gone, or only faded
        if self._fitted:
            floors.add(center_hz, floor, now_s)

    def _begin(self, capture: Capture) -> FloorMap:
        """The first capture shows the radio's framing."""
        if self._map is None:
            _, self._frames, bins = capture.power.shape
            self._rate_hz = bins * capture.bin_hz
            self._passband = Passband(np.ones(bins), np.where(offsets(bins) * bins < 1.5, np.inf, 1), 0.1)
            self._map = FloorMap(USABLE_SHARE * self._rate_hz, health.faint_level(capture))
        return self._map

    def _enter(self, center_hz: float, mean: np.ndarray, now_s: float) -> None:
        assert self._map
        floor = self._passband.floor((mean * self._passband.weights)[None], self._frames)
        self._map.add(center_hz, float(floor[0]), now_s)

    def _plan(self, center_hz: float, now_s: float) -> Iterator[float]:
        """The tunings to see before a look at `center_hz`. Each answer is in `_capture` when the plan resumes."""
        if center_hz not in self._checks or now_s > self._checks[center_hz].due_s:
            first = self._map is None
            self._checks[center_hz] = _Check(now_s + _REFRESH_EVERY_S)  # if the radio gives nothing, try again then
            if first:
                yield center_hz
            yield from self._check(center_hz, now_s)
        elif self._map and now_s > self._refreshed_s + _REFRESH_EVERY_S:
            self._refreshed_s = now_s
            yield from self._refresh(self._map, center_hz, now_s)

    def _check(self, center_hz: float, now_s: float) -> Iterator[float]:
        if self._map is None:
            return
        others = (other_hz for other_hz, check in self._checks.items() if check.plain and other_hz != center_hz)
        vouched = any(abs(other_hz - center_hz) <= _VOUCH_HZ for other_hz in others)
        known = self._floor_db is not None or (self._calibration and self._calibration.covers(center_hz))
        if not known:
            yield from self._neighbours(self._map, center_hz, _FAR_HZ if vouched else _NEAR_HZ + _FAR_HZ)
        if not self._fitted:
            yield from self._shape_tunings(center_hz)
        self._fit()
        if not self._fitted:
            return
        if vouched or self._floor_db is not None:
            self._checks[center_hz] = _Check(now_s + _REAUDIT_S[False])
        else:
            yield from self._audit(self._map, center_hz, now_s)

    def _neighbours(self, floors: FloorMap, center_hz: float, rings_hz: Sequence[Sequence[float]]) -> Iterator[float]:
        for near_hz, far_hz in rings_hz:
            for side in (-1, 1):
                apart_hz = side * (np.append(floors.centers_hz, self._tried_hz) - center_hz)
                if far_hz < self._rate_hz / 3 or np.any((apart_hz >= near_hz) & (apart_hz <= far_hz)):
                    continue
                wanted_hz = self._within_reach(center_hz + side * (0.2 * near_hz + 0.8 * far_hz))
                if wanted_hz not in self._tried_hz:
                    self._tried_hz.append(wanted_hz)
                    yield wanted_hz

    def _shape_tunings(self, center_hz: float) -> Iterator[float]:
        """Steps that put each signal on the air at another offset each time."""
        step_hz = min(0.83 * self._rate_hz, max(high - low for low, high in self._reach_hz) / 25)
        for step in range(2, 2 * _SHAPE_TUNINGS + 2):
            wanted_hz = self._within_reach(center_hz + (-1) ** step * (step // 2) * step_hz)
            if len(self._spectra) < _SHAPE_TUNINGS and wanted_hz not in self._tried_hz:
                self._tried_hz.append(wanted_hz)
                yield wanted_hz

    def _audit(self, floors: FloorMap, center_hz: float, now_s: float) -> Iterator[float]:
        audit = Audit(self._passband, self._rate_hz)
        while not audit.done:
            yield center_hz
            if self._capture is None or self._capture.samples is None:
                return
            audit.add(self._capture.samples[0])
        floor = float(np.median(audit.floors)) if audit.floors else math.inf
        self._checks[center_hz] = _Check(
            now_s + _REAUDIT_S[audit.found],
            floor / from_db(WANDER_DB) if audit.found else math.inf,
            not audit.found and from_db(floors.dead_db) < floor <= floors.ceiling(center_hz, now_s)[0],
        )

    def _refresh(self, floors: FloorMap, center_hz: float, now_s: float) -> Iterator[float]:
        """One entry at a time: the oldest, or sooner the one that has just put a look in doubt."""
        ages_s = now_s - floors.tried_s
        if self._doubted >= 0:
            ages_s[self._doubted] *= _STALE_S / _REFRESH_EVERY_S
            self._doubted = -1
        if ages_s.max(initial=0) > _STALE_S:
            wanted_hz = float(floors.centers_hz[ages_s.argmax()])
            floors.touch(wanted_hz, now_s)
            yield wanted_hz
        elif not self._fitted and self._tried_hz:  # the radio was dead or overloaded at first, so go round again
            self._tried_hz.append(self._tried_hz.pop(0))
            yield self._tried_hz[-1]

    def _within_reach(self, wanted_hz: float) -> float:
        nearest_hz = (min(max(float(round(wanted_hz)), low), high) for low, high in self._reach_hz)
        return min(nearest_hz, key=lambda hz: abs(hz - wanted_hz))

    def _fit(self) -> None:
        """Fit the passband, and again whenever there are twice as many spectra."""
        if len(self._spectra) < max(2 * self._fitted, 3):
            return
        first, self._fitted = not self._fitted, len(self._spectra)
        self._passband = fit_passband(np.array([mean for mean, _ in self._spectra.values()]), self._frames)
        self._passbands.clear()
        for center_hz, (mean, then_s) in self._spectra.items() if first else ():
            self._enter(center_hz, mean, then_s)
