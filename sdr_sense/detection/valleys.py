"""Finds the valleys in a spectrum that part two signals, by their prominence.

    A valley counts if, on both sides,  peak ≥ max(noise_depth × valley, 1 + depth × (valley - 1.5))

The first term rules out the dips that a flat signal shows by itself. Values are linear ratios of power to noise.
"""

import numpy as np

_EMPTY_VALLEY = 1.5  # a valley this low holds nothing but noise and the window's leakage


def moving_mean(values: np.ndarray, half_width: int) -> np.ndarray:
    """The mean of 2 × half_width + 1 values, with zeros beyond the ends."""
    if not half_width or len(values) <= 2 * half_width:
        return values
    means = values.copy()
    for step in range(1, half_width + 1):
        means[step:] += values[:-step]
        means[:-step] += values[step:]
    means *= 1 / (2 * half_width + 1)
    return means


def valleys(
    troughs: np.ndarray,
    crests: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    noise_depth: np.ndarray,
    depth: np.ndarray,
) -> np.ndarray:
    """The indices at which to cut the runs from `first` to `stop`, which must end before the spectrum does.

    `troughs` and `crests` are the spectrum, smoothed for finding valleys and peaks. The other arrays are (runs,).
    """
    ends, middle = np.stack([first, stop], axis=1).ravel(), troughs[1:-1]
    in_run = np.repeat(np.arange(len(ends) + 1) % 2 == 1, np.diff(ends, prepend=0, append=len(troughs)))
    minima = np.flatnonzero((middle <= troughs[:-2]) & (middle < troughs[2:]) & in_run[1:-1]) + 1
    run = np.searchsorted(first, minima, "right") - 1
    inside = (minima > first[run]) & (minima < stop[run] - 1)
    minima, run = minima[inside], run[inside]

    needed_peak = np.maximum(noise_depth[run] * troughs[minima], 1 + depth[run] * (troughs[minima] - _EMPTY_VALLEY))
    run_peaks = np.maximum.reduceat(crests, ends)[::2]
    possible = needed_peak <= run_peaks[run]
    minima, needed_peak = minima[possible], needed_peak[possible]
    if not len(minima):
        return minima
    # The ends of the runs are bounds too. They need no peak, so they are never removed.
    bounds = np.concatenate([first, stop, minima])
    order = np.argsort(bounds, kind="stable")
    return _prominent(crests, bounds[order], np.append(np.zeros(2 * len(first)), needed_peak)[order])


def _prominent(crests: np.ndarray, bounds: np.ndarray, needed_peak: np.ndarray) -> np.ndarray:
    """Remove the valleys that lack a high enough peak on either side, the shallowest of neighbours first."""
    peaks = np.maximum.reduceat(crests, bounds)  # of the stretch that starts at each bound
    while True:
        lower_peaks = np.minimum(peaks, np.roll(peaks, 1))
        margin = np.divide(lower_peaks, needed_peak, out=np.full(len(bounds), np.inf), where=needed_peak > 0)
        shallow = margin < 1
        shallow[1:-1] &= (margin[1:-1] <= margin[:-2]) & (margin[1:-1] < margin[2:])
        if not shallow.any():
            return bounds[needed_peak > 0]
        kept = np.flatnonzero(~shallow)
        bounds, needed_peak, peaks = bounds[kept], needed_peak[kept], np.maximum.reduceat(peaks, kept)
