"""Captures are fresh, contiguous and at the frequency asked for."""

import itertools
import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense.radios import RadioOptions
from sdr_sense.radios.live import reader, rtl
from sdr_sense.radios.live.driver import Driver, Overflow, Start
from tests.radios.live.probes import (
    LOUD_HZ,
    QUIET_HZ,
    TONE_HZ,
    N,
    has_tone,
    iq,
    loudest_stretch,
    read,
    tone_offset_hz,
)
from tests.waiting import wait_for


@pytest.mark.parametrize(("route", "hops"), [("rtlsdr", 25), ("pyrtlsdr", 25), ("hackrf", 10), ("rtl_tcp", 2)])
def test_hops_long_visits_and_pauses_never_give_old_samples(standin, plugged, monkeypatch, route, hops):
    monkeypatch.setenv("STANDIN_PPM", "60")
    standin.transmit({TONE_HZ: 20})
    radio = plugged(route, ppm=60)
    for _ in range(hops):
        # The crystal's error would move the tone by 24 kHz.
        assert tone_offset_hz(radio, read(radio, LOUD_HZ)[0]) == pytest.approx(300e3, abs=1000)
        quiet = read(radio, QUIET_HZ)[0]
        assert loudest_stretch(quiet) < 3 and not has_tone(quiet)
    assert radio.retune_s > 0.003

    read(radio, LOUD_HZ)
    commands = standin.events("tune", "reset")
    captures = [read(radio, LOUD_HZ, 100_000) for _ in range(4)]
    joined = 0
    for (before, before_s), (after, after_s) in itertools.pairwise(captures):
        if after_s == pytest.approx(before_s + 100_000 / radio.sample_rate_hz, abs=1e-8, rel=0):
            seam = iq(np.concatenate([before[-200:], after[:200]]))
            steady = np.exp(2j * np.pi * 300e3 / radio.sample_rate_hz * np.arange(200))
            joined += abs(np.vdot(steady, seam)) > 0.97 * abs(seam).sum()
    assert joined  # not all need be, on a loaded machine

    standin.transmit({})
    time.sleep(0.3)
    asked_s = radio.now_s
    samples, t_s = read(radio, LOUD_HZ)
    assert not has_tone(samples) and t_s >= asked_s
    assert standin.events("tune", "reset") == commands
    assert not standin.events("stop")  # which can crash librtlsdr, and lock a HackRF up


def test_a_reader_that_lets_the_ring_overflow_carries_on_with_fresh_samples(standin, plugged):
    radios = [plugged("rtlsdr"), plugged("hackrf", sample_rate_hz=10e6)]
    standin.transmit({TONE_HZ: 20})
    assert all(has_tone(read(radio, LOUD_HZ)[0]) for radio in radios)
    standin.transmit({})
    time.sleep(1.2)
    assert not any(has_tone(radio.read(LOUD_HZ, N)[0]) for radio in radios)
    assert all(radio.healthy for radio in radios)


class Counter(Driver):
    """Its samples count the time, on a clock that runs only while it is waited for."""

    description = replace(rtl.describe("test", rtl.TUNERS[5], RadioOptions()), sample_rate_hz=1000.0, dtype="int32")

    def __init__(self, block_samples, overflows):
        self.block_samples, self._overflows = block_samples, set(overflows)
        self.now = self._next = self._blocks = 0

    def tune(self, center_hz, look_samples):
        self._next, self._center_hz = self.now, center_hz
        return Start(self.now / 1000, (self.now + 2.5) / 1000)

    def poll(self, timeout_s):
        end = self._next + self.block_samples
        if end > self.now and not timeout_s:
            return None
        times, self._next, self.now = np.arange(self._next, end), end, max(self.now, end)
        self._blocks += 1
        if self._blocks in self._overflows:
            raise Overflow
        return np.column_stack([times, np.full(len(times), self._center_hz)]).astype(np.int32).tobytes()

    set_gain = close = None


@given(
    st.integers(1, 50),
    st.sets(st.integers(1, 100), max_size=2),
    st.lists(st.tuples(st.sampled_from([1, 2]), st.integers(1, 120), st.sampled_from([0, 0, 10, 900])), max_size=15),
)
def test_any_blocks_are_cut_into_whole_captures_that_are_timed_and_never_overlap(block_samples, overflows, reads):
    driver = Counter(block_samples, overflows)
    with pytest.MonkeyPatch.context() as patch:
        for module in ("reader", "driver"):
            patch.setattr(f"sdr_sense.radios.live.{module}.system_clock_s", lambda: driver.now / 1000)
        cutter, end = reader.CaptureReader(driver), 0
        for center_hz, n_samples, pause in reads:
            driver.now += pause
            asked = driver.now
            values, t_s = cutter.read(center_hz, n_samples)
            times, centers = np.frombuffer(values, np.int32).reshape(-1, 2).T
            assert (centers == center_hz).all() and (times == times[0] + np.arange(n_samples)).all()
            assert times[0] >= (asked if pause == 900 else end)
            assert t_s * 1000 == pytest.approx(times[0], abs=1e-6)
            end = times[-1] + 1


def test_a_radio_that_is_told_the_next_tuning_goes_there_at_once_and_a_change_of_mind_is_safe(standin, plugged):
    standin.transmit({TONE_HZ: 20})
    radio = plugged("rtlsdr")
    radio.announce(QUIET_HZ)
    assert has_tone(radio.read(LOUD_HZ, N)[0])
    wait_for(lambda: standin.values("tune")[-1] == QUIET_HZ)
    radio.announce(LOUD_HZ)
    assert loudest_stretch(radio.read(QUIET_HZ, N)[0]) < 3 and standin.values("tune").count(QUIET_HZ) == 1
    assert loudest_stretch(samples := radio.read(QUIET_HZ, N)[0]) < 3 and not has_tone(samples)
