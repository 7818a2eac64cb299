"""Whose is each box? Extents are compared only where both have been in view, so a wide signal's pieces match."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sdr_sense.detection import Box
from sdr_sense.sensing.scan.track import Track

_ALIKE, _SAME = 0.25, 0.6  # overlap over union: of a box and its emitter, and of two tracks of one emitter
_POWER_SPREAD = 4.0  # modulation moves an emitter's power about, and leaves its sum within this factor
_NEAR_BINS = 16  # the pieces of a faint signal, and a stronger one's flickering skirts, lie this close
_MATCH, _PART, _PERHAPS = 3.0, 2.0, 1.0  # the ranks of claims; the overlap decides within each


class Scale(NamedTuple):
    """Of a capture."""

    view_hz: tuple[float, float]
    blur_hz: float  # an edge is known to about this
    near_hz: float

    @classmethod
    def of(cls, bins_hz: np.ndarray, bin_hz: float, leak_bins: int) -> "Scale":
        view_hz = float(bins_hz[0]) - bin_hz / 2, float(bins_hz[-1]) + bin_hz / 2
        return cls(view_hz, (leak_bins or 0.1) * bin_hz, _NEAR_BINS * bin_hz * bool(leak_bins))


class Claims:
    """The best claim to each box so far."""

    def __init__(self, box: Box, scale: Scale) -> None:
        self._box, self._scale, count = box, scale, len(box.look)
        self._brief, self._middle_hz = box.brief, (box.low_hz + box.high_hz) / 2
        self._rank, self._owner = np.zeros(count), np.full(count, -1)
        self._tracks: list[Track] = []
        self._inside: list[np.ndarray] = []  # by track: the boxes that it lies in, if it is listed
        self._filled_hz = np.zeros(count)  # by those tracks
        self._shadowed = np.zeros(count, bool)

    def add(self, track: Track) -> None:
        box, scale, (low_hz, high_hz, center_hz, power_hz) = self._box, self._scale, track.extent
        low_hz, high_hz = max(low_hz, scale.view_hz[0]), min(high_hz, scale.view_hz[1])
        power_hz *= max(high_hz - low_hz, 0) / track.width_hz
        near = np.flatnonzero((box.high_hz > low_hz - scale.near_hz) & (box.low_hz < high_hz + scale.near_hz))
        self._tracks.append(track)
        if not len(near):
            self._inside.append(near)
            return
        lows_hz, highs_hz = (
            np.maximum(box.low_hz[near], track.view_hz[0]),
            np.minimum(box.high_hz[near], track.view_hz[1]),
        )
        own_hz, widths_hz = max(high_hz - low_hz, 0) + scale.blur_hz, np.maximum(highs_hz - lows_hz, 0) + scale.blur_hz
        common_hz = np.maximum(np.minimum(highs_hz, high_hz) - np.maximum(lows_hz, low_hz) + scale.blur_hz, 0)
        overlap = common_hz / (own_hz + widths_hz - common_hz)
        rank = np.where(overlap >= _ALIKE, _MATCH if track.solid else _PERHAPS, 0)
        around = common_hz > own_hz / 2
        if rank.min() < _MATCH:
            looks, brief, weak, powers_hz = box.look[near], self._brief[near], ~box.strong[near], box.power_hz[near]
            # A part of it: one tone of FSK, a carrier in a pause of its FM, or all that stands out of a brief look.
            within = common_hz > widths_hz / 2
            enough = np.bincount(looks, powers_hz * within)[looks] > power_hz / _POWER_SPREAD
            part = within & (brief | enough & (powers_hz < _POWER_SPREAD * power_hz) | track.is_faint & weak)
            # The same, spread out: by louder modulation, or by the click of its keying.
            centered = np.abs(self._middle_hz[near] - center_hz) < widths_hz / 6
            part |= around & ~within & (brief | centered) & (powers_hz < _POWER_SPREAD * power_hz)
            rank = np.maximum(rank, np.where(part, _PART, _PERHAPS * (track.is_faint & weak)))
            self._shadowed[near] |= weak & np.isin(looks, looks[rank > 0])
        rank = np.where(rank, rank + overlap * 0.99, 0)
        better = rank > self._rank[near]
        self._rank[near[better]], self._owner[near[better]] = rank[better], len(self._tracks) - 1
        self._inside.append(near[around & track.solid & (track.number is not None)])
        self._filled_hz[self._inside[-1]] += own_hz

    def strongest_unclaimed(self) -> int | None:
        """The box that should begin the next track."""
        free = np.flatnonzero((self._owner < 0) & ~self._shadowed & ~self._shared())
        if not len(free):
            return None
        self._shadowed[chosen := int(free[(self._box.power_hz * self._box.share)[free].argmax()])] = True
        return chosen

    def _shared(self) -> np.ndarray:
        """Boxes in which known neighbours have run together."""
        box, inside = self._box, np.concatenate([np.empty(0, int), *self._inside])
        several = np.bincount(inside, minlength=len(box.look)) > 1
        return several & (self._filled_hz > (box.high_hz - box.low_hz) / 2) & (self._rank < _MATCH + _SAME)

    def settle(self) -> list[tuple[Track, np.ndarray, np.ndarray]]:
        """Each track, with its own boxes and with those that it shares."""
        shared = self._shared()
        owner = np.where(shared, -1, self._owner)
        order = np.argsort(owner, kind="stable")
        bounds = np.searchsorted(owner[order], np.arange(len(self._tracks) + 1)).tolist()
        return [
            (track, order[first:stop], inside[shared[inside]])
            for track, inside, first, stop in zip(self._tracks, self._inside, bounds, bounds[1:], strict=False)
        ]


def are_one(a: Track, b: Track, scale: Scale) -> bool:
    """Whether two tracks have grown into each other."""
    low_hz, high_hz = max(a.view_hz[0], b.view_hz[0]), min(a.view_hz[1], b.view_hz[1])
    (a_low, a_high), (b_low, b_high) = ((max(t.extent.low_hz, low_hz), min(t.extent.high_hz, high_hz)) for t in (a, b))
    common_hz = min(a_high, b_high) - max(a_low, b_low)
    if a.is_faint and b.is_faint and not (a.strong and b.strong):
        return common_hz > -scale.near_hz
    union_hz = max(a_high, b_high) - min(a_low, b_low)
    inner, outer = sorted((a, b), key=lambda track: track.width_hz)
    is_splinter = common_hz > inner.width_hz / 2 and not inner.solid and (outer.solid or not inner.strong)
    return is_splinter or (common_hz > 0 and common_hz + scale.blur_hz >= _SAME * (union_hz + scale.blur_hz))


def keyed_together(tracks: Sequence[Track], resolution_s: float) -> list[tuple[Track, Track]]:
    """Neighbours whose every transmission has begun and ended at once, as the two tones of FSK do."""
    pairs = []
    rising = sorted(tracks, key=lambda track: track.extent.low_hz)
    for a, b in pairwise(rising):
        one, other = a.finished[-1], b.finished[-1]
        near = b.extent.low_hz - a.extent.high_hz < _POWER_SPREAD * (a.width_hz + b.width_hz)
        apart_s = max(abs(one.on_s - other.on_s), abs(one.off_s - other.off_s), abs(a.first_s - b.first_s))
        if near and one.ended and other.ended and apart_s <= 2 * resolution_s and a.transmissions == b.transmissions:
            pairs.append((a, b))
    return pairs
