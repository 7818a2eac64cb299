"""A sweep log as a radio. One sweep is one look at every band."""

import logging
import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC

import numpy as np

from sdr_sense.bands import Band, log_grid
from sdr_sense.capture import Capture
from sdr_sense.errors import InputError
from sdr_sense.radios.base import RadioOptions
from sdr_sense.radios.recordings.base import Recording
from sdr_sense.radios.recordings.stores import Store
from sdr_sense.radios.recordings.sweeps.clock import Calendar, Clock, Stamps, usual_step_s
from sdr_sense.radios.recordings.sweeps.forms import Form
from sdr_sense.radios.recordings.sweeps.gather import Block, Dated, Gatherer, Sweeps, looks_linear, to_power
from sdr_sense.radios.recordings.sweeps.layout import Layout
from sdr_sense.radios.recordings.sweeps.order import by_time, steps_back
from sdr_sense.radios.recordings.sweeps.rows import DATE, HIGH, LOW, TIME, Rows
from sdr_sense.radios.recordings.sweeps.text import BLOCK_BYTES, Text
from sdr_sense.units import format_bytes, format_hz, format_range, parse_zone

log = logging.getLogger(__name__)

_START_BYTES = 4 << 20  # are read before the first verdict, if they are at hand
_MOST_START_BYTES = 1 << 27  # a first sweep must end within this
_BATCH_BLOCKS = 6
_MOST_READERS = 3  # more would wait for the detector
_EXCERPTS = 64
_EXCERPTS_BYTES = 8 << 20


