"""One run of `scan`: its settings, and the sources and outputs that they name."""

import logging
import math
import os
import re
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from sdr_sense.bands import Band, distinct, parse_range
from sdr_sense.cli.session import drive, make_outputs, mention_unused, open_radios, serves_page
from sdr_sense.cli.settings import Settings
from sdr_sense.documents import Seconds
from sdr_sense.errors import InputError
from sdr_sense.outputs import Output, OutputOptions
from sdr_sense.outputs.base import output_path
from sdr_sense.outputs.signals import SignalHistory, SignalTerminal, make_scan_output
from sdr_sense.plans import load_plan
from sdr_sense.sensing.scan import Scanner
from sdr_sense.sensing.scan.clips import CAP_BYTES, LONGEST_S, MOST_S
from sdr_sense.sensing.scan.records import Range

log = logging.getLogger(__name__)

_ONLY_FOR_RUN = ("current", "goal", "link_snr", "slots")


def _size_bytes(value: Any) -> float:
    if not (size := re.fullmatch(r"(\d{1,12}\.?\d*|\.\d+) *([kmgt]?)(i?)(b?)", str(value).strip().lower())):
        raise InputError(f"'{value}' is not a size; write it like 500MB or 2GB")
    if not (size[2] or size[4]) and float(size[1]) < 1e4:
        raise InputError(f"'{value}' has no unit; write {value}MB or {value}GB")
    return float(size[1]) * (1024 if size[3] else 1000) ** " kmgt".index(size[2] or " ")


class ScanSettings(Settings):
    """Each key is the long name of an option of `scan` or of `run`, so that one file can serve both."""

    clips: str | None = None
    clip_length: Seconds = Field(default=LONGEST_S, gt=0, le=MOST_S)
    clip_cap: Annotated[float, BeforeValidator(_size_bytes)] = Field(default=CAP_BYTES, gt=0)

    def ranges_hz(self) -> list[Range]:
        """A band's name and a grid's step mean nothing to a scan."""
        edges = (text.rpartition("=")[2] for text in self.band)
        return [parse_range(text.rpartition(":")[0] if text.count(":") == 2 else text) for text in edges]

    def channels(self) -> list[Band]:
        return distinct([band for name in self.plan for band in load_plan(name, self.width).bands])


def scan_session(settings: ScanSettings, config: Path | None) -> None:
    if not settings.clips and (stray := {"clip_length", "clip_cap"} & settings.model_fields_set):
        raise InputError(f"--{min(stray).replace('_', '-')} limits the clips; add --clips DIR, or leave it out")
    mention_unused(settings, _ONLY_FOR_RUN)
    ranges_hz, excluded_hz, plan = settings.ranges_hz(), list(map(parse_range, settings.exclude)), settings.channels()
    serves = serves_page(settings)
    with suppress(BrokenPipeError, KeyboardInterrupt), ExitStack() as stack:
        radios = open_radios(settings, stack)
        scanner = Scanner(
            radios,
            ranges_hz,
            exclude=excluded_hz,
            plan=plan,
            clips=settings.clips,
            clip_length_s=settings.clip_length,
            clip_cap_bytes=settings.clip_cap,
            duration_s=settings.duration or (math.inf if serves else None),
            policy=settings.policy,
            seed=settings.seed,
            dwell_s=settings.dwell,
            pfa=settings.pfa,
            floor_db=settings.floor,
            squelch_db=settings.squelch,
        )
        stack.enter_context(scanner)
        # A scene that someone is watching, with no end asked for, plays in real time.
        watched = serves or (sys.stdout.isatty() and not settings.output)
        paced = watched and not settings.duration and not scanner.live and radios[0].tunable
        drive(scanner, _outputs(settings, scanner, config), paced)
        if clips := scanner.clips:
            lost = f"; {clips.dropped:,} could not be written" * bool(clips.dropped)
            log.info("Saved %s clip%s in %s%s.", f"{clips.written:,}", "s" * (clips.written != 1), clips.folder, lost)


def _outputs(settings: ScanSettings, scanner: Scanner, config: Path | None) -> dict[str, Output]:
    kept: dict[str, Output] = {}
    if settings.history:
        recordings = tuple(path for radio in scanner.radios for path in radio.files)
        path = output_path(str(settings.history), OutputOptions(inputs=recordings, overwrite=True))
        kept["history"] = SignalHistory(path, scanner, settings.retention)
    # `run`'s history is of bands, and a scan has none.
    others, files = settings.model_copy(update={"history": None}), [config, settings.history]
    return kept | make_outputs(
        others, scanner, files, make_scan_output, SignalTerminal, os.environ.get("NOTIFY_SOCKET")
    )
