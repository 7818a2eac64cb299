"""The detector for sweep logs, which have no samples: only a level for each bin in each sweep."""

import math
from collections.abc import Iterable

import numpy as np

from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection.findings import Findings
from sdr_sense.detection.log_bands import BandTests
from sdr_sense.detection.log_floor import Floor, learn_floor

_MOST_SWEEPS = 2048  # that the floor is learnt from,
_MOST_VALUES = 1 << 21  # or fewer, if they are wide
_FEWEST_SWEEPS = 8
_MEMORY_S = 2 * 86400.0  # of a stream: two nights and two days
_NEWS_SHARE = 1 / 8  # of the sample is new by the time that the floor is learnt again


class _Sample:
    """An evenly thinned, bounded sample of the sweeps so far."""

    def __init__(self, bins: int) -> None:
        self._most = min(max(_MOST_VALUES // bins, _FEWEST_SWEEPS), _MOST_SWEEPS)
        self.sweeps: list[np.ndarray] = []
        self._t_s: list[float] = []
        self._stride, self._seen = 1, 0
        self.news = 0

    def add(self, power: np.ndarray, t_s: np.ndarray, memory_s: float) -> None:
        which = slice(-self._seen % self._stride, None, self._stride)
        self._seen += len(t_s)
        self.sweeps += [sweep.copy() for sweep in power[which]]
        self._t_s += t_s[which].tolist()
        self.news += len(t_s[which])
        while len(self.sweeps) > self._most:
            if self._t_s[-1] - self._t_s[-self._most] > memory_s:
                keep = slice(-self._most, None)
            else:
                keep, self._stride = slice(None, None, 2), 2 * self._stride
            self.sweeps, self._t_s = self.sweeps[keep], self._t_s[keep]


class LogDetector:
    """Learns the floor from a log's preview, and goes on learning from any sweeps that come after that."""

    def __init__(self, pfa: float = 0.01, floor_db: float | None = None) -> None:
        self._pfa, self._floor_db = pfa, floor_db
        self._sample: _Sample | None = None
        self._floor: Floor | None = None
        self._tests: dict[Tuning, BandTests] = {}
        self._previewed_s = -math.inf

    def prime(self, captures: Iterable[Capture]) -> None:
        for capture in captures:
            self._remember(capture, math.inf)
            self._previewed_s = float(capture.t_s[-1])

    def detect(self, capture: Capture, tuning: Tuning) -> Findings:
        if capture.t_s[-1] > self._previewed_s:
            self._remember(capture.looks(slice(np.searchsorted(capture.t_s, self._previewed_s, "right"), None)))
        floor = self._current_floor(capture)
        if tuning not in self._tests:
            self._tests[tuning] = BandTests(floor, capture, tuning, self._pfa)
        return self._tests[tuning].judge(capture)

    def _remember(self, capture: Capture, memory_s: float = _MEMORY_S) -> None:
        self._sample = self._sample or _Sample(len(capture.bins_hz))
        self._sample.add(capture.power[:, 0], capture.t_s, memory_s)

    def _current_floor(self, capture: Capture) -> Floor:
        sample = self._sample
        assert sample is not None
        if self._floor is None or sample.news > _NEWS_SHARE * len(sample.sweeps):
            hops = np.zeros(len(capture.bins_hz), int) if capture.hops is None else capture.hops
            stated = None if self._floor_db is None else 10 ** (self._floor_db / 10) * capture.bin_hz
            self._floor = learn_floor(np.array(sample.sweeps), capture.bins_hz, capture.bin_hz, hops, stated)
            self._tests, sample.news = {}, 0
        return self._floor
