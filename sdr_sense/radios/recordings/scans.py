"""A scan: a frequency and a level on each line, as Wireless Workbench, RF Explorer and tinySA save it.

Further columns of levels, or the same frequencies over again, are further sweeps. A scan has no times.
"""

import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sdr_sense.bands import Band, log_grid
from sdr_sense.capture import Capture
from sdr_sense.errors import InputError
from sdr_sense.radios.base import RadioOptions
from sdr_sense.radios.recordings.base import Recording
from sdr_sense.radios.recordings.stores import HEAD_BYTES, Store
from sdr_sense.tables import SEPARATORS, UNITS_HZ, decode, plain_number, split_cells, split_heading, split_lines
from sdr_sense.units import format_hz, format_range

log = logging.getLogger(__name__)

MAX_BYTES = 16_000_000  # a 25 kHz scan of 10 GHz has 7 MB
_FEWEST_POINTS = 8
_MOST_VALUES = 1 << 23
_LONGEST_LINE = 100_000
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", re.IGNORECASE)
_LEVEL_HEADING = re.compile(r"db|level|ampl|power", re.IGNORECASE)
_MOST_MHZ = 50_000  # a larger number is in a smaller unit
_FINEST_HZ = 100.0  # no analyser steps more finely, so a scan that seems to is in kilohertz


def _cells(line: str, separator: str) -> list[str]:
    return line.split() if separator == " " else split_cells(line, separator)


def _value(cell: str) -> float:
    """NaN for what is no number. A lone mark is a decimal one: no scan groups thousands of megahertz."""
    if not _NUMBER.fullmatch(cell):
        cell = re.sub(r"(?i)\s*(dbm?|[kmg]?hz)$", "", unicodedata.normalize("NFKC", cell).strip())
        cell = plain_number(cell, "," if "," in cell else ".")
    return float(cell) if _NUMBER.fullmatch(cell) else np.nan


def _point(line: str, separator: str) -> list[float] | None:
    """A frequency and its levels, if the line holds them. Empty columns before them are passed over."""
    values = [_value(cell) for cell in _cells(line.lstrip(separator + " "), separator)]
    return values if len(values) > 1 and 0 <= values[0] < 1e12 else None


def _separator(lines: list[str]) -> str | None:
    """The one under which most lines are points with a level, if most are."""
    lines = [line[:400] for line in lines if line.strip(SEPARATORS + " ") and not line.startswith("#")][:200]

    def count(separator: str) -> int:
        points = filter(None, (_point(line, separator) for line in lines))
        return sum(not np.isnan(point[1:3]).all() for point in points)

    separator = max(SEPARATORS + " ", key=count)
    return separator if count(separator) >= max(len(lines) / 2, _FEWEST_POINTS) else None


def recognises(store: Store, head: bytes) -> bool:
    if store.size is None and head.isascii():  # a pipe may so far have delivered only a few lines
        head = store.read(0, HEAD_BYTES, least=store.gather(HEAD_BYTES))
    is_binary = re.search(rb"[\x01-\x08]", head[:4096]) and not head.startswith((b"\xff\xfe", b"\xfe\xff"))
    return not is_binary and _separator(split_lines(decode(head))) is not None


def open_recording(store: Store, options: RadioOptions) -> "Scan":
    if len(content := store.read(0, MAX_BYTES + 1)) > MAX_BYTES:
        raise InputError(f"{store.name} is over the limit of {MAX_BYTES // 1_000_000} MB for a scan; split it")
    return Scan(store, options, _read_points(store.name, split_lines(decode(content))))


class Points(NamedTuple):
    frequencies_hz: np.ndarray  # (points,) in the file's order
    levels: np.ndarray  # (columns, points)
    unit: str  # in which the file gives frequencies


def _read_points(name: str, lines: list[str]) -> Points:
    separator = _separator(lines) or ","
    header, rows, skipped = list[str](), list[list[float]](), 0
    for line in filter(lambda line: line.strip(SEPARATORS + ' "'), lines):
        if point := len(line) < _LONGEST_LINE and _point(line, separator):
            rows.append(point)
        elif rows:
            skipped += not line.startswith("#")
        elif "freq" in line.lower() or "hz" in line.lower():
            header = [line] if separator == " " else _cells(line.lstrip(separator), separator)
    width = int(np.median([len(row) for row in rows] or [0]))
    if not _FEWEST_POINTS <= len(rows) <= _MOST_VALUES / max(width, 1):
        raise InputError(f"{name} has {len(rows):,} points of {width - 1} levels; too few or too many for a scan")
    if skipped:
        log.warning("%s: lines that hold no frequency and level are skipped (%d of them).", name, skipped)
    table = np.array([(row + [np.nan] * width)[:width] for row in rows]).T
    # Of several titled columns, such as a peak and an average, the first level is meant. Untitled ones are sweeps.
    titled = [k for k, title in enumerate(header[:width]) if k and _LEVEL_HEADING.search(title) and "%" not in title]
    columns = [k for k in titled or range(1, width) if np.isfinite(table[k]).any()][: 1 if titled else None]
    if not columns or (not titled and np.nanmedian(table[columns], axis=1).max() > 0 and len(columns) > 1):
        raise InputError(
            f"{name} is a table of numbers, but not of frequencies and levels in dB; "
            "save it with those two columns, and with decimal points if commas part the columns"
        )
    unit = _unit(table[0], header[0] if header else "")
    return Points(table[0] * UNITS_HZ[unit], table[columns], unit)


