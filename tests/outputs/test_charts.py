"""What the charts are made from: sums over time, frequency columns and axes."""

from datetime import UTC, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import Band, Sensor, open_radio
from sdr_sense.detection import Spectrum, Verdict
from sdr_sense.outputs.spectra import Columns, Waterfall
from sdr_sense.outputs.ticks import frequency_ticks, time_ticks
from sdr_sense.outputs.timeline import RunTimeline, Strip, Timeline, verdict_times_s
from sdr_sense.sensing import Status, Totals

band_lists = st.lists(st.tuples(st.floats(1e6, 6e9), st.floats(1e3, 1e8)), min_size=1, max_size=400).map(
    lambda edges: [Band(str(k), low, low + width) for k, (low, width) in enumerate(edges)]
)


@given(st.lists(st.floats(0, 1e8), min_size=1).map(sorted))
def test_a_strip_keeps_every_sum_at_its_time_in_the_same_memory(times_s):
    strip = Strip((16, 1, 1), 0.25)
    for t_s in times_s:
        strip.sums[strip.rows(np.array([t_s]))] += 1
    assert (
        strip.sums[:, 0, 0].tolist() == np.bincount((np.array(times_s) // strip.row_s).astype(int), None, 16).tolist()
    )


def test_a_rolling_strip_keeps_only_the_latest():
    strip = Strip((4, 1, 1), 1.0, rolling=True)
    for t_s, expected in ((0.5, [0, 0, 0, 1]), (2.5, [0, 1, 0, 1]), (4.5, [0, 1, 0, 1]), (1e6, [0, 0, 0, 1])):
        strip.sums[strip.rows(np.array([t_s]))] += 1
        assert strip.picture().sums.ravel().tolist() == expected


def test_the_usual_wait_is_filled_and_outages_are_not():
    strip = Strip((512, 1, 1), 1.0)
    strip.sums[[t for t in range(0, 500, 3) if t % 100 < 80]] = 1
    seen = strip.picture().coarsened().sums.ravel() > 0
    assert np.count_nonzero(seen[:-1] & ~seen[1:]) == 4


def test_the_timeline_is_not_fooled_by_a_policy_that_lingers(tmp_path):
    emitters = [f"{{center: {mhz}.25M, width: 300k, snr_db: 15, period: 2s, phase: {mhz % 2}s}}" for mhz in (900, 905)]
    (tmp_path / "s.yaml").write_text(f"{{bands: ['900M:900.5M', '905M:905.5M'], emitters: [{', '.join(emitters)}]}}")
    with Sensor([open_radio(f"sim:{tmp_path}/s.yaml", seed=1)], policy="nrbe", duration_s=12, seed=1) as sensor:
        timeline = RunTimeline(sensor.bands, UTC)
        for step in sensor.steps():
            timeline.write(step)
        totals = sensor.status().totals
    assert totals.busy_looks.sum() / totals.looks.sum() < 0.42  # counting would flatter both bands
    for times_s in (timeline.strip.picture().sums.sum(axis=0), timeline.by_hour[0]):
        assert times_s == pytest.approx(verdict_times_s(totals), rel=1e-4, abs=1e-6)
        assert times_s[Verdict.BUSY].sum() / times_s.sum() == pytest.approx(0.5, abs=0.07)


def test_hours_are_those_of_the_zone_across_a_clock_change():
    berlin = ZoneInfo("Europe/Berlin")
    buckets = []
    for start_s in datetime(2026, 3, 20, tzinfo=UTC).timestamp() + 3600 * np.arange(24 * 30):
        totals = Totals.zeros(1)
        totals.known_s += 3600
        totals.busy_s += 3600 * (datetime.fromtimestamp(start_s, berlin).hour == 18)
        buckets.append((start_s, totals))
    timeline = Timeline.from_buckets([Band("a", 1e6, 2e6)], buckets, 3600, berlin)
    assert np.flatnonzero(timeline.by_hour[:, Verdict.BUSY]).tolist() == [18]


@given(band_lists)
def test_columns_cover_every_band_and_are_bounded(bands):
    columns = Columns.for_plot(bands, 600)
    assert len(columns.low_hz) < 900
    assert (columns.low_hz[1:] >= columns.high_hz[:-1]).all()
    assert all(((columns.low_hz <= band.center_hz) & (band.center_hz <= columns.high_hz)).any() for band in bands)
    ticks = frequency_ticks(columns)
    assert ticks and all(b.at - a.at > 0.09 for a, b in pairwise(ticks))


def test_bands_far_apart_fill_the_plot():
    columns = Columns.for_plot([Band("a", 446e6, 446.0125e6), Band("b", 2402e6, 2422e6)], 600)
    assert (columns.high_hz - columns.low_hz).sum() == pytest.approx(20.0125e6)
    assert (columns.low_hz < 447e6).sum() > 50


@given(st.floats(100, 2e5), st.floats(0, 1))
def test_a_tone_keeps_its_frequency_and_peak_at_any_resolution(bin_hz, where):
    bins_hz = np.arange(99e6, 103e6, bin_hz)
    power, tone = np.full((2, len(bins_hz)), 1e-6), bins_hz.searchsorted(100.01e6 + where * 1.7e6)
    power[1, tone], power[0, tone - 1] = 0.5, np.nan
    waterfall = Waterfall([Band("a", 100e6, 102e6)], rows=8, columns=200)
    waterfall.add([Spectrum(np.array([0.0, 1.0]), bins_hz, bin_hz, power)])
    fine = waterfall.snapshot(Status("free", (), advice=None, slots=1, t_s=1.0, time_s=None))
    assert (fine.peak.min(), fine.peak.max()) == (1e-6, 0.5)
    assert np.abs(fine.columns.low_hz[fine.peak == 0.5] + 5e3 - bins_hz[tone]).max() <= max(0.52 * bin_hz, 5001)


@given(st.floats(-3, 8.5), st.none() | st.floats(1e9, 2e9), st.sampled_from(["UTC", "Europe/Berlin", "Asia/Kathmandu"]))
def test_time_labels_are_few_and_in_order(decades, epoch_s, zone):
    places = [tick.at for tick in time_ticks(3.0, 3.0 + 10**decades, epoch_s, ZoneInfo(zone))]
    assert 2 <= len(places) <= 9
    assert places == sorted(places) and places[0] >= -1e-6 and places[-1] <= 1 + 1e-6
