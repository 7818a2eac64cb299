"""Tables as spreadsheets and other programs save them: their encoding, separator, header and numbers."""

import csv
import logging
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from sdr_sense.errors import InputError
from sdr_sense.units import format_number

SEPARATORS = ";\t,|"  # a comma may be a decimal mark, so it is tried after those that cannot
UNITS_HZ = {"Hz": 1.0, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9}
MAX_ROWS = 100_000
MAX_LINES = 1_100_000  # a spreadsheet may save all of its million empty rows
_TITLE_LINES = 1000  # may stand above the header; gqrx lists its tags there
_HEADER_CHARS = 20_000
_TEXT_KEYS = ("name", "note")
_UNIT_NAMES = {spelling: name for name in UNITS_HZ for spelling in (name.lower(), name.lower().removesuffix("hz"))}
_UNIT_NAMES[""] = ""
_QUANTITY = re.compile(r"([-+]?[\d.,]{1,30}(?:e[-+]?\d{1,2})?)([kmg]?(?:hz)?)")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])(?:\d{2,3}\1)*\d{3}")  # pairs of digits are India's grouping
_CACHED_CELLS = 1 << 15  # a plan's cells are read several times, to learn their units and their decimal mark


def decode(content: bytes) -> str:
    """UTF-8, or what Windows saves: UTF-16 with its byte-order mark, or cp1252."""
    from bs4.dammit import UnicodeDammit

    # It warns of bytes that are not text, as when samples are tried as a scan. Each reader has its own message.
    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def split_lines(text: str) -> list[str]:
    """At line ends alone: `str.splitlines` also breaks at characters that a cell may hold."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def split_cells(line: str, separator: str) -> list[str]:
    """One line's cells, without quotes. There are none if it is not CSV."""
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def plain_number(number: str, decimal: str) -> str:
    """With a decimal point and nothing between thousands. `decimal` is the mark to believe in a case like 2,405."""
    number = re.sub(r"[\s'’]", "", number).replace("−", "-")
    marks = re.findall("[.,]", number)
    has_decimals = len(set(marks)) == 2 or marks == [decimal]
    if _GROUPED.fullmatch(number.rpartition(marks[-1])[0] if has_decimals else number):
        number = number.replace(marks[0], "")
    return number.replace(",", ".")


def is_blank(cell: str) -> bool:
    """Empty, or what people write where they have no value."""
    return cell.lower() in ("", "-", "--", "–", "—", "?", "n/a", "na", "#n/a", "none", "tbd", "tba")


def split_heading(cell: str) -> tuple[str, str]:
    """`Frequency (MHz)` is ("frequency", "MHz")."""
    word, unit = re.split(r"(?=[kmg]?hz$|$)", re.sub(r"[\W_]|\bin\b", "", cell.lower()), maxsplit=1)
    return word, _UNIT_NAMES[unit]


class Quantity(NamedTuple):
    """A frequency as a cell spells it. The two values differ where its mark may stand between thousands."""

    with_point: float  # its value if the decimal mark is a point
    with_comma: float
    unit: str  # a key of UNITS_HZ, or empty

    @classmethod
    @lru_cache(_CACHED_CELLS)
    def read(cls, cell: str) -> "Quantity | None":
        plain = unicodedata.normalize("NFKC", cell).lower()  # East Asian keyboards type wide digits
        if not (found := _QUANTITY.fullmatch(re.sub(r"[\s'’]", "", plain).replace("−", "-"))):
            return None
        try:
            return cls(float(plain_number(found[1], ".")), float(plain_number(found[1], ",")), _UNIT_NAMES[found[2]])
        except ValueError:
            return None


class Column(NamedTuple):
    position: int
    title: str
    unit: str  # in its heading


class Row(NamedTuple):
    line: int
    cells: list[str]


def _columns(cells: list[str], headings: Mapping[str, Sequence[str]]) -> dict[str, Column]:
    titled: dict[str, Column] = {}
    for position, cell in enumerate(cells):
        word, unit = split_heading(cell)
        titled.setdefault(word or "hz" * bool(unit), Column(position, " ".join(cell.split()).lstrip("# "), unit))
    found = {key: next((titled[word] for word in words if word in titled), None) for key, words in headings.items()}
    return {key: column for key, column in found.items() if column}


