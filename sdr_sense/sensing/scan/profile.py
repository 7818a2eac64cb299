"""An emitter's mean spectrum while it is on, gathered from every tuning that shows some of it."""

import math
from typing import NamedTuple

import numpy as np

from sdr_sense.detection.boxes import OUTSIDE_SHARE
from sdr_sense.detection.valleys import moving_mean, valleys

_MEMORY_LOOKS = 2000  # at one tuning, after which older ones fade
_INNER_SHARE = 0.1  # of the power lies beyond each inner edge
_LOPSIDED_SHARE = 0.05  # of its width, that a wide signal's centre may lie from the middle
_DIP, _CHANCE_DIP = 5.0, 3.0  # of a valley between two emitters: in excess over the noise, and in level
_FADE, _FADING_HZ = 100.0, 100e3  # a wider signal's valleys may be fades, unless they are this deep
_CLOSEST_HZ = 8e3  # nearer peaks are the tones of one emitter's FSK
_SPLIT_LOOKS = 4  # at each tuning
_SMALLEST_PART = 0.02  # of the power


class Extent(NamedTuple):
    low_hz: float
    high_hz: float
    center_hz: float
    power_hz: float  # over the noise's density


class Profile:
    """Cell k is centred on origin + k × step. The values are power / noise - 1."""

    def __init__(self, origin_hz: float, step_hz: float) -> None:
        self._origin_hz, self._step_hz = origin_hz, step_hz
        self._first, self._sums = 0, np.zeros(1)
        self._looks: dict[tuple[float, float], float] = {}  # in which it was on, by the range that they showed

    @property
    def looks(self) -> float:
        return sum(self._looks.values())

    @property
    def view_hz(self) -> tuple[float, float]:
        """Of all those looks. It may go on beyond."""
        return min(low for low, _ in self._looks), max(high for _, high in self._looks)

    def _cells_hz(self, first: int, count: int) -> np.ndarray:
        return self._origin_hz + np.arange(first, first + count) * self._step_hz

    def add(self, bins_hz: np.ndarray, sums: np.ndarray, view_hz: tuple[float, float], looks: float) -> None:
        """`sums` is over `looks` looks, and 0 in the bins that are not given."""
        self._add(bins_hz, sums)
        self._looks[view_hz] = self._looks.get(view_hz, 0.0) + looks
        if self._looks[view_hz] > _MEMORY_LOOKS:
            self._sums /= 2
            self._looks = {view: count / 2 for view, count in self._looks.items()}

    def _add(self, bins_hz: np.ndarray, sums: np.ndarray) -> None:
        low, high = ((hz - self._origin_hz) / self._step_hz for hz in (bins_hz[0], bins_hz[-1]))
        first, stop = math.floor(low + 1e-3), math.ceil(high - 1e-3) + 1
        below, above = max(self._first - first, 0), max(stop - self._first - len(self._sums), 0)
        if below or above:
            self._first, self._sums = self._first - below, np.pad(self._sums, (below, above))
        edged_hz = np.concatenate([bins_hz[:1] - self._step_hz, bins_hz, bins_hz[-1:] + self._step_hz])
        added = np.interp(self._cells_hz(first, stop - first), edged_hz, np.concatenate([[0], sums, [0]]))
        self._sums[first - self._first : stop - self._first] += added

    def absorb(self, other: "Profile", together: bool) -> None:
        """`together` says that both were gathered from the same looks."""
        self._add(other._cells_hz(other._first, len(other._sums)), other._sums)
        for view_hz, looks in other._looks.items():
            own = self._looks.get(view_hz, 0.0)
            self._looks[view_hz] = max(own, looks) if together else own + looks

    def clear(self, low_hz: float, high_hz: float) -> None:
        self._sums[slice(*self._cells_hz(self._first, len(self._sums)).searchsorted((low_hz, high_hz)))] = 0

    def _mean(self) -> np.ndarray:
        cells_hz, looks = self._cells_hz(self._first, len(self._sums)), np.zeros(len(self._sums))
        for view_hz, count in self._looks.items():
            looks[slice(*cells_hz.searchsorted(view_hz))] += count
        return np.maximum(self._sums, 0) / np.where(looks, looks, np.inf) + 1e-9

    def extent(self) -> Extent:
        sums = np.append(0, np.cumsum(self._mean()))
        shares = np.array([OUTSIDE_SHARE, _INNER_SHARE, 1 - _INNER_SHARE, 1 - OUTSIDE_SHARE])
        places = np.interp(shares * sums[-1], sums, np.arange(len(sums))) + self._first - 0.5
        low, inner_low, inner_high, high = (self._origin_hz + places * self._step_hz).tolist()
        # Steep sides give the centre best, whatever fades between them. Long skirts end wherever the noise hides them.
        has_sides, middle_hz = inner_high - inner_low > 0.6 * (high - low), (low + high) / 2
        lopsided_hz = 0.0 if has_sides else _LOPSIDED_SHARE * (high - low) + _CLOSEST_HZ
        center_hz = min(max((inner_low + inner_high) / 2, middle_hz - lopsided_hz), middle_hz + lopsided_hz)
        return Extent(low, high, center_hz, float(sums[-1]) * self._step_hz)

    def split(self, width_hz: float) -> "Profile | None":
        """Give up what lies above a valley, which the mean of many looks may show where no single one did."""
        if width_hz < _CLOSEST_HZ or self.looks < _SPLIT_LOOKS * len(self._looks):
            return None
        excess, dip = np.pad(self._mean(), 2), np.array([_DIP if width_hz < _FADING_HZ else _FADE])
        first, stop = np.array([[1], [len(excess) - 1]])
        crests = moving_mean(excess + 1, 2 * (self._step_hz < _CLOSEST_HZ / 4))
        cuts = valleys(
            excess + 1 if width_hz < _FADING_HZ else crests, crests, first, stop, np.array([_CHANCE_DIP]), dip
        )
        if not len(cuts):
            return None
        powers, moments = np.cumsum(excess), np.cumsum(excess * np.arange(len(excess)))
        lower, upper_power = powers[cuts], np.maximum(powers[-1] - powers[cuts], 1e-12)
        apart_hz = ((moments[-1] - moments[cuts]) / upper_power - moments[cuts] / lower) * self._step_hz
        # Crumbs of a neighbour, from the few looks in which the two ran together, would pull an edge outward.
        self._sums[: cuts[lower < _SMALLEST_PART * powers[-1]].max(initial=2) - 2] = 0
        self._sums[cuts[upper_power < _SMALLEST_PART * powers[-1]].min(initial=len(excess)) - 2 :] = 0
        cuts = cuts[(np.minimum(lower, upper_power) > _SMALLEST_PART * powers[-1]) & (apart_hz > _CLOSEST_HZ)] - 2
        if not len(cuts):
            return None
        upper = Profile(self._origin_hz, self._step_hz)
        upper._first, upper._sums, upper._looks = self._first + int(cuts[0]), self._sums[cuts[0] :], dict(self._looks)
        self._sums = self._sums[: cuts[0]].copy()
        return upper
