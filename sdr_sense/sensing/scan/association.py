"""Data association: decides which track each box of a capture belongs to, and which boxes start new tracks.

Each box goes to the track with the highest

    score = grade + 0.99 × overlap        overlap = intersection / union of the two frequency ranges

The grade is 3 for a match, 2 for a part of the track or the track spread out, and 1 for a possible match. Ranges are
compared only where both have been in view, so the pieces of a signal wider than a tuning still match. A box in which
several known neighbours have blended is shared among them.

Frequencies are in Hz. Arrays have the shape (boxes,), or hold indices into it.
"""

from typing import NamedTuple

import numpy as np

from sdr_sense.detection import Boxes
from sdr_sense.sensing.scan.track import Track

_MATCH, _PART, _POSSIBLE = 3.0, 2.0, 1.0  # the grades
_OVERLAP_WEIGHT = 0.99  # under 1, so that the overlap only decides within a grade
_MIN_OVERLAP = 0.25  # for a match
_POWER_RATIO = 4.0  # modulation moves an emitter's power in frequency, but keeps the total within this factor
_CENTERED_SHARE = 1 / 6  # a box is centred on a track if their centres are within this share of its width
_NEAR_BINS = 16  # the pieces of a faint signal, and the flickering skirts of a strong one, lie this close
_LOG_EDGE_BINS = 0.1  # the error of an edge in a sweep log, whose bins do not leak
_SIDE_LOBE_POWER = 1 / 30  # a side lobe has less than this share of its burst's power,
_SIDE_LOBE_WIDTHS = 6.0  # and lies within this many of the burst's widths
_STEADY_LOOKS = 16  # a new signal that is on for this many looks in a row counts as steady
_EXPLAINED_SHARE = 0.6  # of a box's power, that known tracks must account for to share it
_SPANNED_SHARE = 0.9  # tracks whose outer edges span this much of a box are all that it holds
MAX_BLENDED = 6  # neighbours in one box; a track narrower than 1/6 of a box is a separate signal under it


class CaptureScale(NamedTuple):
    """The range that a capture shows, and the tolerances that follow from its resolution."""

    view_hz: tuple[float, float]
    edge_error_hz: float
    near_hz: float  # the gate: only boxes this close to a track are compared with it. 0 in a sweep log

    @classmethod
    def of(cls, bins_hz: np.ndarray, bin_hz: float, leak_bins: int) -> "CaptureScale":
        view_hz = float(bins_hz[0]) - bin_hz / 2, float(bins_hz[-1]) + bin_hz / 2
        if not leak_bins:
            return cls(view_hz, _LOG_EDGE_BINS * bin_hz, 0.0)
        return cls(view_hz, leak_bins * bin_hz, _NEAR_BINS * bin_hz)


class TrackBoxes(NamedTuple):
    """The indices of the boxes that went to one track."""

    track: Track
    own: np.ndarray
    shared: np.ndarray  # in which it has blended with its neighbours


