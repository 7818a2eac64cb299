"""Track management: keeps one track for each emitter, over time and across tunings.

For each capture it

1. associates the boxes with the tracks in view, and starts tracks from the boxes that are left;
2. updates each of those tracks, and refits its extent once its spectrum has grown;
3. drops false tracks, merges those of one emitter, and splits those of two;
4. numbers the tracks that are now confirmed, which puts them on the list.

Frequencies are in Hz, and times are seconds from the start of the scan.
"""

import logging
from collections.abc import Callable, Iterator

import numpy as np

from sdr_sense.bands import MAX_BANDS
from sdr_sense.capture import Capture
from sdr_sense.detection import Boxes
from sdr_sense.sensing.scan import merging
from sdr_sense.sensing.scan.association import Association, CaptureScale, TrackBoxes
from sdr_sense.sensing.scan.mean_spectrum import Extent, MeanSpectrum
from sdr_sense.sensing.scan.track import Track, Transmission
from sdr_sense.sensing.scan.track_update import TrackUpdater

log = logging.getLogger(__name__)

MAX_TRACKS = MAX_BANDS  # so that the list always opens as a plan
_DROP_AFTER_LOOKS = 1000  # a tentative track is dropped after this many quiet looks
_TENTATIVE_TRANSMISSIONS = 8  # a tentative track keeps this many, to report if it is confirmed
_REFIT_GROWTH = 0.1  # the extent is refitted when the spectrum's looks have changed by this share
_EDGE_LEAKS = 4  # a box is at the edge of the view within this many times the window's leakage,
_SLIVER_SHARE = 0.04  # and is a sliver if under this share of the view; neighbouring tunings overlap by more
_JUST_ENDED_S = 0.1  # tracks heard this long before a capture are still compared for their keying


