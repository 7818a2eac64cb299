"""Where a real driver or device does what nobody asked for."""

import logging
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import open_radio
from sdr_sense.radios import base
from sdr_sense.radios.live.driver import Overflow
from sdr_sense.radios.live.stream import UsbStream
from tests.radios.live.probes import LOUD_HZ, QUIET_HZ, TONE_HZ, has_tone, read


@pytest.mark.parametrize("remote", [False, True])
def test_the_blogs_driver_never_leaves_agc_or_a_wide_filter_on(standin, monkeypatch, remote):
    standin.plug("rtlsdr0")
    standin.plug("rtlsdr1")
    monkeypatch.setenv("LD_LIBRARY_PATH", standin.environment("blog")["LD_LIBRARY_PATH"])
    with standin.rtl_tcp(dongle=1, librtlsdr="blog") as address:
        unit, source = ("rtlsdr1", address) if remote else ("rtlsdr0", "rtlsdr:00000001")
        with open_radio(source, gain=25.4) as radio:
            for centers_hz in ([LOUD_HZ], [27e6, LOUD_HZ]):
                samples = [read(radio, center_hz)[0] for center_hz in centers_hz][-1]
                assert samples.std() == pytest.approx(2.5, rel=0.1)  # AGC would make it 20
                assert [event.value for event in standin.events("bandwidth") if event.unit == unit][-1] == 2.4e6


@pytest.mark.parametrize("direct_sampling", [False, True])
def test_rtl_tcp_is_told_every_mode_since_it_keeps_its_last_clients(standin, plugged, direct_sampling):
    radio = plugged("rtl_tcp", direct_sampling=direct_sampling)
    read(radio, radio.ranges_hz[0][0])
    modes = ("testmode", "offset_tuning", "direct_sampling")
    assert [standin.values(mode) for mode in modes] == [[0], [0], [2 * direct_sampling]]


@pytest.mark.parametrize(("rate_hz", "filter_hz"), [(20e6, 15e6), (10e6, 7e6)])
def test_a_hackrfs_filter_keeps_signals_from_folding_in(standin, plugged, rate_hz, filter_hz):
    standin.transmit({LOUD_HZ + 0.6 * rate_hz: 20})
    radio = plugged("hackrf", sample_rate_hz=rate_hz)
    assert not has_tone(read(radio, LOUD_HZ)[0])
    assert standin.values("bandwidth") == [radio.span_hz] == [filter_hz]


def test_old_hackrf_firmware_is_named_and_never_made_to_stop(standin, plugged, caplog):
    standin.cause("hackrf0", "old")
    radio = plugged("hackrf", sample_rate_hz=20e6)
    with caplog.at_level(logging.WARNING):
        radio.start([LOUD_HZ, QUIET_HZ], 1e6, None)
    assert "firmware 2021.03.1" in caplog.text and "hackrf_spiflash" in caplog.text
    assert radio.raster is None and not standin.events("stop")


def test_less_gain_is_less_on_an_sdrplay_and_its_antenna_is_chosen_by_name(standin, plugged):
    radio = plugged("sdrplay", antenna="antenna b")
    for gain in radio.gain_choices:
        radio.set_gain(gain)
        assert radio.settings["gain"] == gain
    in_force_db = standin.values("gain")[-1 - 2 * (len(radio.gain_choices) - 1) :: 2]
    assert np.all(np.diff(in_force_db) > 6)
    assert standin.values("antenna") == [1] and radio.settings["antenna"] == "ANTENNA B"


def test_a_pluto_gives_fresh_samples_after_a_pause_though_its_reads_never_time_out(standin, plugged):
    standin.transmit({TONE_HZ: 20})
    radio = plugged("pluto")
    assert has_tone(radio.read(LOUD_HZ, 8192)[0])
    time.sleep(0.3)
    asked_s = radio.now_s
    assert radio.read(LOUD_HZ, 8192)[1] >= asked_s and not radio.losses


def test_only_an_rtl_sdr_claims_its_clock(plugged):
    assert [plugged(route).clock_hz for route in ("rtlsdr", "hackrf", "other")] == [28.8e6, None, None]


def test_without_a_boot_clock_the_fine_one_is_used(monkeypatch):
    monkeypatch.delattr(time, "CLOCK_BOOTTIME")
    monkeypatch.setattr(time, "perf_counter", lambda: 1.25)
    assert base.system_clock_s() == 1.25


@given(st.lists(st.sampled_from([0, 0, 0, 0.3, 2.5, 3.9, 30]), min_size=1, max_size=20))
def test_a_late_block_is_never_dated_as_new_and_lost_samples_show(delays):
    """In units of a block. A device fills a transfer only once it has been queued, and four are."""
    now = filled = 0.0
    queued, lost = [0.0] * 4, False
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sdr_sense.radios.live.stream.system_clock_s", lambda: now)
        stream = UsbStream(1.0, len(queued), 100)
        for delay in [late for once in delays for late in (once, *[0] * 7)]:
            began = max(filled, queued.pop(0))
            lost, filled = began > filled + 1, began + 1
            now = max(now, filled + delay)
            stream.put(bytes)
            queued.append(now)
            block = stream.take(0)
            assert block.first_s <= began + 1e-9
            assert not (lost and block.follows)


def test_a_backlog_beyond_its_limit_is_an_overflow():
    stream = UsbStream(1.0, 4, backlog_s=3)
    for _ in range(4):
        stream.put(bytes)
    with pytest.raises(Overflow):
        stream.poll(0)


def test_gathering_gives_up_when_the_blocks_are_overdue_and_loses_none():
    stream = UsbStream(0.001, 1000, backlog_s=1)
    stream.put(lambda: b"first")
    stream.gather(0.01)
    assert [stream.poll(0), stream.poll(0)] == [b"first", None]
