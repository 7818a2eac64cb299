"""Any other receiver, through SoapySDR. No module drops the old tuning's samples, so each hop restarts the stream."""

import ctypes
import math
from contextlib import suppress
from ctypes import byref, c_void_p
from typing import Any

import numpy as np

from sdr_sense.errors import InputError, RadioError, unknown_name
from sdr_sense.radios.base import RadioOptions
from sdr_sense.radios.live.driver import Description, Driver, Overflow, Start, checked_rate, corrected_hz, refuse
from sdr_sense.radios.live.gain import OVERALL, Gains, Stages
from sdr_sense.radios.live.soapy_api import OVERFLOW, RX, TIMEOUT, Kwargs, Range, soapy

_FORMATS = {"CS8": np.int8, "CS16": np.int16, "CF32": np.float32}
_BIAS_TEE_KEYS = ("biastee", "bias_tx", "biasT_ctrl", "biastee_rx")  # modules have no common name for it
_NO_ARGS = Kwargs()
_LNA_STATE_DB, _MOST_LNA_STATES = 6, 6  # an SDRplay's RFGR counts steps of about this size


class SoapyDriver(Driver):
    """Its buffering is unknown, so a wide margin of samples is dropped after each retune."""

    settle_s = 0.1
    _format = "CS8"
    _active = False

    def __init__(self, args: dict[str, str], options: RadioOptions) -> None:
        self._soapy, self._options = soapy(), options
        self._stream: int | None = None
        self._bias_tee_key: str | None = None
        self._unused = (byref(ctypes.c_int()), byref(ctypes.c_longlong()))  # a read's flags and timestamp
        self._device = self._soapy.call("make", Kwargs.of(args))
        try:
            self.description = self._set_up(args)
            if options.bias_tee:
                self._find_bias_tee()
                self._power_antenna(True)
        except BaseException:
            self.close()
            raise

    def _call(self, name: str, *arguments: object) -> Any:
        return self._soapy.call(name, self._device, *arguments)

    def _rx(self, name: str, *arguments: object) -> Any:
        return self._call(name, RX, 0, *arguments)

    def _rx_list(self, name: str) -> list[Any]:
        return self._soapy.listed(name, self._device, RX, 0)

    def _set_up(self, args: dict[str, str]) -> Description:
        model = args.get("label", args["driver"])
        refuse(self._options, model, "amp", "direct_sampling")
        if self._options.antenna is not None:
            self._choose_antenna(self._options.antenna)
        rates_hz = sorted((rates.low, rates.high) for rates in self._rx_list("getSampleRateRange")) or [(0, math.inf)]
        usual_hz = next((max(low, 2.4e6) for low, high in rates_hz if high >= 2.4e6), rates_hz[-1][1])
        self._rx("setSampleRate", checked_rate(self._options, usual_hz, rates_hz, model))
        self._rx("setGainMode", False)
        names = [name.decode() for name in self._rx_list("listGains")]
        named = {name: _steps_db(self._rx("getGainElementRange", name)) for name in names}
        if named.keys() == {"IFGR", "RFGR"}:
            gains = _gains_from_reductions(named)
        else:
            gains = Gains.of_one_stage(OVERALL, _steps_db(self._rx("getGainRange")), named)
        ranges_hz = [(each.low, each.high) for each in self._rx_list("getFrequencyRange")]
        if not ranges_hz:
            raise RadioError("it has no tuner")
        native = self._rx("getNativeStreamFormat", byref(full_scale := ctypes.c_double())).decode()
        self._format = native if native in _FORMATS else "CF32"
        self._to_int16 = 32768 / (full_scale.value if native in _FORMATS else 1.0)
        self._open_stream()
        # Few converters behind a wider format have more than 12 true bits.
        dtype, step = ("int8", 1.0) if native == "CS8" else ("int16", self._to_int16 if native == "CS16" else 16.0)
        rate_hz, public_model = self._rx("getSampleRate"), args["driver"]  # a label may hold a serial or an address
        return Description(model, "SoapySDR", rate_hz, ranges_hz, gains, dtype, step, public_model=public_model)

    def _choose_antenna(self, asked: str) -> None:
        names = {name.decode().lower(): name.decode() for name in self._rx_list("listAntennas")}
        if not names:
            refuse(self._options, "this radio", "antenna")
        if asked.lower() not in names:
            raise unknown_name("antenna", asked, names.values())
        self._rx("setAntenna", names[asked.lower()])

    def _find_bias_tee(self) -> None:
        for key in _BIAS_TEE_KEYS:
            with suppress(RadioError):
                if self._call("readSetting", key):
                    self._bias_tee_key = key
                    return
        raise InputError(f"the driver of {self.description.model} has no bias tee; leave --bias-tee out")

    def _power_antenna(self, on: bool) -> None:
        if self._bias_tee_key:
            self._call("writeSetting", self._bias_tee_key, "true" if on else "false")

    def _open_stream(self) -> None:
        self._stream = self._call("setupStream", RX, self._format, None, 0, _NO_ARGS)
        self.block_samples = self._call("getStreamMTU", self._stream)
        self._block = np.empty(2 * self.block_samples, _FORMATS[self._format])
        self._buffers: Any = (c_void_p * 1)(self._block.ctypes.data)

    def _close_stream(self) -> None:
        if self._stream:
            self._stop()
            stream, self._stream = self._stream, None
            self._call("closeStream", stream)

    def _stop(self) -> None:
        if self._active:
            self._active = False
            self._call("deactivateStream", self._stream, 0, 0)

    def _start(self) -> None:
        if code := self._call("activateStream", self._stream, 0, 0, 0):
            raise RadioError(f"its stream did not start (SoapySDR error {code})")
        self._active = True

    def set_gain(self, stages: Stages) -> None:
        for name, db in stages.items():
            if name == OVERALL:
                self._rx("setGain", db)
            else:
                self._rx("setGainElement", name, db)

    def tune(self, center_hz: float, look_samples: int) -> Start:
        self._stop()
        self._rx("setFrequency", corrected_hz(center_hz, self._options.ppm), _NO_ARGS)
        self._start()
        first_s = self.flush()
        return Start(first_s, first_s + self.settle_s)

    def poll(self, timeout_s: float) -> bytes | None:
        # Always a whole block: modules lose their place in their ring if one is left half read.
        arguments = (self._buffers, self.block_samples, *self._unused, round(timeout_s * 1e6))
        count = _count(self._soapy.functions["readStream"](self._device, self._stream, *arguments))
        return self._values(self._block[: 2 * count]).tobytes() if count else None

    def _values(self, block: np.ndarray) -> np.ndarray:
        """Stretched so that the converter's limits are those of the integer type, where clipping is looked for."""
        if self._format == "CS8":
            return block
        return np.clip(np.rint(block * np.float32(self._to_int16)), -32768, 32767).astype(np.int16)

    def close(self) -> None:
        with suppress(RadioError):
            self._power_antenna(False)
        with suppress(RadioError):
            self._close_stream()
        self._call("unmake")


def _steps_db(gains: Range) -> list[float]:
    step_db = max(gains.step, 1.0)
    return [round(gains.low + k * step_db, 1) for k in range(math.floor((gains.high - gains.low) / step_db) + 1)]


def _gains_from_reductions(named: dict[str, list[float]]) -> Gains:
    """An SDRplay's stages are reductions, and so is its module's overall figure. Here more is more, as on any radio."""
    least_db, most_db = named["IFGR"][0], named["IFGR"][-1]
    states = min(int(named["RFGR"][-1]), _MOST_LNA_STATES)
    range_db = int(most_db - least_db) + states * _LNA_STATE_DB
    totals = {}
    for db in range(range_db + 1):
        reduction_db = range_db - db
        state = min(reduction_db // (2 * _LNA_STATE_DB), states)  # the two stages share it
        totals[float(db)] = {"IFGR": least_db + reduction_db - state * _LNA_STATE_DB, "RFGR": float(state)}
    return Gains(totals, named, range_db / 2)


def _count(result: int) -> int:
    """The samples that a read gave."""
    if result == OVERFLOW:
        raise Overflow
    if result < TIMEOUT:
        raise RadioError(f"its stream failed (SoapySDR error {result})")
    return max(result, 0)
