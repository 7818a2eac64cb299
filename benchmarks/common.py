"""What the benchmarks share: one row format, and timers."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
BUILD = ROOT / "build" / "benchmarks"  # plots, and the peers' environments
SDR_SENSE = [sys.executable, "-m", "sdr_sense"]
# As installed by pip, Python's modules are compiled already.
BYTECODE = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(BUILD / "bytecode")}
# A child's peak memory starts from its parent's, so a small process stands in between.
_GO_BETWEEN = """
import os, subprocess, sys, time
began_s = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - began_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


def row(measure: str, measured: str, target: str = "", met: bool | None = None) -> None:
    print(
        f"| {measure} | {measured} | {target} | {'' if met is None else 'met' if met else '**missed**'} |", flush=True
    )


def cpu_s(work: Callable[[], object], repeats: int = 3) -> float:
    """The least processor time that `work` took."""
    times_s = []
    for _ in range(repeats):
        began_s = time.process_time()
        work()
        times_s.append(time.process_time() - began_s)
    return min(times_s)


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


@cache
def _compile() -> None:
    """Fill the bytecode cache with the package and all that it imports, so that no first run pays for that."""
    script = (
        "import importlib, pkgutil, sdr_sense, contextlib, matplotlib.figure, matplotlib.backends.backend_agg\n"
        "for module in pkgutil.walk_packages(sdr_sense.__path__, 'sdr_sense.'):\n"
        "    with contextlib.suppress(ImportError):\n"
        "        module.name.endswith('__main__') or importlib.import_module(module.name)"
    )
    subprocess.run([sys.executable, "-c", script], env=os.environ | BYTECODE, cwd=ROOT, check=True)


def measure(command: Sequence[object]) -> Usage:
    """Run a command to its end. Its children's time counts too."""
    _compile()
    environment = os.environ | BYTECODE
    done = subprocess.run([sys.executable, "-c", _GO_BETWEEN, *map(str, command)], env=environment, capture_output=True)
    if done.returncode:
        raise SystemExit(f"{command} failed")
    return Usage(*map(float, done.stdout.split()))


def recordings() -> Path | None:
    """The folder of real recordings, if there is one."""
    folder = os.environ.get("SDR_SENSE_RECORDINGS")
    if not folder:
        row("Real recordings", "skipped: set SDR_SENSE_RECORDINGS to their folder")
    return Path(folder) if folder else None
