"""The advice as a message, and the Home Assistant device that reads it."""

from importlib.metadata import version
from typing import Any

from sdr_sense.outputs.mqtt.address import Address
from sdr_sense.sensing import Status
from sdr_sense.units import format_time

_EXPIRE_AFTER_S = 120


def advice(status: Status) -> dict[str, Any]:
    """Every key is always there, and null where there is no value."""
    name = status.advice.best
    band = status.band(name) if name else None
    figures = ("occupancy", "occupancy_low", "occupancy_high", "noise_db")
    return {
        "time": format_time(status.time_s),
        "band": name,
        "center_hz": band and (band.low_hz + band.high_hz) / 2,
        **{figure: band and getattr(band, figure) for figure in figures},
        "free_now": status.advice.free_now,
        "radio_lost": not all(radio.healthy for radio in status.radios),
        "dropped": sum(status.dropped.values()),
    }


def _sensor(name: str, key: str, scale: float | None = None, **more: object) -> dict[str, object]:
    # Home Assistant shows a template's None as unknown.
    value = f"value_json.{key}"
    if scale is not None:
        value = f"({value} * {scale}) | round(4) if {value} is not none else none"
    return {"platform": "sensor", "name": name, "value_template": f"{{{{ {value} }}}}", **more}


def discovery(address: Address) -> dict[str, Any]:
    """One message that describes the whole device. No band's name is ever part of a template."""
    measured: dict[str, Any] = {"state_class": "measurement", "suggested_display_precision": 1}
    entities: dict[str, dict[str, object]] = {
        "band": _sensor("Best band", "band", icon="mdi:radio-tower"),
        "frequency": _sensor("Frequency", "center_hz", 1e-6, unit_of_measurement="MHz", device_class="frequency"),
        "occupancy": _sensor("Occupancy", "occupancy", 100, unit_of_measurement="%", **measured),
        "free_now": _sensor("Free now", "free_now", icon="mdi:access-point-check"),
        "noise": _sensor("Noise", "noise_db", unit_of_measurement="dBFS", **measured),
        "dropped": _sensor("Dropped", "dropped", state_class="total_increasing", entity_category="diagnostic"),
        "radio": {
            "platform": "binary_sensor",
            "name": "Radio",
            "device_class": "problem",
            "value_template": "{{ 'ON' if value_json.radio_lost else 'OFF' }}",
        },
    }
    release = version("sdr-sense")
    return {
        "device": {"identifiers": [address.device_id], "name": f"sdr-sense {address.name}", "sw_version": release},
        "origin": {"name": "sdr-sense", "sw_version": release},
        "state_topic": address.topic("advice"),
        "availability_topic": address.topic("availability"),
        "components": {
            key: entity | {"unique_id": f"{address.device_id}_{key}", "expire_after": _EXPIRE_AFTER_S}
            for key, entity in entities.items()
        },
    }
