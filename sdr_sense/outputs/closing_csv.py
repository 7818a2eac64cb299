"""A table that is written as CSV once, when the run ends."""

import csv
import io
from collections.abc import Iterable

from sdr_sense.outputs.base import Stream
from sdr_sense.sensing import Status
from sdr_sense.units import spreadsheet_text


class ClosingCsv(Stream):
    header: tuple[str, ...]

    def rows(self, status: Status) -> Iterable[Iterable[object]]:
        raise NotImplementedError

    def close(self, status: Status) -> None:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(self.header)
        writer.writerows(map(_cell, row) for row in self.rows(status))
        try:
            self.send(text.getvalue().encode(errors="replace"), wait_s=10)
        finally:
            super().close(status)


def _cell(value: object) -> str:
    if isinstance(value, bool) or value is None:
        return "yes" if value else ""
    return spreadsheet_text(value) if isinstance(value, str) else f"{value:.15g}"
