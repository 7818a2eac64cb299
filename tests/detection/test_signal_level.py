import numpy as np
import orjson

from sdr_sense import Sensor
from sdr_sense.outputs.mqtt.reading import read_summary
from sdr_sense.sensing.sites import Site, join_sites
from sdr_sense.sensing.wording import explanation, strength


def test_a_signal_found_only_by_its_cyclic_prefix_shows_no_level(tmp_path):
    rng = np.random.default_rng(1)
    symbols = rng.normal(size=(1000, 128, 2))
    stream = np.hstack([symbols[:, -16:], symbols])  # white, and as wide as the recording
    (0.05 * stream).astype("<f4").tofile(path := tmp_path / "ofdm_800M_2000k.cf32")
    with Sensor([str(path)]) as sensor:
        assert "ofdm" in {observation.cause for observation in sensor}
        status = sensor.status()
    assert {(band["snr_db"], band["active"]) for band in status.summary()["bands"]} == {(None, True)}
    assert {strength(band) for band in status.bands} == {"-"}
    assert "under the noise" not in " ".join(explanation(status))

    # A report on several sites learns from `active` that these are no false alarms.
    published = read_summary(orjson.dumps(status.summary())).results
    assert join_sites([Site("attic", published, 0.0)], 0.0).advice.least_bad == status.advice.least_bad is not None
