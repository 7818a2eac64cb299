"""Makes a calibration from captures taken with no antenna.

The noise model is fitted to them as usual. Each tuning then gives its median level, in dBFS/Hz, and each narrow line
above that level gives a spur: the centroid of its excess power, in Hz, and the sum of it, in dBFS.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from sdr_sense.capture import USUAL_CLOCK_HZ, Capture
from sdr_sense.detection.calibration import Calibration
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.hits import narrow_peaks, tile_threshold
from sdr_sense.detection.model import NoiseModel
from sdr_sense.detection.noise_map import TuningStats
from sdr_sense.detection.statistics import to_db
from sdr_sense.units import format_hz

log = logging.getLogger(__name__)

_MIN_PLANNED, _MIN_MEASURED = 16, 3  # tunings
_STEP_SHARE = 0.45  # of a tuning's width, so that every frequency is seen at two offsets
_MAX_HZ = 8e9
_SPUR_PFA, _SPUR_HALF_WIDTH = 1e-9, 2  # for one bin; and in bins


def calibration_centers_hz(
    ranges_hz: Sequence[tuple[float, float]], span_hz: float, bands_hz: Sequence[tuple[float, float]], whole: bool
) -> list[float]:
    """Tunings within the radio's `ranges_hz` that cover the bands, and with `whole` each multiple of half the clock."""
    step_hz = _STEP_SHARE * span_hz
    steps = {k for low, high in bands_hz for k in range(int(low // step_hz) - 1, int(high // step_hz) + 3)}
    if steps and len(steps) < _MIN_PLANNED:
        steps |= {min(steps) + k for k in range(-_MIN_PLANNED // 2, _MIN_PLANNED // 2)}
    centers_hz = [k * step_hz for k in steps]
    if whole:
        highest_hz = min(max(high for _, high in ranges_hz), _MAX_HZ)
        harmonics_hz = np.arange(0, highest_hz, USUAL_CLOCK_HZ / 2)
        # The offset keeps changing, or the harmonics would look like one spur that moves with the tuning.
        offsets_hz = span_hz * (0.08 + 0.03 * (np.arange(len(harmonics_hz)) % 11))
        centers_hz += (harmonics_hz + offsets_hz).tolist()
    return sorted({float(round(hz)) for hz in centers_hz if any(low <= hz <= high for low, high in ranges_hz)})


def measure(captures: Iterable[Capture], ranges_hz: Sequence[tuple[float, float]]) -> Calibration | None:
    """The calibration, or None if too few of the captures show noise."""
    model = NoiseModel(ranges_hz)
    for capture in captures:
        model.update(capture)
    alive = [(stats, floor) for stats, floor in model.floors() if not floor.dead.any()]
    if len(alive) < _MIN_MEASURED:
        return None
    occupied_hz = [stats.center_hz for stats, floor in alive if floor.fully_occupied]
    if occupied_hz:
        where = format_hz(occupied_hz[0])
        log.warning("There is a wide signal near %s, which is not stored. Is the antenna still on?", where)

    # The level is fitted under any signal, so a signal will not read as noise in later runs.
    bin_hz = alive[0][0].bin_hz
    floors = [(stats.center_hz, to_db(np.median(floor.level[floor.spur_free]) / bin_hz)) for stats, floor in alive]
    spurs = np.array(sorted(spur for stats, floor in alive for spur in _fixed_spurs(stats, floor))).reshape(-1, 2)
    is_distinct = np.diff(spurs[:, 0], prepend=-np.inf) > bin_hz  # overlapping tunings find the same spur
    return Calibration(np.array(floors), spurs[is_distinct])


def _fixed_spurs(stats: TuningStats, floor: Floor) -> Iterator[tuple[float, float]]:
    """The lines that stay at one radio frequency. The shape already holds those that move with the tuning."""
    ratio = stats.quiet.power * floor.weights
    threshold = tile_threshold(floor, floor.frames, floor.variance(floor.frames, 1), _SPUR_PFA)
    for top in np.flatnonzero(narrow_peaks(ratio, _SPUR_HALF_WIDTH) > threshold):
        near = slice(top - _SPUR_HALF_WIDTH, top + _SPUR_HALF_WIDTH + 1)
        excess = np.maximum(ratio[near] - 1, 0) * floor.level[near]
        yield excess @ stats.bins_hz[near] / excess.sum(), to_db(excess.sum())
