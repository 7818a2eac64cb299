import csv
import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sdr_sense import InputError, Observation
from sdr_sense.cli.session import run_session
from sdr_sense.cli.settings import Settings
from tests import logs

RUN = [sys.executable, "-m", "sdr_sense", "run"]


def test_json_and_csv_agree_and_a_seed_repeats_them(cli, tmp_path):
    options = ("run", "sim", "--slots", 40, "--seed", 7, "-f", '=1+1,"x"=905.5M:906M', "-f", "902.5M:903M")
    text = cli(*options, "-F", "json", "-F", "csv:log.csv").stdout
    assert cli(*options, "-F", "json").stdout == text
    *lines, summary = map(json.loads, text.splitlines())
    observations = [line for line in lines if line["event"] == "observation"]
    assert list(observations[0]) == ["event", *Observation._fields]
    assert (summary["event"], summary["slots"], summary["best"]) == ("summary", 40, '=1+1,"x"')
    assert sum(band["looks"] for band in summary["bands"]) == len(observations)
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text().splitlines()))
    assert {row["band"] for row in rows} == {'\'=1+1,"x"', "902.75"}
    assert [(row["time"], float(row["power_db"])) for row in rows] == [(o["time"], o["power_db"]) for o in observations]


def test_options_override_the_file_and_best_is_bare(cli, tmp_path):
    (tmp_path / "site.yaml").write_text(
        "Source: sim\nslots: 30\nband: [tv=902.5M:903M, quiet=940M:941M]\noutput: best\n"
    )
    assert cli("run", "-c", "site.yaml").stdout == "quiet\n"
    assert cli("run", "-c", "site.yaml", "--exclude", "940.5M:950M", status=3).stdout == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"band": ["433.92"]}, "433.92M"),
        ({"band": ["434M:433M"]}, "reversed"),
        ({"band": ["7G:7.1G"]}, "outside what sim can tune"),
        ({"band": ["100M:200M:1k"]}, "limit of 10,000"),
        ({"band": ["a=1M:2M", "a=3M:4M"]}, "named 'a'"),
        ({"policy": "nrbee"}, "did you mean 'nrbe'"),
        ({"plan": "pmr466"}, "did you mean 'pmr446'"),
        ({"current": "Z"}, "unknown band 'Z'"),
        ({"pfa": "2"}, "--pfa"),
        ({"slots": "0"}, "greater than 0"),
        ({"output": ["jsn"]}, "did you mean 'json'"),
        ({"output": ["json", "csv"]}, "would mix"),
        ({"output": ["json:a", "csv:./a"]}, "two outputs"),
        ({"output": ["json:kept"]}, "--overwrite"),
        ({"output": ["json:kept"], "source": ["sim:kept"], "overwrite": True}, "an input"),
    ],
)
def test_a_mistake_names_its_cause_and_leaves_nothing_behind(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    Path("kept").write_text("bands: [1M:2M]")
    with pytest.raises(InputError, match=message):
        run_session(Settings.gather({"source": ["sim"], **options}), None)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "bands: [1M:2M]")]


def test_a_misspelt_key_is_one_line_and_status_2(cli, tmp_path):
    (tmp_path / "site.yaml").write_text("polcy: nrbe")
    assert (
        cli("run", "-c", "site.yaml", status=2).stderr
        == "Error: site.yaml: unknown key 'polcy'; did you mean 'policy'?\n"
    )


@pytest.mark.parametrize("ending", ["interrupt", "head"])
def test_ctrl_c_prints_the_result_and_a_closed_pipe_ends_cleanly(ending):
    with subprocess.Popen([*RUN, "sim", "-e", "9h", "-F", "json"], stdout=-1, stderr=-1, text=True) as child:
        assert json.loads(child.stdout.readline())["event"] == "observation"
        if ending == "head":
            child.stdout.close()
        else:
            child.send_signal(signal.SIGINT)
            assert json.loads(child.stdout.readlines()[-1])["event"] == "summary"
        errors = child.stderr.read()
    assert child.returncode == 0 and "Error" not in errors and "occupancy" in errors


def test_a_terminal_gets_a_live_table_that_fits_and_then_the_ranking():
    screen, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    command = [*RUN, "sim", "-e", "1h", "-f", "[red]x=902M:928M:250k"]
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=env) as child:
        os.close(terminal)
        live = closing = b""
        # A run of a set length can end before the first frame, on a fast machine.
        while b"Best band: [red]x-" not in live:
            live += os.read(screen, 65536)
        child.send_signal(signal.SIGINT)
        with pytest.raises(OSError):  # the way that a terminal says that it has closed
            while True:
                closing += os.read(screen, 65536)
    os.close(screen)
    assert child.returncode == 0
    assert b"and 88 more" in live and "━".encode() in live + closing
    assert b"Best band: [red]x-" in closing.rpartition(b"\x1b[?25h")[2]  # after the cursor is shown again


def test_an_alarms_line_is_on_the_clock_of_the_timezone(cli, tmp_path):
    snr = np.zeros((80, 4))
    snr[60:, 1] = 30
    logs.write_log(tmp_path / "log.csv", snr, 1)
    text = cli("run", "log.csv", "-f", "902M:903M:250k", "--timezone", "Asia/Tokyo").stderr
    assert "2026-03-02 00:01:0" in text and "JST: Alarm on" in text


def test_a_missing_scene_says_what_goes_after_sim(cli):
    assert "no scene at venue; put a YAML file's path after sim:" in cli("run", "sim:venue", status=2).stderr
