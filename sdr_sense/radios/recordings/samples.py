"""Bytes to sample values, and signs that the bytes are not what they are said to be."""

import numpy as np

from sdr_sense.dsp import sample_scale
from sdr_sense.radios.recordings.facts import FORMATS

_LARGEST = 1e12  # of a float sample; its power must still fit in a float32
_ENOUGH = 32  # values, to conclude anything from


def decode(block: bytes, sample_type: str) -> np.ndarray:
    """The whole samples in `block`: I, Q, I, Q..."""
    dtype = np.dtype(FORMATS[sample_type])
    values = np.frombuffer(block, dtype, len(block) // (2 * dtype.itemsize) * 2)
    if dtype.kind == "V":
        # Widened to 32 bits. With the middle byte repeated at the bottom, full scale stays full scale.
        return values.view(np.uint8).reshape(-1, 3).take([1, 0, 1, 2], axis=1).view("<i4").ravel()
    return values.astype(dtype.newbyteorder("="), copy=False)


def are_numbers(looks: np.ndarray) -> np.ndarray:
    """Which looks hold no NaN, infinity or absurd value: (looks, values) to (looks,)."""
    if looks.dtype.kind != "f":
        return np.ones(len(looks), bool)
    with np.errstate(invalid="ignore"):
        return (looks.max(axis=1) < _LARGEST) & (looks.min(axis=1) > -_LARGEST)


def misreading(values: np.ndarray, sample_type: str) -> str | None:
    """Why these values cannot be IQ of this type, with the way out; None if they can."""
    if len(values) < _ENOUGH:
        return None
    if values.dtype.kind == "f":
        if not _are_floats(values):
            return f"does not hold {sample_type} numbers; give the real sample type with --format"
    elif _wraps_round(values):
        found, other = ("signed", "cs") if values.dtype.kind == "u" else ("unsigned", "cu")
        return f"holds {found} samples, not {sample_type}; read it with --format {other}{sample_type[2:]}"
    if np.array_equal(values[0::2], values[1::2]) and np.count_nonzero(values[2:] != values[:-2]) > _ENOUGH:
        return "has the same signal in both channels, so it is audio, not IQ; record the baseband instead"
    return None


def _are_floats(values: np.ndarray) -> bool:
    """Integers read as floats land mostly at the far ends of the range."""
    with np.errstate(invalid="ignore"):
        sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return bool(np.count_nonzero((sizes > _LARGEST) | (sizes < 1e-30)) <= len(sizes) / 2)


def _wraps_round(values: np.ndarray) -> bool:
    """With the wrong sign, what was near zero crowds both ends of the range.

    Clipping also does, but only the limits themselves: it leaves the values between them evenly spread.
    """
    limits, (zero, full_scale) = np.iinfo(values.dtype), sample_scale(values.dtype)
    sizes = np.abs(values[(values != limits.min) & (values != limits.max)] - zero) / full_scale
    return len(sizes) >= _ENOUGH and bool(np.mean(sizes > 0.5) > 0.8 and np.mean(sizes > 0.875) > 0.25)
