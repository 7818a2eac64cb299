"""Races: how soon a policy leads to good advice. The real scheduler, ledger and advice run over an ideal detector."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Generic, Literal, Self, TypeVar

import numpy as np
from pydantic import Field, model_validator

from sdr_sense.capture import Tuning
from sdr_sense.detection import Cause, DetectorOptions, Findings, Spectrum
from sdr_sense.documents import Document, Hertz, Seconds
from sdr_sense.lab.entrants import blaming, by_label
from sdr_sense.lab.worlds import Policies
from sdr_sense.policies import policy_factory
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio
from sdr_sense.sensing import Sensor
from sdr_sense.sensing.receiver import Receiver
from sdr_sense.sensing.tunings import Visit

_LOWEST_HZ, _WIDTH_HZ = 902e6, 250e3

R = TypeVar("R")


class Race(Document):
    """Channels that each hold one on/off user. Every run draws their duties afresh."""

    name: str
    channels: int = Field(ge=8, le=1000)  # more than one tuning holds
    spacing: Hertz = Field(default=_WIDTH_HZ, ge=_WIDTH_HZ, le=5e6)  # seven neighbours fit one tuning
    burst: Seconds = Field(ge=1e-3)  # its mean length
    duty: tuple[float, float] = (0.02, 0.6)
    spread: Literal["uniform", "log"] = "uniform"
    retune: Seconds = Field(default=0.025, ge=0)
    times: list[Seconds] = Field(default=[2.5, 5.0, 10.0, 20.0], min_length=1, max_length=100)
    runs: int = Field(default=100, ge=1, le=10_000)
    policies: Policies = []

    @model_validator(mode="after")
    def _sensible(self) -> Self:
        if not 0 < self.duty[0] <= self.duty[1] < 1:
            raise ValueError("duty is [LOW, HIGH], above 0 and under 1")
        if min(self.times) <= 0 or max(self.times) > 3600 or self.times != sorted(self.times):
            raise ValueError("times must be above 0, rise, and end within an hour")
        return self

    def duties(self, seed: int) -> np.ndarray:
        shares = np.random.default_rng((seed, *self.name.encode())).random(self.channels)
        low, high = self.duty
        return low * (high / low) ** shares if self.spread == "log" else low + (high - low) * shares

    def radio(self, seed: int) -> SimRadio:
        lows_hz = _LOWEST_HZ + self.spacing * np.arange(self.channels)
        user = {"width": 0.6 * _WIDTH_HZ, "snr_db": 10, "burst": self.burst}
        emitters = [
            user | {"center": low_hz + _WIDTH_HZ / 2, "duty": duty}
            for low_hz, duty in zip(lows_hz, self.duties(seed), strict=True)
        ]
        bands = [f"{number}={low_hz}:{low_hz + _WIDTH_HZ}" for number, low_hz in enumerate(lows_hz)]
        return SimRadio(Scene.check({"bands": bands, "emitters": emitters, "receiver": {"retune": self.retune}}), seed)


class IdealReceiver(Receiver):
    """Reads the scene's truth in place of samples. It keeps the false alarms, and has no noise to measure."""

    radio: SimRadio

    def start(self, dwell_s: float | None, options: DetectorOptions) -> None:
        self.radio.start([], _WIDTH_HZ, dwell_s)
        self.look_s = self.radio.framing.look_samples / self.radio.sample_rate_hz
        self._pfa = options.pfa

    def missing_noise(self, visit: Visit) -> None:
        return None

    def stale_noise(self) -> None:
        return None

    def _capture_and_detect(self, tuning: Tuning, count: int, end_s: float) -> tuple[np.ndarray, Findings, Tuning]:
        t_s, on = self.radio.truth(tuning, count)
        busy = on | (self.radio.rng.random(on.shape) < self._pfa / tuning.parts)
        cause, zeros = (busy * Cause.ENERGY).astype(np.uint8), np.zeros(on.shape)
        noise_db = zeros + 10 * np.log10(tuning.high_hz - tuning.low_hz)
        spectrum = Spectrum(t_s, np.empty(0), 1.0, np.empty((count, 0)))
        return t_s, Findings(cause, noise_db, noise_db, zeros, on, zeros, busy + 0.0, zeros[:, 0], spectrum), tuning


class IdealSensor(Sensor):
    """A sensor for simulated radios that skips the samples, and so runs several times as fast."""

    receiver_type = IdealReceiver


def run_race(race: Race, policy: Any, seed: int, sensor_type: type[Sensor] = IdealSensor) -> tuple[list[float], float]:
    """The advised channel's duty less the lowest, at each of the race's times; and the regret of the looks."""
    duties, losses, regret = race.duties(seed), list[float](), 0.0
    with sensor_type([race.radio(seed)], policy=policy, seed=seed) as sensor:
        for step in sensor.steps():
            regret += sum(len(looks.t_s) * (duties[looks.bands].min(initial=1) - duties.min()) for looks in step.looks)
            while sensor.now_s >= race.times[len(losses)]:
                best = sensor.answer.best  # with no advice, a user can only pick at random
                losses.append(float((duties.mean() if best is None else duties[best]) - duties.min()))
                if len(losses) == len(race.times):
                    return losses, regret
    raise AssertionError("a scene with no duration never ends")


@dataclass(frozen=True)
class RaceResult:
    world: Race
    policy: str
    losses: np.ndarray  # (runs, times)
    regret: np.ndarray  # (runs,) summed over the looks, each at the best channel of its tuning

    def errors(self) -> np.ndarray:
        """The standard errors of the mean losses."""
        runs = len(self.losses)
        return self.losses.std(axis=0, ddof=1) / math.sqrt(runs) if runs > 1 else np.full(self.losses.shape[1], np.nan)


def _run_entrant(score: Callable[[Any, Any, int], Any], world: Any, label: str, policy: Any, seed: int) -> Any:
    with blaming(label):
        return score(world, policy, seed)


class Heats(Generic[R]):
    """Policies in worlds where all meet the same scenes. If it is interrupted, `results` has what was finished."""

    score: Callable[[Any, Any, int], Any]  # one run: of a world, a policy and a seed
    result: Callable[..., R]  # of a world, a policy's label, and an array for each part of the scores

    def __init__(self, worlds: Sequence[Any], policies: Any = None, seed: int = 0) -> None:
        self._entries = [
            (world, *entrant)
            for world in worlds
            for entrant in by_label(policies or world.policies, world.name).items()
        ]
        for world, _, policy in self._entries:
            policy_factory(policy, world.channels)  # a slip should not wait for its turn
        self.tasks = [(*entry, seed * entry[0].runs + run) for entry in self._entries for run in range(entry[0].runs)]
        self._results: list[R] = []

    def run(self, executor: Executor | None = None, progress: Callable[[float], object] = float) -> list[R]:
        """`progress` is called with the share of the runs that are done."""
        run_one = partial(_run_entrant, type(self).score)
        scores = enumerate((executor.map if executor else map)(run_one, *zip(*self.tasks, strict=True)), 1)
        self._results = []
        for world, label, _ in self._entries:
            runs = []
            for done, score in islice(scores, world.runs):
                runs.append(score)
                progress(done / len(self.tasks))
            self._results.append(type(self).result(world, label, *map(np.array, zip(*runs, strict=True))))
        return self._results

    def results(self) -> list[R]:
        return self._results


class Races(Heats[RaceResult]):
    score, result = staticmethod(run_race), RaceResult
