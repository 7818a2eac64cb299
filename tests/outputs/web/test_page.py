"""The report and the dashboard in a real browser, on a screen of one pixel to the point."""

import re
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from importlib.resources import files
from urllib.parse import urlsplit
from urllib.request import urlopen

import numpy as np
import pytest
from playwright.sync_api import expect

from sdr_sense import Band, Sensor, open_radio
from sdr_sense.assignment.request import make_needs
from sdr_sense.bands import grid
from sdr_sense.cli.report import report
from sdr_sense.cli.session import run_session
from sdr_sense.cli.settings import Settings
from sdr_sense.errors import RadioError
from sdr_sense.history import History
from sdr_sense.lab.races import IdealSensor
from sdr_sense.outputs import OutputOptions, make_output
from sdr_sense.plans import load_plan
from sdr_sense.sensing import Run
from sdr_sense.sensing.assigner import Assigner
from sdr_sense.sensing.scan import Scanner
from sdr_sense.sensing.sites import join_sites
from sdr_sense.units import format_seconds
from tests.browser import CHROMIUM, DESKTOP, PHONE, Chart, chromium, column, fits, runs_of
from tests.scenes import channels, scene
from tests.sites import sensed, site
from tests.test_formatting import EDGES, VALUES
from tests.waiting import wait_for

expect.set_options(timeout=40_000)  # only to end a test that has failed

MARKUP = '</script><!--<img src=x onerror="alert(1)">{{7*7}}$$x$$'
HEBREW, ARABIC = "ערוץ 7", "قناة الطوارئ 2"
MESH = {"center": "916.125M", "width": "200k", "snr_db": 18}  # on Meshtastic's slot 57
# A page opened at "#levels" draws only that section of charts. Most tests look at one, and each costs 0.3 s.
ONLY_THE_NAMED_CHARTS = """addEventListener("DOMContentLoaded", () => {
    for (const section of location.hash ? document.querySelectorAll("section.charts") : [])
        if (!location.hash.includes(section.id))
            Object.defineProperty(section, "hidden", { get: () => true, set() {} });
})"""


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs the chromium package")
    with chromium("--js-flags=--max-opt=1") as browser:  # no page lives long enough to repay more compiling
        yield browser


@pytest.fixture(scope="module")
def desktop(browser):
    with browser.new_context(viewport=DESKTOP) as context:
        context.add_init_script(ONLY_THE_NAMED_CHARTS)
        yield context.new_page()


@pytest.fixture
def page(desktop):
    """No test may leave an error in the console, other than that its server has gone."""
    errors = []
    listeners = {"console": lambda message: errors.append(message.text), "pageerror": lambda e: errors.append(str(e))}
    for event, listener in listeners.items():
        desktop.on(event, listener)
    desktop.set_viewport_size(DESKTOP)
    yield desktop
    if desktop.url.startswith("http"):  # or it would go on asking
        desktop.goto("about:blank")
    for event, listener in listeners.items():
        desktop.remove_listener(event, listener)
    assert [error for error in errors if "net::ERR_CONNECTION" not in error] == []


@pytest.fixture
def saved(tmp_path):
    return tmp_path / "r.html"


def save(path, sensor, each_step=lambda: None, **options):
    """Run to the end into a report, and return the closing status."""
    with sensor, ExitStack() as stack:
        outputs = [make_output(f"html:{path}", sensor.run, OutputOptions(overwrite=True, **options))]
        outputs += [History(options["history"], sensor)] if "history" in options else []
        sensor.start()
        for output in reversed(outputs):
            output.open()
            stack.callback(lambda output=output: output.close(sensor.status()))
        for step in sensor.steps():
            for output in outputs:
                output.write(step)
            each_step()
        return sensor.status()


def meshtastic(**options):
    return Sensor([scene([], MESH)], load_plan("meshtastic-us").bands, seed=1, dwell_s=0.002, current="20", **options)


class Served:
    """A dashboard whose sensor moves only when it is told to."""

    def __init__(self, sensor, port=0):
        self.sensor, self._steps = sensor, sensor.steps()
        self.dashboard = make_output(f"http://127.0.0.1:{port}", sensor.run, OutputOptions())
        self.dashboard.open()

    def sense(self, until_s, **changes):
        while self.sensor.now_s < until_s and (step := next(self._steps, None)):
            self.dashboard.write(step)
        self.dashboard.show(status := replace(self.sensor.status(), **changes))
        return status


