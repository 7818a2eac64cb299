"""The text of a scan: which lines are points, which columns hold the frequency and the levels, and in what unit."""

import logging
import re
import unicodedata
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from sdr_sense.errors import InputError
from sdr_sense.tables import SEPARATORS, UNITS_HZ, Quantity, plain_number, split_cells, split_heading

log = logging.getLogger(__name__)

FEWEST_POINTS = 8
MOST_VALUES = 1 << 23
_LONGEST_LINE = 100_000
_TITLE_LINES = 100  # the most that are searched for a header
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", re.IGNORECASE)
_PREFIXES = {"k": 1e3, "m": 1e6, "g": 1e9}
_FREQUENCY_TITLE = re.compile(r"freq|^[^/]*hz", re.IGNORECASE)  # dB/Hz is a level
_LEVEL_TITLE = re.compile(r"db|level|ampl|power|rssi|peak|max|min|avg|average|mean", re.IGNORECASE)
_PEAK_TITLE = re.compile(r"peak|max", re.IGNORECASE)
_FLOOR_TITLE = re.compile(r"min|floor|noise|squelch|threshold|limit|ref", re.IGNORECASE)
_MOST_MHZ = 50_000  # a larger number is in a smaller unit
_FINEST_HZ = 100.0  # no analyser steps more finely, so a scan that seems to is in kilohertz


class Points(NamedTuple):
    frequencies_hz: np.ndarray  # (points,) in the file's order
    levels: np.ndarray  # (columns, points)
    unit: str  # in which the file gives frequencies
    level_title: str  # empty if there is none


def _cells(line: str, separator: str) -> list[str]:
    if separator != " ":
        return split_cells(line, separator)
    return re.sub(r"(?i)(?<=\d) (?=dbm?\b|[kmg]?hz\b)", "", line).split()  # a unit belongs to its number


def _value(cell: str) -> float:
    """NaN for what is no number, and hertz for one with a unit of frequency.

    A lone mark is a decimal one: no scan groups thousands of megahertz.
    """
    if _NUMBER.fullmatch(cell):
        return float(cell)
    cell = unicodedata.normalize("NFKC", cell).strip().lower()
    number, unit = re.split(r"(?=(?:dbm?|[kmg]?(?:hz)?)$)", cell, maxsplit=1)
    number = plain_number(number, "," if "," in number else ".")
    return float(number) * _PREFIXES.get(unit[:1], 1.0) if _NUMBER.fullmatch(number) else np.nan


def _point(line: str, separator: str) -> list[float] | None:
    """A frequency and its levels, if the line holds them. Empty columns before them are passed over."""
    if len(line) >= _LONGEST_LINE:
        return None
    values = [_value(cell) for cell in _cells(line.lstrip(separator + " "), separator)]
    if len(values) < 2:
        return None
    frequency = values[1] if values[0] < 0 else values[0]  # the level may come first
    return values if 0 <= frequency < 1e12 else None


def find_separator(lines: list[str]) -> str | None:
    """The one under which most lines are points with a level, if most are."""
    lines = [line[:400] for line in lines if line.strip(SEPARATORS + " ") and not line.startswith("#")][:200]

    def count(separator: str) -> int:
        points = filter(None, (_point(line, separator) for line in lines))
        return sum(not np.isnan(point[1:3]).all() for point in points)

    separator = max(SEPARATORS + " ", key=count)
    return separator if count(separator) >= max(len(lines) / 2, FEWEST_POINTS) else None


def _empty_columns(cells: list[str]) -> int:
    return len(list(takewhile(lambda cell: not cell.strip(), cells)))


def _titles(above: list[str], first: list[str], separator: str, width: int) -> list[str]:
    """Of the columns, from the lines above the first point. `first` is that point's cells."""
    header: list[str] = []
    for line in above:
        cells = _cells(line.lstrip("#"), separator)
        is_setting = any(np.isfinite(_value(cell)) for cell in cells)  # such as "RBW (kHz),100"
        if is_setting or not (_FREQUENCY_TITLE.search(line) or _LEVEL_TITLE.search(line)):
            continue
        if separator == " " and len(cells) != width:  # its titles have spaces of their own
            cells = [line]
        is_units_row = len(cells) == len(header) and any(re.fullmatch(r"(?i)\W*[kmg]?hz\W*", cell) for cell in cells)
        header = list(map(" ".join, zip(header, cells, strict=True))) if is_units_row else cells
    header = header[min(_empty_columns(header), _empty_columns(first)) :]
    return (header + [""] * width)[:width]


def _is_damaged_point(line: str, first: str, separator: str) -> bool:
    """Whether a line above the first point is one too, and no title: it begins or it ends like that point."""
    cells, model = (_cells(each.strip(separator + " "), separator) for each in (line, first))
    if not cells or line.startswith("#") or _FREQUENCY_TITLE.search(line):
        return False
    ends_alike = len(cells) == len(model) and _value(cells[-1]) < 0
    return ends_alike or line[:3] == first[:3]


