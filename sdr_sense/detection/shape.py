"""A tunable radio's passband, from spectra at several tunings: what stays put is the receiver's."""

import math
from dataclasses import replace

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from sdr_sense.capture import NOTCH_SHARE, USABLE_SHARE
from sdr_sense.detection.chance import cluster_reach, lowest_cluster, variance
from sdr_sense.detection.passband import Passband, offsets

_LEAST_ERROR = 1e-4  # a real passband tilts by about a tenth of a dB from tuning to tuning
_TERM_COST = 7.0  # what a term of the polynomial must explain, in variances, to be kept


def fit_passband(spectra: np.ndarray, frames: int) -> Passband:
    """From mean spectra at different tunings, (tunings, bins)."""
    bins, spread = spectra.shape[1], float(variance(frames, 1))
    usable = offsets(bins) <= USABLE_SHARE / 2 + 1 / bins
    dc = offsets(bins) * bins < 1.5
    scaled = spectra / np.quantile(spectra[:, usable], 0.25, axis=1, keepdims=True)
    rough = Passband(np.quantile(scaled, 0.3, axis=0), np.where(usable & ~dc, 1, np.inf), spread / 20)
    for _ in range(2):
        scaled = spectra / rough.floor(spectra * rough.weights, frames)[:, None]
        seen = _noise_by_bin(scaled, frames, rough.shape)
        shape, spurs, flat = _smooth(seen, usable & ~dc, spread / len(spectra))
        rough = replace(rough, shape=shape, spikes=np.where(usable & ~dc & ~spurs, 1, np.inf))
    spikes = np.where(spurs, np.maximum(seen / shape, 1.001), 1)
    # DC differs from tuning to tuning, so nothing can be judged against it.
    spikes[dc | ~usable | spurs & (offsets(bins) <= NOTCH_SHARE)] = np.inf
    error = 0.0 if flat else _LEAST_ERROR + _tilt_variance(scaled / shape, rough, frames)
    return Passband(shape / np.median(shape[offsets(bins) < 0.25]), spikes, error)


def _noise_by_bin(scaled: np.ndarray, frames: int, shape: np.ndarray) -> np.ndarray:
    """The mean over the tunings that hold only noise at and around each bin."""
    around = sum(np.roll(scaled / shape, step, axis=1) for step in range(-3, 4)) / 7
    reach = cluster_reach(variance(frames, 7) + 1e-3)
    # Not the lowest: where a signal fills most of a capture, it is taken for the floor and the rest lies far below.
    usual = np.quantile(around, 0.3, axis=0, method="lower")
    quiet = (around <= usual * reach) & (around >= usual / reach)
    return (scaled * quiet).sum(axis=0) / quiet.sum(axis=0)


def _smooth(seen: np.ndarray, usable: np.ndarray, spread: float) -> tuple[np.ndarray, np.ndarray, bool]:
    """The simplest polynomial that fits, the bins that stand above it, and whether it is a constant."""
    place = np.clip((np.arange(len(seen)) / len(seen) - 0.5) / (USABLE_SHARE / 2), -1, 1)
    terms, values = chebvander(place, min(16, int(usable.sum()) // 5)), np.log(seen)
    spurs = np.zeros(len(seen), bool)
    for _ in range(5):
        used = usable & ~spurs
        basis, triangle = np.linalg.qr(terms[used])
        parts = basis.T @ values[used]
        # Neighbouring bins are correlated, which doubles the variance of each smooth part.
        gains = np.append(4.0, np.cumsum(parts[1:] ** 2 / (2 * spread) - _TERM_COST))
        count = int(gains.argmax()) + 1
        fitted = terms[:, :count] @ np.linalg.solve(triangle[:count, :count], parts[:count])
        excess = (values - fitted) * usable
        sigma = max(math.sqrt(spread), 1.48 * float(np.median(np.abs(excess[used]))))
        peaks = excess > 4.2 * sigma
        spurs = peaks | (np.convolve(peaks, np.ones(3), "same") > 0) & (excess > 1.5 * sigma)
    return np.exp(fitted), spurs, count == 1


def _tilt_variance(white: np.ndarray, passband: Passband, frames: int) -> float:
    """How much the two halves of a capture differ from tuning to tuning, beyond chance."""
    reach = cluster_reach(variance(frames, passband.blocks.shape[1]) + 1e-3)
    halves = np.array_split(white[:, passband.blocks].mean(axis=2), 2, axis=1)
    tilts = np.log(lowest_cluster(halves[0], reach) / lowest_cluster(halves[1], reach))
    return max(0.0, (1.48 * float(np.median(np.abs(tilts)))) ** 2 - 3 * variance(frames, passband.blocks.size / 2))
