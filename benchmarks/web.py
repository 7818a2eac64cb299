"""What the page, the exports and the dashboard cost.

- Loop cost: a seeded run of 104 bands is kept in memory and fed to each output, with a snapshot for every quarter
  second of the scene. The figure is processor time, divided by the steps.
- A week of 2,000 bands: a history whose hourly occupancy and levels are drawn at random, which compresses worst. The
  real `report` makes its page, and Chromium opens it at 1280 x 900 with no GPU. The answer is on screen at the first
  contentful paint. A zoom is 40 turns of the wheel over a chart, in and then out, and the figure is the
  processor time of the page's thread for each frame that was painted.
- The survey's report: the real command on a 38-hour log.
- A viewer's traffic: all bytes that Chromium receives in 30 s of a scene played in real time, once the page has loaded.
- Viewers: the real command runs the simulator flat out, which is harder than a radio: every moment given to viewers is
  taken from sensing, and the waterfall moves so fast that a page asks for all of it each second. Stretches with no
  viewers and with 50 alternate. Forty make the page's requests; five ask and never read; five never finish asking.
  Rates are slots for each second of the program's own processor time, so that the viewers, which share the machine,
  do not count against it.
"""

import http.client
import json
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Browser, Page

from benchmarks.common import BUILD, ROOT, SDR_SENSE, measure, recordings, row
from sdr_sense import Sensor, open_radio
from sdr_sense.bands import grid, parse_bands
from sdr_sense.history import History
from sdr_sense.history.layout import DAY, HOUR, MINUTE, Sums
from sdr_sense.history.writer import Writer
from sdr_sense.lab.races import IdealSensor
from sdr_sense.outputs import OutputOptions, make_output
from sdr_sense.sensing import Status, Step, Totals
from tests.browser import DESKTOP, Chart, chromium

BANDS = "902M:928M:250k"
STRETCH_S = 5
WHEEL_TURNS = 40
TURN_THE_WHEEL = """async (target, [clientX, clientY], turns) => {
    for (const deltaY of turns) {
        target.dispatchEvent(new WheelEvent("wheel", { clientX, clientY, deltaY, ctrlKey: true, view: window }));
        await new Promise(requestAnimationFrame);
    }
}"""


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
        f"{spent_s / len(steps) * 1e6:.0f} µs a step, {spent_s / status.t_s:.2%} of a core",
    )


def write_week(path: Path, bands: int) -> None:
    """A short run gives the file its series. Each hour's totals are then filed under its first and last minute."""
    for old in path.parent.glob(f"{path.name}*"):
        old.unlink()
    with IdealSensor([open_radio("sim", seed=1)], grid(400e6, 400e6 + bands * 25e3, 25e3), slots=1) as sensor:
        history = History(path, sensor)
        sensor.start()
        history.open()
        history.close(sensor.status())
        start_s = int(sensor.epoch_s or 0)
    rng, writer = np.random.default_rng(1), Writer(path, durable=False)
    writer.begin(writer.series[1], 1)
    for hour_s in range(start_s, start_s + 7 * DAY, HOUR):
        totals, busy = Totals.zeros(bands), rng.random(bands) * rng.random(bands)
        totals.known_s[:], totals.samples[:], totals.looks[:], totals.level_looks[:] = HOUR / 2, 1000, 1000, 1000
        totals.weight_s2[:], totals.noise_db[:] = (HOUR / 2) ** 2 / 1000, -60 * 1000
        totals.busy_s[:] = totals.airtime_s[:] = busy * HOUR / 2
        totals.busy_samples[:] = totals.busy_looks[:] = busy * 1000
        totals.power_db[:] = rng.uniform(-60, -20, bands) * 1000
        with writer.db:
            writer.save([(t_s, Sums(1000, totals.values)) for t_s in (hour_s, hour_s + HOUR - MINUTE)], None, [])
    writer.close()


def zoom_ms(page: Page, name: str) -> float:
    chart, metrics = Chart(page, name), page.context.new_cdp_session(page)
    metrics.send("Performance.enable", {"timeDomain": "threadTicks"})

    def thread_s() -> float:
        return next(m["value"] for m in metrics.send("Performance.getMetrics")["metrics"] if m["name"] == "ThreadTime")

    page.mouse.move(*(place := chart.place(0.4, 0.4)))
    chart.ask("void view.repainted.connect(() => (view.frames = (view.frames ?? 0) + 1))")
    whole, began_s = chart.span(), thread_s()
    turns = [-40 if turn < 0.7 * WHEEL_TURNS else 40 for turn in range(WHEEL_TURNS)]
    chart.ask(f"({TURN_THE_WHEEL})(view.canvas_view.events_el, {list(place)}, {turns})")
    spent_s = thread_s() - began_s
    assert chart.span() < whole / 2
    return 1e3 * spent_s / chart.ask("view.frames")


