"""The status of several sites together, with the sentences that explain it. Times are in seconds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sdr_sense.sensing.alarms import Alarm
from sdr_sense.sensing.patterns import Outage, Pattern
from sdr_sense.sensing.status import BandStatus, Status
from sdr_sense.sensing.wording import alarm_line, listed, pattern_line, percent, why_band_is_left_out
from sdr_sense.units import format_time

LACKING = "missing at a site"  # why a band is left out
_MAX_SENTENCES = 5  # of each kind
_LISTS = ("alarms", "patterns", "outages")


class SiteStatus(NamedTuple):
    site: str
    age_s: float | None  # since it was last heard; None if it never was
    silent: str | None  # why its summary is not current, if it is not
    best: str | None = None  # its own advice
    own: tuple[str, ...] = ()  # the user's bands there
    lacks: tuple[str, ...] = ()  # the bands that only other sites sense
    alarms: tuple[Alarm, ...] = ()  # that were open when it was last heard
    patterns: tuple[Pattern, ...] = ()
    outages: Sequence[Outage] = ()  # only a history has them
    bands: tuple[BandStatus, ...] = ()  # its own figures, under the names that all sites share

    def as_dict(self) -> dict[str, Any]:
        lists = {name: [each.as_dict() for each in getattr(self, name)] for name in _LISTS}
        return self._asdict() | lists | {"bands": [band._asdict() for band in self.bands]}


@dataclass(frozen=True)
class SitesStatus(Status):
    """Each of `bands` has the figures of its worst site."""

    sites: tuple[SiteStatus, ...] = ()
    worst_sites: tuple[str | None, ...] = ()  # by band
    changes: int = 0  # of the advice so far
    since_s: float | None = None  # the Unix time at which the first history begins

    def summary(self) -> dict[str, Any]:
        summary = super().summary()
        for row, site in zip(summary["bands"], self.worst_sites, strict=True):
            row["site"] = site
        sites = [site.as_dict() for site in self.sites]
        summary |= {name: [each | {"site": site["site"]} for site in sites for each in site[name]] for name in _LISTS}
        span = {} if self.since_s is None else {"since": format_time(self.since_s), "until": summary["time"]}
        return summary | span | {"sites": sites}

    def remarks(self) -> list[str]:
        if not self.sites:
            return ["No site has reported yet."]
        return self._alarms_and_patterns() + self._worst() + self._silent() + self._lacking() + self._left_out()

    def _alarms_and_patterns(self) -> list[str]:
        alarms = [(site.site, alarm) for site in self.sites if not site.silent for alarm in site.alarms]
        alarms.sort(key=lambda found: not found[1].own)  # those in the user's own bands first
        patterns = [f"At {site.site}: {pattern_line(each)}" for site in self.sites for each in site.patterns]
        lines = _first_few([f"At {site}: {alarm_line(alarm)}" for site, alarm in alarms], "Other alarms are open too.")
        return lines + _first_few(patterns, "There are more daily patterns.")

    def _worst(self) -> list[str]:
        lines = []
        if self.advice.best is not None and len(self.sites) > 1:
            site = self.worst_sites[[band.band for band in self.bands].index(self.advice.best)]
            lines.append(f"Each band is judged by its worst site, which for {self.advice.best} is {site}.")
        if found := sorted(self.advice.disagreements, key=lambda d: d.other_occupancy - d.occupancy):
            band, site, share, other_site, other_share = found[0]
            worst = f"{band} is busy or unknown {percent(share)} of the time at {site}"
            figures = f"{worst}, and {percent(other_share)} at {other_site}"
            lines.append(f"The sites disagree about {listed([d.band for d in found])}: {figures}.")
        return lines

    def _silent(self) -> list[str]:
        silent = [site for site in self.sites if site.silent]
        lines = [f"{site.site} is silent: {site.silent}." for site in silent[:_MAX_SENTENCES]]
        if rest := [site.site for site in silent[_MAX_SENTENCES:]]:
            lines.append(f"Silent too: {listed(rest)}.")
        if silent and self.advice.best is not None:
            lines.append("No band is known to be free at a silent site, and one that was busy there counts as busy.")
        return lines

    def _lacking(self) -> list[str]:
        by_missing_bands = defaultdict(list)
        for site in self.sites:
            if site.lacks:
                by_missing_bands[site.lacks].append(site.site)
        lines = [
            f"Left out {listed(bands)}: not sensed at {listed(sites)}." for bands, sites in by_missing_bands.items()
        ]
        if self.bands and all(band.left_out == LACKING for band in self.bands):
            lines.insert(0, "The sites have no band in common. Give them one plan, or report on fewer of them.")
        return _first_few(lines, "Other sites lack bands too.")

    def _left_out(self) -> list[str]:
        names = defaultdict(list)
        for band in self.bands:
            if band.left_out not in (None, LACKING):
                names[band.left_out, why_band_is_left_out(band)].append(band.band)
        lines = []
        for (reason, why), bands in names.items():
            among = set(bands)
            sites = [s.site for s in self.sites if any(b.left_out == reason and b.band in among for b in s.bands)]
            where = f" at {listed(sites)}" if sites else ""
            lines.append(f"Left out {listed(bands)}: {why}{where}.")
        return lines


def _first_few(lines: list[str], and_more: str) -> list[str]:
    return lines if len(lines) <= _MAX_SENTENCES else [*lines[:_MAX_SENTENCES], and_more]
