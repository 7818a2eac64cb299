"""A plan in a user's file, whichever program wrote it."""

from pathlib import Path

from sdr_sense.documents import read_small_file
from sdr_sense.errors import InputError
from sdr_sense.plans.bookmarks import read_bookmarks
from sdr_sense.plans.entries import plan_of
from sdr_sense.plans.plan import Plan, read_yaml_plan
from sdr_sense.plans.spreadsheet import read_table
from sdr_sense.tables import decode

_MAX_BYTES = 8_000_000  # SDR# takes 400 bytes a bookmark
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods; .xls


def read_plan_file(path: Path, width_hz: float | None) -> Plan:
    content = read_small_file(path, _MAX_BYTES)
    if content.startswith(_WORKBOOKS):
        raise InputError(f"{path} is a workbook or an archive; save the sheet with the channels as CSV")
    if path.suffix.lower() == ".img":
        raise InputError(f"{path} is an image of a radio's memory; open it in CHIRP, and export it as CSV")
    text = decode(content)
    if (entries := read_bookmarks(path, text)) is None:
        if path.suffix.lower() in (".yaml", ".yml", ".json"):
            return read_yaml_plan(path, width_hz, text)
        entries = read_table(path, text, width_hz)
    return plan_of(path, entries, width_hz)
