"""The advice in words, the same on the terminal, in the report and on the dashboard."""

from collections import defaultdict
from collections.abc import Sequence

from sdr_sense.detection import CAUSES, Cause
from sdr_sense.sensing.advice import FIRST
from sdr_sense.sensing.alarms import Alarm
from sdr_sense.sensing.patterns import Pattern
from sdr_sense.sensing.ranking import ALWAYS_BUSY, NOT_SEEN, UNKNOWN
from sdr_sense.sensing.status import BandStatus, Status
from sdr_sense.units import (
    format_count,
    format_hz,
    format_mhz,
    format_range,
    format_rate,
    format_relative_db,
    format_seconds,
)

_MOST_LINES = 5  # on alarms, and on patterns
NO_REFERENCE = (
    "There is no quiet reference: a steady, featureless signal that fills the whole recording would read as noise. "
    "If you know the noise floor, give it with --floor."
)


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
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def looks_each(status: Status) -> str:
    """How many looks each band has had. `status.slots` is no count of looks with several radios or wide bands."""
    counts = [band.looks for band in status.bands] or [0]
    most = format_count(max(counts), "look")
    return most if min(counts) == max(counts) else f"{min(counts):,} to {most}"


def dropped_lines(status: Status) -> list[str]:
    dropped = [(output, count) for output, count in status.dropped.items() if count]
    return [f"The {output} output could not keep up, and dropped {format_count(n, 'item')}." for output, n in dropped]


def troubles(status: Status) -> list[str]:
    return [f"{radio.radio} is lost." for radio in status.radios if not radio.healthy] + dropped_lines(status)


def noise(band: BandStatus) -> str:
    return "-" if band.noise_db is None else f"{band.noise_db:.1f} dB"


def strength(band: BandStatus) -> str:
    return "-" if band.snr_db is None else format_relative_db(band.snr_db)


def why_left_out(reason: str) -> str:
    """For people. `reason` is the value of `left_out`, which programs read."""
    return "not checked yet" if reason == NOT_SEEN else reason


def why_band_is_left_out(band: BandStatus) -> str:
    """Like `why_left_out`, but "nearly every look" would mislead after one look, or for a band that used to be free."""
    if band.left_out == ALWAYS_BUSY and band.looks - band.unknown_looks == 1:
        return "busy at the only look so far"
    if band.left_out == ALWAYS_BUSY and band.changed_s is not None:
        return f"{ALWAYS_BUSY} lately"
    return why_left_out(band.left_out or "")


def headline(status: Status) -> str:
    if (name := status.advice.best) is None:
        return "No activity heard" if status.goal == "busy" else "No band can be advised"
    return f"{'Most active' if status.goal == 'busy' else 'Best'} band: {title(status.band(name))}"


def place(where: Alarm | Pattern) -> str:
    """Its bands and their range."""
    names = where.bands
    bands = listed(names) if len(names) <= 3 else f"{len(names):,} bands from {names[0]} to {names[-1]}"
    return f"{bands} ({format_range(where.low_hz, where.high_hz)})"


def alarm_line(alarm: Alarm, now_s: float | None = None) -> str:
    yours = f", with your band{'s' * (len(alarm.own) > 1)} {listed(alarm.own)}" if alarm.own else ""
    where = f"your band {place(alarm)}" if alarm.own and len(alarm.bands) == 1 else place(alarm) + yours
    if alarm.duration_s is not None:
        end = "it lasted" if alarm.cleared else "the signal is still there, but it now counts as usual, having lasted"
        return f"The alarm is over on {where}: {end} {format_seconds(alarm.duration_s)}."
    since = "" if now_s is None else f" for {format_seconds(max(now_s - alarm.start_s, 0))}"
    level = "" if alarm.rise_db is None or alarm.rise_db < 1 else f", {alarm.rise_db:.0f} dB over its usual level"
    return f"Alarm on {where}: far busier or noisier than usual{since}{level}."


def alarm_lines(status: Status, most: int = _MOST_LINES) -> list[str]:
    """Of the open alarms, those on the user's own bands first."""
    alarms = sorted(status.alarms, key=lambda alarm: not alarm.own)
    return _first_few([alarm_line(alarm, status.t_s) for alarm in alarms], "alarms", most)


def pattern_line(pattern: Pattern) -> str:
    start, end = pattern.hours
    when = f"from {start} to {end}" if start != end else f"at {start}"
    days = f"{pattern.days} of {pattern.of_days} days"
    return f"Daily pattern: outages on {place(pattern)} {when} {pattern.zone}, on {days}. The advice allows for it."


def _first_few(lines: list[str], noun: str, most: int = _MOST_LINES) -> list[str]:
    return lines if len(lines) <= most else [*lines[: most - 1], f"There are {len(lines) - most + 1:,} more {noun}."]


def explanation(status: Status) -> list[str]:
    """The sentences that go under the headline."""
    advice = status.advice
    lines = _least_bad(status) if advice.best is None else _about_the_best(status, status.band(advice.best))
    if any(band.age_s is not None for band in status.bands):
        lines.append(f"Free now: {title(status.band(advice.free_now)) if advice.free_now else 'none'}.")
    lines += [_comparison(status, status.band(name)) for name in status.own or filter(None, [advice.current])]
    lines += alarm_lines(status) + _first_few([pattern_line(each) for each in status.patterns], "daily patterns")
    if advice.unreferenced and (advice.best or advice.free_now):
        lines.append(NO_REFERENCE)
    remarks = status.remarks()
    return lines + (_disagreements(status) + _left_out(status) if remarks is None else remarks)


