"""Band plans as tables: a spreadsheet, or a radio program's channel list. What is written here reads back unchanged."""

import csv
import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from sdr_sense.bands import MAX_BANDS, Band
from sdr_sense.errors import InputError
from sdr_sense.plans.bare_numbers import frequency_units, width_units
from sdr_sense.plans.entries import Entry
from sdr_sense.tables import UNITS_HZ, Quantity, Row, Table, is_blank
from sdr_sense.units import format_range, spreadsheet_text

log = logging.getLogger(__name__)

_HEADINGS = {
    key: words.split()
    for key, words in {
        "name": "name channelname alphatag label channel band slot ch station callsign description",
        "center": "center centre centerfrequency centrefrequency centerfreq centrefreq frequency freq frequencies "
        "frequencyoutput outputfrequency outputfreq receivefrequency rxfrequency rxfreq frequenz hz",
        "width": "width bandwidth bw channelwidth channelbandwidth channelbw filterbandwidth occupiedbandwidth span",
        "low": "low lowfrequency start startfrequency startfreq startf from",
        "high": "high highfrequency stop stopfrequency stopfreq stopf end endfrequency to",
        "mode": "mode modulation operatingmode detectortype",
        "watch_only": "watchonly reserved",
        "note": "note notes comment description",
    }.items()
}
_PLACES = ("center", "low", "high")
# Headings that give a program away, and the units in which it writes frequencies and widths.
_PROGRAMS = {
    ("location", "duplex"): (("MHz",), ""),  # CHIRP
    ("frequencyoutput",): (("MHz",), ""),  # RadioReference
    ("modulation", "bandwidth", "tags"): (("Hz",), "Hz"),  # gqrx
    ("tgnumber",): (("Hz", "MHz"), ""),  # trunk-recorder
    ("startf",): (("Hz", "MHz"), ""),  # QtTinySA
}
_MOST_MHZ = 50_000  # where a program takes hertz and megahertz alike, a larger number is hertz
# What tells 606,500 MHz, which has decimals, from 12,500 Hz, which has thousands.
_USUAL_FREQUENCY_HZ = (8e3, 7.25e9)
_USUAL_WIDTH_HZ = (1e3, 200e6)
_YES = {"yes", "y", "true", "t", "on", "1", "x"}
_NO = {"", "no", "n", "false", "f", "off", "0"}


def read_table(path: Path, text: str, width_hz: float | None) -> list[Entry]:
    """`width_hz` is that of --width, which here only helps to infer units."""
    needs = "the columns name, frequency, width or name, low, high"
    table = Table(path, text, _HEADINGS, lambda keys: "center" in keys or {"low", "high"} <= keys, needs)
    return _Reader(table, path.name, width_hz).entries()


