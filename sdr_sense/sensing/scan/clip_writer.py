"""Writes clips as SigMF pairs, on a thread of its own. Each is shifted to its signal, filtered and decimated:

    y[n] = x[n] × exp(2πj n (tuned_hz - center_hz) / rate_hz)

The decimation leaves a rate of at least 2.5 times the signal's width, and at least 48 kS/s. Samples are written as
complex64, on the scale of the original.

Warnings are repeated on the served page, so they do not name the folder.
"""

import itertools
import logging
import math
import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from sdr_sense.dsp import to_complex
from sdr_sense.errors import InputError
from sdr_sense.files import naming, try_writing, whole_file
from sdr_sense.radios.recordings import sigmf_meta
from sdr_sense.sensing.scan.sample_buffer import MAX_HELD_BYTES, SampleBuffer
from sdr_sense.sensing.scan.track import Transmission
from sdr_sense.units import format_bytes, format_mhz

log = logging.getLogger(__name__)

_OVERSAMPLING = 2.5  # leaves room for the signal's skirts
_MIN_RATE_HZ = 48e3  # keeps the edges of a narrow signal's pulses
_SAMPLE_BYTES = 8
_DISK_BLOCK_BYTES = 4096  # what even the smallest file takes on a disk
_CHUNK_SAMPLES = 1 << 20
_FILTER_HALF_LENGTH = 10  # of resample_poly's filter, in output samples


