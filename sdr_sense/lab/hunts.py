"""Hunts: how many periodic bursts a scan's policy catches, and how soon it still finds a newcomer.

The real scheduler, tracker and learning of periods run over an ideal detector.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection import Box, Boxes, Findings, Spectrum
from sdr_sense.detection.boxes import NO_BOX, verdicts
from sdr_sense.documents import Document, Seconds
from sdr_sense.lab.races import Heats, IdealReceiver
from sdr_sense.lab.worlds import Policies
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio
from sdr_sense.sensing.scan.scanner import Scanner, ScanReceiver

_LOWEST_HZ, _TUNING_HZ = 420e6, 1.8e6
_SLOT_HZ, _WIDTH_HZ, _SNR_DB = 100e3, 25e3, 15.0  # each emitter has a slot of its own
_BIN_HZ, _BINS = 7.5e3, 256  # of the ideal detector
_SHORTEST_S = 0.0005  # of a burst, that a look must hold
STAGES = 10  # of a hunt, each with its own share of bursts caught


class Hunt(Document):
    """Periodic emitters. Every run draws their frequencies, periods and lengths afresh."""

    name: str
    emitters: int = Field(default=12, ge=1, le=500)
    tunings: int = Field(default=17, ge=2, le=1000)
    period: tuple[Seconds, Seconds] = (2.0, 30.0)  # drawn evenly
    burst: tuple[Seconds, Seconds] = (0.02, 0.2)  # its length, drawn evenly on a logarithmic scale
    jitter: Seconds = Field(default=0.005, ge=0)
    retune: Seconds = Field(default=0.025, ge=0)
    duration: Seconds = Field(default=1200.0, ge=10, le=86400)  # its second half is scored
    runs: int = Field(default=4, ge=1, le=10_000)
    policies: Policies = []

    @model_validator(mode="after")
    def _sensible(self) -> Self:
        if not 1e-3 <= self.burst[0] <= self.burst[1] < self.period[0] <= self.period[1]:
            raise ValueError("burst and period are [LOW, HIGH], and a burst is from 1ms to under the shortest period")
        if self.jitter > self.period[0] / 10 or self.period[1] > self.duration / 2:
            raise ValueError("jitter is at most a tenth of the shortest period, and a period half of the duration")
        if self.emitters > (most := self.tunings * round(_TUNING_HZ / _SLOT_HZ)):
            raise ValueError(f"these tunings hold at most {most} emitters")
        return self

    @property
    def channels(self) -> int:
        return self.tunings

    def radio(self, seed: int) -> SimRadio:
        rng, count = np.random.default_rng((seed, *self.name.encode())), self.emitters
        slots = rng.choice(self.tunings * round(_TUNING_HZ / _SLOT_HZ), count, replace=False)
        periods_s, bursts_s = (
            rng.uniform(*self.period, count),
            self.burst[0] * (self.burst[1] / self.burst[0]) ** rng.random(count),
        )
        alike = {"width": _WIDTH_HZ, "snr_db": _SNR_DB, "jitter": self.jitter}
        emitters = [
            alike | {"center": _LOWEST_HZ + (slot + 0.5) * _SLOT_HZ, "period": period_s, "duty": burst_s / period_s}
            for slot, period_s, burst_s in zip(slots.tolist(), periods_s.tolist(), bursts_s.tolist(), strict=True)
        ]
        emitters = [emitter | {"phase": rng.uniform(0, emitter["period"])} for emitter in emitters]
        bands = [f"{_LOWEST_HZ}:{_LOWEST_HZ + self.tunings * _TUNING_HZ}"]
        keys = {"bands": bands, "emitters": emitters, "receiver": {"retune": self.retune}, "duration": self.duration}
        return SimRadio(Scene.check(keys), seed)


class _IdealScanReceiver(IdealReceiver, ScanReceiver):
    """Each emitter that is on makes a box of its true size."""

    def _capture_and_detect(self, tuning: Tuning, count: int, end_s: float) -> tuple[np.ndarray, Findings, Tuning]:
        t_s, emitters = self.radio.skip(tuning.center_hz, count)
        bins_hz, rows = tuning.center_hz + _BIN_HZ * np.arange(-_BINS // 2, _BINS // 2), []
        excess = np.zeros((count, _BINS), np.float32)
        for number in emitters.tolist():
            for on_s, off_s in self.radio.bursts(number, t_s[0], self.radio.now_s):
                emitter = self.radio.scene.emitters[number]
                edges_hz = np.clip(emitter.center + np.array([-0.5, 0.5]) * emitter.width, bins_hz[0], bins_hz[-1])
                (first, stop), snr = bins_hz.searchsorted(edges_hz), 10 ** (emitter.snr_db.at(on_s) / 10)
                for look, times_s in enumerate(np.clip(np.array([on_s, off_s]) - t_s[:, None], 0, self.look_s)):
                    if (share := np.ptp(times_s) / self.look_s) > _SHORTEST_S / self.look_s and stop > first:
                        excess[look, first:stop] = snr * share
                        rows.append((look, first, stop, *edges_hz, *times_s, share, snr * np.ptp(edges_hz), True))
        box = Box(*map(np.array, zip(*sorted(rows), strict=True))) if rows else NO_BOX
        if len(emitters):
            capture = Capture(excess[:, None], bins_hz, _BIN_HZ, t_s, self.look_s, 0 * t_s, leak_bins=1)
            self.found.append(Boxes(capture, bins_hz, np.ones(_BINS), excess, 0 * excess, box))
        spectrum = Spectrum(t_s, np.empty(0), 1.0, np.empty((count, 0)))
        return t_s, verdicts(box, tuning, spectrum, np.ones(count)), tuning


class IdealScanner(Scanner):
    """A scanner for simulated radios that skips the samples, and so runs several times as fast."""

    receiver_type = _IdealScanReceiver


class Catches(NamedTuple):
    """One run's score."""

    caught: np.ndarray  # (stages,) the bursts that a transmission was reported for,
    sent: np.ndarray  # and all of them
    periods: float  # the share of the emitters whose period is known to 1%
    wrong: float  # and the share that is given one further off
    delay_s: float  # in the second half, from a moment at random until the radio is next at a tuning at random


