"""`sdr-sense report` on several histories, and on a real Mosquitto on loopback."""

import csv
import json
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import replace
from urllib.request import ProxyHandler, build_opener

import orjson
import pytest
import typer
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense.cli.report import report
from sdr_sense.errors import InputError
from sdr_sense.history import History
from sdr_sense.lab.races import IdealSensor
from sdr_sense.outputs import OutputOptions, make_output
from sdr_sense.outputs.mqtt import watch
from sdr_sense.outputs.mqtt.address import parse_address
from sdr_sense.outputs.mqtt.reading import read_summary
from sdr_sense.sensing import Run
from sdr_sense.sensing.patterns import Pattern
from sdr_sense.sensing.sites import Site, join_sites
from sdr_sense.sensing.wording import explanation
from sdr_sense.units import format_time
from tests.brokers import free_port
from tests.scenes import scene
from tests.sites import MINE, jam_story, sensed
from tests.waiting import wait_for

ATTIC, BARN = (0, 0.6, 0.1), (1, 0, 0.1)
BANDS = ["a=868.0M:868.2M", "b=868.3M:868.5M", "=c=868.6M:868.8M"]


def run_report(*arguments, status=0, **options):
    with pytest.raises(typer.Exit) as ending:
        report(list(map(str, arguments)), **options)
    assert ending.value.exit_code == status


def keep(path, busy_hz, bands=BANDS, start="2026-03-01T12:00:00Z", from_s=0):
    path.parent.mkdir(exist_ok=True)
    timing = {"slot": "1s", "duty": {"jump": {0: 0, from_s: 1}}}
    radio = scene(bands, {"center": busy_hz, "width": 150e3, "snr_db": 12, **timing}, start=start)
    with IdealSensor([radio], seed=1, duration_s=1.4 * from_s + 2, dwell_s=0.02) as sensor:
        history = History(path, sensor, None)
        sensor.start()
        history.open()
        for step in sensor.steps():
            history.write(step)
        history.close(sensor.status())
    return path


@pytest.fixture(scope="module")
def histories(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sites")
    return keep(folder / "attic" / "history.db", 868.1e6), keep(folder / "[barn]" / "history.db", 868.4e6)


def test_histories_give_one_answer_in_every_output(histories, tmp_path, capfd):
    files = [f"{kind}:{tmp_path / kind}" for kind in ("json", "csv", "html")]
    run_report(*histories, output=[*files, "best"])
    shown = capfd.readouterr()
    assert shown.out == "=c\n" and "Best band: =c" in shown.err and "[barn]" in shown.err
    *events, summary = map(json.loads, (tmp_path / "json").read_text().splitlines())
    assert {event["site"] for event in events} == {"attic", "[barn]"}
    assert [(site["site"], site["age_s"], len(site["bands"])) for site in summary["sites"]] == [
        ("[barn]", 0, 3),
        ("attic", 0, 3),
    ]
    assert (summary["best"], [band["site"] for band in summary["bands"][:2]]) == ("=c", ["attic", "[barn]"])
    a, _, c = csv.DictReader((tmp_path / "csv").read_text().splitlines())
    assert float(a["occupancy at attic"]) > 0.9 > 0.1 > float(a["occupancy at [barn]"]) and c["band"] == "'=c"
    assert "=c" in BeautifulSoup((tmp_path / "html").read_text(), "html.parser").h1.text


def test_a_history_that_ended_earlier_or_lacks_a_band_is_said_to(histories, tmp_path, capfd):
    old = keep(tmp_path / "old.db", 868.4e6, BANDS[:2], start="2026-03-01T09:00:00Z")
    run_report(histories[0], f"shed={old}", output=["best"], status=3)
    said = capfd.readouterr().err
    assert "shed is silent: its history ends 3 h before" in said and "Left out =c: not sensed at shed." in said
    run_report(histories[0], old, since="2026-03-01T11:00Z")
    assert "old is silent: its history has nothing in this range." in capfd.readouterr().out


def test_a_sites_outage_is_listed_at_its_true_time(histories, tmp_path, capfd):
    history = keep(tmp_path / "shed.db", 868.4e6, start="2026-03-01T11:59:00Z", from_s=30)
    run_report(histories[0], history, output=["json"], timezone="UTC")
    shown = capfd.readouterr()
    *events, summary = map(json.loads, shown.out.splitlines())
    (alarm,), (outage,) = [event for event in events if event["event"] == "alarm"], summary["outages"]
    assert (alarm["site"], outage["site"], outage["bands"]) == ("shed", "shed", ["b"])
    assert alarm["start_s"] == pytest.approx(30, abs=2) and "Outages at shed" in shown.err


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (["{0}", "{0}"], {}, "given twice"),
        (["x={0}", "x={1}"], {}, "same name"),
        (["{0}", "missing.db"], {}, "no history file at missing.db"),
        (["tcp://127.0.0.1:1"], {}, "written as mqtt://"),
        (["{0}", "mqtt://127.0.0.1:1"], {}, "on its own"),
        (["{0}", "{1}"], {"since": "2027-01-01"}, "none of the histories"),
        (["{0}", "{1}"], {"output": ["http://127.0.0.1:0"]}, "give `report` a broker"),
        (["{0}", "{1}"], {"output": ["rtl_power:x"]}, "not for several sites"),
        (["{0}", "{1}"], {"output": ["json", "csv"]}, "would mix"),
    ],
)
def test_a_mistake_is_refused(histories, arguments, options, cause):
    with pytest.raises(InputError, match=cause):
        report([text.format(*histories) for text in arguments], **options)


