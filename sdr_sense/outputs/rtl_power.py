"""The fine spectrum as the CSV that rtl_power writes, for the tools that read it."""

import logging
import math
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

import numpy as np
import orjson

from sdr_sense.bands import Band
from sdr_sense.detection import Spectrum
from sdr_sense.outputs.base import OutputOptions, Stream
from sdr_sense.outputs.spectra import Batcher, Columns, decibels, run_starts, stretches
from sdr_sense.sensing import Run, Status, Step
from sdr_sense.sensing.totals import ratio
from sdr_sense.units import parse_zone

log = logging.getLogger(__name__)

LONE_BIN_HZ = 1e6  # from this step up, rtl_power gives each bin a row of its own
_LONGEST_SWEEP_S = 10  # as rtl_power's own interval
_ROW_BINS = 1024
_MOST_BINS = 1 << 16  # in a sweep; wider ranges get a coarser step
_NO_DATE_S = 946_728_000  # noon on 1 January 2000, for a recording that does not say when it was made
_ONE_RUN = np.zeros(1, int)


def format_row(began: datetime, first_hz: float, step_hz: float, samples: float, levels_db: np.ndarray) -> bytes:
    """One line, whose first bin is centred on `first_hz`."""
    # Bin i lies at low + i * step, but a bin that is alone in its row reaches from low to high.
    low_hz = first_hz - step_hz // 2 if len(levels_db) == 1 else first_hz
    head = f"{began:%Y-%m-%d, %H:%M:%S}, {low_hz:.0f}, {low_hz + len(levels_db) * step_hz:.0f}, {step_hz:.2f}"
    # rtl_power prints the last bin twice, and its readers drop one.
    text = orjson.dumps(np.append(levels_db, levels_db[-1]).round(2), option=orjson.OPT_SERIALIZE_NUMPY)
    return b"%b, %d, %b\n" % (head.encode(), samples, text[1:-1].replace(b"null", b"nan").replace(b",", b", "))


class _Sweep:
    """The mean power of each bin since the last lines were written."""

    def __init__(self, bands: Sequence[Band], like: Spectrum) -> None:
        width_hz = sum(high_hz - low_hz for low_hz, high_hz in stretches(bands))
        self._step_hz = step_hz = max(1, round(like.bin_hz * math.ceil(width_hz / like.bin_hz / _MOST_BINS)))
        row_bins, lead_hz = (1, step_hz // 2) if step_hz >= LONE_BIN_HZ else (_ROW_BINS, 0)
        # The bins lie on the source's own where they can, so that a log keeps its frequencies.
        origin_hz = round(like.bins_hz[0])
        numbers = [
            np.arange((low_hz + lead_hz - origin_hz) // step_hz, (high_hz - origin_hz) / step_hz + 0.5)
            for low_hz, high_hz in stretches(bands)
        ]
        centers_hz = origin_hz + step_hz * np.unique(np.concatenate(numbers)).astype(np.int64)
        runs = np.split(centers_hz, np.flatnonzero(np.diff(centers_hz) > step_hz) + 1)
        self._rows = [row for run in runs for row in np.array_split(run, math.ceil(len(run) / row_bins))]
        self._columns = Columns.around(centers_hz, step_hz)
        self._sums = np.zeros((2, len(centers_hz)))

    def add(self, spectrum: Spectrum) -> None:
        place = self._columns.place(spectrum)
        power, count = place.sums(spectrum.power, _ONE_RUN)[0]
        self._sums[:, place.columns] += (power * (self._step_hz / spectrum.bin_hz), count)

    def take(self, began: datetime) -> list[bytes]:
        """Its lines, after which it starts afresh."""
        levels_db, lines, end = decibels(ratio(*self._sums)), [], 0
        for row in self._rows:
            cells, end = slice(end, end + len(row)), end + len(row)
            samples = max(self._sums[1, cells].max(), 1)
            lines.append(format_row(began, row[0], self._step_hz, samples, levels_db[cells]))
        self._sums[:] = 0
        return lines


class RtlPowerLog(Stream):
    """A sweep ends on a whole second, once every band has been seen, or after ten seconds with `nan` for the rest."""

    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        super().__init__(target, run, options)
        self._run, self._zone = run, parse_zone(options.timezone)
        self._sweep: _Sweep | None = None  # until a spectrum has shown how fine the bins are
        self._epoch_s: float = _NO_DATE_S
        self._batcher = Batcher(self._take)
        self._seen = np.zeros(len(run.bands), bool)
        self._first_s = self._last_s = -1  # the whole seconds in which the open sweep began, and was last added to

    def open(self) -> None:
        super().open()
        if self._run.recording and self._run.recording.epoch_s is None:
            log.info("The recording does not say when it was made, so its sweeps are dated 1 January 2000.")

    def write(self, step: Step) -> None:
        if step.looks and step.looks[0].epoch_s is not None:
            self._epoch_s = step.looks[0].epoch_s
        for spectrum in step.spectra:
            seconds = spectrum.t_s.astype(int)
            for first, end in pairwise([*run_starts(seconds).tolist(), len(seconds)]):
                self._advance(int(seconds[first]))
                self._batcher.add([spectrum._replace(t_s=spectrum.t_s[first:end], power=spectrum.power[first:end])])
                for looks in step.looks:
                    self._seen[looks.bands] = True

    def _advance(self, second: int) -> None:
        if second <= self._last_s:
            return
        if self._first_s < 0 or self._seen.all() or second >= self._first_s + _LONGEST_SWEEP_S:
            self._end_sweep()
            self._first_s = second
        self._last_s = second

    def _take(self, spectrum: Spectrum) -> None:
        self._sweep = self._sweep or _Sweep(self._run.bands, spectrum)
        self._sweep.add(spectrum)

    def _end_sweep(self) -> None:
        self._batcher.flush()
        self._seen[:] = False
        if self._sweep:
            began = datetime.fromtimestamp(self._epoch_s + self._first_s, self._zone)
            for line in self._sweep.take(began):
                self.send(line)

    def close(self, status: Status) -> None:
        try:
            self._end_sweep()
        finally:
            super().close(status)
