"""`sdr-sense scan`: its list, its ghosts, its appointments, real recordings, a clip, and its cost.

`python -m benchmarks.scan PART...` runs only those parts. All of them take about half an hour.
"""

import json
import logging
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import BUILD, SDR_SENSE, measure, recordings, row
from benchmarks.scan_recordings import list_recordings, plot
from benchmarks.scan_scenes import mixed_scene, score
from sdr_sense import Scanner, scan
from sdr_sense.lab.hunts import Hunt, HuntResult, IdealScanner, run_hunt
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio

_SCENES, _HUNTS, _WHOLE_HUNTS, _NEWCOMERS = 12, 4, 2, 60
_TURNS = 5
_HUNT = Hunt(name="beacons")


def mixed() -> None:
    scenes = {seed: mixed_scene(seed) for seed in range(_SCENES)}
    scores = [score(scene, scan([SimRadio(scene, seed)], duration_s=120, seed=seed)) for seed, scene in scenes.items()]
    missed, repeated, off_center, off_width, ghosts = (sum(map(len, column)) for column in zip(*scores, strict=True))
    row(
        f"A dozen mixed emitters in 30 MHz, 2 minutes, {_SCENES} scenes",
        f"{sum(s.is_right for s in scores)} scenes right; of {12 * _SCENES} emitters {missed} missed, {repeated} "
        f"repeated, {off_center} off centre, {off_width} off in width; ghosts: {ghosts}",
        "each once, at most 1 ghost a scene",
        all(s.is_right for s in scores),
    )


def empty() -> None:
    scene = Scene.check({"bands": ["144M:174M"], "receiver": {"clock_lines_db": -15}})
    ghosts = scan([SimRadio(scene, 0)], duration_s=3600, seed=0)
    row("Empty air, 30 MHz, an hour", f"{len(ghosts)} ghosts", "at most 1", len(ghosts) <= 1)


def _hunt(policy: str, runs: int, scanner_type: type[Scanner]) -> HuntResult:
    scores = [run_hunt(_HUNT, policy, seed, scanner_type) for seed in range(runs)]
    return HuntResult(_HUNT, policy, *map(np.array, zip(*scores, strict=True)))


def _periodic(scanner_type: type[Scanner], runs: int, chain: str) -> None:
    ours, sweep = (_hunt(policy, runs, scanner_type) for policy in ("appointments", "sweep"))
    caught, swept = ours.shares.mean(), sweep.shares.mean()
    row(
        f"Periodic bursts caught in the second ten minutes, {chain}, {runs} scenes",
        f"{caught:.1%} (least {ours.shares.min():.1%}); a sweep {swept:.1%}, so {caught / swept:.1f} times",
        "80%, 4 times",
        caught >= 0.8 and caught >= 4 * swept,
    )
    measured = f"{ours.periods.mean():.1%} of the emitters; {ours.wrong.mean():.1%} wrong"
    row("Periods within 1%", measured, "none wrong", not ours.wrong.any())
    ratios = ours.delay_s / sweep.delay_s
    row(
        "Wait for the next visit, over a sweep's",
        f"{ratios.mean():.2f} (most {ratios.max():.2f})",
        "1.5",
        ratios.mean() <= 1.5,
    )


def periodic() -> None:
    _periodic(IdealScanner, _HUNTS, "ideal detector")


def periodic_whole_chain() -> None:
    _periodic(Scanner, _WHOLE_HUNTS, "whole chain")


def newcomers() -> None:
    """Emitters that come on among the periodic ones, from the first minute on, while periods are still being learnt."""
    delays_s: dict[str, list[float]] = {}
    for seed in range(3):
        radio, rng = _HUNT.radio(seed), np.random.default_rng(seed)
        # Between the slots of the others. Each comes on once, and stays for 400 s.
        centers_hz = 420e6 + 100e3 * rng.choice(np.arange(1, 305), _NEWCOMERS, replace=False)
        times_s = rng.uniform(10, 590, _NEWCOMERS)
        late = [
            {"center": hz, "width": 15e3, "snr_db": 15, "period": 1000, "duty": 0.4, "phase": 1000 - t_s}
            for hz, t_s in zip(centers_hz.tolist(), times_s.tolist(), strict=True)
        ]
        scene = Scene.check(dict(radio.scene) | {"emitters": [*radio.scene.emitters, *late], "duration": 600})
        for policy in ("appointments", "sweep"):
            with IdealScanner([SimRadio(scene, seed)], policy=policy, seed=seed) as scanner:
                for _ in scanner.steps():
                    pass
                signals = scanner.status().signals
            first_s = [min(s.first_s for s in signals if abs(s.center_hz - hz) < 10e3) for hz in centers_hz]
            delays_s.setdefault(policy, []).extend(np.array(first_s) - times_s)
    ours, sweep = (np.mean(delays_s[policy]) for policy in ("appointments", "sweep"))
    row(
        f"A new emitter is first heard, during the first ten minutes, ideal detector, {3 * _NEWCOMERS} emitters",
        f"after {ours:.2f} s; by a sweep {sweep:.2f} s, so {ours / sweep:.2f} times",
        "1.5 times",
        ours <= 1.5 * sweep,
    )


