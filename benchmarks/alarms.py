"""Alarms: whether a jam gives one alarm and one end in time, false alarms, and a daily pattern in a log.

Scenes are simulated, with known truth, and run with the defaults. Ordinary traffic comes in bursts of exponential
length, with duties from 1% to 30%. Jams go through the whole chain, on IQ. A day on IQ would take three hours, so days
go through the whole chain as rtl_power logs with a sweep a second. Hours under the real scheduler, with the lab's
ideal detector, stand beside them; `python -m benchmarks.alarms HOURS` sets how many.
"""

import json
import logging
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import SDR_SENSE, row
from sdr_sense import Band, Sensor, open_radio
from sdr_sense.bands import parse_bands
from sdr_sense.lab.races import IdealSensor
from sdr_sense.plans import load_plan
from sdr_sense.radios.scene import Scene
from sdr_sense.radios.simulator import SimRadio
from sdr_sense.sensing import Event
from tests import logs

FIRST_SEED = 9000
PLANS = ("lorawan-eu868", "meshtastic-us")
PACKETS_S, LONG_PACKETS_S, VOICE_S = (0.02, 0.5), (0.02, 2.0), (2.0, 5.0)  # the range of a band's mean burst


def traffic(bands: list[Band], rng: np.random.Generator, used: float, bursts_s: tuple[float, float]) -> list[dict]:
    """Bursts of random length on a share of the bands. Mean lengths and duties are log-uniform."""
    shortest_s, longest_s = bursts_s
    return [
        {
            "center": band.center_hz,
            "width": 0.6 * band.width_hz,
            "snr_db": rng.uniform(6, 20),
            "burst": shortest_s * (longest_s / shortest_s) ** rng.random(),
            "duty": 0.01 * 30 ** rng.random(),
        }
        for band in bands
        if rng.random() < used
    ]


class Outcome(NamedTuple):
    own: bool  # the jam covers the user's band
    alarms: int
    ends: int
    delay_s: float
    duration_error_s: float
    range_error: int  # bands named but not jammed, or jammed but not named

    @property
    def right(self) -> bool:
        in_time = 0 <= self.delay_s <= (5 if self.own else 15) and abs(self.duration_error_s) <= 5
        return self.alarms == self.ends == 1 and in_time


def alarms(sensor: Sensor) -> list[Event]:
    with sensor:
        return [event for step in sensor.steps() for event in step.events if event.event in ("alarm", "alarm_end")]


def jam(seed: int, sensor_type: type[Sensor] = Sensor) -> Outcome:
    """Half the bands carry traffic. Of each plan's scenes, half jam the user's band, and half last just 10 s."""
    rng, bands = np.random.default_rng(seed), list(load_plan(PLANS[seed % 2]).bands)
    start_s, duration_s = rng.uniform(25, 45), 10.0 if seed // 4 % 2 else rng.uniform(10, 30)
    target = bands[rng.integers(len(bands))]
    width_hz = target.width_hz * (8e6 / target.width_hz) ** rng.uniform(-0.2, 1.2)
    width_hz = float(np.clip(width_hz, 0.8 * target.width_hz, 8e6))
    edges_hz = target.center_hz - width_hz / 2, target.center_hz + width_hz / 2
    spared = [band for band in bands if not band.overlaps(*edges_hz)]
    own = target if seed // 2 % 2 or not spared else spared[rng.integers(len(spared))]
    level = {"jump": {0: -100, start_s: rng.uniform(6, 25), start_s + duration_s: -100}}
    emitters = [*traffic(bands, rng, 0.5, PACKETS_S), {"center": target.center_hz, "width": width_hz, "snr_db": level}]
    emitters[-1] |= {"slot": 0.05, "duty": {"jump": {0: 0, start_s: 1, start_s + duration_s: 0}}}
    radio = SimRadio(Scene.check({"emitters": emitters}), seed)
    events = alarms(sensor_type([radio], bands, seed=seed, current=own.name, duration_s=start_s + duration_s + 20))
    raised, ended = ([event for event in events if event.event == kind] for kind in ("alarm", "alarm_end"))
    # An alarm on ordinary traffic fails the scene by its count, but its times say nothing of the jam's.
    ends_of_jam = [event for event in ended if target.name in event.details["bands"]]
    since_jam = [event for event in raised if event.t_s >= start_s]
    if not (since_jam and ends_of_jam):
        return Outcome(own is target, len(raised), len(ended), np.inf, np.inf, 0)
    named = set(ends_of_jam[0].details["bands"])
    covered = {band.name for band in bands if edges_hz[0] <= band.center_hz <= edges_hz[1]}
    wrong = (covered - named) | (named & {band.name for band in spared})
    error_s = ends_of_jam[0].details["duration_s"] - duration_s
    return Outcome(own is target, len(raised), len(ended), since_jam[0].t_s - start_s, error_s, len(wrong))


