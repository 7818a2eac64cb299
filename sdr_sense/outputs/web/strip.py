"""Values by time, in memory that does not grow with the length of a run."""

from typing import NamedTuple

import numpy as np


class Rows(NamedTuple):
    """The rows that hold anything, in order. Time that no row covers was not measured."""

    start_s: np.ndarray
    end_s: np.ndarray
    values: np.ndarray  # (rows, layers, columns)

    def bridged(self, longest_s: float) -> "Rows":
        """With each row reaching to the next across a pause up to this long, such as a retune."""
        following_s = np.append(self.start_s[1:], np.inf)[: len(self.end_s)]
        return self._replace(end_s=np.where(following_s - self.end_s <= longest_s, following_s, self.end_s))

    def summed(self, count: int) -> "Rows":
        """With every `count` rows added up, but never across a gap."""
        after_gap = np.flatnonzero(self.start_s[1:] > self.end_s[:-1]) + 1
        stretches = np.split(np.arange(len(self.start_s)), after_gap)
        firsts = np.array([part[0] for rows in stretches for part in np.array_split(rows, max(1, len(rows) // count))])
        return Rows(self.start_s[firsts], np.maximum.reduceat(self.end_s, firsts), np.add.reduceat(self.values, firsts))


class Strip:
    """Rows of `row_s` seconds. Once full it joins them in pairs with `join` or, if `rolling`, drops the oldest."""

    def __init__(
        self, shape: tuple[int, int, int], row_s: float, join: np.ufunc = np.add, rolling: bool = False
    ) -> None:
        self.values = np.zeros(shape, np.float32)
        self.row_s, self._join, self._rolling = row_s, join, rolling
        self._start_s, self._end_s = np.full(shape[0], np.inf), np.full(shape[0], -np.inf)  # of what each row holds
        self._first = 0

    def place(self, start_s: np.ndarray, end_s: np.ndarray) -> np.ndarray:
        """The row of each of these rising spans, after making room. Negative for those that have rolled off."""
        while (excess := int(start_s[-1] // self.row_s) - self._first - len(self.values) + 1) > 0:
            self._make_room(excess)
        rows = (np.maximum(start_s, 0) // self.row_s).astype(int) - self._first
        kept = slice(rows.searchsorted(0), None)
        np.minimum.at(self._start_s, rows[kept], start_s[kept])
        np.maximum.at(self._end_s, rows[kept], end_s[kept])
        return rows

    def _make_room(self, excess: int) -> None:
        parts = (self.values, self._join, 0), (self._start_s, np.minimum, np.inf), (self._end_s, np.maximum, -np.inf)
        for array, join, empty in parts:
            kept = array[excess:] if self._rolling else join(array[0::2], array[1::2])
            array[: len(kept)] = kept
            array[len(kept) :] = empty
        if self._rolling:
            self._first += excess
        else:
            self.row_s *= 2

    def rows(self, last: int = 0) -> Rows:
        """A copy of all that hold anything, or of the `last` few."""
        filled = np.flatnonzero(np.isfinite(self._start_s))[-last:]
        return Rows(self._start_s[filled], self._end_s[filled], self.values[filled])
