"""Where a spectrum parts two signals: the valleys that lie far under the peaks on both sides (their prominence)."""

import numpy as np

_NOISE = 1.5  # a valley this low holds nothing but noise and the window's leak


def moving_mean(values: np.ndarray, reach: int) -> np.ndarray:
    if not reach or len(values) <= 2 * reach:
        return values
    means = values.copy()
    for step in range(1, reach + 1):
        means[step:] += values[:-step]
        means[:-step] += values[step:]
    means *= 1 / (2 * reach + 1)
    return means


def valleys(
    troughs: np.ndarray, crests: np.ndarray, first: np.ndarray, stop: np.ndarray, chance: np.ndarray, depth: np.ndarray
) -> np.ndarray:
    """The places at which to cut the runs from `first` to `stop`, which must end before the spectrum does.

    `troughs` and `crests` are power / noise, smoothed for finding each. By run, a valley must be `chance` times under
    both peaks, which a flat signal does not give, and its excess over the noise `depth` times under theirs.
    """
    ends, middle = np.stack([first, stop], axis=1).ravel(), troughs[1:-1]
    in_run = np.repeat(np.arange(len(ends) + 1) % 2 == 1, np.diff(ends, prepend=0, append=len(troughs)))
    places = np.flatnonzero((middle <= troughs[:-2]) & (middle < troughs[2:]) & in_run[1:-1]) + 1
    run = np.searchsorted(first, places, "right") - 1
    inside = (places > first[run]) & (places < stop[run] - 1)
    places, run = places[inside], run[inside]
    needed = np.maximum(chance[run] * troughs[places], 1 + depth[run] * (troughs[places] - _NOISE))
    highest = np.maximum.reduceat(crests, ends)[::2]
    possible = needed <= highest[run]
    places, needed = places[possible], needed[possible]
    if not len(places):
        return places

    # Every bound begins a stretch. The ends of runs stay; valleys give way, the shallowest of their neighbours first.
    bounds = np.concatenate([first, stop, places])
    order = np.argsort(bounds, kind="stable")
    bounds, needed = bounds[order], np.append(np.zeros(2 * len(first)), needed)[order]
    peaks = np.maximum.reduceat(crests, bounds)
    while True:
        lower_peaks = np.minimum(peaks, np.roll(peaks, 1))
        margin = np.divide(lower_peaks, needed, out=np.full(len(needed), np.inf), where=needed > 0)
        weak = margin < 1
        weak[1:-1] &= (margin[1:-1] <= margin[:-2]) & (margin[1:-1] < margin[2:])
        if not weak.any():
            return bounds[needed > 0]
        kept = np.flatnonzero(~weak)
        bounds, needed, peaks = bounds[kept], needed[kept], np.maximum.reduceat(peaks, kept)
