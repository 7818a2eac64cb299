"""Occupancy and advice, through the whole chain, on seeded scenes with known truth.

The simulated RTL-SDR takes 25 ms to retune and 6.8 ms to look. Each channel has one Markov on/off emitter. For the
race against a sweep, duties are drawn uniformly from 2% to 60%, and the loss of a piece of advice is the advised
channel's duty less the lowest, averaged over scenes and over seven moments of a run. The sweep's moments are twice
as late. Both sides pay for measuring the noise floor.
"""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from benchmarks.common import row
from sdr_sense import Sensor
from sdr_sense.policies import DEFAULT_POLICY
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio

WIDTH_HZ = 250e3
ADJACENT_HZ, APART_HZ = WIDTH_HZ, 2.5e6
SCENES = 40


def radio(timings: Sequence[dict], spacing_hz: float, seed: int) -> SimRadio:
    """A channel for each timing."""
    lows_hz = 902e6 + spacing_hz * np.arange(len(timings))
    emitters = [
        {"center": low_hz + WIDTH_HZ / 2, "width": 0.6 * WIDTH_HZ, "snr_db": 10, **timing}
        for low_hz, timing in zip(lows_hz, timings, strict=True)
    ]
    bands = [f"{number}={low_hz}:{low_hz + WIDTH_HZ}" for number, low_hz in enumerate(lows_hz)]
    return SimRadio(Scene.check({"bands": bands, "emitters": emitters}), seed)


def occupancy_errors(policy: str, seed: int) -> list[tuple[float, bool]]:
    """Five bands in spells of 2 s, and a beacon, for 5 minutes: each one's error, and whether its interval holds."""
    timings = [{"burst": 2, "duty": duty} for duty in (0.1, 0.3, 0.5, 0.7, 0.9)] + [{"period": 1.5, "duty": 0.4}]
    source = radio(timings, APART_HZ, seed)
    with Sensor([source], policy=policy, seed=seed, duration_s=300) as sensor:
        for _ in sensor.steps():
            pass
        truths = [source.airtime(band, 0, 300) for band in sensor.bands]
        return [
            (abs(band.occupancy - truth), band.occupancy_low <= truth <= band.occupancy_high)
            for band, truth in zip(sensor.status().bands, truths, strict=True)
        ]


def losses(channels: int, spacing_hz: float, burst_s: float, times_s: Sequence[float], policy: str, seed: int) -> list:
    duties = np.random.default_rng(seed).uniform(0.02, 0.6, channels)
    source, found = radio([{"burst": burst_s, "duty": duty} for duty in duties], spacing_hz, seed), []
    with Sensor([source], policy=policy, seed=seed) as sensor:
        for _ in sensor.steps():
            if sensor.now_s >= times_s[len(found)]:
                found.append(duties[int(sensor.status().advice.best)] - duties.min())
                if len(found) == len(times_s):
                    break
    return found


def hour_of_a_tie(burst_s: float, seed: int) -> tuple[bool, int]:
    with Sensor([radio([{"burst": burst_s, "duty": 0.05}] * 2, APART_HZ, seed)], seed=seed, duration_s=3600) as sensor:
        changes = sum(event.event == "advice" for step in sensor.steps() for event in step.events) - 1
        return bool(sensor.status().advice.tied), changes


def reaction_s(seed: int) -> float:
    """The best of 15 channels, 1% busy, turns 90% busy after 30 s."""
    turning = {"burst": 0.05, "duty": {"jump": {0: 0.01, 30: 0.9}}}
    with Sensor([radio([turning] + [{"burst": 0.05, "duty": 0.3}] * 14, APART_HZ, seed)], seed=seed) as sensor:
        advised = None
        for step in sensor.steps():
            advised = next((event.details["band"] for event in step.events if event.event == "advice"), advised)
            if sensor.now_s > 30 and advised != "0":
                break
        return sensor.now_s - 30


def race(
    pool: ProcessPoolExecutor, channels: int, spacing_hz: float, burst_s: float, handicap: int
) -> tuple[str, bool]:
    """The default's loss, against that of a sweep which has `handicap` times as long."""
    times_s = np.arange(20, 51, 5)
    ours, sweep = (
        100
        * np.mean(list(pool.map(partial(losses, channels, spacing_hz, burst_s, moments_s, policy), range(SCENES))), 1)
        for policy, moments_s in ((DEFAULT_POLICY, times_s), ("sweep", handicap * times_s))
    )
    error = np.std(ours - sweep) / SCENES**0.5
    text = f"{ours.mean():.2f} points against the sweep's {sweep.mean():.2f} (difference ± {error:.2f})"
    return text, ours.mean() <= sweep.mean()


def main() -> None:
    with ProcessPoolExecutor() as pool:
        for policy in ("nrbe", "auto"):
            error, covered = np.mean(list(pool.map(partial(occupancy_errors, policy), range(2))), axis=(0, 1))
            text = f"{100 * error:.1f} points; {covered:.0%} of intervals cover"
            row(f"Occupancy error under `{policy}`", text, "3 points; 90%", error <= 0.03 and covered >= 0.9)
        for name, *scene in (
            ("105 channels in 15 tunings, 50 ms bursts, in half the sweep's time", 105, ADJACENT_HZ, 0.05, 2),
            ("40 channels in 40 tunings, 50 ms bursts, in half the sweep's time", 40, APART_HZ, 0.05, 2),
            ("105 channels in 15 tunings, 5 s bursts, in the sweep's time", 105, ADJACENT_HZ, 5, 1),
        ):
            text, met = race(pool, *scene)
            row(f"Loss of the advice: {name}", text, "no more than the sweep's", met)
        for burst_s, (tied, changes) in zip((0.05, 1), pool.map(hour_of_a_tie, (0.05, 1), (0, 1)), strict=True):
            text = f"{'tied' if tied else 'not tied'}; {changes} changes of advice"
            row(f"Two channels 5% busy for an hour, {burst_s} s bursts", text, "tied; at most 2", tied and changes <= 2)
        slowest_s = max(pool.map(reaction_s, range(6)))
        row("New advice after its channel turns busy, worst of 6", f"{slowest_s:.1f} s", "5 s", slowest_s <= 5)
