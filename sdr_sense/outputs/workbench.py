"""A scan for Shure's Wireless Workbench: megahertz and peak dBm, every 25 kHz, with no header."""

import logging
import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sdr_sense.detection import Spectrum
from sdr_sense.errors import InputError
from sdr_sense.files import try_writing, whole_file
from sdr_sense.outputs.base import Output, OutputOptions, output_path
from sdr_sense.outputs.spectra import Batcher, Columns, decibels, stretches
from sdr_sense.sensing import Run, Status, Step

log = logging.getLogger(__name__)

STEP_HZ = 25_000  # the finest that Workbench takes
BLOCKED_DBM = -30.0  # far above any exclusion threshold
_MOST_POINTS = 400_000  # 10 GHz


def _channel_power(spectrum: Spectrum) -> np.ndarray:
    """The power in 25 kHz around each bin, so that a level does not depend on the size of the FFT."""
    bins = min(math.ceil(STEP_HZ / spectrum.bin_hz - 0.05), len(spectrum.bins_hz))
    padded = np.pad(np.nan_to_num(spectrum.power), ((0, 0), (bins // 2, (bins - 1) // 2)))
    power = np.einsum("lbk->lb", sliding_window_view(padded, bins, axis=1))
    return np.where(np.isnan(spectrum.power), np.nan, power)


def _bridged(levels_db: np.ndarray) -> np.ndarray:
    """A hole of one or two points, as the DC notch leaves, takes the louder of the levels beside it."""
    padded = np.pad(levels_db, 2, constant_values=np.nan)
    two_before, before, _, after, two_after = sliding_window_view(padded, len(levels_db))
    beside = np.fmax(np.maximum(before, np.where(np.isnan(after), two_after, after)), np.maximum(two_before, after))
    return np.where(np.isnan(levels_db), beside, levels_db)


class WorkbenchScan(Output):
    """Each point holds the highest level that any look saw within half a step, so a narrow carrier survives."""

    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        self._path = output_path(target, options)
        if options.level_offset_db is None:
            raise InputError(
                "a Wireless Workbench scan is in dBm, and this receiver measures dBFS; add --level-offset DB, "
                "the dBm of a known signal minus the dBFS that it shows here, and hold the gain with -g"
            )
        self._offset_db = options.level_offset_db
        steps = [(round(low_hz / STEP_HZ), round(high_hz / STEP_HZ)) for low_hz, high_hz in stretches(run.bands)]
        if sum(last - first for first, last in steps) > _MOST_POINTS:
            raise InputError("a Wireless Workbench scan covers at most 10 GHz; narrow the bands")
        self._points_hz = STEP_HZ * np.unique(np.concatenate([np.arange(first, last + 1) for first, last in steps]))
        self._columns = Columns.around(self._points_hz, STEP_HZ)
        self._peak = np.full(len(self._points_hz), np.nan)
        self._batcher = Batcher(self._take)

    def open(self) -> None:
        try_writing(self._path)

    def write(self, step: Step) -> None:
        self._batcher.add(step.spectra)

    def _take(self, spectrum: Spectrum) -> None:
        place = self._columns.place(spectrum)
        peak = place.reduce(np.fmax, np.fmax.reduce(_channel_power(spectrum)))
        self._peak[place.columns] = np.fmax(self._peak[place.columns], peak)

    def close(self, status: Status) -> None:
        if self.abandoned:
            return
        self._batcher.flush()
        levels_dbm = _bridged(decibels(self._peak)) + self._offset_db
        if unseen := np.isnan(levels_dbm).sum():
            # Workbench would take a missing point for a free one.
            log.warning(
                f"{unseen:,} of the {len(levels_dbm):,} points in %s were never checked, and are written as "
                f"{BLOCKED_DBM:.0f} dBm so that they are avoided; a longer run with --goal survey covers everything.",
                self._path,
            )
        points = zip(self._points_hz.tolist(), np.nan_to_num(levels_dbm, nan=BLOCKED_DBM).tolist(), strict=True)
        with whole_file(self._path, "w") as file:
            file.writelines(f"{hz / 1e6:.3f},{dbm:.1f}\n" for hz, dbm in points)
