"""A band is not a tuning: which tunings each band needs, and which other bands they show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.capture import NOTCH_SHARE, USABLE_SHARE, Tuning
from sdr_sense.sensing.ledger import Segments

# A band wider than one tuning takes several. The last two ranges of each are then the lower edge of its segment, which
# shows whether a signal reaches in from the segment below, and the segment itself.
Visit = tuple[Tuning, ...]

PACKED_SHARE = 0.94  # of a tunable span is filled with bands; the rest is room to step round the DC spike
EDGE_SHARE = 1 / 16  # of a segment
_OVERHANG_SHARE = 0.1  # of a band may lie beyond the edge of a recording


@dataclass(frozen=True, eq=False)
class ChannelGroup:
    """Bands that are sensed together. Its visits differ in offset, so that no frequency stays under the DC spike."""

    bands: np.ndarray
    visits: tuple[Visit, ...]


def within(low_hz: np.ndarray, high_hz: np.ndarray, range_hz: tuple[float, float]) -> np.ndarray:
    slack_hz = _OVERHANG_SHARE * (high_hz - low_hz)
    return (low_hz >= range_hz[0] - slack_hz) & (high_hz <= range_hz[1] + slack_hz)


def edges_hz(bands: Sequence[Band]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([band.low_hz for band in bands], float), np.array([band.high_hz for band in bands], float)


def reachable(bands: Sequence[Band], ranges_hz: Sequence[tuple[float, float]]) -> np.ndarray:
    low_hz, high_hz = edges_hz(bands)
    return np.any([within(low_hz, high_hz, range_hz) for range_hz in ranges_hz], axis=0)


def clear_of_notch(low_hz: np.ndarray, high_hz: np.ndarray, center_hz: float, span_hz: float) -> np.ndarray:
    """A band needs a notch's width of itself clear of the DC spike's notch, unless it is clear altogether."""
    notch_hz = span_hz / USABLE_SHARE * NOTCH_SHARE
    hidden_hz = np.minimum(high_hz, center_hz + notch_hz) - np.maximum(low_hz, center_hz - notch_hz)
    return (hidden_hz <= 0) | (high_hz - low_hz - hidden_hz > 2 * notch_hz)


def plan_groups(
    bands: Sequence[Band], ranges_hz: Sequence[tuple[float, float]], span_hz: float, tunable: bool
) -> list[ChannelGroup]:
    """Cover the bands within reach by as few groups as possible. Each such band belongs to exactly one."""
    low_hz, high_hz = edges_hz(bands)
    reach = reachable(bands, ranges_hz)
    packed_hz = span_hz * (PACKED_SHARE if tunable else 1 + 1e-9)

    def tuning(center_hz: float, part: tuple[Sequence[float], ...] | None) -> Tuning:
        shown = reach & (np.maximum(high_hz - center_hz, center_hz - low_hz) <= span_hz / 2 * (1 + 1e-9))
        shown &= clear_of_notch(low_hz, high_hz, center_hz, span_hz if tunable else 0.0)
        numbers = np.flatnonzero(shown & (high_hz - low_hz <= packed_hz))
        columns = [numbers, low_hz[numbers], high_hz[numbers], np.ones(len(numbers), int)]
        return Tuning(center_hz, *(map(np.append, columns, part) if part else columns))

    def centers_hz(low: float, high: float) -> list[float]:
        if not tunable:
            return [(low + high) / 2]
        if high - low < 0.4 * span_hz:  # it fits beside the notch
            choices = [low - 0.05 * span_hz, high + 0.07 * span_hz]
        else:
            choices = [(low + high) / 2 + step * span_hz for step in (-0.03, 0.03)]
        lowest, highest = min(ranges_hz, key=lambda r: max(r[0] - low, high - r[1]))
        return [float(round(min(max(center, lowest), highest))) for center in choices]

    groups, left = [], reach.copy()
    for first in np.lexsort((high_hz, low_hz)):
        if not left[first]:
            continue
        low, high = low_hz[first], high_hz[first]
        if high - low > packed_hz:
            members, count = np.array([first]), math.ceil((high - low) / packed_hz)
            cuts = np.linspace(low, high, count + 1)
            edge_hz = EDGE_SHARE * (high - low) / count
            choices = []
            for begin, end in pairwise(cuts):
                part = ([first] * 2, [begin] * 2, [begin + edge_hz, end], [count] * 2)
                choices.append([tuning(center, part) for center in centers_hz(begin, end)])
            visits = tuple(zip(*choices, strict=True))
        else:
            members = np.flatnonzero(left & (high_hz <= low + packed_hz))
            visits = tuple((tuning(center, None),) for center in centers_hz(low, high_hz[members].max()))
        left[members] = False
        groups.append(ChannelGroup(members, visits))
    return groups


def segments_of(groups: Sequence[ChannelGroup], bands: Sequence[Band]) -> Segments:
    """A column for each band of these groups, or for each part of a wide one."""
    rows = []
    for group in groups:
        if len(visit := group.visits[0]) > 1:
            rows += [(tuning.bands[-1], tuning.low_hz[-1], tuning.high_hz[-1]) for tuning in visit]
        else:
            rows += [(band, bands[band].low_hz, bands[band].high_hz) for band in group.bands]
    band, low_hz, high_hz = np.array(sorted(rows), float).reshape(-1, 3).T
    return Segments(band.astype(int), low_hz, high_hz)
