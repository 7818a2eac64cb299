"""The table of bands by site, on the terminal and as CSV."""

import csv
import io
from collections import Counter
from datetime import tzinfo

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sdr_sense.outputs.base import Output, Stream
from sdr_sense.outputs.terminal import print_outages
from sdr_sense.sensing import BandStatus, Status
from sdr_sense.sensing.ranking import UNKNOWN
from sdr_sense.sensing.sites import SitesStatus, SiteStatus
from sdr_sense.sensing.wording import explanation, headline, percent
from sdr_sense.units import format_mhz, spreadsheet_text

_ROWS = 30
_FIELDS = BandStatus._fields[: BandStatus._fields.index("verdict")]


def _present(band: BandStatus) -> float | None:
    return band.occupancy if band.changed_s is None else band.occupancy_since


def _cells(site: SiteStatus, bands: list[BandStatus]) -> list[float | str]:
    """Each band's occupancy when the site was last heard, or why there is none."""
    own = {row.band: row for row in site.bands}

    def cell(row: BandStatus | None) -> float | str:
        if row is None:
            return "not sensed" if own else "silent"
        if row.left_out == UNKNOWN or (share := _present(row)) is None:
            return "unknown" if row.looks else "not seen"
        return share

    return [cell(own.get(band.band)) for band in bands]


def _table(status: SitesStatus, width: int) -> Table:
    bands = [band for band in status.ranked() if band.rank <= _ROWS or band.band in status.own]
    worst_sites = dict(zip(status.bands, status.worst_sites, strict=True))
    columns = [
        ["band", *(band.band for band in bands)],
        ["MHz", *(format_mhz((band.low_hz + band.high_hz) / 2) for band in bands)],
        ["worst", *(percent(None if band.left_out == UNKNOWN else _present(band)) for band in bands)],
        ["at", *(worst_sites[band] or "-" for band in bands)],
    ]
    if columns[0][1:] == columns[1][1:]:
        del columns[1]
    # If not all sites fit, those that are worst for the most bands do.
    decides, by_site = Counter(worst_sites[band] for band in bands), []
    width -= sum(max(map(cell_len, column)) + 2 for column in columns)
    for site in sorted(status.sites, key=lambda site: -decides[site.site]):
        name, was = (f"{site.site} (silent)", "was ") if site.silent else (site.site, "")
        column = [name, *(cell if isinstance(cell, str) else was + percent(cell) for cell in _cells(site, bands))]
        if (width := width - max(map(cell_len, column)) - 2) < -2:
            break
        by_site.append(column)
    hidden = {"bands": len(status.bands) - len(bands), "sites": len(status.sites) - len(by_site)}
    more = " and ".join(
        f"{count:,} more {kind[: -1 if count == 1 else None]}" for kind, count in hidden.items() if count
    )
    caption = f"and {more}; -F csv lists them all" if more else None
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False, caption=caption)
    for number, (name, *_) in enumerate(shown := columns + sorted(by_site)):
        table.add_column(Text(name), justify="left" if number in (0, len(columns) - 1) else "right")
    for row, band in enumerate(bands, 1):
        style = "bold" if band.band == status.advice.best else "dim" if band.left_out else ""
        table.add_row(*(Text(column[row]) for column in shown), style=style)
    return table


class SitesTerminal(Output):
    def __init__(self, console: Console, title: str, zone: tzinfo | None) -> None:
        self._console, self._title, self._zone = console, title, zone

    def close(self, status: Status) -> None:
        assert isinstance(status, SitesStatus)
        if self.abandoned:
            return
        for site in status.sites:
            if site.outages:
                self._console.print(Text(f"Outages at {site.site}"), soft_wrap=True)
                print_outages(self._console, site.outages, self._zone)
        count = len(status.sites)
        title = f"Occupancy at {count:,} site{'s' * (count != 1)}, {self._title}"
        self._console.print(Text(title), soft_wrap=True)
        if status.bands:
            self._console.print(_table(status, self._console.width))
        self._console.print(
            "", Text(headline(status), "bold"), *map(Text, explanation(status)), sep="\n", soft_wrap=True
        )


class SitesCsv(Stream):
    """A row for each band: the figures of its worst site, that site's name, and a column for each site."""

    def close(self, status: Status) -> None:
        assert isinstance(status, SitesStatus)
        bands = list(status.bands)
        by_site = [["silent"] * len(bands) if site.silent else _cells(site, bands) for site in status.sites]
        header = [*_FIELDS, "site", *(f"occupancy at {site.site}" for site in status.sites)]
        rows = (
            [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in (*band[: len(_FIELDS)], *more)]
            for band, *more in zip(status.bands, status.worst_sites, *by_site, strict=True)
        )
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows([header, *rows])
        try:
            self.send(text.getvalue().encode(errors="replace"), wait_s=10)
        finally:
            super().close(status)
