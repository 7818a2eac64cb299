"""A track: all that is known of one emitter, with the rules that confirm it and that delimit its transmissions.

A track is tentative until `is_confirmed`; then the tracker gives it a number, and it is listed. A transmission lasts
from a detection until the emitter has been seen to be off for 15 ms.

    duty cycle = burst length / period, if both are known; otherwise time on / time of the latest look

Times are seconds from the start of the scan, and excess = PSD / noise PSD - 1.
"""

import copy
import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from sdr_sense.sensing.scan.mean_spectrum import Extent, MeanSpectrum
from sdr_sense.sensing.scan.period import Burst, PeriodEstimator, frame_period_s

_HANG_S = 0.015  # a shorter pause is keying within one transmission
_WEAK_END_LOOKS = 3  # one look may miss a weak signal, so it takes this many in a row to end its transmission
_WEAK_CONFIRM_LOOKS = 4  # a weak signal must be detected in this many looks
_FAINT_EXCESS = 2.0  # below this, only parts of a signal stand out in one look
_NEW_RUNS, _NEW_TRANSMISSIONS = 12, 2  # a track is new up to this many runs with a detection, and transmissions
_SPLIT_LOOKS = 3  # a bursty track may be split once a part of it has been on alone in this many looks;
_MULTI_PEAK_SPLIT_LOOKS = 12  # one whose peaks were keyed together needs this many,
_MULTI_PEAK_SPLIT_SHARE = 0.15  # plus this share of all its looks
_STEADY_DUTY = 0.9
_KEPT_STARTS = 32  # for the frame period


class LookRun(NamedTuple):
    """Consecutive looks at one tuning."""

    start_s: float
    end_s: float
    looks: int
    center_hz: float
    look_s: float
    resolution_s: float  # of times within a look


class Detection(NamedTuple):
    """What a run of looks held of one emitter."""

    on_s: float
    off_s: float
    excess: float  # summed over the looks
    on_looks: float  # the share of each look in which it was on, summed
    strong: bool  # too far above the noise to be a false alarm


@dataclass(eq=False)
class Transmission:
    track: "Track"
    on_s: float
    off_s: float
    start_seen: bool
    was_off_before: bool  # otherwise it may have been on since before the scan
    end_seen: bool = False
    strong: bool = False
    excess: float = 0.0  # summed over its looks
    on_looks: float = 0.0
    quiet_looks: int = 0  # since it was last detected
    clip_considered: bool = False
    clip: str | None = None  # the file's name


