"""Works out which frequency ranges a scan covers, and cuts them into one band for each tuning.

    scanned = (asked for ∩ what the radios can receive) - excluded

A range is (low_hz, high_hz). Each is cut into the fewest equal bands that fit in the usable part of a tuning.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from sdr_sense.bands import MAX_BANDS, Band, parse_range, union
from sdr_sense.errors import InputError
from sdr_sense.radios import Radio
from sdr_sense.sensing.scan.records import Range
from sdr_sense.sensing.tunings import PACKED_SHARE
from sdr_sense.units import format_range

_BRIDGED_SHARE = 0.25  # ranges closer than this share of a tuning's usable width share their tunings
_ROUNDING_MARGIN = 1 - 1e-9  # so that rounding cannot make a band too wide for its tuning


def as_ranges(given: str | Iterable[str | Range]) -> list[Range]:
    items = [given] if isinstance(given, str) else given
    ranges = [parse_range(item) if isinstance(item, str) else item for item in items]
    bands = [Band("range", *edges) for edges in ranges]  # a Band checks its edges
    return [(band.low_hz, band.high_hz) for band in bands]


def _intersection(ranges: Sequence[Range], others: Sequence[Range]) -> list[Range]:
    pairs = ((max(a[0], b[0]), min(a[1], b[1])) for a in ranges for b in others)
    return [(low_hz, high_hz) for low_hz, high_hz in pairs if low_hz < high_hz]


def _complement(ranges: Sequence[Range]) -> list[Range]:
    edges_hz = [-math.inf, *(edge_hz for range_hz in union(ranges) for edge_hz in range_hz), math.inf]
    return list(zip(edges_hz[::2], edges_hz[1::2], strict=True))


def scanned_ranges(radios: Sequence[Radio], asked: Sequence[Range], excluded: Sequence[Range]) -> list[Range]:
    """If no range is asked for, the scan takes a scene's own bands, or else all that the source covers."""
    first = radios[0]
    receivable = union(range_hz for radio in radios for range_hz in radio.ranges_hz)
    default = [(band.low_hz, band.high_hz) for band in first.default_bands()] if first.tunable else []
    ranges = _intersection(union(asked or default or receivable), receivable)
    if not ranges:
        covered = ", ".join(format_range(*range_hz) for range_hz in receivable[:6])
        raise InputError(
            f"{format_range(*asked[0])} is outside what {first.name} {'can tune' if first.tunable else 'recorded'} "
            f"({covered}); choose a range inside that"
        )
    ranges = _intersection(ranges, _complement(excluded))
    if not ranges:
        raise InputError("--exclude leaves nothing to scan; narrow it")
    return ranges


def tuning_bands(radios: Sequence[Radio], ranges: Sequence[Range]) -> list[Band]:
    """One band for each tuning. They only steer the scheduler, and their verdicts are never shown."""
    first = radios[0]
    usable_share = PACKED_SHARE if first.tunable else 1
    widest_hz = min(radio.span_hz for radio in radios) * usable_share * _ROUNDING_MARGIN
    zones = _between_range_edges(radios) if first.tunable else first.ranges_hz
    parts = [part for zone in zones for part in union(_intersection(ranges, [zone]), _BRIDGED_SHARE * widest_hz)]
    counts = [max(math.ceil((high_hz - low_hz) / widest_hz), 1) for low_hz, high_hz in parts]
    if sum(counts) > MAX_BANDS:
        raise InputError(
            f"that takes {sum(counts):,} tunings, and the limit is {MAX_BANDS:,}; "
            "scan a narrower range with -f, or raise the sample rate"
        )
    cuts_hz = [np.linspace(*part, count + 1).tolist() for part, count in zip(parts, counts, strict=True)]
    edges_hz = dict.fromkeys(edges for cuts in cuts_hz for edges in pairwise(cuts))
    by_name = {format_range(*edges): edges for edges in edges_hz}  # names must be unique
    return [Band(name, *edges) for name, edges in by_name.items()]


def _between_range_edges(radios: Sequence[Radio]) -> list[Range]:
    """The spectrum cut wherever a radio's tuning range ends, so that no band straddles such an edge."""
    edges_hz = sorted({edge_hz for radio in radios for range_hz in radio.ranges_hz for edge_hz in range_hz})
    return list(pairwise(edges_hz))
