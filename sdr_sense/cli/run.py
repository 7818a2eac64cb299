"""`sdr-sense run`. The work is in session.py."""

from typing import Any

import typer

from sdr_sense.cli.settings import Settings
from sdr_sense.cli.verbs import Config


def run(config: Config = None, **given: Any) -> None:
    """Find out which band is the freest, and name it.

    SOURCE, -f, --plan, --exclude, --current and -F can be repeated. For example:

    \b
      sdr-sense run --plan meshtastic-us -e 5m
      sdr-sense run sim -f 902M:928M:1M -e 5s -F best
      sdr-sense run g001_433.92M_250k.cu8 -F html:report.html
    """
    from sdr_sense.cli.session import run_session

    raise typer.Exit(run_session(Settings.gather(given, config), config))
