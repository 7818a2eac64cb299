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
    [("run", outputs.RUN), ("scan", outputs.SCAN), ("assign", outputs.ASSIGN), ("report", outputs.SITES)],
)
def test_help_names_each_output_of_the_verb(verb, menu):
    (text,) = (parameter.help for parameter in VERBS[verb].params if parameter.name == "output")
    assert set(menu.classes) - {"mqtts"} <= set(re.findall(r"\w+", text))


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