def sensor_on(broker, name, duties):
    output = make_output(broker.url, Run((), True, None), OutputOptions(name=name))
    output.open()
    output.show(sensed(*duties))
    return output


def payload(duties, **changes):
    return orjson.dumps(sensed(*duties).summary() | {"sent": format_time(time.time())} | changes)


def retain(listener, topic, content):
    listener.client.publish(f"sdr-sense/{topic}", content, qos=1, retain=True).wait_for_publish()


def test_a_broker_that_is_down_or_empty_is_an_error(broker):
    with pytest.raises(InputError, match="refused; check the address"):
        report([broker.url])
    broker.start()
    with pytest.raises(InputError, match="no sensor has published"):
        report([broker.url])


def test_what_a_broker_has_retained_gives_the_answer_and_says_who_is_silent(broker, capfd):
    broker.start()
    heard = broker.listen()
    retain(heard, "attic/summary", payload(ATTIC))
    retain(heard, "the%20barn/summary", payload(BARN, sent=format_time(time.time() - 600)))
    retain(heard, "ahead/summary", payload(ATTIC, sent=format_time(time.time() + 3600)))
    retain(heard, "junk/summary", b'{"bands": [{"band": "0", "low_hz": 1, "high_hz": 2, "looks": 1, "occupancy": -1}]}')
    retain(heard, "deaf/summary", payload(ATTIC, radios=[{"healthy": False, "settings": {"receiver": ""}}]))
    run_report(broker.url, output=["json"])
    summary = json.loads(capfd.readouterr().out)
    sites = {site["site"]: site for site in summary["sites"]}
    assert (summary["best"], summary["sure"], sites["attic"]["silent"]) == ("2", False, None)
    assert 600 <= sites["the barn"]["age_s"] < 700 and "not reported" in sites["the barn"]["silent"]
    assert sites["ahead"]["silent"].endswith("or its clock is wrong")
    assert "occupancy" in sites["junk"]["silent"] and sites["deaf"]["silent"] == "its radio is lost"
    run_report(broker.url, site=["attic", "cellar"], output=["best"], status=3)
    shown = capfd.readouterr()
    assert shown.out == "" and "cellar is silent" in shown.err
    run_report(broker.url, site=["attic"], output=["best"])
    assert capfd.readouterr().out == "0\n"


def test_two_sensors_with_one_name_both_warn_and_give_no_advice(broker, capfd, caplog):
    broker.start()
    heard = broker.listen()
    attic = sensor_on(broker, "pi", ATTIC)
    wait_for(lambda: heard.on("sdr-sense/pi/summary"))
    assert "Another sensor" not in caplog.text
    barn = sensor_on(broker, "pi", BARN)
    wait_for(lambda: caplog.text.count("Another sensor is also called pi") == 2)
    attic.close(sensed(*ATTIC))
    barn.close(sensed(*BARN))
    retain(heard, "pi/availability", "online")
    run_report(broker.url, output=["best"], status=3)
    assert "several sensors have this name; give each its own --name" in capfd.readouterr().err


def test_a_deleted_site_is_forgotten_and_too_many_are_said_to_be(broker, monkeypatch):
    monkeypatch.setattr(watch, "MOST_SITES", 2)
    broker.start()
    heard = broker.listen()
    with closing(watch.Watch(parse_address(broker.url))) as watching:
        watching.open()

        def names():
            watching.take()
            return [site.name for site in watching.sites()]

        for name, content, expected in (("a", payload(BARN), ["a"]), ("a", b"", []), ("b", payload(BARN), ["b"])):
            retain(heard, f"{name}/summary", content)
            wait_for(lambda: names() == expected)  # noqa: B023
        for name in "cd":
            retain(heard, f"{name}/summary", payload(ATTIC))
        wait_for(lambda: names() == ["b", "c", "(others)"])


def test_a_site_that_would_bring_too_many_bands_is_silent(broker, monkeypatch, capfd):
    monkeypatch.setattr(watch, "MAX_BANDS", 4)
    broker.start()
    first = sensed(*ATTIC).bands[0]._asdict()
    retain(talker := broker.listen(), "attic/summary", payload(ATTIC))
    retain(talker, "wide/summary", payload(ATTIC, bands=[first | {"band": f"{k}"} for k in range(5)]))
    run_report(broker.url, output=["best"], status=3)
    shown = capfd.readouterr()
    assert "Best band: 0" in shown.err
    assert "wide is silent: its latest summary cannot be used (the sites would" in shown.err


