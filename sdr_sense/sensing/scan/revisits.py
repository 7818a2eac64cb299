"""Revisit requests: when, and at which tuning, the radio should come back to a track.

A track makes at most one request, the first of these that applies. The policy `appointments` decides which to grant.

1. It is on, and runs off the edge of the view: look past that edge now.
2. A burst has just begun: stay until it ends, to time it.
3. Its period, or a candidate period, predicts a burst: be there.
4. It is not confirmed yet: look from the tuning's other offset.
5. It is too brief for the sweep to catch again: wait for its next burst.

Times are seconds from the start of the scan.
"""

import math
from bisect import bisect
from collections.abc import Sequence

from sdr_sense.policies.appointments import Purpose, RevisitRequest
from sdr_sense.sensing.scan.track import Track

_MAX_BURST_S = 0.5  # the sweep times a longer transmission well enough
_JUST_HEARD_S = 0.05  # a signal heard this recently is probably still on
_MAX_WAIT_S = 40.0  # of listening for an emitter's next burst
_EDGE_SHARE = 0.01  # a track is at the edge within this share of the span plus this share of its own width
_MAX_EDGE_TRIES = 20  # after this many transmissions, the search for its other edge is given up
_SHORT_PERIOD_S = 1.0  # more frequent bursts get a lower priority, so that they do not crowd out rare ones
_LIKELY_INTERCEPT = 0.5  # no need to wait for a burst that a sweep catches with this probability


class ScanTunings:
    """The centre frequencies of a scan. `offsets_hz` lists those of each channel group."""

    def __init__(self, offsets_hz: Sequence[Sequence[float]], span_hz: float) -> None:
        self.other_offset_hz = {hz: group_hz[k - 1] for group_hz in offsets_hz for k, hz in enumerate(group_hz)}
        self._centers_hz = sorted(self.other_offset_hz)
        self._span_hz = span_hz

    def past_edge_hz(self, track: Track) -> float | None:
        """If the track runs off the range seen so far: the new tuning that holds that edge, and most beyond it."""
        low_hz, high_hz = track.extent.low_hz, track.extent.high_hz
        margin_hz = _EDGE_SHARE * self._span_hz
        half_span_hz = self._span_hz / 2 - margin_hz
        choices_hz = []
        if high_hz > track.view_hz[1] - margin_hz - _EDGE_SHARE * track.width_hz:
            stop = bisect(self._centers_hz, high_hz + half_span_hz)
            choices_hz += self._centers_hz[:stop][-1:]
        if low_hz < track.view_hz[0] + margin_hz + _EDGE_SHARE * track.width_hz:
            first = bisect(self._centers_hz, low_hz - half_span_hz)
            choices_hz += self._centers_hz[first : first + 1]
        return next((hz for hz in choices_hz if hz not in track.heard_tunings_hz), None)


def revisit_request(track: Track, now_s: float, sweep_s: float, tunings: ScanTunings) -> RevisitRequest | None:
    """`sweep_s` is the time that one pass over all channel groups takes."""
    if not (track.strong or track.number):  # most likely a false alarm
        return None
    timing, current, center_hz = track.timing, track.current, track.last_tuning_hz

    past_edge_hz = tunings.past_edge_hz(track) if track.transmissions <= _MAX_EDGE_TRIES else None
    if past_edge_hz and track.on and now_s < track.last_s + _JUST_HEARD_S:
        return RevisitRequest(Purpose.CONFIRM, 0, past_edge_hz, 0.0, track.last_s + _JUST_HEARD_S)

    if current and current.was_off_before and not current.quiet_looks and not current.end_seen:
        give_up_s = current.on_s + _MAX_BURST_S
        if now_s < min(give_up_s, current.off_s + _JUST_HEARD_S):
            needs_timing = timing.is_acquiring or (timing.period_s and not timing.knows_length)
            purpose = Purpose.MEASURE if needs_timing else Purpose.FOLLOW
            return RevisitRequest(purpose, 0, center_hz, 0.0, min(give_up_s, now_s + _JUST_HEARD_S))

    if window_s := timing.next_window_s(now_s, track.last_s):
        start_s, end_s = window_s
        is_rare = timing.period_s and timing.period_s >= _SHORT_PERIOD_S
        return RevisitRequest(
            Purpose.BURST if is_rare else Purpose.TRIAL, end_s, past_edge_hz or center_hz, start_s, end_s
        )

    if not track.number and track.on:
        other_hz = tunings.other_offset_hz[center_hz]
        if other_hz not in track.looked_tunings_hz:
            return RevisitRequest(
                Purpose.CONFIRM, track.last_s, other_hz, 0.0, track.last_s + sweep_s / 2 + _JUST_HEARD_S
            )

    p_intercept = timing.length_s / sweep_s
    if not track.on and timing.is_acquiring and track.waited_s < _MAX_WAIT_S and p_intercept < _LIKELY_INTERCEPT:
        # Emitters that the sweep is least likely to catch go first, and then those that have had the least time.
        order = p_intercept * (1 + track.waited_s) * (1 + timing.burst_count)
        return RevisitRequest(Purpose.WAIT, order, center_hz, 0.0, math.inf)
    return None
