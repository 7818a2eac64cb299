"""Sources of captures: receivers, recordings and the simulator."""

import os
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from sdr_sense.errors import InputError
from sdr_sense.radios.base import CaptureFailed, IQRadio, Radio, RadioOptions
from sdr_sense.radios.kinds import KINDS
from sdr_sense.radios.shift import Shifted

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
    if family != "recordings":
        return radio
    with ExitStack() as on_failure:
        on_failure.callback(radio.close)
        if "sample_rate_hz" not in radio.settings:
            _refuse_samples(given, radio.name)
        radio = Shifted(radio, given.shift_hz) if given.shift_hz else radio
        on_failure.pop_all()
    return radio


def _refuse_samples(options: RadioOptions, log: str) -> None:
    for flag, value in {
        "--center": options.center_hz,
        "--format": options.format,
        "-s": options.sample_rate_hz,
    }.items():
        if value is not None:
            raise InputError(
                f"{flag} describes samples, and {log} holds none; leave it out, or move a log with --shift"
            )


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
