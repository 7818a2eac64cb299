"""Alarms: the outages of neighbouring bands that began together make one, with one start and one end."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.sensing.ledger import Segments
from sdr_sense.sensing.patterns import Outage
from sdr_sense.sensing.spells import Outages, Spells
from sdr_sense.units import format_time

_WIDEST_GAP_HZ = 8e6  # between neighbours, unless they are wider themselves: one television channel
_TOGETHER_S, _TOGETHER_GAPS = 6.0, 2.5  # how far apart two estimates of one moment may lie
_LEAST_S = 3.0  # a neighbour that was out for less had only a burst of its own


class Alarm(NamedTuple):
    """Bands that have become far busier or noisier than their own past explains."""

    number: int  # from 1 in each run
    bands: tuple[str, ...]  # rising in frequency
    own: tuple[str, ...]  # the user's, among them
    low_hz: float
    high_hz: float
    rise_db: float | None  # the level over the usual one between signals: the median of the bands'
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
    centers_hz, counts = np.array([band.center_hz for band in bands]), np.zeros(len(bands))
    for outage in outages:
        hit = (outage.low_hz <= centers_hz) & (centers_hz <= outage.high_hz)
        counts += hit / max(hit.sum(), 1)
    return counts


@dataclass
class _Open:
    alarm: Alarm
    raised_s: float
    out: np.ndarray  # by column: its members that are still out
    end_s: np.ndarray  # of those that are not; NaN for the rest
    rise_db: np.ndarray
    burst_s: np.ndarray  # as in `Outages`, when each member was last out
    cleared: bool = True
    settling: bool = False  # some members have just ended, and a few looks would show whether the rest have too

    @property
    def members(self) -> np.ndarray:
        return self.out | np.isfinite(self.end_s)


class Alarms:
    """The columns are the segments of all radios, so a jam that two radios see is one alarm."""

    def __init__(
        self, bands: Sequence[Band], own: Sequence[int], segments: Sequence[Segments], squelch_db: float | None = None
    ) -> None:
        self._bands, self._own = bands, own
        self.spells = [Spells(np.isin(each.band, own), squelch_db) for each in segments]
        self._cuts = np.cumsum([len(each.band) for each in segments])[:-1]
        self._band_of = np.concatenate([each.band for each in segments])
        low_hz, high_hz = np.array([(band.low_hz, band.high_hz) for band in bands]).T
        self._rising = np.argsort(low_hz + high_hz, kind="stable")
        self._place_of = np.argsort(self._rising)[self._band_of]  # of each column's band, in that order
        low_hz, high_hz = low_hz[self._rising], high_hz[self._rising]
        self._apart = low_hz[1:] - high_hz[:-1] > np.maximum((high_hz - low_hz)[1:], _WIDEST_GAP_HZ)
        self._open: list[_Open] = []
        self._ended = np.zeros(len(bands))  # outages by band
        self.count = 0

    @property
    def open(self) -> tuple[Alarm, ...]:
        return tuple(self._described(each, self._hit(each)) for each in self._open)

    def by_band(self) -> np.ndarray:
        """The outages so far, with the open ones."""
        return self._ended + outages_by_band(self.open, self._bands) if self._open else self._ended

    def remember(self, outages: Iterable[Alarm | Outage]) -> None:
        """Count outages that are over, as those of earlier runs are."""
        self._ended = self._ended + outages_by_band(outages, self._bands)

    def suspects(self, most: int) -> list[int]:
        """The bands that are nearest to an alarm, and those next to one that have not been seen since it began."""
        suspicion = np.concatenate([spells.suspicion() for spells in self.spells])
        for each in self._open:
            unseen = np.concatenate([spells.seen_s for spells in self.spells]) < each.alarm.start_s
            suspicion += (each.settling & each.out) | (unseen & self._span(each.members, margin=1))
        nearest = np.argsort(-suspicion)[:most]
        return self._band_of[nearest[suspicion[nearest] > 0]].tolist()

    def maybe_jammed(self, advised: int | None) -> np.ndarray:
        """By band: a jam may just have begun there. If one has on the advised band, so it may on any not seen since."""
        found = self._outages()
        began_s = found.start_s[found.rare & (self._band_of == advised)].min(initial=np.inf)
        doubt = found.rare | ((found.seen_s < began_s) & np.isfinite(began_s))
        return np.bincount(self._band_of, doubt, len(self._bands)) > 0

    def review(self, t_s: float, epoch_s: float | None, gap_s: float) -> Iterator[Alarm]:
        """Each alarm that is raised or has ended now. `gap_s` is the usual time between two looks of a radio."""
        if not self._open and not any(spells.out.any() for spells in self.spells):
            return
        together_s = max(_TOGETHER_S, _TOGETHER_GAPS * gap_s)
        found = self._outages()
        for each in self._open:
            self._follow(each, found, t_s, together_s)
        found = self._outages()
        news = bool((found.out & ~self._taken()).any())
        for each in self._open:
            if (young := t_s < each.raised_s + together_s) or news:
                self._gather(each, found, together_s, young)
        while (new := (found := self._outages()).out & ~self._taken()).any():
            first = int(np.where(new, found.start_s, np.inf).argmin())
            yield self._raise(first, found, t_s, epoch_s, together_s)
        for each in [each for each in self._open if not each.out.any()]:
            yield self._close(each, together_s)

    def _outages(self) -> Outages:
        return Outages(*map(np.concatenate, zip(*(spells.outages() for spells in self.spells), strict=True)))

    def _taken(self) -> np.ndarray:
        return np.any([np.zeros(len(self._band_of), bool), *(each.out for each in self._open)], axis=0)

    def _by_radio(self, columns: np.ndarray) -> Iterator[tuple[Spells, np.ndarray]]:
        return zip(self.spells, np.split(columns, self._cuts), strict=True)

    def _follow(self, each: _Open, found: Outages, t_s: float, together_s: float) -> None:
        """Note the members that are back. Those that fell calm along with them need no further proof."""
        ended = each.out & ~found.out
        each.rise_db[each.out], each.end_s[ended] = found.rise_db[each.out], found.end_s[ended]
        each.burst_s[each.out] = found.burst_s[each.out]
        if len(ends_s := each.end_s[each.end_s > each.alarm.start_s + _LEAST_S]):
            until_s = float(np.median(ends_s)) + 2 * together_s
            along = each.out & found.calm & (found.end_s <= until_s)
            each.settling = t_s < until_s
            if 2 * (len(ends_s) + along.sum()) > each.members.sum():
                for spells, which in self._by_radio(along):
                    spells.end(which)
                each.end_s[along] = found.end_s[along]
                ended |= along
        each.cleared &= bool(found.cleared[ended].all())
        each.out &= ~ended

    def _span(self, columns: np.ndarray, margin: int = 0) -> np.ndarray:
        """The columns from the lowest of these to the highest."""
        places = self._place_of[columns]
        return (self._place_of >= places.min() - margin) & (self._place_of <= places.max() + margin)

    def _reach(self, columns: np.ndarray, found: Outages) -> np.ndarray:
        """The columns that one jam could cover along with these: up to a quiet band, or a wide gap, on each side."""
        passable = (
            np.bincount(
                self._place_of, found.out | found.in_spell | found.blind | self._span(columns), len(self._bands)
            )
            > 0
        )
        stretch = np.append(0, np.cumsum(self._apart | ~passable[1:] | ~passable[:-1]))[self._place_of]
        return np.isin(stretch, stretch[columns])

    def _gather(self, each: _Open, found: Outages, together_s: float, young: bool) -> None:
        """Take in the neighbours whose outage began with this one, and members that are out again.

        While it is `young`, and not every tuning has been seen since it began, they join on less proof.
        """
        began_with_it = np.abs(found.start_s - each.alarm.start_s) <= together_s
        neighbours = (found.out | (found.unusual & young)) & began_with_it & self._reach(each.members, found)
        # A later jam of one of the user's own bands is news, even in the midst of an alarm.
        inside = found.out & (each.members | ~np.isin(self._band_of, self._own))
        inside = self._span(each.members | neighbours) & (inside | (found.in_spell & ~each.members & young))
        joining = (neighbours | inside) & ~self._taken()
        if joining.any():
            for spells, which in self._by_radio(joining):
                spells.begin(which)
            each.out |= joining
            each.end_s[joining], each.rise_db[joining] = np.nan, found.rise_db[joining]

    def _raise(self, first: int, found: Outages, t_s: float, epoch_s: float | None, together_s: float) -> Alarm:
        self.count += 1
        alarm = Alarm(self.count, (), (), 0.0, 0.0, None, float(found.start_s[first]), None)
        out = np.arange(len(self._band_of)) == first
        each = _Open(alarm, t_s, out, np.full(len(out), np.nan), np.where(out, found.rise_db, np.nan), found.burst_s)
        self._open.append(each)
        self._gather(each, found, together_s, young=True)
        # A band's own burst just before the jam makes its start early, and a late look makes it late.
        start_s = round(max(float(np.median(found.start_s[each.out])), 0.0), 3)
        each.alarm = each.alarm._replace(start_s=start_s, start_time_s=None if epoch_s is None else epoch_s + start_s)
        return self._described(each, each.out)

    def _close(self, each: _Open, together_s: float) -> Alarm:
        self._open = [other for other in self._open if other is not each]
        hit = self._hit(each)
        # Bands in its range that it did not move far enough must not take the jam for their own traffic.
        for spells, which in self._by_radio(self._span(hit, margin=1)):
            spells.dismiss(which)
        ends_s = each.end_s[hit]
        # A band's own bursts make its end late. Only a part that went on for much longer dates the end by itself.
        late = ends_s > np.median(ends_s) + 2 * together_s
        end_s = float(np.median(ends_s[late] if late.any() else ends_s))
        duration_s = round(max(end_s - each.alarm.start_s, 0.0), 3)
        alarm = self._described(each, hit)._replace(duration_s=duration_s, cleared=each.cleared)
        self.remember([alarm])
        return alarm

    def _hit(self, each: _Open) -> np.ndarray:
        """Its members, less those that joined on a burst of their own."""
        lasted_s = np.where(each.out, np.inf, each.end_s - each.alarm.start_s)
        return lasted_s >= np.minimum(np.nanmedian(lasted_s) / 2, each.burst_s)

    def _described(self, each: _Open, hit: np.ndarray) -> Alarm:
        """Bands between its lowest and highest are named too, even if they were too busy to show the jam."""
        numbers = self._rising[np.unique(self._place_of[self._span(hit)])].tolist()
        bands, rises_db = [self._bands[number] for number in numbers], each.rise_db[hit & np.isfinite(each.rise_db)]
        return each.alarm._replace(
            bands=tuple(band.name for band in bands),
            own=tuple(self._bands[number].name for number in numbers if number in self._own),
            low_hz=min(band.low_hz for band in bands),
            high_hz=max(band.high_hz for band in bands),
            rise_db=round(float(np.median(rises_db)), 1) + 0.0 if len(rises_db) else None,
        )
