"""Sites with known truth."""

from functools import cache

from sdr_sense.lab.races import IdealSensor
from sdr_sense.sensing.sites import Site, SiteResults
from tests.scenes import channels, scene

MINE = '{{ "a/+#" }}'  # a name that means something in a topic, in a template and in a label


@cache
def sensed(*duties, duration_s=4, seed=1):
    """The closing status of a site whose channels 0, 1, 2... are busy for these shares of the time."""
    timings = [None if duty == 0 else {} if duty == 1 else {"burst": "20ms", "duty": duty} for duty in duties]
    with IdealSensor([channels(*timings, spacing_hz=300e3, seed=seed)], seed=seed, duration_s=duration_s) as sensor:
        list(sensor.steps())
        return sensor.status()


def site(name, status, age_s=0.0, silent=None):
    return Site(name, SiteResults(status), age_s, silent)


@cache
def jam_story():
    """A run whose own band is jammed for 12 s: each step that has events, with the status after it."""
    jam = {"center": 868.1e6, "width": 150e3, "snr_db": 20, "slot": "1s", "duty": {"jump": {0: 0, 30: 1, 42: 0}}}
    radio = scene([f"{MINE}=868.0M:868.2M", "other=868.5M:868.7M"], jam)
    with IdealSensor([radio], seed=1, duration_s=55, current=MINE, dwell_s=0.02) as sensor:
        return [(step, sensor.status()) for step in sensor.steps() if step.events]
