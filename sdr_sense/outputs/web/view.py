"""A status in words: the answer, the notices, the tables and the settings."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sdr_sense.detection import CAUSES, Cause
from sdr_sense.history.reader import StoredSignal
from sdr_sense.outputs import assignment_wording, signals
from sdr_sense.outputs.base import OutputOptions
from sdr_sense.outputs.web import tables
from sdr_sense.outputs.web.events import Happening, Mark, marks
from sdr_sense.outputs.web.occupancy import busiest_hours
from sdr_sense.outputs.web.period import Json
from sdr_sense.outputs.web.text import between, clock, isolator
from sdr_sense.sensing import Status, wording
from sdr_sense.sensing.assigner import AssignStatus
from sdr_sense.sensing.scan import ScanStatus, Signal
from sdr_sense.sensing.sites import SitesStatus
from sdr_sense.units import (
    format_count,
    format_db,
    format_hz,
    format_number,
    format_range,
    format_sample_rate,
    format_seconds,
)

LIVE, FINISHED, SAVED = "Live", "Finished", "Report"

_KINDS = {"signals": ScanStatus, "assigned": AssignStatus, "sites": SitesStatus, "bands": Status}
_MOST_MARKS = {LIVE: 100, FINISHED: 2000, SAVED: 2000}
_UNITS: dict[str, Callable[[float], str]] = {"hz": format_hz, "s": format_seconds, "db": format_db}
_HIDDEN = {"receiver"}  # the checksum by which a calibration knows a simulated radio
_LABELS = {"pfa": "False-alarm rate", "link_snr": "Link SNR", "ppm": "Tuning error, ppm", "dwell": "Length of a look"}


def ranks_bands(status: Status) -> bool:
    """The bands of `scan` and `assign` are only the pieces in which they sense."""
    return not isinstance(status, ScanStatus | AssignStatus)


@dataclass(frozen=True)
class Context:
    """What the page knows besides the status."""

    state: str  # LIVE, FINISHED or SAVED
    options: OutputOptions
    zone: tzinfo | None
    span_s: tuple[float, float]  # that the figures cover, on the clock of the events
    events: Sequence[Happening] = ()
    warnings: Sequence[str] = ()
    unknown_causes: Mapping[str, Cause] = field(default_factory=dict)  # by band, the latest
    by_hour: np.ndarray | None = None
    last_alarms: Sequence[str] = ()  # of a history: those that were still on at its end
    resumed: bool = False  # the figures include earlier runs
    stored_signals: Sequence[StoredSignal] = ()  # of a history: what its scans heard


class Answer(NamedTuple):
    lead: str
    title: str
    sentences: list[str]
    certainty: str = ""
    tone: str = "open"  # or "sure", or "old"


class View:
    def __init__(self, status: Status, context: Context) -> None:
        self.status, self.context = status, context
        self._marks = marks(context.events)
        # With no radio left, the figures are only the last ones.
        self._blind = bool(status.radios) and not any(r.healthy for r in status.radios)
        self._only_stored_signals = bool(context.stored_signals) and not status.bands
        sites = status.sites if isinstance(status, SitesStatus) else ()
        self.isolate = isolator([*(band.band for band in status.bands), *(site.site for site in sites)])

    @property
    def kind(self) -> str:
        if self._only_stored_signals:
            return "signals"
        return next(kind for kind, status_type in _KINDS.items() if isinstance(self.status, status_type))

    @property
    def state(self) -> str:
        return "Radio lost" if self._blind and self.context.state == LIVE else self.context.state

    def _when(self, time_s: float) -> str:
        return (
            f"{format_seconds(time_s, digits=5)} in" if self.status.time_s is None else clock(time_s, self.context.zone)
        )

    @property
    def source(self) -> list[str]:
        plan = self.status.settings.get("plan")
        parts = [self.context.options.name, *(radio.radio for radio in self.status.radios), plan and f"plan {plan}"]
        return [part for part in parts if part]

    @property
    def span(self) -> str:
        """The period that the figures cover, and how much of it was sensed."""
        status, (since_s, until_s) = self.status, self.context.span_s
        if isinstance(status, SitesStatus):
            zone = self.context.zone
            return clock(until_s, zone) if status.since_s is None else between(status.since_s, until_s, zone)
        if self._only_stored_signals:
            return between(since_s, until_s, self.context.zone)
        sensed_s = status.t_s if status.totals is None else float(status.totals.watched_s.max())
        times = "No time of day is known" if status.time_s is None else between(since_s, until_s, self.context.zone)
        return f"{times} · sensed for {format_seconds(sensed_s)}" + ", with earlier runs" * self.context.resumed

    def _lost_at(self, radio: str | None = None) -> str:
        losses = [e for e in self.context.events if e.event == "radio_lost" and radio in (None, e.details["radio"])]
        return f" at {self._when(losses[-1].time_s)}" if losses else ""

    @cached_property
    def answer(self) -> Answer:
        if self._only_stored_signals:
            heard = self.context.stored_signals
            return Answer("Scans have heard", format_count(len(heard), "signal"), _strongest(heard))
        if isinstance(status := self.status, AssignStatus):
            result = status.assignment
            answer = Answer("", assignment_wording.headline(status), assignment_wording.explanation(status))
            answer = _with_certainty(answer, result.sure and result.complete) if result.assigned else answer
        else:
            answer = _signals_found(status) if isinstance(status, ScanStatus) else self._advice()
        if self._blind:
            return answer._replace(tone="old", certainty=f"Out of date: the radio was lost{self._lost_at()}")
        return answer

    def _advice(self) -> Answer:
        status = self.status
        if self._blind or self.context.state != LIVE:  # there is no "now" to speak of
            status = replace(status, bands=tuple(band._replace(age_s=None) for band in status.bands))
        sentences = [line for line in wording.explanation(status) if line not in self.alarms]
        if status.advice.best is None:
            return Answer("", wording.headline(status), sentences)
        lead, _, title = wording.headline(status).partition(": ")
        return _with_certainty(Answer(lead, title, sentences), status.advice.sure)

    @property
    def last_change(self) -> str:
        changes = [mark for mark in self._marks if mark.kind == "advice" and not mark.site]
        # A stretch of a history is ranked afresh, and its best band may not be the one that the run advised.
        if not changes or changes[-1].band != self.status.advice.best:
            return ""
        return f"{self._when(changes[-1].start_s)}. {changes[-1].text}"

    @property
    def own_bands(self) -> list[tuple[str, str]]:
        """The title of each of the user's own bands, and how it is doing."""
        own = map(self.status.band, self.status.own)
        return [(wording.title(band), _doing(band.occupancy, band.occupancy_since, band.changed_s)) for band in own]

    @cached_property
    def alarms(self) -> list[str]:
        """What is wrong now, or was at the end."""
        status, live = self.status, self.context.state == LIVE
        remedy = " It is being reopened; check the cable and the power." * live
        lost = [radio.radio for radio in status.radios if not radio.healthy]
        lines = [f"{radio} was lost{self._lost_at(radio)}.{remedy}" for radio in lost]
        return lines + wording.alarm_lines(status) + list(self.context.last_alarms)

    @property
    def warnings(self) -> list[str]:
        return [*self.context.warnings, *self._unknown(), *wording.dropped_lines(self.status)]

    def _unknown(self) -> list[str]:
        names = defaultdict(list)
        for band in filter(tables.is_often_unknown, self.status.bands):
            if cause := self.context.unknown_causes.get(band.band):
                names[CAUSES[cause][1]].append(band.band)
        where = {
            why: wording.listed(bands) if self.kind == "bands" else "part of the range" for why, bands in names.items()
        }
        return [f"Some looks at {bands} gave no verdict, because {why}." for why, bands in where.items()]

    @cached_property
    def tables(self) -> list[Json]:
        status, context = self.status, self.context
        live = context.state != SAVED
        if self._only_stored_signals:
            made = []
        elif isinstance(status, ScanStatus):
            epoch_s = 0.0 if status.time_s is None else status.time_s - status.t_s
            made = [tables.signals(status.signals, context.state == LIVE, lambda t_s: self._when(epoch_s + t_s))]
        elif isinstance(status, AssignStatus):
            made = [tables.assigned(status)]
        else:
            hours = {} if context.by_hour is None else busiest_hours(context.by_hour)
            if self._blind:
                status = replace(status, bands=tuple(band._replace(verdict=None) for band in status.bands))
            if context.state != LIVE:
                status = replace(status, advice=status.advice._replace(free_now=None))
            made = [tables.bands(status, live, {status.bands[band].band: hour for band, hour in hours.items()})]
            made += tables.sites(status, self._reported) if isinstance(status, SitesStatus) else []
        if context.stored_signals:
            made.append(tables.stored_signals(context.stored_signals, self._when))
        return [*made, tables.events(self._latest_marks(), len(self._marks), self._when)]

    def _reported(self, age_s: float) -> str:
        """On a page that no longer changes, "ago" would not stay true."""
        if self.context.state == LIVE or self.status.time_s is None:
            return f"{format_seconds(age_s)} ago"
        return self._when(self.status.time_s - age_s)

    def _latest_marks(self) -> list[Mark]:
        return [mark._replace(text=self.isolate(mark.text)) for mark in self._marks[-_MOST_MARKS[self.context.state] :]]

    @property
    def settings(self) -> list[tuple[str, str, list[tuple[str, str]]]]:
        """For each radio, and then for the sensing: a title, its health, and labelled values."""
        if self._only_stored_signals:
            return []
        status = self.status
        groups = [
            (
                radio.radio,
                "working" if radio.healthy else "lost",
                _labelled({**radio.settings, "times_lost": radio.losses, "failed_captures": radio.failed_captures}),
            )
            for radio in status.radios
        ]
        general = {
            "goal": status.goal if ranks_bands(status) else None,
            "level_offset_db": self.context.options.level_offset_db,
            "each_band_has_had": wording.looks_each(status) if ranks_bands(status) else None,
        }
        return [*groups, ("Sensing", "", _labelled({**general, **status.settings}))]


