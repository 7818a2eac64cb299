import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import InputError
from sdr_sense.radios import RadioOptions
from sdr_sense.radios.live import rtl
from sdr_sense.radios.live.gain import AMPLE_NOISE, LEAST_NOISE, AdcLevel, gain_setting, parse_gain, pick_gain
from tests.radios.live.probes import LOUD_HZ, QUIET_HZ, TONE_HZ, read

GAINS = rtl.describe("test", rtl.TUNERS[5], RadioOptions()).gains


@pytest.mark.parametrize(
    ("noise_db", "tone_db", "picked_db"), [(0, 10, 25.4), (-15, 10, 42.1), (18, 0, 8.7), (0, 36, 16.6)]
)
def test_the_gain_is_picked_clear_of_quantisation_and_clipping(
    standin, plugged, monkeypatch, noise_db, tone_db, picked_db
):
    monkeypatch.setenv("STANDIN_NOISE_DB", str(noise_db))
    standin.transmit({TONE_HZ: tone_db})
    radio = plugged("rtlsdr")
    radio.start([LOUD_HZ, QUIET_HZ], 200e3, None)
    assert radio.settings["gain"] == standin.values("gain")[-1] == picked_db
    assert picked_db in radio.gain_choices
    assert not radio.capture(LOUD_HZ).clipped.any()
    assert set(standin.values("tuner_agc")) == {0}
    assert not any(event.value for event in standin.events("bias_tee", "agc_mode", "offset_tuning"))


@given(st.floats(-40, 40), st.floats(0, 70))
def test_the_pick_leaves_all_the_room_it_can_and_never_buries_the_noise(noise_db, signal_db):
    def level_at(choice):
        noise = 10 ** ((noise_db + 8 * (choice - 3)) / 20)
        return AdcLevel(noise, min(1.0, noise * (4 + 10 ** (signal_db / 20)) / 128))

    choice = pick_gain(level_at, 3, 7)
    assert level_at(choice).noise >= LEAST_NOISE or choice == 6
    if choice:
        assert level_at(choice - 1).noise < (LEAST_NOISE if level_at(choice).clips else AMPLE_NOISE)


def test_a_hackrf_never_transmits_or_powers_anything_unasked_at_any_gain(standin, plugged):
    radio = plugged("hackrf")
    radio.start([LOUD_HZ], 1e6, None)
    for gain in radio.gain_choices:
        radio.set_gain(gain)
        assert radio.settings["gain"] == gain
    for gain, stages in [(102, (40, 62)), ("vga=21, lna=30", (32, 20))]:
        radio.set_gain(gain)
        read(radio, LOUD_HZ)
        assert (standin.values("lna")[-1], standin.values("vga")[-1]) == stages
    radio.close()
    assert not any(event.value for event in standin.events("amp", "bias_tee", "transmit"))


def test_amplifier_and_bias_tee_are_in_force_for_every_sample(standin, plugged):
    radio = plugged("hackrf", gain=30, amp=True, bias_tee=True)
    assert radio.settings["gain"] == "LNA=16,VGA=14,AMP=14"
    for center_hz in [LOUD_HZ, QUIET_HZ] * 2:
        samples, _ = read(radio, center_hz)
        assert samples[:500].std() == pytest.approx(2.5 * 10 ** (11 / 20), rel=0.15)
        assert standin.values("bias_tee")[-1] == 1


def test_the_gain_reported_is_the_one_in_force_and_a_bad_one_is_warned_of(standin, plugged, caplog):
    standin.transmit({TONE_HZ: 25})
    radio = plugged("rtlsdr", gain=43.9)
    for advice in ("Lower the gain with -g 15.7,", "Raise the gain with -g 25.4,"):
        with caplog.at_level(logging.WARNING):
            radio.start([LOUD_HZ], 200e3, None)
        assert radio.settings["gain"] == standin.values("gain")[-1]
        assert advice in caplog.messages[-1]
        radio.set_gain(0)


@pytest.mark.parametrize("text", [29.7, "29.7", " 30 dB", "tuner=29.7"])
def test_a_gain_is_read_as_people_write_it(text):
    assert gain_setting(GAINS.resolve(parse_gain(text), "it")) == 29.7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("372", "did you mean 37.2"),
        ("-5", "give 0 to 49.6"),
        ("LNA=16", "TUNER"),
        ("29,7", "not a gain"),
        ("nan", "not a gain"),
        ("20,LNA=8", "not a gain"),
    ],
)
def test_a_wrong_gain_is_refused_with_the_way_out(text, message):
    with pytest.raises(InputError, match=message):
        GAINS.resolve(parse_gain(text), "it")
