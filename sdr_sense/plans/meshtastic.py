"""Meshtastic's frequency slots, which follow from the region and the modem preset."""

from functools import cache
from pathlib import Path

from sdr_sense.bands import Band, parse_range
from sdr_sense.documents import read_yaml
from sdr_sense.errors import InputError, unknown_name
from sdr_sense.plans.plan import Plan
from sdr_sense.units import parse_hz


@cache
def meshtastic_tables() -> dict[str, dict]:
    return read_yaml(Path(__file__).parents[1] / "data" / "meshtastic.yaml")


def _public_slot(channel_name: str, slots: int) -> int:
    """The firmware hashes the channel's name with djb2."""
    digest = 5381
    for byte in channel_name.encode():
        digest = (33 * digest + byte) % 2**32
    return digest % slots + 1


def meshtastic_plan(words: list[str]) -> Plan:
    """`words` are those of the plan's name after "meshtastic": ["eu", "868", "long", "slow"] or ["eu868"]."""
    tables, rest = meshtastic_tables(), "".join(words)
    if not rest:
        raise InputError("a Meshtastic plan needs its region, as in meshtastic-us; `sdr-sense plans` lists them")
    region = max((name for name in tables["regions"] if rest.startswith(name)), key=len, default=None)
    if region is None:
        raise unknown_name("Meshtastic region", rest, tables["regions"])
    preset = rest.removeprefix(region) or "longfast"
    if preset not in tables["presets"]:
        raise unknown_name("Meshtastic preset", preset, tables["presets"])
    start_hz, end_hz = parse_range(tables["regions"][region])
    width_hz, public_name = parse_hz(tables["presets"][preset][0]), tables["presets"][preset][1]
    if width_hz > end_hz - start_hz:
        raise InputError(f"{public_name} is too wide for the region {region}; choose another preset")
    slots = int((end_hz - start_hz) / width_hz + 0.5)
    bands = []
    for slot in range(1, slots + 1):
        high_hz = start_hz + slot * width_hz
        note = f"On every node: meshtastic --set lora.channel_num {slot}"
        if slot == _public_slot(public_name, slots):
            note = f"The public {public_name} mesh uses this slot. {note}"
        if high_hz > end_hz:
            note = "It overhangs the region's range."
        bands.append(Band(str(slot), high_hz - width_hz, high_hz, high_hz > end_hz, note))
    notice = "LoRa weaker than the noise cannot be seen."
    if slots == 1:
        notice = f"This region has one slot at this width: there is occupancy to measure, but no choice. {notice}"
    return Plan(f"Meshtastic {region.upper()}, {public_name}", bands, "Meshtastic firmware 2.8", notice)
