"""Names and times, made fit for a page."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, tzinfo

from sdr_sense.history.layout import DAY, MINUTE

_LABEL_HEAD, _LABEL_TAIL = 4, 9
_RIGHT_TO_LEFT = {"R", "AL", "AN", "RLE", "RLO", "RLI"}  # Unicode's bidirectional classes


def printable(text: str) -> str:
    """A file's name may hold bytes that are not text."""
    return text.encode(errors="replace").decode()


def isolator(names: Iterable[str]) -> Callable[[str], str]:
    """Makes a sentence keep its order: without isolates, right-to-left names in a list change places."""
    turning = [
        name for name in names if not name.isascii() and _RIGHT_TO_LEFT & {*map(unicodedata.bidirectional, name)}
    ]
    if not turning:
        return str
    pattern = re.compile("|".join(map(re.escape, sorted(turning, key=len, reverse=True))))
    return lambda sentence: pattern.sub("\N{FIRST STRONG ISOLATE}\\g<0>\N{POP DIRECTIONAL ISOLATE}", sentence)


def short_labels(names: Sequence[str], otherwise: Sequence[str]) -> list[str]:
    """For an axis. Long names lose their middle, and those that then look alike give way to `otherwise`."""
    most = _LABEL_HEAD + 1 + _LABEL_TAIL
    labels = [name if len(name) <= most else f"{name[:_LABEL_HEAD]}…{name[-_LABEL_TAIL:]}" for name in names]
    uses = Counter(labels)
    return [label if uses[label] == 1 else other for label, other in zip(labels, otherwise, strict=True)]


def _local(unix_s: float, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(unix_s, UTC).astimezone(zone)


def clock(unix_s: float, zone: tzinfo | None) -> str:
    return _local(unix_s, zone).strftime("%d %b %Y, %H:%M:%S %Z").lstrip("0")


def between(since_s: float, until_s: float, zone: tzinfo | None) -> str:
    """With the date and the zone once, where both ends share them."""
    since, until = _local(since_s, zone), _local(until_s, zone)
    if (since.date(), since.tzname()) == (until.date(), until.tzname()):
        return f"{since:%d %b %Y, %H:%M:%S} to {until:%H:%M:%S %Z}".lstrip("0")
    return f"{clock(since_s, zone)} to {clock(until_s, zone)}"


def utc_offsets(since_s: float, until_s: float, zone: tzinfo | None) -> list[tuple[float, float]]:
    """From which Unix time on each offset holds, in seconds. The viewer's browser may be in another zone."""

    def offset_s(unix_s: float) -> float:
        offset = _local(unix_s, zone).utcoffset()
        return offset.total_seconds() if offset else 0.0

    offsets = [(since_s, offset_s(since_s))]
    for day_s in range(int(since_s // DAY * DAY), int(until_s) + 1, DAY):
        if offset_s(day_s + DAY) != offsets[-1][1]:
            quarters_s = range(day_s, day_s + DAY + 1, 15 * MINUTE)
            changed_s = next(t_s for t_s in quarters_s if t_s > since_s and offset_s(t_s) != offsets[-1][1])
            offsets.append((changed_s, offset_s(changed_s)))
    return offsets
