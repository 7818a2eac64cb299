"""HackRFs that libhackrf sees on the bus. SoapySDR leaves out one that does not open; this route says why."""

import ctypes
from collections.abc import Iterator

from sdr_sense.errors import RadioError
from sdr_sense.radios.base import RadioOptions
from sdr_sense.radios.live import diagnosis
from sdr_sense.radios.live.driver import UNREADABLE, Device, Driver, MissingDriver, load_library


class _DeviceList(ctypes.Structure):
    _fields_ = [("serials", ctypes.POINTER(ctypes.c_char_p)), ("rest", ctypes.c_void_p * 2), ("count", ctypes.c_int)]


def name_of(serial: str) -> str:
    return f"hackrf:{serial.lstrip('0') or UNREADABLE}"


def selects(which: str, serial: str) -> bool:
    """The end of a serial is enough, as in HackRF's own tools."""
    return serial.endswith(which.lower())


def find(kind: str, which: str) -> Iterator[Device]:
    library = load_library("hackrf", "libhackrf.so.0")
    if library is None:
        raise MissingDriver(diagnosis.missing("libhackrf", "hackrf"))
    library.hackrf_init()
    library.hackrf_device_list.restype = ctypes.POINTER(_DeviceList)
    if listed := library.hackrf_device_list():
        serials = [(serial or b"").decode() for serial in listed.contents.serials[: listed.contents.count]]
        library.hackrf_device_list_free(listed)
        yield from (Device(name_of(serial), _explain) for serial in serials if not serial or selects(which, serial))


def _explain(options: RadioOptions) -> Driver:
    from sdr_sense.radios.live.soapy import require_module

    try:
        require_module("hackrf")
    except MissingDriver as error:
        raise RadioError(str(error)) from None
    raise diagnosis.open_failure("hackrf")
