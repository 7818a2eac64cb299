"""What the report, the exports and the dashboard cost.

- Loop cost: a seeded run of 104 bands is kept in memory and fed to each output, with a snapshot for every quarter
  second of the scene. The figure is processor time, divided by the steps.
- A week's report: 168 hourly totals of 104 bands, made into a page.
- The survey's report: the real command on a 38-hour log.
- Viewers: the real command runs the simulator flat out, which is harder than a radio: every moment given to viewers is
  taken from sensing. Stretches with no viewers and with 50 alternate. Forty fetch the page each second, as its script
  does; five ask and never read; five never finish asking. Rates are slots for each second of the program's own
  processor time, so that the viewers, which share the machine, do not count against it.
"""

import http.client
import json
import re
import socket
import subprocess
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import BUILD, SDR_SENSE, cpu_s, measure, recordings, row
from sdr_sense import Sensor, open_radio
from sdr_sense.bands import parse_bands
from sdr_sense.outputs import OutputOptions, make_output
from sdr_sense.outputs.report import render_report
from sdr_sense.outputs.timeline import Timeline
from sdr_sense.sensing import Status, Step, Totals

BANDS = "902M:928M:250k"
STRETCH_S = 5


def loop_cost(kind: str, sensor: Sensor, steps: list[Step], status: Status) -> None:
    target = "http://127.0.0.1:0" if kind == "http" else f"{kind}:{BUILD / 'web.out'}"
    output = make_output(target, sensor.run, OutputOptions(overwrite=True, level_offset_db=0))
    output.open()
    began_s, show_s = time.thread_time(), 0.0
    for step in steps:
        output.write(step)
        if step.looks and step.looks[0].t_s[0] >= show_s:
            show_s += 0.25
            output.show(replace(status, t_s=show_s))
    spent_s = time.thread_time() - began_s
    output.close(status)
    row(
        f"Loop cost of -F {kind}, 104 bands",
        f"{spent_s / len(steps) * 1e6:.0f} µs a look, {spent_s / status.t_s:.2%} of a core",
    )


def week(status: Status) -> None:
    rng, buckets = np.random.default_rng(1), []
    for hour in range(168):
        totals = Totals.zeros(len(status.bands))
        totals.known_s += 3600
        totals.busy_s += rng.uniform(0, 3600, len(status.bands))
        buckets.append((1.8e9 + 3600 * hour, totals))
    spent_s = cpu_s(lambda: render_report(status, Timeline.from_buckets(status.bands, buckets, 3600)), repeats=1)
    row("Drawing the report of a week, 104 bands", f"{spent_s:.2f} s", "under 3 s", spent_s < 3)


def survey(folder: Path) -> None:
    page = BUILD / "hf.html"
    usage = measure([*SDR_SENSE, "run", folder / "sweeps/hf_1-30MHz_38h.csv.gz", "-F", f"html:{page}", "--overwrite"])
    size = page.stat().st_size
    row("Report of a 38-hour survey", f"{size / 1e3:.0f} kB in {usage.cpu_s:.1f} s", "under 2 MB", size < 2e6)


def fetch(connection: http.client.HTTPConnection, path: str) -> bytes:
    connection.request("GET", path)
    return connection.getresponse().read()


def progress(port: int, pid: int) -> np.ndarray:
    """The slots so far, and the processor time."""
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        slots = json.loads(fetch(connection, "/status.json"))["slots"]
    return np.array([slots, sum(psutil.Process(pid).cpu_times()[:2])])


def watch(port: int) -> None:
    request = b"GET /live HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with ExitStack() as stack:
        for data in [request, request[:20]] * 5:
            stack.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(data)
        viewers = [stack.enter_context(closing(http.client.HTTPConnection("127.0.0.1", port))) for _ in range(40)]
        began_s = time.monotonic()
        for turn, viewer in enumerate(viewers * STRETCH_S):
            time.sleep(max(0.0, began_s + turn / len(viewers) - time.monotonic()))
            fetch(viewer, "/live")


def viewers() -> None:
    command = [*SDR_SENSE, "run", "sim", "-f", BANDS, "-e", "99d", "--seed", "1", "-F", "http://127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as child:
        try:
            port = next(int(found[1]) for line in child.stderr or () if (found := re.search(r"0\.1:(\d+)/", line)))
            watch(port)
            done, sizes_mb = np.zeros((2, 2)), []
            for watched in [0, 1, 1, 0] * 3:
                before = progress(port, child.pid)
                watch(port) if watched else time.sleep(STRETCH_S)
                done[watched] += progress(port, child.pid) - before
                sizes_mb.append(psutil.Process(child.pid).memory_info().rss / 1e6)
        finally:
            child.terminate()
    alone, watched_rate = done[:, 0] / done[:, 1]
    row(
        "Sensing rate with 50 viewers, 10 stalled",
        f"{watched_rate / alone:.0%}",
        "at least 90%",
        watched_rate >= 0.9 * alone,
    )
    row(
        "Memory over a minute of that",
        f"{sizes_mb[0]:.0f} to {sizes_mb[-1]:.0f} MB",
        "bounded",
        sizes_mb[-1] < sizes_mb[0] + 10,
    )


def main() -> None:
    BUILD.mkdir(parents=True, exist_ok=True)
    with Sensor([open_radio("sim", seed=1)], parse_bands(BANDS), duration_s=40, seed=1) as sensor:
        steps, status = list(sensor.steps()), sensor.status()
        week(status)
        for kind in ("html", "rtl_power", "wwb", "http"):
            loop_cost(kind, sensor, steps, status)
    if folder := recordings():
        survey(folder)
    viewers()