@contextmanager
def serving(sensor, port=0):
    with sensor:
        served = Served(sensor, port)
        try:
            yield served
        finally:
            served.dashboard.close(sensor.status())


def test_any_slot_can_be_looked_up_and_the_page_holds_still(page):
    with serving(meshtastic()) as served:
        status = served.sense(2.5)
        page.goto(f"{served.dashboard.url}#levels")
        expect(page.locator(".own")).to_contain_text("20 (906.875 MHz)")
        Chart(page, "Waterfall")
        page.locator("#bands th").get_by_text("Rank").click()
        order = column(page, "bands", "Band")
        assert order == [band.band for band in status.ranked()]
        page.locator(".reasons").get_by_text("meshtastic --set").select_text()
        command = page.evaluate("String(getSelection())")

        later = served.sense(4.5, dropped={"mqtt": 1234})
        expect(page.locator(".notice")).to_contain_text("mqtt output could not keep up, and dropped 1,234")
        assert [band.band for band in later.ranked()] != order == column(page, "bands", "Band")
        assert column(page, "bands", "Rank") == [str(later.band(name).rank) for name in order]
        assert page.evaluate("String(getSelection())") == command

        for query in ("916.2 MHz", "57"):
            page.locator("#bands input").fill(query)
            assert column(page, "bands", "Band")[0] == "57"
        page.keyboard.press("Enter")
        assert re.search(r"MHz\s+916.125\s+Occupancy\s+100.0%.*Signals\s+\+1\d dB", page.inner_text("#detail"), re.S)
        assert Chart(page, "This band over time").read(0.7).endswith("100% busy")
        assert re.match(r"916.1\d* MHz \(57\): peak -3", Chart(page, "Spectrum around it").read(0.5))
        page.keyboard.press("Escape")
        expect(page.locator("#stale")).to_be_visible()  # the sensor stands still; this must not cover the chart
        assert re.match(r"916.1\d* MHz \(57\), 1 Jan, 00:00:04", Chart(page, "Waterfall").read(14.125 / 26, 0.96))


def test_old_advice_looks_old_an_end_is_announced_and_a_new_run_is_picked_up(page):
    def sure_metric():
        return re.search(rb"^sdr_sense_advice_sure (\d)", urlopen(f"{served.dashboard.url}metrics").read(), re.M)[1]

    radio = channels(None, {}, spacing_hz=300e3)
    with serving(IdealSensor([radio], seed=1, dwell_s=0.05, duration_s=110)) as served:
        served.sense(70)
        page.goto(f"{served.dashboard.url}#over-time")
        expect(page.locator("#certainty")).to_have_text("Sure")
        green = page.eval_on_selector("h1", "(h1) => getComputedStyle(h1).color")
        assert sure_metric() == b"1"

        radio.healthy = False
        served.sense(100)
        expect(page.locator("#state")).to_have_text("Radio lost")
        assert "Out of date: the radio was lost at 1 Jan 2026, 00:01:10" in page.inner_text("#certainty")
        assert page.eval_on_selector("h1", "(h1) => getComputedStyle(h1).color") != green
        assert "Free now" not in page.inner_text("#answer")
        wait_for(lambda: sure_metric() == b"0")

        expect(page.locator("#stale")).to_contain_text("Waiting for the sensor")  # it has stood still since

        radio.healthy = True
        page.evaluate("Object.defineProperty(document, 'hidden', { value: true, configurable: true })")
        served.sense(110)
    expect(page.locator("#state")).to_have_text("Finished")
    expect(page.locator("#events")).to_contain_text("sim was lost for 30")
    assert page.inner_text("h1 span") == "0 (902.125 MHz)" and "00:01:50" in page.inner_text("#span")
    ((start, end),) = runs_of(~Chart(page, "Occupancy over time").drawn()[5, 3:])
    assert (start, end) == pytest.approx((70 / 110, 100 / 110), abs=0.01)
    assert page.locator("#stale").is_hidden()

    page.evaluate("delete document.hidden")
    with serving(IdealSensor([scene(["new=919.5M:920M"])], seed=1), urlsplit(page.url).port) as served:
        served.sense(1)
        expect(page.locator("h1")).to_contain_text("new")


