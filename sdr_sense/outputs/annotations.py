"""SigMF annotations of an IQ recording's busy stretches or transmissions, in a new metadata file."""

import logging
import os
from array import array
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdr_sense.detection import Verdict
from sdr_sense.errors import InputError
from sdr_sense.files import Draft, naming
from sdr_sense.outputs.base import Output, OutputOptions, output_path
from sdr_sense.radios.recordings import sigmf_meta
from sdr_sense.radios.recordings.iq import IqRecording
from sdr_sense.radios.shift import Shifted
from sdr_sense.sensing import Looks, Run, Status, Step

log = logging.getLogger(__name__)

_ROOM = 15  # characters kept for an annotation's count of samples, so that it can grow


@dataclass
class _Stretch:
    band: int
    segment: int
    first: int  # sample
    end: int
    place: int = 0  # in the file
    written_end: int = 0


class _Annotations(Output):
    description: str  # of the file, with a place for the recording's name

    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        recording = run.recording
        self._shift_hz = recording.shift_hz if recording else 0.0
        recording = recording.recording if isinstance(recording, Shifted) else recording
        if not isinstance(recording, IqRecording):
            raise InputError(
                "-F sigmf marks samples in an IQ recording, and this source is not one; "
                "make one with `sdr-sense record`, or use -F json"
            )
        if target and not target.lower().endswith(".json"):
            target = sigmf_meta.sigmf_stem(target) + sigmf_meta.META
        self._path = output_path(target, options)
        if self._path.exists() and not self._path.is_file():
            raise InputError(f"-F sigmf needs an ordinary file, and {self._path} is not one; choose another name")
        self._recording, self._bands = recording, run.bands
        self._starts_s = np.array([segment.t_s for segment in recording.segments])
        self._firsts = np.cumsum([0, *(segment.samples for segment in recording.segments)])

    def open(self) -> None:
        with naming(self._path):
            self._draft = Draft(self._path)
            self._file = self._draft.file
            self._file.write(sigmf_meta.open_ended(self._description(), "annotations"))
        self._first_place = self._file.tell()

    def _description(self) -> dict[str, Any]:
        recording, facts = self._recording, self._recording.facts
        overall = sigmf_meta.global_fields(facts.format, facts.sample_rate_hz)
        overall["core:description"] = self.description.format(recording.name)
        captures = [
            sigmf_meta.capture_fields(
                first, segment.center_hz + self._shift_hz, facts.epoch_s and facts.epoch_s + segment.t_s
            )
            for first, segment in zip(self._firsts.tolist(), recording.segments, strict=False)
        ]
        data = recording.store.path
        # SigMF can only name a file in the same folder, and has no 24-bit samples.
        elsewhere = data and not data.parent.samefile(self._path.parent)
        # A .sigmf-data file belongs to the metadata of the same name, and no other may name it.
        reserved = data and data.suffix.lower() == sigmf_meta.DATA
        if not data or elsewhere or reserved or facts.format == "cs24" or not data.name.isprintable():
            if elsewhere:
                log.info("%s cannot refer to %s, which is in another folder.", self._path.name, recording.name)
            return {"global": overall | {"core:metadata_only": True}, "captures": captures}
        end = 0
        for capture, segment in zip(captures, recording.segments, strict=True):
            if segment.offset > end:
                capture["core:header_bytes"] = segment.offset - end
            end = segment.offset + segment.samples * facts.sample_bytes
        if trailing_bytes := (recording.store.size or 0) - end:
            overall["core:trailing_bytes"] = trailing_bytes
        return {"global": overall | {"core:dataset": data.name}, "captures": captures}


