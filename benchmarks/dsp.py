"""From bytes to band energies, and on to verdicts, beside the peers and the bare FFT.

All take the same 8-bit samples, with a Hann window of 256 and half overlap, and are timed in turns by processor time.
`welch` and soapy_power are handed complex64, as a driver gives it; ours converts the bytes too. soapy_power's own
`PSD.update` runs on this environment's numpy and scipy. The bare FFT is scipy's, on frames that are already windowed.
Both soapy_power and sdr-sense can use pyFFTW instead; only the rows that name it do, on one thread.
"""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from importlib.util import find_spec
from itertools import count
from unittest.mock import patch

import numpy as np
import scipy
from scipy.fft import fft
from scipy.signal import welch

from benchmarks.common import BUILD, row
from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection import Detector, DetectorOptions, NoiseModel
from sdr_sense.dsp import choose_framing, spectrogram, to_complex, transform
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio

RATE_HZ, CENTER_HZ, LOOK, BINS, LOOKS = 2.4e6, 433e6, 16384, 256, 64
SOAPY_POWER = "1.6.1"
_BURSTS = {"center": CENTER_HZ + 250e3, "width": 150e3, "snr_db": 15, "burst": "30ms"}


def _in_turns(work: dict[str, Callable[[], object]], rounds: int = 25) -> dict[str, float]:
    """The least processor time of each. Taking turns spreads any load on the machine evenly."""
    least_s = dict.fromkeys(work, np.inf)
    for _ in range(rounds):
        for name, job in work.items():
            began_s = time.process_time()
            job()
            least_s[name] = min(least_s[name], time.process_time() - began_s)
    return least_s


def _soapy_power(iq: np.ndarray) -> dict[str, Callable[[], object]]:
    folder = BUILD / "soapy_power_psd"
    if not folder.exists():
        packages = ["--no-deps", "--target", str(folder), f"soapy_power=={SOAPY_POWER}", "simplespectral"]
        for installer in [sys.executable, "-m", "pip"], ["uv", "pip"]:
            with suppress(OSError, subprocess.CalledProcessError):
                subprocess.run([*installer, "install", *packages], check=True, capture_output=True)
                break
        else:
            row("soapy_power", "skipped: it could not be installed")
            return {}
    sys.path.append(str(folder))
    import simplespectral
    from soapypower.psd import PSD

    psd, simplespectral.fft_threads = PSD(BINS, RATE_HZ), 1

    def update(fftw: bool) -> None:
        simplespectral.use_pyfftw = fftw
        for look in iq:
            psd.update(psd.set_center_freq(CENTER_HZ), look)

    return {"soapy_power": lambda: update(False), "soapy_power, fftw": lambda: update(True)}


def _tuning(bands: int, width_hz: float) -> Tuning:
    low_hz = CENTER_HZ + (150e3 if bands == 1 else -800e3) + width_hz * np.arange(bands)
    return Tuning(CENTER_HZ, np.arange(bands), low_hz, low_hz + width_hz, np.ones(bands))


def _replay(samples: np.ndarray, bands: int, width_hz: float) -> Callable[[], object]:
    tuning, detector, fft_size = (
        _tuning(bands, width_hz),
        Detector(NoiseModel(), DetectorOptions()),
        choose_framing(RATE_HZ, width_hz).fft_size,
    )

    def capture() -> Capture:
        return Capture.from_iq(samples, CENTER_HZ, RATE_HZ, fft_size, np.zeros(len(samples)))

    detector.noise.preview([capture()])
    return lambda: detector.judge(capture(), tuning)


