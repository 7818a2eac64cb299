"""One run of `scan`."""

import logging
from contextlib import ExitStack, suppress
from dataclasses import replace

from sdr_sense.bands import distinct, parse_range
from sdr_sense.cli.options import flag
from sdr_sense.cli.session import Session, drive, mention_unused
from sdr_sense.cli.settings import Clipping, ScanSettings
from sdr_sense.errors import InputError
from sdr_sense.outputs import SCAN
from sdr_sense.outputs.signals import SignalHistory, SignalTerminal
from sdr_sense.plans import load_plan
from sdr_sense.sensing.scan import Scanner
from sdr_sense.sensing.scan.records import Range
from sdr_sense.units import format_count

log = logging.getLogger(__name__)

_ONLY_FOR_RUN = ("current", "goal", "link_snr", "slots")


def scan_session(settings: ScanSettings, config: str | None) -> None:
    for name in ("clip_cap", "clip_length"):
        if settings.is_given(name) and not settings.clips:
            raise InputError(f"{flag(name)} limits the clips; add --clips DIR, or leave it out")
    mention_unused(settings, _ONLY_FOR_RUN)
    ranges_hz, excluded_hz = list(map(_range_hz, settings.band)), list(map(parse_range, settings.exclude))
    plan = distinct([band for name in settings.plan for band in load_plan(name, settings.width).bands])
    session = Session(replace(settings, slots=None), config)
    options = session.sensor_options() | settings.keywords(Clipping)
    with suppress(BrokenPipeError, KeyboardInterrupt), ExitStack() as stack:
        radios = session.open_radios(stack)
        scanner = stack.enter_context(Scanner(radios, ranges_hz, exclude=excluded_hz, plan=plan, **options))
        outputs = session.outputs(
            scanner, SCAN, SignalTerminal, history=lambda path: SignalHistory(path, scanner, settings.retention)
        )
        drive(scanner, outputs, session.is_paced(scanner))
        if clips := scanner.clips:
            lost = f"; {clips.dropped:,} could not be written" if clips.dropped else ""
            log.info("Saved %s in the folder %s%s.", format_count(clips.written, "clip"), clips.folder, lost)


def _range_hz(band: str) -> Range:
    """Of [NAME=]LOW:HIGH[:STEP]. A band's name and a grid's step mean nothing to a scan."""
    edges = band.rpartition("=")[2]
    return parse_range(edges.rpartition(":")[0] if edges.count(":") == 2 else edges)
