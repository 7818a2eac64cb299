"""The loop of a scan: boxes become tracks, tracks ask for appointments, and the list is the answer."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection import Boxes, Detector, Findings
from sdr_sense.detection.statistics import to_db
from sdr_sense.errors import InputError
from sdr_sense.files import user_path
from sdr_sense.policies.appointments import Call
from sdr_sense.radios import Radio, open_radio
from sdr_sense.sensing.receiver import Receiver
from sdr_sense.sensing.records import Event, Step
from sdr_sense.sensing.scan import channels, coverage
from sdr_sense.sensing.scan.calls import Tunings, call_for
from sdr_sense.sensing.scan.clips import CAP_BYTES, LONGEST_S, Clips
from sdr_sense.sensing.scan.profile import Extent
from sdr_sense.sensing.scan.records import Range, ScanStatus, Signal
from sdr_sense.sensing.scan.track import Track, Transmission
from sdr_sense.sensing.scan.tracker import Tracker, finished
from sdr_sense.sensing.sensor import Sensor
from sdr_sense.sensing.status import Advice
from sdr_sense.units import format_hz, format_range

log = logging.getLogger(__name__)

_NARROWEST_HZ = 10e3  # of the signals that are told apart, which sets the size of the transform
_RADIO_EVENTS = ("radio_lost", "radio_back")


class ScanReceiver(Receiver):
    """Finds boxes in place of verdicts, and keeps them for the scanner."""

    may_sweep = False

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.found: list[Boxes] = []

    @property
    def narrowest_hz(self) -> float:
        return max(_NARROWEST_HZ, float(self.radio.settings.get("bin_hz", 0)))

    def _find(self, detector: Detector, capture: Capture, tuning: Tuning) -> Findings:
        half_hz = self.radio.span_hz / 2
        boxes, findings = detector.find_boxes(capture, tuning, (tuning.center_hz - half_hz, tuning.center_hz + half_hz))
        self.found += [boxes] if boxes else []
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
        clip_length_s: float = LONGEST_S,
        clip_cap_bytes: float = CAP_BYTES,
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
            super().__init__(opened, coverage.pieces(opened, self.ranges_hz), goal="busy", **options)
            on_failure.pop_all()
        if not plan and asked and coverage.joined(asked) != coverage.scanned_ranges(opened, asked, ()):
            reached = ", ".join(format_range(*range_hz) for range_hz in self.ranges_hz[:6])
            log.info("Part of the range is out of reach, so only %s is scanned.", reached)
        self._review_s = math.inf  # there is no advice to think over
        self.is_known: Callable[[float, float], bool] | None = None  # by centre and width; a history sets it
        self._edges_hz = np.ravel(self.ranges_hz)
        self._own_channels = channels.Channels([(band.name, band) for band in plan], strict=False)
        self._channel = lru_cache(1 << 14)(self._match_channel)
        self._tracker = Tracker(self.radios[0].tunable, self._is_wanted)
        self._receivers = [r for r in self._fleet.receivers if isinstance(r, ScanReceiver)]
        offsets = [[visit[0].center_hz for visit in group.visits] for r in self._receivers for group in r.groups]
        self._tunings = Tunings(offsets, min(radio.span_hz for radio in self.radios))
        self._calls: dict[Track, Call] = {}
        self._scheduler.calls, self._clips_open = (), False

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
            events = [event for event in step.events if event.event in (*_RADIO_EVENTS, "transmission")]
            shown = self._follow()
            if self.radios[0].tunable:
                self._update_calls(shown)
            yield step._replace(events=events + self._events(shown))

    def conclude(self) -> Step:
        """End the transmissions that are still on."""
        self._follow()
        tracks = self._tracker.finish()
        if self.clips and self._clips_open:
            self.clips.finish()
        return Step([], [], self._events(tracks))

    def _follow(self) -> list[Track]:
        """Take in what the receivers have found. Returns the tracks that it showed."""
        shown: dict[Track, None] = {}
        for receiver in self._receivers:
            while receiver.found:
                boxes = receiver.found.pop(0)
                t_s = boxes.capture.t_s - receiver.origin_s
                shown |= dict.fromkeys(tracks := self._tracker.add(boxes, t_s))
                while self._tracker.dropped:
                    shown.pop(track := self._tracker.dropped.pop(), None)
                    self._calls.pop(track, None)
                    if self.clips:
                        self.clips.forget(track)
                if self.clips:
                    wanted = [track for track in tracks if track.number or self._is_wanted(track.extent)]
                    self.clips.add(receiver.name, boxes.capture, t_s, wanted, self.epoch_s)
        return list(shown)

    def _update_calls(self, shown: list[Track]) -> None:
        now_s, receiver = self.now_s, self._receivers[0]
        round_s = len(receiver.groups) * receiver.hop_s / len(self._receivers)
        for track in shown + [track for track, call in self._calls.items() if call.end_s <= now_s]:
            wanted = track.number or self._is_wanted(track.extent)
            if wanted and (call := call_for(track, now_s, round_s, self._tunings)) and call.end_s > now_s:
                self._calls[track] = call
            else:
                self._calls.pop(track, None)
        self._scheduler.calls = [*self._calls.values(), *(self.clips.calls() if self.clips else ())]

    def _is_wanted(self, extent: Extent) -> bool:
        """Some of it lies in a range, and its centre in none that is excluded."""
        below, above = self._edges_hz.searchsorted(extent[:2])
        return bool(below % 2 or above > below) and not any(a <= extent.center_hz <= b for a, b in self._excluded)

    def _events(self, tracks: list[Track]) -> list[Event]:
        return [self._transmission(each) for each in sorted(finished(tracks), key=lambda each: each.off_s)]

    def _transmission(self, transmission: Transmission) -> Event:
        track, duration_s = transmission.track, round(transmission.off_s - transmission.on_s, 6)
        return self._event(
            "transmission",
            transmission.on_s,
            f"Signal {track.number} at {format_hz(track.dial_hz)} was on for {duration_s:.3g} s.",
            signal=track.number,
            center_hz=track.dial_hz,
            width_hz=_rounded(track.width_hz, 3),
            duration_s=duration_s,
            snr_db=round(float(to_db(transmission.excess / transmission.looks)), 1),
            **({"clip": transmission.clip} if self.clips else {}),
        )

    def _match_channel(self, center_hz: float, width_hz: float) -> str | None:
        return self._own_channels.match(center_hz, width_hz) or channels.match_built_in(center_hz, width_hz)

    def _signal(self, track: Track) -> Signal:
        assert track.number
        center_hz, width_hz, period_s = track.dial_hz, _rounded(track.width_hz, 3), track.period_s
        return Signal(
            signal=track.number,
            center_hz=center_hz,
            width_hz=width_hz,
            snr_db=round(float(to_db(track.excess)), 1),
            first_s=round(track.first_s, 6),
            last_s=round(track.last_s, 6),
            transmissions=track.transmissions,
            duty=_rounded(track.duty, 3),
            period_s=period_s and _rounded(period_s, 5),
            channel=self._channel(center_hz, width_hz),
            new=self.is_known and not self.is_known(center_hz, width_hz),
            on=track.on,
        )

    def status(self) -> ScanStatus:
        status = super().status()
        signals = sorted((self._signal(t) for t in self._tracker.tracks if t.number), key=lambda s: s.center_hz)
        seen = [
            band.high_hz - band.low_hz for band in status.bands if band.cause not in (None, "dead_tuning", "no_floor")
        ]
        advice = Advice(None, (), False, False, None, unreferenced=status.advice.unreferenced)
        return ScanStatus(
            **vars(replace(status, advice=advice)),
            signals=tuple(signals),
            ranges_hz=tuple(self.ranges_hz),
            covered=round(sum(seen) / sum(band.width_hz for band in self.bands), 4),
        )


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def scan(radios: Sequence[Radio | str], ranges: str | Iterable[str | Range] = (), **options: Any) -> list[Signal]:
    """Scan to the end, and return the signals. `options` are a `Scanner`'s, such as `duration_s` and `clips`."""
    with Scanner(radios, ranges, **options) as scanner:
        if scanner.radios[0].tunable and scanner.end_s == math.inf and not options.get("slots"):
            raise InputError("this source has no end; give duration_s, or take the steps of a Scanner")
        for _ in scanner.steps():
            pass
        return list(scanner.status().signals)
