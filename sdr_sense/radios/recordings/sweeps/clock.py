"""A log's dates and times as one clock that never goes back."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta, tzinfo

import numpy as np

_HOUR_S, _DAY_S = 3600, 86400
_ZONE_STEP_S = 900  # a zone's offset changes only on a quarter of an hour
_EPOCH = datetime(1970, 1, 1)
_YEAR_LAST = re.compile(r"(\d\d?)([./-])(\d\d?)\2\d\d(?:\d\d)?\.?")
_ISO_STAMPS = re.compile(rb"(?:(?:19[7-9]|2[01]\d)\d-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?\0+)*+")
_TIME = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?(\.\d+)? ?(?:([ap])\.?m\.?|z)?", re.IGNORECASE)


def _day(text: str, day_first: bool) -> float:
    """Days since 1970, or NaN."""
    from dateutil import parser

    with suppress(ValueError, OverflowError, ArithmeticError):
        if re.fullmatch(r"[3-6]\d{4}", text):  # a spreadsheet's own count of days
            return float(text) - 25569
        day_first = day_first and bool(_YEAR_LAST.fullmatch(text))
        found = parser.parse(text, default=datetime(1, 1, 1), dayfirst=day_first, ignoretz=True).date()
        if 1970 <= found.year <= 2200:
            return (found - date(1970, 1, 1)).days
    return np.nan


def _second(text: str) -> float:
    """Seconds since midnight, or NaN."""
    if not (found := _TIME.fullmatch(text)):
        return np.nan
    hours, minutes, seconds, fraction = (float(part or 0) for part in found.groups()[:4])
    if found[4] and not found[3]:  # Excel saves a time that has a fraction as minutes and seconds alone
        hours, minutes, seconds = 0, hours, minutes
    if found[5]:
        hours = hours % 12 + 12 * (found[5].lower() == "p")
    return hours * 3600 + minutes * 60 + seconds + fraction


def _texts(words: Iterable[bytes]) -> list[str]:
    return [word.decode(errors="replace").strip() for word in words]


class Calendar:
    """Reads stamps as seconds since 1970 on the log's own wall clock. `dates` and `times` are a sample of them."""

    def __init__(self, dates: np.ndarray, times: np.ndarray) -> None:
        self.ambiguity = ""  # why the stamps give no absolute time, if they do not
        self._day_first = self._order(_texts(np.unique(dates)))
        self._days: dict[bytes, float] = {}
        if len(times) and re.fullmatch(rb"\d\d?:\d\d\.\d+", times[0]):
            self.ambiguity = f"the time '{times[0].decode()}' has lost its hour; save the column as hh:mm:ss.000"

    def _order(self, dates: list[str]) -> bool | None:
        """Whether the day comes before the month, or None if nothing settles it."""
        found = [match for text in dates if (match := _YEAR_LAST.fullmatch(text))]
        if any(match[2] == "." or int(match[1]) > 12 for match in found):
            return True
        if any(int(match[3]) > 12 for match in found) or all(int(match[1]) == int(match[3]) for match in found):
            return False
        if len(found) > 1:  # a log runs from day to day, not from month to month
            return bool(np.ptp([_day(m[0], True) for m in found]) < np.ptp([_day(m[0], False) for m in found]))
        self.ambiguity = f"the date '{found[0][0]}' may have its day or its month first; save dates as YYYY-MM-DD"
        return None

    def wall_s(self, dates: np.ndarray, times: np.ndarray) -> np.ndarray:
        """NaN where a stamp cannot be read."""
        stamps = np.strings.add(np.strings.add(dates, b"T"), times)
        if _ISO_STAMPS.fullmatch(stamps.astype(f"S{stamps.itemsize + 1}").tobytes()):
            with suppress(ValueError):
                return stamps.astype("datetime64[us]").astype(np.int64) / 1e6
        days = np.array([self._day(text) for text in dates.tolist()], float)
        return days * _DAY_S + np.array([_second(text) for text in _texts(times)], float)

    def _day(self, text: bytes) -> float:
        if text not in self._days:
            unsettled = self._day_first is None  # then each new date is taken for the next day
            self._days[text] = len(self._days) if unsettled else _day(_texts([text])[0], bool(self._day_first))
        return self._days[text]


