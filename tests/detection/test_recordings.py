"""The detector on recordings: made here with known truth, and real."""

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.boxes import mean_share, score_boxes, score_file
from sdr_sense import Band, Sensor, open_radio
from sdr_sense.bands import grid
from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection import VERDICT_OF, Cause, Detector, DetectorOptions, NoiseModel, Verdict

RATE_HZ, LOOK, BINS, CENTER_HZ = 2.4e6, 16384, 256, 440e6
OFFSETS_HZ = np.fft.fftfreq(LOOK, 1 / RATE_HZ)
GRID = [(low, low + 200e3) for low in np.arange(-900e3, 900e3, 200e3)]


def noise(looks, density=1.0, seed=1):
    """Complex noise, (looks, LOOK), with this density at each of OFFSETS_HZ."""
    white = np.random.default_rng(seed).standard_normal((looks, 2 * LOOK), np.float32).view(np.complex64)
    return (np.fft.ifft(white * np.sqrt(density), norm="ortho") / 100).astype(np.complex64)


def between(low_hz, high_hz):
    return (low_hz <= OFFSETS_HZ) & (high_hz > OFFSETS_HZ)


def judge(iq, bands=GRID, batch=1000, ahead=None, eight_bits=False, floor_db=None):
    values = iq.astype(np.complex64).view(np.float32)
    values = np.rint(128 * values).astype(np.int8) if eight_bits else values
    capture = Capture.from_iq(values, CENTER_HZ, RATE_HZ, BINS, np.arange(len(iq)) * LOOK / RATE_HZ)
    low_hz, high_hz = CENTER_HZ + np.array(bands).T
    tuning = Tuning(CENTER_HZ, np.arange(len(bands)), low_hz, high_hz, np.ones(len(bands)))
    detector = Detector(NoiseModel(floor_db=floor_db), DetectorOptions())
    detector.noise.preview([capture.looks(slice(ahead))])
    found = [detector.judge(capture.looks(slice(k, k + batch)), tuning) for k in range(0, len(iq), batch)]
    return np.vstack([part.cause for part in found]), found[0]


def share(verdict, cause):
    return np.mean(VERDICT_OF[cause] == verdict)


def test_noise_alone_is_idle_but_for_the_false_alarms_asked_for():
    cause, found = judge(noise(400))
    assert 1 - share(Verdict.IDLE, cause) == pytest.approx(0.009, abs=0.005)  # three standard deviations
    assert found.noise_db == pytest.approx(10 * np.log10(2e-4 * 200e3 / RATE_HZ), abs=0.3)


@pytest.mark.parametrize(
    "density",
    [
        10 ** (-0.8 * (2 * OFFSETS_HZ / RATE_HZ) ** 6),
        10 ** (0.3 * (2 * OFFSETS_HZ / RATE_HZ) ** 2),
        10 ** (0.04 * np.cos(18 * OFFSETS_HZ / RATE_HZ) + 0.2 * OFFSETS_HZ / RATE_HZ),
        1 / (1 + (OFFSETS_HZ / 900e3) ** 10),
        1 / (1 + (OFFSETS_HZ / 800e3) ** 8),
    ],
    ids=["roll-off", "bowl", "ripple and tilt", "analogue filter", "soft filter"],
)
def test_a_passband_and_dc_are_not_signals_but_a_steady_signal_on_them_is(density):
    cause, _ = judge(noise(30, density * (1 + between(330e3, 470e3))) + 0.05)
    assert share(Verdict.BUSY, cause[:, 6]) == 1
    assert share(Verdict.IDLE, np.delete(cause, 6, axis=1)) > 0.96


@pytest.mark.parametrize("low_hz, high_hz", [(-700e3, 700e3), (-100e3, 2e6), (-2e6, 500e3), (-1e6, 1e6)])
@pytest.mark.parametrize("snr", [1, 100])
def test_a_steady_signal_over_most_of_the_capture_is_not_the_floor(low_hz, high_hz, snr):
    cause, _ = judge(noise(12, 1 + snr * between(low_hz, high_hz)))
    inside = np.array([low_hz <= low and high <= high_hz for low, high in GRID])
    assert share(Verdict.IDLE, cause[:, inside]) == 0
    assert inside.all() or share(Verdict.IDLE, cause[:, ~inside]) > 0.9


def test_a_narrow_gap_between_steady_signals_is_idle():
    cause, _ = judge(noise(20, 1 + 100 * ~between(-120e3, 120e3)))
    assert share(Verdict.IDLE, cause[:, 4]) > 0.9
    assert share(Verdict.BUSY, np.delete(cause, 4, axis=1)) == 1


