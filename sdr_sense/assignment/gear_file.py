"""A gear file: groups in YAML, or in a table with a row for each."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import Field

from sdr_sense.assignment.gear import MAX_GROUPS, MOST_MHZ, GearRules, Group
from sdr_sense.documents import Document, read_small_file, read_yaml
from sdr_sense.errors import InputError
from sdr_sense.tables import Row, Table, decode, is_blank, plain_number

_HEADINGS = {
    key: words.split()
    for key, words in {
        "name": "name group groupname label",
        "count": "count quantity qty number n",
        "spares": "spares spare",
        "profile": "profile type kind",
        "range": "range tuningrange frequencyrange freqrange",
        "low": "low from start min lowfrequency freqlow frequencylow",
        "high": "high to stop end max highfrequency freqhigh frequencyhigh",
        "locked": "locked lock fixed lockedfrequencies frequency",
        "step": "step tuningstep",
        "width": "width bandwidth",
        "spacing": "spacing channelspacing",
        "imd2": "imd2",
        "imd3": "imd3",
        "guard": "guard",
    }.items()
}
# What tells 606,500 MHz, which has decimals, from 12,500 Hz, which has thousands.
_USUAL_FREQUENCY_HZ, _USUAL_DISTANCE_HZ = (20e6, 7.25e9), (1e3, 5e6)
_RANGE = re.compile(r"(?i)(?<![\d-])\d{3,4}([.,]\d+)?\s*(m(hz)?)?\s*([:–-]|to)\s*\d{3}")


class _GearFile(Document):
    groups: list[Group] = Field(min_length=1, max_length=MAX_GROUPS)


def read_gear(path: Path) -> list[Group]:
    content = read_small_file(path)
    if content.startswith(b"PK\x03\x04"):
        raise InputError(f"{path} is a workbook; save the sheet with the gear as CSV")
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        data = read_yaml(path, decode(content))
        return _GearFile.check({"groups": data} if isinstance(data, list) else data, path).groups
    needs = "the columns name, count, low, high"
    table = Table(
        path, decode(content), _HEADINGS, lambda keys: len(keys) > 1 and bool(keys & {"count", "locked"}), needs
    )
    # Other columns are the user's own, but a misspelt one would quietly leave its figure at the default.
    for word in table.words.difference(*_HEADINGS.values()):
        if close := get_close_matches(word, _HEADINGS, n=1, cutoff=0.75):
            raise InputError(f"{path} has a column '{word}'; did you mean '{close[0]}'? If not, rename it")
    rows = [row for row in table.rows if not _is_remark(row)]
    if not 0 < len(rows) <= MAX_GROUPS:
        raise InputError(f"{path} has {len(rows):,} groups; list 1 to {MAX_GROUPS} under the header, one a row")
    return [_group(table, row) for row in rows]


def _is_remark(row: Row) -> bool:
    first, *others = filter(None, row.cells)
    return first.lower().rstrip(":") == "total" or (first.startswith("#") and not others)


def _group(table: Table, row: Row) -> Group:
    if any(row.cells[len(table.header) :]):
        raise table.error(row, "it has more cells than the header; put quotes around a cell that holds a comma")
    values: dict[str, Any] = {key: table.cell(row, key) for key in ("name", "profile")}
    counts = {key: table.cell(row, key) for key in ("count", "spares")}
    values |= {key: plain_number(cell, ".") for key, cell in counts.items() if not is_blank(cell)}
    for key in GearRules.model_fields:
        if (distance_hz := table.hertz(row, key, _USUAL_DISTANCE_HZ, "Hz" * _is_zero(table, row, key))) is not None:
            values[key] = f"{distance_hz}Hz"
    edges_hz = [hz for key in ("low", "high", "range") for hz in _frequencies_hz(table, row, key)]
    if len(edges_hz) % 2:
        raise table.error(row, "a range needs both its edges; give low and high, or a range like 470M:530M")
    values["range"] = list(zip(edges_hz[::2], edges_hz[1::2], strict=True))
    if _RANGE.search(table.cell(row, "locked")):
        raise table.error(row, f"'{table.cell(row, 'locked')}' is a range, not a lock; head its column 'range'")
    if not edges_hz:  # a range under a heading of the user's own must not be lost
        known = {column.position for column in table.columns.values()}
        for position, (heading, cell) in enumerate(zip(table.header, row.cells, strict=False)):
            if position not in known and _RANGE.search(cell):
                raise table.error(row, f"'{cell}' looks like a tuning range; if it is, rename '{heading}' to 'range'")
    values["locked"] = _frequencies_hz(table, row, "locked")
    return Group.check(values, f"{table.name}, line {row.line}")


def _is_zero(table: Table, row: Row, key: str) -> bool:
    """Nought needs no unit."""
    found = table.quantity(row, key)
    return bool(found and not found.with_point)


def _frequencies_hz(table: Table, row: Row, key: str) -> list[float]:
    """A cell may hold several, as in `470.1 471.3 MHz` or `470-530`."""
    if is_blank(table.cell(row, key)):
        return []
    cell = re.sub(r"(?i)\s+(?=[kmg](hz)?\b|hz)", "", table.cell(row, key))
    joints = r"\s*(?:[;:/–-]|\bto\b|,\s|(?<=[kmgz]),)\s*" + (r"|\s+" if key == "locked" else "")
    found_hz = []
    for part in filter(None, re.split(joints, cell, flags=re.IGNORECASE)):
        alone = Row(row.line, [part] * len(table.header))
        quantity = table.quantity(alone, key)
        unit = "MHz" if quantity and min(quantity[:2]) < MOST_MHZ else ""
        found_hz.append(table.hertz(alone, key, _USUAL_FREQUENCY_HZ, unit) or 0.0)
    return found_hz
