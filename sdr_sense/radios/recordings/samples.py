"""Bytes to sample values, and signs that the bytes are not what they are said to be."""

import numpy as np

from sdr_sense.dsp import clipped_share, sample_scale, spectrogram
from sdr_sense.radios.recordings.facts import FORMATS

_LARGEST = 1e12  # of a float sample; its power must still fit in a float32
_ENOUGH = 32  # values, to conclude anything from


def decode(block: bytes, sample_type: str, bits: int | None = None) -> np.ndarray:
    """The whole samples in `block`: I, Q, I, Q... With `bits`, that many are full scale in a signed type."""
    dtype = np.dtype(FORMATS[sample_type])
    values = np.frombuffer(block, dtype, len(block) // (2 * dtype.itemsize) * 2)
    if dtype.kind == "V":
        # Widened to 32 bits. With the middle byte repeated at the bottom, full scale stays full scale.
        return values.view(np.uint8).reshape(-1, 3).take([1, 0, 1, 2], axis=1).view("<i4").ravel()
    if bits and dtype.kind == "i" and bits < 8 * dtype.itemsize:
        return (values / 2.0 ** (bits - 1)).astype(np.float32)
    return values.astype(dtype.newbyteorder("="), copy=False)


def are_numbers(looks: np.ndarray) -> np.ndarray:
    """Which looks hold no NaN, infinity or absurd value: (looks, values) to (looks,)."""
    if looks.dtype.kind != "f":
        return np.ones(len(looks), bool)
    with np.errstate(invalid="ignore"):
        return (looks.max(axis=1) < _LARGEST) & (looks.min(axis=1) > -_LARGEST)


def misreading(values: np.ndarray, sample_type: str) -> str | None:
    """Why these values cannot be IQ of this type, with the way out; None if they can.

    Misread samples look like noise, and would show every band as free.
    """
    if values.dtype.kind == "f":
        if not _could_be_floats(values):
            return f"does not hold {sample_type} numbers; give the real sample type with --format"
    elif real_type := _real_type(values, sample_type):
        kind = {"s": "signed", "u": "unsigned", "f": "float"}[real_type[1]]
        return f"holds {kind} {real_type[2:4]}-bit samples, not {sample_type}; read it with --format {real_type}"
    if np.array_equal(values[0::2], values[1::2]) and np.count_nonzero(values[2:] != values[:-2]) > _ENOUGH:
        return "has the same signal in both channels, so it is audio, not IQ; record the baseband instead"
    return None


def _could_be_floats(values: np.ndarray) -> bool:
    """Integers read as floats land mostly at the far ends of the range."""
    sizes = np.abs(values[np.isfinite(values)])
    absurd = (sizes > _LARGEST) | (sizes < 1e-30) & (sizes > 0)
    return bool(np.count_nonzero(absurd) < len(sizes) / 2)


def _real_type(values: np.ndarray, sample_type: str) -> str | None:
    """The type that these supposed integers plainly have instead, if any."""
    if values.itemsize <= 2 and _are_floats(values):
        return "cf32"
    if values.itemsize == 1 and _are_halves(values):
        return "cs16"
    if _wraps_round(values) or _is_cleaner_with_other_sign(values):
        return ("cs" if values.dtype.kind == "u" else "cu") + sample_type[2:]
    return None


def _are_floats(values: np.ndarray) -> bool:
    """Read as floats, they are of everyday sizes and both signs."""
    floats = values[: len(values) // 4 * 4].view("<f4")
    sizes = np.abs(floats[np.isfinite(floats)])
    sizes = sizes[sizes > 0]
    if len(sizes) < len(floats) / 2:
        return False
    return bool(np.mean((sizes > 1e-10) & (sizes < 1e6)) > 0.99 and 0.2 < np.mean(np.signbit(floats)) < 0.8)


def _are_halves(values: np.ndarray) -> bool:
    """I and Q are alike, but the low byte of a 16-bit value ranges widely while the high one stays near zero."""
    low, high = values[0::2].view(np.int8), values[1::2].view(np.int8)
    return bool(low.std() > 4 * high.std() and 0.2 < np.mean(high < 0) < 0.8 and high.std() < 20)


def _wraps_round(values: np.ndarray) -> bool:
    """With the wrong sign, what was near zero crowds both ends of the range.

    Clipping also does, but only the limits themselves: it leaves the values between them evenly spread.
    """
    limits, (zero, full_scale) = np.iinfo(values.dtype), sample_scale(values.dtype)
    sizes = np.abs(values[(values != limits.min) & (values != limits.max)] - zero) / full_scale
    return len(sizes) >= _ENOUGH and bool(np.mean(sizes > 0.5) > 0.8 and np.mean(sizes > 0.875) > 0.25)


def _is_cleaner_with_other_sign(values: np.ndarray) -> bool:
    """A strong signal spans the range either way, but with the wrong sign it jumps at each zero crossing."""
    look = values[np.newaxis, : len(values) // 512 * 512]
    if not look.size or clipped_share(look)[0] > 0.05:
        return False
    other = look.view(f"{'i' if values.dtype.kind == 'u' else 'u'}{values.itemsize}")
    stated_floor, other_floor = (np.median(spectrogram(reading, 256)) * 256 for reading in (look, other))
    return bool(stated_floor > max(10 * other_floor, 0.003))
