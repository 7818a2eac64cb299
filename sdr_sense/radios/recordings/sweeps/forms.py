"""The forms that a sweep log takes, in other programs or after a spreadsheet, and the way to rtl_power's own."""

import re
from dataclasses import dataclass
from typing import Self

from sdr_sense.tables import SEPARATORS, split_cells, split_lines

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
_FFTW_SPECTRUM = re.compile(rb"# Acquisition start: (\S+)[ T](\S+).*\n(?:#.*\n)*+((?:\d.*\n)++)")
_FFTW_MARK = "# Acquisition start: "
_RF_EXPLORER_HEADER = re.compile(rf"^Sweep([{SEPARATORS}])Date\1Time\1Milliseconds\1(.*)", re.MULTILINE)


def past_last_line(text: bytes) -> int:
    newline = text.rfind(b"\n")
    return max(newline, text.rfind(b"\r", newline + 1)) + 1


class Form:
    """How a log is spelled."""

    tool = ""  # that wrote it, where the spelling shows that
    in_utc = False

    def plain(self, text: bytes) -> bytes:
        """As rtl_power's rows, with commas between cells, decimal points and no quotes."""
        raise NotImplementedError

    def past_last_row(self, text: bytes) -> int:
        """Where the text that makes whole rows ends."""
        return past_last_line(text)


class Spectra(Form):
    """rtl_power_fftw's text. A hop is some comments, a line of hertz and level for each bin, and an empty line."""

    tool, in_utc = "rtl_power_fftw", True

    def plain(self, text: bytes) -> bytes:
        rows = []
        for date, time, lines in _FFTW_SPECTRUM.findall(text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")):
            cells, bins = lines.split(), lines.count(b"\n")
            try:
                low_hz, last_hz = float(cells[0]), float(cells[2 * bins - 2])
                step_hz = (last_hz - low_hz) / (bins - 1)
            except (ValueError, IndexError, ZeroDivisionError):
                step_hz = 0.0
            if step_hz > 0 and len(cells) == 2 * bins:
                lead = b"%b,%b,%.3f,%.3f,%.6f,0," % (date, time, low_hz, last_hz + step_hz, step_hz)
                rows.append(lead + b",".join(cells[1::2]) + b"\n")
        return b"".join(rows) + b"unreadable\n" * (text.count(_FFTW_MARK.encode()) - len(rows))

    def past_last_row(self, text: bytes) -> int:
        empty_line = max(text.rfind(b"\n\n"), text.rfind(b"\n\r\n")) + 1
        return max(empty_line, text.rfind(_FFTW_MARK.encode()))


@dataclass(frozen=True)
class RfExplorerRows(Form):
    """RF Explorer's cumulative CSV: a header of megahertz, then a row for each sweep."""

    tool = "RF Explorer"
    separator: str
    hop: str  # the cells from low to samples

    @classmethod
    def of(cls, text: str) -> Self | None:
        if not (header := _RF_EXPLORER_HEADER.search(text)):
            return None
        try:
            bins_hz = [1e6 * float(cell.replace(",", ".")) for cell in split_cells(header[2], header[1]) if cell]
            step_hz = (bins_hz[-1] - bins_hz[0]) / (len(bins_hz) - 1)
        except (ValueError, IndexError, ZeroDivisionError):
            return None
        return cls(header[1], f"{bins_hz[0]:.0f},{bins_hz[-1] + step_hz:.0f},{step_hz:.6f},0")

    def plain(self, text: bytes) -> bytes:
        rows = []
        for line in split_lines(text.decode()):
            number, *cells = [cell.replace(",", ".") for cell in split_cells(line, self.separator)] or [""]
            if number.isdigit() and len(cells) > 3:
                rows.append(",".join([cells[0], cells[1] + cells[2].removeprefix("0"), self.hop, *cells[3:]]) + "\n")
        return "".join(rows).encode()


@dataclass(frozen=True)
class SweepRows(Form):
    """The rows of rtl_power, hackrf_sweep and soapy_power, spelled as the first one is."""

    separator: str
    margin: int  # empty columns before the date
    grouping: str  # what stands between the thousands of a frequency, if anything
    float_hz: bool  # frequencies are written as soapy_power writes them

    @classmethod
    def of(cls, text: str) -> Self | None:
        if not (row := _ROW.search(text)):
            return None
        grouped = _GROUPED.match(row["high"])
        float_hz = not grouped and bool(re.fullmatch(r"\d+[.,](?!00)\d+", row["low"]))
        return cls(row["separator"], len(row["margin"]), grouped[1] if grouped else "", float_hz)

    @property
    def tool(self) -> str:  # type: ignore[override]
        return "soapy_power" * self.float_hz

    @property
    def in_utc(self) -> bool:  # type: ignore[override]
        return self.float_hz

    def plain(self, text: bytes) -> bytes:
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if self.separator != "," or self.margin or b'"' in text or not text.isascii():
            text = "\n".join(map(self._plain_line, text.decode(errors="replace").split("\n"))).encode()
        end = text.rfind(b"\n") + 1
        return text if end == len(text) else text[:end] + _unless_cut(text[end:]) + b"\n"

    def _plain_line(self, line: str) -> str:
        if not (cells := split_cells(line, self.separator)):
            return "unreadable" * bool(line)
        cells = cells[self.margin :]
        if not any(cells[1:]):  # a spreadsheet that expects another separator keeps a whole row in one cell
            return "".join(cells[:1]).strip()
        cells[0] = cells[0].replace(",", " ")
        if self.grouping:
            cells[2:6] = (cell.replace(self.grouping, "") for cell in cells[2:6])
        line = "\0".join(cells).replace(",", ".").replace("\0", ",")
        return line.replace("−", "-").replace("\xa0", "").replace("\u202f", "")


def form_of(text: str) -> Form | None:
    """None if `text` is not the start of a log."""
    return Spectra() if _FFTW_MARK in text else RfExplorerRows.of(text) or SweepRows.of(text)


def _unless_cut(line: bytes) -> bytes:
    """A last line with no newline may end in half a number, which shows in its having too few decimals."""
    decimals = [len(found[1] or b"") for cell in line.split(b",")[6:] if (found := _DECIMALS.search(cell))]
    ends_in_word = line.rstrip()[-3:].lower() in (b"nan", b"inf")
    whole = ends_in_word or (_DECIMALS.search(line[-40:]) and decimals and decimals[-1] >= min(decimals[:-1] or [1]))
    return line if whole or not line.strip(b", \t") else b"cut"