class Tracker:
    """`retunes` says that the source can show a signal from two tunings, and `wanted` which signals to list."""

    def __init__(self, retunes: bool, wanted: Callable[[Extent], bool]) -> None:
        self._retunes, self._wanted = retunes, wanted
        self.tracks: list[Track] = []
        self.dropped: list[Track] = []  # merged or false; the caller empties this
        self._edges_hz = np.empty((0, 2))  # (tracks, 2)
        self._last_look_s: dict[tuple[float, float], float] = {}  # by view
        self._last_number = 0
        self._warned_full = False

    def add(self, boxes: Boxes, t_s: np.ndarray) -> list[Track]:
        """Take in a capture whose looks began at `t_s`. Returns the tracks in its view."""
        capture = boxes.capture
        scale = CaptureScale.of(boxes.bins_hz, capture.bin_hz, capture.leak_bins)
        low_hz, high_hz = scale.view_hz
        is_in_view = (self._edges_hz[:, 1] > low_hz) & (self._edges_hz[:, 0] < high_hz)
        in_view = [self.tracks[k] for k in np.flatnonzero(is_in_view)]  # the steps below keep this up to date

        updater, refitted = TrackUpdater(boxes, t_s, scale), []
        for track, own, shared in self._associate(boxes, scale, in_view):
            updater.update(track, own, shared)
            if (len(own) or len(shared)) and _needs_refit(track):
                track.refit()
                refitted.append(track)
        self._last_look_s[scale.view_hz] = float(t_s[-1]) + capture.duration_s

        dropped_before = len(self.dropped)
        self._drop_false(in_view)
        if capture.leak_bins:  # a sweep log has no frames in which to compare the keying
            self._merge_keyed_together(in_view, refitted, capture, float(t_s[0]))
        self._merge_and_split(in_view, refitted, scale)
        if refitted or len(self.dropped) > dropped_before:
            self._edges_hz = np.array([track.extent[:2] for track in self.tracks]).reshape(-1, 2)

        self._number_confirmed(in_view)
        return in_view

    def _associate(self, boxes: Boxes, scale: CaptureScale, in_view: list[Track]) -> list[TrackBoxes]:
        box = boxes.box
        if not len(box.look):
            no_boxes = box.look
            return [TrackBoxes(track, no_boxes, no_boxes) for track in in_view]
        association = Association(boxes, scale)
        if self._retunes:  # a sliver at the edge may be the end of anything, and the next tuning shows it whole
            margin, bins = _EDGE_LEAKS * boxes.capture.leak_bins, len(boxes.bins_hz)
            at_edge = (box.first <= margin) | (box.stop >= bins - margin)
            association.bar_from_seeding(at_edge & (box.stop - box.first < _SLIVER_SHARE * bins))
        for track in in_view:
            association.add(track)
        while (seed := association.next_seed()) is not None and self._has_room():
            track = self._new_track(boxes, seed)
            association.add(track)
            in_view.append(track)
            self.tracks.append(track)
        return association.result()

    def _new_track(self, boxes: Boxes, seed: int) -> Track:
        box = boxes.box
        low_hz, high_hz = float(box.low_hz[seed]), float(box.high_hz[seed])
        extent = Extent(low_hz, high_hz, (low_hz + high_hz) / 2, float(box.power_hz[seed]))
        spectrum = MeanSpectrum(float(boxes.bins_hz[box.first[seed]]), boxes.capture.bin_hz)
        looks_s = [t_s for (low, high), t_s in self._last_look_s.items() if low < high_hz and low_hz < high]
        track = Track(spectrum, extent, max(looks_s, default=None))
        track.sustained, track.strong = not box.brief[seed], bool(box.strong[seed])
        return track

    def _has_room(self) -> bool:
        if len(self.tracks) >= MAX_TRACKS and not self._warned_full:
            self._warned_full = True
            log.warning("The list is full, at %s signals; scan a narrower range, or add --squelch.", f"{MAX_TRACKS:,}")
        return len(self.tracks) < MAX_TRACKS

    def _drop_false(self, in_view: list[Track]) -> None:
        for track in list(in_view):
            has_lapsed = track.number is None and track.quiet_looks > _DROP_AFTER_LOOKS
            if has_lapsed or not track.transmissions:
                self._drop(track, in_view)

    def _merge_keyed_together(
        self, in_view: list[Track], refitted: list[Track], capture: Capture, start_s: float
    ) -> None:
        recent = [track for track in in_view if track.last_s > start_s - _JUST_ENDED_S and not track.was_split]
        pairs = merging.correlated_pairs([track for track in recent if track.last_s > start_s], capture)
        pairs += merging.simultaneous_pairs([track for track in recent if track.finished], capture.duration_s / 2)
        merged_into: dict[Track, Track] = {}

        def survivor(track: Track) -> Track:
            while track in merged_into:
                track = merged_into[track]
            return track

        for pair in pairs:
            a, b = map(survivor, pair)
            if a is not b and merging.may_be_peaks_of_one(a, b):
                kept = self._merge(a, b, in_view)
                merged_into[b if kept is a else a] = kept
                kept.multi_peak = True
                if kept not in refitted:
                    refitted.append(kept)

    def _merge_and_split(self, in_view: list[Track], refitted: list[Track], scale: CaptureScale) -> None:
        for track in refitted:
            self._merge_overlapping(track, in_view, scale)
        for track in refitted:
            parts = self._split(track, in_view) if track in in_view else []
            if len(parts) > 1:
                for part in parts:  # each may be an emitter that has a track already
                    self._merge_overlapping(part, in_view, scale)

    def _split(self, track: Track, in_view: list[Track]) -> list[Track]:
        """Split at every valley, from the lowest frequency up. Returns the parts."""
        parts = [track]
        while self._has_room() and (upper := parts[-1].split()):
            parts.append(upper)
            in_view.append(upper)
            self.tracks.append(upper)
        return parts

    def _merge_overlapping(self, track: Track, in_view: list[Track], scale: CaptureScale) -> None:
        if track not in in_view:  # it has been merged already
            return
        for other in _neighbours(track, in_view, scale.near_hz):
            if merging.cover_same_frequencies(track, other, scale):
                track = self._merge(track, other, in_view)
            elif not track.multi_peak and (overhang_hz := merging.overhang_hz(track, other, scale)):
                track.spectrum.clear(*overhang_hz)
                track.refit()

    def _merge(self, a: Track, b: Track, in_view: list[Track]) -> Track:
        """Returns the track that is kept: the one that has received more energy."""
        kept, gone = sorted((a, b), key=lambda track: -track.extent.power_hz * track.spectrum.looks)
        kept.merge(gone)
        self._drop(gone, in_view)
        return kept

    def _drop(self, track: Track, in_view: list[Track]) -> None:
        in_view.remove(track)
        self.tracks.remove(track)
        self.dropped.append(track)

    def _number_confirmed(self, in_view: list[Track]) -> None:
        for track in sorted(in_view, key=lambda track: track.first_s):
            if track.number is None and track.is_confirmed(self._retunes) and self._wanted(track.extent):
                self._last_number += 1
                track.number = self._last_number
            while track.number is None and len(track.finished) > _TENTATIVE_TRANSMISSIONS:
                track.finished.popleft()

    def finish(self) -> list[Track]:
        """End the transmissions that are still on."""
        for track in self.tracks:
            track.end_transmission()
            track.timing.finish()
        return self.tracks


def take_finished(tracks: list[Track]) -> Iterator[Transmission]:
    """Remove and yield the finished transmissions of the listed tracks among these."""
    for track in tracks:
        while track.number and track.finished:
            yield track.finished.popleft()


def _needs_refit(track: Track) -> bool:
    looks = track.spectrum.looks
    return abs(looks - track.fitted_looks) > _REFIT_GROWTH * looks or track.view_hz != track.spectrum.view_hz


def _neighbours(track: Track, others: list[Track], near_hz: float) -> list[Track]:
    low_hz, high_hz = track.extent.low_hz - near_hz, track.extent.high_hz + near_hz
    return [t for t in others if t.extent.low_hz < high_hz and t.extent.high_hz > low_hz and t is not track]
