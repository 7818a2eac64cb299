"""Sources of captures: receivers, recordings and the simulator."""

import os
from importlib import import_module
from typing import Any

from sdr_sense.radios.base import CaptureFailed, IQRadio, Radio, RadioOptions
from sdr_sense.radios.kinds import KINDS

__all__ = ["CaptureFailed", "IQRadio", "Radio", "RadioOptions", "open_radio"]


def open_radio(source: str | os.PathLike[str] = "", **options: Any) -> Radio:
    """Open `rtlsdr[:SERIAL]`, `sim[:SCENE]`, a file, and so on. The keywords are those of `RadioOptions`."""
    kind = source.partition(":")[0].lower() if isinstance(source, str) else "a path"
    module = import_module(f"{__name__}.{KINDS.get(kind, 'recordings')}")
    return module.open_source(os.fspath(source), RadioOptions(**options))
