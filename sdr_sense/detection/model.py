"""The noise model, one for each radio, recording or log:

    noise[t, f] = shape[f - centre] × level[f] × gain[t]

`update` takes in a capture, `expect` says what noise it should hold, and `gap` names a tuning that is worth measuring.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sdr_sense.capture import USABLE_SHARE, Capture
from sdr_sense.detection import faults
from sdr_sense.detection.calibration import Calibration
from sdr_sense.detection.drift import Drift
from sdr_sense.detection.features import FloorTest
from sdr_sense.detection.findings import Cause
from sdr_sense.detection.fitting import Fitter
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.statistics import from_db, to_db
from sdr_sense.detection.survey import Measurement, Survey
from sdr_sense.detection.tolerances import TOLERANCES
from sdr_sense.detection.views import View, Views

# A row of a preview must fit in the gaps of time-division signals, so it takes fewer frames where those are long.
_SHORT_FRAMES, _SHORT_VALUES = 8, 1 << 14
_SAMPLE_VALUES = 1 << 21  # in the samples of all views together
_FEWEST_ROWS, _MOST_ROWS, _MOST_LIVE_ROWS = 8, 2048, 64
_RETEST_AFTER_S = 20.0  # the soonest that a floor whose level has moved is tested again
_LOWER_S = 0.1  # a floor that stays far lower for this long was a signal until then


class Noise(NamedTuple):
    """What a capture should hold. Arrays are (looks,) unless marked."""

    floor: Floor
    whitened_psd: np.ndarray  # (looks, bins) each look's mean power, times the floor's weights
    gain: np.ndarray  # each look's own noise, over the floor
    usual_gain: np.ndarray  # what that should be
    floor_cause: int  # why the floor itself is not noise, or not known; otherwise 0


class NoiseModel:
    """`ranges_hz` is where the radio can tune; a recording has none. `floor_db`, in dBFS/Hz, states the noise."""

    def __init__(
        self,
        ranges_hz: Sequence[tuple[float, float]] = (),
        floor_db: float | None = None,
        calibration: Calibration | None = None,
        clock: faults.Clock | None = None,
    ) -> None:
        self._fitter = Fitter(bool(ranges_hz), floor_db, calibration, clock)
        self._ranges_hz, self._begun_again = ranges_hz, False
        self._begin()
        self._previewed_s = -math.inf
        self._latest_hz = 0.0
        self._unfilled_s = -math.inf  # when a signal that filled a tuning last seemed to end

    def _begin(self) -> None:
        self._maps: dict[tuple[float, int], Views] = defaultdict(Views)  # by framing; a radio has one
        self._survey = Survey(self._ranges_hz, self._fitter) if self._ranges_hz else None
        self._drift = Drift(self._survey.witness_hz if self._survey else TOLERANCES.everywhere_hz)

    @property
    def has_reference(self) -> bool:
        """False if one featureless signal could fill all that has been seen, and pass for its noise."""
        edges_hz = [view.bins_hz[end] for each in self._maps.values() for view in each.outermost() for end in (0, -1)]
        if not edges_hz or self._fitter.stated_db(edges_hz[0]) is not None:
            return True
        return bool(max(edges_hz) - min(edges_hz) >= TOLERANCES.everywhere_hz)

    def floors(self) -> list[tuple[View, Floor]]:
        """Of every tuning that has shown the noise, in rising order."""
        known = [(views.by_center[hz], views) for views in self._maps.values() for hz in views.centers_hz]
        return [(view, self._fitter.floor(view, views)) for view, views in known]

    def gap(self, center_hz: float, now_s: float) -> Measurement | None:
        """A measurement that must be made before a look at this tuning can be judged."""
        if self._survey and self._drift.began_in_a_dip and not self._begun_again:
            self._begun_again = True
            self._begin()  # it cannot be told which of the first views the dip has spoilt
        return self._survey.gap(center_hz, now_s) if self._survey else None

    def stale(self, now_s: float) -> Measurement | None:
        """A measurement that is worth making if there is time."""
        # Has the gain moved far away too?
        if self._survey and (self._drift.lasts(now_s) or self._drift.read_s < self._unfilled_s):
            return self._survey.witness(self._latest_hz, now_s)
        return self._survey.confirmation(self._latest_hz, now_s) if self._survey else None

    def preview(self, captures: Iterable[Capture]) -> None:
        """Learn from a sample of a recording. Its looks up to the last of these then teach nothing new."""
        by_view = defaultdict(list)
        for capture in captures:
            self._previewed_s = max(self._previewed_s, float(capture.t_s[-1]))
            if (alive := ~faults.lifeless(capture)).any():
                by_view[self._views(capture), capture.center_hz].append(capture.looks(alive))
        for (views, _), group in by_view.items():
            short = min(max(_SHORT_VALUES // len(group[0].bins_hz), 1), _SHORT_FRAMES)
            frames = min(short, *(capture.power.shape[1] for capture in group))
            views.put(view := View(min(group, key=lambda capture: capture.clipped.min()), frames))
            for capture in group:
                rows = _short_spectra(capture.power, frames)
                if len(rows) > len(capture.t_s):  # part of a look can drop out too
                    rows = rows[~faults.silent(rows, view.converter.step_power)]
                rows = rows[view.sample.wanted(len(rows))]
                view.sample.add(rows, np.full(len(rows), capture.t_s[-1]), self._most_rows(view, len(by_view)))
        for (views, center_hz), group in by_view.items():
            self._test_floor(views.by_center[center_hz], group)

    def measure(self, capture: Capture) -> None:
        """Take in a capture that `gap` or `stale` asked for."""
        view = self._views(capture).by_center.get(capture.center_hz)
        self.update(capture)
        if view and view.test and not view.test.done and self._survey:
            self._survey.answered(view.center_hz)
            view.test.add([capture], from_db(self._drift.gain_db))
        if view:
            self._follow(view, capture)

    def update(self, capture: Capture) -> None:
        """Begin a view if the capture's tuning is new, or if only clipped looks have come from there."""
        views = self._views(capture)
        view = views.by_center.get(capture.center_hz)
        if self._survey:
            self._survey.begin(views, USABLE_SHARE * len(capture.bins_hz) * capture.bin_hz)
        if view is None or (view.clipped and capture.clipped.min() <= TOLERANCES.most_clipped):
            self._begin_view(capture)

    def expect(self, capture: Capture) -> Noise:
        """The noise that this capture should hold. Its looks at the usual gain then refine the model."""
        self._latest_hz = capture.center_hz
        if view := self._views(capture).by_center.get(capture.center_hz):
            return self._follow(view, capture)
        # Nothing but constant samples, or no value at all, has come from there.
        return _noise(capture, Floor.flat(len(capture.bins_hz), capture.power.shape[1]), Cause.DEAD_TUNING)

    def _views(self, capture: Capture) -> Views:
        return self._maps[capture.bin_hz, len(capture.bins_hz)]

    def _most_rows(self, view: View, views: int) -> int:
        most = _MOST_LIVE_ROWS if self._survey else _MOST_ROWS
        return min(max(_SAMPLE_VALUES // views // len(view.bins_hz), _FEWEST_ROWS), most)

    def _begin_view(self, capture: Capture) -> None:
        alive = ~faults.lifeless(capture)
        if not alive.any():
            return
        clean = alive & (capture.clipped <= TOLERANCES.most_clipped)
        capture = capture.looks(clean if clean.any() else alive)
        view = View(capture, capture.power.shape[1])
        view.sample.add(capture.mean_power / from_db(self._drift.likely_db(view.born_s)), capture.t_s, _MOST_ROWS)
        self._views(capture).put(view)
        if self._survey:
            self._survey.welcome(view)
        else:
            self._test_floor(view, [capture])

    def _test_floor(self, view: View, captures: list[Capture]) -> None:
        if captures[0].samples is not None and self._fitter.floor_db is None:
            view.test = FloorTest(self._fitter.floor(view, self._views(captures[0])), view.bin_hz, view.born_s)
            view.test.add(captures, from_db(self._drift.gain_db))

    def _follow(self, view: View, capture: Capture) -> Noise:
        views, now_s = self._views(capture), float(capture.t_s[-1])
        noise = _noise(capture, self._fitter.floor(view, views, now_s), self._fitter.floor_cause(view, views))
        sound = (capture.clipped <= TOLERANCES.most_clipped) & (noise.gain > from_db(-TOLERANCES.dead_db))
        telling = sound & (not noise.floor.filled and not noise.floor_cause)
        noise.usual_gain[:] = self._drift.follow(noise.gain, capture.t_s, telling, view.bins_hz[0], view.bins_hz[-1])
        if self._may_be_a_dip(view, noise, now_s):
            return noise._replace(floor_cause=noise.floor_cause or Cause.RAISED_FLOOR)
        if now_s <= max(self._previewed_s, view.sample.latest_s):
            return noise
        excursion_db = to_db(noise.gain / noise.usual_gain)
        self._retest_if_moved(view, noise.floor, float(excursion_db[-1]), now_s)
        if self._was_mistaken(view, capture, noise, float(excursion_db[-1])):
            self._drift.restart()
            self._begin_view(capture.looks(slice(-1, None)))
            return self._follow(views.by_center[view.center_hz], capture)
        usual = np.flatnonzero(
            sound & (np.abs(excursion_db) < TOLERANCES.wander_db) & (capture.t_s > self._previewed_s)
        )
        if len(usual := usual[view.sample.wanted(len(usual))]):
            whole = view.row_frames == capture.power.shape[1]
            rows = capture.mean_power[usual] if whole else capture.power[usual, : view.row_frames].mean(axis=1)
            most = self._most_rows(view, len(views.by_center))
            view.sample.add(rows / noise.usual_gain[usual, None], capture.t_s[usual], most)
        return noise

    def _may_be_a_dip(self, view: View, noise: Noise, now_s: float) -> bool:
        """A filled tuning shows no gain of its own. Its signal has ended only if another tuning has not fallen too."""
        if not (self._survey and noise.floor.filled) or self._fitter.stated_db(view.center_hz) is not None:
            return False
        np.minimum(noise.usual_gain, from_db(self._drift.likely_db(now_s)), out=noise.usual_gain)
        fallen = noise.gain[-1] / noise.usual_gain[-1] < from_db(TOLERANCES.wander_db)
        view.unfilled_s = min(view.unfilled_s, now_s) if fallen else math.inf
        if unconfirmed := bool(fallen and self._drift.read_s < view.unfilled_s):
            self._unfilled_s = max(self._unfilled_s, view.unfilled_s)
        return unconfirmed

    def _retest_if_moved(self, view: View, floor: Floor, excursion_db: float, now_s: float) -> None:
        """A step that wander could explain may also be a weak, wide signal that has come or gone."""
        if not self._survey or floor.filled or abs(excursion_db) > TOLERANCES.wander_db + TOLERANCES.least_edge_db:
            return
        level_db = view.floor_db + excursion_db
        if math.isnan(view.tested_db):
            view.tested_db = level_db
        moved = abs(level_db - view.tested_db) > TOLERANCES.wander_db / 2
        if moved and self._fitter.floor_db is None and now_s > view.tested_s + _RETEST_AFTER_S:
            view.tested_db, view.tested_s = level_db, now_s
            self._survey.retest(view, floor, now_s)

    def _was_mistaken(self, view: View, capture: Capture, noise: Noise, excursion_db: float) -> bool:
        """Whether a view's level was a signal that has now ended, or was seen only in a dip."""
        now_s, clipped = float(capture.t_s[-1]), capture.clipped[-1] > TOLERANCES.most_clipped
        fall_db = TOLERANCES.surely_signal_db if noise.floor_cause else TOLERANCES.most_dip_db
        fallen = excursion_db < -fall_db and not clipped and not faults.lifeless(capture)[-1]
        fallen = fallen and not view.converter.is_faint(noise.gain[-1] * noise.floor.level.mean())
        view.lower_since_s = min(view.lower_since_s, now_s) if fallen else math.inf

        unproved = self._survey and not view.proved and not noise.floor.filled and not clipped
        risen = unproved and TOLERANCES.wander_db < excursion_db < TOLERANCES.most_dip_db
        view.higher_since_s = min(view.higher_since_s, now_s) if risen else math.inf
        # It has stayed higher while other tunings have not. If that is a signal, its edges will show it.
        return view.higher_since_s < self._drift.usual_s or now_s - view.lower_since_s >= _LOWER_S


def _short_spectra(power: np.ndarray, frames: int) -> np.ndarray:
    """(looks, frames, bins) to (rows, bins), each the mean of `frames` frames."""
    _, count, bins = power.shape
    return power[:, : count // frames * frames].reshape(-1, frames, bins).mean(axis=1)


def _noise(capture: Capture, floor: Floor, cause: int) -> Noise:
    whitened_psd = floor.whiten(capture.mean_power)
    return Noise(floor, whitened_psd, floor.gain(whitened_psd), np.ones(len(whitened_psd)), cause)
