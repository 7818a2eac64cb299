"""From each site's figures to the one answer.

Sites do not hear the same air, so their looks are never pooled as those of one site's radios are: two hundred quiet
sites would hide the one that is busy. A band's figures are those of the site whose forecast for it is worst. Each
forecast allows for chance already, so the luckless one among many empty sites does not pass for a busy one.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sdr_sense.bands import Band, check_bands, distinct
from sdr_sense.sensing.advice import FIRST, Earlier, advise
from sdr_sense.sensing.occupancy import Estimate, Goal, wilson
from sdr_sense.sensing.ranking import Ranker
from sdr_sense.sensing.sites.figures import HEARD_WITHIN_S, Figures, Key, Site, band_keys, wilson_samples
from sdr_sense.sensing.sites.status import LACKING, SitesStatus, SiteStatus
from sdr_sense.sensing.status import Advice, BandStatus, RadiosDisagree, describe

_DIFFERENT_BY = 0.02  # sites disagree if their intervals lie apart, and their shares by enough to matter
# The fields of a band's row that are those of all sites together. The others are its worst site's.
_JOINT_FIELDS = (
    "band",
    "low_hz",
    "high_hz",
    "rank",
    "left_out",
    "note",
    "forecast",
    "samples",
    "verdict",
    "cause",
    "age_s",
)
_NOT_MEASURED: dict[str, Any] = dict.fromkeys(BandStatus._fields) | {"looks": 0, "unknown_looks": 0}
_NO_ADVICE = Advice(best=None, tied=(), sure=False, overtaken=False, standing=None)


def join_sites(
    sites: Sequence[Site], time_s: float | None, t_s: float = 0.0, before: SitesStatus | None = None
) -> SitesStatus:
    """A silent site's last word still counts against a band, but nothing is sure, and that word alone advises none."""
    sites = _one_kind_of_air(sorted(sites, key=lambda site: site.name))
    heard = {site.name: site.figures for site in sites if site.figures}
    figures = list(heard.values())
    bands, places = _all_bands(figures)
    statuses = tuple(_site_status(site, bands, places) for site in sites)
    if not bands:
        return SitesStatus("free", (), _NO_ADVICE, 0, t_s, time_s, sites=statuses)

    cells = _Cells(figures, places)
    lacking = np.bincount(cells.band) < len(figures)
    goal: Goal = "rate" if all(each.goal == "rate" for each in figures) else "free"
    offered = [replace(band, watch_only=True) if lacks else band for band, lacks in zip(bands, lacking, strict=True)]
    ranker = Ranker(offered, goal, min(each.pfa for each in figures))
    earlier = _earlier(bands, before)
    answer = advise(cells.joined(lacking), ranker, earlier)
    if earlier.best is not None and lacking[earlier.best]:  # the ranker knows such a band only as watch only
        answer = answer._replace(reason=f"{bands[earlier.best].name} is {LACKING}")
    # A sensor that has lost its radio goes on sending the figures that it had.
    if not any(s.figures and not s.figures.radio_lost and (s.age_s or 0) <= HEARD_WITHIN_S for s in sites):
        answer = answer.withheld()
    ranked, advice = describe(answer, ranker)

    rows, worst_sites = cells.worst_rows(ranked, lacking, list(heard))
    own = tuple(dict.fromkeys(name for site in statuses for name in site.own))
    advice = advice._replace(
        sure=advice.sure and not any(site.silent for site in sites),
        current=next(iter(own), None),
        disagreements=cells.disagreements(bands, list(heard)),
        unreferenced=any(each.unreferenced for each in figures),
    )
    return SitesStatus(
        goal=goal,
        bands=rows,
        advice=advice,
        slots=sum(each.slots for each in figures),
        t_s=t_s,
        time_s=time_s,
        own=own,
        sites=statuses,
        worst_sites=worst_sites,
        changes=answer.changes,
    )


def _one_kind_of_air(sites: list[Site]) -> list[Site]:
    if all(site.figures.simulated for site in sites if site.figures):
        return sites
    unreal = "it is simulated, and other sites are real"
    return [s._replace(figures=None, silent=unreal) if s.figures and s.figures.simulated else s for s in sites]


def _all_bands(figures: Sequence[Figures]) -> tuple[list[Band], dict[int, np.ndarray]]:
    """Bands with the same edges are one, under the first site's name. Also their numbers, by the id of each plan."""
    numbers: dict[Key, int] = {}
    bands: list[Band] = []
    places = {}
    for plan in {id(each.bands): each.bands for each in figures}.values():
        own = []
        for band, key in zip(plan, band_keys(plan), strict=True):
            own.append(number := numbers.setdefault(key, len(bands)))
            if number == len(bands):
                bands.append(band)
            elif band.watch_only:
                bands[number] = replace(bands[number], watch_only=True)
        places[id(plan)] = np.array(own)
    return _named_apart(bands), places


def _named_apart(bands: list[Band]) -> list[Band]:
    """Sites may use one name for different bands. Those get their frequency after it, or failing that a number."""
    named = distinct(bands)
    if len({band.name for band in named}) < len(bands):
        named = [replace(band, name=f"{band.name} ({number})") for number, band in enumerate(bands, 1)]
    if named:
        check_bands(named)
    return named


