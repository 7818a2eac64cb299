"""What the charts show of a run or a history, and its JSON. Times are seconds after `epoch_s`."""

import base64
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, NamedTuple

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.outputs.spectra import Columns
from sdr_sense.outputs.web.occupancy import UNKNOWN_PERCENT, WATCHED, percent_busy
from sdr_sense.outputs.web.strip import Rows
from sdr_sense.outputs.web.text import utc_offsets
from sdr_sense.sensing import BandStatus

Json = dict[str, Any]

_STEP = 0.5  # of a packed value, in dB or percentage points
_LEAST_HOURLY_S = 1800  # a shorter period says nothing about the hours of the day


def frequency_order(bands: Sequence[Band] | Sequence[BandStatus]) -> np.ndarray:
    """The bands' numbers, in the order in which the charts show them."""
    return np.argsort([band.low_hz + band.high_hz for band in bands], kind="stable")


def deflated(data: bytes, level: int = 4) -> str:
    return base64.b64encode(zlib.compress(data, level)).decode()


def _pack(values: np.ndarray, zero: float) -> Json:
    """A byte for each value, deflated: value = zero + step × byte, and 0 is NaN."""
    codes = np.nan_to_num(((values - zero) / _STEP).round().clip(1, 255)).astype(np.uint8)
    return {"zero": zero, "step": _STEP, "bytes": deflated(codes.tobytes())}


def pack_levels(levels_db: np.ndarray) -> Json:
    highest_db = np.nan_to_num(np.fmax.reduce(levels_db, axis=None, initial=np.nan))
    return _pack(levels_db, float(np.ceil(highest_db)) - 255 * _STEP)


def pack_percent(percent: np.ndarray) -> Json:
    """Rounded up, so that a band which was ever busy is not drawn as empty."""
    return _pack(np.ceil(percent / _STEP - 1e-3) * _STEP, UNKNOWN_PERCENT - _STEP)


def _spans(rows: Rows) -> Json:
    return {"start_s": rows.start_s.round(6), "end_s": rows.end_s.round(6)}


class Levels(NamedTuple):
    columns: Columns
    rows: Rows  # with one layer, in dB
    mean_db: np.ndarray  # by column
    unit: str  # as in "dBFS in 9.375 kHz"
    measure: str  # what a cell holds

    def rows_json(self) -> Json:
        cells = {"values": pack_levels(self.rows.values), "mean_db": self.mean_db.astype(float).round(1)}
        return _spans(self.rows) | cells | {"unit": self.unit, "measure": self.measure}

    def as_json(self) -> Json:
        return self.rows_json() | {"low_hz": self.columns.low_hz.round(), "high_hz": self.columns.high_hz.round()}


@dataclass
class Period:
    title: str
    epoch_s: float | None  # the Unix time at which the others are 0, if it is known
    start_s: float
    end_s: float
    zone: tzinfo | None
    levels: Levels | None = None
    occupancy: Rows | None = None  # with the layers of `Occupancy`, and the bands as they were given
    by_hour: np.ndarray | None = None
    transmissions: dict[int, list[tuple[float, float, float]]] = field(default_factory=dict)  # start, length and SNR

    @property
    def hours(self) -> np.ndarray | None:
        """`by_hour`, if there is enough of it to show."""
        if self.by_hour is None or self.occupancy is None or self.by_hour[:, WATCHED].any(axis=1).sum() < 2:
            return None
        return self.by_hour if self.occupancy.end_s[-1] - self.occupancy.start_s[0] > _LEAST_HOURLY_S else None

    def as_json(self, bands: Sequence[BandStatus]) -> Json:
        order, epoch_s = frequency_order(bands), self.epoch_s
        made: Json = {"title": self.title, "epoch_s": epoch_s, "start_s": self.start_s, "end_s": self.end_s}
        if epoch_s is not None:
            made["utc_offsets"] = utc_offsets(epoch_s + self.start_s, epoch_s + self.end_s, self.zone)
        if self.levels:
            made["levels"] = self.levels.as_json()
        if self.occupancy:
            percent = percent_busy(self.occupancy.values)[:, order]
            made["occupancy"] = _spans(self.occupancy) | {"values": pack_percent(percent)}
        if (hours := self.hours) is not None:
            made["hours"] = pack_percent(percent_busy(hours)[:, order])
            made["all_bands_by_hour"] = percent_busy(hours.sum(axis=2, keepdims=True)).ravel().round(2)
        return made | {"transmissions": {str(signal): heard for signal, heard in self.transmissions.items()}}
