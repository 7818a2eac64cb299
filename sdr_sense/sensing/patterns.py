"""Daily patterns: outages that come back at the same local time, and the share of a day that they cost each band.

1. For each band, count on how many days each minute of the day lay in an outage, give or take 10 minutes.
2. Each run of minutes with a high count is a candidate. It is kept if it had an outage on at least 3 days, and on at
   least 60% of the days that were watched at that time. Its start and end are the medians over those days.
3. Neighbouring bands with the same start and duration make one pattern.

    share of a day = duration_s / 86400 × days with the outage / days watched

Times are in seconds, and shares from 0 to 1.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, NamedTuple

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.units import format_time

PATTERN_DAYS = 14  # a pattern rests on the latest days, so one that has stopped is dropped within a week
_DAY_S, _MINUTES = 86400, 1440
_LEAST_DAYS, _LEAST_SHARE = 3, 0.6  # of the days that were watched at that time; weekdays alone are 5 in 7
_SLACK_MINUTES = 10  # by which an outage may miss the others' time, and still keep the pattern
_LONGEST_S = 20 * 3600  # an outage that lasts longer has no time of day


class Outage(NamedTuple):
    """An alarm, as a history keeps it. Times are Unix times."""

    start_s: float
    end_s: float
    ended: bool  # False if it was still on when its run last looked
    bands: tuple[str, ...]
    low_hz: float
    high_hz: float
    rise_db: float | None

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s

    def as_dict(self) -> dict[str, Any]:
        place = {"bands": list(self.bands), "low_hz": self.low_hz, "high_hz": self.high_hz, "rise_db": self.rise_db}
        times = {"start": format_time(self.start_s), "end": format_time(self.end_s) if self.ended else None}
        return place | times | {"duration_s": round(self.duration_s, 3)}


class Pattern(NamedTuple):
    """Bands that have an outage at about the same time on most days."""

    bands: tuple[str, ...]  # rising in frequency
    low_hz: float
    high_hz: float
    from_s: float  # after local midnight; the median, as is the duration
    duration_s: float
    days: int  # that had the outage
    of_days: int  # that were watched at that time
    zone: str

    @property
    def share(self) -> float:
        """The share of all the time that it takes."""
        return self.duration_s / _DAY_S * self.days / self.of_days

    @property
    def hours(self) -> tuple[str, str]:
        """Its start and end on the clock."""
        start, end = (round(time_s / 60) % _MINUTES for time_s in (self.from_s, self.from_s + self.duration_s))
        return f"{start // 60:02}:{start % 60:02}", f"{end // 60:02}:{end % 60:02}"

    def as_dict(self) -> dict[str, Any]:
        place = {"bands": list(self.bands), "low_hz": self.low_hz, "high_hz": self.high_hz}
        times = {"from": self.hours[0], "until": self.hours[1], "zone": self.zone, "duration_s": self.duration_s}
        return {"every": "day", **place, **times, "days": self.days, "of_days": self.of_days}


Watched = Callable[[float, float], bool]  # whether there were looks between two Unix times


def find_patterns(
    outages: Sequence[Outage], bands: Sequence[Band], watched: Watched, span_s: tuple[float, float], zone: tzinfo | None
) -> tuple[Pattern, ...]:
    """The patterns among the outages of a span of time, on the clock of `zone`, or of this machine if that is None."""
    outages = [outage for outage in outages if outage.duration_s < _LONGEST_S]
    if len(outages) < _LEAST_DAYS:
        return ()
    # Local seconds since 1970, so that a timer which follows summer time keeps its hour.
    starts_s = np.array([_local_s(outage.start_s, zone) for outage in outages])
    times_s = np.stack([starts_s, starts_s + [outage.duration_s for outage in outages]], axis=1)
    low_hz, high_hz = np.array([(outage.low_hz, outage.high_hz) for outage in outages]).T
    rising = sorted(bands, key=lambda band: band.center_hz)
    # An alarm's range ends on the edges of its bands, so a band that it only touches has its centre outside.
    outages_of = [  # for each band, the numbers of its outages
        tuple(np.flatnonzero((low_hz <= band.center_hz) & (band.center_hz <= high_hz)).tolist()) for band in rising
    ]
    daily_times = {  # bands with the same outages share the work
        numbers: _daily_times(times_s[list(numbers)], watched, span_s, zone)
        for numbers in set(outages_of)
        if len(numbers) >= _LEAST_DAYS
    }

    zone_name = str(zone or datetime.fromtimestamp(span_s[1]).astimezone().tzname())
    patterns = []
    for group in _group_neighbours([daily_times.get(numbers, []) for numbers in outages_of]):
        members = [rising[position] for position, _ in group]
        commonest, _ = Counter(time for _, time in group).most_common(1)[0]
        edges_hz = min(band.low_hz for band in members), max(band.high_hz for band in members)
        patterns.append(Pattern(tuple(band.name for band in members), *edges_hz, **commonest._asdict(), zone=zone_name))
    return tuple(sorted(patterns, key=lambda pattern: (pattern.from_s, pattern.low_hz)))


def recurring(patterns: Sequence[Pattern], names: Sequence[str]) -> np.ndarray:
    """By band, the share of the time that these patterns take."""
    shares = dict.fromkeys(names, 0.0)
    for pattern in patterns:
        for name in shares.keys() & set(pattern.bands):
            shares[name] += pattern.share
    return np.minimum(list(shares.values()), 1.0)


class _DailyTime(NamedTuple):
    """When one band has its daily outage. The fields are as in `Pattern`."""

    from_s: float
    duration_s: float
    days: int
    of_days: int

    def matches(self, other: "_DailyTime") -> bool:
        apart_s = abs((self.from_s - other.from_s + _DAY_S / 2) % _DAY_S - _DAY_S / 2)
        return max(apart_s, abs(self.duration_s - other.duration_s)) <= 60 * _SLACK_MINUTES


_Group = list[tuple[int, _DailyTime]]  # of bands, each as its position in frequency order and its time


def _group_neighbours(times_by_band: Sequence[Sequence[_DailyTime]]) -> list[_Group]:
    """Chain each daily time to a matching one of the band below. The bands rise in frequency."""
    groups: list[_Group] = []
    of_band: list[_Group] = []
    for position, times in enumerate(times_by_band):
        of_band_below, of_band = of_band, []
        for time in times:
            not_yet_joined = (group for group in of_band_below if group[-1][0] < position)
            group = next((group for group in not_yet_joined if time.matches(group[-1][1])), None)
            if group is None:
                group = []
                groups.append(group)
            group.append((position, time))
            of_band.append(group)
    return groups


def _daily_times(
    times_s: np.ndarray, watched: Watched, span_s: tuple[float, float], zone: tzinfo | None
) -> list[_DailyTime]:
    """`times_s` is (outages, 2): the local start and end of each outage of one band."""
    first_day = int(times_s.min() // _DAY_S) - 1
    minutes = (times_s // 60).astype(int) - first_day * _MINUTES + [-_SLACK_MINUTES, _SLACK_MINUTES + 1]
    in_outage = np.zeros((minutes.max() // _MINUTES + 1) * _MINUTES, bool)
    for first, end in minutes.tolist():
        in_outage[first:end] = True
    days_out = in_outage.reshape(-1, _MINUTES).sum(axis=0)  # by minute of the day

    # Each day is cut where outages are rarest, so that a pattern may span midnight.
    cut = int(days_out.argmin())
    often = np.roll(days_out >= max(_LEAST_DAYS, days_out.max() / 2), -cut)
    runs = np.flatnonzero(np.diff(often, prepend=False, append=False)).reshape(-1, 2) + cut  # first and end minutes
    days = range(int(_local_s(span_s[0], zone) // _DAY_S) - 2, int(_local_s(span_s[1], zone) // _DAY_S) + 1)
    times = []
    for from_s, until_s in (60 * runs).tolist():
        seen = []  # the start and end, on each day with an outage
        missed = 0  # the days that were watched and had none
        # A slow log has no sweep in most minutes, so any look in the middle half of the outage's time counts.
        quarter_s = max(until_s - from_s - 120 * _SLACK_MINUTES, 0) / 4
        for midnight_s in (day * _DAY_S for day in days):
            that_day_s = times_s - midnight_s
            that_day_s = that_day_s[(that_day_s[:, 0] < until_s) & (that_day_s[:, 1] > from_s)]
            middle_s = _unix_s(midnight_s + (from_s + until_s) / 2, zone)
            if len(that_day_s):
                seen.append((that_day_s.min(), that_day_s.max()))
            elif span_s[0] <= middle_s < span_s[1] and watched(middle_s - quarter_s, middle_s + quarter_s + 60):
                missed += 1
        if len(seen) >= max(_LEAST_DAYS, _LEAST_SHARE * (len(seen) + missed)):
            start_s, end_s = np.median(seen, axis=0).tolist()
            times.append(_DailyTime(round(start_s % _DAY_S), round(end_s - start_s), len(seen), len(seen) + missed))
    return times


def _local_s(unix_s: float, zone: tzinfo | None) -> float:
    return datetime.fromtimestamp(unix_s, zone).replace(tzinfo=UTC).timestamp()


def _unix_s(local_s: float, zone: tzinfo | None) -> float:
    return (datetime(1970, 1, 1, tzinfo=zone) + timedelta(seconds=local_s)).timestamp()
