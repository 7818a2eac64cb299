"""Joins boxes, over time and across tunings, into one track for each emitter."""

import logging
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from sdr_sense.bands import MAX_BANDS
from sdr_sense.detection import Box, Boxes
from sdr_sense.sensing.scan import keying
from sdr_sense.sensing.scan.matching import Claims, Scale, are_one, overhang_hz
from sdr_sense.sensing.scan.profile import Extent, Profile
from sdr_sense.sensing.scan.track import Span, Track, Transmission

log = logging.getLogger(__name__)

MOST_TRACKS = MAX_BANDS  # so that the list always opens as a plan
_FORGET_LOOKS = 1000  # without a hit, drop a track that has not proved to be a signal
_REFIT_GROWTH = 0.1  # of a profile's looks
_UNLISTED_TRANSMISSIONS = 8  # are kept until a track has proved to be a signal
_EDGE_LEAKS, _SLIVER_SHARE = 4, 0.04  # of a view; neighbouring tunings overlap by more
_JUST_ENDED_S = 0.1
_THROUGH_SPIKES = 10.0  # a signal this many times stronger than DC or a spur shows through it
_ENOUGH_BINS = 32  # of a wide signal, show whether it is on
_HEARD, _QUIET = 1, -1


class Tracker:
    """`retunes` says that the source can look at a signal from two tunings, and `wanted` which signals to list."""

    def __init__(self, retunes: bool, wanted: Callable[[Extent], bool]) -> None:
        self._retunes, self.wanted = retunes, wanted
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
        shown = [
            self.tracks[k] for k in np.flatnonzero((self._edges_hz[:, 1] > low_hz) & (self._edges_hz[:, 0] < high_hz))
        ]
        view, changed = _View(boxes, t_s, scale), []
        for track, own, shared in self._match(boxes, scale, shown):
            view.show(track, own, shared)
            looks = track.profile.looks
            if len(own) + len(shared) and (abs(looks - track.fitted_looks) > _REFIT_GROWTH * looks or _outgrown(track)):
                track.refit()
                changed.append(track)
        self._looked_s[scale.view_hz] = float(t_s[-1]) + capture.duration_s
        if self._regroup(shown, changed, view):
            self._edges_hz = np.array([track.extent[:2] for track in self.tracks]).reshape(-1, 2)
        for track in sorted(shown, key=lambda track: track.first_s):
            if track.number is None and track.is_proved(self._retunes) and self.wanted(track.extent):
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
            track = Track(
                profile, Extent(low_hz, high_hz, (low_hz + high_hz) / 2, power_hz), max(looked_s, default=None)
            )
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

    def _regroup(self, shown: list[Track], changed: list[Track], view: "_View") -> bool:
        """Merge, split and forget. Returns whether any extent has changed."""
        dropped = len(self.dropped)
        for track in [t for t in shown if not t.transmissions or (t.number is None and t.quiet_looks > _FORGET_LOOKS)]:
            self._drop(track, shown)
        if view.has_samples:
            self._join_keyed(shown, changed, view)
        for track in changed:
            self._join_alike(track, shown, view.scale)
        for track in changed:
            if track in shown and self._has_room() and (upper := track.split()):
                shown.append(upper)
                self.tracks.append(upper)
        return bool(changed) or len(self.dropped) > dropped

    def _join_alike(self, track: Track, shown: list[Track], scale: Scale) -> None:
        for other in _around(track, shown, scale.near_hz) if track in shown else ():
            if are_one(track, other, scale):
                track = self._merge(track, other, shown)
            elif not track.keyed_parts and (foreign_hz := overhang_hz(track, other, scale)):
                track.profile.clear(*foreign_hz)
                track.refit()

    def _join_keyed(self, shown: list[Track], changed: list[Track], view: "_View") -> None:
        capture, heard = view.capture, [t for t in shown if t.last_s > view.start_s - _JUST_ENDED_S and not t.parted]
        pairs = keying.with_like_envelopes([track for track in heard if track.last_s > view.start_s], capture)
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


