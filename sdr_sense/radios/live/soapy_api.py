"""SoapySDR's C API through ctypes, since pip cannot install its Python binding."""

import ctypes
import os
from collections.abc import Mapping
from ctypes import POINTER, byref, c_bool, c_char_p, c_double, c_int, c_long, c_longlong, c_size_t, c_void_p
from functools import cache
from typing import Any

from sdr_sense.errors import RadioError
from sdr_sense.radios.live.driver import MissingDriver, load_library

RX = 1  # the only direction that this program ever passes
TIMEOUT, OVERFLOW = -1, -4


class Kwargs(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("keys", POINTER(c_char_p)), ("values", POINTER(c_char_p))]

    @classmethod
    def of(cls, pairs: Mapping[str, object]) -> "Kwargs":
        texts = c_char_p * len(pairs)
        return cls(len(pairs), texts(*map(_encoded, pairs)), texts(*map(_encoded, pairs.values())))

    def as_dict(self) -> dict[str, str]:
        return {_decoded(self.keys[k]): _decoded(self.values[k]) for k in range(self.size)}


class Range(ctypes.Structure):
    _fields_ = [("low", c_double), ("high", c_double), ("step", c_double)]


_LENGTH, _ARGS = POINTER(c_size_t), POINTER(Kwargs)
_CHANNEL, _STREAM = (c_void_p, c_int, c_size_t), (c_void_p, c_void_p)
_TIMING = (c_void_p, c_void_p, c_long)  # flags out, time out, and the timeout in microseconds
# The result and the arguments of each SoapySDRDevice_ function, as in Device.h of ABI 0.8.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "lastError": (c_char_p,),
    "enumerate": (_ARGS, _ARGS, _LENGTH),
    "make": (c_void_p, _ARGS),
    "unmake": (c_int, c_void_p),
    "writeSetting": (c_int, c_void_p, c_char_p, c_char_p),
    "readSetting": (c_char_p, c_void_p, c_char_p),
    "setSampleRate": (c_int, *_CHANNEL, c_double),
    "getSampleRate": (c_double, *_CHANNEL),
    "getSampleRateRange": (POINTER(Range), *_CHANNEL, _LENGTH),
    "listAntennas": (POINTER(c_char_p), *_CHANNEL, _LENGTH),
    "setAntenna": (c_int, *_CHANNEL, c_char_p),
    "setFrequency": (c_int, *_CHANNEL, c_double, _ARGS),
    "getFrequencyRange": (POINTER(Range), *_CHANNEL, _LENGTH),
    "setGainMode": (c_int, *_CHANNEL, c_bool),
    "listGains": (POINTER(c_char_p), *_CHANNEL, _LENGTH),
    "setGain": (c_int, *_CHANNEL, c_double),
    "setGainElement": (c_int, *_CHANNEL, c_char_p, c_double),
    "getGainRange": (Range, *_CHANNEL),
    "getGainElementRange": (Range, *_CHANNEL, c_char_p),
    "getNativeStreamFormat": (c_char_p, *_CHANNEL, POINTER(c_double)),
    "setupStream": (c_void_p, c_void_p, c_int, c_char_p, c_void_p, c_size_t, _ARGS),
    "closeStream": (c_int, *_STREAM),
    "getStreamMTU": (c_size_t, *_STREAM),
    "activateStream": (c_int, *_STREAM, c_int, c_longlong, c_size_t),
    "deactivateStream": (c_int, *_STREAM, c_int, c_longlong),
    "readStream": (c_int, *_STREAM, c_void_p, c_size_t, *_TIMING),
}


def _encoded(value: object) -> bytes:
    return str(value).encode(errors="surrogateescape")


def _decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


class Soapy:
    """The library. What it allocates for answers is never freed: they are few, and the process is short-lived."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        self.functions = {name: getattr(library, f"SoapySDRDevice_{name}") for name in _SIGNATURES}
        for name, (result, *arguments) in _SIGNATURES.items():
            self.functions[name].restype, self.functions[name].argtypes = result, arguments

    def call(self, name: str, *arguments: object) -> Any:
        """Raises what the driver threw."""
        result = self.functions[name](*(_encoded(a) if isinstance(a, str) else a for a in arguments))
        if self._library.SoapySDRDevice_lastStatus():
            raise RadioError(self.functions["lastError"]().decode(errors="replace").strip())
        return result

    def listed(self, name: str, *arguments: object) -> list[Any]:
        """Call a function that returns an array and its length."""
        length = c_size_t()
        items = self.call(name, *arguments, byref(length))
        return items[: length.value] if items else []

    def enumerate(self, args: Mapping[str, str]) -> list[dict[str, str]]:
        return [found.as_dict() for found in self.listed("enumerate", Kwargs.of(args))]

    def drivers(self) -> set[str]:
        """Those whose modules loaded."""
        self.enumerate({"driver": "null"})  # the first search loads the modules
        self._library.SoapySDR_listModules.restype = POINTER(c_char_p)
        self._library.SoapySDR_getLoaderResult.restype = Kwargs
        paths = self._library.SoapySDR_listModules(byref(length := c_size_t()))
        results = [self._library.SoapySDR_getLoaderResult(paths[k]).as_dict() for k in range(length.value)]
        return {driver for result in results for driver, error in result.items() if not error}


@cache
def _library() -> ctypes.CDLL | None:
    if path := os.environ.get("SDR_SENSE_SOAPY"):
        try:
            library: ctypes.CDLL | None = ctypes.CDLL(path)
        except OSError as error:
            raise MissingDriver(f"SDR_SENSE_SOAPY names no SoapySDR library ({error}); correct or unset it") from None
    else:
        library = load_library("SoapySDR", "libSoapySDR.so.0.8")
    if library is None:
        return None
    library.SoapySDR_getABIVersion.restype = c_char_p
    return library if library.SoapySDR_getABIVersion().startswith(b"0.8") else None


def has_soapy() -> bool:
    return _library() is not None


@cache
def soapy() -> Soapy:
    if (library := _library()) is None:
        raise MissingDriver("SoapySDR 0.8 is not installed; name the radio, as in soapy:driver=airspy, to be told how")
    return Soapy(library)
