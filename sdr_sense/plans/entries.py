"""A channel as other programs list it, with a frequency and a mode, and the band that it stands for."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sdr_sense.bands import Band, check_bands, distinct
from sdr_sense.errors import InputError, as_text
from sdr_sense.plans.plan import Plan
from sdr_sense.units import format_hz, format_mhz

log = logging.getLogger(__name__)

# The channel that each mode takes, under its names in CHIRP, RadioReference, gqrx, SDR# and SDR++.
_MODES = {
    500: "cw cwr ncw ncwr cwl cwu",
    3_000: "usb lsb ssb rtty rttyr fsk fskr dig",
    6_250: "nxdn48 dpmr idas",
    6_000: "nam amn dsb",
    10_000: "am amsync sam",
    12_500: "nfm fmn narrowfm fmnarrow narrow "
    "dmr mototrbo trbo p25 apco25 nxdn nxdn96 dv dstar dn ysf c4fm fusion m17 telm pkt",
    25_000: "fm auto wide fmwide tetra edacs ltr opensky provoice",
    200_000: "wfm fmw widefm fmb wfmmono wfmstereo wfmoirt fmmono fmstereo fmbroadcast",
}
_WIDTHS_HZ = {mode: float(width_hz) for width_hz, modes in _MODES.items() for mode in modes.split()}
_SIDEBANDS = {"usb": 1, "lsb": -1}  # these are listed by their carrier, which lies at one edge


class Entry(NamedTuple):
    place: str  # where its file has it, for messages
    name: str
    frequency_hz: float
    width_hz: float | None = None
    mode: str = ""
    note: str = ""
    watch_only: bool = False


def _known_mode(text: str) -> str:
    """Empty if unknown. RadioReference adds an E for encryption, and a repeater of two modes takes the wider."""
    # The fewest cuts come first, so that "Wide FM (mono)" is never taken for "wide" and "FM".
    for parts in ([text], re.split(r"[/+,(]", text), re.split(r"[/+,( ]", text)):
        spellings = [re.sub(r"[\W_]", "", part.lower()) for part in parts]
        if known := [mode for word in spellings for mode in (word, word.removesuffix("e")) if mode in _WIDTHS_HZ]:
            return max(known, key=_WIDTHS_HZ.__getitem__)
    return ""


def _band(entry: Entry, width_hz: float) -> Band:
    center_hz = entry.frequency_hz + _SIDEBANDS.get(_known_mode(entry.mode), 0) * width_hz / 2
    low_hz, high_hz = round(center_hz - width_hz / 2, 4), round(center_hz + width_hz / 2, 4)
    if low_hz < 0:
        raise InputError(
            f"a channel {format_hz(width_hz)} wide at {format_hz(entry.frequency_hz)} has a negative low edge; "
            "check the units of both"
        )
    name = as_text(" ".join(entry.name.split())) or format_mhz(entry.frequency_hz)
    return Band(name, low_hz, high_hz, entry.watch_only, entry.note)


def plan_of(path: Path, entries: Sequence[Entry], width_hz: float | None) -> Plan:
    """A channel's width is its own, or else that of its mode, or else `width_hz`."""
    bands, by_mode, given = [], {}, 0
    for entry in entries:
        mode = _known_mode(entry.mode)
        own_hz = entry.width_hz or _WIDTHS_HZ.get(mode)
        try:
            if not (channel_hz := own_hz or width_hz):
                reason = f", and its mode '{entry.mode:.20}' implies none" if entry.mode else ""
                raise InputError(f"this channel has no width{reason}; give one for all such with --width, like 12.5k")
            bands.append(_band(entry, channel_hz))
        except InputError as error:
            raise InputError(f"{path}, {entry.place}: {error}") from None
        given += not own_hz
        if mode and not entry.width_hz:
            by_mode[entry.mode.upper()] = format_hz(channel_hz)
    if not bands:
        raise InputError(f"{path} has no channels; list some in it, each with its frequency")
    check_bands(bands := distinct(bands))
    if by_mode:
        log.info("%s: widths follow from the mode: %s.", path.name, ", ".join(map(" ".join, by_mode.items())))
    if width_hz and not given:
        log.info("%s gives each channel a width or a mode, so --width is not used for it.", path.name)
    if repeats := len(entries) - len(bands):
        log.info("%s: channels that are listed again count once (%d of them).", path.name, repeats)
    return Plan(as_text(path.stem), bands)
