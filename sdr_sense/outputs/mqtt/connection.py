"""A connection to a broker that comes back by itself, and says once what is wrong with it."""

import logging
import os
import secrets
import ssl
import sys
import threading
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from sdr_sense.errors import InputError
from sdr_sense.outputs.mqtt.address import Address

log = logging.getLogger(__name__)

_KEEPALIVE_S = 20
_FIRST_ANSWER_S = 3.0
_LOGIN_REFUSED = ("Bad user name or password", "Not authorized")


def _client(address: Address) -> Client:
    client = Client(CallbackAPIVersion.VERSION2, client_id=f"sdrsense{secrets.token_hex(7)}")
    username, password = os.environ.get("MQTT_USERNAME"), os.environ.get("MQTT_PASSWORD")
    if username:
        client.username_pw_set(username, password or None)
    elif password:
        raise InputError("MQTT_PASSWORD is set without MQTT_USERNAME; set both, or neither")
    if address.tls:
        client.tls_set_context(ssl.create_default_context())
    client.reconnect_delay_set(1, 8)
    return client


class Connection:
    """paho calls the `_on` methods on a thread of its own. `_changed` guards all that they share with the caller."""

    meanwhile = "It is retried."  # what the warning about a lost connection ends with

    def __init__(self, address: Address) -> None:
        self.reached = False  # at any time
        self.problem: str | None = None  # why there is no connection
        self._address = address
        self._connected = self._misconfigured = self._opened = self._closing = False
        self._changed = threading.Condition()
        self._client = client = _client(address)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_disconnect, client.on_message = self._on_disconnect, self._on_message

    def open(self, patient: bool = True) -> None:
        """Refuse a login or certificate that no retry will mend. If `patient`, a broker that is down is waited for."""
        self._client.connect_async(self._address.host, self._address.port, _KEEPALIVE_S)
        self._client.loop_start()
        with self._changed:
            self._changed.wait_for(lambda: self._connected or self.problem, _FIRST_ANSWER_S)
            if not self._connected:
                self.problem = self.problem or "it does not answer"
            self._opened = self._connected or (patient and not self._misconfigured)
            if self._opened and not self._connected:
                self._warn()
        if not self._opened:
            self._disconnect(orderly=True)
            hint = "" if self._misconfigured else "; check the address, and that it runs"
            raise InputError(f"cannot use {self._address}: {self.problem}{hint}")

    def _disconnect(self, orderly: bool) -> None:
        self._closing = True
        if orderly:
            self._client.disconnect()
        # This joins paho's thread, which may be stuck on a dead broker.
        stopping = threading.Thread(target=self._client.loop_stop, daemon=True)
        stopping.start()
        stopping.join(1.0 if orderly else 0.0)

    def _warn(self) -> None:
        log.warning("No connection to %s: %s. %s", self._address, self.problem, self.meanwhile)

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
        with self._changed:
            if self.problem:
                log.info("Connected to %s.", self._address)
            self._connected, self.reached, self.problem, self._misconfigured = True, True, None, False
            self._changed.notify_all()
        self._on_ready(client)

    def _on_connect_fail(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error
        if isinstance(error, ssl.SSLCertVerificationError):
            hint = "use the host name that it was made for, and name a private authority in SSL_CERT_FILE"
            self._fail(f"its certificate fails the check ({error.verify_message}); {hint}", misconfigured=True)
        else:
            self._fail(str(getattr(error, "strerror", None) or error))

    def _on_disconnect(self, *_: Any) -> None:
        self._fail("the connection was lost" if self.reached else "it hangs up; check the port, and mqtt or mqtts")

    def _on_ready(self, client: Client) -> None:
        """Subscribe. A broker may have forgotten everything since the connection before."""
        raise NotImplementedError

    def _on_message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        raise NotImplementedError
