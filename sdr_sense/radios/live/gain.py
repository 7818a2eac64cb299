"""Gain: what the user asks for, what a device offers, and the pick that is made when nothing is asked."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from sdr_sense.capture import USABLE_SHARE
from sdr_sense.dsp import sample_scale, spectrogram
from sdr_sense.errors import InputError, unknown_name
from sdr_sense.units import format_number

Stages = dict[str, float]  # dB by stage
OVERALL = ""  # the stage that stands for a driver's own split of one figure

# Noise in converter steps, rms on one axis. Quantisation itself is 0.29: it adds 0.1 dB to the first, and 0.7 dB to
# the second. Below that, weak signals drown.
AMPLE_NOISE, LEAST_NOISE = 2.0, 0.7
_NEAR_CLIPPING = 0.7  # of full scale
_CHOICES = 7
_PART = re.compile(r"\s*(?:(\w+)\s*=)?\s*([+-]?(?:\d+\.?\d*|\.\d+))\s*(?:db)?\s*", re.IGNORECASE)


def parse_gain(gain: str | float | None) -> Stages | None:
    """Read `29.7` or `LNA=16,VGA=20`. None, and `auto`, leave the gain to be picked."""
    if gain is None or str(gain).strip().lower() == "auto":
        return None
    parts = [_PART.fullmatch(part) for part in str(gain).split(",")]
    stages = {(part[1] or OVERALL).upper(): float(part[2]) for part in parts if part}
    if len(stages) < len(parts) or (OVERALL in stages and len(stages) > 1):
        raise InputError(f"'{gain}' is not a gain; write decibels like 29.7, or each stage once like LNA=16,VGA=20")
    return stages


def gain_setting(stages: Stages) -> str | float:
    """As reports show it, and as `-g` takes it."""
    if len(stages) == 1 and {OVERALL, "TUNER"} & stages.keys():
        return next(iter(stages.values()))
    return ",".join(f"{name}={db:g}" for name, db in stages.items() if db or name != "AMP")


@dataclass(frozen=True)
class Gains:
    """The gains that a device has."""

    totals: Mapping[float, Stages]  # each overall figure in dB, rising, with the stages that make it
    steps: Mapping[str, Sequence[float]]  # each named stage's values
    usual_db: float  # where the pick starts

    @classmethod
    def of_one_stage(cls, name: str, steps_db: Sequence[float], named: Mapping[str, Sequence[float]]) -> Self:
        return cls({db: {name: db} for db in steps_db}, named, (steps_db[0] + steps_db[-1]) / 2)

    @property
    def usual(self) -> Stages:
        return self.totals[_nearest(self._choices_db(), self.usual_db)]

    @property
    def choices(self) -> list[Stages]:
        """The few that the pick chooses among, rising. Few, so that each can have a stored calibration."""
        return [self.totals[db] for db in self._choices_db()]

    def _choices_db(self) -> list[float]:
        evenly_db = np.linspace(min(self.totals), min(max(self.totals), 2 * self.usual_db - min(self.totals)), _CHOICES)
        return sorted({_nearest(self.totals, db) for db in evenly_db})

    def total_db(self, stages: Stages) -> float:
        """The overall figure of these stages, or of those that are most like them."""

        def distance_db(total_db: float) -> tuple[float, float]:
            differences_db = [db - stages.get(name, db) for name, db in self.totals[total_db].items()]
            return abs(sum(differences_db)), sum(map(abs, differences_db))

        return min(self.totals, key=distance_db)

    def resolve(self, asked: Stages, radio: str) -> Stages:
        """The nearest gain that the device has."""
        if OVERALL in asked:
            return self.totals[_step(list(self.totals), asked[OVERALL], "gain", radio)]
        stages = {name: db for name, db in self.usual.items() if name != OVERALL}
        names = {name.upper(): name for name in self.steps}
        for name, db in asked.items():
            if name not in names:
                raise unknown_name(f"gain stage of {radio}", name, self.steps)
            stages[names[name]] = _step(self.steps[names[name]], db, f"{name} gain", radio)
        return stages


def _nearest(values: Iterable[float], wanted: float) -> float:
    return min(values, key=lambda value: abs(value - wanted))


def _step(steps_db: Sequence[float], db: float, what: str, radio: str) -> float:
    low, high = steps_db[0], steps_db[-1]
    if not math.floor(low) <= db <= math.ceil(high):
        tenths = f", not tenths: did you mean {format_number(db / 10)}?" if db >= 100 and db / 10 <= high else ""
        span = f"{format_number(low, 6)} to {format_number(high, 6)}"
        raise InputError(f"{radio} has no {what} of {format_number(db)}; give {span}, in dB{tenths}")
    return _nearest(steps_db, db)


class AdcLevel(NamedTuple):
    """How a capture fills the converter."""

    noise: float  # in converter steps, rms on one axis, from the quieter part of the spectrum
    peak: float  # of full scale

    @classmethod
    def of(cls, samples: np.ndarray, step: float, fft_size: int = 128) -> Self:
        zero, full_scale = sample_scale(samples.dtype)
        power = spectrogram(samples[np.newaxis], fft_size)[0].mean(axis=0)
        edge = round(fft_size * (1 - USABLE_SHARE) / 2)
        noise = math.sqrt(np.quantile(power[edge:-edge], 0.25) * fft_size / 2) * full_scale / step
        return cls(noise, max(float(samples.max()) - zero, zero - float(samples.min())) / full_scale)

    def noise_after(self, by_db: float) -> float:
        """The noise that this much more gain should give."""
        return self.noise * 10 ** (by_db / 20)

    @property
    def clips(self) -> bool:
        return self.peak > 0.99


def pick_gain(level_at: Callable[[int], AdcLevel], usual: int, count: int) -> int:
    """The lowest of `count` rising gains with ample noise, which leaves most room for signals that come on later.

    A signal near clipping takes it lower still, but never so low that quantisation hides weak signals.
    """

    def enough(choice: int) -> bool:
        crowded = choice + 1 < count and level_at(choice).noise < AMPLE_NOISE and near_clipping(choice + 1)
        return level_at(choice).noise >= (LEAST_NOISE if crowded else AMPLE_NOISE)

    def near_clipping(choice: int) -> bool:
        return level_at(choice).peak > _NEAR_CLIPPING

    choice = usual
    while choice + 1 < count and not enough(choice):
        choice += 1
    while choice > 0 and enough(choice - 1):
        choice -= 1
    return choice
