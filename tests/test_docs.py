"""The manual is run: `sh` and `python` blocks in an empty folder, and `yaml` blocks through the product's readers."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from sdr_sense.assignment.gear_file import read_gear
from sdr_sense.cli import app
from sdr_sense.cli.settings import Settings
from sdr_sense.lab import load_experiment
from sdr_sense.plans import load_plan
from sdr_sense.radios.scene import Scene

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
VERBS = typer.main.get_command(app).commands


def blocks(*languages):
    pattern = re.compile(rf"^```({'|'.join(languages)})\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [
        pytest.param(*block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(pattern.findall(page.read_text(encoding="utf-8")), 1)
    ]


@pytest.mark.parametrize(("language", "code"), blocks("sh", "python"))
def test_an_example_runs(tmp_path, language, code):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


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
