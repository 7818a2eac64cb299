"""The validated settings that options and a YAML file both fill."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from sdr_sense.documents import Document, Hertz, Seconds, read_yaml
from sdr_sense.policies import DEFAULT_POLICY
from sdr_sense.sensing import Goal

Several = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
LowerCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class Settings(Document):
    """Each key is the long name of an option of `run`."""

    source: Several = []
    band: Several = []
    plan: str | None = None
    exclude: Several = []
    current: str | None = None
    goal: Annotated[Goal, LowerCase] = "free"
    policy: str = DEFAULT_POLICY
    duration: Seconds | None = Field(default=None, gt=0)
    slots: int | None = Field(default=None, gt=0)
    seed: int | None = Field(default=None, ge=0)
    dwell: Seconds | None = Field(default=None, gt=0)
    pfa: float = 0.01
    link_snr: float = 10.0
    floor: float | None = None
    gain: str | None = None
    ppm: float = 0.0
    sample_rate: Hertz | None = Field(default=None, gt=0)
    bias_tee: bool = False
    amp: bool = False
    center: Hertz | None = None
    format: Annotated[str, LowerCase] | None = None
    span: Hertz | None = Field(default=None, gt=0)
    timezone: str | None = None
    output: Several = []
    overwrite: bool = False
    level_offset: float | None = None
    name: str | None = None
    history: Path | None = None
    retention: Seconds | None = Field(default=None, gt=0)

    @classmethod
    def gather(cls, options: dict[str, Any], config: Path | None = None) -> Self:
        """The options that were given, over what the file says."""
        given = cls.check({key: value for key, value in options.items() if key in cls.model_fields and value})
        saved = cls.check(read_yaml(config), config) if config else cls()
        return saved.model_copy(update={key: getattr(given, key) for key in given.model_fields_set})

    def radio_options(self) -> dict[str, Any]:
        """The keywords for `open_radio`."""
        same = {key: getattr(self, key) for key in ("gain", "ppm", "bias_tee", "amp", "format", "timezone", "seed")}
        return same | {"sample_rate_hz": self.sample_rate, "center_hz": self.center, "span_hz": self.span}
