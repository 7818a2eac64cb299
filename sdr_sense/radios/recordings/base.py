"""What every recording shares, be it IQ or a sweep log."""

import math

from sdr_sense.radios.base import Radio, RadioOptions
from sdr_sense.radios.recordings.stores import Store


class Recording(Radio):
    """A radio that cannot be tuned, on a clock that moves only as it is read.

    A subclass sets `ranges_hz` and `_epoch_s`, and moves `_now_s` to the end of each capture that it returns.
    """

    tunable = False
    live = False

    def __init__(self, store: Store, options: RadioOptions) -> None:
        # A file's name may hold bytes that are not text, which no output could write.
        self.name = store.name.encode(errors="replace").decode()
        self.files = [store.path] if store.path else []
        self.span_hz = options.span_hz or math.inf
        self._now_s = 0.0
        self._epoch_s: float | None = None

    @property
    def now_s(self) -> float:
        return self._now_s

    @property
    def epoch_s(self) -> float | None:
        return self._epoch_s

    def wait_until(self, now_s: float) -> None:
        """Nothing is skipped: the next capture is the next in the file."""
