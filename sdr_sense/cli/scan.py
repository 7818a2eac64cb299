"""`sdr-sense scan`. The work is in scanning.py."""

from typing import Any

from sdr_sense.cli.settings import ScanSettings
from sdr_sense.cli.verbs import Config


def scan(config: Config = None, **given: Any) -> None:
    """List the signals on the air, and when each was heard.

    SOURCE, -f, --plan, --exclude and -F can be repeated. For example:

    \b
      sdr-sense scan -f 144M:174M -e 5m
      sdr-sense scan -f 433M:435M --clips clips --history site.db
      sdr-sense scan g001_433.92M_250k.cu8 -F csv:signals.csv
    """
    from sdr_sense.cli.scanning import scan_session

    scan_session(ScanSettings.gather(given, config), config)
