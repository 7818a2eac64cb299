"""Outputs for scripts: JSON lines, CSV, and the bare name of the best band."""

import csv
import io
from collections.abc import Sequence

import numpy as np
import orjson

from sdr_sense.outputs.base import Output, OutputOptions, Stream
from sdr_sense.sensing import Looks, Observation, Run, Status, Step
from sdr_sense.sensing.records import CAUSE_NAMES, VERDICT_NAMES
from sdr_sense.units import spreadsheet_text


class _Lines(Stream):
    """A line for each observation. Formatting goes by column, since a replay makes a million of them a second."""

    missing: bytes
    separators: Sequence[bytes]  # what goes before each field of an observation, and after the last

    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        super().__init__(target, run, options)
        before = dict(zip(Observation._fields, self.separators, strict=False))
        self._look = b"".join(before[field] + b"%b" for field in Observation._fields[:5])
        self._bands = np.array([before["band"] + self.text(name) for name in run.names], object)
        causes = zip(VERDICT_NAMES, CAUSE_NAMES, strict=True)
        self._causes = np.array(
            [before["verdict"] + self.text(v) + before["cause"] + self.text(c) + before["power_db"] for v, c in causes],
            object,
        )

    def text(self, value: str) -> bytes:
        raise NotImplementedError

    def write(self, step: Step) -> None:
        for looks in step.looks:
            self.send(self._format(looks), looks.cause.size)

    def _numbers(self, values: np.ndarray, digits: int) -> list[bytes]:
        text = orjson.dumps(values.astype(float).round(digits).ravel(), option=orjson.OPT_SERIALIZE_NUMPY)
        return text[1:-1].replace(b"null", self.missing).split(b",")

    def _format(self, looks: Looks) -> bytes:
        rest = (b"%r" % round(looks.duration_s, 9), self.text(looks.radio))
        starts = [
            self._look % (self.text(time) if time else self.missing, t_s, rest[0], b"%d" % slot, rest[1])
            for slot, (time, t_s) in enumerate(zip(looks.times(), self._numbers(looks.t_s, 7), strict=True), looks.slot)
        ]
        pieces = [b"", b"", b"", b"", self.separators[-4], b"", self.separators[-3], b"", self.separators[-2], b""]
        pieces = [*pieces, self.separators[-1]] * looks.cause.size
        pieces[0::11] = np.repeat(np.array(starts, object), len(looks.bands)).tolist()
        pieces[1::11] = self._bands[looks.bands].tolist() * len(starts)
        pieces[2::11] = self._causes[looks.cause].ravel().tolist()
        pieces[3::11] = self._numbers(looks.power_db, 2)
        pieces[5::11] = self._numbers(looks.noise_db, 2)
        pieces[7::11] = self._numbers(looks.rate_bps, 0)
        pieces[9::11] = self._numbers(looks.reward, 4)
        return b"".join(pieces)


class JsonLines(_Lines):
    missing = b"null"
    separators = (b'{"event":"observation","time":', *(b',"%b":' % f.encode() for f in Observation._fields[1:]), b"}\n")

    def text(self, value: str) -> bytes:
        return orjson.dumps(value.encode(errors="replace").decode())

    def write(self, step: Step) -> None:
        super().write(step)
        for event in step.events:
            self.send(orjson.dumps(event.as_dict(), option=orjson.OPT_APPEND_NEWLINE))

    def close(self, status: Status) -> None:
        try:
            summary = orjson.dumps(status.summary(), option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)
            self.send(summary, wait_s=10)
        finally:
            super().close(status)


class JsonEvents(JsonLines):
    """Events and the summary, for `scan` and `assign`. Their looks are at pieces that mean nothing to the user."""

    def write(self, step: Step) -> None:
        super().write(step._replace(looks=[]))


class CsvLines(_Lines):
    missing = b""
    separators = (b"", *(b"," for _ in Observation._fields[1:]), b"\n")

    def text(self, value: str) -> bytes:
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow([spreadsheet_text(value)])
        return line.getvalue().encode(errors="replace")

    def open(self) -> None:
        super().open()
        self.send(",".join(Observation._fields).encode() + b"\n")


class BestName(Output):
    uses_stdout = True

    def close(self, status: Status) -> None:
        if status.advice.best is not None and not self.abandoned:
            print(status.advice.best, flush=True)