class ClipWriter:
    """Writes into `folder` until all that it holds would pass `cap_bytes`. It replaces and deletes nothing."""

    def __init__(self, folder: Path, cap_bytes: float) -> None:
        nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(f"cannot write clips in {nearest}; give --clips a folder that can be written to")
        self.folder, self._cap_bytes = folder, cap_bytes
        self.written = self.dropped = 0
        self.is_full = False
        self._pending: deque[tuple[Future[None], int]] = deque()  # with the bytes that each holds
        self._recent_stems: deque[str] = deque(maxlen=1024)  # their files may not be on the disk yet

    def open(self, live: bool) -> None:
        from scipy.signal import resample_poly  # slow to import, so it is done before the radio starts

        self._resample, self._live = resample_poly, live
        self.folder.mkdir(parents=True, exist_ok=True)
        try_writing(self.folder / f"clip{sigmf_meta.DATA}")
        self._used_bytes = sum(_on_disk(entry.stat().st_size) for entry in os.scandir(self.folder) if entry.is_file())
        self._thread = ThreadPoolExecutor(1, "clips")

    def write(self, transmission: Transmission, raw: SampleBuffer, epoch_s: float | None) -> None:
        """Queue a clip, and give the transmission its file name. `epoch_s` is the Unix time of the scan's start."""
        if not raw.samples or self.is_full:
            return
        track = transmission.track
        low_hz = max(track.extent.low_hz, raw.center_hz - raw.rate_hz / 2)
        high_hz = min(track.extent.high_hz, raw.center_hz + raw.rate_hz / 2)
        factor = _decimation(raw.rate_hz, max(_OVERSAMPLING * (high_hz - low_hz), _MIN_RATE_HZ))
        rate_hz = raw.rate_hz / factor
        if factor == 1:
            center_hz = raw.center_hz
        else:
            center_hz = float(round(track.dial_hz if low_hz < track.dial_hz < high_hz else (low_hz + high_hz) / 2))
        size_bytes = _on_disk(_SAMPLE_BYTES * math.ceil(raw.samples / factor)) + _DISK_BLOCK_BYTES  # data and metadata
        if not self._has_room(size_bytes):
            return

        first = max(round((transmission.on_s - raw.start_s) * rate_hz), 0)
        stop = min(round((transmission.off_s - raw.start_s) * rate_hz), raw.samples // factor)
        annotation = {
            "core:sample_start": first,
            "core:sample_count": max(stop - first, 1),
            "core:freq_lower_edge": float(round(low_hz)),
            "core:freq_upper_edge": float(round(high_hz)),
            "core:label": f"signal {track.number}",
        }
        unix_s = None if epoch_s is None else epoch_s + raw.start_s
        meta = {
            "global": sigmf_meta.global_fields("cf32", rate_hz),
            "captures": [sigmf_meta.capture_fields(0, center_hz, unix_s)],
            "annotations": [annotation],
        }
        stem = self._new_stem(transmission.on_s, epoch_s, center_hz, rate_hz)
        self._pending.append((self._thread.submit(self._save, stem, raw, center_hz, factor, meta), raw.nbytes))
        self._used_bytes += size_bytes
        transmission.clip = stem + sigmf_meta.META
        track.clips += 1

    def _has_room(self, size_bytes: int) -> bool:
        """In the folder and in the queue. A replay waits for the disk, but a live scan drops the clip."""
        if self._used_bytes + size_bytes > self._cap_bytes:
            self.is_full = True
            cap = format_bytes(self._cap_bytes)
            log.warning("The folder for clips has reached its cap of %s (--clip-cap), so no more are saved.", cap)
            return False
        self.collect(wait=not self._live)
        if sum(held_bytes for _, held_bytes in self._pending) > MAX_HELD_BYTES:
            self.dropped += 1
            return False
        return True

    def _new_stem(self, t_s: float, epoch_s: float | None, center_hz: float, rate_hz: float) -> str:
        """An unused file name, with the centre and the rate in the form that rtl_433 reads."""
        if epoch_s is None:
            when = f"t{1000 * t_s:09.0f}ms"
        else:
            when = datetime.fromtimestamp(epoch_s + t_s, UTC).strftime("%Y%m%dT%H%M%S.%f")[:-3] + "Z"
        tuning = f"{format_mhz(center_hz)}M_{rate_hz / 1e3:.10g}k"
        numbered = (f"{when}-{copy}_{tuning}" for copy in itertools.count(2))
        stem = next(stem for stem in itertools.chain([f"{when}_{tuning}"], numbered) if not self._is_taken(stem))
        self._recent_stems.append(stem)
        return stem

    def _is_taken(self, stem: str) -> bool:
        paths = (self.folder / (stem + suffix) for suffix in (sigmf_meta.META, sigmf_meta.DATA))
        return stem in self._recent_stems or any(map(os.path.lexists, paths))

    def _save(self, stem: str, raw: SampleBuffer, center_hz: float, factor: int, meta: dict[str, Any]) -> None:
        """Runs on the thread. Chunks overlap by the filter's length, so that they join without a seam."""
        values = np.concatenate(raw.blocks)
        cycles_per_sample = (raw.center_hz - center_hz) / raw.rate_hz
        step, margin = _CHUNK_SAMPLES // factor * factor, _FILTER_HALF_LENGTH * factor
        with whole_file(self.folder / (stem + sigmf_meta.DATA)) as file:
            for start in range(0, raw.samples, step):
                first = max(start - margin, 0)
                iq = to_complex(values[2 * first : 2 * (start + step + margin)])
                cycles = cycles_per_sample * np.arange(first, first + len(iq)) % 1  # wrapped, so float32 is enough
                phase = (2 * np.pi * cycles).astype(np.float32)
                decimated = self._resample(iq * (np.cos(phase) + 1j * np.sin(phase)), 1, factor)
                skip = (start - first) // factor
                file.write(decimated[skip : skip + step // factor].astype("<c8").tobytes())
        with whole_file(self.folder / (stem + sigmf_meta.META)) as file:
            file.write(orjson.dumps(meta, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))

    def collect(self, wait: bool) -> None:
        """Count the clips that have been written. A failure ends a replay, but not a live scan."""
        while self._pending and (wait or self._pending[0][0].done()):
            future, _ = self._pending.popleft()
            try:
                with naming(self.folder):
                    future.result()
                self.written += 1
            except OSError as error:
                if not self._live:
                    raise
                if not self.dropped:
                    log.warning(
                        "A clip cannot be written to the --clips folder (%s); the scan goes on.", error.strerror
                    )
                self.dropped += 1

    def close(self) -> None:
        self._thread.shutdown()


def _on_disk(size_bytes: int) -> int:
    return math.ceil(size_bytes / _DISK_BLOCK_BYTES) * _DISK_BLOCK_BYTES


def _decimation(rate_hz: float, min_rate_hz: float) -> int:
    """The largest factor that leaves this rate, or one a little smaller if that leaves a whole number of Hz."""
    largest = max(int(rate_hz / min_rate_hz), 1)
    return next((factor for factor in range(largest, largest // 2, -1) if round(rate_hz) % factor == 0), largest)
