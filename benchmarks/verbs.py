"""The processor time of every verb, on a small and a large input: by command, from Python, and on the served page.

- Inputs are made here, with a fixed seed. IQ is 1 s or 20 s of a scene at 2.4 MS/s, and `record` is timed as it makes
  it. A sweep log has 20 channels and 200 sweeps, or 2,000 channels and 300 sweeps, one a minute. A third of the
  channels have a bursty user. Histories come from `run` on the logs. `devices` lists stand-in dongles.
- A command's figure includes start-up and its child processes. A Python figure leaves out the imports.
- A page's figure is for the first request, which no cache can answer, after the whole log has been sensed. It includes
  this client's share.

Each is measured once, so expect it to vary by a tenth or so.
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch
from urllib.parse import urlsplit

import numpy as np
import yaml

from benchmarks.common import BUILD, SDR_SENSE, cpu_s, measure, row
from hardware.standin import StandIn, missing_packages
from sdr_sense import Scanner, Sensor, assign, open_radio, scan
from sdr_sense.assignment.request import make_needs
from sdr_sense.bands import parse_bands
from sdr_sense.outputs import OutputOptions
from sdr_sense.outputs.web.dashboard import Dashboard
from sdr_sense.sensing.assigner import Assigner
from sdr_sense.units import format_bytes
from tests import logs

IQ_BANDS = "433M:434.8M:100k"
REQUESTS = ("/", "/live", "/live/levels", "/live/run", "/status.json", "/metrics")


class Size(NamedTuple):
    """Its files are named after it."""

    name: str
    iq_s: int
    channels: int  # of the sweep log
    sweeps: int
    frequencies: int  # that `assign` picks
    plan_channels: int
    sites: int
    dongles: int
    runs: int  # of `compare`

    @property
    def log_range(self) -> str:
        return f"{logs.LOW_HZ:.0f}:{logs.LOW_HZ + self.channels * logs.WIDTH_HZ:.0f}"

    @property
    def log_bands(self) -> str:
        return f"{self.log_range}:{logs.WIDTH_HZ:.0f}"


SMALL = Size("small", iq_s=1, channels=20, sweeps=200, frequencies=2, plan_channels=20, sites=2, dongles=1, runs=2)
LARGE = Size(
    "large", iq_s=20, channels=2000, sweeps=300, frequencies=40, plan_channels=10_000, sites=4, dongles=4, runs=100
)


def write_inputs(size: Size) -> None:
    rng = np.random.default_rng(size.channels)
    emitters = [
        {"center": f"{433.15 + 0.3 * k:.2f}M", "width": "60k", "snr_db": 15, "burst": "80ms", "duty": 0.1 + 0.1 * k}
        for k in range(6)
    ]
    Path("scene.yaml").write_text(yaml.safe_dump({"seed": 1, "emitters": emitters}))
    used = np.arange(size.channels) % 3 == 1
    on = logs.bursts(size.sweeps, 60, 300, rng.uniform(0.05, 0.6, size.channels), rng)
    logs.write_log(Path(f"{size.name}.csv"), on * used * 30.0, period_s=60)
    channels = (f"ch{k},{400 + k * 0.025:.3f},12.5k\n" for k in range(size.plan_channels))
    Path(f"{size.name}-plan.csv").write_text("name,frequency,width\n" + "".join(channels))


def commands(size: Size) -> Iterator[tuple[str, str]]:
    """What each measures, and its arguments. Later ones read what earlier ones wrote."""
    name, bands = size.name, f"-f {size.log_bands}"
    iq, log, history = f"{name}.sigmf-meta", f"{name}.csv", f"{name}.db"
    yield "`record`, a scene", f"record sim:scene.yaml {name} --center 433.9M -e {size.iq_s}"
    yield "`run`, IQ", f"run {iq} -f {IQ_BANDS}"
    yield "`run -F table`, a log", f"run {log} {bands} -F table"
    yield "`run --history -F html`, a log", f"run {log} {bands} --history {history} -F html:{name}-run.html"
    yield "`scan`, IQ", f"scan {iq}"
    yield "`scan`, a log", f"scan {log}"
    yield "`assign`, a log", f"assign {log} -n {size.frequencies} -f {size.log_range}"
    yield "`report`", f"report {history}"
    yield "`report -F html`", f"report {history} -F html:{name}-report.html"
    sites = [f"{name}-{number}.db" for number in range(size.sites)]
    for site in sites:
        Path(site).write_bytes(Path(history).read_bytes())
    yield f"`report`, {SMALL.sites} or {LARGE.sites} sites", f"report {' '.join(sites)}"
    yield (
        "`calibrate`, 2 MHz or the whole range",
        "calibrate sim:quiet.yaml" + (" -f 433M:435M" if size is SMALL else ""),
    )
    yield f"`plans`, {SMALL.plan_channels} or {LARGE.plan_channels:,} channels", f"plans {name}-plan.csv"
    yield (
        f"`compare paper`, {SMALL.runs} or {LARGE.runs} runs",
        f"compare paper --runs {size.runs} --slots 500 --workers 1",
    )
    yield "`compare`, IQ", f"compare {iq} -f {IQ_BANDS} --workers 1"


def by_command(size: Size) -> Iterator[tuple[str, str]]:
    for label, arguments in commands(size):
        usage = measure([*SDR_SENSE, *arguments.split()])
        yield label, f"{usage.cpu_s:.2f} s, {usage.peak_mb:.0f} MB"


def devices(size: Size) -> Iterator[tuple[str, str]]:
    label = f"`devices`, {SMALL.dongles} or {LARGE.dongles} stand-in dongles"
    if missing_packages():
        yield label, "skipped: it needs the stand-in drivers"
        return
    (folder := Path(f"{size.name}-dongles").absolute()).mkdir()
    standin = StandIn(folder)
    for port in range(size.dongles):
        standin.plug(f"rtlsdr{port}")
    with patch.dict(os.environ, standin.environment()):
        usage = measure([*SDR_SENSE, "devices"])
    yield label, f"{usage.cpu_s:.2f} s, {usage.peak_mb:.0f} MB"


def from_python(size: Size) -> Iterator[tuple[str, str]]:
    iq, log = f"{size.name}.sigmf-meta", f"{size.name}.csv"

    def run(source: str, bands: str, by_step: bool) -> None:
        with Sensor([source], parse_bands(bands)) as sensor:
            for _ in sensor.steps() if by_step else sensor:
                pass
            sensor.status()

    calls: dict[str, Callable[[], object]] = {
        "`Sensor.steps()`, IQ": partial(run, iq, IQ_BANDS, by_step=True),
        "`Sensor.steps()`, a log": partial(run, log, size.log_bands, by_step=True),
        "Each observation of a `Sensor`, a log": partial(run, log, size.log_bands, by_step=False),
        "`scan()`, IQ": partial(scan, [iq]),
        "`scan()`, a log": partial(scan, [log]),
        "`assign()`, a log": partial(assign, [log], size.frequencies, ranges=[size.log_range]),
    }
    for label, call in calls.items():
        # Of two small runs, the first pays for the imports.
        yield f"Python: {label}", f"{cpu_s(call, repeats=2 if size is SMALL else 1):.2f} s"


def served(size: Size) -> Iterator[tuple[str, str]]:
    log = f"{size.name}.csv"
    sensors: dict[str, Callable[[], Sensor]] = {
        "run": lambda: Sensor([log], parse_bands(size.log_bands)),
        "scan": lambda: Scanner([log]),
        "assign": lambda: Assigner([open_radio(log)], make_needs(size.frequencies, ranges=[size.log_range])),
    }
    for verb, make in sensors.items():
        with make() as sensor:
            dashboard = Dashboard("http://127.0.0.1:0", sensor.run, OutputOptions())
            dashboard.open()
            for step in sensor.steps():
                dashboard.write(step)
            dashboard.show(status := sensor.status())
            try:
                for path in REQUESTS:
                    yield f"The page of `{verb}`: `{path}`", request(dashboard.url, path)
            finally:
                dashboard.close(status)


def request(url: str, path: str) -> str:
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        began_s = time.process_time()
        connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
        response = connection.getresponse()
        body = response.read()
        spent_s = time.process_time() - began_s
    if response.status >= 300:
        raise SystemExit(f"{path} gave status {response.status}")
    return f"{spent_s * 1e3:.0f} ms, {format_bytes(len(body))}"


def main() -> None:
    BUILD.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=BUILD) as folder, chdir(folder), patch.dict(os.environ, XDG_DATA_HOME=folder):
        Path("quiet.yaml").write_text("emitters: []")
        write_inputs(SMALL)
        write_inputs(LARGE)
        for way in (by_command, devices, from_python, served):
            for (label, small), (_, large) in zip(list(way(SMALL)), way(LARGE), strict=True):
                row(label, f"small: {small}; large: {large}")
