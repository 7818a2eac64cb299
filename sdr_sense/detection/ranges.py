"""Sums, means and maxima over ranges of bins, one range for each band, for all looks and bands at once.

Each reduction takes an array of (..., bins) and gives one of (..., bands). Ranges may overlap and come in any order.
"""

from functools import cached_property, lru_cache

import numpy as np

_MAX_MATRIX_SIZE = 1 << 15  # bins × bands up to which a matrix product is the faster way to add


@lru_cache(64)
def ones(count: int) -> np.ndarray:
    """A product with this vector is much the fastest way to add along a short or inner axis."""
    return np.ones(count, np.float32)


class BinRanges:
    """The bins whose centres lie between `low` and `high`, in fractional bins. An empty range gets the nearest."""

    def __init__(self, low: np.ndarray, high: np.ndarray, bins: int) -> None:
        nearest = np.rint((low + high) / 2)
        self.first = np.minimum(np.ceil(low), nearest).clip(0, bins - 1).astype(int)
        self.stop = np.maximum(np.ceil(high), nearest + 1).clip(1, bins).astype(int)
        self.count, self._bins = self.stop - self.first, bins
        # `reduceat` also reduces the gaps between ranges. Sorting the ranges keeps those gaps short.
        self.order = np.argsort(self.first, kind="stable")
        self.unsort = np.argsort(self.order)
        self._cuts = np.stack([self.first, self.stop], axis=1)[self.order].ravel()
        self._result_columns = 2 * self.unsort  # the odd columns are the gaps
        self._includes_last_bin = bool(np.any(self.stop == bins))

    def within(self, bins: slice) -> "BinRanges":
        """The same ranges, for values that were cut down to these bins."""
        return BinRanges(self.first - bins.start - 0.5, self.stop - bins.start - 0.5, bins.stop - bins.start)

    @cached_property
    def _matrix(self) -> np.ndarray:
        """(bins, bands), 1 where the bin is in the band."""
        bins = np.arange(self._bins)[:, None]
        return ((bins >= self.first) & (bins < self.stop)).astype(np.float32)

    def sums(self, values: np.ndarray) -> np.ndarray:
        if self._bins * len(self.first) <= _MAX_MATRIX_SIZE:
            return np.dot(values.reshape(-1, self._bins), self._matrix).reshape(*values.shape[:-1], -1)
        return self._reduce(np.add, values.astype(np.result_type(values, np.float32), copy=False))

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.sums(values) / self.count

    def maxima(self, values: np.ndarray) -> np.ndarray:
        return self._reduce(np.maximum, values)

    def _reduce(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        if self._includes_last_bin:  # every cut must be a valid index, so a spare column is added
            values = np.concatenate([values, values[..., :1]], axis=-1)
        return operation.reduceat(values, self._cuts, axis=-1).take(self._result_columns, axis=-1)
