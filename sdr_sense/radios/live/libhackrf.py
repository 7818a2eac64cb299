"""A HackRF through libhackrf: one stream that is retuned as it runs, or the firmware's own sweep."""

import ctypes
from collections.abc import Iterator
from contextlib import suppress
from ctypes import POINTER, byref, c_double, c_int, c_uint16, c_uint64, c_void_p
from functools import partial
from typing import Any

from sdr_sense.errors import RadioError
from sdr_sense.radios.base import RadioOptions, system_clock_s
from sdr_sense.radios.live import diagnosis, sweep
from sdr_sense.radios.live.driver import (
    UNREADABLE,
    Description,
    Device,
    Driver,
    MissingDriver,
    Start,
    checked_rate,
    corrected_hz,
    load_library,
    refuse,
)
from sdr_sense.radios.live.gain import Gains, Stages
from sdr_sense.radios.live.stream import UsbStream

_TRANSFERS = 4  # that libhackrf keeps queued
_BACKLOG_S = 0.4
_FIFO_SAMPLES = 16384
_POWER_UP_S = 0.02  # for an amplifier on the bias tee, which loses power whenever the stream stops
_FILTER_SHARE = 0.75  # of the sample rate; a wider filter lets signals fold in from outside
_LEAST_ADVISED_RATE_HZ = 8e6
_SOUND_FIRMWARE = 0x0106  # the USB API of release 2022.09.1
_AMP_DB = 14.0
_LINEAR = 0  # the style of sweep


class _DeviceList(ctypes.Structure):
    _fields_ = [("serials", POINTER(ctypes.c_char_p)), ("rest", c_void_p * 2), ("count", c_int)]


class _Transfer(ctypes.Structure):
    _fields_ = [("device", c_void_p), ("buffer", c_void_p), ("length", c_int), ("valid_length", c_int)]


_Callback = ctypes.CFUNCTYPE(c_int, POINTER(_Transfer))


def find(kind: str, which: str) -> Iterator[Device]:
    """The end of a serial is enough, as in HackRF's own tools."""
    library = load_library("hackrf", "libhackrf.so.0", "hackrf-0.dll")
    if library is None:
        raise MissingDriver(diagnosis.missing("libhackrf", "hackrf"))
    library.hackrf_init()
    library.hackrf_device_list.restype = POINTER(_DeviceList)
    if listed := library.hackrf_device_list():
        serials = [(serial or b"").decode() for serial in listed.contents.serials[: listed.contents.count]]
        library.hackrf_device_list_free(listed)
        for serial in serials:
            if not serial or serial.endswith(which.lower()):
                yield Device(f"hackrf:{serial.lstrip('0') or UNREADABLE}", partial(HackrfDriver, library, serial))


