import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdr_sense import make_policy
from sdr_sense.lab import Scenario, compare
from sdr_sense.policies.auto.beliefs import Beliefs
from sdr_sense.policies.auto.deadline import Deadlines
from sdr_sense.policies.auto.models import EPOCH, LEVEL_PRIOR, LEVELS, MODELS, ON_OFF, Model
from sdr_sense.policies.auto.payouts import Payouts


def play(policy, rewards, tuning_of=None):
    """The band chosen in each slot, (slots, runs), given rewards of (slots, runs, bands)."""
    tuning_of = np.arange(rewards.shape[2]) if tuning_of is None else tuning_of
    chosen = []
    for reward in rewards:
        chosen.append(policy.choose())
        policy.update(reward, tuning_of == tuning_of[chosen[-1], np.newaxis])
    return np.array(chosen)


def coins(means, slots, runs=1, seed=1):
    return (np.random.default_rng(seed).random((slots, runs, len(means))) < means).astype(float)


def radio_rewards(idle):
    """As a detector gives them: 1% false alarms, and a rate a little short of the full one."""
    rng = np.random.default_rng(2)
    return idle * (rng.random(idle.shape) > 0.01) * rng.uniform(0.95, 1, idle.shape)


def assert_sound(policy):
    for name, values in policy.state().items():
        if values.dtype.kind == "f":
            assert np.isfinite(values).all(), name
            assert (np.abs(values[values != 0]) >= np.finfo(values.dtype).tiny).all(), f"{name} is denormal"
    assert np.allclose(policy.beliefs.level.sum(axis=2), 1, atol=1e-3)
    assert np.allclose(policy.trust.weights.sum(axis=1), 1, atol=1e-3)


@pytest.mark.parametrize(
    ("bands", "most"),
    [
        ({"count": 6, "mean": [0.2, 0.8], "spell": [2, 10]}, 0.45),
        ({"count": 6, "mean": [0.2, 0.8], "spell": [20, 200], "errors": 0.1}, 0.45),
        ({"count": 6, "mean": [0.1, 0.9], "jumps": 1e-3}, 0.75),
        ({"count": 5, "mean": [0.2, 0.8], "spread": 0}, 0.5),  # on/off models could take this for one long spell
    ],
)
def test_it_has_less_regret_than_nrbe(bands, most):
    scenario = Scenario.check({"name": "test", "slots": 2500, "runs": 12, "bands": [bands]})
    auto, nrbe = compare([scenario], ["auto", "nrbe:gamma=0.9982,max_gap=1780"], seed=1)
    assert auto.regret < most * nrbe.regret


def test_with_no_memory_the_belief_is_the_textbook_posterior():
    beliefs, rewards = Beliefs(1, 1), np.float32([1, 0, 1, 1, 1, 0, 1])
    evidence = 0
    for reward in rewards:
        evidence += beliefs.observe(0, reward)
        beliefs.pass_slot()
    joint = LEVEL_PRIOR * LEVELS**5 * (1 - LEVELS) ** 2
    assert beliefs.level[0, 0] == pytest.approx(joint / joint.sum(), abs=1e-6)
    assert evidence[0] == pytest.approx(np.log(joint.sum()), abs=1e-4)


def test_one_busy_verdict_counts_for_less_from_a_noisy_detector():
    beliefs = Beliefs(1, 1)
    for reward in np.float32([0] * 10 + [1] * 10 + [0]):
        beliefs.observe(0, reward)
        beliefs.pass_slot()
    expected = dict(zip(MODELS, beliefs.expected()[0], strict=True))
    assert expected[Model(1e-4, persistence=0.997)] < 0.01
    assert expected[Model(1e-4, persistence=0.99, error=0.08)] > 0.8


def test_the_weights_tell_a_bursty_band_from_a_coin():
    policy, rewards = make_policy("auto", 2), coins([0.5, 0.5], 600)
    rewards[:, 0, 1] = coins([0.5], 30).repeat(20)
    for reward in rewards:
        policy.update(reward, [[True, True]])
    assert policy.beliefs.expected()[0] @ policy.trust.weights[0] == pytest.approx(0.5, abs=0.1)
    assert policy.trust.weights[1] @ ON_OFF > 0.99


def test_a_steady_reward_is_sharper_than_a_coin():
    payouts = Payouts(3)
    for toss in coins([0.5], 100).ravel():
        sharpness = payouts.observe(np.arange(3), np.float32([toss, 0.5, 0.25 * toss]))
    assert sharpness[:2] == pytest.approx([1, 4], rel=0.05)
    assert payouts.if_idle == pytest.approx([1, 0.5, 0.25], abs=1e-3)


def test_it_does_not_hop_between_equally_idle_bands():
    idle = coins([1, 1, 1, 1, 1, 0.5, 0, 0], 3000, runs=4)
    chosen = play(make_policy("auto", 8, runs=4), radio_rewards(idle))
    assert (chosen < 5).mean() > 0.99
    assert (np.diff(chosen[500:], axis=0) != 0).mean() < 0.03  # a third of that is false alarms


def test_it_soon_leaves_a_band_that_was_idle_for_long():
    idle = np.ones((2100, 4, 3))
    idle[:2000, :, 1:] = idle[2000:, :, 0] = 0
    chosen = play(make_policy("auto", 3, runs=4), radio_rewards(idle))
    assert (chosen[2000:] == 0).sum(axis=0).max() <= 8


