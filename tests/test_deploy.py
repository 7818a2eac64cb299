import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from sdr_sense.cli.settings import Settings
from sdr_sense.plans import load_plan

DEPLOY = Path(__file__).parents[1] / "deploy"


def test_systemd_accepts_the_unit_and_rates_it_as_hardened(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs the package systemd")
    unit = tmp_path / "sdr-sense.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/sdr-sense/current/bin/sdr-sense", sys.executable))
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0 and unit.name not in verified.stderr, verified.stderr
    rating = ["systemd-analyze", "security", "--offline=true", "--threshold=25", unit]  # exposure 2.5 of 10
    assert subprocess.run(rating, capture_output=True).returncode == 0


def test_the_installer_brings_the_driver_that_a_blog_v4_needs_and_the_docs_own_up_to_the_memory_limit():
    extras = re.search(r"pip.* install .*checkout}\[(.+)\]", (DEPLOY / "install.sh").read_text())[1].split(",")
    project = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]
    packages = [project["optional-dependencies"][extra][0].partition(">")[0] for extra in extras]
    assert packages == ["pyrtlsdr[lib]", "apprise"]
    assert "cgroup_enable=memory" in (DEPLOY.parent / "docs/service.md").read_text()


def test_the_example_configuration_is_valid_and_private_as_it_comes():
    settings = Settings.gather({}, DEPLOY / "config.yaml")
    assert load_plan(*settings.plan).bands
    assert (settings.output, settings.retention) == (["http://127.0.0.1:8080"], None)


def test_the_examples_in_its_comments_are_valid_too(tmp_path):
    (path := tmp_path / "all.yaml").write_text(re.sub(r"# (?=[a-z]+: |- )", "", (DEPLOY / "config.yaml").read_text()))
    settings = Settings.gather({}, path)
    assert (settings.retention, settings.name, len(settings.output)) == (365 * 86400, "attic", 3)
