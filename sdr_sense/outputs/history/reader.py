"""Reading a history, from any thread or process, while its writer runs."""

import io
import math
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import orjson

from sdr_sense.bands import Band
from sdr_sense.errors import InputError
from sdr_sense.outputs.history import layout
from sdr_sense.outputs.history.layout import DAY, FIELDS, HOUR, MINUTE, UNFINISHED, Series, Sums
from sdr_sense.sensing import Totals

_CHECKED_BYTES = 64 << 20  # a larger file would take too long to check whole, so only what is read is checked
_RANGE = "span_s = ? AND start_s >= ? AND start_s < ?"


class _Damage(Exception):
    """Something stored is not what was written."""


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (zlib.error, BadZipFile, ValueError, TypeError, KeyError) as error:
        raise _Damage("a stored record cannot be decoded") from error


def _foreign(path: Path) -> InputError:
    return InputError(f"{path} is not an sdr-sense history, and was left as it is; name another file")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong with the file into a message for its owner."""
    try:
        yield
    except (sqlite3.Error, _Damage) as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            raise _foreign(path) from error
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
            raise InputError(
                f"{path} is damaged ({error}), and was left as it is; restore a backup, or move it away to start afresh"
            ) from error
        raise InputError(f"cannot use the history {path} ({error}); check its permissions and the disk") from error


def is_blank(db: sqlite3.Connection, path: Path) -> bool:
    """Whether this file has yet to become a history. One that cannot be used as a history is refused."""
    application, version = db.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    # SQLite takes a file of one byte for an empty one.
    if not (application or version or tables or path.stat().st_size == 1):
        return True
    if application != layout.APPLICATION_ID:
        raise _foreign(path)
    if version > layout.VERSION:
        raise InputError(
            f"{path} was written by a newer sdr-sense (format {version}; this one reads {layout.VERSION}), "
            "and was left as it is; upgrade, or name another file"
        )
    if missing := layout.TABLES - tables:
        raise _Damage(f"it has no table of {min(missing)}")
    return False


class Reader:
    """Queries on one connection. Times are Unix times, and a range takes in every minute that it touches."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    @cached_property
    def series(self) -> dict[int, Series]:
        """By id, the one used last first."""
        with _decoding():
            rows = self.db.execute("SELECT id, description FROM series ORDER BY used DESC")
            described = {number: orjson.loads(text) for number, text in rows}
            return {n: Series(**d | {"bands": [Band(**band) for band in d["bands"]]}) for n, d in described.items()}

    def check(self) -> None:
        """Look for damage. SQLite checks its own structure, and each packed record carries a checksum."""
        (size,) = self.db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()
        if size > _CHECKED_BYTES:
            return
        if self.db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise _Damage("SQLite's integrity check fails")
        with _decoding():
            for number, blob in self.db.execute("SELECT series, sums FROM totals"):
                layout.unpack(blob, self.series[number])
        for number in self.series:
            self.learnt(number)

    def rows(self, span_s: int, since_s: int, until_s: int) -> Iterator[tuple[int, int, Sums]]:
        """Each row's start, series and sums, as stored."""
        query = f"SELECT start_s, series, slots, sums FROM totals WHERE {_RANGE}"
        with _decoding():
            for start_s, number, slots, blob in self.db.execute(query, (span_s, since_s, until_s)):
                yield start_s, number, Sums(slots, layout.unpack(blob, self.series[number]))

    def _buckets(
        self, bands: Sequence[Band], since_s: float, until_s: float, bucket_s: int | None, without: int | None = None
    ) -> dict[int, Sums]:
        spans_s = [span_s for span_s in (DAY, HOUR, MINUTE) if (bucket_s or DAY) % span_s == 0]
        wanted = layout.edges(bands)
        places = {number: _places(series, wanted) for number, series in self.series.items() if number != without}
        buckets: dict[int, Sums] = {}
        for piece in _pieces(since_s, until_s, spans_s):
            for start_s, number, sums in self.rows(*piece):
                if place := places.get(number):
                    key = layout.floor_to(start_s, bucket_s) if bucket_s else 0
                    bucket = buckets.setdefault(key, Sums(0, np.zeros((len(FIELDS), len(bands)))))
                    bucket.slots += sums.slots
                    bucket.values[place[0]] += sums.values[place[1]]
        return buckets

    def total(
        self, bands: Sequence[Band], since_s: float = -math.inf, until_s: float = math.inf, without: int | None = None
    ) -> Sums:
        """The sums of these bands over a range, from every series but `without`."""
        nothing = Sums(0, np.zeros((len(FIELDS), len(bands))))
        return self._buckets(bands, since_s, until_s, None, without).get(0, nothing)

    def timeline(
        self, bands: Sequence[Band], since_s: float, until_s: float, bucket_s: float
    ) -> list[tuple[float, Totals]]:
        """The start and totals of each bucket that holds any. Buckets lie on multiples of their length."""
        buckets = self._buckets(bands, since_s, until_s, max(layout.ceil_to(bucket_s, MINUTE), MINUTE))
        return [(float(start_s), buckets[start_s].totals()) for start_s in sorted(buckets)]

    def series_between(self, since_s: float, until_s: float) -> list[Series]:
        """Those with anything in this range, the one used last first."""
        query = f"SELECT DISTINCT series FROM totals WHERE {_RANGE}"
        pieces = _pieces(since_s, until_s, (DAY, HOUR, MINUTE))
        present = {number for piece in pieces for (number,) in self.db.execute(query, piece)}
        return [series for number, series in self.series.items() if number in present]

    def extent(self, since_s: float = -math.inf, until_s: float = math.inf) -> tuple[int, int] | None:
        """The start of the first minute in this range that holds anything, and the end of the last."""
        whole_s = layout.floor_to(since_s, MINUTE), layout.ceil_to(until_s, MINUTE)
        starts_s = [
            self.db.execute(f"SELECT {end}(start_s) FROM totals WHERE {_RANGE}", (span_s, *whole_s)).fetchone()[0]
            for span_s in (UNFINISHED, MINUTE)
            for end in ("min", "max")
        ]
        found_s = [start_s for start_s in starts_s if start_s is not None]
        return (min(found_s), max(found_s) + MINUTE) if found_s else None

    def starts_before(self, until_s: int, span_s: int) -> list[int]:
        """When the finished minutes, hours or days before this time start, the latest first."""
        query = f"SELECT DISTINCT start_s FROM totals WHERE {_RANGE} ORDER BY start_s DESC"
        return [start_s for (start_s,) in self.db.execute(query, (span_s, -layout.FOREVER, until_s))]

    def events(self, since_s: float, until_s: float) -> Iterator[tuple[float, str, dict[str, Any]]]:
        """Each event's time, kind and details."""
        query = "SELECT time_s, event, details FROM events WHERE time_s >= ? AND time_s < ? ORDER BY time_s"
        whole_s = layout.floor_to(since_s, MINUTE), layout.ceil_to(until_s, MINUTE)
        with _decoding():
            for time_s, event, details in self.db.execute(query, whole_s):
                yield time_s, event, orjson.loads(details)

    def learnt(self, number: int) -> tuple[str | None, str | None, dict[str, np.ndarray]]:
        """What the rewards meant in a series, its standing advice, and the policy's arrays."""
        row = self.db.execute("SELECT rewards, standing, arrays FROM learnt WHERE series = ?", (number,)).fetchone()
        if row is None:
            return None, None, {}
        with _decoding(), np.load(io.BytesIO(row[2]), allow_pickle=False) as arrays:
            return row[0], row[1], dict(arrays)


