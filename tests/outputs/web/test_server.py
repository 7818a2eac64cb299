"""The dashboard's server, /status.json and /metrics."""

import http.client
import json
import socket
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

from sdr_sense import Band, Sensor, open_radio
from sdr_sense.errors import InputError
from sdr_sense.outputs import OutputOptions, make_output
from sdr_sense.outputs.web.server import Page

AWKWARD = 'a"b\\c{d}é'
BANDS = [Band(AWKWARD, 919.5e6, 920e6), Band("far", 902.5e6, 903e6), Band("farther", 912e6, 912.5e6)]


@contextmanager
def dashboard_after(slots, options=None, source="sim", bands=BANDS):
    with Sensor([open_radio(source, seed=1)], bands, slots=slots, seed=1) as sensor:
        dashboard = make_output("http://127.0.0.1:0", sensor.run, options or OutputOptions())
        dashboard.open()
        for step in sensor.steps():
            dashboard.write(step)
        dashboard.show(status := sensor.status())
        yield urlsplit(dashboard.url).port, status
        dashboard.close(status)


@pytest.fixture(scope="module")
def served():
    with dashboard_after(200) as port_and_status:
        yield port_and_status


def fetch(port, path, method="GET", **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def samples(port):
    families = text_string_to_metric_families(fetch(port, "/metrics")[1])
    return {(s.name.removeprefix("sdr_sense_"), *s.labels.values()): s.value for f in families for s in f.samples}


def test_status_is_the_summary(served):
    port, status = served
    assert json.loads(fetch(port, "/status.json")[1]) == json.loads(json.dumps(status.summary()))


def test_metrics_agree_with_the_status_in_the_official_parser(served):
    port, status = served
    found, band = samples(port), status.band(AWKWARD)
    assert found["band_occupancy_ratio", AWKWARD] == band.occupancy
    busy_s, observed_s = found["band_busy_seconds_total", AWKWARD], found["band_observed_seconds_total", AWKWARD]
    assert band.occupancy_low < busy_s / observed_s < band.occupancy_high
    assert found["band_looks_total", AWKWARD] == band.looks
    assert found["radio_up", "sim"] == 1
    assert found["slots_total",] == 200


def test_a_band_never_sensed_is_absent_from_the_metrics():
    with dashboard_after(1) as (port, status):
        (seen,) = (band.band for band in status.bands if band.looks)
        assert {key[1] for key in samples(port) if key[0].startswith("band_")} == {seen}


@pytest.mark.parametrize("path", ["/", "/live", "/live/run", "/status.json", "/metrics"])
def test_it_is_read_only_and_refuses_a_foreign_host(served, path):
    port, _ = served
    for host in ("example.org", f"127.0.0.1.example.org:{port}", "localhost@example.org", ""):
        assert fetch(port, path, Host=host)[0] == 403
    for host in (f"localhost:{port}", "LOCALHOST:1234", f"[::1]:{port}"):
        assert fetch(port, path, Host=host)[0] == 200
    assert {fetch(port, path, method)[0] for method in ("POST", "PUT", "DELETE")} == {405}
    assert fetch(port, path + "x")[0] == 404


def test_stalled_viewers_hold_up_neither_the_others_nor_the_end():
    with ExitStack() as viewers, dashboard_after(20) as (port, _):
        request = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
        for number in range(50):
            viewer = viewers.enter_context(socket.socket())
            viewer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            viewer.connect(("127.0.0.1", port))
            viewer.sendall(request * 5 if number % 2 else request[:20])  # one never reads, the other never finishes
        assert fetch(port, "/")[0] == 200
    with pytest.raises(ConnectionRefusedError):
        fetch(port, "/")


def test_a_slow_sweeper_fills_the_waterfall_at_its_own_pace(tmp_path):
    rows = (f"2026-03-01, 10:{minute:02}:00, 100000000, 101000000, 10000, 99{', -40' * 100}\n" for minute in range(9))
    (tmp_path / "log.csv").write_text("".join(rows))
    with dashboard_after(None, source=str(tmp_path / "log.csv"), bands=None) as (port, _):
        levels = json.loads(fetch(port, "/live/levels")[1])
    assert levels["end_s"] == [60 * minute for minute in range(1, 10)]
    assert levels["unit"] == "dB in 10 kHz"  # a log has no full scale


def test_a_page_is_made_once_for_all_viewers():
    made = []
    page = Page("text/plain", lambda: made.append(1) or b"x", keep_s=600)
    assert {page.body() for _ in range(50)} == {b"x"}
    assert made == [1]


@pytest.mark.parametrize(
    "url",
    ["http://127.0.0.1:99999", "http://127.0.0.1:web", "http:8080", "http://", "http://[::1", "http://127.0.0.1:0/a"],
)
def test_a_bad_address_gets_an_example(url):
    with Sensor([open_radio("sim")]) as sensor, pytest.raises(InputError, match=r"as in -F http://127\.0\.0\.1:8080"):
        make_output(url, sensor.run, OutputOptions())


def test_a_password_is_refused_and_not_repeated():
    with Sensor([open_radio("sim")]) as sensor, pytest.raises(InputError, match="no login") as caught:
        make_output("http://me:secret@127.0.0.1:0", sensor.run, OutputOptions())
    assert "secret" not in str(caught.value)


def test_a_port_in_use_is_named_before_any_file_is_made(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = cli("run", "sim", "-F", "html:r.html", "-F", f"http://127.0.0.1:{port}", status=2)
    assert f"port {port}: the port is in use" in done.stderr
    assert not (tmp_path / "r.html").exists()