class Track:
    def __init__(self, spectrum: MeanSpectrum, extent: Extent, last_look_s: float | None) -> None:
        """`last_look_s` is the end of the latest earlier look at its frequency, if there was one."""
        self.number: int | None = None  # once it is listed

        # Frequency
        self.spectrum, self.extent = spectrum, extent
        self.view_hz = -math.inf, math.inf  # the range in view when the extent was last fitted
        self.fitted_looks = 0.0  # the spectrum's looks at that time
        self.multi_peak = False  # it was merged from peaks that are keyed together
        self.partial_looks = 0  # looks in which less than half of its width was on
        self.was_split = False  # from a neighbour

        # Time
        self.on = False
        self.current: Transmission | None = None
        self.finished: deque[Transmission] = deque()  # not yet reported
        self.transmissions = self.clips = 0
        self.first_s, self.last_s = math.inf, -math.inf
        self.on_time_s = 0.0
        self.waited_s = 0.0  # spent listening since it was last detected
        self.quiet_looks = 0  # since it was last detected
        self.timing = PeriodEstimator()
        self._last_look_s = -math.inf if last_look_s is None else last_look_s
        self._starts_s: deque[float] = deque(maxlen=_KEPT_STARTS)

        # Evidence that it is a real signal
        self.strong = False
        self.sustained = False  # it has been on for most of a look, so it is not the key click of another burst
        self.last_tuning_hz = math.nan  # of its latest detection
        self.heard_tunings_hz: set[float] = set()  # at which it was detected
        self.looked_tunings_hz: set[float] = set()  # at which it was found on or off
        self._seen_to_stop = False  # it was strong, and later off at the same tuning
        self._detected_looks = self._detected_runs = 0

    @property
    def width_hz(self) -> float:
        return self.extent.high_hz - self.extent.low_hz

    @property
    def dial_hz(self) -> float:
        """Its centre, rounded to the largest power of ten within 1/15 of its width."""
        exponent = math.floor(math.log10(max(self.width_hz / 15, 1)))
        return float(round(self.extent.center_hz, -exponent))

    @property
    def excess(self) -> float:
        """The mean over its width, while it is on."""
        return self.extent.power_hz / self.width_hz

    @property
    def is_faint(self) -> bool:
        return self.excess < _FAINT_EXCESS

    @property
    def is_steady(self) -> bool:
        return self.duty > _STEADY_DUTY

    @property
    def is_new(self) -> bool:
        return self._detected_runs <= _NEW_RUNS and self.transmissions <= _NEW_TRANSMISSIONS

    @property
    def period_s(self) -> float | None:
        return self.timing.period_s or frame_period_s(self._starts_s)

    @property
    def duty(self) -> float:
        # A periodic emitter is revisited just when it is on, so the looks would overstate its duty cycle.
        if self.timing.period_s and self.timing.knows_length:
            return min(self.timing.length_s / self.timing.period_s, 1.0)
        return min(self.on_time_s / max(self._last_look_s, 1e-9), 1.0)

    def is_confirmed(self, retunes: bool) -> bool:
        """Whether it is a signal on the air. `retunes` says that the source can show it from two tunings."""
        if not self.strong and self._detected_looks < _WEAK_CONFIRM_LOOKS:  # a false alarm is weak, and does not recur
            return False
        if retunes:  # a spur or an image moves with the tuning, and never stops
            return len(self.heard_tunings_hz) > 1 or self._seen_to_stop
        # With one tuning, a slight rise over most of the capture may be the receiver's own passband.
        return self.excess > 1 or 2 * self.width_hz < self.view_hz[1] - self.view_hz[0]

    def add_detection(self, run: LookRun, detection: Detection) -> None:
        """The emitter was on in these looks."""
        on_s, off_s = detection.on_s, detection.off_s
        contiguous = self._is_contiguous(run)
        began_in_run = on_s > run.start_s + run.resolution_s
        if self.current and on_s - self.current.off_s > _HANG_S:
            pause_seen = contiguous and not self.on
            if pause_seen or self._is_next_burst(self.current, on_s):
                self.end_transmission()

        # If it is on at arrival, it counts as on while the radio was away, unless the visit was timed to its burst.
        timed_visit = self.timing.period_s and not self.current
        away_s = 0 if began_in_run or timed_visit else max(run.start_s - max(self._last_look_s, 0), 0)
        self.on_time_s += off_s - on_s + away_s

        if not self.current:
            was_off_before = began_in_run or self._last_look_s > -math.inf
            self.current = Transmission(self, on_s, off_s, began_in_run or contiguous, was_off_before)
            self.transmissions += 1
            if self.current.start_seen:
                self._starts_s.append(on_s)
        current = self.current
        current.off_s = max(off_s, current.off_s)
        current.end_seen = off_s < run.end_s - run.resolution_s
        current.excess += detection.excess
        current.on_looks += detection.on_looks
        current.strong |= detection.strong
        current.quiet_looks = 0

        self.on = True
        self.first_s, self.last_s = min(self.first_s, on_s), max(self.last_s, off_s)
        self.waited_s, self.quiet_looks = 0.0, 0
        self.strong |= detection.strong
        self.last_tuning_hz = run.center_hz
        self.heard_tunings_hz.add(run.center_hz)
        self._detected_looks += run.looks
        self._detected_runs += 1
        # An end within the run counts as a stop, since the radio may leave before it has had a quiet look.
        self._seen_to_stop |= current.end_seen and current.strong and self.sustained
        self._note_look(run)

    def add_miss(self, run: LookRun) -> None:
        """The emitter was off in these looks."""
        contiguous = self._is_contiguous(run)
        if current := self.current:
            current.end_seen |= contiguous and self.on
            current.quiet_looks += run.looks
            surely_off = current.strong or current.quiet_looks >= _WEAK_END_LOOKS
            if surely_off and run.end_s - current.off_s >= _HANG_S:
                self.end_transmission(run.resolution_s)
        if self.transmissions:
            self.timing.add_silence(run.start_s, run.end_s, extends_last=contiguous and not self.on)
        self._seen_to_stop |= self.strong and run.center_hz in self.heard_tunings_hz
        self.on = False
        self.waited_s += run.end_s - run.start_s
        self.quiet_looks += run.looks
        self._note_look(run)

    def end_transmission(self, resolution_s: float | None = None) -> None:
        if current := self.current:
            packet = Burst(current.on_s, current.off_s, current.start_seen, current.end_seen)
            self.timing.add_packet(packet, self._resolution_s if resolution_s is None else resolution_s)
            self.finished.append(current)
            self.current = None

    def _is_contiguous(self, run: LookRun) -> bool:
        """Whether this run follows the previous look with no gap."""
        return run.start_s < self._last_look_s + run.look_s / 2

    def _is_next_burst(self, current: Transmission, on_s: float) -> bool:
        """Whether a detection is nearer to the next predicted burst than to the one during which the radio left."""
        period_s = self.timing.period_s
        return bool(period_s and on_s > current.on_s + (period_s + self.timing.length_s) / 2)

    def _note_look(self, run: LookRun) -> None:
        self._last_look_s = max(self._last_look_s, run.end_s)
        self._resolution_s = run.resolution_s
        self.looked_tunings_hz.add(run.center_hz)

    def refit(self) -> None:
        """Work out the extent again from the mean spectrum."""
        self.extent = self.spectrum.extent()
        self.view_hz, self.fitted_looks = self.spectrum.view_hz, self.spectrum.looks

    def merge(self, other: "Track") -> None:
        """Take in another track of the same emitter. Where both were on at once, this one's transmissions are kept."""
        concurrent = min(self.last_s, other.last_s) > max(self.first_s, other.first_s)
        self.spectrum.merge(other.spectrum, same_looks=concurrent)
        self.number = min(filter(None, [self.number, other.number]), default=None)

        own = [*self.finished, *filter(None, [self.current])]
        added = [theirs for theirs in other.finished if not any(_overlap(theirs, ours) for ours in own)]
        self.finished = deque(sorted([*self.finished, *added], key=lambda transmission: transmission.on_s))
        if self.current and other.current:
            self.current.on_s = min(self.current.on_s, other.current.on_s)
        elif other.current and other.last_s > self.last_s:
            added.append(other.current)
            self.current, self.on, self.last_tuning_hz = other.current, other.on, other.last_tuning_hz
        for transmission in added:
            transmission.track = self
        self.transmissions += len(added)
        if other.first_s < self.first_s:
            self.transmissions = max(self.transmissions, other.transmissions)

        self.first_s, self.last_s = min(self.first_s, other.first_s), max(self.last_s, other.last_s)
        self.on_time_s = max(self.on_time_s, other.on_time_s)
        self.strong |= other.strong
        self.sustained |= other.sustained
        self._detected_looks += other._detected_looks
        self._seen_to_stop |= other._seen_to_stop
        self.heard_tunings_hz |= other.heard_tunings_hz
        self.refit()

    def split(self) -> "Track | None":
        """If it has proved to be two emitters, remove and return the upper one. Both keep the counts so far."""
        if self.is_faint or not self._may_be_two():
            return None
        spectrum = self.spectrum.split(self.width_hz)
        self.refit()
        if spectrum is None:
            return None
        # The memo gives the copy the upper spectrum, and no transmissions to report a second time.
        upper = copy.deepcopy(self, {id(self.spectrum): spectrum, id(self.finished): deque()})
        upper.number = None
        for track in (self, upper):
            track.timing, track.multi_peak, track.was_split = PeriodEstimator(), False, True
            track.refit()
        return upper

    def _may_be_two(self) -> bool:
        """Peaks that always come and go together are one emitter's. For steady ones, only the spectrum can tell."""
        if self.multi_peak:
            return self.partial_looks >= _MULTI_PEAK_SPLIT_SHARE * self.spectrum.looks + _MULTI_PEAK_SPLIT_LOOKS
        return self.is_steady or self.partial_looks >= _SPLIT_LOOKS


def _overlap(a: Transmission, b: Transmission) -> bool:
    return a.on_s <= b.off_s and b.on_s <= a.off_s
