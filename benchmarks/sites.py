"""Many sensors on a real Mosquitto, on loopback, and the real `sdr-sense report` that follows them.

Each sensor is the product's own MQTT output with a connection of its own. Their figures come from runs of the ideal
sensor on 104 channels. The last one to speak finds the advised band jammed, so the answer cannot be right without it.
"""

import random
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import orjson
import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.common import SDR_SENSE, measure, row
from sdr_sense.outputs import OutputOptions, make_output
from sdr_sense.sensing import Run, Status
from sdr_sense.units import format_time
from tests.brokers import MOSQUITTO, Broker, free_port
from tests.sites import sensed

_SENSORS, _BANDS, _ROUNDS = 200, 104, 10
_SCENES = 4  # the sensors share so many different runs
_EMPTY = range(3, _BANDS, 7)  # at every site


def _plans() -> list[list[float]]:
    """Each scene's duty by channel."""
    rng = random.Random(1)
    return [[0 if k in _EMPTY else rng.choice([0, 0.1, 0.3, 0.6]) for k in range(_BANDS)] for _ in range(_SCENES)]


def _jammed(status: Status, name: str) -> Status:
    jam = {"changed_s": 12.0, "occupancy_since": 1.0, "forecast": 0.9, "left_out": "busy at nearly every look"}
    return replace(status, bands=tuple(band._replace(**jam) if band.band == name else band for band in status.bands))


