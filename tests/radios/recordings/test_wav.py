import struct
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import wavfile

from sdr_sense import open_radio
from sdr_sense.errors import InputError
from tests.radios.recordings.iq_files import (
    CENTER_HZ,
    RATE_HZ,
    chunk,
    encode,
    fmt,
    peak_hz,
    put,
    replay,
    sample_bytes,
    scene,
    wav,
)

NAME = "SDRSharp_20170830_073907Z_433920000Hz_IQ.wav"
SAMPLES = encode(scene(), "cs16")
DATA = chunk(b"data", SAMPLES)
AUXI = chunk(b"auxi", struct.pack("<8H16xI32x", 2024, 3, 6, 9, 12, 30, 5, 250, CENTER_HZ))
XML = f'<?xml version="1.0"?><Definition RadioCenterFreq="{CENTER_HZ}"/>'
KIWI = [chunk(b"kiwi", bytes(10)) + chunk(b"data", SAMPLES[k : k + 2048]) for k in range(0, len(SAMPLES), 2048)]
DS64 = chunk(b"ds64", struct.pack("<QQQI", 0, len(SAMPLES), len(SAMPLES) // 4, 0))
LAYOUTS = {
    "plain": wav(fmt(), DATA),
    "odd chunks round the data": wav(chunk(b"JUNK", b"odd"), fmt(), DATA, chunk(b"LIST", bytes(range(256)) * 20)),
    "padding after the data": wav(fmt(), DATA) + bytes(9000),
    "extensible": wav(fmt(tag=0xFFFE, extra=struct.pack("<HHIH14x", 22, 16, 3, 1)), DATA),
    "RF64": wav(DS64, fmt(), chunk(b"data", SAMPLES, 0xFFFFFFFF), chunk(b"id3 ", bytes(5000)), magic=b"RF64"),
    "size 0": wav(fmt(), chunk(b"data", SAMPLES, 0)),
    "size too large": wav(fmt(), chunk(b"data", SAMPLES, 10**9)),
    "KiwiSDR": wav(fmt(), *KIWI),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_exactly_the_samples(tmp_path, caplog, layout):
    assert sample_bytes(replay(put(tmp_path / NAME, LAYOUTS[layout]))) == SAMPLES
    assert ("declares" in caplog.text) == layout.startswith("size")


@pytest.mark.parametrize(("sample_type", "dtype"), [("cu8", "u1"), ("cs16", "<i2"), ("cs32", "<i4"), ("cf32", "<f4")])
def test_files_written_by_scipy(tmp_path, sample_type, dtype):
    content = encode(scene(), sample_type)
    wavfile.write(tmp_path / NAME, RATE_HZ, np.frombuffer(content, dtype).reshape(-1, 2))
    found = replay(tmp_path / NAME)
    assert sample_bytes(found) == content
    assert peak_hz(found) == pytest.approx(CENTER_HZ + 40e3, abs=found[0].bin_hz)


def test_24_bit_samples_keep_their_level_and_their_clipping(tmp_path):
    for iq in (scene(), scene() * 20):
        wide, usual = (
            replay(put(tmp_path / NAME, wav(fmt(bits), chunk(b"data", encode(iq, f"cs{bits}")))))[0]
            for bits in (24, 16)
        )
        assert wide.power.mean() == pytest.approx(usual.power.mean(), rel=1e-3)
        assert wide.clipped == pytest.approx(usual.clipped, abs=1e-3)


@pytest.mark.parametrize("declared", [len(SAMPLES), 0xFFFFFFFF])
def test_a_size_that_wrapped_or_stuck_at_4_gib(tmp_path, declared):
    path = put(tmp_path / NAME, wav(fmt(), chunk(b"data", SAMPLES, declared)))
    with path.open("r+b") as file:
        file.truncate(44 + len(SAMPLES) + 2**32)  # sparse
    with open_radio(path) as radio:
        assert radio.segments[0].samples == (len(SAMPLES) + 2**32) // 4


@pytest.mark.parametrize(
    "chunks",
    [(AUXI, DATA), (DATA, AUXI), (chunk(b"auxi", XML.encode()), DATA), (chunk(b"auxi", XML.encode("utf-16")), DATA)],
)
def test_auxi_gives_the_centre(tmp_path, chunks):
    assert replay(put(tmp_path / "renamed_7MHz.wav", wav(fmt(), *chunks)))[0].center_hz == CENTER_HZ


@pytest.mark.parametrize(
    ("name", "zone", "start"),
    [
        ("x.wav", None, "2024-03-09T12:30:05.25Z"),
        ("x.wav", "Asia/Tokyo", "2024-03-09T03:30:05.25Z"),
        (NAME, "Asia/Tokyo", "2017-08-30T07:39:07Z"),
    ],
)
def test_the_start_time(tmp_path, name, zone, start):
    with open_radio(put(tmp_path / name, wav(fmt(), AUXI, DATA)), timezone=zone) as radio:
        assert radio.epoch_s == datetime.fromisoformat(start).timestamp()


@pytest.mark.parametrize(
    ("name", "chunks", "cause"),
    [
        (NAME, (fmt(channels=1), DATA), "mono audio"),
        (NAME, (fmt(), chunk(b"data", encode(scene().real * (1 + 1j), "cs16"))), "audio, not IQ"),
        ("audio_433920000Hz_14-30-05_31-01-2025.wav", (fmt(), DATA), "audio, not IQ"),
        (NAME, (fmt(tag=0x55), DATA), "PCM"),
        (NAME, (fmt(rate=0), DATA), "-s RATE"),
        (NAME, (fmt(),), "no samples"),
        (NAME, (DATA,), "format"),
        ("x.wav", (fmt(), DATA), "--center"),
    ],
)
def test_refusals(tmp_path, name, chunks, cause):
    with pytest.raises(InputError, match=cause):
        open_radio(put(tmp_path / name, wav(*chunks)))


@given(st.sampled_from(list(LAYOUTS)), st.dictionaries(st.integers(12, 99), st.integers(0, 255)), st.integers(12, 9999))
def test_a_damaged_file_gives_looks_or_a_refusal(tmp_path, layout, damage, length):
    content = bytes(damage.get(place, byte) for place, byte in enumerate(LAYOUTS[layout][:length]))
    try:
        assert all(np.isfinite(capture.power).all() for capture in replay(put(tmp_path / NAME, content)))
    except InputError as error:
        assert NAME in str(error)
