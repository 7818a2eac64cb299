"""A small SigMF recording of each transmission: shifted to the signal, filtered and decimated."""

import itertools
import logging
import math
import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from sdr_sense.capture import Capture
from sdr_sense.dsp import to_complex
from sdr_sense.errors import InputError
from sdr_sense.files import naming, try_writing, whole_file
from sdr_sense.policies.appointments import Call, Purpose
from sdr_sense.radios.recordings import sigmf_meta
from sdr_sense.sensing.scan.track import Track, Transmission
from sdr_sense.units import format_mhz

log = logging.getLogger(__name__)

LONGEST_S, CAP_BYTES = 2.0, 10**9  # by default
MOST_S = 60.0
_BEFORE_S, _AFTER_S = 0.1, 0.05  # a decoder needs some noise, to set its threshold by
_OVERSAMPLING, _LOWEST_RATE_HZ = 2.5, 48e3  # room for the skirts; and for the edges of a narrow signal's pulses
_MOST_HELD_BYTES = 128 << 20  # of raw samples: for one clip, for those not yet listed, and for those not yet written
_BLOCK_BYTES = 4096  # what even the smallest file takes on a disk
_CHUNK_SAMPLES, _FILTER_REACH = 1 << 20, 10  # the filter's, in samples of the clip