class _Reader:
    def __init__(self, table: Table, name: str, width_hz: float | None) -> None:
        self._table, self._name = table, name
        known = (units for words, units in _PROGRAMS.items() if table.words.issuperset(words))
        self._frequency_units, self._width_unit = next(known, ((), ""))
        self._from_program = bool(self._frequency_units)
        self._rows = self._channel_rows()
        if len(self._rows) > MAX_BANDS:
            raise InputError(
                f"{table.name} has {len(self._rows):,} channels, and the limit is {MAX_BANDS:,}; use fewer"
            )
        self._infer_units(width_hz)
        if "width" not in table.columns and (unread := [c for c in table.header if re.search(r"(?i)width|\bbw\b", c)]):
            log.warning("%s: '%.40s' is not read; if it holds widths, head it like 'Width (kHz)'.", name, unread[0])

    def _channel_rows(self) -> list[Row]:
        table, rows, others = self._table, [], []
        for row in (each for whole in table.rows for each in self._one_a_frequency(whole)):
            places = [cell for key in _PLACES if not is_blank(cell := table.cell(row, key))]
            filled = [cell for cell in row.cells if cell]
            if filled[0].startswith("#") and not (places and all(map(Quantity.read, places))):
                continue
            is_remark = len(filled) == 1 and not re.match(r"[-+.,]?\d", filled[0])
            if is_remark or all(re.fullmatch(r"0[0.,]*", cell) for cell in places):  # 0 is a radio's empty memory
                others.append(row)
            elif any(row.cells[len(table.header) :]):
                raise table.error(row, "it has more cells than the header; write numbers with a decimal point")
            else:
                rows.append(row)
        if len(rows) > 1 and self._is_sum(rows[-1], rows[:-1]):
            others.append(rows.pop())
        if others:
            lines = ", ".join(str(row.line) for row in others[:8]) + "..." * (len(others) > 8)
            log.warning("%s: left out, with no frequency of a channel: line %s.", self._name, lines)
        return rows

    def _one_a_frequency(self, row: Row) -> Iterator[Row]:
        """RadioReference lists a site's frequencies to the end of its row, and marks control channels with c or a."""
        last = len(self._table.header) - 1
        while not self._table.header[last]:  # a spreadsheet pads the header to the longest row
            last -= 1
        if self._table.header[last].lower() == "frequencies" and any(row.cells[last:]):
            for cell in filter(None, row.cells[last:]):
                yield Row(row.line, [*row.cells[:last], re.sub(r"(?<=\d)[ca]$", "", cell)])
        else:
            yield row

    def _is_sum(self, row: Row, above: list[Row]) -> bool:
        """A last row called Total is a channel, unless it adds up the frequencies above it or holds none."""
        if not re.fullmatch(r"(?i)(grand )?(totals?|sum):?", next(filter(None, row.cells))):
            return False
        key = next(key for key in _PLACES if not is_blank(self._table.cell(row, key)))
        *parts, total = (Quantity.read(self._table.cell(each, key)) for each in [*above, row])
        sums = [sum(part[reading] for part in parts if part) for reading in (0, 1)]  # type: ignore[misc]
        return not total or any(math.isclose(found, value) for found in sums for value in total[:2])

    def _bare(self, keys: Sequence[str]) -> list[tuple[Row, str, Quantity]]:
        cells = ((row, key, self._table.quantity(row, key)) for row in self._rows for key in keys)
        return [(row, key, found) for row, key, found in cells if found and found.with_point and not found.unit]

    def _infer_units(self, width_hz: float | None) -> None:
        table = self._table
        if (bare := self._bare(_PLACES)) and not self._frequency_units:
            widths = (table.quantity(row, "width") for row in self._rows)
            stated_hz = [min(found[:2]) * UNITS_HZ[found.unit] for found in widths if found and found.unit]
            widest_hz = max(stated_hz, default=width_hz or 0.0)
            units = frequency_units([table.likeliest(found) for _, _, found in bare], widest_hz)
            if units == ["kHz"] and any(found.with_point >= 1000 for _, _, found in self._bare(["width"])):
                units = ["Hz", "kHz"]  # 198000 and 9000 are a long-wave station, or a television channel
            self._frequency_units = (self._only(units, *bare[0][:2]),)
        if (bare := self._bare(["width"])) and not self._width_unit:
            centers_hz = [max(self._frequency_hz(row, key) or 0 for key in _PLACES) for row in self._rows]
            units = width_units([table.likeliest(found) for _, _, found in bare], centers_hz)
            self._width_unit = self._only(units, *bare[0][:2])

    def _only(self, units: list[str], row: Row, key: str) -> str:
        title, cell = self._table.columns[key].title, self._table.cell(row, key)
        if len(units) != 1:
            doubt = f"its column could be in {' or '.join(units)}" if units else "none suits its whole column"
            example = f"{title} ({units[-1] if units else 'kHz' if key == 'width' else 'MHz'})"
            raise self._table.error(row, f"'{cell}' has no unit, and {doubt}; put it in the heading, like '{example}'")
        log.info("%s: the numbers under '%s' have no unit, and are read as %s.", self._name, title, units[0])
        return units[0]

    def _bare_unit(self, found: Quantity) -> str:
        units = self._frequency_units or ("Hz",)
        return units[-1] if self._table.likeliest(found) < _MOST_MHZ else units[0]

    def _frequency_hz(self, row: Row, key: str) -> float | None:
        if not (found := self._table.quantity(row, key)):
            return None
        unit = self._bare_unit(found)
        if not (found.unit or self._from_program):  # the unit was chosen to suit this reading of its mark
            return round(self._table.likeliest(found) * UNITS_HZ[unit], 3)
        return self._table.hertz(row, key, _USUAL_FREQUENCY_HZ, unit)

    def _entry(self, row: Row) -> Entry:
        table = self._table
        center_hz, low_hz, high_hz = (self._frequency_hz(row, key) for key in _PLACES)
        width_hz = table.hertz(row, "width", _USUAL_WIDTH_HZ, self._width_unit or "Hz")
        name, mode, note, watch_only = (table.cell(row, key) for key in ("name", "mode", "note", "watch_only"))
        if low_hz is not None and high_hz and high_hz != low_hz:
            if high_hz < low_hz:
                raise table.error(row, f"the range {format_range(low_hz, high_hz)} is reversed; put the low edge first")
            if center_hz and not low_hz <= center_hz <= high_hz:
                raise table.error(row, "its frequency lies outside its low and high edges; keep one or the other")
            center_hz, width_hz, mode = (low_hz + high_hz) / 2, high_hz - low_hz, ""
        elif "startf" in table.words or high_hz == low_hz:  # QtTinySA's markers have a start alone
            center_hz = center_hz or low_hz
        if not center_hz:
            raise table.error(row, "a channel needs a frequency, or a low and a high edge")
        if watch_only.lower() not in _YES | _NO:
            raise table.error(
                row, f"expected yes or no under '{table.columns['watch_only'].title}', not '{watch_only}'"
            )
        is_name = table.columns.get("note") == table.columns.get("name")
        return Entry(
            f"line {row.line}", name, center_hz, width_hz, mode, note * (not is_name), watch_only.lower() in _YES
        )

    def entries(self) -> list[Entry]:
        entries = [self._entry(row) for row in self._rows]
        if entries and self._bare(_PLACES) and self._from_program:
            extent = format_range(*(pick(entry.frequency_hz for entry in entries) for pick in (min, max)))
            used = {self._bare_unit(found) for _, _, found in self._bare(_PLACES)}
            units = " and ".join(sorted(used))
            log.info("%s: frequencies are read as %s, as its program writes them: %s.", self._name, units, extent)
        return entries


def write_csv_plan(bands: Iterable[Band], file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["name", "low_hz", "high_hz", "watch_only", "note"])
    for band in bands:
        edges = (f"{band.low_hz:.15g}", f"{band.high_hz:.15g}")
        writer.writerow([spreadsheet_text(band.name), *edges, "yes" * band.watch_only, spreadsheet_text(band.note)])