class Association:
    """For one capture: `add` each track in view, start a track at each `next_seed` and add it too, then `result`."""

    def __init__(self, boxes: Boxes, scale: CaptureScale) -> None:
        box, count = boxes.box, len(boxes.box.look)
        self._boxes, self._box, self._scale = boxes, box, scale
        self._looks = len(boxes.excess)
        self._brief = box.brief
        self._middle_hz = (box.low_hz + box.high_hz) / 2
        # By box:
        self._score = np.zeros(count)
        self._owner = np.full(count, -1)  # an index into `_tracks`
        self._cannot_seed = np.zeros(count, bool)
        self._known_width_hz = np.zeros(count)  # summed over the established tracks inside it
        self._known_power_hz = np.zeros(count)
        self._tracked_power_hz = np.zeros(count)  # summed over all the tracks inside it, however narrow or new
        self._tracked_low_hz = np.full(count, np.inf)  # the outermost edges of those tracks
        self._tracked_high_hz = np.full(count, -np.inf)
        # By track:
        self._tracks: list[Track] = []
        self._enclosing: list[np.ndarray] = []  # the boxes that it lies inside, if it is established
        self._matched: list[np.ndarray] = []  # the boxes that match it, or are a part of it
        self._side_lobes_done = 0  # the side lobes of this many tracks have been barred from seeding

    def bar_from_seeding(self, boxes: np.ndarray) -> None:
        """The boxes of this mask may join a track, but not start one."""
        self._cannot_seed |= boxes

    def add(self, track: Track) -> None:
        """Score the boxes near a track, and give it those for which it is the best so far."""
        box, scale = self._box, self._scale
        low_hz, high_hz = max(track.extent.low_hz, scale.view_hz[0]), min(track.extent.high_hz, scale.view_hz[1])
        in_view_hz = max(high_hz - low_hz, 0)
        power_hz = track.extent.power_hz * (in_view_hz / track.width_hz)
        near = np.flatnonzero((box.high_hz > low_hz - scale.near_hz) & (box.low_hz < high_hz + scale.near_hz))
        self._tracks.append(track)
        if not len(near):
            self._enclosing.append(near)
            self._matched.append(near)
            return

        box_lows_hz = np.maximum(box.low_hz[near], track.view_hz[0])
        box_highs_hz = np.minimum(box.high_hz[near], track.view_hz[1])
        box_widths_hz = np.maximum(box_highs_hz - box_lows_hz, 0) + scale.edge_error_hz
        width_hz = in_view_hz + scale.edge_error_hz
        common_hz = np.minimum(box_highs_hz, high_hz) - np.maximum(box_lows_hz, low_hz)
        common_hz = np.maximum(common_hz + scale.edge_error_hz, 0)
        overlap = common_hz / (width_hz + box_widths_hz - common_hz)
        encloses = common_hz > width_hz / 2  # the box holds most of the track

        grade = np.where(overlap >= _MIN_OVERLAP, _MATCH if track.sustained else _POSSIBLE, 0)
        if grade.min() < _MATCH:
            looks, brief, weak = box.look[near], self._brief[near], ~box.strong[near]
            inside = common_hz > box_widths_hz / 2  # the track holds most of the box
            not_stronger = box.power_hz[near] < _POWER_RATIO * power_hz
            # A part of the track: one tone of FSK, the carrier in a pause of FM, or the peak of a brief burst.
            if track.is_faint:
                is_part = inside & (brief | weak)
                grade = np.maximum(grade, np.where(weak, _POSSIBLE, 0))
            else:
                is_on = self._power_by_look_hz(low_hz, high_hz)[looks] > power_hz / _POWER_RATIO
                is_part = inside & (brief | (is_on & not_stronger))
            # The track spread out, by deeper modulation or by a key click.
            centered = np.abs(self._middle_hz[near] - track.extent.center_hz) < _CENTERED_SHARE * box_widths_hz
            is_spread = encloses & ~inside & (brief | centered) & not_stronger
            grade = np.maximum(grade, np.where(is_part | is_spread, _PART, 0))
            # A weak box beside the track, in a look in which the track is on, is probably its skirt.
            self._cannot_seed[near] |= weak & np.isin(looks, looks[grade > 0])

        score = np.where(grade, grade + overlap * _OVERLAP_WEIGHT, 0)
        better = score > self._score[near]
        self._score[near[better]] = score[better]
        self._owner[near[better]] = len(self._tracks) - 1
        self._matched.append(near[score > _PART])

        is_established = track.sustained and bool(track.number or track.strong)
        enclosing = near[encloses & ~self._brief[near] & (width_hz > box_widths_hz / MAX_BLENDED) & is_established]
        self._enclosing.append(enclosing)
        self._known_width_hz[enclosing] += width_hz
        self._known_power_hz[enclosing] += power_hz
        self._note_track_inside(near[encloses & (grade == 0)], low_hz, high_hz)

    def _note_track_inside(self, wider: np.ndarray, low_hz: float, high_hz: float) -> None:
        """The power is that of each box's own look, so a track that is silent then accounts for little."""
        if not len(wider):
            return
        box = self._box
        self._tracked_power_hz[wider] += self._power_by_look_hz(low_hz, high_hz)[box.look[wider]] / box.share[wider]
        self._tracked_low_hz[wider] = np.minimum(self._tracked_low_hz[wider], low_hz)
        self._tracked_high_hz[wider] = np.maximum(self._tracked_high_hz[wider], high_hz)

    def _power_by_look_hz(self, low_hz: float, high_hz: float) -> np.ndarray:
        first, stop = self._boxes.bins_hz.searchsorted((low_hz, high_hz))
        return self._boxes.excess[:, first:stop].sum(axis=1) * self._boxes.capture.bin_hz

    def _bar_side_lobes(self, track: Track, matched: np.ndarray) -> None:
        """A burst's side lobes start no track. A real weak neighbour is still found while the burst is off."""
        box = self._box
        power_by_look_hz = np.zeros(self._looks)
        np.maximum.at(power_by_look_hz, box.look[matched], box.power_hz[matched])
        is_steady = track.is_steady if track.transmissions else self._looks >= _STEADY_LOOKS
        if is_steady and power_by_look_hz.all():  # never off, so a neighbour would never be found
            return
        within_hz = _SIDE_LOBE_WIDTHS * track.width_hz + self._scale.near_hz
        near = np.abs(self._middle_hz - track.extent.center_hz) < within_hz
        self._cannot_seed |= near & (box.power_hz < _SIDE_LOBE_POWER * power_by_look_hz[box.look])

    def next_seed(self) -> int | None:
        """The box that should start the next track. No box is returned twice."""
        unowned = (self._owner < 0) & ~self._cannot_seed
        if not unowned.any():
            return None
        done = self._side_lobes_done
        for track, matched in zip(self._tracks[done:], self._matched[done:], strict=True):
            if len(matched) and self._scale.near_hz:  # a log's bins are too wide to show side lobes
                self._bar_side_lobes(track, matched)
        self._side_lobes_done = len(self._tracks)
        candidates = self._seed_candidates(unowned & ~self._cannot_seed & ~self._blended())
        if not len(candidates):
            return None

        # Neighbours may have blended in the strongest box, so take the median width among the boxes like it.
        box, middles_hz = self._box.rows(candidates), self._middle_hz[candidates]
        energy, widths_hz = box.power_hz * box.share, box.high_hz - box.low_hz
        strongest = energy.argmax()
        inside = np.abs(middles_hz - middles_hz[strongest]) <= widths_hz[strongest] / 2
        alike = np.flatnonzero(inside & (energy >= energy[strongest] / _POWER_RATIO))
        by_width = alike[widths_hz[alike].argsort()]
        seed = int(candidates[by_width[len(by_width) // 2]])
        self._cannot_seed[seed] = True
        return seed

    def _seed_candidates(self, free: np.ndarray) -> np.ndarray:
        """Of the boxes in this mask, those that may be an emitter with no track yet.

        A box that owes most of its power to tracks may be a blend with other neighbours, so it waits until those have
        their tracks. It is then an emitter only if it reaches well beyond them, as a wide signal under them does.
        """
        box = self._box
        has_own_power = free & (self._tracked_power_hz < _EXPLAINED_SHARE * box.power_hz)
        if has_own_power.any():
            return np.flatnonzero(has_own_power)
        spanned_hz = self._tracked_high_hz - self._tracked_low_hz
        return np.flatnonzero(free & (spanned_hz < _SPANNED_SHARE * (box.high_hz - box.low_hz)))

    def _blended(self) -> np.ndarray:
        """Marks the boxes that hold several established tracks, which account for most of their width or power."""
        box = self._box
        tracks_inside = np.bincount(np.concatenate([np.empty(0, int), *self._enclosing]), minlength=len(box.look))
        width_explained = self._known_width_hz > (box.high_hz - box.low_hz) / 2
        power_explained = self._known_power_hz > _EXPLAINED_SHARE * box.power_hz
        return (tracks_inside > 1) & (width_explained | power_explained)

    def result(self) -> list[TrackBoxes]:
        blended = self._blended()
        owner = np.where(blended, -1, self._owner)
        by_owner = np.argsort(owner, kind="stable")
        bounds = np.searchsorted(owner[by_owner], np.arange(len(self._tracks) + 1)).tolist()
        return [
            TrackBoxes(track, by_owner[first:stop], enclosing[blended[enclosing]])
            for track, enclosing, first, stop in zip(self._tracks, self._enclosing, bounds, bounds[1:], strict=False)
        ]
