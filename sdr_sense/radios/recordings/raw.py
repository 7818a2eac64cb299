"""Raw IQ: samples with no header. Any file could be that, so what is plainly something else is refused here."""

import re
from pathlib import Path

from sdr_sense.errors import InputError
from sdr_sense.radios.base import RadioOptions
from sdr_sense.radios.recordings.facts import Claim, settle
from sdr_sense.radios.recordings.iq import IqRecording
from sdr_sense.radios.recordings.names import read_name
from sdr_sense.radios.recordings.stores import HEAD_BYTES, Store
from sdr_sense.units import parse_zone

# How other files begin, and what to say of them.
_OTHER_FILES = {
    rb"(?is)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)": (
        "is a saved web page, not a recording; download the raw file, not the page that shows it"
    ),
    rb"version https://git-lfs": "is a Git LFS pointer, not the recording itself; fetch it with `git lfs pull`",
    rb"\x1f\x8b\x08[\0-\x1f]|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh\d1AY|PK\x03\x04|7z\xbc\xaf|Rar!|ZIQ_": (
        "is compressed; unpack it first, or pipe it in, as in `zcat FILE | sdr-sense run - ...`"
    ),
    rb"fLaC|OggS|ID3[\2-\4]\0": "is compressed audio, not IQ; record the baseband as WAV or raw IQ",
    rb"\x89PNG|\xff\xd8\xff[\xe0\xe1]..(JFIF|Exif)|%PDF-": "is a picture or a document, not a recording",
    rb"SQLite format 3": "is a database, not a recording; for a history file, use `sdr-sense report`",
    rb"SDRFF": "is soapy_power's binary format; log with `-F rtl_power` instead",
}
_TEXT_BYTES = bytes(range(32, 127)) + b"\t\r\n"


def recognises(store: Store, head: bytes) -> bool:
    return True


def open_recording(store: Store, options: RadioOptions) -> IqRecording:
    _refuse_other_files(store.name, store.read(0, HEAD_BYTES, least=1))
    notes = _portapack_notes(store.path) if store.path else None
    claims = [_read_notes(notes)] if notes else []
    facts = settle(store.name, options, *claims, read_name(store.name, parse_zone(options.timezone)))
    recording = IqRecording.unbroken(store, facts, options)
    recording.files = [*recording.files, *filter(None, [notes])]
    return recording


def _refuse_other_files(name: str, head: bytes) -> None:
    for pattern, problem in _OTHER_FILES.items():
        if re.match(pattern, head):
            raise InputError(f"{name} {problem}")
    has_lines_or_cells = b"\n" in head or not head.strip(b",;\t ")
    if has_lines_or_cells and len(head.translate(None, _TEXT_BYTES)) <= len(head) // 20:
        raise InputError(
            f"{name} is text, but not a log of rtl_power, hackrf_sweep or soapy_power, nor a scan of frequencies "
            "and levels (8 lines or more like 470.125,-98.5); "
            "a scene goes after `sim:`, a band plan after --plan, and settings after -c"
        )


def _portapack_notes(path: Path) -> Path | None:
    """PortaPack writes NAME.TXT beside NAME.C16."""
    beside = (path.with_suffix(suffix) for suffix in (".TXT", ".txt", ".Txt"))
    return next((notes for notes in beside if notes != path and notes.is_file()), None)


def _read_notes(path: Path) -> Claim:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = (line.partition("=") for line in file.read(HEAD_BYTES).lower().splitlines())
    values = {key.strip(): value.strip() for key, _, value in lines}

    def number(key: str) -> float | None:
        try:
            return float(values[key]) if key in values else None
        except ValueError:
            raise InputError(
                f"{path.name}: {key} is '{values[key]:.40}'; write it as a plain number of hertz"
            ) from None

    return Claim(path.name, center_hz=number("center_frequency") or None, sample_rate_hz=number("sample_rate"))