def test_runs_hours_apart_are_slivers_and_the_period_is_stated(page, saved, tmp_path):
    history, options = tmp_path / "h.db", {"timezone": "UTC"}
    for hour in (10, 13, 16):
        radio = scene(["a=902M:902.2M", "b=902.3M:902.5M"], start=f"2026-01-01T{hour}:00:10Z")
        save(saved, IdealSensor([radio], seed=1, dwell_s=0.25, duration_s=40), history=history, **options)
    page.goto(f"{saved.as_uri()}#over-time")
    assert page.inner_text("#span") == "1 Jan 2026, 10:00:00 to 16:00:50 UTC · sensed for 2 min, with earlier runs"
    assert Chart(page, "Occupancy over time").drawn().mean() > 0.98
    page.get_by_label("The history").check()
    assert Chart(page, "Occupancy over time").drawn().mean() < 0.02

    report([str(history)], since="2026-01-01 04:00", output=[f"html:{saved}"], overwrite=True, **options)
    page.goto(f"{saved.as_uri()}?again#levels,over-time")
    assert page.inner_text("#span") == "1 Jan 2026, 10:00:00 to 16:01:00 UTC · sensed for 2 min"
    over_time = Chart(page, "Occupancy over time")
    slivers = runs_of(over_time.drawn()[5])
    assert slivers[:, 0] == pytest.approx([0.5, 0.75, 1], abs=0.01) and np.diff(slivers).max() < 0.004
    assert over_time.labels("below")[0] == "04:00" and "not measured" in over_time.read(0.2)
    assert len(runs_of(Chart(page, "Waterfall").drawn()[:, 5])) == 3


def test_a_recording_that_clipped_is_one_packet_with_no_gaps_and_a_warning(page, saved, real_data, tmp_path):
    (plan := tmp_path / "doors.csv").write_text("name,center,width\nsensor,433.925M,20k\nother,433.85M,20k\n")
    source = real_data / "iq/g001_433.92M_250k.cu8"
    run_session(Settings(source=[str(source)], plan=[str(plan)], output=[f"html:{saved}"], level_offset=-50), None)
    page.goto(f"{saved.as_uri()}#levels")
    waterfall = Chart(page, "Waterfall")
    assert waterfall.drawn()[:, -60].all()
    assert len(runs_of(waterfall.pixels()[:, -200, 1] > 190)) == 1
    assert "dBm" in waterfall.read(0.9)
    assert page.locator(".source bdi").all_inner_texts() == [source.name, "plan doors.csv"]
    overload, unknown = page.locator(".notice").all_inner_texts()
    assert "its samples clip" in overload and "at other gave no verdict, because a strong signal overloads" in unknown


