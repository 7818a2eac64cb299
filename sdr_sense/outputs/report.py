"""The report: one HTML file that needs no network and no script."""

import numpy as np

from sdr_sense.outputs import charts, pages
from sdr_sense.outputs.spectra import FineSpectrum
from sdr_sense.outputs.timeline import Timeline
from sdr_sense.outputs.web.report import HtmlReport
from sdr_sense.sensing import Status

__all__ = ["HtmlReport", "render_report"]

_FIRST_ROWS = 12
_MOST_ROWS = 1000


def render_report(
    status: Status, timeline: Timeline, spectrum: FineSpectrum | None = None, level_offset_db: float | None = None
) -> bytes:
    """The whole page. A history has no fine spectrum, so its report has neither spectrum nor waterfall."""
    best, zone, epoch_s = status.advice.best, timeline.zone, timeline.epoch_s
    by_band, rows = charts.BandCharts(status.bands, best), timeline.strip.picture()
    hourly = np.count_nonzero(timeline.by_hour.sum(axis=(1, 2))) > 1 and rows.end_s - rows.start_s > 1800
    drawn, busiest = [], {}
    if spectrum and (spectrum.peak > 0).any():
        drawn.append(charts.spectrum(spectrum, status.band(best) if best else None, level_offset_db))
        drawn.append(charts.waterfall(spectrum, epoch_s, zone, level_offset_db))
        drawn += [charts.level_change(spectrum, epoch_s, zone)] if hourly else []
    drawn.append(by_band.occupancy())
    if len(rows.sums):
        drawn.append(by_band.over_time("Occupancy over time", rows.coarsened(3), epoch_s, zone))
    if hourly:
        drawn += by_band.by_hour(timeline.by_hour)
        busiest = charts.busiest_hours(status.bands, timeline.by_hour)
    first = pages.leaders(status, _FIRST_ROWS if len(status.bands) > 2 * _FIRST_ROWS else 2 * _FIRST_ROWS)
    return pages.render(
        "report.html",
        status=status,
        ended=None if status.time_s is None else pages.clock(status.time_s, zone),
        first=first,
        rest=[band for band in status.ranked()[:_MOST_ROWS] if band not in first],
        charts=[*drawn, by_band.looks()],
        hourly=hourly,
        busiest=busiest,
        level_offset_db=level_offset_db,
    )
