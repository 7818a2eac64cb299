"""What is on the air, and what that leaves: the stations, the narrow carriers, and the room between them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

WIDEST_CARRIER_HZ = 500e3  # anything wider is a station
_WIDEST_HOLE_HZ = 75e3
_SKIRT_DB = 15.0  # a signal ends this far below its peak; a television pilot stands only 12 dB over its station
_STICKY_CELLS = 0.65  # a known carrier keeps its frequency until it is measured this many cells away
_COST_STEP = 0.002  # of the ranking's cost: 2 dB of noise, or a fifth of a point of occupancy
_QUIET_PERCENTILE = 10


class Air(NamedTuple):
    """The evidence, by band. A band that is not heard, unknown or clear has not been seen, or may be in use."""

    low_hz: np.ndarray
    high_hz: np.ndarray
    clear: np.ndarray
    heard: np.ndarray
    unknown: np.ndarray
    seen: np.ndarray
    snr_db: np.ndarray  # of the signal, where one was heard
    cost: np.ndarray  # the ranking's cost; lower is better
    busy_share: np.ndarray  # the occupancy since the band's latest change
    occupancy: np.ndarray  # NaN where not measured
    noise_db: np.ndarray
    power_db: np.ndarray

    @property
    def centers_hz(self) -> np.ndarray:
        return (self.low_hz + self.high_hz) / 2


class Carrier(NamedTuple):
    center_hz: float
    snr_db: float


def stretches(air: Air, cells: np.ndarray) -> np.ndarray:
    """The edges of each unbroken run of these cells: (runs, 2)."""
    low_hz, high_hz = air.low_hz[cells], air.high_hz[cells]
    starts = np.flatnonzero(low_hz != np.roll(high_hz, 1))
    return np.column_stack([low_hz[starts], np.roll(high_hz[starts - 1], -1)])


def stations(air: Air) -> np.ndarray:
    """The edges of the wide signals: (stations, 2). A wide stretch that is unknown may be a weak station."""
    edges_hz = stretches(air, air.heard | air.unknown)
    return edges_hz[edges_hz[:, 1] - edges_hz[:, 0] > WIDEST_CARRIER_HZ]


def _levels_db(air: Air) -> np.ndarray:
    """The SNR by cell, or -inf. Small holes are bridged, since a cell under the DC spike may have missed a burst."""
    levels_db = np.where(air.heard, np.nan_to_num(air.snr_db), -np.inf)
    heard = np.flatnonzero(air.heard)
    holes_hz = air.low_hz[heard[1:]] - air.high_hz[heard[:-1]]
    for place in np.flatnonzero((holes_hz > 0) & (holes_hz <= _WIDEST_HOLE_HZ)):
        below, above = heard[place : place + 2]
        levels_db[below + 1 : above] = min(levels_db[below], levels_db[above])
    return levels_db


def carriers(air: Air, earlier: Sequence[Carrier] = ()) -> list[Carrier]:
    """The narrow signals among the cells, the strongest first. Each is rounded to a cell's centre, as gear tunes.

    One that was found `earlier` stays put and grows no weaker, or each small change would upset a whole set.
    """
    levels_db, centers_hz = _levels_db(air), air.centers_hz
    cell_hz = air.high_hz[0] - air.low_hz[0]
    explained, found = np.isinf(levels_db), []
    for peak in np.argsort(-levels_db, kind="stable")[: np.count_nonzero(~explained)]:
        if explained[peak]:
            continue
        outside = np.flatnonzero(np.r_[True, levels_db < levels_db[peak] - _SKIRT_DB, True]) - 1
        after = outside.searchsorted(peak)
        cells = slice(outside[after - 1] + 1, outside[after])
        is_a_skirt = explained[cells].any()  # of a stronger signal
        explained[cells] = True
        if is_a_skirt or (cells.stop - cells.start) * cell_hz > max(WIDEST_CARRIER_HZ, cell_hz):
            continue
        center_hz = np.average(centers_hz[cells], weights=10 ** (levels_db[cells] / 10))
        known = (old for old in earlier if abs(old.center_hz - center_hz) < _STICKY_CELLS * cell_hz)
        old = next(known, Carrier(float(round(center_hz / cell_hz) * cell_hz), -np.inf))
        found.append(Carrier(old.center_hz, max(float(levels_db[peak]), old.snr_db)))
    return found


def distance_hz(centers_hz: np.ndarray, edges_hz: np.ndarray) -> np.ndarray:
    """From each centre to the nearest of these stretches, which rise and do not overlap; 0 inside one."""
    low_hz, high_hz = np.r_[edges_hz[:, 0], np.inf], np.r_[-np.inf, edges_hz[:, 1]]
    above = low_hz.searchsorted(centers_hz)
    return np.maximum(np.minimum(low_hz[above] - centers_hz, centers_hz - high_hz[above]), 0)


def cost_steps(cost: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """The cost above that of the quiet bands, in whole steps, so that near ties can be decided by margin instead."""
    if not usable.any():
        return np.zeros(len(cost))
    return np.where(usable, np.maximum(cost - np.percentile(cost[usable], _QUIET_PERCENTILE), 0) // _COST_STEP, 0)
