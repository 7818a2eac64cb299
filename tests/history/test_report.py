"""`sdr-sense report`, on histories of a known truth."""

import csv
import io
import json
import time
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest

from sdr_sense import Band, open_radio
from sdr_sense.cli.plans import plans
from sdr_sense.cli.report import report
from sdr_sense.errors import InputError
from sdr_sense.sensing import Step
from sdr_sense.sensing.records import Event

MIDNIGHT = "2027-01-16T00:00Z"  # when the runs begin


@pytest.fixture
def summary(path, capsys):
    def read(**options):
        report([str(path)], output=["json"], **options)
        return json.loads(capsys.readouterr().out.splitlines()[-1])

    return read


@pytest.fixture
def berlin(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def test_the_report_repeats_the_summary_of_the_runs(cli):
    for seed in (1, 2):
        run = cli("run", "sim", "--slots", 150, "--seed", seed, "--history", "h.db", "-F", "json")
    ran = json.loads(run.stdout.splitlines()[-1])
    reported = cli("report", "h.db", "-F", "json")
    read = json.loads(reported.stdout.splitlines()[-1])
    assert (read["slots"], read["best"], read["free_now"]) == (300, ran["best"], None)
    for ours, theirs in zip(read["bands"], ran["bands"], strict=True):
        assert ours["looks"] == theirs["looks"]
        assert ours["occupancy_high"] == pytest.approx(theirs["occupancy_high"], abs=1e-4)
    assert f"Best band: {ran['best']}" in reported.stderr


@pytest.mark.parametrize("since", ["2027-01-16T01:00Z", "2027-01-16 02:00", "2027-01-16t03:00:00+02:00"])
def test_a_range_is_in_local_time_unless_it_names_a_zone(running, summary, berlin, since):
    with running(pause_s=100) as run:
        run.sense(100)
    assert summary(since=since)["slots"] == 65
    assert summary(until=since)["slots"] == 35


@pytest.mark.parametrize("since", ["2h", "-2h", "120 min ago"])
def test_a_duration_counts_back_from_now(running, summary, since):
    with running(pause_s=600) as run:
        run.radio.epoch_s = time.time() - 30 * 600 - 300
        run.sense(30)
    assert summary(since=since)["slots"] == 12


def test_a_band_that_is_no_longer_sensed_is_listed_and_never_advised(running, summary, bands):
    with running() as run:
        assert run.sense(200).advice.best == "free"
    with running([bands[0], replace(bands[1], name="free")], later_s=3600) as run:
        run.sense(50)
    whole = summary()
    assert [band["band"] for band in whole["bands"]] == ["busy", "free", "free (920-920.5 MHz)"]
    assert (whole["best"], summary(until="2027-01-16T01:00Z")["bands"][2]["rank"]) == ("free", 1)


def test_exports_hold_the_figures_and_keep_names_as_text(running, path, tmp_path):
    bands = [Band("=1+1", 920e6, 920.25e6), Band("<b>x</b>", 920.25e6, 920.5e6), Band("busy", 902e6, 902.5e6)]
    with running(bands, policy="sweep") as run:
        status = run.sense(110)
    report([str(path)], output=[f"{kind}:{tmp_path / kind}" for kind in ("csv", "html", "rtl_power")])
    rows = list(csv.DictReader((tmp_path / "csv").read_text().splitlines()))
    assert [row["band"] for row in rows] == ["'=1+1", "<b>x</b>", "busy"]
    assert [float(row["occupancy"]) for row in rows] == [band.occupancy for band in status.bands]
    page = (tmp_path / "html").read_text()
    assert "&lt;b&gt;x" in page and "<b>x" not in page
    lines = [line.split(", ") for line in (tmp_path / "rtl_power").read_text().splitlines()]
    assert [line[2:5] for line in lines] == 2 * [
        ["902000000", "902500000", "500000.00"],
        ["920125000", "920625000", "250000.00"],
    ]
    assert float(lines[0][6]) == pytest.approx(status.band("busy").power_db, abs=0.5)


def test_an_exported_sweep_log_replays_wide_bands_at_their_own_frequencies(running, path, tmp_path):
    bands = [Band("a", 902e6, 904e6), Band("b", 904e6, 906e6), Band("c", 920e6, 922e6)]
    with running(bands, policy="sweep") as run:
        status = run.sense(12)
    report([str(path)], output=[f"rtl_power:{tmp_path / 'log.csv'}"])
    with open_radio(tmp_path / "log.csv") as radio:
        capture = radio.capture(0)
    assert capture.bins_hz.tolist() == [band.center_hz for band in bands]
    assert capture.power[0, 0] == pytest.approx([10 ** (band.power_db / 10) for band in status.bands], rel=0.01)


def test_best_has_its_own_exit_status_when_no_band_can_be_advised(running, path, bands, cli):
    with running(bands[:1]) as run:
        run.sense(30)
    assert cli("report", path, "-F", "best", status=3).stdout == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"since": "01/02/2026"}, "is not a time"),
        ({"since": "24"}, "is not a time"),
        ({"since": "1h", "until": "2h"}, "is not before"),
        ({"until": MIDNIGHT}, "it runs from 2027-01-16 00:00 to 2027-01-16 00:01 UTC"),
        ({"output": ["wwb:scan.csv"]}, "holds only totals"),
        ({"output": ["jsno"]}, "did you mean 'json'"),
        ({"output": ["json", "csv"]}, "would mix"),
        ({"output": ["html"]}, "needs a file name"),
        ({"output": ["csv:{path}"], "overwrite": True}, "is an input"),
    ],
)
def test_what_cannot_be_given_is_refused(running, path, options, message):
    with running() as run:
        run.sense(3)
    with pytest.raises(InputError, match=message):
        report([str(path)], **options | {"output": [text.format(path=path) for text in options.get("output", [])]})


