"""The `auto` policy against NRBE with the paper's parameters: regret, busy looks on real spectrum, and speed.

Regret: both policies meet the same draws, from a seed that played no part in choosing auto's constants. A ratio is
of mean regrets, with its standard error from the paired runs. The worlds are sim/experiments/scenarios.yaml and
edge-cases.yaml, and one that YAML cannot describe, where two bands alternate every slot.

Real spectrum: the two shortwave logs, with the bands that their manifest suggests. A policy sees one band in each
sweep. "Busy" is judged twice: by our detector, and by the manifest's rule of a margin over each band's own quiet level.
A single pass over a short log hangs on which band comes first, so the result is the mean over every rotation of the
bands, forwards and backwards.

Speed: the processor time of `choose` plus `update`, for one run with a radio's graded rewards, epochs included.
"""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

from benchmarks.common import ROOT, cpu_s, recordings, row
from sdr_sense import Band, Sensor, make_policy, open_radio
from sdr_sense.detection import Verdict
from sdr_sense.lab import Result, compare, load_experiment, local_workers
from sdr_sense.lab.experiment import standard_error
from sdr_sense.lab.recorded import Recorded, record

AUTO, NRBE = "auto:max_gap=1780", "nrbe:gamma=0.9982,max_gap=1780"
SEED = 20_270_102


def main() -> None:
    speed()
    if folder := recordings():
        shortwave(folder)
    regret()


def regret() -> None:
    usual, edges = (
        load_experiment(ROOT / "sim" / "experiments" / name).scenarios for name in ("scenarios.yaml", "edge-cases.yaml")
    )
    with local_workers() as executor:
        results = compare([*usual, *edges, _alternating()], [AUTO, NRBE], seed=SEED, executor=executor)
    pairs = list(zip(results[::2], results[1::2], strict=True))
    ratios = [_ratio_row(auto, nrbe, 0.75) for auto, nrbe in pairs[: len(usual)]]
    mean = math.exp(np.log(ratios).mean())
    row(f"Geometric mean of those {len(usual)}", f"{mean:.3f}", "at most 0.35, aiming for 0.30", mean <= 0.35)
    for auto, nrbe in pairs[len(usual) :]:
        _ratio_row(auto, nrbe, 1.2)


def _ratio_row(auto: Result, nrbe: Result, most: float) -> float:
    ratio = auto.regret / nrbe.regret
    error = standard_error(auto.score.regret - ratio * nrbe.score.regret) / nrbe.regret
    measured = f"{ratio:.2f} ± {error:.2f} ({auto.regret:.0f} against {nrbe.regret:.0f})"
    row(f"Regret of auto over NRBE's: {auto.world.name}", measured, f"at most {most}", ratio <= most)
    return ratio


def _alternating() -> Recorded:
    odd = np.arange(20_000) % 2 == 1
    steady = np.random.default_rng(SEED).random(len(odd)) < 0.6
    return replace(_world("alternating", np.column_stack([steady, odd, ~odd])), runs=2)


def _world(name: str, idle: np.ndarray) -> Recorded:
    return Recorded(name, np.where(idle, Verdict.IDLE, Verdict.BUSY), idle.astype(float), np.arange(idle.shape[1]))


def shortwave(folder: Path) -> None:
    for log in yaml.safe_load((folder / "MANIFEST.yaml").read_text())["sweeps"]:
        if (path := folder / log["file"]).name.startswith("hf_"):
            bands = [Band(f"b{number}", *band["hz"]) for number, band in enumerate(log["bands"])]
            with Sensor([open_radio(str(path))], bands, policy="sweep", policy_only=True) as sensor:
                _busy_row(record(sensor, f"{path.name}, our verdicts"))
            margin_db = float(re.findall(r"(\d+) dB", log["busy_fraction_rule"])[0])
            power_db = _power_db(path, bands)
            quiet = power_db <= np.percentile(power_db, 20, axis=0) + margin_db
            _busy_row(_world(f"{path.name}, the manifest's rule", quiet))


def _power_db(path: Path, bands: list[Band]) -> np.ndarray:
    """(sweeps, bands)."""
    with Sensor([open_radio(str(path))], bands) as sensor:
        looks = list(sensor)
    return np.column_stack([[look.power_db for look in looks if look.band == band.name] for band in bands])


def _busy_row(world: Recorded) -> None:
    bands = np.arange(len(world.tuning_of))
    orders = [np.roll(order, first) for order in (bands, bands[::-1]) for first in bands]
    worlds = [replace(world, verdict=world.verdict[:, order], reward=world.reward[:, order]) for order in orders]
    auto, nrbe, tuned, sweep = (
        world.slots * np.mean([result.score.busy_share for result in compare(worlds, [policy])])
        for policy in (AUTO, NRBE, "nrbe", "sweep")
    )
    measured = f"auto {auto:.1f}, NRBE {nrbe:.1f}, tuned NRBE {tuned:.1f}, sweep {sweep:.1f}, of {world.slots} looks"
    met = auto < nrbe and auto <= sweep / 2
    row(f"Looks at busy bands: {world.name}", measured, "fewer than NRBE; at most half a sweep's", met)


def speed() -> None:
    for bands, together, most_us in ((10, 1, 120), (500, 1, 1000)):
        took_us = _decision_us(bands, together, slots=2000)
        row(f"One live decision, {bands} bands", f"{took_us:.0f} µs", f"at most {most_us} µs", took_us <= most_us)
    row("One live decision, 10,000 bands seen 200 at a time", f"{_decision_us(10_000, 200, slots=160):.0f} µs")


def _decision_us(bands: int, together: int, slots: int) -> float:
    rng = np.random.default_rng(SEED)
    rewards = (rng.random((slots, 1, bands)) < rng.random(bands)) * rng.uniform(0.95, 1, (slots, 1, bands))
    seen_with = [np.arange(bands)[np.newaxis] // together == tuning for tuning in range(bands // together)]
    policy = make_policy("auto", bands, tunings=len(seen_with))

    def decide() -> None:
        for reward in rewards:
            policy.update(reward, seen_with[policy.choose()[0] // together])

    return cpu_s(decide, repeats=5) / slots * 1e6
