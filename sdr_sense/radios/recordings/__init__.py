"""Replay of files and pipes.

A store (stores.py) gives the bytes, and one of `_FORMATS` reads them. The IQ formats only find the facts (facts.py,
names.py) and where the samples lie; iq.py replays them all. writer.py makes new recordings.
"""

import os
import re
from contextlib import ExitStack
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path

from sdr_sense.errors import InputError
from sdr_sense.files import user_path
from sdr_sense.radios.base import Radio, RadioOptions
from sdr_sense.radios.kinds import KINDS
from sdr_sense.radios.recordings.stores import HEAD_BYTES, File, Pipe, Store

# Each module has `recognises(store, head)` and `open_recording(store, options)`. The first that recognises wins.
_FORMATS = (
    "sigmf",
    "wav",
    "sdriq",
    "sweeps",
    "scans",
    "raw",
)
_TELLING_BYTES = 256  # with this much of a pipe, or a whole line, its format shows


def open_source(source: str, options: RadioOptions) -> Radio:
    _check(options)
    try:
        with ExitStack() as on_failure:
            store = _open_store(source)
            on_failure.callback(store.close)
            head = _head(store)
            formats = (import_module(f"{__name__}.{name}") for name in _FORMATS)
            radio = next(module for module in formats if module.recognises(store, head)).open_recording(store, options)
            on_failure.pop_all()
            return radio
    except OSError as error:
        raise InputError(f"cannot read {error.filename or source}: {error.strerror or error}") from None


def _check(options: RadioOptions) -> None:
    if options.ppm:  # whether the recorder has corrected it already cannot be known
        raise InputError("-p corrects a live radio; leave it out, and give a recording's true centre with --center HZ")


def _open_store(source: str) -> Store:
    if source == "-":
        if os.isatty(0):
            raise InputError("nothing is piped in; use `-` as in `rtl_sdr ... - | sdr-sense run - ...`")
        return Pipe(os.fdopen(0, "rb", buffering=0, closefd=False), "stdin")
    path = user_path(source)
    # A SigMF recording goes by its stem, too.
    names = (Path(f"{path}{suffix}") for suffix in ("", ".sigmf-meta", "-meta", ".sigmf"))
    found = next((name for name in names if name.exists() and not name.is_dir()), None)
    if found is None:
        raise InputError(f"{source} is a folder; name a recording in it" if path.is_dir() else _no_file(source))
    return File.open(found) if found.is_file() else Pipe(found.open("rb", buffering=0), found.name)


def _no_file(source: str) -> str:
    word, rest = re.split(r"(?=:|$)", source, maxsplit=1)
    if re.match(r"(?i)mqtts?://", source):
        return f"{source} is a broker's address, and not a source; to publish there, put -F before it"
    if close := get_close_matches(word.lower(), [kind for kind in KINDS if kind], n=1, cutoff=0.7):
        return f"there is no file or radio called '{source}'; did you mean '{close[0]}{rest}'?"
    if rest.startswith("://"):  # not repeated, since it may hold a token
        return f"{word}://... is a web address; download the recording first, or put quotes round a -F that has spaces"
    return f"there is no file called '{source}'; check the path, or list the radios with `sdr-sense devices`"


def _head(store: Store) -> bytes:
    head = store.read(0, HEAD_BYTES, least=1)
    if not head:
        way_out = "record or download it again" if store.path else "check the program that feeds it"
        raise InputError(f"{store.name} is empty; {way_out}")
    while len(head) < _TELLING_BYTES and not (b"\n" in head and head.isascii()):
        more = store.read(0, HEAD_BYTES, least=len(head) + 1)
        if more == head:
            break
        head = more
    return head
