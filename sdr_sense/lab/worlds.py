"""Reward worlds: what every band would pay in every slot, in many runs at once."""

from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sdr_sense.bands import MAX_BANDS
from sdr_sense.documents import Document
from sdr_sense.units import format_number

MAX_SLOTS = 100_000_000
MAX_RUNS = 1_000_000
_FULL_RATE = 8.0  # the bits a second and hertz that earn a reward of 1
_STRETCH_CELLS = 1 << 16  # slots x bands x runs made at a time, few enough to stay in the processor's cache


def _pair(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) != 2:
        raise ValueError("give one number, or a range as [LOW, HIGH]")
    return value if isinstance(value, list | tuple) else (value, value)


def _between(least: float, most: float) -> AfterValidator:
    def check(pair: tuple[float, float]) -> tuple[float, float]:
        if not least <= pair[0] <= pair[1] <= most:
            span = f"{format_number(least)} and {format_number(most)}"
            raise ValueError(f"give a number, or [LOW, HIGH] in that order, between {span}")
        return pair

    return AfterValidator(check)


def _policy_list(value: Any) -> list[Any]:
    """Puts back together what YAML takes apart: `[nrbe:gamma=0.9, max_gap=500]` and `- nrbe: {gamma: 0.9}`."""
    policies: list[Any] = []
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, dict):
            for name, given in item.items():
                text = ",".join(f"{k}={v}" for k, v in given.items()) if isinstance(given, dict) else given
                policies.append(f"{name}:{text}" if text else name)
        elif isinstance(item, str) and policies and "=" in item and ":" not in item:
            policies[-1] = f"{policies[-1]},{item}"
        else:
            policies.append(item)
    return policies


Policies = Annotated[list[Any], BeforeValidator(_policy_list)]
Range = Annotated[tuple[float, float], BeforeValidator(_pair)]  # drawn afresh for every band of every run
Share = Annotated[float, Field(ge=0, le=1)]


class Stretch(NamedTuple):
    """Some slots of a world. Arrays are (slots, bands, runs)."""

    reward: np.ndarray
    worth: np.ndarray  # what regret is counted in, usually the expected reward; its last axis may be 1
    busy: np.ndarray | None = None  # where a look that pays nothing may also be unknown


class Group(Document):
    """Bands of one kind. A band pays 1 with probability `mean` and otherwise 0, unless the other keys change that."""

    count: int = Field(default=1, ge=1, le=MAX_BANDS)
    mean: Annotated[Range, _between(0, 1)]
    # How the mean changes; at most one of these.
    steps: dict[int, Share] = {}  # from this slot on (the first is 1), this mean
    drift: Share = 0.0  # the largest step of a random walk
    jumps: Share = 0.0  # the chance, each slot, that `mean` and `snr_db` are drawn again
    swing: Annotated[Range, _between(0, 0.5)] | None = None  # the amplitude of a sine, of this `period`
    period: float = Field(default=10_000, gt=0)
    # What is paid.
    spell: Annotated[Range, _between(0.01, 1e9)] | None = None  # idle and busy last: the slots they take to fade
    errors: float = Field(default=0.0, ge=0, le=0.5)  # the chance that the detector is wrong
    snr_db: Annotated[Range, _between(-50, 100)] | None = None  # an idle band pays a Rayleigh-faded rate
    spread: float | None = Field(default=None, ge=0, le=0.5)  # instead, a uniform reward this far from the mean

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(map(bool, (self.steps, self.drift, self.jumps, self.swing))) > 1:
            raise ValueError("a band takes at most one of steps, drift, jumps and swing")
        if self.spread is not None:
            if self.spell or self.errors or self.snr_db or self.drift or self.swing:
                raise ValueError("spread does not go with spell, errors, snr_db, drift or swing")
            if not all(abs(mean - 0.5) + self.spread <= 0.5 + 1e-9 for mean in (*self.mean, *self.steps.values())):
                raise ValueError("mean ± spread must stay between 0 and 1")
        return self

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return mean * (1 - mean) if self.spread is None else np.full_like(mean, self.spread**2 / 3)

    def cvar(self, mean: np.ndarray, alpha: float) -> np.ndarray:
        """The mean of the worst share `alpha` of the rewards."""
        return np.maximum(mean + alpha - 1, 0) / alpha if self.spread is None else mean - self.spread * (1 - alpha)


@cache
def _mean_rates() -> tuple[np.ndarray, np.ndarray]:
    """SNRs in dB, and the mean faded reward at each, by integrating over the fade's quantiles."""
    snr_db = np.arange(-50, 100.1, 0.25)
    fades = -np.log1p(-(np.arange(2000) + 0.5) / 2000)
    return snr_db, _rate(snr_db[:, np.newaxis], fades).mean(axis=1)


def _rate(snr_db: np.ndarray, fade: np.ndarray) -> np.ndarray:
    return np.minimum(np.log2(1 + 10 ** (snr_db / 10) * fade) / _FULL_RATE, 1)


