import math
import resource
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

import numpy as np
import pytest

from sdr_sense import Band, Sensor
from sdr_sense.errors import InputError
from sdr_sense.history import History, backlog, keeper
from sdr_sense.outputs.history import read_timeline
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio
from tests.history.stored import stored
from tests.waiting import wait_for


@contextmanager
def full_disk():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(keeper, "SAVE_EVERY_S", 0.01)


def test_a_restart_resumes_the_totals_the_policy_and_the_advice(running):
    with running() as run:
        before, totals, learnt = run.sense(200), run.sensor.status().totals, run.sensor.policy.state()
    with running(later_s=3600) as run:
        after = run.sensor.status()
        assert (after.slots, after.advice.best) == (200, before.advice.best)
        assert [band.looks for band in after.bands] == [band.looks for band in before.bands]
        np.testing.assert_allclose(run.sensor.status().totals.values, totals.values, rtol=1e-6)  # single precision
        np.testing.assert_equal(run.sensor.policy.state(), learnt)
        assert run.sense(50).slots == 250


def test_a_closed_history_is_one_plain_file(running, path):
    with running() as run:
        run.sense(5)
    assert stored(path, run.sensor.bands).slots == 5
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("jump", ["suspend", "forward", "back"])
def test_a_suspend_or_a_clock_step_is_a_gap(running, path, bands, jump):
    with running(live=True) as run:
        run.sense(100)
        if jump == "suspend":
            run.radio.wait_until(run.radio.now_s + 86400)
        else:
            run.radio.epoch_s += 86400 if jump == "forward" else -run.sensor.now_s
        run.sense(100)
    sums = stored(path, bands)
    assert sums.slots == 200
    assert sums.totals().looks.tolist() == run.sensor.status().totals.looks.tolist()
    assert sums.totals().known_s.max() < 250
    assert len(read_timeline(path, ["free"], 0, math.inf, 3600)) == (1 if jump == "back" else 2)


def test_a_band_is_known_by_its_edges_and_none_is_forgotten(running, path, bands):
    with running() as run:
        first = run.sense(100)
    changed = [Band("free", 930e6, 930.5e6), replace(bands[2], name="renamed")]
    with running(changed, policy="sweep") as run:
        assert [band.looks for band in run.sensor.status().bands] == [0, first.band("free").looks]
        second = run.sense(40)
    with running() as run:
        looks = [first.band("busy").looks, first.band("half").looks, second.band("renamed").looks]
        assert [band.looks for band in run.sensor.status().bands] == looks


def test_another_policy_keeps_the_totals_and_learns_afresh(running, tmp_path):
    with running() as run:
        run.sense(50)
    with running(policy="nrbe:gamma=0.5") as run, running(policy="nrbe:gamma=0.5", path=tmp_path / "new") as fresh:
        assert run.sensor.status().slots == 50
        np.testing.assert_equal(run.sensor.policy.state(), fresh.sensor.policy.state())


@pytest.mark.parametrize("retention_s", [1800, 86400 + 1800])
def test_with_a_retention_the_summary_covers_what_is_kept(running, path, bands, retention_s):
    with running(pause_s=retention_s / 50, retention_s=retention_s) as run:
        status = run.sense(150)
    kept = stored(path, bands)
    assert status.slots == kept.slots == pytest.approx(52, abs=2)
    np.testing.assert_allclose(run.sensor.status().totals.values, kept.values, rtol=1e-4, atol=1e-6 * kept.values.max())
    with running(later_s=100 * retention_s, pause_s=retention_s / 50, retention_s=retention_s) as run:
        run.sense(60)
    assert stored(path, bands).slots == pytest.approx(52, abs=2)
    assert read_timeline(path, ["free"], 0, run.radio.epoch_s, 3600) == []