def _unit(frequencies: np.ndarray, heading: str) -> str:
    if (stated := re.search(r"(?i)[kmg]?hz", heading)) and not re.search(r"\d", heading):  # with digits, it is a title
        return split_heading(stated[0])[1]
    if frequencies.max() < _MOST_MHZ:
        return "MHz"
    steps = np.diff(np.unique(frequencies))
    return "kHz" if frequencies.max() < 11e6 and len(steps) and np.median(steps) <= _FINEST_HZ else "Hz"


def _sweeps(points: Points) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies in rising order, and the levels by sweep: NaN where a sweep lacks one."""
    bins_hz, columns = np.unique(points.frequencies_hz, return_inverse=True)
    # A new sweep begins where the first frequency comes round. Other repeats are overlaps, and keep the higher level.
    begins = (columns == columns[0]) & (np.diff(columns, prepend=-1) != 0)
    passes = np.cumsum(begins) - 1
    if (passes[-1] + 1) * len(points.levels) * len(bins_hz) > _MOST_VALUES:
        raise InputError("the scan's lines do not come sweep by sweep; sort each sweep by frequency")
    levels = np.full((passes[-1] + 1, len(bins_hz), len(points.levels)), np.nan)
    np.fmax.at(levels, (passes, columns), points.levels.T)
    return bins_hz, levels.transpose(0, 2, 1).reshape(-1, len(bins_hz))


def _even(bins_hz: np.ndarray, levels: np.ndarray) -> tuple[list[np.ndarray], np.ndarray, float]:
    """Each unbroken stretch of frequencies, the levels, and the step. Joined scans may differ in theirs.

    So each stretch gets the usual step. A bin takes the highest point in it, or else the nearest.
    """
    steps_hz = np.diff(bins_hz)
    step_hz = float(np.median(steps_hz))
    step_hz = float(np.mean(steps_hz[np.abs(steps_hz - step_hz) <= np.abs(steps_hz - step_hz).min() + step_hz / 4]))
    # A long step is a gap, unless one beside it is as long: then it belongs to a coarser scan.
    alike = np.pad(np.isclose(steps_hz[1:], steps_hz[:-1], rtol=0.1), 1)
    gaps = np.flatnonzero((steps_hz > 2.5 * step_hz) & ~alike[1:] & ~alike[:-1]) + 1
    stretches_hz = np.split(bins_hz, gaps)
    counts = [round((hz[-1] - hz[0]) / step_hz) + 1 for hz in stretches_hz]
    if sum(counts) * len(levels) > _MOST_VALUES:
        raise InputError("the scan's frequencies are far from evenly spaced; keep one scan in a file")
    grids_hz = [np.linspace(hz[0], hz[-1], count) for hz, count in zip(stretches_hz, counts, strict=True)]
    grid_hz = np.concatenate(grids_hz)
    even = levels[:, _nearest(bins_hz, grid_hz)].T.copy()
    np.fmax.at(even, _nearest(grid_hz, bins_hz), levels.T)
    return grids_hz, even.T, step_hz


def _nearest(rising: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.searchsorted((rising[1:] + rising[:-1]) / 2, values)


class Scan(Recording):
    def __init__(self, store: Store, options: RadioOptions, points: Points) -> None:
        from sdr_sense.radios.recordings.sweeps.gather import looks_linear, to_power

        super().__init__(store, options)
        bins_hz, levels = _sweeps(points)
        falls = np.diff(points.frequencies_hz) < 0
        if len(bins_hz) < _FEWEST_POINTS or 0.2 < falls.mean() < 0.8 or bins_hz[-1] > 1e12:
            raise InputError(f"the first column of {self.name} is not a sweep of frequencies; is it a scan?")
        stretches_hz, levels, step_hz = _even(bins_hz, levels)
        # Most programs begin on a round frequency and stop one step short of the next.
        self.ranges_hz = [(max(hz[0] - step_hz / 2, 0.0), hz[-1] + step_hz) for hz in stretches_hz]
        linear, count = looks_linear(levels), len(levels)
        with np.errstate(over="ignore"):
            power = to_power(np.ascontiguousarray(levels, np.float32), linear)[:, np.newaxis]
        bins_hz, t_s = np.concatenate(stretches_hz), np.arange(count, dtype=float)
        self._whole = Capture(power, bins_hz, step_hz, t_s, 1.0, np.zeros(count), hops=np.zeros(len(bins_hz), int))
        self._next = 0
        store.close()
        log.info(
            "%s: a scan of %s in steps of %s, with frequencies in %s and %s.",
            *(self.name, format_range(bins_hz[0], bins_hz[-1]), format_hz(step_hz), points.unit),
            f"{count} sweep{'s' * (count > 1)} of {'linear levels' if linear else 'levels in dB'}",
        )

    @property
    def progress(self) -> float:
        return self._next / len(self._whole.t_s)

    @property
    def settings(self) -> dict[str, str | float]:
        return {"format": "scan", "bin_hz": self._whole.bin_hz}

    def default_bands(self) -> list[Band]:
        return log_grid(self.ranges_hz, self._whole.bin_hz)

    def start(self, centers_hz: Sequence[float], narrowest_hz: float, dwell_s: float | None) -> None:
        if dwell_s is not None:
            log.info("--dwell does not apply to a scan, where a look is one sweep.")

    def preview(self) -> Iterator[Capture]:
        yield self._whole

    def capture(self, center_hz: float, most_looks: int = 1) -> Capture:
        if self._next == len(self._whole.t_s):
            raise EOFError
        capture = self._whole.looks(slice(self._next, self._next + most_looks))
        self._next += len(capture.t_s)
        self._now_s = float(self._next)
        return capture

    def close(self) -> None:
        """The file was read whole when it was opened."""
