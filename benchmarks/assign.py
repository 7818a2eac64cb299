"""`assign`: how many frequencies fit, how soon a set is sure, and whether it is valid by a brute-force check.

Rooms: the default distances, and centres 200 kHz from stations that fill 6 MHz channels. They are solved on their own,
and again by the whole command from a saved scan, where the guard is the default and a channel must lie inside the scan.
The venue is simulated with the dongle's faults; a third of its microphones are on for 3 s in every 7.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import BYTECODE, SDR_SENSE, row
from sdr_sense.assignment.problem import Distances, Pool, Problem
from sdr_sense.assignment.request import make_needs
from sdr_sense.assignment.search import solve
from sdr_sense.plans import load_plan
from sdr_sense.sensing.assign import assign
from sdr_sense.sensing.assigner import Assigner
from tests.assignment.checker import Member, clashes, spaced_sets, video_rating
from tests.scenes import scene

STATIONS = (1, 4, 9, 10, 15, 20)  # 6 MHz channels, counted from 470 MHz
ROOMS = [(6, (), 10), (24, (), 19), (64, (1, 4, 5, 8), 27), (138, STATIONS, 37)]
SEEDS = range(5)


def from_stations_mhz(mhz: np.ndarray, stations: tuple[int, ...]) -> np.ndarray:
    return np.min([np.abs(mhz - 473 - 6 * k) - 3 for k in stations] or [mhz], axis=0)


def command(folder: Path, width_mhz: int, stations: tuple[int, ...], *options: object) -> tuple[dict, float]:
    """The summary from a saved scan of the room, and the processor time that the command took."""
    mhz = 470 + np.arange(40 * width_mhz + 1) / 40
    levels_db = np.random.default_rng(0).normal(-102, 0.2, len(mhz)) + 20 * (from_stations_mhz(mhz, stations) < -0.3)
    np.savetxt(folder / "scan.csv", np.column_stack([mhz, levels_db]), "%.3f", ",")
    arguments = [*SDR_SENSE, "assign", folder / "scan.csv", "-Fjson", *map(str, options)]
    before = os.times()
    done = subprocess.run(arguments, env=os.environ | BYTECODE, capture_output=True)
    after = os.times()
    took_s = after.children_user + after.children_system - before.children_user - before.children_system
    return json.loads(done.stdout.splitlines()[-1]), took_s


def rooms(folder: Path) -> None:
    for width_mhz, stations, target in ROOMS:
        centers_hz = 470e6 + 25e3 * np.arange(40 * width_mhz + 1)
        centers_hz = centers_hz[from_stations_mhz(centers_hz / 1e6, stations) > 0.199]
        problem, counts, times_s = Problem([Pool.on_empty_air(60, centers_hz, Distances(350e3, 100e3, 50e3))]), [], []
        for seed in SEEDS:
            began_s = time.process_time()
            chosen = solve(problem, seed=seed)
            times_s.append(time.process_time() - began_s)
            counts.append(len(chosen) * (not clashes([Member(centers_hz[choice.candidate]) for choice in chosen])))
        name, goal = f"Frequencies in {width_mhz} MHz with {len(stations)} stations", f"{target} in 5 s"
        met = min(counts) >= target and max(times_s) < 5
        row(f"{name}, solver", f"{min(counts)} to {max(counts)} in {max(times_s):.1f} s", goal, met)
        summary, took_s = command(folder, width_mhz, stations, "-n", 60)
        members = [Member(one["center_hz"]) for one in summary["assigned"]]
        met = len(members) >= target and took_s < 5 and not clashes(members)
        row(f"{name}, whole command", f"{len(members)} in {took_s:.1f} s", goal, met)


def venue(seed: int) -> tuple[bool, float]:
    """Whether the set is complete, sure and valid against the scene's truth, and when it stopped."""
    rng, others_mhz = np.random.default_rng(seed), []
    while len(others_mhz) < 18:
        mhz = 470.2 + rng.integers(5500) / 40
        if from_stations_mhz(mhz, STATIONS) > 0.3 and all(abs(mhz - other) > 0.4 for other in others_mhz):
            others_mhz.append(mhz)
    emitters = [{"center": f"{473 + 6 * k}M", "width": "5.4M", "snr_db": rng.uniform(3, 20)} for k in STATIONS]
    for k, mhz in enumerate(others_mhz):
        timing = {} if k % 3 else {"period": 7, "duty": 3 / 7, "phase": k}
        emitters.append({"center": f"{mhz:.3f}M", "width": "150k", "snr_db": rng.uniform(17, 28), **timing})
    with Assigner([scene([], *emitters, seed=seed)], make_needs(16, ranges=["470M:608M"]), seed=seed) as assigner:
        for _ in assigner.steps():
            pass
        result, took_s = assigner.assignment, assigner.now_s
    picked_hz = np.array([one.center_hz for one in (*result.assigned, *result.spares)])
    faults = clashes([*map(Member, picked_hz), *(Member(round(mhz * 1e6), fixed=True) for mhz in others_mhz)])
    clear = from_stations_mhz(picked_hz / 1e6, STATIONS).min() > 0.099
    return result.complete and result.sure and clear and not faults, took_s


def video() -> None:
    every_mhz = sorted({band.center_hz / 1e6 for band in load_plan("fpv").bands})
    best = max(map(video_rating, spaced_sets(every_mhz, 6, 37)))
    radios = (scene([], seed=seed, receiver={"sample_rate": "20M", "retune": "5ms"}) for seed in SEEDS)
    results = [assign([radio], 6, plan="fpv", duration_s=2, seed=1) for radio in radios]
    worst = min(video_rating([one.center_hz / 1e6 for one in result.assigned]) for result in results)
    row("Rating of six video channels on empty air", f"{worst:.1f}", f"the best of all sets: {best:.1f}", worst >= best)


def digital(folder: Path) -> None:
    for count, width_mhz in ((60, 138), (200, 240)):
        step = width_mhz // 5
        lines = [f"g{k},{count // 4},digital,{470 + step * k}M:{470 + step * (k + 2)}M" for k in range(4)]
        (folder / "gear.csv").write_text("\n".join(["name,count,profile,range", *lines]))
        summary, took_s = command(folder, width_mhz, STATIONS, "--gear", folder / "gear.csv")
        members = [Member(one["center_hz"], 400e3, 0, 0) for one in summary["assigned"]]
        met = len(members) == count and not clashes(members) and took_s < 10
        row(f"{count} digital frequencies in four groups, whole command", f"{took_s:.1f} s", "10 s", met)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command(Path(folder), 6, (), "-n", 1)  # fills the bytecode cache
        rooms(Path(folder))
        digital(Path(folder))
    video()
    valid, times_s = zip(*map(venue, SEEDS), strict=True)
    measured = f"{sum(valid)} of {len(valid)} valid, sure after {min(times_s):.0f} to {max(times_s):.0f} s"
    name = "16 microphones among 6 stations and 18 strong microphones, simulated"
    row(name, measured, "valid in 120 s", all(valid) and max(times_s) < 120)
