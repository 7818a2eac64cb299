"""rtl_power logs of a known truth, which pack days of air into a second of processor time."""

from datetime import UTC, datetime

import numpy as np

START = datetime(2026, 3, 2, tzinfo=UTC)
LOW_HZ, WIDTH_HZ = 902e6, 250e3
_BINS, _AVERAGES, _NOISE_DB = 4, 100, -60.0  # bins in a channel
_CELLS = np.array([f", {-tenths / 10:6.1f}".encode() for tenths in range(1000)])


def bursts(sweeps, period_s, burst_s, duty, rng):
    """(sweeps, channels): whether each channel's user is on, in bursts of exponential length."""
    shape = sweeps, len(duty)
    redraws = np.cumsum(rng.random(shape) < -np.expm1(-period_s / np.asarray(burst_s) / (1 - np.asarray(duty))), axis=0)
    return np.take_along_axis(rng.random((sweeps + 1, len(duty))) < duty, redraws, axis=0)


def write_log(path, snr, period_s, seed=1, start_s=0):
    """`snr` is (sweeps, channels), linear. Times are UTC, and `start_s` after START. Returns the bands, as for -f."""
    rng, channels = np.random.default_rng(seed), snr.shape[1]
    high_hz = LOW_HZ + channels * WIDTH_HZ
    # Empty spectrum on both sides shows the detector what noise is.
    lead = f", {LOW_HZ - 4 * WIDTH_HZ:.0f}, {high_hz + 4 * WIDTH_HZ:.0f}, {WIDTH_HZ / _BINS:.2f}, {_AVERAGES}".encode()
    with path.open("wb") as file:
        for first in range(0, len(snr), 4096):
            power = np.repeat(1 + np.pad(snr[first : first + 4096], ((0, 0), (4, 4))), _BINS, axis=1)
            levels_db = _NOISE_DB + 10 * np.log10(power * rng.gamma(_AVERAGES, 1 / _AVERAGES, power.shape))
            for sweep, cells in enumerate(_CELLS[(-10 * levels_db).round().astype(int)], first):
                moment = datetime.fromtimestamp(START.timestamp() + start_s + sweep * period_s, UTC)
                file.write(f"{moment:%Y-%m-%d, %H:%M:%S}".encode() + lead + cells.tobytes() + b"\n")
    return [f"{k + 1}={LOW_HZ + k * WIDTH_HZ:.0f}:{LOW_HZ + (k + 1) * WIDTH_HZ:.0f}" for k in range(channels)]