def test_a_wide_band_is_used_while_it_is_idle_and_a_narrow_one_meanwhile():
    idle = np.ones((3000, 1, 2))
    idle[:, 0, 0] = np.arange(3000) // 300 % 2
    rewards = radio_rewards(idle) * [1, 0.25]
    chosen = play(make_policy("auto", 2), rewards)
    assert np.take_along_axis(rewards, chosen[..., np.newaxis], 2).sum() > 0.9 * rewards.max(axis=2).sum()


@settings(max_examples=20)
@given(bands=st.integers(1, 30), spare=st.integers(1, 30), radios=st.integers(1, 3), seed=st.integers(0, 99))
def test_no_band_waits_longer_than_the_gap(bands, spare, radios, seed):
    max_gap = bands + spare
    policy = make_policy("auto", bands, runs=2, max_gap=max_gap)
    for reward in coins([1] + [0.02] * (bands - 1), 3 * max_gap, runs=2, seed=seed):
        seen = np.zeros((2, bands), bool)
        for _ in range(min(radios, bands)):
            chosen = policy.choose(~seen)
            assert not seen[[0, 1], chosen].any()
            seen[[0, 1], chosen] = True
        assert policy.age.max() <= max_gap
        policy.update(reward, seen)


def test_the_gap_holds_when_bands_seen_together_are_then_seen_singly():
    policy = make_policy("auto", 12, max_gap=60)
    rewards = coins([1] + [0] * 11, 200)
    for reward in rewards[:30]:
        policy.update(reward, np.ones((1, 12), bool))
    for reward in rewards[30:]:
        play(policy, reward[np.newaxis])
        assert policy.age.max() <= 60


def test_a_late_band_that_no_radio_can_reach_forces_nothing():
    age = np.array([[5000, 1, 9]])
    assert Deadlines(1, 3, 100).enforce(np.array([1]), age) == 0
    assert Deadlines(1, 3, 100).enforce(np.array([1]), age * [False, True, True]) == 1


def test_more_bands_than_the_gap_in_a_few_tunings_are_no_reason_to_sweep():
    tuning_of = np.arange(1000) // 100
    policy = make_policy("auto", 1000, tunings=10, max_gap=200)
    tunings = tuning_of[play(policy, radio_rewards(coins(tuning_of == 7, 450)), tuning_of)[:, 0]]
    assert (tunings == 7).mean() > 0.8
    assert all(set(tunings[first : first + 200]) == set(range(10)) for first in range(250))
    assert_sound(policy)


def test_runs_do_not_affect_each_other():
    rng = np.random.default_rng(3)
    rewards, seen = coins([0.2, 0.5, 0.8], 150, runs=2), rng.random((150, 2, 3)) < 0.4
    rewards[:, 1] *= 0.6
    both, alone = make_policy("auto", 3, runs=2), make_policy("auto", 3)
    for reward, mask in zip(rewards, seen, strict=True):
        both.update(reward, mask)
        alone.update(reward[:1], mask[:1])
    assert both.beliefs.expected()[:3] == pytest.approx(alone.beliefs.expected(), abs=1e-3)
    assert both.trust.weights[:3] == pytest.approx(alone.trust.weights, abs=1e-3)
    assert both.choose()[0] == alone.choose()[0]


@pytest.mark.filterwarnings("error")
@given(
    st.integers(1, 4),
    st.lists(
        st.tuples(st.sampled_from([0, 1, 1e-300, 1e-12, 1 - 1e-7]) | st.floats(1e-12, 1), st.integers(0, 255)),
        max_size=12,
    ),
    st.integers(1, EPOCH + 2),
)
def test_any_rewards_and_any_bands_seen_leave_it_sound(bands, slots, repeats):
    policy = make_policy("auto", bands, runs=2)
    for reward, bits in slots:
        seen = (bits >> np.arange(2 * bands) & 1).astype(bool).reshape(2, bands)
        for _ in range(repeats):
            policy.update(np.full((2, bands), reward), seen)
        assert set(policy.choose()) <= set(range(bands))
        assert_sound(policy)


@pytest.mark.filterwarnings("error")
def test_a_long_run_and_a_huge_age_leave_it_sound():
    policy = make_policy("auto", 4, max_gap=100)
    for slot in range(6000):
        policy.update([[0, 1, 0.3, 0]], [[True, True, True, slot == 0]])
    policy.age[0, 3] = policy.slots = 10**12
    assert policy.choose() == 3
    assert policy.choose(np.array([[True, True, True, False]])) == 1
    play(policy, coins([0, 1, 0.3, 0], 2 * EPOCH))
    assert_sound(policy)


@pytest.mark.parametrize("runs", [1, 3])
def test_a_restored_policy_carries_on_exactly_and_choosing_changes_nothing(runs):
    rewards = radio_rewards(coins([0.4, 0.5, 0.6], 203, runs))
    first, second = make_policy("auto", 3, runs), make_policy("auto", 3, runs)
    play(first, rewards[:103])
    assert second.restore(first.state())
    first.choose(np.tile([True, False, True], (runs, 1)))
    assert np.array_equal(play(first, rewards[103:]), play(second, rewards[103:]))