def _gains(amp: bool) -> Gains:
    """No overall figure switches the amplifier on."""
    totals = {}
    for db in range(0, 103, 2):
        lna_db = min(40, (db + 8) // 16 * 8)
        totals[float(db)] = {"LNA": float(lna_db), "VGA": float(db - lna_db), "AMP": amp * _AMP_DB}
    return Gains(totals, {"LNA": range(0, 41, 8), "VGA": range(0, 63, 2), "AMP": (0.0, _AMP_DB)}, 30.0)


class HackrfDriver(Driver):
    """Stopping can deadlock, and locks old firmware up, so the stream stops only to begin or end a sweep."""

    block_samples = 131072

    def __init__(self, library: ctypes.CDLL, serial: str, options: RadioOptions) -> None:
        refuse(options, "a HackRF", "antenna", "direct_sampling")
        rate_hz = checked_rate(options, 20e6, [(2e6, 20e6)], "a HackRF")
        self._library, self._options, self._handle = library, options, c_void_p()
        self._callback = _Callback(self._collect)
        self._running = self._amp = False
        self._sweep: sweep.Passes | None = None
        self.settle_s = 0.002 + _FIFO_SAMPLES / rate_hz
        if not serial or library.hackrf_open_by_serial(serial.encode(), byref(self._handle)):
            raise diagnosis.open_failure("hackrf")
        try:
            self.description = self._set_up(rate_hz)
        except BaseException:
            library.hackrf_close(self._handle)
            raise

    def _set_up(self, rate_hz: float) -> Description:
        filter_hz = self._library.hackrf_compute_baseband_filter_bw(int(_FILTER_SHARE * rate_hz))  # it rounds down
        self._call("set_sample_rate", c_double(rate_hz))
        self._call("set_baseband_filter_bandwidth", filter_hz)
        self._call("usb_api_version_read", byref(api := c_uint16()))
        self._call("version_string_read", release := ctypes.create_string_buffer(256), 255)
        firmware, cautions = release.value.decode(errors="replace"), []
        if api.value < _SOUND_FIRMWARE:
            cautions.append(
                f"has firmware {firmware}, which locks up when streams stop and start, so its fast sweep is not used; "
                "update it to 2022.09.1 or later with hackrf_spiflash"
            )
        if rate_hz < _LEAST_ADVISED_RATE_HZ:
            cautions.append("lets signals fold in from outside at rates under 8 MHz; give -s 8M or more")
        return Description(
            f"HackRF, firmware {firmware}",
            "libhackrf",
            rate_hz,
            [(1e6, 6e9)],
            _gains(self._options.amp),
            "int8",
            filter_hz=filter_hz,
            sweeps=api.value >= _SOUND_FIRMWARE and rate_hz == sweep.RATE_HZ,
            cautions=cautions,
        )

    def _call(self, name: str, *arguments: object) -> None:
        if code := getattr(self._library, f"hackrf_{name}")(self._handle, *arguments):
            raise RadioError(f"{name.replace('_', ' ')} failed with libhackrf's error {code}")

    def set_gain(self, stages: Stages) -> None:
        if self._sweep:  # what it has queued was taken at the old gain
            self._stop()
        self._call("set_lna_gain", round(stages["LNA"]))
        self._call("set_vga_gain", round(stages["VGA"]))
        was_on, self._amp = self._amp, bool(stages["AMP"])
        if self._running and self._amp != was_on:
            self._call("set_amp_enable", self._amp)

    def tune(self, center_hz: float, look_samples: int) -> Start:
        if self._sweep:
            self._stop()
        self._call("set_freq", c_uint64(corrected_hz(center_hz, self._options.ppm)))
        powered_s = 0.0 if self._running else self._start("start_rx", UsbStream(self.block_s, _TRANSFERS, _BACKLOG_S))
        settled_s = max(system_clock_s() + self.settle_s, powered_s)
        return Start(self._stream.skip_to(settled_s), settled_s)

    def sweep(self, centers_hz: tuple[int, ...], passes: int, look_samples: int) -> sweep.Swept:
        if not self._sweep or self._sweep.centers_hz != centers_hz:
            self._stop()  # a list that is replaced in mid-sweep keeps the old one's place
            ranges_mhz, offset_hz = sweep.ranges_of(centers_hz)
            edges_mhz = (c_uint16 * (2 * len(ranges_mhz)))(*(mhz for edges in ranges_mhz for mhz in edges))
            self._call("init_sweep", edges_mhz, len(ranges_mhz), sweep.BLOCK_BYTES, sweep.STEP_HZ, offset_hz, _LINEAR)
            stream = UsbStream(sweep.TRANSFER_S, _TRANSFERS, sweep.BACKLOG_S)
            powered_s = self._start("start_rx_sweep", stream)
            self._sweep = sweep.Passes(stream, centers_hz, powered_s)
        return self._sweep.take(passes, look_samples)

    def _start(self, how: str, stream: UsbStream) -> float:
        """Returns the time from which the amplifier and the bias tee, which each stop cuts, are on again."""
        self._stream = stream
        self._call(how, self._callback, None)
        self._running = True
        if self._amp:
            self._call("set_amp_enable", 1)
        if self._options.bias_tee:
            self._call("set_antenna_enable", 1)
        return system_clock_s() + _POWER_UP_S if self._amp or self._options.bias_tee else 0.0

    def _stop(self) -> None:
        running, self._running, self._sweep = self._running, False, None
        if running:
            self._call("stop_rx")

    def _collect(self, transfer: Any) -> int:
        self._stream.put(lambda: ctypes.string_at(transfer.contents.buffer, transfer.contents.valid_length))
        return 0

    def poll(self, timeout_s: float) -> bytes | None:
        return self._stream.poll(timeout_s)

    def flush(self) -> float:
        return self._stream.skip_to(system_clock_s())

    def close(self) -> None:
        with suppress(RadioError):
            if self._amp:
                self._call("set_amp_enable", 0)
            if self._options.bias_tee:
                self._call("set_antenna_enable", 0)
            self._stop()
        self._library.hackrf_close(self._handle)
