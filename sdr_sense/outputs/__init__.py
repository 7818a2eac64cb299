"""Where results go."""

from pkgutil import resolve_name
from typing import NamedTuple

from sdr_sense.errors import InputError, unknown_name
from sdr_sense.outputs.base import Output, OutputOptions
from sdr_sense.sensing import Run

__all__ = ["Output", "OutputOptions", "make_output", "parse_output"]

# What follows -F, and the module and class that serve it. Each is imported only when asked for.
_KINDS = {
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


class Destination(NamedTuple):
    kind: str  # in lower case
    target: str  # what follows `KIND:`, or the whole of a URL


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
    kind, target = parse_output(text)
    return resolve_name(f"{__name__}.{_KINDS[kind]}")(target, run, options)
