"""Joins the estimates of several sites into one answer.

    forecast[band] = max over the sites of forecast[site, band]

Sites hear different signals, so their looks are never pooled as those of one site's radios are: two hundred quiet
sites would hide the one that is busy. Each forecast already allows for false alarms, so the maximum over many empty
sites does not read as busy. Forecasts and occupancies run from 0 to 1, and times are in seconds.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sdr_sense.bands import Band, check_bands, distinct
from sdr_sense.sensing.advice import FIRST, PreviousAnswer, advise
from sdr_sense.sensing.occupancy import Estimate, Goal, wilson
from sdr_sense.sensing.ranking import Ranker
from sdr_sense.sensing.sites.results import HEARD_WITHIN_S, Key, Site, SiteResults, band_keys, wilson_samples
from sdr_sense.sensing.sites.status import LACKING, SitesStatus, SiteStatus
from sdr_sense.sensing.status import Advice, BandStatus, RadiosDisagree, describe

_DIFFERENT_BY = 0.02  # sites disagree if their intervals do not overlap, and their occupancies differ by this much
# These fields of a band's row describe all sites together. The others are copied from its worst site.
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
    """`before` is the previous result, so that the advice holds still among tied bands.

    A silent site's last summary still counts against a band, but then the advice is not sure. With no current summary
    at all, no band is advised.
    """
    sites = _without_simulated_among_real(sorted(sites, key=lambda site: site.name))
    heard = {site.name: site.results for site in sites if site.results}
    all_results = list(heard.values())
    bands, indices = _all_bands(all_results)
    statuses = tuple(_site_status(site, bands, indices) for site in sites)
    if not bands:
        return SitesStatus("free", (), _NO_ADVICE, 0, t_s, time_s, sites=statuses)

    estimates = _SiteEstimates(all_results, indices)
    lacking = np.bincount(estimates.band) < len(all_results)
    goal: Goal = "rate" if all(each.goal == "rate" for each in all_results) else "free"
    offered = [replace(band, watch_only=True) if lacks else band for band, lacks in zip(bands, lacking, strict=True)]
    ranker = Ranker(offered, goal, min(each.pfa for each in all_results))
    earlier = _earlier(bands, before)
    answer = advise(estimates.worst_case(lacking), ranker, earlier)
    if earlier.best is not None and lacking[earlier.best]:  # the ranker knows such a band only as watch only
        answer = answer._replace(reason=f"{bands[earlier.best].name} is {LACKING}")
    if not any(map(_is_current, sites)):
        answer = answer.withheld()
    ranked, advice = describe(answer, ranker)

    rows, worst_sites = estimates.worst_rows(ranked, lacking, list(heard))
    own = tuple(dict.fromkeys(name for site in statuses for name in site.own))
    advice = advice._replace(
        sure=advice.sure and not any(site.silent for site in sites),
        current=next(iter(own), None),
        disagreements=estimates.disagreements(bands, list(heard)),
        unreferenced=any(each.unreferenced for each in all_results),
    )
    return SitesStatus(
        goal=goal,
        bands=rows,
        advice=advice,
        slots=sum(each.slots for each in all_results),
        t_s=t_s,
        time_s=time_s,
        own=own,
        sites=statuses,
        worst_sites=worst_sites,
        changes=answer.changes,
    )


def _is_current(site: Site) -> bool:
    """A sensor that has unusable its radio goes on sending its old summary."""
    return site.results is not None and not site.results.radio_lost and (site.age_s or 0) <= HEARD_WITHIN_S


def _without_simulated_among_real(sites: list[Site]) -> list[Site]:
    """Simulated sites count only if no site is real."""
    if all(site.results.simulated for site in sites if site.results):
        return sites
    unreal = "it is simulated, and other sites are real"
    return [s._replace(results=None, silent=unreal) if s.results and s.results.simulated else s for s in sites]


def _all_bands(all_results: Sequence[SiteResults]) -> tuple[list[Band], dict[int, np.ndarray]]:
    """The bands of all sites, and by the `id` of each site's plan, the indices of its bands among them.

    Bands with the same edges are one band, under the first site's name for it.
    """
    numbers: dict[Key, int] = {}
    bands: list[Band] = []
    indices = {}
    for plan in {id(each.bands): each.bands for each in all_results}.values():
        own = []
        for band, key in zip(plan, band_keys(plan), strict=True):
            number = numbers.setdefault(key, len(bands))
            own.append(number)
            if number == len(bands):
                bands.append(band)
            elif band.watch_only:
                bands[number] = replace(bands[number], watch_only=True)
        indices[id(plan)] = np.array(own)
    return _with_unique_names(bands), indices


def _with_unique_names(bands: list[Band]) -> list[Band]:
    """Sites may use one name for different bands. Those get their frequency after it, or failing that a number."""
    named = distinct(bands)
    if len({band.name for band in named}) < len(bands):
        named = [replace(band, name=f"{band.name} ({number})") for number, band in enumerate(bands, 1)]
    if named:
        check_bands(named)
    return named


def _site_status(site: Site, bands: Sequence[Band], indices: dict[int, np.ndarray]) -> SiteStatus:
    status = SiteStatus(site.name, None if site.age_s is None else round(site.age_s, 1), site.silent)
    results = site.results
    if not results:
        return status
    numbers = indices[id(results.bands)].tolist()
    shared = {row.band: bands[number].name for row, number in zip(results.rows, numbers, strict=True)}

    def renamed(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(shared.get(name, name) for name in names)

    return status._replace(
        best=shared.get(results.best or ""),
        own=tuple(shared[name] for name in results.own if name in shared),
        lacks=tuple(bands[number].name for number in sorted(set(range(len(bands))).difference(numbers))),
        alarms=tuple(each._replace(bands=renamed(each.bands), own=renamed(each.own)) for each in results.alarms),
        patterns=tuple(each._replace(bands=renamed(each.bands)) for each in results.patterns),
        outages=tuple(each._replace(bands=renamed(each.bands)) for each in site.outages),
        bands=tuple(
            row if row.band == shared[row.band] else row._replace(band=shared[row.band]) for row in results.rows
        ),
    )


def _earlier(bands: Sequence[Band], before: SitesStatus | None) -> PreviousAnswer:
    """The previous advice. It is every by name, since the list of bands changes as sites come and go."""
    names = [band.name for band in bands]
    if before is None or before.advice.best not in names:
        return PreviousAnswer()
    return PreviousAnswer(names.index(before.advice.best), before.advice.reason or FIRST, before.changes)


class _SiteEstimates:
    """The estimates of all sites side by side: one column for each band at each site, sorted by band."""

    def __init__(self, all_results: Sequence[SiteResults], indices: dict[int, np.ndarray]) -> None:
        band = np.concatenate([indices[id(each.bands)] for each in all_results])
        site = np.repeat(np.arange(len(all_results)), [len(each.rows) for each in all_results])
        self._order = np.argsort(band, kind="stable")
        self.band, self._site = band[self._order], site[self._order]
        self._rows = [row for each in all_results for row in each.rows]
        self._all = Estimate(*np.hstack([each.estimate for each in all_results])[:, self._order])
        self._firsts = np.flatnonzero(np.diff(self.band, prepend=-1))  # each band's first column

    def _argmax(self, values: np.ndarray) -> np.ndarray:
        """By band, the column with the largest value; of equal ones, that with the fewest samples."""
        return np.lexsort((self._all.share_samples, -values, self.band))[self._firsts]

    def _max(self, values: np.ndarray) -> np.ndarray:
        return np.fmax.reduceat(values, self._firsts)

    def _min(self, values: np.ndarray) -> np.ndarray:
        return np.fmin.reduceat(values, self._firsts)

    def worst_case(self, lacking: np.ndarray) -> Estimate:
        """The worst case by band. `lacking` marks the bands that some site does not sense."""
        columns = self._all
        worst = Estimate(*np.array(columns)[:, self._argmax(columns.share)])
        # The worst site may have few samples. Its interval must not reach below another site's lower bound.
        lower_bound = self._max(wilson(columns.share, columns.share_samples)[0])
        needed = np.minimum(wilson_samples(worst.share, lower_bound), self._max(columns.share_samples))
        seen_everywhere = ~lacking & (self._min(columns.share_samples) > 0)
        return worst._replace(
            share_samples=seen_everywhere * np.maximum(worst.share_samples, needed),
            cautious_samples=self._min(columns.cautious_samples),
            idle=self._min(columns.idle),
            regime_s=self._min(columns.regime_s),
            idle_rate_bps=self._min(columns.idle_rate_bps),
            unknown=self._max(columns.unknown),
            strong_looks=self._max(columns.strong_looks),
            noise_db=self._max(columns.noise_db),
            snr_db=self._max(columns.snr_db),
        )

    def worst_rows(
        self, ranked: Sequence[BandStatus], lacking: np.ndarray, sites: Sequence[str]
    ) -> tuple[tuple[BandStatus, ...], tuple[str | None, ...]]:
        """By band: the row of the site at which it is idle least, with the joint fields, and that site's name."""
        unseen = self._all.share_samples <= 0
        worst = self._argmax(np.where(unseen, 1.0, 0.0) - self._all.idle)  # a site that has not seen it goes first
        rows, names = [], []
        for row, lacks, column in zip(ranked, lacking, worst.tolist(), strict=True):
            known = not (lacks or unseen[column])
            measured = self._rows[self._order[column]]._asdict() if known else _NOT_MEASURED
            joint = {name: getattr(row, name) for name in _JOINT_FIELDS}
            if lacks:
                joint["left_out"] = LACKING
            rows.append(BandStatus(**measured | joint))
            names.append(sites[self._site[column]] if known else None)
        return tuple(rows), tuple(names)

    def disagreements(self, bands: Sequence[Band], sites: Sequence[str]) -> tuple[RadiosDisagree, ...]:
        """For each band, its busiest site and its freest, if they differ significantly."""
        unusable = 1 - self._all.idle
        low, high = wilson(unusable, self._all.share_samples)
        busiest, freest = self._argmax(low), self._argmax(-high)
        apart = (low[busiest] > high[freest]) & (unusable[busiest] - unusable[freest] > _DIFFERENT_BY)
        shares = unusable.round(5)
        return tuple(
            RadiosDisagree(
                bands[self.band[a]].name, sites[self._site[a]], float(shares[a]), sites[self._site[b]], float(shares[b])
            )
            for a, b in zip(busiest[apart], freest[apart], strict=True)
        )