def run_hunt(hunt: Hunt, policy: Any, seed: int, scanner_type: type[Scanner] = IdealScanner) -> Catches:
    radio, heard, visits_s = hunt.radio(seed), [], defaultdict[int, list[float]](list)
    with scanner_type([radio], policy=policy, seed=seed) as scanner:
        for step in scanner.steps():
            heard += [(event.details["center_hz"], event.t_s, event.details["duration_s"]) for event in step.events]
            for looks in step.looks if scanner.now_s > hunt.duration / 2 else ():
                visits_s[int(looks.bands[0])] += looks.t_s.tolist()
        signals = scanner.status().signals
    centers_hz, starts_s, lengths_s = np.array(heard, float).reshape(-1, 3).T
    caught, sent, errors = np.zeros(STAGES), np.zeros(STAGES), []
    for number, emitter in enumerate(radio.scene.emitters):
        own = np.abs(centers_hz - emitter.center) < emitter.width / 2
        for on_s, off_s in radio.bursts(number, 0, hunt.duration):
            sent[stage := int(on_s / hunt.duration * STAGES)] += 1
            caught[stage] += np.any((starts_s[own] < off_s) & (starts_s[own] + lengths_s[own] > on_s))
        periods_s = [s.period_s for s in signals if abs(s.center_hz - emitter.center) < emitter.width / 2]
        errors.append(
            abs(periods_s[0] / emitter.period - 1) if periods_s and periods_s[0] and emitter.period else math.nan
        )
    # A moment at random falls in a gap in proportion to its length, and on average in its middle.
    gaps_s = [np.diff([hunt.duration / 2, *visits_s[band], hunt.duration]) for band in range(len(scanner.bands))]
    delay_s = float(np.mean([gaps @ gaps / 2 / gaps.sum() for gaps in gaps_s]))
    return Catches(
        caught, sent, float(np.mean(np.less_equal(errors, 0.01))), float(np.mean(np.greater(errors, 0.01))), delay_s
    )


@dataclass(frozen=True)
class HuntResult:
    """The fields of `Catches`, with a leading axis of runs."""

    world: Hunt
    policy: str
    caught: np.ndarray
    sent: np.ndarray
    periods: np.ndarray
    wrong: np.ndarray
    delay_s: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        """Of the bursts in the second half that each run caught."""
        return self.caught[:, STAGES // 2 :].sum(axis=1) / np.maximum(self.sent[:, STAGES // 2 :].sum(axis=1), 1)


class Hunts(Heats[HuntResult]):
    score, result = staticmethod(run_hunt), HuntResult
