"""Tells systemd that the sensing loop still turns (sd_notify), so that a hang ends in a restart."""

import math
import socket
import time
from contextlib import suppress

from sdr_sense.outputs.base import Output
from sdr_sense.sensing import Status
from sdr_sense.sensing.wording import headline, troubles

_FEED_EVERY_S = 1.0


class Watchdog(Output):
    """Only the loop feeds it. That goes on while a radio is lost, since the radio comes back by itself."""

    def __init__(self, address: str) -> None:
        """`address` is the value of NOTIFY_SOCKET: a path, or an abstract name after an @."""
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._fed_s = -math.inf

    def _notify(self, message: str) -> None:
        # A message that cannot be sent is no reason to stop sensing: the next one follows in a second.
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto(message.encode(errors="replace"), socket.MSG_DONTWAIT, self._address)

    def open(self) -> None:
        self._notify("READY=1")

    def show(self, status: Status) -> None:
        if time.monotonic() >= self._fed_s + _FEED_EVERY_S:
            self._fed_s = time.monotonic()
            advice = [f"{headline(status)}."] if all(radio.healthy for radio in status.radios) else []
            line = " ".join([*advice, *troubles(status)])
            self._notify(f"WATCHDOG=1\nSTATUS={' '.join(line.split())}")

    def close(self, status: Status) -> None:
        self._notify("STOPPING=1")
