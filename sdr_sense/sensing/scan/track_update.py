"""Updates each track with one capture: whether it was on in each look, and its spectrum while it was.

In each look a track is

    on        if a box was associated with it;
    off       if enough of its bins are clear of spurs, and their mean excess is under min(its own excess / 3, 1);
    unknown   otherwise, or if another track's box covers it.

Consecutive looks in one state go to the track as one `LookRun`. Times are seconds from the start of the scan.
"""

from itertools import pairwise

import numpy as np

from sdr_sense.detection import Box, Boxes
from sdr_sense.sensing.scan.association import CaptureScale
from sdr_sense.sensing.scan.track import Detection, LookRun, Track

_ON, _UNKNOWN, _OFF = 1, 0, -1
_OVER_SPUR = 10.0  # a signal this many times stronger than the DC spike or a spur shows through it
_MIN_CLEAR_SHARE = 0.6  # to call a track off takes this share of its bins,
_MIN_CLEAR_BINS = 32  # or this many of a wide one's
_TIME_BLOCKS = 4  # with IQ samples, the edge of a burst is timed to a quarter of a look
_GAP_LOOKS = 1.5  # looks whose starts are further apart than this are not consecutive
_EDGE_BINS = 0.45  # a bin belongs to a track if its centre is no further than this outside the extent


class TrackUpdater:
    """`t_s`, (looks,), holds the start of each look."""

    def __init__(self, boxes: Boxes, t_s: np.ndarray, scale: CaptureScale) -> None:
        self._boxes, self._capture, self._scale = boxes, boxes.capture, scale
        self._t_s = t_s.tolist()
        look_s = boxes.capture.duration_s
        self._resolution_s = look_s / _TIME_BLOCKS if boxes.capture.leak_bins else look_s  # a log has whole sweeps
        self._gap_follows = np.diff(t_s) > _GAP_LOOKS * look_s

    def update(self, track: Track, own: np.ndarray, shared: np.ndarray) -> None:
        """`own` and `shared` are the indices of the track's boxes."""
        bin_hz, look_s = self._capture.bin_hz, self._capture.duration_s
        edges_hz = track.extent.low_hz - _EDGE_BINS * bin_hz, track.extent.high_hz + _EDGE_BINS * bin_hz
        first, stop = self._boxes.bins_hz.searchsorted(edges_hz).tolist()
        state = self._off_or_unknown(track, first, stop)
        box = self._boxes_of(track, own, shared, first, stop)
        if len(box.look):
            state[box.look] = _ON
            self._add_spectrum(track, box)

        run_ends = (state[1:] != state[:-1]) | self._gap_follows
        bounds = [0, *(np.flatnonzero(run_ends) + 1).tolist(), len(state)]
        sums = _RunSums(box, max(stop - first, 1) * bin_hz, bounds) if len(box.look) else None
        for number, (begin, end) in enumerate(pairwise(bounds)):
            start_s, last_start_s = self._t_s[begin], self._t_s[end - 1]
            end_s = last_start_s + look_s
            run = LookRun(start_s, end_s, end - begin, self._capture.center_hz, look_s, self._resolution_s)
            if state[begin] == _OFF:
                track.add_miss(run)
            elif state[begin] == _ON and sums:
                excess, on_looks, strong_boxes = sums.by_run[number]
                on_s, off_s = start_s + sums.on_s[begin], last_start_s + sums.off_s[end - 1]
                track.add_detection(run, Detection(on_s, off_s, excess, on_looks, strong_boxes > 0))
            else:
                track.waited_s += end_s - start_s

    def _boxes_of(self, track: Track, own: np.ndarray, shared: np.ndarray, first: int, stop: int) -> Box:
        """In order of look. A shared box is cut down to the track's own bins and power."""
        box, count = self._boxes.box, len(shared)
        if not count:
            return box.rows(own)
        cut_down = box.rows(shared)._replace(
            first=np.full(count, first), stop=np.full(count, stop), power_hz=np.full(count, track.extent.power_hz)
        )
        both = Box(*map(np.append, box.rows(own), cut_down))
        return both.rows(both.look.argsort(kind="stable"))

    def _off_or_unknown(self, track: Track, first: int, stop: int) -> np.ndarray:
        """The state by look, for the looks in which the track has no box. Its bins are `first` to `stop`."""
        boxes, box, bins = self._boxes, self._boxes.box, stop - first
        state = np.full(len(self._t_s), _UNKNOWN, np.int8)
        clear_bins = np.count_nonzero(boxes.spur_factor[first:stop] <= max(track.excess / _OVER_SPUR, 1))
        if clear_bins < min(_MIN_CLEAR_SHARE * track.width_hz / self._capture.bin_hz, _MIN_CLEAR_BINS):
            return state
        # Above this it may be on, and only too weak to have made a box.
        threshold = min(track.excess / 3, 1)
        state[boxes.residual[:, first:stop].sum(axis=1) < threshold * bins] = _OFF
        middle = (first + stop) // 2
        covers = (box.first <= middle) & (box.stop > middle) & (2 * (box.stop - box.first) > bins)
        state[box.look[covers]] = _UNKNOWN
        return state

    def _add_spectrum(self, track: Track, box: Box) -> None:
        first, stop = int(box.first.min()), int(box.stop.max())
        if stop == first:
            return
        bins = np.arange(first, stop)
        inside = (bins >= box.first[:, None]) & (bins < box.stop[:, None])  # (boxes, bins)
        sums = np.add.reduce(self._boxes.excess[box.look, first:stop] * inside)
        look_starts = np.flatnonzero(np.diff(box.look, prepend=-1))  # the first box of each look
        on_looks = float(np.maximum.reduceat(box.share, look_starts).sum())
        track.spectrum.add(self._boxes.bins_hz[first:stop], sums, self._scale.view_hz, on_looks)
        track.sustained = track.sustained or not box.brief.all()
        if not track.is_steady or track.multi_peak:
            widths_hz = np.maximum.reduceat(box.high_hz, look_starts) - np.minimum.reduceat(box.low_hz, look_starts)
            is_partial = (widths_hz < track.width_hz / 2) & ~box.brief[look_starts]
            track.partial_looks += int(np.count_nonzero(is_partial))


class _RunSums:
    """One track's boxes, reduced by look and then by run. Run k is the looks from `bounds[k]` to `bounds[k + 1]`."""

    def __init__(self, box: Box, width_hz: float, bounds: list[int]) -> None:
        looks = bounds[-1]
        on_s, off_s, on_share = np.full(looks, np.inf), np.zeros(looks), np.zeros(looks)
        np.minimum.at(on_s, box.look, box.on_s)
        np.maximum.at(off_s, box.look, box.off_s)
        np.maximum.at(on_share, box.look, box.share)
        excess = np.bincount(box.look, box.power_hz * box.share / width_hz, looks)
        strong_boxes = np.bincount(box.look, box.strong, looks)
        self.on_s, self.off_s = on_s.tolist(), off_s.tolist()  # by look, from its start
        self.by_run = np.add.reduceat(np.array([excess, on_share, strong_boxes]), bounds[:-1], axis=1).T.tolist()
