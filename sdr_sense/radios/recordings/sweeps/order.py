"""Puts a file's sweeps in order of time, where logs were joined newest first or a clock went wrong."""

import tempfile
from collections.abc import Iterable, Iterator

import numpy as np

from sdr_sense.files import naming
from sdr_sense.radios.recordings.sweeps.clock import Calendar, Stamps
from sdr_sense.radios.recordings.sweeps.gather import Dated

_LEAD_BYTES = 96  # hold a row's date and time
_BATCH_VALUES = 1 << 20


def steps_back(blocks: Iterable[bytes], rows_a_sweep: int, calendar: Calendar, stamps: Stamps) -> bool:
    """Whether a log's times ever do, by about one row of each sweep: far quicker than reading it."""
    latest_s = -np.inf
    for text in blocks:
        starts = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))[:-1] + 1
        picked = [0, *starts[rows_a_sweep - 1 :: rows_a_sweep].tolist(), *starts[-1:].tolist()]
        leads = [cells for start in picked if len(cells := text[start : start + _LEAD_BYTES].split(b",", 2)) == 3]
        if leads:
            dates, times = (np.strings.strip(np.array([cells[k] for cells in leads], "S")) for k in (0, 1))
            unix_s = stamps.unix_s(calendar.wall_s(dates, times))
            known_s = np.concatenate([[latest_s], unix_s[np.isfinite(unix_s)]])
            if (known_s[1:] < known_s[:-1]).any():
                return True
            latest_s = known_s[-1]
    return False


def by_time(batches: Iterable[Dated]) -> Iterator[Dated]:
    """The same sweeps, the earliest first. Their levels wait in a temporary file, so that any length fits."""
    with naming(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
        times_s, bins = [], 1
        for batch in batches:
            file.write(batch.levels.tobytes())
            times_s.append(batch.unix_s)
            bins = batch.levels.shape[1]
        unix_s = np.concatenate([np.empty(0), *times_s])
        order, most = np.argsort(unix_s, kind="stable"), max(_BATCH_VALUES // bins, 1)
        for first in range(0, len(order), most):
            numbers, parts = order[first : first + most], []
            for run in np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1):
                file.seek(4 * bins * int(run[0]))
                parts.append(file.read(4 * bins * len(run)))
            yield Dated(np.frombuffer(b"".join(parts), np.float32).reshape(-1, bins), unix_s[numbers])
