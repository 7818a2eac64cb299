"""Fills the templates in `data/pages`, which the report and the dashboard share."""

from collections.abc import Mapping
from datetime import datetime, tzinfo
from functools import cache

import jinja2

from sdr_sense.outputs.drawing import SIZE
from sdr_sense.sensing import BandStatus, Status, wording
from sdr_sense.units import format_hz, format_mhz, format_rate, format_seconds

_UNITS = {"hz": format_hz, "s": format_seconds, "db": "{:g} dB".format}
_HIDDEN = {"receiver"}  # the checksum by which a calibration knows a simulated radio
_LABELS = {"pfa": "False-alarm rate", "link_snr": "Link SNR", "ppm": "Tuning error, ppm"}


def _settings(values: Mapping[str, object]) -> list[tuple[str, str]]:
    """Labels and values for people, with the unit moved from the one to the other."""
    rows = []
    for key, value in values.items():
        name, _, unit = key.rpartition("_")
        if name and unit in _UNITS and isinstance(value, int | float):
            key, value = name, _UNITS[unit](value)
        if value is not None and key not in _HIDDEN:
            rows.append((_LABELS.get(key, key.replace("_", " ").capitalize()), str(value)))
    return rows


def clock(unix_s: float, zone: tzinfo | None) -> str:
    return datetime.fromtimestamp(unix_s, zone).astimezone(zone).strftime("%d %b %Y, %H:%M:%S %Z").lstrip("0")


def leaders(status: Status, count: int) -> list[BandStatus]:
    """The first bands by rank, and any other that the advice names."""
    named = (status.advice.best, status.advice.free_now, status.advice.current)
    return [band for band in status.ranked() if band.rank <= count or band.band in named]


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sdr_sense", "data/pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"wording": wording, "SIZE": SIZE}
    environment.filters |= {
        "at": lambda share: f"{100 * share:.2f}%",
        "count": "{:,}".format,
        "mhz": format_mhz,
        "rate": format_rate,
        "seconds": format_seconds,
        "settings": _settings,
    }
    return environment


def render(template: str, **values: object) -> bytes:
    # A file's name may hold bytes that are not text.
    return _environment().get_template(template).render(values).encode(errors="replace")
