"""Where and when a scan would like to listen, for each emitter. The policy decides which calls to answer."""

import math
from bisect import bisect
from collections.abc import Sequence

from sdr_sense.policies.appointments import Call, Purpose
from sdr_sense.sensing.scan.track import Track

_LONGEST_BURST_S = 0.5  # a longer transmission is timed well enough by the search
_JUST_HEARD_S = 0.05
_LONGEST_WAIT_S = 40.0  # of listening for an emitter's next burst
_EDGE_SHARE, _TRIES_BEYOND = 0.01, 20  # of a view and of a width; and transmissions
_SHORT_PERIOD_S = 1.0  # its bursts are many, and must not crowd out the rarer ones


class Tunings:
    """Those of a scan's radios. `offsets_hz` has the centres of each group."""

    def __init__(self, offsets_hz: Sequence[Sequence[float]], span_hz: float) -> None:
        self.other_hz = {hz: centers_hz[k - 1] for centers_hz in offsets_hz for k, hz in enumerate(centers_hz)}
        self._centers_hz, self._span_hz = sorted(self.other_hz), span_hz

    def beyond_hz(self, track: Track) -> float | None:
        """If it runs off the edge of all that has been seen of it: the tuning that shows the most past that edge."""
        margin_hz, (low_hz, high_hz, *_) = _EDGE_SHARE * self._span_hz, track.extent
        reach_hz = self._span_hz / 2 - margin_hz
        choices_hz = []
        if high_hz > track.view_hz[1] - margin_hz - _EDGE_SHARE * track.width_hz:
            choices_hz += self._centers_hz[: bisect(self._centers_hz, high_hz + reach_hz)][-1:]
        if low_hz < track.view_hz[0] + margin_hz + _EDGE_SHARE * track.width_hz:
            choices_hz += self._centers_hz[bisect(self._centers_hz, low_hz - reach_hz) :][:1]
        return next((hz for hz in choices_hz if hz not in track.heard_at_hz), None)


def call_for(track: Track, now_s: float, round_s: float, tunings: Tunings) -> Call | None:
    """`round_s` is the time of a sweep."""
    if not (track.strong or track.number):  # most likely a false alarm
        return None
    rhythm, current, center_hz = track.rhythm, track.current, track.heard_hz
    beyond_hz = tunings.beyond_hz(track) if track.transmissions <= _TRIES_BEYOND else None
    if beyond_hz and track.on and now_s < track.last_s + _JUST_HEARD_S:
        return Call(Purpose.CHECK, 0, beyond_hz, 0.0, track.last_s + _JUST_HEARD_S)
    if current and current.onset and not current.quiet_looks and now_s < current.off_s + _JUST_HEARD_S:
        limit_s = current.on_s + _LONGEST_BURST_S
        if now_s < limit_s and not current.ended:
            matters = rhythm.is_learning or bool(rhythm.period_s and not rhythm.is_measured)
            return Call(
                Purpose.MEASURE if matters else Purpose.FOLLOW, 0, center_hz, 0.0, min(limit_s, now_s + _JUST_HEARD_S)
            )
    if window_s := rhythm.due(now_s, track.last_s):
        is_rare = rhythm.period_s and rhythm.period_s >= _SHORT_PERIOD_S
        return Call(Purpose.BURST if is_rare else Purpose.TRIAL, window_s[1], beyond_hz or center_hz, *window_s)
    if not track.number and track.on and tunings.other_hz[center_hz] not in track.tunings_hz:
        return Call(
            Purpose.CHECK, track.last_s, tunings.other_hz[center_hz], 0.0, track.last_s + round_s / 2 + _JUST_HEARD_S
        )
    # The shorter its bursts, the less likely the search is to catch another by itself.
    caught_by_search = rhythm.length_s / round_s
    if not track.on and rhythm.is_learning and track.waited_s < _LONGEST_WAIT_S and caught_by_search < 0.5:
        return Call(
            Purpose.WAIT, caught_by_search * (1 + track.waited_s) * (1 + rhythm.tries), center_hz, 0.0, math.inf
        )
    return None
