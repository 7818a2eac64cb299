from contextlib import contextmanager

import pytest

from sdr_sense import Band, Sensor
from sdr_sense.history import History
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio

SCENE = {
    "emitters": [
        {"center": "902.25M", "width": "300k", "snr_db": 15},
        {"center": "910.25M", "width": "300k", "snr_db": 15, "burst": "1s", "duty": 0.5},
    ]
}


class SettableRadio(SimRadio):
    epoch_s = 1_800_057_600.0  # a midnight

    gain = 20

    @property
    def settings(self):
        return super().settings | {"gain": self.gain}

    def capture(self, center_hz, most_looks=1):
        return super().capture(center_hz, 1)


class Run:
    """Senses with a pause before each slot, so that a few slots can span days."""

    def __init__(self, sensor, history, pause_s):
        self.sensor, self.history, self.radio = sensor, history, sensor.radios[0]
        self._steps, self._pause_s = sensor.steps(), pause_s

    def sense(self, slots):
        for _ in range(slots):
            self.radio.wait_until(self.radio.now_s + self._pause_s)
            for step in self._steps:
                self.history.write(step)
                if step.looks:
                    break
        self.history.write(self.sensor.conclude())
        return self.sensor.status()


@pytest.fixture
def bands():
    return [Band("busy", 902e6, 902.5e6), Band("half", 910e6, 910.5e6), Band("free", 920e6, 920.5e6)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a history?.db"


@pytest.fixture
def running(path, bands):
    """A sensor with an open history, as `run` sets them up."""

    @contextmanager
    def run(bands=bands, pause_s=1.0, live=False, later_s=0.0, retention_s=None, policy="nrbe", path=path, **facts):
        radio = SettableRadio(Scene.check(SCENE), seed=1)
        radio.live = live
        vars(radio).update(facts)
        radio.epoch_s += later_s
        with Sensor([radio], bands, policy=policy, seed=1, dwell_s=0.001) as sensor:
            history = History(path, sensor, retention_s)
            sensor.start()
            history.open()
            try:
                yield Run(sensor, history, pause_s)
            finally:
                history.close(sensor.status())

    return run