class SigmfAnnotations(_Annotations):
    """SigMF wants annotations in the order in which they start.

    So each is written as it starts, and rewritten in place if it goes on. Memory holds one stretch a band.
    """

    description = "The stretches of {} in which sdr-sense found a band busy"

    def open(self) -> None:
        super().open()
        self._latest: dict[int, _Stretch] = {}
        self._count = 0

    def write(self, step: Step) -> None:
        with naming(self._path):
            self._annotate(step)

    def _annotate(self, step: Step) -> None:
        for looks in sorted(step.looks, key=lambda looks: looks.t_s[0]):
            for stretch in self._stretches(looks):
                latest = self._latest.get(stretch.band)
                if latest and latest.segment == stretch.segment and latest.end >= stretch.first:
                    latest.end = stretch.end
                    continue
                if latest:
                    self._rewrite(latest)
                self._append(stretch)

    def close(self, status: Status) -> None:
        with naming(self._path), closing(self._draft):
            if self.abandoned:
                return
            for stretch in self._latest.values():
                self._rewrite(stretch)
            self._file.write(sigmf_meta.ENDING)
            self._draft.publish()
        log.info("Wrote %d busy stretches to %s.", self._count, self._path)

    def _stretches(self, looks: Looks) -> Iterator[_Stretch]:
        """Each band's runs of busy looks, in the order in which they start."""
        rate_hz = self._recording.facts.sample_rate_hz
        segment = int(np.searchsorted(self._starts_s, looks.t_s[0] + 0.5 / rate_hz)) - 1
        firsts = self._firsts[segment] + np.rint((looks.t_s - self._starts_s[segment]) * rate_hz).astype(np.int64)
        ends = np.minimum(firsts + round(looks.duration_s * rate_hz), self._firsts[segment + 1])
        busy = (looks.verdict == Verdict.BUSY).T  # (bands, looks)
        carries_on = busy[:, :-1] & busy[:, 1:] & (firsts[1:] <= ends[:-1])
        columns, first_looks = np.nonzero(busy & ~np.pad(carries_on, ((0, 0), (1, 0))))
        _, last_looks = np.nonzero(busy & ~np.pad(carries_on, ((0, 0), (0, 1))))
        runs = zip(firsts[first_looks].tolist(), looks.bands[columns].tolist(), ends[last_looks].tolist(), strict=True)
        return (_Stretch(band, segment, first, end) for first, band, end in sorted(runs))

    def _append(self, stretch: _Stretch) -> None:
        stretch.place, stretch.written_end = self._file.tell(), stretch.end
        self._file.write(self._text(stretch))
        self._latest[stretch.band] = stretch
        self._count += 1

    def _rewrite(self, stretch: _Stretch) -> None:
        if stretch.end != stretch.written_end:
            self._file.seek(stretch.place)
            self._file.write(self._text(stretch))
            self._file.seek(0, os.SEEK_END)

    def _text(self, stretch: _Stretch) -> bytes:
        band, count = self._bands[stretch.band], stretch.end - stretch.first
        fields = {
            "core:sample_start": stretch.first,
            "core:sample_count": count,
            "core:freq_lower_edge": float(band.low_hz),
            "core:freq_upper_edge": float(band.high_hz),
            "core:label": band.name,
            "core:comment": "busy",
            "core:generator": "sdr-sense",
        }
        return sigmf_meta.list_item(fields, stretch.place == self._first_place) + b" " * (_ROOM - len(str(count)))


class TransmissionAnnotations(_Annotations):
    """A scan's transmissions come as they end, so they are held, at 48 bytes each, and sorted when the file closes."""

    description = "The transmissions that sdr-sense found in {}"
    _FIELDS = ("duration_s", "center_hz", "width_hz", "snr_db", "signal")

    def open(self) -> None:
        super().open()
        self._values = array("d")

    def write(self, step: Step) -> None:
        for event in step.events:
            if event.event == "transmission":
                self._values.extend([event.t_s, *(event.details[key] for key in self._FIELDS)])  # type: ignore[list-item]

    def close(self, status: Status) -> None:
        with naming(self._path), closing(self._draft):
            if self.abandoned:
                return
            rows = np.frombuffer(self._values).reshape(-1, 1 + len(self._FIELDS))
            for number, (first, end, row) in enumerate(self._places(rows).tolist()):
                _, _, center_hz, width_hz, snr_db, signal = rows[row].tolist()
                fields = {
                    "core:sample_start": first,
                    "core:sample_count": end - first,
                    "core:freq_lower_edge": center_hz - width_hz / 2,
                    "core:freq_upper_edge": center_hz + width_hz / 2,
                    "core:label": f"signal {signal:.0f}",
                    "core:comment": f"{snr_db:.1f} dB over the noise",
                    "core:generator": "sdr-sense",
                }
                self._file.write(sigmf_meta.list_item(fields, not number))
            self._file.write(sigmf_meta.ENDING)
            self._draft.publish()
        log.info("Wrote %d transmission%s to %s.", len(rows), "s" * (len(rows) != 1), self._path)

    def _places(self, rows: np.ndarray) -> np.ndarray:
        """First sample, end and row, in order: one for each of the recording's segments that shows a transmission."""
        rate_hz, places = self._recording.facts.sample_rate_hz, [np.empty((0, 3), np.int64)]
        centers_hz = np.array([segment.center_hz for segment in self._recording.segments]) + self._shift_hz
        for row, (on_s, duration_s, center_hz, width_hz, *_) in enumerate(rows):
            times_s = np.array([on_s, on_s + duration_s])
            begin, stop = self._starts_s.searchsorted(times_s + np.array([0.5, -0.5]) / rate_hz)
            segments = np.arange(max(begin - 1, 0), stop)
            segments = segments[np.abs(centers_hz[segments] - center_hz) < (rate_hz + width_hz) / 2]
            samples = self._firsts[segments] + np.rint((times_s[:, None] - self._starts_s[segments]) * rate_hz)
            firsts, ends = samples.clip(self._firsts[segments], self._firsts[segments + 1]).astype(np.int64)
            places.append(np.stack([firsts, ends, np.full(len(firsts), row)], axis=1)[ends > firsts])
        joined = np.concatenate(places)
        return joined[joined[:, 0].argsort(kind="stable")]