def _site_status(site: Site, bands: Sequence[Band], places: dict[int, np.ndarray]) -> SiteStatus:
    status = SiteStatus(site.name, None if site.age_s is None else round(site.age_s, 1), site.silent)
    if not (figures := site.figures):
        return status
    numbers = places[id(figures.bands)].tolist()
    shared = {row.band: bands[number].name for row, number in zip(figures.rows, numbers, strict=True)}

    def renamed(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(shared.get(name, name) for name in names)

    return status._replace(
        best=shared.get(figures.best or ""),
        own=tuple(shared[name] for name in figures.own if name in shared),
        lacks=tuple(bands[number].name for number in sorted(set(range(len(bands))).difference(numbers))),
        alarms=tuple(each._replace(bands=renamed(each.bands), own=renamed(each.own)) for each in figures.alarms),
        patterns=tuple(each._replace(bands=renamed(each.bands)) for each in figures.patterns),
        outages=tuple(each._replace(bands=renamed(each.bands)) for each in site.outages),
        bands=tuple(
            row if row.band == shared[row.band] else row._replace(band=shared[row.band]) for row in figures.rows
        ),
    )


def _earlier(bands: Sequence[Band], before: SitesStatus | None) -> Earlier:
    """By name, since the list of bands changes as sites come and go."""
    names = [band.name for band in bands]
    if before is None or before.advice.best not in names:
        return Earlier()
    return Earlier(names.index(before.advice.best), before.advice.reason or FIRST, before.changes)


class _Cells:
    """One column for each band at each site."""

    def __init__(self, figures: Sequence[Figures], places: dict[int, np.ndarray]) -> None:
        band = np.concatenate([places[id(each.bands)] for each in figures])
        site = np.repeat(np.arange(len(figures)), [len(each.rows) for each in figures])
        self._order = np.argsort(band, kind="stable")
        self.band, self._site = band[self._order], site[self._order]
        self._rows = [row for each in figures for row in each.rows]
        self._found = Estimate(*np.hstack([each.estimate for each in figures])[:, self._order])
        self._firsts = np.flatnonzero(np.diff(self.band, prepend=-1))

    def _largest(self, values: np.ndarray) -> np.ndarray:
        """By band, the column with the largest value; of equal ones, that with the fewest samples."""
        return np.lexsort((self._found.share_samples, -values, self.band))[self._firsts]

    def _most(self, values: np.ndarray) -> np.ndarray:
        return np.fmax.reduceat(values, self._firsts)

    def _least(self, values: np.ndarray) -> np.ndarray:
        return np.fmin.reduceat(values, self._firsts)

    def joined(self, lacking: np.ndarray) -> Estimate:
        found = self._found
        worst = Estimate(*np.array(found)[:, self._largest(found.share)])
        # A site with few looks must not cast doubt on what another has proved: the interval keeps the highest low end.
        proved = self._most(wilson(found.share, found.share_samples)[0])
        needed = np.minimum(wilson_samples(worst.share, proved), self._most(found.share_samples))
        seen_everywhere = ~lacking & (self._least(found.share_samples) > 0)
        return worst._replace(
            share_samples=seen_everywhere * np.maximum(worst.share_samples, needed),
            **{
                name: self._least(getattr(found, name))
                for name in ("sure_samples", "idle", "regime_s", "idle_rate_bps")
            },
            **{name: self._most(getattr(found, name)) for name in ("unknown", "strong_looks", "noise_db", "snr_db")},
        )

    def worst_rows(
        self, ranked: Sequence[BandStatus], lacking: np.ndarray, sites: Sequence[str]
    ) -> tuple[tuple[BandStatus, ...], tuple[str | None, ...]]:
        """Each band's row from the site that found it idle least, with its place among all, and that site's name."""
        unseen = self._found.share_samples <= 0
        rows, names = [], []
        for row, lacks, cell in zip(ranked, lacking, self._largest(unseen - self._found.idle).tolist(), strict=True):
            known = not (lacks or unseen[cell])
            figures = self._rows[self._order[cell]]._asdict() if known else _NOT_MEASURED
            joint = {name: getattr(row, name) for name in _JOINT_FIELDS} | ({"left_out": LACKING} if lacks else {})
            rows.append(BandStatus(**figures | joint))
            names.append(sites[self._site[cell]] if known else None)
        return tuple(rows), tuple(names)

    def disagreements(self, bands: Sequence[Band], sites: Sequence[str]) -> tuple[RadiosDisagree, ...]:
        """For each band, its busiest site and its freest, if they differ beyond chance."""
        lost = 1 - self._found.idle
        low, high = wilson(lost, self._found.share_samples)
        busiest, freest = self._largest(low), self._largest(-high)
        apart = (low[busiest] > high[freest]) & (lost[busiest] - lost[freest] > _DIFFERENT_BY)
        shares = lost.round(5)
        return tuple(
            RadiosDisagree(
                bands[self.band[a]].name, sites[self._site[a]], float(shares[a]), sites[self._site[b]], float(shares[b])
            )
            for a, b in zip(busiest[apart], freest[apart], strict=True)
        )
