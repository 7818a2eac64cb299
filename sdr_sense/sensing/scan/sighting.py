"""One capture as each track saw it: heard, quiet or hidden in each look, and its spectrum while it was heard."""

from itertools import pairwise

import numpy as np

from sdr_sense.detection import Box, Boxes
from sdr_sense.sensing.scan.matching import Scale
from sdr_sense.sensing.scan.track import Span, Track

_THROUGH_SPIKES = 10.0  # a signal this many times stronger than DC or a spur shows through it
_ENOUGH_SHARE, _ENOUGH_BINS = 0.6, 32  # of a narrow signal or of a wide one, show whether it is on
_HEARD, _HIDDEN, _QUIET = 1, 0, -1


class Sighting:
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
        boxes, bin_hz = self._boxes, self.capture.bin_hz
        reach_hz = track.extent.low_hz - 0.45 * bin_hz, track.extent.high_hz + 0.45 * bin_hz
        first, stop = boxes.bins_hz.searchsorted(reach_hz).tolist()
        state, box = self._absences(track, first, stop), boxes.box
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
        heard = _Heard(box, max(stop - first, 1) * bin_hz, bounds) if len(box.look) else None
        for number, (begin, end) in enumerate(pairwise(bounds)):
            start_s, last_s = self._t_s[begin], self._t_s[end - 1]
            span = Span(start_s, last_s + self._look_s, end - begin, self._center_hz, self._look_s, self.resolution_s)
            if state[begin] == _QUIET:
                track.miss(span)
            elif state[begin] == _HEARD and heard:
                on_s, off_s, excess, share, strong = heard.of(number, begin, end)
                track.hear(span, start_s + on_s, last_s + off_s, excess, share, strong)
            else:
                track.waited_s += span.end_s - span.start_s

    def _absences(self, track: Track, first: int, stop: int) -> np.ndarray:
        """By look. It is not quiet where it may be under another's box, or just too weak to make its own."""
        boxes, box, state = self._boxes, self._boxes.box, np.full(len(self._t_s), _HIDDEN, np.int8)
        shown = np.count_nonzero(boxes.spikes[first:stop] <= max(track.excess / _THROUGH_SPIKES, 1))
        if shown >= min(_ENOUGH_SHARE * track.width_hz / self.capture.bin_hz, _ENOUGH_BINS):
            state[boxes.rest[:, first:stop].sum(axis=1) < min(track.excess / 3, 1) * (stop - first)] = _QUIET
            middle = (first + stop) // 2
            covers = (box.first <= middle) & (box.stop > middle) & (2 * (box.stop - box.first) > stop - first)
            state[box.look[covers]] = _HIDDEN
        return state

    def _gather(self, track: Track, box: Box) -> None:
        boxes, first, stop = self._boxes, int(box.first.min()), int(box.stop.max())
        if stop == first:
            return
        bins = np.arange(first, stop)
        inside = (bins >= box.first[:, None]) & (bins < box.stop[:, None])
        sums = np.add.reduce(boxes.excess[box.look, first:stop] * inside)
        looks = np.flatnonzero(np.diff(box.look, prepend=-1))
        on_looks = float(np.maximum.reduceat(box.share, looks).sum())
        track.profile.add(boxes.bins_hz[first:stop], sums, self.scale.view_hz, on_looks)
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
        excess = np.bincount(box.look, box.power_hz * box.share / width_hz, bounds[-1])
        strong = np.bincount(box.look, box.strong, bounds[-1])
        self._on_s, self._off_s = on_s.tolist(), off_s.tolist()
        self._sums = np.add.reduceat(np.array([excess, share, strong]), bounds[:-1], axis=1).T.tolist()

    def of(self, number: int, begin: int, end: int) -> tuple[float, float, float, float, bool]:
        excess, share, strong = self._sums[number]
        return self._on_s[begin], self._off_s[end - 1], excess, share, strong > 0
