"""The sample type, rate, centre and start of a recording: who says what, and who is believed."""

import logging
import math
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np

from sdr_sense.errors import InputError, unknown_name
from sdr_sense.radios.base import RadioOptions
from sdr_sense.units import format_hz, format_number, format_sample_rate, format_time

log = logging.getLogger(__name__)

# Sample types, as the type of I or of Q. numpy has no 24-bit integer, so those stay raw bytes until decoded.
FORMATS = {"cu8": "u1", "cs8": "i1", "cu16": "<u2", "cs16": "<i2", "cs24": "V3", "cs32": "<i4", "cu32": "<u4"}
FORMATS |= {"cf32": "<f4", "cf64": "<f8"}
FORMATS |= {f"{name}_be": code.replace("<", ">") for name, code in FORMATS.items() if "<" in code}
MAX_HZ = 1e12
YEARS = range(1971, 2200)  # a start outside these comes from a clock that was never set

_QUESTIONS = {
    "format": ("sample type", "--format cu8|cs8|cs16|cf32 (rtl_sdr writes cu8, hackrf_transfer cs8)"),
    "center_hz": ("centre frequency", "--center HZ"),
    "sample_rate_hz": ("sample rate", "-s RATE"),
}


@dataclass(frozen=True)
class Claim:
    """What one place, such as a header or the file's name, says. None where it is silent."""

    origin: str
    format: str | None = None
    center_hz: float | None = None
    sample_rate_hz: float | None = None
    start: datetime | None = None


class Facts(NamedTuple):
    format: str
    center_hz: float
    sample_rate_hz: float
    epoch_s: float | None
    bits: int | None = None  # that the converter fills, where they are fewer than the type holds

    @property
    def sample_bytes(self) -> int:
        return 2 * np.dtype(FORMATS[self.format]).itemsize


def settle(name: str, options: RadioOptions, *claims: Claim) -> Facts:
    """Believe the options, then each claim in turn. Say what was inferred, and ask for what nobody says."""
    given = Claim("the options", options.format and options.format.lower(), options.center_hz, options.sample_rate_hz)
    found, said = {}, dict[str, list[str]]()
    for key in (*_QUESTIONS, "start"):
        for claim in (given, *claims):
            if (value := getattr(claim, key)) is not None and (key != "start" or value.year in YEARS):
                found[key] = value
                said.setdefault(claim.origin, []).append(_describe(key, value))
                break
    if missing := [question for key, question in _QUESTIONS.items() if key not in found]:
        what, how = zip(*missing, strict=True)
        raise InputError(f"{name} does not say its {' or '.join(what)}; add {' and '.join(how)}")
    start = found.pop("start", None)
    facts = Facts(**found, epoch_s=start and start.timestamp())
    _check(name, facts)
    if set(said) != {given.origin}:
        log.info("%s: %s.", name, "; ".join(f"{', '.join(values)} from {origin}" for origin, values in said.items()))
    return facts


def _describe(key: str, value: object) -> str:
    if isinstance(value, datetime):
        return f"start {str(format_time(value.timestamp()))[:19].replace('T', ' ')} UTC"
    if isinstance(value, int | float):
        return f"centre {format_hz(value)}" if key == "center_hz" else format_sample_rate(value)
    return str(value)


def _check(name: str, facts: Facts) -> None:
    if facts.format not in FORMATS:
        raise unknown_name("sample type", facts.format, FORMATS)
    if not 100 <= facts.sample_rate_hz <= MAX_HZ:
        rate = format_number(facts.sample_rate_hz)
        raise InputError(f"{name} cannot have {rate} samples a second; give its rate with -s RATE")
    if not math.fabs(facts.center_hz) <= MAX_HZ:
        center = format_number(facts.center_hz)
        raise InputError(f"{name} cannot be centred on {center} Hz; give its centre with --center HZ")
