"""An immutable snapshot of everything known so far, from which every display and summary is made.

The fields are those of the `summary` event in docs/reference.md. Shares are from 0 to 1, and levels are in dBFS.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sdr_sense.sensing.advice import Answer
from sdr_sense.sensing.alarms import Alarm
from sdr_sense.sensing.occupancy import Goal, wilson
from sdr_sense.sensing.patterns import Pattern, recurring
from sdr_sense.sensing.ranking import Ranker
from sdr_sense.sensing.records import CAUSE_NAMES, VERDICT_NAMES
from sdr_sense.sensing.totals import Totals
from sdr_sense.units import format_time

# A look that finds a signal with no energy over the floor, as by its cyclic prefix, gives the detector's least SNR.
# A band's mean that is within a decibel of that is made of such looks, and is no measurement.
UNMEASURED_SNR_DB = -20.0
_LEAST_MEASURED_DB = UNMEASURED_SNR_DB + 1


class BandStatus(NamedTuple):
    """A band's figures. None means not measured."""

    band: str
    low_hz: float
    high_hz: float
    looks: int
    unknown_looks: int
    occupancy: float | None  # the probability that a look at a random moment finds it busy
    occupancy_low: float | None  # the 95% interval
    occupancy_high: float | None
    airtime: float | None  # the share of the time that a signal is on: less, if bursts are shorter than a look
    rate_bps: float | None  # the mean over time
    power_db: float | None  # dBFS, the mean over looks
    noise_db: float | None
    rank: int  # 1 is best; bands that are left out come last
    left_out: str | None  # why it cannot be advised
    note: str
    snr_db: float | None = None  # of its signals over the noise; None if it is not `active`, or they were not measured
    changed_s: float | None = None  # how long it has been watched since it last changed, if it ever did
    occupancy_since: float | None = None  # its occupancy since that change
    forecast: float | None = None  # what it is ranked by: the busy share to expect from now on, unknown time included
    samples: float | None = None  # the effective samples behind that
    verdict: str | None = None  # at the last look
    cause: str | None = None
    age_s: float | None = None  # since the last look
    recurring: float | None = None  # the share of a day that it loses to daily patterns of outages
    active: bool | None = None  # it holds more than false alarms


class RadiosDisagree(NamedTuple):
    band: str
    radio: str  # the one that finds it busier, which counts
    occupancy: float
    other_radio: str
    other_occupancy: float


class Advice(NamedTuple):
    best: str | None  # the band to use from now on
    tied: tuple[str, ...]  # bands that the evidence cannot tell from it, in rank order
    sure: bool  # False while it is too early to say
    overtaken: bool  # a band with a better record over all the time has turned bad
    standing: str | None  # the same as `best`
    free_now: str | None = None
    current: str | None = None  # the first of the user's own bands
    reason: str | None = None  # why `best` became the advice
    horizon_s: float | None = None  # `sure` allows for traffic that recurs within this time
    least_bad: str | None = None  # with no band free: the one with the weakest signal
    disagreements: tuple[RadiosDisagree, ...] = ()
    unreferenced: bool = False  # a featureless signal could fill all that was seen, and pass for its noise


class RadioStatus(NamedTuple):
    radio: str
    healthy: bool
    losses: int
    failed_captures: int | None  # a history does not count them
    settings: Mapping[str, str | float]


