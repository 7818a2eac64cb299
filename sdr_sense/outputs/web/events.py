"""Changes of advice, alarms and losses: a list for people, and marks for the time axis."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sdr_sense.sensing import Outage
from sdr_sense.sensing.wording import listed
from sdr_sense.units import format_range, format_seconds


class Happening(NamedTuple):
    """An event of a run or of a history."""

    time_s: float  # the Unix time or, if the source does not know it, from the start of the run
    epoch_s: float | None  # that time at the start of its run; a history does not keep it
    event: str
    details: Mapping[str, Any]
    message: str = ""  # nor does it keep this


class Mark(NamedTuple):
    kind: str  # "advice", "alarm", "loss" or "note"
    start_s: float
    end_s: float | None  # the same as the start for a moment, and None while it lasts
    text: str
    range_hz: tuple[float, float] | None = None  # of an alarm
    site: str | None = None  # where it happened, if it was relayed from another sensor
    band: str | None = None  # that was advised


def _alarm(event: Happening) -> Mark:
    details, duration_s = event.details, event.details.get("duration_s")
    start_s = event.time_s - (duration_s or 0) if event.epoch_s is None else event.epoch_s + details["start_s"]
    range_hz = details["low_hz"], details["high_hz"]
    text = f"Alarm on {listed(details['bands'])} ({format_range(*range_hz)})"
    if round(details["rise_db"] or 0) > 0:  # a band can turn far busier and be no louder
        text += f", {details['rise_db']:.0f} dB over its usual level"
    if duration_s is None:
        return Mark("alarm", start_s, None, f"{text}.", range_hz)
    lasted = "at least " * details.get("unfinished", False) + format_seconds(duration_s)
    return Mark("alarm", start_s, start_s + duration_s, f"{text}, for {lasted}.", range_hz)


def of_outage(outage: Outage, number: int) -> Happening:
    """A history's outages say more than its events: they have a length even if the run stopped during them."""
    details = outage.as_dict() | {"alarm": number, "start_s": None, "start": None, "unfinished": not outage.ended}
    return Happening(outage.end_s, None, "alarm_end", details | {"duration_s": outage.duration_s})


def _moment(event: Happening) -> Mark:
    details, kind, text = event.details, "note", event.message or f"{event.event.replace('_', ' ').capitalize()}."
    if event.event == "advice":
        instead = f" instead of {details['previous']}" if details.get("previous") else ""
        because = f", because {details['reason']}" if details.get("reason") else ""
        text = f"Advised {details['band'] or 'no band'}{instead}{because}."
        return Mark("advice", event.time_s, event.time_s, text, band=details["band"])
    if event.event == "warning":
        text = details["message"]
    elif event.event == "floor_rise":
        kind, text = "alarm", f"The noise floor under {listed(details['bands'])} rose by {details['rise_db']} dB."
    elif event.event == "site_silent":
        kind, text = "loss", f"The site is silent, because {details['reason']}."
    elif event.event == "site_back":
        kind, text = "note", "The site is reporting again."
    return Mark(kind, event.time_s, event.time_s, text)


def _loss(lost: Happening, back: Happening | None) -> Mark:
    radio = lost.details["radio"]
    if back is None:
        # In a history it may have outlasted its run, so only its start is known.
        return Mark("loss", lost.time_s, lost.time_s if lost.epoch_s is None else None, f"{radio} was lost.")
    return Mark("loss", lost.time_s, back.time_s, f"{radio} was lost for {format_seconds(back.time_s - lost.time_s)}.")


def marks(events: Sequence[Happening]) -> list[Mark]:
    """In order of their starts. An alarm or a loss makes one mark with its end."""
    made: dict[object, Mark] = {}
    losses: dict[object, tuple[int, Happening]] = {}  # that have not ended
    for number, event in enumerate(events):
        details, site = event.details, event.details.get("site")
        key: object = number
        if event.event in ("unknown", "unreferenced"):  # a history's; they are told beside the answer
            continue
        if event.event in ("alarm", "alarm_end"):
            key, mark = (site, details["alarm"], details["start_s"], details["start"]), _alarm(event)
        elif event.event == "radio_lost":
            losses[site, details["radio"]], mark = (number, event), _loss(event, None)
        elif event.event == "radio_back":
            if (site, details["radio"]) not in losses:
                continue
            key, lost = losses.pop((site, details["radio"]))
            mark = _loss(lost, event)
        else:
            mark = _moment(event)
        made[key] = mark._replace(text=f"At {site}: {mark.text}", site=site) if site else mark
    return sorted(made.values(), key=lambda mark: mark.start_s)
