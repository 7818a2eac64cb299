"""A week of history: 300,000 simulated looks at 104 bands over seven days, in a process of its own.

The resident memory is read after each day. It takes about a quarter of an hour.
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import ROOT, SDR_SENSE, measure, row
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


def sense_a_week(path: Path) -> None:
    """Prints the resident megabytes after each day."""
    emitters = [
        {"center": band.center_hz, "width": "125k", "snr_db": 12, "burst": "20ms", "duty": 0.05 + number % 9 / 10}
        for number, band in enumerate(BANDS[::3])
    ]
    with Sensor([SeldomRadio(Scene.check({"emitters": emitters}))], BANDS, seed=1, dwell_s=0.001) as sensor:
        history = History(path, sensor)
        sensor.start()
        history.open()
        steps = sensor.steps()
        for _ in range(DAYS):
            for step in islice(steps, -(-SLOTS // DAYS)):
                history.write(step)
            print(resident_mb(), flush=True)
        history.close(sensor.status())


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "week.db"
        printed = subprocess.check_output([sys.executable, "-m", "benchmarks.week", path], cwd=ROOT)
        days_mb = [float(line) for line in printed.split()]
        flat = max(days_mb) < min(150, days_mb[0] + 2)
        measured = f"{days_mb[0]:.1f} MB after a day, {days_mb[-1]:.1f} MB after {len(days_mb)}"
        row(f"Memory over {SLOTS:,} looks, {len(BANDS)} bands", measured, "flat, under 150 MB", flat)
        daily_mb = path.stat().st_size / DAYS / 1e6
        row("That history, a day", f"{daily_mb:.1f} MB", "10 MB", daily_mb < 10)
        for name, options in (("Its report", []), ("Its HTML report", ["-F", f"html:{path}.html"])):
            wall_s = measure([*SDR_SENSE, "report", path, *options]).wall_s
            row(name, f"{wall_s:.1f} s", "5 s", wall_s < 5)


if __name__ == "__main__":
    sense_a_week(Path(sys.argv[1]))
