"""The rtl_power and Wireless Workbench exports."""

import math
import re
from collections import defaultdict

import numpy as np
import pytest

from sdr_sense import Band, Sensor, open_radio
from sdr_sense.bands import grid
from sdr_sense.detection import Spectrum
from sdr_sense.errors import InputError
from sdr_sense.outputs import OutputOptions, make_output
from sdr_sense.outputs.workbench import BLOCKED_DBM
from sdr_sense.sensing import Step

SCENE = """
bands: [470M:476M:500k]
emitters:
  - {center: 470.6125M, kind: narrowband, width: 5k, snr_db: 30}
  - {center: 473.25M, width: 400k, snr_db: 12}
  - {center: 475.25M, width: 400k, snr_db: 15, period: 8s, duty: 0.5}
"""


def export(kind, tmp_path, bands, spectra=None, source="sim", slots=1, **options):
    """The lines that an output writes, of a run or of the given spectra."""
    with Sensor([open_radio(source, seed=1)], bands, goal="survey", slots=slots, seed=1) as sensor:
        output = make_output(f"{kind}:{tmp_path}/out.csv", sensor.run, OutputOptions(overwrite=True, **options))
        output.open()
        for step in sensor.steps() if spectra is None else [Step([], [spectrum], []) for spectrum in spectra]:
            output.write(step)
        output.close(sensor.status())
    return (tmp_path / "out.csv").read_text().splitlines()


def replay(path, bands=None, **options):
    with Sensor([open_radio(str(path), **options)], bands) as sensor:
        list(sensor.steps())
        return sensor.bands, sensor.status()


def flat(low_hz, high_hz, bin_hz, t_s=0.0):
    """Noise of -100 dBFS/Hz."""
    bins_hz = np.arange(low_hz, high_hz, bin_hz)
    return Spectrum(np.array([t_s]), bins_hz, bin_hz, np.full((1, len(bins_hz)), 1e-10 * bin_hz))


def test_rtl_power_keeps_to_that_tools_columns_and_replays(cli, tmp_path):
    (tmp_path / "scene.yaml").write_text(SCENE)
    zone = ("--timezone", "America/New_York")
    cli("run", "sim:scene.yaml", "--goal", "survey", "-e", "16s", "--seed", 1, *zone, "-F", "rtl_power:log.csv")
    sweeps = defaultdict(list)
    for line in (tmp_path / "log.csv").read_text().splitlines():
        assert re.fullmatch(r"2025-12-31, 19:00:\d\d, \d+, \d+, \d+\.00, \d+(, (-?\d+\.\d\d?|nan))+", line)
        _, time, low, high, step, _, *levels = line.split(", ")
        assert len(levels) - 1 == (int(high) - int(low)) / float(step) and levels[-1] == levels[-2]
        sweeps[time].append(int(low))
    assert len(sweeps) >= 14 and len({tuple(lows) for lows in sweeps.values()}) == 1

    summary = replay(tmp_path / "log.csv", grid(470e6, 476e6, 500e3), timezone=zone[1])[1].summary()
    occupancy = {band["band"]: band["occupancy"] for band in summary["bands"]}
    assert occupancy.pop("470.75") == occupancy.pop("473.25") == 1
    assert occupancy.pop("475.25") == pytest.approx(0.5, abs=0.15)
    assert np.mean([*occupancy.values()]) < 0.1  # one band's 16 sweeps are too few to judge it alone
    assert summary["time"].startswith("2026-01-01T00:00:1")


def test_rtl_power_has_nan_where_nothing_was_seen_and_no_sweep_in_a_gap(tmp_path):
    tone = flat(900e6, 901e6, 10e3, t_s=1.5)
    tone.power[0, 25] = 1e-3
    spectra = [tone, flat(901e6, 902e6, 10e3, t_s=100.5)]
    first, second = (line.split(", ") for line in export("rtl_power", tmp_path, grid(900e6, 902e6, 1e6), spectra))
    assert (first[1][-5:], second[1][-5:]) == ("00:01", "01:40")
    assert first[2:5] == ["900000000", "902010000", "10000.00"]
    assert first[6:106] == ["-60.0"] * 25 + ["-30.0"] + ["-60.0"] * 74
    assert set(first[106:]) == set(second[6:106]) == {"nan"}


