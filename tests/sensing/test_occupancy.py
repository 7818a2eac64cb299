import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense.sensing import Looks
from sdr_sense.sensing.ledger import Account, Segments
from sdr_sense.sensing.occupancy import estimate, wilson
from sdr_sense.sensing.records import BUSY
from tests.scenes import channels, scene, sense, sense_ideally


def counted(t_s, busy, batch=1000):
    """The account of a radio that took these looks."""
    bands = np.arange(busy.shape[1])
    account = Account("r", Segments(bands, bands + 0.0, bands + 1.0))
    for first in range(0, len(t_s), batch):
        part = busy[first : first + batch].astype(float)
        verdict = (BUSY * part).astype(np.uint8)
        columns = (verdict, verdict, part, part, part, part > 0, part, 1 - part, 1 - part)
        account.add(Looks("r", first, t_s[first : first + batch], None, 0.007, bands, *columns), bands, True, None)
    return account


def estimated(t_s, busy, batch=1000):
    found, _ = estimate([counted(t_s, busy, batch).evidence()], busy.shape[1], "free")
    return found.occupancy, *wilson(found.occupancy, found.samples)


@pytest.mark.parametrize("burst_looks", [1, 30, 300])
@pytest.mark.parametrize("false_alarms", [0, 0.01])
def test_intervals_cover_the_long_run_share_however_long_the_bursts(burst_looks, false_alarms):
    rng, looks, bands = np.random.default_rng(burst_looks), 6000, 200
    draws = np.cumsum(rng.random((looks, bands)) < 1 / burst_looks, axis=0)
    busy = np.take_along_axis(rng.random((looks + 1, bands)) < 0.3, draws, axis=0)
    occupancy, low, high = estimated(np.arange(looks) * 0.05, busy | (rng.random(busy.shape) < false_alarms))
    truth = 0.3 + 0.7 * false_alarms
    assert np.mean((low <= truth) & (high >= truth)) >= 0.9
    assert np.median(high - low) < 6 * np.std(occupancy)  # and they are not needlessly wide


@given(st.lists(st.booleans(), min_size=2, max_size=300), st.integers(1, 300))
def test_even_looks_give_the_plain_share_and_the_same_blocks_however_they_are_batched(verdicts, batch):
    t_s, busy = np.arange(len(verdicts)) * 0.0625, np.array(verdicts)[:, np.newaxis]
    (occupancy,), (low,), (high,) = estimated(t_s, busy, max(batch, 2))
    assert occupancy == pytest.approx(np.mean(verdicts))
    assert 0 <= low <= occupancy <= high <= 1
    np.testing.assert_allclose(
        *(counted(t_s, busy, size).run.blocks[:, :2] for size in (max(batch, 2), 300)), atol=1e-9
    )


def test_the_ledger_keeps_few_checkpoints_and_a_recent_one():
    account = counted(np.arange(200_000) * 0.5, np.zeros((200_000, 1), bool), 500)
    lengths_s = account.evidence().windows.known_s[:, 0]
    assert len(lengths_s) < 60 and np.all(np.diff(lengths_s) > 0)
    assert lengths_s[1] <= 1 and np.max(lengths_s[3:] / lengths_s[2:-1]) < 1.6


def test_an_outage_is_neither_idle_nor_busy():
    t_s = np.concatenate([np.arange(100), 3600 + np.arange(100)]) * 1.0
    assert estimated(t_s, (t_s == 3600)[:, np.newaxis])[0][0] == pytest.approx(1 / 200, abs=1e-3)


@pytest.mark.parametrize("policy", [None, "nrbe", "auto"])
def test_occupancy_is_true_although_the_policy_lingers_on_idle_bands(policy):
    radio = channels(*({"period": period, "duty": 0.5} for period in (2.0, 3.1, 4.3)))
    status, _ = sense_ideally(radio, policy=policy, duration_s=130)
    assert sum(band.occupancy_low < 0.5 < band.occupancy_high for band in status.bands) == 3
    assert np.mean([abs(band.occupancy - 0.5) for band in status.bands]) < 0.04


def test_short_pulses_are_found_and_airtime_is_not_the_share_of_looks_hit():
    status, *_ = sense(channels({"period": "150ms", "duty": 0.5 / 150, "snr_db": 20}), duration_s=9, pfa=1e-4)
    assert status.bands[0].occupancy == pytest.approx(7.3 / 150, abs=0.015)
    # A pulse is timed in whole blocks of frames, which can add one at each end.
    assert 0.2 / 150 < status.bands[0].airtime < 1.1 / 150


def user(center_mhz, width, burst, duty):
    return {"center": center_mhz * 1e6, "width": width, "snr_db": 15, "burst": burst, "duty": duty}


def test_a_band_wider_than_a_tuning_gets_its_true_occupancy_whatever_the_length_of_the_bursts():
    radio = scene(
        ["short=598M:606M", "long=646M:654M"], user(602, "7.6M", "50ms", 0.15), user(650, "7.6M", "500ms", 0.3)
    )
    status, *_ = sense(radio, duration_s=50)
    assert status.advice.best == "short"
    for band, figures in zip(radio.default_bands(), status.bands, strict=True):
        assert figures.occupancy == pytest.approx(radio.airtime(band, 0, 50), abs=0.05)


def test_users_in_different_parts_of_a_wide_band_add_up():
    radio = scene(["wide=598M:606M"], user(599, "200k", "200ms", 0.3), user(604, "200k", "200ms", 0.3))
    (figures,) = sense_ideally(radio, duration_s=100)[0].bands
    assert figures.occupancy == pytest.approx(0.52, abs=0.05)


def test_a_narrow_band_inside_a_wide_one_is_not_biased_by_it():
    radio = scene(["wide=598M:606M", "narrow=605M:605.25M", "far=700M:700.2M"], user(602, "7.6M", "300ms", 0.5))
    status, _ = sense_ideally(radio, policy="sweep", duration_s=120)
    truth = radio.airtime(radio.default_bands()[1], 0, 120)
    assert [band.occupancy for band in status.bands[:2]] == pytest.approx([truth] * 2, abs=0.035)