def _busy(band: BandStatus) -> str:
    """Its occupancy as it is ranked."""
    if band.changed_s is None or band.occupancy_since is None:
        return f"{percent(band.occupancy)} of the time (95% interval {interval(band)})"
    lately = f"{percent(band.occupancy_since)} of the last {format_seconds(band.changed_s)}"
    return f"{lately} ({percent(band.occupancy)} of the whole time)"


def _present(band: BandStatus) -> float:
    return (band.occupancy if band.occupancy_since is None else band.occupancy_since) or 0.0


def _rival(band: BandStatus) -> str:
    return f"{band.band} ({_present(band):.0%} busy{', with daily outages' if band.recurring else ''})"


def _about_the_best(status: Status, band: BandStatus) -> list[str]:
    advice = status.advice
    checked = "" if band.age_s is None else f", and was last checked {format_seconds(band.age_s)} ago"
    lines = [f"It is busy {_busy(band)}{checked}."]
    if status.goal == "rate":
        lines.append(f"It could carry {format_rate(band.rate_bps or 0)} at most.")
    if band.unknown_looks > 0.1 * band.looks:
        lines.append(f"{band.unknown_looks / band.looks:.0%} of its looks could not tell whether it was busy or idle.")
    lines += [band.note] if band.note else []
    others = [other for other in status.ranked() if not other.left_out and other is not band]
    if status.goal != "busy" and min(map(_present, [band, *others])) > 0.5:
        lead = 100 * (_present(others[0]) - _present(band)) if others else 0
        by = f", {lead:.0f} percentage points less busy than {others[0].band}" if lead >= 1 else ""
        lines.append(f"No band is free most of the time. This one is the least bad{by}.")
    if advice.tied:
        lines.append(f"It is tied with {listed(advice.tied)}: the difference is too small to tell so far.")
    if len(advice.tied) < 3 and (behind := [other for other in others if other.band not in advice.tied]):
        rivals = listed([_rival(other) for other in behind[:3]])
        quality = "most active" if status.goal == "busy" else "best"
        lines.append(f"The next {quality} {'is' if len(behind) == 1 else 'are'} {rivals}.")
    if advice.reason and advice.reason != FIRST:
        lines.append(f"It became the advice because {advice.reason}.")
    if advice.sure:
        horizon = format_seconds(advice.horizon_s or 0)
        lines.append(f"This is sure, for traffic that recurs within {horizon}. Rarer traffic may have been missed.")
    else:
        lines.append("This is not sure yet: listening for longer could change the ranking.")
    return lines


def _least_bad(status: Status) -> list[str]:
    if status.advice.least_bad is None:
        return []
    band = status.band(status.advice.least_bad)
    if (level_db := band.snr_db) is None:
        return [f"No band is free. The signal in {title(band)} could not be measured, so it may not be the weakest."]
    others = [other for other in status.bands if other.left_out == ALWAYS_BUSY and other is not band]
    lead_db = min((other.snr_db - level_db for other in others if other.snr_db is not None), default=0)
    lead = f", {lead_db:.0f} dB less than in any other" if round(lead_db) >= 1 else ""
    level = f"{abs(level_db):.0f} dB {'under' if round(level_db) < 0 else 'over'} the noise"
    return [f"No band is free. The least bad is {title(band)}, with signals {level}{lead}."]


def _comparison(status: Status, own: BandStatus) -> str:
    advice, seeks_activity = status.advice, status.goal == "busy"
    if own.band == advice.best:
        verdict = "So far it is the best"
    elif own.band in advice.tied:
        verdict = "No band is clearly better"
    elif own.left_out:
        verdict = f"It is left out of the advice ({why_band_is_left_out(own)})"
    elif advice.best is None:
        verdict = "There is no advice to compare it with"
    else:
        verdict = f"Band {advice.best} is {'more active' if seeks_activity else 'better'}"
    if own.occupancy is None:
        return f"Your band {own.band} has no verdict yet. {verdict}."
    state = "has turned busy, for" if _present(own) > own.occupancy and own.changed_s else "is busy"
    return f"Your band {own.band} {state} {_busy(own)}, counting your own traffic. {verdict}."


def _disagreements(status: Status) -> list[str]:
    found = sorted(status.advice.disagreements, key=lambda d: d.other_occupancy - d.occupancy)
    if not found:
        return []
    band, radio, occupancy, other_radio, other_occupancy = found[0]
    figures = (
        f"{band} is busy {percent(occupancy)} of the time on {radio}, and {percent(other_occupancy)} on {other_radio}"
    )
    bands = listed(list(dict.fromkeys(disagreement.band for disagreement in found)))
    return [f"The radios disagree about {bands}, so the worse figure counts: {figures}."]


def _left_out(status: Status) -> list[str]:
    names = defaultdict(list)
    for band in status.bands:
        if band.left_out == UNKNOWN and band.verdict == UNKNOWN and band.cause:
            names[f"unknown, because {CAUSES[Cause[band.cause.upper()]][1]}"].append(band.band)
        elif band.left_out:
            names[why_band_is_left_out(band)].append(band.band)
    return [f"Left out {listed(bands)}: {reason}." for reason, bands in names.items()]
