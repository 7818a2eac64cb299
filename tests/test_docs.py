"""The manual is run: `sh` and `python` blocks in an empty folder, and `yaml` blocks through the product's readers.

The recipes' commands, which need a radio, are run by test_recipes.py.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from sdr_sense.assignment.gear_file import read_gear
from sdr_sense.cli import app
from sdr_sense.cli.settings import Settings
from sdr_sense.lab import load_experiment
from sdr_sense.plans import load_plan
from sdr_sense.radios.scene import Scene

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
VERBS = typer.main.get_command(app).commands
# A line that calls sdr-sense with no pipe, redirection, quoting or other work for a shell, and perhaps a comment.
PLAIN_CALL = re.compile(r"^(sdr-sense [\w .,:=/%+-]+(?:#.*)?)$", re.MULTILINE)


def blocks(*languages):
    pattern = re.compile(rf"^```({'|'.join(languages)})\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [
        pytest.param(*block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(pattern.findall(page.read_text(encoding="utf-8")), 1)
    ]


@pytest.mark.parametrize(("language", "code"), blocks("sh"))
def test_a_shell_example_runs(tmp_path, monkeypatch, language, code):
    """Plain calls run in this process, which saves loading the libraries each time. A shell runs the rest."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    # A variable or a change of folder would not outlast its shell, so such a block stays whole.
    needs_one_shell = re.search(r"\$|^(cd|export) ", code, re.MULTILINE)
    for part in [code] if needs_one_shell else PLAIN_CALL.split(code):
        if PLAIN_CALL.fullmatch(part):
            result = CliRunner().invoke(app, shlex.split(part, comments=True)[1:], catch_exceptions=False)
            assert result.exit_code == 0, result.output
        elif part.strip():
            done = subprocess.run(["sh", "-ec", part], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("language", "code"), blocks("python"))
def test_a_python_example_runs(tmp_path, monkeypatch, language, code):
    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": "__main__"})


@pytest.mark.parametrize(("language", "code"), blocks("console"))
def test_a_command_that_needs_a_radio_has_real_options(language, code):
    for verb, rest in re.findall(r"sdr-sense (?:-H sdr-sense )?([a-z]+)\b([^|#\n]*)", code):
        known = {flag for parameter in VERBS[verb].params for flag in parameter.opts}
        assert set(re.findall(r"(?<= )--?[a-zA-Z][\w-]*", rest)) <= known


@pytest.mark.parametrize(("language", "code"), blocks("yaml"))
def test_a_yaml_example_is_read(tmp_path, language, code):
    (path := tmp_path / "example.yaml").write_text(code)
    readers = {"races:": load_experiment, "scenarios:": load_experiment, "groups:": read_gear}
    readers |= {"channels:": load_plan, "emitters:": Scene.load}
    assert next((read for key, read in readers.items() if key in code), Settings.load)(path)


@pytest.mark.parametrize("path", sorted((ROOT / "sim" / "scenes").glob("*.yaml")), ids=lambda path: path.stem)
def test_a_bundled_scene_has_bands(path):
    assert Scene.load(path).parsed_bands()


def test_the_reference_names_every_verb_and_every_option_of_run():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    flags = [flag for parameter in VERBS["run"].params for flag in parameter.opts if flag.startswith("-")]
    assert [name for name in [*flags, *(f"sdr-sense {verb}" for verb in VERBS)] if f"`{name}" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
