from pathlib import Path

import numpy as np
import pytest

from sdr_sense import InputError
from sdr_sense.lab import Comparison, Scenario, load_experiment

EXPERIMENTS = Path(__file__).parents[2] / "sim" / "experiments"


def unroll(group, slots=2000, runs=50):
    """Rewards and means, each (slots, runs)."""
    stretches = list(Scenario.check({"name": "test", "bands": [group], "slots": slots}).stretches(runs, 1))
    return np.broadcast_arrays(*(np.concatenate([stretch[k][:, 0] for stretch in stretches]) for k in (0, 1)))


@pytest.mark.parametrize(
    "group",
    [
        {"mean": [0.2, 0.8]},
        {"mean": 0.3, "spread": 0.2},
        {"mean": 0.5, "drift": 0.05},
        {"mean": 0.5, "swing": 0.4, "period": 300},
        {"mean": [0.2, 0.8], "spell": [2, 50], "errors": 0.1},
        {"mean": [0.3, 0.9], "snr_db": [5, 25], "jumps": 0.01},
    ],
)
def test_the_stated_mean_is_the_expected_reward(group):
    reward, mean = unroll(group)
    assert reward.min() >= 0 and reward.max() <= 1
    for half in (mean <= np.median(mean), mean >= np.median(mean)):
        assert (reward - mean)[half].mean() == pytest.approx(0, abs=4 * 0.5 / np.sqrt(half.sum()))


def test_steps_count_slots_from_one():
    assert unroll({"mean": 0.3, "steps": {3: 0.9, 5: 0.1}}, 6)[1][:, 0].tolist() == [0.3, 0.3, 0.9, 0.9, 0.1, 0.1]


def test_spells_fade_at_the_stated_rate():
    idle = unroll({"mean": 0.3, "spell": 10})[0]
    assert idle.mean() == pytest.approx(0.3, abs=0.02)
    assert np.corrcoef(idle[:-10].ravel(), idle[10:].ravel())[0, 1] == pytest.approx(1 / np.e, abs=0.03)


def test_drift_and_jumps_carry_across_stretches():
    assert np.abs(np.diff(unroll({"mean": 0.5, "drift": 0.01})[1], axis=0)).max() <= 0.01
    assert (np.diff(unroll({"mean": [0, 1], "jumps": 0.01})[1], axis=0) != 0).mean() == pytest.approx(0.01, rel=0.13)


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ({"bands": [{"mean": 50}]}, "between 0 and 1"),
        ({"bands": [{"mean": [0.8, 0.2]}]}, "in that order"),
        ({"bands": [{"mean": [0.1, 0.2, 0.3]}]}, "LOW, HIGH"),
        ({"bands": [{"maen": 0.5}]}, "did you mean 'mean'"),
        ({"bands": [{"mean": 0.9, "spread": 0.2}]}, "spread must stay"),
        ({"bands": [{"mean": 0.5, "drift": 0.1, "jumps": 0.1}]}, "at most one"),
        ({"bands": [{"mean": 0.5}], "radios": 2}, "2 radios"),
        ({"bands": [{"mean": 0.5, "count": 9000}] * 2}, "too many"),
        ({"bands": [{"mean": 0.5, "drift": 0.1}], "measure": "mean-variance"}, "do not change"),
    ],
)
def test_a_slip_is_named(scenario, message):
    with pytest.raises(InputError, match=message):
        Scenario.check({"name": "test", **scenario})


@pytest.mark.parametrize("path", sorted(EXPERIMENTS.glob("*.yaml")), ids=lambda path: path.stem)
def test_the_shipped_experiments_run(path):
    worlds = [scenario.model_copy(update={"slots": 20, "runs": 2}) for scenario in load_experiment(path).scenarios]
    results = Comparison(worlds).run()
    assert len(results) == sum(len(world.policies) for world in worlds) > 1
    assert all(np.isfinite(result.regret) for result in results)


def test_the_thirteen_scenarios_begin_with_the_papers():
    ours, papers = (load_experiment(source).scenarios for source in (EXPERIMENTS / "scenarios.yaml", "paper"))
    assert len(ours) == 13
    assert [scenario.bands for scenario in ours[:3]] == [scenario.bands for scenario in papers]


@pytest.mark.parametrize(
    "written",
    [
        "nrbe:gamma=0.9,max_gap=500",
        "[nrbe:gamma=0.9, max_gap=500]",
        "[{nrbe: {gamma: 0.9, max_gap: 500}}]",
        "\n- nrbe: gamma=0.9,max_gap=500",
    ],
)
def test_policies_as_people_write_them(tmp_path, written):
    (tmp_path / "a.yaml").write_text(f"Scenarios: [{{name: a, bands: [{{mean: 1}}]}}]\npolicies: {written}")
    assert load_experiment(tmp_path / "a.yaml").scenarios[0].policies == ["nrbe:gamma=0.9,max_gap=500"]
