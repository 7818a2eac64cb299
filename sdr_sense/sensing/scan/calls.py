"""Where and when a scan would like to listen, for each emitter. The policy decides which calls to answer."""

import math
from collections.abc import Mapping

from sdr_sense.policies.appointments import Call, Purpose
from sdr_sense.sensing.scan.track import Track

_LONGEST_BURST_S = 0.5  # a longer transmission is timed well enough by the search
_LONGEST_WAIT_S = 40.0  # of listening for an emitter's next burst
_SHORT_PERIOD_S = 1.0  # its bursts are many, and must not crowd out the rarer ones


def call_for(track: Track, now_s: float, round_s: float, other_hz: Mapping[float, float]) -> Call | None:
    """`round_s` is the time of a sweep, and `other_hz` each tuning's other offset."""
    rhythm, current, center_hz = track.rhythm, track.current, track.heard_hz
    if not (track.strong or track.number):  # most likely a false alarm
        return None
    if current and current.onset and not current.quiet_looks and now_s < current.off_s + _LONGEST_BURST_S / 10:
        limit_s = current.on_s + _LONGEST_BURST_S
        if now_s < limit_s and not current.ended:
            matters = rhythm.is_learning or bool(rhythm.period_s and not rhythm.is_measured)
            return Call(Purpose.MEASURE if matters else Purpose.FOLLOW, 0, center_hz, 0.0, min(limit_s, now_s + 0.02))
    if window_s := rhythm.due(now_s, track.last_s):
        is_rare = rhythm.period_s and rhythm.period_s >= _SHORT_PERIOD_S
        return Call(Purpose.BURST if is_rare else Purpose.TRIAL, window_s[1], center_hz, *window_s)
    if not track.number and track.on and other_hz[center_hz] not in track.tunings_hz:
        return Call(Purpose.CHECK, track.last_s, other_hz[center_hz], 0.0, track.last_s + round_s / 2)
    # The shorter its bursts, the less likely the search is to catch another by itself.
    caught_by_search = rhythm.length_s / round_s
    if not track.on and rhythm.is_learning and track.waited_s < _LONGEST_WAIT_S and caught_by_search < 0.5:
        return Call(
            Purpose.WAIT, caught_by_search * (1 + track.waited_s) * (1 + rhythm.tries), center_hz, 0.0, math.inf
        )
    return None
