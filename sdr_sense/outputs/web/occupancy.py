"""Each band's occupancy along a period, and by hour of the day."""

from collections.abc import Sequence
from datetime import datetime, tzinfo

import numpy as np

from sdr_sense.detection import Verdict
from sdr_sense.outputs.spectra import run_starts
from sdr_sense.outputs.web.strip import Strip
from sdr_sense.sensing.records import WeightedLooks
from sdr_sense.sensing.totals import ratio

WATCHED, NOT_IDLE, BUSY = range(3)  # the layers, in seconds; each is part of the one before
UNKNOWN_PERCENT = -1.0
_LEAST_VERDICT = np.array([int(Verdict.IDLE), int(Verdict.UNKNOWN), int(Verdict.BUSY)])[:, None]  # by layer
_QUARTER_HOUR_S = 900  # every time zone is offset by a whole number of these
_LONGEST_PIECE_S = 32.0  # at most this much of a run can be filed under the hour before
_LEAST_PEAK = 0.05  # of occupancy, by which a busiest hour must stand above the median one


def rows_for(bands: int) -> int:
    """How many rows a chart over time may have, so that a report stays small."""
    return 512 if bands <= 500 else 256 if bands <= 2500 else 64


def percent_busy(times_s: np.ndarray) -> np.ndarray:
    """(..., layers, bands) to (..., bands). NaN where nothing was watched; `UNKNOWN_PERCENT` where most was unknown."""
    watched_s, busy_s = times_s[..., WATCHED, :], times_s[..., BUSY, :]
    unknown_s = times_s[..., NOT_IDLE, :] - busy_s
    return np.where(unknown_s > watched_s / 2, UNKNOWN_PERCENT, 100 * ratio(busy_s, watched_s - unknown_s).clip(0, 1))


def busiest_hours(by_hour: np.ndarray) -> dict[int, tuple[int, float]]:
    """By band number: the hour of the day that stands out, if one does, and the occupancy then."""
    shares, watched_s = percent_busy(by_hour) / 100, by_hour[:, WATCHED]
    counts = (shares >= 0) & (watched_s >= watched_s.max(axis=0) / 4)  # an hour barely touched could win by chance
    bands = np.flatnonzero(counts.sum(axis=0) > 1)
    shares, middle = np.where(counts, shares, np.nan)[:, bands], (counts[:, bands].sum(axis=0) - 1) // 2

    def median(values: np.ndarray) -> np.ndarray:
        return np.take_along_axis(np.sort(values, axis=0), middle[None], axis=0)[0]

    usual, peak = median(shares), np.fmax.reduce(shares)
    deviation = 1.48 * median(np.abs(shares - usual))  # a robust standard deviation among the hours
    stands_out = peak - usual > np.maximum(_LEAST_PEAK, 4 * deviation)
    hours = np.nan_to_num(shares).argmax(axis=0)
    return {int(bands[k]): (int(hours[k]), float(peak[k])) for k in np.flatnonzero(stands_out)}


class Occupancy:
    def __init__(self, bands: int, zone: tzinfo | None, row_s: float) -> None:
        self.strip = Strip((rows_for(bands), 3, bands), row_s)
        self.by_hour = np.zeros((24, 3, bands))
        self._zone = zone  # None is the local one

    def add(self, start_s: np.ndarray, end_s: np.ndarray, times_s: np.ndarray, epoch_s: float | None) -> None:
        """`times_s` is (spans, layers, bands)."""
        for row, span_s in zip(self.strip.place(start_s, end_s).tolist(), times_s, strict=True):
            self.strip.values[row] += span_s
        if epoch_s is not None:
            firsts = run_starts((epoch_s + start_s) // _QUARTER_HOUR_S)
            for t_s, summed_s in zip(start_s[firsts].tolist(), np.add.reduceat(times_s, firsts), strict=True):
                self.by_hour[datetime.fromtimestamp(epoch_s + t_s, self._zone).hour] += summed_s

    def count(self, weighted: Sequence[WeightedLooks]) -> None:
        """File the time that one step's unbiased looks stand for, since a count of all looks would be biased.

        Where the step saw a band in several parts, or with several radios, the worst one counts.
        """
        t_s = np.sort(np.concatenate([looks.t_s for looks, _ in weighted]))
        self.strip.place(t_s[-1:], t_s[-1:])  # this may lengthen the rows
        # A replay's step may span hours, and is cut into pieces. A visit to several parts belongs together.
        firsts = run_starts(t_s // min(self.strip.row_s, _LONGEST_PIECE_S)) if len(weighted) == 1 else np.zeros(1, int)
        times_s = np.zeros((len(firsts), *self.by_hour.shape[1:]))
        for looks, weight_s in weighted:
            pieces = t_s[firsts].searchsorted(looks.t_s, "right") - 1
            own = run_starts(pieces)
            layers_s = np.add.reduceat(weight_s[:, None] * (looks.verdict[:, None] >= _LEAST_VERDICT), own)
            np.maximum.at(times_s, np.ix_(pieces[own], np.arange(3), looks.bands), layers_s)
        looks = weighted[0].looks
        self.add(t_s[firsts], np.maximum.reduceat(t_s, firsts) + looks.duration_s, times_s, looks.epoch_s)
