"""The format of the history file: its tables, and how numbers are packed into them."""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sdr_sense.sensing import Totals

APPLICATION_ID = int.from_bytes(b"SDRS")
VERSION = 2

MINUTE, HOUR, DAY = 60, 3600, 86400
UNFINISHED = 0  # the span of the minute in progress, which no hour or day counts yet
FOREVER = DAY << 30
PRESENT_WINDOWS_S = (4, 12, 36)  # kept beside the minutes, which are too coarse to show a jam that has just begun

TABLES = {"series", "totals", "events", "learnt"}  # of every version
ADDED_TABLES = {"present", "outages"}  # by version 2
_ADDED = """
CREATE TABLE outages (
    start_s REAL NOT NULL, alarm INTEGER NOT NULL, series INTEGER NOT NULL REFERENCES series,
    end_s REAL NOT NULL, ended INTEGER NOT NULL, details TEXT NOT NULL,
    PRIMARY KEY (start_s, alarm, series)
) WITHOUT ROWID;
CREATE TABLE present (
    series INTEGER PRIMARY KEY REFERENCES series, time_s REAL NOT NULL, best TEXT, reason TEXT, windows BLOB NOT NULL
);
"""
FROM_VERSION_1 = f"BEGIN; {_ADDED} PRAGMA user_version = {VERSION}; COMMIT;"
SCHEMA = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
CREATE TABLE series (id INTEGER PRIMARY KEY, used INTEGER NOT NULL, description BLOB NOT NULL);
CREATE TABLE totals (
    span_s INTEGER NOT NULL, start_s INTEGER NOT NULL, series INTEGER NOT NULL REFERENCES series,
    slots INTEGER NOT NULL, sums BLOB NOT NULL,
    PRIMARY KEY (span_s, start_s, series)
);
CREATE TABLE events (
    time_s REAL NOT NULL, event TEXT NOT NULL, details TEXT NOT NULL,
    PRIMARY KEY (time_s, event, details)
) WITHOUT ROWID;
CREATE TABLE learnt (series INTEGER PRIMARY KEY REFERENCES series, rewards TEXT, standing TEXT, arrays BLOB NOT NULL);
{_ADDED}
COMMIT;
"""


@dataclass
class Sums:
    """The totals of a stretch of time."""

    slots: int
    values: np.ndarray  # (fields, columns)

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.slots + other.slots, self.values + other.values)

    def __sub__(self, other: "Sums") -> "Sums":
        return Sums(self.slots - other.slots, self.values - other.values)

    def totals(self) -> Totals:
        return Totals(self.values)


def pack(values: np.ndarray, single: bool) -> bytes:
    """Floats with their first bytes together, then their second and so on, which deflate far better."""
    floats = np.ascontiguousarray(values, "<f4" if single else "<f8")
    return zlib.compress(floats.view(np.uint8).reshape(floats.size, floats.itemsize).T.tobytes(), 4)


def unpack(blob: bytes, shape: tuple[int, ...]) -> np.ndarray:
    planes = np.frombuffer(zlib.decompress(blob), np.uint8).reshape(-1, math.prod(shape))
    return planes.T.copy().view(f"<f{len(planes)}").reshape(shape).astype(float)


def floor_to(time_s: float, span_s: int) -> int:
    return int(min(max(time_s, -FOREVER), FOREVER) // span_s) * span_s


def ceil_to(time_s: float, span_s: int) -> int:
    return -floor_to(-time_s, span_s)


def cover(since_s: int, until_s: int, spans_s: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """Tile a range of whole minutes with the fewest rows, as (span_s, since_s, until_s). Spans come longest first."""
    if since_s >= until_s:
        return
    span_s, *shorter_s = spans_s
    first_s, last_s = ceil_to(since_s, span_s), floor_to(until_s, span_s)
    if first_s < last_s:
        yield from cover(since_s, first_s, shorter_s or spans_s)
        yield span_s, first_s, last_s
        yield from cover(last_s, until_s, shorter_s or spans_s)
    else:
        yield from cover(since_s, until_s, shorter_s)
