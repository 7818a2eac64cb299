"""False alarms, sensitivity and signals that fill the capture, on the simulator; then real recordings.

Every figure comes through `Sensor` with default settings, so the detector learns its own floor. Rates are pooled over
several seeds, each a different receiver. The ideal detector knows the noise and takes all BT = 1,365 independent
samples of the band. "Floor plus 3 dB" is given the same knowledge. The plot goes to build/benchmarks/detection.png.
"""

import logging
from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.special import gammaincc, gammainccinv

from benchmarks.boxes import mean_share, score_boxes
from benchmarks.common import BUILD, recordings, row
from sdr_sense import Band, Observation, Sensor
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio

PERFECT: dict = {"perfect": True}
HARSH = {"gain_ripple_db": 4, "gain_drift_db": 1, "tilt_db": 0.3}
RECEIVERS = {"perfect": PERFECT, "impaired": {}, "harsh": HARSH}
BAND = Band("a", 433.1e6, 433.3e6)
_BT = 16384 * 200e3 / 2.4e6

_CHANNELS_HZ = [498e6, 546e6, 602e6, 650e6]
_DVB_T = {"kind": "ofdm", "width": 7.61e6}
_LTE = {"kind": "ofdm", "symbol": 1 / 15e3, "guard": 0.0703}
FILLING = {
    "DVB-T": [{"center": hz, **_DVB_T} for hz in _CHANNELS_HZ],
    "DVB-T in every channel, guard 1/32": [{"center": 410e6 + 8e6 * k, **_DVB_T, "guard": 1 / 32} for k in range(42)],
    "LTE, 20 MHz": [{"center": hz, "width": 18e6, **_LTE} for hz in _CHANNELS_HZ],
    "OFDM wider than the noise references": [{"center": 570e6, "width": 400e6, **_LTE}],
    "featureless, 8 MHz": [{"center": hz, "width": 8e6} for hz in _CHANNELS_HZ],
}
TV_BANDS = [Band(str(k), hz + k * 0.7e6 - 1.9e6, hz + k * 0.7e6 - 0.2e6) for k, hz in enumerate(_CHANNELS_HZ)]


def sense(
    bands: Sequence[Band], emitters: list[dict], receiver: dict, slots: int, seed: int, **scene: object
) -> tuple[list[Observation], str | None]:
    """The observations, and the best band."""
    radio = SimRadio(Scene.check({"emitters": emitters, "receiver": receiver, "seed": seed} | scene))
    with Sensor([radio], bands, policy="sweep", slots=slots, seed=seed) as sensor:
        return list(sensor), sensor.status().advice.best


def share(verdict: str, bands: Sequence[Band], emitters: list[dict], receiver: dict, slots: int, seeds: int) -> float:
    runs = (sense(bands, emitters, receiver, slots, seed)[0] for seed in range(seeds))
    return float(np.mean([look.verdict == verdict for run in runs for look in run]))


def _false_alarms() -> None:
    for name, receiver in RECEIVERS.items():
        rate = 1 - share("idle", [BAND], [], receiver, 1500, 8)
        low, high = {"perfect": (0.007, 0.013), "impaired": (0, 0.01)}.get(name, (None, None))
        target = "" if low is None else f"{low} to {high}"
        row(f"False alarms at 0.01, {name} receiver", f"{rate:.4f}", target, low <= rate <= high if target else None)


def _theory(snr_db: np.ndarray, threshold: float) -> np.ndarray:
    return gammaincc(_BT, _BT * threshold / (1 + 10 ** (snr_db / 10)))


def _sensitivity() -> None:
    from matplotlib.figure import Figure

    figure = Figure((7, 4), layout="constrained")
    axes, fine_db = figure.subplots(), np.linspace(-15, 2, 341)
    needs_db = {}
    for name, threshold in ("ideal detector", gammainccinv(_BT, 0.01) / _BT), ("floor plus 3 dB", 2.0):
        chances = _theory(fine_db, threshold)
        needs_db[name] = fine_db[np.argmax(chances >= 0.9)]
        axes.plot(fine_db, chances, "k" + ("-" if threshold < 2 else ":"), lw=1, label=f"{name} (theory)")
    snrs_db = [-15, -13, -11, -10, -9, -8, -7, -6, -4]
    for name in ("perfect", "impaired"):
        signals = ([{"center": BAND.center_hz, "width": BAND.width_hz, "snr_db": snr_db}] for snr_db in snrs_db)
        found = [share("busy", [BAND], signal, RECEIVERS[name], 100, 5) for signal in signals]
        need_db = np.interp(0.9, np.maximum.accumulate(found), snrs_db)
        loss_db, gain_db = need_db - needs_db["ideal detector"], needs_db["floor plus 3 dB"] - need_db
        row(
            f"SNR for 90% detection in 200 kHz, {name} receiver",
            f"{need_db:.1f} dB: {loss_db:.1f} dB from ideal, {gain_db:.1f} dB better than floor plus 3 dB",
            "-7.5 dB, 2.5 dB, 6 dB",
            need_db <= -7.5 and loss_db <= 2.5 and gain_db >= 6,
        )
        axes.plot(snrs_db, found, "o-", ms=4, label=f"sdr-sense, {name} receiver")
    axes.set(xlabel="SNR in the band (dB)", ylabel="probability of detection", xlim=(-15, 2))
    axes.set_title("A signal that fills 200 kHz; 16,384 samples at 2.4 MS/s; false alarms 0.01", size=10)
    axes.grid(alpha=0.3)
    axes.legend(loc=(0.47, 0.08), fontsize=9)
    BUILD.mkdir(parents=True, exist_ok=True)
    figure.savefig(BUILD / "detection.png", dpi=110)


