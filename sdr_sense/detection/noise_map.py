"""What has been seen of the noise: `TuningStats` for one tuning, and a `NoiseMap` of all tunings by frequency.

A tuning keeps a reservoir of spectra, and derives the rest from it on demand:

    reservoir -> quiet spectrum (quiet.py) -> divided by the passband -> points in dB, to which level.py fits the floor

The whole sweep of a log counts as one tuning, made of hops. Arrays are (bins,), and powers are linear unless in `_db`.
"""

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

_MEMORY_S, _MEMORY_LOOKS = 600.0, 2000  # a reservoir forgets after the longer of these
_MAX_COMPARED = 32  # tunings, to find the level of a dead one
_CONFIRMED_AFTER_S = 1.0  # looks this far apart count as separate occasions
_FLOOR_QUANTILE = 0.3  # of a tuning's points stands for its floor


class TuningStats:
    def __init__(self, capture: Capture, row_frames: int) -> None:
        """Each spectrum in its reservoir is the mean of `row_frames` frames."""
        self.center_hz, self.bins_hz, self.bin_hz = capture.center_hz, capture.bins_hz, capture.bin_hz
        self.hops = np.zeros(len(self.bins_hz), int) if capture.hops is None else capture.hops
        self.frames, self.row_frames, self.averages = capture.power.shape[1], row_frames, capture.averages
        self._measures_averages = capture.averages is None
        self.adc = faults.Adc.of(capture)
        self.clipped = bool(capture.clipped.min() > TOLERANCES.max_clipped)  # if so, it says nothing of the noise
        self.reservoir = SpectrumReservoir(max(_MEMORY_S, _MEMORY_LOOKS * capture.duration_s))
        self.shape = Shape.flat(len(self.bins_hz))
        self.floor: Floor | None = None
        self.feature_test: FeatureTest | None = None

        self.first_seen_s = self.fitted_s = float(capture.t_s[0])
        self.asked_s = self.first_seen_s  # the wait for a confirming measurement counts from then
        self.lower_since_s = math.inf  # when its level fell further than the gain can dip
        self.higher_since_s = math.inf  # when it rose from a level that had been seen only once
        self.vacated_s = math.inf  # when the signal that occupies all of it seemed to end
        self.tested_db, self.tested_s = math.nan, -math.inf  # its level, and the time, at the latest feature retest

    @property
    def confirmed(self) -> bool:
        """Its level has been seen on more than one occasion."""
        return self.reservoir.latest_s > self.first_seen_s + _CONFIRMED_AFTER_S

    def is_dead(self, dead_db: float) -> bool:
        """Whether all of it lies under `dead_db`, at a level that the ADC's own noise could explain."""
        return self.floor_db < dead_db and self.adc.may_be_dead(self.floor_db) and self.outline.db.max() < dead_db

    def invalidate(self, shape: Shape | None = None) -> None:
        """Drop the cached results, because the reservoir or the shape has changed."""
        self.floor, self.shape = None, shape or self.shape
        cached = vars(self)
        for name in ("spur_factor", "equalized_psd", "usable", "outline", "floor_db"):
            cached.pop(name, None)
        if self.reservoir.new_rows:
            cached.pop("quiet", None)

    @cached_property
    def quiet(self) -> QuietSpectrum:
        rows = np.array(self.reservoir.rows, float)
        self.reservoir.new_rows = 0
        if self._measures_averages:
            self.averages = measure_averages(rows)
        variance = float(relative_variance(self.row_frames, 1)) / (self.averages or 1)
        return quiet_spectrum(rows, variance, self.frames // self.row_frames)

    @cached_property
    def spur_factor(self) -> np.ndarray:
        """The spurs that all tunings share, and this one's own DC spike."""
        if not self.adc.dc_power:
            return self.shape.spur_factor
        return np.maximum(self.shape.spur_factor, dc_spur_factor(self.quiet.power, self.adc.dc_power))

    @cached_property
    def equalized_psd(self) -> np.ndarray:
        """The quiet spectrum with the passband divided out."""
        return self.quiet.power / self.shape.response

    @cached_property
    def usable(self) -> np.ndarray:
        """The bins that have a value and no spur, or all that have a value if there are no such bins."""
        has_value = np.isfinite(self.equalized_psd)
        usable = (self.spur_factor == 1) & has_value
        return usable if usable.any() else has_value

    def points(self, bins: np.ndarray, coarse: bool = False) -> SpectrumPoints:
        power = self.equalized_psd[bins]
        return SpectrumPoints.of(self.bins_hz[bins], power, self.hops[bins], self.quiet.variance, coarse)

    @cached_property
    def outline(self) -> SpectrumPoints:
        """A coarse spectrum, which is enough for fitting the floors of its neighbours."""
        return self.points(self.usable, coarse=True)

    @cached_property
    def floor_db(self) -> float:
        """One figure for its level, in dBFS a bin."""
        return float(np.sort(self.outline.db)[int(_FLOOR_QUANTILE * len(self.outline.db))])


class NoiseMap:
    """The tunings that have one bin width and FFT size, by centre frequency."""

    def __init__(self) -> None:
        self.by_center: dict[float, TuningStats] = {}
        self.centers_hz: list[float] = []  # rising, and without the tunings that only clip
        self.shape: Shape | None = None
        self.tunings_at_shape_fit = 0

    def put(self, stats: TuningStats) -> None:
        old = self.by_center.get(stats.center_hz)
        if old and not old.clipped:
            self.centers_hz.remove(stats.center_hz)
        self.by_center[stats.center_hz] = stats
        stats.invalidate(self.shape)
        if not stats.clipped:
            insort(self.centers_hz, stats.center_hz)

    def outermost(self) -> list[TuningStats]:
        return [self.by_center[hz] for hz in self.centers_hz[:1] + self.centers_hz[-1:]]

    def outward(self, center_hz: float, side: int, within_hz: float) -> list[TuningStats]:
        """The tunings below (side -1) or above (side 1) a frequency, the nearest first."""
        near = bisect_left(self.centers_hz, center_hz)
        far = bisect_left(self.centers_hz, center_hz + side * within_hz)
        centers_hz = self.centers_hz[near:far] if side > 0 else self.centers_hz[far:near][::-1]
        return [self.by_center[hz] for hz in centers_hz if hz != center_hz]

    def neighbours(self, center_hz: float, within_hz: float) -> list[TuningStats]:
        """Those below, and then those above."""
        return self.outward(center_hz, -1, within_hz) + self.outward(center_hz, 1, within_hz)

    def alive(self, center_hz: float, side: int, within_hz: float) -> list[TuningStats]:
        """As `outward`, without the dead tunings."""
        dead_db = self.dead_db()
        return [stats for stats in self.outward(center_hz, side, within_hz) if not stats.is_dead(dead_db)]

    def dead_db(self) -> float:
        """The level under which a tuner has lost its lock: far below the lower quartile of the tunings' floors."""
        compared = self.centers_hz[:: len(self.centers_hz) // _MAX_COMPARED + 1]
        floors_db = sorted(self.by_center[hz].floor_db for hz in compared)
        return floors_db[len(compared) // 4 + 1] - TOLERANCES.dead_db if len(compared) > 3 else -math.inf

    def stitch(self, stats: TuningStats, own: SpectrumPoints, within_hz: float) -> tuple[SpectrumPoints, slice]:
        """One spectrum made of a tuning's `own` points and its neighbours' outlines, and where `own` lies in it.

        Where two tunings overlap, the nearer one counts. Each neighbour becomes a hop of its own.
        """
        below, above = (self._beside(stats, own, side, within_hz) for side in (-1, 1))
        points = SpectrumPoints.join([below, own, above])
        first = len(below.hz)
        return points._replace(hop=points.hop - points.hop[0]), slice(first, first + len(own.hz))

    def _beside(self, stats: TuningStats, own: SpectrumPoints, side: int, within_hz: float) -> SpectrumPoints:
        outlines = [own, *(other.outline for other in self.alive(stats.center_hz, side, within_hz))]
        joined = SpectrumPoints.join(outlines)
        source = np.repeat(np.arange(len(outlines)), [len(outline.hz) for outline in outlines])  # 0 is `own`
        # Frequencies are multiplied by `side`, so that outward is always upward.
        covered_hz = np.maximum.accumulate([max(side * each.hz[0], side * each.hz[-1]) for each in outlines])
        beyond = np.flatnonzero((source > 0) & (side * joined.hz > covered_hz[source - 1]))
        beyond = beyond[np.argsort(joined.hz[beyond], kind="stable")]
        hop = own.hop[-1] + source if side > 0 else -source
        return joined._replace(hop=hop).only(beyond)
