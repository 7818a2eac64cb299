"""The table of bands by site, on the terminal and as CSV."""

import csv
import io
import math
from collections import Counter
from datetime import tzinfo

from rich.console import Console
from rich.text import Text

from sdr_sense.outputs.base import Output, OutputOptions, Stream
from sdr_sense.outputs.listing import GAP, Column, Listing, View, answer, print_view
from sdr_sense.outputs.table import FullTable
from sdr_sense.outputs.terminal import band_style, closing_bands, outages_view
from sdr_sense.sensing import BandStatus, Run, Status
from sdr_sense.sensing.ranking import NOT_SEEN, UNKNOWN
from sdr_sense.sensing.sites import SitesStatus, SiteStatus
from sdr_sense.sensing.wording import explanation, headline, percent, why_left_out
from sdr_sense.units import format_count, format_mhz, parse_zone, spreadsheet_text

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
            return "unknown" if row.looks else NOT_SEEN
        return share

    return [cell(own.get(band.band)) for band in bands]


def _table(status: SitesStatus, width: float, full: bool) -> Listing:
    bands = closing_bands(status, full)
    worst_sites = dict(zip(status.bands, status.worst_sites, strict=True))
    columns = [
        Column("band", [band.band for band in bands], "prose"),
        Column("MHz", [format_mhz((band.low_hz + band.high_hz) / 2) for band in bands]),
        Column("worst", [percent(None if band.left_out == UNKNOWN else _present(band)) for band in bands]),
        Column("worst site", [worst_sites[band] or "-" for band in bands], "prose"),
    ]
    if columns[0].cells == columns[1].cells:
        del columns[1]
    # If not all sites fit, those that are worst for the most bands do.
    decides, by_site = Counter(worst_sites[band] for band in bands), []
    used = sum(column.width + GAP for column in columns) - GAP
    for site in sorted(status.sites, key=lambda site: -decides[site.site]):
        name, was = (f"{site.site} (silent)", "was ") if site.silent else (site.site, "")
        column = Column(
            name, [why_left_out(cell) if isinstance(cell, str) else was + percent(cell) for cell in _cells(site, bands)]
        )
        used += column.width + GAP
        if used > width:
            break
        by_site.append(column)
    hidden = {"more band": len(status.bands) - len(bands), "more site": len(status.sites) - len(by_site)}
    missing = " and ".join(format_count(count, noun) for noun, count in hidden.items() if count)
    caption = f"... and {missing}. Add -F table to list them all." if missing else None
    columns += sorted(by_site, key=lambda column: column.heading)
    return Listing(columns, [band_style(status, band) for band in bands], caption)


def _view(status: Status, source: str, zone: tzinfo | None, width: float = math.inf, full: bool = False) -> View:
    assert isinstance(status, SitesStatus)
    view: View = []
    for site in status.sites:
        if site.outages:
            view += [Text(f"Outages at {site.site}"), *outages_view(site.outages, zone, full)]
    view.append(Text(f"Occupancy at {format_count(len(status.sites), 'site')}" + (f", {source}" if source else "")))
    if status.bands:
        view.append(_table(status, width, full))
    return [*view, Text(), *answer(headline(status), explanation(status))]


class SitesTerminal(Output):
    def __init__(self, console: Console, title: str, zone: tzinfo | None) -> None:
        self._console, self._title, self._zone = console, title, zone

    def close(self, status: Status) -> None:
        if not self.abandoned:
            print_view(self._console, _view(status, self._title, self._zone, self._console.width))


class SitesTable(FullTable):
    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        super().__init__(target, run, options)
        self._zone = parse_zone(options.timezone)

    def view(self, status: Status) -> View:
        return _view(status, "", self._zone, full=True)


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
