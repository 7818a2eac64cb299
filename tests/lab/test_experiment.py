import math
import time
from pathlib import Path

import numpy as np
import pytest

from benchmarks.lab import PAPER, SURVEY_REGRETS, SURVEY_SHARES
from sdr_sense import InputError
from sdr_sense.lab import Comparison, Scenario, compare, evaluate, load_experiment, local_workers
from sdr_sense.lab.experiment import standard_error


def scenario(bands, **keys):
    return Scenario.check({"name": "test", "bands": bands, "slots": 60, "runs": 3} | keys)


def always(band):
    class Always:
        def __init__(self, bands, runs):
            self.runs = runs

        def choose(self, allowed=None):
            return np.full(self.runs, band)

        def update(self, reward, seen):
            assert not reward[~seen].any()  # no peeking

    return Always


@pytest.mark.parametrize("workers", [1, 2])
def test_progress_moves_while_a_task_is_still_running(workers, tmp_path):
    class Stalls(always(0)):
        slots = 0

        def update(self, reward, seen):
            self.slots += 1
            while self.slots == 30 and not (tmp_path / "moved").exists():
                time.sleep(0.01)

    def note(share):
        shares.append(share)
        if share > 0:
            (tmp_path / "moved").touch()

    shares = []
    with local_workers(workers) as executor:
        Comparison([scenario([{"mean": 0.5}, {"mean": 0.4}])], [Stalls]).run(executor, note)
    assert 0 < min(filter(None, shares)) <= 0.5
    assert shares == sorted(shares) and shares[-1] == 1


def test_regret_agrees_with_an_independent_implementation():
    policy = "exp3s:gamma=0.0658,alpha=5e-5"  # the one that no exact sequence of choices can check
    result = evaluate(load_experiment("paper").scenario("abrupt"), policy, runs=40)
    expected, error = PAPER[policy][0]
    assert result.regret == pytest.approx(expected, abs=4 * math.hypot(error, result.stderr))
    assert result.score.curve[-1] == pytest.approx(result.regret)


def test_mean_variance_regret_agrees_with_an_independent_implementation():
    steady = load_experiment(Path(__file__).parents[2] / "sim/experiments/survey.yaml").scenario("steady")
    score = evaluate(steady, "mv-lcb", runs=30).score
    for ours, theirs in ((score.regret, SURVEY_REGRETS), (score.best_share, SURVEY_SHARES["steady"])):
        expected, error = np.divide(theirs["mv-lcb"], 1e4)
        assert ours.mean() == pytest.approx(expected, abs=4 * math.hypot(error, standard_error(ours)))


@pytest.mark.parametrize(
    ("keys", "regret"),
    [
        ({}, 60 * (0.8 - 0.5)),
        ({"radios": 2}, 60 * (0.8 + 0.6 - 1.0)),
        ({"radios": 2, "per_tuning": 2}, None),
        ({"measure": "cvar", "alpha": 0.5}, 60 * (0.6 - 0.8 / 4)),
    ],
)
def test_a_sweeps_regret_is_what_arithmetic_gives(keys, regret):
    world = scenario([{"mean": mean} for mean in (0.2, 0.4, 0.6, 0.8)], runs=200, **keys)
    result = evaluate(world, "sweep")
    if regret is None:  # either band of each tuning, at random
        assert result.regret == pytest.approx(60 * (0.4 + 0.8 - 1.0), abs=4 * result.stderr)
    else:
        assert result.regret == pytest.approx(regret)


def test_every_policy_meets_the_same_draws_whatever_else_is_compared():
    world, other = scenario([{"count": 3, "mean": [0, 1]}]), scenario([{"count": 2, "mean": 0.5}], name="other")
    alone = evaluate(world, always(1)).score.reward
    *_, one, two = compare([other, world], {"x": "exp3s", "one": always(1), "two": always(1)})
    assert (alone == one.score.reward).all() and (alone == two.score.reward).all()
    assert (alone != evaluate(world, always(1), seed=1).score.reward).any()


def test_workers_change_no_number_and_can_run_a_local_class():
    worlds, policies = [scenario([{"count": 100, "mean": [0, 1]}], runs=121)], ["exp3s", always(1)]
    with local_workers(2) as executor:
        spread = compare(worlds, policies, executor=executor)
    for here, there in zip(compare(worlds, policies), spread, strict=True):
        assert len(np.unique(here.score.regret)) == 121
        np.testing.assert_equal(vars(here.score), vars(there.score))


@pytest.mark.parametrize(
    ("band", "keys", "message"),
    [(3, {}, "from 0 to 2"), (-1, {}, "from 0 to 2"), (0.5, {}, "from 0 to 2"), (0, {"radios": 2}, "not allowed")],
)
def test_a_wrong_choice_is_named(band, keys, message):
    with pytest.raises(InputError, match=f"policy Always: .*{message}"):
        evaluate(scenario([{"count": 3, "mean": 0.5}], **keys), always(band))
