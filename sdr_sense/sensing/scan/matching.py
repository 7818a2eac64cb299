"""Whose is each box? Extents are compared only where both have been in view, so a wide signal's pieces match."""

from typing import NamedTuple

import numpy as np

from sdr_sense.detection import Boxes
from sdr_sense.sensing.scan.track import Track

_ALIKE, _SAME = 0.25, 0.6  # overlap over union: of a box and its emitter, and of two tracks of one emitter
_POWER_SPREAD = 4.0  # modulation moves an emitter's power about, and leaves its sum within this factor
_NEAR_BINS = 16  # the pieces of a faint signal, and a stronger one's flickering skirts, lie this close
_LOBE_POWER, _LOBE_WIDTHS = 1 / 30, 6.0  # the side lobes of a burst: of its power, and within so many of its widths
_MOST_NEIGHBOURS = 6  # that run together in one box; a track that is narrower still only lies under it
_STEADY_LOOKS = 16  # in a row, make a new signal steady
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

    def __init__(self, boxes: Boxes, scale: Scale) -> None:
        self._boxes, self._looks, box = boxes, len(boxes.excess), boxes.box
        self._box, self._scale, count = box, scale, len(box.look)
        self._brief, self._middle_hz = box.brief, (box.low_hz + box.high_hz) / 2
        self._rank, self._owner = np.zeros(count), np.full(count, -1)
        self._tracks: list[Track] = []
        self._inside: list[np.ndarray] = []  # by track: the boxes that it lies in, if it is a sure signal
        self._filled_hz, self._explained_hz = np.zeros((2, count))  # by those tracks' widths, and by their powers
        self._claimed: list[np.ndarray] = []  # by track
        self._shadowed, self._shaded = np.zeros(count, bool), 0  # boxes that begin no track; tracks allowed for in that

    def pass_over(self, boxes: np.ndarray) -> None:
        """These may be claimed, but begin no track."""
        self._shadowed |= boxes

    def add(self, track: Track) -> None:
        box, scale, (low_hz, high_hz, center_hz, power_hz) = self._box, self._scale, track.extent
        low_hz, high_hz = max(low_hz, scale.view_hz[0]), min(high_hz, scale.view_hz[1])
        power_hz *= max(high_hz - low_hz, 0) / track.width_hz
        near = np.flatnonzero((box.high_hz > low_hz - scale.near_hz) & (box.low_hz < high_hz + scale.near_hz))
        self._tracks.append(track)
        if not len(near):
            self._inside.append(near)
            self._claimed.append(near)
            return
        lows_hz = np.maximum(box.low_hz[near], track.view_hz[0])
        highs_hz = np.minimum(box.high_hz[near], track.view_hz[1])
        own_hz, widths_hz = max(high_hz - low_hz, 0) + scale.blur_hz, np.maximum(highs_hz - lows_hz, 0) + scale.blur_hz
        common_hz = np.maximum(np.minimum(highs_hz, high_hz) - np.maximum(lows_hz, low_hz) + scale.blur_hz, 0)
        overlap = common_hz / (own_hz + widths_hz - common_hz)
        rank = np.where(overlap >= _ALIKE, _MATCH if track.solid else _PERHAPS, 0)
        around = common_hz > own_hz / 2
        if rank.min() < _MATCH:
            looks, brief, weak, powers_hz = box.look[near], self._brief[near], ~box.strong[near], box.power_hz[near]
            # A part of it: one tone of FSK, a carrier in a pause of its FM, or all that stands out of a brief look.
            within = common_hz > widths_hz / 2
            bins = slice(*self._boxes.bins_hz.searchsorted((low_hz, high_hz)))
            found_hz = self._boxes.excess[:, bins].sum(axis=1) * self._boxes.capture.bin_hz
            enough = (found_hz[looks] > power_hz / _POWER_SPREAD) & (not track.is_faint)
            part = within & (brief | enough & (powers_hz < _POWER_SPREAD * power_hz) | track.is_faint & weak)
            # The same, spread out: by louder modulation, or by the click of its keying.
            centered = np.abs(self._middle_hz[near] - center_hz) < widths_hz / 6
            part |= around & ~within & (brief | centered) & (powers_hz < _POWER_SPREAD * power_hz)
            rank = np.maximum(rank, np.where(part, _PART, _PERHAPS * (track.is_faint & weak)))
            self._shadowed[near] |= weak & np.isin(looks, looks[rank > 0])
        rank = np.where(rank, rank + overlap * 0.99, 0)
        better = rank > self._rank[near]
        self._rank[near[better]], self._owner[near[better]] = rank[better], len(self._tracks) - 1
        is_sure = track.solid and bool(track.number or track.strong)
        self._inside.append(near[around & ~self._brief[near] & (own_hz > widths_hz / _MOST_NEIGHBOURS) & is_sure])
        self._filled_hz[self._inside[-1]] += own_hz
        self._explained_hz[self._inside[-1]] += power_hz
        self._claimed.append(near[rank > _PART])

    def _shade(self, track: Track, own: np.ndarray) -> None:
        """A burst's side lobes begin no track. A weak neighbour is found while the burst is off."""
        box, powers_hz = self._box, np.zeros(self._looks)
        np.maximum.at(powers_hz, box.look[own], box.power_hz[own])
        is_steady = track.is_steady if track.transmissions else self._looks >= _STEADY_LOOKS
        if not (is_steady and powers_hz.all()):
            reach_hz = _LOBE_WIDTHS * track.width_hz + self._scale.near_hz
            near = np.abs(self._middle_hz - track.extent.center_hz) < reach_hz
            self._shadowed |= near & (box.power_hz < _LOBE_POWER * powers_hz[box.look])

    def next_founder(self) -> int | None:
        """The box that should begin the next track."""
        if not (unclaimed := (self._owner < 0) & ~self._shadowed).any():
            return None
        for track, own in zip(self._tracks[self._shaded :], self._claimed[self._shaded :], strict=True):
            if len(own) and self._scale.near_hz:  # a log's bins are too wide to show side lobes
                self._shade(track, own)
        self._shaded = len(self._tracks)
        free = np.flatnonzero(unclaimed & ~self._shadowed & ~self._shared())
        if not len(free):
            return None
        box = self._box.rows(free)
        energy = box.power_hz * box.share
        strongest = energy.argmax()
        # Of those that are like it, one of the usual width: in the strongest, neighbours may have run together.
        middle_hz, widths_hz = (box.low_hz[strongest] + box.high_hz[strongest]) / 2, box.high_hz - box.low_hz
        inside = np.abs(self._middle_hz[free] - middle_hz) <= widths_hz[strongest] / 2
        alike = np.flatnonzero(inside & (energy >= energy[strongest] / _POWER_SPREAD))
        self._shadowed[chosen := int(free[alike[widths_hz[alike].argsort()[len(alike) // 2]]])] = True
        return chosen

    def _shared(self) -> np.ndarray:
        """Boxes in which known neighbours have run together."""
        box, inside = self._box, np.concatenate([np.empty(0, int), *self._inside])
        several = np.bincount(inside, minlength=len(box.look)) > 1
        explained = (self._filled_hz > (box.high_hz - box.low_hz) / 2) | (self._explained_hz > _SAME * box.power_hz)
        return several & explained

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


def overhang_hz(track: Track, neighbour: Track, scale: Scale) -> tuple[float, float] | None:
    """The end of a track's extent that is its neighbour's, gathered from boxes in which the two ran together."""
    own, other, reach_hz = track.extent, neighbour.extent, 2 * scale.blur_hz
    if not (neighbour.number and neighbour.solid and 1 < track.width_hz / neighbour.width_hz < _MOST_NEIGHBOURS):
        return None
    room_hz = neighbour.width_hz / 2  # that must be left of it
    if own.low_hz + room_hz < other.low_hz and other.center_hz < own.high_hz < other.high_hz + reach_hz:
        return other.low_hz, np.inf
    if other.high_hz < own.high_hz - room_hz and other.low_hz - reach_hz < own.low_hz < other.center_hz:
        return -np.inf, other.high_hz
    return None
