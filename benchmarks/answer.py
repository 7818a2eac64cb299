"""Whether the answer can be trusted: occupancy, reaction to a jam, holding still, and `sure`.

Scenes are simulated, with known truth. Occupancy and the reaction to a jam go through the whole chain, on IQ. The
long runs use the lab's ideal detector under the real scheduler, ledger and advice. `sure` needs thousands of runs, so
there six bands of one tuning go straight into the ledger, with false alarms. Their duties are 2% to 60%.
That leaves out the scheduler and the alarms, which matter when bursts are long, so those scenes also run under both.
"""

import logging
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from benchmarks.common import row
from sdr_sense import Sensor
from sdr_sense.bands import grid, parse_bands
from sdr_sense.lab.races import IdealSensor
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio
from sdr_sense.sensing import Looks
from sdr_sense.sensing.advice import PreviousAnswer, advise
from sdr_sense.sensing.ledger import Account, Segments
from sdr_sense.sensing.ranking import Ranker
from sdr_sense.sensing.records import BUSY

FIRST_SEED = 7000
RUNS_S = (5, 70, 120, 300, 1800)


def seeds(count: int) -> range:
    return range(FIRST_SEED, FIRST_SEED + count)


def channels(timings: Iterable[dict], seed: int, spacing_hz: float = 2.5e6) -> SimRadio:
    """A channel for each timing. At the usual spacing, each is in a tuning of its own."""
    users = [
        {"center": 902.125e6 + spacing_hz * k, "width": 150e3, "snr_db": 10, **each} for k, each in enumerate(timings)
    ]
    bands = [f"{k}={user['center'] - 125e3}:{user['center'] + 125e3}" for k, user in enumerate(users)]
    return SimRadio(Scene.check({"bands": bands, "emitters": users}), seed)


def changes(sensor: Sensor) -> list[tuple[float, str]]:
    with sensor:
        return [(e.t_s, e.details["band"]) for step in sensor.steps() for e in step.events if e.event == "advice"]


def occupancy_errors(policy: str | None, seed: int) -> list[tuple[float, bool]]:
    """A narrow band, a beacon, a wide band and a band inside that, for 5 minutes."""
    users = [
        {"center": 590e6, "width": 150e3, "burst": 2, "duty": 0.1},
        {"center": 594e6, "width": 150e3, "period": 1.5, "duty": 0.4},
        {"center": 602e6, "width": 7.6e6, "burst": 2, "duty": 0.3},
    ]
    bands = ["589.9M:590.1M", "593.9M:594.1M", "598M:606M", "605M:605.25M"]
    source = SimRadio(Scene.check({"bands": bands, "emitters": [user | {"snr_db": 15} for user in users]}), seed)
    changes(sensor := Sensor([source], policy=policy, seed=seed, duration_s=300))
    truths = [source.airtime(band, 0, 300) for band in sensor.bands]
    return [
        (abs(band.occupancy - truth), band.occupancy_low <= truth <= band.occupancy_high)
        for band, truth in zip(sensor.status().bands, truths, strict=True)
    ]


def reaction_s(before: float, seed: int) -> float:
    """The best of 8 channels turns 85% busy, in bursts of 100 ms, after 30 s."""
    turning = {"slot": 0.1, "duty": {"jump": {0: before, 30: 0.85}}}
    source = channels([turning] + [{"burst": 0.05, "duty": before + 0.25}] * 7, seed)
    found = changes(Sensor([source], seed=seed, duration_s=46))
    return next((t_s - 30 for t_s, band in found if t_s > 30 and band != "0"), np.inf)


def rare_bursts_advised(seed: int) -> float:
    source = channels([{"burst": 2, "duty": 0.04}, {"burst": 0.05, "duty": 0.25}], seed)
    times_s, bands = zip(*changes(IdealSensor([source], seed=seed, duration_s=600)), strict=True)
    return float(np.diff(times_s, append=600) @ (np.array(bands) == "0") / 600)


def changes_in_a_tie(burst_s: float, seed: int) -> int:
    source = channels([{"burst": burst_s, "duty": 0.05}] * 2, seed)
    return len(changes(IdealSensor([source], seed=seed, duration_s=3600))) - 1


def all_seen_s(policy: str | None) -> float:
    with Sensor([channels([], FIRST_SEED)], parse_bands("24M:1700M:1M"), policy=policy, seed=FIRST_SEED) as sensor:
        return next(sensor.now_s for _ in sensor.steps() if np.isfinite(sensor.ledger.seen_s).all())


