"""Replay of IQ recordings: the whole command, start-up included.

The recording is ten seconds from the simulated dongle (8-bit; steady, bursty and narrow signals, and empty bands),
repeated to each size and read from the page cache. Times are processor times, each from one run. The same bytes are
replayed as 2.4 MS/s and as 20 MS/s. `scipy.signal.welch` gets the same window, FFT size and overlap, on samples that
are already complex64 and in memory, in blocks of 2^18; it is timed on 2^24 samples, and scaled. Start-up is the wall
time to the first line of output, the best of five. It needs 5 GB of temporary disk space.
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

from benchmarks.common import BUILD, ROOT, SDR_SENSE, Usage, cpu_s, row
from sdr_sense.dsp import choose_framing
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio

CENTER_HZ, RATE_HZ, HACKRF_HZ = 868e6, 2.4e6, 20e6
GB = 10**9
# As installed by pip, Python's modules are compiled already.
COMPILED = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(BUILD / "bytecode")}
GO_BETWEEN = "import sys; from benchmarks.common import measure; print(*measure(sys.argv[1:]))"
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


def _command(path: Path, *more: object, bands: int = 8, rate_hz: float = RATE_HZ) -> list[object]:
    grid = f"{CENTER_HZ - 0.4 * rate_hz}:{CENTER_HZ + 0.4 * rate_hz}:{0.8 * rate_hz / bands}"
    return [*SDR_SENSE, "run", path, "--center", CENTER_HZ, "-s", rate_hz, "-f", grid, *more]


def _run(command: list[object]) -> Usage:
    """Through a small go-between, since a child's peak memory starts from its parent's."""
    parts = [sys.executable, "-c", GO_BETWEEN, *map(str, command)]
    return Usage(*map(float, subprocess.check_output(parts, env=COMPILED, cwd=ROOT).split()))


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
            list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=COMPILED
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


def _throughput(path: Path, block: bytes) -> Usage:
    samples, usual = path.stat().st_size // 2, _run(_command(path))
    gain = _welch_s(block, samples) / usual.cpu_s
    measured = f"{gain:.1f}x as fast ({usual.cpu_s:.1f} s, {samples / usual.cpu_s / 1e6:.0f} MS/s)"
    row(f"1 GB with 8 bands, against `welch` alone (scipy {scipy.__version__})", measured, "at least 8x", gain >= 8)
    cores = _run(_command(path, rate_hz=HACKRF_HZ)).cpu_s / (samples / HACKRF_HZ)
    row("20 MS/s in real time", f"{cores:.2f} of a core", "at most 0.5", cores <= 0.5)
    _ratio_row("100 bands, against 8", _run(_command(path, bands=100)).cpu_s, usual.cpu_s, 2)
    for kind in ("json", "csv"):
        _ratio_row(f"With `-F {kind}`, against without", _run(_command(path, "-F", kind)).cpu_s, usual.cpu_s, 1.3)
    return usual


def main() -> None:
    block = _samples()
    BUILD.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=BUILD) as folder:  # /tmp may be in memory
        path = Path(folder) / "recording.cu8"
        _grow(path, block, GB // 10)
        _start_up(path)
        small = _run(_command(path))
        _grow(path, block, GB)
        usual = _throughput(path, block)
        _ratio_row("1 GB, against 100 MB", usual.cpu_s, small.cpu_s, 10)
        _grow(path, block, 5 * GB)
        large = _run(_command(path))
    peaks = ", ".join(f"{usage.peak_mb:.0f}" for usage in (small, usual, large))
    row(
        "Peak memory at 100 MB, 1 GB and 5 GB", f"{peaks} MB", "flat (within 10%)", large.peak_mb <= 1.1 * small.peak_mb
    )
