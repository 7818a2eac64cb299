"""The lab against an independent implementation of the same formulas, and the cost of `compare paper`.

A figure agrees if it lies within four standard errors, of the two taken together. The paper's six policies come from
the real command, at its full size, on two workers. Its memory is the peak of the sum over all its processes. To save
time, the other policies and the survey's problems get fewer runs.
"""

import csv
import math
import subprocess
import time
from contextlib import suppress

import psutil

from benchmarks.common import BUILD, ROOT, SDR_SENSE, row
from sdr_sense.lab import compare, load_experiment, local_workers
from sdr_sense.lab.experiment import standard_error

RUNS = 250

# Regret and its standard error over 1,000 runs, in the scenarios abrupt, drift and stationary.
PAPER = {
    "nrbe:gamma=0.9982,max_gap=1780": [(611.49, 2.93), (963.12, 4.61), (115.34, 1.79)],
    "wrbe:window=1780": [(934.18, 4.54), (1281.94, 6.66), (101.42, 0.52)],
    "d-ucb:gamma=0.9982,xi=0.15": [(758.34, 1.16), (1788.88, 1.85), (582.84, 1.00)],
    "sw-ucb:window=1780,xi=0.6": [(932.90, 6.77), (1176.17, 4.01), (268.00, 0.79)],
    "exp3s:gamma=0.0658,alpha=5e-5": [(1040.68, 3.52), (2708.51, 9.71), (500.33, 1.28)],
    "ucb": [(1652.15, 2.12), (2313.56, 23.84), (32.17, 0.33)],
}
OTHERS = {
    "nrbe:gamma=0.98,max_gap=1700": [(435.01, 4.15), (714.41, 3.95), (113.41, 1.88)],
    "wrbe:window=800": [(607.51, 2.43), (1196.93, 4.17), (187.76, 0.70)],
    "rbe": [(1699.01, 1.98), (3466.36, 36.88), (38.90, 0.38)],
    "d-ucb:gamma=0.9982,xi=0.0375": [(529.32, 1.61), (897.57, 2.50), (209.87, 0.72)],  # without the factor 2
    "epsilon-greedy:epsilon=0.05,gamma=0.9982": [(716.07, 3.79), (1236.16, 6.38), (209.82, 0.64)],
    "epsilon-greedy:epsilon=0.05,gamma=0.98": [(460.29, 2.34), (1011.10, 3.54), (315.92, 0.57)],
    "sweep": [(2800.10, 0.005), (7836.79, 24.87), (4000.20, 0.005)],
}
# The share of the slots on the best band, and its standard error, both in parts of 10,000.
SURVEY_SHARES = {
    "neutral": {"ucb-delta": (8651, 1), "ucb1": (9123, 1), "ucb1-tuned": (9796, 1), "ucb-v": (9659, 1)},
    "steady": {
        "mv-lcb": (7287, 4),
        "phi-lcb": (7287, 4),
        "mv-ucb": (8506, 6),
        "gra-ucb": (9558, 4),
        "gra-ucb:bound=upper": (9524, 64),
        "ara-ucb": (9648, 4),
        "ara-ucb:bound=upper": (9709, 3),
    },
    "tolerant": {
        "mv-lcb:rho=5": (7526, 6),
        "phi-lcb:rho=5": (5999, 4),
        "mv-ucb:rho=5": (8154, 6),
        "gra-ucb:rho=5": (8730, 5),
        "gra-ucb:rho=5,bound=upper": (4597, 137),
        "ara-ucb:rho=5": (8705, 5),
        "ara-ucb:rho=5,bound=upper": (8687, 6),
    },
    "lock-out": {
        "mv-lcb": (8537, 3),
        "phi-lcb": (8537, 3),
        "mv-ucb": (9402, 2),
        "gra-ucb": (9876, 1),
        "gra-ucb:bound=upper": (7804, 131),
        "ara-ucb": (9900, 1),
        "ara-ucb:bound=upper": (9911, 1),
    },
    "tail": {"cvar-ucb": (9849, 3), "ra-lcb:risk=cvar": (9498, 1), "ra-lcb:risk=deviation": (8817, 14)},
}
# Mean-variance regret in the scenario steady, likewise.
SURVEY_REGRETS = {
    "mv-lcb": (389, 1),
    "phi-lcb": (389, 1),
    "mv-ucb": (217, 1),
    "gra-ucb": (64, 1),
    "gra-ucb:bound=upper": (65, 9),
    "ara-ucb": (51, 1),
    "ara-ucb:bound=upper": (43, 1),
}
SCENARIOS = ["abrupt", "drift", "stationary"]


