"""From raw IQ samples to power by frame and bin: the one hot path."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from sdr_sense.errors import InputError

MAX_LOOK_SAMPLES = 1 << 24
_BLOCK_SAMPLES = 1 << 15  # transformed at a time, to stay in the processor's cache


@dataclass(frozen=True)
class Framing:
    """How samples are cut into looks, and a look into Hann frames that overlap by half."""

    look_samples: int
    fft_size: int

    @property
    def frames(self) -> int:
        return 2 * self.look_samples // self.fft_size - 1


def choose_framing(sample_rate_hz: float, narrowest_hz: float, dwell_s: float | None = None) -> Framing:
    """Bins fine enough for the narrowest band, in a look of `dwell_s` or of a few milliseconds."""
    usual_samples = min(max(_power_of_two(0.004 * sample_rate_hz), 512), 65536)
    fft_size = min(max(_power_of_two(4 * sample_rate_hz / narrowest_hz), usual_samples // 64, 64), 65536)
    if dwell_s is None:
        return Framing(max(usual_samples, 8 * fft_size), fft_size)
    samples = round(dwell_s * sample_rate_hz)
    if not 64 <= samples <= MAX_LOOK_SAMPLES:
        shortest_s, longest_s = 64 / sample_rate_hz, MAX_LOOK_SAMPLES / sample_rate_hz
        raise InputError(f"at this sample rate --dwell must be between {shortest_s:.2g}s and {longest_s:.2g}s")
    fft_size = min(fft_size, _power_of_two(samples / 4))
    hop = fft_size // 2
    return Framing(round(samples / hop) * hop, fft_size)


def _power_of_two(at_least: float) -> int:
    return 1 << max(0, math.ceil(math.log2(at_least)))


def sample_scale(dtype: np.dtype) -> tuple[float, float]:
    """The value that means zero, and the distance from it to full scale."""
    if dtype.kind == "f":
        return 0.0, 1.0
    half = 2.0 ** (8 * dtype.itemsize - 1)
    return (half - 0.5, half - 0.5) if dtype.kind == "u" else (0.0, half)


def clipped_share(samples: np.ndarray) -> np.ndarray:
    """The share of each look's values at the converter's limits: (looks, values) to (looks,)."""
    share = np.zeros(len(samples))
    if samples.dtype.kind != "f":
        limits = np.iinfo(samples.dtype)
        for look in np.flatnonzero((samples.min(axis=1) == limits.min) | (samples.max(axis=1) == limits.max)):
            share[look] = np.mean((samples[look] == limits.min) | (samples[look] == limits.max))
    return share


@cache
def _window(fft_size: int, full_scale: float) -> np.ndarray:
    """Hann, repeated for I and Q. Its alternating sign puts the bins in rising order at no cost."""
    hann = np.sin(np.pi * np.arange(fft_size) / fft_size) ** 2
    hann /= math.sqrt(fft_size * (hann**2).sum()) * full_scale
    hann[1::2] *= -1
    return np.repeat(hann, 2).astype(np.float32)


def spectrogram(samples: np.ndarray, fft_size: int) -> np.ndarray:
    """Interleaved I and Q, (looks, values), to power, (looks, frames, bins).

    A frame's bins add up to the mean square, so a full-scale tone reads 0 dBFS at any FFT size.
    """
    from scipy.fft import fft

    zero, full_scale = sample_scale(samples.dtype)
    window = _window(fft_size, full_scale)
    halves = samples.reshape(len(samples), -1, fft_size)  # half a frame is fft_size values
    looks, frames = len(halves), halves.shape[1] - 1
    power = np.empty((looks, frames, fft_size), np.float32)
    group = max(1, 2 * _BLOCK_SAMPLES // samples.shape[1])
    for first in range(0, looks, group):
        block = halves[first : first + group].astype(np.float32)
        if zero:
            block -= zero
        windowed = np.empty((len(block), frames, 2 * fft_size), np.float32)
        np.multiply(block[:, :-1], window[:fft_size], out=windowed[..., :fft_size])
        np.multiply(block[:, 1:], window[fft_size:], out=windowed[..., fft_size:])
        parts = fft(windowed.view(np.complex64), overwrite_x=True).view(np.float32)
        np.square(parts, out=parts)
        np.add(parts[..., 0::2], parts[..., 1::2], out=power[first : first + group])
    return power
