"""What a sensor that is left running must withstand. Linux only.

A live radio here is the stand-in RTL-SDR, sensing 104 bands.

- Kills: ten sensors each get ten SIGKILLs, at random moments up to 12 s after they are ready. The loss is the time
  from the last slot in the history to the last one that `-F csv` had written.
- Processor: the time of the program and its children, the stand-in included, while the dashboard is polled as its
  page does. It is taken over the second minute of a run, and is the median of five runs. The stand-in's own cost is
  that of `rtl_sdr`, a C program that only discards what the stand-in makes, in transfers of the same size.
- Faults: slots a second, of two runs with history and MQTT, one healthy and one beside it whose files
  cannot grow (RLIMIT_FSIZE) and whose Mosquitto is frozen, then killed and started again. Both use `--policy sweep`,
  whose rate is fixed. The default draws its visits at random, so even healthy runs differ by up to a quarter.
"""

import json
import os
import random
import resource
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.common import SDR_SENSE, row
from benchmarks.week import BANDS, GRID, resident_mb
from hardware.standin import StandIn, missing_packages
from sdr_sense.history import read_history
from sdr_sense.radios.live.librtlsdr import LibrtlsdrDriver

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def stored_slots(folder: Path) -> int:
    with read_history(folder / "history.db") as reader:
        reader.check()
        return max((reader.total(series).slots for series in reader.series.values()), default=0)


def stand_in(folder: Path) -> StandIn:
    radio = StandIn(folder)
    radio.plug("rtlsdr0")
    radio.transmit({band.center_hz: 0 for band in BANDS[::13]})
    return radio


@contextmanager
def sensing(folder: Path, *outputs: str, options: Sequence[str] = ()) -> Iterator[subprocess.Popen]:
    """A live run with a history, from the moment that it tells its service manager that it is ready."""
    radio = stand_in(folder)
    command = [*SDR_SENSE, "run", "rtlsdr", "-f", GRID, "-g", "30", "--history", "history.db", "--overwrite"]
    command += [*options, *(f"--output={output}" for output in outputs)]
    environment = os.environ | radio.environment() | {"NOTIFY_SOCKET": str(folder / "notify")}
    quiet = subprocess.DEVNULL
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        (folder / "notify").unlink(missing_ok=True)
        manager.bind(str(folder / "notify"))
        manager.settimeout(120)
        with subprocess.Popen(command, cwd=folder, env=environment, stdout=quiet, stderr=quiet) as process:
            try:
                manager.recv(99)
                yield process
            finally:
                process.terminate()


def fetch(port: int, page: str) -> bytes:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/{page}") as response:
        return response.read()


def status(port: int) -> dict[str, Any]:
    return json.loads(fetch(port, "status.json"))


def lost_s(folder: Path, stop: signal.Signals, after_s: float) -> float:
    before = stored_slots(folder) if (folder / "history.db").exists() else 0
    with sensing(folder, "csv:seen.csv") as process:
        time.sleep(after_s)
        process.send_signal(stop)
        process.wait()
    saved = stored_slots(folder) - before
    lines = (line.split(",") for line in (folder / "seen.csv").read_text().split("\n")[1:-1])
    unsaved_s = [(float(t_s), float(length_s)) for _, t_s, length_s, slot, *_ in lines if int(slot) >= saved]
    return sum(unsaved_s[-1]) - unsaved_s[0][0] if unsaved_s else 0.0


def kills(folder: Path) -> None:
    folder.mkdir()

    def lane(number: int) -> float:
        moments = random.Random(number)
        return max(lost_s(folder / f"lane{number}", signal.SIGKILL, moments.uniform(0, 12)) for _ in range(10))

    with ThreadPoolExecutor(10) as pool:
        worst_s = max(pool.map(lane, range(10)))
    row("100 SIGKILLs", f"whole every time; at most {worst_s:.1f} s lost", "whole; 10 s", worst_s <= 10)
    worst_s = lost_s(folder / "lane0", signal.SIGTERM, 3)
    row("SIGTERM", f"{worst_s:g} s lost", "nothing", worst_s == 0)


def processor_s(pid: int) -> tuple[float, float]:
    """Of a process, and of those below it."""
    process = psutil.Process(pid)
    own_s, *below_s = (sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))
    return own_s, sum(below_s)


