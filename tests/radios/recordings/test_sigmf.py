import gzip
import json
import tarfile
from datetime import datetime

import numpy as np
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import Band, Sensor, open_radio
from sdr_sense.errors import InputError
from sdr_sense.radios.recordings import iq
from tests.radios.recordings.iq_files import (
    BUSY,
    CENTER_HZ,
    LOOK,
    RATE_HZ,
    captures,
    encode,
    meta,
    peak_hz,
    put,
    replay,
    sample_bytes,
    scene,
)

SAMPLES = encode(scene(), "cs16")


def pair(folder, text=None, content=SAMPLES, data="x.sigmf-data"):
    put(folder / data, content)
    return put(folder / "x.sigmf-meta", text or meta())


def at(look, hz=CENTER_HZ, **fields):
    return {"sample_start": look * LOOK, "frequency": hz, **fields}


def starts_s(found):
    return [capture.t_s[0] for capture in found]


@pytest.mark.parametrize("name", ["x", "x.sigmf", "x.sigmf-meta", "x.sigmf-data"])
def test_a_pair_goes_by_any_of_its_names(tmp_path, name):
    pair(tmp_path, "\ufeff" + meta())
    assert sample_bytes(replay(tmp_path / name)) == SAMPLES
    with open_radio(tmp_path / name) as radio:
        assert {path.name for path in radio.files} == {"x.sigmf-meta", "x.sigmf-data"}


@pytest.mark.parametrize("name", ["x.iq", "x.sigmf-meta"])
def test_samples_that_lie_beside_the_metadata_unnamed(tmp_path, name):
    pair(tmp_path, data="x.iq")
    assert sample_bytes(replay(tmp_path / name)) == SAMPLES


@pytest.mark.parametrize("datatype", ["cu8", "ci8", "ci16_be", "cu16_le", "ci32_le", "cf32_be", "cf64_le"])
def test_datatypes(tmp_path, datatype):
    content = encode(scene(), datatype.replace("i", "s").removesuffix("_le"))
    found = replay(pair(tmp_path, meta(datatype=datatype), content))
    assert peak_hz(found) == pytest.approx(CENTER_HZ + 40e3, abs=found[0].bin_hz)


@pytest.mark.parametrize("suffix", [".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"])
def test_archives_written_by_the_sigmf_library(tmp_path, suffix):
    sigmf.fromfile(pair(tmp_path)).tofile(tmp_path / f"packed{suffix}")
    path = tmp_path / f"packed{suffix}"
    assert sample_bytes(replay(path)) == SAMPLES
    put(path, path.read_bytes()[:30_000])
    with pytest.raises(InputError, match="download it again"):
        replay(path)


def test_a_compressed_scan_is_unpacked_once_however_many_tails_it_has(tmp_path, monkeypatch):
    scan = [{"sample_start": k * (LOOK + 700), "frequency": CENTER_HZ + k % 2 * 1e6} for k in range(100)]
    path = pair(tmp_path, meta(scan), SAMPLES * 9)
    with tarfile.open(tmp_path / "scan.sigmf.gz", "w:gz") as tar:
        for name in ("x.sigmf-meta", "x.sigmf-data"):
            tar.add(tmp_path / name, name)
    with open_radio(tmp_path / "scan.sigmf.gz") as radio:
        steps, seek = [], gzip.GzipFile.seek

        def noted_seek(file, offset, whence=0):
            steps.append(offset - seek(file, 0, 1) if whence == 0 else 0)
            return seek(file, offset, whence)

        monkeypatch.setattr(gzip.GzipFile, "seek", noted_seek)
        assert sample_bytes(captures(radio)) == sample_bytes(replay(path))
    assert sum(step < 0 for step in steps) == 1  # from the checks made on opening, back to the start


def test_an_archive_of_two_recordings_is_refused(tmp_path):
    with tarfile.open(tmp_path / "two.sigmf", "w") as tar:
        for name in ("a/a.sigmf-meta", "b/b.sigmf-meta"):
            tar.add(pair(tmp_path), name)
    with pytest.raises(InputError, match="2 SigMF recordings"):
        open_radio(tmp_path / "two.sigmf")


def test_headers_and_trailers_of_a_non_conforming_dataset_are_skipped(tmp_path):
    text = meta([at(0, header_bytes=7), at(10, header_bytes=3)], dataset="other.bin", trailing_bytes=5000)
    content = b"header!" + SAMPLES[: 40 * LOOK] + b"hdr" + SAMPLES[40 * LOOK :] + bytes(5000)
    assert sample_bytes(replay(pair(tmp_path, text, content, "other.bin"))) == SAMPLES


@pytest.mark.parametrize("first_look", [0, 500])
def test_a_part_of_a_split_recording(tmp_path, first_look):
    assert sample_bytes(replay(pair(tmp_path, meta([at(first_look)], offset=500 * LOOK)))) == SAMPLES


