"""Time to good advice, through the whole chain on simulated IQ, against a sweep that is given several times as long.

The scenes are the races of `sdr-sense compare advice`: each channel has one Markov on/off user, and each run draws
the duties afresh. The loss of a piece of advice is the advised channel's duty less the lowest. It is averaged over
5, 7.5 and 10 s, or the sweep's multiples of those. Both sides pay for measuring the noise, and meet the same scenes,
so the error is that of the paired difference. The log has 20 channels whose users come and go from sweep to sweep,
and `--span` shows one channel a sweep.

The policies that collect reward have another aim, which is to be on a free band. That is scored on the demo scene.
"""

import logging
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import row
from sdr_sense import Sensor, open_radio
from sdr_sense.bands import grid
from sdr_sense.lab import load_experiment
from sdr_sense.lab.races import Race, run_race

SEEDS = range(7000, 7100)
TIMES_S, TIMES_IN_SWEEPS = np.array([5, 7.5, 10]), np.array([60, 120, 240])
HANDICAPS = {"crowded": 2, "short-bursts": 4, "far-apart": 3, "long-bursts": 1}


def on_air(race: Race, policy: str | None, times_s: np.ndarray, seed: int) -> list[float]:
    return run_race(race.model_copy(update={"times": times_s.tolist()}), policy, seed, Sensor)[0]


def in_a_log(policy: str | None, sweeps: np.ndarray, seed: int) -> list[float]:
    rng, losses = np.random.default_rng(seed), []
    duties = rng.uniform(0.02, 0.6, 20)
    on = np.repeat(rng.random((sweeps[-1] + 1, 20)) < duties, 8, axis=1) & np.resize([0, 0, 1, 1, 1, 1, 0, 0], 160)
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "log.csv")).open("w") as file:
            for second, levels_db in enumerate(10 * on + rng.normal(-40, 0.3, on.shape)):
                start = f"2026-03-01, 10:{second // 60:02}:{second % 60:02}, 902000000, 906000000, 25000, 200"
                print(start, *levels_db.round(2), sep=", ", file=file)
        with Sensor([open_radio(path, span_hz=200e3)], grid(902e6, 906e6, 200e3), policy=policy, seed=seed) as sensor:
            for _ in sensor.steps():
                while len(losses) < len(sweeps) and sensor.slots >= sweeps[len(losses)]:
                    best = sensor.answer.best
                    losses.append((duties.mean() if best is None else duties[best]) - duties.min())
    return losses


def race(pool: ProcessPoolExecutor, name: str, run: Callable, times: np.ndarray, handicap: int) -> None:
    sides: Sequence = ((None, times), ("sweep", handicap * times))
    ours, sweep = (100 * np.array(list(pool.map(partial(run, *side), SEEDS))) for side in sides)
    error = np.std(ours.mean(axis=1) - sweep.mean(axis=1)) / len(SEEDS) ** 0.5
    ours_text, sweep_text = (" / ".join(f"{loss:.1f}" for loss in losses.mean(axis=0)) for losses in (ours, sweep))
    text = f"{ours.mean():.2f} ({ours_text}) against {sweep.mean():.2f} ({sweep_text}); difference ± {error:.2f}"
    row(f"Loss in points, {name}; the sweep has {handicap}x the time", text, "no more", ours.mean() <= sweep.mean())


def idle_share(policy: str, seed: int) -> float:
    with Sensor(["sim"], policy=policy, seed=seed) as sensor:
        return float(np.mean([observation.verdict == "idle" for observation in sensor]))


def on_a_free_band(pool: ProcessPoolExecutor) -> None:
    for policy in ("nrbe", "wrbe", "auto", "contest", "sweep"):
        shares = 100 * np.array(list(pool.map(partial(idle_share, policy), SEEDS[:6])))
        error = shares.std(ddof=1) / len(shares) ** 0.5
        row(f"Looks that find their band idle in the demo, under `{policy}`", f"{shares.mean():.0f}% ± {error:.1f}")


def main() -> None:
    logging.getLogger("sdr_sense").setLevel(logging.ERROR)
    with ProcessPoolExecutor() as pool:
        for each in load_experiment("advice").races:
            race(pool, each.name, partial(on_air, each), TIMES_S, HANDICAPS[each.name])
        race(pool, "a sweep log with `--span`", in_a_log, TIMES_IN_SWEEPS, 2)
        on_a_free_band(pool)
