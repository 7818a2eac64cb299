"""Writing a history: one writer at a time. The caller groups its changes with `with writer.db`, one transaction."""

import io
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from sdr_sense.errors import InputError
from sdr_sense.history import layout
from sdr_sense.history.layout import DAY, HOUR, MINUTE, UNFINISHED, Sums
from sdr_sense.history.reader import Present, Reader, explained, is_blank, read_history
from sdr_sense.history.series import Placement, Series
from sdr_sense.sensing import Outage

StoredEvent = tuple[float, str, str]  # its Unix time, kind, and details as JSON


class Learnt(NamedTuple):
    rewards: str  # the goal and the link's SNR; a policy's state is valid only while these stay the same
    arrays: Mapping[str, np.ndarray]


def lock_path(path: Path) -> Path:
    return Path(f"{path.resolve()}-lock")


def lock(path: Path) -> sqlite3.Connection:
    """Be the only writer until this is closed, or the process dies. SQLite's locks work on every system."""
    db = sqlite3.connect(lock_path(path), 0, check_same_thread=False)
    try:
        db.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        db.close()
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise InputError(
                f"another sdr-sense is writing to {path}; stop it, or name another file (`sdr-sense report` works now)"
            ) from None
        raise
    return db


def check_writable(path: Path, simulated: bool) -> None:
    """Refuse a history that is in use, is damaged, or would mix simulated and real data."""
    if lock_path(path).exists():
        with explained(path):
            lock(path).close()
    if not path.exists():
        return
    with read_history(path) as reader:
        reader.check()
        kinds = reader.kinds_of_air()
    if kinds and simulated not in kinds:
        held, ours = ("real", "simulated") if simulated else ("simulated", "real")
        raise InputError(
            f"{path} holds {held} air, and this source is {ours}; the two must not mix, so name another history"
        )


