"""The page's tables, as text with a value to sort by. The template and the script both draw them from this."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sdr_sense.history.cautions import NOTABLY_UNKNOWN
from sdr_sense.history.reader import StoredSignal
from sdr_sense.outputs import assignment_wording
from sdr_sense.outputs.web.events import Mark
from sdr_sense.outputs.web.occupancy import UNKNOWN_PERCENT
from sdr_sense.outputs.web.period import Json, frequency_order, pack_percent
from sdr_sense.outputs.web.text import short_labels
from sdr_sense.sensing import BandStatus, Status, wording
from sdr_sense.sensing.assigner import AssignStatus
from sdr_sense.sensing.ranking import UNKNOWN
from sdr_sense.sensing.scan import Signal
from sdr_sense.sensing.sites import SitesStatus, SiteStatus
from sdr_sense.units import format_hz, format_mhz, format_rate, format_relative_db, format_seconds, format_width

_MOST_SITE_COLUMNS = 8  # more sites than this are only in the chart, and in each band's details
_SIGNALS_CAPTION = "Strength is the SNR, or level over the noise. Duty is the share of the time that a signal is on."


class Column(NamedTuple):
    label: str
    text: Callable[[Any], str]  # of a row's item
    value: Callable[[Any], float | None] | None = None  # to sort by; without one, the text serves
    style: str = ""  # "text" is set left, "wide" is left out on a phone, and "meter" is a share, drawn as a bar


def _number(label: str, field: str, form: Callable[[Any], str], style: str = "") -> Column:
    def value(item: object) -> float | None:
        return getattr(item, field)

    return Column(label, lambda item: "-" if value(item) is None else form(value(item)), value, style)


def _table(name: str, title: str, caption: str, columns: Sequence[Column], rows: Iterable[tuple[Any, Json]]) -> Json:
    """Each row comes as an item, and what the script needs besides: at least a `key`."""
    return {
        "id": name,
        "title": title,
        "caption": caption,
        "columns": [{"label": column.label, "style": column.style} for column in columns],
        "rows": [
            {
                "cells": [column.text(item) for column in columns],
                "values": [column.value(item) if column.value else None for column in columns],
                **{key: value for key, value in more.items() if value or key in ("key", "place")},
            }
            for item, more in rows
        ],
    }


def _center_hz(band: BandStatus) -> float:
    return (band.low_hz + band.high_hz) / 2


def is_often_unknown(band: BandStatus) -> bool:
    return band.unknown_looks > NOTABLY_UNKNOWN * band.looks


def _unknown_share(band: BandStatus) -> float:
    return band.unknown_looks / max(band.looks, 1)


def _band_columns(status: Status, live: bool, busiest: Mapping[str, tuple[int, float]]) -> list[Column]:
    def hour(band: BandStatus) -> str:
        found = busiest.get(band.band)
        return f"{found[0]:02}:00, {wording.percent(found[1])}" if found else "-"

    columns = [
        Column("Band", lambda band: band.band, style="text"),
        _number("Rank", "rank", str, "wide"),
        Column("MHz", lambda band: format_mhz(_center_hz(band)), _center_hz),
        _number("Occupancy", "occupancy", wording.percent, "meter"),
        Column("95% interval", wording.interval, lambda band: band.occupancy_high, "wide"),
        _number("Airtime", "airtime", wording.percent, "wide"),
        _number("Level", "power_db", "{:.1f} dB".format, "wide"),
        Column("Noise", wording.noise, lambda band: band.noise_db, "wide"),
        _number("Signals", "snr_db", format_relative_db),
    ]
    if live or any(band.occupancy_since is not None for band in status.bands):
        columns.insert(5, _number("Lately", "occupancy_since", wording.percent, "meter"))
    if any(map(is_often_unknown, status.bands)):
        columns.append(Column("Unknown", lambda band: f"{_unknown_share(band):.0%}", _unknown_share, "wide"))
    if any(band.recurring for band in status.bands):
        columns.append(_number("Daily outages", "recurring", wording.percent, "wide"))
    if status.goal == "rate":
        columns.append(_number("Rate at most", "rate_bps", format_rate, "wide"))
    if busiest:
        columns.append(Column("Busiest hour", hour, lambda band: busiest.get(band.band, [None])[0], "wide"))
    if isinstance(status, SitesStatus):
        worst = {band.band: site for band, site in zip(status.bands, status.worst_sites, strict=True)}
        columns.append(Column("Worst site", lambda band: worst[band.band] or "-", style="text wide"))
    elif live:
        columns.append(Column("Verdict", lambda band: band.verdict or "-", style="wide"))
        columns.append(_number("Last checked", "age_s", lambda age_s: f"{format_seconds(age_s)} ago", "wide"))
    return [*columns, _number("Looks", "looks", "{:,}".format, "wide")]


def bands(status: Status, live: bool, busiest: Mapping[str, tuple[int, float]]) -> Json:
    """A live table is in order of frequency, which holds still. A saved one has the best first."""
    advice, tied, own = status.advice, set(status.advice.tied), status.own
    alarmed = {name for alarm in status.alarms for name in alarm.bands}
    rising = [status.bands[number] for number in frequency_order(status.bands)]
    labels = short_labels([band.band for band in rising], [format_hz(_center_hz(band)) for band in rising])

    def about(band: BandStatus, place: int) -> Json:
        name = band.band
        marks = {"advised": name == advice.best, "yours": name in own, "alarm": name in alarmed, "tied": name in tied}
        marks |= {"free now": name == advice.free_now, wording.why_band_is_left_out(band): bool(band.left_out)}
        return {
            "key": name,
            "place": place,
            "label": labels[place] if labels[place] != name else None,
            "hz": [band.low_hz, band.high_hz],
            "tags": [tag for tag, applies in marks.items() if applies],
            "style": "best" if name == advice.best else "out" if band.left_out else "",
            "note": band.note,
            "occupancy": band.occupancy is not None and [band.occupancy_low, band.occupancy, band.occupancy_high],
            "lately": band.occupancy_since is not None and [band.occupancy_since],  # in a list, or 0 would be left out
        }

    rows = [(band, about(band, place)) for place, band in enumerate(rising)]
    caption = (
        "Occupancy is how often a look at a random moment finds the band busy. “Lately” is its occupancy since it last "
        "changed. Airtime is the share of the time that a signal is on. Level is the band's mean power, and "
        "“Signals” is how far its signals stand above the noise."
    )
    ordered = rows if live else sorted(rows, key=lambda row: row[0].rank)
    return _table("bands", "Bands", caption, _band_columns(status, live, busiest), ordered)


def events(marks: Sequence[Mark], count: int, when: Callable[[float], str]) -> Json:
    """`marks` are the latest of `count`."""
    columns = [
        Column("When", lambda mark: when(mark.start_s), lambda mark: mark.start_s, "text"),
        Column("What happened", lambda mark: mark.text, style="text prose"),
    ]
    caption = f"The latest {len(marks):,} of {count:,}." if count > len(marks) else "The latest comes first."
    first = count - len(marks)
    rows = [
        (mark, {"key": str(number), "style": mark.kind, "span_s": [mark.start_s, mark.end_s], "hz": mark.range_hz})
        for number, mark in enumerate(marks, first)
    ]
    return _table("events", "Advice, alarms and losses", caption, columns, reversed(rows))


def _signal_columns(when: Callable[[float], str]) -> list[Column]:
    """Those that a scan and a history share."""
    return [
        _number("MHz", "center_hz", format_mhz, "text"),
        _number("Width", "width_hz", format_width),
        _number("Strength", "snr_db", format_relative_db),
        _number("Duty", "duty", wording.percent, "meter"),
        _number("Period", "period_s", format_seconds, "wide"),
        _number("First heard", "first_s", when, "wide"),
        _number("Last heard", "last_s", when, "wide"),
    ]


def _about_signal(signal: Signal | StoredSignal, key: int) -> Json:
    edges_hz = [signal.center_hz - signal.width_hz / 2, signal.center_hz + signal.width_hz / 2]
    return {"key": str(key), "title": format_hz(signal.center_hz), "hz": edges_hz}


def stored_signals(found: Sequence[StoredSignal], when: Callable[[float], str]) -> Json:
    """`when` takes a Unix time."""
    rows = ((signal, _about_signal(signal, number)) for number, signal in enumerate(found))
    return _table("signals", "Signals that scans have heard", _SIGNALS_CAPTION, _signal_columns(when), rows)


def signals(found: Sequence[Signal], live: bool, when: Callable[[float], str]) -> Json:
    """`when` takes a time from the start of the run."""
    mhz, *measured, first, last = _signal_columns(when)
    columns = [
        mhz,
        Column("Channel", lambda signal: signal.channel or "-", style="text"),
        *measured,
        _number("Transmissions", "transmissions", "{:,}".format, "wide"),
        first,
        last,
        _number("Signal", "signal", str, "wide"),
    ]

    def about(signal: Signal) -> Json:
        return _about_signal(signal, signal.signal) | {
            "tags": ["new"] * bool(signal.new) + ["on now"] * (live and signal.on),
            "steady_s": signal.duty > 0.95 and [signal.first_s, signal.last_s, signal.snr_db],
        }

    return _table("signals", "Signals", _SIGNALS_CAPTION, columns, ((signal, about(signal)) for signal in found))


def assigned(status: AssignStatus) -> Json:
    """The sheet of `assign`, with an empty column to fill in by hand."""
    result, cells = status.assignment, assignment_wording.columns(status)
    chosen = [*result.assigned, *result.spares]
    fields = {"MHz": "center_hz", "occupancy": "occupancy", "noise": "noise_db"}
    styles = {"name": "text", "MHz": "dial", "noise": "wide", "note": "text prose"}

    def column(name: str) -> Column:
        def value(row: int) -> float | None:
            return getattr(chosen[row], fields[name]) if name in fields else None

        return Column(name[0].upper() + name[1:], cells[name].__getitem__, value, styles.get(name, ""))

    def about(row: int) -> Json:
        one, spare = chosen[row], row >= len(result.assigned)
        hz = [one.center_hz - one.width_hz / 2, one.center_hz + one.width_hz / 2]
        return {"key": str(row), "hz": hz, "style": "out" if spare else "chosen"}

    columns = [*map(column, cells), Column("Used by", lambda _: "", style="text blank")]
    return _table("assigned", "The set", "", columns, ((row, about(row)) for row in range(len(chosen))))


def _present_percent(band: BandStatus | None) -> float:
    if band is not None and band.left_out == UNKNOWN:
        return UNKNOWN_PERCENT
    share = None if band is None else band.occupancy if band.occupancy_since is None else band.occupancy_since
    return np.nan if share is None else 100 * share


def _site_percent(site: SiteStatus, rising: Sequence[BandStatus]) -> list[float]:
    """A silent site's last word never counts as free."""
    own = {band.band: band for band in site.bands}
    return [UNKNOWN_PERCENT if site.silent else _present_percent(own.get(band.band)) for band in rising]


