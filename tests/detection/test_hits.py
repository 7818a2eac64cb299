import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection import Cause, Detector, DetectorOptions, ExpectedNoise, NoiseModel, detect
from sdr_sense.detection.bands import BandTests
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.quiet import quiet_spectrum
from tests.scenes import scene

BINS, LOOKS = 128, 12
EDGES = st.tuples(st.floats(0, BINS - 2), st.floats(0.3, BINS)).map(lambda at: (at[0], min(sum(at), BINS - 1)))


def judge(power, edges):
    """Each bin is 1 Hz wide, and the noise in it is 1."""
    looks, (low, high) = len(power), np.transpose(edges)
    capture = Capture(power, np.arange(float(BINS)), 1.0, np.zeros(looks), 1.0, np.zeros(looks), leak_bins=2)
    tuning = Tuning(BINS / 2, np.arange(len(edges)), low, high, np.ones(len(edges)))
    floor = Floor.flat(BINS, power.shape[1])
    tests = BandTests(capture, tuning, floor, 0.01)
    hits = detect(capture, ExpectedNoise(floor, capture.mean_power, np.ones(looks), np.ones(looks), 0), tests.used)
    return tests.run(hits).cause, np.broadcast_to(tests.airtime(hits), (looks, len(edges)))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(EDGES, min_size=2, max_size=4), st.sampled_from([3, 15, 64, 127]), st.integers(0, 99))
def test_a_verdict_depends_on_no_other_band_or_look(edges, frames, seed):
    rng = np.random.default_rng(seed)
    power = rng.exponential(size=(LOOKS, frames, BINS)).astype(np.float32)
    for look in power:
        look[:, rng.integers(BINS)] *= 4
        look[rng.integers(frames), rng.integers(BINS) :][:3] *= 60
    cause, airtime = judge(power, edges)
    for looks in slice(None), slice(5, 6):
        cause_alone, airtime_alone = judge(power[looks], edges[:1])
        np.testing.assert_array_equal(cause_alone, cause[looks, :1])
        np.testing.assert_allclose(airtime_alone, airtime[looks, :1])


def test_a_burst_in_the_last_frames_of_a_look_is_found():
    power = np.full((2, 127, BINS), 0.5, np.float32)  # so low that only a short tile can fire
    power[1, -1, 60:62] = 50
    cause, _ = judge(power, [(30, 64), (70, 100)])
    assert cause.tolist() == [[Cause.NOISE_ONLY] * 2, [Cause.BURST, Cause.NOISE_ONLY]]


def test_hits_give_each_signal_one_box_in_time_and_frequency():
    burst = {"center": "433.3M", "width": "100k", "snr_db": 15, "period": "1s", "duty": 0.002, "phase": "0.4478s"}
    radio = scene([], burst, {"center": "432.6M", "width": "50k", "snr_db": 8}, receiver={"retune": 0})
    radio.start([], 200e3, None)
    model = NoiseModel(radio.ranges_hz)
    for wanted in iter(lambda: model.required_measurement(433e6, 0), None):
        model.measure(radio.capture(*wanted))
    radio.wait_until(0.55)
    capture = radio.capture(433e6)
    tuning = Tuning(433e6, *np.array([[0], [432e6], [434e6], [1]]))
    boxes, _ = Detector(model, DetectorOptions()).find_boxes(capture, tuning, (432e6, 434e6))
    steady, short = (boxes.box.rows(row) for row in range(len(boxes.box.look)))
    assert (steady.low_hz, steady.high_hz) == pytest.approx((432.575e6, 432.625e6), abs=15e3)
    assert (short.low_hz, short.high_hz) == pytest.approx((433.25e6, 433.35e6), abs=15e3)
    times_s = capture.t_s[0] + short.on_s, short.off_s - short.on_s, steady.off_s - steady.on_s
    assert times_s == pytest.approx((0.5522, 0.002, 0.0068), abs=5e-4)
    snrs_db = [10 * np.log10(box.power_hz / (box.high_hz - box.low_hz)) for box in (steady, short)]
    assert snrs_db == pytest.approx([7.5, 14.5], abs=1.5)  # the window spreads each a little


@pytest.mark.parametrize("rows", [2, 4, 6, 8])
def test_a_value_that_is_low_by_chance_does_not_pass_for_a_bins_noise(rows):
    variance = 0.017  # of the 62 frames of a sweep's look
    spectra = np.random.default_rng(1).gamma(1 / variance, variance, (rows, 500_000))
    quiet = quiet_spectrum(spectra, variance)
    # A sweep has thousands of bins, and one that is this low makes megahertz of noise beside it look like a signal.
    assert np.mean(np.log(quiet.power) < -5 * quiet.variance**0.5) < 2.5e-5


def test_a_burst_over_nearly_half_of_a_tuning_does_not_pass_for_wander():
    spectra = np.random.default_rng(1).gamma(14, 1 / 14, (24, 2048))
    spectra[:9, 500:1370] *= 11
    assert quiet_spectrum(spectra, 1 / 14).wander_variance < 0.001