class _View:
    """What one capture says of each track."""

    def __init__(self, boxes: Boxes, t_s: np.ndarray, scale: Scale) -> None:
        capture = boxes.capture
        self._boxes, self._t_s, self.scale, self.start_s = boxes, t_s.tolist(), scale, float(t_s[0])
        self._center_hz, self._look_s = capture.center_hz, capture.duration_s
        self.capture, self.has_samples = capture, bool(capture.leak_bins)
        # A burst's edge is known to a block of frames; in a log, to a sweep.
        self.resolution_s = capture.duration_s / (4 if self.has_samples else 1)
        self._gaps = np.diff(t_s) > 1.5 * capture.duration_s

    def show(self, track: Track, own: np.ndarray, shared: np.ndarray) -> None:
        boxes, (low_hz, high_hz, *_), half_hz = self._boxes, track.extent, self._boxes.capture.bin_hz / 2
        first, stop = boxes.bins_hz.searchsorted((low_hz - half_hz * 0.9, high_hz + half_hz * 0.9)).tolist()
        state, box = np.zeros(len(self._t_s), np.int8), boxes.box
        shown = np.count_nonzero(boxes.spikes[first:stop] <= max(track.excess / _THROUGH_SPIKES, 1))
        if shown >= min(0.6 * track.width_hz / 2 / half_hz, _ENOUGH_BINS):
            # It is not off where it may be under another's box, or just too weak to make its own.
            state[boxes.rest[:, first:stop].sum(axis=1) < min(track.excess / 3, 1) * (stop - first)] = _QUIET
            middle = (first + stop) // 2
            state[
                box.look[(box.first <= middle) & (box.stop > middle) & (2 * (box.stop - box.first) > stop - first)]
            ] = 0
        if len(shared):
            part = box.rows(shared)._replace(first=np.full(len(shared), first), stop=np.full(len(shared), stop))
            part = part._replace(power_hz=np.full(len(shared), track.extent.power_hz))
            box = Box(*map(np.append, box.rows(own), part))
            box = box.rows(box.look.argsort(kind="stable"))
        else:
            box = box.rows(own)
        if len(box.look):
            state[box.look] = _HEARD
            self._gather(track, box)
        changes = (state[1:] != state[:-1]) | self._gaps
        bounds = [0, *(np.flatnonzero(changes) + 1).tolist(), len(state)]
        heard = _Heard(box, max(stop - first, 1) * 2 * half_hz, bounds) if len(box.look) else None
        for number, (begin, end) in enumerate(pairwise(bounds)):
            start_s, last_s = self._t_s[begin], self._t_s[end - 1]
            span = Span(start_s, last_s + self._look_s, end - begin, self._center_hz, self._look_s, self.resolution_s)
            if state[begin] == _QUIET:
                track.miss(span)
            elif state[begin] == _HEARD and heard:
                on_s, off_s, excess, share, strong = heard.of(number, begin, end)
                track.hear(span, start_s + on_s, last_s + off_s, excess, share, strong)

    def _gather(self, track: Track, box: Box) -> None:
        boxes, first, stop = self._boxes, int(box.first.min()), int(box.stop.max())
        if stop == first:
            return
        bins = np.arange(first, stop)
        inside = (bins >= box.first[:, None]) & (bins < box.stop[:, None])
        sums = np.add.reduce(boxes.excess[box.look, first:stop] * inside)
        looks = np.flatnonzero(np.diff(box.look, prepend=-1))
        track.profile.add(
            boxes.bins_hz[first:stop], sums, self.scale.view_hz, float(np.maximum.reduceat(box.share, looks).sum())
        )
        track.solid = track.solid or not box.brief.all()
        if not track.is_steady or track.keyed_parts:
            hulls_hz = np.maximum.reduceat(box.high_hz, looks) - np.minimum.reduceat(box.low_hz, looks)
            track.parted_looks += int(np.count_nonzero((hulls_hz < track.width_hz / 2) & ~box.brief[looks]))


class _Heard:
    """One track's boxes, summed by look and then from each bound to the next."""

    def __init__(self, box: Box, width_hz: float, bounds: list[int]) -> None:
        on_s, (off_s, share) = np.full(bounds[-1], np.inf), np.zeros((2, bounds[-1]))
        np.minimum.at(on_s, box.look, box.on_s)
        np.maximum.at(off_s, box.look, box.off_s)
        np.maximum.at(share, box.look, box.share)
        excess, strong = (
            np.bincount(box.look, w, bounds[-1]) for w in (box.power_hz * box.share / width_hz, box.strong)
        )
        self._on_s, self._off_s = on_s.tolist(), off_s.tolist()
        self._sums = np.add.reduceat(np.array([excess, share, strong]), bounds[:-1], axis=1).T.tolist()

    def of(self, number: int, begin: int, end: int) -> tuple[float, float, float, float, bool]:
        excess, share, strong = self._sums[number]
        return self._on_s[begin], self._off_s[end - 1], excess, share, strong > 0