@pytest.mark.parametrize("retention_s", [1800, 86400 + 1800])
@pytest.mark.parametrize("restart", [False, True])
def test_a_wrong_step_of_the_clock_expires_at_most_a_tenth(running, path, bands, retention_s, restart):
    years_s, options = 10 * 365 * 86400, {"pause_s": retention_s / 50, "retention_s": retention_s}
    with running(**options) as run:
        run.sense(50)
        true_until_s = run.radio.epoch_s + 2 * retention_s
        if not restart:
            run.radio.epoch_s += years_s
            run.sense(2)
    for again in range(2 * restart):  # the second finds the wrong time in the history too
        with running(later_s=years_s + again * retention_s / 50, **options) as run:
            run.sense(1)
    assert stored(path, bands, 0, true_until_s).slots >= 42


def test_expiry_goes_on_once_the_clock_is_put_right(running, path, bands):
    with running(pause_s=36, retention_s=1800) as run:
        for step_s in (1e8, -1e8):
            run.sense(5)
            run.radio.epoch_s += step_s
        run.sense(150)
    assert stored(path, bands).slots == pytest.approx(52 + 5, abs=2)


def test_nothing_is_deleted_without_a_retention(running):
    with running() as run:
        run.sense(20)
    with running(later_s=20 * 365 * 86400) as run:
        assert run.sense(20).slots == 40


def test_a_reader_sees_the_minute_in_progress(running, path, bands, eager):
    with running(live=True) as run:
        run.sense(90)
        wait_for(lambda: stored(path, bands).slots == 90)


def test_a_second_writer_is_refused_under_any_name(running, path):
    (link := path.with_name("link")).symlink_to(path)
    with running() as run:
        with pytest.raises(InputError, match="another sdr-sense is writing"), running(path=link):
            pass
        run.sense(10)
    assert stored(path, run.sensor.bands).slots == 10


