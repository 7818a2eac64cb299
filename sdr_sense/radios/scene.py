"""Scenes: what is on the air, when, and through what kind of receiver. This is the simulator's truth."""

import math
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal, Self

import numpy as np
from pydantic import AwareDatetime, Field, model_validator

from sdr_sense.bands import Band, parse_bands
from sdr_sense.documents import Document, Hertz, Seconds

_DRAWS = 512  # of a random emitter's state, made at a time


class Fade(Document):
    low: float
    high: float
    period: Seconds = Field(gt=0)


class Curve(Document):
    """A number that may change: it jumps at given times, drifts between them, or fades up and down."""

    jump: dict[Seconds, float] = {}
    drift: dict[Seconds, float] = {}
    fade: Fade | None = None

    @model_validator(mode="before")
    @classmethod
    def _constant(cls, data: Any) -> Any:
        return {"jump": {0: data}} if isinstance(data, str | float | int) else data

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if bool(self.jump) + bool(self.drift) + bool(self.fade) != 1:
            raise ValueError("give a number, or exactly one of jump, drift and fade")
        return self

    @property
    def values(self) -> list[float]:
        return [self.fade.low, self.fade.high] if self.fade else list((self.jump or self.drift).values())

    def at(self, t_s: Any) -> Any:
        if len(self.jump) == 1 and np.isscalar(t_s):  # the simulator asks at every look
            return next(iter(self.jump.values()))
        if self.fade:
            swing = (1 + np.cos(2 * np.pi * t_s / self.fade.period)) / 2
            return self.fade.low + (self.fade.high - self.fade.low) * swing
        times_s, values = zip(*sorted((self.jump or self.drift).items()), strict=True)
        if self.drift:
            return np.interp(t_s, times_s, values)
        return np.take(values, np.searchsorted(times_s[1:], t_s, "right"))


