"""Channel lists that are not tables: the bookmarks of SDR# and SDR++, and trunk-recorder's configuration."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import orjson

from sdr_sense.errors import InputError
from sdr_sense.plans.entries import Entry
from sdr_sense.tables import Quantity

log = logging.getLogger(__name__)

_SDRPP_MODES = dict(enumerate(("NFM", "WFM", "AM", "DSB", "USB", "CW", "LSB", "RAW")))


def read_bookmarks(path: Path, text: str) -> list[Entry] | None:
    """None if the file is none of these."""
    try:
        if text.lstrip().startswith(("<?xml", "<ArrayOf")):
            entries = list(_sdrsharp(text))
        elif (content := _json_object(text)).keys() & {"lists", "bookmarks"}:
            entries = list(_sdrpp(content))
        elif "systems" in content:
            entries = list(_trunk_recorder(content))
        else:
            return None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if blank := sum(not entry.frequency_hz for entry in entries):
        log.warning("%s: bookmarks at 0 Hz are left out (%d of them).", path.name, blank)
    return [entry for entry in entries if entry.frequency_hz]


def _json_object(text: str) -> dict[str, Any]:
    with suppress(orjson.JSONDecodeError):
        if isinstance(content := orjson.loads(text), dict):
            return content
    return {}


def _hertz(value: object, place: str) -> float:
    found = Quantity.read(str(value))
    if not found or found.unit or not 0 <= found.with_point < 1e15:
        raise InputError(f"{place} has '{value!s:.40}' for a frequency or a width; write a number of hertz")
    return found.with_point


def _sdrsharp(text: str) -> Iterator[Entry]:
    """frequencies.xml. An entry's Frequency is the one on the dial, with any converter's Shift already in it."""
    if "<!DOCTYPE" in text:  # its entities let a tiny file stand for a huge one
        raise InputError("XML with a DOCTYPE is not read; give SDR#'s frequencies.xml as it saves it")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"not valid XML ({error}); correct it, or save it again from SDR#") from None
    if not root.tag.endswith("ArrayOfMemoryEntry"):
        raise InputError("this XML is not SDR#'s frequencies.xml; export the channels as CSV")
    for number, element in enumerate(root, 1):
        fields, place = {child.tag: (child.text or "").strip() for child in element}, f"bookmark {number}"
        frequency_hz, width_hz = (
            _hertz(fields.get("Frequency"), place),
            _hertz(fields.get("FilterBandwidth") or 0, place),
        )
        name, mode, group = (fields.get(tag, "") for tag in ("Name", "DetectorType", "GroupName"))
        yield Entry(place, name, frequency_hz, width_hz, mode, group)


def _shaped(value: Any, kind: type, place: str) -> Any:
    """The value, if it is a list or an object as expected. An empty one may be written as null."""
    if not isinstance(value or kind(), kind):
        raise InputError(f"{place} is not laid out as its program saves it; save or export the file again")
    return value or kind()


def _sdrpp(content: dict[str, Any]) -> Iterator[Entry]:
    """frequency_manager_config.json, which holds named lists, or the export of one list."""
    lists = _shaped(content["lists"], dict, "'lists'") if "lists" in content else {"": content}
    for group, listing in lists.items():
        listing = _shaped(listing, dict, f"the list '{group}'")
        # Early versions put the bookmarks straight into the list.
        for name, fields in _shaped(listing.get("bookmarks", listing), dict, f"the list '{group}'").items():
            if name != "showOnWaterfall":
                place = f"bookmark '{name:.40}'"
                fields = _shaped(fields, dict, place)
                mode = fields.get("mode", "")
                frequency_hz, width_hz = (
                    _hertz(fields.get("frequency"), place),
                    _hertz(fields.get("bandwidth", 0), place),
                )
                mode_name = _SDRPP_MODES.get(mode, "") if isinstance(mode, int) else str(mode)
                yield Entry(place, name, frequency_hz, width_hz, mode_name, group)


def _trunk_recorder(content: dict[str, Any]) -> Iterator[Entry]:
    """config.json. A system's type names its mode, as in p25 or conventionalDMR."""
    for number, system in enumerate(_shaped(content["systems"], list, "'systems'"), 1):
        system = _shaped(system, dict, place := f"system {number}")
        name, mode = str(system.get("shortName", "")), str(system.get("type", "")).removeprefix("conventional")
        if "channelFile" in system:
            log.warning("The channels of %s are in %s; give that file to --plan.", place, system["channelFile"])
        for key, note in (("control_channels", "Control channel"), ("channels", "")):
            for value in _shaped(system.get(key), list, place):
                yield Entry(place, name, _hertz(value, place), None, mode, note)
