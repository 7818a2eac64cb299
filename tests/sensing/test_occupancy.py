import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense.sensing import Looks
from sdr_sense.sensing.occupancy import estimate
from sdr_sense.sensing.records import BUSY
from sdr_sense.sensing.tally import Tally
from tests.scenes import channels, sense


def tallied(t_s, busy, batch=1000):
    tally = Tally(busy.shape[1])
    for first in range(0, len(t_s), batch):
        part = busy[first : first + batch].astype(float)
        verdict = (BUSY * part).astype(np.uint8)
        columns = (verdict, verdict, part, part, part, 1 - part, 1 - part)
        tally.add(Looks("r", first, t_s[first : first + batch], None, 0.007, np.arange(busy.shape[1]), *columns), 1)
    return estimate(tally.totals)


@pytest.mark.parametrize("spell_looks", [1, 30, 300])
def test_intervals_cover_the_long_run_share_however_long_the_spells(spell_looks):
    rng, looks, bands = np.random.default_rng(spell_looks), 6000, 200
    draws = np.cumsum(rng.random((looks, bands)) < 1 / spell_looks, axis=0)
    busy = np.take_along_axis(rng.random((looks + 1, bands)) < 0.3, draws, axis=0)
    found = tallied(np.arange(looks) * 0.05, busy)
    assert np.mean((found.low <= 0.3) & (found.high >= 0.3)) >= 0.88
    assert np.median(found.high - found.low) < 6 * np.std(found.occupancy)  # and they are not needlessly wide


@given(st.lists(st.booleans(), min_size=2, max_size=300), st.integers(1, 300))
def test_even_looks_give_the_plain_share_however_they_are_batched(verdicts, batch):
    found = tallied(np.arange(len(verdicts)) * 0.007, np.array(verdicts)[:, np.newaxis], batch)
    assert found.occupancy[0] == pytest.approx(np.mean(verdicts))
    assert 0 <= found.low[0] <= found.occupancy[0] <= found.high[0] <= 1


def test_a_burst_at_the_very_end_does_not_blow_up_the_interval():
    assert tallied(np.arange(1050) * 0.02, (np.arange(1050) == 1048)[:, np.newaxis], 1).high[0] < 0.02


def test_an_outage_is_neither_idle_nor_busy():
    t_s = np.concatenate([np.arange(100), 3600 + np.arange(100)]) * 1.0
    assert tallied(t_s, (t_s == 3600)[:, np.newaxis]).occupancy[0] == pytest.approx(1 / 200, abs=1e-3)


@pytest.mark.parametrize("policy", ["nrbe", "auto"])
def test_occupancy_is_true_although_the_policy_lingers_on_idle_bands(policy):
    radio = channels(*({"period": period, "duty": 0.5} for period in (2.0, 3.1, 4.3)), sample_rate=1e6, retune="5ms")
    status, *_ = sense(radio, policy=policy, duration_s=43, dwell_s=0.016)
    assert sum(band.occupancy_low < 0.5 < band.occupancy_high for band in status.bands) == 3
    assert np.mean([abs(band.occupancy - 0.5) for band in status.bands]) < 0.05


def test_short_pulses_are_found_and_airtime_is_not_the_share_of_looks_hit():
    status, *_ = sense(channels({"period": "150ms", "duty": 0.5 / 150, "snr_db": 20}), duration_s=9, pfa=1e-4)
    assert status.bands[0].occupancy == pytest.approx(7.3 / 150, abs=0.015)
    assert status.bands[0].airtime == pytest.approx(0.5 / 150, rel=0.6)
