"""`sdr-sense scan`: its outputs, its history and its settings."""

import csv
import io
import json

import pytest
import sigmf
from rich.console import Console

from sdr_sense import InputError, Scanner, Sensor, open_radio
from sdr_sense.cli.report import report
from sdr_sense.cli.scanning import ScanSettings, scan_session
from sdr_sense.history import History, read_history
from sdr_sense.outputs.signals import SignalTerminal
from sdr_sense.plans import load_plan
from tests.scenes import scene

STEADY = {"center": 433.85e6, "width": 20e3, "snr_db": 15}
BURSTS = {"center": 433.98e6, "width": 10e3, "snr_db": 20, "period": 0.5, "duty": 0.2, "phase": 0.3}


def record(path, *emitters):
    radio = scene([], *emitters, receiver={"sample_rate": 250e3, "retune": 0, "spurs": {}})
    radio.start([], 10e3, None)
    radio.read(433.92e6, 500_000)[0].tofile(path)
    return str(path)


def session(**options):
    scan_session(ScanSettings.gather(options), None)


def test_one_scan_gives_json_a_plan_annotations_and_a_page(cli, tmp_path):
    source = record(tmp_path / "air_433.92M_250k.cu8", STEADY, BURSTS)
    (tmp_path / "site.yaml").write_text("output: [csv:list.csv, sigmf:marks, html:page.html, json]\ncurrent: 3\n")
    done = cli("scan", source, "-c", "site.yaml")
    *events, summary = map(json.loads, done.stdout.splitlines())
    assert "2 signals in" in done.stderr and "not used here: current" in done.stderr
    assert [event["event"] for event in events] == ["transmission"] * 5
    assert {"signal", "center_hz", "width_hz", "t_s", "duration_s", "snr_db"} <= events[0].keys()
    centers_hz = [signal["center_hz"] for signal in summary["signals"]]
    assert centers_hz == pytest.approx([433.85e6, 433.98e6], abs=1e3)
    assert [band.center_hz for band in load_plan(tmp_path / "list.csv").bands] == centers_hz
    (marks := sigmf.fromfile(str(tmp_path / "marks.sigmf-meta"))).validate()
    starts_s = [mark["core:sample_start"] / 250e3 for mark in marks.get_annotations()]
    assert starts_s == pytest.approx([0, 0.2, 0.7, 1.2, 1.7], abs=0.003)
    assert (tmp_path / "page.html").stat().st_size > 1000


def test_a_history_marks_what_is_new_to_the_site(tmp_path):
    def new_marks(name, *emitters):
        source, listing = record(tmp_path / f"{name}_433.92M_250k.cu8", *emitters), tmp_path / f"{name}.csv"
        session(source=[source], history=str(tmp_path / "site.db"), output=[f"csv:{listing}"])
        return [row["new"] for row in csv.DictReader(listing.read_text().splitlines())]

    assert new_marks("first", STEADY) == ["yes"]
    assert new_marks("second", STEADY | {"center": 433.851e6}, BURSTS) == ["", "yes"]
    assert new_marks("third", BURSTS) == [""]
    with read_history(tmp_path / "site.db") as reader:
        assert reader.db.execute("SELECT count(*) FROM signals").fetchone() == (2,)
    with pytest.raises(InputError, match="must not mix"):
        session(source=["sim"], history=str(tmp_path / "site.db"))


def test_report_says_so_if_the_scans_heard_nothing(tmp_path):
    session(source=[record(tmp_path / "air_433.92M_250k.cu8")], history=str(tmp_path / "site.db"))
    with pytest.raises(InputError, match="have heard no signal"):
        report([str(tmp_path / "site.db")])


def test_report_lists_a_historys_signals_and_run_keeps_other_air_out_of_it(tmp_path, capsys):
    path, source = tmp_path / "site.db", record(tmp_path / "air_433.92M_250k.cu8", STEADY, BURSTS)
    session(source=[source], history=str(path))
    capsys.readouterr()
    report([str(path)], output=[f"csv:{tmp_path / 'list.csv'}"])
    assert "Scans have heard 2 signals" in capsys.readouterr().out
    centers_hz = [band.center_hz for band in load_plan(tmp_path / "list.csv").bands]
    assert centers_hz == pytest.approx([433.85e6, 433.98e6], abs=1e3)
    for options, words in (({"output": ["best"]}, "only a scan's signals"), ({"until": "2001-01-01"}, "it runs from")):
        with pytest.raises(InputError, match=words):
            report([str(path)], **options)
    with Sensor(["sim"]) as sensor, pytest.raises(InputError, match="must not mix"):
        History(path, sensor)


def test_a_plan_names_its_signals_and_its_names_stay_text(tmp_path):
    (tmp_path / "mine.csv").write_text("name,frequency,width\n=gate,433.85M,25k\n")
    source = record(tmp_path / "air_433.92M_250k.cu8", STEADY, BURSTS)
    session(source=[source], plan=[str(tmp_path / "mine.csv")], output=[f"csv:{tmp_path / 'list.csv'}"])
    assert [row["channel"] for row in csv.DictReader((tmp_path / "list.csv").read_text().splitlines())] == ["'=gate"]


def test_the_live_list_puts_the_newest_activity_first(tmp_path):
    with Scanner([open_radio(record(tmp_path / "air_433.92M_250k.cu8", STEADY, BURSTS))]) as scanner:
        list(scanner.steps())
        terminal = SignalTerminal(Console(file=(screen := io.StringIO()), force_terminal=True, width=60), animate=True)
        terminal.show(scanner.status())
        terminal.open()
        terminal.close(scanner.status())
    live, closing = screen.getvalue().rsplit("Ctrl-C", 1)
    assert live.index("20%") < live.index("100%") and closing.index("100%") < closing.index("20%")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"clip_cap": "5MB"}, "add --clips"),
        ({"clips": "clips", "clip_cap": "5"}, "has no unit"),
        ({"clips": __file__}, "cannot write clips"),
        ({"output": ["best"]}, "not for a scan"),
    ],
)
def test_a_slip_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        session(source=["sim"], **options)
