import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.sweep_logs import TARGETS, box_scores
from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection import VERDICT_OF, Cause, Detector, DetectorOptions, NoiseModel, Verdict

IDLE, UNKNOWN, BUSY = Verdict.IDLE, Verdict.UNKNOWN, Verdict.BUSY
AVERAGES = pytest.mark.parametrize("averages", [1, 16, 1000])


def noisy(level_db, averages, seed=1):
    """Noise-like power around these levels, each value the mean of so many."""
    return 10 ** (level_db / 10 - 6) * np.random.default_rng(seed).gamma(averages, 1 / averages, level_db.shape)


def judge(power, bands, low_hz=470e6, bin_hz=1e6, hop_bins=None, stream=False, **options):
    """The findings for bands given in bins, as (first, end). A stream has no preview."""
    sweeps, bins = power.shape
    capture = Capture(
        *(power[:, np.newaxis].astype(np.float32), low_hz + (np.arange(bins) + 0.5) * bin_hz, bin_hz),
        *(np.arange(sweeps) * 10.0, 10.0, np.zeros(sweeps), None, np.arange(bins) // (hop_bins or bins)),
    )
    tuning = Tuning(0.0, np.arange(len(bands)), *(low_hz + np.array(bands).T * bin_hz), np.ones(len(bands), int))
    detector = Detector(NoiseModel(floor_db=options.get("floor_db")), DetectorOptions(**options))
    if stream:
        found = [detector.judge(capture.looks(slice(k, k + 1)), tuning) for k in range(sweeps)]
        return found[0]._replace(cause=np.concatenate([part.cause for part in found]))
    detector.noise.preview([capture])
    return detector.judge(capture, tuning)


def verdicts(*arguments, **options):
    return VERDICT_OF[judge(*arguments, **options).cause]


def grid(bins, width):
    return [(first, first + width) for first in range(0, bins - width + 1, width)]


@AVERAGES
@pytest.mark.parametrize("width", [1, 5, 50])
@pytest.mark.parametrize("sweeps", [1, 5, 300])
def test_noise_alone_is_idle_but_for_the_false_alarm_rate(averages, width, sweeps):
    logs = (noisy(np.zeros((sweeps, 200)), averages, seed) for seed in range(1 if sweeps > 5 else 30))
    found = np.concatenate([verdicts(power, grid(200, width)) for power in logs])
    assert np.mean(found != IDLE) <= 0.01 + 3 * np.sqrt(0.01 / found.size)  # alarms are binomial


def test_the_false_alarm_rate_follows_the_option():
    found = verdicts(noisy(np.zeros((500, 200)), 1), grid(200, 1), pfa=0.1)
    assert 0.06 < np.mean(found == BUSY) <= 0.1  # the allowance for real noise takes some off


@AVERAGES
def test_levels_are_those_of_the_whole_band(averages):
    found = judge(noisy(np.zeros((300, 100)), averages), [(0, 10), (20.2, 20.3)])
    np.testing.assert_allclose(found.noise_db.mean(axis=0), [-50, -70], atol=0.7)


@AVERAGES
@pytest.mark.parametrize("duty", [0.05, 0.5, 0.8])
def test_bursts_are_busy_and_the_gaps_between_them_idle(averages, duty):
    level_db, on = np.zeros((400, 100)), np.random.default_rng(2).random(400) < duty
    level_db[on, 10:70] = 15
    found = verdicts(noisy(level_db, averages), grid(100, 10))
    assert (found[on, 1:7] == BUSY).all()
    assert np.mean(found[~on] == IDLE) > 0.95


@AVERAGES
@pytest.mark.parametrize("width_mhz", [8, 40, 160])
@pytest.mark.parametrize("sweeps", [1, 100])
def test_a_wide_station_that_never_switches_off_is_busy(averages, width_mhz, sweeps):
    level_db = np.zeros((sweeps, 960))
    level_db[:, 96 : 96 + 4 * width_mhz] = 12
    found = verdicts(noisy(level_db, averages), grid(960, 32), bin_hz=250e3)
    on = level_db[0, ::32] > 0
    assert (found[:, on] == BUSY).all()
    assert np.mean(found[:, ~on] == IDLE) > 0.9


@AVERAGES
def test_a_steady_station_as_strong_as_the_noise_is_never_idle(averages):
    level_db = np.zeros((200, 640))
    level_db[:, 192:256] = 3
    assert np.mean(verdicts(noisy(level_db, averages), [(192, 256)], bin_hz=125e3) == IDLE) <= 0.005


def test_stations_that_fill_all_but_narrow_gaps_are_busy():
    level_db = np.where(np.arange(800) % 80 < 4, 0, 15) + np.zeros((20, 1))
    assert (verdicts(noisy(level_db, 200), grid(800, 80), bin_hz=100e3, hop_bins=25) == BUSY).all()


@pytest.mark.parametrize(("averages", "carrier_db"), [(1, 15), (16, 9), (1000, 7)])
def test_a_steady_carrier_makes_a_wide_band_busy(averages, carrier_db):
    level_db = np.zeros((100, 1000))
    level_db[:, 250] = carrier_db
    found = verdicts(noisy(level_db, averages), [(0, 500), (500, 1000)], bin_hz=5e3)
    assert np.mean(found == [BUSY, IDLE]) >= 0.99


def test_a_carrier_that_is_nearly_always_on_leaves_its_band_idle_when_off():
    level_db = np.zeros((100, 200))
    level_db[3:, 50] = 20
    assert verdicts(noisy(level_db, 200), [(0, 100)], bin_hz=5e3)[:, 0].tolist() == [IDLE] * 3 + [BUSY] * 97


def test_a_band_narrower_than_a_bin_takes_the_bins_that_it_touches():
    level_db = np.zeros((20, 50))
    level_db[:, 10] = 20
    bands = [(9.1, 9.3), (9.8, 10.1), (10.7, 10.8), (11.0, 11.2)]
    assert (verdicts(noisy(level_db, 200), bands) == [IDLE, BUSY, BUSY, IDLE]).all()


def test_droop_at_the_edges_of_hops_is_not_the_floor_and_hides_no_station():
    level_db = np.tile(-8 * np.linspace(-1, 1, 128) ** 6, (30, 6))
    level_db[:, 252:256] += 8
    found = verdicts(noisy(level_db, 500), grid(768, 4), bin_hz=20e3, hop_bins=128)
    assert (found[:, 63] == BUSY).all() and np.mean(np.delete(found, 63, axis=1) == IDLE, axis=0).min() > 0.9


def test_a_notch_is_not_the_floor():
    level_db = np.zeros((100, 200))
    level_db[:, 110] = -20
    assert np.mean(verdicts(noisy(level_db, 1), grid(200, 10)) == IDLE) > 0.98


def test_a_floor_that_slopes_and_steps_over_a_wide_sweep_is_idle():
    level_db = np.linspace(0, 12, 3000) + 8 * (np.arange(3000) > 2100) + np.zeros((50, 1))
    assert np.mean(verdicts(noisy(level_db, 1), grid(3000, 20), low_hz=50e6) == IDLE) > 0.98


def test_a_block_of_300_mhz_in_a_scan_without_hops_is_a_signal():
    level_db = 8.0 * (np.abs(np.arange(3000) - 2150) < 150) + np.zeros((50, 1))
    assert np.mean(verdicts(noisy(level_db, 1), [(2020, 2280), (2100, 2200)], low_hz=50e6) == BUSY) > 0.99


def test_each_shortwave_band_has_its_own_floor():
    level_db = np.linspace(14, 0, 14) + np.resize([0, 2.5], 14) + np.zeros((100, 1))
    level_db[40:60, 12] += 6
    found = verdicts(noisy(level_db, 2000), grid(14, 1), low_hz=1e6)
    assert (found == np.where(level_db > level_db[0], BUSY, IDLE)).all()


@pytest.mark.parametrize("stream", [False, True])
def test_floors_that_drift_together_are_followed(stream):
    level_db = 5 * np.sin(np.linspace(0, np.pi, 400))[:, np.newaxis] ** 2 + np.zeros(100)
    level_db[::7, 20:30] += 4
    found = verdicts(noisy(level_db, 500), grid(100, 10), stream=stream)
    assert (found[7::7, 2] == BUSY).all()
    assert np.mean(np.delete(found, 2, axis=1) == IDLE) > 0.95


@AVERAGES
@pytest.mark.parametrize("stream", [False, True])
def test_a_signal_that_switches_on_over_the_whole_log_is_not_drift(averages, stream):
    level_db = np.zeros((200, 100))
    level_db[60:] = 7
    found = verdicts(noisy(level_db, averages), grid(100, 50), stream=stream)
    assert np.mean(found[60:] == BUSY) > 0.99
    assert np.mean(found[:60] == IDLE) > 0.95


def test_a_stream_learns_the_floor_once_a_wide_signal_stops():
    level_db = np.full((100, 100), 10.0)
    level_db[10:30] = 0
    assert (verdicts(noisy(level_db, 200), [(0, 100)], stream=True)[30:] == BUSY).all()


def test_a_stated_floor_settles_a_signal_that_fills_the_log():
    power = noisy(np.full((20, 100), 10.0), 200)
    assert (verdicts(power, [(0, 100)], floor_db=-120) == BUSY).all()
    assert (verdicts(power, [(0, 100)], floor_db=-110) == IDLE).all()


def test_missing_values_are_never_quiet():
    power = noisy(np.zeros((20, 100)), 200)
    power[5, :20] = power[5, 20:30] = power[5, 40:50] = power[5, 60] = power[:, 80:] = np.nan
    power[5, 55] *= 100
    found = judge(power, grid(100, 20))
    assert found.cause[5].tolist() == [Cause.MISSING, Cause.MISSING, Cause.ENERGY, Cause.NOISE_ONLY, Cause.MISSING]
    assert np.isnan(found.power_db[5, 0])


def test_a_hop_that_falls_silent_is_unknown():
    level_db = np.zeros((100, 200))
    level_db[95:, :50] = -30
    assert (verdicts(noisy(level_db, 200), grid(200, 50))[95:] == [UNKNOWN, IDLE, IDLE, IDLE]).all()


def test_a_handful_of_values_shows_no_floor():
    assert (judge(noisy(np.zeros((1, 3)), 200), [(0, 3)]).cause == Cause.NO_FLOOR).all()


@pytest.mark.filterwarnings("error")
@given(
    arrays(float, st.tuples(st.integers(1, 12), st.integers(1, 80)), elements=st.floats(-200, 200) | st.just(np.nan)),
    st.sampled_from([1, 7, 16]),
    st.booleans(),
)
def test_any_levels_give_finite_figures_or_unknown(level_db, hop_bins, stream):
    bins = level_db.shape[1]
    found = judge(10 ** (level_db / 10), [(0, bins), *grid(bins, 1)], hop_bins=hop_bins, stream=stream)
    known = VERDICT_OF[found.cause] != UNKNOWN
    assert not known[:, 1:][np.isnan(level_db)].any()
    for figure in (found.power_db, found.noise_db, found.interference):
        assert np.isfinite(figure[known[: len(figure)]]).all()


def test_real_logs_meet_their_labels(real_data):
    for label, scores in box_scores(real_data, alone=False).items():
        assert np.mean(scores) >= TARGETS[label]


def test_a_small_rise_of_a_whole_sweep_is_a_signal_until_it_has_lasted():
    level_db = np.zeros((60, 400))
    level_db[30:] = 3
    found = verdicts(noisy(level_db, 1), grid(400, 4))
    assert np.mean(found[30:34] == IDLE) < 0.25
    assert min(np.mean(found[:30] == IDLE), np.mean(found[45:] == IDLE)) > 0.95
    narrow = verdicts(noisy(level_db, 200), grid(400, 4), bin_hz=20e3)
    assert not np.any(narrow[30:] == IDLE)
