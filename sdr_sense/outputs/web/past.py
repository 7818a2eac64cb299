"""What the page shows of a history."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, tzinfo
from typing import NamedTuple

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.detection import Cause
from sdr_sense.errors import InputError
from sdr_sense.history import Reader, read_history
from sdr_sense.history.layout import DAY, HOUR, MINUTE, floor_to
from sdr_sense.history.series import Series
from sdr_sense.outputs.base import OutputOptions
from sdr_sense.outputs.buckets import read_buckets
from sdr_sense.outputs.spectra import Columns, decibels
from sdr_sense.outputs.web.events import Happening, marks, of_outage
from sdr_sense.outputs.web.occupancy import Occupancy, rows_for
from sdr_sense.outputs.web.period import Levels, Period, frequency_order
from sdr_sense.outputs.web.recorder import level_unit
from sdr_sense.outputs.web.strip import Strip
from sdr_sense.outputs.web.view import Context, ranks_bands
from sdr_sense.outputs.web.waterfall import mean_level_db
from sdr_sense.sensing import Status, Totals
from sdr_sense.sensing.totals import ratio
from sdr_sense.units import parse_zone

_MOST_BAND_MINUTES = 600_000  # that are read one by one, in about two seconds
_MARGIN = 0.005  # of the time axis at each end, or a short run there would be lost in the edge
_BUCKET_NAMES = {MINUTE: "minute", 15 * MINUTE: "quarter of an hour", HOUR: "hour"}
_MOST_NOTICES = 5  # of each kind, above the charts; the list of events has them all


class Past(NamedTuple):
    period: Period
    events: list[Happening]
    extent_s: tuple[float, float]  # of the whole history
    unknown_causes: dict[str, Cause]  # by band, the latest

    def alone(self, context: Context) -> Context:
        """The context of a report on this history."""
        warnings = dict.fromkeys(event.details["message"] for event in self.events if event.event == "warning")
        outages = (event for event in self.events if event.event == "alarm_end")
        last = [e for e in outages if e.time_s >= context.span_s[1] - MINUTE * e.details["unfinished"]]
        return replace(
            context,
            events=self.events,
            warnings=list(warnings)[-_MOST_NOTICES:],
            unknown_causes=self.unknown_causes,
            by_hour=self.period.hours,
            last_alarms=[f"Still on at the end: {mark.text}" for mark in marks(last[-_MOST_NOTICES:])],
        )

    def before(self, context: Context) -> Context:
        """The context of a run that resumed this history, whose figures cover both."""
        began_s, ended_s = context.span_s
        events = [*(event for event in self.events if event.time_s < began_s - 0.01), *context.events]
        span_s = min(self.extent_s[0], began_s), max(self.extent_s[1] - MINUTE, ended_s)
        context = replace(context, unknown_causes={**self.unknown_causes, **context.unknown_causes})
        return replace(context, span_s=span_s, events=events, by_hour=self.period.hours, resumed=True)


def _bucket_s(reader: Reader, since_s: int, until_s: int, bands: int, zone: tzinfo | None) -> int:
    """The finest that is quick to read. That depends on how much is stored, not on how far apart it lies."""
    hours = sum(start_s + HOUR > since_s for start_s in reader.starts_before(until_s, HOUR))
    if hours <= 4 * 24 and hours * 60 * bands <= _MOST_BAND_MINUTES:
        return MINUTE if hours <= 24 else 15 * MINUTE
    # The stored hours are UTC's, and in a zone such as India's each of them straddles two local ones.
    days_s = range(floor_to(since_s, HOUR), until_s + DAY, DAY)
    return 15 * MINUTE if any(datetime.fromtimestamp(day_s, zone).minute for day_s in days_s) else HOUR


def _sensed_buckets(
    reader: Reader, series: Series, since_s: int, until_s: int, bucket_s: int
) -> Iterator[tuple[float, float, Totals]]:
    """The totals by band of each bucket, with the start and the end of the part that was sensed."""
    for start_s, totals in read_buckets(reader, series, since_s, until_s, bucket_s):
        sensed = reader.extent(max(start_s, since_s), min(start_s + bucket_s, until_s))
        if sensed and totals.looks.any():
            # A slow sweeper leaves most minutes empty, and each of its sweeps stands for them.
            yield sensed[0], max(sensed[1], sensed[0] + float(np.median(totals.watched_s))), totals


def _band_columns(bands: Sequence[Band]) -> Columns:
    """A column for each of these rising bands. Two that overlap meet halfway between their centres."""
    low_hz, high_hz = np.array([(band.low_hz, band.high_hz) for band in bands]).T
    halfway_hz = ((low_hz + high_hz)[1:] + (low_hz + high_hz)[:-1]) / 4
    overlap = low_hz[1:] < high_hz[:-1] - 1
    low_hz[1:][overlap] = high_hz[:-1][overlap] = halfway_hz[overlap]
    return Columns(low_hz, np.maximum(high_hz, low_hz + 1))


def read_past(
    reader: Reader,
    series: Series,
    status: Status,
    span_s: tuple[float, float],
    zone: tzinfo | None,
    level_offset_db: float | None = None,
) -> Past | None:
    """The bands of `series` between two Unix times. The charts reach to each end that is finite, even if empty."""
    if not (extent := reader.extent(*span_s)):
        return None
    bands, epoch_s = series.bands, floor_to(extent[0], HOUR)
    bucket_s, order = _bucket_s(reader, *extent, len(bands), zone), frequency_order(bands)
    occupancy = Occupancy(len(bands), zone, bucket_s)
    powers = Strip((rows_for(len(bands)), 1, len(bands)), bucket_s, np.fmax)
    for start_s, end_s, totals in _sensed_buckets(reader, series, *extent, bucket_s):
        edges_s = np.array([start_s - epoch_s], float), np.array([end_s - epoch_s], float)
        times_s = np.array([[totals.watched_s, totals.busy_s + totals.unknown_s, totals.busy_s]])
        occupancy.add(*edges_s, times_s, epoch_s)
        level_db = ratio(totals.power_db, totals.level_looks)[order] + (level_offset_db or 0)
        (row,) = powers.place(*edges_s)
        powers.values[row] = np.fmax(powers.values[row], 10 ** (level_db / 10))
    rows, power = occupancy.strip.rows().bridged(MINUTE - 1), powers.rows().bridged(MINUTE - 1)
    if not len(rows.start_s):
        return None
    since_s = (max(span_s[0], 0) if math.isfinite(span_s[0]) else extent[0]) - epoch_s
    until_s = max(min(span_s[1], time.time()) if math.isfinite(span_s[1]) else 0, extent[1]) - epoch_s
    margin_s = _MARGIN * (until_s - since_s)
    levels = Levels(
        _band_columns([bands[number] for number in order]),
        power._replace(values=decibels(power.values)),
        mean_level_db(np.where(power.values[:, 0] > 0, power.values[:, 0], np.nan)),
        f"{level_unit(status, level_offset_db)} in each band",
        f"The mean level of each {_BUCKET_NAMES[bucket_s]}",
    )
    period = Period(
        "The history", epoch_s, since_s - margin_s, until_s + margin_s, zone, levels, rows, occupancy.by_hour
    )
    events = _events(reader, extent[0], span_s[1])
    return Past(period, events, reader.extent() or extent, _unknown_causes(reader, *extent))


def _events(reader: Reader, since_s: float, until_s: float) -> list[Happening]:
    stored = (event for event in reader.events(since_s, until_s) if event[1] not in ("alarm", "alarm_end"))
    events = [Happening(time_s, None, kind, details) for time_s, kind, details in stored]
    return events + [of_outage(outage, number) for number, outage in enumerate(reader.outages(since_s, until_s))]


def _unknown_causes(reader: Reader, since_s: float, until_s: float) -> dict[str, Cause]:
    """Each is stored once an hour, perhaps before this stretch began."""
    told = (details for _, kind, details in reader.events(floor_to(since_s, HOUR), until_s) if kind == "unknown")
    known = {cause.name.lower(): cause for cause in Cause}
    return {band: known[each["cause"]] for each in told if each["cause"] in known for band in each["bands"]}


def read_resumed(
    bands: Sequence[Band], status: Status, options: OutputOptions, last_s: float = math.inf
) -> Past | None:
    """The history that a run keeps, if the run's figures include some of it. The charts cover its `last_s`."""
    if options.history is None or status.totals is None or not ranks_bands(status):
        return None
    try:
        with read_history(options.history) as reader:
            if not (extent := reader.extent()):
                return None
            is_older = status.time_s is not None and extent[0] + MINUTE <= status.time_s - status.t_s
            # A scene or a recording may have been sensed again under the same times.
            if not is_older and status.totals.watched_s.max() <= 1.05 * status.t_s + 1:
                return None
            since_s = extent[1] - last_s if extent[1] - last_s > extent[0] else -math.inf
            series = next(iter(reader.series.values())).covering(bands)
            return read_past(
                reader, series, status, (since_s, math.inf), parse_zone(options.timezone), options.level_offset_db
            )
    except InputError:
        return None  # the history's writer reports its own troubles
