"""A scan: a frequency and a level on each line, as Wireless Workbench, RF Explorer and tinySA save it.

Further columns of levels, or the same frequencies over again, are further sweeps. A scan has no times.
"""

import logging
import re
from collections.abc import Iterator, Sequence

import numpy as np

from sdr_sense.bands import Band, log_grid
from sdr_sense.capture import Capture
from sdr_sense.errors import InputError
from sdr_sense.radios.base import RadioOptions
from sdr_sense.radios.recordings.base import Recording
from sdr_sense.radios.recordings.scan_table import FEWEST_POINTS, MOST_VALUES, Points, find_separator, read_points
from sdr_sense.radios.recordings.stores import HEAD_BYTES, Store
from sdr_sense.tables import decode, split_lines
from sdr_sense.units import format_bytes, format_hz, format_range

log = logging.getLogger(__name__)

MAX_BYTES = 16_000_000  # a 25 kHz scan of 10 GHz has 7 MB


def recognises(store: Store, head: bytes) -> bool:
    if store.size is None and head.isascii():  # a pipe may so far have delivered only a few lines
        head = store.read(0, HEAD_BYTES, least=store.gather(HEAD_BYTES))
    is_binary = re.search(rb"[\x01-\x08]", head[:4096]) and not head.startswith((b"\xff\xfe", b"\xfe\xff"))
    return not is_binary and find_separator(split_lines(decode(head))) is not None


def open_recording(store: Store, options: RadioOptions) -> "Scan":
    if len(content := store.read(0, MAX_BYTES + 1)) > MAX_BYTES:
        raise InputError(f"{store.name} is over the limit of {format_bytes(MAX_BYTES)} for a scan; split it")
    return Scan(store, options, read_points(store.name, split_lines(decode(content))))


