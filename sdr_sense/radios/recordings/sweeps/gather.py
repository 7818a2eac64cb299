"""Gathers a log's rows into sweeps."""

import math
from typing import NamedTuple, Self

import numpy as np

from sdr_sense.errors import InputError
from sdr_sense.radios.recordings.sweeps.layout import Layout
from sdr_sense.radios.recordings.sweeps.rows import DATE, LEVELS, TIME, Rows

_MOST_DB = 250.0  # a level beyond this is a misplaced number, or stands for zero power
_MOST_VALUES = 1 << 26  # gathered from one block


class Block(NamedTuple):
    """The usable rows of some lines. Reading one needs nothing from the others, so several are read at once."""

    rows: Rows
    usable: np.ndarray
    hops: np.ndarray  # of each usable row
    levels: np.ndarray  # theirs, end to end

    @classmethod
    def read(cls, rows: Rows, layout: Layout) -> Self:
        usable, hops = layout.match(rows)
        with np.errstate(over="ignore"):
            levels = rows.numbers(_runs(rows.first[usable] + LEVELS, layout.widths[hops])).astype(np.float32)
        return cls(rows, usable, hops, levels)


class Sweeps(NamedTuple):
    levels: np.ndarray  # (sweeps, bins) float32, as the log has them; NaN where it has none
    dates: np.ndarray  # (sweeps,) the text of each one's first row
    times: np.ndarray

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def part(self, which: slice) -> "Sweeps":
        return Sweeps(self.levels[which], self.dates[which], self.times[which])


class Dated(NamedTuple):
    """Sweeps whose stamps have been read."""

    levels: np.ndarray
    unix_s: np.ndarray  # (sweeps,) NaN before the first readable stamp


class Gatherer:
    """Takes a log block by block, and gives each sweep as soon as it is known to be complete."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._open = Sweeps(np.empty((0, len(layout.bins_hz)), np.float32), np.empty(0, "S1"), np.empty(0, "S1"))
        self._open_hops = np.empty(0, int)
        self.skipped_lines = 0

    def add(self, block: Block, last: bool = False) -> Sweeps:
        layout, rows = self._layout, block.rows
        self.skipped_lines += rows.lines - len(block.usable)
        carried, hops = len(self._open_hops), np.concatenate([self._open_hops, block.hops])
        begins = self._beginnings(hops)
        count, bins = int(np.count_nonzero(begins)), len(layout.bins_hz)
        if count * bins > _MOST_VALUES:
            raise InputError("the log's rows do not come sweep by sweep; sort them by date and time")
        levels = np.full((count, bins), np.nan, np.float32)
        levels[: len(self._open.levels)] = self._open.levels
        self._place(block, np.cumsum(begins)[carried:] - 1, levels)
        openers = block.usable[begins[carried:]]
        dates = np.concatenate([self._open.dates, rows.words(openers, DATE)])
        sweeps = Sweeps(levels, dates, np.concatenate([self._open.times, rows.words(openers, TIME)]))

        latest = hops[np.flatnonzero(begins).max(initial=0) :]
        done = count - (not last and 0 < len(latest) < len(layout.hops))
        self._open, self._open_hops = sweeps.part(slice(done, None)), latest if done < count else latest[:0]
        return sweeps.part(slice(done))

    def _place(self, block: Block, sweeps: np.ndarray, levels: np.ndarray) -> None:
        """Copy each row's levels to their place in its sweep."""
        widths = self._layout.widths
        if (widths == widths[0]).all():  # as is usual, and then a row moves as one item
            row = f"V{widths[0] * levels.itemsize}"
            levels.view(row).put(sweeps * len(widths) + block.hops, block.levels.view(row))
        else:
            places = sweeps * levels.shape[1] + self._layout.columns[block.hops]
            levels.put(_runs(places, widths[block.hops]), block.levels)

    def _beginnings(self, hops: np.ndarray) -> np.ndarray:
        """Which rows begin a sweep: those of the opening hop, and any whose hop the sweep already has."""
        begins = hops == self._layout.opening
        begins[:1] = True
        places = (np.cumsum(begins) * len(self._layout.hops) + hops).astype(np.int32)
        if self._layout.opening is None or not np.diff(np.sort(places)).all():
            seen: set[int] = set()
            for row, (hop, opens) in enumerate(zip(hops.tolist(), begins.tolist(), strict=True)):
                if opens or hop in seen:
                    begins[row], seen = True, set()
                seen.add(hop)
        return begins


def _runs(firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """So many consecutive numbers from each of `firsts`, end to end."""
    numbers = np.repeat(firsts - np.cumsum(lengths) + lengths, lengths)
    numbers += np.arange(len(numbers))
    return numbers


def looks_linear(levels: np.ndarray) -> bool:
    """Decibels are never all crowded just above zero, nor in the hundreds; linear power is one or the other."""
    known = levels[np.isfinite(levels)]
    return bool(len(known) and known.min() >= 0 and known.any() and not 0.5 < np.median(known) < _MOST_DB / 2)


def to_power(levels: np.ndarray, linear: bool) -> np.ndarray:
    """Linear power, with NaN for whatever is not a level."""
    with np.errstate(over="ignore"):
        power = levels.copy() if linear else np.exp(levels * np.float32(math.log(10) / 10))
    power[(power < 10 ** (-_MOST_DB / 10)) | (power > 10 ** (_MOST_DB / 10))] = np.nan
    return power
