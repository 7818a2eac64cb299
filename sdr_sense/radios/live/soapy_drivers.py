"""Receivers behind SoapySDR. No module drops the old tuning's samples, so each hop restarts the stream."""

import ctypes
import math
import time
from contextlib import suppress
from ctypes import byref, c_void_p
from typing import Any

import numpy as np

from sdr_sense.errors import InputError, RadioError
from sdr_sense.radios.base import RadioOptions, system_clock_s
from sdr_sense.radios.live import rtl
from sdr_sense.radios.live.driver import Description, Driver, Overflow, Start, checked_rate, corrected_hz, refuse_amp
from sdr_sense.radios.live.gain import OVERALL, Gains, Stages
from sdr_sense.radios.live.soapy_api import OVERFLOW, RX, TIMEOUT, Kwargs, Range, soapy

_FORMATS = {"CS8": np.int8, "CS16": np.int16, "CF32": np.float32}
_BIAS_TEE_KEYS = ("biastee", "bias_tx", "biasT_ctrl", "biastee_rx")  # modules have no common name for it
_NO_ARGS = Kwargs()


class SoapyDriver(Driver):
    """Any receiver. Its buffering is unknown, so a wide margin of samples is dropped after each retune."""

    _MARGIN_S = 0.1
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
        refuse_amp(self._options, model)
        rates_hz = sorted((rates.low, rates.high) for rates in self._rx_list("getSampleRateRange")) or [(0, math.inf)]
        usual_hz = next((max(low, 2.4e6) for low, high in rates_hz if high >= 2.4e6), rates_hz[-1][1])
        self._rx("setSampleRate", checked_rate(self._options, usual_hz, rates_hz, model))
        self._rx("setGainMode", False)
        names = [name.decode() for name in self._rx_list("listGains")]
        named = {name: _steps_db(self._rx("getGainElementRange", name)) for name in names}
        gains = Gains.of_one_stage(OVERALL, _steps_db(self._rx("getGainRange")), named)
        ranges_hz = [(each.low, each.high) for each in self._rx_list("getFrequencyRange")]
        if not ranges_hz:
            raise RadioError("it has no tuner")
        native = self._rx("getNativeStreamFormat", byref(full_scale := ctypes.c_double())).decode()
        self._format = native if native in _FORMATS else "CF32"
        self._to_int16 = 32768 / (full_scale.value if native in _FORMATS else 1.0)
        self._open_stream({})
        # Few converters behind a wider format have more than 12 true bits.
        dtype, step = ("int8", 1.0) if native == "CS8" else ("int16", self._to_int16 if native == "CS16" else 16.0)
        return Description(model, "SoapySDR", self._rx("getSampleRate"), ranges_hz, gains, dtype, step)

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

    def _open_stream(self, args: dict[str, int]) -> None:
        self._close_stream()
        self._stream = self._call("setupStream", RX, self._format, None, 0, Kwargs.of(args))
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

    def _start(self) -> float:
        if code := self._call("activateStream", self._stream, 0, 0, 0):
            raise RadioError(f"its stream did not start (SoapySDR error {code})")
        self._active = True
        return system_clock_s()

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
        return Start(first_s, first_s + self._MARGIN_S)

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


def _count(result: int) -> int:
    """The samples that a read gave."""
    if result == OVERFLOW:
        raise Overflow
    if result < TIMEOUT:
        raise RadioError(f"its stream failed (SoapySDR error {result})")
    return max(result, 0)