def execute(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: execute(path, "PRAGMA user_version = 3"), "newer sdr-sense"),
        (lambda path: execute(path, "PRAGMA application_id = 0"), "not an sdr-sense history"),
        (lambda path: path.write_text("band,looks\n" * 100), "not an sdr-sense history"),
        (lambda path: path.write_text("\n"), "not an sdr-sense history"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "damaged"),
        (lambda path: overwrite(path, 2 * 4096, bytes(4096)), "damaged"),
        (lambda path: overwrite(path, 3 * 4096 - 20, b"x"), "damaged"),
        (lambda path: execute(path, "DROP TABLE learnt"), "damaged"),
        (lambda path: execute(path, "DROP TABLE events"), "damaged"),
        (lambda path: execute(path, "UPDATE series SET description = '{}'"), "damaged"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_untouched(running, path, spoil, message):
    with running() as run:
        run.sense(10)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(InputError, match=message), running():
        pass
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_full_disk_delays_the_history_and_loses_nothing(running, path, bands, eager, caplog):
    with running(live=True) as run:
        with full_disk():
            run.sense(200)
            wait_for(lambda: "cannot be written" in caplog.text)
        wait_for(lambda: stored(path, bands).slots == 200)
    assert run.history.dropped == 0


def test_a_disk_that_stays_full_costs_bounded_memory_and_counts_the_loss(running, path, bands, monkeypatch):
    monkeypatch.setattr(backlog, "_MAX_BYTES", 2000)
    with running(live=True, pause_s=30) as run, full_disk():
        status = run.sense(100)
    assert run.history.dropped > 50
    assert stored(path, bands).totals().looks.sum() + run.history.dropped == sum(b.looks for b in status.bands)


def test_a_replay_fails_rather_than_lose_history(running):
    with ExitStack() as until_closed, pytest.raises(InputError, match="free some space"), running() as run:
        run.sense(10)
        until_closed.enter_context(full_disk())


KILLER = """
import os, random, signal, sys, time
from sdr_sense import Sensor, open_radio
from pathlib import Path
from sdr_sense.history import History, keeper, read_history

keeper.SAVE_EVERY_S = 0.0
random.seed(1)
path, saved = Path(sys.argv[1]), 0
sensor = Sensor([open_radio("sim")], policy="sweep", duration_s=1e9, dwell_s=0.001)
steps = sensor.steps()
next(step for step in steps if step.looks)
for kill in range(100):
    if not (child := os.fork()):
        history = History(path, sensor)
        history.open()
        for step in steps:
            history.write(step)
            sensor.radios[0].wait_until(sensor.now_s + 20)
    time.sleep(random.uniform(0, 0.05 if saved else 0.002 * kill**2))
    os.kill(child, signal.SIGKILL)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    if os.path.exists(path):
        with read_history(path) as reader:
            reader.check()
            if not (series := reader.series.get(1)):
                continue
            total, minutes = reader.total(series), reader.timeline(series, 0, 1e10, 60)
        assert total.slots >= saved
        assert total.slots == total.totals().looks.sum() == sum(totals.looks.sum() for _, totals in minutes)
        saved = total.slots
print(saved)
"""


def test_the_file_is_whole_after_each_of_100_kills_amid_constant_saving(path):
    done = subprocess.run([sys.executable, "-c", KILLER, path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 0


def test_simulated_and_real_air_never_share_a_history(running, path):
    with running() as run:
        run.sense(5)
    before = path.read_bytes()
    with pytest.raises(InputError, match="holds simulated air"), running(simulated=False):
        pass
    assert path.read_bytes() == before


def test_levels_at_another_gain_are_not_averaged_but_occupancy_carries_on(running):
    with running() as run:
        first = run.sense(60).band("free")
    with running(gain=30, later_s=3600) as run:
        resumed = run.sensor.status().band("free")
        assert (resumed.looks, resumed.noise_db) == (first.looks, None)
        assert run.sense(20).band("free").noise_db == pytest.approx(first.noise_db, abs=0.5)


def test_another_radio_with_other_segments_carries_on_from_the_busiest(running, bands):
    wide = [Band("wide", 899e6, 905e6), bands[2]]
    with running(wide, policy="sweep") as run:
        run.sense(40)
    with running(wide, name="other", sample_rate_hz=10e6, later_s=3600) as run:
        assert [band.occupancy for band in run.sensor.status().bands] == pytest.approx([1, 0], abs=0.06)


def test_a_wide_band_keeps_the_users_of_all_its_segments_under_another_sample_rate(tmp_path):
    users = [
        {"center": hz, "width": "200k", "snr_db": 15, "burst": "20ms", "duty": 0.2} for hz in (901e6, 903e6, 905e6)
    ]
    occupancies = []
    for sample_rate, duration_s in ("2.4M", 10), ("1M", 0.3):
        radio = SimRadio(Scene.check({"emitters": users, "receiver": {"sample_rate": sample_rate}}), seed=1)
        with Sensor([radio], [Band("wide", 900.5e6, 905.9e6)], policy="sweep", duration_s=duration_s) as sensor:
            history = History(tmp_path / "wide.db", sensor)
            sensor.start()
            history.open()
            for step in sensor.steps():
                history.write(step)
            history.close(status := sensor.status())
        occupancies.append(status.bands[0].occupancy)
    assert occupancies[0] > 0.45 and occupancies[1] == pytest.approx(occupancies[0], abs=0.05)


SCENE = """
start: {start}
bands: [a=433.8M:434M, b=434.2M:434.4M]
emitters:
  - {{center: 434.3M, width: 150k, snr_db: 15, burst: 20ms, duty: 0.2}}
  - {{center: 433.9M, width: 150k, snr_db: 20, slot: 1s, duty: {jam}}}
receiver: {{sample_rate: 1M}}
"""


@pytest.mark.parametrize("jams", [[0, 1], ["{jump: {0s: 0, 44s: 1}}"]], ids=["in a later run", "in the last seconds"])
def test_a_clean_past_never_excuses_a_jammed_present(cli, tmp_path, jams):
    for month, (jam, length) in enumerate(zip(jams, ("50s", "6s"), strict=False), 3):
        (tmp_path / "air.yaml").write_text(SCENE.format(start=f"2026-0{month}-01T10:00:00Z", jam=jam))
        best = cli("run", "sim:air.yaml", "-e", length, "--history", "h.db", "-F", "best").stdout
    assert best == cli("report", "h.db", "-F", "best").stdout == "b\n"
