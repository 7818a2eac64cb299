"""Replay of IQ recordings: the whole command, start-up included.

The recording is ten seconds from the simulated dongle (8-bit; steady, bursty and narrow signals, and empty bands),
repeated to each size and read from the page cache. The two-core speed and `run sim` are medians of five runs. The other
times are processor times from one run, and those that are set against 1 GB with 8 bands are on one core. The same bytes
are replayed as 2.4 MS/s and as 20 MS/s. `scipy.signal.welch` gets the same window, FFT size and overlap, on samples
that are already complex64 and in memory, in blocks of 2^18; it is timed on 2^24 samples, and scaled. Start-up is the
wall time to the first line of output, the best of five. The Python API's time is that of a whole script that counts
busy observations. The simulator runs the demo scene, a look at each of its bands in turn.
It needs 5 GB of temporary disk space.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import scipy
from scipy.signal import welch

from benchmarks.common import BUILD, BYTECODE, SDR_SENSE, Usage, cpu_s, measure, row
from sdr_sense.dsp import choose_framing
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import DEMO_SCENE, SimRadio

CENTER_HZ, RATE_HZ, HACKRF_HZ = 868e6, 2.4e6, 20e6
GB = 10**9
SIMULATED_S = 60
RUNS = 5  # behind a median
SCRIPT = """
import sys
from sdr_sense import Sensor, open_radio
from sdr_sense.bands import parse_bands
path, center_hz, rate_hz, grid = sys.argv[1:]
with Sensor([open_radio(path, center_hz=float(center_hz), sample_rate_hz=float(rate_hz))], parse_bands(grid)) as sensor:
    print(sum(observation.verdict == "busy" for observation in sensor))
