"""`sdr-sense report` on several sites: gather their figures from histories or a broker, and drive the outputs."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any

from sdr_sense.cli.session import NO_ADVICE
from sdr_sense.cli.signals import on_stop_signal
from sdr_sense.errors import InputError, as_text
from sdr_sense.files import real_path, user_path
from sdr_sense.history import read_history
from sdr_sense.outputs import SITES, Destination, Output, OutputOptions, kind_on_stdout, make_outputs
from sdr_sense.outputs.history import Stretch
from sdr_sense.outputs.mqtt.address import parse_address
from sdr_sense.outputs.mqtt.watch import Watch
from sdr_sense.outputs.sites import SitesTerminal
from sdr_sense.outputs.terminal import make_console
from sdr_sense.outputs.web.text import between
from sdr_sense.sensing import Event, Run, Step
from sdr_sense.sensing.sites import Site, SiteResults, SitesStatus, join_sites
from sdr_sense.sensing.sites.events import SiteEvents
from sdr_sense.sensing.sites.results import HEARD_WITHIN_S, MOST_SITES
from sdr_sense.sensing.wording import listed
from sdr_sense.units import format_seconds, format_time, parse_zone

log = logging.getLogger(__name__)

_LIVE_KINDS = ("http", "notify", "exec")
_POLL_S = 0.1
_AGE_EVERY_S = 1.0  # with no message, only the sites' ages change


class _Outputs:
    """The outputs that -F names, and the terminal. They are checked at once, before any site is read."""

    def __init__(self, destinations: Sequence[Destination], options: OutputOptions, broker: bool) -> None:
        live_kinds = [kind for kind, _ in destinations if kind in _LIVE_KINDS]
        if live_kinds and not broker:
            raise InputError(f"-F {live_kinds[0]} follows the sites live, so give `report` a broker: mqtt://HOST:PORT")
        self.live = bool(live_kinds)
        self._by_name = make_outputs(destinations, Run((), self.live, None), options, SITES)
        self._zone = parse_zone(options.timezone)
        on_stdout = kind_on_stdout(self._by_name)
        self._console = make_console(stderr=bool(on_stdout))
        self._console.quiet = on_stdout == "table" and not self.live  # that is the same view, in full

    @contextmanager
    def opened(self, status: SitesStatus, title: str) -> Iterator[None]:
        """They close with the status that was shown last, or else with this one."""
        self.status, self.terminal = status, SitesTerminal(self._console, title, self._zone)
        with suppress(BrokenPipeError), ExitStack() as stack:
            for output in self._by_name.values():
                output.open()
                stack.callback(self._close, output)
            stack.callback(self._close, self.terminal)
            yield

    def _close(self, output: Output) -> None:
        if output is self._by_name.get("best") and self._silent() and self.status.advice.best is not None:
            log.warning(
                "-F best names no band, because none has been checked at %s. To go on without a silent site, "
                "leave out its history, or name the others with --site.",
                listed(self._silent()),
            )
        else:
            output.close(self.status)

    def _silent(self) -> list[str]:
        """A script acts on -F best unseen, so it gets no name unless every site has been heard."""
        return [site.site for site in self.status.sites if site.silent]

    def show(self, status: SitesStatus, events: list[Event]) -> None:
        self.status = replace(status, dropped={name: output.dropped for name, output in self._by_name.items()})
        for output in self._by_name.values():
            output.write(Step([], [], events))
            output.show(self.status)

    def exit_status(self) -> int:
        has_advice = self.status.advice.best is not None and not self._silent()
        return NO_ADVICE if "best" in self._by_name and not has_advice else 0


def report_broker(url: str, names: Sequence[str], destinations: Sequence[Destination], options: OutputOptions) -> int:
    """Returns the exit status."""
    address = parse_address(url)
    outputs = _Outputs(destinations, options, broker=True)
    watch = Watch(address, names)
    watch.open(patient=outputs.live)
    with closing(watch):
        watch.catch_up()
        heard = watch.take()[1]
        status = join_sites(watch.sites(), time.time())
        if not status.sites and not outputs.live:
            raise InputError(
                f"no sensor has published under {address.prefix}/ on {address}; "
                "start each with `sdr-sense run --name NAME -F` and this same address"
            )
        with outputs.opened(status, f"from {address}"):
            if outputs.live:
                _follow(watch, outputs, status, heard)
    return outputs.exit_status()


def _follow(watch: Watch, outputs: _Outputs, status: SitesStatus, heard: list[tuple[str, Event]]) -> None:
    stopped, site_events, began_s = threading.Event(), SiteEvents(), time.monotonic()
    with on_stop_signal(stopped.set):
        if status.sites:
            outputs.terminal.close(status)
        while True:
            events = [*(site_events.relay(site, event, status.t_s) for site, event in heard), *site_events.of(status)]
            outputs.show(status, events)
            for event in events:
                log.log(logging.INFO if event.event == "advice" else logging.WARNING, "%s", event.message)
            if stopped.is_set():
                return
            changed, heard, due_s = False, [], time.monotonic() + _AGE_EVERY_S
            while not (changed or heard or stopped.is_set() or time.monotonic() >= due_s):
                time.sleep(_POLL_S)
                changed, heard = watch.take()
            status = join_sites(watch.sites(), time.time(), time.monotonic() - began_s, status)


def report_histories(
    arguments: Sequence[str],
    range_s: tuple[float, float],
    zone: tzinfo | None,
    destinations: Sequence[Destination],
    options: OutputOptions,
) -> int:
    """Returns the exit status."""
    paths = _named_paths(arguments)
    outputs = _Outputs(destinations, replace(options, inputs=tuple(paths.values())), broker=False)
    stretches = {name: _read(path, range_s, zone) for name, path in paths.items()}
    if not (found := [stretch for stretch in stretches.values() if stretch]):
        raise InputError(
            "none of the histories has results for that period; `sdr-sense report FILE` shows what one covers"
        )
    span_s = min(stretch.since_s for stretch in found), max(stretch.until_s for stretch in found)
    sites = [_site(name, stretch, span_s[1]) for name, stretch in stretches.items()]
    simulated = {site.results.simulated: site.name for site in sites if site.results}
    if len(simulated) > 1:
        raise InputError(f"{simulated[True]} is simulated and {simulated[False]} is real; report on them separately")
    status = replace(join_sites(sites, span_s[1], span_s[1] - span_s[0]), since_s=span_s[0])
    site_events = SiteEvents()
    events = [
        site_events.relay(name, _stored_event(time_s, kind, details), time_s - span_s[0])
        for name, stretch in stretches.items()
        for time_s, kind, details in (stretch.events if stretch else ())
    ]
    events.sort(key=lambda event: event.t_s)
    with outputs.opened(status, between(*span_s, zone)):
        outputs.show(status, events)
    return outputs.exit_status()


def _stored_event(time_s: float, kind: str, details: dict[str, Any]) -> Event:
    """A history does not keep `t_s`. It is needed only for an alarm, whose start is there on both clocks."""
    start = details.get("start")
    t_s = (
        details["start_s"] + time_s - datetime.fromisoformat(start).timestamp() if start else details.get("start_s", 0)
    )
    return Event(kind, format_time(time_s), t_s, details, "")


def _read(path: Path, range_s: tuple[float, float], zone: tzinfo | None) -> Stretch | None:
    with read_history(path) as reader:
        reader.check()
        return Stretch(reader, *range_s, zone) if reader.extent(*range_s) else None


def _site(name: str, stretch: Stretch | None, until_s: float) -> Site:
    if stretch is None:
        return Site(name, None, None, "its history has nothing in this range")
    results, age_s = SiteResults(stretch.status), until_s - stretch.until_s
    silent = "its radio is lost" if results.radio_lost else None
    if age_s > HEARD_WITHIN_S:
        silent = f"its history ends {format_seconds(age_s)} before the latest one"
    return Site(name, results, age_s, silent, stretch.outages)


def _named_paths(arguments: Sequence[str]) -> dict[str, Path]:
    """`NAME=FILE` names a site. Otherwise it is called after its file, or its folder if those names clash."""
    if len(arguments) > MOST_SITES:
        raise InputError(f"{len(arguments):,} histories are more than the limit of {MOST_SITES:,}; report on fewer")
    given = []
    for text in arguments:
        name, _, file = text.partition("=")
        given.append(
            (name.strip(), user_path(file)) if file and not user_path(text).exists() else ("", user_path(text))
        )
    if len({real_path(path) for _, path in given}) < len(given):
        raise InputError("one history is given twice; give each site's once")
    for naming in (lambda path: path.stem, lambda path: path.absolute().parent.name, str):
        paths = {as_text(" ".join((name or naming(path)).split())): path for name, path in given}
        if len(paths) == len(given):
            return paths
    raise InputError("two sites have the same name; give each its own, as in attic=FILE")
