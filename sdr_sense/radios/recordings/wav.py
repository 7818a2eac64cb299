"""IQ WAV: left is I, right is Q.

The chunks are walked here because general WAV readers skip `auxi`, trust the sizes that recorders get wrong, and stop
at the first of a KiwiSDR's many data chunks.
"""

import logging
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from itertools import islice

from sdr_sense.errors import InputError
from sdr_sense.radios.base import RadioOptions
from sdr_sense.radios.recordings.facts import Claim, settle
from sdr_sense.radios.recordings.iq import ENDLESS, IqRecording
from sdr_sense.radios.recordings.names import read_name
from sdr_sense.radios.recordings.stores import HEAD_BYTES, Joined, Store
from sdr_sense.units import parse_zone

log = logging.getLogger(__name__)

_FORMATS = {(1, 8): "cu8", (1, 16): "cs16", (1, 24): "cs24", (1, 32): "cs32", (3, 32): "cf32", (3, 64): "cf64"}
_EXTENSIBLE = 0xFFFE  # the real format tag then comes later in the chunk
_WRAP = 1 << 32
_MOST_HEADER_BYTES, _MOST_HEADER_CHUNKS = 1 << 24, 1000
_MOST_DATA_CHUNKS = 2_000_000  # a day of a KiwiSDR
_AUDIO_NAME = re.compile(r"^audio_\d+hz|_af\.wav$", re.IGNORECASE)  # as SDR++, HDSDR and SDR# name their audio


def recognises(store: Store, head: bytes) -> bool:
    return head[:4] in (b"RIFF", b"RF64", b"BW64") and head[8:12] == b"WAVE"


def open_recording(store: Store, options: RadioOptions) -> IqRecording:
    chunks, offset, declared = _header(store)
    header = _read_fmt(store.name, chunks.get(b"fmt ", b""))
    if _AUDIO_NAME.search(store.name):
        raise InputError(f"{store.name} is named as demodulated audio, not IQ; record the baseband instead")
    if declared == _WRAP - 1 and len(chunks.get(b"ds64", b"")) >= 16:
        (declared,) = struct.unpack_from("<Q", chunks[b"ds64"], 8)
    size = _true_size(store, offset, declared)
    pieces = [(offset, size)]
    if store.size is not None:
        pieces += _after_data(store, offset + size + size % 2, chunks)
    elif b"kiwi" in chunks:
        raise InputError("a KiwiSDR recording cannot be read from a pipe; give the name of its file")

    zone = parse_zone(options.timezone)
    named, auxi = read_name(store.name, zone), _read_auxi(chunks.get(b"auxi", b""), zone or UTC)
    if named.start:  # a name shows whether its time is UTC; auxi does not
        auxi = replace(auxi, start=None)
    if (named.center_hz or 0) >= _WRAP:  # more than auxi can hold
        auxi = replace(auxi, center_hz=None)
    facts = settle(store.name, options, header, auxi, named)
    if len(pieces) == 1:
        return IqRecording.unbroken(store, facts, options, offset, size)
    recording = IqRecording.unbroken(Joined(store, pieces), facts, options)
    recording.files = [store.path] if store.path else []
    return recording


def _chunks(store: Store, offset: int) -> Iterator[tuple[bytes, int, int]]:
    """The tag, offset and declared size of each chunk from `offset` on."""
    while len(start := store.read(offset, 8)) == 8 and re.fullmatch(rb"[ -~]{4}", start[:4]):
        tag, size = struct.unpack("<4sI", start)
        yield tag, offset + 8, size
        offset += 8 + size + size % 2


def _header(store: Store) -> tuple[dict[bytes, bytes], int, int]:
    """The chunks before the samples; then where those start, and their declared size."""
    chunks: dict[bytes, bytes] = {}
    for tag, offset, size in islice(_chunks(store, 12), _MOST_HEADER_CHUNKS):
        if tag == b"data":
            return chunks, offset, size
        if offset + size > _MOST_HEADER_BYTES:
            break
        chunks[tag] = store.read(offset, min(size, HEAD_BYTES))
    raise InputError(f"{store.name} is a WAV file with no samples, or its header is damaged; record it again")


def _true_size(store: Store, offset: int, declared: int) -> int:
    if store.size is None:
        # A program that writes to a pipe cannot know the size, and puts nothing or something huge.
        return declared if 0 < declared < 0x7FFF0000 else ENDLESS
    left = store.size - offset
    # Past 4 GiB the size wraps round, or sticks at its largest; a few small chunks may follow the samples.
    wrapped = declared + (left - declared) // _WRAP * _WRAP
    if 0 < declared <= left and wrapped == declared and declared != _WRAP - 1:
        return declared
    size = wrapped if declared < wrapped and left - wrapped < HEAD_BYTES else left
    if size:
        log.warning("%s declares %d bytes of samples but holds %d; all are read.", store.name, declared, size)
    return size


def _after_data(store: Store, offset: int, chunks: dict[bytes, bytes]) -> list[tuple[int, int]]:
    """Further pieces of data. An `auxi` among them is added to `chunks`."""
    pieces, end = [], store.size or 0
    for tag, start, size in _chunks(store, offset):
        if tag == b"data":
            pieces.append((start, min(size, end - start)))
        elif tag == b"auxi":
            chunks.setdefault(tag, store.read(start, min(size, HEAD_BYTES)))
        if len(pieces) > _MOST_DATA_CHUNKS:
            raise InputError(f"{store.name} has over {_MOST_DATA_CHUNKS:,} data chunks; split the recording")
    return pieces


def _read_fmt(name: str, chunk: bytes) -> Claim:
    if len(chunk) < 16:
        raise InputError(f"{name} is a WAV file that does not say its format; its header is damaged")
    tag, channels, rate_hz, _, _, bits = struct.unpack_from("<HHIIHH", chunk)
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(chunk[24:26], "little")
    if channels != 2:
        found = "is mono audio" if channels == 1 else f"has {channels} channels"
        raise InputError(f"{name} {found}, and IQ takes two channels; record the baseband (IQ) instead")
    if (tag, bits) not in _FORMATS:
        raise InputError(f"{name} holds {bits}-bit samples in WAV format {tag}; save it as plain PCM or float")
    return Claim("its header", _FORMATS[tag, bits], sample_rate_hz=rate_hz)


def _read_auxi(chunk: bytes, zone: tzinfo) -> Claim:
    center_hz, start = 0, None
    text = chunk.replace(b"\0", b"")  # SDR Console writes XML, in characters of one or two bytes
    if b"<?xml" in text[:8] or b"RadioCenterFreq" in text:
        if match := re.search(rb'RadioCenterFreq="(\d{1,13})', text):
            center_hz = int(match[1])
    elif len(chunk) >= 36:
        year, month, _, day, hour, minute, second, ms, center_hz = struct.unpack_from("<8H16xI", chunk)
        with suppress(ValueError):
            start = datetime(year, month, day, hour, minute, second, 1000 * ms, zone)
    return Claim("its header", center_hz=center_hz or None, start=start)
