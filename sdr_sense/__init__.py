"""Finds the freest radio band, right now, with one cheap SDR dongle."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sdr_sense.assignment.gear import Group as Group
    from sdr_sense.assignment.needs import Assignment as Assignment
    from sdr_sense.bands import Band as Band
    from sdr_sense.capture import Capture as Capture
    from sdr_sense.errors import InputError as InputError
    from sdr_sense.errors import RadioError as RadioError
    from sdr_sense.errors import SenseError as SenseError
    from sdr_sense.policies import Policy as Policy
    from sdr_sense.policies import make_policy as make_policy
    from sdr_sense.radios import IQRadio as IQRadio
    from sdr_sense.radios import Radio as Radio
    from sdr_sense.radios import open_radio as open_radio
    from sdr_sense.sensing import Observation as Observation
    from sdr_sense.sensing import Sensor as Sensor
    from sdr_sense.sensing import Status as Status
    from sdr_sense.sensing.assign import assign as assign
    from sdr_sense.sensing.scan import Scanner as Scanner
    from sdr_sense.sensing.scan import Signal as Signal
    from sdr_sense.sensing.scan import scan as scan

# Loaded on first use, so that `sdr-sense --help` does not wait for numpy.
_HOMES = {
    "Band": "bands",
    "Capture": "capture",
    "InputError": "errors",
    "RadioError": "errors",
    "SenseError": "errors",
    "Policy": "policies",
    "make_policy": "policies",
    "IQRadio": "radios",
    "Radio": "radios",
    "open_radio": "radios",
    "Observation": "sensing",
    "Sensor": "sensing",
    "Status": "sensing",
    "scan": "sensing.scan",
    "Scanner": "sensing.scan",
    "Signal": "sensing.scan",
    "assign": "sensing.assign",
    "Assignment": "assignment.needs",
    "Group": "assignment.gear",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
