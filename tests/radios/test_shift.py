"""--shift, and options that do not apply to a source."""

import json

import pytest

from sdr_sense import Band, InputError, Sensor, open_radio
from tests.radios.test_every_radio import BANDS, SNR_DB, TONE_HZ, iq_recording, sweep_log

SHIFT_HZ = -425e6


@pytest.mark.parametrize("source", ["rtlsdr", iq_recording, sweep_log])
def test_every_frequency_is_the_antennas(request, tmp_path, source):
    if source == "rtlsdr":
        request.getfixturevalue("standin").transmit({TONE_HZ: SNR_DB})
        radio = request.getfixturevalue("plugged")(source, shift_hz=SHIFT_HZ)
    else:
        radio = open_radio(source(tmp_path), shift_hz=SHIFT_HZ)
        assert all(band.name == f"{band.center_hz / 1e6:g}" and band.high_hz < 10e6 for band in radio.default_bands())
    bands = [Band(band.name, band.low_hz + SHIFT_HZ, band.high_hz + SHIFT_HZ) for band in BANDS]
    with Sensor([radio], bands, slots=30, seed=1) as sensor:
        spectrum = [spectrum for step in sensor.steps() for spectrum in step.spectra][-1]
        assert sensor.status().advice.best == "free"
    strongest = (spectrum.power[-1] == max(filter(lambda power: power > 0, spectrum.power[-1]))).argmax()
    assert spectrum.bins_hz[strongest] == pytest.approx(TONE_HZ + SHIFT_HZ, abs=spectrum.bin_hz)
    assert radio.settings["shift_hz"] == SHIFT_HZ  # so that levels stored without the converter are kept apart


def test_annotations_are_at_the_antennas_frequencies(tmp_path, cli):
    cli("run", iq_recording(tmp_path), "--shift=-425M", "-f", "8.2M:8.4M", "-F", "sigmf:notes")
    notes = json.loads((tmp_path / "notes.sigmf-meta").read_text())
    assert notes["captures"][0]["core:frequency"] == 8e6
    assert notes["annotations"][0]["core:freq_lower_edge"] == 8.2e6


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (iq_recording, {"shift_hz": -1e9}, "below 0 Hz"),
        (iq_recording, {"shift_hz": float("nan")}, "beyond any converter"),
        (iq_recording, {"gain": 20}, "-g sets a real radio"),
        (sweep_log, {"direct_sampling": True}, "--direct-sampling sets a real radio"),
        (sweep_log, {"center_hz": 1e8}, "--center describes samples"),
        ("sim", {"antenna": "A"}, "--antenna sets a real radio"),
        ("sim", {"bias_tee": True}, "--bias-tee sets a real radio"),
        ("sim", {"shift_hz": 1e6}, "--shift does not apply"),
        ("sim", {"ppm": 3}, "-p does not apply"),
    ],
)
def test_an_option_that_does_not_apply_is_refused(tmp_path, source, options, message):
    with pytest.raises(InputError, match=message):
        open_radio(source if source == "sim" else source(tmp_path), **options)
