"""A history keeps what a later reader must know besides the totals."""

import json


def test_a_report_repeats_that_the_run_clipped_and_why_bands_were_unknown(cli, real_data, tmp_path):
    cli("run", str(real_data / "iq/g001_433.92M_250k.cu8"), "--history", "h.db")
    lines = cli("report", "h.db", "-F", "json", "-F", "html:r.html").stdout.splitlines()
    assert {event["cause"] for event in map(json.loads, lines) if event["event"] == "unknown"} == {"clipping"}
    overload, unknown = (tmp_path / "r.html").read_text().split('<p class="notice">')[1:]
    assert "its samples clip" in overload and "gave no verdict, because a strong signal overloads" in unknown


def test_a_report_repeats_that_there_was_no_quiet_reference(cli, tmp_path):
    rows = (f"2026-03-01, 10:{minute:02}:00, 100000000, 101000000, 10000, 99{', -40' * 100}\n" for minute in range(9))
    (tmp_path / "log.csv").write_text("".join(rows))
    run = cli("run", "log.csv", "--history", "h.db", "-F", "json").stdout
    for output in (run, cli("report", "h.db", "-F", "json").stdout):
        assert json.loads(output.splitlines()[-1])["unreferenced"]
