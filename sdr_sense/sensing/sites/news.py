"""The events of several sites: their own, a change of the joint advice, and a site that falls silent."""

from collections.abc import Iterator

from sdr_sense.sensing.records import Event
from sdr_sense.sensing.sites.status import SitesStatus
from sdr_sense.sensing.wording import listed
from sdr_sense.units import format_time

_GRACE_S = 15.0  # a sensor or a broker that is restarted is back within this time, and that is no news


class News:
    def __init__(self) -> None:
        self._best: str | None = None
        self._silent_since_s: dict[str, float] = {}
        self._told: set[str] = set()  # the sites that have been said to be silent
        self._starts_s: dict[tuple[str, object, float], float] = {}  # of the sites' open alarms

    def relay(self, site: str, event: Event, t_s: float) -> Event:
        """A site's event with its name, and moved from its clock to this moment of the report's."""
        details = event.details | {"site": site}
        if isinstance(start_s := details.get("start_s"), float):
            key = site, details.get("alarm"), start_s
            details["start_s"] = self._starts_s.setdefault(key, round(start_s + t_s - event.t_s, 3))
            if event.event == "alarm_end":
                del self._starts_s[key]
        return event._replace(t_s=t_s, details=details, message=event.message and f"At {site}: {event.message}")

    def of(self, status: SitesStatus) -> Iterator[Event]:
        t_s = status.t_s

        def event(kind: str, message: str, **details: object) -> Event:
            return Event(kind, format_time(status.time_s), t_s, details, message)

        self._silent_since_s = {s.site: self._silent_since_s.get(s.site, t_s) for s in status.sites if s.silent}
        self._told.intersection_update(site.site for site in status.sites)
        for site in status.sites:
            name = site.site
            if site.silent and name not in self._told and t_s >= self._silent_since_s[name] + _GRACE_S:
                self._told.add(name)
                yield event("site_silent", f"{name} is silent: {site.silent}.", site=name, reason=site.silent)
            elif not site.silent and name in self._told:
                self._told.remove(name)
                yield event("site_back", f"{name} is back.", site=name)

        if (band := status.advice.best) != (previous := self._best):
            self._best, reason = band, status.advice.reason or "no band is known to be free at every site"
            message = f"The advice for all sites is now {band or 'no band'}, because {reason}."
            if (silent := [site.site for site in status.sites if site.silent]) and band:
                message += f" It is not known to be free at {listed(silent)}."
            yield event("advice", message, band=band, previous=previous, reason=reason, silent=silent)
