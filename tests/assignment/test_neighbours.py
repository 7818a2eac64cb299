"""What is on the air beside the frequencies that may be handed out."""

import numpy as np
import pytest

from sdr_sense import InputError, assign
from sdr_sense.assignment.frequencies import Frequencies
from sdr_sense.assignment.gear import Group
from sdr_sense.assignment.gear_file import read_gear


def scan(tmp_path, mhz, *signals, scatter_db=0.5, rise_db=35):
    levels_db = np.random.default_rng(1).normal(-102, scatter_db, len(mhz))
    for center, width in signals:
        levels_db += rise_db * (np.abs(mhz - center) <= width / 2)
    (tmp_path / "scan.csv").write_text("".join(f"{f:.3f},{db:.1f}\n" for f, db in zip(mhz, levels_db, strict=True)))
    return [str(tmp_path / "scan.csv")]


@pytest.mark.parametrize("pilot", [5732, 5769, 5800, 5806, 5843])
def test_one_pilot_counts_once(tmp_path, pilot):
    result = assign(scan(tmp_path, np.arange(5600, 6000), (pilot, 16)), 2, plan="fpv-us")
    assert result.transmitters_hz == pytest.approx([pilot * 1e6], abs=5e6)


def test_two_pilots_count_twice(tmp_path):
    result = assign(scan(tmp_path, np.arange(5600, 6000), (5769, 16), (5806, 16)), 2, plan="fpv-us")
    assert result.transmitters_hz == pytest.approx([5769e6, 5806e6], abs=10e6)


@pytest.mark.parametrize(
    ("pilot", "options"),
    [(5806, {"plan": "fpv", "ranges": "5810M:5860M"}), (5885, {"plan": "fpv-eu"})],
)
def test_a_pilot_outside_the_offered_channels_is_kept_away_from(tmp_path, pilot, options):
    result = assign(scan(tmp_path, np.arange(5600, 6000), (pilot, 16)), 4, **options)
    assert result.assigned and all(abs(one.center_hz - pilot * 1e6) >= 37e6 for one in result.assigned)


def test_a_lock_is_checked_against_the_air(tmp_path):
    source = scan(tmp_path, np.arange(465, 500, 0.025), (479, 5.4), (486.5, 0.12))
    notes = assign(source, gear=[Group(locked=["486.75M", "481.9M", "495M"])]).notes
    assert [note.split()[0] for note in notes] == ["486.75", "481.9"]


@pytest.mark.parametrize("heading", ["Frequency", "Band"])
def test_a_range_is_neither_locked_nor_lost(tmp_path, heading):
    (tmp_path / "g.csv").write_text(f"Name,Qty,{heading}\nVocals,4,470-475\n")
    with pytest.raises(InputError, match="'range'"):
        read_gear(tmp_path / "g.csv")


def test_a_frequency_range_is_a_range(tmp_path):
    (tmp_path / "g.csv").write_text("Name,Qty,Frequency range (MHz)\nVocals,4,490-495\n")
    assert read_gear(tmp_path / "g.csv")[0].range == [(490e6, 495e6)]


@pytest.mark.parametrize("scatter_db", [0.5, 2, 3])
def test_a_station_too_weak_for_one_cell_is_kept_away_from(tmp_path, scatter_db):
    source = scan(tmp_path, np.arange(470, 500, 0.025), (479, 5.4), scatter_db=scatter_db, rise_db=4.8)
    result = assign(source, 8, ranges="474M:484M", profile="digital")
    assert len(result.assigned) >= 6
    assert all(abs(one.center_hz - 479e6) >= 3.0e6 for one in (*result.assigned, *result.spares))


@pytest.mark.parametrize(
    ("step_mhz", "scatter_db", "signals"),
    [(0.025, 1, []), (0.025, 3, []), (0.5, 2, []), (0.025, 0.5, [(486.5, 0.2), (486.85, 0.2), (487.2, 0.2)])],
)
def test_pooling_takes_nothing_where_there_is_no_station(tmp_path, monkeypatch, step_mhz, scatter_db, signals):
    pooled, lost = Frequencies.pooled, []

    def counting(needs, air):
        after = pooled(needs, air)
        lost.append(np.sum(air.clear & ~after.clear))
        return after

    monkeypatch.setattr(Frequencies, "pooled", counting)
    assign(scan(tmp_path, np.arange(470, 608, step_mhz), *signals, scatter_db=scatter_db), 1, spares=0)
    assert lost == [0]


def test_a_whole_channel_lies_inside_the_range(tmp_path):
    result = assign(scan(tmp_path, np.arange(860, 870, 0.025)), 3, ranges="863M:865M")
    assert result.complete and all(863.1e6 <= one.center_hz <= 864.9e6 for one in (*result.assigned, *result.spares))
    result = assign(scan(tmp_path, np.arange(2390, 2500, 0.5)), 3, plan="wifi-2g-us", ranges="2410M:2465M")
    assert result.assigned and all(2420e6 <= one.center_hz <= 2455e6 for one in result.assigned)


def test_transmitters_that_a_file_shows_outside_the_range_make_products(tmp_path):
    source = scan(tmp_path, np.arange(465, 500, 0.025), (486.5, 0.12), (488, 0.12))
    result = assign(source, 1, ranges="489.35M:489.65M", spares=0)
    assert result.transmitters_hz == (486.5e6, 488e6) and not result.assigned
    with pytest.raises(InputError, match="all outside"):
        assign(source, 1, ranges="510M:512M")


def test_locks_that_clash_are_not_called_compatible(cli, tmp_path):
    (tmp_path / "g.yaml").write_text("- {locked: [471, 471.1]}")
    done = cli("assign", *scan(tmp_path, np.arange(465, 480, 0.025)), "--gear", "g.yaml")
    assert "Not a compatible set: 1 locked frequency clashes" in done.stdout
