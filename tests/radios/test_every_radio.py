"""What every `Radio` promises, checked on each kind."""

import numpy as np
import pytest

from sdr_sense import Band, Sensor, open_radio
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio
from tests.radios.conftest import ROUTES

TONE_HZ, CENTER_HZ, FAR_HZ = 433.3e6, 433e6, 470e6
BANDS = [Band("busy", 433.2e6, 433.4e6), Band("free", 433.6e6, 433.8e6)]
SNR_DB = 10


def iq_recording(folder):
    noise = np.random.default_rng(1).normal(0, 3, (2_400_000, 2)).view(complex).ravel()
    tone = 3 * np.sqrt(2 * 10 ** (SNR_DB / 10)) * np.exp(2j * np.pi * np.arange(len(noise)) / 8)
    path = folder / "capture_433M_2400k.cu8"
    np.rint((noise + tone).view(float) + 127.5).astype(np.uint8).tofile(path)
    return path


def sweep_log(folder):
    levels_db = np.random.default_rng(1).normal(-40, 0.1, (59, 200))
    levels_db[:, 130] += 30
    rows = (
        f"2026-01-01, 00:00:{second:02}, 432000000, 434000000, 10000.00, 2000, {', '.join(f'{db:.2f}' for db in row)}\n"
        for second, row in enumerate(levels_db)
    )
    path = folder / "scan.csv"
    path.write_text("".join(rows))
    return path


@pytest.fixture(params=[*ROUTES, "simulator", iq_recording, sweep_log])
def radio(request, tmp_path):
    if request.param in ROUTES:
        request.getfixturevalue("standin").transmit({TONE_HZ: SNR_DB})
        return request.getfixturevalue("plugged")(request.param)
    if request.param == "simulator":
        return SimRadio(Scene.check({"emitters": [{"center": TONE_HZ, "kind": "tone", "snr_db": SNR_DB}]}), 1)
    return open_radio(request.param(tmp_path))


def check_capture(radio, center_hz, after_s):
    """Returns when it ended."""
    capture = radio.capture(center_hz)
    assert capture.power.shape[::2] == (1, len(capture.bins_hz)) and np.isfinite(capture.power).all()
    assert after_s - 1e-6 <= capture.t_s[0] <= radio.now_s
    assert not capture.clipped.any()
    if center_hz == FAR_HZ:
        assert capture.center_hz == FAR_HZ
        # One frame of the old tuning would be 30 dB up in the tone's bin.
        there = abs(capture.bins_hz - (FAR_HZ + TONE_HZ - CENTER_HZ)).argmin()
        assert capture.power[0, :, there].max() < 25 * np.median(capture.power)
    else:
        peak_hz = capture.bins_hz[capture.power[0].mean(axis=0).argmax()]
        assert peak_hz == pytest.approx(TONE_HZ, abs=capture.bin_hz)
    return capture.t_s[0] + capture.duration_s


def test_each_capture_has_its_own_tuning_and_time_and_a_sensor_finds_the_free_band(radio):
    assert radio.name and radio.span_hz > 0 and radio.healthy
    assert any(low <= TONE_HZ <= high for low, high in radio.ranges_hz)
    with Sensor([radio], BANDS, slots=30, seed=1) as sensor:
        sensor.start()
        ended_s = -np.inf
        for center_hz in [CENTER_HZ, FAR_HZ if radio.tunable else CENTER_HZ] * 2:
            ended_s = check_capture(radio, center_hz, ended_s)
        observations = list(sensor)
    assert {o.verdict for o in observations if o.band == "busy"} == {"busy"}
    assert np.mean([o.verdict == "idle" for o in observations if o.band == "free"]) > 0.8
    radio.close()  # for the second time
