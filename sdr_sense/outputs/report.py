"""The report: one HTML file that needs no network and no script."""

import numpy as np

from sdr_sense.files import try_writing, whole_file
from sdr_sense.outputs import charts, pages
from sdr_sense.outputs.base import Output, OutputOptions, output_path
from sdr_sense.outputs.spectra import FineSpectrum, Waterfall
from sdr_sense.outputs.timeline import RunTimeline, Timeline
from sdr_sense.sensing import Run, Status, Step
from sdr_sense.units import parse_zone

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


class HtmlReport(Output):
    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        self._path = output_path(target, options)
        self._run, self._options, self._zone = run, options, parse_zone(options.timezone)

    def open(self) -> None:
        try_writing(self._path)
        self._timeline = RunTimeline(self._run.bands, self._zone)
        self._waterfall = Waterfall(self._run.bands, rows=512, columns=900)

    def write(self, step: Step) -> None:
        self._timeline.write(step)
        self._waterfall.add(step.spectra)

    def close(self, status: Status) -> None:
        if self.abandoned:
            return
        spectrum = self._waterfall.snapshot(status)
        with whole_file(self._path) as file:
            file.write(render_report(status, self._timeline, spectrum, self._options.level_offset_db))