class Table:
    """The rows under a header, by the keys of `headings`.

    `headings` gives each key the words that may head its column, the likeliest first, in lower case with no spaces,
    punctuation or unit. A heading that is only a unit counts as the word "hz". `suffices` says whether a set of keys
    makes a header, and `needs` tells the user the same.
    """

    def __init__(
        self,
        name: object,
        text: str,
        headings: Mapping[str, Sequence[str]],
        suffices: Callable[[set[str]], bool],
        needs: str,
    ) -> None:
        self.name = name
        if max(map(text.count, "\r\n")) > MAX_LINES:
            raise InputError(f"{name} has over {MAX_LINES:,} lines; keep those that you need")
        lines = split_lines(text)
        candidates = [
            (number, separator, columns)
            for number, separator, cells in self._first_rows(lines)
            if suffices(set(columns := _columns(cells, headings)))
        ]
        if not candidates:
            raise InputError(f"{name} has no header row; it needs {needs}")
        # A title such as "Frequencies" can look like a header, but the real one names more columns.
        start, self.separator, self.columns = max(candidates, key=lambda candidate: len(candidate[2]))
        self._check_alone(lines, start, candidates)
        rows = self._read_rows(lines, start)
        self.header = next(rows).cells
        self.words = {split_heading(cell)[0] for cell in self.header}
        self.rows = [row for row in rows if row.cells != self.header]
        self._take_units_row()

    def _check_alone(self, lines: list[str], start: int, headers: list[tuple[int, str, dict[str, Column]]]) -> None:
        """Another table above the header must not pass for a title, or its rows would be lost."""
        for number, separator, columns in headers:
            if number >= start:
                return
            positions = [column.position for key, column in columns.items() if key not in _TEXT_KEYS]
            for line in lines[number + 1 : min(start, number + 4)]:
                cells = split_cells(line[:_HEADER_CHARS], separator)
                if any(Quantity.read(cells[k]) for k in positions if k < len(cells)):
                    problem = f"a second table begins here, after that of line {number + 1}; give each its own file"
                    raise self.error(Row(start + 1, []), problem)

    def _take_units_row(self) -> None:
        """Units may stand in a row of their own, under the header."""
        if not self.rows or any(re.search(r"\d", cell) for cell in self.rows[0].cells):
            return
        headings = {key: split_heading(self.cell(self.rows[0], key)) for key in self.columns}
        if units := {key: unit for key, (word, unit) in headings.items() if unit and not word}:
            self.columns |= {key: self.columns[key]._replace(unit=unit) for key, unit in units.items()}
            del self.rows[0]

    @staticmethod
    def _first_rows(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
        for number, line in enumerate(lines[:_TITLE_LINES]):
            if line.count('"') % 2:  # a heading may wrap inside its cell
                line = "\n".join(lines[number : number + 8])
                line = re.split(r'\n(?=(?:[^"]*"[^"]*")*[^"]*$)', line[:1000], maxsplit=1)[0]
            for separator in SEPARATORS:
                if len(line) < _HEADER_CHARS and (separator in line or separator == SEPARATORS[0]):
                    yield number, separator, split_cells(line, separator)[:200]

    def _read_rows(self, lines: list[str], start: int) -> Iterator[Row]:
        """Those that are not empty."""
        ended = [f"{line}\n" for line in [*lines[start:], ""]]
        reader = csv.reader(ended, delimiter=self.separator, skipinitialspace=True)
        first = count = 0  # the row's first line in `ended`
        try:
            for cells in reader:
                if reader.line_num > first + 1:
                    self._check_quotes(ended[first : reader.line_num], start + first + 1, is_header=not first)
                if any(cells := [" ".join(cell.split()) for cell in cells]):
                    if (count := count + 1) > MAX_ROWS:
                        raise InputError(f"{self.name} has over {MAX_ROWS:,} rows; keep those that you need")
                    yield Row(start + first + 1, cells)
                first = reader.line_num
        except csv.Error:
            problem = "a cell is too long, or its quote is never closed; close the quote, or remove it"
            raise self.error(Row(start + first + 1, []), problem) from None

    def _check_quotes(self, lines: list[str], line: int, is_header: bool) -> None:
        """A quoted cell may hold several lines, but a stray quote swallows the rows after it in the same way."""
        try:
            cells = next(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            cells = []
        inner_lines = [inner for cell in cells for inner in cell.split("\n")[1:]]
        swallowed = not is_header and any(self._looks_like_a_row(inner) for inner in inner_lines)
        if swallowed or not cells:
            raise self.error(Row(line, []), 'a quote (") opens here and is not closed in its row; close or remove it')

    def _looks_like_a_row(self, line: str) -> bool:
        cells = line.split(self.separator)
        return len(cells) > max(1, len(self.header) // 2) and any(map(Quantity.read, cells))

    def error(self, row: Row, problem: object) -> InputError:
        return InputError(f"{self.name}, line {row.line}: {problem}")

    def cell(self, row: Row, key: str) -> str:
        """Empty where the table has no such column. A spreadsheet's guard against formulas is taken off."""
        position = self.columns[key].position if key in self.columns else len(row.cells)
        return re.sub("^'(?=[=+@-])", "", row.cells[position]) if position < len(row.cells) else ""

    def quantity(self, row: Row, key: str) -> Quantity | None:
        """None for an empty cell. A cell with no unit of its own has that of its heading, if there is one."""
        if is_blank(cell := self.cell(row, key)):
            return None
        if not (found := Quantity.read(cell)):
            raise self.error(row, f"'{cell:.40}' is not a frequency; write it like 868.1M, 25k or 868100000")
        if found.with_point < 0:
            raise self.error(row, f"'{cell}' is negative; frequencies and widths start at 0")
        return found._replace(unit=found.unit or self._unit_beside(row, key) or self.columns[key].unit)

    def _unit_beside(self, row: Row, key: str) -> str:
        """A column of numbers may be followed by one of their units."""
        beside = self.columns[key].position + 1
        cell = row.cells[beside].lower() if beside < len(row.cells) else ""
        return _UNIT_NAMES.get(cell, "") if cell.endswith("hz") else ""

    def likeliest(self, found: Quantity) -> float:
        """The value, where a guess at its decimal mark will do."""
        decimal = self._decimal_mark or ("," if self.separator == ";" else ".")
        return found.with_comma if decimal == "," else found.with_point

    def hertz(self, row: Row, key: str, usual_hz: tuple[float, float], unit: str = "") -> float | None:
        """The cell's frequency. `unit` is for a bare number, and `usual_hz` helps to tell thousands from decimals."""
        if not (found := self.quantity(row, key)):
            return None
        cell = self.cell(row, key)
        if not (unit := found.unit or unit):
            raise self.error(row, f"'{cell}' has no unit; add one to it, or to the heading '{self.columns[key].title}'")
        readings = {".": found.with_point * UNITS_HZ[unit], ",": found.with_comma * UNITS_HZ[unit]}
        usual = [hz for hz in readings.values() if usual_hz[0] <= hz <= usual_hz[1]]
        if found.with_point == found.with_comma or len(usual) == 1:
            return round((usual or [readings["."]])[0], 3)
        # With nothing else to go by, a mark is a decimal one where that is the custom for this separator.
        mark = "," if "," in cell else "."
        if decimal := self._decimal_mark or mark * ((mark == ",") == (self.separator == ";")):
            return round(readings[decimal], 3)
        low, high = sorted(found[:2])
        raise self.error(
            row,
            f"'{cell}' is ambiguous, since it could have decimals or thousands; "
            f"write {high:.0f} for {high:.0f} {unit}, or {low:.4f} for {format_number(low)} {unit}",
        )

    @cached_property
    def _decimal_mark(self) -> str:
        """The one that the table's other numbers show; empty if they show none, or both."""
        cells = (self.cell(row, key) for row in self.rows for key in self.columns if key not in _TEXT_KEYS)
        shown = {
            re.findall("[.,]", cell)[-1]
            for cell in cells
            if re.search(r"^[^.,]*[.,][^.,]*$|\..*,|,.*\.", cell)
            and (found := Quantity.read(cell))
            and found.with_point == found.with_comma
        }
        return shown.pop() if len(shown) == 1 else ""
