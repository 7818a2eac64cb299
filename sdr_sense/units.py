"""Frequencies, durations and times as people write and read them."""

import re
from datetime import UTC, datetime, tzinfo

from sdr_sense.errors import InputError

_QUANTITY = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?)\s*([a-zµμ/]*)\s*", re.IGNORECASE)
_SUM = re.compile(r"(\d+ ?[dhms][a-z]* ?){2,4}")
_HERTZ = {
    prefix + unit: scale
    for prefix, scale in {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}.items()  # as in rtl_power, "m" is mega
    for unit in ("", "hz", "sps", "s/s")
}
_SECONDS = {
    unit: scale
    for scale, units in {
        1e-6: ("us", "µs", "μs"),
        1e-3: ("ms",),
        1: ("", "s", "sec", "secs", "second", "seconds"),
        60: ("m", "min", "mins", "minute", "minutes"),
        3600: ("h", "hr", "hrs", "hour", "hours"),
        86400: ("d", "day", "days"),
    }.items()
    for unit in units
}
# A bare number below this is megahertz with the unit forgotten: 433.92, 2412 or 5800.
_SMALLEST_BARE_HZ = 8000


def _quantity(text: object, scales: dict[str, float], expected: str) -> tuple[float, str]:
    match = _QUANTITY.fullmatch(str(text))
    if not match or match[2].lower() not in scales or float(match[1]) > 1e15:
        point = " with a decimal point" if "," in str(text) else ""
        raise InputError(f"'{text}' is not {expected}{point}")
    return float(match[1]) * scales[match[2].lower()], match[2]


def parse_hz(text: str | float) -> float:
    """Read `868.1M`, `868.1MHz`, `868.1e6` or `868100000`. The one parser for every frequency and rate."""
    hz, unit = _quantity(text, _HERTZ, "a frequency; write it like 868.1M, 25k or 868100000")
    if not unit and 0 < hz < _SMALLEST_BARE_HZ:
        raise InputError(f"'{text}' has no unit; write {hz:.10g}M for megahertz or {hz:.10g}k for kilohertz, or add Hz")
    return round(hz, 3)


def parse_seconds(text: str | float) -> float:
    """Read `4ms`, `90s`, `5m`, `2h`, `7d` or `1h30m`. A bare number is seconds."""
    # Each part of a sum needs its unit, since 1h30 is not 30 seconds past the hour.
    parts = re.findall(r"[\d.]+ ?[a-z]+", str(text)) if _SUM.fullmatch(str(text)) else [text]
    return sum(_quantity(part, _SECONDS, "a duration; write it like 4ms, 90s, 5m or 1h30m")[0] for part in parts)


def parse_zone(name: str | None) -> tzinfo | None:
    """Read `Europe/Berlin`. No name gives None, which `datetime` takes for this machine's zone."""
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"unknown time zone '{name}'; write it like Europe/Berlin or UTC") from None


def format_mhz(hz: float) -> str:
    """Megahertz to the hertz, with no unit and no trailing zeros."""
    return f"{hz / 1e6:.6f}".rstrip("0").rstrip(".")


def format_hz(hz: float) -> str:
    return f"{format_mhz(hz)} MHz" if abs(hz) >= 1e6 else f"{hz / 1e3:.6g} kHz"


def format_range(low_hz: float, high_hz: float) -> str:
    return f"{format_mhz(low_hz)}-{format_mhz(high_hz)} MHz"


def format_seconds(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            count = seconds / size
            return f"{count:.3g} {unit}" if count < 100 else f"{count:,.0f} {unit}"
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.0f} ms"


def format_rate(rate_bps: float) -> str:
    return f"{rate_bps / 1e6:.3g} Mb/s" if rate_bps >= 999_500 else f"{rate_bps / 1e3:.3g} kb/s"


def format_time(unix_s: float | None) -> str | None:
    """ISO 8601 in UTC, or None where the source does not know the time."""
    if unix_s is None:
        return None
    return datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def spreadsheet_text(text: str) -> str:
    """With an apostrophe in front if a spreadsheet would run it as a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
