"""Small scenes with known truth, and a way to run them."""

from sdr_sense import Sensor
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio


def channels(*timings, spacing_hz=2.5e6, seed=1, **receiver):
    """A 250 kHz channel for each timing, named 0, 1, 2...; None is an empty channel and {} one that is always busy."""
    lows_hz = [902e6 + spacing_hz * k for k in range(len(timings))]
    emitters = [
        {"center": low_hz + 125e3, "width": 150e3, "snr_db": 12, **timing}
        for low_hz, timing in zip(lows_hz, timings, strict=True)
        if timing is not None
    ]
    bands = [f"{k}={low_hz}:{low_hz + 250e3}" for k, low_hz in enumerate(lows_hz)]
    return SimRadio(Scene.check({"bands": bands, "emitters": emitters, "receiver": receiver}), seed)


def sense(*radios, bands=None, **options):
    """The closing status, every observation and every event."""
    with Sensor(radios, bands, seed=1, **options) as sensor:
        steps = list(sensor.steps())
        observations = [o for step in steps for looks in step.looks for o in looks.observations(sensor.names)]
        return sensor.status(), observations, [event for step in steps for event in step.events]
