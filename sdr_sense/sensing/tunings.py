"""Maps bands to tunings, for a radio that is retuned for each visit. Frequencies are in Hz.

Bands are packed, from the lowest up, into channel groups that fit in 94% of the radio's span, which is the usable part
of its passband. A wider band is a group by itself, and is cut into equal segments with a tuning each.
Each group has two sets of tunings, at different offsets, so that no frequency stays under the DC spike.
A tuning also shows any band of another group that happens to lie in its span.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.capture import NOTCH_SHARE, USABLE_SHARE, Tuning
from sdr_sense.sensing.ledger import Segments

# A band wider than one tuning takes several. The last two ranges of each are then the lower edge of its segment, which
# shows whether a signal extends in from the segment below, and the segment itself.
Visit = tuple[Tuning, ...]

PACKED_SHARE = 0.94  # of a tunable span is filled with bands; the rest is room to step round the DC spike
EDGE_SHARE = 1 / 16  # the width of a segment's lower edge, as a share of the segment
_OVERHANG_SHARE = 0.1  # of a band may lie beyond the edge of a recording
_ROUNDING = 1 + 1e-9  # lets a band that is exactly as wide as the span fit in it

# The two offsets, as shares of the span. A narrow group lies wholly above the DC spike, and then wholly below it.
_NARROW_SHARE, _BELOW_SHARE, _ABOVE_SHARE = 0.4, 0.05, 0.07
_WIDE_OFFSET_SHARES = (-0.03, 0.03)  # from the middle of any other group


@dataclass(frozen=True, eq=False)
class ChannelGroup:
    """Bands that are sensed together. Its visits differ in offset, so that no frequency stays under the DC spike."""

    bands: np.ndarray
    visits: tuple[Visit, ...]


def within(low_hz: np.ndarray, high_hz: np.ndarray, range_hz: tuple[float, float]) -> np.ndarray:
    """Which of these bands lie in the range, but for a small overhang."""
    slack_hz = _OVERHANG_SHARE * (high_hz - low_hz)
    return (low_hz >= range_hz[0] - slack_hz) & (high_hz <= range_hz[1] + slack_hz)


def edges_hz(bands: Sequence[Band]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([band.low_hz for band in bands], float), np.array([band.high_hz for band in bands], float)


def reachable(bands: Sequence[Band], ranges_hz: Sequence[tuple[float, float]]) -> np.ndarray:
    """Which bands lie in one of a radio's tuning ranges."""
    low_hz, high_hz = edges_hz(bands)
    return np.any([within(low_hz, high_hz, range_hz) for range_hz in ranges_hz], axis=0)


def clear_of_notch(low_hz: np.ndarray, high_hz: np.ndarray, center_hz: float, span_hz: float) -> np.ndarray:
    """Which bands miss the notch around the DC spike, or have more than the notch's width left outside it."""
    notch_hz = span_hz / USABLE_SHARE * NOTCH_SHARE  # on each side of the centre
    hidden_hz = np.minimum(high_hz, center_hz + notch_hz) - np.maximum(low_hz, center_hz - notch_hz)
    return (hidden_hz <= 0) | (high_hz - low_hz - hidden_hz > 2 * notch_hz)


def plan_groups(
    bands: Sequence[Band], ranges_hz: Sequence[tuple[float, float]], span_hz: float, tunable: bool
) -> list[ChannelGroup]:
    """Cover the bands in the radio's ranges by as few groups as possible. Each such band belongs to exactly one."""
    low_hz, high_hz = edges_hz(bands)
    in_range = reachable(bands, ranges_hz)
    packed_hz = span_hz * (PACKED_SHARE if tunable else _ROUNDING)

    def tuning_at(center_hz: float) -> Tuning:
        """With every band that it shows whole."""
        in_span = np.maximum(high_hz - center_hz, center_hz - low_hz) <= span_hz / 2 * _ROUNDING
        clear = clear_of_notch(low_hz, high_hz, center_hz, span_hz if tunable else 0.0)
        shown = np.flatnonzero(in_range & in_span & clear & (high_hz - low_hz <= packed_hz))
        return Tuning(center_hz, shown, low_hz[shown], high_hz[shown], np.ones(len(shown), int))

    def centers_hz(low: float, high: float) -> list[float]:
        """One centre for each offset, for a group with these edges."""
        if not tunable:
            return [(low + high) / 2]
        if high - low < _NARROW_SHARE * span_hz:
            centers = [low - _BELOW_SHARE * span_hz, high + _ABOVE_SHARE * span_hz]
        else:
            centers = [(low + high) / 2 + share * span_hz for share in _WIDE_OFFSET_SHARES]
        lowest, highest = min(ranges_hz, key=lambda r: max(r[0] - low, high - r[1]))  # the range that holds the group
        return [float(round(min(max(center, lowest), highest))) for center in centers]

    def wide_visits(band: int) -> tuple[Visit, ...]:
        low, high = low_hz[band], high_hz[band]
        count = math.ceil((high - low) / packed_hz)
        edge_hz = EDGE_SHARE * (high - low) / count
        by_segment = []
        for begin, end in pairwise(np.linspace(low, high, count + 1)):
            tunings = map(tuning_at, centers_hz(begin, end))
            by_segment.append([_with_segment(tuning, band, begin, end, edge_hz, count) for tuning in tunings])
        return tuple(zip(*by_segment, strict=True))

    groups = []
    ungrouped = in_range.copy()
    for first in np.lexsort((high_hz, low_hz)):
        if not ungrouped[first]:
            continue
        low = low_hz[first]
        if high_hz[first] - low > packed_hz:
            members, visits = np.array([first]), wide_visits(first)
        else:
            members = np.flatnonzero(ungrouped & (high_hz <= low + packed_hz))
            visits = tuple((tuning_at(center),) for center in centers_hz(low, high_hz[members].max()))
        ungrouped[members] = False
        groups.append(ChannelGroup(members, visits))
    return groups


def _with_segment(tuning: Tuning, band: int, low_hz: float, high_hz: float, edge_hz: float, segments: int) -> Tuning:
    """The tuning with two more ranges: the lower edge of a wide band's segment, and the segment itself."""
    return Tuning(
        tuning.center_hz,
        np.append(tuning.bands, [band, band]),
        np.append(tuning.low_hz, [low_hz, low_hz]),
        np.append(tuning.high_hz, [low_hz + edge_hz, high_hz]),
        np.append(tuning.parts, [segments, segments]),
    )


def segments_of(groups: Sequence[ChannelGroup], bands: Sequence[Band]) -> Segments:
    """The ledger's columns: one for each band of these groups, or for each segment of a wide one."""
    rows = []
    for group in groups:
        visit = group.visits[0]
        if len(visit) > 1:
            rows += [(tuning.bands[-1], tuning.low_hz[-1], tuning.high_hz[-1]) for tuning in visit]
        else:
            rows += [(band, bands[band].low_hz, bands[band].high_hz) for band in group.bands]
    band, low_hz, high_hz = np.array(sorted(rows), float).reshape(-1, 3).T
    return Segments(band.astype(int), low_hz, high_hz)
