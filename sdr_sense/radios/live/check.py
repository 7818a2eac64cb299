"""A short test of a real radio, for bug reports."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sdr_sense.dsp import clipped_share, sample_scale
from sdr_sense.errors import RadioError
from sdr_sense.radios.base import CaptureFailed
from sdr_sense.radios.live.gain import Level
from sdr_sense.radios.live.radio import LiveRadio

# FM, DAB, TV and mobile base stations, one of which is loud nearly everywhere; and two bands that are usually quiet.
_TUNINGS_HZ = (90e6, 95e6, 100e6, 105e6, 225e6, 406e6, 550e6, 800e6, 945e6, 1420e6)
_SECONDS = 3.0
_HEAD_SAMPLES = 256
_CONTRAST = 4.0  # in power, for samples of one state to stand out among the other's


@dataclass(frozen=True)
class Check:
    retune_s: float
    hops_per_s: float
    hops: int  # from loud to quiet
    stale: int | None  # of those, the captures that began loud; None if nothing was loud enough to tell
    noise_steps: float  # rms, on the quietest tuning
    noise_dbfs: float
    clipped: float  # share of values, on the worst tuning


def check(radio: LiveRadio) -> Check:
    tunings_hz = [hz for hz in _TUNINGS_HZ if radio.can_tune(hz)] or np.linspace(*radio.ranges_hz[0], 6).tolist()
    radio.start(tunings_hz, radio.span_hz / 10, None)
    try:
        return _measure(radio, tunings_hz)
    except CaptureFailed as error:
        raise RadioError(f"the check failed: {error}; check the cable and the power supply") from None


def _measure(radio: LiveRadio, tunings_hz: list[float]) -> Check:
    began_s = radio.now_s
    captures = {hz: radio.read(hz, radio.framing.look_samples)[0] for hz in tunings_hz}
    hops_per_s, retune_s = len(captures) / (radio.now_s - began_s), radio.retune_s
    by_power_hz = sorted(captures, key=lambda hz: captures[hz].var())
    stale = list(_hop_from_loud_to_quiet(radio, by_power_hz[-1], by_power_hz[0]))
    quietest, step = captures[by_power_hz[0]], radio.description.step
    noise_steps = Level.of(quietest, step).noise
    noise_share = math.sqrt(2) * noise_steps * step / sample_scale(quietest.dtype)[1]
    return Check(
        retune_s,
        hops_per_s,
        len(stale),
        sum(stale) if stale else None,
        noise_steps,
        20 * math.log10(max(noise_share, 1e-6)),
        float(clipped_share(np.stack(list(captures.values()))).max()),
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
