"""The live dashboard, with /status.json and /metrics beside it.

The loop only hands over a snapshot. Pages are made from it on the server's thread, and only while someone looks.
"""

import logging
import math
import time
from typing import NamedTuple

import orjson

from sdr_sense.errors import InputError
from sdr_sense.outputs import charts, metrics, pages
from sdr_sense.outputs.base import Output, OutputOptions
from sdr_sense.outputs.drawing import Chart
from sdr_sense.outputs.server import Page, Server
from sdr_sense.outputs.spectra import FineSpectrum, Waterfall
from sdr_sense.outputs.timeline import Picture, RunTimeline, Timeline
from sdr_sense.sensing import Run, Status, Step
from sdr_sense.units import parse_zone

log = logging.getLogger(__name__)

_ROWS = 16
_DAY_S = 86400
_YOUNG_S = 3600  # a shorter run is but a sliver of the day, so it is drawn on its own too
_HISTORY_EVERY_S = 120.0


class _Snapshot(NamedTuple):
    status: Status
    spectrum: FineSpectrum
    run: Picture
    taken_s: float  # on the monotonic clock


class Dashboard(Output):
    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        self._run, self._options, self._zone = run, options, parse_zone(options.timezone)
        self._server = Server(target)
        self.url = self._server.url
        self._day: Chart | None = None
        self._day_read_s = -math.inf

    def open(self) -> None:
        self._timeline = RunTimeline(self._run.bands)
        self._set_pace(0.5)
        self._serving = False

    def _serve(self) -> None:
        served = {
            "/": Page("text/html", lambda: self._render("dashboard.html")),
            "/live": Page("text/html", lambda: self._render("live.html")),
            "/dashboard.js": Page("text/javascript", lambda: pages.render("dashboard.js")),
            "/status.json": Page("application/json", self._summary, keep_s=0.2),
            "/metrics": Page(metrics.CONTENT_TYPE, lambda: metrics.render_metrics(self._latest.status)),
        }
        self._server.start(served, lambda: max(0.0, time.monotonic() - self._latest.taken_s - self._row_s))
        reach = "" if self._server.loopback else ", open to anyone who can reach this machine"
        log.info("The dashboard is at %s%s", self.url, reach)

    def _set_pace(self, row_s: float) -> None:
        self._row_s = row_s
        self._waterfall = Waterfall(self._run.bands, rows=60, columns=440, last_s=60 * row_s)

    def write(self, step: Step) -> None:
        # A sweeper in a pipe may report once a minute. That is not stale, and the waterfall should still fill.
        if step.looks and len(step.spectra) == 1 and step.looks[0].duration_s > 1.5 * self._row_s:
            self._set_pace(step.looks[0].duration_s)
        self._timeline.write(step)
        self._waterfall.add(step.spectra)

    def show(self, status: Status) -> None:
        spectrum, run = self._waterfall.snapshot(status), self._timeline.strip.picture()
        self._latest = _Snapshot(status, spectrum, run, time.monotonic())
        if not self._serving:
            self._serving = True
            self._serve()

    def close(self, status: Status) -> None:
        self._server.stop()

    def _summary(self) -> bytes:
        return orjson.dumps(self._latest.status.summary(), option=orjson.OPT_SERIALIZE_NUMPY)

    def _render(self, template: str) -> bytes:
        status, spectrum, run, _ = self._latest
        best = status.advice.best
        by_band = charts.BandCharts(status.bands, best)
        all_fit = len(status.bands) <= _ROWS
        drawn = [] if all_fit else [by_band.occupancy()]
        day = self._last_day(status, by_band)
        if len(run.sums) and (not day or status.t_s < _YOUNG_S):
            epoch_s = None if status.time_s is None else status.time_s - status.t_s
            drawn.append(by_band.over_time("This run", run.coarsened(3), epoch_s, self._zone))
        return pages.render(
            template,
            status=status,
            name=self._options.name or "Live",
            now=None if status.time_s is None else pages.clock(status.time_s, self._zone),
            # The order holds still while every band fits; otherwise the advised one heads the leaders.
            bands=status.bands if all_fit else sorted(pages.leaders(status, 10), key=lambda b: b.band != best),
            waterfall=charts.live_waterfall(spectrum, self._options.level_offset_db),
            charts=[*drawn, day] if day else drawn,
            level_offset_db=self._options.level_offset_db,
        )

    def _last_day(self, status: Status, by_band: charts.BandCharts) -> Chart | None:
        path, until_s = self._options.history, status.time_s
        if path is None or until_s is None:
            return None
        # Until the history holds something, it costs nothing to ask again.
        if self._day is None or time.monotonic() > self._day_read_s + _HISTORY_EVERY_S:
            from sdr_sense.outputs.history import read_timeline

            bucket_s = 900 if len(status.bands) <= 500 else 3600  # whole hours are far quicker to read
            try:
                buckets = read_timeline(path, self._run.names, until_s - _DAY_S, until_s, bucket_s)
            except InputError:
                return None  # the history's writer reports its own troubles
            self._day, self._day_read_s = None, time.monotonic()
            if buckets:
                timeline = Timeline.from_buckets(status.bands, buckets, bucket_s)
                day = timeline.strip.picture().between(until_s - _DAY_S - buckets[0][0], until_s - buckets[0][0])
                self._day = by_band.over_time("The last day", day, timeline.epoch_s, self._zone)
        return self._day
