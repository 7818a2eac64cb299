import json

import numpy as np
import pytest

from sdr_sense import Sensor, open_radio
from sdr_sense.detection.calibration import Calibration
from sdr_sense.errors import InputError

BANDS = "bands: [spur=921.5M:921.7M, plain=923M:923.2M]\n"
SPUR = "{kind: tone, center: 921.6M, snr_db: -8}"


def causes(tmp_path, *emitters):
    (tmp_path / "air.yaml").write_text(f"{BANDS}emitters: [{', '.join(emitters)}]")
    with Sensor([open_radio(f"sim:{tmp_path / 'air.yaml'}")], policy="sweep", slots=9) as sensor:
        looks = list(sensor)
    seen = [[look.cause for look in looks if look.band == name] for name in ("spur", "plain")]
    return [max(set(found), key=found.count) for found in seen]


def test_a_calibration_settles_spurs_and_signals_wider_than_the_edge_search(cli, tmp_path, caplog):
    everywhere = "{center: 920M, width: 500M, snr_db: 10}"
    assert causes(tmp_path, everywhere) == ["noise_only", "noise_only"]
    assert causes(tmp_path, SPUR) == ["probable_spur", "noise_only"]
    done = cli("calibrate", "sim:air.yaml", "-f", "921M:924M")
    assert "1 spur;" in done.stdout
    caplog.set_level("INFO")
    assert causes(tmp_path, SPUR) == ["noise_only", "noise_only"]
    assert "Using the calibration" in caplog.text
    assert causes(tmp_path, SPUR, everywhere) == ["wide_signal", "wide_signal"]
    assert causes(tmp_path, SPUR, "{center: 921.6M, width: 100k, snr_db: 3}") == ["energy", "noise_only"]


def test_a_recording_cannot_be_calibrated(cli, tmp_path):
    (tmp_path / "a.cu8").write_bytes(bytes(1000))
    assert "--floor" in cli("calibrate", "a.cu8", status=2).stderr


def stored(**settings):
    return Calibration(np.array([[1e8, -90.0]]), np.empty((0, 2))).save("rtlsdr:1", settings)


def test_it_is_found_only_for_the_same_radio_gain_and_rate():
    stored(gain=20, sample_rate_hz=2.4e6, ppm=0)
    assert Calibration.find("rtlsdr:1", {"gain": 20.0, "sample_rate_hz": 2.4e6, "ppm": 7}).floor_at(1e8) == -90
    assert not Calibration.find("rtlsdr:1", {"gain": 30.0, "sample_rate_hz": 2.4e6})
    assert not Calibration.find("rtlsdr:1", {"gain": 20.0, "sample_rate_hz": 2e6})
    assert not Calibration.find("rtlsdr:2", {"gain": 20.0, "sample_rate_hz": 2.4e6})


@pytest.mark.parametrize(
    "change", ["", "[1]", "{", {"version": 2}, {"floors": []}, {"floors": [[1, None]]}, {"spurs": 3}]
)
def test_a_damaged_file_is_refused_by_name(change):
    path = stored(gain=20)
    path.write_text(change if isinstance(change, str) else json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=f"{path.name}.*calibrate"):
        Calibration.find("rtlsdr:1", {"gain": 20})


def test_a_calibration_knows_the_bias_tee():
    stored(gain=20)
    assert not Calibration.find("rtlsdr:1", {"gain": 20, "bias_tee": "on"})


def test_a_file_of_version_1_still_loads_under_its_name(tmp_path):
    """Never renew the name or the text: they stand for the files that users already have."""
    (folder := tmp_path / "data-home" / "sdr-sense").mkdir(parents=True)
    text = '{"version": 1, "radio": "rtlsdr:1", "settings": {}, "floors": [[1e8, -90.0]], "spurs": [[1e8, -50.0]]}'
    (folder / "calibration-rtlsdr-1-0fe334c474ca.json").write_text(text)
    found = Calibration.find("rtlsdr:1", {"sample_rate_hz": 2.4e6, "gain": 29.7, "ppm": 0.0, "driver": "SoapySDR"})
    assert (found.floor_at(1e8), found.spurs.tolist()) == (-90, [[1e8, -50]])