class Emitter(Document):
    """A transmitter. It is steady unless it has a `period`, a `burst` or a `slot`."""

    center: Hertz
    kind: Literal["tone", "narrowband", "wideband", "ofdm"] = "wideband"
    width: Hertz = 0.0
    snr_db: Curve  # density over the noise's; for a tone, power over the noise in the whole sample rate
    duty: Curve | None = None  # the share of the time that it is on; a half by default
    period: Seconds | None = Field(default=None, ge=1e-5)  # periodic
    phase: Seconds = 0.0
    jitter: Seconds = 0.0  # of each periodic burst's time, as a standard deviation
    burst: Seconds | None = Field(default=None, ge=1e-5)  # Markov on/off, with this mean time on
    slot: Seconds | None = Field(default=None, ge=1e-5)  # on or off for a whole slot, each drawn afresh
    symbol: Seconds = Field(default=896e-6, gt=0, le=0.01)  # OFDM, without the guard; DVB-T's by default
    guard: float = Field(default=0.25, ge=0, le=1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        timings = sum(value is not None for value in (self.period, self.burst, self.slot))
        if timings > 1 or (self.duty and not timings):
            raise ValueError("an emitter that is not steady takes exactly one of period, burst and slot")
        if self.duty and not all(0 <= value <= 1 for value in self.duty.values):
            raise ValueError("duty is a share of the time, from 0 to 1")
        if not 0 <= self.jitter <= (self.period or 0) / 10:
            raise ValueError("jitter needs a period, and is at most a tenth of it")
        if max(self.snr_db.values) > 150:
            raise ValueError("snr_db is at most 150")
        if (self.kind == "tone") != (self.width == 0):
            raise ValueError("a tone has no width, and every other kind needs one")
        return self


class Hump(Document):
    """Noise that rises and falls smoothly, as a raised cosine."""

    center: Hertz
    width: Hertz = Field(gt=0)  # from foot to foot
    rise_db: float = Field(ge=-60, le=60)


class Noise(Document):
    """What a real antenna adds to the receiver's own, flat noise."""

    humps: list[Hump] = []
    ripple_db: float = Field(default=0.0, ge=0, le=60)  # from peak to peak
    ripple_period: Hertz = Field(default=1.7e6, gt=0)

    def density(self, hz: np.ndarray) -> np.ndarray:
        """As a multiple of the receiver's."""
        level_db = self.ripple_db / 2 * np.sin(2 * np.pi * hz / self.ripple_period)
        for hump in self.humps:
            level_db += hump.rise_db * np.cos(np.pi * np.clip((hz - hump.center) / hump.width, -0.5, 0.5)) ** 2
        return (10 ** (level_db / 10)).astype(np.float32)


class Receiver(Document):
    """A cheap dongle's faults. With `perfect: true` only the noise and the 8 bits remain.

    The class must keep its name, which is part of the repr by which a stored calibration is found.
    """

    perfect: bool = False
    sample_rate: Hertz = Field(default=2.4e6, ge=1e4, le=1e8)
    retune: Seconds = 0.025
    noise_lsb: float = Field(default=3.0, ge=0, le=1000)  # rms on each axis
    dc_lsb: float = 1.5
    rolloff_db: float = 6.0  # the loss at the edge of the capture
    spurs: dict[float, float] = {-0.29: -12.0, 0.17: -15.0}  # offset as a share of the sample rate: SNR in dB
    image_db: float = 40.0  # how far down the mirror image is
    gain_ripple_db: float = 2.0  # over frequency
    gain_drift_db: float = 0.5  # over ten minutes
    tilt_db: float = 0.1  # across a capture, different at each tuning
    # A stored calibration is found by the repr of the keys above.
    gain_db: Curve | None = Field(default=None, repr=False)  # over time: dips and lasting rises
    switches: dict[Hertz, float] = Field(default={}, repr=False)  # the gain steps by so many dB from this tuning up
    clock_lines_db: float | None = Field(default=None, le=100, repr=False)  # a tone at each multiple of 14.4 MHz


class Scene(Document):
    bands: list[str] = []  # as for -f
    emitters: list[Emitter] = []
    receiver: Receiver = Receiver()
    noise: Noise = Noise()
    duration: Seconds | None = None
    start: AwareDatetime = datetime(2026, 1, 1, tzinfo=UTC)  # fixed, so that a seed repeats a run exactly
    seed: int = Field(default=0, ge=0)

    def parsed_bands(self) -> list[Band]:
        return [band for text in self.bands for band in parse_bands(text)]


class Activity:
    """When one emitter is on. It depends on the seed and the time alone, so every policy meets the same scene."""

    def __init__(self, emitter: Emitter, seed: tuple[int, int]) -> None:
        self._emitter, self._seed = emitter, seed
        self._duty = emitter.duty or Curve(jump={0: 0.5})
        # Redrawing the state at random moments this far apart gives bursts of the mean length asked for.
        redraw_s = emitter.burst and emitter.burst * max(1 - float(np.mean(self._duty.values)), 0.01)
        self._step_s = emitter.period or emitter.slot or redraw_s
        self._block = lru_cache(2)(self._make_block)

    def _make_block(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The starts and ends of the bursts in one stretch of time."""
        assert self._step_s
        edges_s = (number * _DRAWS + np.arange(_DRAWS + 1)) * self._step_s - self._emitter.phase
        rng = np.random.default_rng((*self._seed, number))
        if self._emitter.period:
            # A stretch's first burst is on time, so that none reaches into the stretch before.
            edges_s[1:] += self._emitter.jitter * rng.standard_normal(_DRAWS).clip(-4, 4)
            return edges_s[:-1], edges_s[:-1] + self._duty.at(edges_s[:-1]) * self._step_s
        if self._emitter.burst:
            edges_s[1:-1] = np.sort(rng.uniform(edges_s[0], edges_s[-1], _DRAWS - 1))
        on = rng.random(_DRAWS) < self._duty.at((edges_s[:-1] + edges_s[1:]) / 2)
        return edges_s[:-1][on], edges_s[1:][on]

    def bursts(self, start_s: float, end_s: float) -> list[tuple[float, float]]:
        """The stretches between these times in which it is on, in order."""
        if not self._step_s:
            return [(start_s, end_s)]
        first, last = (math.floor((t + self._emitter.phase) / self._step_s / _DRAWS) for t in (start_s, end_s))
        bursts: list[tuple[float, float]] = []
        for number in range(first, last + 1):
            on_s, off_s = self._block(number)
            inside = slice(off_s.searchsorted(start_s, "right"), on_s.searchsorted(end_s))
            bursts += zip(on_s[inside].tolist(), off_s[inside].tolist(), strict=True)
        return [(max(on, start_s), min(off, end_s)) for on, off in bursts if off > on]
