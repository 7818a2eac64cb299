import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.commands import run_forked

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_collection_finish(session):
    """All that has been imported lives to the end, so the collector need not search it again and again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """Keep the user's stored calibrations out of the tests, and the tests' out of the user's."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data-home"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of other people's recordings, with its MANIFEST.yaml."""
    if "SDR_SENSE_RECORDINGS" not in os.environ:
        pytest.skip("needs real recordings: set SDR_SENSE_RECORDINGS to their folder")
    return Path(os.environ["SDR_SENSE_RECORDINGS"])


@pytest.fixture
def cli(tmp_path):
    """Run the real command in a scratch folder, and check its exit status. `options` are for `subprocess.run`."""

    def run(*arguments, status=0, **options):
        words = [str(argument) for argument in arguments]
        if options:
            command = [sys.executable, "-m", "sdr_sense", *words]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        else:
            done = run_forked(words, tmp_path)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Where everything is meant to be installed, a skipped test is a failure."""
    report = yield
    if report.skipped and os.environ.get("SDR_SENSE_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped, but SDR_SENSE_NO_SKIPS is set: {report.longrepr}"
    return report