class _Process:
    """One group's bands as time passes."""

    def __init__(self, group: Group, runs: int, rng: np.random.Generator) -> None:
        self.group, self.rng, self.shape = group, rng, (group.count, runs)
        fixed = group.mean[0] == group.mean[1] and not (group.drift or group.jumps)
        self.mean = np.full((group.count, 1), group.mean[0]) if fixed else self._draw(group.mean)
        self.snr_db = self._draw(group.snr_db or (0, 0))
        self.swing, self.phase = self._draw(group.swing or (0, 0)), self._draw((0, 1))
        self.memory = np.exp(-1 / np.exp(self._draw(np.log(group.spell or (1, 1)))))  # spells are log-uniform
        self.idle = self._draw((0, 1)) < self.mean

    def _draw(self, limits: Any) -> np.ndarray:
        return self.rng.uniform(limits[0], limits[1], self.shape)

    def _uniform(self, slots: int) -> np.ndarray:
        return self.rng.random((slots, *self.shape))

    def advance(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rewards in these slots, and what each was expected to be, given all that came before."""
        group, luck = self.group, self._uniform(len(slots))
        chance, snr_db = self._jump(len(slots)) if group.jumps else (self._means(slots), self.snr_db)
        if group.spread is not None:
            return (chance + group.spread * (2 * luck - 1)).clip(0, 1), chance
        if group.spell:
            chance = self._in_spells(chance, luck)
        idle = luck < chance
        if group.errors:
            idle ^= self._uniform(len(slots)) < group.errors
            chance = group.errors + chance * (1 - 2 * group.errors)
        if group.snr_db:
            rate = _rate(snr_db, self.rng.standard_exponential(luck.shape))
            return idle * rate, chance * np.interp(snr_db, *_mean_rates())
        return idle.astype(float), chance

    def _means(self, slots: np.ndarray) -> np.ndarray:
        group, column = self.group, slots[:, np.newaxis, np.newaxis]
        if group.drift:
            means = self.rng.uniform(-group.drift, group.drift, (len(slots), *self.shape))
            means[slots == 1] = 0
            for row in means:
                row += self.mean
                self.mean = row.clip(0, 1, out=row)
            return means
        if group.swing:
            return (self.mean + self.swing * np.sin(2 * np.pi * (column / group.period + self.phase))).clip(0, 1)
        means = np.broadcast_to(self.mean, (len(slots), *self.mean.shape))
        for slot, mean in sorted(group.steps.items()):
            if slot <= slots[-1]:
                means = np.where(column >= slot, mean, means)
        return means

    def _jump(self, slots: int) -> tuple[np.ndarray, np.ndarray]:
        jumped = self._uniform(slots) < self.group.jumps
        snr_range_db = self.group.snr_db or (0.0, 0.0)
        means, snrs_db = np.empty((2, *jumped.shape))
        for slot, now in enumerate(jumped):
            if count := int(np.count_nonzero(now)):
                self.mean[now] = self.rng.uniform(*self.group.mean, count)
                self.snr_db[now] = self.rng.uniform(*snr_range_db, count)
            means[slot], snrs_db[slot] = self.mean, self.snr_db
        return means, snrs_db

    def _in_spells(self, means: np.ndarray, luck: np.ndarray) -> np.ndarray:
        """The chance of being idle, given the state in the slot before: a two-state Markov chain."""
        chances = means * (1 - self.memory)
        for chance, draw in zip(chances, luck, strict=True):
            chance += self.memory * self.idle
            self.idle = draw < chance
        return chances


class Scenario(Document):
    """A made-up world, and how to score a policy in it."""

    name: str = Field(min_length=1, max_length=100)
    bands: list[Group] = Field(min_length=1)
    slots: int = Field(default=20_000, ge=1, le=MAX_SLOTS)
    runs: int = Field(default=100, ge=1, le=MAX_RUNS)
    policies: Policies = []
    radios: int = Field(default=1, ge=1)  # each looks at a different tuning
    per_tuning: int = Field(default=1, ge=1)  # how many neighbouring bands one look shows
    measure: Literal["mean", "mean-variance", "cvar"] = "mean"
    rho: float = Field(default=1.0, gt=0)
    alpha: float = Field(default=0.25, gt=0, le=1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (count := sum(group.count for group in self.bands)) > MAX_BANDS:
            raise ValueError(f"{count} bands are too many; the most is {MAX_BANDS}")
        if self.radios > (tunings := self.tuning_of[-1] + 1):
            raise ValueError(f"{self.radios} radios need as many tunings, and there are {tunings}; add bands")
        if self.measure != "mean" and any(group.snr_db for group in self.bands):
            raise ValueError("bands with snr_db can only be scored by `measure: mean`")
        changing = any(g.steps or g.drift or g.jumps or g.swing or g.spell for g in self.bands)
        if self.measure == "mean-variance" and (changing or self.radios > 1):
            raise ValueError("mean-variance regret is defined for one radio, on bands that do not change")
        return self

    @property
    def tuning_of(self) -> np.ndarray:
        """The number of the tuning that shows each band."""
        return np.arange(sum(group.count for group in self.bands)) // self.per_tuning

    def stretches(self, runs: int, seed: Any = 0) -> Iterator[Stretch]:
        """The whole scenario, a few slots at a time."""
        rng = np.random.Generator(np.random.SFC64(seed))  # the fastest; the draws are a good part of the time
        processes = [_Process(group, runs, rng) for group in self.bands]
        for slots in slot_ranges(self.slots, runs * len(self.tuning_of)):
            rewards, means = zip(*(process.advance(slots + 1) for process in processes), strict=True)
            yield Stretch(_join(list(rewards)), _join(list(map(self._worth, self.bands, means))))

    def _worth(self, group: Group, mean: np.ndarray) -> np.ndarray:
        if self.measure == "mean-variance":
            return self.rho * mean - group.variance(mean)
        return group.cvar(mean, self.alpha) if self.measure == "cvar" else mean


def slot_ranges(slots: int, cells: int) -> Iterator[np.ndarray]:
    """The slots of each stretch, counted from 0, for a world with this many bands times runs."""
    length = max(_STRETCH_CELLS // cells, 8)
    return (np.arange(first, min(first + length, slots)) for first in range(0, slots, length))


def _join(parts: list[np.ndarray]) -> np.ndarray:
    if len(parts) == 1:
        return parts[0]
    runs = max(part.shape[2] for part in parts)
    return np.concatenate([np.broadcast_to(part, (*part.shape[:2], runs)) for part in parts], axis=1)
