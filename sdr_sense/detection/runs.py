"""Runs of adjacent cells in a flat array: the index arithmetic behind a scan's boxes.

The spectra of a capture's looks are laid end to end, with one blank cell after each, so that no run joins two looks.
A cell's index is then look × (bins + 1) + bin, and one numpy call serves every run of every look.
"""

from typing import NamedTuple

import numpy as np


class Runs(NamedTuple):
    """Each run holds the cells from `first` up to `stop`. They rise, and none includes the array's last cell."""

    first: np.ndarray
    stop: np.ndarray

    @classmethod
    def where(cls, marked: np.ndarray) -> "Runs":
        return cls(*np.flatnonzero(np.diff(marked.ravel(), prepend=False)).reshape(-1, 2).T)

    @property
    def widths(self) -> np.ndarray:
        return self.stop - self.first

    def cells(self) -> np.ndarray:
        """The index of every cell in every run."""
        widths = self.widths
        return np.arange(widths.sum()) + np.repeat(self.stop - np.cumsum(widths), widths)

    def reduce(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """(..., cells) to (..., runs)."""
        return operation.reduceat(values, np.stack(self, axis=1).ravel(), axis=-1)[..., ::2]

    def cut(self, cells: np.ndarray) -> "Runs":
        """A new run starts at each of these cells."""
        return Runs(*(np.sort(np.append(ends, cells)) for ends in self)) if len(cells) else self

    def join(self, with_next: np.ndarray) -> "Runs":
        """`with_next` has one value for each gap between two runs."""
        return Runs(self.first[np.append(True, ~with_next)], self.stop[np.append(~with_next, True)])