def test_summaries_that_a_broker_drops_from_a_full_queue_are_asked_for_again(broker, monkeypatch):
    monkeypatch.setattr(watch, "_LOST_S", 0.2)
    monkeypatch.setattr(watch, "_BATCH", 4)
    broker.start("allow_anonymous true", "max_queued_messages 10")
    talker, large = broker.listen("nothing"), payload(ATTIC, padding=" " * 500_000)
    for number in range(60):
        retain(talker, f"{number}/availability", "online")
        retain(talker, f"{number}/summary", large)
    with closing(watch.Watch(parse_address(broker.url))) as watching:
        watching.open()
        watching.catch_up()
        watching.take()
        assert [site.silent for site in watching.sites()] == [None] * 60


def test_it_stays_live_through_a_malformed_message_a_restart_and_a_sensor_that_ends(broker, tmp_path):
    url, told = f"http://127.0.0.1:{free_port()}", tmp_path / "told"

    def state():
        with suppress(OSError), build_opener(ProxyHandler({})).open(f"{url}/status.json") as answer:
            summary = json.load(answer)
            return summary["best"], {site["site"]: site["silent"] for site in summary["sites"]}

    broker.start()
    command = [sys.executable, "-m", "sdr_sense", "report", broker.url, "-F", url, "-F", f"exec:tee -a {told}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for(lambda: state() == (None, {}))
            attic = sensor_on(broker, "attic", ATTIC)
            wait_for(lambda: state() == ("0", {"attic": None}))
            barn = sensor_on(broker, "barn", BARN)
            wait_for(lambda: state() == ("2", {"attic": None, "barn": None}))
            retain(broker.listen(), "barn/summary", b"\xff{")
            wait_for(lambda: "cannot be used" in (state()[1]["barn"] or ""))
            broker.stop()
            wait_for(lambda: state()[1]["attic"] == "the broker cannot be reached")
            broker.start()
            wait_for(lambda: state() == ("2", {"attic": None, "barn": None}))
            barn.write(next(step for step, status in jam_story() if status.alarms))
            barn.close(sensed(*BARN))
            wait_for(lambda: state() == ("2", {"attic": None, "barn": "it is offline"}))
            attic.close(sensed(*ATTIC))
        finally:
            process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert process.returncode == 0 and "Traceback" not in err and "Best band: 2" in out
    events = [json.loads(line) for line in told.read_text().splitlines()]
    assert [event["band"] for event in events if event["event"] == "advice"] == ["0", "2"]
    (alarm,) = [event for event in events if event["event"] == "alarm"]
    assert (alarm["site"], alarm["bands"]) == ("barn", [MINE]) and alarm["message"].startswith("At barn: Alarm on")


def test_a_summary_of_the_first_release_is_read():
    kept = ("band", "low_hz", "high_hz", "looks", "unknown_looks", "occupancy", "occupancy_low", "occupancy_high")
    sites = []
    for duties in (ATTIC, BARN):
        bands = [{key: getattr(band, key) for key in (*kept, "left_out")} for band in sensed(*duties).bands]
        sites.append(Site(f"{duties}", read_summary(payload(duties, bands=bands, later="key")).results, 0))
    assert join_sites(sites, None).advice.best == "2"


ODD = st.sampled_from([None, 0, 1, -1, 0.5, 1e15, 1e300, "", "\x1b[2J", "watch only", [], {}, True])


@pytest.mark.filterwarnings("error")
@given(st.dictionaries(st.sampled_from([*sensed(*ATTIC).bands[0]._fields]), ODD, min_size=1, max_size=2), st.booleans())
def test_any_odd_figure_is_refused_or_leaves_an_answer(changes, alone):
    status = sensed(*ATTIC)
    odd = payload(ATTIC, bands=[status.bands[0]._asdict() | changes, status.bands[1]._asdict()])
    with suppress(InputError):
        results = read_summary(odd).results
        others = [] if alone else [Site("barn", read_summary(payload(BARN)).results, 0)]
        try:
            joint = join_sites([Site("odd", results, 0), *others], None)
        except InputError as error:
            pytest.fail(f"it was taken, and then failed: {error}")
        assert "\x1b" not in "".join(explanation(joint))
        assert json.dumps(joint.summary(), allow_nan=False)


def test_a_sites_alarm_own_band_and_daily_pattern_come_through_its_summary():
    jammed = next(status for _, status in jam_story() if status.alarms)
    evenings = Pattern(("other",), 868.5e6, 868.7e6, 18 * 3600, 7200.0, 3, 3, "CET")
    results = read_summary(orjson.dumps(replace(jammed, patterns=(evenings,)).summary())).results
    status = join_sites([Site("attic", results, 0)], None)
    assert (status.own, status.sites[0].patterns, status.advice.best) == ((MINE,), (evenings,), "other")
    assert status.summary()["alarms"] == [jammed.alarms[0].as_dict() | {"site": "attic"}]
    assert f"At attic: Alarm on your band {MINE}" in " ".join(explanation(status))
