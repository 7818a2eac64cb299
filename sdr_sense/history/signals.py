"""The signals that scans have listed, in a table of the history that the first scan adds."""

import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np

from sdr_sense.history import layout
from sdr_sense.history.reader import explained, is_blank
from sdr_sense.history.writer import check_writable, lock, lock_path
from sdr_sense.sensing.scan import Signal

_TABLE = """
CREATE TABLE IF NOT EXISTS signals (
    id INTEGER PRIMARY KEY, simulated INTEGER NOT NULL, first_s REAL NOT NULL, last_s REAL NOT NULL,
    center_hz REAL NOT NULL, width_hz REAL NOT NULL, snr_db REAL NOT NULL, duty REAL NOT NULL, period_s REAL
)
"""
_UPDATE = """
INSERT INTO signals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET
    first_s = min(first_s, excluded.first_s), last_s = max(last_s, excluded.last_s),
    (center_hz, width_hz, snr_db, duty, period_s) =
    (excluded.center_hz, excluded.width_hz, excluded.snr_db, excluded.duty, coalesce(excluded.period_s, period_s))
"""
_DRIFT_HZ = 4e3  # of a dongle's crystal and a transmitter's together; still under half of a 12.5 kHz channel
_DRIFT_SHARE = 0.25  # of its width, by which a wide signal's centre may differ between scans
_WIDTH_RATIO = 3.0  # by which its width may


class SignalStore:
    """The constructor only checks. Times in the table are Unix times, and the figures are those of the latest scan."""

    def __init__(self, path: Path, simulated: bool, retention_s: float | None = None) -> None:
        self._path, self._simulated, self._retention_s = path, simulated, retention_s
        check_writable(path, simulated)
        self._ids = self._centers_hz = self._widths_hz = np.empty(0)
        self._added: dict[int, int] = {}  # the row of each signal that was new, by its number

    def open(self, now_s: float) -> None:
        with explained(self._path), ExitStack() as stack:
            stack.enter_context(closing(lock(self._path)))
            stack.callback(lock_path(self._path).unlink, missing_ok=True)
            self._db = db = stack.enter_context(closing(sqlite3.connect(self._path, 30, check_same_thread=False)))
            blank = is_blank(db, self._path)
            # By way of MEMORY, so that a kill never leaves a rollback journal, which a reader could not play back.
            if db.execute("PRAGMA journal_mode").fetchone() != ("wal",):
                db.executescript("PRAGMA journal_mode = MEMORY; PRAGMA journal_mode = WAL")
            db.executescript(layout.SCHEMA + _TABLE if blank else _TABLE)
            if self._retention_s:
                # Counted from the latest signal at most, so that a wrong clock cannot expire them all.
                latest = "min(?, (SELECT max(last_s) FROM signals))"
                with db:
                    db.execute(f"DELETE FROM signals WHERE last_s < {latest} - ?", (now_s, self._retention_s))
            rows = db.execute("SELECT id, center_hz, width_hz FROM signals WHERE simulated = ?", (self._simulated,))
            self._ids, self._centers_hz, self._widths_hz = np.array(rows.fetchall(), float).reshape(-1, 3).T
            self._held = stack.pop_all()

    def row_of(self, center_hz: float, width_hz: float) -> int | None:
        """The id of the stored signal with about this centre and width, if there is one."""
        off_hz = np.abs(self._centers_hz - center_hz)
        width_ratio = (self._widths_hz + _DRIFT_HZ) / (width_hz + _DRIFT_HZ)
        alike = off_hz <= np.maximum(_DRIFT_HZ, _DRIFT_SHARE * np.maximum(self._widths_hz, width_hz))
        alike &= (width_ratio < _WIDTH_RATIO) & (width_ratio > 1 / _WIDTH_RATIO)
        return int(self._ids[np.where(alike, off_hz, np.inf).argmin()]) if alike.any() else None

    def save(self, signals: Sequence[Signal], epoch_s: float) -> None:
        added = {}
        with explained(self._path), self._db:
            for s in signals:
                row = self._added.get(s.signal) or self.row_of(s.center_hz, s.width_hz)
                times_s, figures = (epoch_s + s.first_s, epoch_s + s.last_s), (s.snr_db, s.duty, s.period_s)
                done = self._db.execute(_UPDATE, (row, self._simulated, *times_s, s.center_hz, s.width_hz, *figures))
                if row is None and done.lastrowid:
                    added[s.signal] = done.lastrowid
        self._added |= added

    def close(self) -> None:
        # Out of WAL mode it is one plain file. A reader may prevent that.
        with self._held, suppress(sqlite3.Error):
            self._db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = MEMORY")