@pytest.mark.parametrize("name", ["hf_1-30MHz_38h.csv.gz", "hf_3-20MHz_12h.csv.gz"])
def test_a_real_log_written_again_gives_the_same_occupancy(tmp_path, real_data, name):
    bands, before = replay(real_data / "sweeps" / name)
    export("rtl_power", tmp_path, bands, source=str(real_data / "sweeps" / name), slots=None)
    after = replay(tmp_path / "out.csv", bands)[1]
    assert [band.occupancy for band in after.bands] == pytest.approx([b.occupancy for b in before.bands], abs=0.15)


def test_workbench_scan_keeps_a_narrow_carrier_between_its_points(tmp_path):
    (tmp_path / "scene.yaml").write_text(SCENE)
    source = f"sim:{tmp_path}/scene.yaml"
    lines = export("wwb", tmp_path, [Band("a", 470e6, 471e6)], source=source, slots=80, level_offset_db=-50)
    assert all(re.fullmatch(r"\d{3}\.\d{3},-\d+\.\d", line) for line in lines)
    mhz, dbm = np.loadtxt(lines, delimiter=",").T
    assert mhz == pytest.approx(np.linspace(470, 471, 41))
    assert mhz[dbm.argmax()] in (470.6, 470.625)
    assert dbm.max() - np.median(dbm) == pytest.approx(30 + 10 * math.log10(5 / 25), abs=3)


@pytest.mark.parametrize("bin_hz", [500.0, 4687.5, 9375.0, 25e3])
def test_workbench_levels_do_not_depend_on_the_bins(tmp_path, bin_hz):
    spectrum = flat(469e6, 472e6, bin_hz)
    spectrum.power[0, np.abs(spectrum.bins_hz - 470.2e6) < 24e3] = np.nan  # a DC notch
    spectrum.power[0, spectrum.bins_hz.searchsorted(470.8125e6)] = 1e-2
    lines = export("wwb", tmp_path, [Band("a", 470e6, 471e6)], [spectrum], level_offset_db=-40)
    dbm = np.loadtxt(lines, delimiter=",")[:, 1]
    assert np.median(dbm) == pytest.approx(-100 + 10 * math.log10(25e3) - 40, abs=0.6)
    assert dbm.max() == pytest.approx(-20 - 40, abs=0.1)


def test_workbench_never_shows_an_unseen_stretch_as_free(tmp_path, caplog):
    lines = export("wwb", tmp_path, [Band("a", 470e6, 472e6)], [flat(469e6, 471e6, 5e3)], level_offset_db=-40)
    mhz, dbm = np.loadtxt(lines, delimiter=",").T
    assert ((dbm == BLOCKED_DBM) == (mhz > 471)).all()
    assert "40 of the 81 points" in caplog.text


def test_workbench_needs_the_level_offset(tmp_path):
    with pytest.raises(InputError, match="--level-offset"):
        export("wwb", tmp_path, None)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["html", "rtl_power", "wwb"])
def test_an_existing_file_is_kept_and_a_run_with_no_looks_ends_cleanly(tmp_path, kind):
    (tmp_path / "out.csv").write_text("mine")
    with Sensor([open_radio("sim")]) as sensor, pytest.raises(InputError, match="--overwrite"):
        make_output(f"{kind}:{tmp_path}/out.csv", sensor.run, OutputOptions(level_offset_db=0))
    assert (tmp_path / "out.csv").read_text() == "mine"
    assert "mine" not in export(kind, tmp_path, None, [], level_offset_db=0)
