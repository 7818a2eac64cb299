"""Totals: the sums from which every figure follows, as an array of (..., fields, columns).

They add and subtract, so any stretch of time has its own. The names of the fields are part of a history's format.

A look is *unbiased* if its timing did not depend on what the band was doing just then. Only those enter the sums that
are in seconds or in samples; `ledger.py` gives their weights.
"""

from typing import Self

import numpy as np

BLOCKS_S = 0.5 * 4.0 ** np.arange(8)  # the lengths of the blocks between which occupancy is compared

# What change detection needs comes first, so that a window is a slice of the rows.
WINDOW_FIELDS = [
    "known_s",  # the time that idle and busy unbiased looks stand for
    "busy_s",
    "unknown_s",
    "continued_s",  # of busy_s in a wide band's segment: the signal extended in from the segment below
    "samples",  # effective ones, as far as short bursts go
    "busy_samples",
    "unknown_samples",
]
_TIME_FIELDS = [
    "airtime_s",  # of busy_s: the signal was on
    "weight_s2",  # sum of (time stood for)² / samples; known_s² over it is Kish's effective sample size
]
_LOOK_FIELDS = [
    "looks",  # biased or not
    "busy_looks",
    "unknown_looks",
    "strong_looks",  # busy beyond any false alarm
    "idle_rate_bps",  # summed over the idle looks
]
LEVEL_FIELDS = [  # these hold for one radio at one gain
    "level_looks",  # the idle and the busy ones
    "power_db",  # summed over level_looks
    "noise_db",
    "signal_looks",  # the busy ones, with little weight for those that are not strong
    "snr_db",  # summed over signal_looks
]
# For each block length, over pairs of successive blocks with occupancies x, x' and n, n' samples:
_BLOCK_SUMS = [
    "pairs",
    "scatter",  # sum of h (x - x')² / 2, a weighted Allan variance; sampling alone gives p (1 - p) for each pair
    "weight",  # sum of h, the harmonic mean of n and n'
]
_PLAIN_FIELDS = WINDOW_FIELDS + _TIME_FIELDS + _LOOK_FIELDS + LEVEL_FIELDS
FIELDS = _PLAIN_FIELDS + [f"{name}_{block_s:g}s" for block_s in BLOCKS_S for name in _BLOCK_SUMS]

WINDOW_ROWS = slice(len(WINDOW_FIELDS))
UNBIASED_ROWS = slice(len(WINDOW_FIELDS + _TIME_FIELDS))
LOOK_ROWS = slice(UNBIASED_ROWS.stop, len(_PLAIN_FIELDS))
LEVEL_ROWS = slice(FIELDS.index(LEVEL_FIELDS[0]), len(_PLAIN_FIELDS))
BLOCK_ROWS = slice(len(_PLAIN_FIELDS), None)


class _Row:
    """An attribute of `Totals` that gives the row with its own name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._number = FIELDS.index(name)

    def __get__(self, totals: "Totals", owner: type) -> np.ndarray:
        return totals.values[..., self._number, :]


class Totals:
    """Names the rows of an array of (..., fields, columns). A column is a segment, or a whole band."""

    known_s = _Row()
    busy_s = _Row()
    unknown_s = _Row()
    continued_s = _Row()
    samples = _Row()
    busy_samples = _Row()
    unknown_samples = _Row()
    airtime_s = _Row()
    weight_s2 = _Row()
    looks = _Row()
    busy_looks = _Row()
    unknown_looks = _Row()
    strong_looks = _Row()
    idle_rate_bps = _Row()
    level_looks = _Row()
    power_db = _Row()
    noise_db = _Row()
    signal_looks = _Row()
    snr_db = _Row()

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    @classmethod
    def zeros(cls, columns: int) -> Self:
        return cls(np.zeros((len(FIELDS), columns)))

    @property
    def watched_s(self) -> np.ndarray:
        return self.known_s + self.unknown_s

    @property
    def blocks(self) -> np.ndarray:
        """(block lengths, 3, columns): pairs, scatter and weight."""
        return self.values[BLOCK_ROWS].reshape(len(BLOCKS_S), len(_BLOCK_SUMS), -1)


def ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    """top / bottom, or `otherwise` where bottom is not positive."""
    return np.divide(top, bottom, out=np.full(np.shape(top), otherwise), where=bottom > 0)


def busiest_by_band(totals: Totals, band_of: np.ndarray, bands: int) -> Totals:
    """Totals by band: those of each band's column with the most busy and unknown time."""
    order = np.lexsort((totals.looks, totals.busy_s + totals.unknown_s, band_of))
    by_band = Totals.zeros(bands)
    by_band.values[:, band_of[order]] = totals.values[:, order]  # where a band repeats, the last one written stays
    return by_band
