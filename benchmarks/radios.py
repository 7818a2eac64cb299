"""Live radios on the stand-in drivers, beside rtl_power and soapy_power on the same stand-in.

Rates: six tunings, a 25 ms retune, and rtl_power's allowance for settling and its 8192 samples a look.
Hops are counted in the stand-in's own log. soapy_power gets the 60 ms delay that it needs for clean samples, and is
installed under build/ on first use; it needs Debian's python3-soapysdr and soapysdr-module-rtlsdr.

Stale samples: each route hops between a tuning with a 20 dB tone and an empty one, with a 2 ms retune to save time,
while two busy loops load the machine. A capture is stale if any 32 samples of it are at the other tuning's level.

Faults: unplugs, stalls, crashes, hangs and refused retunes in turn, each once the sensor is working again.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.common import BUILD, SDR_SENSE, measure, row
from hardware.standin import StandIn, missing_packages
from sdr_sense import Band, Sensor, open_radio
from sdr_sense.radios import CaptureFailed, IQRadio
from sdr_sense.radios.live import rtl

RATE_HZ, LOOK_SAMPLES, SECONDS = 2.4e6, 8192, 4
POLICY_RUNS = 16  # the default policy draws its visits at random, so its rate of looks varies
LIMIT_PER_S = 1 / (0.025 + rtl.settle_s(RATE_HZ) + LOOK_SAMPLES / RATE_HZ)
BANDS = [Band(str(k), 400.5e6 + k * RATE_HZ, 400.7e6 + k * RATE_HZ) for k in range(6)]
BUSY = BANDS[::2]
RUN = [*SDR_SENSE, "run", "-e", SECONDS + 1, *(f"-f{band.low_hz}:{band.high_hz}" for band in BANDS)]
SAME_LOOK = ["--dwell", LOOK_SAMPLES / RATE_HZ]
FAULTS = ["unplug", "crash", "stall", "untunable", "crash", "unplug", "untunable", "crash", "stall", "hang"] * 5

switched_on: list[str] = []
cancelled: list[int] = []  # streams, in each run of ours, beyond the one that ends with it


@contextmanager
def bench(*units: str, **settings: str) -> Iterator[StandIn]:
    with tempfile.TemporaryDirectory() as folder:
        standin = StandIn(Path(folder))
        for unit in units:
            standin.plug(unit)
        standin.transmit({band.center_hz: 10 for band in BUSY})
        with patch.dict(os.environ, standin.environment() | settings):
            yield standin
        switched_on.extend(event.setting for event in standin.events("transmit", "amp", "bias_tee") if event.value)


def per_second(times_s: list[float]) -> float:
    """Over the last few seconds, which leaves out start-up."""
    steady_s = [t_s for t_s in times_s if t_s > max(times_s) - SECONDS]
    return (len(steady_s) - 1) / (max(steady_s) - min(steady_s))


def hops_per_s(command: list[object], dongles: int = 1) -> float:
    with bench(*(f"rtlsdr{port}" for port in range(dongles))) as standin:
        measure(command)
        cancelled.extend([len(standin.events("stop")) - dongles] if "sdr_sense" in command else [])
        return per_second([event.time_s for event in standin.events("tune")])


def looks_per_s(dongles: int) -> float:
    with bench(*(f"rtlsdr{port}" for port in range(dongles))) as standin:
        lines = standin.folder / "looks.json"
        measure([*RUN, *SAME_LOOK, *["rtlsdr"] * dongles, f"-Fjson:{lines}"])
        records = map(json.loads, lines.read_text().splitlines())
        return per_second([t_s for t_s, _ in {(r["t_s"], r["radio"]) for r in records if r["event"] == "observation"}])


def soapy_power() -> Path | None:
    venv = BUILD / "soapy_power"
    if not (venv / "bin/soapy_power").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            subprocess.run(["/usr/bin/python3", "-c", "import SoapySDR"], check=True, capture_output=True)
            subprocess.run(
                ["/usr/bin/python3", "-m", "venv", "--system-site-packages", "--without-pip", venv], check=True
            )
            pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "-qI"]
            subprocess.run([*pip, "soapy_power", "scipy"], check=True, capture_output=True)
    return venv / "bin/soapy_power" if (venv / "bin/soapy_power").exists() else None


def rates() -> None:
    def ratio(name: str, ours: float, theirs: float, least: float) -> None:
        row(name, f"{ours:.1f} against {theirs:.1f}: {ours / theirs:.2f}x", f"{least:g}x", ours >= least * theirs)

    sweep = [*RUN, *SAME_LOOK, "--policy", "sweep", "rtlsdr"]
    ours = hops_per_s(sweep)
    rtl_power = hops_per_s(f"rtl_power -f 400M:414.4M:2.4k -g 25.4 -w hamming -i 1 -e {SECONDS + 1} -".split())
    ratio("Hops a second when sweeping, against rtl_power", ours, rtl_power, 0.95)
    ratio("The same, against the limit that this allowance sets", ours, LIMIT_PER_S, 0.9)
    if peer := soapy_power():
        options = f"-d driver=rtlsdr -f 400M:414.4M -r 2.4M --force-rate -g 25 -b 1024 -n 8 -s 8192 -e {SECONDS + 1}"
        ratio("The same, against soapy_power", ours, hops_per_s([peer, *options.split(), "--tune-delay", 0.06]), 3)
    else:
        row("The same, against soapy_power", "skipped: needs python3-soapysdr and a package index")
    ratio("Hops a second with two dongles, against one", hops_per_s([*sweep, "rtlsdr"], 2), ours, 1.8)
    row("Streams cancelled while hopping", str(sum(cancelled)), "0", not any(cancelled))
    by_run = np.array([[looks_per_s(1), looks_per_s(2)] for _ in range(POLICY_RUNS)])
    one, two = by_run.mean(axis=0)
    ratio("Looks a second under the default policy, against rtl_power", one, rtl_power, 3)
    ratio("The same with two dongles, against one", two, one, 1.8)
    errors = by_run.std(axis=0, ddof=1) / np.sqrt(POLICY_RUNS)
    row("Standard errors of those two means", f"{errors[0]:.1f} with one dongle, {errors[1]:.1f} with two")


def count_stale(radio: IQRadio, hops: int) -> int:
    stale = done = 0
    while done < hops:
        with suppress(CaptureFailed):
            loud = done % 2 == 0
            values = radio.read(BUSY[0].center_hz + (3e5 if loud else 1e8), LOOK_SAMPLES)[0].astype(np.float32)
            power = np.mean((values - values.mean()).reshape(-1, 64) ** 2, axis=1)
            # Noise is 6 in these units, and the tone 625.
            stale += bool(power.min() < 400 if loud else power.max() > 25)
            done += 1
    return stale


def stale_samples() -> None:
    units = [*(f"rtlsdr{port}" for port in range(4)), "hackrf0"]
    with bench(*units, STANDIN_RETUNE_MS="2") as standin, ExitStack() as stack:
        standin.transmit({BUSY[0].center_hz: 20})
        # The name, the hops in all, and the sources that share them. Two servers halve the time of the slowest route.
        routes = [
            ("rtl_tcp", 500, [stack.enter_context(standin.rtl_tcp(dongle=dongle)) for dongle in (0, 1)]),
            ("RTL-SDR through librtlsdr", 5000, ["rtlsdr:00000003"]),
            ("RTL-SDR through pyrtlsdr", 5000, ["pyrtlsdr:00000004"]),
            ("HackRF", 5000, ["hackrf"]),
        ]
        radios = {source: stack.enter_context(open_radio(source)) for *_, sources in routes for source in sources}
        for _ in range(2):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        pool = stack.enter_context(ThreadPoolExecutor(len(radios)))
        counts = [[pool.submit(count_stale, radios[s], hops // len(each)) for s in each] for _, hops, each in routes]
        for (name, hops, _), futures in zip(routes, counts, strict=True):
            stale = sum(future.result() for future in futures)
            row(f"Captures with a stale sample, {name}", f"{stale} of {hops}", "0", stale == 0)


def resources() -> np.ndarray:
    """Megabytes, threads and open files."""
    process = psutil.Process()
    return np.array([process.memory_info().rss / 1e6, threading.active_count(), process.num_fds()])


def faults(source: str, bands: list[Band], kinds: list[str], where: str = "") -> None:
    """Every second band holds a tone."""

    def run_until(event: str | None, most_s: float = 10) -> float:
        """The time that it took. With no event, it runs for a few looks."""
        began_s = time.monotonic()
        for number, step in enumerate(steps):
            verdicts.extend((o.band, o.verdict) for looks in step.looks for o in looks.observations(sensor.names))
            if any(e.event == event for e in step.events) or (event is None and number == 3):
                return time.monotonic() - began_s
            if time.monotonic() > began_s + most_s:
                break
        raise SystemExit(f"no {event} within {most_s} s")

    verdicts: list[tuple[str, str]] = []
    noticed_s, used = [], []
    unit, busy = f"{source}0", bands[::2]
    with bench(unit) as standin, Sensor([open_radio(source)], bands, policy="sweep") as sensor:
        standin.transmit({band.center_hz: 0 for band in busy})
        steps = sensor.steps()
        for fault in kinds:
            run_until(None)
            used.append(resources())
            standin.unplug(unit) if fault == "unplug" else standin.cause(unit, fault)
            noticed_s.append(run_until("radio_lost"))
            if fault == "unplug":
                standin.plug(unit)
            elif standin.has(unit, fault):
                standin.cure(unit, fault)
            run_until("radio_back")
    wrong = sum(verdicts.count((band.name, "idle")) for band in busy)
    megabytes, threads, files = used[-1] - used[4]
    slowest_s = max(noticed_s)
    row(
        f"Mixed faults survived in one run{where}",
        f"{len(noticed_s)}, each noticed within {slowest_s:.1f} s",
        "50, 5 s",
        slowest_s < 5,
    )
    row("Busy bands called idle meanwhile", f"{wrong} in {len(verdicts)} looks", "0", wrong == 0)
    leaked = f"{megabytes:+.1f} MB, {threads:+.0f} threads, {files:+.0f} files"
    row("Growth over those faults", leaked, "none", megabytes < 2 and threads <= 0 and files <= 0)


def main() -> None:
    if missing := missing_packages():
        row("Live radios", f"skipped: needs Debian's {' '.join(missing)}")
        return
    rates()
    stale_samples()
    faults("rtlsdr", BANDS, FAULTS)
    row("Transmitter, amplifier or bias tee switched on", f"{len(switched_on)} times", "never", not switched_on)
