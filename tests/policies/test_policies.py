"""What every policy must do, and the published ones' exact choices."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import InputError, make_policy
from sdr_sense.policies import POLICIES
from sdr_sense.policies.restarting import divergence, kl_upper_bound

pytestmark = pytest.mark.filterwarnings("error")
EVERY = [
    *POLICIES,
    "nrbe:rho=0.5",
    "wrbe:window=20",
    "ara-ucb:gamma=0.9",
    "cvar-ucb:window=30",
    "ra-lcb:risk=deviation",
]


def drive(policy, rewards):
    """Play one band a slot. `rewards` is (slots, runs, bands); the choices are (slots, runs)."""
    choices = []
    for reward in rewards:
        choices.append(policy.choose())
        policy.update(reward, choices[-1][:, np.newaxis] == np.arange(policy.shape[1]))
    return np.array(choices)


def coins(means, slots, runs=1, seed=0):
    return (np.random.default_rng(seed).random((slots, runs, len(means))) < means).astype(float)


@pytest.mark.parametrize(
    ("spec", "visits", "checksum", "start"),
    [  # from an independent implementation
        ("nrbe:gamma=0.9,max_gap=50", [439, 140, 421], 680601, "012000100000000000010000"),
        ("wrbe:window=50", [446, 143, 411], 668747, "012010102010001000201000"),
        ("rbe", [855, 127, 18], 107156, "012010102010001000201000"),
        ("ucb", [488, 33, 479], 726826, "012010001020100000010000"),
        ("sw-ucb:window=50,xi=0.6", [402, 216, 382], 644499, "012010001201000000010200"),
        ("d-ucb:gamma=0.95,xi=0.15", [385, 250, 365], 613605, "012010010210100200100010"),
        ("sweep", [334, 333, 333], 500166, "012012012012012012012012"),
    ],
)
def test_exact_choices(spec, visits, checksum, start):
    n, k = np.arange(1, 1001)[:, np.newaxis], np.arange(3)
    scale = np.where(n <= 500, [1, 0.7, 0.3], [0.3, 0.7, 1])
    rewards = scale * (1 + (n * n * (2 * k + 3) + 7 * n + 11 * k) % 101 / 100) / 2
    choices = drive(make_policy(spec, 3), rewards[:, np.newaxis])[:, 0]
    assert np.bincount(choices).tolist() == visits
    assert choices @ n[:, 0] == checksum
    assert "".join(map(str, choices[:24])) == start


@pytest.mark.parametrize("spec", [spec for spec in EVERY if spec not in ("sweep", "appointments")])
def test_the_best_band_gets_the_most_looks(spec):
    choices = drive(make_policy(spec, 3, runs=4, seed=1), coins([0.1, 0.95, 0.2], 250, runs=4))
    assert np.bincount(choices.ravel()).argmax() == 1


@pytest.mark.parametrize("spec", EVERY)
def test_any_pattern_of_choices_and_looks_keeps_to_the_mask(spec):
    rng, shape = np.random.default_rng(2), (3, 4)
    policy = make_policy(spec, 4, runs=3, seed=1)
    for _ in range(80):
        for _ in range(rng.integers(3)):
            allowed = (rng.random(shape) < 0.4) | (rng.integers(4, size=(3, 1)) == np.arange(4))
            assert allowed[np.arange(3), policy.choose(allowed)].all()
        seen = rng.random(shape) < rng.choice([0, 0.3, 1])
        policy.update(np.where(seen, rng.choice([0, 0.3, 1], shape), np.nan), seen)
    assert not any(np.isnan(value).any() for value in policy.state().values())


@pytest.mark.parametrize("spec", EVERY)
def test_a_restored_policy_carries_on_as_the_original(spec):
    first, second = (make_policy(spec, 3, runs=2, seed=1) for _ in range(2))
    rewards = np.random.default_rng(3).random((160, 2, 3))
    drive(first, rewards[:100])
    assert second.restore(first.state())
    first.rng, second.rng = np.random.default_rng(4), np.random.default_rng(4)
    assert (drive(first, rewards[100:]) == drive(second, rewards[100:])).all()


@pytest.mark.parametrize(("spec", "bands"), [("nrbe", 4), ("nrbe:gamma=0.9", 3), ("nrbe:rho=1", 3), ("rbe", 3)])
def test_a_state_that_does_not_fit_changes_nothing(spec, bands):
    other, policy = make_policy(spec, bands), make_policy("nrbe", 3)
    drive(other, coins([0.5] * bands, 10))
    before = policy.state()
    assert not policy.restore(other.state())
    np.testing.assert_equal(policy.state(), before)


@pytest.mark.parametrize(
    "spec", [spec for spec in POLICIES if spec not in ("exp3s", "epsilon-greedy", "auto", "contest", "appointments")]
)
def test_runs_do_not_affect_each_other(spec):
    rewards = np.random.default_rng(5).random((60, 3, 4))
    together = drive(make_policy(spec, 4, runs=3), rewards)
    assert (drive(make_policy(spec, 4), rewards[:, 1:2])[:, 0] == together[:, 1]).all()


@pytest.mark.parametrize("spec", ["wrbe", "sw-ucb", "glr-klucb", "cvar-ucb:window=200000"])
def test_ten_thousand_bands_need_little_memory(spec):
    tracemalloc.start()
    drive(make_policy(spec, 10_000), coins([0.5] * 10_000, 3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize("spec", ["wrbe:window=20", "cvar-ucb", "glr-klucb"])
def test_state_stops_growing(spec):
    policy, sizes = make_policy(spec, 3), []
    for _ in range(2):
        drive(policy, coins([0.2, 0.5, 0.8], 200))
        sizes.append(sum(value.nbytes for value in policy.state().values()))
    assert sizes[0] == sizes[1]


@given(st.sampled_from(["nrbe:max_gap", "wrbe:window"]), st.integers(2, 6), st.integers(1, 20), st.integers(0, 99))
def test_no_band_waits_longer_than_the_gap(spec, bands, slack, seed):
    policy = make_policy(f"{spec}={bands + slack}", bands)
    for reward in coins(np.random.default_rng(seed).choice([0, 0.5, 1], bands), 80):
        assert policy.age.max() <= bands + slack
        drive(policy, [reward])


def test_overdue_bands_are_taken_oldest_first():
    policy = make_policy("nrbe:max_gap=20", 3)
    for band in [2, 0, 1] + [None] * 50:
        policy.update([[1, 1, 0]], [np.arange(3) == band])
    assert drive(policy, np.ones((3, 1, 3)))[:, 0].tolist() == [2, 0, 1]


@pytest.mark.parametrize("bad", [np.nan, -0.1, 1.1, np.inf])
def test_a_bad_reward_is_refused_and_not_learnt(bad):
    policy = make_policy("nrbe", 2)
    with pytest.raises(InputError, match="NaN or outside 0 to 1"):
        policy.update([[0.5, bad]], [[True, True]])
    assert policy.slots == 0


def test_bad_shapes_and_empty_masks_are_refused():
    policy = make_policy("nrbe", 2)
    with pytest.raises(InputError, match="shape"):
        policy.update([0.5, 0.5], [True, True])
    with pytest.raises(InputError, match="allow each run a band"):
        policy.choose(np.zeros((1, 2), bool))


@pytest.mark.parametrize("spec", ["glr-klucb", "ucb1-tuned:gamma=0.99", "mv-ucb:window=200", "cvar-ucb:gamma=0.999"])
def test_forgetting_follows_a_change(spec):
    rewards = np.concatenate([coins([0.95, 0.3], 700, 4), coins([0.1, 0.95], 700, 4)])
    assert drive(make_policy(spec, 2, runs=4), rewards)[-300:].mean() > 0.75


def test_exp3s_is_not_fooled_by_a_band_that_shares_a_tuning():
    # Band 1 is seen whenever band 0 is. Dividing its reward by its own small probability would make it look best.
    policy, tuning_of = make_policy("exp3s", 3, runs=20, seed=1), np.array([0, 0, 1])
    for reward in coins([0.9, 0.3, 0.5], 800, 20):
        policy.update(reward, tuning_of[policy.choose(), np.newaxis] == tuning_of)
    assert policy.weight[:, 0].mean() > 0.9


@given(st.floats(0, 1), st.floats(1e-6, 10))
def test_the_kl_bound_matches_a_search(mean, limit):
    grid = np.linspace(mean, 1, 5001)
    expected = grid[divergence(np.array(mean), grid) <= limit].max()
    assert kl_upper_bound(np.array([mean]), np.array([limit]))[0] == pytest.approx(expected, abs=1e-3)
