import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense.policies.memory import Discounted, Windowed


def powers(reward):
    return np.stack([reward, reward**2])


@given(st.integers(1, 4), st.integers(1, 5), st.integers(1, 40), st.floats(0, 1), st.booleans())
def test_memories_equal_their_definitions(runs, bands, window, share_seen, windowed):
    rng, slots, gamma = np.random.default_rng(window), 70, 1 - 1 / (window + 1)
    seen = rng.random((slots, runs, bands)) < share_seen * rng.random((slots, 1, 1))
    rewards = rng.random(seen.shape) * seen
    memory = Windowed((runs, bands), 2, window) if windowed else Discounted((runs, bands), 2, gamma)
    for slot in range(slots):
        memory.add(rewards[slot], seen[slot], powers)
    ago = np.arange(slots)[::-1, np.newaxis, np.newaxis]
    weights = seen * (ago < window if windowed else gamma**ago)
    known = weights.sum(axis=0) > 1e-12
    assert memory.weight == pytest.approx(weights.sum(axis=0))
    expected = (powers(rewards) * weights).sum(axis=1)[:, known] / weights.sum(axis=0)[known]
    assert memory.means[:, known] == pytest.approx(expected)


def test_a_mean_survives_a_wait_that_underflows_its_weight():
    memory = Discounted((1, 1), 2, gamma=0.01)
    for slot in range(300):
        memory.add(np.array([[0.3 * (slot == 0)]]), np.array([[slot == 0]]), powers)
    assert memory.means[0] == 0.3
    assert memory.weight > 0
