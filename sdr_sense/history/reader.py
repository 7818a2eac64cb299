"""Reading a history, from any thread or process, while its writer runs."""

import io
import math
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
import orjson

from sdr_sense.errors import InputError
from sdr_sense.files import user_path
from sdr_sense.history import layout
from sdr_sense.history.layout import DAY, HOUR, MINUTE, PRESENT_WINDOWS_S, UNFINISHED, Sums
from sdr_sense.history.series import Placement, Series
from sdr_sense.sensing.patterns import PATTERN_DAYS, Outage, Pattern, find_patterns
from sdr_sense.sensing.totals import FIELDS, WINDOW_FIELDS, WINDOW_ROWS, Totals

_WINDOW_GROWTH = 1.4  # from one stretch of the latest minutes to the next
_CHECKED_BYTES = 64 << 20  # a larger file would take too long to check whole, so only what is read is checked
_RANGE = "span_s = ? AND start_s >= ? AND start_s < ?"


class Present(NamedTuple):
    """The advice and the last seconds of evidence of a series' latest run, as it was last saved."""

    time_s: float
    best: str | None
    reason: str
    windows: np.ndarray  # (PRESENT_WINDOWS_S, window fields, columns)


class StoredSignal(NamedTuple):
    """The figures are those of the latest scan that heard it."""

    center_hz: float
    width_hz: float
    snr_db: float
    first_s: float  # Unix times
    last_s: float
    duty: float
    period_s: float | None


class _Damage(Exception):
    """Something stored is not what was written."""


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (zlib.error, BadZipFile, ValueError, TypeError, KeyError) as error:
        raise _Damage("a stored record cannot be decoded") from error


