"""What a later reader must know besides the totals: the run's warnings, and why looks were unknown."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import orjson

from sdr_sense.detection import Cause
from sdr_sense.history.layout import HOUR, floor_to
from sdr_sense.history.writer import StoredEvent
from sdr_sense.notices import kept_so_far
from sdr_sense.sensing.records import UNKNOWN, Looks

NOTABLY_UNKNOWN = 0.05  # of a band's looks
_CHECK_EVERY_S = 10.0


class Unknowns:
    """By band: its looks, those that were unknown, and the latest cause of that."""

    def __init__(self, bands: int) -> None:
        self.looks, self.unknown = np.zeros((2, bands), int)
        self.causes = np.zeros(bands, np.uint8)

    def count(self, looks: Looks) -> None:
        self.looks[looks.bands] += len(looks.t_s)
        rows, columns = np.nonzero(looks.verdict == UNKNOWN)
        if len(rows):
            np.add.at(self.unknown, looks.bands[columns], 1)
            self.causes[looks.bands[columns]] = looks.cause[rows, columns]


class Cautions:
    """Makes a `warning` event once a run, and an `unknown` event once an hour, so that any stretch has its causes."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names, self._warned = names, 0
        self._latest_s: float | None = None  # the Unix time of the latest look
        self._begin_hour(0.0)

    def _begin_hour(self, time_s: float) -> None:
        self._hour_s, self._due_s = floor_to(time_s, HOUR), time_s
        self._unknowns = Unknowns(len(self._names))
        self._reported = np.zeros((len(Cause), len(self._names)), bool)  # (causes, bands), in this hour

    def note(self, all_looks: Sequence[Looks], epoch_s: float) -> list[StoredEvent]:
        events = []
        for looks in all_looks:
            time_s = epoch_s + float(looks.t_s[0])
            if floor_to(time_s, HOUR) != self._hour_s:
                events += self._new_events()
                self._begin_hour(time_s)
            self._unknowns.count(looks)
            self._latest_s = time_s
            if time_s >= self._due_s:
                events += self._new_events()
                self._due_s = time_s + _CHECK_EVERY_S
        return events

    def last(self, unreferenced: bool) -> list[StoredEvent]:
        """At the end of the run, since only then is it known that no quiet reference was found."""
        caveat = [(self._latest_s, "unreferenced", "{}")] if unreferenced and self._latest_s is not None else []
        return self._new_events() + caveat

    def _new_events(self) -> list[StoredEvent]:
        if self._latest_s is None:
            return []
        return [(self._latest_s, kind, orjson.dumps(details).decode()) for kind, details in self._unreported()]

    def _unreported(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for message in kept_so_far()[self._warned :]:
            self._warned += 1
            yield "warning", {"message": message}
        seen = self._unknowns
        notable = seen.unknown > NOTABLY_UNKNOWN * seen.looks
        for cause in np.unique(seen.causes[notable]).tolist():
            bands = np.flatnonzero(notable & (seen.causes == cause) & ~self._reported[cause])
            if len(bands):
                self._reported[cause, bands] = True
                names = [self._names[band] for band in bands.tolist()]
                yield "unknown", {"cause": Cause(cause).name.lower(), "bands": names}
