"""An emitter's mean spectrum while it is on, averaged over every tuning that shows some of it.

    mean excess[k] = Σ excess[k] / looks in which the emitter was on and cell k was in view

Cell k is centred on origin_hz + k × step_hz, and excess = PSD / noise PSD - 1. The emitter's edges, centre and power
come from the cumulative sum of that mean. Arrays have the shape (cells,).
"""

import math
from typing import NamedTuple

import numpy as np

from sdr_sense.detection.boxes import OUTSIDE_SHARE
from sdr_sense.detection.valleys import moving_mean, valleys

_MEMORY_LOOKS = 2000  # when one tuning has this many looks, all sums are halved, so that old looks fade
_GRID_TOLERANCE = 1e-3  # a bin within this share of a cell from the grid is on it
_INNER_SHARE = 0.1  # of the power lies beyond each inner edge
_STEEP_SHARE = 0.6  # a spectrum has steep sides if its inner edges span this share of its width
_MAX_SKEW_SHARE = 0.05  # of its width, that the centre of a spectrum with long skirts may lie from the middle
_VALLEY_DEPTH = 5.0  # the peaks beside a valley between two emitters have this many times its excess,
_NOISE_VALLEY_DEPTH = 3.0  # and this many times its level, which noise alone does not give
_FADING_WIDTH_HZ = 100e3  # a valley in a wider signal may be a multipath fade,
_FADE_DEPTH = 100.0  # unless it is this deep
_MIN_SEPARATION_HZ = 8e3  # closer peaks are the tones of one emitter's FSK
_MIN_SPLIT_LOOKS = 4  # for each tuning
_MIN_PART_SHARE = 0.02  # of the power; a smaller part is leakage from a neighbour
_PAD = 2  # empty cells at each end, for the search for valleys


class Extent(NamedTuple):
    """Where an emitter is: the range that holds 99% of its power."""

    low_hz: float
    high_hz: float
    center_hz: float
    power_hz: float  # its power over the noise PSD