class _Report:
    """`sdr-sense report BROKER -F http://... -F json`."""

    def __init__(self, broker: Broker, stack: ExitStack) -> None:
        self._url = f"http://127.0.0.1:{free_port()}"
        command = [*SDR_SENSE, "report", broker.url, "-F", self._url, "-F", "json"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        stack.callback(self.process.communicate)
        stack.callback(self.process.send_signal, signal.SIGINT)
        _until(lambda: self.sites() is not None)

    def get(self, path: str) -> bytes:
        with build_opener(ProxyHandler({})).open(self._url + path) as answer:
            return answer.read()

    def sites(self) -> tuple[int, int] | None:
        """How many are heard, and how many are silent."""
        with suppress(OSError):
            families = text_string_to_metric_families(self.get("/metrics").decode())
            up = [
                sample.value for family in families if family.name == "sdr_sense_site_up" for sample in family.samples
            ]
            return up.count(1), up.count(0)
        return None

    def best(self) -> str:
        return orjson.loads(self.get("/status.json"))["best"]

    def wait_to_leave(self, band: str, since_s: float) -> None:
        """For the event that says so. Polling the 10 MB of /status.json would itself slow the answer down."""
        while True:
            event = orjson.loads(self.process.stdout.readline())
            if event.get("previous") == band and event["time"] > format_time(since_s):
                return


def _until(condition: Callable[[], bool]) -> float:
    """How long it took."""
    began_s = time.monotonic()
    while not condition():
        if time.monotonic() > began_s + 120:
            raise SystemExit("the report never got there")
        time.sleep(0.2)
    return time.monotonic() - began_s


def _live(broker: Broker, statuses: list[Status], stack: ExitStack) -> None:
    report = _Report(broker, stack)
    sensors = []
    for number in range(_SENSORS):
        sensors.append(make_output(f"{broker.url}?discovery=", Run((), True, None), OutputOptions(name=f"s{number}")))
        sensors[-1].open()
        sensors[-1].show(statuses[number % _SCENES])
    _until(lambda: report.sites() == (_SENSORS, 0))

    event_s, served_s, advised = [], [], []
    for number in range(_ROUNDS):
        time.sleep(1.5)
        advised.append(before := report.best())
        figures, round_s = [replace(status, slots=status.slots + number + 1) for status in statuses], time.time()
        for k, sensor in enumerate(sensors):
            status = figures[k % _SCENES]
            sensor._summarise(_jammed(status, before) if sensor is sensors[-1] else status)
        began_s = time.monotonic()
        report.wait_to_leave(before, round_s)
        event_s.append(time.monotonic() - began_s)
        _until(lambda: report.best() != before)
        served_s.append(time.monotonic() - began_s)
    for name, times_s in (
        (f"{_SENSORS} sensors of {_BANDS} bands speak at once: from the last message to the `advice` event", event_s),
        ("The same, until `/status.json` has been fetched and parsed", served_s),
    ):
        measured = f"median {statistics.median(times_s):.2f} s, worst {max(times_s):.2f} s of {_ROUNDS}"
        row(name, measured, "2 s", max(times_s) <= 2)
    empty = [f"{k}" for k in range(_BANDS) if not any(plan[k] for plan in _plans())]
    right = sum(band in empty for band in advised)
    row("The advised band is empty at every site", f"{right} of {_ROUNDS}", "all", right == _ROUNDS)

    process = psutil.Process(report.process.pid)
    time.sleep(1.5)
    began = sum(process.cpu_times()[:2])
    time.sleep(10)
    idle = (sum(process.cpu_times()[:2]) - began) / 10
    row("The report between messages", f"{idle:.0%} of a core, {process.memory_info().rss / 2**20:.0f} MB")

    broker.stop()
    _until(lambda: report.sites() == (0, _SENSORS))
    broker.start()
    row(
        "The broker is killed and started empty",
        f"all sites back in {_until(lambda: report.sites() == (_SENSORS, 0)):.1f} s",
        "survives",
        True,
    )

    talker = broker.listen("none")
    for number, junk in enumerate((b"\xff{", b"[]", b'{"bands": [{"band": 1}]}', b"[" * 10**6)):
        talker.client.publish(f"sdr-sense/s{number}/summary", junk)
    row(
        "Four malformed summaries",
        f"those sites silent in {_until(lambda: report.sites() == (_SENSORS - 4, 4)):.1f} s",
        "survives",
        True,
    )

    command = [*SDR_SENSE, "run", "sim", "-e", "1d", "--name", "doomed", "-F", broker.url]
    command += ["-f", "902M:902.25M"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as doomed:
        try:
            _until(lambda: report.sites() == (_SENSORS - 3, 4))
        finally:
            doomed.kill()
    row(
        "A sensor is killed", f"silent in {_until(lambda: report.sites() == (_SENSORS - 4, 5)):.1f} s", "survives", True
    )
    for sensor in sensors:
        sensor.close(statuses[0])


def _once(broker: Broker, statuses: list[Status], count: int, folder: Path) -> None:
    talker = broker.listen("none")
    payloads = [orjson.dumps(status.summary() | {"sent": format_time(time.time())}) for status in statuses]
    for number in range(count):
        for leaf, payload in (("summary", payloads[number % _SCENES]), ("availability", "online")):
            talker.client.publish(f"n{count}/s{number}/{leaf}", payload, qos=1, retain=True).wait_for_publish()
    usage = measure([*SDR_SENSE, "report", f"{broker.url}/n{count}", "-F", f"csv:{(path := folder / f'{count}.csv')}"])
    heard = sum(cell != "silent" for cell in path.read_text().splitlines()[1].split(",")[-count:])
    heard *= path.read_text().count("occupancy at") == count
    measured = f"{usage.wall_s:.1f} s, {usage.cpu_s:.1f} CPU-s, {usage.peak_mb:.0f} MB; {heard:,} heard"
    row(f"One report on {count:,} retained summaries, start-up included", measured, "all heard", heard == count)


def main() -> None:
    if not MOSQUITTO:
        row("Several sites", "skipped: needs the package mosquitto")
        return
    statuses = [sensed(*duties, duration_s=60, seed=seed) for seed, duties in enumerate(_plans())]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        broker = Broker(Path(folder), stack)
        broker.start()
        with ExitStack() as live:
            _live(broker, statuses, live)
        for count in (_SENSORS, 10 * _SENSORS):
            _once(broker, statuses, count, Path(folder))
