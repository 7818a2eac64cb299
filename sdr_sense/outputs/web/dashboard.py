"""The dashboard: the page served live, with /status.json and /metrics beside it.

The loop only records, and hands over a snapshot. What viewers get is made on the server's thread, once for all of them,
and only while someone looks.
"""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sdr_sense.outputs import metrics
from sdr_sense.outputs.base import Output, OutputOptions
from sdr_sense.outputs.web import document
from sdr_sense.outputs.web.past import Past, read_resumed
from sdr_sense.outputs.web.period import Json
from sdr_sense.outputs.web.recorder import Recorder
from sdr_sense.outputs.web.server import Page, Server
from sdr_sense.outputs.web.view import FINISHED, LIVE, View
from sdr_sense.sensing import Run, Status, Step

log = logging.getLogger(__name__)

_RECENT_ROWS = 8  # of the waterfall, in each update; a viewer that has missed more asks for all of it
_PAST_S, _PAST_EVERY_S = 7 * 86400, 120.0  # how much of a history is drawn, and how often it is read


def _json_page(make: Callable[[], object], **options: Any) -> Page:
    return Page("application/json", lambda: document.to_json(make()), **options)


class Dashboard(Output):
    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        self._run, self._options, self._recorder = run, options, Recorder(run, options, live=True)
        self._library = document.library().encode()
        self._server = Server(target)
        self.url = self._server.url
        self._id = time.time()  # by which an open page notices that the program has been started again
        self._state, self._serving = LIVE, False
        self._best: str | None = None
        self._naming_the_best: list[Page] = []
        self._past: Past | None = None
        self._by_hour: np.ndarray | None = None
        self._recorder.notices.listen()

    def write(self, step: Step) -> None:
        self._recorder.write(step)

    def show(self, status: Status) -> None:
        self._status, self._shown_s = status, time.monotonic()
        if not self._serving:
            self._serving = True
            self._serve()
        # A costly page is kept for seconds, but never with a band that is no longer the advice.
        if status.advice.best != self._best:
            self._best = status.advice.best
            for page in self._naming_the_best:
                page.outdated = True

    def close(self, status: Status) -> None:
        self._recorder.notices.close()
        if self._serving:
            self._status, self._state = status, FINISHED
            self._server.stop()

    def _serve(self) -> None:
        served = {
            "/": Page("text/html", lambda: document.render(self._view(), {"run": self._id}, served=True)),
            f"/{document.LIBRARY_PATH}": Page("text/javascript", lambda: self._library, keep_s=math.inf),
            "/live": _json_page(self._update),
            "/live/levels": _json_page(self._levels),
            "/live/run": _json_page(lambda: self._period(with_levels=False), keep_s=2.0),
            "/live/past": _json_page(self._read_past, keep_s=_PAST_EVERY_S, slow=True),
            "/live/end": _json_page(lambda: self._update() | {"period": self._period(with_levels=True)}, at_end=True),
            "/status.json": _json_page(lambda: self._status.summary(), keep_s=0.2),
            "/metrics": Page(metrics.CONTENT_TYPE, lambda: metrics.render_metrics(self._status)),
        }
        self._naming_the_best = [served[path] for path in ("/", "/live", "/status.json", "/metrics")]
        self._server.start(served, lambda: max(0.0, time.monotonic() - self._shown_s - self._recorder.pace_s))
        reach = "" if self._server.loopback else ", open to anyone who can reach this machine"
        log.info("The dashboard is at %s%s", self.url, reach)

    def _view(self) -> View:
        status = self._status
        context = replace(self._recorder.context(status, self._state), by_hour=self._by_hour)
        return View(status, self._past.before(context) if self._past else context)

    def _update(self) -> Json:
        view = self._view()
        levels = self._recorder.levels(view.status, _RECENT_ROWS)
        news = {"run": self._id, "t_s": view.status.t_s, "parts": document.parts(view)}
        return document.view_json(view) | news | {"recent": levels and levels.rows_json()}

    def _levels(self) -> Json | None:
        levels = self._recorder.levels(self._status)
        return levels.as_json() if levels else None

    def _period(self, with_levels: bool) -> Json:
        status = self._status
        period = self._recorder.period(status, with_levels)
        self._by_hour = period.hours
        return period.as_json(status.bands)

    def _read_past(self) -> Json | None:
        status = self._status
        self._past = past = read_resumed(self._run.bands, status, self._options, _PAST_S)
        return past.period.as_json(status.bands) if past else None
