"""Lines to numbers. A row is `date, time, low Hz, high Hz, step Hz, samples, level, level...`.

Rows differ in length and may have a million cells, which table readers handle badly. So a block of lines becomes
one long column of cells, and Arrow converts that in one call.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

LEAD = 6  # cells before the first level
_COMMA, _NEWLINE = b",\n"
_RETURN_TO_NEWLINE = bytes.maketrans(b"\r", b"\n")
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_MOST_STAMP_BYTES = 40


@dataclass(frozen=True, eq=False)
class Rows:
    """The lines of one block that have enough cells to be rows."""

    values: np.ndarray  # (cells,) NaN where a cell is no number
    first: np.ndarray  # (rows,) each row's first cell
    levels: np.ndarray  # (rows,) how many cells follow the lead
    filled: np.ndarray  # (rows,) the same, without the empty cells at its end
    lines: int  # in the block, rows or not, without the blank ones
    _characters: np.ndarray
    _offsets: np.ndarray  # (cells + 1,) into the characters

    def column(self, number: int) -> np.ndarray:
        return self.values[self.first + number]

    def words(self, rows: np.ndarray, number: int) -> np.ndarray:
        """The text of one cell of each of these rows, as fixed-width bytes."""
        cells = self.first[rows] + number
        starts, lengths = self._offsets[cells], self._offsets[cells + 1] - self._offsets[cells]
        steps = np.arange(np.clip(lengths.max(initial=0), 1, _MOST_STAMP_BYTES))
        letters = self._characters.take(starts[:, None] + steps, mode="clip") * (steps < lengths[:, None])
        return letters.view(f"S{len(steps)}")[:, 0]


def parse_rows(text: bytes) -> Rows:
    """Read whole lines in the tools' own form."""
    text = (text or b"\n").translate(_RETURN_TO_NEWLINE, b" \t;")
    codes = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero((codes == _COMMA) | (codes == _NEWLINE))
    last = np.flatnonzero(codes[ends] == _NEWLINE)
    first = np.concatenate([[0], last[:-1] + 1])
    offsets = np.zeros(len(ends) + 1, np.int32)
    np.subtract(ends, np.arange(len(ends), dtype=np.int32), out=offsets[1:], casting="unsafe")
    characters = text.translate(None, b",\n") + b" "

    numeric = offsets[1:] > offsets[:-1]
    lines = np.count_nonzero(offsets[last + 1] > offsets[first])
    is_row = last - first >= LEAD
    if not is_row.all():
        numeric &= np.repeat(is_row, last + 1 - first)
        first, last = first[is_row], last[is_row]
    levels = filled = last + 1 - first - LEAD
    if not numeric[last].all():
        latest = np.maximum.accumulate(np.where(numeric, np.arange(len(ends)), 0))
        filled = latest[last] + 1 - first - LEAD
    numeric[first] = numeric[first + 1] = False
    values = _numbers(characters, offsets, numeric)
    return Rows(values, first, levels, filled, int(lines), np.frombuffer(characters, np.uint8), offsets)


def _numbers(characters: bytes, offsets: np.ndarray, numeric: np.ndarray) -> np.ndarray:
    """Arrays pass to and from Arrow as buffers, since its own converters import pandas wherever that is installed."""

    def cells(wanted: np.ndarray) -> pa.Array:
        buffers = (np.packbits(wanted, bitorder="little"), offsets, characters)
        return pa.Array.from_buffers(pa.binary(), len(wanted), [pa.py_buffer(buffer) for buffer in buffers])

    try:
        numbers = cells(numeric).cast(pa.float64())
    except pa.ArrowInvalid:  # a header, a console message, or one of Windows' spellings of infinity
        matches = np.frombuffer(pc.match_substring_regex(cells(numeric), _NUMBER).buffers()[1], np.uint8)
        numeric = numeric & np.unpackbits(matches, count=len(numeric), bitorder="little").view(bool)
        numbers = cells(numeric).cast(pa.float64())
    return np.where(numeric, np.frombuffer(numbers.buffers()[1], np.float64, len(numeric)), np.nan)
