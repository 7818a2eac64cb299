"""The tests for whether two tracks are one emitter.

They are if they cover the same frequencies, or if they are nearby peaks that are keyed together, such as the two tones
of FSK or a packet's sidebands. Keying is compared in two ways: by the times at which transmissions start and stop, and
by the correlation of the changes in power from frame to frame,

    d[k] = P[k + 3] - P[k]        r = mean(d_a × d_b) / (rms(d_a) × rms(d_b))

where P[k] is the power within a track's extent in frame k. Frequencies are in Hz, and times in seconds.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sdr_sense.capture import Capture
from sdr_sense.sensing.scan.association import MAX_BLENDED, CaptureScale
from sdr_sense.sensing.scan.track import Track

_SAME_OVERLAP = 0.6  # intersection over union of two tracks of one emitter
_MAX_GAP_WIDTHS = 4.0  # the peaks of one emitter lie within this many times their summed widths,
_MAX_GAP_HZ = 100e3  # or within this
_ON_TIME_RATIO, _ON_TIME_MARGIN_S = 1.5, 0.05  # by which the weaker peak may be on longer than the stronger
_LAG_FRAMES = 3  # an edge takes two frames, since frames overlap
_MIN_KEYING_DEPTH = 0.5  # largest change in power over the mean; the receiver's gain moves every carrier by less
_MIN_CORRELATION = 0.6
_MIN_SIGMAS = 5.0  # of the correlation over that of independent envelopes


def cover_same_frequencies(a: Track, b: Track, scale: CaptureScale) -> bool:
    """Compares the extents within the range that has been in view for both."""
    low_hz, high_hz = max(a.view_hz[0], b.view_hz[0]), min(a.view_hz[1], b.view_hz[1])
    lows_hz = max(a.extent.low_hz, low_hz), max(b.extent.low_hz, low_hz)
    highs_hz = min(a.extent.high_hz, high_hz), min(b.extent.high_hz, high_hz)
    common_hz = min(highs_hz) - max(lows_hz)  # negative for a gap
    if a.is_faint and b.is_faint and not (a.strong and b.strong):  # a faint signal is detected in pieces
        return common_hz > -scale.near_hz
    inner, outer = sorted((a, b), key=lambda track: track.width_hz)
    is_key_click = common_hz > inner.width_hz / 2 and not inner.sustained and (outer.sustained or not inner.strong)
    union_hz = max(highs_hz) - min(lows_hz)
    coincide = common_hz > 0 and common_hz + scale.edge_error_hz >= _SAME_OVERLAP * (union_hz + scale.edge_error_hz)
    return is_key_click or coincide


def overhang_hz(track: Track, neighbour: Track, scale: CaptureScale) -> tuple[float, float] | None:
    """The range to cut from a track that has taken in a narrower neighbour, from boxes in which the two blended."""
    if not (neighbour.number and neighbour.sustained and 1 < track.width_hz / neighbour.width_hz < MAX_BLENDED):
        return None
    own, other = track.extent, neighbour.extent
    tolerance_hz = 2 * scale.edge_error_hz
    remainder_hz = neighbour.width_hz / 2  # at least this much of the track must be left
    if own.low_hz + remainder_hz < other.low_hz and other.center_hz < own.high_hz < other.high_hz + tolerance_hz:
        return other.low_hz, np.inf
    if other.high_hz < own.high_hz - remainder_hz and other.low_hz - tolerance_hz < own.low_hz < other.center_hz:
        return -np.inf, other.high_hz
    return None


def may_be_peaks_of_one(a: Track, b: Track) -> bool:
    """Whether two tracks that are keyed together are also close enough, and on for about as long."""
    weaker, stronger = sorted((a, b), key=lambda track: track.extent.power_hz)
    if weaker.on_time_s > _ON_TIME_RATIO * stronger.on_time_s + _ON_TIME_MARGIN_S:
        return False  # the weaker is an emitter of its own, whose envelope picks up the other's splatter
    gap_hz = max(a.extent.low_hz, b.extent.low_hz) - min(a.extent.high_hz, b.extent.high_hz)
    return gap_hz < max(_MAX_GAP_WIDTHS * (a.width_hz + b.width_hz), _MAX_GAP_HZ)


def correlated_pairs(tracks: Sequence[Track], capture: Capture) -> list[tuple[Track, Track]]:
    """Pairs whose power rises and falls in the same frames, closest in frequency first. One of each is a new track."""
    is_new = np.array([track.is_new for track in tracks])
    if len(tracks) < 2 or not is_new.any() or capture.power[..., 0].size <= 3 * _LAG_FRAMES:
        return []
    edges = capture.bins_hz.searchsorted([track.extent[:2] for track in tracks])  # (tracks, 2) bins
    envelopes = np.array([capture.power[..., first:stop].sum(axis=2, dtype=float).ravel() for first, stop in edges])
    changes = envelopes[:, _LAG_FRAMES:] - envelopes[:, :-_LAG_FRAMES]  # (tracks, frames)
    frames = changes.shape[1]
    rms = np.sqrt((changes**2).mean(axis=1))
    # The depth is max |d| / (ΣP² / ΣP). That power-weighted mean is not lowered by the silence around a burst.
    is_keyed = np.abs(changes).max(axis=1) * envelopes.sum(axis=1) > _MIN_KEYING_DEPTH * (envelopes**2).sum(axis=1)
    changes *= np.where(is_keyed, 1 / np.maximum(rms, 1e-300), 0.0)[:, None]
    correlation = changes[is_new] @ changes.T / frames  # (new tracks, tracks)

    # For independent envelopes, Fisher's z = atanh(r) has a variance of 1 / n. Frames overlap, so n = frames / 2.
    threshold = max(_MIN_CORRELATION, np.tanh(_MIN_SIGMAS / np.sqrt(frames / 2)))
    rows, others = np.nonzero(correlation > threshold)
    ones = np.flatnonzero(is_new)[rows]
    # Tracks that share half of their bins correlate for that reason alone.
    gap_bins = np.maximum(edges[ones, 0], edges[others, 0]) - np.minimum(edges[ones, 1], edges[others, 1])
    width_bins = edges[:, 1] - edges[:, 0]
    apart = -gap_bins < np.minimum(width_bins[ones], width_bins[others]) / 2
    return [(tracks[ones[k]], tracks[others[k]]) for k in gap_bins.argsort(kind="stable") if apart[k]]


def simultaneous_pairs(tracks: Sequence[Track], within_s: float) -> list[tuple[Track, Track]]:
    """Neighbours that appeared together, have transmitted equally often, and last started and stopped together.

    Each of `tracks` must have just finished a transmission.
    """
    pairs = []
    for a, b in pairwise(sorted(tracks, key=lambda track: track.extent.low_hz)):
        one, other = a.finished[-1], b.finished[-1]
        apart_s = max(abs(one.on_s - other.on_s), abs(one.off_s - other.off_s), abs(a.first_s - b.first_s))
        if one.end_seen and other.end_seen and apart_s <= within_s and a.transmissions == b.transmissions:
            pairs.append((a, b))
    return pairs
