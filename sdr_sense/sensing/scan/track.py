"""One emitter as it is followed: its spectrum, its transmissions, and the evidence that it is on the air at all."""

import copy
import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from sdr_sense.sensing.scan.profile import Extent, Profile
from sdr_sense.sensing.scan.rhythm import Catch, Rhythm, frame_period_s

_HANG_S = 0.015  # a shorter pause is the keying of one transmission
_WEAK_QUIET_LOOKS = 3  # in a row, end a transmission so weak that a look may miss it
_WEAK_LOOKS = 4  # in which a weak signal must be heard
_FAINT = 2.0  # under this excess over the noise, only parts of a signal stand out in one look
_YOUNG_SPANS = 12  # of looks in which it was heard
_PARTED_SHARE = 0.15  # of the looks, in which one peak may be on alone before they count as two emitters
_STEADY_DUTY = 0.9
_STARTS = 32


class Span(NamedTuple):
    """Looks in a row at one tuning."""

    start_s: float
    end_s: float
    looks: int
    center_hz: float
    look_s: float
    resolution_s: float  # of the times within a look


@dataclass(eq=False)
class Transmission:
    track: "Track"
    on_s: float
    off_s: float
    began: bool  # its start was seen
    onset: bool  # an earlier look had found it off
    ended: bool = False
    strong: bool = False
    excess: float = 0.0  # over the noise, summed over its looks
    looks: float = 0.0
    quiet_looks: int = 0  # since it was last heard
    taped: bool = False  # it has had its turn for a clip
    clip: str | None = None  # the file's name


