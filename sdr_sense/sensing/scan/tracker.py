"""Joins boxes, over time and across tunings, into one track for each emitter."""

import logging
from collections.abc import Callable, Iterator

import numpy as np

from sdr_sense.bands import MAX_BANDS
from sdr_sense.detection import Boxes
from sdr_sense.sensing.scan import keying
from sdr_sense.sensing.scan.matching import Claims, Scale, are_one, overhang_hz
from sdr_sense.sensing.scan.profile import Extent, Profile
from sdr_sense.sensing.scan.sighting import Sighting
from sdr_sense.sensing.scan.track import Track, Transmission

log = logging.getLogger(__name__)

MOST_TRACKS = MAX_BANDS  # so that the list always opens as a plan
_FORGET_LOOKS = 1000  # without a hit, drop a track that has not proved to be a signal
_REFIT_GROWTH = 0.1  # of a profile's looks
_UNLISTED_TRANSMISSIONS = 8  # are kept until a track has proved to be a signal
_EDGE_LEAKS, _SLIVER_SHARE = 4, 0.04  # of a view; neighbouring tunings overlap by more
_JUST_ENDED_S = 0.1


class Tracker:
    """`retunes` says that the source can look at a signal from two tunings, and `wanted` which signals to list."""

    def __init__(self, retunes: bool, wanted: Callable[[Extent], bool]) -> None:
        self._retunes, self._wanted = retunes, wanted
        self.tracks: list[Track] = []
        self.dropped: list[Track] = []  # merged or forgotten, until the caller has seen them
        self._edges_hz = np.empty((0, 2))  # of each track
        self._looked_s: dict[tuple[float, float], float] = {}  # by view
        self._numbers = 0
        self._full = False

    def add(self, boxes: Boxes, t_s: np.ndarray) -> list[Track]:
        """Take in a capture whose looks began at `t_s`. Returns the tracks that it showed."""
        capture = boxes.capture
        scale = Scale.of(boxes.bins_hz, capture.bin_hz, capture.leak_bins)
        low_hz, high_hz = scale.view_hz
        in_view = (self._edges_hz[:, 1] > low_hz) & (self._edges_hz[:, 0] < high_hz)
        shown = [self.tracks[k] for k in np.flatnonzero(in_view)]
        sighting, changed = Sighting(boxes, t_s, scale), []
        for track, own, shared in self._match(boxes, scale, shown):
            sighting.show(track, own, shared)
            looks = track.profile.looks
            if len(own) + len(shared) and (abs(looks - track.fitted_looks) > _REFIT_GROWTH * looks or _outgrown(track)):
                track.refit()
                changed.append(track)
        self._looked_s[scale.view_hz] = float(t_s[-1]) + capture.duration_s
        if self._regroup(shown, changed, sighting):
            self._edges_hz = np.array([track.extent[:2] for track in self.tracks]).reshape(-1, 2)
        for track in sorted(shown, key=lambda track: track.first_s):
            if track.number is None and track.is_proved(self._retunes) and self._wanted(track.extent):
                track.number = self._numbers = self._numbers + 1
            while track.number is None and len(track.finished) > _UNLISTED_TRANSMISSIONS:
                track.finished.popleft()
        return shown

    def _match(self, boxes: Boxes, scale: Scale, shown: list[Track]) -> list[tuple[Track, np.ndarray, np.ndarray]]:
        """Boxes that no track claims begin new ones, which are added to `shown`."""
        box = boxes.box
        if not len(box.look):
            return [(track, box.look, box.look) for track in shown]
        claims = Claims(boxes, scale)
        if self._retunes:  # a sliver at the edge may be the end of anything, and the next tuning shows it whole
            margin, bins = _EDGE_LEAKS * boxes.capture.leak_bins, len(boxes.bins_hz)
            at_edge = (box.first <= margin) | (box.stop >= bins - margin)
            claims.pass_over(at_edge & (box.stop - box.first < _SLIVER_SHARE * bins))
        for track in shown:
            claims.add(track)
        while (first := claims.next_founder()) is not None and self._has_room():
            low_hz, high_hz, power_hz = (float(column[first]) for column in (box.low_hz, box.high_hz, box.power_hz))
            looked_s = [t_s for (low, high), t_s in self._looked_s.items() if low < high_hz and low_hz < high]
            profile = Profile(float(boxes.bins_hz[box.first[first]]), boxes.capture.bin_hz)
            extent = Extent(low_hz, high_hz, (low_hz + high_hz) / 2, power_hz)
            track = Track(profile, extent, max(looked_s, default=None))
            track.solid, track.strong = not box.brief[first], bool(box.strong[first])
            claims.add(track)
            shown.append(track)
            self.tracks.append(track)
        return claims.settle()

    def _has_room(self) -> bool:
        if len(self.tracks) >= MOST_TRACKS and not self._full:
            self._full = True
            log.warning("The list is full, at %s signals; scan a narrower range, or add --squelch.", f"{MOST_TRACKS:,}")
        return len(self.tracks) < MOST_TRACKS

    def _regroup(self, shown: list[Track], changed: list[Track], sighting: Sighting) -> bool:
        """Merge, split and forget. Returns whether any extent has changed."""
        dropped = len(self.dropped)
        for track in [t for t in shown if not t.transmissions or (t.number is None and t.quiet_looks > _FORGET_LOOKS)]:
            self._drop(track, shown)
        if sighting.has_samples:
            self._join_keyed(shown, changed, sighting)
        for track in changed:
            self._join_alike(track, shown, sighting.scale)
        for track in changed:
            if track in shown and len(parts := self._split(track, shown)) > 1:
                for part in parts:  # each may be an emitter that has a track already
                    self._join_alike(part, shown, sighting.scale)
        return bool(changed) or len(self.dropped) > dropped

    def _split(self, track: Track, shown: list[Track]) -> list[Track]:
        """At every valley, from the lowest up. Returns the parts."""
        parts = [track]
        while self._has_room() and (upper := parts[-1].split()):
            for tracks in (parts, shown, self.tracks):
                tracks.append(upper)
        return parts

    def _join_alike(self, track: Track, shown: list[Track], scale: Scale) -> None:
        for other in _around(track, shown, scale.near_hz) if track in shown else ():
            if are_one(track, other, scale):
                track = self._merge(track, other, shown)
            elif not track.keyed_parts and (foreign_hz := overhang_hz(track, other, scale)):
                track.profile.clear(*foreign_hz)
                track.refit()

    def _join_keyed(self, shown: list[Track], changed: list[Track], sighting: Sighting) -> None:
        capture, heard = (
            sighting.capture,
            [t for t in shown if t.last_s > sighting.start_s - _JUST_ENDED_S and not t.parted],
        )
        pairs = keying.with_like_envelopes([track for track in heard if track.last_s > sighting.start_s], capture)
        pairs += keying.with_like_times([track for track in heard if track.finished], capture.duration_s / 2)
        merged: dict[Track, Track] = {}

        def whole(track: Track) -> Track:
            while track in merged:
                track = merged[track]
            return track

        for pair in pairs:
            a, b = map(whole, pair)
            if a is not b and keying.may_be_one(a, b):
                kept = self._merge(a, b, shown)
                merged[b if kept is a else a] = kept
                kept.keyed_parts = True
                changed += [kept] * (kept not in changed)

    def _merge(self, a: Track, b: Track, shown: list[Track]) -> Track:
        kept, gone = sorted((a, b), key=lambda track: -track.extent.power_hz * track.profile.looks)
        kept.absorb(gone)
        self._drop(gone, shown)
        return kept

    def _drop(self, track: Track, shown: list[Track]) -> None:
        shown.remove(track)
        self.tracks.remove(track)
        self.dropped.append(track)

    def finish(self) -> list[Track]:
        """End the transmissions that are still on."""
        for track in self.tracks:
            track.end()
            track.rhythm.finish()
        return self.tracks


def finished(tracks: list[Track]) -> Iterator[Transmission]:
    """Take the transmissions that have ended from those of these tracks that are listed."""
    for track in tracks:
        while track.number and track.finished:
            yield track.finished.popleft()


def _outgrown(track: Track) -> bool:
    return track.view_hz != track.profile.view_hz


def _around(track: Track, others: list[Track], near_hz: float) -> list[Track]:
    low_hz, high_hz = track.extent.low_hz - near_hz, track.extent.high_hz + near_hz
    return [t for t in others if t.extent.low_hz < high_hz and t.extent.high_hz > low_hz and t is not track]
