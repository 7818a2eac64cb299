"""Which rows make up a sweep, where their bins lie, and in what order they come."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sdr_sense.errors import InputError
from sdr_sense.radios.recordings.sweeps.rows import HIGH, LOW, SAMPLES, STEP, Rows

MOST_BINS = 1 << 22  # in a sweep; a HackRF's whole range at its finest step has 2.5 million
_SPARE_LEVELS = 3  # rtl_power repeats a row's last level, and cropping adds up to two
_MOST_HZ = 1e12


class Hop(NamedTuple):
    """One tuning step of a sweep, which the log shows as one row."""

    low_hz: float
    high_hz: float
    step_hz: float
    bins: int
    from_hackrf: bool

    def centers_hz(self) -> np.ndarray:
        offset = 0.5 if self.from_hackrf or self.bins == 1 else 0.0
        return self.low_hz + (np.arange(self.bins) + offset) * self.step_hz


def _hops_of(rows: Rows) -> Counter[Hop]:
    """How many levels each hop has, among the rows whose cells agree with their own frequencies."""
    keys = np.array([rows.column(LOW), rows.column(HIGH), rows.levels, rows.filled])
    order = np.lexsort(keys)
    starts = np.flatnonzero(np.diff(keys[:, order], prepend=np.nan).any(axis=0))
    counts = np.diff(starts, append=len(order))
    by_row = np.argsort(examples := order[starts + counts // 2])
    examples, counts = examples[by_row], counts[by_row]
    others = (rows.numbers(rows.first[examples] + cell).tolist() for cell in (STEP, SAMPLES))
    leads = zip(*keys[:, examples].tolist(), *others, strict=True)
    weights: Counter[Hop] = Counter()
    for lead, count in zip(leads, counts.tolist(), strict=True):
        if hop := _hop(*lead):
            weights[hop] += hop.bins * count
    return weights


def _hop(low_hz: float, high_hz: float, levels: float, filled: float, step_hz: float, samples: float) -> Hop | None:
    if not (-_MOST_HZ < low_hz < high_hz < _MOST_HZ and high_hz > 0 and 0.01 <= step_hz < _MOST_HZ):
        return None
    bins = max(round((high_hz - low_hz) / step_hz), 1)
    if not (bins <= levels and filled <= bins + _SPARE_LEVELS):
        # The step is printed rounded, so in a very long row it miscounts the bins.
        rounding_hz = 1.0 if step_hz.is_integer() else 0.01
        if filled < 1 or abs((high_hz - low_hz) / filled - step_hz) > min(rounding_hz, step_hz / 10):
            return None
        bins = int(filled) - (int(filled - 1).bit_count() == 1)  # one over a power of two is the repeated level
        step_hz = (high_hz - low_hz) / bins
    if bins == 1:
        step_hz = high_hz - low_hz
    # hackrf_sweep's rows are a quarter of its FFT, whose size it writes where the others count samples.
    return Hop(low_hz, high_hz, step_hz, bins, high_hz - low_hz == 5e6 and abs(samples - 4 * bins) < 4)


class Layout:
    """The hops of a log, in rising order, as a sample of its rows shows them."""

    def __init__(self, sample: Sequence[Rows], name: str) -> None:
        hops = _consistent(sum(map(_hops_of, sample), Counter()))
        if not hops:
            raise InputError(
                f"{name} has no whole row of a sweep: date, time, low Hz, high Hz, step Hz, samples, then a level for "
                "each step; if a spreadsheet saved it, keep every column and every digit of the frequencies"
            )
        if sum(hop.bins for hop in hops) > MOST_BINS:
            raise InputError(f"{name} has over {MOST_BINS:,} bins in a sweep; record it with a wider step")
        self.hops = hops
        self.from_hackrf = all(hop.from_hackrf for hop in hops)
        self.low_hz, self.high_hz = np.array([hop[:2] for hop in hops]).T
        self.levels = np.array([hop.bins for hop in hops])
        self.bin_hz = float(np.median([hop.step_hz for hop in hops]))
        # Where hops overlap, the upper one takes over.
        next_hz = [*self.low_hz[1:], math.inf]
        centers_hz = [hop.centers_hz() for hop in hops]
        centers_hz = [
            found[: max(np.searchsorted(found, end), 1)] for found, end in zip(centers_hz, next_hz, strict=True)
        ]
        self.widths = np.array([len(found) for found in centers_hz])
        self.columns = np.cumsum(self.widths) - self.widths
        self.bins_hz = np.maximum.accumulate(np.concatenate(centers_hz))
        self.hop_of_bin = np.repeat(np.arange(len(hops)), self.widths)
        self.opening: int | None = None  # the hop that begins a sweep, if rows keep their order

    def ranges_hz(self) -> list[tuple[float, float]]:
        """The stretches that the hops cover with no gap of more than a bin or so."""
        reach_hz = np.maximum.accumulate(self.high_hz)
        gaps = np.flatnonzero(self.low_hz[1:] - reach_hz[:-1] > 2.5 * self.bin_hz * (self.levels[1:] > 1) + 2)
        return list(zip(self.low_hz[[0, *gaps + 1]].tolist(), reach_hz[[*gaps, -1]].tolist(), strict=True))

    def match(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are whole and belong to this layout, and the hop of each."""
        low_hz = rows.column(LOW)
        hops = np.searchsorted(self.low_hz, low_hz).clip(max=len(self.hops) - 1)
        levels = self.levels[hops]
        fits = self.low_hz[hops] == low_hz
        if not self.from_hackrf:  # whose rows are many, and all 5 MHz wide
            fits &= self.high_hz[hops] == rows.column(HIGH)
        usable = np.flatnonzero(fits & (rows.levels >= levels) & (rows.filled <= levels + _SPARE_LEVELS))
        return usable, hops[usable]

    def learn_order(self, hops: np.ndarray, stamps_s: np.ndarray) -> None:
        """Find the opening hop from a log's first rows, so that a lost row or a late start shifts no later sweep."""
        if not len(hops):
            return
        opening = hops[0]
        again, lowest = np.flatnonzero(hops == opening)[1:], np.flatnonzero(hops == hops.min())
        if len(again) and lowest[0]:
            # The log may begin in mid-sweep. The longer pause tells that from ranges given in falling order.
            pauses_s = np.diff(stamps_s, prepend=np.nan)
            opening = opening if pauses_s[again[0]] > pauses_s[lowest[0]] else hops.min()
        # Rows keep their order if each hop is nearly always followed by the same one.
        pairs = Counter(pairwise(hops.tolist()))
        usual = {hop: count for (hop, _), count in reversed(pairs.most_common())}
        if sum(usual.values()) >= 0.85 * pairs.total():
            self.opening = int(opening)


def _consistent(weights: Counter[Hop]) -> list[Hop]:
    """Where runs with different settings cover the same frequencies, keep the hops of the run with the most levels."""
    kept: list[Hop] = []
    for hop in sorted(weights):
        rival = kept[-1] if kept else None
        overlaps = rival and hop.low_hz < rival.high_hz - rival.step_hz
        clash = rival and overlaps and not math.isclose(hop.step_hz, rival.step_hz, rel_tol=1e-3)  # steps are rounded
        if not rival or not (clash or hop.low_hz == rival.low_hz):
            kept.append(hop)
        elif weights[hop] > weights[rival]:
            kept[-1] = hop
    return kept
