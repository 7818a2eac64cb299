"""A view is what has been seen at one tuning, or of a log's whole sweep. Together, views are a map of the noise."""

import math
from bisect import bisect_left, insort
from functools import cached_property

import numpy as np

from sdr_sense.capture import Capture
from sdr_sense.detection import faults
from sdr_sense.detection.features import FloorTest
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.level import Points
from sdr_sense.detection.quiet import Quiet, Sample, quiet_spectrum
from sdr_sense.detection.shape import Shape, dc_spikes
from sdr_sense.detection.statistics import measure_averages, relative_variance
from sdr_sense.detection.tolerances import TOLERANCES

_MEMORY_S, _MEMORY_LOOKS = 600.0, 2000  # a sample forgets after the longer of these
_PROOF_S = 1.0
_FLOOR_SHARE = 0.3  # the quantile of its points that stands for a view's floor


class View:
    def __init__(self, capture: Capture, row_frames: int) -> None:
        """Each row of its sample is the mean of `row_frames` frames."""
        self.center_hz, self.bins_hz, self.bin_hz = capture.center_hz, capture.bins_hz, capture.bin_hz
        self.hops = np.zeros(len(self.bins_hz), int) if capture.hops is None else capture.hops
        self.frames, self.row_frames, self.averages = capture.power.shape[1], row_frames, capture.averages
        self.converter = faults.Converter.of(capture)
        self.clipped = bool(capture.clipped.min() > TOLERANCES.most_clipped)  # so it says nothing of the noise
        self.sample = Sample(max(_MEMORY_S, _MEMORY_LOOKS * capture.duration_s))
        self.born_s = self.fitted_s = self.asked_s = float(capture.t_s[0])
        self.lower_since_s = math.inf  # when its floor fell further than a dip does
        self.higher_since_s = math.inf  # when it rose from a level that has not been seen twice
        self.test: FloorTest | None = None
        self.floor: Floor | None = None
        self.shape = Shape(np.ones(len(self.bins_hz)), np.ones(len(self.bins_hz)))
        self._measures_averages = capture.averages is None

    @property
    def proved(self) -> bool:
        """Its level has been seen on more than one occasion."""
        return self.sample.latest_s > self.born_s + _PROOF_S

    def refresh(self, shape: Shape | None = None) -> None:
        """Drop what was worked out from the sample, or from another shape."""
        self.floor, self.shape = None, shape or self.shape
        for name in ("spikes", "white", "usable", "outline", "floor_db", *(["quiet"] if self.sample.news else [])):
            vars(self).pop(name, None)

    @cached_property
    def quiet(self) -> Quiet:
        rows, self.sample.news = np.array(self.sample.rows, float), 0
        if self._measures_averages:
            self.averages = measure_averages(rows)
        variance = float(relative_variance(self.row_frames, 1)) / (self.averages or 1)
        return quiet_spectrum(rows, variance, self.frames // self.row_frames)

    @cached_property
    def spikes(self) -> np.ndarray:
        if not self.converter.dc_power:
            return self.shape.spikes
        return np.maximum(self.shape.spikes, dc_spikes(self.quiet.power, self.converter.dc_power))

    @cached_property
    def white(self) -> np.ndarray:
        """The quiet spectrum with the filter divided out."""
        return self.quiet.power / self.shape.response

    @cached_property
    def usable(self) -> np.ndarray:
        usable = (self.spikes == 1) & np.isfinite(self.white)
        return usable if usable.any() else np.isfinite(self.white)

    def points(self, usable: np.ndarray, coarse: bool = False) -> Points:
        return Points.of(self.bins_hz[usable], self.white[usable], self.hops[usable], self.quiet.variance, coarse)

    @cached_property
    def outline(self) -> Points:
        """As its neighbours see it."""
        return self.points(self.usable, coarse=True)

    @cached_property
    def floor_db(self) -> float:
        return float(np.sort(self.outline.db)[int(_FLOOR_SHARE * len(self.outline.db))])


class Views:
    """The views of one framing, by centre frequency."""

    def __init__(self) -> None:
        self.by_center: dict[float, View] = {}
        self.centers_hz: list[float] = []  # rising; of those that show the noise
        self.shape: Shape | None = None
        self.behind_shape = 0  # how many views there were when it was fitted

    def put(self, view: View) -> None:
        if (old := self.by_center.get(view.center_hz)) and not old.clipped:
            self.centers_hz.remove(view.center_hz)
        self.by_center[view.center_hz] = view
        view.refresh(self.shape)
        if not view.clipped:
            insort(self.centers_hz, view.center_hz)

    def outermost(self) -> list[View]:
        return [self.by_center[hz] for hz in self.centers_hz[:1] + self.centers_hz[-1:]]

    def outward(self, center_hz: float, side: int, reach_hz: float) -> list[View]:
        """Those below (-1) or above (1) a frequency, the nearest first."""
        place = bisect_left(self.centers_hz, center_hz)
        far = bisect_left(self.centers_hz, center_hz + side * reach_hz)
        centers_hz = self.centers_hz[place:far] if side > 0 else self.centers_hz[far:place][::-1]
        return [self.by_center[hz] for hz in centers_hz if hz != center_hz]

    def around(self, view: View, own: Points, reach_hz: float) -> tuple[Points, slice]:
        """One spectrum of `own` and its living neighbours, none overlapping, and where `own` lies in it."""
        sides = []
        for side in (-1, 1):
            parts, edge_hz = [], own.hz[0] if side < 0 else own.hz[-1]
            for other in self.outward(view.center_hz, side, reach_hz):
                beyond = side * (other.outline.hz - edge_hz) > 0
                if beyond.sum() > 1 and not self.is_dead(other):
                    parts.append(other.outline.only(beyond))
                    edge_hz = parts[-1].hz[0] if side < 0 else parts[-1].hz[-1]
            sides.append(parts)
        parts = [*sides[0][::-1], own, *sides[1]]
        counts = np.cumsum([0, *(part.hop[-1] + 1 for part in parts)])
        joined = Points.join([part._replace(hop=part.hop + count) for part, count in zip(parts, counts, strict=False)])
        first = sum(len(part.hz) for part in sides[0])
        return joined, slice(first, first + len(own.hz))

    def is_dead(self, view: View) -> bool:
        """A tuner that has lost its lock shows little but the converter's noise, far under most other tunings."""
        if not view.converter.may_be_dead(view.floor_db) or len(self.centers_hz) < 4:
            return False
        some = self.centers_hz[:: len(self.centers_hz) // 32 + 1]
        floors_db = sorted(self.by_center[hz].floor_db for hz in some)
        return bool(view.outline.db.max() < floors_db[len(some) // 4 + 1] - TOLERANCES.dead_db)
