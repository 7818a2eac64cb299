"""The advice and the user's own bands as messages, and the Home Assistant device that reads them."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from sdr_sense.outputs.mqtt.address import Address, as_id
from sdr_sense.sensing import Status
from sdr_sense.sensing.wording import alarm_lines
from sdr_sense.units import format_time

_EXPIRE_AFTER_S = 120
_MEASURED: dict[str, Any] = {"state_class": "measurement", "suggested_display_precision": 1}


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
        "alarm": bool(status.alarms),
        "alarms": [alarm.as_dict() for alarm in status.alarms],
        "alarm_message": " ".join(alarm_lines(status)) or None,
        "radio_lost": not all(radio.healthy for radio in status.radios),
        "dropped": sum(status.dropped.values()),
    }


def own_band(status: Status, name: str, occupancy_minute: float | None) -> dict[str, Any]:
    """Its row of the summary, and more."""
    band = status.band(name)
    return {
        "time": format_time(status.time_s),
        **band._asdict(),
        "center_hz": (band.low_hz + band.high_hz) / 2,
        "occupancy_minute": occupancy_minute,
        "alarm": any(name in alarm.bands for alarm in status.alarms),
    }


def _problem(name: str, key: str, **more: object) -> dict[str, object]:
    template = f"{{{{ 'ON' if value_json.{key} else 'OFF' }}}}"
    return {"platform": "binary_sensor", "name": name, "device_class": "problem", "value_template": template, **more}


def _sensor(name: str, key: str, scale: float | None = None, **more: object) -> dict[str, object]:
    # Home Assistant shows a template's None as unknown.
    value = f"value_json.{key}"
    if scale is not None:
        value = f"({value} * {scale}) | round(4) if {value} is not none else none"
    return {"platform": "sensor", "name": name, "value_template": f"{{{{ {value} }}}}", **more}


def discovery(address: Address, own: Sequence[str] = ()) -> dict[str, Any]:
    """One message that describes the whole device. No band's name is ever part of a template."""
    entities: dict[str, dict[str, object]] = {
        "band": _sensor("Best band", "band", icon="mdi:radio-tower"),
        "frequency": _sensor("Frequency", "center_hz", 1e-6, unit_of_measurement="MHz", device_class="frequency"),
        "occupancy": _sensor("Occupancy", "occupancy", 100, unit_of_measurement="%", **_MEASURED),
        "free_now": _sensor("Free now", "free_now", icon="mdi:access-point-check"),
        "noise": _sensor("Noise", "noise_db", unit_of_measurement="dBFS", **_MEASURED),
        "dropped": _sensor("Dropped items", "dropped", state_class="total_increasing", entity_category="diagnostic"),
        "radio": _problem("Radio", "radio_lost"),
        "alarm": _problem(
            "Alarm",
            "alarm",
            json_attributes_topic=address.topic("advice"),
            json_attributes_template="{{ {'alarms': value_json.alarms} | tojson }}",
        ),
    }
    for band in own:
        key, topic = f"own_{as_id(band)}", address.own_topic(band)
        entities |= {
            f"{key}_alarm": _problem(f"{band} alarm", "alarm", state_topic=topic),
            f"{key}_occupancy": _sensor(
                f"{band} occupancy", "occupancy_minute", 100, unit_of_measurement="%", state_topic=topic, **_MEASURED
            ),
            f"{key}_noise": _sensor(
                f"{band} noise", "noise_db", unit_of_measurement="dBFS", state_topic=topic, **_MEASURED
            ),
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
