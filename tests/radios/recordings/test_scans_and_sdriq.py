import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import Band, InputError, Sensor, open_radio

HZ = 470e6 + 25e3 * np.arange(240)
LEVELS_DB = (np.random.default_rng(1).normal(-102, 0.3, 240) + 30 * ((HZ >= 472e6) & (HZ < 474e6))).round(1)
BANDS = [Band(str(k), 470e6 + 2e6 * k, 472e6 + 2e6 * k) for k in range(3)]
# Above the points, and a point.
SPELLINGS = {
    "Workbench": ("", lambda hz, db: f"{hz / 1e6:.3f}, {db}"),
    "tinySA": ("", lambda hz, db: f"{hz:.0f}, {db:e} "),
    "RF Explorer": ("", lambda hz, db: f"{hz / 1e6:.3f}\t{db}"),
    "spaces": ("# frequency [Hz] level\n", lambda hz, db: f"{hz:.8e} {db}"),
    "decimal commas": ("Bühne 2\nFrequenz (MHz);dBm\n", lambda hz, db: f"{hz / 1e6:.3f};{db}".replace(".", ",")),
    "thousands": ("Frequency (Hz),Level\n", lambda hz, db: f'"{hz:,.0f}",{db}'),
    "kilohertz": ("Receiver;x\nFrequency;RF level (%);RF level;Memory\n", lambda hz, db: f"{hz / 1e3:.0f};20;{db};0"),
    "peak and mean": ("MHz,Peak dBm,Mean dBm\n", lambda hz, db: f"{hz / 1e6:.3f},{db},-110"),
    "minimum first": ("Freq,Min dBm,Avg dBm,Max dBm\n", lambda hz, db: f"{hz / 1e6:.3f},-120,-110,{db}"),
    "traces": ("Frequency,Min,Max\n", lambda hz, db: f"{hz / 1e6:.3f},-120,{db}"),
    "noise first": ("MHz,Noise (dBm),Level (dBm)\n", lambda hz, db: f"{hz / 1e6:.3f},-120,{db}"),
    "numbered rows": (",freq,level\n", lambda hz, db: f"{(hz - HZ[0]) / 25e3:.0f},{hz},{db}"),
    "numbered, no header": ("", lambda hz, db: f"{(hz - HZ[0]) / 25e3:.0f},{hz},{db}"),
    "time first": ("Time,Frequency (GHz),dBm\n", lambda hz, db: f"1709287200,{hz / 1e9},{db}"),
    "a setting above": ("RBW (kHz),100\n", lambda hz, db: f"{hz / 1e6:.3f},{db}"),
    "a row of units": (",Frequency,Min,Max\n,GHz,dBm,dBm\n", lambda hz, db: f",{hz / 1e9},-120,{db}"),
    "units in cells": ("", lambda hz, db: f"{hz / 1e9:.6f} GHz {db} dBm"),
    "level first": ("dBm,MHz\n", lambda hz, db: f"{db},{hz / 1e6:.3f}"),
    "a title with a comma": ("Hall A, frequency scan\n", lambda hz, db: f"{hz / 1e6:.3f},{db}"),
    "prefixes": ("", lambda hz, db: f"{hz / 1e6:.3f}M,{db}"),
    "a plot's export": ("x0,y0,x1\n", lambda hz, db: f"{hz},{db},{hz}"),
}


def scan(spelling, hz=HZ, levels_db=LEVELS_DB):
    title, line = SPELLINGS[spelling]
    return title + "".join(line(*point) + "\r\n" for point in zip(hz, levels_db, strict=True))


def whole(path):
    with open_radio(path) as radio:
        return radio.capture(0, 99), radio.ranges_hz


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_scan_reads_the_same_from_any_program(tmp_path, spelling, encoding):
    (tmp_path / "scan.csv").write_bytes(scan(spelling).encode(encoding))
    capture, _ = whole(tmp_path / "scan.csv")
    np.testing.assert_allclose(capture.bins_hz, HZ)
    np.testing.assert_allclose(10 * np.log10(capture.power[:, 0]), [LEVELS_DB], atol=1e-3)


def test_a_scan_gives_verdicts_up_to_its_last_channel(tmp_path):
    (tmp_path / "scan.csv").write_text(scan("Workbench", HZ[::-1], LEVELS_DB[::-1]))
    with Sensor([open_radio(tmp_path / "scan.csv")], BANDS) as sensor:
        assert [(found.verdict, found.time) for found in sensor] == [("idle", None), ("busy", None), ("idle", None)]


def test_more_columns_or_the_same_frequencies_again_are_more_sweeps(tmp_path):
    (tmp_path / "a.csv").write_text(scan("tinySA") + scan("tinySA", HZ, LEVELS_DB - 3))
    (tmp_path / "b.csv").write_text("".join(f"{hz},{db},{db - 3}\n" for hz, db in zip(HZ, LEVELS_DB, strict=True)))
    (tmp_path / "c.csv").write_text("Hz, Sweep 1 dBm, Sweep 2 dBm\n" + (tmp_path / "b.csv").read_text())
    for name in ("a.csv", "b.csv", "c.csv"):
        power = whole(tmp_path / name)[0].power[:, 0]
        np.testing.assert_allclose(10 * np.log10(power), [LEVELS_DB, LEVELS_DB - 3], atol=1e-3)


