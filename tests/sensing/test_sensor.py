from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest

from sdr_sense import Band, InputError, IQRadio, Sensor, make_policy, open_radio
from sdr_sense.policies.base import Sweep
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio
from sdr_sense.sensing.wording import explanation
from tests.scenes import channels, sense

BURSTY = {"burst": "30ms", "duty": 0.4}


def test_the_free_band_is_advised():
    status, *_ = sense(channels({}, BURSTY, None, {}), duration_s=8)
    assert (status.advice.best, status.advice.standing, status.advice.free_now) == ("2", "2", "2")
    assert [band.band for band in status.ranked()][:2] == ["2", "1"]
    assert status.band("0").left_out == "busy at nearly every look"
    with pytest.raises(FrozenInstanceError):
        status.slots = 0


def test_a_watch_only_band_is_measured_and_never_advised():
    radio = channels(None, BURSTY)
    quiet, other = radio.default_bands()
    status, *_ = sense(radio, bands=[replace(quiet, watch_only=True), other], slots=200)
    assert status.advice.best == "1" and status.advice.free_now != "0"
    assert status.band("0").occupancy < 0.1 and "Left out 0: watch only." in explanation(status)


def test_bands_that_share_a_capture_are_all_observed_at_each_look():
    status, observations, _ = sense(channels({}, None, {}, spacing_hz=250e3), slots=30)
    assert [band.looks for band in status.bands] == [30] * 3
    assert {(o.band, o.verdict) for o in observations if o.band != "1"} == {("0", "busy"), ("2", "busy")}


def test_a_band_wider_than_a_tuning_is_busy_if_any_part_is():
    bands = [Band("hit", 897e6, 903e6), Band("clear", 910e6, 916e6)]
    status, observations, _ = sense(channels({}), bands=bands, slots=30)
    assert len(observations) == 30 and status.advice.best == "clear"
    assert {o.verdict for o in observations if o.band == "hit"} == {"busy"}
    assert max(o.rate_bps for o in observations) == pytest.approx(6e6 * np.log2(11), rel=0.02)


@pytest.mark.parametrize(("goal", "best"), [("free", "narrow"), ("rate", "wide"), ("busy", "wide")])
def test_the_goal_decides_what_is_best(goal, best):
    bands = [Band("wide", 902e6, 903.5e6), Band("narrow", 910e6, 910.2e6)]
    status, *_ = sense(channels({"period": "83ms", "duty": 0.2}), bands=bands, goal=goal, duration_s=4)
    assert status.advice.best == best


def test_advice_moves_within_five_seconds_when_its_band_turns_busy():
    turning = {"slot": "100ms", "duty": {"jump": {"0s": 0, "6s": 1}}}
    _, _, events = sense(channels(turning, BURSTY, {}), duration_s=11)
    *_, before, after = [event for event in events if event.event == "advice"]
    assert (before.details["band"], after.details["band"]) == ("0", "1") and 6 < after.t_s < 11


def test_a_floor_that_rises_is_reported_once_and_costs_the_band_its_rank():
    jammer = {"center": "902M", "width": "6M", "snr_db": {"jump": {"0s": -100, "3s": 10}}}
    radio = SimRadio(Scene.check({"bands": ["a=902M:902.2M", "b=930M:930.2M"], "emitters": [jammer]}))
    status, _, events = sense(radio, duration_s=9)
    (rise,) = [event for event in events if event.event == "floor_rise"]
    assert rise.details["bands"] == ["a"] and rise.details["rise_db"] == pytest.approx(10.4, abs=1)
    assert status.advice.best == "b"


def test_a_slow_reader_starves_no_band():
    with Sensor([radio := channels(BURSTY, None, BURSTY)], seed=1, slots=150) as sensor:
        for _ in sensor:
            radio.wait_until(radio.now_s + 1)
        assert min(band.looks for band in sensor.status().bands) >= 3 and sensor.status().advice.best == "1"


def test_a_band_is_neither_idle_nor_busy_while_only_a_lost_radio_reaches_it():
    near, far = (channels(None, {"slot": "1s", "duty": {"jump": {"0s": 1, "9s": 0}}}, spacing_hz=50e6) for _ in "ab")
    near.ranges_hz, far.ranges_hz = [(800e6, 930e6)], [(930e6, 1100e6)]
    with Sensor([near, far], seed=1, duration_s=10, dwell_s=0.02) as sensor:
        for _ in sensor.steps():
            far.healthy = not 3 < sensor.now_s < 9.1
        assert sensor.status().totals.known_s.tolist() == pytest.approx([9, 3], abs=0.7)
        assert sensor.status().band("1").occupancy == pytest.approx(0.7, abs=0.12)


def test_a_run_ends_on_time_however_long_the_noise_floor_takes():
    assert sense("sim", duration_s=1, dwell_s=0.2)[0].t_s < 1.3


def test_ten_thousand_bands_run_and_more_are_refused():
    bands = [Band(str(k), 400e6 + 5e3 * k, 400e6 + 5e3 * (k + 1)) for k in range(10_001)]
    with pytest.raises(InputError, match="10,000"):
        Sensor([open_radio("sim")], bands)
    assert sum(band.looks for band in sense(open_radio("sim"), bands=bands[:-1], slots=5)[0].bands) > 1000


def test_a_users_own_radio_and_policy_take_part():
    class Hiss(IQRadio):
        sample_rate_hz, rng = 1e6, np.random.default_rng(1)

        def read(self, center_hz, n_samples):
            return self.rng.normal(0, 0.05, 2 * n_samples).astype(np.float32).view(np.complex64), self.now_s

    class Stubborn:
        def choose(self, allowed=None):
            return np.array([1])

        def update(self, reward, seen):
            assert seen.tolist() == [[False, True]]

    bands = [Band("a", 100e6, 100.1e6), Band("b", 200e6, 200.1e6)]
    _, observations, _ = sense(Hiss(), bands=bands, policy=Stubborn(), policy_only=True, slots=40)
    assert {o.band for o in observations} == {"b"} and sum(o.verdict == "idle" for o in observations) >= 36
    with pytest.raises(InputError, match="1 run of 2 bands"):
        Sensor([Hiss()], bands, policy=make_policy("nrbe", bands=3))


def test_a_request_gets_a_look_even_if_the_run_ends_while_it_is_being_chosen():
    class Slow(Sweep):
        def choose(self, allowed=None):
            radio.wait_until(radio.now_s + 1)  # a live radio's clock runs on like this
            return super().choose(allowed)

    radio = channels(None, None)
    status, *_ = sense(radio, policy=Slow, policy_only=True, duration_s=4)
    assert status.t_s > 4 and status.slots > 0
