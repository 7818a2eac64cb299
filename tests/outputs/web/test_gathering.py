"""What the charts are made from: values over time, frequency columns, hours and labels."""

import base64
import zlib
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import Band, Sensor
from sdr_sense.detection import Spectrum
from sdr_sense.lab.races import IdealSensor
from sdr_sense.outputs.spectra import Columns
from sdr_sense.outputs.web.document import to_json
from sdr_sense.outputs.web.occupancy import BUSY, WATCHED, Occupancy, busiest_hours, percent_busy
from sdr_sense.outputs.web.period import pack_levels, pack_percent
from sdr_sense.outputs.web.strip import Rows, Strip
from sdr_sense.outputs.web.text import short_labels, utc_offsets
from sdr_sense.outputs.web.waterfall import Waterfall
from tests.scenes import channels, scene

BERLIN = ZoneInfo("Europe/Berlin")
band_lists = st.lists(st.tuples(st.floats(1e6, 6e9), st.floats(1e3, 1e8)), min_size=1, max_size=400).map(
    lambda edges: [Band(str(k), low, low + width) for k, (low, width) in enumerate(edges)]
)


def counted(sensor):
    with sensor:
        occupancy = Occupancy(len(sensor.bands), UTC, 2**-12)
        for step in filter(lambda step: step.weighted, sensor.steps()):
            occupancy.count(step.weighted)
        return occupancy, sensor.status()


@given(st.lists(st.floats(0, 1e8), min_size=1).map(sorted))
def test_a_strip_keeps_every_value_at_its_time_in_the_same_memory(times_s):
    strip = Strip((16, 1, 1), 0.25)
    for t_s in np.array(times_s)[:, None]:
        strip.values[strip.place(t_s, t_s)] += 1
    for start_s, end_s, count in zip(*strip.rows(), strict=True):
        assert sum(start_s <= t_s <= end_s for t_s in times_s) == count.item()
    assert strip.values.sum() == len(times_s)


def test_a_rolling_strip_keeps_only_the_latest():
    strip = Strip((4, 1, 1), 1.0, rolling=True)
    for t_s, kept_s in ((0.5, [0.5]), (2.5, [0.5, 2.5]), (4.5, [2.5, 4.5]), (0.7, [2.5, 4.5]), (1e6, [1e6])):
        strip.place(np.array([t_s]), np.array([t_s]))
        assert strip.rows().start_s.tolist() == kept_s


def test_rows_are_never_joined_across_an_outage():
    start_s = np.array([0, 1, 2, 3, 4, 50, 51.0])
    rows = Rows(start_s, start_s + 0.5, np.ones((7, 1, 1))).bridged(2).summed(3)
    assert (rows.start_s.tolist(), rows.end_s.tolist(), rows.values.ravel().tolist()) == ([0, 50], [4.5, 51.5], [5, 2])


def test_occupancy_is_not_fooled_by_a_policy_that_lingers():
    radio = channels({"period": "2s"}, {"period": "2s", "phase": "1s"})
    occupancy, status = counted(IdealSensor([radio], policy="nrbe", duration_s=12, seed=1))
    assert status.totals.busy_looks.sum() / status.totals.looks.sum() < 0.42  # counting would flatter both bands
    for times_s in (occupancy.strip.values.sum(axis=0), occupancy.by_hour[0]):
        assert times_s[BUSY] == pytest.approx(status.totals.busy_s, rel=1e-4)
        assert percent_busy(times_s).mean() == pytest.approx(50, abs=7)


def test_a_wide_band_is_as_busy_as_its_busiest_part():
    radio = scene(["wide=900M:908M"], {"center": "901M", "width": "200k", "snr_db": 20})
    occupancy, _ = counted(Sensor([radio], duration_s=1.5, dwell_s=0.002, seed=1))
    assert percent_busy(occupancy.strip.values.sum(axis=0)).item() > 80  # the mean of its five parts is 20