def sure_of(burst_s: float, seed: int) -> list[tuple[bool, bool, bool]]:
    """At each of RUNS_S: whether it is sure, whether its band is over 5 points worse, and whether one clearly wins."""
    rng, bands, look_s = np.random.default_rng((seed, int(1000 * burst_s))), np.arange(6), 0.02
    duties, count = rng.uniform(0.02, 0.6, len(bands)), round(RUNS_S[-1] / look_s)
    redraws = np.cumsum(rng.random((count, len(bands))) < -np.expm1(-look_s / burst_s / (1 - duties)), axis=0)
    on = np.take_along_axis(rng.random((count + 1, len(bands))) < duties, redraws, axis=0)
    busy = (on | (rng.random(on.shape) < 0.01)).astype(np.uint8)
    account, ranker = Account("", Segments(bands, bands, bands + 1)), Ranker(grid(1e6, 7e6, 1e6), "free", 0.01)
    answer, found, first = PreviousAnswer(), [], 0
    for run_s in RUNS_S:
        part = busy[first : (end := round(run_s / look_s))]
        columns = (part, BUSY * part, *[0.0 * part] * 3, part > 0, 1.0 * part, 1.0 - part, 1.0 - part)
        account.add(Looks("", 0, np.arange(first, end) * look_s, None, look_s, bands, *columns), bands, True, None)
        answer, first = advise([account.evidence()], ranker, answer), end
        worse = answer.best is not None and duties[answer.best] > duties.min() + 0.05
        found.append((answer.sure, worse, np.diff(np.sort(duties))[0] > 0.05))
    return found


def wrongly_sure_with_alarms(burst_s: float, runs_s: Iterable[float], seed: int) -> list[bool]:
    """At each of `runs_s`, whether it is sure of a band over 5 points worse. Every other scene fits one tuning."""
    duties = np.random.default_rng((seed, int(1000 * burst_s))).uniform(0.02, 0.6, 6)
    source = channels([{"burst": burst_s, "duty": duty} for duty in duties], seed, 250e3 if seed % 2 else 2.5e6)
    found = []
    with IdealSensor([source], seed=seed, duration_s=np.inf) as sensor:
        steps = sensor.steps()
        for run_s in runs_s:
            while sensor.now_s < run_s:
                next(steps)
            found.append(sensor.answer.sure and duties[sensor.answer.best] > duties.min() + 0.05)
    return found


def wrongly_sure_row(measure: str, shares: np.ndarray, runs_s: Iterable[float]) -> None:
    text = f"{' / '.join(f'{share:.0%}' for share in shares)} after {' / '.join(map(str, runs_s))} s"
    row(measure, text, "at most 10%", shares.max() <= 0.1)


def main() -> None:
    logging.getLogger("sdr_sense").setLevel(logging.ERROR)
    with ProcessPoolExecutor() as pool:
        for burst_s in (0.02, 0.5, 5, 20, 60):
            sure, worse, clear = np.array(list(pool.map(partial(sure_of, burst_s), seeds(200)))).T
            wrong = (sure & worse).mean(axis=1)
            wrongly_sure_row(f"Sure of a band over 5 points worse, {burst_s:g} s bursts", wrong, RUNS_S)
            if burst_s < 0.1:
                soon = sure[RUNS_S.index(120), clear[0]].mean()
                row("Sure of a clear winner among those after two minutes", f"{soon:.0%}", "nearly all", soon >= 0.95)
        for burst_s, runs_s in (5, RUNS_S[:-1]), (20, RUNS_S[:-1]), (60, RUNS_S):
            wrong = np.mean(list(pool.map(partial(wrongly_sure_with_alarms, burst_s, runs_s), seeds(100))), axis=0)
            wrongly_sure_row(f"The same under the scheduler and the alarms, {burst_s:g} s bursts", wrong, runs_s)
        for before, limit_s in (0, 5), (0.1, 15), (0.4, 15):
            slowest_s = max(pool.map(partial(reaction_s, before), seeds(8)))
            measure = f"Dropping a band that turns from {before:.0%} to 85% busy, worst of 8"
            row(measure, f"{slowest_s:.1f} s", f"{limit_s} s", slowest_s <= limit_s)
        shares = list(pool.map(rare_bursts_advised, seeds(8)))
        text = f"{np.mean(shares):.0%} of 10 minutes; {min(shares):.0%} in the worst of 8 runs"
        row("Advising 4% in rare 2 s bursts over 25%", text, "90%", np.mean(shares) >= 0.9)
        for policy in (None, "nrbe", "sweep"):
            error, covered = np.mean(list(pool.map(partial(occupancy_errors, policy), seeds(2))), axis=(0, 1))
            text = f"{100 * error:.1f} points; {covered:.0%} of intervals cover"
            measure = (
                f"Occupancy error of narrow, wide and nested bands, under {f'`{policy}`' if policy else 'the default'}"
            )
            row(measure, text, "3 points; 90%", error <= 0.03 and covered >= 0.9)
        ours_s, sweep_s = pool.map(all_seen_s, (None, "sweep"))
        text = f"{ours_s:.1f} s against {sweep_s:.1f} s: {ours_s / sweep_s:.2f}x"
        row("Seeing every band of `24M:1700M:1M`, against a sweep", text, "at most 1.1x", ours_s <= 1.1 * sweep_s)
        for burst_s in (0.05, 1):
            counts = list(pool.map(partial(changes_in_a_tie, burst_s), seeds(2)))
            measure = f"Changes of advice in an hour of two tied channels, {burst_s:g} s bursts"
            row(measure, ", ".join(map(str, counts)), "at most 2", max(counts) <= 2)
