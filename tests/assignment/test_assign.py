"""The whole chain, from a scene or a saved scan to the set."""

import csv
import json
import re
import signal
import subprocess
import sys
from collections import Counter
from itertools import takewhile
from urllib.request import urlopen

import numpy as np
import pytest

from sdr_sense import assign
from sdr_sense.assignment.request import make_needs
from sdr_sense.sensing.assigner import Assigner
from tests.assignment.checker import Member, clashes
from tests.scenes import scene
from tests.waiting import wait_for

STATION = {"center": "479M", "width": "5.4M", "snr_db": 8}
MICROPHONES = [{"center": hz, "width": "150k", "snr_db": 24} for hz in (471.2e6, 473.975e6)]


@pytest.fixture
def scan(tmp_path):
    """470-494 MHz, with a station on 476-482 and a microphone on 486.5."""
    mhz = 470 + 0.025 * np.arange(960)
    levels_db = np.random.default_rng(1).normal(-102, 0.2, len(mhz))
    levels_db += 20 * (np.abs(mhz - 479) < 2.7) + 30 * (np.abs(mhz - 486.5) < 0.06)
    (tmp_path / "scan.csv").write_text(
        "".join(f"{f:.3f},{level:.1f}\n" for f, level in zip(mhz, levels_db, strict=True))
    )
    return "scan.csv"


def test_it_stops_when_sure_and_spends_its_looks_on_the_set():
    radio = scene([], STATION, *MICROPHONES, receiver={"sample_rate": "1M", "retune": "100ms"})
    with Assigner([radio], make_needs(3, ranges=["470M:478M"]), seed=1, dwell_s=0.016) as assigner:
        list(assigner.steps())
        status = assigner.status()
    result = status.assignment
    picked_hz = [one.center_hz for one in (*result.assigned, *result.spares)]
    assert result.sure and result.complete and 60 <= status.t_s < 90
    assert result.transmitters_hz == (471.2e6, 473.975e6)
    assert clashes([*map(Member, picked_hz), *(Member(hz, fixed=True) for hz in result.transmitters_hz)]) == []
    assert all(abs(hz - 479e6) >= 3.1e6 for hz in picked_hz)
    looks = {band.band: band.looks for band in status.bands}
    # Checking the whole range seven times takes this slow radio most of its minute.
    assert np.mean([looks[f"{hz / 1e6:g}"] for hz in picked_hz]) > 1.2 * looks["478"]


def test_it_is_not_sure_until_the_rest_of_the_range_has_been_checked_often_enough_to_find_a_pausing_transmitter():
    radio = scene([], receiver={"sample_rate": "250k", "retune": "150ms"})
    with Assigner([radio], make_needs(1, ranges=["470M:472M"], spares=0), seed=1, dwell_s=0.016) as assigner:
        visits = Counter(band for step in assigner.steps() for looks in step.looks for band in looks.bands.tolist())
        in_range = [number for number, band in enumerate(assigner.bands) if 470e6 < band.center_hz < 472e6]
        assert assigner.assignment.sure and sorted(visits[number] for number in in_range)[len(in_range) // 4] >= 7


def test_the_first_pass_spends_one_look_on_a_visit_so_that_a_set_is_picked_soon():
    with Assigner([scene([])], make_needs(2, ranges=["470M:490M"]), seed=1) as assigner:
        first_pass = takewhile(lambda _: not assigner.assignment.assigned, assigner.steps())
        assert {len(looks.t_s) for step in first_pass for looks in step.looks} == {1}


def test_a_frequency_is_given_up_when_someone_starts_to_use_it():
    def picked(*emitters):
        radio = scene([], *emitters)
        return assign([radio], 2, ranges="470M:473M", spares=0, duration_s=2, seed=1).assigned

    taken_hz = picked()[0].center_hz
    later = picked({"center": taken_hz, "width": "100k", "snr_db": {"jump": {0: -60, 1.5: 10}}})
    assert len(later) == 2 and all(abs(one.center_hz - taken_hz) >= 350e3 for one in later)


def test_what_was_not_seen_is_never_handed_out():
    result = assign([scene([])], 4, ranges="470M:570M", duration_s=0.01, seed=1)
    assert not result.assigned and "not checked" in result.remedies[0]


def test_wifi_channels_may_be_shared_but_not_with_a_jammer():
    def names(**timing):
        emitter = {"center": "2437M", "width": "8M", "snr_db": 10, **timing}
        radio = scene([], emitter, receiver={"sample_rate": "20M", "retune": "2ms"})
        return [
            one.name for one in assign([radio], 3, plan="wifi-2g-us", duration_s=0.3, dwell_s=2e-4, seed=1).assigned
        ]

    assert names(burst="5ms", duty=0.1) == ["1", "6", "11"]
    assert len(names()) == 2


def test_a_saved_scan_and_a_gear_file_give_json_csv_and_a_sheet(cli, tmp_path, scan):
    (tmp_path / "gear.csv").write_text("name,count,range,locked\n=<b>Vox,3,470M:476M,471.35M\nEars,2,484M:500M,\n")
    (tmp_path / "show.yaml").write_text(
        "gear: gear.csv\noutput: [json, csv:set.csv, html:sheet.html]\nexclude: 484M:486M"
    )
    done = cli("assign", scan, "-c", "show.yaml")
    summary = json.loads(done.stdout.splitlines()[-1])
    assert summary["event"] == "summary" and summary["transmitters_hz"] == [486.5e6] and len(summary["spares"]) == 4
    assert [one["group"] for one in summary["assigned"]] == ["=<b>Vox"] * 3 + ["Ears"] * 2
    assert all({"name", "center_hz", "occupancy", "noise_db"} < set(one) for one in summary["assigned"])
    assert all(486.85e6 <= one["center_hz"] < 494e6 for one in summary["assigned"][3:])  # the scan ends there
    rows = list(csv.DictReader((tmp_path / "set.csv").read_text().splitlines()))
    assert [float(row["center_hz"]) for row in rows if not row["spare"]] == [
        o["center_hz"] for o in summary["assigned"]
    ]
    assert rows[0]["name"] == "'=<b>Vox 1" and rows[0]["locked"] == "yes"
    sheet = (tmp_path / "sheet.html").read_text()
    assert "471.350" in sheet and "<b>" not in sheet and "not a licence" in sheet and "not a licence" in done.stderr


def test_a_set_that_does_not_fit_says_what_would_make_room(cli, scan):
    done = cli("assign", scan, "-n", 12, "-f", "470M:476M", status=3)
    assert re.search(r"Only (9|10) of the 12 frequencies fit", done.stdout)
    assert "With digital gear, all 12 would fit." in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-f 470M:480M", "-n N or with --gear FILE"),
        ("-n 2 -f 470M:480M -F best", "choose from: json, csv"),
    ],
)
def test_a_slip_gets_one_message(cli, arguments, message):
    assert message in cli("assign", "sim", *arguments.split(), status=2).stderr


def test_the_sheet_is_served_until_it_is_stopped():
    command = [
        sys.executable,
        "-m",
        "sdr_sense",
        "assign",
        "sim",
        "-n2",
        "-f470M:471M",
        "--spares=0",
        "-Fhttp://127.0.0.1:0",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
            wait_for(lambda: json.load(urlopen(f"{url}status.json"))["assigned"])
            wait_for(lambda: b"2 compatible frequencies" in urlopen(url).read())
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(20) == 0 and "2 compatible frequencies" in process.stdout.read()
