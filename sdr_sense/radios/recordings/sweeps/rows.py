"""Lines to numbers. A row is `date, time, low Hz, high Hz, step Hz, samples, level, level...`.

Rows differ in length and may have a million cells, which table readers handle badly. So this only finds where a
block's cells lie, and Arrow converts those that are asked for, in place and in one call.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

DATE, TIME, LOW, HIGH, STEP, SAMPLES, LEVELS = range(7)
_COMMA, _NEWLINE, _SPACE = b",\n "
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_MOST_STAMP_BYTES = 40


class Rows:
    """Those of some whole lines, in the tools' own form, that have enough cells to be rows."""

    def __init__(self, text: bytes) -> None:
        self._text = text or b"\n"
        self._columns: dict[int, np.ndarray] = {}
        self._codes = codes = np.frombuffer(self._text, np.uint8)
        parts = np.ones(len(codes) + 1, bool)
        np.logical_or(codes == _COMMA, codes == _NEWLINE, out=parts[1:])
        self._starts = np.flatnonzero(parts)  # of each cell, and of the one after the last
        ends = np.flatnonzero(codes.take(self._starts[1:] - 1) == _NEWLINE) + 1
        first = np.concatenate([[0], ends[:-1]])
        self.lines = int(np.count_nonzero(np.diff(self._starts[ends], prepend=0) > ends - first))  # that are not blank
        if not (is_row := ends - first > LEVELS).all():
            first, ends = first[is_row], ends[is_row]
        self.first = first  # (rows,) each one's first cell
        self.levels = ends - first - LEVELS  # (rows,) its cells after the lead
        self.filled = self.levels  # the same, without empty ones at its end
        if (self._starts[ends] - self._starts[ends - 1] <= 2).any():
            cells = np.arange(len(self._starts) - 1)
            latest = np.maximum.accumulate(cells * (np.diff(self._spans(cells))[:, 0] > 0))
            self.filled = latest[ends - 1] + 1 - first - LEVELS

    def _spans(self, cells: np.ndarray) -> np.ndarray:
        """(cells, 2): where each begins, after the usual space, and where it ends."""
        spans, starts = np.empty((len(cells), 2), np.int32), self._starts.take(cells)
        np.add(starts, self._codes.take(starts) == _SPACE, out=spans[:, 0], casting="unsafe")
        np.subtract(self._starts[1:].take(cells), 1, out=spans[:, 1], casting="unsafe")
        return spans

    def numbers(self, cells: np.ndarray) -> np.ndarray:
        """The values of these cells, which are in rising order; NaN for what is no number."""
        return _numbers(self._text, self._spans(cells))

    def column(self, number: int) -> np.ndarray:
        if number not in self._columns:
            self._columns[number] = self.numbers(self.first + number)
        return self._columns[number]

    def words(self, rows: np.ndarray, number: int) -> np.ndarray:
        """The text of one cell of each of these rows, as fixed-width bytes."""
        starts, ends = self._spans(self.first[rows] + number).T[..., np.newaxis]
        places = starts + np.arange(np.clip((ends - starts).max(initial=0), 1, _MOST_STAMP_BYTES))
        letters = self._codes.take(places, mode="clip") * (places < ends)
        return letters.view(f"S{places.shape[1]}")[:, 0]


def _numbers(text: bytes, spans: np.ndarray) -> np.ndarray:
    """Arrow's strings lie end to end, so what is between two cells goes in as a null.

    Arrays pass to and fro as buffers, since Arrow's own converters import pandas wherever that is installed.
    """
    if not len(spans):
        return np.empty(0)
    count = spans.size - 1

    def floats(wanted: np.ndarray | bytes, *buffers: pa.Buffer) -> np.ndarray:
        cells = pa.Array.from_buffers(pa.binary(), count, [pa.py_buffer(wanted), *buffers])
        return np.frombuffer(cells.cast(pa.float64()).buffers()[1], np.float64, count)[::2]

    every_other, buffers = b"\x55" * (count // 8 + 1), [pa.py_buffer(spans), pa.py_buffer(text)]
    try:
        return floats(every_other, *buffers)
    except pa.ArrowInvalid:  # a header, padding, or one of Windows' spellings of infinity
        cells = pc.ascii_trim(pa.Array.from_buffers(pa.string(), count, [pa.py_buffer(every_other), *buffers]), " \t;")
        matches = np.frombuffer(pc.match_substring_regex(cells, _NUMBER).buffers()[1], np.uint8) & np.uint8(0x55)
        is_number = np.unpackbits(matches, count=count, bitorder="little")[::2]
        return np.where(is_number, floats(matches, *cells.buffers()[1:]), np.nan)
