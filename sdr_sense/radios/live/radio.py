"""A real radio as the rest of the program sees it: set up once, and reopened when it is lost."""

import atexit
import logging
import statistics
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from sdr_sense.errors import InputError, RadioError, SenseError
from sdr_sense.radios.base import CaptureFailed, IQRadio, RadioOptions, system_clock_s
from sdr_sense.radios.live.gain import LEAST_NOISE, Level, Stages, gain_setting, parse_gain, pick_gain
from sdr_sense.radios.live.process import OPEN_S, DriverFailed, DriverProcess
from sdr_sense.radios.live.routes import Opened
from sdr_sense.units import format_hz, format_range

log = logging.getLogger(__name__)

_HANG_S = 2.0  # beyond the time that the samples themselves take
_LONGEST_BLOCK = 131072  # samples; a read may have to wait for two
_BACK_OFF_S = (0.05, 3.0)
_START_S = 5.0  # `start` waits this long for a radio that is lost meanwhile
_SURVEYED = 8  # tunings, at most, for the pick of the gain
_LEVEL_SAMPLES = 16384

_opening = threading.Lock()
_taken: set[str] = set()  # the names of the radios that this program has open


class LiveRadio(IQRadio):
    def __init__(self, source: str, options: RadioOptions) -> None:
        self._source, self._options = source, options
        asked = parse_gain(options.gain)
        self._picks_gain = asked is None
        self._center_hz: float | None = None
        self._hops_s: deque[float] = deque(maxlen=15)
        self._present, self._closing = threading.Event(), threading.Event()
        self._loss_unseen, self._cause = False, ""
        self._recovery: threading.Thread | None = None
        self._replacing = threading.Lock()
        self._process = DriverProcess()
        try:
            with _opening:
                self._opened: Opened = self._process.call("open", source, options, set(_taken), within_s=OPEN_S)
                self.name, _, self.description = self._opened
                self.sample_rate_hz, self.ranges_hz = self.description.sample_rate_hz, self.description.ranges_hz
                gains = self.description.gains
                self._stages = gains.usual if asked is None else gains.resolve(asked, self.name)
                self._process.call("set_gain", self._stages, within_s=OPEN_S)
                _taken.add(self.name)
        except BaseException as error:
            self._process.close()
            if isinstance(error, DriverFailed):
                raise RadioError(f"cannot open {source or 'a radio'}: {error}; run `sdr-sense devices`") from None
            raise
        self._present.set()
        atexit.register(self.close)

    @property
    def healthy(self) -> bool:  # type: ignore[override]
        """False at least once for each loss, however quickly the radio came back."""
        unseen, self._loss_unseen = self._loss_unseen, False
        return self._present.is_set() and not unseen

    @property
    def retune_s(self) -> float:  # type: ignore[override]
        return statistics.median(self._hops_s.copy() or [0.0])

    @property
    def gain_choices(self) -> list[str | float]:
        """The gains that the automatic pick chooses among, rising."""
        return [gain_setting(stages) for stages in self.description.gains.choices]

    @property
    def settings(self) -> dict[str, str | float]:
        settings = super().settings | {"gain": gain_setting(self._stages), "ppm": self._options.ppm}
        return settings | {"driver": self.description.route} | ({"bias_tee": "on"} if self._options.bias_tee else {})

    def start(self, centers_hz: Sequence[float], narrowest_hz: float, dwell_s: float | None) -> None:
        super().start(centers_hz, narrowest_hz, dwell_s)
        for center_hz in centers_hz:
            self._check_range(center_hz)
        try:
            level = self._settle_gain(centers_hz)
        except CaptureFailed:
            log.warning("%s gave no samples to check its gain by.", self.name)
            return
        gain, how = self.settings["gain"], "picked" if self._picks_gain else "set"
        shown = gain if isinstance(gain, str) else f"{gain:g} dB"
        model, rate = self.description.model, format_hz(self.sample_rate_hz)
        log.info("Using %s (%s), sampling at %s, with gain %s at %s.", self.name, model, rate, how, shown)
        if level.noise < LEAST_NOISE:
            fix = "check the antenna" if self._picks_gain else "raise -g, or leave it out"
            log.warning("At this gain %s barely shows its noise, so weak signals will be missed; %s.", self.name, fix)
        elif level.clips:
            fix = "use an attenuator or a filter" if self._picks_gain else "lower -g, or leave it out"
            log.warning("A strong signal overloads %s, so bands near it will be unknown; %s.", self.name, fix)

    def _settle_gain(self, centers_hz: Sequence[float]) -> Level:
        """Pick the gain if none was given. Either way, return the level that it gives."""
        tunings_hz = self._sample_of(centers_hz)
        levels = {center_hz: self._level(center_hz) for center_hz in tunings_hz}
        # Not the very quietest, which may be a tuning that failed to lock.
        quiet_hz = sorted(levels, key=lambda hz: levels[hz].noise)[min(1, len(levels) - 1)]
        loud_hz = max(levels.keys() & centers_hz or levels, key=lambda hz: levels[hz].peak)
        first = Level(levels[quiet_hz].noise, levels[loud_hz].peak)
        if not self._picks_gain:
            return first
        choices = self.description.gains.choices
        present = choices.index(self._stages)

        @cache
        def level_at(choice: int) -> Level:
            if choice == present:
                return first
            self._set_gain(choices[choice])
            return Level(self._level(quiet_hz).noise, self._level(loud_hz).peak)

        try:
            choice = pick_gain(level_at, present, len(choices))
        except CaptureFailed:
            self._set_gain(choices[present])
            raise
        self._set_gain(choices[choice])
        return level_at(choice)

    def _sample_of(self, centers_hz: Sequence[float]) -> list[float]:
        """A few of the tunings, and two beside them all, in case signals fill every one and hide the noise."""
        ordered = sorted(set(centers_hz)) or [sum(self.ranges_hz[0]) / 2]
        some = {ordered[round(k)] for k in np.linspace(0, len(ordered) - 1, _SURVEYED)}
        beside = (ordered[0] - 5 * self.sample_rate_hz, ordered[-1] + 5 * self.sample_rate_hz)
        return [hz for hz in beside if self.can_tune(hz)] + sorted(some)

    def _level(self, center_hz: float) -> Level:
        give_up_s = system_clock_s() + _START_S
        while self._present.wait(give_up_s - system_clock_s()) and system_clock_s() < give_up_s:
            with suppress(CaptureFailed):
                return Level.of(self.read(center_hz, _LEVEL_SAMPLES)[0], self.description.step)
        raise CaptureFailed(self._cause)

    def set_gain(self, gain: str | float) -> None:
        """Hold this gain from now on. Not while a `Sensor` runs, whose noise floor belongs to one gain."""
        self._picks_gain = False
        self._set_gain(self.description.gains.resolve(parse_gain(gain) or {}, self.name))

    def _set_gain(self, stages: Stages) -> None:
        with self._replacing:
            self._stages, self._center_hz = stages, None
        if self._present.is_set():  # otherwise the recovery sets it
            with suppress(CaptureFailed):
                self._call("set_gain", stages, within_s=_HANG_S)

    def can_tune(self, center_hz: float) -> bool:
        return any(low <= center_hz <= high for low, high in self.ranges_hz)

    def _check_range(self, center_hz: float) -> None:
        """Drivers accept any frequency, and out of range give noise that looks like a free band."""
        if not self.can_tune(center_hz):
            ranges = ", ".join(format_range(*range_hz) for range_hz in self.ranges_hz)
            raise InputError(f"{self.name} cannot tune to {format_hz(center_hz)}; it covers {ranges}")

    def read(self, center_hz: float, n_samples: int) -> tuple[np.ndarray, float]:
        hops = center_hz != self._center_hz
        if hops:
            self._check_range(center_hz)
        began_s = system_clock_s()
        values, t_s = self._call("read", float(center_hz), int(n_samples), within_s=self._patience_s(n_samples))
        if hops:
            self._center_hz = center_hz
            self._hops_s.append(max(0.0, system_clock_s() - began_s - n_samples / self.sample_rate_hz))
        return np.frombuffer(values, self.description.dtype), t_s

    def _patience_s(self, n_samples: int) -> float:
        return _HANG_S + (n_samples + 2 * _LONGEST_BLOCK) / self.sample_rate_hz

    def _call(self, method: str, *arguments: object, within_s: float) -> Any:
        if self._closing.is_set():
            raise RadioError(f"{self.name} is closed")
        if not self._present.wait(0.01):  # the wait keeps a caller that retries from spinning
            raise CaptureFailed(f"{self.name} is lost: {self._cause}")
        try:
            return self._process.call(method, *arguments, within_s=within_s)
        except RadioError as error:
            self._lose(str(error))
            raise CaptureFailed(f"{self.name} is lost: {error}") from None

    def _lose(self, cause: str) -> None:
        self._present.clear()
        self._loss_unseen, self._cause = True, cause
        if not self._closing.is_set():
            log.info("Reopening %s: %s.", self.name, cause)
            self._recovery = threading.Thread(target=self._recover, name="radio recovery", daemon=True)
            self._recovery.start()

    def _recover(self) -> None:
        """An old handle never works again, and a driver's state is suspect, so each open device gets a new process."""
        delay_s, spent = _BACK_OFF_S[0], True
        while True:
            if spent:
                self._process.close()
            if self._closing.wait(delay_s):
                return
            delay_s = min(2 * delay_s, _BACK_OFF_S[1])
            with suppress(SenseError, CaptureFailed, OSError):
                with self._replacing:
                    if self._closing.is_set():
                        return
                    if spent:
                        self._process = DriverProcess()
                spent = False
                self._process.call("reopen", self._source, self._options, self._opened, within_s=OPEN_S)
                spent = True
                self._restore()
                return
            spent = spent or not self._process.usable

    def _restore(self) -> None:
        """It is back once samples flow at the gain in force: a stalled dongle opens without complaint."""
        center_hz = self._center_hz or sum(self.ranges_hz[0]) / 2
        while not self._present.is_set():
            stages = self._stages
            self._process.call("set_gain", stages, within_s=_HANG_S)
            self._process.call("read", center_hz, _LEVEL_SAMPLES, within_s=self._patience_s(_LEVEL_SAMPLES))
            with self._replacing:
                if stages is self._stages:
                    self._present.set()

    def close(self) -> None:
        with self._replacing:
            if self._closing.is_set():
                return
            self._closing.set()
        atexit.unregister(self.close)
        self._process.close()
        if self._recovery:
            self._recovery.join()
        if self._options.bias_tee and not (self._present.is_set() and self._process.ended_cleanly):
            self._switch_off()
        _taken.discard(self.name)

    def _switch_off(self) -> None:
        """A driver that crashed or hung has left the antenna port powered."""
        with suppress(SenseError), DriverProcess() as process:
            process.call("reopen", self._source, self._options, self._opened, within_s=_START_S)
