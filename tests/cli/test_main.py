import os
import re
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from sdr_sense import InputError, outputs
from sdr_sense import cli as command_line
from sdr_sense.__main__ import main

VERBS = typer.main.get_command(command_line.app).commands


@pytest.mark.parametrize("verb", VERBS)
def test_help_has_every_option_and_no_python(verb):
    text = CliRunner().invoke(command_line.app, [verb, "--help"]).output
    flags = [flag for parameter in VERBS[verb].params for flag in parameter.opts if flag.startswith("-")]
    assert flags and all(flag in text for flag in flags)
    assert not re.search(r"\[\[|[<{]", text)


def test_help_loads_no_slow_library():
    script = (
        "import sys; from sdr_sense.cli import app\n"
        f"for verb in {list(VERBS)}: app([verb, '--help'], standalone_mode=False)\n"
        "sys.exit(' '.join({'numpy', 'pydantic'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("verb", "menu"),
    [
        ("run", outputs.RUN),
        ("scan", outputs.SCAN),
        ("assign", outputs.ASSIGN),
        ("report", outputs.SITES),
        ("report", outputs.HISTORY),
        ("report", outputs.STORED_SIGNALS),
    ],
)
def test_help_names_each_output_of_the_verb(verb, menu):
    (text,) = (parameter.help for parameter in VERBS[verb].params if parameter.name == "output")
    assert set(menu.served_by) - {"mqtts"} <= set(re.findall(r"\w+", text))
    assert all(callable(menu.resolve(kind)) for kind in menu.served_by)


@pytest.mark.parametrize(
    "line",
    [
        "run sim -F exec:curl -p https://me:SECRET{long}@example.invalid/",
        "run -Fexec:curl https://example.invalid/?token=SECRET",
        "run sim --output=notify: tgram://SECRET/chat",
        "scan sim -F Notify tgram://SECRET/chat",
        "plans pmr446 -F csv https://me:SECRET@example.invalid/",
    ],
)
def test_a_url_that_lost_its_quotes_is_not_repeated(line):
    result = CliRunner().invoke(command_line.app, line.format(long="x" * 60).split())
    said = f"{result.output} {result.exception}"
    assert "SECRET" not in said and ("in quotes" in said or "extra argument" in said)


def test_a_source_or_an_output_may_be_a_url_after_a_command(monkeypatch):
    seen = []
    monkeypatch.setattr("sdr_sense.cli.session.run_session", lambda settings, config: seen.append(settings) or 0)
    CliRunner().invoke(command_line.app, ["run", "-F", "exec:true", "rtl_tcp://pi", "-F", "http://127.0.0.1:0"])
    assert (seen[0].source, seen[0].output) == (["rtl_tcp://pi"], ["exec:true", "http://127.0.0.1:0"])


def test_table_takes_the_place_of_the_closing_view_and_has_every_band(cli):
    done = cli("run", "sim", "-f", "ch=902M:906M:25k", "--slots", 6, "-F", "table")
    assert set(re.findall(r"^ *ch-(\d+)", done.stdout, re.MULTILINE)) == {str(number) for number in range(1, 161)}
    assert "ch-" not in done.stderr


def test_calibrate_with_no_source_opens_the_attached_radio(monkeypatch):
    def open_radio(source, **options):
        raise InputError(f"opened {source!r}")

    monkeypatch.setattr("sdr_sense.cli.receivers.open_radio", open_radio)
    assert str(CliRunner().invoke(command_line.app, ["calibrate"]).exception) == "opened ''"


@pytest.mark.parametrize(
    ("arguments", "unbuffered"), [(["plans", "pmr446"], ""), (["--help"], "1"), (["run", "sim", "--slots", "1"], "")]
)
def test_a_closed_pipe_is_no_failure(arguments, unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    env = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    done = subprocess.run([sys.executable, "-m", "sdr_sense", *arguments], stdout=writer, stderr=-1, env=env)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_ctrl_c_while_loading_gives_no_traceback(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(command_line, "main", interrupt)
    with pytest.raises(SystemExit, match="130"):
        main()
