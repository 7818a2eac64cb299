import gzip
import logging

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import Band, Sensor, open_radio
from sdr_sense.errors import InputError
from tests.radios.recordings.iq_files import BUSY, CENTER_HZ, NAME, QUIET, RATE_HZ, encode, peak_hz, put, replay, scene


@pytest.mark.parametrize("sample_type", ["cu8", "cs8", "cu16", "cs16", "cf32", "cf64"])
def test_one_scene_reads_the_same_in_every_sample_type(tmp_path, sample_type):
    path = put(tmp_path / f"{NAME}.{sample_type}", encode(scene(), sample_type))
    found = replay(path)
    assert peak_hz(found) == pytest.approx(CENTER_HZ + 40e3, abs=found[0].bin_hz)
    assert found[0].power.sum(axis=2).mean() == pytest.approx(0.1**2 + 2 * 0.03**2, rel=0.03)
    with Sensor([open_radio(path)], [Band("busy", *BUSY), Band("quiet", *QUIET)]) as sensor:
        assert {o.verdict for o in sensor if o.band == "busy"} == {"busy"}
        assert sensor.status().advice.best == "quiet"


def test_what_was_inferred_is_said_in_one_line_and_options_override_it(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    path = put(tmp_path / "g002_868M_1000k.cu8", encode(scene(), "cs8"))
    with open_radio(path, format="CS8", center_hz=915e6) as radio:
        assert radio.ranges_hz == [(914.5e6, 915.5e6)]
        assert all(914.6e6 <= band.low_hz < band.high_hz <= 915.4e6 for band in radio.default_bands())
    assert caplog.messages == [f"{path.name}: cs8, centre 915 MHz from the options; 1 MS/s from its name."]


@pytest.mark.parametrize(
    ("name", "asked"),
    [("capture.cu8", {"--center", "-s"}), ("x_433M.bin", {"--format", "-s"}), ("x_250k.cu8", {"--center"})],
)
def test_what_is_missing_is_asked_for(tmp_path, name, asked):
    with pytest.raises(InputError) as error:
        open_radio(put(tmp_path / name, encode(scene(), "cu8")))
    assert {"--format", "--center", "-s"} & set(str(error.value).split()) == asked


@pytest.mark.parametrize(
    "text",
    [
        "center_frequency=433920000\nsample_rate=250000\n",
        "\ufeffTitle\r\n\r\nSample_Rate = 250000\r\nlatitude=1.5\r\nCENTER_FREQUENCY = 433920000\r\n",
    ],
)
def test_portapack_notes(tmp_path, text):
    notes = put(tmp_path / "BBD_0001.TXT", text)
    with open_radio(put(tmp_path / "BBD_0001.C16", encode(scene(), "cs16"))) as radio:
        assert radio.settings == {"sample_rate_hz": RATE_HZ, "format": "cs16", "center_hz": CENTER_HZ}
        assert notes in radio.files


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\x80\x7f" * 20, "too short"),
        ("\n<!DOCTYPE html><html>" + "страница " * 900, "web page"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        ("bands:\n  - 433M:434M\n" * 20, "is text"),
        (gzip.compress(encode(scene(), "cu8"), mtime=0), "compressed"),
        (encode(scene(), "cs8"), "signed 8-bit samples, not cu8; read it with --format cs8"),
        (encode(scene() * 3, "cs8"), "--format cs8"),
        (encode(scene() * 8 - scene(on=slice(0)) * 7, "cs8"), "--format cs8"),
        (encode(scene() / 8, "cs8"), "--format cs8"),
        (encode(scene(), "cs16"), "--format cs16"),
        (encode(scene(), "cf32"), "--format cf32"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_what_is_not_cu8_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        open_radio(put(tmp_path / f"{NAME}.cu8", content))


@pytest.mark.parametrize(("real", "named"), [("cu8", "cs8"), ("cs16", "cu16"), ("cu8", "cf32"), ("cs16", "cf32")])
def test_other_wrong_types_are_refused_unless_insisted_on(tmp_path, caplog, real, named):
    path = put(tmp_path / f"{NAME}.{named}", encode(scene(), real))
    with pytest.raises(InputError, match="--format"):
        open_radio(path)
    open_radio(path, format=named).close()
    assert "--format" in caplog.text


@given(st.sampled_from(["cu8", "cs8", "cs16", "cf32"]), st.floats(-30, 50), st.sampled_from([0.01, 1]))
def test_faint_loud_and_clipped_signals_are_not_taken_for_a_wrong_type(tmp_path, sample_type, gain_db, noise):
    iq = scene(4096) - (1 - noise) * scene(4096, on=slice(0))
    path = put(tmp_path / f"{NAME}.{sample_type}", encode(iq * 10 ** (gain_db / 20), sample_type))
    assert replay(path)


@given(st.binary(max_size=600), st.integers(1, 9), st.sampled_from(["cu8", "cs16", "cf32"]))
def test_any_bytes_give_finite_power_or_a_refusal(tmp_path, content, times, sample_type):
    try:
        with open_radio(put(tmp_path / f"{NAME}.{sample_type}", content * times)) as radio:
            radio.start([], 20e3, None)
            assert all(np.isfinite(capture.power).all() for capture in radio.preview())
    except InputError as error:
        assert NAME in str(error)


@pytest.mark.parametrize(
    ("source", "hint"),
    [("rtl-sdr", "'rtlsdr'"), ("simm:a.yaml", "'sim:a.yaml'"), ("x.cu8", "no file"), (".", "folder")],
)
def test_a_source_that_is_no_file(source, hint):
    with pytest.raises(InputError, match=hint):
        open_radio(source)


def test_real_recordings_are_read_to_their_ends(real_data):
    for entry in yaml.safe_load((real_data / "MANIFEST.yaml").read_text())["iq"]:
        path, options = real_data / entry["file"], {"center_hz": entry["centre_hz"] or 100e6}
        if path.suffix != ".wav" and "sidecar_path" not in entry:
            options |= {"sample_rate_hz": entry["sample_rate_hz"], "format": entry["format"].split()[0]}
        last = replay(path, **options)[-1]
        assert last.t_s[-1] + last.duration_s == pytest.approx(entry["duration_s"], rel=0.002), path


def test_a_name_that_is_not_text_reaches_every_output(cli, tmp_path):
    path = tmp_path / "caf\udce9_433.92M_250k.cu8"
    path.write_bytes(np.random.default_rng(1).normal(127.5, 4, 100_000).astype(np.uint8).tobytes())
    lines = cli("run", path, "-F", "json", "-F", f"sigmf:{tmp_path / 'marks'}", "--history", tmp_path / "h.db").stdout
    assert '"radio":"caf?_433.92M_250k.cu8"' in lines.splitlines()[-1]


def test_a_tuning_error_is_refused_and_not_silently_ignored(tmp_path):
    (path := tmp_path / "x_433.92M_250k.cu8").write_bytes(bytes(range(256)) * 400)
    with pytest.raises(InputError, match="-p corrects a live radio"):
        open_radio(path, ppm=30)
