"""A policy's parameters: from text or keywords to checked values."""

import inspect
import logging
import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, get_args, get_origin

from sdr_sense.errors import InputError, unknown_name

log = logging.getLogger(__name__)

_GAPS = ("max_gap", "window")
_GAP_PER_TUNING = 20  # a default gap grows to this, which leaves about nine slots in ten for the best band
_SHORT_GAP_PER_TUNING = 5

# By name: the least value, the greatest, and the range in words.
_TINY = 1e-9
_SHARE = (0, 1, "from 0 to 1")
_POSITIVE = (_TINY, 1e6, "above 0, up to a million")
_SLOTS = (2, 10**12, "of slots, at least 2")
_RANGES = {
    "gamma": (_TINY, 1, "above 0, up to 1"),
    "alpha": _SHARE,
    "epsilon": _SHARE,
    "jitter": _SHARE,
    "share": (0, 0.9, "from 0 to 0.9"),
    "max_variance": _SHARE,
    "weight": (0, 0.5, "from 0 to 0.5 (more would prefer a band that is always busy)"),
    "rho": (_TINY, 1e6, "above 0, up to a million (the larger, the less the variance counts)"),
    "xi": _POSITIVE,
    "zeta": _POSITIVE,
    "horizon": _SLOTS,
    "max_gap": _SLOTS,
    "window": _SLOTS,
}


def parse_parameters(text: str) -> dict[str, str]:
    """`gamma=0.98,max_gap=1700` as a mapping."""
    parameters: dict[str, str] = {}
    for item in filter(str.strip, text.split(",")):
        key, _, value = (part.strip() for part in item.partition("="))
        if not key or not value:
            raise InputError(f"'{item}' is not KEY=VALUE; write a policy like nrbe:gamma=0.98,max_gap=1700")
        if key in parameters:
            raise InputError(f"the parameter {key} is given twice; keep one")
        parameters[key] = value
    return parameters


def check_parameters(name: str, policy: Callable, given: Mapping[str, Any], tunings: int) -> dict[str, Any]:
    """The keywords for one of our own policies, with its gap fitted to the number of tunings."""
    signature = inspect.signature(policy, eval_str=True)
    known = {key: p for key, p in signature.parameters.items() if p.kind is p.KEYWORD_ONLY}
    checked = {}
    for written, value in given.items():
        key = written.lower().replace("-", "_")
        if key not in known:
            raise (
                unknown_name(f"{name} parameter", written, known) if known else InputError(f"{name} has no parameters")
            )
        if value is not None:
            checked[key] = _convert(f"{name}: {key}", value, known[key])
    for key in _GAPS:
        if key in checked:
            _check_gap(f"{name}: {key}", checked[key], tunings)
        elif key in known and known[key].default:
            checked[key] = max(known[key].default, _GAP_PER_TUNING * tunings)
    return checked


def _convert(label: str, value: Any, parameter: inspect.Parameter) -> Any:
    kinds = get_args(parameter.annotation) or (parameter.annotation,)
    if get_origin(parameter.annotation) is Literal:
        if str(value).lower() not in kinds:
            raise InputError(f"{label} must be {' or '.join(kinds)}, not {value!r}")
        return str(value).lower()
    if Callable in kinds:
        if not callable(value):
            raise InputError(f"{label} must be a function, so it can only be given from Python")
        return value
    low, high, in_words = _RANGES.get(parameter.name, (-math.inf, math.inf, ""))
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    whole = int in kinds
    if not low <= number <= high or (whole and not number.is_integer()):
        raise InputError(f"{label} must be a {'whole ' * whole}number {in_words}, not {value}")
    return int(number) if whole else number


def _check_gap(label: str, gap: int, tunings: int) -> None:
    advice = f"use about {_GAP_PER_TUNING * tunings}, or leave it out"
    if gap <= tunings:
        raise InputError(f"{label}={gap} is too short, since seeing every band takes {tunings} slots; {advice}")
    if gap < _SHORT_GAP_PER_TUNING * tunings:
        log.warning("%s=%d makes the policy little better than a sweep of %d tunings; %s.", label, gap, tunings, advice)
