"""The ledger's store: totals by radio, segment and minute, events and learnt state, in one SQLite file."""

from sdr_sense.history.keeper import History
from sdr_sense.history.reader import Reader, read_history

__all__ = ["History", "Reader", "read_history"]