@pytest.mark.parametrize("first, last, snr_db", [(4, 4, -5), (5, 7, -4), (1, 7, 40)], ids=["at DC", "wide", "strong"])
def test_a_level_signal_with_sharp_sides_is_not_the_receivers(first, last, snr_db):
    cause, _ = judge(noise(40, 1 + 10 ** (snr_db / 10) * between(GRID[first][0], GRID[last][1])) / 10)
    assert share(Verdict.BUSY, cause[:, first : last + 1]) > 0.95


@pytest.mark.parametrize("center_hz", [-240e3, 0])
def test_a_weak_station_with_soft_sides_is_not_the_passband(center_hz):
    cause, _ = judge(noise(20, 1 + np.exp(-(((OFFSETS_HZ - center_hz) / 300e3) ** 2))), [(-250e3, 0), (700e3, 900e3)])
    assert share(Verdict.BUSY, cause[:, 0]) == 1
    assert share(Verdict.IDLE, cause[:, 1]) > 0.8


@pytest.mark.parametrize("low_hz, high_hz, snr_db", [(-50e3, 150e3, -7.5), (-40e3, 40e3, -1)])
def test_a_weak_signal_across_a_dc_spike_is_not_its_hump(low_hz, high_hz, snr_db):
    cause, _ = judge(noise(60, 1 + 10 ** (snr_db / 10) * between(low_hz, high_hz)) + 0.005, [(-50e3, 150e3)])
    assert share(Verdict.BUSY, cause) > 0.85


def test_a_strong_neighbour_does_not_pass_for_ofdm():
    stream = np.fft.fft(noise(16).ravel()) * (1 + 300 * (np.abs(np.fft.fftfreq(16 * LOOK) - 1 / 6) < 0.04))
    cause, _ = judge(np.fft.ifft(stream).reshape(16, LOOK) / 10)
    assert share(Verdict.IDLE, cause[:, :4]) > 0.9


def test_a_stop_band_that_holds_only_rounding_is_unknown_and_not_the_floor():
    cause, _ = judge(noise(20, 40 * between(-700e3, 700e3)), [(-500e3, 500e3), (800e3, 1000e3)], eight_bits=True)
    assert share(Verdict.IDLE, cause[:, 0]) > 0.9
    assert np.all(cause[:, 1] == Cause.MASKED)


def test_a_stop_band_is_unknown_and_not_the_floor():
    cause, _ = judge(noise(20, between(-700e3, 700e3) + 1e-6), [(-500e3, 500e3), (800e3, 1000e3)])
    assert share(Verdict.IDLE, cause[:, 0]) > 0.9
    assert np.all(cause[:, 1] == Cause.MASKED)


@pytest.mark.parametrize("on", [np.arange(60) < 45, np.arange(60) % 2 == 0], ids=["from the start", "by turns"])
def test_a_signal_that_fills_the_capture_is_found_by_its_pauses(on):
    cause, _ = judge(noise(60, 1 + on[:, None]))
    assert share(Verdict.IDLE, cause[on]) == 0
    assert share(Verdict.IDLE, cause[~on]) > 0.96


def test_a_pipe_that_begins_under_a_signal_learns_better_once_it_pauses():
    on = (np.arange(50) < 10) | (np.arange(50) >= 40)
    cause, _ = judge(noise(50, 1 + 30 * on[:, None]), batch=4, ahead=8)
    assert share(Verdict.IDLE, cause[32:40]) > 0.9
    assert share(Verdict.BUSY, cause[40:]) == 1


@pytest.mark.parametrize("on", [np.ones(80, bool), np.arange(80) % 2 == 0], ids=["steady", "by turns"])
def test_a_weak_signal_is_not_learnt_as_noise(on):
    cause, _ = judge(noise(80, 1 + 10**-0.75 * on[:, None] * between(*GRID[6])))
    assert share(Verdict.BUSY, cause[on, 6]) >= 0.9


@pytest.mark.parametrize("length, guard", [(160, 11), (1024, 128)], ids=["LTE", "of no standard"])
def test_ofdm_under_a_whole_recording_is_busy(length, guard):
    symbols = noise(16).ravel()[:256000].reshape(-1, length)
    stream = np.hstack([symbols[:, -guard:], symbols]).ravel()[: 16 * LOOK]
    cause, _ = judge(stream.reshape(16, LOOK) + noise(16, seed=2))
    assert share(Verdict.BUSY, cause) == 1


@pytest.mark.parametrize("lag", [2400, 3072], ids=["as long as a DAB symbol", "of another length"])
def test_a_buffer_that_came_twice_is_not_ofdm(lag):
    iq = noise(8)
    iq[0] *= 0.95  # the quietest piece is audited first
    iq[0, lag : 2 * lag] = iq[0, :lag]
    assert share(Verdict.IDLE, judge(iq)[0][1:]) > 0.9


