"""`-F notify:URL`, through Apprise. The URL holds a token, so no message here ever repeats it."""

import logging
import os
import re

from sdr_sense.errors import InputError
from sdr_sense.outputs.base import OutputOptions
from sdr_sense.outputs.notifications.backlog import TITLES, Rate, is_good_news
from sdr_sense.outputs.notifications.notifier import Notifier, Undelivered
from sdr_sense.sensing import Event, Run

_USAGE = "write it like -F notify:ntfy://TOPIC; `apprise --details` lists the services and their URLs"


def _url(target: str) -> str:
    """`$NAME` stands for that variable of the environment, which other users of the machine cannot read."""
    if not (variable := re.fullmatch(r"\$(\w+)|\$\{(\w+)\}", target.strip())):
        return target.strip()
    if not (url := os.environ.get(name := variable[1] or variable[2], "").strip()):
        raise InputError(f"-F notify takes its URL from {name}, which is not set; set it in the environment")
    return url


def _without_mentions(text: str) -> str:
    """A zero-width space keeps a name such as @everyone, <@123> or <!channel> from paging a whole chat."""
    return re.sub(r"@|<(?=!)", "\\g<0>\u200b", text)


class Notify(Notifier):
    rate = Rate(burst=6, every_s=60.0)
    retries = True

    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        super().__init__(target, run, options)
        try:
            import apprise
        except ImportError:
            raise InputError("-F notify needs Apprise; install it with: pip install 'sdr-sense[notify]'") from None
        # Apprise's own messages quote parts of the URL, and what the service answers.
        logging.getLogger("apprise").propagate = False
        asset = apprise.AppriseAsset(app_id="sdr-sense", app_desc="sdr-sense", async_mode=False)
        self._apprise = apprise.Apprise(asset=asset)
        url = _url(target)
        try:
            understood = self._apprise.add([url])
        except Exception:  # each service has a parser of its own
            understood = False
        if not understood:
            raise InputError(f"Apprise cannot use the URL of -F notify; {_USAGE}")
        self.receiver = f"The notification service ({self._apprise[0].service_name})"

    def deliver(self, event: Event) -> None:
        kind = "info" if event.event == "advice" else "success" if is_good_news(event) else "warning"
        title = f"sdr-sense {self.name}: {TITLES.get(event.event, 'many events')}"
        body, title = _without_mentions(event.message), _without_mentions(title)
        try:
            # As text, so that Apprise escapes it for a service that reads HTML or Markdown.
            sent = self._apprise.notify(body, title, kind, body_format="text", interpret_escapes=False)
        except Exception:
            sent = None
        if not sent:
            raise Undelivered("cannot be reached, or refuses the message; `apprise -vv -b test URL` says why")
