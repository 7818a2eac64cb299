"""Lines to numbers. A row is `date, time, low Hz, high Hz, step Hz, samples, level, level...`.

Rows differ in length and may have a million cells, which CSV readers handle badly. So Arrow splits a block into one
long array of cells, and converts those that are asked for.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

DATE, TIME, LOW, HIGH, STEP, SAMPLES, LEVELS = range(7)
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_MOST_STAMP_BYTES = 40


def to_numbers(cells: pa.Array) -> np.ndarray:
    """NaN for what is no number: a header, padding, or one of Windows' spellings of infinity."""
    cells = pc.ascii_trim(cells, " \t;")
    try:
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, "nan").cast(pa.float64()).to_numpy()


class Rows:
    """Those of some whole lines, in the tools' own form, that have enough cells to be rows."""

    def __init__(self, text: bytes) -> None:
        lines = pc.split_pattern(pa.array([text], pa.string()), "\n").flatten()
        by_line = pc.split_pattern(lines, ",")
        self._cells = by_line.flatten()
        self._columns: dict[int, np.ndarray] = {}
        offsets = by_line.offsets.to_numpy().astype(int)
        counts = np.diff(offsets)
        self.lines = int(np.count_nonzero(pc.binary_length(lines).to_numpy() >= counts))  # with more than commas
        is_row = counts > LEVELS
        self.first = offsets[:-1][is_row]  # (rows,) each one's first cell
        self.levels = counts[is_row] - LEVELS  # (rows,) its cells after the lead
        self.filled = self.levels  # the same, without empty ones at its end
        last = offsets[1:][is_row] - 1
        if not _hold_text(self._cells.take(last)).all():
            latest = np.maximum.accumulate(np.arange(len(self._cells)) * _hold_text(self._cells))
            self.filled = latest[last] + 1 - self.first - LEVELS

    def numbers(self, cells: np.ndarray) -> np.ndarray:
        return to_numbers(self._cells.take(cells))

    def column(self, number: int) -> np.ndarray:
        if number not in self._columns:
            self._columns[number] = self.numbers(self.first + number)
        return self._columns[number]

    def words(self, rows: np.ndarray, number: int) -> np.ndarray:
        """The text of one cell of each of these rows, as fixed-width bytes."""
        cells = pc.ascii_trim_whitespace(self._cells.take(self.first[rows] + number)).cast(pa.binary())
        return pc.binary_slice(cells, 0, _MOST_STAMP_BYTES).to_numpy(zero_copy_only=False).astype("S")


def _hold_text(cells: pa.Array) -> np.ndarray:
    return pc.binary_length(pc.ascii_trim_whitespace(cells)).to_numpy() > 0