class Writer(Reader):
    """Call `begin` once, before the first `save`."""

    def __init__(self, path: Path, durable: bool) -> None:
        with ExitStack() as stack:
            stack.enter_context(closing(lock(path)))
            stack.callback(lock_path(path).unlink, missing_ok=True)
            super().__init__(stack.enter_context(closing(sqlite3.connect(path, 30, check_same_thread=False))))
            blank = is_blank(self.db, path)
            self._held = stack.pop_all()
        self._blank, self._durable = blank, durable
        if blank:
            self.series = {}

    def begin(self, series: Series, number: int | None) -> None:
        """Start to write, to the series of this number or to a new one."""
        if self.db.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            # By way of MEMORY, so that a kill never leaves a rollback journal, which a reader could not play back.
            self.db.executescript("PRAGMA journal_mode = MEMORY; PRAGMA journal_mode = WAL")
        self.db.execute(f"PRAGMA synchronous = {'FULL' if self._durable else 'NORMAL'}")
        self.db.execute(f"PRAGMA journal_size_limit = {8 << 20}")
        self.db.execute("PRAGMA cache_size = 64")  # pages; old ones are never read again, and would only fill memory
        if self._blank:
            self.db.executescript(layout.SCHEMA)
        elif self.version == 1:
            self.db.executescript(layout.FROM_VERSION_1)
        self.version = layout.VERSION
        self.number = number or max(self.series, default=0) + 1
        with self.db:
            stored = self.series.get(self.number, series)
            if (stored.fields, stored.band_of.tolist()) != (series.fields, series.band_of.tolist()):
                self._convert(stored, series)
            self.describe(series)
            for start_s, number, sums in list(self.rows(UNFINISHED, -layout.FOREVER, layout.FOREVER)):
                self._add_minutes(number, [(start_s, sums)])
            self.db.execute("DELETE FROM totals WHERE span_s = ?", (UNFINISHED,))

    def describe(self, series: Series) -> None:
        self.series[self.number] = series
        self.db.execute(
            "REPLACE INTO series VALUES (?, (SELECT coalesce(max(used), 0) + 1 FROM series), ?)",
            (self.number, orjson.dumps(series.as_json(), option=orjson.OPT_SERIALIZE_NUMPY)),
        )

    def save(
        self,
        minutes: Sequence[tuple[int, Sums]],
        unfinished: tuple[int, Sums] | None,
        events: Iterable[StoredEvent],
    ) -> None:
        """Add minutes that are over, and replace the one in progress."""
        self.db.execute("DELETE FROM totals WHERE span_s = ?", (UNFINISHED,))
        if unfinished and self.series[self.number].recording:
            minutes = [*minutes, unfinished]  # a recording's minutes replace each other anyway
        elif unfinished:
            self._put(UNFINISHED, unfinished[0], self.number, unfinished[1])
        self._add_minutes(self.number, minutes)
        self.db.executemany("INSERT OR IGNORE INTO events VALUES (?, ?, ?)", events)

    def save_outages(self, outages: Mapping[int, Outage]) -> None:
        """By the number of each one's alarm. An open one is saved repeatedly, so its length survives a crash."""
        rows = (
            (o.start_s, alarm, self.number, o.end_s, o.ended, orjson.dumps(o[3:]).decode())
            for alarm, o in outages.items()
        )
        self.db.executemany("REPLACE INTO outages VALUES (?, ?, ?, ?, ?, ?)", rows)

    def save_learnt(self, learnt: Learnt) -> None:
        arrays = io.BytesIO()
        np.savez_compressed(arrays, **learnt.arrays)  # type: ignore[arg-type]
        self.db.execute("REPLACE INTO learnt VALUES (?, ?, NULL, ?)", (self.number, learnt.rewards, arrays.getvalue()))

    def save_present(self, present: Present) -> None:
        row = (self.number, *present[:3], layout.pack(present.windows, single=True))
        self.db.execute("REPLACE INTO present VALUES (?, ?, ?, ?, ?)", row)

    def _convert(self, stored: Series, wanted: Series) -> None:
        """Rewrite a recording's rows in the fields and columns of its new replay, which replaces some of them."""
        place, number = Placement(stored, wanted, any_levels=True), self.number
        for key in self.db.execute("SELECT span_s, start_s, series FROM totals WHERE series = ?", (number,)).fetchall():
            where = "WHERE (span_s, start_s, series) = (?, ?, ?)"
            (blob,) = self.db.execute(f"SELECT sums FROM totals {where}", key).fetchone()
            converted = layout.pack(place(self._unpack(blob, number)), single=False)
            self.db.execute(f"UPDATE totals SET sums = ? {where}", (converted, *key))
        self.db.execute("DELETE FROM present WHERE series = ?", (number,))

    def expire(self, before_s: int) -> None:
        """Delete everything before this minute."""
        cut = self.db.execute(
            "SELECT series FROM totals WHERE span_s = ? AND start_s = ?", (DAY, layout.floor_to(before_s, DAY))
        ).fetchall()
        for span_s in (UNFINISHED, MINUTE, HOUR, DAY):
            self.db.execute("DELETE FROM totals WHERE span_s = ? AND start_s < ?", (span_s, before_s))
        self.db.execute("DELETE FROM events WHERE time_s < ?", (before_s,))
        self.db.execute("DELETE FROM outages WHERE end_s < ?", (before_s,))
        for (number,) in cut:
            self._roll_up(number, [before_s])

    def _put(self, span_s: int, start_s: int, number: int, sums: Sums) -> None:
        # Minutes are nearly all of a file, so they take single precision, as long as it holds their counts exactly.
        single = span_s <= MINUTE and sums.values[self.series[number].fields.index("looks")].max() < 1 << 24
        row = (span_s, start_s, number, sums.slots, layout.pack(sums.values, single))
        self.db.execute("REPLACE INTO totals VALUES (?, ?, ?, ?, ?)", row)

    def _stored(self, number: int, span_s: int, since_s: int, until_s: int) -> Sums | None:
        rows = (sums for _, series, sums in self.rows(span_s, since_s, until_s) if series == number)
        first = next(rows, None)
        return first and sum(rows, first)

    def _add_minutes(self, number: int, minutes: Sequence[tuple[int, Sums]]) -> None:
        for start_s, sums in minutes:
            stored = self._stored(number, MINUTE, start_s, start_s + MINUTE)
            if stored and self.series[number].recording:
                sums = max(sums, stored, key=lambda replay: replay.slots)
            elif stored:
                sums += stored
            self._put(MINUTE, start_s, number, sums)
        self._roll_up(number, [start_s for start_s, _ in minutes])

    def _roll_up(self, number: int, changed_s: Sequence[int]) -> None:
        """Sum the hours and days of these minutes afresh. They are what makes a year quick to read."""
        for part_s, span_s in ((MINUTE, HOUR), (HOUR, DAY)):
            for start_s in sorted({layout.floor_to(time_s, span_s) for time_s in changed_s}):
                if sums := self._stored(number, part_s, start_s, start_s + span_s):
                    self._put(span_s, start_s, number, sums)

    def close(self) -> None:
        # Out of WAL mode it is one plain file, to copy or to read in a read-only folder. A reader may prevent that.
        with self._held, suppress(sqlite3.Error):
            self.db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = MEMORY")
