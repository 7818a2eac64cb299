"""Learning periods, and the policy that keeps appointments, over an ideal detector."""

import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdr_sense.cli.comparison import run_comparison
from sdr_sense.lab.hunts import Hunt, IdealScanner, run_hunt
from sdr_sense.sensing.scan.period import Burst, PeriodEstimator
from tests.scenes import scene

SMALL = {"name": "small", "emitters": 3, "tunings": 8, "period": [1, 3], "burst": [0.02, 0.04], "duration": 60}


def hear(estimator, *starts_s, length_s=0.05):
    for start_s in starts_s:
        estimator.add_packet(Burst(start_s, start_s + length_s, start_seen=True, end_seen=True), 0.002)
    estimator.next_window_s(starts_s[-1] + 0.9, starts_s[-1])


@settings(max_examples=20)
@given(st.floats(2, 30), st.integers(0, 1000))
def test_a_period_follows_from_scattered_catches(period_s, seed):
    rng, estimator = np.random.default_rng(seed), PeriodEstimator()
    beats = np.cumsum([*rng.integers(1, 12, 8), 3, 2])
    hear(estimator, *(beats * period_s + rng.normal(0, 0.005, len(beats))))
    assert estimator.period_s == pytest.approx(period_s, rel=0.002)


def test_a_period_is_not_doubled_when_most_bursts_fall_on_even_cycles():
    estimator = PeriodEstimator()
    hear(estimator, *(2.0 * cycle for cycle in (6, 8, 16, 18, 26, 32, 37, 45, 48, 50)))
    assert estimator.period_s == pytest.approx(2.0, rel=0.002)


def test_bursts_at_random_have_no_period():
    estimators = [PeriodEstimator() for _ in range(20)]
    for seed, estimator in enumerate(estimators):
        hear(estimator, *np.cumsum(1 + np.random.default_rng(seed).exponential(10, 16)))
    assert [estimator.period_s for estimator in estimators] == [None] * 20


def test_packets_that_are_repeated_count_as_one_burst():
    hear(estimator := PeriodEstimator(), *(7.0 * beat + 0.1 * repeat for beat in range(10) for repeat in range(3)))
    assert (estimator.period_s, estimator.length_s) == pytest.approx((7.0, 0.25), rel=0.01)


def test_appointments_catch_most_bursts_and_the_search_goes_on():
    ours, sweep = (run_hunt(Hunt.check(SMALL), policy, 1) for policy in ("appointments", "sweep"))
    caught, swept = (score.caught[5:].sum() / score.sent[5:].sum() for score in (ours, sweep))
    assert caught > max(0.85, 4 * swept) and ours.periods == 1
    assert ours.delay_s < 1.5 * sweep.delay_s


def test_a_changed_period_is_learnt_and_silent_or_steady_emitters_get_no_extra_time():
    def beacon(mhz, period_s, *spell_s):
        duty = {"jump": {0: 0, spell_s[0]: 0.06 / period_s, spell_s[1]: 0}}
        return {"center": mhz * 1e6, "width": 25e3, "snr_db": 15, "period": period_s, "duty": duty}

    steady = {"center": 425.5e6, "width": 25e3, "snr_db": 30}
    radio = scene(["420M:427M"], beacon(421, 1.5, 0, 15), beacon(421, 2.3, 15, 99), beacon(423, 1.1, 0, 15), steady)
    looks = np.zeros(4)
    with IdealScanner([radio], duration_s=50, seed=1) as scanner:
        for step in scanner.steps():
            for seen in step.looks if scanner.now_s > 35 else ():
                looks[seen.bands] += len(seen.t_s)
        assert [s.period_s for s in scanner.status().signals] == [
            pytest.approx(2.3, 0.01),
            pytest.approx(1.1, 0.01),
            None,
        ]
    changed, silent, empty, carrier = looks
    assert (silent, carrier) == pytest.approx((empty, empty), rel=0.1) and changed > 1.3 * empty


def test_a_radio_that_arrives_early_holds_no_more_samples_at_once():
    beacon = {"center": 421e6, "width": 25e3, "snr_db": 15, "period": 3, "duty": 0.05}
    radio = scene(["420M:423M"], beacon, receiver={"retune": 0.2})
    with IdealScanner([radio], duration_s=60, seed=1) as scanner:
        stays_s = [len(looks.t_s) * looks.duration_s for step in scanner.steps() for looks in step.looks]
        assert scanner.status().signals[0].period_s == pytest.approx(3, rel=0.01)
    assert max(stays_s) < 0.06


def test_compare_scores_a_hunt(tmp_path, capsys):
    hunt = SMALL | {"duration": 12}
    (tmp_path / "hunt.yaml").write_text(f"policies: [appointments, sweep]\nruns: 1\nhunts: [{hunt}]")
    run_comparison({"experiment": str(tmp_path / "hunt.yaml"), "workers": 1, "output": tmp_path / "out"})
    assert "bursts caught" in capsys.readouterr().out and len(list((tmp_path / "out").glob("*.png"))) == 1
    with (tmp_path / "out" / "results.csv").open() as file:
        delays_s = {row["policy"]: float(row["delay_s"]) for row in csv.DictReader(file)}
    assert delays_s["appointments"] > delays_s["sweep"] == pytest.approx(8 * 0.032 / 2, rel=0.05)
