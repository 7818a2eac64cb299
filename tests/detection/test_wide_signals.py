"""Signals that fill a radio's whole capture, while the gain moves or other signals lie around."""

import pytest

from tests.detection.test_real_air import idle_share
from tests.scenes import scene, sense

INSIDE, FAR = "in=700M:701M", "far=1100M:1101M"


def wide(snr_db, width="8M", **more):
    return {"center": "703M", "width": width, "snr_db": snr_db} | more


@pytest.mark.parametrize(
    "signal", [wide(-5, kind="ofdm"), wide(-3, kind="ofdm"), wide(-3), wide(-1.5), wide(10, "250M")], ids=str
)
def test_no_strength_or_width_between_those_that_are_found_reads_as_free(signal):
    status, observations, _ = sense(scene([INSIDE], signal), duration_s=2)
    assert idle_share(observations) == 0 and status.advice.best is None


def test_weak_ofdm_that_comes_on_later_is_found_within_the_wander():
    signal = wide({"jump": {0: -60, 2: -3}}, kind="ofdm")
    _, observations, _ = sense(scene([INSIDE], signal), duration_s=3.5)
    assert idle_share(observations, until_s=1.9) > 0.9 and idle_share(observations, since_s=2.8) == 0


@pytest.mark.parametrize("snr_db", [1.8, 4])
def test_a_fall_in_gain_is_not_the_end_of_a_wide_signal(snr_db):
    radio = scene([INSIDE], wide(snr_db), receiver={"gain_db": {"jump": {0: 0, 1: -4}}})
    assert idle_share(sense(radio, duration_s=3)[1]) == 0


def test_a_band_is_idle_soon_after_the_wide_signal_in_it_ends():
    _, observations, _ = sense(scene([INSIDE], wide({"jump": {0: 4, 1: -60}})), duration_s=4)
    assert idle_share(observations, until_s=0.9) == 0 and idle_share(observations, since_s=3) > 0.9


@pytest.mark.parametrize("gain_db", [{0: -6, 1: 0}, {0: 0, 0.2: -4, 0.6: 0}], ids=str)
def test_a_dip_while_the_noise_is_first_measured_is_not_its_level(gain_db):
    radio = scene([INSIDE, FAR], receiver={"gain_db": {"jump": gain_db}})
    assert idle_share(sense(radio, duration_s=6)[1], since_s=4.5) > 0.95


@pytest.mark.parametrize("signal", [wide(4), wide(20, "40M")], ids=str)
def test_a_wide_signal_does_not_spoil_an_empty_band_far_away(signal):
    assert idle_share(sense(scene([INSIDE, FAR], signal), duration_s=3)[1], band="far") > 0.95


def test_an_empty_band_of_any_number_of_segments_is_idle():
    bands = [f"{100 * mhz}M:{100 * mhz + mhz}M" for mhz in (15, 19)]
    assert idle_share(sense(scene(bands), slots=6)[1]) > 0.6
