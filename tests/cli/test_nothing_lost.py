import os
import pty
import resource
import subprocess
import sys
import time

import pytest

RUN = "run", "sim", "--slots", 20, "--level-offset", 0


@pytest.fixture(autouse=True)
def no_bytecode(monkeypatch):
    """On a full disk Python would cache half of a module, and no later run could import it."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def full_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))


@pytest.mark.parametrize("kind", ["html", "json", "wwb"])
def test_a_full_disk_leaves_the_old_file_and_is_named(cli, tmp_path, kind):
    (tmp_path / "old").write_text("precious")
    done = cli(*RUN, "-F", f"{kind}:old", "--overwrite", status=2, preexec_fn=full_disk)
    assert "Error: old:" in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "precious"}


def test_a_full_disk_leaves_an_old_recording_and_old_annotations(cli, tmp_path):
    record = "record", "sim", "old", "--center", "903M", "-e", "50ms", "--overwrite"
    cli(*record)
    (tmp_path / "notes.json").write_text("precious")
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert "Error: old.sigmf-" in cli(*record, status=2, preexec_fn=full_disk).stderr
    done = cli("run", "old", "-F", "sigmf:notes.json", "--overwrite", status=2, preexec_fn=full_disk)
    assert "Error: notes.json:" in done.stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_replay_that_breaks_off_leaves_no_part_and_replaces_nothing(cli, tmp_path):
    (tmp_path / "old").write_text("precious")
    cli(*RUN, "-F", "json:/dev/full", "-F", "csv:new", "-F", "html:old", "--overwrite", status=2)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "precious"}


def test_a_replaced_file_keeps_its_link_and_its_mode(cli, tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "real").chmod(0o600)
    (tmp_path / "link").symlink_to("real")
    cli(*RUN, "-F", "json:link", "--overwrite")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    assert '"summary"' in (tmp_path / "real").read_text()


@pytest.mark.parametrize(("target", "message"), [("~nosuchuser/x", "folder that exists"), ("loop", "loop;")])
def test_a_path_that_leads_nowhere_is_refused(cli, tmp_path, target, message):
    (tmp_path / "loop").symlink_to("loop")
    assert message in cli(*RUN, "-F", f"json:{target}", status=2).stderr


def test_a_password_in_a_misplaced_address_is_not_echoed(cli):
    message = cli("run", "mqtt://me:se/cr@et@broker:1883", status=2).stderr
    assert "mqtt://me:***@broker" in message and "-F" in message


def test_closing_the_terminal_finishes_the_run(cli, tmp_path):
    ours, theirs = pty.openpty()
    outputs = "-F", "html:r.html", "-F", "json:r.json", "--history", "h.db"
    with subprocess.Popen(
        [sys.executable, "-m", "sdr_sense", "run", "sim", "-e", "1h", *outputs],
        cwd=tmp_path,
        preexec_fn=lambda: os.login_tty(theirs),
    ) as run:
        os.close(theirs)
        while not ((tmp_path / "r.json").exists() and (tmp_path / "r.json").stat().st_size):
            assert run.poll() is None
            time.sleep(0.05)
        os.close(ours)
    assert run.returncode == 0
    assert "</html>" in (tmp_path / "r.html").read_text()
    assert '"summary"' in (tmp_path / "r.json").read_text().splitlines()[-1]
    assert "History from" in cli("report", "h.db").stdout
