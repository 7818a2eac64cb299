"""`--history FILE`: totals by band and minute, events and learnt state, in one SQLite file."""

from sdr_sense.outputs.history.output import History
from sdr_sense.outputs.history.reader import Reader, read_history, read_timeline

__all__ = ["History", "Reader", "read_history", "read_timeline"]
