"""`sdr-sense report`: the summary and exports of a history."""

import math
import time
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Annotated

import typer

from sdr_sense.cli import options
from sdr_sense.cli.options import option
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
    history: Annotated[str, typer.Argument(metavar="HISTORY", help="The file that `run --history` keeps.")],
    since: Annotated[
        str | None, option(value="TIME", help="From this time: '2026-03-01 18:30' (local), 2026-03-01T17:30Z, or 24h.")
    ] = None,
    until: Annotated[str | None, option(value="TIME", help="Up to this time.")] = None,
    timezone: Annotated[
        str | None, option(value="ZONE", help="Of local times, like Asia/Kolkata; this machine's by default.")
    ] = None,
    output: Annotated[
        list[str] | None,
        option("-F", "--output", value="OUTPUT", help="json[:PATH], csv[:PATH], best, html:PATH or rtl_power:PATH."),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Rank the bands from a history file, or export it.

    The file may still be in use by a run. -F can be repeated.
    """
    zone = parse_zone(timezone)
    since_s = -math.inf if since is None else _parse_time(since, "--since", zone)
    until_s = math.inf if until is None else _parse_time(until, "--until", zone)
    if since_s >= until_s:
        raise InputError(f"--since {since} is not before --until {until}; swap them")
    from sdr_sense.cli.session import NO_ADVICE
    from sdr_sense.history import read_history
    from sdr_sense.outputs import OutputOptions
    from sdr_sense.outputs.history import Stretch, check_exports
    from sdr_sense.outputs.terminal import make_console, print_outages, print_ranking

    path = user_path(history)
    exports = check_exports(output or [], OutputOptions(inputs=(path,), overwrite=overwrite))
    with read_history(path) as reader:
        reader.check()
        stretch = Stretch(reader, since_s, until_s, zone)
        with suppress(BrokenPipeError):
            for export in exports:
                export.write(stretch)
    console = make_console(stderr=any(export.path is None for export in exports))
    console.print(stretch.title, markup=False, soft_wrap=True)
    print_outages(console, stretch.outages, zone)
    print_ranking(console, stretch.status)
    if stretch.status.advice.best is None and any(export.kind == "best" for export in exports):
        raise typer.Exit(NO_ADVICE)
