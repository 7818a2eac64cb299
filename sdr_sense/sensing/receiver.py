"""One radio with its own detector: it carries out a visit and turns the findings into rewards."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection import VERDICT_OF, Calibration, Detector, Findings, Spectrum, bits_per_hz
from sdr_sense.radios import CaptureFailed, Radio
from sdr_sense.sensing.records import BUSY, IDLE, Looks
from sdr_sense.sensing.visits import Stop, Visit, plan_stops, within

Goal = Literal["free", "rate", "busy", "survey"]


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


class Receiver:
    def __init__(self, radio: Radio, name: str, bands: Sequence[Band], rewards: Rewards) -> None:
        self.radio, self.name, self._rewards = radio, name, rewards
        self.stops = plan_stops(bands, radio.ranges_hz, radio.span_hz, radio.tunable)
        self.stop_of: dict[int, Stop] = {band: stop for stop in self.stops for band in stop.bands.tolist()}
        self.reach = np.isin(np.arange(len(bands)), list(self.stop_of))
        self.origin_s = 0.0  # the radio's clock when the run began
        self.look_s = 0.005  # until a look has shown it
        self.failed_captures = 0
        self.cut_every_s: float | None = None
        self._tuned: Tuning | None = None
        self._held: Capture | None = None

    def start(self, dwell_s: float | None, pfa: float, floor_db: float | None) -> None:
        centers_hz = [tuning.center_hz for stop in self.stops for tuning in stop.visits[0]]
        self.radio.start(centers_hz, float(self._rewards.widths_hz[self.reach].min()), dwell_s)
        stored = Calibration.find(self.radio.name, self.radio.settings) if self.radio.tunable else None
        self.detector = Detector(pfa, self.radio.ranges_hz if self.radio.tunable else (), floor_db, stored)
        self.detector.prime(self.radio.preview())

    @property
    def now_s(self) -> float:
        return float(self._held.t_s[0]) if self._held else self.radio.now_s - self.origin_s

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
                looks = self._look(tuning, slot, most_looks, end_s, result)
                if len(visit) > 1 and len(looks.bands) and looks.bands[-1] == tuning.bands[-1]:
                    parts.append(_columns(looks, slice(-1, None)))
                    looks = _columns(looks, slice(-1))
                if len(looks.bands):
                    result.looks.append(looks)
                # One busy part settles the verdict, but a survey wants the whole spectrum.
                if parts and parts[-1].verdict[0, 0] == BUSY and self._rewards.goal != "survey":
                    break
        except CaptureFailed:
            self.failed_captures += 1
        if parts and (len(parts) == len(visit) or any(part.verdict[0, 0] == BUSY for part in parts)):
            result.looks.append(_whole(parts))
        return result

    def _look(self, tuning: Tuning, slot: int, most_looks: int, end_s: float, result: Result) -> Looks:
        while (survey_hz := self.detector.wanted_hz(tuning.center_hz, self.radio.now_s)) is not None:
            self.detector.learn(self.radio.capture(survey_hz))
        capture, self._held = self._held or self.radio.capture(tuning.center_hz, most_looks), None
        if not self.radio.tunable:
            capture = self._cut(capture, end_s)
            tuning = tuning if capture.samples is None else _shown(tuning, capture.range_hz)
        self.look_s, result.slots = capture.duration_s, len(capture.t_s)
        t_s = capture.t_s - self.origin_s
        found: Findings = self.detector.detect(capture, tuning)
        result.spectra.append(found.spectrum._replace(t_s=t_s))
        result.floors_db.append((tuning, float(found.floor_db[-1])))
        verdict = VERDICT_OF[found.cause]
        rate_bps, reward = self._rewards.of(tuning.bands, verdict, found.interference)
        return Looks(
            *(self.name, slot, t_s, self.epoch_s, capture.duration_s, tuning.bands, found.cause, verdict),
            *(found.power_db, found.noise_db, found.airtime, rate_bps, reward),
        )

    def _cut(self, capture: Capture, end_s: float) -> Capture:
        """A replay's looks come in batches: hold back those past the end, or past the next `cut_every_s`."""
        first_s = float(capture.t_s[0])
        if first_s >= end_s:
            self._held = capture
            raise EOFError
        if self.cut_every_s:
            end_s = min(end_s, first_s + self.cut_every_s - (first_s + (self.epoch_s or 0)) % self.cut_every_s)
        count = max(1, int(np.searchsorted(capture.t_s, end_s)))
        if count == len(capture.t_s):
            return capture
        self._held = capture.looks(slice(count, None))
        return capture.looks(slice(count))


@lru_cache(1024)
def _shown(tuning: Tuning, range_hz: tuple[float, float]) -> Tuning:
    """A recorded scan moves as it pleases: keep the bands that this capture shows."""
    keep = within(tuning.low_hz, tuning.high_hz, range_hz)
    if keep.all():
        return tuning
    return Tuning(tuning.center_hz, tuning.bands[keep], tuning.low_hz[keep], tuning.high_hz[keep], tuning.parts[keep])


def _columns(looks: Looks, which: slice) -> Looks:
    first = Looks._fields.index("bands")
    return Looks._make([*looks[:first], *(column[..., which] for column in looks[first:])])  # type: ignore[index]


def _whole(parts: list[Looks]) -> Looks:
    """A wide band's observation, from those of its parts."""
    whole = max(parts, key=lambda part: part.verdict[0, 0])._replace(
        t_s=parts[0].t_s, duration_s=float(parts[-1].t_s[0] - parts[0].t_s[0]) + parts[-1].duration_s
    )
    power_db, noise_db = (
        10 * np.log10(np.sum(10 ** (np.array(levels_db) / 10), axis=0))
        for levels_db in ([part.power_db for part in parts], [part.noise_db for part in parts])
    )
    if whole.verdict[0, 0] == IDLE:
        rate_bps, reward = np.mean([(part.rate_bps, part.reward) for part in parts], axis=0)
        whole = whole._replace(rate_bps=rate_bps, reward=reward)
    return whole._replace(power_db=power_db, noise_db=noise_db)
