"""The detector on a radio that can tune, through the simulator."""

import math
from itertools import chain

import numpy as np
import pytest

from benchmarks.detection import BAND, FILLING, PERFECT, TV_BANDS, sense, share
from sdr_sense import Band, Sensor
from sdr_sense.capture import Tuning
from sdr_sense.detection import VERDICT_OF, Cause, Detector, DetectorOptions, NoiseModel, Verdict
from sdr_sense.radios import CaptureFailed
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio

CENTER_HZ = 433e6


class Bench:
    """A detector and a simulated radio, with the tunings chosen by hand."""

    def __init__(self, emitters=(), radio=SimRadio, **receiver):
        self.radio = radio(Scene.check({"emitters": list(emitters), "receiver": receiver}))
        self.radio.start([], 200e3, None)
        self.detector, self.references_hz, self._tunings = (
            Detector(NoiseModel(self.radio.ranges_hz), DetectorOptions()),
            [],
            {},
        )

    def look(self, *offsets_hz, center_hz=CENTER_HZ):
        """The findings for these (low, high) offsets from CENTER_HZ."""
        low_hz, high_hz = CENTER_HZ + np.array(offsets_hz).T
        tuning = Tuning(center_hz, np.arange(len(low_hz)), low_hz, high_hz, np.ones(len(low_hz)))
        noise = self.detector.noise
        for wanted in chain(
            iter(lambda: noise.required_measurement(center_hz, self.radio.now_s), None),
            filter(None, [noise.optional_measurement(self.radio.now_s)]),
        ):
            self.references_hz.append(wanted.center_hz)
            noise.measure(self.radio.capture(*wanted))
        tuning = self._tunings.setdefault((center_hz, offsets_hz), tuning)
        return self.detector.judge(self.radio.capture(center_hz), tuning)

    def verdicts(self, looks, *offsets_hz, **options):
        return np.vstack([VERDICT_OF[self.look(*offsets_hz, **options).cause] for _ in range(looks)])


def tone(offset_hz, snr_db):
    return {"kind": "tone", "center": CENTER_HZ + offset_hz, "snr_db": snr_db}


GRID = [(low, low + 200e3) for low in np.arange(-900e3, 900e3, 200e3)]


def test_noise_reads_busy_at_the_rate_asked_for_on_a_perfect_receiver():
    alarms = Bench(perfect=True).verdicts(700, *GRID) != Verdict.IDLE
    assert alarms.mean() == pytest.approx(0.009, abs=3 * math.sqrt(0.01 / alarms.size))


def test_drift_of_two_db_dc_and_spurs_cause_no_more_alarms():
    class Drifting(SimRadio):
        def read(self, center_hz, n_samples):
            samples, t_s = super().read(center_hz, n_samples)
            self.wait_until(self.now_s + 0.2)
            return (samples.astype(np.float32) - 127.5) * np.float32(10 ** (t_s / 70 * 2 / 20) / 128), t_s

    alarms = Bench(radio=Drifting, dc_lsb=40).verdicts(320, *GRID) != Verdict.IDLE
    assert alarms.mean() < 0.01 + 2 * math.sqrt(0.01 / alarms.size)


def test_a_signal_well_under_the_noise_is_found():
    signal = [{"center": BAND.center_hz, "width": BAND.width_hz, "snr_db": -7.5}]
    assert share("busy", [BAND], signal, PERFECT, 150, 1) >= 0.9


@pytest.mark.parametrize("offset_hz", [-899e3, -333e3, 61e3, 899e3])
def test_a_carrier_is_found_anywhere_in_a_wide_band(offset_hz):
    assert np.all(Bench([tone(offset_hz, -12)]).verdicts(5, (-900e3, 900e3)) == Verdict.BUSY)


def test_a_short_burst_is_found_and_its_airtime_told_apart():
    pulses = {"center": CENTER_HZ + 200e3, "width": 200e3, "snr_db": 20, "period": 16384 / 2.4e6, "duty": 0.1}
    bench = Bench([pulses, {"center": CENTER_HZ - 400e3, "width": 30e3, "snr_db": 15}])
    found = bench.look((100e3, 300e3), (-500e3, -300e3), (600e3, 800e3))
    assert list(VERDICT_OF[found.cause[0]]) == [Verdict.BUSY, Verdict.BUSY, Verdict.IDLE]
    assert found.airtime[0] == pytest.approx([0.1, 1, 0], abs=0.07)


def test_a_strong_neighbour_and_its_image_leave_a_band_idle_but_hide_nothing():
    strong = {"center": CENTER_HZ + 600e3, "width": 200e3, "snr_db": 28}
    beside, mirror = (700e3, 900e3), (-650e3, -500e3)
    assert np.mean(Bench([strong], image_db=30).verdicts(100, beside, mirror) == Verdict.IDLE) > 0.9
    weak = {"center": CENTER_HZ - 600e3, "width": 200e3, "snr_db": -3}
    assert np.all(Bench([strong, weak], image_db=30).verdicts(10, mirror) == Verdict.BUSY)


@pytest.mark.parametrize("offset_hz", [0, 0.17 * 2.4e6], ids=["DC", "a spur"])
def test_a_carrier_that_one_offset_hides_is_remembered_until_it_goes(offset_hz):
    bench, band = Bench([tone(offset_hz, {"jump": {0: -15, 5: -99}})]), (-700e3, 700e3)
    assert np.all(bench.verdicts(2, band, center_hz=CENTER_HZ + 115e3) == Verdict.BUSY)
    assert np.all(bench.verdicts(5, band) == Verdict.BUSY)
    bench.radio.wait_until(5)
    bench.look(band, center_hz=CENTER_HZ + 115e3)
    assert np.mean(bench.verdicts(5, band) == Verdict.IDLE) >= 0.8