def test_joined_scans_keep_their_gap_and_a_finer_one_its_peaks(tmp_path):
    fine_db = np.where(np.arange(100) == 52, -50.0, -100.0)
    (tmp_path / "a.csv").write_text(scan("tinySA", 606e6 + 5e3 * np.arange(100), fine_db) + scan("tinySA"))
    capture, ranges_hz = whole(tmp_path / "a.csv")
    assert np.round(np.array(ranges_hz) / 1e6, 1).tolist() == [[470, 476], [606, 606.5]]
    assert capture.bins_hz[capture.power.argmax()] == pytest.approx(606.26e6, abs=15e3)


def test_stray_points_do_not_stand_for_the_spectrum_between_them(tmp_path):
    (tmp_path / "a.csv").write_text(scan("Workbench") + "600,-100\n800,-100\n")
    assert sum(high - low for low, high in whole(tmp_path / "a.csv")[1]) < 6.2e6


def test_decibels_above_a_receivers_floor_are_not_linear_and_its_other_tables_no_points(tmp_path):
    text = scan("kilohertz", HZ, (LEVELS_DB + 100).clip(0).round()) + "\nLevel (%);Level (units)\n25;10\n50;20\n"
    (tmp_path / "a.csv").write_text(text)
    with Sensor([radio := open_radio(tmp_path / "a.csv")], BANDS) as sensor:
        assert [found.verdict for found in sensor] == ["idle", "busy", "idle"]
    assert len(radio.ranges_hz) == 1


@pytest.mark.parametrize("damaged", ["47O.000, -40", "470.000-40", "n/a, -40"])
def test_damaged_lines_are_counted_and_never_called_idle(tmp_path, caplog, damaged):
    lines = scan("Workbench").splitlines()
    lines[0] = lines[20] = damaged
    (tmp_path / "a.csv").write_text("\n".join(["2024-03-01", "Hall, 2", *lines]))
    bands = [Band(str(k), HZ[k] - 12.5e3, HZ[k] + 12.5e3) for k in (19, 20, 21)]
    with Sensor([open_radio(tmp_path / "a.csv")], bands) as sensor:
        assert [found.verdict for found in sensor] == ["idle", "unknown", "idle"]
    assert "(2 of them)" in caplog.text


def test_a_line_of_empty_cells_is_text_and_not_samples(tmp_path):
    (tmp_path / "a.csv").write_text("," * 100_000)
    with pytest.raises(InputError, match="is text"):
        open_radio(tmp_path / "a.csv")


def test_decimal_commas_between_commas_are_refused(tmp_path):
    (tmp_path / "a.csv").write_text(scan("Workbench").replace(".", ","))
    with pytest.raises(InputError, match="decimal points"):
        open_radio(tmp_path / "a.csv")


@given(
    spelling=st.sampled_from(sorted(SPELLINGS)),
    edits=st.lists(
        st.tuples(st.integers(0, 3000), st.integers(0, 900), st.text('09,;.-e"\n ', max_size=4)), max_size=4
    ),
)
def test_a_damaged_scan_gives_verdicts_or_a_refusal(tmp_path, spelling, edits):
    text = scan(spelling)
    for place, length, new in edits:
        text = text[:place] + new + text[place + length :]
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    with suppress(InputError), Sensor([open_radio(tmp_path / "a.csv")]) as sensor:
        assert list(sensor)


def sdriq(bits, center_hz=433_000_000, stamp=1_709_287_200_000):
    header = struct.pack("<IQQII", 250_000, center_hz, stamp, bits, 0)
    tone = 0.5 * np.exp(0.4j * np.arange(8192)) + np.random.default_rng(1).normal(0, 0.005, 16384).view(complex)
    samples = (tone.view(float) * 2 ** (bits - 1)).astype("<i2" if bits == 16 else "<i4")
    return header + struct.pack("<I", zlib.crc32(header)) + samples.tobytes()


@given(bits=st.sampled_from([16, 24]), center_hz=st.integers(10**6, 10**10), ticks=st.sampled_from([1, 1000]))
def test_sdriq_gives_its_facts_and_true_levels_under_any_name(tmp_path, bits, center_hz, ticks):
    (tmp_path / "capture").write_bytes(sdriq(bits, center_hz, 1_709_287_200 * ticks))
    with Sensor([radio := open_radio(tmp_path / "capture")], [Band("a", center_hz, center_hz + 50e3)]) as sensor:
        assert next(iter(sensor)).power_db == pytest.approx(-6, abs=0.2)
    assert (radio.epoch_s, radio.settings["sample_rate_hz"]) == (1_709_287_200, 250e3)


def test_a_damaged_sdriq_header_is_never_believed(tmp_path):
    (path := tmp_path / "a.sdriq").write_bytes(b"\1" + sdriq(16)[1:])
    with pytest.raises(InputError, match="damaged"):
        open_radio(path)
    with open_radio(path, format="cs16", center_hz=433e6, sample_rate_hz=250e3) as radio:
        assert radio.ranges_hz == [(432.875e6, 433.125e6)]


def test_too_many_sigmf_captures_are_refused_unparsed(tmp_path):
    (tmp_path / "a.sigmf-meta").write_text('{"global": {}, "captures": [' + "{}," * 200_000 + "{}]}")
    with pytest.raises(InputError, match="200,000 captures"):
        open_radio(tmp_path / "a.sigmf-meta")
