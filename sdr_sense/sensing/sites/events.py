"""The events of a report on several sites: each site's own, a change of the joint advice, and a site's silence.

Each site counts `t_s` from its own start. Here all times are seconds from the start of the report.
"""

from collections.abc import Iterator

from sdr_sense.sensing.records import Event
from sdr_sense.sensing.sites.status import SitesStatus
from sdr_sense.sensing.wording import listed
from sdr_sense.units import format_time

_GRACE_S = 15.0  # a restarted sensor or broker is back within this time, so a shorter silence is not reported


class SiteEvents:
    def __init__(self) -> None:
        self._best: str | None = None
        self._silent_since_s: dict[str, float] = {}
        self._reported: set[str] = set()  # the sites that have been reported silent
        self._alarm_starts_s: dict[tuple[str, object, float], float] = {}  # of the open alarms, on the report's clock

    def relay(self, site: str, event: Event, t_s: float) -> Event:
        """A site's event, with the site's name added and its times moved to the report's clock, which reads `t_s`."""
        details = event.details | {"site": site}
        start_s = details.get("start_s")
        if isinstance(start_s, float):
            key = site, details.get("alarm"), start_s
            details["start_s"] = self._alarm_starts_s.setdefault(key, round(start_s + t_s - event.t_s, 3))
            if event.event == "alarm_end":
                del self._alarm_starts_s[key]
        return event._replace(t_s=t_s, details=details, message=event.message and f"At {site}: {event.message}")

    def of(self, status: SitesStatus) -> Iterator[Event]:
        """The events for what has changed since the previous status."""
        yield from self._silences(status)
        if status.advice.best != self._best:
            previous, self._best = self._best, status.advice.best
            yield _advice_event(status, previous)

    def _silences(self, status: SitesStatus) -> Iterator[Event]:
        t_s = status.t_s
        self._silent_since_s = {s.site: self._silent_since_s.get(s.site, t_s) for s in status.sites if s.silent}
        self._reported.intersection_update(site.site for site in status.sites)
        for site in status.sites:
            name = site.site
            if site.silent and name not in self._reported and t_s >= self._silent_since_s[name] + _GRACE_S:
                self._reported.add(name)
                yield _event(status, "site_silent", f"{name} is silent: {site.silent}.", site=name, reason=site.silent)
            elif not site.silent and name in self._reported:
                self._reported.remove(name)
                yield _event(status, "site_back", f"{name} is back.", site=name)


def _advice_event(status: SitesStatus, previous: str | None) -> Event:
    band, reason = status.advice.best, status.advice.reason or "no band is known to be free at every site"
    silent = [site.site for site in status.sites if site.silent]
    message = f"The advice for all sites is now {band or 'no band'}, because {reason}."
    if silent and band:
        message += f" It is not known to be free at {listed(silent)}."
    return _event(status, "advice", message, band=band, previous=previous, reason=reason, silent=silent)


def _event(status: SitesStatus, kind: str, message: str, **details: object) -> Event:
    return Event(kind, format_time(status.time_s), status.t_s, details, message)
