"""A set of frequencies in words, the same on the terminal and on the page."""

from sdr_sense.assignment.needs import NO_LICENCE
from sdr_sense.detection import CAUSES, Cause
from sdr_sense.sensing.assigner import AssignStatus
from sdr_sense.sensing.ranking import NOT_SEEN
from sdr_sense.sensing.wording import NO_REFERENCE, percent, troubles
from sdr_sense.units import format_mhz_column, format_seconds


def headline(status: AssignStatus) -> str:
    result = status.assignment
    if status.surveying:
        return "Checking what is on the air" if status.slots else "Nothing has been sensed"
    if result.complete and (count := len(result.clashing_hz)):
        return f"Not a compatible set: {count} locked {'frequencies clash' if count > 1 else 'frequency clashes'}"
    if result.complete:
        return f"{result.wanted} compatible {status.noun}" if result.wanted > 1 else "The one to use"
    return f"{f'Only {len(result.assigned)}' if result.assigned else 'None'} of the {result.wanted} {status.noun} fit"


def explanation(status: AssignStatus) -> list[str]:
    result, lines = status.assignment, []
    if result.sure and result.assigned:
        lines.append(f"The set is sure, after {format_seconds(status.t_s)} of listening.")
    elif result.assigned:
        lines.append(
            "The set is not sure yet. That takes a minute or more, and until then a transmitter may be missed."
        )
    if result.rating is not None:
        lines.append(f"Its intermodulation rating is {result.rating:.0f}, where 100 is best.")
    if count := len(result.transmitters_hz):
        lines.append(
            f"It allows for {count} other {'transmitters that were' if count > 1 else 'transmitter that was'} heard."
        )
    lines += result.remedies
    if result.remedies:
        if any(band.left_out == NOT_SEEN for band in status.bands):
            lines.append("Part of the range has not been checked, so nothing there was picked. Listen for longer.")
        causes = {Cause[band.cause.upper()] for band in status.bands if band.verdict == "unknown" and band.cause}
        lines += [f"Part of the range could not be judged, because {CAUSES[cause][1]}." for cause in sorted(causes)]
    if status.advice.unreferenced:
        lines.append(NO_REFERENCE)
    return [*lines, *result.notes, *troubles(status), NO_LICENCE]


def columns(status: AssignStatus) -> dict[str, list[str]]:
    result = status.assignment
    rows = [*result.assigned, *result.spares]
    whole_mhz = status.noun == "channels" and all(round(row.center_hz) % 1_000_000 == 0 for row in rows)  # as on gear
    marks = [
        ["Locked." * row.locked, "Spare." * (row in result.spares and "spare" not in row.name), row.note]
        for row in rows
    ]
    cells_by_name = {
        "name": [row.name for row in rows],
        "MHz": format_mhz_column([row.center_hz for row in rows], 0 if whole_mhz else 3),
        "occupancy": [percent(row.occupancy) for row in rows],
        "noise": ["-" if row.noise_db is None else f"{row.noise_db:.1f} dB" for row in rows],
        "note": [" ".join(filter(None, words)) for words in marks],
    }
    return {name: cells for name, cells in cells_by_name.items() if any(cells)}
