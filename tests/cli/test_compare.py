import csv
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

SCENE = """
duration: 1s
receiver: {sample_rate: 1M}
bands: [busy=902M:902.2M, near=902.3M:902.5M, half=910M:910.2M, free=920M:920.2M]
emitters:
  - {center: 902.1M, width: 150k, snr_db: 15}
  - {center: 902.4M, width: 150k, snr_db: 15}
  - {center: 910.1M, width: 150k, snr_db: 15, period: 0.5s}
"""
OWN = """
import pathlib, time

class Stubborn:
    def __init__(self, bands, band=0): self.band = band
    def choose(self): return self.band
    def update(self, reward, seen): pass

class Broken(Stubborn):
    def choose(self): return 1 // 0

class Stuck(Stubborn):
    def choose(self):
        pathlib.Path("stuck").touch()
        time.sleep(100)
"""
SMALL = "slots: 50\nruns: 2\nscenarios: [{name: '=../[b]$x^$', bands: [{mean: 0.2}, {mean: 0.7}]}]\n"


def results(folder):
    with (folder / "results.csv").open() as file:
        return list(csv.DictReader(file))


def test_paper_writes_its_files_and_keeps_them(cli, tmp_path):
    command = ("compare", "paper", "--runs", 3, "--slots", 50, "--policy", "nrbe", "-o", "out", "--workers", 1)
    assert "nrbe:gamma=0.9982,max_gap=1780" in cli(*command).stdout
    names = ["abrupt", "drift", "stationary"]
    assert [row["scenario"] for row in results(tmp_path / "out")] == names
    assert all((tmp_path / "out" / f"regret-{name}.png").read_bytes().startswith(b"\x89PNG") for name in names)
    assert "--overwrite" in cli(*command, status=2).stderr


def test_a_race_scores_the_advice_against_seconds_beside_the_regret(cli, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    race = "races: [{name: far, channels: 12, spacing: 3M, burst: 5ms, times: [0.1, 3], runs: 4}]\n"
    (tmp_path / "race.yaml").write_text(race + "policies: [contest, sweep]")
    assert "at 3 s" in cli("compare", "race.yaml", "-o", "out", "--workers", 1).stdout
    rows = {(row["policy"], float(row["t_s"])): row for row in results(tmp_path / "out")}
    assert float(rows["contest", 3]["loss"]) < 0.05 < float(rows["contest", 0.1]["loss"])
    assert float(rows["contest", 3]["final_regret"]) > 0
    assert (tmp_path / "out" / "loss-far.png").read_bytes().startswith(b"\x89PNG")
    assert "own.py, line" in cli("compare", "race.yaml", "--policy", "own.py:Broken", "--workers", 1, status=2).stderr


def test_a_users_class_beside_the_experiment_and_an_odd_name(cli, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/own.py").write_text(OWN)
    (tmp_path / "in/small.yaml").write_text(SMALL + "policies: [own.py:Stubborn, own.py:Stubborn:band=1]")
    assert "=../[b]$x^$" in cli("compare", "in/small.yaml", "-o", "out", "--workers", 1).stdout
    assert [(row["scenario"], float(row["regret"])) for row in results(tmp_path / "out")] == [
        ("'=../[b]$x^$", 25),
        ("'=../[b]$x^$", 0),
    ]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["regret-b-x.png", "results.csv"]


def test_a_scene_is_scored_against_a_sweep_and_hindsight(cli, tmp_path):
    (tmp_path / "scene.yaml").write_text(SCENE)
    done = cli("compare", "scene.yaml", "--policy", "nrbe", "--span", "1M", "--runs", 20, "-o", ".", "--workers", 1)
    busy = {row["policy"]: float(row["busy_share"]) for row in results(tmp_path)}
    assert "4 bands in 3 tunings" in done.stdout and "A slot is one step of time" in done.stderr
    assert busy["sweep"] == pytest.approx((1 + 0.5 + 0) / 3, abs=0.05)
    assert busy["best band in hindsight (free)"] <= busy["nrbe"] < 0.15


def test_a_recording_is_scored_on_its_own_verdicts(cli, tmp_path):
    rng, count = np.random.default_rng(1), 250_000
    iq = rng.normal(size=(count, 2)) @ [1, 1j] + 5 * np.exp(2j * np.pi * 0.2 * np.arange(count))
    (iq / 100).astype(np.complex64).tofile(tmp_path / "tone.cf32")
    bands = ("-f", "quiet=99.94M:99.96M", "-f", "tone=100.04M:100.06M")
    lines = cli("compare", "tone.cf32", "--center", "100M", "-s", "250k", *bands, "--policy", "sweep").stdout
    assert "best band in hindsight (quiet)" in lines
    assert float(lines.split("sweep")[1].split()[-1].rstrip("%")) == pytest.approx(50, abs=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["papr"], "give paper"),
        (["paper", "--span", "1M"], "--span is for recordings"),
        (["sim", "--policy", "sweep,ucb"], "--policy sweep --policy ucb"),
        (["small.yaml"], "no policy to try"),
        (["small.yaml", "--policy", "own.py:Broken"], "own.py, line 10: ZeroDivisionError"),
    ],
)
def test_a_slip_is_named(cli, tmp_path, arguments, message):
    (tmp_path / "own.py").write_text(OWN)
    (tmp_path / "small.yaml").write_text(SMALL)
    assert message in cli("compare", *arguments, status=2).stderr


def test_ctrl_c_shows_what_was_finished(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    (tmp_path / "small.yaml").write_text(SMALL + "policies: [sweep, own.py:Stuck]")
    command = [sys.executable, "-m", "sdr_sense", "compare", "small.yaml", "--workers", "1"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
        while child.poll() is None and not (tmp_path / "stuck").exists():
            time.sleep(0.05)
        child.send_signal(signal.SIGINT)
        out, errors = child.communicate()
    assert child.returncode == 0
    assert "sweep" in out and "Stopped early" in errors
