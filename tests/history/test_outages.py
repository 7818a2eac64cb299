"""Outages in a history, their daily pattern, and the advice that allows for it."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from sdr_sense import Band, Sensor, open_radio
from sdr_sense.bands import parse_bands
from sdr_sense.cli.report import report
from sdr_sense.cli.settings import Settings
from sdr_sense.history import History, read_history
from sdr_sense.lab.races import IdealSensor
from sdr_sense.sensing.patterns import Outage, find_patterns
from tests import logs
from tests.scenes import channels

BANDS = [Band(str(k), k * 1e6, (k + 1) * 1e6) for k in range(1, 5)]
BERLIN = ZoneInfo("Europe/Berlin")


def keep(path, sensor):
    """Run into a history. Returns the closing status, and the alarms."""
    with sensor:
        history, alarms = History(path, sensor, zone=UTC), []
        sensor.start()
        history.open()
        for step in sensor.steps():
            history.write(step)
            alarms += [event for event in step.events if event.event == "alarm"]
        history.close(status := sensor.status())
    return status, alarms


def summary(capsys, path, **options):
    report([str(path)], output=["json"], timezone="UTC", **options)
    out, err = capsys.readouterr()
    return json.loads(out.splitlines()[-1]), err


def test_outages_every_evening_are_listed_and_named_and_cost_the_band_the_advice(tmp_path, capsys):
    """Channel 1 is spotless but for four hours each evening, and channel 3 is always 8% busy. It ends on a morning."""
    hours = np.arange(82 * 6) // 6 % 24
    snr = np.zeros((len(hours), 3))
    snr[(hours >= 18) & (hours < 22), 0] = snr[:, 1] = snr[::12, 2] = 30
    bands = [band for text in logs.write_log(tmp_path / "log.csv", snr, 600) for band in parse_bands(text)]
    status, _ = keep(path := tmp_path / "h.db", Sensor([open_radio(tmp_path / "log.csv", timezone="UTC")], bands))
    read, text = summary(capsys, path)
    for day, outage in zip(range(3), read["outages"], strict=True):
        start = logs.START + timedelta(days=day, hours=18)
        assert abs(datetime.fromisoformat(outage["start"]) - start) <= timedelta(minutes=10)
        assert (outage["bands"], outage["duration_s"]) == (["1"], pytest.approx(4 * 3600, abs=600))
    assert "2026-03-03 17:55:00" in text and "Daily pattern: outages on 1 " in text
    assert read["patterns"] == status.summary()["patterns"] and read["patterns"][0]["days"] == 3
    assert read["best"] == status.advice.best == "3"
    assert read["bands"][0]["recurring"] == pytest.approx(4 / 24, abs=0.01)

    morning, _ = summary(capsys, path, since="2026-03-05 00:00")
    assert morning["bands"][0]["occupancy"] < morning["bands"][2]["occupancy"] / 2
    assert (morning["outages"], morning["best"]) == ([], "3")
    early, _ = summary(capsys, path, until="2026-03-04 12:00")
    assert (len(early["outages"]), early["patterns"]) == (2, [])
    assert summary(capsys, path, until="2026-03-02 19:00")[0]["best"] == "3"


def test_a_replay_drops_a_pattern_that_has_stopped(tmp_path, capsys):
    snr = np.zeros((9, 24 * 6, 3))  # days, sweeps, channels
    snr[:3, 108:133, 0] = 30
    bands = [band for text in logs.write_log(tmp_path / "log.csv", np.vstack(snr), 600) for band in parse_bands(text)]
    status, _ = keep(path := tmp_path / "h.db", Sensor([open_radio(tmp_path / "log.csv", timezone="UTC")], bands))
    assert len(summary(capsys, path, until="2026-03-05 00:00")[0]["patterns"]) == 1
    assert (summary(capsys, path)[0]["patterns"], status.summary()["patterns"]) == ([], [])


def test_a_jam_in_the_history_keeps_neither_a_report_nor_the_next_run_from_being_sure(tmp_path, capsys):
    snr = np.zeros((300, 48))
    snr[100:200, 3] = 30
    bands = [band for text in logs.write_log(tmp_path / "a.csv", snr, 1) for band in parse_bands(text)]
    keep(path := tmp_path / "h.db", Sensor([open_radio(tmp_path / "a.csv", timezone="UTC")], bands))
    assert summary(capsys, path)[0]["sure"]
    logs.write_log(tmp_path / "b.csv", snr[:30], 1, start_s=600)
    assert keep(path, Sensor([open_radio(tmp_path / "b.csv", timezone="UTC")], bands))[0].advice.sure


def test_a_run_that_restarts_in_a_jam_raises_the_alarm_again(tmp_path, capsys):
    path, jam = tmp_path / "h.db", {"slot": "100ms", "duty": {"jump": {0: 0, 20: 1}}}
    keep(path, IdealSensor([channels(jam, None, spacing_hz=250e3)], duration_s=30, seed=1))
    read, text = summary(capsys, path)
    (outage,) = read["outages"]
    assert (outage["end"], outage["duration_s"]) == (None, pytest.approx(10, abs=1)) and "not known" in text
    _, alarms = keep(path, IdealSensor([channels({}, None, spacing_hz=250e3)], duration_s=8, seed=1))
    assert [alarm.details["bands"] for alarm in alarms] == [["0"]]


def test_a_second_replay_lists_no_outage_twice(tmp_path):
    snr = np.zeros((200, 2))
    snr[100:130, 0] = 30
    bands = [band for text in logs.write_log(tmp_path / "log.csv", snr, 1) for band in parse_bands(text)]
    for _ in range(2):
        keep(tmp_path / "h.db", Sensor([open_radio(tmp_path / "log.csv")], bands))
    with read_history(tmp_path / "h.db") as reader:
        assert [round(outage.duration_s) for outage in reader.outages(0, 2e9)] == [30]


def patterns(starts, hours=1.0, days=7, watched=lambda *_: True):
    """Of outages on bands 2 and 3, given as (day, hour) in Berlin. Summer time begins on day 3."""
    first = datetime(2026, 3, 26, tzinfo=BERLIN)
    starts_s = [(first + timedelta(days=day, hours=hour)).timestamp() for day, hour in starts]
    outages = [Outage(s, s + 3600 * hours, True, ("2", "3"), 2e6, 4e6, 10.0) for s in starts_s]
    found = find_patterns(outages, BANDS, watched, (first.timestamp(), first.timestamp() + 86400 * days), BERLIN)
    assert all(pattern.bands == ("2", "3") for pattern in found)
    return [(*pattern.hours, pattern.days, pattern.of_days) for pattern in found]


def test_a_pattern_follows_the_local_clock_and_may_span_midnight():
    assert patterns([(day, 23.25) for day in range(6)], days=6.5) == [("23:15", "00:15", 6, 6)]


def test_two_outages_a_day_are_two_patterns_however_short():
    starts = [(day, hour + 0.05 * (day - 1)) for day in range(3) for hour in (7, 19)]
    assert patterns(starts, hours=1 / 60, days=3) == [("07:00", "07:01", 3, 3), ("19:00", "19:01", 3, 3)]


def test_outages_at_scattered_times_or_on_few_days_are_no_pattern():
    assert not patterns([(day, 3 * day) for day in range(7)])
    assert not patterns([(0, 12), (1, 12)], days=2)
    assert not patterns([(0, 12), (1, 12), (2, 12)])


@pytest.mark.parametrize("minute", range(10))
def test_days_with_a_sweep_only_every_ten_minutes_count_against_a_pattern(minute):
    def watched(since_s, until_s):
        return (60 * minute - since_s) % 600 < until_s - since_s

    assert not patterns([(0, 12), (1, 12), (2, 12)], watched=watched)


def test_days_that_were_not_watched_do_not_count_against_a_pattern():
    assert patterns([(0, 12), (1, 12), (2, 12)], watched=lambda *_: False) == [("12:00", "13:00", 3, 3)]


@pytest.mark.parametrize(("text", "own"), [("20", ["20"]), ("868.1", ["868.1"]), ("[20, A]", ["20", "A"]), ("", [])])
def test_the_config_names_one_own_band_or_several(tmp_path, text, own):
    (config := tmp_path / "c.yaml").write_text(f"current: {text}\n")
    assert Settings.gather({}, config).current == own
