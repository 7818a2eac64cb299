"""The report and the dashboard, in a real browser."""

import base64
import io
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from sdr_sense import Band, Sensor, open_radio
from sdr_sense.bands import grid
from sdr_sense.outputs import OutputOptions, make_output

DESKTOP, PHONE = 1280, 360
QUIET = ("--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync")
BANDS = ("-f", "<b>x</b>=919.5M:920M", "-f", '"><img src=x>{{7*7}}=902.5M:903M')
PATIENT = {"timeout": 40_000}


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("needs the chromium package")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", *QUIET])


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": DESKTOP, "height": 800}) as context:
        page = context.new_page()
        page.errors, page.urls = [], []
        page.on("console", lambda message: page.errors.append(message.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("request", lambda request: page.urls.append(request.url))
        yield page


def check_layout(page):
    """At both widths nothing sticks out, and no two labels of an axis touch."""
    for width in (PHONE, DESKTOP):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth)")
        axes = page.evaluate(
            """[...document.querySelectorAll('.x')].map(axis => [...axis.children]
            .map(label => label.getBoundingClientRect()).filter(box => box.width).flatMap(b => [b.left, b.right]))"""
        )
        assert all(edges and edges == sorted(edges) for edges in axes)


def picture(page, title):
    """A chart's image, as (rows, columns, RGBA)."""
    data = page.get_by_alt_text(title).get_attribute("src").partition(",")[2]
    return np.array(Image.open(io.BytesIO(base64.b64decode(data))).convert("RGBA"), int)


def write_report(folder, source, bands, zone=None, **settings):
    with Sensor([open_radio(str(source), timezone=zone)], bands, seed=1, **settings) as sensor:
        report = make_output(f"html:{folder}/r.html", sensor.run, OutputOptions(timezone=zone))
        report.open()
        for step in sensor.steps():
            report.write(step)
        report.close(sensor.status())


@contextmanager
def serving(folder, port, *arguments):
    command = [sys.executable, "-m", "sdr_sense", "run", "sim", *arguments, "-F", f"http://127.0.0.1:{port}"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as child:
        try:
            yield next(found for line in child.stderr if (found := re.search(r"http://127.0.0.1:(\d+)/", line)))
        finally:
            child.terminate()
        assert "Traceback" not in child.stderr.read()
        assert child.wait() == 0


def test_report_puts_the_advice_first_and_keeps_names_as_text(page, cli, tmp_path):
    cli("run", "sim", *BANDS, "-e", "3s", "--seed", 1, "--level-offset", -50, "-F", "html:r.html")
    page.goto((tmp_path / "r.html").as_uri())
    assert page.locator("section").first.locator("h1").text_content() == "Best band: <b>x</b> (919.75 MHz)"
    assert page.locator("bdi").all_inner_texts()[:2] == ["<b>x</b>", '"><img src=x>{{7*7}}']
    assert page.locator("h2").all_inner_texts() == [
        *("Bands, best first", "Spectrum", "Waterfall", "Occupancy by band"),
        *("Occupancy over time", "Where the looks went", "Settings"),
    ]
    assert "Level in dBm" in page.inner_text("main")
    check_layout(page)
    assert not page.errors


def test_report_of_ten_thousand_bands_stays_small_and_readable(page, tmp_path):
    bands = [Band(f"channel-number-{k}", 800e6 + k * 25e3, 800e6 + (k + 1) * 25e3) for k in range(10_000)]
    write_report(tmp_path, "sim", bands, slots=10)
    assert (tmp_path / "r.html").stat().st_size < 1e6
    page.goto((tmp_path / "r.html").as_uri())
    assert page.locator("tr:visible").count() < 20
    check_layout(page)


def test_report_draws_a_hole_in_a_log_as_a_gap(page, tmp_path):
    rng = np.random.default_rng(1)
    with (tmp_path / "log.csv").open("w") as log:
        for minute in [*range(60), *range(120, 180)]:
            levels = -40 + rng.normal(0, 0.1, 100)
            levels[40:45] += 20 * (minute >= 120)
            stamp = f"2026-03-01, {10 + minute // 60}:{minute % 60:02}:00"
            print(stamp, 100_000_000, 101_000_000, 10_000, 1000, *levels.round(2), sep=", ", file=log)
    write_report(tmp_path, tmp_path / "log.csv", grid(100.1e6, 100.9e6, 100e3), "Asia/Tokyo")
    page.goto((tmp_path / "r.html").as_uri())
    for seen in (picture(page, "Waterfall")[:, 100, 3] > 0, picture(page, "Occupancy over time")[0, :, 3] > 0):
        thirds = [part[1:-1] for part in np.array_split(seen, 3)]
        assert thirds[0].all() and not thirds[1].any() and thirds[2].all()
    assert np.flatnonzero(picture(page, "Each band by hour")[0, :, 3]).tolist() == [10, 12]
    assert "12:00, 100.0%" in page.locator("tr", has_text="100.45").inner_text()


def test_report_of_a_real_survey_shows_day_and_night_offline(page, tmp_path, real_data):
    write_report(tmp_path, real_data / "sweeps/hf_1-30MHz_38h.csv.gz", None, "UTC")
    assert (tmp_path / "r.html").stat().st_size < 2e6
    page.goto(url := (tmp_path / "r.html").as_uri())
    assert [asked for asked in page.urls if not asked.startswith("data:")] == [url]
    assert not page.errors
    check_layout(page)
    # The ionosphere carries 3.5 MHz by night. The log begins at 07:10, and its axis runs from 2 to 30 MHz.
    waterfall = picture(page, "Waterfall")
    hour = (7.2 + np.linspace(0, 37.7, len(waterfall))) % 24
    red = waterfall[:, round(waterfall.shape[1] * 1.5 / 28), 0]
    assert np.median(red[(hour > 19) | (hour < 5)]) > np.median(red[(hour > 8) & (hour < 16)]) + 80
    assert {"Level over time", "Occupancy by hour"} < set(page.locator("h2").all_inner_texts())


def test_dashboard_updates_goes_stale_and_survives_a_restart(page, tmp_path):
    with serving(tmp_path, 0, *BANDS) as url:
        page.goto(url[0])
        expect(page.locator("h1")).to_have_text("Best band: <b>x</b> (919.75 MHz)", **PATIENT)
        for _ in range(2):
            expect(page.locator(".detail")).not_to_have_text(page.inner_text(".detail"), **PATIENT)
        assert page.locator("bdi").all_inner_texts()[:2] == ["<b>x</b>", '"><img src=x>{{7*7}}']
        looked = picture(page, "Where it is looking")[..., 3].any(axis=1)
        assert looked[:8].any() and not looked.all()  # the newest rows are at the top
        check_layout(page)
        assert not page.errors
        assert all(asked.startswith((url[0], "data:")) for asked in page.urls)
    expect(page.locator("#stale")).to_contain_text("Reconnecting", **PATIENT)
    expect(page.locator("#stale")).to_be_visible()
    with serving(tmp_path, url[1], "-f", "new=919.5M:920M", "--history", "h.db"):
        expect(page.locator("h1")).to_contain_text("new", **PATIENT)
        expect(page.locator("#stale")).to_be_hidden(**PATIENT)
    # All that the browser has to say is that nobody answered in between.
    assert all(error.startswith("Failed to load resource: net::ERR_") for error in page.errors)


def test_dashboard_shows_a_lost_radio_dropped_items_and_a_loop_that_stands_still(page):
    with Sensor([open_radio("sim")], slots=5) as sensor:
        dashboard = make_output("http://127.0.0.1:0", sensor.run, OutputOptions())
        dashboard.open()
        sensor.radios[0].healthy = False
        next(sensor.steps())  # in which the loss is noticed
        dashboard.show(replace(sensor.status(), dropped={"mqtt": 1234}))
        page.goto(dashboard.url)
        assert "Lost sim" in page.inner_text(".alarm")
        assert "mqtt output could not keep up, and dropped 1,234" in page.inner_text(".notice")
        expect(page.locator("#stale")).to_contain_text("Waiting for the sensor", **PATIENT)
        dashboard.close(sensor.status())


def test_a_sweep_log_has_no_full_scale(cli, tmp_path):
    levels = ", ".join(["-20.00", "-20.10"] * 16)
    rows = (f"2026-01-01, 00:00:{second:02}, 100000000, 100320000, 10000, 100, {levels}\n" for second in range(20))
    (tmp_path / "log.csv").write_text("".join(rows))
    cli("run", "log.csv", "-F", "html:log.html")
    assert "Level in dB in 10 kHz" in (tmp_path / "log.html").read_text()
