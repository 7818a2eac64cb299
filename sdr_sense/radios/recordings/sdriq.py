"""SDRangel's .sdriq: a header of 32 bytes, then 16-bit samples, or 24-bit ones in 32-bit words."""

import struct
import zlib
from datetime import UTC, datetime

from sdr_sense.errors import InputError
from sdr_sense.radios.base import RadioOptions
from sdr_sense.radios.recordings.facts import Claim, settle
from sdr_sense.radios.recordings.iq import IqRecording
from sdr_sense.radios.recordings.stores import Store

_HEADER = struct.Struct("<IQQI4xI")  # rate, centre, start, bits a value, CRC-32 of all before it
_SAMPLE_TYPES = {16: "cs16", 24: "cs32"}
_LATEST_S = 7e9  # early versions count the start in seconds, and later ones in milliseconds


def _is_sound(head: bytes) -> bool:
    if len(head) < _HEADER.size:
        return False
    *_, bits, checksum = _HEADER.unpack_from(head)
    return bits in _SAMPLE_TYPES and checksum == zlib.crc32(head[: _HEADER.size - 4])


def recognises(store: Store, head: bytes) -> bool:
    return _is_sound(head) or store.name.lower().endswith(".sdriq")


def _start(stamp: int) -> datetime | None:
    unix_s = stamp if stamp < _LATEST_S else stamp / 1000
    return datetime.fromtimestamp(unix_s, UTC) if unix_s < _LATEST_S else None


def open_recording(store: Store, options: RadioOptions) -> IqRecording:
    if _is_sound(head := store.read(0, _HEADER.size)):
        rate_hz, center_hz, stamp, bits, _ = _HEADER.unpack(head)
        claim = Claim("its header", _SAMPLE_TYPES[bits], center_hz, rate_hz or None, _start(stamp))
    elif options.format and options.center_hz is not None and options.sample_rate_hz:
        claim, bits = Claim("its header"), 24
    else:
        raise InputError(
            f"the header of {store.name} is damaged, or from an early SDRangel; add --center HZ, -s RATE and "
            "--format cs16, or cs32 if it was recorded with 24 bits"
        )
    facts = settle(store.name, options, claim)
    facts = facts._replace(bits=bits if facts.format == "cs32" else None)
    return IqRecording.unbroken(store, facts, options, _HEADER.size)
