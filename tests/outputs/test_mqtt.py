"""Against a real Mosquitto on loopback."""

import json
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from types import SimpleNamespace
from urllib.parse import quote

import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import Sensor, open_radio
from sdr_sense.errors import InputError
from sdr_sense.outputs import OutputOptions, make_output
from sdr_sense.outputs.mqtt import connection, link, messages
from sdr_sense.outputs.mqtt import output as mqtt_output
from sdr_sense.outputs.mqtt.address import parse_address
from sdr_sense.sensing import Event, Run, Step
from sdr_sense.units import format_time
from tests.sites import MINE, jam_story
from tests.waiting import wait_for

CONFIG = "homeassistant/device/sdr-sense_2fattic/config"
OWN = f"sdr-sense/attic/own/{quote(MINE, safe='')}"


@pytest.fixture(scope="module")
def sensor():
    with Sensor([open_radio("sim")], seed=1, slots=300) as sensor:
        list(sensor.steps())
        yield sensor


@contextmanager
def publishing(url, sensor):
    output = make_output(url, sensor.run, OutputOptions(name="attic"))
    output.open()
    output.show(sensor.status())
    try:
        yield output
    finally:
        output.close(sensor.status())


def happening(number):
    return Step([], [], [Event("floor_rise", None, number, {}, "The floor rose.")])


def test_a_short_run_delivers_its_events_and_final_summary(broker, cli):
    broker.start()
    heard = broker.listen()
    done = cli("run", "sim", "--slots", 400, "--name", "attic", "-F", broker.url, "-F", "json")
    *lines, summary = map(json.loads, done.stdout.splitlines())
    wait_for(lambda: heard.on("availability") == ["online", "offline"])
    happened = [(line["event"], line["t_s"]) for line in lines if line["event"] != "observation"]
    assert [(event["event"], event["t_s"]) for event in map(json.loads, heard.on("events"))] == happened != []
    assert json.loads(heard.on("advice")[-1])["band"] == summary["standing"]
    late = broker.listen()
    wait_for(lambda: late.on("summary") and late.on(CONFIG) and late.on("availability") == ["offline"])
    assert json.loads(late.on("summary")[0])["bands"] == summary["bands"]
    assert not late.on("advice")


def test_a_young_runs_summary_goes_again_whenever_its_evidence_has_doubled(sensor, monkeypatch):
    output, status = make_output("mqtt://127.0.0.1", sensor.run, OutputOptions(name="attic")), sensor.status()
    clock, sent_s = SimpleNamespace(now_s=0), []
    monkeypatch.setattr(mqtt_output, "time", SimpleNamespace(monotonic=lambda: clock.now_s))
    monkeypatch.setattr(output, "_summarise", lambda _: sent_s.append(clock.now_s))
    for clock.now_s in range(200):
        output.show(status)
    assert sent_s == [0, 2, 4, 8, 16, 32, 64, 124, 184]


def test_a_killed_sensor_goes_offline_by_its_will(broker):
    broker.start()
    heard = broker.listen()
    command = [sys.executable, "-m", "sdr_sense", "run", "sim", "-e", "1d", "--name", "attic", "-F", broker.url]
    with subprocess.Popen(command) as process:
        try:
            wait_for(lambda: heard.on("advice"))
        finally:
            process.kill()
    wait_for(lambda: heard.on("availability") == ["online", "offline"])


def test_it_announces_itself_again_whenever_it_may_have_been_forgotten(broker, sensor):
    with publishing(broker.url, sensor):  # before the broker is up, as after a power cut
        broker.start()
        first = broker.listen()
        wait_for(lambda: first.on(CONFIG))
        broker.stop()
        broker.start()
        heard = broker.listen()
        wait_for(lambda: heard.on(CONFIG) and heard.on("availability") and heard.on("summary"))
        for topic, payload in (("homeassistant/status", "online"), ("sdr-sense/attic/availability", "offline")):
            before = len(heard.on(CONFIG))
            heard.client.publish(topic, payload)
            wait_for(lambda: len(heard.on(CONFIG)) > before and heard.on("availability")[-1] == "online")  # noqa: B023
        assert set(heard.on(CONFIG)) == set(first.on(CONFIG))


