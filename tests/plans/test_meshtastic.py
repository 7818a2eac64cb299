import pytest

from sdr_sense import InputError
from sdr_sense.plans import load_plan


def test_both_public_slots_are_noted_where_firmware_versions_differ():
    notes = {band.name: band.note for band in load_plan("meshtastic-ph868").bands if "public" in band.note}
    assert "up to firmware 2.7" in notes.pop("1") and "from firmware 2.8 on" in notes.pop("6") and not notes
    assert not any("firmware" in band.note for band in load_plan("meshtastic-us").bands)


@pytest.mark.parametrize(
    ("name", "first_mhz", "slots", "width_hz"),
    [
        ("eu866", [865.7, 866.3, 866.9, 867.5], 4, 125e3),
        ("EU_N_868", [869.44165, 869.52495, 869.60825], 3, 62.5e3),
        ("lora24", [2400.40625], 103, 812.5e3),
        ("ua868", [868.125, 868.375], 2, 250e3),
        ("us-mediumturbo", [902.25], 52, 500e3),
    ],
)
def test_slots_lie_where_the_firmware_puts_them(name, first_mhz, slots, width_hz):
    bands = load_plan(f"meshtastic-{name}").bands
    assert [band.center_hz / 1e6 for band in bands[: len(first_mhz)]] == pytest.approx(first_mhz, abs=1e-6)
    assert (len(bands), bands[0].width_hz) == (slots, width_hz)


@pytest.mark.parametrize("name", ["eu866-longfast", "us-litefast"])
def test_a_preset_of_another_region_is_refused(name):
    with pytest.raises(InputError, match="preset for"):
        load_plan(f"meshtastic-{name}")