def _filled_captures() -> None:
    for name, emitters in FILLING.items():
        scenes = [[emitter | {"snr_db": snr_db} for emitter in emitters] for snr_db in (0, 10)]
        runs = [sense(TV_BANDS, scene, {}, 100, seed) for scene in scenes for seed in range(3)]
        idle = np.mean([look.verdict == "idle" for looks, _ in runs for look in looks])
        advised = sum(best is not None for _, best in runs)
        measured = f"{idle:.1%} idle, a best band in {advised} of {len(runs)} runs"
        row(f"All bands at 0 and 10 dB under {name}", measured, "0.5%, none", idle <= 0.005 and not advised)
    between = [{"center": hz + side, **_DVB_T, "snr_db": 15} for hz in _CHANNELS_HZ for side in (-8e6, 8e6)]
    for name, emitters, receiver in ("", [], {}), (", harsh receiver", [], HARSH), (" between DVB-T", between, {}):
        idle = share("idle", TV_BANDS, emitters, receiver, 200, 6)
        row(f"Empty bands{name}", f"{idle:.1%} idle", "97%", idle >= 0.97)


def _ragged_station(center_hz: float, rng: np.random.Generator) -> list[dict]:
    """A featureless 7.6 MHz at an SNR of -1 dB, through a direct path and two echoes 10 dB down."""
    offsets_hz = 200e3 * (np.arange(38) - 18.5)
    cycles = np.outer(offsets_hz, rng.uniform(0.1e-6, 1.2e-6, 2)) + rng.random(2)
    response = np.abs(1 + 0.3 * np.exp(2j * np.pi * cycles).sum(axis=1)) ** 2
    snrs_db = -1 + 10 * np.log10(response / response.mean())
    return [
        {"center": center_hz + offset_hz, "width": 200e3, "snr_db": snr_db}
        for offset_hz, snr_db in zip(offsets_hz.tolist(), snrs_db.tolist(), strict=True)
    ]


def _ragged_stations() -> None:
    channels = [Band(str(hz), hz - 4e6, hz + 4e6) for hz in _CHANNELS_HZ]
    for floor, ripple_db in ("a smooth floor", 0), ("a floor that ripples by 1.5 dB", 1.5):
        idle = []
        for rate_hz, seed in product((2.4e6, 20e6), range(10)):
            rng = np.random.default_rng(seed)
            emitters = [piece for hz in _CHANNELS_HZ for piece in _ragged_station(hz, rng)]
            looks, _ = sense(channels, emitters, {"sample_rate": rate_hz}, 40, seed, noise={"ripple_db": ripple_db})
            idle.append(np.mean([look.verdict == "idle" for look in looks]))
        narrow, wide = np.reshape(idle, (2, -1)).mean(axis=1)
        measured = f"{narrow:.1%} idle at 2.4 MS/s, {wide:.1%} at 20 MS/s"
        row(f"40 channels with a weak, ragged, featureless signal, on {floor}", measured)


def _reward_spread() -> None:
    bands = [Band(str(k), 400e6 + 37e6 * k, 400.2e6 + 37e6 * k) for k in range(8)]
    looks = sense(bands, [], {}, 3200, 1)[0]
    spread = np.ptp([np.mean([look.reward for look in looks if look.band == band.name]) for band in bands])
    row("Mean reward of 8 idle bands at different tunings", f"within {spread:.3f}", "0.02", spread <= 0.02)


def _real_recordings() -> None:
    if folder := recordings():
        for how, together in ("alone", False), ("together", True):
            scores = list(score_boxes(folder, together))
            for label, target in ("busy", 0.95), ("idle", 0.9):
                right, count = mean_share(scores, label), sum(score.label == label for score in scores)
                measure = f"Model-labelled {label} boxes of IQ recordings, run {how}"
                row(measure, f"{right:.1%} {label} over {count} boxes", f"{target:.0%}", right >= target)


def main() -> None:
    logging.getLogger("sdr_sense").setLevel(logging.ERROR)
    for part in _real_recordings, _false_alarms, _sensitivity, _filled_captures, _ragged_stations, _reward_spread:
        part()
