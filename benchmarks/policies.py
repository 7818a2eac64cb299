"""The policies' speed, and the whole chain's regret.

Against SMPyBandits 0.9.7, which gets an environment of its own: both play the paper's first scenario with the same
parameters, in processor time on one core, the best of three. The peer's loop holds only its `choice` and `getReward`,
on rewards drawn beforehand. Ours is the lab's whole job on 1,000 runs: drawing, choosing, learning and scoring.

A live decision is one `choose` and one `update`, with one run.

The whole chain is simulated IQ, the detector and NRBE on the same scenario, one band a look and no looks but the
policy's. Regret is counted as in the lab, from the bands' true means. Ideal sensing gives 611 with a standard deviation
of 93 a run, so few runs would say little. Each run is therefore paired with one that has the same spells of activity
and a perfect detector.
"""

import json
import subprocess
import sys
import time
from functools import partial

import numpy as np

from benchmarks.common import BUILD, cpu_s, row
from sdr_sense import Sensor, make_policy
from sdr_sense.lab import evaluate, load_experiment, local_workers
from sdr_sense.lab.experiment import standard_error
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio

# Its newest release does not import with a later SciPy.
PEER = ["smpybandits==0.9.7", "scipy==1.13.1", "numpy==2.2.6"]
PAIRS = {
    "ucb": "UCBalpha(3, alpha=1)",
    "sw-ucb:window=1780,xi=0.6": "SWUCB(3, tau=1780, alpha=0.6)",
    "exp3s:gamma=0.0658,alpha=5e-5": "Exp3S(3, gamma=0.0658, alpha=5e-5)",
}
PEER_SCRIPT = """
import json, time, numpy as np
from SMPyBandits.Policies import Exp3S, SWUCB, UCBalpha
means = np.tile([0.5, 0.4, 0.3], ({slots}, 1))
means[2999:4999, 2] = 0.9
rewards = (np.random.random(means.shape) < means).astype(float).tolist()
times = []
for _ in range(3):
    policy = {policy}
    policy.startGame()
    began = time.process_time()
    for reward in rewards:
        arm = policy.choice()
        policy.getReward(arm, reward[arm])
    times.append(time.process_time() - began)
print(json.dumps(min(times)))
"""
TIMED_SLOTS = 6000
NRBE = "nrbe:gamma=0.9982,max_gap=1780"
CHAIN_RUNS = 4
LOOK_S = 0.004096


def peer_python():
    python = BUILD / "smpybandits" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    if subprocess.run([python, "-c", "import SMPyBandits.Policies"], capture_output=True).returncode:
        subprocess.run([python, "-m", "pip", "install", "-q", "--only-binary=scipy,numpy", *PEER], capture_output=True)
    return python


def against_smpybandits():
    python = peer_python()
    scenario = load_experiment("paper").scenario("abrupt").model_copy(update={"slots": TIMED_SLOTS})
    for ours, theirs in PAIRS.items():
        measure = f"Monte Carlo decisions a second, {ours.partition(':')[0]}"
        script = PEER_SCRIPT.format(slots=TIMED_SLOTS, policy=theirs)
        peer = subprocess.run([python, "-c", script], capture_output=True, text=True)
        if peer.returncode:
            row(measure, f"skipped: {' '.join(PEER)} would not install on this Python; try 3.11")
            continue
        their_rate = TIMED_SLOTS / json.loads(peer.stdout.splitlines()[-1])
        our_rate = TIMED_SLOTS * scenario.runs / cpu_s(partial(evaluate, scenario, ours))
        ratio = our_rate / their_rate
        figures = f"{our_rate / 1e6:.1f} million against {their_rate:,.0f}: {ratio:.0f}x"
        row(measure, figures, "200x SMPyBandits", ratio >= 200)


def live_decision_us(name, bands, slots=3000):
    policy = make_policy(name, bands, seed=1)
    rng = np.random.default_rng(1)
    rewards = list((rng.random((slots, 1, bands)) < rng.random(bands)).astype(float))
    masks = list(np.eye(bands, dtype=bool)[:, np.newaxis])

    def decide():
        for reward in rewards:
            policy.update(reward, masks[policy.choose()[0]])

    return cpu_s(decide, repeats=5) / slots * 1e6


def chain_regrets(seed):
    """One run through IQ and detector, the same run with the truth as its reward, and the share of wrong verdicts."""
    scenario = load_experiment("paper").scenario("abrupt")
    means = np.concatenate([stretch.worth[:, :, 0] for stretch in scenario.stretches(1)])
    centers_hz = (902e6, 912e6, 922e6)
    emitters = [
        {"center": center_hz, "width": 200e3, "snr_db": 10, "slot": LOOK_S, "duty": {"jump": duty}}
        for center_hz, group in zip(centers_hz, scenario.bands, strict=True)
        for duty in [{(slot - 1) * LOOK_S: 1 - mean for slot, mean in ({1: group.mean[0]} | group.steps).items()}]
    ]
    bands = [f"{center_hz - 100e3}:{center_hz + 100e3}" for center_hz in centers_hz]
    scene = Scene.check({"bands": bands, "emitters": emitters, "receiver": {"retune": 0, "sample_rate": 1e6}})
    radio = SimRadio(scene, seed)
    with Sensor([radio], policy=NRBE, slots=scenario.slots, dwell_s=LOOK_S, policy_only=True, seed=seed) as sensor:
        looks = list(sensor)
    assert len(looks) == scenario.slots and abs(looks[0].duration_s - LOOK_S) < 1e-9
    chosen = [sensor.names.index(look.band) for look in looks]
    idle = np.array([[radio.airtime(b, look.t_s, look.t_s + LOOK_S) < 0.5 for b in sensor.bands] for look in looks])
    ideal, ideally_chosen = make_policy(NRBE, 3), []
    for truth in idle:
        ideally_chosen.append(ideal.choose()[0])
        ideal.update(truth[np.newaxis], np.arange(3)[np.newaxis] == ideally_chosen[-1])
    slots = np.arange(scenario.slots)
    # The detector's own looks at the noise floor take time too, so the scene runs a little ahead of the slots.
    means = means.take([round(look.t_s / LOOK_S) for look in looks], axis=0, mode="clip")
    wrong = np.mean(idle[slots, chosen] != [look.verdict == "idle" for look in looks])
    return *((means.max(axis=1) - means[slots, picks]).sum() for picks in (chosen, ideally_chosen)), wrong


def whole_chain(runs=CHAIN_RUNS):
    began_s = time.perf_counter()
    with local_workers(tasks=runs) as pool:
        sensed, ideal, wrong = np.array(list((pool.map if pool else map)(chain_regrets, range(runs)))).T
    error = 93 / runs**0.5
    figures = (
        f"{sensed.mean():.0f} ± {standard_error(sensed):.0f} in {runs} runs ({time.perf_counter() - began_s:.0f} s); "
        f"a perfect detector on the same activity {ideal.mean():.0f} ± {standard_error(ideal):.0f}; "
        f"{wrong.mean():.2%} of verdicts wrong"
    )
    row(
        "Regret of NRBE through IQ and detector",
        figures,
        f"611 ± {2 * error:.0f}",
        abs(sensed.mean() - 611) < 2 * error,
    )


def main():
    against_smpybandits()
    for bands, most_us in ((10, 30), (500, 1000), (10_000, None)):
        took_us = live_decision_us("nrbe", bands, 3000 if most_us else 300)
        target = f"{most_us} µs" if most_us else ""
        row(f"One live decision, nrbe, {bands:,} bands", f"{took_us:.1f} µs", target, most_us and took_us <= most_us)
    whole_chain()
