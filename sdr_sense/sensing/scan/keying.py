"""One emitter may show as several peaks: two tones of FSK, a packet's sidebands. Those are keyed together."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sdr_sense.capture import Capture
from sdr_sense.sensing.scan.track import Track

_REACH_WIDTHS, _REACH_HZ = 4.0, 100e3  # between two peaks of one emitter: in their summed widths, or at least this
_LONGER, _LONGER_S = 1.5, 0.05
_LAG_FRAMES = 3  # an edge takes two frames, since they overlap
_LEAST_DEPTH = 0.5  # of the changes in power, over its mean; a receiver's gain moves every carrier by less
_CORRELATION, _SIGMAS = 0.6, 5.0


def may_be_one(a: Track, b: Track) -> bool:
    weaker, stronger = sorted((a, b), key=lambda track: track.extent.power_hz)
    if weaker.on_s > _LONGER * stronger.on_s + _LONGER_S:  # it is there anyway, and only takes the other's splatter
        return False
    gap_hz = max(a.extent.low_hz, b.extent.low_hz) - min(a.extent.high_hz, b.extent.high_hz)
    return gap_hz < max(_REACH_WIDTHS * (a.width_hz + b.width_hz), _REACH_HZ)


def with_like_envelopes(tracks: Sequence[Track], capture: Capture) -> list[tuple[Track, Track]]:
    """Pairs whose power rises and falls in the same frames, the closest in frequency first. One of each is young."""
    young = np.array([track.is_young for track in tracks])
    if len(tracks) < 2 or not young.any() or capture.power[..., 0].size <= 3 * _LAG_FRAMES:
        return []
    edges = capture.bins_hz.searchsorted([track.extent[:2] for track in tracks])
    envelopes = np.array([capture.power[..., first:stop].sum(axis=2, dtype=float).ravel() for first, stop in edges])
    changes = envelopes[:, _LAG_FRAMES:] - envelopes[:, :-_LAG_FRAMES]
    sizes = np.sqrt((changes**2).mean(axis=1))
    # Against the mean while it is on, which a burst's long silences do not lower.
    is_keyed = np.abs(changes).max(axis=1) * envelopes.sum(axis=1) > _LEAST_DEPTH * (envelopes**2).sum(axis=1)
    changes *= (is_keyed / np.maximum(sizes, 1e-300))[:, None]
    correlation = changes[young] @ changes.T / changes.shape[1]
    # By chance, Fisher's z = atanh(r) has a variance of 1 / n. Frames overlap, so half of them count.
    least = max(_CORRELATION, np.tanh(_SIGMAS / np.sqrt(changes.shape[1] / 2)))
    ones, others = np.nonzero(correlation > least)
    ones = np.flatnonzero(young)[ones]
    # Where two overlap, they share their bins, and so their envelope.
    gaps = np.maximum(edges[ones, 0], edges[others, 0]) - np.minimum(edges[ones, 1], edges[others, 1])
    apart = -2 * gaps < np.diff(edges).ravel()[[ones, others]].min(axis=0)
    return [(tracks[ones[k]], tracks[others[k]]) for k in gaps.argsort(kind="stable") if apart[k]]


def with_like_times(tracks: Sequence[Track], within_s: float) -> list[tuple[Track, Track]]:
    """Neighbours whose every transmission has begun and ended at once. Each of `tracks` has just finished one."""
    pairs = []
    for a, b in pairwise(sorted(tracks, key=lambda track: track.extent.low_hz)):
        one, other = a.finished[-1], b.finished[-1]
        apart_s = max(abs(one.on_s - other.on_s), abs(one.off_s - other.off_s), abs(a.first_s - b.first_s))
        if one.ended and other.ended and apart_s <= within_s and a.transmissions == b.transmissions:
            pairs.append((a, b))
    return pairs
