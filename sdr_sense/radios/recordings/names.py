"""What recorders put in a file's name."""

import re
from datetime import UTC, datetime, tzinfo

from sdr_sense.radios.recordings.facts import Claim

# URH counts the bits of the pair (.complex16s is 8-bit); PortaPack those of one value (.C16 is 16-bit).
_EXTENSIONS = {
    "cu8": ("cu8", "u8", "complex16u", "data"),
    "cs8": ("cs8", "s8", "complex16s", "c8"),
    "cu16": ("cu16", "complex32u"),
    "cs16": ("cs16", "s16", "complex32s", "c16"),
    "cs32": ("cs32",),
    "cf32": ("cf32", "f32", "fc32", "cfile", "complex"),
    "cf64": ("cf64",),
}
_SCALES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}

# Names are matched in lower case.
_GQRX = re.compile(r"gqrx_\d{8}_\d{6}_(\d+)()_(\d+)()")
_URH = re.compile(r"(?:^|-)(\d+(?:_\d+)?)([kmg]?)hz-(\d+(?:_\d+)?)([kmg]?)sps")
_KIWI = re.compile(r"^\d{8}t\d{6}z_(\d+)_")
_QUANTITY = re.compile(r"(?<![a-z\d.,])(\d+(?:[.,]\d+)?)([kmg]?)(hz|sps|)(?![a-z\d])")
_SPLIT_NUMBER = re.compile(r"(?<![a-z\d.,])(?<!\d[-_])[1-9]\d{0,3}_$")  # is 433_92MHz 433.92, or take 433 at 92?

# A pattern, how to read what it finds, and whether that is UTC.
_TIMES = (
    (r"(\d{8})[_t](\d{6})z", "%Y%m%d %H%M%S", True),  # SDR#, HDSDR, SDRuno, hackrf_transfer, KiwiSDR
    (r"gqrx_(\d{8})_(\d{6})", "%Y%m%d %H%M%S", True),
    (r"(\d{4}-\d\d-\d\d)_(\d\d-\d\d-\d\d-\d{3})_\d+sps", "%Y-%m-%d %H-%M-%S-%f", True),  # SatDump
    (r"(\d{4}-\d\d-\d\d)_(\d\d-\d\d-\d\d)_\d+sps", "%Y-%m-%d %H-%M-%S", True),
    (r"hz_(\d\d-\d\d-\d\d)_(\d\d-\d\d-\d{4})", "%H-%M-%S %d-%m-%Y", False),  # SDR++
    (r"(?<!\d)(\d{8})_(\d{6})[-_]\d[\d_]*[kmg]?hz", "%Y%m%d %H%M%S", False),  # URH, SDRuno
)


def read_name(name: str, zone: tzinfo | None) -> Claim:
    """`zone` is that of a local time in the name; None is the machine's."""
    name = name.lower()
    extension = name.rpartition(".")[2] if "." in name else ""
    sample_type = next((kind for kind, extensions in _EXTENSIONS.items() if extension in extensions), None)
    if name.endswith("_fc.raw"):
        sample_type = "cf32"
    return Claim("its name", sample_type, *_center_and_rate(name), _start(name, zone))


def _center_and_rate(name: str) -> tuple[float | None, float | None]:
    if match := _GQRX.search(name) or _URH.search(name):
        return _hz(match[1], match[2]), _hz(match[3], match[4])
    if match := _KIWI.search(name):
        return float(match[1]), None
    centers: set[float | None] = set()
    rates: set[float | None] = set()
    for match in _QUANTITY.finditer(name):
        number, prefix, unit = match.groups()
        if unit or prefix in ("k", "m"):
            ambiguous = prefix in ("m", "g") and number.isdigit() and _SPLIT_NUMBER.search(name[: match.start()])
            # As in rtl_433, a bare M is a frequency and a bare k a rate.
            found = rates if (unit or prefix) in ("sps", "k") else centers
            found.add(None if ambiguous else _hz(number, prefix))
    # Of two different values, either could be the one, so the user is asked.
    return centers.pop() if len(centers) == 1 else None, rates.pop() if len(rates) == 1 else None


def _hz(number: str, prefix: str) -> float:
    return round(float(re.sub("[_,]", ".", number)) * _SCALES[prefix], 3)


def _start(name: str, zone: tzinfo | None) -> datetime | None:
    for pattern, layout, is_utc in _TIMES:
        if match := re.search(pattern, name):
            try:
                return datetime.strptime(" ".join(match.groups()), layout).replace(tzinfo=UTC if is_utc else zone)
            except ValueError:
                return None
    return None