def test_hours_are_those_of_the_zone_across_a_clock_change():
    epoch_s, occupancy = datetime(2026, 3, 20, tzinfo=UTC).timestamp(), Occupancy(1, BERLIN, 3600)
    for t_s in 3600.0 * np.arange(24 * 30)[:, None]:
        busy_s = 3600 * (datetime.fromtimestamp(epoch_s + t_s[0], BERLIN).hour == 18)
        occupancy.add(t_s, t_s + 3600, np.array([[[3600], [busy_s], [busy_s]]]), epoch_s)
    assert busiest_hours(occupancy.by_hour) == {0: (18, 1.0)}
    change_s = datetime(2026, 3, 29, 1, tzinfo=UTC).timestamp()
    assert utc_offsets(epoch_s, epoch_s + 30 * 86400, BERLIN) == [(epoch_s, 3600), (change_s, 7200)]


def test_chance_seldom_makes_a_busiest_hour():
    by_hour = np.full((24, 3, 1000), 20.0)
    by_hour[:, WATCHED + 1 :] = np.random.default_rng(1).binomial(20, 0.3, (24, 1, 1000))
    assert len(busiest_hours(by_hour)) < 150


@given(band_lists)
def test_columns_cover_every_band_and_are_bounded(bands):
    columns = Columns.for_plot(bands, 600)
    assert len(columns.low_hz) < 900
    assert (columns.low_hz[1:] >= columns.high_hz[:-1]).all()
    assert all(((columns.low_hz <= band.center_hz) & (band.center_hz <= columns.high_hz)).any() for band in bands)


def test_bands_far_apart_fill_the_plot():
    columns = Columns.for_plot([Band("a", 446e6, 446.0125e6), Band("b", 2402e6, 2422e6)], 600)
    assert (columns.high_hz - columns.low_hz).sum() == pytest.approx(20.0125e6)
    assert (columns.low_hz < 447e6).sum() > 50


@given(st.floats(100, 2e5), st.floats(0, 1))
def test_a_short_tone_keeps_its_frequency_and_level_at_any_resolution(bin_hz, where):
    bins_hz = np.arange(99e6, 103e6, bin_hz)
    power, tone = np.full((3, len(bins_hz)), 1e-6), bins_hz.searchsorted(100.01e6 + where * 1.7e6)
    power[1, tone], power[0, tone - 1] = 0.1, np.nan
    waterfall = Waterfall([Band("a", 100e6, 102e6)], rows=8, columns=200)
    waterfall.add([Spectrum(np.array([0.0, 1.0, 100.0]), bins_hz, bin_hz, power)])
    levels_db = waterfall.peaks_db().values[0, 0]
    assert (levels_db.min(), levels_db.max()) == pytest.approx((-60, -10))
    assert np.abs(waterfall.columns.low_hz[levels_db > -11] + 5e3 - bins_hz[tone]).max() <= max(0.52 * bin_hz, 5001)


def unpacked(packed):
    codes = np.frombuffer(zlib.decompress(base64.b64decode(packed["bytes"])), np.uint8)
    return np.where(codes, packed["zero"] + packed["step"] * codes, np.nan)


@given(st.lists(st.floats(0, 100) | st.just(np.nan), min_size=1).map(np.array), st.floats(-200, 100))
def test_packing_keeps_values_to_half_a_step_and_never_lowers_occupancy(values, base_db):
    assert unpacked(pack_levels(values + base_db)) == pytest.approx(values + base_db, abs=0.2501, nan_ok=True)
    assert unpacked(pack_percent(values)) == pytest.approx(values + 0.25, abs=0.251, nan_ok=True)


@given(st.lists(st.text("ab", max_size=30), unique=True))
def test_labels_are_short_and_all_differ(names):
    labels = short_labels(names, [str(number) for number in range(len(names))])
    assert len(set(labels)) == len(names) and all(len(label) <= 14 for label in labels)


def test_a_name_that_is_not_text_does_not_cost_the_page():
    assert to_json({"name": "a\udcff", "levels": np.array([np.nan, 1])}) == b'{"name":"a?","levels":[null,1.0]}'
