"""The HackRF's firmware sweep, from its blocks to the advice."""

from collections import Counter
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import Band, Sensor
from sdr_sense.bands import grid
from sdr_sense.plans import load_plan
from sdr_sense.policies import Policy
from sdr_sense.radios import CaptureFailed
from sdr_sense.radios.live import sweep
from sdr_sense.sensing import sweep_schedule
from sdr_sense.sensing.sweeps import SweepPlan
from sdr_sense.sensing.tunings import plan_groups
from tests.waiting import wait_for

HACKRF = SimpleNamespace(ranges_hz=[(1e6, 6e9)], span_hz=15e6, raster=sweep.RASTER)


@pytest.fixture
def hackrf(plugged):
    return lambda **options: plugged("hackrf", sample_rate_hz=20e6, **options)


def centers(radio, cells):
    return [round(cell * radio.raster.step_hz + radio.raster.offsets_hz[0]) for cell in cells]


def peak_hz(capture):
    power = capture.mean_power.mean(axis=0)
    return capture.bins_hz[power.argmax()] if power.max() > 10 * np.median(power) else None


def test_each_block_has_its_own_tuning_through_changes_of_list_and_ordinary_captures(standin, hackrf, monkeypatch):
    monkeypatch.setenv("STANDIN_PPM", "40")
    standin.transmit({5208e6: 0})
    radio = hackrf(ppm=40, shift_hz=1e9, gain=30, amp=True)
    radio.start_sweeps(1e6)
    ended_s = 0.0
    for cells in ([399, 400, 401], [*range(300, 400, 8), 400]):  # the second has more runs than the firmware takes
        standin.cause(radio.unit, "unmarked")
        for _ in range(2):
            captures = list(radio.sweep(centers(radio, cells), 2))
            # The crystal's error would move the tone by 208 kHz.
            assert [peak_hz(c) for c in captures] == [
                pytest.approx(6208e6, abs=60e3) if k == 400 else None for k in cells
            ]
            times_s = np.array([capture.t_s for capture in captures]).T.ravel()
            assert ended_s < times_s[0] and np.all(np.diff(times_s) > 0) and times_s[-1] < radio.now_s
            assert captures[0].samples.std() == pytest.approx(2.5 * 10 ** (11 / 20), rel=0.1)  # with the amplifier
            ended_s = times_s[-1]
        assert peak_hz(radio.capture(6206e6)) == pytest.approx(6208e6, abs=60e3)
    assert standin.values("sweep") == [1, 10]  # it ran on between calls


@pytest.mark.parametrize("fault", ["unplug", "stall", "crash"])
def test_a_sweep_goes_on_after_a_loss(standin, hackrf, fault):
    radio = hackrf()
    radio.start_sweeps(1e6)
    radio.sweep(centers(radio, [10, 11]), 1)
    standin.unplug(radio.unit) if fault == "unplug" else standin.cause(radio.unit, fault)
    with pytest.raises(CaptureFailed):
        for _ in range(10_000):
            radio.sweep(centers(radio, [10, 11]), 8)
    if fault != "crash":
        standin.plug(radio.unit) if fault == "unplug" else standin.cure(radio.unit, fault)
    wait_for(lambda: radio.healthy)
    assert len(list(radio.sweep(centers(radio, [10, 11]), 1))) == 2


@pytest.mark.parametrize("dwell_s", [None, 0.001])
def test_overlapping_wide_bands_get_their_verdicts_by_sweep_or_with_a_dwell_by_hops(standin, hackrf, dwell_s):
    standin.transmit({5745e6: -5})
    bands = [band for band in load_plan("fpv").bands if 5700e6 < band.center_hz < 5800e6]
    with Sensor([hackrf()], bands, duration_s=1.5, dwell_s=dwell_s, seed=1) as sensor:
        seen = Counter((o.band, o.verdict) for o in sensor)
        status = sensor.status()
    assert bool(standin.events("sweep")) == (dwell_s is None)
    loud = {band.name for band in bands if band.low_hz <= 5745e6 <= band.high_hz}
    assert {name for name, _ in seen} == {band.name for band in bands}
    assert not any(seen[name, "idle"] for name in loud) and status.advice.best not in {*loud, None}
    quiet = [(verdict, looks) for (name, verdict), looks in seen.items() if name not in loud]
    assert sum(looks for verdict, looks in quiet if verdict == "idle") > 0.85 * sum(looks for _, looks in quiet)


class Lowest(Policy):
    def choose(self, allowed=None):
        return np.zeros(1, int) if allowed is None else allowed.argmax(axis=1)

    def learn(self, reward, seen):
        pass


