"""What the benchmarks share: one row format, and timers."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[1]
BUILD = ROOT / "build" / "benchmarks"  # plots, and the peers' environments
SDR_SENSE = [sys.executable, "-m", "sdr_sense"]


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


def measure(command: Sequence[object], **options: Any) -> Usage:
    """Run a command to its end. Its children's time counts too."""
    began_s = time.perf_counter()
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(part) for part in command], **(quiet | options)) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return Usage(time.perf_counter() - began_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def recordings() -> Path | None:
    """The folder of real recordings, if there is one."""
    folder = os.environ.get("SDR_SENSE_RECORDINGS")
    if not folder:
        row("Real recordings", "skipped: set SDR_SENSE_RECORDINGS to their folder")
    return Path(folder) if folder else None