def real() -> None:
    if not (folder := recordings()):
        return
    listed = list(list_recordings(folder))
    boxes = [(each, box) for each in listed for box in each.busy_hz]
    held = sum(each.holds_middle(*box) for each, box in boxes)
    half = sum(each.share_listed(*box) >= 0.5 for each, box in boxes)
    measured = f"{held} of {len(boxes)} ({held / len(boxes):.0%}); {half} have half their width in one"
    row("Model-labelled busy boxes whose middle is in a listed signal", measured, "90%", held >= 0.9 * len(boxes))
    most = max(each.rows_in(*box) for each, box in boxes)
    row("Most rows in one such box", str(most), "under 12", most < 12)
    BUILD.mkdir(parents=True, exist_ok=True)
    for first in range(0, len(listed), 6):
        plot(listed[first : first + 6], BUILD / f"scan-{first // 6 + 1}.png")


def decoded(*arguments: object) -> list[dict]:
    done = subprocess.run(["rtl_433", "-F", "json", *map(str, arguments)], capture_output=True, text=True, check=True)
    return [json.loads(line) | {"time": None} for line in done.stdout.splitlines()]


def clip() -> None:
    if not (folder := recordings()) or not shutil.which("rtl_433"):
        row("A clip through rtl_433", "skipped: it needs rtl_433 and the real recordings")
        return
    original = folder / "iq" / "g001_433.92M_250k.cu8"
    with tempfile.TemporaryDirectory() as name:
        scan([str(original)], ["433.9M:433.95M"], clips=name)
        (data,) = Path(name).glob("*.sigmf-data")
        values, wanted, same = np.fromfile(data, np.float32), decoded("-r", original), []
        as_bytes, as_words = (127.5 * (values + 1)).round().clip(0, 255), (32767 * values).clip(-32767, 32767)
        for kind, converted in {"cf32": values, "cs16": as_words.astype("<i2"), "cu8": as_bytes.astype("u1")}.items():
            converted.tofile(path := data.with_suffix(f".{kind}"))
            same += [kind] * (bool(wanted) and decoded("-r", path) == wanted)
        row(
            "rtl_433 decodes the same from a clip of g001",
            f"as {', '.join(same) or 'none'}",
            "any type",
            len(same) == 3,
        )


def cost() -> None:
    timings = [{}, {"burst": 0.05, "duty": 0.3}, {"period": 1, "duty": 0.1}, {"burst": 1, "duty": 0.5}]
    widths_hz = [100e3, 25e3, 200e3, 10e3, 8e3, 150e3, 50e3, 12e3]
    emitters = [
        {"center": 433.13e6 + 215e3 * k, "width": width_hz, "snr_db": 12 + 2 * k} | timings[k % 4]
        for k, width_hz in enumerate(widths_hz)
    ]
    with tempfile.TemporaryDirectory() as name:
        paths = {}
        for label, chosen in (("8 emitters", emitters), ("empty", [])):
            radio = SimRadio(Scene.check({"emitters": chosen}), 0)
            radio.start([], 10e3, None)
            paths[f"60 s at 2.4 MS/s, {label}"] = path = Path(name) / f"{len(chosen)}x_433.92M_2400k.cu8"
            with path.open("wb") as file:
                for _ in range(60):
                    file.write(radio.read(433.92e6, 2_400_000)[0].tobytes())
        if folder := recordings():
            paths |= {
                Path(file).name: folder / file for file in ("iq/g001_433.92M_250k.cu8", "sweeps/fm_90-103MHz_1h.csv.gz")
            }
        for label, path in paths.items():
            # In turns, since other work on the machine slows both, by up to a third.
            times_s = [[measure([*SDR_SENSE, verb, path]).cpu_s for verb in ("run", "scan")] for _ in range(_TURNS)]
            run_s, scan_s = np.median(times_s, axis=0)
            row(
                f"CPU time over `run`'s: {label}",
                f"{scan_s / run_s:.2f} ({scan_s:.2f} s)",
                "1.5",
                scan_s <= 1.5 * run_s,
            )


def memory() -> None:
    """A retune of 10 s thins the looks out, so that a day takes three minutes through the whole chain."""
    scene = Scene.check(dict(mixed_scene(0)) | {"receiver": {"retune": 10}})
    sizes_mb, events = [], 0
    with Scanner([SimRadio(scene, 0)], duration_s=86400, seed=0) as scanner:
        for step in scanner.steps():
            events += len(step.events)
            if scanner.now_s >= 3600 * (len(sizes_mb) + 1):
                status = scanner.status()
                sizes_mb.append(psutil.Process().memory_info().rss / 1e6)
    most_mb = np.reshape(sizes_mb, (4, 6)).max(axis=1)
    measured = f"{', '.join(f'{size:.1f}' for size in most_mb)} MB; {status.slots:,} looks, {events:,} transmissions"
    row("Memory in each 6 hours of a simulated day, at the most", measured, "flat", most_mb[-1] < 1.02 * most_mb[1])
    result = score(scene, status.signals)
    row("Its list", f"{len(status.signals)} rows for 12 emitters", "each once", result.is_right)


_PARTS = [memory, mixed, empty, periodic, periodic_whole_chain, newcomers, real, clip, cost]


def main() -> None:
    logging.disable(logging.WARNING)
    for part in _PARTS:
        if __name__ != "__main__" or part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()


if __name__ == "__main__":
    main()
