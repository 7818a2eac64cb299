"""The fine spectrum: the bins of many tunings, gathered on one set of frequency columns."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.detection import Spectrum
from sdr_sense.sensing.tunings import edges_hz

_BATCH_VALUES = 1 << 18
_MOST_BREAKS = 48  # beyond this many, marks between the stretches would crowd out the data


def run_starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins."""
    return np.concatenate(([0], np.flatnonzero(values[1:] != values[:-1]) + 1))


def stretches(bands: Sequence[Band], most: int | None = None) -> list[tuple[float, float]]:
    """The ranges that the bands cover, rising. Guard bands are bridged, and then the least gaps until `most` remain."""
    low_hz, high_hz = edges_hz(bands)
    bridged_hz = 0.7 * np.median(high_hz - low_hz)
    order = np.argsort(low_hz)
    low_hz, high_hz = low_hz[order], np.maximum.accumulate(high_hz[order])
    gaps_hz = low_hz[1:] - high_hz[:-1]
    widest = np.argsort(-gaps_hz, kind="stable")[: most and most - 1]
    cuts = np.sort(widest[gaps_hz[widest] > bridged_hz])
    return list(zip(low_hz[[0, *cuts + 1]].tolist(), high_hz[[*cuts, -1]].tolist(), strict=True))


class Placement(NamedTuple):
    """Which bins of a spectrum go in which columns."""

    columns: np.ndarray
    bounds: np.ndarray  # for each column in turn, its first bin and the one after its last

    def reduce(self, how: np.ufunc, by_bin: np.ndarray) -> np.ndarray:
        padded = np.concatenate((by_bin, by_bin[..., :1]), axis=-1)  # a bound may lie just past the last bin
        return how.reduceat(padded, self.bounds, axis=-1)[..., ::2]

    def sums(self, power: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """For each run of looks, the power summed by column and the number of values in it: (runs, 2, columns)."""
        seen = np.isfinite(power)
        layers = [np.add.reduceat(layer, starts, dtype=np.float32) for layer in (np.where(seen, power, 0), seen)]
        return self.reduce(np.add, np.stack(layers, axis=1))


class Columns(NamedTuple):
    """Frequency ranges, rising. One of no width is a break in the axis, and stays empty."""

    low_hz: np.ndarray
    high_hz: np.ndarray

    @classmethod
    def around(cls, centers_hz: np.ndarray, step_hz: float) -> Self:
        return cls(centers_hz - step_hz / 2, centers_hz + step_hz / 2)

    @classmethod
    def for_plot(cls, bands: Sequence[Band], count: int) -> Self:
        """About `count` columns that skip what lies between far-apart bands, and leave no stretch too thin to see."""
        ranges_hz = stretches(bands, most=count // 4)
        widths_hz = np.diff(ranges_hz)[:, 0]
        shares = np.maximum(widths_hz, widths_hz.mean() / 4)
        gap = count // 200 if len(ranges_hz) <= _MOST_BREAKS else 0
        lows_hz, highs_hz = [], []
        for (low_hz, high_hz), share in zip(ranges_hz, shares / shares.sum(), strict=True):
            cuts_hz = np.linspace(low_hz, high_hz, max(1, round(share * count)) + 1)
            lows_hz += [np.full(gap, low_hz), cuts_hz[:-1]]
            highs_hz += [np.full(gap, low_hz), cuts_hz[1:]]
        return cls(np.concatenate(lows_hz)[gap:], np.concatenate(highs_hz)[gap:])

    def place(self, spectrum: Spectrum) -> Placement:
        """A column takes the bins whose centres it holds or, if it holds none, the bin that it lies in."""
        bins_hz, half_hz = spectrum.bins_hz, 0.51 * spectrum.bin_hz  # a log's rounded step leaves hairline gaps
        near = slice(self.high_hz.searchsorted(bins_hz[0] - half_hz), self.low_hz.searchsorted(bins_hz[-1] + half_hz))
        low_hz, high_hz = self.low_hz[near], self.high_hz[near]
        first, end = bins_hz.searchsorted(low_hz), bins_hz.searchsorted(high_hz)
        middle_hz, empty = (low_hz + high_hz) / 2, first == end
        first = np.where(empty, bins_hz.searchsorted(middle_hz - half_hz), first)
        end = np.where(empty, np.minimum(bins_hz.searchsorted(middle_hz + half_hz), first + 1), end)
        shown = np.flatnonzero((end > first) & (high_hz > low_hz))
        return Placement(shown + near.start, np.array([first[shown], end[shown]]).T.ravel())


class Batcher:
    """Holds spectra back and hands them on joined by tuning, so that a look costs the loop little but an append."""

    def __init__(self, take: Callable[[Spectrum], None]) -> None:
        self._take = take
        self._waiting: dict[tuple[float, float, int], list[Spectrum]] = defaultdict(list)
        self._values = 0

    def add(self, spectra: Sequence[Spectrum]) -> None:
        for spectrum in spectra:
            self._waiting[spectrum.bins_hz[0], spectrum.bins_hz[-1], len(spectrum.bins_hz)].append(spectrum)
            self._values += spectrum.power.size
        if self._values >= _BATCH_VALUES:
            self.flush()

    def flush(self) -> None:
        waiting, self._waiting, self._values = self._waiting, defaultdict(list), 0
        for alike in waiting.values():
            t_s, power = np.concatenate([s.t_s for s in alike]), np.concatenate([s.power for s in alike])
            self._take(alike[0]._replace(t_s=t_s, power=power))


def decibels(power: np.ndarray) -> np.ndarray:
    """NaN where there is no power to speak of."""
    return 10 * np.log10(np.where(power > 0, power, np.nan))
