import numpy as np
import pytest

from sdr_sense import Band, InputError, open_radio
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio
from tests.scenes import channels

BAND = Band("0", 902e6, 902.25e6)


def spectrum(radio, center_hz, looks=8):
    radio.start([center_hz], 1e6, None)
    captures = [radio.capture(center_hz) for _ in range(looks)]
    return captures[0].bins_hz, np.mean([capture.power[0] for capture in captures], axis=(0, 1))


@pytest.mark.parametrize(
    ("emitter", "excess_hz"),
    [
        ({"kind": "wideband", "width": "200k"}, 200e3),
        ({"kind": "ofdm", "width": "200k"}, 200e3),
        ({"kind": "narrowband", "width": "25k"}, 25e3),
        ({"kind": "tone"}, 2.4e6),
    ],
)
def test_an_emitter_has_the_stated_power_at_the_stated_place(emitter, excess_hz):
    scene = Scene.check({"emitters": [{"center": "433.4M", "snr_db": 10, **emitter}], "receiver": {"perfect": True}})
    bins_hz, power = spectrum(SimRadio(scene), 433e6)
    excess = power / power[bins_hz < 432.9e6].mean() - 1
    assert excess[abs(bins_hz - 433.4e6) < 130e3].sum() * 9375 == pytest.approx(10 * excess_hz, rel=0.06)


def test_the_receiver_has_a_dc_spike_roll_off_spurs_and_an_image():
    scene = Scene.check(
        {"emitters": [{"center": "433.6M", "width": "50k", "snr_db": 35}], "receiver": {"image_db": 25}}
    )
    bins_hz, power = spectrum(SimRadio(scene), 433e6)
    level_db = lambda hz: 10 * np.log10(power[abs(bins_hz - hz).argmin()] / np.median(power))  # noqa: E731
    assert level_db(433e6) > 10
    assert level_db(431.82e6) < -3
    assert level_db(433e6 - 0.29 * 2.4e6) > 5
    assert level_db(432.4e6) == pytest.approx(10.4, abs=1)


@pytest.mark.parametrize("timing", [{"period": "70ms"}, {"burst": "20ms"}, {"slot": "10ms"}])
def test_duty_is_the_share_of_the_time_on_and_can_jump(timing):
    radio = channels({**timing, "duty": {"jump": {"0s": 0.2, "100s": 0.7}}})
    assert radio.airtime(BAND, 0, 100) == pytest.approx(0.2, abs=0.02)
    assert radio.airtime(BAND, 100, 200) == pytest.approx(0.7, abs=0.02)


def test_the_samples_follow_the_truth_and_a_retune_takes_time():
    radio = channels({"burst": "30ms", "duty": 0.5}, perfect=True)
    radio.start([902.5e6], 1e6, None)
    captures = [radio.capture(902.5e6) for _ in range(60)]
    assert captures[0].t_s[0] == 0.025 and captures[1].t_s[0] == pytest.approx(0.025 + 16384 / 2.4e6)
    inside = abs(captures[0].bins_hz - BAND.center_hz) < 60e3
    heard = [capture.power[..., inside].mean() for capture in captures]
    truth = [radio.airtime(BAND, c.t_s[0], c.t_s[0] + c.duration_s) for c in captures]
    assert np.corrcoef(heard, truth)[0, 1] > 0.99


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("emiters: []", "unknown key 'emiters'; did you mean 'emitters'"),
        ("emitters: [{center: 433.9, width: 1k, snr_db: 1}]", "emitters item 1 center: .*433.9M"),
        ("emitters: [{center: 433M, width: 1k, snr_db: 1, duty: 0.5}]", "period, burst and slot"),
        ("bands: [1M:2M]\nbands: [3M:4M]", "line 2.*given twice"),
        ("a: &a [x]\nb: *a", "aliases"),
        ("[" * 500, "nested"),
    ],
)
def test_a_wrong_scene_names_the_cause(tmp_path, text, message):
    (tmp_path / "scene.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        open_radio(f"sim:{tmp_path / 'scene.yaml'}")


@pytest.mark.parametrize(
    ("flag", "option"),
    [("--center", {"center_hz": 433e6}), ("--format", {"format": "cs8"}), ("--span", {"span_hz": 1e6})],
)
def test_options_for_recordings_are_refused(flag, option):
    with pytest.raises(InputError, match=f"{flag} is for recordings"):
        open_radio("sim", **option)
