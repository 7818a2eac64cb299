"""Reading back what a test has stored."""

from sdr_sense.history import read_history
from sdr_sense.history.layout import Sums


def covering(reader, bands):
    return next(iter(reader.series.values())).covering(bands)


def stored(path, bands, *range_s):
    """The sums by band."""
    with read_history(path) as reader:
        reader.check()
        wanted = covering(reader, bands)
        sums = reader.total(wanted, *range_s)
        return Sums(sums.slots, wanted.by_band(sums.totals()).values)