def test_a_broker_that_stops_reading_costs_a_bounded_and_counted_backlog(broker, sensor, monkeypatch):
    monkeypatch.setattr(link, "MOST_EVENTS", 50)
    broker.start()
    heard = broker.listen()
    with publishing(broker.url, sensor) as output:
        wait_for(lambda: heard.on("summary"))
        broker.process.send_signal(signal.SIGSTOP)
        for number in range(1000):
            output.write(happening(number))
        dropped = output.dropped
        assert dropped >= 940
        broker.process.send_signal(signal.SIGCONT)
        wait_for(lambda: len(heard.on("events")) == 1000 - dropped)
    assert json.loads(heard.on("events")[-1])["t_s"] == 999


def test_a_stuck_broker_does_not_hold_up_the_end(broker, sensor, monkeypatch, caplog):
    monkeypatch.setattr(link, "_PATIENCE_S", 0.1)
    broker.start()
    heard = broker.listen()
    with publishing(broker.url, sensor) as output:
        wait_for(lambda: heard.on("summary"))
        broker.process.send_signal(signal.SIGSTOP)
    assert output.dropped >= 2
    assert "did not reach" in caplog.text


def test_a_replay_that_reached_no_broker_fails(broker, sensor):
    with pytest.raises(InputError, match=r"nothing reached .*refused"), publishing(broker.url, sensor):
        pass


def test_the_login_comes_from_the_environment_and_is_written_nowhere(broker, sensor, cli, tmp_path, monkeypatch):
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "users", "keeper", "s3cret!"], check=True)
    broker.start(f"password_file {tmp_path / 'users'}")
    monkeypatch.setenv("MQTT_USERNAME", "keeper")
    monkeypatch.setenv("MQTT_PASSWORD", "wrong")
    monkeypatch.setattr(connection, "_FIRST_ANSWER_S", 30)
    with pytest.raises(InputError, match="refuses the login"), publishing(broker.url, sensor):
        pass
    monkeypatch.setenv("MQTT_PASSWORD", "s3cret!")
    done = cli("run", "sim", "--slots", 20, "-F", broker.url, "-F", "json", "--history", "h.db")
    assert not re.search("keeper|s3cret", done.stdout + done.stderr + (tmp_path / "h.db").read_text("latin-1"))


