"""Makes a calibration from captures taken with no antenna."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from sdr_sense.capture import USUAL_CLOCK_HZ, Capture
from sdr_sense.detection.calibration import Calibration
from sdr_sense.detection.hits import narrow_peaks, tile_threshold
from sdr_sense.detection.model import NoiseModel
from sdr_sense.detection.statistics import to_db
from sdr_sense.units import format_hz

log = logging.getLogger(__name__)

_FEWEST_TUNINGS = 16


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
        grid_hz = np.arange(0, highest_hz, USUAL_CLOCK_HZ / 2)
        # At changing offsets, or the harmonics would pass for a spur that moves with the tuning.
        centers_hz += (grid_hz + span_hz * (0.08 + 0.03 * (np.arange(len(grid_hz)) % 11))).tolist()
    return sorted({float(round(hz)) for hz in centers_hz if any(low <= hz <= high for low, high in reach_hz)})


def measure(captures: Iterable[Capture], reach_hz: Sequence[tuple[float, float]]) -> Calibration | None:
    """None if too few of the captures show noise."""
    model, floors, spurs, raised_hz = NoiseModel(reach_hz), [], [], []
    for capture in captures:
        model.update(capture)
    for stats, floor in model.floors():
        if floor.dead.any():
            continue
        # A signal is no part of the level, so it will not read as noise in later runs.
        floors.append((stats.center_hz, to_db(np.median(floor.level[floor.spur_free]) / stats.bin_hz)))
        raised_hz += [stats.center_hz] * floor.fully_occupied
        # The lines that stay at one radio frequency. The shape already holds those that move with the tuning.
        ratio = stats.quiet.power * floor.weights
        limit = tile_threshold(floor, floor.frames, floor.variance(floor.frames, 1), 1e-9)
        for top in np.flatnonzero(narrow_peaks(ratio, 2) > limit):
            near = slice(top - 2, top + 3)
            excess = np.maximum(ratio[near] - 1, 0) * floor.level[near]
            spurs.append((excess @ stats.bins_hz[near] / excess.sum(), to_db(excess.sum())))
    if len(floors) < 3:
        return None
    if raised_hz:
        where = format_hz(raised_hz[0])
        log.warning("There is a wide signal near %s, which is not stored. Is the antenna still on?", where)
    found = np.array(sorted(spurs)).reshape(-1, 2)
    return Calibration(np.array(floors), found[np.diff(found[:, 0], prepend=-np.inf) > stats.bin_hz])
