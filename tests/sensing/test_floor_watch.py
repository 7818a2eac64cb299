"""A lasting rise of the floor is reported, and bursts that fill a tuning are not."""

import numpy as np
import pytest

from sdr_sense.capture import Tuning
from sdr_sense.sensing.floor_watch import FloorWatch

TUNING = Tuning(915e6, np.array([0]), np.array([914.9e6]), np.array([915.1e6]), np.array([1]))


def reported_at(raised):
    """The visits, a second apart, that bring a report."""
    watch = FloorWatch()
    return [second for second, is_raised in enumerate(raised) if watch.risen(TUNING, 8.0 * is_raised, second)]


def test_a_rise_from_a_clean_past_is_reported_once_within_four_visits_each_time():
    assert reported_at(([False] * 20 + [True] * 100) * 2) == [22, 142]


@pytest.mark.parametrize("duty", [0.05, 0.2, 0.4])
def test_bursts_that_fill_the_tuning_are_seldom_taken_for_a_rise(duty):
    runs = np.random.default_rng(1).random((100, 600)) < duty
    # 100 runs at odds of 100 give about ln(600) = 6, and a few more come before a tuning has shown its bursts.
    assert sum(len(reported_at(run)) for run in runs) <= 15


def test_a_rise_among_bursts_is_still_reported():
    bursts = np.random.default_rng(1).random(300) < 0.3
    (second,) = reported_at([*bursts, *[True] * 60])
    assert 300 <= second < 312