def _live(radio: SimRadio, samples: np.ndarray) -> Callable[[], object]:
    """A visit of seven looks at a time, as the scheduler asks for them."""
    tuning, detector = _tuning(1, 200e3), Detector(NoiseModel(radio.ranges_hz), DetectorOptions())
    while wanted := detector.noise.required_measurement(CENTER_HZ, radio.now_s):
        detector.noise.measure(radio.capture(*wanted))
    visits, clock = np.array_split(samples, len(samples) // 7), count(radio.now_s, 7 * LOOK / RATE_HZ)

    def judge(visit: np.ndarray) -> object:
        t_s = next(clock) + np.arange(len(visit)) * LOOK / RATE_HZ
        return detector.judge(Capture.from_iq(visit, CENTER_HZ, RATE_HZ, BINS, t_s), tuning)

    return lambda: [judge(visit) for visit in visits]


def main() -> None:
    logging.getLogger("sdr_sense").setLevel(logging.ERROR)
    radio = SimRadio(Scene.check({"emitters": [_BURSTS]}))
    radio.start([], 200e3, None)
    samples = np.array([radio.read(CENTER_HZ, LOOK)[0] for _ in range(LOOKS)])
    iq, frames = to_complex(samples), transform(samples[:2], BINS)
    eight = np.repeat(np.eye(8, dtype=np.float32), BINS // 8, axis=0)
    every = np.ones(frames.shape[1], np.float32)
    work: dict[str, Callable[[], object]] = {
        "fft": lambda: [fft(frames).shape for _ in range(LOOKS // 2)],
        "energies": lambda: [every @ spectrogram(four, BINS) @ eight for four in np.split(samples, LOOKS // 4)],
        "welch": lambda: welch(iq.ravel(), RATE_HZ, nperseg=BINS, return_onesided=False),
        "plain": lambda: welch(iq.ravel(), RATE_HZ, nperseg=BINS, return_onesided=False, detrend=False),
        **_soapy_power(iq),
        "live": _live(radio, samples),
        "1": _replay(samples, 1, 200e3),
        "8": _replay(samples, 8, 200e3),
        "100": _replay(samples, 100, 16e3),
    }
    if find_spec("pyfftw"):
        work |= {
            f"{name}, fftw": patch.dict(os.environ, SDR_SENSE_FFTW="1")(work[name]) for name in ("energies", "live")
        }
    took_s = _in_turns(work)

    def ratio(measure: str, over: str, under: str, least: float = 0, most: float = np.inf) -> None:
        times, rates = took_s[over] / took_s[under], [samples.size / 2e6 / took_s[name] for name in (over, under)]
        target = f"at least {least:g}x" if least else f"at most {most:g}x" if most < np.inf else ""
        met = least <= times <= most if target else None
        row(measure, f"{times:.2f}x ({max(rates):.0f} and {min(rates):.0f} MS/s)", target, met)

    if "soapy_power" in took_s:
        ratio(f"IQ to band energies: speed against soapy_power {SOAPY_POWER}", "soapy_power", "energies", least=2.3)
        ratio("The bare FFT, against soapy_power", "soapy_power", "fft")
    ratio(f"The same, against `welch` of SciPy {scipy.__version__}", "welch", "energies", least=20)
    ratio("The same, with its detrending off", "plain", "energies", least=20)
    ratio("The same, against the bare FFT", "fft", "energies", least=0.55)
    ratio("Bytes to verdicts, one band of a recording: time against the bare FFT", "1", "fft", most=4.5)
    ratio("The same, live, a visit at a time", "live", "fft", most=4.5)
    ratio("Bytes to verdicts, 100 bands: time against 8", "100", "8", most=2)
    if "energies, fftw" in took_s:
        fftw = f"With pyFFTW {version('pyfftw')}"
        ratio(f"{fftw}: IQ to band energies, against `welch` with detrending off", "plain", "energies, fftw", least=20)
        if "soapy_power" in took_s:
            ratio(f"{fftw} in both: against soapy_power", "soapy_power, fftw", "energies, fftw", least=2.3)
        ratio(f"{fftw}: a live look, time against SciPy's bare FFT", "live, fftw", "fft", most=4.5)
    row("Bytes to verdicts, live at 2.4 MS/s", f"{took_s['live'] / (LOOKS * LOOK / RATE_HZ):.1%} of a core")
