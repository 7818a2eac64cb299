"""One radio with its own detector: it carries out a visit and turns the findings into rewards."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Literal

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection import VERDICT_OF, Calibration, Detector, Findings, Spectrum, bits_per_hz
from sdr_sense.radios import CaptureFailed, Radio
from sdr_sense.sensing.records import BUSY, IDLE, Looks
from sdr_sense.sensing.visits import Stop, Visit, plan_stops, within

Goal = Literal["free", "rate", "busy", "survey"]

_WARM_UP_S, _WARM_UP_STOPS = 6.0, 6  # at the most


@dataclass(frozen=True)
class Rewards:
    """What a look is worth. The scale is fixed by the settings, so that rewards stay between 0 and 1."""

    goal: Goal
    link_snr_db: float
    widths_hz: np.ndarray  # (bands,)

    def of(self, bands: np.ndarray, verdict: np.ndarray, interference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The achievable rate in bit/s, and the reward."""
        bits = np.where(verdict == IDLE, bits_per_hz(self.link_snr_db, interference), 0.0).astype(float)
        reward = np.minimum(bits / bits_per_hz(self.link_snr_db), 1.0)
        if self.goal == "rate":
            reward *= self.widths_hz[bands] / self.widths_hz.max()
        elif self.goal == "busy":
            reward = (verdict == BUSY).astype(float)
        return bits * self.widths_hz[bands], reward


@dataclass
class Result:
    """What one visit showed."""

    looks: list[Looks]
    spectra: list[Spectrum]
    floors_db: list[tuple[Tuning, float]]
    slots: int = 0  # none if it failed

    def cut(self, every_s: float) -> list["Result"]:
        """A replay's batch in parts, none of which crosses a multiple of `every_s` in Unix time."""
        (looks,) = self.looks
        periods = (looks.t_s + (looks.epoch_s or 0)) // every_s
        bounds = [0, *(np.flatnonzero(np.diff(periods)) + 1).tolist(), len(periods)]
        parts = [Result([looks.rows(first, end)], [], [], end - first) for first, end in pairwise(bounds)]
        parts[-1].spectra, parts[-1].floors_db = self.spectra, self.floors_db
        return parts


