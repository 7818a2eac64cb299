"""The sweep logs of rtl_power, hackrf_sweep, soapy_power, rtl_power_fftw and RF Explorer.

Bytes become lines (text.py) in the tools' own spelling (forms.py), then cells (rows.py), which the layout of a sweep
(layout.py) sorts into sweeps (gather.py) on one clock (clock.py), in order of time (order.py). replay.py joins these
steps into a `Radio`.
"""

import re
import struct

from sdr_sense.errors import InputError
from sdr_sense.radios.base import Radio, RadioOptions
from sdr_sense.radios.recordings.stores import HEAD_BYTES, Store
from sdr_sense.radios.recordings.sweeps.forms import form_of
from sdr_sense.radios.recordings.sweeps.text import decoder, inflated

_HACKRF_RECORD = struct.Struct("<IQQ")  # its length, and the row's edges in hertz


def is_log(head: bytes) -> bool:
    """Whether a source that begins so is a sweep log, or another output of the same tools."""
    content = inflated(head)
    return bool(_other_output(content) or form_of(decoder(content).decode(content)))


def recognises(store: Store, head: bytes) -> bool:
    # A pipe may so far have delivered only a title, a console message or the start of a gzip stream.
    while store.size is None and not is_log(head) and _may_become_log(head):
        more = store.read(0, HEAD_BYTES, least=len(head) + 1)
        if more == head:
            break
        head = more
    return is_log(head)


def open_recording(store: Store, options: RadioOptions) -> Radio:
    content = inflated(store.read(0, HEAD_BYTES, least=1))
    if not (form := form_of(decoder(content).decode(content))):
        raise InputError(f"{store.name} {_other_output(content)}")
    from sdr_sense.radios.recordings.sweeps.replay import SweepLog  # only a log pays for importing Arrow

    return SweepLog(store, options, form)


def _may_become_log(head: bytes) -> bool:
    content = inflated(head)
    return len(head) < HEAD_BYTES and not re.search(r"[\0-\x08\ufffd]", decoder(content).decode(content))


def _other_output(content: bytes) -> str:
    """What it is and what to do, if it is recognised."""
    if content.startswith(b"SDRFF"):
        return "is soapy_power's binary output; run soapy_power with `-F rtl_power`"
    if len(content) >= _HACKRF_RECORD.size:
        length, low_hz, high_hz = _HACKRF_RECORD.unpack_from(content)
        if high_hz - low_hz == 5_000_000 and low_hz < 1e10 and length % 4 == 0:
            return "is hackrf_sweep's binary output; run hackrf_sweep without -B"
    return ""
