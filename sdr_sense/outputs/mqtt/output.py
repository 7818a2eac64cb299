"""What goes to the broker, and when."""

import logging
import math
import socket
import time
from dataclasses import replace

import orjson

from sdr_sense.errors import InputError
from sdr_sense.outputs.base import Output, OutputOptions
from sdr_sense.outputs.mqtt import messages
from sdr_sense.outputs.mqtt.address import parse_address
from sdr_sense.outputs.mqtt.link import Link, Message
from sdr_sense.sensing import Run, Status, Step

log = logging.getLogger(__name__)

_CHANGE_EVERY_S = 1.0  # the advice goes out when it changes, but no more often than this
_ADVICE_EVERY_S = 10.0
_SUMMARY_EVERY_S = 60.0


def _json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


class Mqtt(Output):
    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        self._address = address = parse_address(target, options.name or socket.gethostname())
        topic = f"{address.discovery_prefix}/device/{address.device_id}/config"
        greeting = [Message(topic, _json(messages.discovery(address)), retain=True)]
        self._link = Link(address, greeting if address.discovery_prefix else [])
        self._live = run.live
        self._gist: object = None
        self._advised_s = self._summarised_s = -math.inf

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
        gist = (status.advice.best, status.advice.free_now, [radio.healthy for radio in status.radios])
        if now_s >= self._advised_s + (_ADVICE_EVERY_S if gist == self._gist else _CHANGE_EVERY_S):
            self._gist, self._advised_s = gist, now_s
            self._advise(status)
        if now_s >= self._summarised_s + _SUMMARY_EVERY_S:
            self._summarised_s = now_s
            self._summarise(status)

    def _advise(self, status: Status) -> None:
        # Not retained: a later subscriber must not take an old "free now" for the present.
        self._link.set_state(Message(self._address.topic("advice"), _json(messages.advice(status))))

    def _summarise(self, status: Status) -> None:
        self._link.set_state(Message(self._address.topic("summary"), _json(status.summary()), retain=True))

    def close(self, status: Status) -> None:
        self._advise(replace(status, advice=status.advice._replace(free_now=None)))
        self._summarise(status)
        if self._link.close():
            return
        problem = self._link.problem or "it stopped answering"
        if not self._link.reached and not self._live:
            raise InputError(f"nothing reached {self._address}: {problem}; check the address, and that it runs")
        log.warning("The last messages did not reach %s: %s.", self._address, problem)
