"""From raw IQ samples to power by frame and bin. Start at `spectrogram`, which is the hot path.

    power[k] = |FFT(w × x)[k]|² / (N × sum of w²),    w a Hann window of N = fft_size samples

Frames overlap by half. Samples come as interleaved I and Q, two values to a sample, in the source's own type.
Power is linear, and a frame's bins add up to its mean square. Those of a full-scale tone add up to 1, which is 0 dBFS,
at any FFT size; the window puts at most two thirds of that in one bin.
"""

import logging
import math
import os
import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from sdr_sense.errors import InputError
from sdr_sense.units import format_number, format_seconds

log = logging.getLogger(__name__)

MIN_LOOK_SAMPLES, MAX_LOOK_SAMPLES = 64, 1 << 22  # the longest takes about 900 MB to judge
_LEAST_PILE = 8  # values at an extreme are clipped if they are this many, and this many times those at the next value
BLOCK_SAMPLES = 1 << 15  # transformed at a time, to stay in the processor's cache
_LONGEST_WINDOW = 1 << 17  # samples, when it is repeated for each frame

# glibc hands each large array back to the kernel and faults its pages in again, which costs a sixth of a run's time.
# Once it has seen a block of this size freed, it keeps smaller ones for reuse. See M_MMAP_THRESHOLD in mallopt(3).
np.empty(24 << 20, np.uint8)


@dataclass(frozen=True)
class Framing:
    """How samples are cut into looks, and a look into Hann frames that overlap by half."""

    look_samples: int
    fft_size: int

    @property
    def frames(self) -> int:
        return 2 * self.look_samples // self.fft_size - 1


