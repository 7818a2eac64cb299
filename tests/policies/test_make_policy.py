import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import InputError, Policy, make_policy
from sdr_sense.policies import POLICIES


@pytest.mark.parametrize("spec", ["nrbe:gamma=0.9,max_gap=500", " NRBE: Gamma = .9, max-gap=5e2, "])
def test_parameters_as_people_type_them(spec):
    policy = make_policy(spec, 3)
    assert (policy.gamma, policy.max_gap) == (0.9, 500)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("nrbee", "did you mean 'nrbe'"),
        ("nrbee:gamma=0.9", "did you mean 'nrbe'"),
        ("nrbe:gama=0.9", "did you mean 'gamma'"),
        ("nrbe:0.9", "not KEY=VALUE"),
        ("nrbe:gamma=0.9,gamma=0.8", "twice"),
        ("nrbe:gamma=1.5", "above 0, up to 1"),
        ("nrbe:gamma=nan", "above 0, up to 1"),
        ("nrbe:max_gap=17.5", "whole number"),
        ("nrbe:max_gap=inf", "whole number"),
        ("nrbe:max_gap=10", "takes 10 slots"),
        ("auto:max_gap=5", "takes 10 slots"),
        ("wrbe:window=9", "takes 10 slots"),
        ("rbe:gamma=1", "no parameters"),
        ("gra-ucb:bound=middle", "lower or upper"),
        ("ucb1:gamma=0.9,window=100", "only one"),
        ("cvar-ucb:alpha=0", "above 0"),
        ("ra-lcb:weight=0.9", "always busy"),
        ("phi-lcb:risk=cvar", "from Python"),
        ("missing.py:Mine", "cannot load"),
        ("mine.py", "class too"),
        ("fractions:Fraction", "not a policy"),
        ("collections:Counter", "cannot make"),
        ("collections:Countr", "did you mean 'Counter'"),
    ],
)
def test_a_slip_is_named(spec, message):
    with pytest.raises(InputError, match=message):
        make_policy(spec, 10)


@given(
    st.sampled_from(list(POLICIES)),
    st.sampled_from(["gamma", "max_gap", "window", "xi", "alpha", "rho", "horizon", "epsilon"]),
    st.sampled_from(["0", "1", "2", "4", "-1", "1e-9", "1e6", "1e12", "1e400", "x"]),
)
def test_any_value_is_refused_or_works(name, key, value):
    try:
        policy = make_policy(f"{name}:{key}={value}", 3)
    except InputError as error:
        assert name in str(error) or key in str(error)
        return
    for _ in range(12):
        policy.update([[0, 0.5, 1]], [np.arange(3) == policy.choose()])
    assert 0 <= policy.choose()[0] < 3


@pytest.mark.parametrize(("name", "key"), [("nrbe", "max_gap"), ("wrbe", "window"), ("sw-ucb", "window")])
def test_the_default_gap_grows_with_the_tunings(name, key):
    assert getattr(make_policy(name, 5000), key) == 100_000
    assert getattr(make_policy(name, 5000, tunings=10), key) == getattr(make_policy(name, 3), key) < 2000


def test_a_gap_that_leaves_little_choice_is_warned_of(caplog):
    make_policy("nrbe:max_gap=12", 10)
    assert "little better than a sweep" in caplog.text


class Counting:
    """One run only, and no mask."""

    def __init__(self, n, step=1):
        self.n, self.step, self.band = n, step, 0

    def choose(self):
        return self.band

    def update(self, reward, seen):
        assert reward.shape == seen.shape == (1, self.n)
        self.band = (self.band + self.step) % self.n


@pytest.mark.parametrize("policy", [Counting, f"{__file__}:Counting", lambda bands, step: Counting(bands, step)])
def test_anything_with_choose_and_update_is_a_policy(policy):
    made = make_policy(policy, 3, runs=2, step=2)
    made.update(np.zeros((2, 3)), np.ones((2, 3), bool))
    assert isinstance(made, Policy)
    assert made.choose().tolist() == [2, 2]


def test_a_modules_class_takes_parameters_as_text():
    assert make_policy("sdr_sense.policies.recency:NRBE:gamma=0.5", 3).gamma == 0.5


def test_a_missing_parameter_of_a_users_policy_is_named():
    with pytest.raises(InputError, match="'step'"):
        make_policy(lambda bands, step: Counting(bands, step), 3)