@dataclass(frozen=True)
class Status:
    goal: Goal
    bands: tuple[BandStatus, ...]  # in the order given
    advice: Advice
    slots: int
    t_s: float  # on the source's clock, from the start of the run
    time_s: float | None  # the Unix time, if the source knows it
    progress: float | None = None  # 0 to 1, when the end is known
    radios: tuple[RadioStatus, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    dropped: Mapping[str, int] = field(default_factory=dict)  # by output: what it could not keep up with
    totals: Totals | None = field(default=None, compare=False, repr=False)  # by band
    own: tuple[str, ...] = ()  # the user's own bands
    alarms: tuple[Alarm, ...] = ()  # that are open, the oldest first
    patterns: tuple[Pattern, ...] = ()  # that the advice allows for
    alarms_raised: int = 0  # in this run

    def band(self, name: str) -> BandStatus:
        return next(band for band in self.bands if band.band == name)

    def ranked(self) -> list[BandStatus]:
        return sorted(self.bands, key=lambda band: band.rank)

    def remarks(self) -> list[str] | None:
        """Sentences on where the evidence comes from, in place of those on radios and on bands that are left out."""
        return None

    def summary(self) -> dict[str, Any]:
        """The `summary` event."""
        return {
            "event": "summary",
            "time": format_time(self.time_s),
            "t_s": round(self.t_s, 6),
            "goal": self.goal,
            **self.advice._asdict(),
            "disagreements": [disagreement._asdict() for disagreement in self.advice.disagreements],
            "own": list(self.own),
            "alarms": [alarm.as_dict() for alarm in self.alarms],
            "patterns": [pattern.as_dict() for pattern in self.patterns],
            "slots": self.slots,
            "bands": [band._asdict() for band in self.bands],
            "radios": [radio._asdict() for radio in self.radios],
            "settings": dict(self.settings),
            "dropped": {name: count for name, count in self.dropped.items() if count},
        }


def _rounded(values: np.ndarray, digits: int, where: np.ndarray | bool = True) -> list[float | None]:
    """As plain numbers, with None for those that are not finite or lie outside `where`."""
    return [value if math.isfinite(value) else None for value in np.where(where, values, np.nan).round(digits).tolist()]


def describe(
    answer: Answer,
    ranker: Ranker,
    cause: np.ndarray | None = None,
    age_s: np.ndarray | None = None,
    patterns: Sequence[Pattern] = (),
) -> tuple[tuple[BandStatus, ...], Advice]:
    """The answer with names for numbers. A running sensor also knows the `cause` and `age_s` of each last look."""
    bands, order = ranker.bands, answer.order()
    columns = _band_columns(answer, ranker, order)
    if cause is not None and age_s is not None:
        ages_s = columns["age_s"] = _rounded(age_s, 3)
        causes = [None if age is None else each for each, age in zip(cause.tolist(), ages_s, strict=True)]
        columns["verdict"] = [None if each is None else VERDICT_NAMES[each] for each in causes]
        columns["cause"] = [None if each is None else CAUSE_NAMES[each] for each in causes]
    if patterns:
        daily = recurring(patterns, columns["band"])
        columns["recurring"] = _rounded(daily, 5, daily > 0)
    missing = [None] * len(bands)
    rows = tuple(map(BandStatus, *(columns.get(name, missing) for name in BandStatus._fields)))

    best = None if answer.best is None else bands[answer.best].name
    return rows, Advice(
        best=best,
        tied=tuple(bands[band].name for band in order[answer.tied[order]]),
        sure=answer.sure,
        overtaken=answer.overtaken,
        standing=best,
        reason=answer.reason or None,
        horizon_s=None if best is None else round(answer.horizon_s, 3),
        least_bad=None if answer.least_bad is None else bands[answer.least_bad].name,
        disagreements=tuple(
            RadiosDisagree(bands[band].name, str(radio), round(float(share), 5), str(other), round(float(lower), 5))
            for band, radio, share, other, lower in answer.disagreements
        ),
    )


def _band_columns(answer: Answer, ranker: Ranker, order: np.ndarray) -> dict[str, list[Any]]:
    """The fields of `BandStatus` that follow from the answer, each as a list by band."""
    found, ranking, bands = answer.estimate, answer.ranking, ranker.bands
    looked_at, seen, ranked = found.looks > 0, found.samples > 0, found.share_samples > 0
    changed = found.change != 0
    left_out = np.full(len(bands), None)
    for reason, applies in reversed(ranking.left_out.items()):  # the first reason is written last
        left_out[applies] = reason
    low, high = wilson(found.occupancy, np.maximum(found.samples, 1))
    occupancy_since = 1 - found.idle / np.maximum(1 - found.unknown, 1e-9)
    offset, slope = ranker.cost_line(found, ranking.active)
    forecast = (ranking.cost - offset) / slope  # the posterior mean of the busy share
    return {
        "band": [band.name for band in bands],
        "low_hz": [band.low_hz for band in bands],
        "high_hz": [band.high_hz for band in bands],
        "looks": found.looks.round().astype(int).tolist(),
        "unknown_looks": found.unknown_looks.round().astype(int).tolist(),
        "occupancy": _rounded(found.occupancy, 5, seen),
        "occupancy_low": _rounded(low, 5, seen),
        "occupancy_high": _rounded(high, 5, seen),
        "airtime": _rounded(found.airtime, 5, seen),
        "rate_bps": _rounded(found.idle_rate_bps * (1 - found.occupancy), 0, seen),
        "power_db": _rounded(found.power_db, 2, looked_at),
        "noise_db": _rounded(found.noise_db, 2, looked_at),
        "rank": (np.argsort(order) + 1).tolist(),
        "left_out": left_out.tolist(),
        "note": [band.note for band in bands],
        "snr_db": _rounded(found.snr_db, 1, ranking.active & (found.snr_db >= _LEAST_MEASURED_DB)),
        "changed_s": _rounded(found.regime_s, 1, changed),
        "occupancy_since": _rounded(occupancy_since.clip(0, 1), 5, changed & (found.unknown < 1)),
        "forecast": _rounded(forecast.clip(0, 1), 5, ranked),
        "samples": _rounded(found.share_samples, 2, ranked),
        "active": ranking.active.tolist(),
    }
