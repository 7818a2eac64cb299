"""Senses 104 bands for a simulated week into a history, and prints the resident megabytes after each day."""

import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

from sdr_sense import Sensor
from sdr_sense.bands import parse_bands
from sdr_sense.capture import Capture
from sdr_sense.history import History
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio

SLOTS, DAYS = 300_000, 7
GRID = "902M:928M:250k"
BANDS = parse_bands(GRID)


class SeldomRadio(SimRadio):
    """Looks in bursts, twice a minute. It renders a few captures for each tuning and reuses them, for speed."""

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._captures = 0
        self._rendered: dict[tuple[float, int], Capture] = {}

    def capture(self, center_hz: float, most_looks: int = 1) -> Capture:
        self._captures += 1
        self.wait_until(max(self.now_s, self._captures // 15 * 15 * DAYS * 86400 / SLOTS))
        if (key := (center_hz, self._captures % 7)) not in self._rendered:
            self._rendered[key] = super().capture(center_hz)
        capture = replace(self._rendered[key], t_s=np.array([self.now_s]))
        self.wait_until(self.now_s + capture.duration_s)
        return capture


def resident_mb(pid: int | None = None) -> float:
    return psutil.Process(pid).memory_info().rss / 1e6


if __name__ == "__main__":
    emitters = [
        {"center": band.center_hz, "width": "125k", "snr_db": 12, "burst": "20ms", "duty": 0.05 + number % 9 / 10}
        for number, band in enumerate(BANDS[::3])
    ]
    with Sensor([SeldomRadio(Scene.check({"emitters": emitters}))], BANDS, seed=1, dwell_s=0.001) as sensor:
        history = History(Path(sys.argv[1]), sensor)
        sensor.start()
        history.open()
        steps = sensor.steps()
        for _ in range(DAYS):
            for step in islice(steps, -(-SLOTS // DAYS)):
                history.write(step)
            print(resident_mb(), flush=True)
        history.close(sensor.status())
