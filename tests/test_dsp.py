import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection import Detector, DetectorOptions, NoiseModel
from sdr_sense.dsp import choose_framing, clipped_share, spectrogram
from sdr_sense.errors import InputError


@pytest.mark.parametrize(
    "dtype, zero, scale", [("u1", 127.5, 127.5), ("i1", 0, 128), ("i2", 0, 32768), (">i2", 0, 32768), ("f4", 0, 1)]
)
@pytest.mark.parametrize("looks, look_samples", [(5, 1024), (1, 70 * 1024)])
def test_the_spectrogram_is_the_textbook_one(dtype, zero, scale, looks, look_samples):
    samples = (np.random.default_rng(1).uniform(-0.9, 0.9, (looks, 2 * look_samples)) * scale + zero).astype(dtype)
    iq = ((samples.astype(float) - zero) / scale).view(complex)
    window = np.hanning(257)[:-1]
    frames = np.lib.stride_tricks.sliding_window_view(iq, 256, axis=1)[:, ::128]
    expected = np.abs(np.fft.fftshift(np.fft.fft(frames * window), axes=-1)) ** 2 / (256 * (window**2).sum())
    np.testing.assert_allclose(spectrogram(samples, 256), expected, rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize("fft_size", [64, 256, 4096])
def test_a_full_scale_tone_reads_0_dbfs_in_its_band(fft_size):
    noise = np.random.default_rng(1).normal(0, 1e-2, 65536).view(complex)
    iq = (np.exp(2j * np.pi * 0.2037 * np.arange(32768)) + noise).astype(np.complex64)
    capture = Capture.from_iq(iq.view(np.float32)[None], 100e6, 1e6, fft_size, np.zeros(1))
    tuning = Tuning(100e6, np.arange(1), np.array([100.1e6]), np.array([100.3e6]), np.ones(1))
    assert Detector(NoiseModel(), DetectorOptions()).judge(capture, tuning).power_db[0, 0] == pytest.approx(0, abs=0.5)


def test_clipping_is_counted_look_by_look():
    samples = np.full((2, 100), 128, np.uint8)
    samples[1, :2] = 0, 255
    assert list(clipped_share(samples)) == [0, 0.02]


@given(st.floats(8e3, 6e7), st.floats(1, 1e8), st.none() | st.floats(1e-6, 0.06))
def test_a_look_is_whole_hops_and_about_as_long_as_asked(rate_hz, narrowest_hz, dwell_s):
    framing = choose_framing(rate_hz, narrowest_hz, dwell_s)
    assert framing.look_samples % (framing.fft_size // 2) == 0
    assert framing.frames >= 3
    if dwell_s:
        assert framing.look_samples == pytest.approx(max(dwell_s * rate_hz, 64), rel=0.13)


def test_a_look_too_long_to_hold_is_refused():
    with pytest.raises(InputError, match="--dwell"):
        choose_framing(2.4e6, 200e3, 60)


@pytest.mark.parametrize("looks, look_samples", [(11, 16384), (1, 200 * 1024)])
def test_fftw_gives_the_same_spectrogram_in_several_threads_at_once(monkeypatch, looks, look_samples):
    pytest.importorskip("pyfftw")
    batches = np.random.default_rng(1).integers(0, 256, (4, looks, 2 * look_samples), np.uint8)
    expected = [spectrogram(samples, 256) for samples in batches]
    monkeypatch.setenv("SDR_SENSE_FFTW", "1")
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(spectrogram, batches, [256] * 4))
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-7)


def test_asking_for_fftw_without_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setenv("SDR_SENSE_FFTW", "1")
    monkeypatch.setitem(sys.modules, "pyfftw", None)
    with pytest.raises(InputError, match=r"sdr-sense\[fftw\]"):
        spectrogram(np.zeros((1, 1024), np.uint8), 64)


@given(st.floats(8e3, 6e7))
def test_the_longest_dwell_that_a_refusal_names_is_taken(rate_hz):
    with pytest.raises(InputError) as refusal:
        choose_framing(rate_hz, 25e3, 1e4)
    longest_s = float(str(refusal.value).split()[-1].removesuffix("ms")) / 1e3
    assert choose_framing(rate_hz, 25e3, longest_s).look_samples == pytest.approx(1 << 22, rel=0.01)
