"""What is on the air beside the frequencies that may be handed out."""

import numpy as np
import pytest

from sdr_sense import InputError, assign
from sdr_sense.assignment.gear import Group
from sdr_sense.assignment.gear_file import read_gear


def scan(tmp_path, mhz, *signals):
    levels_db = np.random.default_rng(1).normal(-102, 0.5, len(mhz))
    for center, width in signals:
        levels_db += 35 * (np.abs(mhz - center) <= width / 2)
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
    [(5806, {"plan": "fpv", "ranges": "5825M:5845M"}), (5885, {"plan": "fpv-eu"})],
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
