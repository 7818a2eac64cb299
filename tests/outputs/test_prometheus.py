"""The metrics, as a real Prometheus on loopback scrapes them from the test's own dashboard."""

import json
import shutil
import subprocess
from contextlib import ExitStack, suppress
from dataclasses import replace
from urllib.request import ProxyHandler, build_opener

import pytest

from sdr_sense import Band
from sdr_sense.outputs import OutputOptions, make_output
from sdr_sense.outputs.metrics import render_metrics
from sdr_sense.sensing import Run
from sdr_sense.sensing.sites import join_sites
from tests.brokers import free_port
from tests.sites import MINE, jam_story, site
from tests.waiting import wait_for


def after(kind):
    return next(status for step, status in jam_story() if any(event.event == kind for event in step.events))


def at_two_sites():
    return join_sites([site("attic", after("alarm")), site("barn", after("alarm"), 300, "it is offline")], 0.0)


@pytest.fixture
def needs_prometheus():
    if not shutil.which("prometheus"):
        pytest.skip("needs the package prometheus")


def test_prometheus_sees_an_alarm_come_and_go(needs_prometheus, tmp_path):
    ours, theirs = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    scrape = {"job_name": "sdr", "scrape_interval": "200ms", "static_configs": [{"targets": [ours]}]}
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [scrape]}))

    def query(name):
        with suppress(OSError), build_opener(ProxyHandler({})).open(f"http://{theirs}/api/v1/query?query={name}") as r:
            found = json.load(r)["data"]["result"]
            return {row["metric"].get("band", row["metric"].get("site")): float(row["value"][1]) for row in found}

    with ExitStack() as stack:
        bands = tuple(Band(*band[:3]) for band in after("alarm").bands)
        dashboard = make_output(f"http://{ours}", Run(bands, True, None), OutputOptions())
        dashboard.open()
        dashboard.show(after("alarm"))
        stack.callback(dashboard.close, after("alarm"))
        flags = [f"--web.listen-address={theirs}", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        process = stack.enter_context(subprocess.Popen(["prometheus", *flags], cwd=tmp_path, stderr=subprocess.DEVNULL))
        stack.callback(process.kill)

        wait_for(lambda: query("sdr_sense_band_alarm") == {MINE: 1, "other": 0})
        assert (query("sdr_sense_alarms_open"), query("sdr_sense_band_own")) == ({None: 1}, {MINE: 1})
        dashboard.show(after("alarm_end"))
        wait_for(lambda: query("sdr_sense_band_alarm") == {MINE: 0, "other": 0})
        assert (query("sdr_sense_alarms_open"), query("sdr_sense_alarms_total")) == ({None: 0}, {None: 1})
        dashboard.show(at_two_sites())
        wait_for(lambda: query("sdr_sense_site_up") == {"attic": 1, "barn": 0})
        assert query("sdr_sense_site_alarms_open") == {"attic": 1}


def test_promtool_finds_no_fault(needs_prometheus):
    for status in (after("alarm"), at_two_sites()):
        checked = subprocess.run(["promtool", "check", "metrics"], input=render_metrics(status), capture_output=True)
        assert checked.returncode == 0, checked.stderr


def test_the_advice_is_not_sure_while_a_radio_is_lost():
    status = after("alarm")
    (radio,), status = status.radios, replace(status, advice=status.advice._replace(sure=True))
    assert b"\nsdr_sense_advice_sure 1.0\n" in render_metrics(status)
    lost = radio._replace(radio="second", healthy=False)
    for radios in ((lost,), (radio, lost)):
        assert b"\nsdr_sense_advice_sure 0.0\n" in render_metrics(replace(status, radios=radios))