def test_psk_under_a_whole_recording_is_busy():
    symbols = 1j ** np.random.default_rng(1).integers(4, size=(8, LOOK))
    assert share(Verdict.BUSY, judge(noise(8) + 0.02 * symbols)[0]) == 1


def test_a_stated_floor_settles_a_featureless_signal():
    cause, _ = judge(noise(8, 10.0), floor_db=10 * np.log10(2e-4 / RATE_HZ))
    assert share(Verdict.BUSY, cause) == 1


@pytest.mark.parametrize("offset_hz, amplitude", [(1500, 0.01), (0, 0.5)])
def test_a_carrier_just_off_centre_or_very_strong_is_not_taken_for_dc(offset_hz, amplitude):
    carrier = amplitude * np.exp(2j * np.pi * offset_hz / RATE_HZ * np.arange(8 * LOOK)).reshape(8, LOOK)
    assert share(Verdict.BUSY, judge(noise(8) + carrier)[0][:, 4]) == 1


@pytest.mark.parametrize("value", [0, 0.3 + 0.1j])
def test_a_dropout_is_unknown_and_not_the_floor(value):
    iq = noise(20)
    iq[:8] = value
    cause, _ = judge(iq)
    assert np.all(cause[:8] == Cause.DEAD_TUNING)
    assert share(Verdict.IDLE, cause[8:]) > 0.95
    assert np.all(judge(iq[:8])[0] == Cause.DEAD_TUNING)


BUSY_AIR = noise(3, 1 + 30 * between(100e3, 250e3) * np.array([[1], [0], [1]]))


@given(st.lists(st.tuples(st.floats(-1.2e6, 1.19e6), st.floats(1e3, 2.4e6)), min_size=1, max_size=6))
def test_any_bands_get_finite_levels_and_verdicts_that_ignore_batches_and_order(ranges):
    bands = [(low, min(low + width, 1.2e6)) for low, width in ranges]
    cause, found = judge(BUSY_AIR, bands)
    assert np.isfinite([found.power_db, found.noise_db, found.interference]).all()
    assert np.all((found.airtime > 0) == (VERDICT_OF[cause] == Verdict.BUSY))
    assert np.array_equal(judge(BUSY_AIR, bands[::-1], batch=1)[0], cause[:, ::-1])


def test_the_labelled_boxes_of_real_recordings(real_data):
    scores = list(score_boxes(real_data, together=True))
    assert mean_share(scores, "busy") >= 0.95
    assert mean_share(scores, "idle") >= 0.9


@pytest.mark.parametrize("name", ["g001_433.92M_250k.cu8", "rtlsdr_868.950M_1M6_samples2.cu8"])
def test_each_burst_of_a_real_recording_is_found_and_each_gap_idle(real_data, name):
    entries = yaml.safe_load((real_data / "MANIFEST.yaml").read_text())["iq"]
    entry = next(entry for entry in entries if entry["file"].endswith(name))
    boxes = [(label, box) for label in ("busy", "idle") for box in entry[label]]
    shares = [score.share for score in score_file(real_data / entry["file"], entry, boxes, None)]
    assert len(shares) == len(boxes)
    assert min(shares) > 0.85


def test_narrow_bands_under_a_time_division_cell_are_busy(real_data):
    """They need long frames, of which only one fits between the cell's bursts."""
    path = real_data / "iq" / "f2360_s19.2_bw20_0.04s_hackrf.bin"
    radio = open_radio(path, format="cs8", sample_rate_hz=19.2e6, center_hz=2360e6)
    with Sensor([radio], [Band(str(hz), hz, hz + 12.5e3) for hz in np.arange(2361e6, 2368e6, 0.5e6)]) as sensor:
        assert {look.verdict for look in sensor} == {"busy"}


@pytest.mark.parametrize("count", [8, 20, 40])
@pytest.mark.parametrize("part", [slice(None), slice(100_000), slice(20_000, 120_000)], ids=["all", "start", "middle"])
def test_a_dongles_own_roll_off_is_not_taken_for_the_sides_of_a_signal(real_data, tmp_path, part, count):
    name = "noise_433.92M_250k.cu8"
    (tmp_path / name).write_bytes((real_data / "iq" / name).read_bytes()[part])
    with Sensor([open_radio(tmp_path / name)], grid(433.82e6, 434.02e6, 200e3 / count)) as sensor:
        assert np.mean([look.verdict == "idle" for look in sensor]) > 0.8  # one weak carrier is real


@pytest.mark.parametrize("filled", [0.8, 0.88])
def test_a_weak_signal_whose_sides_lie_near_the_edges_of_the_capture_is_still_busy(filled):
    cause, _ = judge(noise(60, 1 + between(-filled * RATE_HZ / 2, filled * RATE_HZ / 2)))
    assert share(Verdict.IDLE, cause) < 0.01
