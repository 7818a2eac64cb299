"""Makes a calibration from captures taken with no antenna."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from sdr_sense.capture import Capture
from sdr_sense.detection import health
from sdr_sense.detection.calibration import Calibration
from sdr_sense.detection.chance import limit, to_db, variance
from sdr_sense.detection.floormap import DEAD_DB
from sdr_sense.detection.passband import lines
from sdr_sense.detection.shape import fit_passband
from sdr_sense.units import format_hz

log = logging.getLogger(__name__)

_FEWEST_TUNINGS, _MOST_FITTED = 16, 64
_NEARBY_HZ, _RISE_DB_PER_HZ = 30e6, 0.2e-6  # a receiver's own floor changes no faster than this


def calibration_centers_hz(
    reach_hz: Sequence[tuple[float, float]], span_hz: float, bands_hz: Sequence[tuple[float, float]], whole: bool
) -> list[float]:
    """Tunings that see all of the bands twice over, and with `whole` every clock harmonic and a point between."""
    step_hz = 0.45 * span_hz
    steps = {k for low, high in bands_hz for k in range(int(low // step_hz) - 1, int(high // step_hz) + 3)}
    if steps and len(steps) < _FEWEST_TUNINGS:
        steps |= {min(steps) + k for k in range(-_FEWEST_TUNINGS // 2, _FEWEST_TUNINGS // 2)}
    centers_hz = [k * step_hz for k in steps]
    if whole:
        highest_hz = min(max(high for _, high in reach_hz), 8e9)
        grid_hz = np.arange(0, highest_hz, health.CLOCK_HZ / 2)
        # At changing offsets, or the harmonics would pass for a spur that moves with the tuning.
        centers_hz += (grid_hz + span_hz * (0.08 + 0.03 * (np.arange(len(grid_hz)) % 11))).tolist()
    return sorted({float(round(hz)) for hz in centers_hz if any(low <= hz <= high for low, high in reach_hz)})


def measure(captures: Iterable[Capture]) -> Calibration | None:
    """None if too few of the captures show noise."""
    centers, means = [], []
    for capture in captures:
        mean = capture.power[0].mean(axis=0)
        if health.usable(capture, mean):
            centers.append(capture.center_hz)
            means.append(mean)
    if len(means) < 3:
        return None
    centers_hz, spectra, frames = np.array(centers), np.array(means), capture.power.shape[1]
    passband = fit_passband(spectra[:: len(spectra) // _MOST_FITTED + 1], frames)
    white = spectra * passband.weights
    floors = passband.floor(white, frames)
    offsets_hz = capture.bins_hz - capture.center_hz
    spurs = _spurs(white, floors, frames, centers_hz[:, None] + offsets_hz, capture.bin_hz)
    floors_db = to_db(floors / capture.bin_hz)
    locked = floors_db > np.quantile(floors_db, 0.2) - DEAD_DB
    return Calibration(_without_signals(centers_hz[locked], floors_db[locked]), spurs)


def _spurs(white: np.ndarray, floors: np.ndarray, frames: int, bins_hz: np.ndarray, bin_hz: float) -> np.ndarray:
    """The lines that stay at one radio frequency: Hz and dBFS. The passband already holds those that move."""
    over = white / floors[:, None]
    found: list[list[float]] = []
    for row, k in np.argwhere(lines(over + 1e-9, 2) > limit(variance(frames, 1), 1e-9)):
        excess = np.maximum(over[row, k - 2 : k + 3] - 1, 0)
        found.append([excess @ bins_hz[row, k - 2 : k + 3] / excess.sum(), to_db(excess.sum() * floors[row])])
    spurs = np.array(sorted(found)).reshape(-1, 2)
    return spurs[np.diff(spurs[:, 0], prepend=-np.inf) > bin_hz]


def _without_signals(centers_hz: np.ndarray, floors_db: np.ndarray) -> np.ndarray:
    """A stored signal would read as noise in every later run, so no floor may stand far above those nearby."""
    kept_db = floors_db.copy()
    for k, center_hz in enumerate(centers_hz):
        near = slice(*centers_hz.searchsorted([center_hz - _NEARBY_HZ, center_hz + _NEARBY_HZ]))
        bound_db = (floors_db[near] + _RISE_DB_PER_HZ * np.abs(centers_hz[near] - center_hz)).min()
        kept_db[k] = floors_db[k] if floors_db[k] < bound_db + 1 else floors_db[near].min()
    if len(raised := np.flatnonzero(floors_db > kept_db + 3)):
        where = format_hz(centers_hz[raised[0]])
        log.warning("There is a wide signal near %s, which is not stored. Is the antenna still on?", where)
    return np.stack([centers_hz, kept_db], axis=1)
