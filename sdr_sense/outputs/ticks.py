"""Where the labels of a chart's axes go, and what they say."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sdr_sense.outputs.spectra import Columns
from sdr_sense.units import format_mhz

_MOST = 8  # on one axis; a phone shows every other one
_DAY_S = 86400
_CLOCK_STEPS_S = [*(unit * n for unit in (1, 60) for n in (1, 2, 5, 10, 15, 30)), *(3600 * n for n in (1, 2, 3, 6, 12))]


class Tick(NamedTuple):
    at: float  # from 0 at the left or top to 1
    label: str


def round_step(least: float) -> float:
    decade = 10.0 ** math.floor(math.log10(least))
    return next(decade * m for m in (1, 2, 5, 10) if decade * m >= least * (1 - 1e-9))


def _multiples(low: float, high: float, step: float) -> list[float]:
    return [k * step for k in range(math.ceil(low / step - 1e-6), math.floor(high / step + 1e-6) + 1)]


def value_ticks(low: float, high: float, unit: str = "") -> list[Tick]:
    """For an upright axis, with `high` at the top."""
    values = _multiples(low, high, round_step((high - low) / 5))
    return [Tick((high - value) / (high - low), f"{value:g}{unit}") for value in values]


def name_ticks(names: Sequence[str], most: int = _MOST) -> list[Tick]:
    """For equal cells, each labelled at its middle."""
    every = math.ceil(len(names) / most)
    return [Tick((cell + 0.5) / len(names), names[cell]) for cell in range(every // 2, len(names), every)]


def frequency_ticks(columns: Columns) -> list[Tick]:
    """In megahertz: round numbers along a wide stretch, and the middle of a narrow one."""
    low_hz, high_hz = columns
    count, ticks = len(low_hz), list[Tick]()
    breaks = np.flatnonzero((low_hz[1:] != high_hz[:-1]) | (high_hz[:-1] == low_hz[:-1])) + 1
    for first, end in pairwise([0, *breaks.tolist(), count]):
        low, high, room = low_hz[first], high_hz[end - 1], (end - first) / count * _MOST
        if high == low:
            continue
        for hz in _multiples(low, high, round_step((high - low) / room)) if room > 2.5 else [(low + high) / 2]:
            at = (first + (end - first) * (hz - low) / (high - low)) / count
            if not ticks or at - ticks[-1].at > 0.8 / _MOST:
                ticks.append(Tick(at, format_mhz(hz)))
    return ticks


def time_ticks(start_s: float, end_s: float, epoch_s: float | None, zone: tzinfo | None) -> list[Tick]:
    """Round times of day or, where there is no clock or it would be too coarse, the time from the start."""
    span_s = end_s - start_s
    if epoch_s is None or span_s < 5:
        unit, size_s = ("h", 3600) if span_s > 14400 else ("min", 60) if span_s > 240 else ("s", 1)
        values = _multiples(start_s / size_s, end_s / size_s, round_step(span_s / size_s / _MOST))
        return [Tick((value * size_s - start_s) / span_s, f"{value:g} {unit}") for value in values]
    days = math.ceil(span_s / _MOST / _DAY_S)
    step_s = next((step_s for step_s in _CLOCK_STEPS_S if step_s >= span_s / _MOST), days * _DAY_S)
    start = datetime.fromtimestamp(epoch_s + start_s, zone)
    midnight = start.replace(hour=0, minute=0, second=0, microsecond=0)
    since_s, ticks = (start - midnight).total_seconds(), []
    # Stepping on the wall clock keeps the labels round across a change to summer time.
    for wall_s in _multiples(since_s, since_s + span_s + min(step_s, 3600), step_s):
        moment = midnight + timedelta(seconds=wall_s)
        form = "%H:%M:%S" if step_s < 60 else "%H:%M" if wall_s % _DAY_S else "%d %b"
        ticks.append(Tick((moment.timestamp() - epoch_s - start_s) / span_s, moment.strftime(form)))
    return [tick for tick in ticks if 0 <= tick.at <= 1]
