"""The ranges of a scan, and the pieces of them that one tuning shows."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from sdr_sense.bands import MAX_BANDS, Band, parse_range
from sdr_sense.errors import InputError
from sdr_sense.radios import Radio
from sdr_sense.sensing.scan.records import Range
from sdr_sense.sensing.tunings import PACKED_SHARE
from sdr_sense.units import format_range


def as_ranges(given: str | Iterable[str | Range]) -> list[Range]:
    ranges = [parse_range(r) if isinstance(r, str) else r for r in ([given] if isinstance(given, str) else given)]
    return [(band.low_hz, band.high_hz) for band in (Band("range", *edges) for edges in ranges)]


def joined(ranges: Iterable[Range], gap_hz: float = 0.0) -> list[Range]:
    result: list[Range] = []
    for low_hz, high_hz in sorted(ranges):
        if result and low_hz <= result[-1][1] + gap_hz:
            result[-1] = result[-1][0], max(high_hz, result[-1][1])
        else:
            result.append((low_hz, high_hz))
    return result


def common(ranges: Sequence[Range], others: Sequence[Range]) -> list[Range]:
    pairs = ((max(a[0], b[0]), min(a[1], b[1])) for a in ranges for b in others)
    return [(low_hz, high_hz) for low_hz, high_hz in pairs if low_hz < high_hz]


def scanned_ranges(radios: Sequence[Radio], asked: Sequence[Range], excluded: Sequence[Range]) -> list[Range]:
    """With none asked for: all that the source covers, or a scene's own bands."""
    first, reach = radios[0], joined(range_hz for radio in radios for range_hz in radio.ranges_hz)
    own = [(band.low_hz, band.high_hz) for band in first.default_bands()] if first.tunable else []
    if not (ranges := common(joined(asked or own or reach), reach)):
        covered = ", ".join(format_range(*range_hz) for range_hz in reach[:6])
        raise InputError(
            f"{format_range(*asked[0])} is outside what {first.name} {'can tune' if first.tunable else 'recorded'} "
            f"({covered}); choose a range inside that"
        )
    edges_hz = [-math.inf, *(edge_hz for range_hz in joined(excluded) for edge_hz in range_hz), math.inf]
    if not (ranges := common(ranges, list(zip(edges_hz[::2], edges_hz[1::2], strict=True)))):
        raise InputError("--exclude leaves nothing to scan; narrow it")
    return ranges


def pieces(radios: Sequence[Radio], ranges: Sequence[Range]) -> list[Band]:
    """A band for each tuning. The loop steers by them, and no verdict on one is shown."""
    first = radios[0]
    widest_hz = min(radio.span_hz for radio in radios) * (PACKED_SHARE if first.tunable else 1) * (1 - 1e-9)
    reach = first.ranges_hz if not first.tunable else _between_edges([r for radio in radios for r in radio.ranges_hz])
    parts = [part for range_hz in reach for part in joined(common(ranges, [range_hz]), _gap_hz(widest_hz))]
    counts = [max(math.ceil((high_hz - low_hz) / widest_hz), 1) for low_hz, high_hz in parts]
    if sum(counts) > MAX_BANDS:
        raise InputError(
            f"that takes {sum(counts):,} tunings, and the limit is {MAX_BANDS:,}; "
            "scan a narrower range with -f, or raise the sample rate"
        )
    cuts_hz = [np.linspace(*part, count + 1).tolist() for part, count in zip(parts, counts, strict=True)]
    edges_hz = dict.fromkeys(edges for cuts in cuts_hz for edges in pairwise(cuts))
    return list({format_range(*edges): Band(format_range(*edges), *edges) for edges in edges_hz}.values())


def _gap_hz(widest_hz: float) -> float:
    """Ranges this close share their tunings."""
    return widest_hz / 4


def _between_edges(ranges: Sequence[Range]) -> list[Range]:
    """Cut wherever one radio's range ends, so that each piece lies wholly inside some range."""
    edges_hz = sorted({edge_hz for range_hz in ranges for edge_hz in range_hz})
    return list(pairwise(edges_hz))
