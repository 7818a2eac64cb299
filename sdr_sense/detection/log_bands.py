"""The tests that judge each band of a sweep against a log's floor."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammainccinv, gammaincinv

from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection.findings import Cause, Findings, Spectrum
from sdr_sense.detection.log_floor import Floor, over_ranges
from sdr_sense.detection.log_levels import DB, independent, linear

_TILE_BINS = (1, 4, 16, 64, 256)  # the widths at which a signal is sought inside a band
_MOST_MISSING = 0.1  # of an idle band's bins
_CLEAR_DB = 1.5  # a steady level this far above what noise may be is a signal; nearer, it may be either
_GONE_CHANCE = 1e-4  # that a steady signal fades so far by chance that it counts as switched off
_DEAD_DB = 12.0  # no working receiver falls this far below its floor


def _limit(values: np.ndarray, chance: np.ndarray | float, margin_db: np.ndarray | float) -> np.ndarray:
    """The multiple of the floor that noise passes with at most that chance. Scatter and margin add as errors do."""
    return linear(np.hypot(DB * np.log(gammainccinv(values, chance) / values), margin_db)).astype(np.float32)


def _least(values: np.ndarray, margin_db: np.ndarray | float) -> np.ndarray:
    """The share of its usual level that a steady signal, or noise, all but never falls under."""
    return linear(-np.hypot(DB * np.log(gammaincinv(values, _GONE_CHANCE) / values), margin_db)).astype(np.float32)


def _bins_of(bins_hz: np.ndarray, bin_hz: float, tuning: Tuning) -> tuple[np.ndarray, np.ndarray]:
    """Each band's bins: those centred inside it. One too narrow to hold a bin takes all that it overlaps."""
    narrow = tuning.high_hz - tuning.low_hz < 0.99 * bin_hz
    reach_hz = np.where(narrow, 0.49 * bin_hz, 0.0)
    first = np.searchsorted(bins_hz, tuning.low_hz - reach_hz - 1e-3 * bin_hz).clip(max=len(bins_hz) - 1)
    return first, np.maximum(np.searchsorted(bins_hz, tuning.high_hz + reach_hz - 1e-3 * bin_hz), first + 1)


class _Tiles(NamedTuple):
    """The tiles of one width, for the bands that hold at least two."""

    bands: np.ndarray
    first: np.ndarray
    end: np.ndarray
    limit: np.ndarray


