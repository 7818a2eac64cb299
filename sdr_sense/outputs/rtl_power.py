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
from sdr_sense.outputs.spectra import Batcher, Columns, decibels, stretches
from sdr_sense.outputs.timeline import run_starts, zone_of
from sdr_sense.sensing import Sensor, Status, Step
from sdr_sense.sensing.occupancy import ratio

log = logging.getLogger(__name__)

_LONGEST_SWEEP_S = 10  # as rtl_power's own interval
_ROW_BINS = 1024
_MOST_BINS = 1 << 16  # in a sweep; wider ranges get a coarser step
_NO_DATE_S = 946_728_000  # noon on 1 January 2000, for a recording that does not say when it was made
_ONE_RUN = np.zeros(1, int)


class _Sweep:
    """The mean power of each bin since the last lines were written."""

    def __init__(self, bands: Sequence[Band], like: Spectrum) -> None:
        width_hz = sum(high_hz - low_hz for low_hz, high_hz in stretches(bands))
        self._step_hz = step_hz = max(1, round(like.bin_hz * math.ceil(width_hz / like.bin_hz / _MOST_BINS)))
        # In rtl_power, bin i lies at low + i * step. From 1 MHz up, a row is one bin that reaches from low to high.
        row_bins, self._lead_hz = (1, step_hz // 2) if step_hz >= 1e6 else (_ROW_BINS, 0)
        # The bins lie on the source's own where they can, so that a log keeps its frequencies.
        origin_hz = round(like.bins_hz[0])
        numbers = [
            np.arange((low_hz + self._lead_hz - origin_hz) // step_hz, (high_hz - origin_hz) / step_hz + 0.5)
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

    def take(self, stamp: bytes) -> list[bytes]:
        """Its lines, after which it starts afresh."""
        levels_db, lines, end = decibels(ratio(*self._sums)).round(2), [], 0
        for row in self._rows:
            cells, end = slice(end, end + len(row)), end + len(row)
            low_hz, samples = row[0] - self._lead_hz, max(self._sums[1, cells].max(), 1)
            head = b"%d, %d, %.2f, %d" % (low_hz, low_hz + len(row) * self._step_hz, self._step_hz, samples)
            text = orjson.dumps(levels_db[cells], option=orjson.OPT_SERIALIZE_NUMPY)
            levels = text[1:-1].replace(b"null", b"nan").replace(b",", b", ")
            # rtl_power prints the last bin twice, and its readers drop one.
            lines.append(b"%b, %b, %b, %b\n" % (stamp, head, levels, levels.rpartition(b" ")[2]))
        self._sums[:] = 0
        return lines


class RtlPowerLog(Stream):
    """A sweep ends on a whole second, once every band has been seen, or after ten seconds with `nan` for the rest."""

    def __init__(self, target: str, sensor: Sensor, options: OutputOptions) -> None:
        super().__init__(target, sensor, options)
        self._sensor, self._zone = sensor, zone_of(options)
        self._sweep: _Sweep | None = None  # until a spectrum has shown how fine the bins are
        self._batcher = Batcher(self._take)
        self._seen = np.zeros(len(sensor.bands), bool)
        self._first_s = self._last_s = -1  # the whole seconds in which the open sweep began, and was last added to

    def open(self) -> None:
        super().open()
        if self._sensor.epoch_s is None:
            log.info("The recording does not say when it was made, so its sweeps are dated 1 January 2000.")

    def write(self, step: Step) -> None:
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
        self._sweep = self._sweep or _Sweep(self._sensor.bands, spectrum)
        self._sweep.add(spectrum)

    def _end_sweep(self) -> None:
        self._batcher.flush()
        self._seen[:] = False
        if self._sweep:
            epoch_s = self._sensor.epoch_s
            began = datetime.fromtimestamp((_NO_DATE_S if epoch_s is None else epoch_s) + self._first_s, self._zone)
            for line in self._sweep.take(f"{began:%Y-%m-%d, %H:%M:%S}".encode()):
                self.send(line)

    def close(self, status: Status) -> None:
        try:
            self._end_sweep()
        finally:
            super().close(status)
