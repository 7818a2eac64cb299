"""The HackRF's firmware sweep on the stand-in driver, beside hackrf_sweep and beside ordinary hops.

Rate: 1 to 6 GHz in 10 MHz bands, with a tone in every twentieth, in eight runs of 20 s. Only bands that got a
verdict count. hackrf_sweep keeps 10 MHz of each tuning, and its tunings are counted in the stand-in's log. The
processor's time includes the driver's process, and so the stand-in's own work.

Advice: each channel's user is on at random for a share of the time, and one is clearly the freest. The time runs from
opening the radio until the advice is within 3 points of that one for good. Old firmware forces the ordinary hops.

Stale samples and faults: as in `radios`, while the list of ranges keeps changing.
"""

import shutil
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress

import numpy as np
import psutil

from benchmarks.common import row
from benchmarks.radios import bench, faults, per_second
from hardware.standin import StandIn, missing_packages
from sdr_sense import Sensor, open_radio
from sdr_sense.bands import grid
from sdr_sense.plans import is_regional, load_plan
from sdr_sense.radios import CaptureFailed, Radio

BANDS = grid(1e9, 6e9, 10e6)
SECONDS, RATE_RUNS, ADVICE_S, SEEDS = 20, 8, 8, range(5)
FAULTS = ["unplug", "crash", "stall", "crash", "unplug"] * 10


def cpu_s() -> float:
    process = psutil.Process()
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children()))


def rate_in_one_run(seed: int) -> tuple[float, ...]:
    """Our MHz a second and hackrf_sweep's, cores, passes lost, and the shares of loud bands busy and quiet idle."""
    loud = np.arange(len(BANDS)) % 20 == 7
    verdicts = np.zeros((3, len(BANDS)))
    with bench("hackrf0") as standin:
        subprocess.run(["hackrf_sweep", "-f", "1000:6000", "-N", "10"], capture_output=True, check=True)
        theirs = 10 * per_second([event.time_s for event in standin.events("tune")])
        standin.transmit({BANDS[band].center_hz + 1e6: 0 for band in np.flatnonzero(loud)})
        with Sensor([open_radio("hackrf")], BANDS, duration_s=SECONDS, seed=seed) as sensor:
            sensor.start()
            began_cpu_s = cpu_s()
            for looks in (looks for step in sensor.steps() for looks in step.looks):
                verdicts[:, looks.bands] += (looks.verdict == np.arange(3)[:, None, None]).sum(axis=1)
            cores, ours = (cpu_s() - began_cpu_s) / sensor.now_s, 10 * verdicts.sum() / sensor.now_s
            failed = sensor.status().radios[0].failed_captures
    busy, idle = verdicts[2, loud].sum() / verdicts[:, loud].sum(), verdicts[0, ~loud].sum() / verdicts[:, ~loud].sum()
    return ours, theirs, cores, failed, busy, idle


def rate() -> None:
    runs = np.array([rate_in_one_run(seed) for seed in range(RATE_RUNS)])
    ours, theirs, cores, _, busy, idle = runs.mean(axis=0)
    *_, failed_by_run, _, idle_by_run = runs.T
    failed = int(failed_by_run.sum())
    measured = f"{ours:.0f} against {theirs:.0f}: {ours / theirs:.2f}x"
    row("MHz judged a second over 1 to 6 GHz, against hackrf_sweep", measured, "0.9x", ours >= 0.9 * theirs)
    row("Cores in use, and passes lost", f"{cores:.2f}, {failed}", "1, 0", cores <= 1 and not failed)
    measured = f"{busy:.1%}, {idle:.1%} ({idle_by_run.min():.1%} to {idle_by_run.max():.1%})"
    row("Loud bands busy, and quiet ones idle", measured, "99%, 97%", busy >= 0.99 and idle >= 0.97)


def key_users(standin: StandIn, users_hz: np.ndarray, duties: np.ndarray, seed: int, done: threading.Event) -> None:
    rng = np.random.default_rng(seed)
    while not done.wait(0.02):
        standin.transmit(dict.fromkeys(users_hz[rng.random(len(duties)) < duties].tolist(), 0))


def time_to_advice_s(plan: str, seed: int, sweeps: bool) -> float:
    """Infinite if the advice is still poor at the end."""
    bands, rng = load_plan(plan).bands, np.random.default_rng(seed)
    users_hz = np.array(
        [band.center_hz + 3e6 for band in bands] if plan == "wifi-5g" else np.arange(5643e6, 5955e6, 10e6)
    )
    inside = np.array([(band.low_hz <= users_hz) & (users_hz <= band.high_hz) for band in bands])
    everywhere = [number for number, band in enumerate(bands) if not is_regional(band)]  # others are advised last
    duties = np.where(inside[rng.choice(everywhere)], 0.03, rng.uniform(0.2, 0.7, len(users_hz)))
    busy = 1 - np.prod(1 - inside * duties, axis=1)
    good_s, done = np.inf, threading.Event()
    with bench("hackrf0") as standin, ExitStack() as stack:
        if not sweeps:
            standin.cause("hackrf0", "old")
        (keying := threading.Thread(target=key_users, args=(standin, users_hz, duties, seed, done))).start()
        stack.callback(keying.join)
        stack.callback(done.set)
        began_s = time.monotonic()
        sensor = stack.enter_context(Sensor([open_radio("hackrf")], bands, duration_s=ADVICE_S, seed=seed))
        for _ in sensor.steps():
            good = sensor.answer.best is not None and busy[sensor.answer.best] < busy.min() + 0.03
            good_s = min(good_s, time.monotonic() - began_s) if good else np.inf
    return good_s


def advice() -> None:
    for plan in ("wifi-5g", "fpv"):
        ours, hops = (np.median([time_to_advice_s(plan, seed, sweeps) for seed in SEEDS]) for sweeps in (True, False))
        row(
            f"Median time to good advice on {plan}, against hops",
            f"{ours:.1f} s against {hops:.1f} s",
            "less",
            ours < hops,
        )


def count_stale(radio: Radio, loud_cell: int, looks: int) -> int:
    """A look is stale if any frame of it is at the other tuning's level."""
    raster, stale, done = radio.raster, 0, 0
    assert raster
    radio.start_sweeps(radio.span_hz)
    while done < looks:
        cells = [loud_cell, loud_cell + 5] if done % 100 else [loud_cell - 5, loud_cell]
        with suppress(CaptureFailed):
            captures = list(radio.sweep([cell * raster.step_hz + raster.offsets_hz[0] for cell in cells], 25))
            loud, quiet = (captures[cells.index(loud_cell) ^ other].power.sum(axis=2) for other in (0, 1))
            between = np.sqrt(np.median(loud) * np.median(quiet))
            stale += np.count_nonzero((loud.min(axis=1) < between) | (quiet.max(axis=1) > between))
            done += 50
    return stale


def stale_samples() -> None:
    with bench("hackrf0") as standin, open_radio("hackrf") as radio, ExitStack() as stack:
        standin.transmit({398e6: 20})
        for _ in range(2):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        stale = count_stale(radio, 30, 5000)
    row("Looks with a stale sample, in a sweep", f"{stale} of 5000", "0", stale == 0)


def main() -> None:
    if missing := missing_packages() + ["hackrf"] * (not shutil.which("hackrf_sweep")):
        row("The HackRF's sweep", f"skipped: needs Debian's {' '.join(missing)}")
        return
    rate()
    advice()
    stale_samples()
    faults("hackrf", grid(400e6, 480e6, 4e6), FAULTS, " in a sweep")