def _strongest(heard: Sequence[Signal | StoredSignal]) -> list[str]:
    if not heard:
        return []
    strongest = max(heard, key=lambda signal: signal.snr_db)
    return [f"The strongest is at {format_hz(strongest.center_hz)}, {strongest.snr_db:z.0f} dB over the noise."]


def _signals_found(status: ScanStatus) -> Answer:
    count, sentences = len(status.signals), []
    if new := [format_hz(signal.center_hz) for signal in status.signals if signal.new]:
        sentences.append(f"New to this site: {wording.listed(new)}.")
    extent = format_range(status.ranges_hz[0][0], status.ranges_hz[-1][1])
    title = format_count(count, "signal") if count else "No signal"
    return Answer(f"Heard in {extent}", title, sentences + _strongest(status.signals) + signals.explanation(status))


def _with_certainty(answer: Answer, sure: bool) -> Answer:
    return answer._replace(certainty="Sure" if sure else "Not sure yet", tone="sure" if sure else "open")


def _doing(occupancy: float | None, lately: float | None, changed_s: float | None) -> str:
    if lately is not None and changed_s is not None:
        return f"Busy {wording.percent(lately)} of the last {format_seconds(changed_s)}"
    return "No verdict yet" if occupancy is None else f"Busy {wording.percent(occupancy)} of the time"


def _labelled(values: Mapping[str, object]) -> list[tuple[str, str]]:
    """Labels and values for people, with the unit moved from the one to the other."""
    rows = []
    for key, value in values.items():
        name, _, unit = key.rpartition("_")
        if name and unit in _UNITS and isinstance(value, int | float):
            write = format_sample_rate if name == "sample_rate" else _UNITS[unit]
            key, value = name, write(value)
        if isinstance(value, float):
            value = format_number(value)
        if value is not None and key not in _HIDDEN:
            rows.append((_LABELS.get(key, key.replace("_", " ").capitalize()), str(value)))
    return rows
