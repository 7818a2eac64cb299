"""A view is what has been seen at one tuning, or of a log's whole sweep. Together, views are a map of the noise."""

import math
from bisect import bisect_left, insort
from functools import cached_property

import numpy as np

from sdr_sense.capture import Capture
from sdr_sense.detection import faults
from sdr_sense.detection.features import FeatureTest
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.level import SpectrumPoints
from sdr_sense.detection.quiet import QuietSpectrum, SpectrumReservoir, quiet_spectrum
from sdr_sense.detection.shape import Shape, dc_spur_factor
from sdr_sense.detection.statistics import measure_averages, relative_variance
from sdr_sense.detection.tolerances import TOLERANCES

_MEMORY_S, _MEMORY_LOOKS = 600.0, 2000  # a sample forgets after the longer of these
_SOME_VIEWS = 32
_PROOF_S = 1.0
_FLOOR_SHARE = 0.3  # the quantile of its points that stands for a view's floor


class TuningStats:
    def __init__(self, capture: Capture, row_frames: int) -> None:
        """Each row of its sample is the mean of `row_frames` frames."""
        self.center_hz, self.bins_hz, self.bin_hz = capture.center_hz, capture.bins_hz, capture.bin_hz
        self.hops = np.zeros(len(self.bins_hz), int) if capture.hops is None else capture.hops
        self.frames, self.row_frames, self.averages = capture.power.shape[1], row_frames, capture.averages
        self.adc = faults.Adc.of(capture)
        self.clipped = bool(capture.clipped.min() > TOLERANCES.most_clipped)  # so it says nothing of the noise
        self.reservoir = SpectrumReservoir(max(_MEMORY_S, _MEMORY_LOOKS * capture.duration_s))
        self.first_seen_s = self.fitted_s = self.asked_s = float(capture.t_s[0])
        self.lower_since_s = math.inf  # when its floor fell further than a dip does
        self.higher_since_s = math.inf  # when it rose from a level that has not been seen twice
        self.vacated_s = math.inf  # when the signal that fills it seemed to end
        self.tested_db, self.tested_s = math.nan, -math.inf  # its level, and the time, at the latest retest
        self.feature_test: FeatureTest | None = None
        self.floor: Floor | None = None
        self.shape = Shape(np.ones(len(self.bins_hz)), np.ones(len(self.bins_hz)))
        self._measures_averages = capture.averages is None

    @property
    def confirmed(self) -> bool:
        """Its level has been seen on more than one occasion."""
        return self.reservoir.latest_s > self.first_seen_s + _PROOF_S

    def is_under(self, dead_db: float) -> bool:
        return self.floor_db < dead_db and self.adc.may_be_dead(self.floor_db) and self.outline.db.max() < dead_db

    def refresh(self, shape: Shape | None = None) -> None:
        """Drop what was worked out from the sample, or from another shape."""
        self.floor, self.shape = None, shape or self.shape
        for name in (
            "spur_factor",
            "equalized_psd",
            "usable",
            "outline",
            "floor_db",
            *(["quiet"] if self.reservoir.new_rows else []),
        ):
            vars(self).pop(name, None)

    @cached_property
    def quiet(self) -> QuietSpectrum:
        rows, self.reservoir.new_rows = np.array(self.reservoir.rows, float), 0
        if self._measures_averages:
            self.averages = measure_averages(rows)
        variance = float(relative_variance(self.row_frames, 1)) / (self.averages or 1)
        return quiet_spectrum(rows, variance, self.frames // self.row_frames)

    @cached_property
    def spur_factor(self) -> np.ndarray:
        if not self.adc.dc_power:
            return self.shape.spur_factor
        return np.maximum(self.shape.spur_factor, dc_spur_factor(self.quiet.power, self.adc.dc_power))

    @cached_property
    def equalized_psd(self) -> np.ndarray:
        """The quiet spectrum with the filter divided out."""
        return self.quiet.power / self.shape.response

    @cached_property
    def usable(self) -> np.ndarray:
        usable = (self.spur_factor == 1) & np.isfinite(self.equalized_psd)
        return usable if usable.any() else np.isfinite(self.equalized_psd)

    def points(self, usable: np.ndarray, coarse: bool = False) -> SpectrumPoints:
        return SpectrumPoints.of(
            self.bins_hz[usable], self.equalized_psd[usable], self.hops[usable], self.quiet.variance, coarse
        )

    @cached_property
    def outline(self) -> SpectrumPoints:
        """As its neighbours see it."""
        return self.points(self.usable, coarse=True)

    @cached_property
    def floor_db(self) -> float:
        return float(np.sort(self.outline.db)[int(_FLOOR_SHARE * len(self.outline.db))])


class NoiseMap:
    """The views of one framing, by centre frequency."""

    def __init__(self) -> None:
        self.by_center: dict[float, TuningStats] = {}
        self.centers_hz: list[float] = []  # rising; of those that show the noise
        self.shape: Shape | None = None
        self.behind_shape = 0  # how many views there were when it was fitted

    def put(self, stats: TuningStats) -> None:
        if (old := self.by_center.get(stats.center_hz)) and not old.clipped:
            self.centers_hz.remove(stats.center_hz)
        self.by_center[stats.center_hz] = stats
        stats.refresh(self.shape)
        if not stats.clipped:
            insort(self.centers_hz, stats.center_hz)

    def outermost(self) -> list[TuningStats]:
        return [self.by_center[hz] for hz in self.centers_hz[:1] + self.centers_hz[-1:]]

    def outward(self, center_hz: float, side: int, reach_hz: float) -> list[TuningStats]:
        """Those below (-1) or above (1) a frequency, the nearest first."""
        place = bisect_left(self.centers_hz, center_hz)
        far = bisect_left(self.centers_hz, center_hz + side * reach_hz)
        centers_hz = self.centers_hz[place:far] if side > 0 else self.centers_hz[far:place][::-1]
        return [self.by_center[hz] for hz in centers_hz if hz != center_hz]

    def alive(self, center_hz: float, side: int, reach_hz: float) -> list[TuningStats]:
        dead_db = self.dead_db()
        return [stats for stats in self.outward(center_hz, side, reach_hz) if not stats.is_under(dead_db)]

    def dead_db(self) -> float:
        """A tuner that has lost its lock shows little but the converter's noise, far under most other tunings."""
        some = self.centers_hz[:: len(self.centers_hz) // _SOME_VIEWS + 1]
        floors_db = sorted(self.by_center[hz].floor_db for hz in some)
        return floors_db[len(some) // 4 + 1] - TOLERANCES.dead_db if len(some) > 3 else -math.inf

    def around(self, stats: TuningStats, own: SpectrumPoints, reach_hz: float) -> tuple[SpectrumPoints, slice]:
        """One spectrum of `own` and its living neighbours, and where `own` lies in it. Of two, the nearer counts."""
        parts = []
        for side in (-1, 1):
            outlines = [own, *(other.outline for other in self.alive(stats.center_hz, side, reach_hz))]
            sizes = [len(outline.hz) for outline in outlines]
            joined = SpectrumPoints.join(outlines)
            number = np.repeat(np.arange(len(outlines)), sizes)
            covered_hz = np.maximum.accumulate([max(side * each.hz[0], side * each.hz[-1]) for each in outlines])
            beyond = np.flatnonzero((number > 0) & (side * joined.hz > covered_hz[number - 1]))
            beyond = beyond[np.argsort(joined.hz[beyond], kind="stable")]
            parts.append(joined._replace(hop=side * number + (side > 0) * own.hop[-1]).only(beyond))
        points = SpectrumPoints.join([parts[0], own, parts[1]])
        first = len(parts[0].hz)
        return points._replace(hop=points.hop - points.hop[0]), slice(first, first + len(own.hz))
