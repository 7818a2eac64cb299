"""What every recording shares, be it IQ or a sweep log."""

import math
from datetime import tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from sdr_sense.errors import InputError
from sdr_sense.radios.base import Radio, RadioOptions


class Recording(Radio):
    """A radio that cannot be tuned, on a clock that moves only as it is read.

    A subclass sets `ranges_hz` and `_epoch_s`, and moves `_now_s` to the end of each capture that it returns.
    """

    tunable = False
    live = False

    def __init__(self, path: Path | None, options: RadioOptions) -> None:
        self.name = path.name if path else "stdin"
        self.files = [path] if path else []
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


def local_zone(options: RadioOptions) -> tzinfo | None:
    """The zone of a recording's local times. None is the machine's, as `datetime` has it."""
    if not options.timezone:
        return None
    try:
        return ZoneInfo(options.timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"unknown time zone '{options.timezone}'; write it like Europe/Berlin or UTC") from None