def week(browser: Browser) -> None:
    history, saved = BUILD / "week.db", BUILD / "week.html"
    write_week(history, 2000)
    usage = measure([*SDR_SENSE, "report", history, "-F", f"html:{saved}", "--overwrite"])
    size = saved.stat().st_size
    row("Report of a week of 2,000 bands", f"{size / 1e6:.2f} MB in {usage.cpu_s:.1f} s", "under 4 MB", size < 4e6)
    answers_s, charts_s, urls = [], [], []
    for _ in range(5):
        page = browser.new_page(viewport=DESKTOP)
        page.on("request", lambda request: urls.append(request.url))
        page.goto(saved.as_uri())
        Chart(page, "Each band by hour")
        charts_s.append(page.evaluate("performance.now()") / 1e3)
        answers_s.append(page.evaluate("performance.getEntriesByName('first-contentful-paint')[0].startTime") / 1e3)
        if len(answers_s) < 5:
            page.close()
    row("Its answer on screen, the slowest of 5", f"{max(answers_s):.2f} s", "within 1 s", max(answers_s) < 1)
    row("All its charts drawn, the median of 5", f"{np.median(charts_s):.1f} s")
    for name in ("Waterfall", "Occupancy over time"):
        frame_ms = zoom_ms(page, name)
        row(f"A frame of its zoom: {name.lower()}", f"{frame_ms:.0f} ms", "33 ms, for 30 a second", frame_ms <= 33)
    requests = sum(url != saved.as_uri() for url in urls)
    row("Its requests", str(requests), "none", not requests)
    page.close()


@contextmanager
def serving(*arguments: str) -> Iterator[tuple[int, int]]:
    """The port and the process."""
    command = [*SDR_SENSE, "run", *arguments, "--seed", "1", "-F", "http://127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as child:
        try:
            lines = child.stderr or ()
            yield next(int(found[1]) for line in lines if (found := re.search(r"0\.1:(\d+)/", line))), child.pid
        finally:
            child.terminate()


def traffic(browser: Browser) -> None:
    with serving(f"sim:{ROOT / 'sim/scenes/meshtastic-city.yaml'}", "--plan", "meshtastic-us") as (port, _):
        page, sizes = browser.new_page(viewport=DESKTOP), []
        network = page.context.new_cdp_session(page)
        network.send("Network.enable")
        network.on("Network.loadingFinished", lambda event: sizes.append(event["encodedDataLength"]))
        page.goto(f"http://127.0.0.1:{port}/")
        page.wait_for_timeout(10_000)
        loaded = sum(sizes)
        page.wait_for_timeout(30_000)
        rate = (sum(sizes) - loaded) / 30
        page.close()
    row("A viewer of 104 bands", f"{rate / 1e3:.1f} kB a second", "at most 20 kB", rate <= 20e3)


def survey(folder: Path) -> None:
    page = BUILD / "hf.html"
    usage = measure([*SDR_SENSE, "run", folder / "sweeps/hf_1-30MHz_38h.csv.gz", "-F", f"html:{page}", "--overwrite"])
    size = page.stat().st_size
    row("Report of a 38-hour survey", f"{size / 1e3:.0f} kB in {usage.cpu_s:.1f} s", "under 2 MB", size < 2e6)


def fetch(connection: http.client.HTTPConnection, path: str, encoding: str = "identity") -> bytes:
    connection.request("GET", path, headers={"Accept-Encoding": encoding})
    return connection.getresponse().read()


def progress(port: int, pid: int) -> np.ndarray:
    """The slots so far, and the processor time."""
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        slots = json.loads(fetch(connection, "/status.json"))["slots"]
    return np.array([slots, sum(psutil.Process(pid).cpu_times()[:2])])


def watch(port: int) -> None:
    request = b"GET /live HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with ExitStack() as stack:
        for data in [request, request[:20]] * 5 + [request.replace(b"/live", b"/live/end")] * 40:
            stack.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(data)
        viewers = [stack.enter_context(closing(http.client.HTTPConnection("127.0.0.1", port))) for _ in range(40)]
        began_s = time.monotonic()
        for turn, viewer in enumerate(viewers * STRETCH_S):
            time.sleep(max(0.0, began_s + turn / len(viewers) - time.monotonic()))
            for path in ["/live", "/live/levels"] + ["/live/run"] * (turn < len(viewers)):
                fetch(viewer, path, "gzip")


def viewers() -> None:
    with serving("sim", "-f", BANDS, "-e", "99d") as (port, pid):
        watch(port)
        done, sizes_mb = np.zeros((2, 2)), []
        for watched in [0, 1, 1, 0] * 3:
            before = progress(port, pid)
            watch(port) if watched else time.sleep(STRETCH_S)
            done[watched] += progress(port, pid) - before
            sizes_mb.append(psutil.Process(pid).memory_info().rss / 1e6)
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
        for kind in ("html", "rtl_power", "wwb", "http"):
            loop_cost(kind, sensor, steps, status)
    if folder := recordings():
        survey(folder)
    with chromium() as browser:
        week(browser)
        traffic(browser)
    viewers()
