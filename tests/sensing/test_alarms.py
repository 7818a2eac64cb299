"""Alarms: one for a jam, with its range, level and times, and none for ordinary traffic."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdr_sense import Sensor, open_radio
from sdr_sense.bands import parse_bands
from sdr_sense.lab.races import IdealSensor
from sdr_sense.plans import load_plan
from sdr_sense.sensing.wording import explanation
from tests import logs
from tests.scenes import channels, scene


def jam(start_s, end_s, duty=1):
    return {"slot": "100ms", "duty": {"jump": {0: 0, start_s: duty, end_s: 0}}}


def run(sensor):
    """The closing status, and the events of each kind."""
    with sensor:
        events = [event for step in sensor.steps() for event in step.events]
        kinds = ("alarm", "alarm_end", "advice")
        return sensor.status(), *([e.as_dict() for e in events if e.event == kind] for kind in kinds)


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    def replay(snr, period_s=1, **options):
        texts = logs.write_log(path := tmp_path_factory.mktemp("log") / "log.csv", snr, period_s)
        bands = [band for text in texts for band in parse_bands(text)]
        return run(Sensor([open_radio(path, timezone="UTC")], bands, **options))

    return replay


def ordinary(sweeps, count=12, burst_s=0.3, duty=0.15, seed=1):
    return 10.0 * logs.bursts(sweeps, 1, burst_s, np.full(count, duty), np.random.default_rng(seed))


def test_a_jammer_over_seven_uplinks_is_one_alarm_with_its_range_level_and_times():
    jammer = {"center": "867.7M", "width": "1.4M", "snr_db": {"jump": {0: -100, 12: 15, 22: -100}}}
    bands = load_plan("lorawan-eu868").bands
    _, (alarm,), (end,), _ = run(Sensor([scene([], jammer)], bands, current=["868.5", "867.3"], duration_s=28, seed=1))
    assert alarm["bands"] == end["bands"] == [band.name for band in bands[:7]] and alarm["own"] == ["867.3"]
    assert (alarm["low_hz"], alarm["high_hz"]) == (bands[0].low_hz, bands[6].high_hz)
    assert alarm["t_s"] < 12 + 5 and alarm["start_s"] == end["start_s"] == pytest.approx(12, abs=1)
    assert (end["duration_s"], end["rise_db"]) == pytest.approx((10, 15), abs=1)


@pytest.mark.parametrize("policy", [None, "sweep", "nrbe"])
def test_the_users_band_alarms_within_five_seconds_under_any_policy(policy):
    radio = channels(None, *[{}] * 58, jam(15, 99))
    status, (alarm,), ends, _ = run(IdealSensor([radio], policy=policy, current="59", duration_s=20, seed=1))
    assert alarm["bands"] == ["59"] and not ends
    assert status.summary()["alarms"][0]["start"] == alarm["start"]
    assert any(line.startswith("Alarm on your band 59") for line in explanation(status))


def test_the_advice_leaves_bands_that_are_jammed_together_without_trying_each():
    radio = channels(*[jam(20, 99)] * 12, *[{"burst": "50ms", "duty": 0.3}] * 3)
    status, (alarm,), _, advice = run(IdealSensor([radio], duration_s=30, seed=1))
    later = [int(each["band"]) for each in advice if each["t_s"] > 20]
    assert len(alarm["bands"]) == 12 and sum(band < 12 for band in later) <= 2
    assert all(int(each["band"]) >= 12 for each in advice if each["t_s"] >= alarm["t_s"])
    assert int(status.advice.best) >= 12


def test_with_every_band_jammed_none_is_advised_from_the_alarm_on():
    status, (alarm,), _, advice = run(IdealSensor([channels(*[jam(12, 99)] * 4)], duration_s=45, seed=1))
    assert (advice[-1]["band"], advice[-1]["t_s"], status.advice.best) == (None, alarm["t_s"], None)


def test_a_jam_that_two_radios_see_is_one_alarm():
    radios = [channels(jam(12, 22), None, spacing_hz=250e3) for _ in range(2)]
    _, alarms, ends, _ = run(IdealSensor(radios, duration_s=30, seed=1))
    assert [each["bands"] for each in alarms + ends] == [["0"], ["0"]]


@settings(max_examples=12)
@given(st.integers(0, 11), st.integers(1, 12), st.integers(60, 200), st.integers(12, 90), st.integers(0, 99))
def test_any_jam_amid_traffic_gives_one_alarm_and_one_end(replay, first, count, start_s, duration_s, seed):
    snr = ordinary(330, seed=seed)
    snr[start_s : start_s + duration_s, first : first + count] += 60
    _, (alarm,), (end,), _ = replay(snr)
    assert start_s < alarm["t_s"] <= start_s + 15 and end["duration_s"] == pytest.approx(duration_s, abs=5)
    assert {str(k + 1) for k in range(12)[first : first + count]} <= set(end["bands"])


@pytest.mark.parametrize(("burst_s", "duty"), [(0.05, 0.6), (0.5, 0.2), (1, 0.05)])
def test_hours_of_bursty_traffic_raise_no_alarm(replay, burst_s, duty):
    assert not replay(ordinary(7200, burst_s=burst_s, duty=duty), current="3")[1]


def test_a_band_that_is_always_busy_alarms_when_it_gets_far_louder(replay):
    snr = np.zeros((400, 4))
    snr[:, 1], snr[100:150, 1], snr[250:300, 1] = 10, 20, 300
    _, (alarm,), (end,), _ = replay(snr)
    assert (alarm["start_s"], end["duration_s"], end["rise_db"]) == pytest.approx((250, 50, 13.5), abs=1)


def test_a_signal_under_the_squelch_raises_no_alarm(replay):
    snr = np.zeros((200, 4))
    snr[100:150, 1] = 8
    assert len(replay(snr)[1]) == 1 and not replay(snr, squelch_db=15)[1]


def test_a_jam_that_flickers_is_still_one_alarm(replay):
    snr = np.zeros((600, 4))
    snr[100:400, 2] = ordinary(300, 1, burst_s=1, duty=0.7)[:, 0]
    _, (_,), (end,), _ = replay(snr)
    assert end["duration_s"] == pytest.approx(300, abs=15)


def test_jams_apart_in_frequency_or_in_time_are_separate_alarms(replay):
    snr = np.zeros((400, 12))
    snr[100:300, 0:3] = snr[100:130, 9] = snr[200:250, 3] = 30
    _, _, ends, _ = replay(snr)
    found = [(end["bands"], round(end["duration_s"])) for end in ends]
    assert found == [(["10"], 30), (["4"], 50), (["1", "2", "3"], 200)]


@pytest.mark.parametrize("period_s", [5, 30])
def test_a_neighbours_own_burst_at_the_start_does_not_put_it_in_the_outage(replay, period_s):
    snr = np.zeros((400, 6))
    snr[200:300, 2:4] = snr[200:203, 1] = snr[5::10, 1] = 30
    _, _, (end,), _ = replay(snr, period_s)
    assert end["bands"] == ["3", "4"]


def test_a_long_transmission_every_minute_becomes_ordinary(replay):
    snr = np.zeros((3600, 4))
    snr[np.arange(3600) % 60 >= 48, 1] = 30
    _, alarms, ends, _ = replay(snr)
    assert 3 <= len(alarms) == len(ends) <= 8


def test_a_signal_that_stays_for_a_day_is_no_longer_an_alarm_but_is_not_said_to_be_gone(replay):
    snr = np.zeros((2500, 4))
    snr[200:, 1] = 30
    status, (_,), (end,), _ = replay(snr, period_s=60)
    assert not end["cleared"] and end["duration_s"] >= 86400 and not status.alarms
    assert status.band("2").left_out


@pytest.mark.parametrize("jammed", [slice(3, 4), slice(8, 24)])
def test_a_jam_leaves_the_other_bands_intervals_narrow_and_the_answer_sure(replay, jammed):
    snr = np.zeros((400, 48))
    snr[100:200, jammed] = 30
    status, (_,), _, _ = replay(snr)
    assert status.advice.sure and status.band("40").occupancy_high < 0.06


def test_outages_all_over_are_slow_traffic_which_a_silent_band_may_have_too(replay):
    snr = np.zeros((400, 8))
    for band in range(0, 8, 2):
        snr[30 + 40 * band : 90 + 40 * band, band] = 30
    status, alarms, _, _ = replay(snr)
    assert len(alarms) > 1 and not status.advice.sure
