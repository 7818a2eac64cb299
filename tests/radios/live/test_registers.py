"""The packaged builds of librtlsdr, unchanged, over a stand-in libusb that shows the dongle's registers."""

import pytest

from hardware.standin import PYRTLSDRLIB
from sdr_sense import RadioError, open_radio
from sdr_sense.radios import CaptureFailed
from tests.radios.live.probes import LOUD_HZ, TONE_HZ, N, read, tone_offset_hz
from tests.waiting import wait_for


@pytest.fixture
def usb(standin, monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH")
    for name, value in standin.usb_environment().items():
        monkeypatch.setenv(name, value)
    return standin


@pytest.fixture
def with_pyrtlsdrlib(monkeypatch):
    if not PYRTLSDRLIB.exists():
        pytest.skip(f"needs: pip install --no-deps --target {PYRTLSDRLIB} pyrtlsdrlib")
    monkeypatch.syspath_prepend(PYRTLSDRLIB)


def registers(usb):
    names = ("rate", "center", "direct_sampling", "tuner_agc", "agc_mode", "gain_steps", "filter")
    return {event.setting: event.value for event in usb.events(*names)}


@pytest.mark.parametrize("source", ["rtlsdr", "pyrtlsdr"])
def test_gain_filter_and_frequency_are_right_after_opening_hopping_and_reopening(usb, request, source):
    def check_at(center_hz):
        samples = read(radio, center_hz)[0]
        found = registers(usb)
        assert found["center"] == pytest.approx(center_hz, abs=500)  # the PLL's step
        assert (found["rate"], found["tuner_agc"], found["agc_mode"], found["direct_sampling"]) == (2.4e6, 0, 0, 0)
        assert found["gain_steps"] == 14  # 25.4 dB is seven steps each of the LNA and the mixer
        # This bit picks the narrow filters. Under 26.5 MHz only a wide one, with its high IF, lets the PLL reach.
        assert bool(int(found["filter"]) & 0x80) == (center_hz >= 26.5e6)
        return samples

    if source == "pyrtlsdr":
        request.getfixturevalue("with_pyrtlsdrlib")
    usb.plug("usb0")
    usb.transmit({TONE_HZ: 10})
    with open_radio(source, gain=25.4) as radio:
        assert radio.settings["driver"] == {"rtlsdr": "librtlsdr"}.get(source, source)
        for center_hz in (LOUD_HZ, 24e6, 26e6, 26.5e6, 1764e6, 100e6):
            check_at(center_hz)
        assert not usb.events("stop")
        usb.unplug("usb0")
        with pytest.raises(CaptureFailed):
            radio.read(LOUD_HZ, N)
        usb.plug("usb0")
        wait_for(lambda: radio.healthy)
        assert tone_offset_hz(radio, check_at(LOUD_HZ)) == pytest.approx(300e3, abs=1000)
    assert not any(usb.values("bias_tee"))


def test_direct_sampling_takes_the_q_branch(usb):
    usb.plug("usb0")
    with open_radio("rtlsdr", direct_sampling=True) as radio:
        read(radio, 7.1e6)
        assert radio.settings["direct_sampling"] == "on"
    assert registers(usb)["direct_sampling"] == 1
    assert registers(usb)["center"] == pytest.approx(7.1e6, abs=10)


def test_a_blog_v4_hears_shortwave_with_no_option_and_is_refused_by_a_driver_that_would_mistune_it(usb, request):
    usb.plug("usb0", product="Blog V4")
    with pytest.raises(RadioError, match=r"-m pip install 'pyrtlsdr\[lib\]'"):
        open_radio("rtlsdr")
    request.getfixturevalue("with_pyrtlsdrlib")
    with open_radio("rtlsdr") as radio:
        read(radio, 7.1e6)
    assert registers(usb)["center"] == pytest.approx(7.1e6 + 28.8e6, abs=500)  # behind its upconverter
    assert (registers(usb)["direct_sampling"], registers(usb)["tuner_agc"]) == (0, 0)