def _sweeps(points: Points) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies in rising order, and the levels by sweep: NaN where a sweep lacks one."""
    bins_hz, columns = np.unique(points.frequencies_hz, return_inverse=True)
    # A new sweep begins where the first frequency comes round. Other repeats are overlaps, and keep the higher level.
    begins = (columns == columns[0]) & (np.diff(columns, prepend=-1) != 0)
    passes = np.cumsum(begins) - 1
    if (passes[-1] + 1) * len(points.levels) * len(bins_hz) > MOST_VALUES:
        raise InputError("the scan's lines do not come sweep by sweep; sort each sweep by frequency")
    levels = np.full((passes[-1] + 1, len(bins_hz), len(points.levels)), np.nan)
    np.fmax.at(levels, (passes, columns), points.levels.T)
    return bins_hz, levels.transpose(0, 2, 1).reshape(-1, len(bins_hz))


def _even(bins_hz: np.ndarray, levels: np.ndarray) -> tuple[list[np.ndarray], np.ndarray, float]:
    """Each unbroken stretch of frequencies, the levels, and the step. Joined scans may differ in theirs.

    So each stretch gets the usual step. A bin takes the highest point in it, or else the nearest.
    """
    steps_hz = np.diff(bins_hz)
    step_hz = float(np.median(steps_hz))
    step_hz = float(np.mean(steps_hz[np.abs(steps_hz - step_hz) <= np.abs(steps_hz - step_hz).min() + step_hz / 4]))
    # A long step is a gap, unless one beside it is as long: then it belongs to a coarser scan.
    alike = np.pad(np.isclose(steps_hz[1:], steps_hz[:-1], rtol=0.1), 1)
    gaps = np.flatnonzero((steps_hz > 2.5 * step_hz) & ~alike[1:] & ~alike[:-1]) + 1
    stretches_hz = np.split(bins_hz, gaps)
    counts = [round((hz[-1] - hz[0]) / step_hz) + 1 for hz in stretches_hz]
    if sum(counts) * len(levels) > MOST_VALUES:
        raise InputError("the scan's frequencies are far from evenly spaced; keep one scan in a file")
    grids_hz = [np.linspace(hz[0], hz[-1], count) for hz, count in zip(stretches_hz, counts, strict=True)]
    grid_hz = np.concatenate(grids_hz)
    even = levels[:, _nearest(bins_hz, grid_hz)].T.copy()
    np.fmax.at(even, _nearest(grid_hz, bins_hz), levels.T)
    even[_in_holes(bins_hz, grid_hz, step_hz)] = np.nan
    return grids_hz, even.T, step_hz


def _in_holes(bins_hz: np.ndarray, grid_hz: np.ndarray, step_hz: float) -> np.ndarray:
    """The bins whose line was lost. A narrow signal may have been there, so a neighbour cannot stand in for it."""
    steps_hz = np.diff(bins_hz)
    beside_hz = np.pad(steps_hz, 1, constant_values=step_hz)
    holes = steps_hz > 1.75 * np.maximum(beside_hz[:-2], beside_hz[2:]).clip(min=step_hz)
    if holes.mean() > 0.1:  # the frequencies are only rounded
        return np.zeros(len(grid_hz), bool)
    far = np.abs(grid_hz - bins_hz[_nearest(bins_hz, grid_hz)]) > step_hz / 2
    return far & holes[np.searchsorted(bins_hz[1:-1], grid_hz)]


def _nearest(rising: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.searchsorted((rising[1:] + rising[:-1]) / 2, values)


class Scan(Recording):
    def __init__(self, store: Store, options: RadioOptions, points: Points) -> None:
        from sdr_sense.radios.recordings.sweeps.gather import looks_linear, to_power

        super().__init__(store, options)
        bins_hz, levels = _sweeps(points)
        falls = np.diff(points.frequencies_hz) < 0
        if len(bins_hz) < FEWEST_POINTS or 0.2 < falls.mean() < 0.8 or bins_hz[-1] > 1e12:
            raise InputError(f"the first column of {self.name} is not a sweep of frequencies; is it a scan?")
        stretches_hz, levels, step_hz = _even(bins_hz, levels)
        # Most programs begin on a round frequency and stop one step short of the next.
        self.ranges_hz = [(max(hz[0] - step_hz / 2, 0.0), hz[-1] + step_hz) for hz in stretches_hz]
        # A receiver that counts decibels from its own floor writes mostly zeros, which linear power never is.
        linear = looks_linear(levels) and np.nanmedian(levels) > 0 and "db" not in points.level_title.lower()
        count = len(levels)
        with np.errstate(over="ignore"):
            power = to_power(np.ascontiguousarray(levels, np.float32), linear)[:, np.newaxis]
        bins_hz, t_s = np.concatenate(stretches_hz), np.arange(count, dtype=float)
        self._whole = Capture(power, bins_hz, step_hz, t_s, 1.0, np.zeros(count), hops=np.zeros(len(bins_hz), int))
        self._next = 0
        store.close()
        log.info(
            "%s: a scan of %s in steps of %s, with frequencies in %s and %s.",
            *(self.name, format_range(bins_hz[0], bins_hz[-1]), format_hz(step_hz), points.unit),
            f"{count} sweep{'s' * (count > 1)} of {'linear levels' if linear else 'levels in dB'}",
        )

    @property
    def progress(self) -> float:
        return self._next / len(self._whole.t_s)

    @property
    def settings(self) -> dict[str, str | float]:
        return {"format": "scan", "bin_hz": self._whole.bin_hz}

    def default_bands(self) -> list[Band]:
        return log_grid(self.ranges_hz, self._whole.bin_hz)

    def start(self, centers_hz: Sequence[float], narrowest_hz: float, dwell_s: float | None) -> None:
        if dwell_s is not None:
            log.info("--dwell does not apply to a scan, where a look is one sweep.")

    def preview(self) -> Iterator[Capture]:
        yield self._whole

    def capture(self, center_hz: float, most_looks: int = 1) -> Capture:
        if self._next == len(self._whole.t_s):
            raise EOFError
        capture = self._whole.looks(slice(self._next, self._next + most_looks))
        self._next += len(capture.t_s)
        self._now_s = float(self._next)
        return capture

    def close(self) -> None:
        """The file was read whole when it was opened."""
