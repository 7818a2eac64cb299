"""SigMF metadata: the fields that replay reads, and the text that `record` and the annotations write.

The sigmf library takes longer to import than a short replay takes to run, and maps whole files into memory, so it only
serves the tests, as the judge of what is written here.
"""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from sdr_sense.bands import MAX_BANDS, Band
from sdr_sense.errors import InputError
from sdr_sense.radios.recordings.facts import FORMATS, MAX_HZ, YEARS
from sdr_sense.units import format_bytes, format_time

META, DATA = ".sigmf-meta", ".sigmf-data"
MAX_META_BYTES = 128_000_000
MAX_CAPTURES = 200_000  # over five hours of `record` going round its tunings
RECORDER = "sdr-sense"


def _time(text: object) -> datetime | None:
    """A time that cannot be read costs only the time stamps, so it is no reason to refuse the samples."""
    try:
        time = datetime.fromisoformat(str(text).strip().upper())
    except ValueError:
        return None
    return time.replace(tzinfo=time.tzinfo or UTC) if time.year in YEARS else None


def _bands(items: list[Any]) -> list[Band]:
    """Read apart from the rest, since their keys have no `core:` in front."""
    return TypeAdapter(list[Band]).validate_python(items)


Count = Annotated[int, Field(ge=0, lt=1 << 63)]
Hertz = Annotated[float, Field(ge=-MAX_HZ, le=MAX_HZ)]


class _Core(BaseModel):
    model_config = ConfigDict(alias_generator=lambda name: f"core:{name}", defer_build=True)


class Global(_Core):
    datatype: Annotated[str, AfterValidator(str.lower)] | None = None
    sample_rate: Hertz | None = None
    num_channels: Count = 1
    offset: Count = 0
    dataset: str | None = Field(default=None, max_length=255)
    trailing_bytes: Count = 0
    metadata_only: bool = False
    recorder: Any = None
    bits: int | None = Field(default=None, alias="sdrangel:rx_bits", ge=2, le=64)
    bands: Annotated[list[Any], AfterValidator(_bands)] = Field(
        default=[], alias="sdr_sense:bands", max_length=MAX_BANDS
    )


class CaptureSegment(_Core):
    sample_start: Count = 0
    frequency: Hertz | None = None
    time: Annotated[datetime | None, BeforeValidator(_time)] = Field(default=None, alias="core:datetime")
    global_index: Count | None = None
    header_bytes: Count = 0

    @property
    def lost_samples(self) -> int:
        """How many of the receiver's samples before this segment are not in the file."""
        return 0 if self.global_index is None else self.global_index - self.sample_start


class Meta(BaseModel):
    model_config = ConfigDict(defer_build=True)

    overall: Global = Field(alias="global")
    captures: list[CaptureSegment] = []


def sigmf_stem(name: str) -> str:
    stem = re.sub(r"\.sigmf(-meta|-data)?$", "", name, flags=re.IGNORECASE)
    if stem.rpartition("/")[2] in ("", ".", "..", "-"):
        raise InputError(f"'{name}' is not a name for a file; give one, such as capture")
    return stem


def parse_meta(name: str, text: bytes) -> Meta:
    if len(text) > MAX_META_BYTES:
        raise InputError(f"{name} is over the limit of {format_bytes(MAX_META_BYTES)}; split the recording")
    # Counted before parsing, which takes a kilobyte for each.
    if captures := re.search(rb'"captures"\s*:\s*\[', text):
        end = text.find(b'"annotations"', captures.end())
        if text.count(b"{", captures.end(), end if end > 0 else None) > MAX_CAPTURES:
            raise InputError(f"{name} has over {MAX_CAPTURES:,} captures; split the recording")
    try:
        return Meta.model_validate_json(text.decode("utf-8-sig", "replace"))
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join(filter(None, (" ".join(map(str, first["loc"])), first["msg"])))
        raise InputError(f"{name} is not valid SigMF metadata ({problem}); correct it, or fetch it again") from None


def from_datatype(name: str, datatype: str) -> str:
    """SigMF's `ci16_le` is `cs16` here."""
    if re.match(r"r[fiu]\d", datatype):
        raise InputError(f"{name} holds real samples ({datatype:.20}), not IQ; give a complex recording")
    sample_type = re.sub(r"_le$|(?<=8)_be$", "", datatype).replace("ci", "cs")
    if sample_type not in FORMATS:
        raise InputError(f"{name} has the unknown core:datatype '{datatype:.20}'; give the sample type with --format")
    return sample_type


def global_fields(sample_type: str, sample_rate_hz: float) -> dict[str, Any]:
    datatype = sample_type.replace("cs", "ci").replace("24", "32")
    return {
        "core:datatype": datatype if datatype.endswith(("8", "_be")) else f"{datatype}_le",
        "core:sample_rate": float(sample_rate_hz),
        "core:version": "1.2.0",
        "core:recorder": RECORDER,
    }


def band_fields(bands: Sequence[Band]) -> dict[str, Any]:
    """The bands that a recording was made for, which its replay senses unless told otherwise."""
    extension = {"name": "sdr_sense", "version": "1.0.0", "optional": True}
    return {"core:extensions": [extension], "sdr_sense:bands": bands} if bands else {}


def capture_fields(first_sample: int, center_hz: float, unix_s: float | None) -> dict[str, Any]:
    time = {} if unix_s is None else {"core:datetime": format_time(unix_s)}
    return {"core:sample_start": first_sample, "core:frequency": float(center_hz), **time}


def open_ended(fields: dict[str, Any], last: str) -> bytes:
    """Metadata as text, up to the opening of the list `last`, whose items can then be written as they come."""
    return orjson.dumps(fields | {last: []}, option=orjson.OPT_INDENT_2).removesuffix(b"]\n}")


def list_item(fields: dict[str, Any], first: bool) -> bytes:
    return (b"\n    " if first else b",\n    ") + orjson.dumps(fields)


ENDING = b"\n  ]\n}\n"  # closes what `open_ended` began
