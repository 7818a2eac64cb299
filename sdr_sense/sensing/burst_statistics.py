"""Running statistics of how long bursts last, which an account updates with each unbiased look.

`FastCorrelation` covers bursts of up to 50 ms, with one figure for a radio. `AllanSums` covers longer ones, by segment,
and `correlation.py` reads a correlation time from its sums. Each class gives its formula. Times are in seconds.
"""

import math

import numpy as np

from sdr_sense.sensing.totals import BLOCKS_S, Totals

_LONGEST_FAST_S = 0.05  # correlation that lasts longer is measured between blocks instead
_MEMORY_CHANGES = 300  # older counts are scaled down, so that they hold no more changes than this
_PRIOR_CHANGES, _PRIOR_RHO = 4.0, 0.5  # rho starts at 0.5, with the weight of 4 changes


class FastCorrelation:
    """The correlation time tau of short bursts, from how seldom a verdict changes between back-to-back looks.

    rho = 1 - (changes per back-to-back pair) / (changes per pair of looks on different visits) = exp(-dwell / tau)
    """

    def __init__(self) -> None:
        self._within = np.zeros(2)  # the changes and the pairs, within a visit
        self._between = np.zeros(2)  # the same, between visits
        self.tau_s = 0.01

    def add(self, verdict: np.ndarray, before: np.ndarray, revisit: bool, dwell_s: float) -> None:
        """`verdict` is (looks, segments). `before` is the look before those, from an earlier visit if `revisit`."""
        first_pair = self._between if revisit else self._within
        first_pair += np.array([np.count_nonzero(verdict[0] != before), len(before)])
        if len(verdict) > 1:
            self._within += np.array([np.count_nonzero(verdict[1:] != verdict[:-1]), verdict[1:].size])
        for counts in (self._within, self._between):
            counts /= max(counts[0] / _MEMORY_CHANGES, 1)

        changes_if_independent = self._within[1] * self._between[0] / max(self._between[1], 1)
        if changes_if_independent:
            changes = self._within[0] + _PRIOR_CHANGES * (1 - _PRIOR_RHO)
            rho = max(1 - changes / (changes_if_independent + _PRIOR_CHANGES), 1e-3)
            self.tau_s = min(-dwell_s / math.log(rho), _LONGEST_FAST_S)


class AllanSums:
    """The sums for a weighted Allan variance of occupancy, at each block length in BLOCKS_S.

    Two successive blocks, with occupancies x and x' from n and n' samples, add

        pairs += 1,    scatter += h (x - x')² / 2,    weight += h,    where h = 2 / (1 / n + 1 / n').
    """

    def __init__(self, segments: int) -> None:
        lengths = len(BLOCKS_S)
        self._ended = np.zeros(lengths, int)  # how many blocks of each length have ended
        self._at_start = np.zeros((lengths, 2, segments))  # the known and the busy samples when the open block began
        self._previous = np.full((lengths, 2, segments), np.nan)  # x and 1 / n of the latest block with samples

    def add(self, clocks_s: np.ndarray, running: Totals, into: Totals) -> None:
        """Add the blocks that end at these moments. `running` is the totals then: (moments, fields, segments)."""
        for scale, block_s in enumerate(BLOCKS_S):
            ended = (clocks_s // block_s).astype(int)
            ends = np.flatnonzero(np.diff(ended, prepend=self._ended[scale]))
            if not len(ends):
                return  # each length is a multiple of the one before, so no longer block ends either
            self._ended[scale] = ended[-1]
            at_ends = Totals(running.values[ends])
            cumulative = np.stack([at_ends.samples - at_ends.unknown_samples, at_ends.busy_samples], axis=1)
            samples, busy = np.diff(cumulative, axis=0, prepend=self._at_start[scale, None]).swapaxes(0, 1)
            self._at_start[scale] = cumulative[-1]
            samples[samples < 1e-6] = np.nan
            blocks = np.stack([busy / samples, 1 / samples], axis=1)  # (blocks, 2, segments)
            into.blocks[scale] += self._pair_sums(scale, blocks, samples > 0)

    def _pair_sums(self, scale: int, blocks: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """(3, segments). Each block is paired with the latest one before it in which the segment was seen."""
        rows = np.concatenate([self._previous[scale, None], blocks])
        latest_seen = np.maximum.accumulate(seen * np.arange(1, len(rows))[:, None])
        filled = np.concatenate([rows[:1], np.take_along_axis(rows, latest_seen[:, None], axis=0)])
        self._previous[scale] = filled[-1]
        before = filled[:-1]
        weight = 2 / (blocks[:, 1] + before[:, 1])
        scatter = weight * (blocks[:, 0] - before[:, 0]) ** 2 / 2
        paired = weight > 0  # False where either block is NaN
        return np.add.reduce(np.array([paired, scatter, weight]), axis=1, where=paired)