def choose_framing(sample_rate_hz: float, narrowest_hz: float, dwell_s: float | None = None) -> Framing:
    """Eight bins or more for the narrowest band, in a look of `dwell_s` or of a few milliseconds."""
    usual_samples = min(max(_power_of_two(0.004 * sample_rate_hz), 256), 65536)
    fft_size = min(max(_power_of_two(8 * sample_rate_hz / narrowest_hz), usual_samples // 64, 64), 65536)
    if dwell_s is None:
        return Framing(max(usual_samples, 4 * fft_size), fft_size)
    if not 0 < dwell_s * sample_rate_hz <= MAX_LOOK_SAMPLES:
        longest_ms = math.floor(1e3 * MAX_LOOK_SAMPLES / sample_rate_hz * 10) / 10
        raise InputError(f"at this sample rate --dwell must be above 0 and at most {format_number(longest_ms)}ms")
    samples = round(dwell_s * sample_rate_hz)
    if samples < MIN_LOOK_SAMPLES:
        log.info("At this sample rate the shortest look is %s.", format_seconds(MIN_LOOK_SAMPLES / sample_rate_hz))
        samples = MIN_LOOK_SAMPLES
    fft_size = min(fft_size, max(_power_of_two(samples / 7), 32))
    hop = fft_size // 2
    return Framing(round(samples / hop) * hop, fft_size)


def _power_of_two(at_least: float) -> int:
    return 1 << max(0, math.ceil(math.log2(at_least)))


@cache
def sample_scale(dtype: np.dtype) -> tuple[float, float]:
    """The value that means zero, and the distance from it to full scale."""
    if dtype.kind == "f":
        return 0.0, 1.0
    half = 2.0 ** (8 * dtype.itemsize - 1)
    return (half - 0.5, half - 0.5) if dtype.kind == "u" else (0.0, half)


@cache
def _limits(dtype: np.dtype) -> tuple[int, int]:
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def clipped_share(samples: np.ndarray) -> np.ndarray:
    """The share of each look's values that are clipped: (looks, values) to (looks,).

    Those are the values at the limits of their type or, in floats and in a wider word, values piled up at the extremes.
    """
    share = np.zeros(len(samples))
    if not samples.size:
        return share
    lowest, highest = samples.min(), samples.max()
    limits = _limits(samples.dtype) if samples.dtype.kind != "f" else ()
    rails = [
        rail for rail in (lowest, highest) if rail in limits or (samples.itemsize > 1 and _piled_up(samples, rail))
    ]
    for rail in set(rails):
        share += [np.count_nonzero(values == rail) / len(values) for values in samples]
    return share


def _piled_up(samples: np.ndarray, extreme: np.generic) -> bool:
    """Whether far more values equal this extreme than the next one in, which no unclipped signal gives."""
    at_extreme = samples == extreme
    if not _LEAST_PILE <= (count := np.count_nonzero(at_extreme)) < samples.size:
        return False
    others = samples[~at_extreme]
    following = others.max() if extreme > others[0] else others.min()
    return bool(count > _LEAST_PILE * np.count_nonzero(others == following) and following != 0 != extreme)


@lru_cache(8)
def _window(fft_size: int, full_scale: float, frames: int) -> np.ndarray:
    """Hann, repeated for I and Q and each frame. Its alternating sign puts the bins in rising order at no cost."""
    hann = np.sin(np.pi * np.arange(fft_size) / fft_size) ** 2
    hann /= math.sqrt(fft_size * (hann**2).sum()) * full_scale
    hann[1::2] *= -1
    return np.tile(np.repeat(hann, 2).astype(np.float32), (frames, 1))


def to_complex(samples: np.ndarray) -> np.ndarray:
    """Interleaved I and Q to complex values, 1 at full scale."""
    zero, full_scale = sample_scale(samples.dtype)
    return ((samples.astype(np.float32, order="C") - zero) / full_scale).view(np.complex64)


def _frames_shape(samples: np.ndarray, fft_size: int) -> tuple[int, int, int]:
    """(looks, frames, fft_size). Half a frame is fft_size values, since each sample has two."""
    return len(samples), samples.shape[1] // fft_size - 1, fft_size


def _cut_into_frames(samples: np.ndarray, out: np.ndarray) -> None:
    """Interleaved I and Q, (looks, values), to complex frames under the window, (looks, frames, fft_size)."""
    _, frames, fft_size = out.shape
    samples, values = np.ascontiguousarray(samples), out.view(np.float32)
    size = samples.itemsize
    strides = (size * samples.shape[1], size * fft_size, size)  # each frame overlaps the last by half
    values[:] = np.ndarray(values.shape, samples.dtype, samples, strides=strides)
    zero, full_scale = sample_scale(samples.dtype)
    if zero:
        values -= zero
    # A window as long as the look multiplies fastest, while it fits in the cache.
    values *= _window(fft_size, full_scale, frames if frames * fft_size <= _LONGEST_WINDOW else 1)


def transform(samples: np.ndarray, fft_size: int) -> np.ndarray:
    """Interleaved I and Q, (looks, values), to the complex spectra of their frames, (looks, frames, bins)."""
    from scipy.fft import fft

    frames = np.empty(_frames_shape(samples, fft_size), np.complex64)
    _cut_into_frames(samples, frames)
    return fft(frames, overwrite_x=True)


def _transform_with_fftw(samples: np.ndarray, fft_size: int) -> np.ndarray:
    """As `transform`, but the next call overwrites the result."""
    plan = _fftw_plan(_frames_shape(samples, fft_size), threading.get_ident())
    _cut_into_frames(samples, plan.input_array)
    plan.execute()
    return plan.output_array


@lru_cache(32)
def _fftw_plan(shape: tuple[int, ...], thread: int) -> Any:
    """A plan owns its buffers, so each thread has its own. It is out of place, which FFTW does twice as fast."""
    try:
        from pyfftw import FFTW, empty_aligned
    except ImportError:
        raise InputError("SDR_SENSE_FFTW needs pyFFTW: pip install 'sdr-sense[fftw]', or unset it") from None
    return FFTW(empty_aligned(shape, np.complex64), empty_aligned(shape, np.complex64), flags=["FFTW_ESTIMATE"])


def spectrogram(samples: np.ndarray, fft_size: int, block_samples: int = BLOCK_SAMPLES) -> np.ndarray:
    """Interleaved I and Q, (looks, values), to power, (looks, frames, bins), with DC in the middle bin."""
    looks, frames, _ = _frames_shape(samples, fft_size)
    power = np.empty((looks, frames, fft_size), np.float32)
    to_spectra = _transform_with_fftw if os.environ.get("SDR_SENSE_FFTW") == "1" else transform
    frame_step = max(2 * block_samples // fft_size, 8)
    look_step = max(frame_step // frames, 1)
    for look in range(0, looks, look_step):
        for frame in range(0, frames, frame_step):
            # Frames start fft_size values apart, which is half a frame.
            block = samples[look : look + look_step, frame * fft_size : (frame + frame_step + 1) * fft_size]
            parts = to_spectra(block, fft_size).view(np.float32)
            np.square(parts, out=parts)  # real and imaginary parts, in turn
            np.add(parts[..., 0::2], parts[..., 1::2], out=power[look : look + look_step, frame : frame + frame_step])
    return power
