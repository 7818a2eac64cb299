"""A real radio as the rest of the program sees it: at the antenna's frequencies, and with a gain that suits the air."""

import logging
import math
import statistics
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from sdr_sense.capture import Capture
from sdr_sense.errors import InputError
from sdr_sense.radios.base import CaptureFailed, IQRadio, LowerGain, RadioOptions, system_clock_s
from sdr_sense.radios.live import sweep
from sdr_sense.radios.live.connection import RETURN_S, Connection
from sdr_sense.radios.live.driver import corrected_hz
from sdr_sense.radios.live.gain import AMPLE_NOISE, LEAST_NOISE, AdcLevel, Stages, gain_setting, parse_gain, pick_gain
from sdr_sense.radios.shift import shifted_ranges
from sdr_sense.units import format_db, format_hz, format_range, format_sample_rate

log = logging.getLogger(__name__)

_SURVEYED = 8  # tunings, at most, for the pick of the gain
_LEVEL_SAMPLES = 16384
_LEAST_STEP_DB = 2.0  # a smaller change of gain is not worth making


class LiveRadio(IQRadio):
    def __init__(self, source: str, options: RadioOptions) -> None:
        self._options, self.shift_hz = options, options.shift_hz
        self._picks_gain = parse_gain(options.gain) is None
        self._hops_s: deque[float] = deque(maxlen=15)
        self._then_hz: float | None = None
        self._quiet: AdcLevel | None = None  # at the usual gain
        self.connection = Connection(source, options)
        self.name, self.description = self.connection.name, self.connection.description
        self.sample_rate_hz, self.clock_hz = self.description.sample_rate_hz, self.description.clock_hz
        self._usual = self._lower = self.connection.stages
        try:
            self.ranges_hz = shifted_ranges(self.description.ranges_hz, self.shift_hz, self.name)
        except InputError:
            self.close()
            raise
        if self.description.sweeps:
            # The firmware takes whole megahertz, so a crystal's error moves the raster itself.
            fast = 1 + options.ppm * 1e-6
            offsets_hz = tuple(fast * offset_hz + self.shift_hz for offset_hz in sweep.RASTER.offsets_hz)
            self.raster = sweep.RASTER._replace(step_hz=fast * sweep.RASTER.step_hz, offsets_hz=offsets_hz)

    @property
    def healthy(self) -> bool:  # type: ignore[override]
        return self.connection.present.is_set()

    @property
    def losses(self) -> int:  # type: ignore[override]
        return self.connection.losses

    @property
    def span_hz(self) -> float:  # type: ignore[override]
        return min(super().span_hz, self.description.filter_hz)

    @property
    def retune_s(self) -> float:  # type: ignore[override]
        return statistics.median(self._hops_s.copy() or [0.0])

    @property
    def gain_choices(self) -> list[str | float]:
        """The gains that the automatic pick chooses among, rising."""
        return [gain_setting(stages) for stages in self.description.gains.choices]

    @property
    def settings(self) -> dict[str, str | float]:
        options = self._options
        settings = super().settings | {"gain": gain_setting(self._usual), "ppm": options.ppm}
        if_given: dict[str, str | float] = {
            "bias_tee": "on" * options.bias_tee,
            "antenna": (options.antenna or "").upper(),
            "direct_sampling": "on" * options.direct_sampling,
            "shift_hz": options.shift_hz,
        }
        return settings | {"driver": self.description.route} | {key: value for key, value in if_given.items() if value}

    def start(self, centers_hz: Sequence[float], narrowest_hz: float, dwell_s: float | None) -> None:
        super().start(centers_hz, narrowest_hz, dwell_s)
        for center_hz in centers_hz:
            self._check_range(center_hz)
        for caution in self.description.cautions:
            log.warning("%s %s.", self.name, caution)
        try:
            self._quiet = level = self._settle_gain(centers_hz)
        except CaptureFailed:
            log.warning("%s gave no samples to check its gain by.", self.name)
            return
        gain, how = self.settings["gain"], "picked" if self._picks_gain else "set"
        shown = gain if isinstance(gain, str) else format_db(gain)
        model, rate = self.description.model, format_sample_rate(self.sample_rate_hz)
        log.info("Using %s (%s), sampling at %s, with gain %s at %s.", self.name, model, rate, how, shown)
        if level.noise < LEAST_NOISE:
            advice = self.gain_advice(overloaded=False)
            log.warning(
                "At this gain %s barely shows its noise, so weak signals will be missed. %s.", self.name, advice
            )
        elif level.clips and not self.lower_gain:
            advice = self.gain_advice(overloaded=True)
            log.warning("A strong signal overloads %s, so bands near it will be unknown. %s.", self.name, advice)

    def gain_advice(self, overloaded: bool) -> str:
        better = [] if self._picks_gain else self._gains_for(LEAST_NOISE if overloaded else AMPLE_NOISE, overloaded)
        if not better:
            return "Use an attenuator or a filter" if overloaded else "Check the antenna"
        gains, stages = self.description.gains, better[0]
        # Noise that hardly moves the converter cannot be measured, so the middle gain is the best next try.
        if not overloaded and gains.total_db(self._usual) < gains.total_db(gains.usual):
            stages = min(stages, gains.usual, key=gains.total_db)
        setting = gain_setting(stages)
        return f"{'Lower' if overloaded else 'Raise'} the gain with -g {setting}, or leave -g out"

    def _gains_for(self, noise: float, lower: bool) -> list[Stages]:
        """The lower or the higher gains that should show this much noise, rising; or else the highest of all."""
        if self._quiet is None:
            return []
        gains = self.description.gains
        usual_db, side = gains.total_db(self._usual), -1 if lower else 1
        totals_db = [db for db in gains.totals if side * (db - usual_db) >= _LEAST_STEP_DB]
        enough_db = [db for db in totals_db if self._quiet.noise_after(db - usual_db) >= noise]
        return [gains.totals[db] for db in enough_db or ([] if lower else totals_db[-1:])]

    def _settle_gain(self, centers_hz: Sequence[float]) -> AdcLevel:
        """Pick the gain if none was given. Either way, return the level that it gives."""
        self.lower_gain = None
        self._hold(self._usual)
        levels = {center_hz: self._level(center_hz) for center_hz in self._sample_of(centers_hz)}
        # Not the very quietest, which may be a tuning that failed to lock.
        quiet_hz = sorted(levels, key=lambda hz: levels[hz].noise)[min(1, len(levels) - 1)]
        loud_hz = max(levels.keys() & centers_hz or levels, key=lambda hz: levels[hz].peak)
        first = AdcLevel(levels[quiet_hz].noise, levels[loud_hz].peak)
        if not self._picks_gain:
            return first
        choices = self.description.gains.choices
        present = choices.index(self._usual)

        @cache
        def level_at(choice: int) -> AdcLevel:
            if choice == present:
                return first
            self.connection.set_gain(choices[choice])
            return AdcLevel(self._level(quiet_hz).noise, self._level(loud_hz).peak)

        try:
            choice = pick_gain(level_at, present, len(choices))
            self._usual, self._quiet = choices[choice], level_at(choice)
            self._find_lower_gain(quiet_hz, level_at(choice))
        finally:
            self.connection.set_gain(self._usual)
        return level_at(choice)

    def _find_lower_gain(self, quiet_hz: float, usual: AdcLevel) -> None:
        """A tuner's steps are only nominal, so each likely gain is tried."""
        self._lower = self._usual
        for stages in self._gains_for(LEAST_NOISE, lower=True):
            self.connection.set_gain(stages)
            if (noise := self._level(quiet_hz).noise) >= LEAST_NOISE:
                self._lower, self.lower_gain = (
                    stages,
                    LowerGain(gain_setting(stages), 20 * math.log10(usual.noise / noise)),
                )
                return

    def _sample_of(self, centers_hz: Sequence[float]) -> list[float]:
        """A few of the tunings, and two beside them all, in case signals fill every one and hide the noise."""
        ordered = sorted(set(centers_hz)) or [sum(self.ranges_hz[0]) / 2]
        some = {ordered[round(k)] for k in np.linspace(0, len(ordered) - 1, _SURVEYED)}
        beside = (ordered[0] - 5 * self.sample_rate_hz, ordered[-1] + 5 * self.sample_rate_hz)
        return [hz for hz in beside if self.can_tune(hz)] + sorted(some)

    def _level(self, center_hz: float) -> AdcLevel:
        give_up_s = system_clock_s() + RETURN_S
        while self.connection.present.wait(give_up_s - system_clock_s()) and system_clock_s() < give_up_s:
            with suppress(CaptureFailed):
                return AdcLevel.of(self.read(center_hz, _LEVEL_SAMPLES)[0], self.description.step)
        raise CaptureFailed(self.connection.cause)

    def set_gain(self, gain: str | float) -> None:
        """Hold this gain from now on. Not while a `Sensor` runs, whose noise floor belongs to one gain."""
        self._picks_gain, self.lower_gain, self._quiet = False, None, None
        self._hold(self.description.gains.resolve(parse_gain(gain) or {}, self.name))

    def _hold(self, stages: Stages) -> None:
        self._usual = self._lower = stages
        self.connection.set_gain(stages)

    def use_lower_gain(self, lowered: bool) -> None:
        self.connection.set_gain(self._lower if lowered else self._usual)

    def can_tune(self, center_hz: float) -> bool:
        return any(low <= center_hz <= high for low, high in self.ranges_hz)

    def _check_range(self, center_hz: float) -> None:
        """Drivers accept any frequency, and out of range give noise that looks like a free band."""
        if not self.can_tune(center_hz):
            ranges = ", ".join(format_range(*range_hz) for range_hz in self.ranges_hz)
            raise InputError(f"{self.name} cannot tune to {format_hz(center_hz)}; it covers {ranges}")

    def read(self, center_hz: float, n_samples: int) -> tuple[np.ndarray, float]:
        tuned_hz = float(center_hz - self.shift_hz)
        hops = tuned_hz != self.connection.center_hz
        if hops:
            self._check_range(center_hz)
        began_s = system_clock_s()
        then_hz, self._then_hz = self._then_hz, None
        values, t_s = self.connection.read(tuned_hz, int(n_samples), then_hz)
        if hops:
            self._hops_s.append(max(0.0, system_clock_s() - began_s - n_samples / self.sample_rate_hz))
        return np.frombuffer(values, self.description.dtype), t_s

    def announce(self, then_hz: float) -> None:
        self._then_hz = float(then_hz - self.shift_hz) if self.can_tune(then_hz) else None

    def start_sweeps(self, narrowest_hz: float) -> None:
        self.framing = sweep.framing_for(narrowest_hz)

    def sweep(self, centers_hz: Sequence[float], passes: int) -> Iterator[Capture]:
        # To the nearest kilohertz, which undoes the rounding of the centres.
        tuned_hz = tuple(round(corrected_hz(hz - self.shift_hz, self._options.ppm), -3) for hz in centers_hz)
        self.connection.center_hz = None
        takes_s = passes * sweep.longest_pass_s(tuned_hz)
        values, t_s = self.connection.call("sweep", tuned_hz, passes, self.framing.look_samples, takes_s=takes_s)
        # Each is transformed only when it is wanted, since the spectra of a long sweep would fill the memory.
        return (
            Capture.from_iq(looks, center_hz, self.sample_rate_hz, self.framing.fft_size, began_s)
            for looks, center_hz, began_s in zip(values, centers_hz, t_s, strict=True)
        )

    def close(self) -> None:
        self.connection.close()
