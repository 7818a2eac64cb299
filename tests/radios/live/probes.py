"""Ways to look at a live radio from outside."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from sdr_sense.dsp import sample_scale
from sdr_sense.radios import CaptureFailed

LOUD_HZ, QUIET_HZ = 400e6, 460e6
TONE_HZ = LOUD_HZ + 300e3
N = 8192


def iq(samples):
    zero, full_scale = sample_scale(samples.dtype)
    return ((samples.astype(np.float32) - zero) / full_scale).view(np.complex64)


def loudest_stretch(samples):
    """The power of the loudest 32 samples over the median's. Noise stays under 3, and one sample of a tone does not."""
    power = np.mean(abs(iq(samples).reshape(-1, 32)) ** 2, axis=1)
    return power.max() / np.median(power)


def tone_offset_hz(radio, samples):
    spectrum = abs(np.fft.fft(iq(samples)))
    assert spectrum.max() > 30 * np.median(spectrum), "no tone"
    return np.fft.fftfreq(len(spectrum), 1 / radio.sample_rate_hz)[spectrum.argmax()]


def has_tone(samples):
    spectrum = abs(np.fft.fft(iq(samples)))[5:-5]
    return spectrum.max() > 10 * np.median(spectrum)


def read(radio, center_hz, n_samples=N):
    """A capture, even if a loaded machine costs one first."""
    for _ in range(1000):
        with suppress(CaptureFailed):
            return radio.read(center_hz, n_samples)
    raise AssertionError("no capture")


def is_running(pid):
    try:
        return Path(f"/proc/{int(pid)}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False
