"""Small scenes with known truth, and a way to run them."""

from sdr_sense import Sensor
from sdr_sense.lab.races import IdealSensor
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio


def scene(bands, *emitters, seed=1, **keys):
    return SimRadio(Scene.check({"bands": bands, "emitters": list(emitters), **keys}), seed)


def channels(*timings, spacing_hz=2.5e6, seed=1, **receiver):
    """A 250 kHz channel for each timing, named 0, 1, 2...; None is an empty channel and {} one that is always busy.

    A list of timings is several users of one channel.
    """
    lows_hz = [902e6 + spacing_hz * k for k in range(len(timings))]
    emitters = [
        {"center": low_hz + 125e3, "width": 150e3, "snr_db": 12, **timing}
        for low_hz, users in zip(lows_hz, timings, strict=True)
        for timing in (users if isinstance(users, list) else [users])
        if timing is not None
    ]
    bands = [f"{k}={low_hz}:{low_hz + 250e3}" for k, low_hz in enumerate(lows_hz)]
    return scene(bands, *emitters, seed=seed, receiver=receiver)


def sense(*radios, bands=None, sensor_type=Sensor, **options):
    """The closing status, every observation and every event."""
    with sensor_type(radios, bands, **{"seed": 1} | options) as sensor:
        steps = list(sensor.steps())
        observations = [o for step in steps for looks in step.looks for o in looks.observations(sensor.names)]
        return sensor.status(), observations, [event for step in steps for event in step.events]


def sense_ideally(*radios, bands=None, **options):
    """The closing status and the changes of advice, as (t_s, band), with the scene's truth in place of samples."""
    with IdealSensor(radios, bands, **{"seed": 1} | options) as sensor:
        events = [event for step in sensor.steps() for event in step.events if event.event == "advice"]
        return sensor.status(), [(event.t_s, event.details["band"]) for event in events]


def advised_at(changes, t_s):
    return next((band for at_s, band in reversed(changes) if at_s <= t_s), None)
