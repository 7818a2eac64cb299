import json
import shutil

import numpy as np
import pytest
import sigmf

from benchmarks.scan import decoded
from sdr_sense import Scanner, scan
from tests.scenes import scene


def write_recording(path, bursts_s, length_s=0.1):
    """A tone 40 kHz above the centre, whose phase turns over halfway through each burst."""
    t_s = np.arange(round(250e3 * (bursts_s[-1] + 0.4))) / 250e3
    keying = sum(((t_s >= on_s) & (t_s < on_s + length_s)) * np.sign(on_s + length_s / 2 - t_s) for on_s in bursts_s)
    noise = np.random.default_rng(1).normal(0, 0.01, 2 * len(t_s)).view(complex)
    (noise + 0.1 * keying * np.exp(2j * np.pi * 40e3 * t_s)).astype(np.complex64).tofile(path)
    return str(path)


def test_a_clip_holds_its_transmission_at_the_centre_with_the_moment_before(tmp_path):
    source = write_recording(tmp_path / "x_433.92M_250k.cf32", [0.5, 4.15])  # the second lies across two batches
    with Scanner([source], clips=tmp_path / "clips") as scanner:
        events = [event for step in scanner.steps() for event in step.events]
    assert len(events) == scanner.clips.written == 2
    for event in events:
        clip = sigmf.fromfile(str(tmp_path / "clips" / event.details["clip"]))
        clip.validate()
        rate_hz, (capture,), (mark,) = (
            clip.get_global_field("core:sample_rate"),
            clip.get_captures(),
            clip.get_annotations(),
        )
        off_hz, first = 433.96e6 - capture["core:frequency"], mark["core:sample_start"]
        assert rate_hz == 50e3 and abs(off_hz) < 300
        assert (first / rate_hz, mark["core:sample_count"] / rate_hz) == pytest.approx((0.1, 0.1), abs=0.003)
        iq = clip.read_samples()
        iq = iq * np.exp(-2j * np.pi * off_hz * np.arange(len(iq)) / rate_hz)
        before, early, late = (iq[first + start : first + start + 2000].mean() for start in (-2500, 200, 2800))
        assert (abs(before), abs(early), abs(early + late)) == pytest.approx((0, 0.1, 0), abs=0.003)


def test_the_cap_counts_what_the_folder_holds_and_nothing_is_replaced(tmp_path, caplog):
    source, folder = write_recording(tmp_path / "x_433.92M_250k.cf32", [0.3, 0.8]), tmp_path / "clips"
    scan([source], clips=folder)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    scan([source], clips=folder, clip_cap_bytes=350_000)
    assert len(before) == 4 and all(path.read_bytes() == content for path, content in before.items())
    assert len(list(folder.iterdir())) == 6 and sum(path.stat().st_size for path in folder.iterdir()) <= 350_000
    assert "has reached its cap" in caplog.text and str(tmp_path) not in caplog.text


def test_a_live_scan_survives_a_lost_folder_and_keeps_its_path_out_of_the_warning(tmp_path, caplog):
    """The served page repeats warnings to whoever opens it."""
    radio, folder = scene(["433M:434M"], {"center": "433.5M", "width": "12k", "snr_db": 20}), tmp_path / "clips"
    radio.live = True
    with Scanner([radio], clips=folder, clip_length_s=0.05, duration_s=0.6, seed=1) as scanner:
        scanner.start()
        folder.rmdir()
        list(scanner.steps())
    assert (scanner.clips.written, scanner.clips.dropped) == (0, 1)
    assert "cannot be written" in caplog.text and str(tmp_path) not in caplog.text


def test_the_radio_stays_up_to_the_limit_and_a_steady_signal_gets_one_clip(tmp_path):
    voice = {"center": "431M", "width": "12k", "snr_db": 20, "period": "10s", "duty": 0.06, "phase": "8.5s"}
    steady, excluded = ({"center": mhz, "width": "12k", "snr_db": 20} for mhz in ("433M", "434.5M"))
    radio = scene(["430M:435M"], voice, steady, excluded)
    scan([radio], exclude="434.4M:434.6M", clips=tmp_path, clip_length_s=0.3, duration_s=2.3, seed=1)
    lengths_s = {}
    for path in tmp_path.glob("*.sigmf-meta"):
        meta = json.loads(path.read_text())
        ((capture,), (mark,)), rate_hz = (meta["captures"], meta["annotations"]), meta["global"]["core:sample_rate"]
        lengths_s.setdefault(round(capture["core:frequency"] / 1e6, 1), []).append(mark["core:sample_count"] / rate_hz)
    assert lengths_s == {431: [pytest.approx(0.3, abs=0.01)], 433: [pytest.approx(0.3, abs=0.01)]}


def test_a_tuning_that_is_never_quiet_does_not_keep_the_radio(tmp_path):
    busy = {"center": "431M", "width": "50k", "snr_db": 20, "period": "100ms", "duty": 0.7}
    radio = scene(["430M:433M"], busy, {"center": "432.5M", "width": "12k", "snr_db": 20})
    assert len(scan([radio], clips=tmp_path, clip_length_s=0.2, duration_s=1.8, seed=1)) == 2


def test_rtl_433_decodes_from_a_clip_what_it_does_from_the_original(real_data, tmp_path):
    if not shutil.which("rtl_433"):
        pytest.skip("needs Debian's rtl-433")
    original = real_data / "iq" / "g001_433.92M_250k.cu8"
    scan([str(original)], "433.9M:433.95M", clips=tmp_path)
    (data,) = tmp_path.glob("*.sigmf-data")
    assert decoded("-r", f"cf32:{data}") == decoded("-r", original) != []
