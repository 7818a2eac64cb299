"""The connection to a broker: it never blocks the caller, holds a bounded backlog, and comes back by itself."""

import logging
import os
import secrets
import ssl
import sys
import threading
from collections import deque
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from sdr_sense.errors import InputError
from sdr_sense.outputs.mqtt.address import Address

log = logging.getLogger(__name__)

MOST_EVENTS = 5000  # kept while the broker is away
_WINDOW = 5  # messages that may await their acknowledgement; paho sends these again after a reconnect
_KEEPALIVE_S = 20
_FIRST_ANSWER_S = 3.0
_PATIENCE_S = 5.0  # at the end, with a broker that acknowledges nothing
_LOGIN_REFUSED = ("Bad user name or password", "Not authorized")


class Message(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False


def _client(address: Address) -> Client:
    client = Client(CallbackAPIVersion.VERSION2, client_id=f"sdrsense{secrets.token_hex(7)}")
    username, password = os.environ.get("MQTT_USERNAME"), os.environ.get("MQTT_PASSWORD")
    if username:
        client.username_pw_set(username, password or None)
    elif password:
        raise InputError("MQTT_PASSWORD is set without MQTT_USERNAME; set both, or neither")
    if address.tls:
        client.tls_set_context(ssl.create_default_context())
    client.will_set(address.topic("availability"), "offline", qos=1, retain=True)
    client.reconnect_delay_set(1, 8)
    return client


class Link:
    """States replace each other while they wait, and events queue. `greeting` goes out whenever it may be missed."""

    def __init__(self, address: Address, greeting: list[Message]) -> None:
        self.dropped = 0
        self.reached = False  # at any time
        self.problem: str | None = None  # why there is no connection
        self._address = address
        self._greeting = [*greeting, Message(address.topic("availability"), b"online", retain=True)]
        self._events: deque[Message] = deque(maxlen=MOST_EVENTS)
        self._states: dict[str, Message] = {}  # the latest on each topic
        self._waiting: dict[str, Message] = {}  # those of them, and of the greeting, that have yet to go
        self._unacknowledged = 0
        self._connected = self._misconfigured = self._opened = self._closing = self._closed = False
        self._changed = threading.Condition()
        self._client = client = _client(address)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_disconnect = self._on_disconnect
        client.on_message, client.on_publish = self._on_message, self._on_publish

    def open(self) -> None:
        """Refuse a login or certificate that no retry will mend. A broker that is merely down is waited for."""
        self._client.connect_async(self._address.host, self._address.port, _KEEPALIVE_S)
        self._client.loop_start()
        with self._changed:
            self._changed.wait_for(lambda: self._connected or self.problem, _FIRST_ANSWER_S)
            if not self._misconfigured:
                self._opened = True
                if not self._connected:
                    self.problem = self.problem or "it does not answer"
                    self._warn()
        if not self._opened:
            self._disconnect()
            raise InputError(f"cannot use {self._address}: {self.problem}")
        threading.Thread(target=self._send, name="mqtt", daemon=True).start()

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
        self._disconnect()
        return not left

    def _left(self) -> int:
        return len(self._waiting) + len(self._events) + self._unacknowledged

    def _stalled(self) -> bool:
        return not self._connected or self._unacknowledged >= _WINDOW

    def _disconnect(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            orderly = not self._left()
        # A farewell cancels the last will, so it follows only an acknowledged "offline".
        if orderly:
            self._client.disconnect()
        # This joins paho's thread, which may be stuck on a dead broker.
        stopping = threading.Thread(target=self._client.loop_stop, daemon=True)
        stopping.start()
        stopping.join(1.0 if orderly else 0.0)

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
            # Outside the lock, which paho's callbacks take while they hold its own.
            self._client.publish(message.topic, message.payload, qos=1, retain=message.retain)

    def _greet(self) -> None:
        if not self._closed and self._address.topic("availability") not in self._states:
            self._waiting = {message.topic: message for message in self._greeting} | self._states
            self._changed.notify_all()

    def _warn(self) -> None:
        log.warning("No connection to %s: %s. Sensing goes on, and it is retried.", self._address, self.problem)

    def _fail(self, problem: str, misconfigured: bool = False) -> None:
        with self._changed:
            self._connected = False
            if self.problem is None or (misconfigured and not self._misconfigured):
                self.problem, self._misconfigured = problem, misconfigured
                if self._opened and not self._closing:
                    self._warn()
            self._changed.notify_all()

    def _on_connect(self, client: Client, _: Any, flags: Any, reason: ReasonCode, properties: Any) -> None:
        if reason.is_failure:
            login = str(reason) in _LOGIN_REFUSED
            self._fail("it refuses the login; check MQTT_USERNAME and MQTT_PASSWORD" if login else str(reason), login)
            return
        client.subscribe(self._address.topic("availability"))
        if self._address.discovery_prefix:
            client.subscribe(f"{self._address.discovery_prefix}/status")
        with self._changed:
            if self.problem:
                log.info("Connected to %s.", self._address)
            self._connected, self.reached, self.problem, self._misconfigured = True, True, None, False
            self._greet()

    def _on_connect_fail(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error
        if isinstance(error, ssl.SSLCertVerificationError):
            hint = "use the host name that it was made for, and name a private authority in SSL_CERT_FILE"
            self._fail(f"its certificate fails the check ({error.verify_message}); {hint}", misconfigured=True)
        else:
            self._fail(str(getattr(error, "strerror", None) or error))

    def _on_disconnect(self, *_: Any) -> None:
        self._fail("the connection was lost" if self.reached else "it hangs up; check the port, and mqtt or mqtts")

    def _on_message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        # Home Assistant has restarted, or the will of a connection that died earlier has come late.
        ours = message.topic == self._address.topic("availability")
        if not message.retain and message.payload == (b"offline" if ours else b"online"):
            with self._changed:
                self._greet()

    def _on_publish(self, *_: Any) -> None:
        with self._changed:
            self._unacknowledged -= 1
            self._changed.notify_all()
