from contextlib import contextmanager

import pytest

from sdr_sense import Band, Sensor
from sdr_sense.outputs import OutputOptions
from sdr_sense.outputs.history import History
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
    pause_s = 0.0  # before the next capture

    def capture(self, center_hz, most_looks=1):
        self.wait_until(self.now_s + self.pause_s)
        self.pause_s = 0.0
        return super().capture(center_hz, most_looks)


class Run:
    """Senses with a pause before each slot, so that a few slots can span days."""

    def __init__(self, sensor, history, pause_s):
        self.sensor, self.history, self.radio = sensor, history, sensor.radios[0]
        self._steps, self._pause_s = sensor.steps(), pause_s

    def sense(self, slots):
        for _ in range(slots):
            self.radio.pause_s = self._pause_s
            self.history.write(next(self._steps))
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
    def run(bands=bands, pause_s=1.0, live=False, later_s=0.0, retention_s=None, policy="nrbe", path=path):
        radio = SettableRadio(Scene.check(SCENE), seed=1)
        radio.live = live
        radio.epoch_s += later_s
        with Sensor([radio], bands, policy=policy, seed=1, dwell_s=0.001) as sensor:
            history = History(str(path), sensor, OutputOptions(retention_s=retention_s))
            sensor.start()
            history.open()
            try:
                yield Run(sensor, history, pause_s)
            finally:
                history.close(sensor.status())

    return run
