"""The levels of a run, by time and frequency."""

from collections.abc import Sequence

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.detection import Spectrum
from sdr_sense.outputs.spectra import Batcher, Columns, decibels, run_starts
from sdr_sense.outputs.web.strip import Rows, Strip
from sdr_sense.sensing.totals import ratio

_MEAN_ROWS = 48


class Waterfall:
    """Each cell holds the strongest bin of any look, so that no burst is averaged away.

    With `row_s` it keeps only the latest rows. Without, it keeps the whole run in ever longer ones.
    """

    def __init__(self, bands: Sequence[Band], rows: int, columns: int, row_s: float | None = None) -> None:
        self.columns = Columns.for_plot(bands, columns)
        self.bin_hz = 0.0  # levels are those of one bin this wide
        self.look_s = 0.0
        count, rolling, row_s = len(self.columns.low_hz), row_s is not None, row_s or 2**-12
        self._peaks = Strip((rows, 1, count), row_s, np.maximum, rolling)
        # The summed power, and the number of values summed.
        self._sums = Strip((_MEAN_ROWS, 2, count), row_s * rows / _MEAN_ROWS, np.add, rolling)
        self._batcher = Batcher(self._take)
        self.add = self._batcher.add

    def _take(self, spectrum: Spectrum) -> None:
        self.bin_hz = self.bin_hz or spectrum.bin_hz
        scale = self.bin_hz / spectrum.bin_hz  # so that radios with different bins show the same noise
        order = spectrum.t_s.argsort(kind="stable")  # two radios may have used this tuning
        t_s, power, place = spectrum.t_s[order], spectrum.power[order], self.columns.place(spectrum)

        rows = self._peaks.place(t_s, t_s + self.look_s)
        firsts = run_starts(rows)
        peaks = scale * place.reduce(np.fmax, np.fmax.reduceat(power, firsts))
        kept = rows[firsts] >= 0
        cells = rows[firsts][kept, None], 0, place.columns
        self._peaks.values[cells] = np.fmax(self._peaks.values[cells], peaks[kept])

        rows = self._sums.place(t_s, t_s)
        firsts = run_starts(rows)
        for row, (summed, count) in zip(rows[firsts].tolist(), place.sums(power, firsts), strict=True):
            if row >= 0:
                self._sums.values[row, 0, place.columns] += scale * summed
                self._sums.values[row, 1, place.columns] += count

    def peaks_db(self, last: int = 0) -> Rows:
        self._batcher.flush()
        rows = self._peaks.rows(last)
        return rows._replace(values=decibels(rows.values))

    def mean_db(self) -> np.ndarray:
        """By column. Each stretch of time counts once, however many looks the scheduler spent in it."""
        self._batcher.flush()
        sums = self._sums.rows().values
        return mean_level_db(ratio(sums[:, 0], sums[:, 1]))


def mean_level_db(power: np.ndarray) -> np.ndarray:
    """Over the rows that are not NaN."""
    return decibels(ratio(np.nansum(power, axis=0), np.isfinite(power).sum(axis=0)))
