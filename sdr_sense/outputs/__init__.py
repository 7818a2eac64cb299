"""Where results go: what may follow -F, and what serves it for each verb."""

from collections.abc import Iterable
from pkgutil import resolve_name
from typing import Any, NamedTuple

from sdr_sense.errors import InputError, unknown_name
from sdr_sense.outputs.base import Output, OutputOptions
from sdr_sense.sensing import Run

__all__ = ["Destination", "Output", "OutputOptions", "kind_on_stdout", "make_output", "make_outputs", "parse_output"]

# What follows -F, and the module and class that serve it for `run`. Each is imported only when asked for.
_KINDS = {
    "table": "table:FullTable",
    "json": "lines:JsonLines",
    "csv": "lines:CsvLines",
    "best": "lines:BestName",
    "html": "web.report:HtmlReport",
    "rtl_power": "rtl_power:RtlPowerLog",
    "wwb": "workbench:WorkbenchScan",
    "sigmf": "annotations:SigmfAnnotations",
    "mqtt": "mqtt:Mqtt",
    "mqtts": "mqtt:Mqtt",
    "http": "web.dashboard:Dashboard",
    "notify": "notifications.apprise:Notify",
    "exec": "notifications.command:Exec",
}
_URLS = {"mqtt", "mqtts", "http"}


class Menu(NamedTuple):
    """The outputs that one kind of result can go to."""

    subject: str  # what a message calls that result
    served_by: dict[str, str]  # by kind: a module of this package, and a class or function in it

    def resolve(self, kind: str) -> Any:
        if kind not in self.served_by:
            raise InputError(f"-F {kind} is not for {self.subject}; choose from: {', '.join(self.served_by)}")
        return resolve_name(f"{__name__}.{self.served_by[kind]}")


def _as_for_run(*kinds: str) -> dict[str, str]:
    return {kind: _KINDS[kind] for kind in kinds}


RUN = Menu("a run", _KINDS)
SCAN = Menu(
    "a scan",
    {
        "table": "signals:SignalTable",
        "json": "lines:JsonEvents",
        "csv": "signals:SignalCsv",
        "sigmf": "annotations:TransmissionAnnotations",
    }
    | _as_for_run("html", "http", "rtl_power", "wwb"),
)
ASSIGN = Menu(
    "a set of frequencies",
    {"json": "lines:JsonEvents", "csv": "assignment:SetCsv", "table": "assignment:SetTable"}
    | _as_for_run("html", "http"),
)
SITES = Menu(
    "several sites",
    {"table": "sites:SitesTable", "csv": "sites:SitesCsv"}
    | _as_for_run("json", "best", "html", "http", "notify", "exec"),
)
# A history has no steps to follow, so each of these is a function that writes a whole file.
HISTORY = Menu(
    "a history, which holds only totals by band and minute",
    {kind: f"history:write_{kind}" for kind in ("table", "json", "csv", "best", "html", "rtl_power")},
)
STORED_SIGNALS = Menu(
    "a history that holds only a scan's signals",
    {kind: f"history:write_signals_{kind}" for kind in ("table", "json", "csv", "html")},
)


class Destination(NamedTuple):
    kind: str  # in lower case
    target: str  # what follows `KIND:`, or the whole of a URL

    def make(self, run: Run, options: OutputOptions, menu: Menu = RUN) -> Output:
        return menu.resolve(self.kind)(self.target, run, options)


def parse_output(text: str) -> Destination:
    """Read what follows -F."""
    kind, _, target = text.partition(":")
    # No message repeats what follows the kind of a URL, since it may hold a token.
    is_url, advice = target.startswith("//"), f"if it is a notification service, write -F notify:{kind}://..."
    if kind.lower() == "notify" and (is_url or not target):
        raise InputError("-F notify needs a colon and then the service's own URL, as in -F notify:ntfy://TOPIC")
    if is_url and kind.lower() in _KINDS.keys() - _URLS:
        raise InputError(f"-F {kind} takes no URL ({advice})")
    if kind.lower() not in _KINDS:
        if is_url:
            raise InputError(f"{unknown_name('output', kind, _KINDS)} ({advice})")
        if (suffix := text.rpartition(".")[2].lower()) in _KINDS:
            raise InputError(f"-F starts with the kind of output; write -F {suffix}:{text}")
        raise unknown_name("output", kind, _KINDS)
    return Destination(kind.lower(), text if is_url else target)


def make_output(text: str, run: Run, options: OutputOptions) -> Output:
    """Build the output that `-F text` names."""
    return parse_output(text).make(run, options)


def make_outputs(
    destinations: Iterable[Destination], run: Run, options: OutputOptions, menu: Menu
) -> dict[str, Output]:
    """By kind, numbered if repeated. The name is shown to users, so it never holds a URL, which may hold a password."""
    outputs: dict[str, Output] = {}
    for number, destination in enumerate(destinations, 1):
        name = f"{destination.kind} {number}" if destination.kind in outputs else destination.kind
        outputs[name] = destination.make(run, options, menu)
    on_stdout = [name for name, output in outputs.items() if output.uses_stdout]
    if len(on_stdout) > 1:
        raise InputError(f"{' and '.join(on_stdout)} would mix on standard output; give one a file, as in json:PATH")
    return outputs


def kind_on_stdout(outputs: dict[str, Output]) -> str | None:
    """Which kind, among those that `make_outputs` has named, writes to standard output."""
    return next((name.partition(" ")[0] for name, output in outputs.items() if output.uses_stdout), None)
