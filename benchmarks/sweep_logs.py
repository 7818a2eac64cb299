"""Sweep logs: verdicts on real logs, and the speed of the whole command.

Verdicts. Each model-labelled box of the real logs is a band, under default settings: once on its own, and once among
all the boxes of its file. A box's score is the share of its sweeps with the labelled verdict; scores are averaged
over boxes.

Speed. `sdr-sense run LOG`, a whole process, beside a process that times only its call of `pandas.read_csv(LOG)`. The
logs are made here, of noise with steady and bursty signals: wide rtl_power rows, and narrow hackrf_sweep rows. Both
processor time and wall time are given, since pandas reads on several cores. Memory is the peak of the whole command,
on the log and on a tenth of it. A first run fills a cache of bytecode, as installing with pip does.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import yaml

from benchmarks.common import SDR_SENSE, measure, recordings, row
from sdr_sense import Band, Sensor, open_radio

TARGETS = {"busy": 0.95, "idle": 0.90}
_LOAD = """
import sys, time, pandas
cpu_s, wall_s = time.process_time(), time.perf_counter()
pandas.read_csv(sys.argv[1], header=None)
print(pandas.__version__, time.process_time() - cpu_s, time.perf_counter() - wall_s)
"""


def _scores(path: Path, boxes: Sequence[tuple[str, dict]]) -> Iterator[tuple[str, float]]:
    bands = [Band(str(number), *box["hz"]) for number, (_, box) in enumerate(boxes)]
    verdicts: dict[str, list[str]] = {band.name: [] for band in bands}
    with Sensor([open_radio(path)], bands) as sensor:
        for observation in sensor:
            verdicts[observation.band].append(observation.verdict)
    for found, (label, box) in zip(verdicts.values(), boxes, strict=True):
        yield label, float(np.mean(np.array(found[slice(*box["sweeps"])]) == label))


def box_scores(folder: Path, alone: bool) -> dict[str, list[float]]:
    scores: dict[str, list[float]] = {label: [] for label in TARGETS}
    for log in yaml.safe_load((folder / "MANIFEST.yaml").read_text())["sweeps"]:
        boxes = [(label, box) for label in TARGETS for box in log[label]]
        for group in filter(None, [[box] for box in boxes] if alone else [boxes]):
            for label, score in _scores(folder / log["file"], group):
                scores[label].append(score)
    return scores


def write_log(path: Path, size: int, tool: str) -> None:
    """A few hundred sweeps of levels, repeated under new stamps."""
    wide, rng = tool == "rtl_power", np.random.default_rng(1)
    hops, bins, step_hz, averages, period_s = (8, 512, 5000, 400, 10) if wide else (40, 5, 10**6, 1, 0.025)
    level = np.ones((200, hops * bins))
    for first in rng.integers(0, hops * bins, 12):
        level[rng.random(200) < rng.choice([0.1, 0.5, 1]), first : first + bins // 16 + 3] *= 100
    levels_db = 10 * np.log10(level * rng.gamma(averages, 1 / averages, level.shape)) - (35 if wide else 65)
    order = range(hops) if wide else [hop + (0, 1, -1, 0)[hop % 4] for hop in range(hops)]

    def line(hop: int, values: np.ndarray) -> str:
        low_hz, cells = 400_000_000 + hop * bins * step_hz, [f"{value:.2f}" for value in values]
        lead = f"@, {low_hz}, {low_hz + bins * step_hz}, {step_hz:.2f}, {averages if wide else 4 * bins}"
        return ", ".join([lead, *cells, *cells[-1:] * wide]) + "\n"

    sweeps = ["".join(line(hop, sweep[hop]) for hop in order) for sweep in levels_db.reshape(-1, hops, bins)]
    with path.open("w") as file:
        number = written = 0
        while written < size:
            moment = np.datetime64("2025-03-01T00:00:00") + np.timedelta64(round(number * period_s * 1e6), "us")
            stamp = np.datetime_as_string(moment, "s" if wide else "us").replace("T", ", ")
            written += file.write(sweeps[number % len(sweeps)].replace("@", stamp))
            number += 1


def speed(tool: str, size: int = 500_000_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        write_log(path, size // 10, tool)
        small = measure([*SDR_SENSE, "run", path])
        write_log(path, size, tool)
        ours = measure([*SDR_SENSE, "run", path])
        peer = subprocess.run([sys.executable, "-c", _LOAD, path], capture_output=True, text=True)
    title = f"{size / 1e6:.0f} MB of {tool}"
    flat = ours.peak_mb < 1.25 * small.peak_mb
    row(f"{title}: peak memory", f"{ours.peak_mb:.0f} MB; {small.peak_mb:.0f} MB for a tenth of it", "constant", flat)
    if peer.returncode:
        row(f"{title}: time", f"{ours.cpu_s:.1f} s; install the `bench` extra to compare with pandas")
        return
    version, *times_s = peer.stdout.split()
    for kind, ours_s, peer_s in zip(("processor", "wall"), (ours.cpu_s, ours.wall_s), map(float, times_s), strict=True):
        figures = f"{ours_s / peer_s:.2f} times ({ours_s:.1f} s; {peer_s:.1f} s)"
        row(f"{title}: {kind} time against pandas {version}", figures, "at most 2 times", ours_s <= 2 * peer_s)


def main() -> None:
    if folder := recordings():
        for alone in (True, False):
            for label, scores in box_scores(folder, alone).items():
                title = f"Real sweep logs: {len(scores)} {label} boxes, {'each alone' if alone else 'together'}"
                figures = f"{np.mean(scores):.1%} {label} (worst box {min(scores):.0%})"
                row(title, figures, f"at least {TARGETS[label]:.0%}", np.mean(scores) >= TARGETS[label])
    for tool in ("rtl_power", "hackrf_sweep"):
        speed(tool)
