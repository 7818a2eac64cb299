"""Gathers what the page shows of a run, in memory that does not grow with it."""

import threading
from collections import defaultdict, deque
from dataclasses import replace

import numpy as np

from sdr_sense.detection import Cause
from sdr_sense.history.cautions import Unknowns
from sdr_sense.notices import Notices
from sdr_sense.outputs.base import OutputOptions
from sdr_sense.outputs.web.events import Happening
from sdr_sense.outputs.web.occupancy import WATCHED, Occupancy
from sdr_sense.outputs.web.period import Levels, Period
from sdr_sense.outputs.web.strip import Rows
from sdr_sense.outputs.web.view import Context, ranks_bands
from sdr_sense.outputs.web.waterfall import Waterfall
from sdr_sense.sensing import Run, Status, Step
from sdr_sense.sensing.records import Event
from sdr_sense.units import format_hz, parse_zone

_LIVE_SIZE, _LIVE_ROW_S = (240, 1024), 0.5  # rows and columns of the waterfall
_SAVED_SIZE = (512, 2048)
_MOST_EVENTS = 2000
_MOST_TRANSMISSIONS, _MOST_SIGNALS = 100, 500  # the latest of each signal
_GAP_LOOKS, _GAP_S = 5, 2.0  # a pause longer than both of these is drawn as a gap
_REVISITS = 3  # to a row of occupancy, where the radio takes the bands in turn


class Recorder:
    """The loop's thread writes, and any other may read."""

    def __init__(self, run: Run, options: OutputOptions, live: bool) -> None:
        self._run, self._options, self._live = run, options, live
        self.zone = parse_zone(options.timezone)
        self.notices = Notices()
        self._lock = threading.Lock()
        self._row_s = _LIVE_ROW_S
        self._waterfall: Waterfall | None = None
        self._occupancy = Occupancy(len(run.bands), self.zone, 2**-12)
        self._events: deque[Event] = deque(maxlen=_MOST_EVENTS)
        self._transmissions: dict[int, deque] = defaultdict(lambda: deque(maxlen=_MOST_TRANSMISSIONS))
        self._unknowns = Unknowns(len(run.bands))
        self._looks_s: deque[float] = deque(maxlen=256)  # when the latest began

    @property
    def pace_s(self) -> float:
        """How long the source may take to bring news."""
        return self._row_s

    def write(self, step: Step) -> None:
        with self._lock:
            for looks in step.looks:
                self._looks_s.extend(looks.t_s[-64:].tolist())
                self._unknowns.count(looks)
            if step.weighted:
                self._occupancy.count(step.weighted)
            if spectra := [spectrum for spectrum in step.spectra if spectrum.power.size]:
                self._waterfall_for(step).add(spectra)
            for event in step.events:
                self._keep(event)

    def _waterfall_for(self, step: Step) -> Waterfall:
        look_s = min((looks.duration_s for looks in step.looks), default=0.0) if len(step.spectra) == 1 else 0.0
        # A sweeper in a pipe may report once a minute. That is not stale, and the waterfall should still fill.
        if self._live and look_s > 1.5 * self._row_s:
            self._row_s, self._waterfall = look_s, None
        if self._waterfall is None:
            size, row_s = (_LIVE_SIZE, self._row_s) if self._live else (_SAVED_SIZE, None)
            self._waterfall = Waterfall(self._run.bands, *size, row_s)
        self._waterfall.look_s = look_s or self._waterfall.look_s
        return self._waterfall

    def _keep(self, event: Event) -> None:
        details: dict = event.details
        if event.event != "transmission":
            self._events.append(event)
        elif details["signal"] in self._transmissions or len(self._transmissions) < _MOST_SIGNALS:
            heard = round(event.t_s, 4), round(details["duration_s"], 4), round(details["snr_db"], 1)
            self._transmissions[details["signal"]].append(heard)

    def _bridged(self, rows: Rows) -> Rows:
        gaps_s = np.diff(np.unique(self._looks_s))
        return rows.bridged(max(_GAP_S, _GAP_LOOKS * float(np.median(gaps_s)) if len(gaps_s) else 0.0))

    def levels(self, status: Status, last_rows: int = 0) -> Levels | None:
        with self._lock:
            if not (waterfall := self._waterfall):
                return None
            rows, mean_db = self._bridged(waterfall.peaks_db(last_rows)), waterfall.mean_db()
        unit, offset_db = level_unit(status, self._options.level_offset_db), self._options.level_offset_db or 0
        rows = rows._replace(values=rows.values + offset_db)
        unit = f"{unit} in {format_hz(round(waterfall.bin_hz))}"
        return Levels(waterfall.columns, rows, mean_db + offset_db, unit, "The strongest level")

    def period(self, status: Status, with_levels: bool = True) -> Period:
        epoch_s = None if status.time_s is None else status.time_s - status.t_s
        period = Period("This run", epoch_s, 0.0, status.t_s, self.zone)
        with self._lock:
            period.transmissions = {signal: list(heard) for signal, heard in self._transmissions.items()}
            rows, by_hour = self._bridged(self._occupancy.strip.rows()), self._occupancy.by_hour.copy()
        if len(rows.start_s) and ranks_bands(status):
            period.occupancy, period.by_hour = _with_revisits(rows), by_hour
        return replace(period, levels=self.levels(status) if with_levels else None)

    def context(self, status: Status, state: str) -> Context:
        epoch_s = 0.0 if status.time_s is None else status.time_s - status.t_s
        with self._lock:
            events = [Happening(epoch_s + e.t_s, epoch_s, e.event, e.details, e.message) for e in self._events]
            latest = self._unknowns.causes.tolist()
        causes = {band.name: Cause(cause) for band, cause in zip(self._run.bands, latest, strict=True) if cause}
        events = _with_present_alarms(events, status)
        span_s = epoch_s, epoch_s + status.t_s
        return Context(state, self._options, self.zone, span_s, events, self.notices.kept, causes)


def _with_present_alarms(events: list[Happening], status: Status) -> list[Happening]:
    """An open alarm may have spread since its event."""
    present = {alarm.number: alarm.as_dict() for alarm in status.alarms}
    return [
        e._replace(details=present.get(e.details["alarm"], e.details))
        if e.event == "alarm" and "site" not in e.details
        else e
        for e in events
    ]


def level_unit(status: Status, offset_db: float | None) -> str:
    """A sweep log has no samples, and so no full scale: its levels are its tool's own."""
    if offset_db is not None:
        return "dBm"
    return "dBFS" if all("sample_rate_hz" in radio.settings for radio in status.radios) else "dB"


def _with_revisits(rows: Rows) -> Rows:
    """Join rows until each holds several visits to the usual band, since one visit is all or nothing."""
    count = len(rows.start_s)
    wait = count / max(float(np.median((rows.values[:, WATCHED] > 0).sum(axis=0))), 1)  # in rows
    return rows.summed(max(1, min(round(_REVISITS * wait), count // 12))) if wait > 1.3 else rows
