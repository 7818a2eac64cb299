"""The loop of a scan: a `Sensor` whose answer is a list of signals. After each of the sensor's steps,

1. the boxes that the receivers found go to the tracker, and their samples to the clips;
2. each track's revisit request goes to the scheduler;
3. each transmission that has ended becomes an event.

Frequencies are in Hz, and times are seconds from the start of the scan.
"""

import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from sdr_sense.bands import Band, union
from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection import Boxes, Detector, Findings
from sdr_sense.detection.statistics import to_db
from sdr_sense.errors import InputError
from sdr_sense.files import user_path
from sdr_sense.policies.appointments import RevisitRequest
from sdr_sense.radios import Radio, open_radio
from sdr_sense.sensing.receiver import Receiver
from sdr_sense.sensing.records import Event, Step
from sdr_sense.sensing.scan import channels, coverage
from sdr_sense.sensing.scan.clips import DEFAULT_CAP_BYTES, DEFAULT_CLIP_S, Clips
from sdr_sense.sensing.scan.mean_spectrum import Extent
from sdr_sense.sensing.scan.records import Range, ScanStatus, Signal
from sdr_sense.sensing.scan.revisits import ScanTunings, revisit_request
from sdr_sense.sensing.scan.track import Track, Transmission
from sdr_sense.sensing.scan.tracker import Tracker, take_finished
from sdr_sense.sensing.sensor import Sensor
from sdr_sense.sensing.status import Advice
from sdr_sense.units import format_hz, format_range, format_seconds

log = logging.getLogger(__name__)

_NARROWEST_HZ = 10e3  # the closest signals to be resolved, which sets the FFT size
_KEPT_EVENTS = ("radio_lost", "radio_back", "transmission")  # the sensor's other events are about bands
_NOT_COVERED = (None, "dead_tuning", "no_floor")  # the causes of a band that has had no usable look


class ScanReceiver(Receiver):
    """Finds boxes in place of verdicts, and keeps them for the scanner."""

    may_sweep = False

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.found: list[Boxes] = []

    @property
    def narrowest_hz(self) -> float:
        return max(_NARROWEST_HZ, float(self.radio.settings.get("bin_hz", 0)))

    def _detect(self, detector: Detector, capture: Capture, tuning: Tuning) -> Findings:
        half_hz = self.radio.span_hz / 2
        boxes, findings = detector.find_boxes(capture, tuning, (tuning.center_hz - half_hz, tuning.center_hz + half_hz))
        if boxes:
            self.found.append(boxes)
        return findings


