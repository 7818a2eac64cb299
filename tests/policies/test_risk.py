import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import make_policy
from sdr_sense.lab import Scenario, evaluate
from sdr_sense.policies.risk import mean_variance

pytestmark = pytest.mark.filterwarnings("error")
STEADY_AND_BURSTY = [{"mean": 0.5, "spread": 0.1}, {"mean": 0.6}]


def share_on_highest_mean(policy, bands, slots=600):
    scenario = Scenario.check({"name": "test", "bands": bands, "slots": slots, "runs": 10})
    return evaluate(scenario, policy).score.best_share.mean()


@pytest.mark.parametrize(
    "spec",
    [
        *(f"{name}:rho=0.05" for name in ("nrbe", "mv-lcb", "mv-ucb", "phi-lcb", "gra-ucb", "ara-ucb")),
        *("gra-ucb:bound=upper,rho=0.05,gamma=0.99", "ara-ucb:bound=upper,rho=0.05,window=100"),
        *("phi-lcb:max_variance=0.01", "cvar-ucb", "ra-lcb", "ra-lcb:risk=deviation"),
    ],
)
def test_a_band_that_is_always_busy_is_never_preferred(spec):
    assert share_on_highest_mean(spec, [{"mean": 0}, {"mean": 0.5}]) > 0.75
    assert share_on_highest_mean(spec, [{"mean": 0}, {"mean": 0.15}]) > 0.48


@given(st.floats(1e-3, 10))
def test_being_idle_more_often_is_always_worth_more(rho):
    idle = np.linspace(0, 1, 101)
    assert (np.diff(mean_variance(idle, idle * (1 - idle), rho)) > 0).all()


def test_rho_turns_nrbe_from_the_bursty_band_to_the_steady_one():
    assert share_on_highest_mean("nrbe:gamma=0.998", STEADY_AND_BURSTY, 1500) > 0.6
    assert share_on_highest_mean("nrbe:gamma=0.998,rho=0.5", STEADY_AND_BURSTY, 1500) < 0.1


@pytest.mark.parametrize(
    "risk",
    [
        {"max_variance": 0.02},
        {"risk": lambda mean, variance: np.where(variance > 0.02, np.inf, -mean)},
        {"risk": lambda mean, variance: -mean if variance <= 0.02 else 1},
        {"risk": lambda mean, variance: 10 * variance - mean, "phi": lambda x: 2 * x},
    ],
)
def test_phi_lcb_follows_a_users_own_risk(risk):
    def capped(bands, runs, seed):
        return make_policy("phi-lcb", bands, runs, seed, **risk)

    assert share_on_highest_mean(capped, STEADY_AND_BURSTY, 1500) < 0.25


def test_the_stored_distribution_gives_the_samples_risks():
    rewards = np.random.default_rng(1).beta(2, 3, (400, 1, 2)) ** [1, 3]
    policy = make_policy("ra-lcb:risk=deviation,weight=0.5,alpha=0.25", 2)
    for reward in rewards:
        policy.update(reward, [[True, True]])
    deviation = np.abs(rewards - rewards.mean(axis=0)).mean(axis=0)
    assert policy.cvar() == pytest.approx(np.sort(rewards, axis=0)[:100].mean(axis=0), abs=0.004)  # a quarter step
    assert policy.index() - 2 * policy.error == pytest.approx(rewards.mean(axis=0) - deviation / 2, abs=0.001)
