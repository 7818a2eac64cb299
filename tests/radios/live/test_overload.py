"""A gain that steps down by itself, where one cannot serve every band."""

import logging

import numpy as np
import pytest

from sdr_sense import Band, Sensor
from sdr_sense.bands import grid
from sdr_sense.sensing import overload
from sdr_sense.sensing.totals import LEVEL_ROWS, Totals

BANDS = [Band("far", 460.2e6, 460.4e6), Band("beside", 400.7e6, 400.9e6), Band("strong", 400.2e6, 400.4e6)]
STRONG = {400.3e6: 34}  # 177 steps at the picked gain


def run_until(sensor, steps, done):
    seen = []
    for step in steps:
        seen += [o for looks in step.looks for o in looks.observations(sensor.names)]
        if done(seen):
            return seen
    raise AssertionError("the run ended first")


def looks_at(name, count):
    return lambda seen: sum(o.band == name for o in seen) >= count


def test_a_late_overload_lowers_the_gain_only_there_and_levels_stay_apart(standin, plugged, caplog, monkeypatch):
    caplog.set_level(logging.WARNING)
    with Sensor([plugged("rtlsdr")], BANDS, policy="sweep", duration_s=30, seed=1) as sensor:
        steps, (account,) = sensor.steps(), sensor.ledger.accounts
        run_until(sensor, steps, looks_at("beside", 10))
        standin.transmit(STRONG)
        run_until(sensor, steps, lambda seen: any(o.cause == "clipping" for o in seen))
        stored = account.run.values[LEVEL_ROWS, 1:].copy()
        seen = run_until(sensor, steps, looks_at("beside", 20))

        assert {o.verdict for o in seen if o.band == "strong"} == {"busy"}
        assert sum(o.verdict == "idle" for o in seen if o.band == "beside") >= 16
        noise_db = [np.median([o.noise_db for o in seen if o.band == name]) for name in ("far", "beside")]
        assert noise_db[0] == pytest.approx(noise_db[1], abs=0.7)  # the same air, though 9 dB apart in gain
        settings = sensor.status().radios[0].settings
        assert settings["lower_gain"] < settings["gain"] == 25.4
        assert settings["lower_gain_in"] == "400.2-400.4 MHz, 400.7-400.9 MHz"
        # The answer has the new gain's levels alone, and what a history would store has the old gain's alone.
        known = sum(o.verdict != "unknown" for o in seen if o.band == "beside")
        assert Totals(account.evidence().totals.values).level_looks[1] == known
        assert np.array_equal(account.run.values[LEVEL_ROWS, 1:], stored)
        assert not caplog.records

        standin.transmit({})
        monkeypatch.setattr(overload, "_CALM_S", 0.2)
        calm_s = sensor.now_s + 1.0
        run_until(sensor, steps, lambda _: sensor.now_s > calm_s)
        changes = len(standin.events("gain"))
        run_until(sensor, steps, looks_at("beside", 5))
        assert standin.values("gain")[changes - 1 :] == [25.4]


def test_a_gain_that_was_given_is_kept_and_the_advice_names_a_value(standin, plugged, caplog):
    with Sensor([plugged("rtlsdr", gain=25.4)], BANDS, policy="sweep", duration_s=30, seed=1) as sensor:
        sensor.start()
        standin.transmit(STRONG)
        run_until(sensor, sensor.steps(), looks_at("beside", 3))
    assert "Lower the gain with -g 15.7" in caplog.text and set(standin.values("gain")) == {25.4}


def test_a_sweep_takes_the_overloaded_stretch_in_a_list_of_its_own(standin, plugged):
    bands = grid(2400e6, 2480e6, 2e6)
    with Sensor([plugged("hackrf", sample_rate_hz=20e6)], bands, duration_s=30, seed=1) as sensor:
        sensor.start()
        standin.transmit({2437e6: 34})
        steps = sensor.steps()
        run_until(sensor, steps, lambda seen: any(o.cause == "clipping" for o in seen))
        seen = run_until(sensor, steps, lambda seen: looks_at("2441", 10)(seen) and looks_at("2471", 10)(seen))
        assert sensor.status().radios[0].settings["lower_gain_in"] == "2430-2444 MHz"
    assert {o.verdict for o in seen if o.band == "2437"} == {"busy"}
    assert np.mean([o.verdict == "idle" for o in seen if o.band in ("2433", "2441", "2471")]) > 0.8
