"""`sdr-sense assign`. The work is in assigning.py."""

from typing import Any

import typer

from sdr_sense.cli.settings import AssignSettings
from sdr_sense.cli.verbs import Config


def assign(config: Config = None, **given: Any) -> None:
    """Pick a set of clear frequencies that work together.

    The exit status is 3 if fewer fit than you asked for. SOURCE, -f, --plan, --exclude and -F can be repeated.
    For example:

    \b
      sdr-sense assign -n 16 -f 470M:608M
      sdr-sense assign scan.csv --gear show.yaml -F html:sheet.html
      sdr-sense assign hackrf --plan fpv -n 6
    """
    from sdr_sense.cli.assigning import assign_session

    raise typer.Exit(assign_session(AssignSettings.gather(given, config), config))
