"""An RTL-SDR behind an rtl_tcp server, which marks no retune and queues whatever its client has not read.

So a thread reads all the time, and counts. The soonest that any block has arrived ties the count of samples to the
clock, and that tells when each block was on the air, however late it comes.
"""

import math
import socket
import struct
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from sdr_sense.errors import InputError, RadioError
from sdr_sense.radios.base import RadioOptions, system_clock_s
from sdr_sense.radios.live import rtl
from sdr_sense.radios.live.driver import Device, Driver, Overflow, Start
from sdr_sense.radios.live.gain import Stages

_FREQUENCY, _RATE, _GAIN_MODE, _GAIN, _PPM, _DIGITAL_AGC, _BIAS_TEE = 1, 2, 3, 4, 5, 8, 14
_TEST_MODE, _DIRECT_SAMPLING, _OFFSET_TUNING = 7, 9, 10
_RETUNE_S = 0.1  # allowed for each command that retunes: about twice the slowest reported
_SETTING_S = 0.02  # and for each other command
_CONNECT_S = 3.0
_BYPASSED_UNDER_HZ = 28.8e6  # the RTL-SDR Blog's driver may sample directly there, and resets the tuner afterwards
_DRIFT = 200e-6  # how slow the dongle's crystal may be
_LATE_S, _LATE_FOR_S = 0.1, 1.0  # blocks this late for this long mean a link that is too slow, or lost samples


def find(kind: str, which: str) -> Iterator[Device]:
    try:
        url = urlsplit("//" + which.removeprefix("//"))
        host, port = url.hostname or "127.0.0.1", 1234 if url.port is None else url.port
    except ValueError:
        raise InputError(f"'rtl_tcp:{which}' is not an address; write it like rtl_tcp://192.168.1.20:1234") from None
    yield Device(f"rtl_tcp://{f'[{host}]' if ':' in host else host}:{port}", partial(RtlTcpDriver, host, port))


def _connect(host: str, port: int) -> tuple[socket.socket, int, float]:
    """The connection, the tuner's number, and the round trip's time."""
    try:
        began_s = system_clock_s()
        connection = socket.create_connection((host, port), _CONNECT_S)
        round_trip_s = min(system_clock_s() - began_s, 0.5)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise RadioError(f"{reason}; check the address, and start the server there: rtl_tcp -a HOST -p PORT") from None
    header = b""
    with suppress(OSError), connection.makefile("rb", buffering=0) as stream:
        while len(header) < 12 and (more := stream.read(12 - len(header))):
            header += more
    if len(header) < 12 or not header.startswith(b"RTL0"):
        connection.close()
        raise RadioError(
            "that is not an rtl_tcp server; check the port"
            if header
            else "the server does not greet; it serves one client at a time, so close the other, or check the port"
        )
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection, int.from_bytes(header[4:8]), round_trip_s