def _site_tags(site: SiteStatus) -> list[str]:
    return [site.silent] if site.silent else ["alarm"] * bool(site.alarms)


def sites(status: SitesStatus, reported: Callable[[float], str]) -> list[Json]:
    """The sites, with the occupancy of each band at each of them. While they are few, that is a table too."""
    rising = [status.bands[number] for number in frequency_order(status.bands)]
    percent = np.array([_site_percent(site, rising) for site in status.sites], float)
    names = [site.site for site in status.sites]
    labels = short_labels(names, [f"{name[:8]}… #{number}" for number, name in enumerate(names, 1)])
    columns = [
        Column("Site", lambda site: site.site, style="text"),
        _number("Last report", "age_s", reported, "text prose"),
        Column("Best band there", lambda site: site.best or "-", style="text"),
        Column(
            "Not sensed there",
            lambda site: wording.listed(site.lacks, 3) or "-",
            lambda site: len(site.lacks),
            "text prose",
        ),
    ]
    rows = [
        (
            site,
            {"key": site.site, "label": label, "style": site.silent and "out", "tags": _site_tags(site)},
        )
        for site, label in zip(status.sites, labels, strict=True)
    ]
    made = [_table("sites", "Sites", "", columns, rows) | {"percent": pack_percent(percent)}]

    def at_site(number: int) -> Column:
        def text(place: int) -> str:
            if (value := percent[number, place]) == UNKNOWN_PERCENT:
                return "silent" if status.sites[number].silent else "unknown"
            return "not sensed" if np.isnan(value) else wording.percent(value / 100)

        def share(place: int) -> float | None:
            return float(percent[number, place]) / 100 if percent[number, place] >= 0 else None

        return Column(names[number], text, share, "meter")

    places = (
        sorted(range(len(rising)), key=lambda place: rising[place].rank) if len(names) <= _MOST_SITE_COLUMNS else []
    )
    columns = [Column("Band", lambda place: rising[place].band, style="text"), *map(at_site, range(len(names)))]
    by_band = [(k, {"key": rising[k].band, "style": "best" * (rising[k].band == status.advice.best)}) for k in places]
    caption = "Each band's present occupancy at each site. The worst site counts."
    return [*made, _table("matrix", "Bands by site", caption, columns if places else [], by_band)]
