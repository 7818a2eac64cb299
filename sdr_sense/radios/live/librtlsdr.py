"""An RTL-SDR through librtlsdr itself."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from sdr_sense.errors import RadioError
from sdr_sense.radios.base import RadioOptions, system_clock_s
from sdr_sense.radios.live import diagnosis, rtl
from sdr_sense.radios.live.driver import UNREADABLE, Device, Driver, MissingDriver, Start, load_library
from sdr_sense.radios.live.gain import Stages
from sdr_sense.radios.live.stream import UsbStream

_TRANSFERS = 32  # queued: 55 ms at the usual rate, so that a busy host loses no samples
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


def check_knows(library: ctypes.CDLL, product: str) -> None:
    """An old driver opens a V4 and then tunes it wrongly. It has no version call, but a new one names the model."""
    file = library._name
    if not Path(file).is_absolute() and hasattr(system := ctypes.CDLL(None), "dladdr"):
        system.dladdr(library.rtlsdr_open, ctypes.byref(info := _SymbolInfo()))
        file = info.file.decode()
    if product.encode() not in Path(file).read_bytes():
        raise RadioError(diagnosis.old_driver(product))


class LibrtlsdrDriver(Driver):
    """One stream runs from the first tuning to the end: cancelling it can free transfers that are still in flight."""

    # A look ends only with its last transfer, so long ones slow the hops. Each short one costs a wake-up.
    block_samples = 4096

    def __init__(self, library: ctypes.CDLL, route: str, index: int, product: str, options: RadioOptions) -> None:
        if product in rtl.WITH_UPCONVERTER:
            check_knows(library, product)
        self._library, self._options, self._handle = library, options, ctypes.c_void_p()
        self._thread: threading.Thread | None = None
        self._callback = _Callback(self._collect)
        self._stages: Stages = {}
        self._filter_hz = 0  # which follows the sample rate
        self._bypassed = False  # the tuner, by direct sampling
        if code := library.rtlsdr_open(ctypes.byref(self._handle), index):
            raise diagnosis.open_failure("rtlsdr", code)
        try:
            tuner = rtl.tuner_of(library.rtlsdr_get_tuner_type(self._handle), options)
            self.description = rtl.describe(route, tuner, options, product)
            self._needs_high_if = (
                tuner.name.startswith("R82") and product not in rtl.WITH_UPCONVERTER and not options.direct_sampling
            )
            self.settle_s = rtl.settle_s(self.description.sample_rate_hz)
            self._set_up(round(sum(tuner.ranges_hz[0]) / 2))
        except BaseException:
            library.rtlsdr_close(self._handle)
            raise

    def _set_up(self, in_range_hz: int) -> None:
        # Setting the rate retunes, at first to 0 Hz, where the RTL-SDR Blog's driver would switch the tuner off.
        with suppress(RadioError):  # a dongle refuses a retune now and then, and `tune` mends what follows
            self._set("center_freq", in_range_hz)
        self._set_up_tuner()
        self._set("agc_mode", 0)
        if round(self._options.ppm):  # setting the present value counts as an error
            self._set("freq_correction", round(self._options.ppm))
        if self._options.direct_sampling:
            self._set("direct_sampling", rtl.Q_BRANCH)
        if self._options.bias_tee:
            self._set("bias_tee", 1)
        self._bypassed = self._library.rtlsdr_get_direct_sampling(self._handle) > 0

    def _set_up_tuner(self) -> None:
        self._set("sample_rate", round(self.description.sample_rate_hz))  # which also sets its filter
        self._set("tuner_gain_mode", 1)  # manual
        self.set_gain(self._stages)

    def _set(self, setting: str, value: int) -> None:
        if (code := getattr(self._library, f"rtlsdr_set_{setting}")(self._handle, value)) < 0:
            raise RadioError(f"setting its {setting.replace('_', ' ')} failed with USB error {code}")

    def set_gain(self, stages: Stages) -> None:
        self._stages = stages
        if stages and not self._options.direct_sampling:
            self._set("tuner_gain", round(10 * stages["TUNER"]))

    def tune(self, center_hz: float, look_samples: int) -> Start:
        filter_hz = rtl.WIDEST_FILTER_HZ if self._needs_high_if and center_hz < rtl.NARROW_FROM_HZ else 0
        if filter_hz != self._filter_hz:
            self._set("tuner_bandwidth", filter_hz)
            self._filter_hz = filter_hz
        self._set("center_freq", rtl.tuned_hz(center_hz, self._options.ppm))
        # The Blog's driver samples directly at low frequencies. Coming back resets the tuner: AGC, and a 6 MHz filter.
        bypassed = self._library.rtlsdr_get_direct_sampling(self._handle) > 0
        if self._bypassed and not bypassed:
            self._set_up_tuner()
        self._bypassed = bypassed
        if self._thread is None:
            self._start()
        settled_s = system_clock_s() + self.settle_s
        return Start(self._stream.skip_to(settled_s), settled_s)

    def _start(self) -> None:
        self._library.rtlsdr_reset_buffer(self._handle)
        self._stream = UsbStream(self.block_s, _TRANSFERS, rtl.QUEUE_S)
        arguments = (self._handle, self._callback, ctypes.py_object(None), _TRANSFERS, 2 * self.block_samples)
        self._thread = threading.Thread(target=self._library.rtlsdr_read_async, args=arguments, daemon=True)
        self._thread.start()

    def _collect(self, values: Any, length: int, _: object) -> None:
        self._stream.put(lambda: ctypes.string_at(values, length))

    def gather(self, duration_s: float) -> None:
        self._stream.gather(duration_s)

    def poll(self, timeout_s: float) -> bytes | None:
        return self._stream.poll(timeout_s)

    def flush(self) -> float:
        return self._stream.skip_to(system_clock_s())

    def close(self) -> None:
        if self._options.bias_tee:
            self._library.rtlsdr_set_bias_tee(self._handle, 0)
        # A cancel that comes before streaming has begun is lost, so it is repeated.
        while self._thread and self._thread.is_alive():
            self._library.rtlsdr_cancel_async(self._handle)
            self._thread.join(0.05)
        self._library.rtlsdr_close(self._handle)
