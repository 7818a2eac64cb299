"""The unit of a column whose numbers have none, where only one makes sense."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from sdr_sense.tables import UNITS_HZ

_LOWEST_HZ = 8e3
_MIDDLE_HZ = 1.6e6  # most of a list lies above medium wave
_HIGHEST_HZ = 11e9  # the top of the 3 cm band, which a satellite converter reaches
_NARROWEST_HZ = 2e3
_WIDEST_SHARE = 0.045  # of its frequency: a VHF television channel has 4%
_MOST_OVERLAP = 5  # a width over the usual spacing: Wi-Fi has 22 MHz every 5 MHz


def frequency_units(values: Sequence[float], widest_hz: float) -> list[str]:
    """Those in which these frequencies suit a receiver, and lie well above the width of their channels."""
    units = [
        unit
        for unit in UNITS_HZ
        if min(values) * UNITS_HZ[unit] >= _LOWEST_HZ
        and median(values) * UNITS_HZ[unit] >= _MIDDLE_HZ
        and 4 * widest_hz <= max(values) * UNITS_HZ[unit] <= _HIGHEST_HZ
    ]
    # Hertz is what a bare number means everywhere else, so it is kept where it fits, or where nothing does.
    return ["Hz"] if "Hz" in units or (not units and min(values) >= _LOWEST_HZ) else units


def width_units(values: Sequence[float], centers_hz: Sequence[float]) -> list[str]:
    """Those in which these widths suit channels at these frequencies."""
    if min(values) >= _LOWEST_HZ:
        return ["Hz"]
    spacings_hz = [high - low for low, high in pairwise(sorted(set(centers_hz)))]
    widest_hz = _WIDEST_SHARE * median(centers_hz)
    units = [unit for unit, scale in UNITS_HZ.items() if _NARROWEST_HZ <= median(values) * scale <= widest_hz]
    if len(units) > 1 and spacings_hz:
        units = [unit for unit in units if median(values) * UNITS_HZ[unit] <= _MOST_OVERLAP * median(spacings_hz)]
    return units
