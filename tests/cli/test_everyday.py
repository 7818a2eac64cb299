"""Troubles that users of other SDR tools have reported, through the whole command."""

import json
from pathlib import Path

import numpy as np
import pytest

from sdr_sense.cli.session import run_session
from sdr_sense.cli.settings import Settings
from tests.scenes import channels, sense


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The JSON lines of a run in a scratch folder."""
    monkeypatch.chdir(tmp_path)

    def lines(source, output=(), **options):
        options |= {"source": [source], "output": ["json:log", *output], "seed": "1", "overwrite": True}
        run_session(Settings.gather(options), None)
        return [json.loads(line) for line in Path("log").read_text().splitlines()]

    return lines


def test_an_excluded_range_is_in_no_observation_event_or_advice(run):
    Path("scene.yaml").write_text("emitters: [{center: 438.25M, width: 50k, snr_db: 20}]")
    lines = run("sim:scene.yaml", band=["438M:438.5M:100k"], exclude=["438.2M:438.3M"], goal="busy", slots="20")
    assert [band["band"] for band in lines[-1]["bands"]] == ["438.05", "438.15", "438.35", "438.45"]
    assert not any("438.25" in line.values() or "438.25" in line.get("bands", ()) for line in lines)


def test_a_clipped_recording_warns_and_calls_nothing_idle(run, caplog):
    noise = np.random.default_rng(1).normal(127.5, 55, 200_000)  # 2% of it lies beyond the 8 bits
    noise.round().clip(0, 255).astype(np.uint8).tofile("loud_433.92M_250k.cu8")
    lines = run("loud_433.92M_250k.cu8")
    verdicts = {line["verdict"] for line in lines if line["event"] == "observation"}
    assert "unknown" in verdicts and "idle" not in verdicts
    assert lines[-1]["best"] is None and "gain" in caplog.text


def test_levels_are_never_called_dbm_without_an_offset(run):
    run("sim", ["html:report.html"], band=["902.5M:903M"], slots="5")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "dBFS" in page and " dBm" not in page + Path("log").read_text()


def test_channels_at_the_edge_of_a_falling_filter_earn_the_same_as_the_rest():
    radio = channels(*[None] * 14, spacing_hz=250e3, rolloff_db=8, spurs={})
    _, observations, _ = sense(radio, policy="sweep", slots=60)
    rewards = [np.median([look.reward for look in observations if look.band == str(k)]) for k in range(14)]
    assert np.ptp(rewards) < 0.01
