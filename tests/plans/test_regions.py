import pytest

from sdr_sense import InputError
from sdr_sense.plans import is_regional, load_plan
from tests.scenes import scene, sense


def names(plan):
    return [band.name for band in load_plan(plan).bands]


@pytest.mark.parametrize(
    ("plan", "region", "barred"),
    [
        ("wifi-2g", "us", "12 13"),
        ("wifi-2g", "EU", ""),
        ("wifi-2g-40", "us", "8-12 9-13"),
        ("wifi-5g", "eu", "144"),
        ("wifi-5g", "au", "120 124 128"),
        ("wifi-5g-80", "jp", "149-161"),
        ("wifi-5g-80", "eu", "132-144"),
        ("wifi-5g-160", "au", "100-128"),
        ("fpv", "us", "E4 E7 E8"),
        ("fpv-raceband", "eu", "R1 R2 R3 R7 R8"),
        ("hdzero", "eu", "R1 R2 R3 R7 R8"),
        ("dji", "eu", "5660 5695 5878 5914"),
    ],
)
def test_a_region_leaves_out_what_it_bars(plan, region, barred):
    assert set(names(plan)) - set(names(f"{plan}-{region}")) == set(barred.split())
    assert not any(map(is_regional, load_plan(f"{plan}-{region}").bands))


def test_a_plan_with_no_region_marks_what_some_region_bars_and_keeps_its_other_notes():
    assert [band.name for band in load_plan("wifi-2g").bands if is_regional(band)] == ["12", "13"]
    notes = [next(b.note for b in load_plan(plan).bands if b.name == "144") for plan in ("wifi-5g", "wifi-5g-us")]
    assert notes == [
        "Not allowed everywhere: barred in EU. Needs radar detection (DFS).",
        "Needs radar detection (DFS).",
    ]


@pytest.mark.parametrize("plan", ["wifi-2g-40", "wifi-5g-40", "wifi-5g-80", "wifi-5g-160"])
def test_a_bonded_channel_spans_the_channels_in_its_name(plan):
    parts = {band.name: band for band in load_plan(plan.rpartition("-")[0]).bands}
    for band in load_plan(plan).bands:
        first, last = band.name.split("-")
        assert (band.low_hz, band.high_hz) == (parts[first].low_hz, parts[last].high_hz)


def test_run_prefers_a_channel_that_is_allowed_everywhere_to_a_slightly_quieter_one():
    def best(plan):
        noise = {"humps": [{"center": "2440M", "width": "90M", "rise_db": 2}]}
        radio = scene([], noise=noise, receiver={"sample_rate": "40M", "retune": "1ms", "perfect": True})
        return sense(radio, bands=load_plan(plan).bands[9:], duration_s=0.2, dwell_s=1e-4)[0].advice.best

    assert best("wifi-2g") in ("10", "11") and best("wifi-2g-eu") in ("12", "13")


def test_an_unknown_region_is_refused():
    with pytest.raises(InputError, match="unknown region 'fr'; choose from: us, eu"):
        load_plan("wifi-2g-fr")
