"""Stations too weak to show in any one cell, found by pooling the power that was measured in many.

The detector's noise level is no guide here, since in a scan with much scatter it climbs onto such a station.
"""

import numpy as np
from scipy.ndimage import find_objects, label, median_filter, percentile_filter

from sdr_sense.assignment.air import WIDEST_CARRIER_HZ, Air

_RIPPLE_DB = 3.0  # by which a real receiver's floor may rise and fall
_SIGMAS = 3.0
_AROUND_HZ = 10e6  # on each side; more than a television channel
_QUIET_PERCENTILE = 10
_POOLS = (1, 2, 4, 8)  # in widths of the narrowest station
_SIGMA_PER_MEDIAN_STEP = 1.048  # the median of |a - b| is 0.6745 * sqrt(2) sigma


def with_weak_stations(air: Air) -> Air:
    """Marks the cells of weak stations as unknown, which gives them a station's guard band."""
    cell_hz = air.high_hz[0] - air.low_hz[0]
    measured, raised = np.flatnonzero(np.isfinite(air.power_db)), np.zeros(len(air.clear), bool)
    for cells in np.split(measured, np.flatnonzero(np.diff(air.low_hz[measured]) > _AROUND_HZ) + 1):
        raised[cells] = _raised(air.power_db[cells], air.heard[cells], cell_hz)
    return air._replace(clear=air.clear & ~raised, unknown=air.unknown | (raised & ~air.heard))


def _raised(power_db: np.ndarray, heard: np.ndarray, cell_hz: float) -> np.ndarray:
    """The cells of each wide stretch that stands over the quiet ones around it, by more than ripple and noise."""
    raised, window = np.zeros(len(power_db), bool), round(WIDEST_CARRIER_HZ / cell_hz) + 1
    if len(power_db) <= 2 * window:
        return raised
    # A median keeps a station's edges where they are, and passes over a narrow carrier.
    level_db = median_filter(power_db, window | 1)
    around = min(round(2 * _AROUND_HZ / cell_hz), len(level_db))
    quiet_db = percentile_filter(level_db, _QUIET_PERCENTILE, around)
    rise_db = level_db - quiet_db
    # Taken between windows that lie apart, since neighbouring cells of a coarse scan repeat one reading.
    sigma_db = _SIGMA_PER_MEDIAN_STEP * np.median(np.abs(level_db[2 * window :] - level_db[: -2 * window]))

    proven = raised.copy()
    for count in _POOLS:
        pooled_db = median_filter(rise_db, min(count * window | 1, len(rise_db)))
        proven |= pooled_db > _RIPPLE_DB + _SIGMAS * sigma_db / np.sqrt(count)
    for (core,) in find_objects(label(proven)[0]):
        # A station ends where it has fallen to half of its height.
        edge_db = min(np.median(rise_db[core]) / 2, _RIPPLE_DB + sigma_db)
        parts, _ = label(rise_db > edge_db)
        stretch = np.isin(parts, parts[core]) & (parts > 0)
        # Microphones side by side also lift a median, but the air between them is quiet.
        between_db = (power_db - quiet_db)[stretch & ~heard]
        if stretch.sum() >= window and len(between_db) and between_db.mean() > edge_db:
            raised |= stretch
    return raised