class Receiver:
    def __init__(self, radio: Radio, name: str, bands: Sequence[Band], rewards: Rewards) -> None:
        self.radio, self.name, self._rewards = radio, name, rewards
        self.stops = plan_stops(bands, radio.ranges_hz, radio.span_hz, radio.tunable)
        self.stop_of: dict[int, Stop] = {band: stop for stop in self.stops for band in stop.bands.tolist()}
        self.reach = np.isin(np.arange(len(bands)), list(self.stop_of))
        self.origin_s = 0.0  # the radio's clock when the run began
        self.look_s = 0.005  # until a look has shown it
        self.failed_captures = 0
        self.survey_s = 0.0  # of the run, spent on measuring the noise
        self._tuned: Tuning | None = None
        self._cut_s: float | None = None  # where a replay was cut short; the radio's own clock has run on

    def start(self, dwell_s: float | None, pfa: float, floor_db: float | None) -> None:
        centers_hz = [tuning.center_hz for stop in self.stops for tuning in stop.visits[0]]
        self.radio.start(centers_hz, float(self._rewards.widths_hz[self.reach].min()), dwell_s)
        stored = Calibration.find(self.radio.name, self.radio.settings) if self.radio.tunable else None
        self.detector = Detector(pfa, self.radio.ranges_hz if self.radio.tunable else (), floor_db, stored)
        self.detector.prime(self.radio.preview())

    def warm_up(self) -> None:
        """Measure the noise around the first tunings, so that a short run is not spent on it."""
        end_s = self.now_s + _WARM_UP_S
        with suppress(CaptureFailed, EOFError):
            for stop in self.stops[:_WARM_UP_STOPS]:
                self._survey(stop.visits[0][0], end_s)
        self.survey_s = 0.0

    def _survey(self, tuning: Tuning, end_s: float) -> None:
        """Show the detector whatever it needs before it can judge this tuning."""
        while (survey_hz := self.detector.wanted_hz(tuning.center_hz, self.radio.now_s)) is not None:
            if (began_s := self.now_s) >= end_s:
                raise EOFError
            self.detector.learn(self.radio.capture(survey_hz))
            self.survey_s += self.now_s - began_s

    @property
    def now_s(self) -> float:
        return self.radio.now_s - self.origin_s if self._cut_s is None else self._cut_s

    @property
    def epoch_s(self) -> float | None:
        epoch_s = self.radio.epoch_s
        return None if epoch_s is None else epoch_s + self.origin_s

    def cost_s(self, visit: Visit) -> float:
        """About how long this visit would take now."""
        return len(visit) * (self.look_s + self.radio.retune_s) - (visit[0] is self._tuned) * self.radio.retune_s

    def visit(self, visit: Visit, slot: int, most_looks: int, end_s: float, spare_looks: int = 0) -> Result:
        result = Result([], [], [])
        parts: list[Looks] = []
        try:
            for tuning in visit * (1 + spare_looks) if len(visit) == 1 else visit:
                self._tuned = tuning
                if (looks := self._look(tuning, slot, most_looks, end_s, result)) is None:
                    continue
                if len(visit) > 1 and looks.bands[-1] == tuning.bands[-1]:
                    parts.append(looks.columns(slice(-1, None)))
                    looks = looks.columns(slice(-1))
                if len(looks.bands):
                    result.looks.append(looks)
                # One busy part settles the verdict, but a survey wants the whole spectrum.
                if parts and parts[-1].verdict[0, 0] == BUSY and self._rewards.goal != "survey":
                    break
        except CaptureFailed:
            self.failed_captures += 1
        if parts and (len(parts) == len(visit) or any(part.verdict[0, 0] == BUSY for part in parts)):
            result.looks.append(_whole(parts, len(visit)))
        return result

    def _look(self, tuning: Tuning, slot: int, most_looks: int, end_s: float, result: Result) -> Looks | None:
        self._survey(tuning, end_s)
        capture = self.radio.capture(tuning.center_hz, most_looks)
        if not self.radio.tunable:
            capture = self._cut(capture, end_s)
            tuning = tuning if capture.samples is None else _shown(tuning, capture.range_hz)
        self.look_s = capture.duration_s
        # A replay's every look is a slot, even those that make up one wide band.
        slot, result.slots = (slot, 1) if self.radio.tunable else (slot + result.slots, result.slots + len(capture.t_s))
        if not len(tuning.bands):
            return None
        t_s = capture.t_s - self.origin_s
        found: Findings = self.detector.detect(capture, tuning)
        result.spectra.append(found.spectrum._replace(t_s=t_s))
        result.floors_db.append((tuning, float(found.floor_db[-1])))
        verdict = VERDICT_OF[found.cause]
        rate_bps, reward = self._rewards.of(tuning.bands, verdict, found.interference)
        return Looks(
            radio=self.name,
            slot=slot,
            t_s=t_s,
            epoch_s=self.epoch_s,
            duration_s=capture.duration_s,
            bands=tuning.bands,
            cause=found.cause,
            verdict=verdict,
            power_db=found.power_db,
            noise_db=found.noise_db,
            airtime=found.airtime,
            rate_bps=rate_bps,
            reward=reward,
        )

    def _cut(self, capture: Capture, end_s: float) -> Capture:
        """A replay's looks come in batches: drop those past the end."""
        count = int(np.searchsorted(capture.t_s, end_s))
        if count == len(capture.t_s):
            return capture
        self._cut_s = float(capture.t_s[count])
        if not count:
            raise EOFError
        return capture.looks(slice(count))


@lru_cache(1024)
def _shown(tuning: Tuning, range_hz: tuple[float, float]) -> Tuning:
    """A recorded scan moves as it pleases: keep the bands that this capture shows."""
    keep = within(tuning.low_hz, tuning.high_hz, range_hz)
    if keep.all():
        return tuning
    return Tuning(tuning.center_hz, tuning.bands[keep], tuning.low_hz[keep], tuning.high_hz[keep], tuning.parts[keep])


def _whole(parts: list[Looks], count: int) -> Looks:
    """A wide band's observation, from those of its `count` parts that were seen. The rest are taken to hold noise."""
    whole = max(parts, key=lambda part: part.verdict[0, 0])._replace(
        t_s=parts[0].t_s, duration_s=float(parts[-1].t_s[0] - parts[0].t_s[0]) + parts[-1].duration_s
    )
    power, noise = np.sum(10 ** (np.array([(part.power_db, part.noise_db) for part in parts]) / 10), axis=0)
    unseen = noise * (count / len(parts) - 1)
    power_db, noise_db = 10 * np.log10(power + unseen), 10 * np.log10(noise + unseen)
    if whole.verdict[0, 0] == IDLE:
        rate_bps, reward = np.mean([(part.rate_bps, part.reward) for part in parts], axis=0)
        whole = whole._replace(rate_bps=rate_bps, reward=reward)
    return whole._replace(power_db=power_db, noise_db=noise_db)