def test_every_short_burst_is_a_line(page, saved, tmp_path):
    rng, t_s = np.random.default_rng(1), np.arange(30 * 50_000) / 50e3
    iq = rng.normal(0, 0.01, (len(t_s), 2)).view(complex).ravel()
    iq += 0.1 * np.exp(2j * np.pi * 10e3 * t_s) * ((t_s - 0.7) % 1.5 < 0.005)
    iq.astype(np.complex64).tofile(path := tmp_path / "bursts_433.92M_50k.cf32")
    save(saved, Sensor([open_radio(str(path))], [Band("a", 433.925e6, 433.935e6)], dwell_s=0.02))
    page.goto(f"{saved.as_uri()}#levels")
    pixels = Chart(page, "Waterfall").pixels()
    assert len(runs_of(pixels[:, pixels.shape[1] // 2, 1] > 190)) == 20


def test_the_time_after_a_radio_died_is_shown(page, saved):
    def unplug():
        radio.healthy = sensor.now_s < 7

    radio = scene(["a=433.9M:433.94M"], receiver={"sample_rate": "100k"})
    with pytest.raises(RadioError):
        save(saved, sensor := Sensor([radio], seed=1, dwell_s=0.02, duration_s=25), unplug)
    page.goto(f"{saved.as_uri()}#levels,over-time")
    assert page.inner_text(".alarm") == "sim was lost at 1 Jan 2026, 00:00:07 UTC."
    assert page.inner_text("#certainty").startswith("Out of date")
    waterfall = Chart(page, "Waterfall")
    for drawn in waterfall.drawn()[::-1, 20], Chart(page, "Occupancy over time").drawn()[5]:
        assert runs_of(drawn)[-1, 1] == pytest.approx(7 / 27, abs=0.01)
    assert waterfall.read(0.5, 0.6).endswith("not checked. sim was lost.")


def test_all_bands_can_be_read_on_a_phone_on_paper_and_without_scripts(browser, saved):
    status = save(saved, meshtastic(duration_s=2.5))
    names = [band.band for band in status.ranked()]
    with browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True, color_scheme="dark") as context:
        page, urls = context.new_page(), []
        page.on("request", lambda request: urls.append(request.url))
        page.goto(saved.as_uri())
        waterfall = Chart(page, "Waterfall")
        assert column(page, "bands", "Band") == names and len(column(page, "bands", "MHz")) == 104 and fits(page)
        assert page.locator("#bands em.yours").is_visible() and page.locator("#bands em.advised").is_visible()
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 21, 23)"

        x, y = waterfall.place(14.125 / 26, 0.8)
        page.touchscreen.tap(x, y)
        assert "(\u206857\u2069)" in waterfall.readout.text_content()
        whole, touch = waterfall.span(), context.new_cdp_session(page)
        for kind, apart in [("touchStart", 15), *(("touchMove", 15 + 8 * k) for k in range(1, 9)), ("touchEnd", 0)]:
            fingers = [{"x": x + side * apart, "y": y} for side in (-1, 1) if apart]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        assert waterfall.span() == Chart(page, "Spectrum").span() < 0.8 * whole

        page.set_viewport_size({"width": 718, "height": 1047})  # A4, less its margins
        page.emulate_media(media="print")
        assert column(page, "bands", "Band") == names and len(column(page, "bands", "95% interval")) == 104
        assert page.eval_on_selector("#bands .scroll", "(box) => box.scrollHeight === box.clientHeight") and fits(page)
        assert urls == [saved.as_uri()]

        page.set_viewport_size(PHONE)
        page.emulate_media(media="null")
        touch.send("Emulation.setScriptExecutionDisabled", {"value": True})
        page.reload()
        assert not page.locator(".plot").count()
        assert page.inner_text("h1 span").startswith(f"{status.advice.best} (")
        assert page.locator("#bands td:first-child bdi").all_inner_texts() == names
        headings, cells = (page.locator(f"#bands {part}:visible").all_inner_texts() for part in ("th", "tr.best td"))
        assert dict(zip(headings, cells, strict=True))["MHz"] in page.inner_text("h1 span")


def test_labels_tell_bands_apart_and_names_stay_text_and_in_order(page, saved):
    names = [HEBREW, ARABIC, MARKUP, *(f"Main stage lead vocal handheld {k}" for k in range(500))]
    bands = [Band(name, 902e6 + 25e3 * k, 902e6 + 25e3 * (k + 1)) for k, name in enumerate(names)]
    jam = {"center": 902.025e6, "width": "45k", "snr_db": 20}
    save(saved, IdealSensor([scene([], jam)], bands, seed=1, duration_s=2.5, current=MARKUP), name=MARKUP)
    page.goto(f"{saved.as_uri()}#by-band,over-time")
    for labels in Chart(page, "Occupancy by band").labels("below"), Chart(page, "Occupancy over time").labels("left"):
        assert len(set(labels)) == len(labels) > 4
    assert page.inner_text(".own strong").startswith(MARKUP) and page.inner_text(".source bdi") == MARKUP
    lefts = (
        page.locator(".reasons")
        .get_by_text("Left out")
        .evaluate(
            """(line, names) => names.map((name) => {
            const [range, start] = [new Range(), line.textContent.indexOf(name)];
            range.setStart(line.firstChild, start);
            range.setEnd(line.firstChild, start + name.length);
            return range.getBoundingClientRect().left;
        })""",
            [HEBREW, ARABIC],
        )
    )
    assert lefts[0] < lefts[1]
    page.locator("#bands input").press_sequentially("<img")
    page.keyboard.press("Enter")
    assert page.inner_text("#detail h2") == MARKUP and not page.locator("img").count()
    page.locator("#bands input").fill("")
    assert len(column(page, "bands", "Band")) < 503
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert len(column(page, "bands", "Band")) == 503


@pytest.fixture
def evening(tmp_path, saved):
    """A day in Tokyo with no sweep from 03:00 to 04:00. One band is always busy, and one from 19:00 to 20:00."""
    rng = np.random.default_rng(1)
    with (tmp_path / "log.csv").open("w") as log:
        for moment in (datetime(2026, 3, 1) + timedelta(minutes=minute) for minute in range(0, 1440, 5)):
            levels = rng.normal(-40, 0.1, 100)
            levels[12:18] += 20
            levels[32:38] += 20 * (moment.hour == 19)
            if moment.hour != 3:
                print(f"{moment:%F, %T}", 100_000_000, 101_000_000, 10_000, 1000, *levels.round(2), sep=", ", file=log)
    radio = open_radio(str(tmp_path / "log.csv"), timezone="Asia/Tokyo")
    return save(saved, Sensor([radio], grid(100.1e6, 100.5e6, 100e3)), timezone="Asia/Tokyo")


def test_hours_gaps_and_marks_are_true_and_all_works_by_keyboard(page, saved, evening):
    page.goto(saved.as_uri())
    hours = Chart(page, "All bands by hour")
    busiest = dict(zip(column(page, "bands", "Band"), column(page, "bands", "Busiest hour"), strict=True))
    assert busiest == {"100.15": "-", "100.25": "-", "100.35": "19:00, 100.0%", "100.45": "-"}
    assert hours.read(3.5 / 24) == "03:00 to 04:00: not measured" and hours.read(4.5 / 24).endswith("25% busy")
    hatched = runs_of((hours.pixels()[2:8, 2:-2, 3] > 0).mean(axis=0) > 0)
    assert (24 * hatched.min(), 24 * hatched.max()) == pytest.approx((3, 4), abs=0.15)

    advised = [band.band for band in evening.bands].index(evening.advice.best)
    bars = Chart(page, "Occupancy by band").drawn()
    middles = bars[:, [round(bars.shape[1] * (place + 0.5) / 4) + 2 for place in range(4)]]
    assert middles[:, 0].mean() > 0.85 and not middles[16:-16, advised].any()
    assert np.flatnonzero(middles[:12].any(axis=0)).tolist() == [advised]

    over_time = Chart(page, "Occupancy over time")
    assert re.search(r"Alarm on 100.35 .* for 1 h", page.inner_text("#events tr.alarm"))
    assert re.match(r"100.35, 1 Mar, 19:\d\d: 100% busy. Alarm on 100.35", over_time.read(19.5 / 24, 0.6))
    red, _, blue, _ = over_time.pixels(margins=True)[11].T
    left, _, width, _ = over_time.frame()
    assert 24 * (np.flatnonzero(red > blue + 100).mean() - left) / width == pytest.approx(19.5, abs=0.2)

    check_the_keyboard_and_the_mouse(page)


def check_the_keyboard_and_the_mouse(page):
    """On the page that is open already, since each takes seconds to draw."""
    waterfall, keys = Chart(page, "Waterfall"), page.keyboard
    whole, frame = waterfall.span(), waterfall.frame()
    page.get_by_label("Fill faintly").focus()
    keys.press("Shift+Tab")
    expect(waterfall.plot).to_be_focused()
    for key in ["ArrowRight"] * 6 + ["+"] + ["ArrowUp"]:
        keys.press(key)
    assert waterfall.span() == pytest.approx(whole / 2)
    assert re.match(
        r"100.3\d+ MHz \(.100.35.\), 1 Mar, 12:\d\d: -\d\d.\d dB in 10 kHz", waterfall.readout.text_content()
    )
    keys.press("Enter")
    assert Chart(page, "This band by hour").read(19.5 / 24) == "19:00 to 20:00: 100% busy"
    keys.press("Escape")
    keys.press("0")
    assert waterfall.span() == whole

    page.get_by_role("button", name="MHz").focus()
    keys.press("Enter")
    keys.press("Enter")
    assert column(page, "bands", "Band") == ["100.45", "100.35", "100.25", "100.15"]
    page.get_by_role("button", name="Looks").focus()
    for key in ("Tab", "ArrowDown", "ArrowDown", "Enter"):
        keys.press(key)
    assert page.inner_text("#detail h2") == "100.25"
    keys.press("Escape")

    wait_for(lambda: waterfall.frame() == frame)  # the details had narrowed it
    waterfall.settle()
    page.mouse.move(*waterfall.place(0.5, 0.7))
    page.mouse.down()
    page.mouse.move(*waterfall.place(0.75, 0.9), steps=3)
    page.mouse.up()
    assert waterfall.span() == pytest.approx(whole / 4, rel=0.02) and page.locator("#detail").is_hidden()
    assert waterfall.labels("left")[0] == "17:00"
    page.set_viewport_size(PHONE)
    page.wait_for_function("() => [...Bokeh.index].some((view) => view.frame.bbox.width < 300)")
    assert waterfall.drawn().all()


def test_a_new_jam_shows_in_the_chart_by_band_however_long_the_quiet_was(page, saved):
    jam = {"center": "902.1M", "width": "150k", "snr_db": 20, "slot": "1s", "duty": {"jump": {"0s": 0, "50s": 1}}}
    save(saved, IdealSensor([scene(["a=902M:902.2M", "b=902.3M:902.5M"], jam)], seed=1, dwell_s=0.25, duration_s=65))
    page.goto(f"{saved.as_uri()}#by-band")
    bars = Chart(page, "Occupancy by band")
    assert re.fullmatch(r"a \(lately 100% busy\): 2\d\.?\d?% busy", bars.read(0.25))
    pixels = bars.pixels()
    dark = np.flatnonzero((pixels[:, pixels.shape[1] // 6] == (0x1C, 0x23, 0x26, 255)).all(axis=1))
    assert 1.12 * (1 - dark.mean() / len(pixels)) == pytest.approx(1, abs=0.03)  # the axis reaches 12% higher


def test_a_scan_lists_its_signals_and_their_transmissions(page, saved):
    beacon = {"center": "433.92M", "width": "12k", "snr_db": 20, "period": "1s", "duty": 0.2}
    save(
        saved, Scanner([scene([], beacon, receiver={"sample_rate": "250k"})], "433.88M:433.96M", seed=1, duration_s=4.5)
    )
    page.goto(saved.as_uri())
    assert page.inner_text("h1 span") == "1 signal" and not page.locator("#bands").count()
    (count,) = column(page, "signals", "Transmissions")
    page.locator("#signals td button").click()
    assert float(page.inner_text("#detail h2").removesuffix(" MHz")) == pytest.approx(433.92, abs=0.0025)
    assert len(runs_of(Chart(page, "Transmissions").drawn()[-10])) == int(count) > 2


def test_a_set_is_a_sheet_to_print(page, saved):
    sensor = Assigner([scene([])], make_needs(3, ranges=["470M:473M"]), seed=1, dwell_s=0.004, duration_s=1.5)
    result = save(saved, sensor, name="Town hall").assignment
    page.goto(saved.as_uri())
    expect(page.locator("#levels .legend").first).to_contain_text("In the set", use_inner_text=True)
    page.emulate_media(media="print")
    sheet = page.inner_text("main")
    dials = column(page, "assigned", "MHz")
    page.emulate_media(media="null")
    assert dials == [f"{one.center_hz / 1e6:.3f}" for one in (*result.assigned, *result.spares)]
    assert all(words in sheet for words in ("3 compatible frequencies", "Town hall", "Used by", "not a licence"))
    assert "Spectrum" not in sheet


def test_sites_can_arrive_later_a_silent_one_is_never_free_and_one_tab_waits_for_all(page):
    waiting, later = set(), page.context.new_page()
    for tab in (page, later):
        tab.on("request", lambda request: request.url.endswith("/end") and waiting.add(request))
        for event in ("requestfailed", "requestfinished"):
            tab.on(event, lambda request: waiting.discard(request))
    dashboard = make_output("http://127.0.0.1:0", Run((), True, None), OutputOptions())
    dashboard.open()
    dashboard.show(status := join_sites([], 1.8e9))
    try:
        for tab, charts in ((page, "by-site"), (later, "none")):
            with tab.expect_request("**/live/end"):
                tab.goto(f"{dashboard.url}#{charts}")
        sites = [site("attic", sensed(0, 1)), site("barn", sensed(0, 0), 400, "it is offline")]
        dashboard.show(status := join_sites(sites, 1.8e9))
        by_site = Chart(page, "Occupancy by site")
        readings = ["1, attic: 100% busy. ", "1, barn: unknown. "]
        wait_for(lambda: [by_site.read(x, 0.75) for x in (0.25, 0.75)] == readings)  # a live page may yet move
        assert column(page, "matrix", "barn") == ["silent"] * 2 and "it is offline" in page.inner_text("#sites")
        assert len(waiting) <= 1
    finally:
        dashboard.close(status)
    with later:
        for tab in (page, later):
            expect(tab.locator("#state")).to_have_text("Finished")


def test_the_script_writes_durations_as_python_does(desktop):
    script = (files("sdr_sense.outputs.web") / "static/format.js").read_text("utf-8").replace("export ", "")
    desktop.goto("about:blank")
    seconds = [0, *VALUES, *EDGES]
    written = desktop.evaluate(f"(seconds) => {{ {script}; return seconds.map(duration); }}", seconds)
    assert written == list(map(format_seconds, seconds))
    label = (
        f"() => {{ {script}; return [0, 2.5, 352.25, 3600].map((t) => new Clock({{epoch_s: null}}).label(t, 0.1)) }}"
    )
    assert desktop.evaluate(label) == ["0 s", "2.5 s", "5 min 52.25 s", "1 h"]