class MeanSpectrum:
    def __init__(self, origin_hz: float, step_hz: float) -> None:
        self._origin_hz, self._step_hz = origin_hz, step_hz
        self._first_cell = 0  # k of `_sums[0]`
        self._sums = np.zeros(1)
        self._looks_by_view: dict[tuple[float, float], float] = {}

    @property
    def looks(self) -> float:
        return sum(self._looks_by_view.values())

    @property
    def view_hz(self) -> tuple[float, float]:
        """The range that those looks have shown. The emitter may extend beyond it."""
        return min(low for low, _ in self._looks_by_view), max(high for _, high in self._looks_by_view)

    def _cells_hz(self) -> np.ndarray:
        return self._grid_hz(self._first_cell, self._first_cell + len(self._sums))

    def _grid_hz(self, first: int, stop: int) -> np.ndarray:
        return self._origin_hz + np.arange(first, stop) * self._step_hz

    def add(self, bins_hz: np.ndarray, sums: np.ndarray, view_hz: tuple[float, float], looks: float) -> None:
        """`sums` is the excess in `bins_hz`, summed over `looks` looks. It counts as 0 in the rest of the view."""
        self._accumulate(bins_hz, sums)
        self._looks_by_view[view_hz] = self._looks_by_view.get(view_hz, 0.0) + looks
        if self._looks_by_view[view_hz] > _MEMORY_LOOKS:
            self._sums /= 2
            self._looks_by_view = {view: count / 2 for view, count in self._looks_by_view.items()}

    def _accumulate(self, bins_hz: np.ndarray, sums: np.ndarray) -> None:
        """Interpolate on to the cells, since each tuning's bins lie on a grid of their own."""
        first = math.floor((bins_hz[0] - self._origin_hz) / self._step_hz + _GRID_TOLERANCE)
        stop = math.ceil((bins_hz[-1] - self._origin_hz) / self._step_hz - _GRID_TOLERANCE) + 1
        below = max(self._first_cell - first, 0)
        above = max(stop - self._first_cell - len(self._sums), 0)
        if below or above:
            self._first_cell -= below
            self._sums = np.pad(self._sums, (below, above))
        padded_hz = np.concatenate([bins_hz[:1] - self._step_hz, bins_hz, bins_hz[-1:] + self._step_hz])
        added = np.interp(self._grid_hz(first, stop), padded_hz, np.concatenate([[0], sums, [0]]))
        self._sums[first - self._first_cell : stop - self._first_cell] += added

    def merge(self, other: "MeanSpectrum", same_looks: bool) -> None:
        """With `same_looks` both were measured at once, so their looks are not counted twice."""
        self._accumulate(other._cells_hz(), other._sums)
        for view_hz, looks in other._looks_by_view.items():
            own = self._looks_by_view.get(view_hz, 0.0)
            self._looks_by_view[view_hz] = max(own, looks) if same_looks else own + looks

    def clear(self, low_hz: float, high_hz: float) -> None:
        first, stop = self._cells_hz().searchsorted((low_hz, high_hz))
        self._sums[first:stop] = 0

    def _mean(self) -> np.ndarray:
        """Always above 0, so that its cumulative sum can be inverted."""
        cells_hz, looks = self._cells_hz(), np.zeros(len(self._sums))
        for view_hz, count in self._looks_by_view.items():
            first, stop = cells_hz.searchsorted(view_hz)
            looks[first:stop] += count
        return np.maximum(self._sums, 0) / np.where(looks, looks, np.inf) + 1e-9

    def extent(self) -> Extent:
        cumulative = np.append(0, np.cumsum(self._mean()))
        shares = np.array([OUTSIDE_SHARE, _INNER_SHARE, 1 - _INNER_SHARE, 1 - OUTSIDE_SHARE])
        cells = np.interp(shares * cumulative[-1], cumulative, np.arange(len(cumulative))) + self._first_cell - 0.5
        low_hz, inner_low_hz, inner_high_hz, high_hz = (self._origin_hz + cells * self._step_hz).tolist()
        center_hz = middle_hz = (low_hz + high_hz) / 2
        # Steep sides locate the centre whatever fades lie between them. Long skirts end wherever the noise hides
        # them, so there the inner edges are the better guide.
        if inner_high_hz - inner_low_hz <= _STEEP_SHARE * (high_hz - low_hz):
            skew_hz = _MAX_SKEW_SHARE * (high_hz - low_hz) + _MIN_SEPARATION_HZ
            center_hz = min(max((inner_low_hz + inner_high_hz) / 2, middle_hz - skew_hz), middle_hz + skew_hz)
        return Extent(low_hz, high_hz, center_hz, float(cumulative[-1]) * self._step_hz)

    def split(self, width_hz: float) -> "MeanSpectrum | None":
        """Remove and return all above the lowest valley. The mean may show one that no single look did."""
        if width_hz < _MIN_SEPARATION_HZ or self.looks < _MIN_SPLIT_LOOKS * len(self._looks_by_view):
            return None
        excess = np.pad(self._mean(), _PAD)
        cuts = self._valleys(excess + 1, may_fade=width_hz >= _FADING_WIDTH_HZ)
        if not len(cuts):
            return None

        # By cut: the power on each side, and the distance between the two centroids.
        powers, moments = np.cumsum(excess), np.cumsum(excess * np.arange(len(excess)))
        below, above = powers[cuts], np.maximum(powers[-1] - powers[cuts], 1e-12)
        separation_hz = ((moments[-1] - moments[cuts]) / above - moments[cuts] / below) * self._step_hz
        cuts = cuts - _PAD

        # Leakage from the few looks in which a neighbour blended with it would pull an edge outward.
        min_power = _MIN_PART_SHARE * powers[-1]
        self._sums[: cuts[below < min_power].max(initial=0)] = 0
        self._sums[cuts[above < min_power].min(initial=len(self._sums)) :] = 0

        cuts = cuts[(np.minimum(below, above) > min_power) & (separation_hz > _MIN_SEPARATION_HZ)]
        if not len(cuts):
            return None
        cut = int(cuts[0])
        upper = MeanSpectrum(self._origin_hz, self._step_hz)
        upper._first_cell, upper._sums = self._first_cell + cut, self._sums[cut:]
        upper._looks_by_view = dict(self._looks_by_view)
        self._sums = self._sums[:cut].copy()
        return upper

    def _valleys(self, level: np.ndarray, may_fade: bool) -> np.ndarray:
        """The indices of the valleys in `level`, which is PSD / noise PSD."""
        has_fine_cells = self._step_hz < _MIN_SEPARATION_HZ / 4
        smoothed = moving_mean(level, 2 if has_fine_cells else 0)
        troughs, depth = (smoothed, _FADE_DEPTH) if may_fade else (level, _VALLEY_DEPTH)
        first, stop = np.array([1]), np.array([len(level) - 1])
        return valleys(troughs, smoothed, first, stop, np.array([_NOISE_VALLEY_DEPTH]), np.array([depth]))
