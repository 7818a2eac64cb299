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
    """The mean power of each bin since the last line was written. As in rtl_power, bin i lies at low + i * step."""

    def __init__(self, bands: Sequence[Band], like: Spectrum) -> None:
        bin_hz = like.bin_hz
        width_hz = sum(high_hz - low_hz for low_hz, high_hz in stretches(bands))
        self.step_hz = max(1, round(bin_hz * math.ceil(width_hz / bin_hz / _MOST_BINS)))
        self._rows: list[np.ndarray] = []  # of bin centres
        for low_hz, high_hz in stretches(bands, margin_hz=0.499 * self.step_hz):
            # On the source's own bins where it can be, so that a log keeps its frequencies.
            first_hz = round(low_hz + (like.bins_hz[0] - low_hz) % self.step_hz)
            centers_hz = np.arange(first_hz, max(high_hz, first_hz + 1), self.step_hz, dtype=np.int64)
            self._rows += np.array_split(centers_hz, math.ceil(len(centers_hz) / _ROW_BINS))
        self._columns = Columns.around(np.concatenate(self._rows), self.step_hz)
        self._sums = np.zeros((2, len(self._columns.low_hz)))

    def add(self, spectrum: Spectrum) -> None:
        place = self._columns.place(spectrum)
        power, count = place.sums(spectrum.power, _ONE_RUN)[0]
        self._sums[:, place.columns] += (power * (self.step_hz / spectrum.bin_hz), count)

    def take(self, stamp: bytes) -> list[bytes]:
        """Its lines, after which it starts afresh."""
        levels_db, lines, first = decibels(ratio(*self._sums)).round(2), [], 0
        for row in self._rows:
            cells, first = slice(first, first + len(row)), first + len(row)
            text = orjson.dumps(levels_db[cells], option=orjson.OPT_SERIALIZE_NUMPY)
            values = text[1:-1].replace(b"null", b"nan").replace(b",", b", ")
            head = b"%d, %d, %.2f, %d" % (
                row[0],
                row[-1] + self.step_hz,
                self.step_hz,
                max(self._sums[1, cells].max(), 1),
            )
            # rtl_power prints the last bin twice, and its readers drop one.
            lines.append(b"%b, %b, %b, %b\n" % (stamp, head, values, values.rpartition(b" ")[2]))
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