def test_floors_agree_across_a_filter_that_falls_eight_db():
    found = Bench(rolloff_db=8).look(*GRID)
    assert np.ptp(found.power_db) < 1
    assert np.isnan(found.spectrum.power[0, [0, 128]]).all()


def test_a_line_at_a_clock_harmonic_is_named_but_a_wide_signal_there_is_not(caplog):
    caplog.set_level("INFO")
    bands, line = [Band("a", 921.5e6, 921.7e6)], {"kind": "tone", "center": 921.6e6, "snr_db": -5}
    assert {(look.verdict, look.cause) for look in sense(bands, [line], {}, 5, 1)[0]} == {("busy", "probable_spur")}
    assert caplog.text.count("probable receiver spur") == 1
    wide = {"center": 921.6e6, "width": 150e3, "snr_db": 10}
    assert {look.cause for look in sense(bands, [line, wide], {}, 5, 1)[0]} == {"energy"}


def test_clipping_leaves_the_strong_band_busy_and_the_others_unknown(caplog):
    verdicts = Bench([tone(200e3, 30)]).verdicts(3, *GRID)
    assert np.all(verdicts[:, 5] == Verdict.BUSY)
    assert np.all(np.delete(verdicts, 5, axis=1) == Verdict.UNKNOWN)
    assert caplog.text.count("Lower the gain") == 1


@pytest.mark.parametrize("name", FILLING)
def test_a_signal_as_strong_as_the_noise_that_fills_every_capture_is_never_idle(name):
    looks, best = sense(TV_BANDS[:2], [emitter | {"snr_db": 0} for emitter in FILLING[name]], {}, 8, 1)
    assert "idle" not in {look.verdict for look in looks}
    assert best is None


def test_an_empty_channel_between_strong_ones_is_idle():
    beside = [{"center": 498e6 + side, "width": 7.61e6, "snr_db": 15} for side in (-8e6, 8e6)]
    assert share("idle", TV_BANDS[:1], beside, {}, 30, 1) > 0.9


def test_a_wide_signal_from_the_start_is_still_busy_after_an_hour():
    bench = Bench([{"center": CENTER_HZ, "width": 6e6, "snr_db": 10}])
    for minute in range(61):
        bench.radio.wait_until(60 * minute)
        assert bench.look(GRID[2]).cause == Cause.WIDE_SIGNAL


def test_a_jammer_wider_than_the_edge_search_stays_busy_and_shows_in_the_floor():
    bench = Bench([{"center": CENTER_HZ, "width": 400e6, "snr_db": {"jump": {0: -99, 5: 9.5}}}])
    before = bench.look(GRID[2])
    for minute in range(1, 100, 3):
        bench.radio.wait_until(60 * minute)
        assert (after := bench.look(GRID[2])).cause == Cause.WIDE_SIGNAL
    assert after.rise_db - before.rise_db == pytest.approx(10, abs=1.2)


@pytest.mark.parametrize("scale", [0, 10 ** (-15 / 20)], ids=["constant", "15 dB low"])
def test_a_tuning_that_failed_to_lock_is_unknown_and_spoils_no_other(scale, caplog):
    class Unlocked(SimRadio):
        def read(self, center_hz, n_samples):
            samples, t_s = super().read(center_hz, n_samples)
            return (128 + (samples - 128.0) * scale).astype(np.uint8) if abs(center_hz - 905e6) < 1e6 else samples, t_s

    bands = [Band(str(mhz), mhz * 1e6, mhz * 1e6 + 200e3) for mhz in (905, 908, 911)]
    with Sensor([Unlocked(Scene())], bands, policy="sweep", slots=45) as sensor:
        looks = list(sensor)
        assert sensor.status().advice.best in ("908", "911")
    assert {look.cause for look in looks if look.band == "905"} == {"dead_tuning"}
    assert np.mean([look.verdict == "idle" for look in looks if look.band != "905"]) > 0.9
    assert "failed to lock" in caplog.text


def test_a_radio_that_gives_only_zeros_ends_its_reference_measurements_and_is_unknown():
    class Silent(SimRadio):
        def read(self, center_hz, n_samples):
            return np.zeros(n_samples, np.complex64), self.now_s

    bench = Bench(radio=Silent)
    assert np.all(bench.verdicts(3, *GRID) == Verdict.UNKNOWN)
    assert len(bench.references_hz) < 60


def test_a_reference_tuning_that_always_fails_is_given_up():
    class Gapped(SimRadio):
        def read(self, center_hz, n_samples):
            if center_hz > CENTER_HZ + 40e6:
                raise CaptureFailed
            return super().read(center_hz, n_samples)

    with Sensor([Gapped(Scene())], [BAND], slots=10) as sensor:
        assert [look.verdict for look in sensor].count("idle") >= 9


def test_reference_measurements_are_few_stay_in_range_and_then_cost_little():
    class Narrow(SimRadio):
        ranges_hz = ((430e6, 450e6),)

    bench = Bench(radio=Narrow)
    bench.look(GRID[2])
    assert bench.radio.now_s < 1
    at_first = len(bench.references_hz)
    for step in range(120):
        bench.radio.wait_until(step / 2)
        bench.look(GRID[2])
    assert len(bench.references_hz) - at_first <= 30
    assert all(430e6 <= hz <= 450e6 for hz in bench.references_hz)


def test_identical_idle_bands_earn_the_same_whatever_the_gain_there():
    bands = [Band(str(k), 400e6 + 80e6 * k, 400.2e6 + 80e6 * k) for k in range(3)]
    looks = [look for look in sense(bands, [], {}, 90, 1)[0] if look.verdict == "idle"]
    assert np.ptp([np.mean([look.reward for look in looks if look.band == band.name]) for band in bands]) < 0.02
