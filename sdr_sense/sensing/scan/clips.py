"""Cuts each transmission out of the radios' samples, for `ClipWriter` to save.

A clip runs from 100 ms before the transmission to 50 ms after it, as far as the radio was there. It is cut when the
transmission ends, when it reaches the length limit, or when the radio leaves. It then waits until its track is
confirmed. A steady signal gets one clip. Times are seconds from the start of the scan.
"""

from pathlib import Path

import numpy as np

from sdr_sense.capture import Capture
from sdr_sense.errors import InputError
from sdr_sense.policies.appointments import Purpose, RevisitRequest
from sdr_sense.sensing.scan.clip_writer import ClipWriter
from sdr_sense.sensing.scan.sample_buffer import MAX_HELD_BYTES, SampleBuffer
from sdr_sense.sensing.scan.track import Track, Transmission

DEFAULT_CLIP_S = 2.0  # the default of --clip-length
MAX_CLIP_S = 60.0  # its largest value
DEFAULT_CAP_BYTES = 10**9  # the default of --clip-cap
_BEFORE_S, _AFTER_S = 0.1, 0.05  # a decoder needs some noise to set its threshold by


class Clips:
    def __init__(self, folder: Path, longest_s: float = DEFAULT_CLIP_S, cap_bytes: float = DEFAULT_CAP_BYTES) -> None:
        if not 0 < longest_s <= MAX_CLIP_S:
            raise InputError(f"a clip's length (--clip-length) must be above 0 and at most {MAX_CLIP_S:.0f}s")
        self.folder, self._longest_s = folder, longest_s
        self._writer = ClipWriter(folder, cap_bytes)
        self._epoch_s: float | None = None
        self._buffers: dict[str, SampleBuffer] = {}  # each radio's latest samples
        self._recording: dict[Transmission, SampleBuffer] = {}  # with the buffer that each is in
        self._unconfirmed: dict[Transmission, SampleBuffer] = {}  # cut, and waiting for their track to be listed

    @property
    def written(self) -> int:
        return self._writer.written

    @property
    def dropped(self) -> int:
        return self._writer.dropped

    def open(self, live: bool) -> None:
        self._writer.open(live)

    def add(self, radio: str, capture: Capture, t_s: np.ndarray, tracks: list[Track], epoch_s: float | None) -> None:
        """Take in a capture whose looks began at `t_s`. The `tracks` in its view must have been updated with it."""
        if self._writer.is_full:
            return
        self._epoch_s = epoch_s
        buffer = self._append(radio, capture, float(t_s[0]))
        for track in tracks:
            if track.strong or track.number:
                self._start_recording(track, buffer, float(t_s[0]))
        for transmission, source in list(self._recording.items()):
            has_ended = transmission.track.current is not transmission
            if has_ended or source.end_s >= self._latest_end_s(transmission, source):
                self._cut(transmission)
        starts_s = [transmission.on_s for transmission in self._recording_in(buffer)]
        buffer.drop_before(min([buffer.end_s, *starts_s]) - _BEFORE_S)
        self._write_confirmed()

    def _append(self, radio: str, capture: Capture, start_s: float) -> SampleBuffer:
        """Add the samples to the radio's buffer. A retune or a gap cuts its clips, and starts a new buffer."""
        assert capture.samples is not None
        look_samples = capture.samples.shape[1] / 2
        rate_hz = round(look_samples / capture.duration_s, 3)
        if buffer := self._buffers.get(radio):
            repeated = round((buffer.end_s - start_s) * rate_hz)  # a recording's last look overlaps the one before
            if buffer.center_hz == capture.center_hz and 0 <= repeated < look_samples:
                buffer.append(capture.samples.ravel()[2 * repeated :])
                return buffer
            for transmission in self._recording_in(buffer):
                self._cut(transmission)
        buffer = self._buffers[radio] = SampleBuffer(capture.center_hz, rate_hz, start_s)
        buffer.append(capture.samples.ravel())
        return buffer

    def _start_recording(self, track: Track, buffer: SampleBuffer, start_s: float) -> None:
        for transmission in filter(None, [*track.finished, track.current]):
            if transmission.off_s > start_s and not transmission.clip_considered:
                transmission.clip_considered = True
                if not (track.is_steady and track.clips):
                    self._recording[transmission] = buffer

    def _recording_in(self, buffer: SampleBuffer) -> list[Transmission]:
        return [transmission for transmission, source in self._recording.items() if source is buffer]

    def revisit_requests(self) -> list[RevisitRequest]:
        """Requests that keep each radio where it is while it records."""
        requests = []
        for transmission, buffer in self._recording.items():
            if transmission.track.on or buffer.end_s < transmission.off_s + _AFTER_S:
                start_s = max(transmission.on_s, buffer.start_s)
                end_s = self._latest_end_s(transmission, buffer) + _AFTER_S
                requests.append(RevisitRequest(Purpose.CLIP, transmission.on_s, buffer.center_hz, start_s, end_s))
        return requests

    def _latest_end_s(self, transmission: Transmission, buffer: SampleBuffer) -> float:
        """When the clip reaches its limit of length or of memory."""
        max_held_s = MAX_HELD_BYTES * buffer.samples / max(buffer.nbytes, 1) / buffer.rate_hz
        return max(transmission.on_s, buffer.start_s) + min(self._longest_s, max_held_s)

    def _cut(self, transmission: Transmission) -> None:
        buffer = self._recording.pop(transmission)
        end_s = min(transmission.off_s + _AFTER_S, self._latest_end_s(transmission, buffer))
        self._unconfirmed[transmission] = buffer.between(transmission.on_s - _BEFORE_S, end_s)

    def _write_confirmed(self) -> None:
        for transmission in [each for each in self._unconfirmed if each.track.number]:
            self._writer.write(transmission, self._unconfirmed.pop(transmission), self._epoch_s)
        if self._writer.is_full:
            self._recording, self._buffers = {}, {}
        while sum(clip.nbytes for clip in self._unconfirmed.values()) > MAX_HELD_BYTES:
            oldest = next(iter(self._unconfirmed))
            del self._unconfirmed[oldest]

    def forget(self, track: Track) -> None:
        """Discard the clips of a track that has been merged into another, or dropped."""
        for held in (self._recording, self._unconfirmed):
            for transmission in [each for each in held if each.track is track]:
                del held[transmission]

    def finish(self) -> None:
        """Write what is still being recorded, and wait for the disk."""
        for transmission in list(self._recording):
            self._cut(transmission)
        self._write_confirmed()
        self._writer.collect(wait=True)

    def close(self) -> None:
        self._writer.close()