def test_lost_samples_and_time_stamps_move_the_clock(tmp_path):
    for lost in ([at(0, global_index=7), at(5, global_index=7 + RATE_HZ)], [at(0), at(5, global_index=RATE_HZ)]):
        assert starts_s(replay(pair(tmp_path, meta(lost))))[:2] == pytest.approx([0, 1])
    stamps = ["2025-01-01T00:00:00Z", "2025-01-01T01:00:02.5+01:00", "2024-01-01T00:00:00Z"]
    path = pair(tmp_path, meta([at(7 * k, CENTER_HZ + k, datetime=stamp) for k, stamp in enumerate(stamps)]))
    assert starts_s(replay(path)) == pytest.approx([0, 2.5, 2.5 + 7 * LOOK / RATE_HZ])  # never backwards
    with open_radio(path) as radio:
        assert radio.epoch_s == datetime.fromisoformat(stamps[0]).timestamp()


@pytest.mark.parametrize("span_hz", [None, 100e3])
def test_a_scan_shows_each_band_only_while_it_is_tuned_there(tmp_path, span_hz):
    content = encode(scene(40 * LOOK, on=slice(20 * LOOK)), "cs16")
    path = pair(tmp_path, meta([at(0), at(20, CENTER_HZ + 1e6)]), content)
    bands = [Band("first", *BUSY), Band("second", BUSY[0] + 1e6, BUSY[1] + 1e6)]
    with Sensor([open_radio(path, span_hz=span_hz)], bands, seed=1) as sensor:
        seen = list(sensor)
        assert sensor.status().advice.best == "second"
    assert {(o.band, o.t_s * RATE_HZ < 19.5 * LOOK) for o in seen} == {("first", True), ("second", False)}


def test_the_preview_of_a_long_scan_covers_every_centre(tmp_path, monkeypatch):
    monkeypatch.setattr(iq, "_PREVIEW_SAMPLES", 16 * LOOK)
    scan = [at(2 * k, CENTER_HZ + k % 10 * 1e6) for k in range(100)]
    with open_radio(pair(tmp_path, meta(scan), SAMPLES * 10)) as radio:
        radio.start([], 20e3, None)
        preview = list(radio.preview())
    assert len({capture.center_hz for capture in preview}) == 10
    assert sum(len(capture.t_s) for capture in preview) == 40


@given(st.lists(st.tuples(st.integers(0, 3 * LOOK), st.integers(0, 2)), min_size=1, max_size=6))
def test_no_look_straddles_a_retune(tmp_path, pieces):
    sizes, tunings = np.array([(2 * LOOK, 0), *pieces]).T
    firsts = np.cumsum(sizes) - sizes
    scan = [
        {"sample_start": int(a), "frequency": CENTER_HZ + 1e6 * int(b)} for a, b in zip(firsts, tunings, strict=True)
    ]
    content = encode(np.repeat(tunings + 0j, sizes), "cf32")
    for capture in replay(pair(tmp_path, meta(scan, datatype="cf32_le"), content)):
        assert (capture.samples[:, ::2] == (capture.center_hz - CENTER_HZ) / 1e6).all()


def test_options_override_and_complete_the_metadata(tmp_path):
    path = pair(tmp_path, meta([], sample_rate=None, datatype="cu8"))
    with pytest.raises(InputError, match="--center HZ and -s RATE"):
        open_radio(path)
    found = replay(path, center_hz=100e6, sample_rate_hz=RATE_HZ, format="cs16")
    assert (sample_bytes(found), found[0].center_hz) == (SAMPLES, 100e6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not valid SigMF"),
        ("[" * 9999, "not valid SigMF"),
        (meta(sample_rate="fast"), "core:sample_rate"),
        (meta(datatype="rf32_le"), "real samples"),
        (meta(datatype="cq9"), "--format"),
        (meta(num_channels=2), "2 channels"),
        (meta(metadata_only=True), "metadata only"),
        (meta(dataset="../x.bin"), "same folder"),
        (meta(dataset="gone.bin"), "put gone.bin"),
        (meta(dataset="é" * 200), "cannot read"),
        (meta([at(0), at(5, None)]), "--center"),
        (meta([at(99)]), "too short"),
    ],
    ids=range(12),
)
def test_refusals(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        open_radio(pair(tmp_path, text))


VALUES = st.none() | st.booleans() | st.integers(-5, 30_000) | st.integers() | st.floats() | st.text(max_size=8)
KEYS = ["sample_start", "frequency", "datetime", "global_index", "header_bytes"]
KEYS += ["sample_rate", "offset", "dataset", "trailing_bytes", "datatype"]


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(KEYS), VALUES), max_size=4))
def test_any_metadata_gives_looks_in_order_or_a_refusal(tmp_path, changes):
    document = json.loads(meta([at(0), at(9, 1e9)]))
    for place, key, value in changes:
        [document["global"], *document["captures"]][place][f"core:{key}"] = value
    try:
        times_s = starts_s(replay(pair(tmp_path, json.dumps(document))))
        assert times_s == sorted(times_s)
    except InputError as error:
        assert "x.sigmf" in str(error)
