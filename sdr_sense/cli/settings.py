"""The validated settings that options and a YAML file both fill."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field

from sdr_sense.documents import Document, Hertz, Seconds, read_yaml
from sdr_sense.errors import InputError
from sdr_sense.files import user_path
from sdr_sense.sensing import Goal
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


def _share(value: Any) -> Any:
    percent = re.fullmatch(r"(\d*\.?\d+) *%", str(value))
    return float(percent[1]) / 100 if percent else value


def _dwell_s(value: Any) -> float:
    if re.fullmatch(r"[1-9]\d*\.?\d*", str(value)):  # seconds would make each look a thousand times too long
        raise InputError(f"'{value}' has no unit; write {value}ms for milliseconds, or {value}s")
    return parse_seconds(value)


def _signed_hz(value: Any) -> float:
    text = str(value).strip()
    return -parse_hz(text[1:]) if text.startswith("-") else parse_hz(text.removeprefix("+"))


Several = Annotated[list[str], _several(":")]
Decibels = Annotated[float, _in_unit("dB|dBFS/Hz")]
LowerCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class Settings(Document):
    """Each key is the long name of an option of `run`."""

    source: Several = []
    band: Annotated[list[str], _several("=")] = []
    plan: Several = []
    width: Hertz | None = Field(default=None, gt=0)
    exclude: Several = []
    current: Annotated[Several, BeforeValidator(lambda value: [] if value is None else value)] = []
    goal: Annotated[Goal, LowerCase] = "free"
    policy: str | None = None
    duration: Seconds | None = Field(default=None, gt=0)
    slots: int | None = Field(default=None, gt=0)
    seed: int | None = Field(default=None, ge=0)
    dwell: Annotated[float, BeforeValidator(_dwell_s)] | None = Field(default=None, gt=0)
    pfa: Annotated[float, BeforeValidator(_share)] = 0.01
    link_snr: Decibels = 10.0
    floor: Decibels | None = None
    squelch: Decibels | None = None
    gain: str | None = None
    ppm: Annotated[float, _in_unit("ppm")] = 0.0
    sample_rate: Hertz | None = Field(default=None, gt=0)
    bias_tee: bool = False
    amp: bool = False
    antenna: str | None = None
    direct_sampling: bool = False
    shift: Annotated[float, BeforeValidator(_signed_hz)] = 0.0
    center: Hertz | None = None
    format: Annotated[str, LowerCase] | None = None
    span: Hertz | None = Field(default=None, gt=0)
    timezone: str | None = None
    output: Several = []
    overwrite: bool = False
    level_offset: Decibels | None = None
    name: str | None = None
    history: Annotated[Path, AfterValidator(user_path)] | None = None
    retention: Seconds | None = Field(default=None, gt=0)

    @classmethod
    def gather(cls, options: dict[str, Any], config: Path | None = None) -> Self:
        """The options that were given, over what the file says."""
        for key, value in options.items():
            repeated = value if key in ("plan", "current") and isinstance(value, list | tuple) else [value]
            if "" in repeated:  # most likely a script's unset variable
                raise InputError(f"--{key.replace('_', '-')} is empty; give it a value, or leave it out")
        typed = {key: value for key, value in options.items() if key in cls.model_fields and value}
        given = cls.check(typed, as_options=True)
        saved = cls.check(read_yaml(config), config) if config else cls()
        settings = saved.model_copy(update={key: getattr(given, key) for key in given.model_fields_set})
        if settings.retention and not settings.history:
            raise InputError("--retention limits a history; add --history FILE, or leave it out")
        return settings

    def radio_options(self) -> dict[str, Any]:
        """The keywords for `open_radio`."""
        names = ("gain", "ppm", "bias_tee", "amp", "antenna", "direct_sampling", "format", "timezone", "seed")
        in_hz = {f"{name}_hz": getattr(self, name) for name in ("sample_rate", "center", "span", "shift")}
        return {name: getattr(self, name) for name in names} | in_hz
