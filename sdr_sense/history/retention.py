"""Decides when old history is deleted, and up to which time. Times are Unix times."""

from sdr_sense.history.layout import DAY, HOUR, MINUTE, floor_to
from sdr_sense.history.reader import Reader

_MAX_GAP_SHARE = 0.1  # one gap in the history counts for at most this share of the retention


class Retention:
    """Old history is deleted once an hour, or once a minute if less than a day is kept. None keeps it all."""

    def __init__(self, retention_s: float | None) -> None:
        self._retention_s = retention_s or 0.0
        self._span_s = HOUR if self._retention_s >= DAY else MINUTE
        self.due_s = 0  # the start of the present hour or minute
        self.done_s = 0  # that of the one in which old history was last deleted

    @property
    def is_due(self) -> bool:
        return self.due_s != self.done_s

    def advance(self, now_s: float) -> None:
        if self._retention_s:
            self.due_s = floor_to(now_s, self._span_s)

    def cutoff_s(self, reader: Reader, now_s: int) -> int:
        """The time before which everything is deleted.

        A wrong step of the clock looks just like a long gap, and must not expire everything, so a gap counts in part.
        """
        max_gap_s = max(_MAX_GAP_SHARE * self._retention_s, self._span_s)
        reached_s, left_s = now_s, self._retention_s
        for start_s in reader.starts_before(now_s, self._span_s):
            counted_s = min(reached_s - start_s, max_gap_s)
            if counted_s > left_s:
                break
            reached_s, left_s = start_s, left_s - counted_s
        return floor_to(reached_s - left_s, self._span_s)
