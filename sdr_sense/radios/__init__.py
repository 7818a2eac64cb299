"""Sources of captures: receivers, recordings and the simulator."""

import os
from importlib import import_module
from typing import Any

from sdr_sense.errors import InputError
from sdr_sense.radios.base import CaptureFailed, IQRadio, Radio, RadioOptions
from sdr_sense.radios.kinds import KINDS
from sdr_sense.radios.shift import shifted

__all__ = ["CaptureFailed", "IQRadio", "Radio", "RadioOptions", "open_radio"]

_MOST_SHIFT_HZ = 300e9


def open_radio(source: str | os.PathLike[str] = "", **options: Any) -> Radio:
    """Open `rtlsdr[:SERIAL]`, `sim[:SCENE]`, a file, and so on. The keywords are those of `RadioOptions`."""
    kind = source.partition(":")[0].lower() if isinstance(source, str) else "a path"
    family, given = KINDS.get(kind, "recordings"), RadioOptions(**options)
    if not abs(given.shift_hz) <= _MOST_SHIFT_HZ:
        raise InputError("--shift is beyond any converter; give the antenna's frequency less the radio's, like -125M")
    if family != "live":
        _refuse_hardware(given, "the simulator" if family == "simulator" else "a recording")
    radio = import_module(f"{__name__}.{family}").open_source(os.fspath(source), given)
    return shifted(radio, given.shift_hz) if family == "recordings" and given.shift_hz else radio


def _refuse_hardware(options: RadioOptions, source: str) -> None:
    given = {
        "-g": options.gain is not None,
        "--bias-tee": options.bias_tee,
        "--amp": options.amp,
        "--antenna": options.antenna is not None,
        "--direct-sampling": options.direct_sampling,
    }
    for flag in filter(given.get, given):
        raise InputError(f"{flag} sets a real radio, and does not apply to {source}; leave it out")
