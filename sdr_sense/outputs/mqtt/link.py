"""A sensor's link to a broker: it never blocks the caller, and holds a bounded backlog."""

import logging
import math
import threading
import time
from collections import deque
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage

from sdr_sense.outputs.mqtt.address import Address
from sdr_sense.outputs.mqtt.connection import Connection

log = logging.getLogger(__name__)

MOST_EVENTS = 5000  # kept while the broker is away
_WINDOW = 5  # messages that may await their acknowledgement; paho sends these again after a reconnect
_PATIENCE_S = 5.0  # at the end, with a broker that acknowledges nothing
_NAMESAKE_S = 30.0  # another sensor that has this name has gone once it has missed three turns to advise


class Message(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False


class Link(Connection):
    """States replace each other while they wait, and events queue. A greeting goes out whenever it may be missed."""

    meanwhile = "Sensing goes on, and it is retried."

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self.dropped = 0
        self._greeting = [Message(address.topic("availability"), b"online", retain=True)]
        self._events: deque[Message] = deque(maxlen=MOST_EVENTS)
        self._states: dict[str, Message] = {}  # the latest on each topic
        self._waiting: dict[str, Message] = {}  # those of them, and of the greeting, that have yet to go
        self._unacknowledged = 0
        self._closed = False
        self._advised: deque[bytes] = deque(maxlen=100)  # lately, to tell its echo from another sensor's advice
        self._namesake_s = -math.inf
        self._client.will_set(address.topic("availability"), "offline", qos=1, retain=True)
        self._client.on_publish = self._on_publish

    def open(self, patient: bool = True) -> None:
        super().open(patient)
        threading.Thread(target=self._send, name="mqtt", daemon=True).start()

    @property
    def name_shared(self) -> bool:
        """Whether another sensor publishes on the same topics, as two with the default host name do."""
        return time.monotonic() < self._namesake_s + _NAMESAKE_S

    def announce(self, message: Message) -> None:
        """Add to the greeting."""
        with self._changed:
            self._greeting.insert(0, message)
            self._waiting = {message.topic: message} | self._waiting
            self._changed.notify_all()

    def set_state(self, message: Message) -> None:
        with self._changed:
            self.dropped += self._waiting.pop(message.topic, None) is not None and self._stalled()
            self._states[message.topic] = self._waiting[message.topic] = message
            self._changed.notify_all()

    def add_event(self, message: Message) -> None:
        with self._changed:
            self.dropped += len(self._events) == MOST_EVENTS
            self._events.append(message)
            self._changed.notify_all()

    def close(self) -> bool:
        """Deliver what waits, for as long as the broker takes it. Returns whether it took everything."""
        with self._changed:
            self._closing = True
            while left := self._left():
                if not self._changed.wait_for(lambda: self._left() != left, _PATIENCE_S if self.reached else 1.0):
                    break
            self.dropped += left
            if not left:
                self.set_state(Message(self._address.topic("availability"), b"offline", retain=True))
                self._changed.wait_for(lambda: not self._left(), _PATIENCE_S)
            self._closed = True
            self._changed.notify_all()
            # A farewell cancels the last will, so it follows only an acknowledged "offline".
            orderly = not self._left()
        self._disconnect(orderly)
        return not left

    def _left(self) -> int:
        return len(self._waiting) + len(self._events) + self._unacknowledged

    def _stalled(self) -> bool:
        return not self._connected or self._unacknowledged >= _WINDOW

    def _send(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._closed or (not self._stalled() and (self._waiting or self._events))
                )
                if self._closed:
                    return
                message = self._waiting.pop(next(iter(self._waiting))) if self._waiting else self._events.popleft()
                self._unacknowledged += 1
                if message.topic == self._address.topic("advice"):
                    self._advised.append(message.payload)
            # Outside the lock, which paho's callbacks take while they hold its own.
            self._client.publish(message.topic, message.payload, qos=1, retain=message.retain)

    def _greet(self) -> None:
        if not self._closed and self._address.topic("availability") not in self._states:
            self._waiting = {message.topic: message for message in self._greeting} | self._states
            self._changed.notify_all()

    def _on_ready(self, client: Client) -> None:
        for leaf in ("availability", "advice"):
            client.subscribe(self._address.topic(leaf))
        if self._address.discovery_prefix:
            client.subscribe(f"{self._address.discovery_prefix}/status")
        with self._changed:
            self._greet()

    def _on_message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        if message.topic == self._address.topic("advice"):
            self._on_advice(message)
            return
        # Home Assistant has restarted, or the will of a connection that died earlier has come late.
        ours = message.topic == self._address.topic("availability")
        if not message.retain and message.payload == (b"offline" if ours else b"online"):
            with self._changed:
                self._greet()

    def _on_advice(self, message: MQTTMessage) -> None:
        with self._changed:
            if message.retain or message.payload in self._advised:
                return
            known, self._namesake_s = self.name_shared, time.monotonic()
            if known:
                return
            self._greet()  # so that the other one notices at once too
        log.warning(
            "Another sensor is also called %s on %s, and their figures overwrite each other; give each its own --name.",
            self._address.name,
            self._address,
        )

    def _on_publish(self, *_: Any) -> None:
        with self._changed:
            self._unacknowledged -= 1
            self._changed.notify_all()