def stand_in_share(folder: Path) -> float:
    radio = stand_in(folder)
    command = f"rtl_sdr -f 915.1M -s 2.4M -g 30 -b {2 * LibrtlsdrDriver.block_samples} -".split()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=os.environ | radio.environment(), stdout=quiet, stderr=quiet) as process:
        time.sleep(20)
        taken_s, _ = processor_s(process.pid)
        process.terminate()
    return taken_s / 20


def sensor_shares(folder: Path) -> tuple[float, float]:
    """The shares of a core that one run takes in all, and in its driver's process."""
    port = free_port()
    with sensing(folder, f"http://127.0.0.1:{port}") as process:
        time.sleep(60)
        before_s, began_s = processor_s(process.pid), time.monotonic()
        for _ in range(60):
            fetch(port, "live")
            time.sleep(1)
        loop, driver = np.subtract(processor_s(process.pid), before_s) / (time.monotonic() - began_s)
    return loop + driver, driver


def processor(folder: Path) -> None:
    folder.mkdir()
    totals, drivers = np.transpose([sensor_shares(folder / f"sensor{run}") for run in range(5)])
    total, simulated = np.median(totals), stand_in_share(folder / "alone")
    spread = f"{totals.min():.1%} to {totals.max():.1%}"
    measured = f"{total:.1%} of a core ({spread}), {np.median(drivers):.1%} of it in the driver and its stand-in"
    row("One RTL-SDR with history and an open dashboard", measured, "10%", total <= 0.1)
    row("The stand-in alone, and so the rest", f"{simulated:.1%}, and {total - simulated:.1%}")


@contextmanager
def broker(folder: Path, port: int) -> Iterator[subprocess.Popen]:
    (settings := folder / f"{port}.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    with subprocess.Popen([str(MOSQUITTO), "-c", settings], stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def faults(folder: Path) -> None:
    folder.mkdir()
    pages, ports = [free_port(), free_port()], [free_port(), free_port()]
    outputs = [(f"http://127.0.0.1:{a}", f"mqtt://127.0.0.1:{b}") for a, b in zip(pages, ports, strict=True)]
    with (
        broker(folder, ports[0]),
        broker(folder, ports[1]) as frozen,
        sensing(folder / "healthy", *outputs[0], options=["--policy=sweep"]),
        sensing(folder / "troubled", *outputs[1], options=["--policy=sweep"]) as troubled,
    ):
        time.sleep(5)
        before, before_mb = [status(page) for page in pages], resident_mb(troubled.pid)
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(troubled.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        frozen.send_signal(signal.SIGSTOP)
        time.sleep(15)
        frozen.kill()
        time.sleep(15)
        after, grown_mb = [status(page) for page in pages], resident_mb(troubled.pid) - before_mb
        resource.prlimit(troubled.pid, resource.RLIMIT_FSIZE, limits)
        with broker(folder, ports[1]):
            time.sleep(10)
            listen = f"mosquitto_sub -h 127.0.0.1 -p {ports[1]} -t sdr-sense/+/availability -C 1 -W 10"
            online = subprocess.run(listen.split(), capture_output=True).stdout == b"online\n"
        recovered = online and stored_slots(folder / "troubled") >= after[1]["slots"]
    healthy, hindered = ((b["slots"] - a["slots"]) / (b["t_s"] - a["t_s"]) for a, b in zip(before, after, strict=True))
    row(
        "Rate of looks with a full disk and a stuck broker",
        f"{hindered / healthy:.0%}",
        "90%",
        hindered >= 0.9 * healthy,
    )
    outcome = f"{grown_mb:+.1f} MB; dropped {after[1]['dropped']}; {'both' if recovered else 'not both'} recovered"
    row("Memory, drops and recovery in those 30 s", outcome, "both recover", recovered)


def main() -> None:
    programs = {"mosquitto": MOSQUITTO, "mosquitto-clients": shutil.which("mosquitto_sub")}
    if missing := missing_packages() + [package for package, found in programs.items() if not found]:
        row("A live radio", f"skipped: install {', '.join(missing)}")
        return
    with tempfile.TemporaryDirectory() as name:
        for part in (processor, faults, kills):
            part(Path(name) / part.__name__)