def test_the_text_has_local_times_and_no_empty_columns(running, path, berlin, capsys):
    with running() as run:
        run.sense(5)
    report([str(path)])
    title, heading = capsys.readouterr().out.splitlines()[:2]
    assert title.endswith(("CET", "CEST"))
    assert "occupancy" in heading and "verdict" not in heading and "last checked" not in heading


def test_a_closed_pipe_does_not_cost_the_files_after_it(running, path, tmp_path, monkeypatch):
    class Closed(io.StringIO):
        def flush(self):
            raise BrokenPipeError

    with running() as run:
        run.sense(3)
    monkeypatch.setattr("sys.stdout", Closed())
    report([str(path)], output=["rtl_power", f"csv:{tmp_path / 'bands.csv'}"])
    assert (tmp_path / "bands.csv").read_text().startswith("band,")


def test_data_on_standard_output_is_utf8_in_any_locale(running, path, tmp_path, monkeypatch):
    (tmp_path / "plan.csv").write_text("name,frequency,width\n東京,902.5M,100k\n", encoding="utf-8")
    with running([Band("東京", 902.45e6, 902.55e6)]) as run:
        run.sense(1)
    for verb in (lambda: plans(str(tmp_path / "plan.csv"), output="csv"), lambda: report([str(path)], output=["csv"])):
        monkeypatch.setattr("sys.stdout", stdout := io.TextIOWrapper(io.BytesIO(), "ascii", "replace"))
        verb()
        stdout.flush()
        assert "東京".encode() in stdout.buffer.getvalue()


def test_a_missing_or_empty_history_says_so(path):
    with pytest.raises(InputError, match="no history file"):
        report([str(path)])
    path.touch()
    with pytest.raises(InputError, match="still empty"):
        report([str(path)])


def test_a_report_shows_the_losses_that_the_history_holds(running, summary, path, tmp_path):
    def lose(run, *states):
        for number, state in enumerate(states):
            event = Event(f"radio_{state}", None, run.sensor.now_s + number, {"radio": run.radio.name}, "")
            run.history.write(Step([], [], [event]))

    with running(pause_s=30) as run:
        run.sense(5)
        lose(run, "lost", "back", "lost")
    assert [(radio["healthy"], radio["losses"]) for radio in summary()["radios"]] == [(False, 2)]
    report([str(path)], output=[f"html:{tmp_path / 'r.html'}"])
    assert ">lost<" in (tmp_path / "r.html").read_text()
    assert "S/s<" in (tmp_path / "r.html").read_text()
    with running(later_s=3600) as run:
        run.sense(5)
    assert [(radio["healthy"], radio["losses"]) for radio in summary()["radios"]] == [(True, 2)]


def test_a_long_report_keeps_the_hours_of_a_half_hour_zone(cli, tmp_path):
    """The band is busy from 19:00 to 20:00 in India, which straddles two hours of UTC."""
    noise_db = np.random.default_rng(1).normal(-60, 0.2, (5 * 96, 40))
    with (tmp_path / "log.csv").open("w") as log:
        for number, levels_db in enumerate(noise_db):
            moment = datetime(2024, 3, 1) + timedelta(minutes=15 * number + 1)
            levels_db[:10] += 20 * (moment.hour == 19)
            print(
                f"{moment:%Y-%m-%d, %H:%M:%S}", 433000000, 435000000, 50000, 9, *levels_db.round(2), sep=",", file=log
            )
    zone = "--timezone", "Asia/Kolkata"
    cli("run", "log.csv", "-f", "433M:435M:500k", *zone, "--history", "h.db")
    done = cli("report", "h.db", *zone, "-F", "html:r.html", "-F", "rtl_power:r.csv")
    assert "from 2024-03-01 00:01" in done.stdout
    assert (tmp_path / "r.csv").read_text().startswith("2024-03-01, 00:01:00")
    assert "19:00, 100.0%" in (tmp_path / "r.html").read_text()
