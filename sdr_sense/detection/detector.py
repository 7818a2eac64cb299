"""The energy detector: each band's power against the floor of the same capture."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from importlib import import_module
from itertools import chain
from typing import Any

import numpy as np
from scipy.special import fdtri

from sdr_sense.capture import NOTCH_SHARE, USABLE_SHARE, Capture, Tuning
from sdr_sense.detection.findings import Cause, Findings, Spectrum


class Detector:
    """Owns one radio's noise floor. `reach_hz` is where that radio can tune; empty for a recording."""

    def __init__(
        self, pfa: float = 0.01, reach_hz: Sequence[tuple[float, float]] = (), floor_db: float | None = None
    ) -> None:
        self.pfa, self._floor_db = pfa, floor_db
        self._shapes: list[np.ndarray] = []
        self._shape: np.ndarray | float = 1.0
        self._tunable = bool(reach_hz)

    def prime(self, captures: Iterable[Capture]) -> None:
        """Learn from a recording's preview."""
        captures = iter(captures)
        first = next(captures, None)
        if first is not None and first.samples is None:
            self._logs.prime(chain([first], captures))

    @cached_property
    def _logs(self) -> Any:
        return import_module("sdr_sense.detection.logs").LogDetector(self.pfa, self._floor_db)

    def wanted_hz(self, center_hz: float, now_s: float) -> float | None:
        """A tuning that `learn` must see before a look at `center_hz` can be judged, or None."""
        return center_hz + 2.1e6 * len(self._shapes) if self._tunable and len(self._shapes) < 25 else None

    def learn(self, capture: Capture) -> None:
        mean = capture.power[0].mean(axis=0)
        self._shapes.append(mean / np.median(mean))
        self._shape = np.median(self._shapes, axis=0)

    def detect(self, capture: Capture, tuning: Tuning) -> Findings:
        if capture.samples is None:
            return self._logs.detect(capture, tuning)
        _, frames, bins = capture.power.shape
        offset = np.abs(np.arange(bins) / bins - 0.5)
        usable = (offset > NOTCH_SHARE) & (offset <= (USABLE_SHARE / 2 if self._tunable else 1))
        mean = capture.power.mean(axis=1) / self._shape
        noise = np.quantile(mean[:, usable], 0.25, axis=1, keepdims=True) / (1 - 0.67 / np.sqrt(frames))
        inside = (capture.bins_hz >= tuning.low_hz[:, None]) & (capture.bins_hz <= tuning.high_hz[:, None]) & usable
        count = np.maximum(inside.sum(axis=1), 1)
        ratio = mean @ inside.T / count / noise
        busy = ratio > 1.1 * fdtri(frames * count, frames * 20, 1 - self.pfa)
        busy |= (mean / noise > 1 + 7 / np.sqrt(frames)) @ inside.T
        noise_db = 10 * np.log10(noise * (tuning.high_hz - tuning.low_hz) / capture.bin_hz)
        return Findings(
            np.where(busy, Cause.ENERGY, Cause.NOISE_ONLY).astype(np.uint8),
            noise_db + 10 * np.log10(ratio),
            noise_db,
            np.maximum(ratio - 1, 0),
            busy.astype(float),
            10 * np.log10(noise[:, 0] / capture.bin_hz),
            Spectrum(capture.t_s, capture.bins_hz, capture.bin_hz, np.where(usable, mean, np.nan)),
        )
