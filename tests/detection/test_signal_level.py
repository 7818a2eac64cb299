import numpy as np

from sdr_sense import Sensor
from sdr_sense.sensing.wording import explanation, strength


def test_a_signal_found_only_by_its_cyclic_prefix_shows_no_level(tmp_path):
    rng = np.random.default_rng(1)
    symbols = rng.normal(size=(1000, 128, 2))
    stream = np.hstack([symbols[:, -16:], symbols])  # white, and as wide as the recording
    (0.05 * stream).astype("<f4").tofile(path := tmp_path / "ofdm_800M_2000k.cf32")
    with Sensor([str(path)]) as sensor:
        assert "ofdm" in {observation.cause for observation in sensor}
        status = sensor.status()
    assert {strength(band) for band in status.bands} == {"-"}
    assert "under the noise" not in " ".join(explanation(status))
