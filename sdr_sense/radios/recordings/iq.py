"""Replay of IQ samples, whatever the file format round them."""

import logging
import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sdr_sense.bands import Band, round_grid
from sdr_sense.capture import USABLE_SHARE, Capture
from sdr_sense.dsp import BLOCK_SAMPLES, Framing, choose_framing
from sdr_sense.errors import InputError
from sdr_sense.radios.base import CaptureFailed, RadioOptions
from sdr_sense.radios.recordings.base import Recording
from sdr_sense.radios.recordings.facts import Facts
from sdr_sense.radios.recordings.read_ahead import ReadAhead
from sdr_sense.radios.recordings.samples import are_numbers, decode, misreading
from sdr_sense.radios.recordings.stores import Store
from sdr_sense.units import format_seconds

log = logging.getLogger(__name__)

ENDLESS = 1 << 60  # the size of what comes down a pipe
_FEWEST_SAMPLES = 64
_BATCH_SAMPLES = 1 << 20
# Two threads wait for Python's lock between any two array operations, so they transform large blocks.
_THREAD_BLOCK_SAMPLES = 1 << 18
_PREVIEW_SAMPLES = 1 << 22
_PREVIEW_RUNS = 32
_CHECKED_PLACES, _CHECKED_SAMPLES = 8, 4096


class Segment(NamedTuple):
    """Samples that were taken at one tuning, without a break."""

    offset: int  # in bytes
    samples: int
    center_hz: float
    t_s: float = 0.0


class _Run(NamedTuple):
    """Consecutive looks in one segment."""

    segment: Segment
    first: int  # sample
    looks: int
    look_samples: int


