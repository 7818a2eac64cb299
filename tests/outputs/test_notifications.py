"""`-F notify` against a loopback server of the test's own, and `-F exec` with real commands."""

import json
import logging
import shlex
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense.errors import InputError
from sdr_sense.outputs import OutputOptions, make_output
from sdr_sense.outputs.notifications import command, notifier
from sdr_sense.outputs.notifications.backlog import Backlog, Rate
from sdr_sense.sensing import Event, Run, Step
from tests.waiting import wait_for

TOKEN = "s3cret-t0ken"
NAME = "<b>$(touch x)</b> *1* \\n"


class Service(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.taken, self.status, self.awake = [], 200, threading.Event()
        self.awake.set()
        self.url = f"json://127.0.0.1:{self.server_port}/{TOKEN}"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        self.server.awake.wait()
        self.server.taken += [body] * (status == 200)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(self.path.encode())  # as services do that quote the token in an error

    def log_message(self, *_):
        pass


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Service() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.awake.set()
        server.shutdown()


@contextmanager
def sending(text):
    output = make_output(text, Run((), True, None), OutputOptions(name="attic"))
    output.open()
    try:
        yield output
    finally:
        output.close(None)


def event(kind="alarm", band="20", t_s=0.0):
    return Event(kind, None, t_s, {"bands": [band]}, f"{kind} on {band}.")


def step(*events):
    return Step([], [], list(events))


def appending(path):
    return f"exec:sh -c 'cat >> \"$0\"' {shlex.quote(str(path))}"


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def test_alarms_and_advice_are_sent_and_other_events_are_not(service):
    with sending(f"notify:{service.url}") as output:
        output.write(step(event("floor_rise"), event("alarm", NAME), event("alarm_end", NAME), event("advice")))
    assert [(body["title"], body["type"]) for body in service.taken] == [
        ("sdr-sense attic: alarm", "warning"),
        ("sdr-sense attic: alarm over", "success"),
        ("sdr-sense attic: new advice", "info"),
    ]
    assert service.taken[0]["message"] == f"alarm on {NAME}."


def test_a_run_tells_both_and_its_page_history_and_log_hold_no_token(service, cli, tmp_path):
    told = ["-F", f"notify:{service.url}", "-F", f"{appending(tmp_path / 'told')} {TOKEN}"]
    done = cli("run", "sim", "--slots", 300, "--seed", 1, *told, "-F", "json", "-F", "html:r.html", "--history", "h.db")
    best = json.loads(done.stdout.splitlines()[-1])["best"]
    assert lines(tmp_path / "told")[-1]["band"] == best and f"is now {best}," in service.taken[-1]["message"]
    written = [(tmp_path / name).read_text("latin-1") for name in ("told", "r.html", "h.db")]
    assert TOKEN not in "".join([done.stdout, done.stderr, *written])


@pytest.mark.parametrize(("markup", "live"), [("html", "<b>"), ("markdown", " *1*")])
def test_a_bands_name_stays_text_for_a_service_that_reads_markup(service, markup, live):
    with sending(f"notify:{service.url}?format={markup}") as output:
        output.write(step(event("alarm", NAME)))
    assert "touch" in service.taken[0]["message"] and live not in service.taken[0]["message"]


def test_a_bands_name_pages_nobody(service):
    with sending(f"notify:{service.url}") as output:
        output.write(step(event("alarm", "@everyone <@&1> <!channel>")))
    assert service.taken[0]["message"] == "alarm on @\u200beveryone <@\u200b&1> <\u200b!channel>."


def test_a_stuck_service_holds_up_neither_sensing_nor_the_end(service, monkeypatch):
    monkeypatch.setattr(notifier, "_PATIENCE_S", 0.1)
    service.awake.clear()
    began_s = time.monotonic()
    with sending(f"notify:{service.url}?rto=100") as output:
        for number in range(5000):
            output.write(step(event(band=f"{number}")))
    assert time.monotonic() - began_s < 50
    assert (output.dropped, service.taken) == (5000, [])


def test_what_a_failing_service_missed_is_sent_when_it_is_back_and_no_log_holds_the_token(service, monkeypatch, caplog):
    monkeypatch.setattr(notifier, "_FIRST_RETRY_S", 0.05)
    monkeypatch.setenv("ALARM_URL", service.url)
    caplog.set_level(logging.INFO)
    service.status = 401
    with sending("notify:$ALARM_URL") as output:
        output.write(step(event()))
        wait_for(lambda: "retried" in caplog.text)
        service.status = 200
        wait_for(lambda: service.taken)
    assert ([body["message"] for body in service.taken], output.dropped) == (["alarm on 20."], 0)
    assert TOKEN not in caplog.text


def test_a_storm_is_summarised_with_the_alarm_that_has_not_ended_first(service):
    storm = [event(kind, f"{number}") for number in range(400) for kind in ("alarm", "alarm_end")]
    with sending(f"notify:{service.url}") as output:
        output.write(step(*storm[:201], *storm[202:]))
    (body,) = service.taken
    assert body["message"].splitlines()[:2] == [
        "799 events came close together (alarm: 400, alarm over: 399). Among them:",
        "alarm on 100.",
    ]


@given(st.lists(st.floats(0, 30), max_size=80))
def test_the_rate_holds_and_every_event_is_accounted_for(gaps_s):
    backlog, now_s, sent = Backlog(Rate(burst=3, every_s=60)), 0.0, []
    for gap_s in [*gaps_s, None]:
        until_s = now_s + (1e6 if gap_s is None else gap_s)
        while (due_s := backlog.due_s()) <= until_s:
            sent.append((now_s := max(due_s, now_s), backlog.take(now_s).counts.total()))
        backlog.add(event(), now_s := until_s)
    assert sum(count for _, count in sent) == len(gaps_s)
    for first, (began_s, _) in enumerate(sent):
        assert all(k + 1 <= 3 + (t_s - began_s) / 60 + 1e-6 for k, (t_s, _) in enumerate(sent[first:]))


def test_a_command_gets_each_event_as_json_and_restless_advice_does_not_delay_an_alarm(tmp_path):
    with sending(appending(path := tmp_path / "told")) as output:
        for number in range(200):
            output.write(step(event("advice", f"{number}")))
            time.sleep(0.001)
        output.write(step(event("alarm", NAME)))
        wait_for(lambda: any(line["event"] == "alarm" for line in lines(path)))
    (alarm,) = [line for line in lines(path) if line["event"] == "alarm"]
    assert (alarm["bands"], alarm["sensor"], alarm["message"]) == ([NAME], "attic", f"alarm on {NAME}.")
    advice = [line for line in lines(path) if line["event"] == "advice"]
    assert len(advice) < 50 and advice[-1]["bands"] == ["199"]
    assert sum(1 + line.get("skipped", 0) for line in advice) == 200


def test_a_command_that_hangs_is_ended_with_its_children(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(command, "_TIMEOUT_S", 0.5)
    with sending(f"exec:sh -c 'sleep 100 & echo $! > {tmp_path}/child; wait' {TOKEN}") as output:
        output.write(step(event()))
    child = int((tmp_path / "child").read_text())
    wait_for(lambda: not any(p.pid == child and p.info["status"] != "zombie" for p in psutil.process_iter(["status"])))
    assert output.dropped == 1 and "was ended after" in caplog.text and TOKEN not in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"notify:nosuchservice://{TOKEN}", "cannot use the URL"),
        ("notify", "needs a colon"),
        (f"notify://{TOKEN}", "needs a colon"),
        (f"json://127.0.0.1/{TOKEN}", "write -F notify:json://"),
        ("notify:$NO_SUCH_VARIABLE", "not set"),
        (f"ntfy://{TOKEN}.json", "write -F notify:ntfy://"),
        ("exec:", "needs a command"),
        (f"exec:true '{TOKEN}", "quotes closed"),
        (f"exec:KEY={TOKEN} true", "cannot run 'KEY'"),
        (f"exec:cat {TOKEN} >> log", "no shell"),
    ],
)
def test_a_mistake_is_refused_at_the_start_without_its_token(text, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        make_output(text, Run((), True, None), OutputOptions())
    assert TOKEN not in str(refusal.value)


def test_without_apprise_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(InputError, match=r"sdr-sense\[notify\]"):
        make_output("notify:json://127.0.0.1", Run((), True, None), OutputOptions())
