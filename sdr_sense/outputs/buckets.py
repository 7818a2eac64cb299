"""A long stretch of history, read a piece at a time."""

from collections.abc import Iterator

from sdr_sense.history import Reader
from sdr_sense.history.layout import floor_to
from sdr_sense.history.series import Series
from sdr_sense.sensing import Totals

_BUCKETS_AT_A_TIME = 24  # so that a year takes no more memory than a day


def read_buckets(
    reader: Reader, series: Series, since_s: int, until_s: int, bucket_s: int
) -> Iterator[tuple[float, Totals]]:
    """The Unix time at which each bucket starts, and its totals by band. Gaps in the history are skipped."""
    while extent := reader.extent(since_s, until_s):
        since_s = min(floor_to(extent[0], bucket_s) + _BUCKETS_AT_A_TIME * bucket_s, until_s)
        yield from reader.timeline(series, extent[0], since_s, bucket_s)