class SweepLog(Recording):
    def __init__(self, store: Store, options: RadioOptions, form: Form) -> None:
        super().__init__(store, options)
        self._store, self._text = store, Text(store, form)
        self._form = form
        self._missing = 0
        self._reported = False
        zone = parse_zone(options.timezone)

        start = self._read_start()
        later = list(self._read_excerpts())
        self._layout = layout = Layout([start, *later], self.name)
        self.ranges_hz = layout.ranges_hz()
        first, *blocks = (Block.read(rows, layout) for rows in (start, *later))
        self._learn_times(first, blocks)
        self._linear = looks_linear(first.levels[: 1 << 16])
        self._tool = form.tool or ("hackrf_sweep" if layout.from_hackrf else "rtl_power")
        self._zone = UTC if form.in_utc else zone
        self._stamps, self._clock = Stamps(self._zone, self._step_s), Clock(self._step_s)

        self._gatherer = Gatherer(layout)
        sweeps = self._gatherer.add(first, last=self._text.ended)
        # An excerpt begins in mid-sweep.
        self._sample = [sweeps, *(Gatherer(layout).add(block).part(slice(1, None)) for block in blocks)]
        self._readers = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_READERS))
        self._coming: deque[Future[Block]] = deque()
        self._introduce()
        self._batches = self._read_batches(sweeps)
        if self._is_out_of_order():
            log.warning("The dates in %s step back, so its sweeps are replayed in order of date.", self.name)
            self._batches = by_time(self._batches)
        self._captures = self._read_captures()
        # What is at hand tells when the log begins. A pipe must not be waited for here.
        self._waiting = next(self._captures, None) if len(sweeps.levels) or store.size else None

    def _is_out_of_order(self) -> bool:
        """Only a file can be looked through beforehand, and only unambiguous dates can be followed."""
        if self._store.size is None or self._calendar.ambiguity:
            return False
        blocks = Text(self._store, self._form).blocks()
        return steps_back(blocks, len(self._layout.hops), self._calendar, Stamps(self._zone, self._step_s))

    def _read_start(self) -> Rows:
        """Up to where a row's frequency repeats, which shows what a sweep is made of."""
        self._store.gather(_START_BYTES)
        texts: list[bytes] = []
        lows_hz: set[float] = set()
        count = 0
        while count == len(lows_hz) and not self._text.ended:
            if (length := self._text.length) > _MOST_START_BYTES:
                raise InputError(f"no sweep ends in the first {format_bytes(length)} of {self.name}; use a wider step")
            rows = Rows(text := self._text.block(_START_BYTES))
            found_hz = rows.column(LOW)[rows.column(LOW) < rows.column(HIGH)].tolist()
            lows_hz.update(found_hz)
            count += len(found_hz)
            texts += [text] if found_hz else []
        self._sweep_bytes = self._text.length * len(lows_hz) // max(count, 1)
        self._inflation = self._text.length / max(self._text.offset, 1)
        return rows if texts == [text] else Rows(b"".join(texts))

    def _read_excerpts(self) -> Iterator[Rows]:
        """Stretches of a few sweeps each, from all over a file."""
        if self._store.size is not None and not self._text.ended:
            size = max(_EXCERPTS_BYTES // _EXCERPTS, 3 * self._sweep_bytes)
            places = max(min(_EXCERPTS, int(min(3 * _EXCERPTS_BYTES, self._store.size * self._inflation)) // size), 1)
            yield from map(Rows, Text(self._store, self._form).excerpts(places, size))

    def _learn_times(self, first: Block, later: list[Block]) -> None:
        """How stamps are spelled, which hop opens a sweep, and how often."""
        dates = np.concatenate([b.rows.words(b.usable[b.hops == b.hops[:1]], DATE) for b in (first, *later)])
        self._calendar = Calendar(dates, first.rows.words(first.usable[:1], TIME))

        def wall_s(which: np.ndarray | slice) -> np.ndarray:
            return self._calendar.wall_s(*(first.rows.words(first.usable[which], cell) for cell in (DATE, TIME)))

        few = slice(8 * len(self._layout.hops) + 64)
        self._layout.learn_order(first.hops[few], wall_s(few))
        self._step_s = usual_step_s(wall_s(first.hops == first.hops[:1]))

    def _introduce(self) -> None:
        extent = format_range(self.ranges_hz[0][0], self.ranges_hz[-1][1])
        zone = self._zone or "this machine's zone (see --timezone)"
        log.info(
            "%s: %s's log of %s in steps of %s, with %s%s.",
            *(self.name, self._tool, extent, format_hz(self._layout.bin_hz)),
            "linear levels" if self._linear else "levels in dB",
            "" if self._calendar.ambiguity else f" and times in {zone}",
        )
        if self._calendar.ambiguity:
            log.warning("Times are given only from the log's start, because %s.", self._calendar.ambiguity)

    @property
    def progress(self) -> float | None:
        return self._text.offset / self._store.size if self._store.size else None

    @property
    def settings(self) -> dict[str, str | float]:
        return {"format": self._tool, "bin_hz": self._layout.bin_hz}

    def default_bands(self) -> list[Band]:
        # hackrf_sweep does not average, so a band of fewer bins would show only strong signals.
        return log_grid(self.ranges_hz, self._layout.bin_hz, least_bins=5 if self._layout.from_hackrf else 1)

    def start(self, centers_hz: Sequence[float], narrowest_hz: float, dwell_s: float | None) -> None:
        if dwell_s is not None:
            log.info("--dwell does not apply to a sweep log, where a look is one sweep.")
        if narrowest_hz < self._layout.bin_hz * 0.99:
            log.info("A band narrower than the log's step takes the verdict of the bins that it lies in.")

    def preview(self) -> Iterator[Capture]:
        stamps, clock = Stamps(self._zone, self._step_s), Clock(self._step_s)
        first, *later = self._sample
        # A long file's start must weigh no more than any other excerpt.
        share = max((len(sweeps.levels) for sweeps in later), default=0) or None
        parts = (sweeps for sweeps in (first.part(slice(share)), *later) if len(sweeps.levels))
        return (self._capture(self._dated(sweeps, stamps), clock) for sweeps in parts)

    def capture(self, center_hz: float, most_looks: int = 1) -> Capture:
        waiting = self._waiting or next(self._captures, None)
        if waiting is None:
            self._now_s += 0 if self._reported else self._step_s  # to the end of the last sweep
            self._report()
            raise EOFError
        self._waiting = waiting.looks(slice(most_looks, None)) if len(waiting.t_s) > most_looks else None
        capture = waiting.looks(slice(most_looks))
        self._now_s = float(capture.t_s[-1])
        return capture

    def _read_batches(self, first: Sweeps) -> Iterator[Dated]:
        parts = [first] if len(first.levels) else self._read_parts()
        while parts:
            yield self._dated(Sweeps.joined(parts), self._stamps)
            parts = self._read_parts()

    def _read_parts(self) -> list[Sweeps]:
        """At least one sweep, or none at the end."""
        parts: list[Sweeps] = []
        while len(parts) < _BATCH_BLOCKS and self._read_ahead(wait=not parts):
            block = self._coming.popleft().result()
            sweeps = self._gatherer.add(block, last=self._text.ended and not self._coming)
            parts += [sweeps] if len(sweeps.levels) else []
        return parts

    def _read_ahead(self, wait: bool) -> bool:
        """Have the next blocks parsed on other cores, and say whether there are any."""
        while len(self._coming) <= _BATCH_BLOCKS and not self._text.ended:
            text = self._text.block(BLOCK_BYTES, must_wait := wait and not self._coming)
            if not (text or must_wait or self._text.ended):
                break
            self._coming.append(self._readers.submit(self._read_block, text))
        return bool(self._coming)

    def _read_block(self, text: bytes) -> Block:
        return Block.read(Rows(text), self._layout)

    def _dated(self, sweeps: Sweeps, stamps: Stamps) -> Dated:
        return Dated(sweeps.levels, stamps.unix_s(self._calendar.wall_s(sweeps.dates, sweeps.times)))

    def _read_captures(self) -> Iterator[Capture]:
        """Each ends before a step back in the dates, since the epoch moves there."""
        for batch in self._batches:
            steps = np.flatnonzero(np.diff(batch.unix_s) < 0) + 1
            for levels, unix_s in zip(np.split(batch.levels, steps), np.split(batch.unix_s, steps), strict=True):
                capture = self._capture(Dated(levels, unix_s), self._clock)
                self._epoch_s = None if self._calendar.ambiguity else self._clock.epoch_s
                self._missing += int(np.count_nonzero(np.isnan(capture.power)))
                yield capture

    def _capture(self, sweeps: Dated, clock: Clock) -> Capture:
        layout, t_s = self._layout, clock.t_s(sweeps.unix_s)
        power = to_power(sweeps.levels, self._linear)[:, np.newaxis]
        clipped = np.zeros(len(t_s))
        return Capture(power, layout.bins_hz, layout.bin_hz, t_s, self._step_s, clipped, hops=layout.hop_of_bin)

    def _report(self) -> None:
        if self._reported:
            return
        self._reported = True
        if self._text.damage:
            log.warning("%s is cut off or damaged (%s), and was read up to there.", self.name, self._text.damage)
        if skipped := self._gatherer.skipped_lines:
            log.warning("Skipped %s: cut off, not a sweep's, or made with other settings.", _several(skipped, "row"))
        if self._missing:
            log.warning(
                "%s: absent or not a number, and never taken for quiet.", _several(self._missing, "missing value")
            )
        if self._clock.steps_back:
            times = _several(self._clock.steps_back, "time")
            log.warning("The log's clock stepped back %s; its sweeps were judged in the order that they came.", times)
        if self._stamps.repeated_hours:
            log.warning("An hour comes twice, as when summer time ends, and times run on; check --timezone.")

    def close(self) -> None:
        self._readers.shutdown(cancel_futures=True)
        self._report()
        self._store.close()


def _several(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
