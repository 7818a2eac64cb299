"""What goes to the broker, and when."""

import logging
import math
import socket
import time
from collections import deque
from dataclasses import replace

import numpy as np
import orjson

from sdr_sense.errors import InputError
from sdr_sense.outputs.base import Output, OutputOptions
from sdr_sense.outputs.mqtt import messages
from sdr_sense.outputs.mqtt.address import parse_address
from sdr_sense.outputs.mqtt.link import Link, Message
from sdr_sense.sensing import Run, Status, Step
from sdr_sense.sensing.totals import ratio
from sdr_sense.units import format_time

log = logging.getLogger(__name__)

_CHANGE_EVERY_S = 1.0  # the advice goes out when it changes, but no more often than this
_ADVICE_EVERY_S = 10.0
_NEWS_EVERY_S = 2.0  # and so does the summary, on which the answer for several sites rests,
_NEWS_S_PER_BAND = 0.005  # or less often, where thousands of bands make it large
_SUMMARY_EVERY_S = 60.0
_MINUTE_S = 60.0


def _json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def _state(status: Status) -> object:
    return status.advice.best, [radio.healthy for radio in status.radios], [alarm.bands for alarm in status.alarms]


def _news(status: Status) -> object:
    """What another site should not have to wait a minute for."""
    turned = [
        band.changed_s is not None and (band.occupancy_since or 0) > (band.occupancy or 0) for band in status.bands
    ]
    left_out = [band.left_out for band in status.bands]
    return _state(status), turned, left_out


class _LastMinute:
    """The occupancy of the user's own bands in about the last minute. That of all time hardly moves after a month."""

    def __init__(self) -> None:
        self._marks: deque[tuple[float, np.ndarray]] = deque()  # the source's clock, and the busy and known time then

    def occupancy(self, status: Status) -> list[float | None]:
        if status.totals is None or not status.own:
            return [None] * len(status.own)
        names = [band.band for band in status.bands]
        sums = np.array([status.totals.busy_s, status.totals.known_s])[:, [names.index(name) for name in status.own]]
        self._marks.append((status.t_s, sums))
        while len(self._marks) > 1 and self._marks[1][0] <= status.t_s - _MINUTE_S:
            self._marks.popleft()
        shares = ratio(*(sums - self._marks[0][1])).clip(0, 1).round(5)
        return [None if math.isnan(share) else share for share in shares.tolist()]


class Mqtt(Output):
    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        self._address = parse_address(target, options.name or socket.gethostname())
        self._link = Link(self._address)
        self._announced = not self._address.discovery_prefix
        self._minute = _LastMinute()
        self._live = run.live
        self._gist: object = None
        self._news: object = None
        self._advised_s = self._summarised_s = self._summary_due_s = -math.inf
        self._began_s = math.inf

    @property
    def dropped(self) -> int:  # type: ignore[override]
        return self._link.dropped

    def open(self) -> None:
        self._link.open()

    def write(self, step: Step) -> None:
        for event in step.events:
            payload = _json(event.as_dict() | {"message": event.message})
            self._link.add_event(Message(self._address.topic("events"), payload))

    def show(self, status: Status) -> None:
        now_s = time.monotonic()
        self._began_s = min(self._began_s, now_s)
        gist = status.advice.free_now, _state(status)
        if now_s >= self._advised_s + (_ADVICE_EVERY_S if gist == self._gist else _CHANGE_EVERY_S):
            self._gist, self._advised_s = gist, now_s
            self._advise(status)
        if now_s >= self._summarised_s + max(_NEWS_EVERY_S, _NEWS_S_PER_BAND * len(status.bands)):
            news = _news(status), self._link.name_shared
            if news != self._news or now_s >= self._summary_due_s:
                self._news, self._summarised_s = news, now_s
                # A young run's figures soon date, so they go again whenever its evidence has doubled.
                self._summary_due_s = now_s + min(now_s - self._began_s, _SUMMARY_EVERY_S)
                self._summarise(status)

    def _advise(self, status: Status) -> None:
        address = self._address
        if not self._announced:  # only a status says which bands are the user's own
            self._announced, topic = True, f"{address.discovery_prefix}/device/{address.device_id}/config"
            self._link.announce(Message(topic, _json(messages.discovery(address, status.own)), retain=True))
        # Not retained: a later subscriber must not take an old "free now" for the present.
        self._link.set_state(Message(address.topic("advice"), _json(messages.advice(status))))
        for name, occupancy in zip(status.own, self._minute.occupancy(status), strict=True):
            self._link.set_state(Message(address.own_topic(name), _json(messages.own_band(status, name, occupancy))))

    def _summarise(self, status: Status) -> None:
        # `time` is the source's, and a replay's may be long ago. `sent` tells how old a retained summary is.
        summary = status.summary() | {"sent": format_time(time.time()), "name_shared": self._link.name_shared}
        self._link.set_state(Message(self._address.topic("summary"), _json(summary), retain=True))

    def close(self, status: Status) -> None:
        self._advise(replace(status, advice=status.advice._replace(free_now=None)))
        self._summarise(status)
        if self._link.close():
            return
        problem = self._link.problem or "it stopped answering"
        if not self._link.reached and not self._live:
            raise InputError(f"nothing reached {self._address}: {problem}; check the address, and that it runs")
        log.warning("The last messages did not reach %s: %s.", self._address, problem)