"""
EMITTERS = [
    {"center": "867.4M", "width": "150k", "snr_db": 12},
    {"center": "867.85M", "width": "125k", "snr_db": 15, "burst": "60ms", "duty": 0.3},
    {"center": "868.35M", "kind": "narrowband", "width": "25k", "snr_db": 20, "burst": "200ms", "duty": 0.2},
    {"center": "868.8M", "width": "100k", "snr_db": 10, "period": "100ms", "duty": 0.05},
]


def _samples() -> bytes:
    radio = SimRadio(Scene.check({"emitters": EMITTERS}), seed=1)
    return b"".join(radio.read(CENTER_HZ, 1 << 16)[0].tobytes() for _ in range(366))


def _grow(path: Path, block: bytes, size: int) -> None:
    with path.open("ab") as file:
        while (missing := size - file.tell()) > 0:
            file.write(block[:missing])


def _grid(bands: int, rate_hz: float) -> str:
    return f"{CENTER_HZ - 0.4 * rate_hz}:{CENTER_HZ + 0.4 * rate_hz}:{0.8 * rate_hz / bands}"


def _command(path: Path, *more: object, bands: int = 8, rate_hz: float = RATE_HZ) -> list[object]:
    return [*SDR_SENSE, "run", path, "--center", CENTER_HZ, "-s", rate_hz, "-f", _grid(bands, rate_hz), *more]


def _welch_s(block: bytes, samples: int) -> float:
    fft_size = choose_framing(RATE_HZ, 0.8 * RATE_HZ / 8).fft_size
    iq = (np.frombuffer(block, np.uint8, 1 << 25) - np.float32(127.5)).view(np.complex64)

    def work() -> None:
        for part in iq.reshape(-1, 1 << 18):
            welch(part, RATE_HZ, "hann", fft_size, detrend=False, return_onesided=False)

    return cpu_s(work, repeats=2) * samples / len(iq)


def _first_line_s(command: list[object]) -> float:
    times_s = []
    for _ in range(5):
        began_s = time.perf_counter()
        with subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ | BYTECODE
        ) as child:
            assert child.stdout and child.stdout.readline(), f"{command} printed nothing"
            times_s.append(time.perf_counter() - began_s)
            child.kill()
    return min(times_s)


def _ratio_row(measured: str, taken_s: float, base_s: float, most: float) -> None:
    ratio = taken_s / base_s
    row(measured, f"{ratio:.2f}x ({taken_s:.2f} s against {base_s:.2f} s)", f"at most {most:g}x", ratio <= most)


def _start_up(path: Path) -> None:
    numpy_s = _first_line_s([sys.executable, "-c", "import numpy; print()"])
    _ratio_row("`--help`, against `import numpy`", _first_line_s([*SDR_SENSE, "--help"]), numpy_s, 3)
    _ratio_row("First observation, against `import numpy`", _first_line_s(_command(path, "-F", "json")), numpy_s, 8)


def _on_one_core(command: list[object]) -> Usage:
    return measure(["taskset", "-c", "0", *command])


def _two_cores(path: Path) -> None:
    samples = path.stat().st_size // 2
    turns_s = [(measure(_command(path)).wall_s, _on_one_core(_command(path)).wall_s) for _ in range(RUNS)]
    two, one = samples / 1e6 / np.median(turns_s, axis=0)
    measured = f"{two / one:.2f}x ({two:.0f} and {one:.0f} MS/s)"
    row("1 GB on two cores, by the clock, against one core", measured, "at least 1.7x", two / one >= 1.7)
    printing = list(map(str, _command(path, "-F", "json", "--seed", 1)))
    same = subprocess.check_output(printing, stderr=subprocess.DEVNULL) == subprocess.check_output(
        ["taskset", "-c", "0", *printing], stderr=subprocess.DEVNULL
    )
    row("Its JSON on two cores and on one", "the same bytes" if same else "different", "the same", same)


def _throughput(path: Path, block: bytes) -> Usage:
    samples, usual = path.stat().st_size // 2, _on_one_core(_command(path))
    gain = _welch_s(block, samples) / usual.cpu_s
    measured = f"{gain:.1f}x as fast ({usual.cpu_s:.1f} s, {samples / usual.cpu_s / 1e6:.0f} MS/s)"
    row(f"1 GB with 8 bands, against `welch` alone (scipy {scipy.__version__})", measured, "at least 8x", gain >= 8)
    cores = _on_one_core(_command(path, rate_hz=HACKRF_HZ)).cpu_s / (samples / HACKRF_HZ)
    row("20 MS/s in real time", f"{cores:.2f} of a core", "at most 0.5", cores <= 0.5)
    _ratio_row("100 bands, against 8", _on_one_core(_command(path, bands=100)).cpu_s, usual.cpu_s, 2)
    for kind in ("json", "csv"):
        printing = _on_one_core(_command(path, "-F", kind))
        _ratio_row(f"With `-F {kind}`, against without", printing.cpu_s, usual.cpu_s, 1.3)
    return measure(_command(path))


def _python(path: Path) -> None:
    samples = path.stat().st_size // 2
    for bands in (8, 100):
        took_s = measure([sys.executable, "-c", SCRIPT, path, CENTER_HZ, RATE_HZ, _grid(bands, RATE_HZ)]).cpu_s
        count = bands * samples / choose_framing(RATE_HZ, 0.8 * RATE_HZ / bands).look_samples
        speed = f"{samples / RATE_HZ / took_s:.0f}x real time, {count / took_s:,.0f} observations a second"
        row(f"Python, `for observation in Sensor(...)`, 100 MB with {bands} bands", f"{took_s:.1f} s ({speed})")


def _simulator() -> None:
    radio = SimRadio(Scene.load(DEMO_SCENE))
    centers_hz, look = [band.center_hz for band in radio.default_bands()] * 50, 16384
    radio_s = cpu_s(lambda: [radio.read(center_hz, look)[1] for center_hz in centers_hz])
    speed = len(centers_hz) * look / radio.sample_rate_hz / radio_s
    row("The simulator alone, samples at 2.4 MS/s", f"{speed:.1f}x real time", "at least 10x", speed >= 10)
    command = [*SDR_SENSE, "run", "sim", "--duration", SIMULATED_S]
    slowest, speed, fastest = np.quantile([SIMULATED_S / measure(command).cpu_s for _ in range(RUNS)], [0, 0.5, 1])
    measured = f"{speed:.1f}x real time ({slowest:.1f} to {fastest:.1f})"
    row("`run sim`, the whole command, retunes included", measured, "at least 15x", speed >= 15)


def main() -> None:
    _simulator()
    block = _samples()
    BUILD.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=BUILD) as folder:  # /tmp may be in memory
        path = Path(folder) / "recording.cu8"
        _grow(path, block, GB // 10)
        _start_up(path)
        small = measure(_command(path))
        _python(path)
        _grow(path, block, GB)
        _two_cores(path)
        usual = _throughput(path, block)
        _ratio_row("1 GB, against 100 MB", usual.cpu_s, small.cpu_s, 10)
        _grow(path, block, 5 * GB)
        large = measure(_command(path))
    peaks = ", ".join(f"{usage.peak_mb:.0f}" for usage in (small, usual, large))
    row(
        "Peak memory at 100 MB, 1 GB and 5 GB", f"{peaks} MB", "flat (within 10%)", large.peak_mb <= 1.1 * small.peak_mb
    )
