"""Sources of captures: receivers, recordings and the simulator."""

import os
from importlib import import_module
from typing import Any

from sdr_sense.radios.base import CaptureFailed, IQRadio, Radio, RadioOptions

__all__ = ["CaptureFailed", "IQRadio", "Radio", "RadioOptions", "open_radio"]

# What a source starts with, and the module whose `open_source(source, options)` opens it.
_KINDS = {
    "": "live",
    "rtlsdr": "live",
    "hackrf": "live",
    "soapy": "live",
    "pyrtlsdr": "live",
    "rtl_tcp": "live",
    "sim": "simulator",
}


def open_radio(source: str | os.PathLike[str] = "", **options: Any) -> Radio:
    """Open `rtlsdr[:SERIAL]`, `sim[:SCENE]`, a file, and so on. The keywords are those of `RadioOptions`."""
    kind = source.partition(":")[0].lower() if isinstance(source, str) else "a path"
    module = import_module(f"{__name__}.{_KINDS.get(kind, 'recordings')}")
    return module.open_source(os.fspath(source), RadioOptions(**options))