def _cores() -> int:
    """That this process may use. Only Linux says; Python 3.13 has `os.process_cpu_count` for it."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class IqRecording(Recording):
    def __init__(
        self,
        store: Store,
        facts: Facts,
        segments: Sequence[Segment],
        options: RadioOptions,
        files: Sequence[Path | None] = (),
        bands: Sequence[Band] = (),
    ) -> None:
        """`files` are those read beside the store's own, and `bands` those that the recording was made for."""
        super().__init__(store, options)
        self.files = [*self.files, *filter(None, files)]
        self.store, self.facts, self._bands = store, facts, bands
        self.segments = [segment for segment in segments if segment.samples > 0]
        self._epoch_s = facts.epoch_s
        self._centers_hz = sorted({segment.center_hz for segment in self.segments})
        self.ranges_hz = self._ranges_hz(1.0)
        self._number = self._next = 0  # the segment being read, and its first sample not yet read
        # A pipe's next batch may be long in coming, and must not hold up the verdicts of this one.
        self._ahead = ReadAhead(self._read_for_later) if store.size is not None and _cores() > 1 else None
        self._rest: Capture | None = None  # of a batch that was asked for in parts
        self._batch_end_s = self._skipped_s = 0.0
        self._read_bytes = 0
        self._check_samples(insisted=options.format is not None)

    @classmethod
    def unbroken(
        cls, store: Store, facts: Facts, options: RadioOptions, offset: int = 0, size: int | None = None
    ) -> "IqRecording":
        """One segment of `size` bytes, or up to the end."""
        size = (store.size or ENDLESS) - offset if size is None else size
        return cls(store, facts, [Segment(offset, size // facts.sample_bytes, facts.center_hz)], options)

    @property
    def progress(self) -> float | None:
        return None if self.store.size is None else self._read_bytes / self.store.size

    @property
    def settings(self) -> dict[str, str | float]:
        center = {"center_hz": self._centers_hz[0]} if len(self._centers_hz) == 1 else {}
        return {"sample_rate_hz": self.facts.sample_rate_hz, "format": self.facts.format, **center}

    def default_bands(self) -> list[Band]:
        shown = [b for b in self._bands if any(low <= b.low_hz and b.high_hz <= high for low, high in self.ranges_hz)]
        return shown or round_grid(self._ranges_hz(USABLE_SHARE))

    def start(self, centers_hz: Sequence[float], narrowest_hz: float, dwell_s: float | None) -> None:
        rate_hz = self.facts.sample_rate_hz
        framing = choose_framing(rate_hz, narrowest_hz, dwell_s)
        longest = max(segment.samples for segment in self.segments)
        if self.store.size is None:
            longest = len(self._read(self.segments[0], 0, min(longest, framing.look_samples))) // 2
        if longest < framing.look_samples:
            fft_size = choose_framing(rate_hz, narrowest_hz, (longest + 0.01) / rate_hz).fft_size
            framing = Framing(longest - longest % (fft_size // 2), fft_size)
            length = f"{framing.look_samples} samples"
            log.info("%s has no unbroken stretch as long as a look, so looks are cut to %s.", self.name, length)
        self.framing = framing

    def preview(self) -> Iterator[Capture]:
        segments = self.segments
        if self.store.size is None:
            only, size = segments[0], self.facts.sample_bytes
            wanted = max(min(round(self.facts.sample_rate_hz), _PREVIEW_SAMPLES), self.framing.look_samples)
            held = (self.store.gather(self._offset(only, wanted)) - only.offset) // size
            segments = [only._replace(samples=min(held, only.samples))]
        by_center = defaultdict(list)
        for segment in segments:
            if self._look_samples(segment):
                by_center[segment.center_hz].append(segment)
        runs = chain.from_iterable(self._spread(alike, 1 / len(by_center)) for alike in by_center.values())
        # In file order, since a compressed archive can only go back by starting again.
        for run in sorted(runs):
            if capture := self._capture(run, self._read(run.segment, run.first, run.looks * run.look_samples)):
                yield capture

    def capture(self, center_hz: float, most_looks: int = 1) -> Capture:
        capture, self._rest = self._rest or self._next_batch(), None
        if len(capture.t_s) > most_looks:
            capture, self._rest = capture.looks(slice(most_looks)), capture.looks(slice(most_looks, None))
        self._now_s = float(capture.t_s[-1]) + capture.duration_s if self._rest else self._batch_end_s
        return capture

    def close(self) -> None:
        if self._ahead:
            self._ahead.close()
        if self._skipped_s:
            reason = "values that are not numbers, or pieces too short to judge"
            log.warning("%s of %s was left out: %s.", format_seconds(self._skipped_s), self.name, reason)
            self._skipped_s = 0.0
        self.store.close()

    def _next_batch(self) -> Capture:
        try:
            run, capture = self._ahead.next_result() if self._ahead else self._read_now()
        except EOFError:
            self._read_bytes = self.store.size or 0
            raise
        rate_hz = self.facts.sample_rate_hz
        end = run.first + run.looks * run.look_samples
        self._read_bytes = self._offset(run.segment, end)
        self._now_s = self._batch_end_s = run.segment.t_s + end / rate_hz
        self._skipped_s += (run.looks - (len(capture.t_s) if capture else 0)) * run.look_samples / rate_hz
        if capture is None:
            raise CaptureFailed(f"{self.name} holds values that are not numbers")
        return capture

    def _read_now(self) -> tuple[_Run, Capture | None]:
        run, values = self._advance()
        return run, self._capture(run, values)

    def _read_for_later(self) -> Callable[[], tuple[_Run, Capture | None]]:
        """As `_read_now`, but leaves the transform to whichever thread calls the result."""
        run, values = self._advance()
        return lambda: (run, self._capture(run, values, _THREAD_BLOCK_SAMPLES))

    def _advance(self) -> tuple[_Run, np.ndarray]:
        """The next looks, with their values."""
        while self._number < len(self.segments):
            segment, first = self.segments[self._number], self._next
            if look := self._look_samples(segment):
                self.store.release(self._offset(segment, first - look))
                most = min(self._batch_looks * look, segment.samples - first)
                values = self._read(segment, first, most, least=min(look, most))
                looks, rest = divmod(len(values) // 2, look)
                if looks:
                    self._next += looks * look
                    return _Run(segment, first, looks, look), values
                if first and rest >= self.framing.fft_size // 2:
                    # The last look overlaps the one before. A shorter one would miss signals that the others find.
                    self._next += rest
                    return _Run(segment, self._next - look, 1, look), self._read(segment, self._next - look, look)
            else:
                self._skipped_s += segment.samples / self.facts.sample_rate_hz
            self._number, self._next = self._number + 1, 0
        raise EOFError

    @property
    def _batch_looks(self) -> int:
        return max(_BATCH_SAMPLES // self.framing.look_samples, 1)

    def _look_samples(self, segment: Segment) -> int:
        """A short segment makes one short look, or none if it holds less than three frames."""
        usual, fft_size = self.framing.look_samples, self.framing.fft_size
        if segment.samples >= usual:
            return usual
        return segment.samples - segment.samples % (fft_size // 2) if segment.samples >= 2 * fft_size else 0

    def _spread(self, segments: list[Segment], share: float) -> Iterator[_Run]:
        """Runs spread evenly over these segments, to fill their share of the preview."""
        ends = np.cumsum([segment.samples // self._look_samples(segment) for segment in segments])
        total = int(ends[-1])
        wanted = min(total, max(round(share * _PREVIEW_SAMPLES / self.framing.look_samples), 4))
        count = max(min(round(share * _PREVIEW_RUNS), wanted // 2), 1)
        if wanted == total:
            spans = [(0, total)]
        else:
            length = wanted // count
            spans = [(look, look + length) for look in np.linspace(0, total - length, count).astype(int).tolist()]
        for look, end in spans:
            while look < end:
                number = int(np.searchsorted(ends, look, "right"))
                size = self._look_samples(segments[number])
                looks = min(end - look, int(ends[number]) - look, self._batch_looks)
                before = int(ends[number - 1]) if number else 0
                yield _Run(segments[number], (look - before) * size, looks, size)
                look += looks

    def _capture(self, run: _Run, values: np.ndarray, block_samples: int = BLOCK_SAMPLES) -> Capture | None:
        """Looks that hold a non-number become gaps. None if that leaves no look."""
        width, rate_hz = 2 * run.look_samples, self.facts.sample_rate_hz
        looks = values[: len(values) - len(values) % width].reshape(-1, width)
        t_s = run.segment.t_s + (run.first + run.look_samples * np.arange(len(looks))) / rate_hz
        if not (sound := are_numbers(looks)).all():
            looks, t_s = looks[sound], t_s[sound]
        if not len(looks):
            return None
        return Capture.from_iq(looks, run.segment.center_hz, rate_hz, self.framing.fft_size, t_s, block_samples)

    def _offset(self, segment: Segment, sample: int) -> int:
        return segment.offset + sample * self.facts.sample_bytes

    def _read(self, segment: Segment, first: int, most: int, least: int | None = None) -> np.ndarray:
        size = self.facts.sample_bytes
        block = self.store.read(self._offset(segment, first), most * size, None if least is None else least * size)
        return decode(block, self.facts.format, self.facts.bits)

    def _ranges_hz(self, share: float) -> list[tuple[float, float]]:
        half_hz = share * self.facts.sample_rate_hz / 2
        return [(center_hz - half_hz, center_hz + half_hz) for center_hz in self._centers_hz]

    def _check_samples(self, insisted: bool) -> None:
        """Refuse what is too short, or not of the stated type. If the user gave the type, only warn of that."""
        longest = max(self.segments, key=lambda segment: segment.samples, default=Segment(0, 0, math.nan))
        count = min(longest.samples // 4 * 4, _CHECKED_SAMPLES)
        reach = longest.samples - count if self.store.size else 0
        # On multiples of 4 samples, so that wider values, if that is what they are, stay in step.
        places = sorted({reach * k // (_CHECKED_PLACES - 1) // 4 * 4 for k in range(_CHECKED_PLACES)})
        blocks = [self._read(longest, first, count) for first in places]
        if (found := len(blocks[0]) // 2) < _FEWEST_SAMPLES:
            raise InputError(f"{self.name} is too short to judge, with {found} samples in a row; record for longer")
        if problem := misreading(np.concatenate(blocks), self.facts.format):
            if not insisted:
                raise InputError(f"{self.name} {problem}")
            log.warning("it seems that %s %s.", self.name, problem)