@dataclass
class _Tape:
    """One radio's latest samples, with no break in them."""

    center_hz: float
    rate_hz: float
    start_s: float
    blocks: deque[np.ndarray] = field(default_factory=deque)  # I, Q, I, Q...
    samples: int = 0

    @property
    def end_s(self) -> float:
        return self.start_s + self.samples / self.rate_hz

    def drop_before(self, t_s: float) -> None:
        while self.blocks and self.start_s + (count := len(self.blocks[0]) // 2) / self.rate_hz <= t_s:
            self.blocks.popleft()
            self.start_s, self.samples = self.start_s + count / self.rate_hz, self.samples - count

    def cut(self, start_s: float, end_s: float) -> "_Tape":
        first, stop = (min(max(round((t - self.start_s) * self.rate_hz), 0), self.samples) for t in (start_s, end_s))
        offsets = itertools.accumulate(map(len, self.blocks), initial=0)
        parts = (b[max(2 * first - at, 0) : max(2 * stop - at, 0)] for b, at in zip(self.blocks, offsets, strict=False))
        return _Tape(
            self.center_hz, self.rate_hz, self.start_s + first / self.rate_hz, deque(filter(len, parts)), stop - first
        )

    @property
    def nbytes(self) -> int:
        return 2 * self.samples * self.blocks[0].itemsize if self.blocks else 0


class Clips:
    """Writes into `folder` until all that it holds would pass `cap_bytes`. It replaces and deletes nothing."""

    def __init__(self, folder: Path, longest_s: float = LONGEST_S, cap_bytes: float = CAP_BYTES) -> None:
        if not 0 < longest_s <= MOST_S:
            raise InputError(f"a clip's length (--clip-length) must be above 0 and at most {MOST_S:.0f}s")
        nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(f"cannot write clips in {nearest}; give --clips a folder that can be written to")
        self.folder, self._longest_s, self._cap_bytes = folder, longest_s, cap_bytes
        self.written = self.dropped = 0
        self._tapes: dict[str, _Tape] = {}  # by radio
        self._recording: dict[Transmission, _Tape] = {}
        self._unlisted: dict[Transmission, _Tape] = {}  # cut, and waiting for their signal to be proved
        self._writing: deque[tuple[Future[None], int]] = deque()  # with the bytes that each holds
        self._stems: deque[str] = deque(maxlen=1024)  # of the latest, which may not be on the disk yet
        self._full = False

    def open(self, live: bool) -> None:
        from scipy.signal import resample_poly  # slow to import, so not while a radio waits

        self._resample, self._live = resample_poly, live
        self.folder.mkdir(parents=True, exist_ok=True)
        try_writing(self.folder / f"clip{sigmf_meta.DATA}")
        self._used_bytes = sum(_on_disk(entry.stat().st_size) for entry in os.scandir(self.folder) if entry.is_file())
        self._writer = ThreadPoolExecutor(1, "clips")

    def add(self, radio: str, capture: Capture, t_s: np.ndarray, tracks: list[Track], epoch_s: float | None) -> None:
        """Take in a capture, after the tracks that it showed have."""
        assert capture.samples is not None
        self._epoch_s = epoch_s
        if self._full:
            return
        rate_hz, tape = round(capture.samples.shape[1] / 2 / capture.duration_s, 3), self._tapes.get(radio)
        late = round((t_s[0] - tape.end_s) * rate_hz) if tape else 1
        # A recording's last look overlaps the one before.
        if not tape or tape.center_hz != capture.center_hz or not -capture.samples.shape[1] / 2 < late <= 0:
            self._cut_all(tape)
            self._tapes[radio] = tape = _Tape(capture.center_hz, rate_hz, float(t_s[0]))
            late = 0
        tape.blocks.append(capture.samples.ravel()[-2 * late :])
        tape.samples += len(tape.blocks[-1]) // 2

        for track in tracks:
            for transmission in filter(None, [*track.finished, track.current]):
                if transmission.off_s > t_s[0] and not transmission.taped and (track.strong or track.number):
                    transmission.taped = True
                    if not (track.clips and track.is_steady):
                        self._recording[transmission] = tape
        for transmission, source in list(self._recording.items()):
            if transmission.track.current is not transmission or source.end_s >= self._limit_s(transmission, source):
                self._cut(transmission)
        tape.drop_before(min([tape.end_s, *(t.on_s for t, s in self._recording.items() if s is tape)]) - _BEFORE_S)
        self._write_listed()

    def calls(self) -> list[Call]:
        return [
            Call(Purpose.CLIP, t.on_s, tape.center_hz, max(t.on_s, tape.start_s), self._limit_s(t, tape) + _AFTER_S)
            for t, tape in self._recording.items()
            if t.track.on or tape.end_s < t.off_s + _AFTER_S
        ]

    def _limit_s(self, transmission: Transmission, tape: _Tape) -> float:
        held_s = _MOST_HELD_BYTES * tape.samples / max(tape.nbytes, 1) / tape.rate_hz
        return max(transmission.on_s, tape.start_s) + min(self._longest_s, held_s)

    def _cut_all(self, tape: _Tape | None) -> None:
        for transmission in [t for t, source in self._recording.items() if source is tape]:
            self._cut(transmission)

    def _cut(self, transmission: Transmission) -> None:
        tape = self._recording.pop(transmission)
        end_s = min(transmission.off_s + _AFTER_S, self._limit_s(transmission, tape))
        self._unlisted[transmission] = tape.cut(transmission.on_s - _BEFORE_S, end_s)

    def _write_listed(self) -> None:
        for transmission in [t for t in self._unlisted if t.track.number]:
            self._write(transmission, self._unlisted.pop(transmission))
        while sum(tape.nbytes for tape in self._unlisted.values()) > _MOST_HELD_BYTES:
            del self._unlisted[next(iter(self._unlisted))]

    def forget(self, track: Track) -> None:
        """It has been merged into another, or has proved to be no signal."""
        for held in (self._recording, self._unlisted):
            for transmission in [t for t in held if t.track is track]:
                del held[transmission]

    def _write(self, transmission: Transmission, tape: _Tape) -> None:
        track = transmission.track
        half_hz = tape.rate_hz / 2
        low_hz, high_hz = (
            max(track.extent.low_hz, tape.center_hz - half_hz),
            min(track.extent.high_hz, tape.center_hz + half_hz),
        )
        factor = _decimation(tape.rate_hz, max(_OVERSAMPLING * (high_hz - low_hz), _LOWEST_RATE_HZ))
        center_hz = track.dial_hz if factor > 1 and low_hz < track.dial_hz < high_hz else (low_hz + high_hz) / 2
        center_hz = float(round(center_hz)) if factor > 1 else tape.center_hz
        size = _on_disk(8 * math.ceil(tape.samples / factor)) + _BLOCK_BYTES
        if not tape.samples or self._full:
            return
        if self._used_bytes + size > self._cap_bytes:
            self._full, self._recording, self._tapes = True, {}, {}
            log.warning(
                "%s has reached its cap of %g MB (--clip-cap), so no more clips are saved.",
                self.folder,
                self._cap_bytes / 1e6,
            )
            return
        self._collect(_MOST_HELD_BYTES if self._live else 0)
        if self._live and sum(held for _, held in self._writing) > _MOST_HELD_BYTES:
            self.dropped += 1
            return
        unix_s = None if self._epoch_s is None else self._epoch_s + tape.start_s
        stem, rate_hz = self._stem(transmission.on_s, center_hz, tape.rate_hz / factor), tape.rate_hz / factor
        first = max(round((transmission.on_s - tape.start_s) * rate_hz), 0)
        annotation = {
            "core:sample_start": first,
            "core:sample_count": max(
                min(round((transmission.off_s - tape.start_s) * rate_hz), tape.samples // factor) - first, 1
            ),
            "core:freq_lower_edge": float(round(low_hz)),
            "core:freq_upper_edge": float(round(high_hz)),
            "core:label": f"signal {track.number}",
        }
        meta = {
            "global": sigmf_meta.global_fields("cf32", rate_hz),
            "captures": [sigmf_meta.capture_fields(0, center_hz, unix_s)],
            "annotations": [annotation],
        }
        self._writing.append((self._writer.submit(self._save, stem, tape, center_hz, factor, meta), tape.nbytes))
        self._used_bytes += size
        transmission.clip, track.clips = stem + sigmf_meta.META, track.clips + 1

    def _stem(self, t_s: float, center_hz: float, rate_hz: float) -> str:
        """With the centre and the rate as rtl_433 reads them from a name."""
        when = f"t{1000 * t_s:09.0f}ms"
        if self._epoch_s is not None:
            when = datetime.fromtimestamp(self._epoch_s + t_s, UTC).strftime("%Y%m%dT%H%M%S.%f")[:-3] + "Z"
        for copy in itertools.count(1):
            stem = f"{when}{f'-{copy}' * (copy > 1)}_{format_mhz(center_hz)}M_{rate_hz / 1e3:.10g}k"
            ends = sigmf_meta.META, sigmf_meta.DATA
            if stem not in self._stems and not any(os.path.lexists(self.folder / (stem + end)) for end in ends):
                self._stems.append(stem)
                return stem
        raise AssertionError

    def _save(self, stem: str, tape: _Tape, center_hz: float, factor: int, meta: dict[str, Any]) -> None:
        values, turns = np.concatenate(tape.blocks), (tape.center_hz - center_hz) / tape.rate_hz
        step, margin = _CHUNK_SAMPLES // factor * factor, _FILTER_REACH * factor
        with whole_file(self.folder / (stem + sigmf_meta.DATA)) as file:
            for start in range(0, tape.samples, step):
                first = max(start - margin, 0)
                iq = to_complex(values[2 * first : 2 * (start + step + margin)])
                angle = (2 * np.pi * (turns * np.arange(first, first + len(iq)) % 1)).astype(np.float32)
                iq = self._resample(iq * (np.cos(angle) + 1j * np.sin(angle)), 1, factor)
                file.write(iq[(start - first) // factor :][: step // factor].astype("<c8").tobytes())
        with whole_file(self.folder / (stem + sigmf_meta.META)) as file:
            file.write(orjson.dumps(meta, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))

    def _collect(self, most_bytes: int) -> None:
        """Count the clips that have been written. A replay waits for them; a live scan survives a failure."""
        while self._writing and (self._writing[0][0].done() or not most_bytes):
            try:
                with naming(self.folder):
                    self._writing.popleft()[0].result()
                self.written += 1
            except OSError as error:
                if not self._live:
                    raise
                if not self.dropped:
                    log.warning("A clip cannot be written in %s (%s); the scan goes on.", self.folder, error.strerror)
                self.dropped += 1

    def finish(self) -> None:
        """Write what is still being recorded, and wait for the disk."""
        for transmission in list(self._recording):
            self._cut(transmission)
        self._write_listed()
        self._collect(0)

    def close(self) -> None:
        self._writer.shutdown()


def _on_disk(size: int) -> int:
    return -(-size // _BLOCK_BYTES) * _BLOCK_BYTES


def _decimation(rate_hz: float, least_hz: float) -> int:
    """The most that leaves this rate; if it can, one that leaves a whole number of samples a second."""
    most = max(int(rate_hz / least_hz), 1)
    return next((factor for factor in range(most, most // 2, -1) if round(rate_hz) % factor == 0), most)