class RtlTcpDriver(Driver):
    block_samples = 131072  # as the server sends them
    settle_s = _RETUNE_S  # after the first of the two commands of a retune

    def __init__(self, host: str, port: int, options: RadioOptions) -> None:
        rtl.describe("rtl_tcp", rtl.USUAL_TUNER, options)  # bad options are refused before the server is disturbed
        self._options = options
        self._socket, number, self._round_trip_s = _connect(host, port)
        try:
            tuner = rtl.tuner_of(number, options)
        except RadioError:
            self._socket.close()
            raise
        if tuner.name.startswith("R82"):  # the server has no command for the filter that lower tunings need
            tuner = tuner._replace(ranges_hz=[(rtl.NARROW_FROM_HZ, tuner.ranges_hz[0][1])])
        self.description = rtl.describe("rtl_tcp", tuner, options)
        self._arrived = threading.Condition()
        self._blocks: deque[tuple[int, bytes]] = deque(maxlen=math.ceil(rtl.QUEUE_S / self.block_s) + 1)
        self._expected = 0  # the number of the block that follows on from the last one used
        self._origin_s = math.inf  # when block 0 began
        self._failure = ""
        self._stages: Stages = {}
        self._maybe_bypassed = False
        self._done_s = 0.0  # by when the server has carried out every command
        # The server keeps its last client's settings, so each is sent even if it is the default.
        # Direct sampling goes first, since leaving it resets the tuner's filter and gain.
        self._send(_DIRECT_SAMPLING, rtl.Q_BRANCH if options.direct_sampling else 0, _RETUNE_S)
        self._send(_OFFSET_TUNING, 0)
        self._send(_TEST_MODE, 0)
        self._send(_FREQUENCY, round(sum(self.description.ranges_hz[0]) / 2), _RETUNE_S)
        self._send(_RATE, round(self.description.sample_rate_hz), _RETUNE_S)
        self._counts_from_s = self._done_s + self._round_trip_s
        self._send(_PPM, round(options.ppm), _RETUNE_S)
        self._send(_GAIN_MODE, 1)
        self._send(_DIGITAL_AGC, 0)
        if options.bias_tee:
            self._send(_BIAS_TEE, 1)
        threading.Thread(target=self._drain, daemon=True).start()

    def _send(self, command: int, value: int, takes_s: float = _SETTING_S) -> None:
        try:
            self._socket.sendall(struct.pack(">BI", command, value & 0xFFFFFFFF))
        except OSError:
            raise RadioError("the server closed the connection") from None
        self._done_s = max(self._done_s, system_clock_s()) + takes_s

    def _drain(self) -> None:
        number, punctual_s, failure = 0, system_clock_s(), "the server closed the connection"
        with suppress(OSError), self._socket.makefile("rb") as stream:
            while len(block := stream.read(2 * self.block_samples)) == 2 * self.block_samples:
                now_s = system_clock_s()
                if now_s - self.block_s < self._counts_from_s:  # it may be at the last client's rate
                    continue
                origin_s = now_s - (number + 1) * self.block_s
                with self._arrived:
                    self._origin_s = min(self._origin_s + _DRIFT * self.block_s, origin_s)
                    self._blocks.append((number, block))
                    self._arrived.notify()
                number += 1
                if origin_s - self._origin_s < _LATE_S:
                    punctual_s = now_s
                elif now_s - punctual_s > _LATE_FOR_S + self.block_s:
                    failure = "its samples fell behind; if that recurs, lower the sample rate (-s)"
                    break
        with self._arrived:
            self._failure = failure
            self._arrived.notify()

    def set_gain(self, stages: Stages) -> None:
        self._stages = stages
        if stages and not self._options.direct_sampling:
            self._send(_GAIN, round(10 * stages["TUNER"]))

    def tune(self, center_hz: float, look_samples: int) -> Start:
        # Twice, since the server does not say when a dongle has refused a retune.
        for takes_s in (_RETUNE_S, self.settle_s):
            self._send(_FREQUENCY, rtl.tuned_hz(center_hz, self._options.ppm), takes_s)
        if self._maybe_bypassed and center_hz >= _BYPASSED_UNDER_HZ:
            self._send(_RATE, round(self.description.sample_rate_hz), _RETUNE_S)
            self._send(_GAIN_MODE, 1)
            self.set_gain(self._stages)
        self._maybe_bypassed = center_hz < _BYPASSED_UNDER_HZ
        return Start(self.flush(), self._done_s + self._round_trip_s)

    def flush(self) -> float:
        with self._arrived:
            if self._origin_s == math.inf:  # no block has come yet to date the rest by
                self.receive()
            if self._blocks:
                self._expected = self._blocks[-1][0] + 1
                self._blocks.clear()
            return self._origin_s + self._expected * self.block_s

    def poll(self, timeout_s: float) -> bytes | None:
        with self._arrived:
            setting_up_s = max(0.0, self._counts_from_s + self.block_s - system_clock_s())
            self._arrived.wait_for(lambda: self._blocks or self._failure, timeout_s + setting_up_s)
            if self._failure:
                raise RadioError(self._failure)
            if not self._blocks:
                return None
            number, block = self._blocks.popleft()
            follows, self._expected = number == self._expected, number + 1
        if not follows:
            raise Overflow
        return block

    def close(self) -> None:
        with suppress(RadioError):
            if self._options.bias_tee:
                self._send(_BIAS_TEE, 0)
                time.sleep(2 * _RETUNE_S + self._round_trip_s)  # the server drops commands once its client has gone
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