def jams(outcomes: list[Outcome]) -> None:
    right = sum(outcome.right for outcome in outcomes)
    measure = "Jams of 10 to 30 s, one channel to 8 MHz wide, that give one alarm and one end, in time"
    row(measure, f"{right} of {len(outcomes)}", "95%", right >= 0.95 * len(outcomes))
    for own, where, limit_s in (True, "on the user's own band", 5), (False, "elsewhere", 15):
        delays_s = [outcome.delay_s for outcome in outcomes if outcome.own == own]
        text = f"median {np.median(delays_s):.1f} s, worst {max(delays_s):.1f} s, of {len(delays_s)}"
        row(f"Time to the alarm {where}", text, f"{limit_s} s", max(delays_s) <= limit_s)
    errors_s = np.abs([outcome.duration_error_s for outcome in outcomes])
    row(
        "Error of the duration",
        f"median {np.median(errors_s):.1f} s, worst {errors_s.max():.1f} s",
        "5 s",
        errors_s.max() <= 5,
    )
    exact = sum(outcome.ends == 1 and not outcome.range_error for outcome in outcomes)
    row("Ends that name just the jammed bands", f"{exact} of {len(outcomes)}")


def _log_traffic(sweeps: int, period_s: float, channels: int, bursts_s: tuple[float, float], seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    users = traffic(parse_bands("902M:928M:250k")[:channels], rng, 1.0, bursts_s)
    burst_s, duty, snr_db = np.array([(user["burst"], user["duty"], user["snr_db"]) for user in users]).T
    return logs.bursts(sweeps, period_s, burst_s, duty, rng) * (10 ** (snr_db / 10)).astype(np.float32)


def false_alarms_in_a_log(bursts_s: tuple[float, float], seed: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        texts = logs.write_log(path := Path(folder) / "day.csv", _log_traffic(86400, 1, 104, bursts_s, seed), 1, seed)
        bands = [band for text in texts for band in parse_bands(text)]
        return sum(event.event == "alarm" for event in alarms(Sensor([open_radio(path)], bands, current="20")))


def false_alarms_when_scheduled(hours: float) -> int:
    bands = list(load_plan("meshtastic-us").bands)
    emitters = traffic(bands, np.random.default_rng(FIRST_SEED), 1.0, PACKETS_S)
    radio = SimRadio(Scene.check({"emitters": emitters}), FIRST_SEED)
    sensor = IdealSensor([radio], bands, seed=FIRST_SEED, current="20", duration_s=3600 * hours)
    return sum(event.event == "alarm" for event in alarms(sensor))


def three_days() -> None:
    """Channels 19 to 22 of 104 are jammed from 07:00 to 08:00 and from 19:00 to 20:00, with a sweep every 10 s."""
    snr = _log_traffic(3 * 8640, 10, 104, PACKETS_S, FIRST_SEED)
    snr[np.isin(np.arange(len(snr)) // 360 % 24, (7, 19)), 18:22] += 30
    with tempfile.TemporaryDirectory() as folder:
        logs.write_log(Path(folder) / "log.csv", snr, 10)
        run = partial(subprocess.run, cwd=folder, capture_output=True, check=True)
        run([*SDR_SENSE, "run", "log.csv", "--plan", "meshtastic-us", "--timezone", "UTC", "--history", "h.db"])
        summary = json.loads(
            run([*SDR_SENSE, "report", "h.db", "--timezone", "UTC", "-F", "json"]).stdout.splitlines()[-1]
        )
    true_s = [[3600 * (24 * day + hour), 3600 * (24 * day + hour + 1)] for day in range(3) for hour in (7, 19)]
    found_s = [
        [(datetime.fromisoformat(outage[key]) - logs.START).total_seconds() for key in ("start", "end")]
        for outage in summary["outages"]
    ]
    error_s = np.abs(np.subtract(found_s, true_s)).max() if len(found_s) == len(true_s) else np.inf
    named = [f"{pattern['from']} to {pattern['until']}" for pattern in summary["patterns"]]
    text = f"{len(found_s)} listed, each start and end within {error_s:.0f} s; daily from {' and from '.join(named)}"
    met = error_s <= 60 and named == ["07:00 to 08:00", "19:00 to 20:00"]
    row("Six outages in a three-day log", text, "all six, and the pattern", met)


def main(hours: float = 2.0) -> None:
    logging.getLogger("sdr_sense").setLevel(logging.ERROR)
    with ProcessPoolExecutor() as pool:
        jams(list(pool.map(jam, range(FIRST_SEED, FIRST_SEED + 50))))
        for bursts_s in (PACKETS_S, LONG_PACKETS_S, VOICE_S):
            counts = list(pool.map(partial(false_alarms_in_a_log, bursts_s), range(FIRST_SEED, FIRST_SEED + 5)))
            measure = (
                f"False alarms in a day of 104 channels, mean bursts of {bursts_s[0]:g} to {bursts_s[1]:g} s; 5 logs"
            )
            row(measure, ", ".join(map(str, counts)), "at most 1", max(counts) <= 1)
    count = false_alarms_when_scheduled(hours)
    row(f"False alarms in {hours:g} hours of the first kind, under the scheduler", str(count), "at most 1", count <= 1)
    three_days()


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