def usual_step_s(wall_s: np.ndarray) -> float:
    """The usual time from one sweep to the next; a second if the stamps do not show it."""
    steps_s = np.diff(wall_s[np.isfinite(wall_s)])
    changes = np.flatnonzero(steps_s > 0)
    if not len(changes):
        return 1.0 / (len(steps_s) + 1)
    return float(np.median(steps_s[changes]) / np.median(np.diff(changes, prepend=-1)))


class Stamps:
    """Turns the wall times of consecutive sweeps into Unix times. `zone` None is this machine's."""

    def __init__(self, zone: tzinfo | None, step_s: float) -> None:
        self._zone, self._step_s = zone, step_s
        self._zoned_s = np.nan  # of the latest sweep
        self.repeated_hours = 0  # that the zone does not explain

    def unix_s(self, wall_s: np.ndarray) -> np.ndarray:
        known = np.isfinite(wall_s)
        zoned_s = np.full(len(wall_s) + 1, self._zoned_s)
        zoned_s[1:][known] = self._in_zone(wall_s[known])
        # A sweep with no readable stamp takes that of the one before.
        zoned_s = zoned_s[np.maximum.accumulate(np.arange(len(zoned_s)) * np.isfinite(zoned_s))]
        # A step back of just an hour, at night, is the end of summer time in some other zone than the one given.
        steps_s = np.diff(zoned_s)
        at_night = (wall_s + _HOUR_S) % _DAY_S < 6 * _HOUR_S
        repeats = at_night & (steps_s < 0) & (steps_s > -_HOUR_S) & (steps_s + _HOUR_S <= 2 * self._step_s + 1)
        hours = self.repeated_hours + np.cumsum(repeats)
        self._zoned_s, self.repeated_hours = zoned_s[-1], self.repeated_hours + int(np.count_nonzero(repeats))
        return zoned_s[1:] + _HOUR_S * hours

    def _in_zone(self, wall_s: np.ndarray) -> np.ndarray:
        quarters, which = np.unique(wall_s // _ZONE_STEP_S * _ZONE_STEP_S, return_inverse=True)
        early_s, late_s = (wall_s + np.array([self._offset_s(q, fold) for q in quarters])[which] for fold in (0, 1))
        # When summer time ends an hour comes twice. It is the second pass if only the first would step back.
        for row in np.flatnonzero(late_s > early_s).tolist():
            if early_s[row] < (early_s[row - 1] if row else self._zoned_s) <= late_s[row]:
                early_s[row] = late_s[row]
        return early_s

    def _offset_s(self, wall_s: float, fold: int) -> float:
        moment = _EPOCH + timedelta(seconds=max(wall_s, 2 * _DAY_S))
        return moment.replace(tzinfo=self._zone, fold=fold).timestamp() - (moment - _EPOCH).total_seconds()


class Clock:
    """Turns the Unix times of consecutive sweeps into seconds from the first, which never go back."""

    def __init__(self, step_s: float) -> None:
        self._step_s = step_s
        self._unix_s = self._t_s = np.nan  # of the latest sweep, before sweeps of the same second are spread
        self._repeats = 0
        self.epoch_s: float | None = None  # added to the seconds since the latest step back, it gives their dates
        self.steps_back = 0

    def t_s(self, unix_s: np.ndarray) -> np.ndarray:
        is_first = bool(np.isnan(self._t_s))
        if is_first:
            self._t_s, self._repeats = 0.0, -1
        steps_s = np.nan_to_num(np.diff(unix_s, prepend=self._unix_s))
        steps_back = int(np.count_nonzero(steps_s < 0))
        steps_s[steps_s < 0] = max(self._step_s, 1.0)
        t_s = self._t_s + np.cumsum(steps_s)
        if is_first and np.isfinite(unix_s[0]):
            self.epoch_s = float(unix_s[0])
        if steps_back and self.epoch_s is not None:
            self.epoch_s = float(unix_s[-1] - t_s[-1])
        self.steps_back += steps_back
        # Sweeps that share a whole second are spread over it.
        numbers = np.arange(len(t_s))
        repeats = numbers - np.maximum.accumulate(np.where(steps_s > 0, numbers, -1 - self._repeats))
        self._unix_s, self._t_s, self._repeats = unix_s[-1], t_s[-1], int(repeats[-1])
        spread_s = np.minimum(repeats * self._step_s, repeats / (repeats + 1))
        return (t_s + spread_s * (unix_s % 1 == 0)).round(6)