def errors_off(ours, theirs):
    return abs(ours[0] - theirs[0]) / math.hypot(ours[1], theirs[1])


def regret_rows(ours, reference):
    for policy, theirs in reference.items():
        figures = [ours[scenario, policy] for scenario in SCENARIOS]
        measured = " / ".join(f"{mean:.0f} ± {error:.1f}" for mean, error in figures)
        target = " / ".join(f"{mean:.0f}" for mean, _ in theirs)
        row(f"Regret of `{policy}`", measured, target, max(map(errors_off, figures, theirs)) <= 4)


def paper_command():
    folder = BUILD / "paper"
    command = [*SDR_SENSE, "compare", "paper", "-o", folder, "--overwrite", "--workers", "2"]
    began_s, peak_mb, cpu_s = time.perf_counter(), 0.0, {}
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [child, *child.children(recursive=True)]
                peak_mb = max(peak_mb, sum(process.memory_info().rss for process in family) / 1e6)
                cpu_s |= {process.pid: sum(process.cpu_times()[:2]) for process in family}
            time.sleep(0.2)
    if child.returncode:
        raise SystemExit(f"{command} failed")
    wall_s = time.perf_counter() - began_s
    row("`compare paper`, time", f"{wall_s:.0f} s ({sum(cpu_s.values()):.0f} s of CPU)", "about 60 s", wall_s < 70)
    row("`compare paper`, memory", f"{peak_mb:.0f} MB", "500 MB", peak_mb < 500)
    with (folder / "results.csv").open() as file:
        ours = {(r["scenario"], r["policy"]): (float(r["regret"]), float(r["stderr"])) for r in csv.DictReader(file)}
    regret_rows(ours, PAPER)


def other_policies(executor, runs):
    scenarios = [scenario.model_copy(update={"runs": runs}) for scenario in load_experiment("paper").scenarios]
    results = compare(scenarios, list(OTHERS), executor=executor)
    regret_rows({(r.world.name, r.policy): (r.regret, r.stderr) for r in results}, OTHERS)


def survey_row(measure, values, reference):
    off = {
        policy: errors_off((1e4 * values[policy].mean(), 1e4 * standard_error(values[policy])), theirs)
        for policy, theirs in reference.items()
    }
    worst = max(off, key=off.get)
    figures = f"{len(off)} policies; the furthest, `{worst}`, is {off[worst]:.1f} standard errors off"
    row(measure, figures, "4", off[worst] <= 4)


def survey(executor, runs):
    experiment = load_experiment(ROOT / "sim" / "experiments" / "survey.yaml")
    for name, shares in SURVEY_SHARES.items():
        scenario = experiment.scenario(name)
        scenario = scenario.model_copy(update={"runs": scenario.runs * runs // 1000})
        scores = {result.policy: result.score for result in compare([scenario], list(shares), executor=executor)}
        survey_row(f"Survey, {name}: share on the best band", {p: s.best_share for p, s in scores.items()}, shares)
        if name == "steady":
            survey_row("Survey, steady: mean-variance regret", {p: s.regret for p, s in scores.items()}, SURVEY_REGRETS)


def main():
    paper_command()
    with local_workers() as executor:
        other_policies(executor, RUNS)
        survey(executor, RUNS)