def test_tls_checks_the_authority_and_the_host_name(broker, sensor, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=broker"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*making.split(), *names, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    broker.start("allow_anonymous true", f"certfile {certificate}", f"keyfile {key}")
    monkeypatch.setattr(connection, "_FIRST_ANSWER_S", 30)
    with pytest.raises(InputError, match="self.signed"), publishing(f"mqtts://127.0.0.1:{broker.port}", sensor):  # noqa: RUF043
        pass
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with pytest.raises(InputError, match="mismatch"), publishing(f"mqtts://localhost:{broker.port}", sensor):
        pass
    with publishing(f"mqtts://127.0.0.1:{broker.port}", sensor) as output:
        pass
    assert output.dropped == 0


@pytest.mark.parametrize(
    "url",
    [
        "mqtt://me:s3cret@host",
        "mqtt://me:s3cret/x@host",
        "mqtt://host?password=s3cret",
        "mqtt://host:1,pass=s3cret",
        "mqtt://host,pass=s3cret",
        "mqtt://host/s3cret+",
        "mqtt://host:0",
        "mqtt://a..b",
        "mqtt://",
        "host",
    ],
)
def test_a_bad_address_is_refused_without_being_repeated(url):
    with pytest.raises(InputError) as refusal:
        parse_address(url, "attic")
    assert "s3cret" not in str(refusal.value)


def test_prefixes_and_default_ports():
    address = parse_address("MQTTS://[::1]/home/radio/?discovery=ha", "attic")
    assert (address.host, address.port, address.discovery_prefix) == ("::1", 8883, "ha")
    assert address.topic("advice") == "home/radio/attic/advice"


@given(st.lists(st.text("a_/+#%2f5é. $", min_size=1, max_size=3).filter(str.strip), min_size=2, unique=True))
def test_distinct_names_get_distinct_topics_and_ids(names):
    addresses = [parse_address("mqtt://host", name) for name in names]
    assert len({a.topic("advice") for a in addresses}) == len({a.device_id for a in addresses}) == len(names)
    for address in addresses:
        assert re.fullmatch(r"sdr-sense/[^/+#]+/advice", address.topic("advice"))
        assert re.fullmatch(r"[A-Za-z0-9_-]+", address.device_id)


def test_home_assistants_templates_read_the_advice(sensor):
    def states(status):
        components = messages.discovery(parse_address("mqtt://host", "attic"))["components"]
        templates = {
            k: jinja2.Template(c["value_template"], undefined=jinja2.StrictUndefined) for k, c in components.items()
        }
        return {key: template.render(value_json=messages.advice(status)) for key, template in templates.items()}

    status = sensor.status()
    band, shown = status.band(status.advice.best), states(status)
    assert (shown["band"], shown["radio"]) == (band.band, "OFF")
    assert float(shown["frequency"]) == (band.low_hz + band.high_hz) / 2e6
    assert float(shown["occupancy"]) == pytest.approx(100 * band.occupancy)
    blank = states(replace(status, advice=status.advice._replace(best=None, free_now=None)))
    assert {blank[key] for key in ("band", "frequency", "occupancy", "free_now", "noise")} == {"None"}


def test_an_alarm_reaches_the_events_the_problem_sensors_and_the_own_bands_figures(broker, monkeypatch):
    monkeypatch.setattr(mqtt_output, "_CHANGE_EVERY_S", 0)
    monkeypatch.setattr(mqtt_output, "_ADVICE_EVERY_S", 0)
    monkeypatch.setattr(mqtt_output, "_MINUTE_S", 5)
    broker.start()
    heard, output = broker.listen(), make_output(broker.url, Run((), True, None), OutputOptions(name="attic"))
    output.open()
    for step, status in (story := jam_story()):
        output.write(step)
        output.show(status)
        wait_for(lambda: format_time(status.time_s) in "".join(heard.on(OWN)))  # noqa: B023
    output.close(story[-1][1])
    events = [event for event in map(json.loads, heard.on("events")) if event["event"] != "advice"]
    assert [(event["event"], event["bands"]) for event in events] == [("alarm", [MINE]), ("alarm_end", [MINE])]

    device = json.loads(heard.on(CONFIG)[0])
    shown = {}
    for entity in device["components"].values():
        assert MINE not in entity["value_template"]
        template = jinja2.Template(entity["value_template"], undefined=jinja2.StrictUndefined)
        states = heard.on(entity.get("state_topic", device["state_topic"]))
        shown[entity["name"]] = [template.render(value_json=json.loads(state)) for state in states]
    for name in ("Alarm", f"{MINE} alarm"):
        assert [state for state, _ in groupby(shown[name])] == ["OFF", "ON", "OFF"]
    assert device["components"]["alarm"]["device_class"] == "problem"
    occupancy = [float(state) for state in shown[f"{MINE} occupancy"] if state != "None"]
    assert max(occupancy) > 10 > min(occupancy)
    attributes = jinja2.Template(device["components"]["alarm"]["json_attributes_template"])
    during = next(advice for advice in map(json.loads, heard.on("advice")) if advice["alarm"])
    assert json.loads(attributes.render(value_json=during))["alarms"][0]["bands"] == [MINE]
