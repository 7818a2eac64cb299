"""An immutable snapshot of everything known so far. Every view and summary is made from one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.sensing.occupancy import Totals, ratio
from sdr_sense.sensing.ranking import NOT_SEEN, Ranker, Ranking
from sdr_sense.sensing.receiver import Goal
from sdr_sense.sensing.records import CAUSE_NAMES, VERDICT_NAMES
from sdr_sense.units import format_time

_SURE_WITHIN = 0.05  # advice is sure once no rival could still be better by more than this share
_SURE_LOOKS = 20


class BandStatus(NamedTuple):
    """A band's figures. None means not measured."""

    band: str
    low_hz: float
    high_hz: float
    looks: int
    unknown_looks: int
    occupancy: float | None  # the chance that a look at a random moment finds it busy
    occupancy_low: float | None  # the 95% interval
    occupancy_high: float | None
    airtime: float | None  # the share of the time that a signal is on: less, if bursts are shorter than a look
    rate_bps: float | None  # the modelled bound, averaged over time
    power_db: float | None  # dBFS, the mean over looks
    noise_db: float | None
    rank: int  # 1 is best; bands that are left out come last
    left_out: str | None  # why it cannot be advised
    note: str
    verdict: str | None = None  # at the last look
    cause: str | None = None
    age_s: float | None = None  # since the last look


class Advice(NamedTuple):
    best: str | None  # the band to settle on: the leader on all the evidence
    tied: tuple[str, ...]  # bands that the evidence cannot tell from it, in rank order
    sure: bool  # False while it is too early to say
    overtaken: bool  # the best band has lately been clearly worse than another
    standing: str | None  # the live advice: it moves only when another band is clearly better, or it turns bad
    free_now: str | None = None
    current: str | None = None  # the user's own band


class RadioStatus(NamedTuple):
    radio: str
    healthy: bool
    losses: int
    failed_captures: int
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

    def band(self, name: str) -> BandStatus:
        return next(band for band in self.bands if band.band == name)

    def ranked(self) -> list[BandStatus]:
        return sorted(self.bands, key=lambda band: band.rank)

    def summary(self) -> dict[str, Any]:
        """The `summary` event."""
        return {
            "event": "summary",
            "time": format_time(self.time_s),
            "t_s": round(self.t_s, 6),
            "goal": self.goal,
            **self.advice._asdict(),
            "slots": self.slots,
            "bands": [band._asdict() for band in self.bands],
            "radios": [radio._asdict() for radio in self.radios],
            "settings": dict(self.settings),
            "dropped": {name: count for name, count in self.dropped.items() if count},
        }


class Present(NamedTuple):
    """What a running sensor knows beyond its totals, by band."""

    cause: np.ndarray  # at the last look
    age_s: np.ndarray
    lately: Ranking  # on the evidence since each band last changed for the worse


def _optional(values: np.ndarray, digits: int) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.round(digits).tolist()]


def summarise(
    bands: Sequence[Band], totals: Totals, goal: Goal, present: Present | None = None
) -> tuple[tuple[BandStatus, ...], Advice]:
    """What the totals of a run, or of any stretch of a history, say."""
    ranking = Ranker(bands, goal).rank(totals)
    order, found = ranking.order(), ranking.estimate
    known_looks = totals.looks - totals.unknown_looks
    idle_rate_bps = ratio(totals.idle_rate_bps, known_looks - totals.busy_looks, 0.0)
    left_out = np.full(len(bands), None)
    for reason, applies in reversed(ranking.left_out.items()):
        left_out[applies] = reason
    columns = [
        totals.looks.round().astype(int).tolist(),
        totals.unknown_looks.round().astype(int).tolist(),
        *(_optional(share, 5) for share in (*found[:3], found.occupancy * ratio(totals.airtime_s, totals.busy_s, 0.0))),
        _optional(idle_rate_bps * (1 - found.occupancy), 0),
        *(_optional(ratio(level_db, known_looks), 2) for level_db in (totals.power_db, totals.noise_db)),
        (np.argsort(order) + 1).tolist(),
        left_out.tolist(),
        [band.note for band in bands],
    ]
    if present:
        causes, ages_s = present.cause.tolist(), _optional(present.age_s, 3)
        for names in (VERDICT_NAMES, CAUSE_NAMES):
            columns.append([None if age_s is None else names[c] for c, age_s in zip(causes, ages_s, strict=True)])
        columns.append(ages_s)
    rows = tuple(BandStatus(b.name, b.low_hz, b.high_hz, *row) for b, *row in zip(bands, *columns, strict=True))
    if (leader := ranking.leader) is None:
        return rows, Advice(None, (), False, False, None)
    tied, overtaken = ranking.tied(leader), False
    if present and (now := present.lately).leader is not None:
        beaten = ~now.left_out[NOT_SEEN] & (~now.advisable | (now.high < now.low[now.leader]))
        overtaken = bool(beaten[leader])
        tied &= ~beaten | overtaken  # a band that has turned bad is no match, however wide its interval
    margin = np.max(ranking.high[tied], initial=0) - ranking.low[leader]
    unseen = ranking.left_out[NOT_SEEN].any()
    sure = bool(margin <= _SURE_WITHIN and found.looks[leader] >= _SURE_LOOKS and not unseen and not overtaken)
    best = bands[leader].name
    return rows, Advice(best, tuple(bands[band].name for band in order[tied[order]]), sure, overtaken, best)
