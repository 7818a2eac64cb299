"""Cutting samples into looks, from files and pipes."""

import json
import os
import subprocess
import sys
import threading
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import Band, Sensor, open_radio
from sdr_sense.radios.recordings import iq
from tests.radios.recordings.iq_files import (
    BUSY,
    LOOK,
    NAME,
    QUIET,
    RATE_HZ,
    captures,
    chunk,
    encode,
    fmt,
    put,
    replay,
    sample_bytes,
    scene,
    wav,
)


@contextmanager
def fifo(path, content, piece=999):
    def feed():
        with path.open("wb", buffering=0) as pipe:
            for start in range(0, len(content), piece):
                pipe.write(content[start : start + piece])

    os.mkfifo(path)
    feeder = threading.Thread(target=feed, daemon=True)
    feeder.start()
    yield path
    feeder.join()


@given(st.integers(64, 12 * LOOK), st.integers(1, 20), st.integers(0, 3))
def test_every_look_holds_the_samples_of_its_time_and_none_is_lost(tmp_path, samples, most_looks, stray_bytes):
    content = encode(scene(samples), "cs16")
    with open_radio(put(tmp_path / f"{NAME}.cs16", content + bytes(stray_bytes))) as radio:
        found = captures(radio, most_looks)
        assert radio.progress == 1
    reached = 0
    for capture in found:
        assert len(capture.t_s) <= most_looks
        for t_s, look in zip(capture.t_s, capture.samples, strict=True):
            first = round(t_s * RATE_HZ)
            assert first <= reached
            assert look.tobytes() == content[4 * first :][: look.nbytes]
            reached = first + len(look) // 2
    assert samples - reached < len(found[0].bins_hz) / 2
    assert radio.now_s == pytest.approx(reached / RATE_HZ)


def test_a_burst_in_the_tail_is_found(tmp_path):
    path = put(tmp_path / f"{NAME}.cu8", encode(scene(40 * LOOK + 600, on=slice(-500, None)), "cu8"))
    with Sensor([open_radio(path)], [Band("busy", *BUSY)]) as sensor:
        assert list(sensor)[-1].verdict == "busy"


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e30])
@pytest.mark.parametrize("span_hz", [None, 200e3])
def test_a_look_with_a_non_number_is_a_gap(tmp_path, caplog, value, span_hz):
    samples = scene()
    samples[3 * LOOK + 5] = value
    path = put(tmp_path / f"{NAME}.cf32", encode(samples, "cf32"))
    with Sensor([open_radio(path, span_hz=span_hz)], [Band("quiet", *QUIET)]) as sensor:
        assert [round(o.t_s * RATE_HZ / LOOK) for o in sensor] == [k for k in range(20) if k != 3]
    assert "not numbers" in caplog.text


def test_the_preview_is_bounded_and_spread_and_moves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(iq, "_PREVIEW_SAMPLES", 64 * LOOK)
    with open_radio(put(tmp_path / f"{NAME}.cu8", encode(scene(400 * LOOK), "cu8"))) as radio:
        radio.start([], 20e3, None)
        looks = np.concatenate([capture.t_s for capture in radio.preview()]) * RATE_HZ / LOOK
        assert (len(looks), looks[0], round(looks[-1])) == (64, 0, 399)
        assert np.diff(looks).max() < 15
        assert radio.now_s == radio.progress == radio.capture(0.0).t_s[0] == 0


@pytest.mark.parametrize("samples", [300, 300 * LOOK + 700])
@pytest.mark.parametrize("suffix", ["cs16", "wav"])
def test_a_pipe_gives_what_the_file_gives_even_after_a_preview(tmp_path, suffix, samples):
    content = encode(scene(samples), "cs16")
    content = wav(fmt(), chunk(b"data", content, size=0xFFFFFFFF)) if suffix == "wav" else content
    with fifo(tmp_path / f"pipe_{NAME}.{suffix}", content) as path, open_radio(path) as radio:
        radio.start([], 20e3, None)
        assert list(radio.preview())
        assert radio.progress is None
        piped = captures(radio)
    assert sample_bytes(piped) == sample_bytes(replay(put(tmp_path / f"{NAME}.{suffix}", content)))


def test_a_pipe_holds_only_what_is_not_yet_judged(tmp_path):
    content = encode(scene(256 * LOOK), "cf32") * 24  # 50 MB
    with fifo(tmp_path / f"{NAME}.cf32", content, 1 << 16) as path, open_radio(path) as radio:
        radio.start([], 20e3, None)
        radio.capture(0.0)
        tracemalloc.start()
        with pytest.raises(EOFError):
            while True:
                radio.capture(0.0, 1000)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak_bytes < len(content) / 4


def test_standard_input_is_judged_while_it_is_still_open():
    options = ["--format", "cu8", "--center", "433.92M", "-s", "250k", "-f", "433.95M:433.97M", "-F", "json"]
    command = [sys.executable, "-m", "sdr_sense", "run", "-", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        child.stdin.write(encode(scene(20 * LOOK + 10), "cu8"))
        child.stdin.flush()
        assert [json.loads(child.stdout.readline())["verdict"] for _ in range(20)] == ["busy"] * 20
        child.stdin.close()
        assert json.loads(child.stdout.readlines()[-1])["event"] == "summary"
    assert child.returncode == 0


@pytest.mark.parametrize("span_hz", [None, RATE_HZ / 4])
def test_reading_ahead_on_other_cores_changes_no_observation(tmp_path, monkeypatch, span_hz):
    path = put(tmp_path / f"{NAME}.cu8", encode(scene(50 * LOOK + 700, on=slice(9 * LOOK, 30 * LOOK)), "cu8"))
    monkeypatch.setattr(iq, "_BATCH_SAMPLES", 7 * LOOK)
    bands, found = [Band("busy", *BUSY), Band("quiet", *QUIET)], []
    for cores in (1, 2):
        monkeypatch.setattr(iq, "_cores", lambda cores=cores: cores)
        with Sensor([open_radio(path, span_hz=span_hz)], bands, seed=1) as sensor:
            found.append(list(sensor))
    assert found[0] == found[1]
    assert {"idle", "busy"} <= {observation.verdict for observation in found[0]}