def _not_a_history(path: Path) -> InputError:
    return InputError(f"{path} is not an sdr-sense history, and was left as it is; name another file")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong with the file into a message for its owner."""
    try:
        yield
    except (sqlite3.Error, _Damage) as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            raise _not_a_history(path) from error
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
        raise _not_a_history(path)
    if version > layout.VERSION:
        raise InputError(
            f"{path} was written by a newer sdr-sense (format {version}; this one reads {layout.VERSION}), "
            "and was left as it is; upgrade, or name another file"
        )
    if missing := (layout.TABLES | (layout.ADDED_TABLES if version > 1 else set())) - tables:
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
            return {number: Series.from_json(orjson.loads(text)) for number, text in rows}

    @cached_property
    def version(self) -> int:
        return self.db.execute("PRAGMA user_version").fetchone()[0]

    def check(self) -> None:
        """Look for damage. SQLite checks its own structure, and each packed record carries a checksum."""
        (size,) = self.db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()
        if size > _CHECKED_BYTES:
            return
        if self.db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise _Damage("SQLite's integrity check fails")
        with _decoding():
            for number, blob in self.db.execute("SELECT series, sums FROM totals"):
                self._unpack(blob, number)
        for number in self.series:
            self.learnt(number)
            self.present(number)

    def _unpack(self, blob: bytes, number: int) -> np.ndarray:
        return layout.unpack(blob, (len(self.series[number].fields), len(self.series[number].columns)))

    def rows(self, span_s: int, since_s: int, until_s: int) -> Iterator[tuple[int, int, Sums]]:
        """Each row's start, series and sums, as stored."""
        query = f"SELECT start_s, series, slots, sums FROM totals WHERE {_RANGE}"
        with _decoding():
            for start_s, number, slots, blob in self.db.execute(query, (span_s, since_s, until_s)):
                yield start_s, number, Sums(slots, self._unpack(blob, number))

    def _placements(self, wanted: Series, without: int | None, any_levels: bool = False) -> dict[int, Placement]:
        """For each series that may count towards `wanted`. Simulated and real data never mix."""
        alike = (n for n, series in self.series.items() if n != without and series.simulated == wanted.simulated)
        return {number: Placement(self.series[number], wanted, any_levels) for number in alike}

    def _buckets(
        self, wanted: Series, placements: dict[int, Placement], since_s: float, until_s: float, bucket_s: int | None
    ) -> dict[int, Sums]:
        spans_s = [span_s for span_s in (DAY, HOUR, MINUTE) if (bucket_s or DAY) % span_s == 0]
        buckets: dict[int, Sums] = defaultdict(lambda: Sums(0, Totals.zeros(len(wanted.columns)).values))
        for piece in _pieces(since_s, until_s, spans_s):
            for start_s, number, sums in self.rows(*piece):
                if place := placements.get(number):
                    bucket = layout.floor_to(start_s, bucket_s) if bucket_s else 0
                    buckets[bucket] += Sums(sums.slots, place(sums.values))
        return buckets

    def total(
        self, wanted: Series, since_s: float = -math.inf, until_s: float = math.inf, without: int | None = None
    ) -> Sums:
        """The sums over a range in the columns of `wanted`, from every series but `without`."""
        return self._buckets(wanted, self._placements(wanted, without), since_s, until_s, None)[0]

    def windows(self, wanted: Series, since_s: float, until_s: float, without: int | None = None) -> Totals:
        """The window fields over ever longer stretches at the end of a range, as a ledger keeps them."""
        placements, windows = self._placements(wanted, without), []
        so_far, length_s = np.zeros((len(WINDOW_FIELDS), len(wanted.columns))), float(MINUTE)
        if (latest := self.latest(since_s, until_s)) and (place := placements.get(latest[0])):
            padding = ((0, len(FIELDS) - len(WINDOW_FIELDS)), (0, 0))
            windows += [place(np.pad(window, padding))[WINDOW_ROWS] for window in latest[1].windows]
        while extent := self.extent(since_s, until_s):
            until_s = layout.floor_to(max(extent[1] - length_s, extent[0]), MINUTE)
            so_far = so_far + self._buckets(wanted, placements, until_s, extent[1], None)[0].values[WINDOW_ROWS]
            windows.append(so_far)
            length_s *= _WINDOW_GROWTH
        windows.sort(key=lambda window: Totals(window).watched_s.max())
        return Totals(np.array(windows).reshape(-1, *so_far.shape))

    def timeline(self, wanted: Series, since_s: float, until_s: float, bucket_s: float) -> list[tuple[float, Totals]]:
        """The start and the totals by band of each bucket that holds any. Buckets lie on multiples of their length."""
        whole_s = max(layout.ceil_to(bucket_s, MINUTE), MINUTE)
        placements = self._placements(wanted, None, any_levels=whole_s == MINUTE)
        buckets = self._buckets(wanted, placements, since_s, until_s, whole_s)
        return [(float(start_s), wanted.by_band(buckets[start_s].totals())) for start_s in sorted(buckets)]

    def present(self, number: int) -> Present | None:
        query = "SELECT time_s, best, reason, windows FROM present WHERE series = ?"
        if self.version == 1 or not (row := self.db.execute(query, (number,)).fetchone()):
            return None
        shape = (len(PRESENT_WINDOWS_S), len(WINDOW_FIELDS), len(self.series[number].columns))
        with _decoding():
            return Present(row[0], row[1], row[2], layout.unpack(row[3], shape))

    def latest(self, since_s: float, until_s: float) -> tuple[int, Present] | None:
        """The series whose run was saved in the last minute of this range, and its `Present`."""
        if extent := self.extent(since_s, until_s):
            for number in self.series:
                if (present := self.present(number)) and extent[1] - MINUTE <= present.time_s < extent[1]:
                    return number, present
        return None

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

    def outages(self, since_s: float, until_s: float) -> list[Outage]:
        """Those that reach into this range, by their start."""
        if self.version == 1:
            return []
        query = "SELECT start_s, end_s, ended, details FROM outages WHERE start_s < ? AND end_s > ? ORDER BY start_s"
        with _decoding():
            rows = [(*row[:3], *orjson.loads(row[3])) for row in self.db.execute(query, (until_s, since_s))]
            return [
                Outage(start_s, end_s, bool(ended), tuple(bands), *rest) for start_s, end_s, ended, bands, *rest in rows
            ]

    def has_scans(self) -> bool:
        """The first scan adds the table of signals, even if it hears none."""
        return self.db.execute("SELECT 1 FROM sqlite_master WHERE name = 'signals'").fetchone() is not None

    def _query_signals(self, query: str, *values: float) -> list[tuple]:
        return self.db.execute(query, values).fetchall() if self.has_scans() else []

    def signals(self, since_s: float = -math.inf, until_s: float = math.inf) -> list[StoredSignal]:
        """Those first heard before the end of this range, and last heard after its start, by frequency."""
        query = f"SELECT {', '.join(StoredSignal._fields)} FROM signals WHERE last_s >= ? AND first_s < ? ORDER BY 1"
        return [StoredSignal(*row) for row in self._query_signals(query, since_s, until_s)]

    def kinds_of_air(self) -> set[bool]:
        """Holds True if the history has simulated data, and False if it has real data."""
        heard = {bool(kind) for (kind,) in self._query_signals("SELECT DISTINCT simulated FROM signals")}
        return heard | {series.simulated for series in self.series.values()}

    def patterns(self, wanted: Series, until_s: float, zone: tzinfo | None) -> tuple[Pattern, ...]:
        """The daily patterns of the bands of `wanted`, over the last days before this time."""
        if not (extent := self.extent(until_s=until_s)):
            return ()
        span_s = max(extent[0], extent[1] - PATTERN_DAYS * DAY), extent[1]
        return find_patterns(self.outages(*span_s), wanted.bands, self._watched, span_s, zone)

    def _watched(self, since_s: float, until_s: float) -> bool:
        return self.extent(since_s, until_s) is not None

    def learnt(self, number: int) -> tuple[str | None, dict[str, np.ndarray]]:
        """What the rewards meant in a series, and the policy's arrays."""
        row = self.db.execute("SELECT rewards, arrays FROM learnt WHERE series = ?", (number,)).fetchone()
        if row is None:
            return None, {}
        with _decoding(), np.load(io.BytesIO(row[1]), allow_pickle=False) as arrays:
            return row[0], dict(arrays)


def _pieces(since_s: float, until_s: float, spans_s: Sequence[int]) -> list[tuple[int, int, int]]:
    whole_s = layout.floor_to(since_s, MINUTE), layout.ceil_to(until_s, MINUTE)
    return [*layout.cover(*whole_s, spans_s), (UNFINISHED, *whole_s)]


@contextmanager
def read_history(path: str | Path) -> Iterator[Reader]:
    """A read-only view of the file as it is at this moment."""
    path = user_path(path)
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
