"""Sums over time, in memory that does not grow with the length of a run."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo
from typing import NamedTuple, Self

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.detection import Verdict
from sdr_sense.sensing import BandStatus, Step, Totals

MOST_GROUPS = 208  # more bands than this share their place in a chart with their neighbours
_QUARTER_HOUR_S = 900  # every time zone is offset by a whole number of these
_LONGEST_PIECE_S = 32.0  # at most this much of a run can be filed under the hour before
_VERDICTS = np.arange(len(Verdict))[:, None]


class Picture(NamedTuple):
    """A copy of the rows of a `Strip`, which another thread may read."""

    sums: np.ndarray  # (rows, layers, columns)
    start_s: float
    row_s: float

    @property
    def end_s(self) -> float:
        return self.start_s + len(self.sums) * self.row_s

    def coarsened(self, revisits: int = 1) -> "Picture":
        """Join rows until each holds the usual wait between looks, so that what stays blank is a true gap."""
        seen = self.sums.sum(axis=1) > 0
        waits = [np.diff(np.flatnonzero(column)) for column in seen.T[:: max(1, seen.shape[1] // 32)]]
        usual = [np.quantile(wait, 0.9, method="lower") for wait in waits if len(wait)]
        rows = round(np.median(usual)) if usual else 1
        if rows == 1:
            return self
        rows = max(rows, min(rows * revisits, len(seen) // 12))
        count = max(1, len(seen) // rows)
        starts = np.arange(count) * len(seen) // count
        return Picture(np.add.reduceat(self.sums, starts), self.start_s, self.row_s * len(seen) / count)

    def between(self, start_s: float, end_s: float) -> "Picture":
        """With blank rows added, so that it reaches these times."""
        before = max(0, math.ceil((self.start_s - start_s) / self.row_s))
        after = max(0, math.ceil((end_s - self.end_s) / self.row_s))
        sums = np.pad(self.sums, ((before, after), (0, 0), (0, 0)))
        return Picture(sums, self.start_s - before * self.row_s, self.row_s)


class Strip:
    """Rows of sums, each for `row_s` seconds. Once full it joins rows in pairs or, if `rolling`, drops the oldest."""

    def __init__(self, shape: tuple[int, int, int], row_s: float, rolling: bool = False) -> None:
        self.sums = np.zeros(shape, np.float32)
        self.row_s, self._rolling = row_s, rolling
        self._first = 1 - len(self.sums) if rolling else 0  # a rolling strip always has the present in its last row

    def rows(self, t_s: np.ndarray) -> np.ndarray:
        """The row of each of these rising times, after making room. Negative for those that have rolled off."""
        count = len(self.sums)
        while (excess := int(t_s[-1] // self.row_s) - self._first - count + 1) > 0:
            kept = self.sums[excess:] if self._rolling else self.sums[0::2] + self.sums[1::2]
            self.sums[: len(kept)] = kept
            self.sums[len(kept) :] = 0
            if self._rolling:
                self._first += excess
            else:
                self.row_s *= 2
        return (np.maximum(t_s, 0) // self.row_s).astype(int) - self._first

    def picture(self) -> Picture:
        """All the rows of a rolling strip; otherwise those from the first that was filled to the last."""
        if self._rolling:
            return Picture(self.sums.copy(), self._first * self.row_s, self.row_s)
        filled = np.flatnonzero(self.sums.any(axis=(1, 2))).tolist()
        first, end = (filled[0], filled[-1] + 1) if filled else (0, 0)
        return Picture(self.sums[first:end].copy(), first * self.row_s, self.row_s)


def run_starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins."""
    return np.concatenate(([0], np.flatnonzero(values[1:] != values[:-1]) + 1))


class Groups:
    """The bands in order of frequency, cut into as many groups as a chart has room for."""

    def __init__(self, bands: Sequence[Band] | Sequence[BandStatus]) -> None:
        self.order = np.argsort([band.low_hz + band.high_hz for band in bands], kind="stable")
        self.size = math.ceil(len(bands) / MOST_GROUPS)
        self.starts = np.arange(0, len(bands), self.size)

    def reduce(self, by_band: np.ndarray, how: np.ufunc = np.add) -> np.ndarray:
        return how.reduceat(by_band[..., self.order], self.starts, axis=-1)


def verdict_times_s(totals: Totals) -> np.ndarray:
    """The time for which each band was idle, unknown and busy: (verdicts, bands), in the order of `Verdict`."""
    return np.array([totals.known_s - totals.busy_s, totals.unknown_s, totals.busy_s])


class Timeline:
    """The time that the bands spent on each verdict: along the run, and by hour of the day."""

    def __init__(
        self, bands: Sequence[Band] | Sequence[BandStatus], zone: tzinfo | None = None, row_s: float = 2**-8
    ) -> None:
        self.zone = zone  # None is the local one
        self.epoch_s: float | None = None  # the Unix time at which the strip begins
        self._groups = Groups(bands)
        self.strip = Strip((384, len(Verdict), len(self._groups.starts)), row_s)
        self.by_hour = np.zeros((24, len(Verdict), len(bands)))

    @classmethod
    def from_buckets(
        cls,
        bands: Sequence[Band] | Sequence[BandStatus],
        buckets: Iterable[tuple[float, Totals]],
        bucket_s: float,
        zone: tzinfo | None = None,
    ) -> Self:
        """From the totals of stretches `bucket_s` long, each with the Unix time of its start, in order."""
        timeline = cls(bands, zone, bucket_s)
        for start_s, totals in buckets:
            timeline.epoch_s = start_s if timeline.epoch_s is None else timeline.epoch_s
            middle_s = start_s - timeline.epoch_s + bucket_s / 2
            timeline.add(np.array([middle_s]), verdict_times_s(totals)[np.newaxis])
        return timeline

    def add(self, t_s: np.ndarray, times_s: np.ndarray) -> None:
        """`times_s` is (len(t_s), verdicts, bands)."""
        np.add.at(self.strip.sums, self.strip.rows(t_s), self._groups.reduce(times_s).astype(np.float32))
        if self.epoch_s is not None:
            starts = run_starts((self.epoch_s + t_s) // _QUARTER_HOUR_S)
            for start_s, summed_s in zip(t_s[starts].tolist(), np.add.reduceat(times_s, starts), strict=True):
                self.by_hour[datetime.fromtimestamp(self.epoch_s + start_s, self.zone).hour] += summed_s


class RunTimeline(Timeline):
    """Follows a run. It files the time that unbiased looks stand for, since a count of all looks would be biased."""

    def write(self, step: Step) -> None:
        for looks, weight_s in step.counted:
            self.epoch_s = looks.epoch_s
            self.strip.rows(looks.t_s[-1:])
            starts = run_starts(looks.t_s // min(self.strip.row_s, _LONGEST_PIECE_S))
            times_s = np.zeros((len(starts), *self.by_hour.shape[1:]))
            by_verdict = weight_s[:, None] * (looks.verdict[:, None] == _VERDICTS)
            times_s[..., looks.bands] = np.add.reduceat(by_verdict, starts)
            self.add(looks.t_s[starts], times_s)
