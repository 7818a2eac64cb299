import json
import signal
import subprocess
import sys
import time
from datetime import datetime

import numpy as np
import pytest
import sigmf

from sdr_sense import Sensor, open_radio
from sdr_sense.cli import receivers, recorder
from sdr_sense.cli.settings import Settings
from sdr_sense.errors import InputError, RadioError
from sdr_sense.radios import CaptureFailed, IQRadio

SCENE = """
bands: [steady=902.2M:902.4M, quiet=910.2M:910.4M, pulsed=920.2M:920.4M]
emitters:
  - {center: 902.3M, width: 100k, snr_db: 15}
  - {center: 920.3M, width: 100k, snr_db: 15, period: 70ms}
receiver: {sample_rate: 1M}
"""


@pytest.fixture
def scene(tmp_path):
    (tmp_path / "scene.yaml").write_text(SCENE)
    return f"sim:{tmp_path / 'scene.yaml'}"


def record(source, path, **options):
    recorder.run_recorder(source, str(path), Settings.gather(options))
    return validated(path)


def validated(path):
    recording = sigmf.fromfile(f"{path}.sigmf-meta")
    recording.validate()
    return recording


@pytest.mark.filterwarnings("error::DeprecationWarning:sigmf")
def test_a_scan_validates_and_replays_to_the_truth(cli, tmp_path, scene):
    cli("record", scene, "scan", "-e", "1.5s")
    assert len(validated(tmp_path / "scan").get_captures()) > 6
    truth = open_radio(scene)
    with Sensor([open_radio(tmp_path / "scan")]) as sensor:
        seen = list(sensor)
        assert sensor.bands == tuple(truth.default_bands())
        assert sensor.status().advice.best == "quiet"
    bands, start_s = {band.name: band for band in sensor.bands}, sensor.epoch_s - truth.epoch_s
    airtimes = np.array([truth.airtime(bands[o.band], start_s + o.t_s, start_s + o.t_s + o.duration_s) for o in seen])
    verdicts = np.array([o.verdict for o in seen])
    assert set(verdicts[airtimes > 0.5]) == {"busy"}
    assert np.mean(verdicts[airtimes == 0] == "idle") > 0.9


def test_one_tuning_is_one_segment_of_the_radios_own_samples(tmp_path, scene):
    recording = record(scene, tmp_path / "one", center="915M", duration="0.1s", seed="3")
    assert recording.sample_count == 100_000
    assert [capture["core:frequency"] for capture in recording.get_captures()] == [915e6]
    samples, _ = open_radio(scene, seed=3).read(915e6, 4096)
    assert (tmp_path / "one.sigmf-data").read_bytes().startswith(samples.tobytes())


def test_nothing_is_overwritten_unasked(tmp_path, scene):
    (tmp_path / "x.sigmf-data").write_text("precious")
    with pytest.raises(InputError, match="--overwrite"):
        record(scene, tmp_path / "x", duration="10ms")
    assert (tmp_path / "x.sigmf-data").read_text() == "precious"
    assert not (tmp_path / "x.sigmf-meta").exists()
    assert record(scene, tmp_path / "x", duration="10ms", overwrite=True).sample_count


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "-e"),
        ({"duration": "9999d"}, "is free there"),
        ({"center": "9G"}, "outside"),
        ({"center": "915M", "band": ["902M:903M"]}, "only one"),
    ],
)
def test_refusals_leave_no_file(tmp_path, scene, options, cause):
    with pytest.raises(InputError, match=cause):
        record(scene, tmp_path / "x", **options)
    assert not list(tmp_path.glob("x*"))


class Flaky(IQRadio):
    """Delivers complex floats, but loses the reads whose numbers are in `lost`."""

    live, epoch_s, now_s, sample_rate_hz = False, 1.7e9, 0.0, 1.024e6

    def __init__(self, lost):
        self.lost, self.reads = lost, 0

    def read(self, center_hz, n_samples):
        self.reads, start_s = self.reads + 1, self.now_s
        self.now_s += n_samples / self.sample_rate_hz
        if self.reads in self.lost:
            raise CaptureFailed
        return np.full(n_samples, self.reads, np.complex64), start_s


def test_a_gap_starts_a_segment_at_its_true_time(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(receivers, "open_radio", lambda *_, **__: Flaky({3, 4}))
    recording = record("flaky", tmp_path / "x", center="100M", duration="24ms")
    assert recording.read_samples()[::4096].real.tolist() == [1, 2, 5, 6]
    _, second = recording.get_captures()
    assert second["core:sample_start"] == 2 * 4096
    assert datetime.fromisoformat(second["core:datetime"]).timestamp() == pytest.approx(1.7e9 + 0.016, abs=1e-6)
    assert "lost" in caplog.text


def test_a_radio_that_never_delivers_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(receivers, "open_radio", lambda *_, **__: Flaky(range(10**9)))
    with pytest.raises(RadioError, match="no samples"):
        record("flaky", tmp_path / "x", center="100M", duration="1s")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_recording_is_valid(tmp_path, scene, number):
    data = tmp_path / "x.sigmf-data"
    with subprocess.Popen([sys.executable, "-m", "sdr_sense", "record", scene, data, "-e", "100s"]) as child:
        while child.poll() is None and not (data.exists() and data.stat().st_size > 500_000):
            time.sleep(0.01)
        child.send_signal(number)
    assert child.returncode == (0 if number == signal.SIGINT else -number)
    assert 250_000 < validated(tmp_path / "x").sample_count < 70_000_000
    assert len(json.loads((tmp_path / "x.sigmf-meta").read_text())["captures"]) >= 3
