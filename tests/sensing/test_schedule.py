from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from sdr_sense import Band
from sdr_sense.bands import parse_bands
from sdr_sense.lab.races import IdealSensor, Race, Races
from tests.scenes import channels, scene, sense

BURSTY = {"burst": "30ms", "duty": 0.4}


class Stubborn:
    def choose(self, allowed=None):
        return np.array([1])

    def update(self, reward, seen):
        pass


def test_a_named_policy_gets_85_percent_of_the_time_and_the_rest_is_spread_evenly():
    status, observations, _ = sense(channels(*[BURSTY] * 6), policy=Stubborn(), duration_s=40, dwell_s=0.007)
    settled = [o for o in observations if o.t_s > 2]
    assert sum(o.duration_s for o in settled if o.band == "1") > 0.85 * 38
    assert min(band.looks for band in status.bands) >= 8


@pytest.mark.parametrize("current", [["5"], ["3", "5", "7"]])
def test_the_looks_for_the_alarms_fit_in_the_other_15_percent(current):
    jam = {"slot": "100ms", "duty": {"jump": {0: 0, 12: 1, 24: 0}}}
    radio = channels({}, None, {}, {}, *[jam] * 3, {})
    _, observations, events = sense(radio, sensor_type=IdealSensor, policy=Stubborn(), current=current, duration_s=32)
    assert [event.event for event in events if "5" in event.details.get("own", ())] == ["alarm", "alarm_end"]
    assert sum(o.duration_s for o in observations if o.band == "1" and o.t_s > 2) > 0.85 * 30


def test_a_reward_seeking_policy_stays_on_the_free_band():
    status, observations, _ = sense(channels({}, BURSTY, None, {}), policy="nrbe", duration_s=8)
    assert Counter(o.band for o in observations)["2"] > 0.85 * len(observations)
    assert status.advice.best == "2"


def test_the_default_takes_three_times_the_looks_of_a_sweep_once_the_answer_is_plain():
    runs = (sense(channels(*[{}] * 5, None), policy=policy, duration_s=6)[1] for policy in (None, "sweep"))
    looks = [sum(o.t_s > 2 for o in observations) for observations in runs]
    assert looks[0] > 3 * looks[1]


def test_the_default_sees_every_band_as_soon_as_a_sweep():
    def all_seen_s(policy):
        with IdealSensor([scene([])], parse_bands("400M:700M:1M"), policy=policy, seed=1) as sensor:
            return next(sensor.now_s for _ in sensor.steps() if np.isfinite(sensor.ledger.seen_s).all())

    assert all_seen_s(None) <= 1.05 * all_seen_s("sweep")


def test_the_default_gives_better_advice_than_a_sweep_with_twice_the_time():
    race = Race(name="test", channels=30, spacing=2.5e6, burst=0.02, runs=12, times=[5, 10])
    (ours,) = Races([race.model_copy(update={"times": [5]})], ["contest"]).run()
    (sweep,) = Races([race], ["sweep"]).run()
    assert ours.losses.mean() < sweep.losses[:, 1].mean()


def test_a_survey_is_even_and_jittered_and_a_sweep_is_in_order():
    status, observations, _ = sense(channels({}, None, {}, None), goal="survey", slots=200)
    assert all(44 <= band.looks <= 56 for band in status.bands)
    assert len(set(np.diff([o.slot for o in observations if o.band == "0"]))) > 1
    _, observations, _ = sense(channels({}, None, {}), policy="sweep", slots=9)
    assert "".join(o.band for o in observations) == "012012012"


def test_several_radios_share_no_tuning_and_double_the_looks():
    one, two = (sense(*(channels(None, BURSTY, {}, {}) for _ in range(count)), duration_s=4)[1] for count in (1, 2))
    assert len({(o.slot, o.band) for o in two}) == len({(o.slot, o.radio) for o in two}) == len(two)
    assert len(two) > 1.8 * len(one)


@pytest.mark.parametrize("policy", [None, "nrbe"])
def test_the_users_own_band_is_watched_however_bad_it_is(policy):
    bands = [Band(str(k), 902e6 + 2.5e6 * k, 902.25e6 + 2.5e6 * k) for k in range(12)]
    radio = channels(*[{}] * 11, None)
    _, observations, _ = sense(radio, bands=bands, sensor_type=IdealSensor, policy=policy, current="3", duration_s=30)
    visits = Counter(now.band for before, now in pairwise(observations) if now.band != before.band)
    assert visits["3"] > 2 * visits["4"]
