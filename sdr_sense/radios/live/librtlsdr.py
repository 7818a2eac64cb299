"""An RTL-SDR through librtlsdr itself: for when SoapySDR is absent, or cannot tell two dongles apart."""

import ctypes
import math
import queue
import threading
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from sdr_sense.errors import RadioError
from sdr_sense.radios.base import RadioOptions, system_clock_s
from sdr_sense.radios.live import diagnosis, rtl
from sdr_sense.radios.live.driver import UNREADABLE, Device, Driver, MissingDriver, Overflow, Start, load_library
from sdr_sense.radios.live.gain import Stages

_Callback = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_ubyte), ctypes.c_int, ctypes.py_object)


@cache
def system_library() -> ctypes.CDLL:
    library = load_library("rtlsdr", "librtlsdr.so.0", "librtlsdr.so.2")
    if library is None:
        raise MissingDriver(diagnosis.missing("librtlsdr", "rtlsdr"))
    return library


def find(kind: str, which: str) -> Iterator[Device]:
    return devices(system_library(), "librtlsdr", which)


def devices(library: ctypes.CDLL, route: str, which: str) -> Iterator[Device]:
    strings = [_strings(library, index) for index in range(library.rtlsdr_get_device_count())]
    serials = [serial for _, serial in strings]
    # One whose serial cannot be read may be the one that is meant, and opening it tells why.
    for index, name in (rtl.named(serials, which) or rtl.named(serials, UNREADABLE)).items():
        yield Device(name, partial(LibrtlsdrDriver, library, route, index, strings[index][0]))


def _strings(library: ctypes.CDLL, index: int) -> tuple[str, str]:
    """The product and the serial."""
    maker, product, serial = ((ctypes.c_ubyte * 256)() for _ in range(3))
    if library.rtlsdr_get_device_usb_strings(index, maker, product, serial):
        return "", UNREADABLE
    return ctypes.string_at(product).decode(errors="replace"), ctypes.string_at(serial).decode(errors="replace")


class _SymbolInfo(ctypes.Structure):
    _fields_ = [("file", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3)]


def check_knows_blog_v4(library: ctypes.CDLL) -> None:
    """An old driver opens a V4 and then tunes it wrongly. It has no version call, but a new one names the model."""
    file = library._name
    if not Path(file).is_absolute() and hasattr(system := ctypes.CDLL(None), "dladdr"):
        system.dladdr(library.rtlsdr_open, ctypes.byref(info := _SymbolInfo()))
        file = info.file.decode()
    if rtl.BLOG_V4.encode() not in Path(file).read_bytes():
        raise RadioError(diagnosis.OLD_DRIVER)


class LibrtlsdrDriver(Driver):
    """Streams asynchronously, since samples are lost between one synchronous read and the next."""

    def __init__(self, library: ctypes.CDLL, route: str, index: int, product: str, options: RadioOptions) -> None:
        if product == rtl.BLOG_V4:
            check_knows_blog_v4(library)
        self._library, self._options, self._handle = library, options, ctypes.c_void_p()
        self._blocks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._callback = _Callback(self._collect)
        self._most_blocks, self._overflowed = 0, False
        if code := library.rtlsdr_open(ctypes.byref(self._handle), index):
            raise diagnosis.open_failure("rtlsdr", code)
        try:
            tuner = rtl.TUNERS.get(library.rtlsdr_get_tuner_type(self._handle), rtl.UNKNOWN_TUNER)
            self.description = rtl.describe(route, tuner, options, product)
            self.block_samples = rtl.block_samples(1)
            self._set("sample_rate", round(self.description.sample_rate_hz))
            self._set("tuner_gain_mode", 1)  # manual
            self._set("agc_mode", 0)
            if round(options.ppm):  # setting the present value counts as an error
                self._set("freq_correction", round(options.ppm))
            if options.bias_tee:
                self._set("bias_tee", 1)
        except BaseException:
            library.rtlsdr_close(self._handle)
            raise

    def _set(self, setting: str, value: int) -> None:
        if (code := getattr(self._library, f"rtlsdr_set_{setting}")(self._handle, value)) < 0:
            raise RadioError(f"setting its {setting.replace('_', ' ')} failed with USB error {code}")

    def set_gain(self, stages: Stages) -> None:
        self._set("tuner_gain", round(10 * stages["TUNER"]))

    def tune(self, center_hz: float, look_samples: int) -> Start:
        self._set("center_freq", rtl.tuned_hz(center_hz, self._options.ppm))
        settled_s = system_clock_s() + rtl.SETTLE_S
        self._stop()
        self.block_samples = rtl.block_samples(look_samples)
        self._blocks, self._overflowed = queue.SimpleQueue(), False
        self._most_blocks = math.ceil(rtl.QUEUE_S / self.block_s)
        time.sleep(max(0.0, settled_s - system_clock_s()))
        self._library.rtlsdr_reset_buffer(self._handle)
        first_s = system_clock_s()
        arguments = (self._handle, self._callback, ctypes.py_object(None), 0, 2 * self.block_samples)
        self._thread = threading.Thread(target=self._library.rtlsdr_read_async, args=arguments, daemon=True)
        self._thread.start()
        return Start(first_s, first_s)

    def _collect(self, values: Any, length: int, _: object) -> None:
        if self._blocks.qsize() < self._most_blocks:
            self._blocks.put(ctypes.string_at(values, length))
        else:
            self._overflowed = True

    def poll(self, timeout_s: float) -> bytes | None:
        if self._overflowed:
            self._blocks, self._overflowed = queue.SimpleQueue(), False
            raise Overflow
        try:
            return self._blocks.get(timeout=timeout_s)
        except queue.Empty:
            return None

    def _stop(self) -> None:
        # A cancel that comes before streaming has begun is lost, so it is repeated.
        while self._thread and self._thread.is_alive():
            self._library.rtlsdr_cancel_async(self._handle)
            self._thread.join(0.05)

    def close(self) -> None:
        if self._options.bias_tee:
            self._library.rtlsdr_set_bias_tee(self._handle, 0)
        self._stop()
        self._library.rtlsdr_close(self._handle)
