"""Numbers, frequencies, durations and times as people write and read them. No formatter here writes an exponent."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from decimal import Decimal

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
        bare = format_number(hz)
        raise InputError(f"'{text}' has no unit; write {bare}M for megahertz or {bare}k for kilohertz, or add Hz")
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


def format_number(value: float, digits: int = 10) -> str:
    """To this many significant digits, with no trailing zeros: 0.00001, 49.6 or 1730."""
    rounded = f"{value + 0.0:.{digits}g}"  # adding 0.0 turns -0.0 into 0.0
    return f"{Decimal(rounded):f}" if math.isfinite(value) else rounded


def format_count(count: int, noun: str) -> str:
    """`1 band` or `1,200 bands`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _with_prefix(value: float, units: Sequence[str], digits: int = 3) -> str:
    """In the largest of `units` that leaves at least 1. Each is 1000 times the one before."""
    value = float(format_number(value, digits))  # rounded first, so that 999.7 kHz becomes 1 MHz
    power = sum(abs(value) >= 1000**power for power in range(1, len(units)))
    return f"{format_number(value / 1000**power, digits)} {units[power]}"


def format_mhz(hz: float) -> str:
    """Megahertz to the hertz, with no unit and no trailing zeros."""
    return f"{hz / 1e6:.6f}".rstrip("0").rstrip(".")


def format_mhz_column(frequencies_hz: Sequence[float], least_decimals: int = 3) -> list[str]:
    """Megahertz, all with as many decimals as any of them needs, so that the points line up."""
    decimals = max([least_decimals, *(len(format_mhz(hz).partition(".")[2]) for hz in frequencies_hz)])
    return [f"{hz / 1e6:.{decimals}f}" for hz in frequencies_hz]


def format_hz(hz: float) -> str:
    """A frequency that is known exactly: `868.1 MHz` or `12.5 kHz`."""
    return f"{format_mhz(hz)} MHz" if abs(hz) >= 1e6 else f"{format_number(hz / 1e3, 6)} kHz"


def format_sample_rate(rate_hz: float) -> str:
    """`2.4 MS/s` or `250 kS/s`."""
    return format_hz(rate_hz).replace("Hz", "S/s")


def format_width(hz: float) -> str:
    """A width that was measured, to three digits."""
    return _with_prefix(hz, ("Hz", "kHz", "MHz", "GHz"))


def format_range(low_hz: float, high_hz: float) -> str:
    return f"{format_mhz(low_hz)}-{format_mhz(high_hz)} MHz"


def format_seconds(seconds: float, digits: int = 3) -> str:
    """`4.1 ms` or `12.3 s`, to this many digits. From a minute on, two whole units: `5 min 52 s` or `3 days 4 h`."""
    rounded_s = float(format_number(seconds, digits))
    if rounded_s == 0 or not math.isfinite(seconds):
        return f"{format_number(seconds)} s"
    if rounded_s < 1:
        return f"{format_number(1e3 * rounded_s, digits)} ms"
    if rounded_s < 60:
        return f"{format_number(rounded_s, digits)} s"
    if round(seconds) < 3600:
        (large, small), units = divmod(round(seconds), 60), ("min", "s")
    elif round(seconds / 60) < 48 * 60:
        (large, small), units = divmod(round(seconds / 60), 60), ("h", "min")
    else:
        (large, small), units = divmod(round(seconds / 3600), 24), ("days", "h")
    return f"{large:,} {units[0]}" + (f" {small} {units[1]}" if small else "")


def format_rate(rate_bps: float) -> str:
    return _with_prefix(rate_bps, ("b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s"))


def format_bytes(size: float) -> str:
    return _with_prefix(size, ("bytes", "kB", "MB", "GB", "TB"))


def format_db(level_db: float) -> str:
    """A setting in decibels, as it was given."""
    return f"{format_number(level_db, 6)} dB"


def format_relative_db(ratio_db: float) -> str:
    """A measured level against another, such as the noise: `+15 dB`, and never `-0 dB`."""
    return f"{ratio_db:+z.0f} dB"


def format_time(unix_s: float | None) -> str | None:
    """ISO 8601 in UTC, or None where the source does not know the time."""
    if unix_s is None:
        return None
    return datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def spreadsheet_text(text: str) -> str:
    """With an apostrophe in front if a spreadsheet would run it as a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
