"""The page's words, with no browser."""

from dataclasses import replace
from datetime import UTC

import pytest

from sdr_sense.lab.races import IdealSensor
from sdr_sense.outputs import OutputOptions
from sdr_sense.outputs.web.events import Happening, marks, of_outage
from sdr_sense.outputs.web.past import Past
from sdr_sense.outputs.web.period import Period
from sdr_sense.outputs.web.recorder import Recorder
from sdr_sense.outputs.web.view import LIVE, SAVED, Context, View
from sdr_sense.sensing import Outage
from sdr_sense.sensing.alarms import Alarm
from sdr_sense.sensing.records import Event
from sdr_sense.sensing.sites import join_sites
from tests.scenes import channels
from tests.sites import sensed, site

CONTEXT = Context(SAVED, OutputOptions(), UTC, (0.0, 3600.0))


@pytest.fixture(scope="module")
def ended():
    with IdealSensor([channels(None, {})], seed=1, slots=50) as sensor:
        list(sensor.steps())
        return sensor.run, sensor.status()


def test_the_last_change_is_never_to_another_band_than_the_answer(ended):
    _, status = ended
    for band in status.bands:
        view = View(status, replace(CONTEXT, events=[Happening(5, None, "advice", {"band": band.band})]))
        assert bool(view.last_change) == (band.band == status.advice.best)


def test_an_open_alarm_is_listed_as_far_as_it_has_spread(ended):
    run, status = ended
    first, recorder = Alarm(1, ("0",), (), 902e6, 903e6, -0.2, 0.0, None), Recorder(run, OutputOptions(), live=True)
    recorder._keep(Event("alarm", None, 0.1, first.as_dict(), ""))
    status = replace(status, alarms=(first._replace(bands=("0", "1"), high_hz=904e6),))
    (mark,) = marks(recorder.context(status, LIVE).events)
    assert (mark.text, mark.end_s) == ("Alarm on 0, 1 (902-904 MHz).", None)


@pytest.mark.parametrize(
    ("end_s", "is_over", "is_told"), [(3590, False, True), (3590, True, False), (4000, True, True), (900, False, False)]
)
def test_an_outage_that_lasts_to_the_end_of_a_history_is_told(ended, end_s, is_over, is_told):
    events = [of_outage(Outage(600, end_s, is_over, ("0",), 902e6, 903e6, 9.0), 0)]
    view = View(ended[1], Past(Period("", 0, 0, 3600, UTC), events, (0, 3600), {}).alone(CONTEXT))
    assert bool(view.alarms) == is_told
    (row,) = view.tables[-1]["rows"]
    assert row["span_s"] == [600, end_s] and ("at least" in row["cells"][1]) != is_over


def test_a_saved_page_says_when_a_site_was_heard_and_not_how_long_ago():
    status = join_sites([site("barn", sensed(0, 0), 400)], 1.8e9)
    heard = [View(status, replace(CONTEXT, state=state)).tables[1]["rows"][0]["cells"][1] for state in (LIVE, SAVED)]
    assert heard[0].endswith(" ago") and heard[1] == "15 Jan 2027, 07:53:20 UTC"