class Scanner(Sensor):
    """Lists the signals in `ranges`, or in all that the source covers. `options` are a `Sensor`'s.

    Its steps carry a `transmission` event as each ends, and its status has the `signals`.
    """

    receiver_type: type[Receiver] = ScanReceiver
    raises_alarms = False

    def __init__(
        self,
        radios: Sequence[Radio | str],
        ranges: str | Iterable[str | Range] = (),
        *,
        exclude: str | Iterable[str | Range] = (),
        plan: Sequence[Band] = (),
        clips: str | os.PathLike[str] | None = None,
        clip_length_s: float = DEFAULT_CLIP_S,
        clip_cap_bytes: float = DEFAULT_CAP_BYTES,
        **options: Any,
    ) -> None:
        if isinstance(radios, Radio | str) or not radios:
            raise InputError("give a list of one or more radios, as in scan(['sim'], ['902M:928M'])")
        asked = coverage.as_ranges(ranges) + [(band.low_hz, band.high_hz) for band in plan]
        self._excluded = coverage.as_ranges(exclude)
        self.clips = None if clips is None else Clips(user_path(clips), clip_length_s, clip_cap_bytes)
        with ExitStack() as on_failure:
            seed = options.get("seed")
            opened = [on_failure.enter_context(open_radio(r, seed=seed)) if isinstance(r, str) else r for r in radios]
            if self.clips and "bin_hz" in opened[0].settings:
                raise InputError(f"--clips needs samples, and {opened[0].name} holds only levels; leave it out")
            self.ranges_hz = coverage.scanned_ranges(opened, asked, self._excluded)
            options["policy"] = options.get("policy") or "appointments"
            super().__init__(opened, coverage.tuning_bands(opened, self.ranges_hz), goal="busy", **options)
            on_failure.pop_all()
        if not plan and asked and union(asked) != coverage.scanned_ranges(opened, asked, ()):
            reached = ", ".join(format_range(*range_hz) for range_hz in self.ranges_hz[:6])
            log.info("Part of the range is out of reach, so only %s is scanned.", reached)
        self._review_s = math.inf  # a scan has no advice to review
        self.is_known: Callable[[float, float], bool] | None = None  # by centre and width; a history sets it
        self._edges_hz = np.ravel(self.ranges_hz)
        self._own_channels = channels.ChannelMatcher([(band.name, band) for band in plan], strict=False)
        self._channel = lru_cache(1 << 14)(self._match_channel)
        self._tracker = Tracker(self.radios[0].tunable, self._is_wanted)
        self._receivers = [r for r in self._fleet.receivers if isinstance(r, ScanReceiver)]
        offsets = [[visit[0].center_hz for visit in group.visits] for r in self._receivers for group in r.groups]
        self._tunings = ScanTunings(offsets, min(radio.span_hz for radio in self.radios))
        self._revisits: dict[Track, RevisitRequest] = {}
        self._scheduler.revisits = ()
        self._clips_open = False

    def __exit__(self, *_: object) -> None:
        if self.clips and self._clips_open:
            self.clips.close()
        super().__exit__()

    def start(self) -> None:
        if self.clips and not self._clips_open:
            self.clips.open(self.live)
            self._clips_open = True
        super().start()

    def steps(self) -> Iterator[Step]:
        for step in super().steps():
            events = [event for event in step.events if event.event in _KEPT_EVENTS]
            in_view = self._update_tracks()
            if self.radios[0].tunable:
                self._update_revisits(in_view)
            yield step._replace(events=events + self._events(in_view))

    def conclude(self) -> Step:
        """End the transmissions that are still on."""
        self._update_tracks()
        tracks = self._tracker.finish()
        if self.clips and self._clips_open:
            self.clips.finish()
        return Step([], [], self._events(tracks))

    def _update_tracks(self) -> list[Track]:
        """Give the tracker the boxes that the receivers have found. Returns the tracks that were in view."""
        in_view: dict[Track, None] = {}  # an ordered set
        for receiver in self._receivers:
            while receiver.found:
                boxes = receiver.found.pop(0)
                t_s = boxes.capture.t_s - receiver.origin_s
                tracks = self._tracker.add(boxes, t_s)
                in_view |= dict.fromkeys(tracks)
                while self._tracker.dropped:
                    dropped = self._tracker.dropped.pop()
                    in_view.pop(dropped, None)
                    self._revisits.pop(dropped, None)
                    if self.clips:
                        self.clips.forget(dropped)
                if self.clips:
                    wanted = [track for track in tracks if self._may_be_listed(track)]
                    self.clips.add(receiver.name, boxes.capture, t_s, wanted, self.epoch_s)
        return list(in_view)

    def _update_revisits(self, in_view: list[Track]) -> None:
        """Renew the requests of the tracks that were just in view, and those that have expired."""
        now_s, receiver = self.now_s, self._receivers[0]
        sweep_s = len(receiver.groups) * receiver.hop_s / len(self._receivers)
        expired = [track for track, request in self._revisits.items() if request.end_s <= now_s]
        for track in in_view + expired:
            request = revisit_request(track, now_s, sweep_s, self._tunings) if self._may_be_listed(track) else None
            if request and request.end_s > now_s:
                self._revisits[track] = request
            else:
                self._revisits.pop(track, None)
        for_clips = self.clips.revisit_requests() if self.clips else []
        self._scheduler.revisits = [*self._revisits.values(), *for_clips]

    def _may_be_listed(self, track: Track) -> bool:
        return bool(track.number) or self._is_wanted(track.extent)

    def _is_wanted(self, extent: Extent) -> bool:
        """Whether some of it lies in a scanned range, and its centre in no excluded one."""
        edges_below_low, edges_below_high = self._edges_hz.searchsorted(extent[:2])
        starts_in_range = edges_below_low % 2 == 1
        crosses_an_edge = edges_below_high > edges_below_low
        if not (starts_in_range or crosses_an_edge):
            return False
        return not any(low_hz <= extent.center_hz <= high_hz for low_hz, high_hz in self._excluded)

    def _events(self, tracks: list[Track]) -> list[Event]:
        return [self._transmission(each) for each in sorted(take_finished(tracks), key=lambda each: each.off_s)]

    def _transmission(self, transmission: Transmission) -> Event:
        track, duration_s = transmission.track, round(transmission.off_s - transmission.on_s, 6)
        return self._event(
            "transmission",
            _since_start_s(transmission.on_s),
            f"Signal {track.number} at {format_hz(track.dial_hz)} was on for {format_seconds(duration_s)}.",
            signal=track.number,
            center_hz=track.dial_hz,
            width_hz=_significant(track.width_hz, 3),
            duration_s=duration_s,
            snr_db=round(float(to_db(transmission.excess / transmission.on_looks)), 1),
            **({"clip": transmission.clip} if self.clips else {}),
        )

    def _match_channel(self, center_hz: float, width_hz: float) -> str | None:
        return self._own_channels.match(center_hz, width_hz) or channels.match_built_in(center_hz, width_hz)

    def _signal(self, track: Track) -> Signal:
        assert track.number
        center_hz, width_hz, period_s = track.dial_hz, _significant(track.width_hz, 3), track.period_s
        return Signal(
            signal=track.number,
            center_hz=center_hz,
            width_hz=width_hz,
            snr_db=round(float(to_db(track.excess)), 1),
            first_s=round(_since_start_s(track.first_s), 6),
            last_s=round(_since_start_s(track.last_s), 6),
            transmissions=track.transmissions,
            duty=_significant(track.duty, 3),
            period_s=period_s and _significant(period_s, 5),
            channel=self._channel(center_hz, width_hz),
            new=self.is_known and not self.is_known(center_hz, width_hz),
            on=track.on,
        )

    def status(self) -> ScanStatus:
        status = super().status()
        signals = sorted((self._signal(t) for t in self._tracker.tracks if t.number), key=lambda s: s.center_hz)
        covered_hz = sum(band.high_hz - band.low_hz for band in status.bands if band.cause not in _NOT_COVERED)
        advice = Advice(None, (), False, False, None, unreferenced=status.advice.unreferenced)
        return ScanStatus(
            **vars(replace(status, advice=advice)),
            signals=tuple(signals),
            ranges_hz=tuple(self.ranges_hz),
            covered=round(covered_hz / sum(band.width_hz for band in self.bands), 4),
        )


def _since_start_s(t_s: float) -> float:
    """A radio's first look may reuse the capture that measured its noise, which was made just before the start."""
    return max(t_s, 0.0)


def _significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def scan(radios: Sequence[Radio | str], ranges: str | Iterable[str | Range] = (), **options: Any) -> list[Signal]:
    """Scan to the end, and return the signals. `options` are a `Scanner`'s, such as `duration_s` and `clips`."""
    with Scanner(radios, ranges, **options) as scanner:
        if scanner.radios[0].tunable and scanner.end_s == math.inf and not options.get("slots"):
            raise InputError("this source has no end; give duration_s, or take the steps of a Scanner")
        for _ in scanner.steps():
            pass
        return list(scanner.status().signals)
