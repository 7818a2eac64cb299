"""The advice in words, the same on the terminal, in the report and on the dashboard."""

from collections import defaultdict
from collections.abc import Sequence

from sdr_sense.detection import CAUSES, Cause
from sdr_sense.sensing.ranking import UNKNOWN
from sdr_sense.sensing.status import BandStatus, Status
from sdr_sense.units import format_hz, format_mhz, format_rate, format_seconds


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def interval(band: BandStatus) -> str:
    if band.occupancy_low is None or band.occupancy_high is None:
        return "-"
    return f"{100 * band.occupancy_low:.1f}-{percent(band.occupancy_high)}"


def title(band: BandStatus) -> str:
    """The band's name and centre, or the centre alone if that is its name."""
    center_hz = (band.low_hz + band.high_hz) / 2
    return f"{band.band} MHz" if band.band == format_mhz(center_hz) else f"{band.band} ({format_hz(center_hz)})"


def listed(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def troubles(status: Status) -> list[str]:
    lost = [f"{radio.radio} is lost" for radio in status.radios if not radio.healthy]
    return lost + [f"{name} dropped {count:,}" for name, count in status.dropped.items() if count]


def headline(status: Status, live: bool = False) -> str:
    """The band to settle on: by all the evidence or, if `live`, the standing advice."""
    name = status.advice.standing if live else status.advice.best
    if name is None:
        return "No activity seen" if status.goal == "busy" else "No band can be advised"
    return f"{'Most active' if status.goal == 'busy' else 'Best'} band: {title(status.band(name))}"


def explanation(status: Status, live: bool = False) -> list[str]:
    """The sentences that go under the headline."""
    advice, lines = status.advice, []
    name = advice.standing if live else advice.best
    if name is not None:
        band = status.band(name)
        rate = f", {format_rate(band.rate_bps or 0)} at most" if status.goal == "rate" else ""
        age = "" if band.age_s is None else f", last seen {format_seconds(band.age_s)} ago"
        lines.append(f"Busy {percent(band.occupancy)} (95% interval {interval(band)}){rate}{age}.")
        if band.unknown_looks > 0.1 * band.looks:
            lines.append(f"Besides, {band.unknown_looks / band.looks:.0%} of its looks were unknown.")
        lines += [band.note] if band.note else []
        if name == advice.best and advice.tied:
            lines.append(f"Tied with it, within the uncertainty: {listed(advice.tied)}.")
        behind = [b.band for b in status.ranked() if not b.left_out and b.band not in {name, *advice.tied[:50]}]
        if name == advice.best and behind and len(advice.tied) < 3:
            lines.append(f"Next best: {listed(behind[:3])}.")
        if advice.overtaken and name == advice.best:
            now = f"; the live advice is {advice.standing}" if advice.standing != name else ""
            lines.append(f"That is over all the time sensed. Lately it has been clearly worse{now}.")
        elif not advice.sure and not advice.overtaken:
            lines.append("It is too early to be sure: more looks could change the order.")
    if any(band.age_s is not None for band in status.bands):
        lines.append(f"Free now: {title(status.band(advice.free_now)) if advice.free_now else 'none'}.")
    if advice.current is not None:
        lines.append(_comparison(status, status.band(advice.current)))
    return lines + _left_out(status)


def _comparison(status: Status, own: BandStatus) -> str:
    advice = status.advice
    if own.band == advice.best:
        verdict = "it is the best"
    elif own.band in advice.tied:
        verdict = "no band is clearly better"
    elif own.left_out or advice.best is None:
        verdict = f"it is left out ({own.left_out})"
    else:
        verdict = f"{advice.best} is clearly {'more active' if status.goal == 'busy' else 'better'}"
    figures = f"{percent(own.occupancy)} ({interval(own)})"
    return f"Your band {own.band} is busy {figures}, your own traffic included: {verdict}."


def _left_out(status: Status) -> list[str]:
    names = defaultdict(list)
    for band in status.bands:
        if band.left_out == UNKNOWN and band.verdict == UNKNOWN and band.cause:
            names[f"unknown, because {CAUSES[Cause[band.cause.upper()]][1]}"].append(band.band)
        elif band.left_out:
            names[band.left_out].append(band.band)
    return [f"Left out {listed(bands)}: {reason}." for reason, bands in names.items()]
