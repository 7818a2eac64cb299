"""The forms that a sweep log takes after a spreadsheet, and the way back to the tools' own."""

import csv
import re
from dataclasses import dataclass
from typing import Self

_NUMBER = r"\d[\d.,'’ \xa0\u202f]{0,24}?(?:[eE]\+?\d\d?)?"
_ROW = re.compile(
    rf"""(?:^|(?<=\r))(?P<margin>[,;\t|]{{0,8}})[ ]*
    (?P<date>"[^"\r\n]{{5,32}}"|"?[\w][\w ./-]{{4,31}})[ ]*(?P<separator>[,;\t|])[ ]*
    "?[ ]*(?P<time>\d\d?:\d\d[\d:.]{{0,13}}(?:,\d{{1,9}})??[ \u202f]?(?:[AaPp]\.?[Mm]\.?|Z)?)"?[ ]*(?P=separator)[ ]*
    (?P<a>"?)[ ]*(?P<low>-?{_NUMBER})(?P=a)[ ]*(?P=separator)[ ]*
    (?P<b>"?)[ ]*(?P<high>{_NUMBER})(?P=b)[ ]*(?P=separator)""",
    re.VERBOSE | re.MULTILINE,
)
_GROUPED = re.compile(r"\d{1,3}([.,'’ \xa0\u202f])\d{3}\1\d{3}")
_DECIMALS = re.compile(rb"\d(?:\.(\d*))?\s*$")


@dataclass(frozen=True)
class Form:
    """How a log is spelled, as its first row shows."""

    separator: str
    margin: int  # empty columns before the date
    grouping: str  # what stands between the thousands of a frequency, if anything
    float_hz: bool  # frequencies are written as soapy_power writes them

    @classmethod
    def of(cls, text: str) -> Self | None:
        """None if there is no row of a sweep in `text`."""
        if not (row := _ROW.search(text)):
            return None
        grouped = _GROUPED.match(row["high"])
        float_hz = not grouped and bool(re.fullmatch(r"\d+[.,](?!00)\d+", row["low"]))
        return cls(row["separator"], len(row["margin"]), grouped[1] if grouped else "", float_hz)

    def plain(self, text: bytes) -> bytes:
        """The same lines with commas between cells, decimal points and no quotes."""
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if self.separator != "," or self.margin or b'"' in text or not text.isascii():
            text = "\n".join(map(self._plain_line, text.decode(errors="replace").split("\n"))).encode()
        end = text.rfind(b"\n") + 1
        return text if end == len(text) else text[:end] + _unless_cut(text[end:]) + b"\n"

    def _plain_line(self, line: str) -> str:
        try:
            cells = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True), [])[self.margin :]
        except csv.Error:
            return "unreadable"
        if not any(cells[1:]):  # a spreadsheet that expects another separator keeps a whole row in one cell
            return "".join(cells[:1]).strip()
        cells[0] = cells[0].replace(",", " ")
        if self.grouping:
            cells[2:6] = (cell.replace(self.grouping, "") for cell in cells[2:6])
        line = "\0".join(cells).replace(",", ".").replace("\0", ",")
        return line.replace("−", "-").replace("\xa0", "").replace("\u202f", "")


def _unless_cut(line: bytes) -> bytes:
    """A last line with no newline may end in half a number, which shows in its having too few decimals."""
    decimals = [len(found[1] or b"") for cell in line.split(b",")[6:] if (found := _DECIMALS.search(cell))]
    ends_in_word = line.rstrip()[-3:].lower() in (b"nan", b"inf")
    whole = ends_in_word or (_DECIMALS.search(line[-40:]) and decimals and decimals[-1] >= min(decimals[:-1] or [1]))
    return line if whole or not line.strip(b", \t") else b"cut"
