"""Real spectrum as a world: the verdict on every band in every slot, of which a policy sees one tuning at a time."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sdr_sense.detection import Verdict
from sdr_sense.errors import InputError
from sdr_sense.lab.experiment import Result
from sdr_sense.lab.play import Scorer
from sdr_sense.lab.worlds import Stretch, slot_ranges
from sdr_sense.sensing import Sensor
from sdr_sense.sensing.records import Looks
from sdr_sense.sensing.tunings import plan_groups

log = logging.getLogger(__name__)

_MOST_VERDICTS = 20_000_000  # 5 bytes each
_MOST_SLOTS = 1_000_000


@dataclass(frozen=True, eq=False)
class Recorded:
    name: str
    verdict: np.ndarray  # (slots, bands)
    reward: np.ndarray  # (slots, bands)
    tuning_of: np.ndarray  # (bands,)
    runs: int = 1  # more only help with policies that draw at random
    band_names: list[str] = field(default_factory=list)

    radios = 1
    measure = "mean"
    rho = 1.0

    @property
    def slots(self) -> int:
        return len(self.reward)

    def stretches(self, runs: int, seed: Any = 0) -> Iterator[Stretch]:
        for slots in slot_ranges(self.slots, runs * len(self.tuning_of)):
            reward = self.reward[slots, :, np.newaxis].astype(float)
            yield Stretch(reward.repeat(runs, axis=2), reward, self.verdict[slots, :, np.newaxis] == Verdict.BUSY)

    def hindsight(self) -> list[Result]:
        """What no policy can know: the best single band, and the best band of each slot."""
        best = int(self.reward.sum(axis=0, dtype=float).argmax())
        name = f" ({self.band_names[best]})" if self.band_names else ""
        return [
            self._scripted(f"best band in hindsight{name}", lambda reward: np.full_like(reward[:, :1], best, np.intp)),
            self._scripted("best choice in each slot", lambda reward: reward.argmax(axis=1, keepdims=True)),
        ]

    def _scripted(self, label: str, choose: Callable[[np.ndarray], np.ndarray]) -> Result:
        scorer = Scorer(self, 1)
        for stretch in self.stretches(1):
            scorer.add(stretch, choose(stretch.reward))
        return Result(self, label, scorer.score())


def record(
    sensor: Sensor,
    name: str = "recording",
    span_hz: float | None = None,
    progress: Callable[[], object] = lambda: None,
) -> Recorded:
    """Run a sensor whose policy is `sweep` to its end. A look then shows `span_hz` of the bands, or else one band."""
    count = len(sensor.bands)
    tuning_of = np.arange(count)
    if span_hz:
        for number, group in enumerate(plan_groups(sensor.bands, sensor.radios[0].ranges_hz, span_hz, tunable=False)):
            tuning_of[group.bands] = number
    if not tuning_of.any():
        remedy = "make --span smaller, or leave it out" if count > 1 else "give two or more with -f or --plan"
        raise InputError(f"one look shows every band, so a policy has nothing to decide; {remedy}")

    most_slots = min(_MOST_VERDICTS // count, _MOST_SLOTS)
    verdicts, rewards = np.empty((most_slots, count), np.uint8), np.empty((most_slots, count), np.float32)
    slots = 0
    try:
        for verdict, reward in _full_views((looks for step in sensor.steps() for looks in step.looks), count):
            if slots == most_slots:
                log.warning("Only the first %d looks at each band are used, the limit for %d bands.", slots, count)
                break
            verdicts[slots], rewards[slots] = verdict, reward
            slots += 1
            progress()
    except KeyboardInterrupt:
        log.warning("Stopped reading: only the first %d looks at each band are used.", slots)
    if not slots:
        raise InputError(f"{name} is too short for a single look")
    if slots < 10 * (tunings := tuning_of.max() + 1):
        log.warning("%d looks are too few to learn %d tunings; use fewer bands, or a wider --span.", slots, tunings)
    return Recorded(name, verdicts[:slots], rewards[:slots], tuning_of, band_names=sensor.names)


def _full_views(all_looks: Iterable[Looks], bands: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """One row for each pass over the bands. A band that a pass misses keeps its last verdict."""
    verdict, reward, filled = np.full(bands, Verdict.UNKNOWN, np.uint8), np.zeros(bands), np.zeros(bands, bool)
    for looks in all_looks:
        for row in zip(looks.verdict, looks.reward, strict=True):
            if filled[looks.bands].all():  # nothing new, so the next pass has begun
                yield verdict, reward
                filled[:] = False
            verdict[looks.bands], reward[looks.bands] = row
            filled[looks.bands] = True
    if filled.any():
        yield verdict, reward