class BandTests:
    """What can be worked out once, for one floor and one set of bands."""

    def __init__(self, floor: Floor, capture: Capture, tuning: Tuning, pfa: float) -> None:
        self._floor = floor
        first, end = _bins_of(capture.bins_hz, capture.bin_hz, tuning)
        allowed = floor.allowance(first)
        self._window = window = slice(first.min(), end.max())
        self._first, self._end, self._bins = first - window.start, end - window.start, end - first
        self._no_floor = self._sum(np.isnan(floor.noise[window]).astype(np.float32)) > 0
        self._noise = np.nan_to_num(floor.noise[window], nan=1.0)
        self._band_noise = self._sum(self._noise)
        self._noise_db = DB * np.log(self._band_noise / self._bins * (tuning.high_hz - tuning.low_hz) / capture.bin_hz)
        self._floor_db = DB * np.log(np.median(self._noise) / capture.bin_hz)

        values = floor.averages * independent(self._bins)
        chance = pfa / tuning.parts * np.where(self._bins > 1, 0.5, 1.0)
        floor_error_db = 2 * DB / np.sqrt(np.maximum(values * floor.sweeps, 32))  # it matters in a log's first sweeps
        self._limit = _limit(values, chance, np.hypot(allowed.band_db, floor_error_db))
        self._most_rise = linear(np.max(allowed.band_db))
        self._dead = _least(values, _DEAD_DB)
        self._scatter = (1 + 2 / np.sqrt(values)).astype(np.float32)
        self._tiles = self._plan_tiles(chance, np.asarray(allowed.bin_db))
        self._find_steady()

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return over_ranges(np.add, values, self._first, self._end)

    def _plan_tiles(self, chance: np.ndarray, margin_db: np.ndarray) -> list[_Tiles]:
        """Half of the false-alarm rate is shared among a band's tiles."""
        plans = []
        for width in _TILE_BINS:
            first, end = -(-self._first // width), self._end // width
            bands = np.flatnonzero(end - first >= 2)
            # In a well-averaged log the margin decides, and no wider tile passes it unless a single bin does.
            if not len(bands) or (width > 1 and self._floor.averages * width > 256):
                break
            values = self._floor.averages * independent(width)
            limit = _limit(values, chance[bands] / (end - first)[bands] / 3, margin_db[bands])
            plans.append(_Tiles(bands, first[bands], end[bands], limit))
        return plans

    def _find_steady(self) -> None:
        """Find the bands whose quiet level is more than noise: as a whole, or in some bins."""
        floor, window = self._floor, self._window
        allowed = floor.allowance(window)
        learnt = floor.averages * floor.sweeps
        most = floor.even[window] * linear(allowed.uneven_db)
        quiet = np.fmax(floor.quiet[window], 0)
        excess = self._sum(quiet) / self._sum(most) / _limit(learnt * independent(self._bins), 1e-3, 0.0)
        bin_excess = quiet / most / _limit(np.array(learnt), 1e-5, allowed.bin_db - _CLEAR_DB)
        carriers, peak_excess = bin_excess > 1, over_ranges(np.fmax, bin_excess, self._first, self._end)
        has_carrier, worst = peak_excess > 1, np.fmax(excess, peak_excess)
        self._steady = bands = np.flatnonzero(worst > 1)
        self._steady_cause = np.where(worst[bands] > linear(_CLEAR_DB), Cause.ENERGY, Cause.RAISED_FLOOR)
        # The bins that show whether the signal is still on: a band's carriers, or else all of it.
        marks = np.zeros(len(quiet) + 1, int)
        for edges, step in ((self._first, 1), (self._end, -1)):
            np.add.at(marks, edges[(excess > 1) & ~has_carrier], step)
        self._telling = np.flatnonzero(carriers | (np.cumsum(marks)[:-1] > 0))
        self._telling_ranges = tuple(np.searchsorted(self._telling, edges[bands]) for edges in (self._first, self._end))
        if len(bands):
            usual = over_ranges(np.add, quiet[self._telling], *self._telling_ranges)
            values = floor.averages * independent(self._telling_ranges[1] - self._telling_ranges[0])
            self._still_on = usual * _least(values, _CLEAR_DB)

    def judge(self, capture: Capture) -> Findings:
        whole = capture.power[:, 0]
        measured = self._floor.drift.measured(whole)
        moved = np.minimum(measured, self._floor.drift.ceiling)[:, np.newaxis]
        power = whole[:, self._window] / moved
        missing = np.zeros((1, len(self._bins)), np.float32)
        if (absent := np.isnan(power)).any():
            missing = self._sum(absent.astype(np.float32)) / self._bins
            np.copyto(power, self._noise, where=absent)
        ratio = self._sum(power) / self._band_noise

        cause = np.zeros(ratio.shape, np.uint8)
        # A signal over the whole sweep shows there sooner than in the few bins of one band.
        cause[measured > self._floor.drift.ceiling * self._most_rise] = Cause.RAISED_FLOOR
        if len(self._steady):
            still_on = over_ranges(np.add, power[:, self._telling], *self._telling_ranges) > self._still_on
            cause[:, self._steady] = np.where(still_on, self._steady_cause, cause[:, self._steady])
        cause[ratio * moved < self._dead] = Cause.DEAD_TUNING
        cause[np.broadcast_to(missing > _MOST_MISSING, cause.shape)] = Cause.MISSING
        cause[(ratio > self._limit) | self._holds_signal(power / self._noise)] = Cause.ENERGY
        cause[:, self._no_floor] = Cause.NO_FLOOR
        unseen = np.broadcast_to(missing == 1, cause.shape)
        cause[unseen] = Cause.MISSING

        moved_db = DB * np.log(moved)
        noise_db = self._noise_db + moved_db
        return Findings(
            cause,
            np.where(unseen, np.nan, noise_db + DB * np.log(ratio)),
            np.where(self._no_floor, np.nan, noise_db),
            np.maximum(ratio / self._scatter - 1, 0),
            (cause == Cause.ENERGY).astype(float),
            self._floor_db + DB * np.log(measured),
            Spectrum(capture.t_s, capture.bins_hz, capture.bin_hz, whole),
        )

    def _holds_signal(self, ratio: np.ndarray) -> np.ndarray:
        """Which bands hold a signal that is narrower than they are."""
        found = np.zeros((len(ratio), len(self._bins)), bool)
        for number, tiles in enumerate(self._tiles):
            if number:
                end = ratio.shape[1] // 4 * 4
                ratio = (ratio[:, 0:end:4] + ratio[:, 1:end:4] + ratio[:, 2:end:4] + ratio[:, 3:end:4]) / 4
            found[:, tiles.bands] |= over_ranges(np.maximum, ratio, tiles.first, tiles.end) > tiles.limit
        return found
