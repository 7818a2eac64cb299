"""Band plans as CSV: read as spreadsheets save them, and written so that they read back unchanged."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from sdr_sense.bands import Band, check_bands
from sdr_sense.documents import read_small_file
from sdr_sense.errors import InputError
from sdr_sense.plans.plan import Channel, Plan
from sdr_sense.units import spreadsheet_text

_HEADINGS = {
    "name": ("name", "channelname", "label", "channel", "band", "slot", "ch"),  # the first found is used
    "center": ("center", "centre", "centerfrequency", "centrefrequency", "frequency", "freq"),
    "width": ("width", "bandwidth", "bw"),
    "low": ("low", "lowfrequency", "start", "from"),
    "high": ("high", "highfrequency", "stop", "end", "to"),
    "watch_only": ("watchonly", "reserved"),
    "note": ("note", "notes", "comment", "description"),
}
_FREQUENCIES = ("center", "width", "low", "high")
Columns = dict[str, tuple[int, str]]  # by key: its position, and the unit in its heading


def _columns(cells: list[str]) -> Columns | None:
    """The columns, if this row is the header."""
    headings = {}
    for position, cell in enumerate(cells):
        word, unit = re.split(r"(?=[kmg]?hz$|$)", re.sub(r"[\W_]", "", cell.lower()), maxsplit=1)
        headings[word or ("center" if unit else "")] = (position, unit)  # "MHz" alone is the centre
    found = {key: next((headings[n] for n in names if n in headings), None) for key, names in _HEADINGS.items()}
    columns = {key: column for key, column in found.items() if column}
    return columns if "center" in columns or {"low", "high"} <= columns.keys() else None


def _frequency(cell: str, unit: str, separator: str) -> str:
    """A cell as `parse_hz` reads it, whichever marks the spreadsheet put between thousands and before decimals."""
    number, own_unit = re.split(r"(?=[a-df-z]|$)", re.sub(r"[\s'’]", "", cell.lower()), maxsplit=1)
    unit, marks = own_unit or unit, re.findall("[.,]", number)
    if len(set(marks)) == 2:
        number = number.replace(marks[0], "")
    elif re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", number):
        if len(marks) > 1 or unit == "hz":
            number = number.replace(marks[0], "")
        elif unit.startswith("k") and (marks[0] == ".") == (separator == ";"):
            raise InputError(f"'{cell}' could have decimals or thousands; write it with no mark between thousands")
    return number.replace(",", ".") + unit


def _band(cells: list[str], columns: Columns, separator: str) -> Band:
    values = {}
    for key, (position, unit) in columns.items():
        if cell := " ".join("".join(cells[position : position + 1]).split()):
            values[key] = _frequency(cell, unit, separator) if key in _FREQUENCIES else re.sub("^'(?=[=+@-])", "", cell)
    return Channel.check(values).bands()[0]


def read_csv_plan(path: Path) -> Plan:
    try:
        lines = read_small_file(path).decode("utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it from the spreadsheet as 'CSV UTF-8'") from None
    try:
        headers = (
            (number, separator, columns)
            for number, line in enumerate(lines[:100], 1)
            for separator in ";\t,|"
            if (columns := _columns(next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])))
        )
        if not (header := next(headers, None)):
            raise InputError(f"{path} has no header row; it needs the columns name, center, width or name, low, high")
        bands = _read_rows(path, lines, *header)
    except csv.Error as error:
        raise InputError(f"{path} is not CSV ({error}); save it from the spreadsheet as 'CSV UTF-8'") from None
    if not bands:
        raise InputError(f"{path} has no channels; list them under the header, one a row")
    check_bands(bands)
    return Plan(path.stem, bands)


def _read_rows(path: Path, lines: list[str], header_line: int, separator: str, columns: Columns) -> list[Band]:
    bands: dict[str, Band] = {}
    rows = csv.reader(lines[header_line - 1 :], delimiter=separator, skipinitialspace=True)
    header = next(rows)
    for cells in rows:
        filled = [cell for cell in cells if cell.strip()]
        if (
            not filled
            or cells == header
            or (len(filled) == 1 and filled[0].startswith("#"))
            or filled[0].lower() == "total"
        ):
            continue
        try:
            if "".join(cells[len(header) :]).strip():
                raise InputError("it has more cells than the header; write numbers with a decimal point")
            band = _band(cells, columns, separator)
            if bands.setdefault(band.name, band) is not band:
                raise InputError(f"the name '{band.name}' is used twice; give each channel its own")
        except InputError as error:
            raise InputError(f"{path}, line {header_line - 1 + rows.line_num}: {error}") from None
    return list(bands.values())


def write_csv_plan(bands: Iterable[Band], file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["name", "low_hz", "high_hz", "watch_only", "note"])
    for band in bands:
        edges = (f"{band.low_hz:.15g}", f"{band.high_hz:.15g}")
        writer.writerow([spreadsheet_text(band.name), *edges, "yes" * band.watch_only, spreadsheet_text(band.note)])
