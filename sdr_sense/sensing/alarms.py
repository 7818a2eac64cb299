"""Alarms: the outages of neighbouring segments that began together are joined into one, with one start and one end.

`cusum.py` finds the outages. Each review then does these in order:

1. In each open alarm, note the members whose outage has ended.
2. Add to each open alarm the neighbours whose outage or excursion began at about the same time.
3. Raise a new alarm for each outage that is left over, the earliest first.
4. Close the alarms that have no member left in an outage.

Start, end and rise are medians over the members. Arrays are (columns,): the segments of all radios, laid end to end.
Times are in seconds from the start of the run, frequencies in Hz, and a rise in dB over the baseline.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.sensing.cusum import Cusums, CusumStatus
from sdr_sense.sensing.ledger import Segments
from sdr_sense.sensing.patterns import Outage
from sdr_sense.sensing.tunings import edges_hz
from sdr_sense.units import format_time

_WIDEST_GAP_HZ = 8e6  # between neighbours, unless they are wider themselves: one television channel
# Two estimates of one moment may differ by 6 s, or by 2.5 gaps between looks if that is more.
_TOLERANCE_S, _TOLERANCE_GAPS = 6.0, 2.5
_SHORTEST_OUTAGE_S = 3.0  # a member that was back sooner had only a burst of its own


class Alarm(NamedTuple):
    """Bands that have become far busier or noisier than their baselines explain."""

    number: int  # from 1 in each run
    bands: tuple[str, ...]  # rising in frequency
    own: tuple[str, ...]  # the user's, among them
    low_hz: float
    high_hz: float
    rise_db: float | None  # over the baseline's level between signals; the median of the bands'
    start_s: float  # on the clock of `t_s`
    start_time_s: float | None  # the Unix time, if the source knows it
    duration_s: float | None = None  # None while it lasts
    cleared: bool = True  # False if it ended only by having lasted a day

    def as_dict(self) -> dict[str, Any]:
        """The fields of the `alarm` event, or of `alarm_end` once it is over."""
        place = {"bands": list(self.bands), "own": list(self.own), "low_hz": self.low_hz, "high_hz": self.high_hz}
        start = {"start_s": self.start_s, "start": format_time(self.start_time_s)}
        end = {} if self.duration_s is None else {"duration_s": self.duration_s, "cleared": self.cleared}
        return {"alarm": self.number, **place, "rise_db": self.rise_db, **start, **end}


def outages_by_band(outages: Iterable[Alarm | Outage], bands: Sequence[Band]) -> np.ndarray:
    """How many outages each band has had. One over n bands counts 1 / n in each."""
    centers_hz = np.array([band.center_hz for band in bands])
    counts = np.zeros(len(bands))
    for outage in outages:
        hit = (outage.low_hz <= centers_hz) & (centers_hz <= outage.high_hz)
        counts += hit / max(hit.sum(), 1)
    return counts


@dataclass
class _OpenAlarm:
    record: Alarm  # with only its number and start; `Alarms._describe` fills in the rest
    raised_s: float
    in_outage: np.ndarray  # the members whose outage goes on
    end_s: np.ndarray  # of the other members' outages; NaN elsewhere
    rise_db: np.ndarray
    longest_burst_s: np.ndarray  # as in `CusumStatus`, when each member was last in its outage
    cleared: bool = True
    ending: bool = False  # some members have just recovered, and a few looks would show whether the rest have too

    @property
    def members(self) -> np.ndarray:
        return self.in_outage | np.isfinite(self.end_s)

    @property
    def confirmed(self) -> np.ndarray:
        """Its members, less those that joined on a burst of their own."""
        lasted_s = np.where(self.in_outage, np.inf, self.end_s - self.record.start_s)
        return lasted_s >= np.minimum(np.nanmedian(lasted_s) / 2, self.longest_burst_s)


class Alarms:
    """The alarms of all radios together, so a jam that two radios see is one alarm."""

    def __init__(
        self, bands: Sequence[Band], own: Sequence[int], segments: Sequence[Segments], squelch_db: float | None = None
    ) -> None:
        self._bands = bands
        self._own = own
        self.cusums = [Cusums(np.isin(of_radio.band, own), squelch_db) for of_radio in segments]
        self._radio_ends = np.cumsum([len(of_radio.band) for of_radio in segments])[:-1]
        self._band_of = np.concatenate([of_radio.band for of_radio in segments])

        low_hz, high_hz = edges_hz(bands)
        self._by_frequency = np.argsort(low_hz + high_hz, kind="stable")  # the bands' numbers, rising in frequency
        self._position_of = np.argsort(self._by_frequency)[self._band_of]  # of each column's band, in that order
        low_hz, high_hz = low_hz[self._by_frequency], high_hz[self._by_frequency]
        gaps_hz = low_hz[1:] - high_hz[:-1]
        self._wide_gap = gaps_hz > np.maximum((high_hz - low_hz)[1:], _WIDEST_GAP_HZ)  # above each position

        self._open: list[_OpenAlarm] = []
        self._ended = np.zeros(len(bands))  # as from `outages_by_band`
        self.count = 0  # of the alarms raised

    @property
    def open(self) -> tuple[Alarm, ...]:
        return tuple(self._describe(alarm, alarm.confirmed) for alarm in self._open)

    def by_band(self) -> np.ndarray:
        """How many outages each band has had, with the open ones."""
        return self._ended + outages_by_band(self.open, self._bands) if self._open else self._ended

    def remember(self, outages: Iterable[Alarm | Outage]) -> None:
        """Count outages that are over, such as those of earlier runs."""
        self._ended = self._ended + outages_by_band(outages, self._bands)

    def suspects(self, most: int) -> list[int]:
        """The bands that are closest to raising or ending an alarm, or lie beside one and are unseen since it began."""
        suspicion = np.concatenate([cusums.suspicion() for cusums in self.cusums])
        for alarm in self._open:
            unseen = np.concatenate([cusums.seen_s for cusums in self.cusums]) < alarm.record.start_s
            may_have_joined = unseen & self._span(alarm.members, margin=1)
            may_have_ended = alarm.ending & alarm.in_outage
            suspicion += may_have_joined | may_have_ended
        highest = np.argsort(-suspicion)[:most]
        return self._band_of[highest[suspicion[highest] > 0]].tolist()

    def maybe_jammed(self, advised: int | None) -> np.ndarray:
        """(bands,): in a rare excursion, or not seen since the advised band entered one."""
        status = self._status()
        began_s = status.start_s[status.rare & (self._band_of == advised)].min(initial=np.inf)
        unseen_since = (status.seen_s < began_s) & np.isfinite(began_s)
        return np.bincount(self._band_of, status.rare | unseen_since, len(self._bands)) > 0

    def review(self, t_s: float, epoch_s: float | None, gap_s: float) -> Iterator[Alarm]:
        """Yield each alarm that is raised or has ended now. `gap_s` is the mean time between two looks of a radio."""
        if not self._open and not any(cusums.in_outage.any() for cusums in self.cusums):
            return
        tolerance_s = max(_TOLERANCE_S, _TOLERANCE_GAPS * gap_s)
        status = self._status()
        for alarm in self._open:
            self._note_recoveries(alarm, status, t_s, tolerance_s)

        status = self._status()
        any_new = bool((status.in_outage & ~self._in_an_alarm()).any())
        for alarm in self._open:
            young = t_s < alarm.raised_s + tolerance_s
            if young or any_new:
                self._add_neighbours(alarm, status, tolerance_s, young)

        while True:
            status = self._status()
            new = status.in_outage & ~self._in_an_alarm()
            if not new.any():
                break
            earliest = int(np.where(new, status.start_s, np.inf).argmin())
            yield self._raise(earliest, status, t_s, epoch_s, tolerance_s)

        for alarm in [alarm for alarm in self._open if not alarm.in_outage.any()]:
            yield self._close(alarm, tolerance_s)

    def _status(self) -> CusumStatus:
        by_field = zip(*(cusums.status() for cusums in self.cusums), strict=True)
        return CusumStatus(*map(np.concatenate, by_field))

    def _in_an_alarm(self) -> np.ndarray:
        columns = np.zeros(len(self._band_of), bool)
        for alarm in self._open:
            columns |= alarm.in_outage
        return columns

    def _by_radio(self, columns: np.ndarray) -> Iterator[tuple[Cusums, np.ndarray]]:
        return zip(self.cusums, np.split(columns, self._radio_ends), strict=True)

    def _span(self, columns: np.ndarray, margin: int = 0) -> np.ndarray:
        """The columns from the lowest of these to the highest in frequency, and `margin` bands beyond."""
        positions = self._position_of[columns]
        return (self._position_of >= positions.min() - margin) & (self._position_of <= positions.max() + margin)

    def _contiguous(self, columns: np.ndarray, status: CusumStatus) -> np.ndarray:
        """The columns that one jam could cover along with these: up to a quiet band, or a wide gap, on each side."""
        may_be_jammed = status.in_outage | status.in_excursion | status.saturated | self._span(columns)
        quiet = np.bincount(self._position_of, may_be_jammed, len(self._bands)) == 0  # by position
        breaks = self._wide_gap | quiet[1:] | quiet[:-1]
        stretch_of = np.append(0, np.cumsum(breaks))[self._position_of]
        return np.isin(stretch_of, stretch_of[columns])

    def _note_recoveries(self, alarm: _OpenAlarm, status: CusumStatus, t_s: float, tolerance_s: float) -> None:
        """Note the outages that have ended. Once most members agree, those that recovered with them end too."""
        ended = alarm.in_outage & ~status.in_outage
        alarm.end_s[ended] = status.end_s[ended]
        alarm.rise_db[alarm.in_outage] = status.rise_db[alarm.in_outage]
        alarm.longest_burst_s[alarm.in_outage] = status.longest_burst_s[alarm.in_outage]

        ends_s = alarm.end_s[alarm.end_s > alarm.record.start_s + _SHORTEST_OUTAGE_S]
        if len(ends_s):
            until_s = float(np.median(ends_s)) + 2 * tolerance_s
            recovered_too = alarm.in_outage & status.recovering & (status.end_s <= until_s)
            alarm.ending = t_s < until_s
            if len(ends_s) + recovered_too.sum() > alarm.members.sum() / 2:
                for cusums, which in self._by_radio(recovered_too):
                    cusums.end_outages(which)
                alarm.end_s[recovered_too] = status.end_s[recovered_too]
                ended |= recovered_too
        alarm.cleared &= bool(status.cleared[ended].all())
        alarm.in_outage &= ~ended

    def _add_neighbours(self, alarm: _OpenAlarm, status: CusumStatus, tolerance_s: float, young: bool) -> None:
        """Add the neighbours whose outage began with this alarm, and the outages that lie within its span.

        While it is `young`, not every tuning has been seen since it began, so an excursion is enough to join.
        """
        began_with_it = np.abs(status.start_s - alarm.record.start_s) <= tolerance_s
        disturbed = status.in_outage | (status.unusual & young)
        neighbours = disturbed & began_with_it & self._contiguous(alarm.members, status)
        # A later jam of one of the user's own bands gets an alarm of its own, even within this one's span.
        is_own = np.isin(self._band_of, self._own)
        outages = status.in_outage & (alarm.members | ~is_own)
        excursions = status.in_excursion & ~alarm.members & young
        within = self._span(alarm.members | neighbours) & (outages | excursions)

        joining = (neighbours | within) & ~self._in_an_alarm()
        if joining.any():
            for cusums, which in self._by_radio(joining):
                cusums.begin_outages(which)
            alarm.in_outage |= joining
            alarm.end_s[joining] = np.nan
            alarm.rise_db[joining] = status.rise_db[joining]

    def _raise(self, column: int, status: CusumStatus, t_s: float, epoch_s: float | None, tolerance_s: float) -> Alarm:
        self.count += 1
        in_outage = np.arange(len(self._band_of)) == column
        alarm = _OpenAlarm(
            record=Alarm(self.count, (), (), 0.0, 0.0, None, float(status.start_s[column]), None),
            raised_s=t_s,
            in_outage=in_outage,
            end_s=np.full(len(in_outage), np.nan),
            rise_db=np.where(in_outage, status.rise_db, np.nan),
            longest_burst_s=status.longest_burst_s,
        )
        self._open.append(alarm)
        self._add_neighbours(alarm, status, tolerance_s, young=True)
        # A burst just before the jam makes a member's start early, and a late look makes it late: hence the median.
        start_s = round(max(float(np.median(status.start_s[alarm.in_outage])), 0.0), 3)
        alarm.record = alarm.record._replace(
            start_s=start_s, start_time_s=None if epoch_s is None else epoch_s + start_s
        )
        return self._describe(alarm, alarm.in_outage)

    def _close(self, alarm: _OpenAlarm, tolerance_s: float) -> Alarm:
        self._open = [other for other in self._open if other is not alarm]
        confirmed = alarm.confirmed
        # Segments in its span that stayed under their thresholds must not learn the jam as their baseline.
        for cusums, which in self._by_radio(self._span(confirmed, margin=1)):
            cusums.discard_excursions(which)
        # A member's own bursts make its end late, so the median counts, unless some members went on for much longer.
        ends_s = alarm.end_s[confirmed]
        much_later = ends_s > np.median(ends_s) + 2 * tolerance_s
        end_s = float(np.median(ends_s[much_later] if much_later.any() else ends_s))
        duration_s = round(max(end_s - alarm.record.start_s, 0.0), 3)
        closed = self._describe(alarm, confirmed)._replace(duration_s=duration_s, cleared=alarm.cleared)
        self.remember([closed])
        return closed

    def _describe(self, alarm: _OpenAlarm, columns: np.ndarray) -> Alarm:
        """The alarm over the span of `columns`. Bands within it are named even if they are too busy to show a jam."""
        numbers = self._by_frequency[np.unique(self._position_of[self._span(columns)])].tolist()
        bands = [self._bands[number] for number in numbers]
        rises_db = alarm.rise_db[columns & np.isfinite(alarm.rise_db)]
        return alarm.record._replace(
            bands=tuple(band.name for band in bands),
            own=tuple(self._bands[number].name for number in numbers if number in self._own),
            low_hz=min(band.low_hz for band in bands),
            high_hz=max(band.high_hz for band in bands),
            rise_db=round(float(np.median(rises_db)), 1) + 0.0 if len(rises_db) else None,  # + 0.0 turns -0.0 into 0.0
        )
