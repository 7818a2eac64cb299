"""A recording that is seen whole needs no scheduler, so it is judged many looks at a time.

One such batch may span days. It is then cut into steps, so that the advice follows the recording and a history can
file the looks by time. A cut falls between two looks if either of these holds:

- The count of looks has grown by about a tenth, and a review of the advice is due.
- A bucket of the history ends there.

Each look is one slot here, and times are in seconds on the recording's clock.
"""

from itertools import pairwise

import numpy as np

from sdr_sense.sensing.receiver import Receiver
from sdr_sense.sensing.requests import Request, Response, SegmentLooks

_MOST_OBSERVATIONS = 1 << 17  # looks × bands, in one batch
_GROWTH = 0.1  # in ln(looks so far), from one cut to the next
_LOOKS_PER_REVIEW = 16  # a review costs about as much as judging this many looks


def batch_request(receiver: Receiver, bands: int) -> Request:
    return Request(receiver.groups[0].visits[0], _MOST_OBSERVATIONS // bands, unbiased=True)


def next_review(slots: int) -> int:
    """The count of looks before which no review is due. In a slow log, a history's buckets cut after every look."""
    return slots + min(int(slots * _GROWTH / 2), _LOOKS_PER_REVIEW)


def cut_batch(batch: Response, slots_before: int, review_s: float, bucket_s: float | None) -> list[Response]:
    """`review_s` is the interval between reviews, and `bucket_s` the length of a history's buckets."""
    if not batch.by_band:
        return [batch]
    ((looks, columns, _),) = batch.by_segment
    slots = slots_before + np.arange(len(looks.t_s))
    has_grown = np.diff(np.log1p(slots) // _GROWTH) != 0
    review_is_due = np.diff(looks.t_s // review_s) != 0
    cuts = has_grown & review_is_due
    if bucket_s:
        unix_s = looks.t_s + (looks.epoch_s or 0)
        cuts |= np.diff(unix_s // bucket_s) != 0

    bounds = [0, *(np.flatnonzero(cuts) + 1).tolist(), len(looks.t_s)]
    pieces = [looks.rows(first, end) for first, end in pairwise(bounds)]
    responses = [Response([SegmentLooks(piece, columns)], [piece], slots=len(piece.t_s)) for piece in pieces]
    responses[-1].spectra = batch.spectra
    responses[-1].floor_rises_db = batch.floor_rises_db
    return responses