def _is_swept(column: np.ndarray) -> bool:
    """Whether it could hold frequencies: positive, and mostly rising or mostly falling."""
    steps = np.diff(column)
    return bool((column > 0).mean() > 0.8 and max((steps > 0).mean(), (steps < 0).mean()) > 0.8)


def _frequency_column(table: np.ndarray, titles: list[str]) -> int:
    """The one so titled, or else the first, unless that holds levels or counts the rows."""
    titled = (k for k, title in enumerate(titles) if _FREQUENCY_TITLE.search(title) and _is_swept(table[k]))
    counts_rows = len(table) > 2 and table[0, 0] <= 1 and (np.diff(table[0]) == 1).all()
    holds_levels = np.median(table[0]) < 0
    return next(titled, int((counts_rows or holds_levels) and _is_swept(table[1])))


def _level_columns(table: np.ndarray, titles: list[str], frequency: int) -> list[int]:
    """Untitled or numbered columns are sweeps. Of a peak, a mean and a minimum, only the peak shows every signal."""
    columns = [
        k
        for k in range(len(table))
        if (k > frequency or (table[k] < 0).any() or _LEVEL_TITLE.search(titles[k]))
        and k != frequency
        and np.isfinite(table[k]).any()
        and "%" not in titles[k]
        and not np.array_equal(table[k], table[frequency], equal_nan=True)  # a plot's export repeats it for each trace
    ]
    if not (titled := [k for k in columns if _LEVEL_TITLE.search(titles[k])]):
        is_decibels = len(columns) < 2 or np.nanmedian(table[columns], axis=1).max() <= 0
        return columns if is_decibels else []
    best = min(titled, key=lambda k: (bool(_FLOOR_TITLE.search(titles[k])), not _PEAK_TITLE.search(titles[k])))
    return [k for k in titled if re.sub(r"\d", "", titles[k]).strip() == re.sub(r"\d", "", titles[best]).strip()]


def _unit(frequencies: np.ndarray, title: str) -> str:
    if (stated := re.search(r"(?i)[kmg]?hz", title)) and not re.search(r"\d", title):  # with digits, it is no heading
        return split_heading(stated[0])[1]
    if frequencies.max() < _MOST_MHZ:
        return "MHz"
    steps = np.diff(np.unique(frequencies))
    return "kHz" if frequencies.max() < 11e6 and len(steps) and np.median(steps) <= _FINEST_HZ else "Hz"


def read_points(name: str, lines: list[str]) -> Points:
    separator = find_separator(lines) or ","
    lines = [line for line in lines if line.strip(SEPARATORS + ' "')]
    points = [_point(line, separator) for line in lines]
    rows = list(filter(None, points))
    width = int(np.median([len(row) for row in rows] or [0]))
    if not FEWEST_POINTS <= len(rows) <= MOST_VALUES / max(width, 1):
        raise InputError(f"{name} has {len(rows):,} points of {width - 1} levels; too few or too many for a scan")
    start = points.index(rows[0])
    above = [line[:_LONGEST_LINE] for line in lines[:start][-_TITLE_LINES:]]
    first = _cells(lines[start], separator)
    titles = _titles(above, first, separator, width)
    table = np.array([(row + [np.nan] * width)[:width] for row in rows]).T
    frequency = _frequency_column(table, titles)
    columns = _level_columns(table, titles, frequency)
    # A line that stops short of the levels is cut off, or of another table, such as a list of markers.
    kept = np.array([len(row) > min(columns, default=0) for row in rows]) & (table[frequency] >= 0)
    if not columns or kept.sum() < FEWEST_POINTS:
        raise InputError(
            f"{name} is a table of numbers, but not of frequencies and levels in dB; "
            "save it with those two columns, and with decimal points if commas part the columns"
        )
    skipped = sum(not line.startswith("#") for line in lines[start:]) - kept.sum()
    skipped += sum(_is_damaged_point(line, lines[start], separator) for line in above)
    if skipped:
        log.warning("%s: lines that hold no frequency and level are skipped (%d of them).", name, skipped)
    frequencies, levels = table[frequency, kept], table[columns][:, kept]
    level_title = titles[columns[0]].strip()
    if sum(bool(_LEVEL_TITLE.search(title)) and "%" not in title for title in titles) > len(columns):
        log.info("%s: of its columns of levels, '%.40s' is read.", name, level_title)
    spelled = first[_empty_columns(first) :][frequency : frequency + 1]
    if spelled and (found := Quantity.read(spelled[0])) and found.unit:  # `_value` has applied it
        return Points(frequencies, levels, found.unit, level_title)
    unit = _unit(frequencies, titles[frequency])
    return Points(frequencies * UNITS_HZ[unit], levels, unit, level_title)
