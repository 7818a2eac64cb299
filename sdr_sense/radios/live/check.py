"""A short test of a real radio, by which its owner can prove what the stand-in drivers only assume."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sdr_sense.capture import NOTCH_SHARE
from sdr_sense.dsp import clipped_share, sample_scale, to_complex
from sdr_sense.errors import RadioError
from sdr_sense.radios.base import CaptureFailed
from sdr_sense.radios.live.gain import AdcLevel
from sdr_sense.radios.live.radio import LiveRadio

# FM, DAB, TV and mobile base stations, one of which is loud nearly everywhere; and two bands that are usually quiet.
_TUNINGS_HZ = (90e6, 95e6, 100e6, 105e6, 225e6, 406e6, 550e6, 800e6, 945e6, 1420e6)
_SECONDS = 2.0
_HEAD_SAMPLES = 256
_CONTRAST = 4.0  # in power, for samples of one state to stand out among the other's
_SETTLING_HOPS, _PIECE_S = 10, 0.0002
_WATCHED_S = 0.1  # after a retune: about twice what the slowest tuner is reported to take
_SWEEP_HZ, _SWEEP_PASSES = 1e9, 8
# Under AGC the level stays put. With manual gain even the converter's own noise leaves more of a rise than this.
_LEAST_FOLLOWED_DB = 6.0
_MOST_WANDER_DB, _MOST_SWEEP_ERROR_DB = 2.0, 3.0
_ROUNDING_STEPS = 0.29  # rms; less noise than this cannot be measured


@dataclass(frozen=True)
class GainCheck:
    range_db: float  # from the lowest gain to the highest
    followed_db: float  # how far the level rose with that
    wander_db: float  # of the noise at one gain and tuning, over hops and changes of gain in between

    @property
    def holds(self) -> bool:
        return self.followed_db >= min(_LEAST_FOLLOWED_DB, self.range_db / 3) and self.wander_db <= _MOST_WANDER_DB


@dataclass(frozen=True)
class SweepCheck:
    hz_per_s: float
    noise_db: float  # in the sweep, over that of an ordinary capture
    signal_db: float | None  # the same for the strongest signal, at its own frequency; None if there is no steady one

    @property
    def agrees(self) -> bool:
        return max(abs(self.noise_db), abs(self.signal_db or 0)) <= _MOST_SWEEP_ERROR_DB


@dataclass(frozen=True)
class Check:
    retune_s: float
    hops_per_s: float
    hops: int  # from loud to quiet
    stale: int | None  # of those, the captures that began loud; None if nothing was loud enough to tell
    settling_s: float | None  # the longest, after a retune had returned; None likewise
    allowed_s: float  # for that
    gain: GainCheck | None  # None if it has only one
    noise_steps: float  # rms, on the quietest tuning
    noise_dbfs: float
    clipped: float  # share of values, on the worst tuning
    sweep: SweepCheck | None

    @property
    def passed(self) -> bool:
        holds = (self.gain is None or self.gain.holds) and (self.sweep is None or self.sweep.agrees)
        return self.settles and not self.stale and holds

    @property
    def settles(self) -> bool:
        return self.settling_s is None or self.settling_s <= self.allowed_s + _PIECE_S


def check(radio: LiveRadio) -> Check:
    tunings_hz = [hz for hz in _TUNINGS_HZ if radio.can_tune(hz)] or np.linspace(*radio.ranges_hz[0], 6).tolist()
    radio.start(tunings_hz, radio.span_hz / 10, None)
    try:
        return _measure(radio, tunings_hz)
    except CaptureFailed:
        cause = radio.connection.cause or "samples were dropped"
        raise RadioError(f"the check failed: {cause}; check the cable and the power supply") from None


def _measure(radio: LiveRadio, tunings_hz: list[float]) -> Check:
    look, watched = radio.framing.look_samples, round(_WATCHED_S * radio.sample_rate_hz)
    # The end of a long capture, since a tuner that settles late would otherwise show the tuning before.
    captures = {hz: radio.read(hz, watched + look)[0][-2 * look :] for hz in tunings_hz}
    began_s = radio.now_s
    for center_hz in tunings_hz:
        radio.read(center_hz, look)
    hops_per_s, retune_s = len(tunings_hz) / (radio.now_s - began_s), radio.retune_s
    by_power_hz = sorted(captures, key=lambda hz: captures[hz].var())
    quiet_hz, loud_hz = by_power_hz[0], by_power_hz[-1]
    stale = list(_hop_from_loud_to_quiet(radio, loud_hz, quiet_hz))
    allowed_s = radio.connection.call("set_settling", 0.0)
    settling_s = max(_settling_times_s(radio, loud_hz, quiet_hz, allowed_s), default=None)
    radio.connection.call("set_settling", allowed_s)
    quietest, step = captures[quiet_hz], radio.description.step
    noise_steps = AdcLevel.of(quietest, step).noise
    noise_share = math.sqrt(2) * noise_steps * step / sample_scale(quietest.dtype)[1]
    return Check(
        retune_s=retune_s,
        hops_per_s=hops_per_s,
        hops=len(stale),
        stale=sum(stale) if stale else None,
        settling_s=settling_s,
        allowed_s=allowed_s,
        gain=_check_gain(radio, loud_hz, quiet_hz) if len(radio.gain_choices) > 1 else None,
        noise_steps=noise_steps,
        noise_dbfs=20 * math.log10(max(noise_share, 1e-6)),
        clipped=float(clipped_share(np.stack(list(captures.values()))).max()),
        sweep=_check_sweep(radio, loud_hz),
    )


def _hop_from_loud_to_quiet(radio: LiveRadio, loud_hz: float, quiet_hz: float) -> Iterator[bool]:
    """Whether each quiet capture began with loud samples. Full gain makes the loud state loud even with no antenna."""
    gain, n_samples = radio.settings["gain"], radio.framing.look_samples
    end_s = radio.now_s + _SECONDS
    while radio.now_s < end_s:
        radio.set_gain(radio.gain_choices[-1])
        loud = radio.read(loud_hz, n_samples)[0]
        radio.set_gain(gain)
        head, rest = np.split(radio.read(quiet_hz, n_samples)[0], [2 * _HEAD_SAMPLES])
        if loud.var() > _CONTRAST * rest.var():
            yield bool(head.var() > _CONTRAST / 2 * rest.var())


def _settling_times_s(radio: LiveRadio, loud_hz: float, quiet_hz: float, allowed_s: float) -> Iterator[float]:
    """How long each hop takes to reach its final level. A PLL that has not locked hears nothing, so both ways count."""
    piece = max(round(_PIECE_S * radio.sample_rate_hz), _HEAD_SAMPLES)
    pieces = math.ceil((allowed_s + _WATCHED_S) * radio.sample_rate_hz / piece)
    before = math.nan
    for center_hz in [quiet_hz, loud_hz] * (_SETTLING_HOPS // 2):
        power = to_complex(radio.read(center_hz, pieces * piece)[0]).reshape(pieces, piece).var(axis=1) + 1e-12
        end = power[-pieces // 4 :]
        final = float(np.median(end))
        steady = end.max() < _CONTRAST / 2 * end.min()  # a signal that comes and goes would pass for the tuner
        if steady and abs(math.log(final / before)) > math.log(_CONTRAST):
            nearer_before = np.abs(np.log(power / final)) > abs(math.log(final / before)) / 2
            yield int(nearer_before.argmin()) * piece / radio.sample_rate_hz
        before = final


def _check_gain(radio: LiveRadio, loud_hz: float, quiet_hz: float) -> GainCheck:
    def noise_db(gain: str | float) -> float:
        radio.set_gain(gain)
        radio.read(loud_hz, _HEAD_SAMPLES)
        samples = radio.read(quiet_hz, max(radio.framing.look_samples, 16384))[0]
        return 20 * math.log10(max(AdcLevel.of(samples, radio.description.step).noise, _ROUNDING_STEPS))

    usual, (lowest, *_, highest), gains = radio.settings["gain"], radio.gain_choices, radio.description.gains
    first_db, lowest_db, second_db, highest_db, third_db = map(noise_db, (usual, lowest, usual, highest, usual))
    range_db = gains.total_db(gains.choices[-1]) - gains.total_db(gains.choices[0])
    return GainCheck(range_db, highest_db - lowest_db, float(np.ptp([first_db, second_db, third_db])))


def _check_sweep(radio: LiveRadio, loud_hz: float) -> SweepCheck | None:
    """Sweep a gigahertz around the loudest tuning, and compare what that shows there with ordinary captures."""
    if (raster := radio.raster) is None:
        return None
    loud_cell, count = round((loud_hz - raster.offsets_hz[0]) / raster.step_hz), round(_SWEEP_HZ / raster.step_hz)
    first_cell = max(loud_cell - count // 2, 0)
    centers_hz = [cell * raster.step_hz + raster.offsets_hz[0] for cell in range(first_cell, first_cell + count)]
    place = loud_cell - first_cell
    radio.start_sweeps(radio.span_hz)

    def captured() -> np.ndarray:
        return radio.capture(centers_hz[place], _SWEEP_PASSES).mean_power.mean(axis=0)

    before = captured()
    radio.sweep(centers_hz, 1)
    began_s = radio.now_s
    passes = [radio.sweep(centers_hz, 1) for _ in range(_SWEEP_PASSES)]
    hz_per_s = _SWEEP_PASSES * count * raster.step_hz / (radio.now_s - began_s)
    looks = [list(captures)[place] for captures in passes]
    swept, after = np.mean([look.mean_power[0] for look in looks], axis=0), captured()

    off_dc = np.abs(looks[0].bins_hz - centers_hz[place]) > NOTCH_SHARE * radio.sample_rate_hz
    peak = np.argmax(before * off_dc)
    before_db, swept_db, after_db = 10 * np.log10([before, swept, after])
    steady = before[peak] > _CONTRAST * np.median(before) and abs(after_db[peak] - before_db[peak]) < _MOST_WANDER_DB
    signal_db = float(swept_db[peak] - before_db[peak]) if steady else None
    return SweepCheck(hz_per_s, float(np.median(swept_db) - np.median(before_db)), signal_db)
