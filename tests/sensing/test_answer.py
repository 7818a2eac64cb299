"""The one answer: what it is, when it moves, and what is said beside it."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdr_sense import Band, Sensor, open_radio
from sdr_sense.lab.races import IdealSensor
from sdr_sense.outputs import metrics
from sdr_sense.outputs.base import OutputOptions
from sdr_sense.outputs.mqtt import messages
from sdr_sense.outputs.web.view import SAVED, Context, View
from sdr_sense.sensing.wording import explanation, headline, why_band_is_left_out
from tests.scenes import advised_at, channels, scene, sense, sense_ideally


def short(duty):
    return {"burst": "50ms", "duty": duty}


def turning(before, after, at_s, slot="100ms"):
    return {"slot": slot, "duty": {"jump": {0: before, at_s: after}}}


@pytest.mark.parametrize(("before", "within_s"), [(0, 5), (0.1, 15), (0.45, 15)])
@pytest.mark.parametrize("seed", [1, 2])
def test_a_band_that_turns_busy_is_dropped_whatever_its_past(before, within_s, seed):
    radio = channels(turning(before, 0.87, 40), short(0.7), {}, short(0.8), seed=seed)
    status, changes = sense_ideally(radio, duration_s=65, current="0")
    assert (advised_at(changes, 40), advised_at(changes, 40 + within_s), status.advice.best) == ("0", "1", "1")
    assert status.advice.reason == "0 has turned busy" and status.advice.overtaken
    assert any(line.startswith("Your band 0 has turned busy") for line in explanation(status))


@pytest.mark.parametrize("seed", [1, 2])
def test_a_jammed_band_does_not_come_back_while_the_jam_lasts(seed):
    radio = channels(*[turning(0, 0.87, 30)] * 6, *[short(0.3)] * 10, seed=seed)
    _, changes = sense_ideally(radio, duration_s=50, seed=seed)
    assert all(int(advised_at(changes, t_s / 2)) >= 6 for t_s in range(2 * 38, 2 * 50))


def test_one_long_packet_does_not_cost_a_spotless_band_the_advice():
    packet = {"period": "60s", "phase": "30s", "duty": 0.04}
    _, changes = sense_ideally(channels(short(0.5), packet, short(0.25)), duration_s=100)
    assert {advised_at(changes, t_s) for t_s in range(8, 100)} == {"1"}


def test_the_advice_comes_back_once_a_jam_is_over():
    jam = {"slot": "100ms", "duty": {"jump": {0: 0, 60: 1, 66: 0}}}
    _, changes = sense_ideally(channels(jam, short(0.3)), duration_s=90)
    assert [advised_at(changes, t_s) for t_s in (59, 65, 85)] == ["0", "1", "0"]


def test_a_band_that_has_become_free_is_advised_despite_its_past():
    status, changes = sense_ideally(channels(turning(0.9, 0, 60), short(0.25)), duration_s=100)
    assert (advised_at(changes, 60), status.advice.best) == ("1", "0")
    assert status.band("0").occupancy > 0.5 and status.band("0").occupancy_since < 0.1


@pytest.mark.parametrize("burst", ["50ms", "1s"])
def test_the_advice_holds_still_between_tied_bands(burst):
    status, changes = sense_ideally(channels(*[{"burst": burst, "duty": 0.05}] * 2), duration_s=150, current="1")
    assert {status.advice.best, *status.advice.tied} == {"0", "1"} and len(changes) <= 3
    assert any("own traffic" in line for line in explanation(status))


@pytest.mark.parametrize("seed", range(4))
def test_holding_still_never_keeps_a_band_that_is_far_worse_than_the_leader(seed):
    radio = channels(turning(0, 0.7, 1), turning(1, 0, 1), *[{}] * 6, seed=seed)
    status, _ = sense_ideally(radio, policy="nrbe", duration_s=20, seed=seed)
    assert status.band(status.advice.best).occupancy < min(band.occupancy for band in status.bands) + 0.4


def test_it_is_sure_of_a_clear_winner_and_says_for_what_traffic():
    status, _ = sense_ideally(channels(short(0.3), short(0.05), short(0.2)), duration_s=90)
    assert (status.advice.best, status.advice.sure) == ("1", True)
    assert any(re.search(r"is sure, for traffic that recurs within (29|30)", line) for line in explanation(status))


def test_a_run_too_short_to_show_slow_bursts_is_not_sure():
    status, *_ = sense(channels({"burst": "10s", "duty": 0.3}, {"burst": "10ms", "duty": 0.05}), duration_s=4)
    assert not status.advice.sure and any("not sure" in line for line in explanation(status))


def test_a_silent_band_among_slow_bursts_is_not_sure():
    slow = [{"burst": "20s", "duty": 0.4}] * 4
    status, _ = sense_ideally(channels(None, *slow, spacing_hz=250e3), duration_s=70)
    assert status.advice.best == "0" and not status.advice.sure


def test_among_empty_bands_the_one_with_weaker_neighbours_wins():
    bands = ["loud=902M:902.25M", "a=902.25M:902.5M", "b=905M:905.25M"]
    status, *_ = sense(scene(bands, {"center": "902.1M", "width": "100k", "snr_db": 28}), duration_s=3)
    assert status.advice.best == "b"
    assert status.band("loud").snr_db == pytest.approx(28, abs=2) and status.band("b").snr_db is None


def test_a_busy_band_is_left_out_in_words_that_fit_its_looks():
    status, *_ = sense(channels({"snr_db": 20}, None), slots=60)
    band = status.band("0")
    assert "Left out 0: busy at nearly every look." in explanation(status)
    assert why_band_is_left_out(band._replace(looks=1)) == "busy at the only look so far"
    assert why_band_is_left_out(band._replace(changed_s=10.0)) == "busy at nearly every look lately"


def test_with_nothing_free_it_names_the_least_bad_and_by_how_much():
    status, *_ = sense(channels({"snr_db": 20}, {"snr_db": 8}, {"snr_db": 15}), slots=60)
    assert (status.advice.best, status.advice.free_now, status.advice.least_bad) == (None, None, "1")
    assert re.search(r"least bad is 1 .* [678] dB less than in any other", explanation(status)[0])


def test_a_signal_under_the_squelch_does_not_count():
    status, *_ = sense(channels({"snr_db": 20}, {"snr_db": 5}), slots=60, squelch_db=10)
    assert (status.band("0").occupancy, status.band("1").occupancy, status.advice.best) == (1, 0, "1")


def test_false_alarms_make_no_band_active():
    users = [{"center": 145.00625e6, "width": "8k", "snr_db": 20, "burst": "200ms", "duty": 0.5}]
    users += [{"center": 147.50625e6, "width": "8k", "snr_db": 20, "period": "1s", "duty": 0.1}]
    status, *_ = sense(scene(["144M:149M:12.5k"], *users), goal="busy", duration_s=8)
    assert [band.band for band in status.ranked() if not band.left_out] == ["145.00625", "147.50625"]


def overloading(tmp_path, on):
    """A transmitter at +62 kHz that clips the converter while it is on, a look at a time."""
    rng, look = np.random.default_rng(1), 1024
    wave = 400 * np.exp(2j * np.pi * 0.248 * np.arange(len(on) * look)) * np.repeat(on, look)
    values = wave.astype(np.complex64).view(np.float32) + rng.normal(127.5, 3, 2 * len(wave))
    values.clip(0, 255).astype(np.uint8).tofile(path := tmp_path / "a_433M_250k.cu8")
    bands = [Band("tx", 433.05e6, 433.075e6), Band("a", 433.01e6, 433.035e6), Band("b", 432.965e6, 432.99e6)]
    return sense(open_radio(path), bands=bands)[0].advice


def test_a_transmitter_that_blinds_the_receiver_is_neither_best_nor_tied(tmp_path):
    advice = overloading(tmp_path, np.arange(3000) % 100 < 40)
    assert advice.best in ("a", "b") and "tx" not in advice.tied
    assert overloading(tmp_path, np.arange(100) < 88).best != "tx"


def test_where_radios_disagree_the_worst_counts_and_the_answer_says_so():
    deaf, near = channels(None, short(0.2), spacing_hz=250e3), channels({}, short(0.2), spacing_hz=250e3)
    status, observations, _ = sense(deaf, near, duration_s=3)
    assert len({(o.radio, o.band) for o in observations}) == 4
    assert (status.advice.best, status.band("0").occupancy) == ("1", 1) and status.advice.free_now != "0"
    assert any("radios disagree about 0" in line and "sim#2" in line for line in explanation(status))


@pytest.mark.parametrize("policy", [None, "sweep", "nrbe"])
def test_every_radio_gets_to_every_band(policy):
    radios = channels(None, short(0.3), {}, {}), channels({}, short(0.3), {}, {})
    status, _ = sense_ideally(*radios, duration_s=40, policy=policy)
    assert status.advice.best == "1" and status.advice.disagreements[0][:2] == ("0", "sim#2")


TIMINGS = st.none() | st.just({}) | st.builds(short, st.floats(0.01, 0.95))
TIMINGS |= st.builds(turning, st.sampled_from([0, 0.2, 1]), st.sampled_from([0, 0.9, 1]), st.integers(1, 5))


@settings(max_examples=15)
@given(
    st.lists(TIMINGS, min_size=2, max_size=5), st.sampled_from(["free", "rate", "busy"]), st.sampled_from([25e4, 25e5])
)
def test_every_output_names_the_same_band_and_no_sentence_contradicts_it(timings, goal, spacing_hz):
    announced = None
    with IdealSensor([channels(*timings, spacing_hz=spacing_hz)], goal=goal, duration_s=10, current="0") as sensor:
        for number, step in enumerate(sensor.steps()):
            for event in (event for event in step.events if event.event == "advice"):
                assert event.details["previous"] == announced and event.details["reason"]
                announced = event.details["band"]
            if step.events or number % 40 == 0:
                check_views(sensor.status(), announced)
        check_views(sensor.status(), announced)


def check_views(status, best):
    summary, text = status.summary(), "\n".join(explanation(status))
    assert summary["best"] == summary["standing"] == messages.advice(status)["band"] == best
    gauges = re.findall(r'advised_frequency_hertz\{band="(.*?)"', metrics.render_metrics(status).decode())
    assert gauges == [best] * (best is not None)
    page = View(status, Context(SAVED, OutputOptions(), None, (0, status.t_s)))
    assert re.findall(r"^(\d) \(", page.answer.title) == gauges
    assert ("it is the best" in text) == (best == "0")
    assert ("This is sure" in text) == summary["sure"]
    if best is not None:
        assert f"band: {best} (" in headline(status)
        assert status.ranked()[0].band == best and not status.band(best).left_out and best not in summary["tied"]
        assert f"{best} has turned busy" not in text
        assert all(better == best for better in re.findall(r"(\d) (?:is better|is more|has done)", text))


def test_a_status_changes_nothing_in_the_run():
    def looks(peek):
        with Sensor([channels(short(0.2), short(0.3), None)], seed=1, slots=80) as sensor:
            return [(look, peek and sensor.status())[0] for look in sensor]

    assert looks(peek=True) == looks(peek=False)