def test_the_policy_chooses_the_list_and_the_clock_still_visits_everything(standin, hackrf, monkeypatch):
    # A loaded machine is always behind, and would keep each list for the whole of this allowance.
    monkeypatch.setattr(sweep_schedule, "_CATCH_UP_S", 1.0)
    bands = grid(3003e6, 3263e6, 13e6)
    standin.transmit({band.center_hz + 2e6: -5 for band in bands[2:]})
    looks, lists = Counter(), []
    with Sensor([hackrf()], bands, policy=Lowest, duration_s=20, seed=1) as sensor:
        for seen in (seen for step in sensor.steps() for seen in step.looks):
            looks.update(dict.fromkeys(seen.bands.tolist(), len(seen.t_s)))
            lists += [seen.bands.tolist()] * (seen.bands.tolist() not in lists[-1:])
            if len(lists) == 5:
                break
    assert [len(each) == len(bands) for each in lists] == [True, False, True, False, True]
    assert lists[1] == list(range(len(lists[1]))) and looks[0] > 2 * looks[len(bands) - 1]


def test_the_second_set_of_centres_is_learnt_without_leaving_the_sweep(hackrf, monkeypatch):
    bands, radio = grid(3003e6, 3263e6, 13e6), hackrf()
    monkeypatch.setattr(radio, "capture", Mock(wraps=radio.capture))
    monkeypatch.setattr(radio, "sweep", Mock(wraps=radio.sweep))
    with Sensor([radio], bands, duration_s=20, seed=1) as sensor:
        for _ in sensor.steps():
            swept_hz = {hz for call in radio.sweep.call_args_list for hz in call.args[0]}
            second_hz = {hz for hz in swept_hz if hz % radio.raster.step_hz == radio.raster.offsets_hz[1]}
            if len(second_hz) >= len(bands):
                break
    captured_hz = {call.args[0] for call in radio.capture.call_args_list}
    assert len(second_hz) >= len(bands) and len(second_hz & captured_hz) < len(bands) / 2


@pytest.mark.parametrize(
    ("bands", "sweeps"),
    [
        (load_plan("wifi-5g").bands, True),
        (load_plan("meshtastic-us").bands, False),  # two tunings, where staying hears more
        (grid(400e6, 500e6, 25e3), False),  # too narrow for a block
        ([Band(str(k), k * 300e6, k * 300e6 + 1e6) for k in range(1, 20)], False),  # mostly gaps to bridge
    ],
)
def test_it_sweeps_only_where_that_is_faster(bands, sweeps):
    ordinary = plan_groups(bands, HACKRF.ranges_hz, HACKRF.span_hz, tunable=True)
    assert bool(SweepPlan.if_faster(bands, HACKRF, ordinary)) == sweeps


def test_it_does_not_sweep_where_a_converter_puts_bands_off_the_raster():
    raster = sweep.RASTER._replace(offsets_hz=tuple(hz - 125e6 for hz in sweep.RASTER.offsets_hz))
    radio = SimpleNamespace(ranges_hz=[(0, 5875e6)], span_hz=15e6, raster=raster)
    for low_hz, sweeps in ((1e6, False), (10e6, True)):
        bands = grid(low_hz, 100e6, 1e6)
        ordinary = plan_groups(bands, radio.ranges_hz, radio.span_hz, tunable=True)
        assert bool(SweepPlan.if_faster(bands, radio, ordinary)) == sweeps


@given(
    st.lists(st.tuples(st.floats(1e6, 5.9e9), st.sampled_from([160e3, 1e6, 2e6, 20e6, 80e6])), min_size=1, max_size=30)
)
def test_any_bands_are_tiled_by_segments_that_the_listed_tunings_show(edges):
    bands = [Band(str(k), low_hz, low_hz + width_hz) for k, (low_hz, width_hz) in enumerate(edges)]
    plan = SweepPlan(bands, HACKRF, HACKRF.raster)
    band, low_hz, high_hz = plan.segments
    assert np.bincount(band, high_hz - low_hz) == pytest.approx([each.width_hz for each in bands])
    shown = set()
    for turn in (0, 1):
        visit = plan.visit(np.arange(len(plan.groups)), turn)
        ranges_mhz, offset_hz = sweep.ranges_of([round(tuning.center_hz) for tuning in visit])
        swept_hz = {mhz * 1e6 + offset_hz for low, high in ranges_mhz for mhz in range(low, high, 13)}
        assert len(ranges_mhz) <= 10 and min(swept_hz) >= 1e6 and max(swept_hz) <= 6e9
        for tuning in visit:
            assert tuning.center_hz in swept_hz
            assert np.all(np.abs([tuning.low_hz - tuning.center_hz, tuning.high_hz - tuning.center_hz]) <= 7.5e6 + 1)
            shown |= set(zip(tuning.bands, tuning.low_hz, tuning.high_hz, strict=True))
    assert shown >= set(zip(band, low_hz, high_hz, strict=True))