def _pieces(since_s: float, until_s: float, spans_s: Sequence[int]) -> list[tuple[int, int, int]]:
    whole_s = layout.floor_to(since_s, MINUTE), layout.ceil_to(until_s, MINUTE)
    return [*layout.cover(*whole_s, spans_s), (UNFINISHED, *whole_s)]


def _places(series: Series, wanted: list[tuple[float, float]]) -> tuple[Any, Any] | None:
    """Where a series' values go among today's fields and the wanted bands, and where they come from."""
    stored = layout.edges(series.bands)
    if stored == wanted and series.fields == FIELDS:
        return ..., ...
    pairs = []
    for ours, theirs in ((FIELDS, series.fields), (wanted, stored)):
        index = {key: number for number, key in enumerate(theirs)}
        pairs.append(np.array([(number, index[key]) for number, key in enumerate(ours) if key in index]).T)
    if not all(pair.size for pair in pairs):
        return None
    return np.ix_(pairs[0][0], pairs[1][0]), np.ix_(pairs[0][1], pairs[1][1])


@contextmanager
def read_history(path: str | Path) -> Iterator[Reader]:
    """A read-only view of the file as it is at this moment."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"there is no history file at {path}; `sdr-sense run --history FILE` makes one")
    with explained(path), closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", 10, uri=True)) as db:
        db.execute("BEGIN")
        if not is_blank(db, path):
            yield Reader(db)
            return
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(layout.SCHEMA)
        yield Reader(db)


def read_timeline(
    path: str | Path, names: Sequence[str], since_s: float, until_s: float, bucket_s: float
) -> list[tuple[float, Totals]]:
    """`Reader.timeline` for the bands that last had these names. An unknown name has zeros."""
    with read_history(path) as reader:
        known = {band.name: band for series in reversed(reader.series.values()) for band in series.bands}
        bands = [known.get(name) or Band(name, -2.0, -1.0) for name in names]
        return reader.timeline(bands, since_s, until_s, bucket_s)
