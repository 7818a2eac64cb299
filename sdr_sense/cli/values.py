"""The types of the settings: how each kind of value is read from text, and its limits."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from sdr_sense import sensing
from sdr_sense.assignment import gear
from sdr_sense.documents import Hertz, Seconds
from sdr_sense.errors import InputError
from sdr_sense.files import user_path
from sdr_sense.units import parse_hz, parse_seconds


def _several(joint: str) -> BeforeValidator:
    """One value or a list. YAML reads `json: log.jsonl` and `gate: 433M:434M` as mappings: they are joined again."""

    def as_list(value: Any) -> Any:
        texts = []
        for item in value if isinstance(value, list | tuple) else [value]:
            is_pairs = isinstance(item, dict) and all(isinstance(text, str) for text in item.values())
            texts += [key + joint + text for key, text in item.items()] if is_pairs else [item]
        return texts

    return BeforeValidator(as_list)


def _in_unit(unit: str) -> BeforeValidator:
    return BeforeValidator(lambda value: re.sub(rf"(?i)(?<=\d) *({unit})$", "", str(value)))


def _probability(value: Any) -> Any:
    percent = re.fullmatch(r"(\d*\.?\d+) *%", str(value))
    return float(percent[1]) / 100 if percent else value


def _dwell_s(value: Any) -> float:
    if re.fullmatch(r"[1-9]\d*\.?\d*", str(value)):  # seconds would make each look a thousand times too long
        raise InputError(f"'{value}' has no unit; write {value}ms for milliseconds, or {value}s")
    return parse_seconds(value)


def _signed_hz(value: Any) -> float:
    text = str(value).strip()
    return -parse_hz(text[1:]) if text.startswith("-") else parse_hz(text.removeprefix("+"))


def _size_bytes(value: Any) -> float:
    size = re.fullmatch(r"(\d{1,12}\.?\d*|\.\d+) *([kmgt]?)(i?)(b?)", str(value).strip().lower())
    if not size:
        raise InputError(f"'{value}' is not a size; write it like 500MB or 2GB")
    number, prefix, binary, unit = size.groups()
    if not (prefix or unit) and float(number) < 1e4:
        raise InputError(f"'{value}' has no unit; write {value}MB or {value}GB")
    return float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " ")


_lower_case = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)

Several = Annotated[list[str], _several(":")]
Bands = Annotated[list[str], _several("=")]
Word = Annotated[str, _lower_case]
Goal = Annotated[sensing.Goal, _lower_case]
File = Annotated[Path, AfterValidator(user_path)]
Size = Annotated[float, BeforeValidator(_size_bytes), Field(gt=0)]

Count = Annotated[int, Field(gt=0)]
Seed = Annotated[int, Field(ge=0)]
Workers = Annotated[int, Field(ge=1, le=1024)]
Probability = Annotated[float, BeforeValidator(_probability)]
Decibels = Annotated[float, _in_unit("dB|dBFS/Hz")]
Ppm = Annotated[float, _in_unit("ppm")]

Frequency = Hertz
Width = Annotated[Hertz, Field(gt=0)]
Shift = Annotated[float, BeforeValidator(_signed_hz)]
Duration = Annotated[Seconds, Field(gt=0)]
Dwell = Annotated[float, BeforeValidator(_dwell_s), Field(gt=0)]

# Of `assign`.
Frequencies = Annotated[int, Field(gt=0, le=gear.MAX_FREQUENCIES)]
Spares = Annotated[int, Field(ge=0, le=gear.MAX_FREQUENCIES)]
Profile = Annotated[str, BeforeValidator(gear.profile_name)]
Distance = gear.Distance
Step = Annotated[Distance, Field(ge=1)]
ChannelWidth = Annotated[Distance, Field(gt=0)]
