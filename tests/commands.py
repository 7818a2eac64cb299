"""Runs the real command in a process of its own, forked from one that has the libraries loaded already.

Importing them takes longer than most of the commands that the tests run. The manual's examples start afresh.
"""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["sdr_sense.cli.session", "sdr_sense.radios.simulator", "sdr_sense.outputs.web.report"])


def _command(arguments, folder, environment, streams):
    from sdr_sense.__main__ import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate((os.devnull, *streams)):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), number)
    sys.stdin = os.fdopen(0)
    sys.argv = ["sdr-sense", *arguments]
    main()


def run_forked(arguments, folder):
    with TemporaryDirectory() as scratch:
        streams = [Path(scratch, name) for name in ("stdout", "stderr")]
        process = _FORKS.Process(target=_command, args=(arguments, folder, dict(os.environ), streams))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, process.exitcode, *(path.read_text() for path in streams))