class SoapyRtlSdr(SoapyDriver):
    def _set_up(self, args: dict[str, str]) -> Description:
        tuner = next((t for t in rtl.TUNERS.values() if t.name in args.get("tuner", "")), rtl.UNKNOWN_TUNER)
        # The module cuts a gain to whole decibels and the tuner rounds that up, so some steps cannot be reached.
        steps = tuner.tenths_db
        reached = [step for below, step in zip((-1000, *steps), steps, strict=False) if step // 10 * 10 > below]
        description = rtl.describe(
            "SoapySDR", tuner._replace(tenths_db=reached), self._options, args.get("product", "")
        )
        self._rx("setSampleRate", description.sample_rate_hz)
        self._rx("setGainMode", False)
        if ppm := round(self._options.ppm):
            self._rx("setFrequencyComponent", "CORR", ppm, _NO_ARGS)
        self.block_samples = 0  # the stream is opened once the length of a look is known
        return description

    def tune(self, center_hz: float, look_samples: int) -> Start:
        # By component, since the plain call resets the ppm. Stopping the stream then fills the time to settle.
        self._rx("setFrequencyComponent", "RF", rtl.tuned_hz(center_hz, self._options.ppm), _NO_ARGS)
        settled_s = system_clock_s() + rtl.SETTLE_S
        self._stop()
        if (samples := rtl.block_samples(look_samples)) != self.block_samples:
            ring = math.ceil(rtl.QUEUE_S * self.description.sample_rate_hz / samples)
            self._open_stream({"bufflen": 2 * samples, "buffers": ring})
        time.sleep(max(0.0, settled_s - system_clock_s()))
        first_s = self._start()
        return Start(first_s, first_s)

    def _values(self, block: np.ndarray) -> np.ndarray:
        """Unsigned again, as the dongle sent them."""
        return block.view(np.uint8) ^ 0x80


class SoapyHackRF(SoapyDriver):
    """Reads the module's ring directly, because it has a race that `readStream` hides.

    If a transfer arrives while a slot is checked out, the module skips a slot, and later hands out its old contents
    as new. So each slot is marked once it is spent, and one that still bears the mark counts as an overflow.
    """

    _SPENT = b"sdr-sense: this slot is spent"
    _SETTLE_S = 0.002
    _POWER_UP_S = 0.02  # for an amplifier on the bias tee, which loses power whenever the stream stops
    _FIFO_SAMPLES = 16384
    _AMP_DB = 14.0
    _amp_db = 0.0

    def _set_up(self, args: dict[str, str]) -> Description:
        rate_hz = checked_rate(self._options, 20e6, [(2e6, 20e6)], "a HackRF")
        self._rx("setSampleRate", rate_hz)
        self._rx("setBandwidth", 0.8 * rate_hz)
        self._open_stream({"buffers": 64})
        self._slots = []
        for slot in range(self._call("getNumDirectAccessBuffers", self._stream)):
            self._call("getDirectAccessBufferAddrs", self._stream, slot, self._buffers)
            self._slots.append(self._buffers[0])
        return Description("HackRF", "SoapySDR", rate_hz, [(1e6, 6e9)], self._gains(), "int8")

    def _gains(self) -> Gains:
        """Always by stage, since the module's own split of one figure switches the amplifier on."""
        amp_db = self._AMP_DB if self._options.amp else 0.0
        totals = {}
        for db in range(0, 103, 2):
            lna_db = min(40, (db + 8) // 16 * 8)
            totals[float(db)] = {"LNA": float(lna_db), "VGA": float(db - lna_db), "AMP": amp_db}
        return Gains(totals, {"LNA": range(0, 41, 8), "VGA": range(0, 63, 2), "AMP": (0.0, self._AMP_DB)}, 30.0)

    def _call(self, name: str, *arguments: object) -> Any:
        """The module only logs a refused setting. Its message for a retune even crashes it, which tells as much."""
        self._soapy.logged_errors.clear()
        result = super()._call(name, *arguments)
        if self._soapy.logged_errors:
            raise RadioError(f"{name} failed with a USB error")
        return result

    def set_gain(self, stages: Stages) -> None:
        self._amp_db = stages["AMP"]
        super().set_gain(stages)

    def tune(self, center_hz: float, look_samples: int) -> Start:
        self._rx("setFrequencyComponent", "RF", corrected_hz(center_hz, self._options.ppm), _NO_ARGS)
        self._stop()
        for slot in self._slots:
            ctypes.memmove(slot, self._SPENT, len(self._SPENT))
        starting_s = system_clock_s()
        first_s = self._start()
        spoilt_s = self._SETTLE_S + self._FIFO_SAMPLES / self.description.sample_rate_hz
        if self._amp_db or self._bias_tee_key:
            # Stopping has switched both off, and the module sets the amplifier only while the stream runs.
            self._rx("setGainElement", "AMP", self._amp_db)
            self._power_antenna(True)
            spoilt_s += system_clock_s() - starting_s + (self._POWER_UP_S if self._bias_tee_key else 0.0)
        # A transfer holds more than a look, so dropping its start seldom costs time.
        return Start(first_s, first_s + spoilt_s)

    def poll(self, timeout_s: float) -> bytes | None:
        functions, slot = self._soapy.functions, ctypes.c_size_t()
        arguments = (byref(slot), self._buffers, *self._unused, round(timeout_s * 1e6))
        if not (count := _count(functions["acquireReadBuffer"](self._device, self._stream, *arguments))):
            return None
        functions["releaseReadBuffer"](self._device, self._stream, slot)
        block = ctypes.string_at(self._buffers[0], 2 * count)
        ctypes.memmove(self._buffers[0], self._SPENT, len(self._SPENT))
        if block.startswith(self._SPENT):
            raise Overflow
        return block

    def close(self) -> None:
        if self._amp_db:
            with suppress(RadioError):
                self._rx("setGainElement", "AMP", 0)
        super().close()
