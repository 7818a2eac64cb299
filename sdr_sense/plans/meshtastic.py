"""Meshtastic's frequency slots, which follow from the region and the modem preset."""

from functools import cache
from pathlib import Path

from sdr_sense.bands import Band, parse_range
from sdr_sense.documents import read_yaml
from sdr_sense.errors import InputError, unknown_name
from sdr_sense.plans.plan import Plan
from sdr_sense.units import parse_hz

_HOW_TO_SET = "On every node: meshtastic --set lora.channel_num {}"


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
    rules = tables["rules"].get(region, {})
    presets = rules.get("presets") or [name for name in tables["presets"] if name not in _reserved_presets()]
    preset = rest.removeprefix(region) or presets[0]
    if preset not in presets:
        raise unknown_name(f"Meshtastic preset for {region}", preset, presets)
    start_hz, end_hz = parse_range(tables["regions"][region])
    width, public_name = tables["presets"][preset]
    width_hz = parse_hz(width) * float(rules.get("widening", 1))
    if width_hz > end_hz - start_hz:
        raise InputError(f"{public_name} is too wide for the region {region}; choose another preset")

    gap_hz, padding_hz = (parse_hz(rules[key]) if key in rules else 0.0 for key in ("gap", "padding"))
    pitch_hz = width_hz + 2 * padding_hz + gap_hz
    fitting = (end_hz - start_hz + gap_hz) / pitch_hz
    slots = int(fitting + 0.5)
    public = int(rules.get("public", 0)) or _public_slot(public_name, slots)
    # Firmware 2.7 rounds the count of slots down, so its hash of the name may land elsewhere.
    older_public = public if "presets" in rules else _public_slot(public_name, int(fitting + 1e-6))
    meshes = {public: "", older_public: ""}
    if older_public != public:
        meshes = {public: " from firmware 2.8 on", older_public: " up to firmware 2.7"}
    bands = []
    for slot in range(1, slots + 1):
        low_hz = start_hz + padding_hz + (slot - 1) * pitch_hz
        overhangs = low_hz + width_hz > end_hz
        note = "It overhangs the region's range." if overhangs else _HOW_TO_SET.format(slot)
        if slot in meshes:
            note = f"The public {public_name} mesh uses this slot{meshes[slot]}. {note}"
        bands.append(Band(str(slot), low_hz, low_hz + width_hz, overhangs, note))
    notice = "LoRa weaker than the noise cannot be seen."
    if slots == 1:
        notice = f"This region has one slot at this width: there is occupancy to measure, but no choice. {notice}"
    return Plan(f"Meshtastic {region.upper()}, {public_name}", bands, "Meshtastic firmware 2.8", notice)


def _reserved_presets() -> set[str]:
    return {name for rules in meshtastic_tables()["rules"].values() for name in rules.get("presets", ())}