class Track:
    def __init__(self, profile: Profile, extent: Extent, looked_s: float | None) -> None:
        """`looked_s` is the end of the latest look at its frequency, if there was one."""
        self.number: int | None = None  # once it is listed
        self.profile, self.extent, self.view_hz = profile, extent, (-math.inf, math.inf)
        self.fitted_looks = 0.0  # of the profile, when the extent was last worked out
        self.rhythm = Rhythm()
        self.current: Transmission | None = None
        self.finished: deque[Transmission] = deque()  # and not yet reported
        self.transmissions = self.clips = 0
        self.first_s, self.last_s = math.inf, -math.inf
        self.on = self.strong = False
        self.solid = False  # it has been heard for a whole look, so it is not a splinter of some burst's edge
        self.keyed_parts = False  # it has several peaks, which come and go together
        self.parted_looks = 0  # in which one of those was on alone
        self.parted = False  # it has been split from a neighbour
        self.heard_hz = math.nan  # the tuning that heard it last
        self.tunings_hz: set[float] = set()  # that have had a clear view of it
        self.waited_s = 0.0  # listened for it since it was last heard
        self.quiet_looks = 0  # likewise
        self.heard_at_hz: set[float] = set()
        self._stops = False  # it has been strong, and later off, at one tuning
        self._heard_looks = self._heard_spans = 0
        self.on_s = 0.0  # in all
        self._looked_s = -math.inf if looked_s is None else looked_s
        self._starts_s: deque[float] = deque(maxlen=_STARTS)

    @property
    def width_hz(self) -> float:
        return self.extent.high_hz - self.extent.low_hz

    @property
    def dial_hz(self) -> float:
        """Its centre, without the digits that its width makes meaningless."""
        return float(round(self.extent.center_hz, -math.floor(math.log10(max(self.width_hz / 15, 1)))))

    @property
    def excess(self) -> float:
        """Its mean density over the noise's."""
        return self.extent.power_hz / self.width_hz

    @property
    def is_faint(self) -> bool:
        return self.excess < _FAINT

    @property
    def is_steady(self) -> bool:
        return self.duty > _STEADY_DUTY

    @property
    def is_young(self) -> bool:
        return self._heard_spans <= _YOUNG_SPANS and self.transmissions <= 2

    @property
    def period_s(self) -> float | None:
        return self.rhythm.period_s or frame_period_s(self._starts_s)

    @property
    def duty(self) -> float:
        # A radio that keeps appointments looks when it is on, so its looks would overstate that.
        if self.rhythm.period_s and self.rhythm.is_measured:
            return min(self.rhythm.length_s / self.rhythm.period_s, 1.0)
        return min(self.on_s / max(self._looked_s, 1e-9), 1.0)

    def is_proved(self, retunes: bool) -> bool:
        """A spur or an image moves when the tuning does, and never stops. A false alarm is weak, and does not recur."""
        heard = self.strong or self._heard_looks >= _WEAK_LOOKS
        if retunes:
            return heard and (len(self.heard_at_hz) > 1 or self._stops)
        # With one tuning, a slight rise over most of the capture may be the receiver's own passband.
        return heard and (self.excess > 1 or 2 * self.width_hz < self.view_hz[1] - self.view_hz[0])

    def hear(self, span: Span, on_s: float, off_s: float, excess: float, share: float, strong: bool) -> None:
        """It was on in these looks, from `on_s` to `off_s`. `excess` and `share` are sums over them."""
        continued, late = self._continues(span), on_s > span.start_s + span.resolution_s
        if self.current and (
            on_s - self.current.off_s > _HANG_S and ((continued and not self.on) or self._is_over(on_s))
        ):
            self.end()
        # What a look finds on arrival stands for the time that the radio was away, unless it came by appointment.
        by_appointment = self.rhythm.period_s and not self.current
        self.on_s += off_s - on_s + (0 if late or by_appointment else max(span.start_s - max(self._looked_s, 0), 0))
        if not self.current:
            onset = self._looked_s > -math.inf
            self.current = Transmission(self, on_s, off_s, began=late or continued, onset=onset or late)
            self.transmissions += 1
            if self.current.began:
                self._starts_s.append(on_s)
        current = self.current
        current.off_s, current.ended, current.quiet_looks = max(off_s, current.off_s), False, 0
        current.excess, current.looks, current.strong = (
            current.excess + excess,
            current.looks + share,
            current.strong or strong,
        )
        self.first_s, self.last_s = min(self.first_s, on_s), max(self.last_s, off_s)
        self.on, self.strong, self.heard_hz = True, self.strong or strong, span.center_hz
        self.waited_s, self.quiet_looks = 0.0, 0
        self._heard_looks, self._heard_spans = self._heard_looks + span.looks, self._heard_spans + 1
        self.heard_at_hz.add(span.center_hz)
        self._looked(span)
        current.ended = off_s < span.end_s - span.resolution_s
        self._stops |= current.ended and current.strong and self.solid  # the radio may leave before a quiet look

    def miss(self, span: Span) -> None:
        """It was off in these looks."""
        continued = self._continues(span)
        if current := self.current:
            current.ended |= continued and self.on
            current.quiet_looks += span.looks
            if span.end_s - current.off_s >= _HANG_S and (current.strong or current.quiet_looks >= _WEAK_QUIET_LOOKS):
                self.end(span.resolution_s)
        if self.transmissions:
            self.rhythm.quiet(span.start_s, span.end_s, continued and not self.on)
        self._stops |= self.strong and span.center_hz in self.heard_at_hz
        self.on = False
        self.waited_s += span.end_s - span.start_s
        self.quiet_looks += span.looks
        self._looked(span)

    def end(self, resolution_s: float | None = None) -> None:
        if current := self.current:
            catch = Catch(current.on_s, current.off_s, current.began, current.ended)
            self.rhythm.caught(catch, self._resolution_s if resolution_s is None else resolution_s)
            self.finished.append(current)
            self.current = None

    def _continues(self, span: Span) -> bool:
        return span.start_s < self._looked_s + span.look_s / 2

    def _is_over(self, now_s: float) -> bool:
        """A burst that the radio left is not the one that it finds a period later."""
        assert self.current
        period_s = self.rhythm.period_s
        return bool(period_s and now_s > self.current.on_s + (period_s + self.rhythm.length_s) / 2)

    def _looked(self, span: Span) -> None:
        self._looked_s, self._resolution_s = max(self._looked_s, span.end_s), span.resolution_s
        self.tunings_hz.add(span.center_hz)

    def refit(self) -> None:
        self.extent, self.view_hz, self.fitted_looks = self.profile.extent(), self.profile.view_hz, self.profile.looks

    def absorb(self, other: "Track") -> None:
        """It has proved to be the same emitter. Where both were heard at once, this track's record is kept."""
        together = min(self.last_s, other.last_s) > max(self.first_s, other.first_s)
        self.profile.absorb(other.profile, together)
        self.number = min(filter(None, [self.number, other.number]), default=None)
        own = [*self.finished, *filter(None, [self.current])]
        apart = [t for t in other.finished if not any(o.on_s <= t.off_s and t.on_s <= o.off_s for o in own)]
        self.finished = deque(sorted([*self.finished, *apart], key=lambda transmission: transmission.on_s))
        if self.current and other.current:
            self.current.on_s = min(self.current.on_s, other.current.on_s)
        elif other.current and other.last_s > self.last_s:
            apart.append(other.current)
            self.current, self.on, self.heard_hz = other.current, other.on, other.heard_hz
        for transmission in apart:
            transmission.track = self
        self.transmissions = max(self.transmissions + len(apart), other.transmissions * (other.first_s < self.first_s))
        self.first_s, self.last_s = min(self.first_s, other.first_s), max(self.last_s, other.last_s)
        self.strong, self.solid = self.strong or other.strong, self.solid or other.solid
        self.on_s, self._heard_looks = max(self.on_s, other.on_s), self._heard_looks + other._heard_looks
        self._stops |= other._stops
        self.heard_at_hz |= other.heard_at_hz
        self.refit()

    def split(self) -> "Track | None":
        """Its upper part, if it has proved to be two emitters. Both keep the record so far."""
        looks = self.profile.looks
        # Peaks that come and go together are one emitter's. Of steady ones, only the spectrum can tell.
        least_parted = _PARTED_SHARE * looks + _YOUNG_SPANS if self.keyed_parts else _WEAK_QUIET_LOOKS
        is_one = (self.keyed_parts or not self.is_steady) and self.parted_looks < least_parted
        if is_one or self.is_faint:
            return None
        profile = self.profile.split(self.width_hz)
        self.refit()
        if profile is None:
            return None
        upper = copy.deepcopy(self, {id(self.profile): profile, id(self.finished): deque()})
        upper.number = None
        for track in (self, upper):
            track.rhythm, track.keyed_parts, track.parted = Rhythm(), False, True
            track.refit()
        return upper
