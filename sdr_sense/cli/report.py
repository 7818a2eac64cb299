"""`sdr-sense report`: the summary and exports of a history, or of several sites."""

import math
import time
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Annotated

import typer

from sdr_sense.cli.verbs import own_option, use_utf8_on_stdout
from sdr_sense.errors import InputError
from sdr_sense.files import user_path
from sdr_sense.units import parse_seconds, parse_zone


def _parse_time(text: str, flag: str, zone: tzinfo | None) -> float:
    """A date and time, in `zone` unless it names one, or a duration before now."""
    with suppress(ValueError, OverflowError, OSError):
        moment = datetime.fromisoformat(text.strip().upper())
        return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    with suppress(InputError):
        if (ago := text.strip().removeprefix("-").removesuffix("ago").strip())[-1:].isalpha():
            return time.time() - parse_seconds(ago)
    raise InputError(
        f"{flag} '{text}' is not a time; write it like 2026-03-01, '2026-03-01 18:30' or 2026-03-01T17:30Z, "
        "or like 24h for that long ago"
    )


def report(
    history: Annotated[
        list[str],
        typer.Argument(
            metavar="HISTORY...",
            help="A file that `--history` has kept. For several sites, give each one's file as [NAME=]FILE, or the "
            "MQTT broker that they publish on, as mqtt://HOST:PORT.",
        ),
    ],
    since: Annotated[
        str | None,
        own_option(
            value="TIME",
            help="Start at this time: '2026-03-01 18:30' (local), 2026-03-01T17:30Z, or 24h for a day ago.",
        ),
    ] = None,
    until: Annotated[str | None, own_option(value="TIME", help="End at this time.")] = None,
    site: Annotated[
        list[str] | None, own_option(value="NAME", help="Use only this sensor of those on the broker; all by default.")
    ] = None,
    timezone: str | None = None,
    output: list[str] | None = None,
    overwrite: bool = False,
) -> None:
    """Rank the bands from a history file, or across several sites.

    A history can be read while a run is still writing to it. -F and --site can be repeated. For example:

    \b
      sdr-sense report history.db --since 7d -F html:week.html
      sdr-sense report attic.db barn.db
      sdr-sense report mqtt://homeassistant.local -F http://127.0.0.1:8081
    """
    zone = parse_zone(timezone)
    since_s = -math.inf if since is None else _parse_time(since, "--since", zone)
    until_s = math.inf if until is None else _parse_time(until, "--until", zone)
    if since_s >= until_s:
        raise InputError(f"--since {since} is not before --until {until}; swap them")
    brokers = [text for text in history if text.lower().startswith(("mqtt:", "mqtts:"))]
    if any("://" in text and text not in brokers for text in history):  # not repeated, since it may hold a token
        raise InputError("`report` reads files, or a broker that is written as mqtt://HOST:PORT or mqtts://HOST:PORT")
    if brokers and len(history) > 1:
        raise InputError("a broker is reported on its own; leave out the other arguments")
    if brokers and (since or until):
        raise InputError("a broker holds only each site's latest figures, so --since and --until need their histories")
    if site and not brokers:
        raise InputError("--site picks among the sensors on a broker; for histories, give only the files that you want")
    from sdr_sense.outputs import HISTORY, STORED_SIGNALS, OutputOptions, parse_output

    if brokers or len(history) > 1:
        from sdr_sense.cli.sites import report_broker, report_histories

        wanted = (
            [parse_output(text) for text in output or []],
            OutputOptions(overwrite=overwrite, name="all sites", timezone=timezone),
        )
        if brokers:
            raise typer.Exit(report_broker(brokers[0], site or [], *wanted))
        raise typer.Exit(report_histories(history, (since_s, until_s), zone, *wanted))
    from sdr_sense.cli.session import NO_ADVICE
    from sdr_sense.history import read_history
    from sdr_sense.outputs.history import Export, Stretch, check_exports, write_exports
    from sdr_sense.outputs.listing import print_view
    from sdr_sense.outputs.signals import stored_view
    from sdr_sense.outputs.terminal import make_console

    path = user_path(history[0])
    exports = check_exports(output or [], OutputOptions(inputs=(path,), overwrite=overwrite))
    console = make_console(stderr=any(export.path is None for export in exports))
    console.quiet = Export("table", None) in exports  # which is the same view, in full
    if any(export.path is None and export.kind != "table" for export in exports):
        use_utf8_on_stdout()
    with read_history(path) as reader:
        reader.check()
        if not reader.extent(since_s, until_s) and (signals := reader.signals(since_s, until_s)):
            write_exports(exports, STORED_SIGNALS, signals, zone)
            print_view(console, stored_view(signals, zone))
            return
        stretch = Stretch(reader, since_s, until_s, zone)
        write_exports(exports, HISTORY, stretch)
    print_view(console, stretch.view())
    if stretch.status.advice.best is None and any(export.kind == "best" for export in exports):
        raise typer.Exit(NO_ADVICE)
