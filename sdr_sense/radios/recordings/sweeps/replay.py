"""A sweep log as a radio. One sweep is one look at every band."""

import logging
import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC

import numpy as np

from sdr_sense.bands import Band, round_grid
from sdr_sense.capture import Capture
from sdr_sense.errors import InputError
from sdr_sense.radios.base import RadioOptions
from sdr_sense.radios.recordings.base import Recording
from sdr_sense.radios.recordings.stores import Store
from sdr_sense.radios.recordings.sweeps.clock import Calendar, Clock, usual_step_s
from sdr_sense.radios.recordings.sweeps.forms import Form
from sdr_sense.radios.recordings.sweeps.gather import Block, Gatherer, Sweeps, looks_linear, to_power
from sdr_sense.radios.recordings.sweeps.layout import Layout
from sdr_sense.radios.recordings.sweeps.rows import DATE, HIGH, LOW, TIME, Rows
from sdr_sense.radios.recordings.sweeps.text import BLOCK_BYTES, Text
from sdr_sense.units import format_hz, format_range, parse_zone

log = logging.getLogger(__name__)

_START_BYTES = 4 << 20  # are read before the first verdict, if they are at hand
_MOST_START_BYTES = 1 << 27  # a first sweep must end within this
_BATCH_BLOCKS = 6
_MOST_READERS = 3  # more would wait for the detector
_EXCERPTS = 64
_EXCERPTS_BYTES = 8 << 20


class SweepLog(Recording):
    def __init__(self, store: Store, options: RadioOptions) -> None:
        super().__init__(store, options)
        self._store, self._text = store, Text(store)
        self._form: Form | None = None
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
        from_soapy = self._form is not None and self._form.float_hz
        self._tool = "soapy_power" if from_soapy else "hackrf_sweep" if layout.from_hackrf else "rtl_power"
        self._zone = UTC if from_soapy else zone
        self._clock = Clock(self._zone, self._step_s)

        self._gatherer = Gatherer(layout)
        sweeps = self._gatherer.add(first, last=self._text.ended)
        # An excerpt begins in mid-sweep.
        self._sample = [sweeps, *(Gatherer(layout).add(block).part(slice(1, None)) for block in blocks)]
        self._waiting = self._next_capture(sweeps) if len(sweeps.levels) else None
        self._readers = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_READERS))
        self._coming: deque[Future[Block]] = deque()
        self._introduce()

    def _plain(self, text: bytes) -> bytes:
        self._form = self._form or Form.of(text[: 1 << 18].decode(errors="replace"))
        return self._form.plain(text) if self._form else text

    def _read_start(self) -> Rows:
        """Up to where a row's frequency repeats, which shows what a sweep is made of."""
        self._store.gather(_START_BYTES)
        texts: list[bytes] = []
        lows_hz: set[float] = set()
        length = count = 0
        while count == len(lows_hz) and not self._text.ended:
            if length > _MOST_START_BYTES:
                raise InputError(f"no sweep ends in the first {length >> 20} MB of {self.name}; use a wider step")
            texts.append(self._plain(self._text.block(_START_BYTES)))
            rows = Rows(texts[-1])
            found_hz = rows.column(LOW)[rows.column(LOW) < rows.column(HIGH)].tolist()
            lows_hz.update(found_hz)
            length, count = length + len(texts[-1]), count + len(found_hz)
        self._sweep_bytes = length * len(lows_hz) // max(count, 1)
        self._inflation = length / max(self._text.offset, 1)
        return rows if len(texts) == 1 else Rows(b"".join(texts))

    def _read_excerpts(self) -> Iterator[Rows]:
        """Stretches of a few sweeps each, from all over a file."""
        if self._store.size is not None and not self._text.ended:
            size = max(_EXCERPTS_BYTES // _EXCERPTS, 3 * self._sweep_bytes)
            places = max(min(_EXCERPTS, int(min(3 * _EXCERPTS_BYTES, self._store.size * self._inflation)) // size), 1)
            yield from (Rows(self._plain(text)) for text in Text(self._store).excerpts(places, size))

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
            "" if self._calendar.doubt else f" and times in {zone}",
        )
        if self._calendar.doubt:
            log.warning("Times are given only from the log's start, because %s.", self._calendar.doubt)

    @property
    def progress(self) -> float | None:
        return self._text.offset / self._store.size if self._store.size else None

    @property
    def settings(self) -> dict[str, str | float]:
        return {"format": self._tool, "bin_hz": self._layout.bin_hz}

    def default_bands(self) -> list[Band]:
        return round_grid(self.ranges_hz, self._layout.bin_hz)

    def start(self, centers_hz: Sequence[float], narrowest_hz: float, dwell_s: float | None) -> None:
        if dwell_s is not None:
            log.info("--dwell does not apply to a sweep log, where a look is one sweep.")
        if narrowest_hz < self._layout.bin_hz * 0.99:
            log.info("A band narrower than the log's step takes the verdict of the bins that it lies in.")

    def preview(self) -> Iterator[Capture]:
        clock = Clock(self._zone, self._step_s)
        first, *later = self._sample
        # A long file's start must weigh no more than any other excerpt.
        share = max((len(sweeps.levels) for sweeps in later), default=0) or None
        return (self._capture(sweeps, clock) for sweeps in (first.part(slice(share)), *later) if len(sweeps.levels))

    def capture(self, center_hz: float, most_looks: int = 1) -> Capture:
        waiting = self._waiting or self._read_batch()
        if waiting is None:
            self._now_s += 0 if self._reported else self._step_s  # to the end of the last sweep
            self._report()
            raise EOFError
        self._waiting = waiting.looks(slice(most_looks, None)) if len(waiting.t_s) > most_looks else None
        capture = waiting.looks(slice(most_looks))
        self._now_s = float(capture.t_s[-1])
        return capture

    def _read_batch(self) -> Capture | None:
        """At least one sweep, or None at the end."""
        parts: list[Sweeps] = []
        while len(parts) < _BATCH_BLOCKS and self._read_ahead(wait=not parts):
            block = self._coming.popleft().result()
            sweeps = self._gatherer.add(block, last=self._text.ended and not self._coming)
            parts += [sweeps] if len(sweeps.levels) else []
        return self._next_capture(Sweeps.joined(parts)) if parts else None

    def _read_ahead(self, wait: bool) -> bool:
        """Have the next blocks parsed on other cores, and say whether there are any."""
        while len(self._coming) <= _BATCH_BLOCKS and not self._text.ended:
            text = self._plain(self._text.block(BLOCK_BYTES, wait and not self._coming))
            if not text and not self._text.ended:
                break
            self._coming.append(self._readers.submit(self._read_block, text))
        return bool(self._coming)

    def _read_block(self, text: bytes) -> Block:
        return Block.read(Rows(text), self._layout)

    def _next_capture(self, sweeps: Sweeps) -> Capture:
        capture = self._capture(sweeps, self._clock)
        self._epoch_s = None if self._calendar.doubt else self._clock.epoch_s
        self._missing += int(np.count_nonzero(np.isnan(capture.power)))
        return capture

    def _capture(self, sweeps: Sweeps, clock: Clock) -> Capture:
        layout, t_s = self._layout, clock.t_s(self._calendar.wall_s(sweeps.dates, sweeps.times))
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
            log.warning(
                "The log's clock stepped back %s; times run on instead.", _several(self._clock.steps_back, "time")
            )

    def close(self) -> None:
        self._readers.shutdown(cancel_futures=True)
        self._report()
        self._store.close()


def _several(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
