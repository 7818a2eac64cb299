"""One answer for several sites, by the worst."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from sdr_sense.outputs.metrics import render_metrics
from sdr_sense.sensing import Event
from sdr_sense.sensing.sites import Site, join_sites
from sdr_sense.sensing.sites.events import SiteEvents
from sdr_sense.sensing.wording import explanation
from tests.sites import jam_story, sensed, site

ATTIC, BARN = (0, 0.6, 0.1), (1, 0, 0.1)  # each site's own best is bad at the other


def joined(*sites, before=None):
    return join_sites(sites, 0.0, before=before)


def words(status):
    return " ".join(explanation(status))


def with_band(status, number, **figures):
    bands = list(status.bands)
    bands[number] = bands[number]._replace(**figures)
    return replace(status, bands=tuple(bands))


def for_long(status):
    """As if the same had been found over an hour."""
    for number, band in enumerate(status.bands):
        interval = {"occupancy_low": max(band.occupancy - 0.005, 0), "occupancy_high": min(band.occupancy + 0.005, 1)}
        status = with_band(status, number, looks=10**5, samples=5000.0, **interval)
    return replace(status, t_s=3600.0)


def test_the_answer_is_the_band_that_is_least_bad_at_its_worst_site():
    status = joined(site("barn", sensed(*BARN)), site("attic", sensed(*ATTIC)))
    assert [(each.site, each.best) for each in status.sites] == [("attic", "0"), ("barn", "1")]
    assert status.advice.best == "2"
    assert status.worst_sites[:2] == ("barn", "attic")
    assert status.band("1").occupancy == sensed(*ATTIC).band("1").occupancy
    assert {(d.band, d.radio) for d in status.advice.disagreements} == {("0", "barn"), ("1", "attic")}
    assert "Left out 0: busy at nearly every look at barn." in words(status)


def test_one_site_alone_ranks_as_its_sensor_does():
    status = sensed(*ATTIC)
    assert [band.rank for band in joined(site("attic", status)).bands] == [band.rank for band in status.bands]


def test_two_hundred_quiet_sites_do_not_hide_one_that_has_few_looks():
    quiet = for_long(sensed(*ATTIC))
    few = with_band(
        quiet, 0, looks=10, occupancy=0.4, occupancy_low=0.17, occupancy_high=0.69, forecast=0.35, samples=10
    )
    assert joined(*(site(f"{k}", quiet) for k in range(200)), site("new", few)).advice.best == "2"


def test_a_site_with_one_look_does_not_hide_what_another_has_proved():
    proved = for_long(sensed(0.2, 0, 0.1))
    blank = with_band(
        proved, 0, looks=1, occupancy=0.0, occupancy_low=0.0, occupancy_high=0.79, forecast=0.3, samples=1
    )
    status = joined(site("old", proved), site("new", blank))
    assert status.band("0").forecast > 0.17
    assert (status.worst_sites[0], status.band("0").rank) == ("old", 3)


def test_a_jam_that_has_just_begun_at_one_site_moves_the_answer():
    calm = for_long(sensed(*ATTIC))
    before = joined(site("a", calm), site("b", calm))
    jammed = with_band(calm, 0, changed_s=12.0, occupancy_since=0.9, forecast=0.85, samples=6.0)
    after = joined(site("a", calm), site("b", jammed), before=before)
    assert (before.advice.best, after.advice.best, after.advice.reason) == ("0", "2", "0 has turned busy")


def test_a_band_that_a_site_lacks_or_cannot_judge_is_never_advised():
    whole = sensed(*ATTIC)
    sites = site("attic", whole), site("shed", replace(whole, bands=whole.bands[1:]))
    status = joined(*sites, before=joined(sites[0]))
    assert status.advice.reason == "0 is missing at a site"
    assert (status.advice.best, status.band("0").occupancy, status.sites[1].lacks) == ("2", None, ("0",))
    assert "Left out 0: not sensed at shed." in words(status)
    for reason in ("unknown", "not seen", "watch only", "a reason of a later release"):
        status = joined(site("attic", whole), site("shed", with_band(whole, 0, left_out=reason)))
        assert status.advice.best != "0" and status.band("0").left_out


def test_bands_are_matched_by_their_edges():
    attic = sensed(*ATTIC)
    renamed = replace(attic, bands=tuple(band._replace(band=f"ch{band.band}") for band in attic.bands[::-1]))
    assert [band.band for band in joined(site("a", attic), site("b", renamed)).sites[1].bands] == ["2", "1", "0"]
    moved = replace(attic, bands=tuple(b._replace(low_hz=b.low_hz + 5e6, high_hz=b.high_hz + 5e6) for b in attic.bands))
    status = joined(site("a", attic), site("b", moved))
    assert (status.advice.best, len({band.band for band in status.bands})) == (None, 6)
    assert "no band in common" in words(status)


def test_a_silent_site_takes_the_sureness_away_and_its_last_word_still_counts_against_a_band():
    attic, barn = for_long(sensed(*ATTIC)), for_long(sensed(*BARN))
    assert joined(site("attic", attic), site("barn", barn)).advice.sure
    status = joined(site("attic", attic), site("barn", barn, 900, "it is offline"))
    assert (status.advice.best, status.advice.sure) == ("2", False)
    assert "barn is silent: it is offline." in words(status)
    assert not joined(site("attic", attic), Site("barn", None, None, "no figures have come from it")).advice.sure
    assert joined(site("barn", barn, 900, "it is offline")).advice.best is None


def test_sensors_that_have_all_lost_their_radios_give_no_advice_however_new_their_summaries():
    status = sensed(*ATTIC)
    deaf = replace(status, radios=tuple(radio._replace(healthy=False) for radio in status.radios))
    assert joined(site("attic", deaf, 1, "its radio is lost")).advice.best is None


def test_a_sensor_that_seeks_activity_does_not_pass_unknown_time_or_daily_outages_off_as_free():
    status = replace(for_long(sensed(*ATTIC)), goal="busy")
    assert joined(site("attic", status)).advice.best == "0"
    for figures in ({"unknown_looks": 60_000}, {"recurring": 0.5}):
        assert joined(site("attic", with_band(status, 0, **figures))).advice.best == "2"


def test_a_sites_alarm_names_the_bands_as_the_table_does():
    jammed = next(status for _, status in jam_story() if status.alarms)
    renamed = with_band(with_band(replace(jammed, alarms=(), own=()), 0, band="x"), 1, band=jammed.bands[0].band)
    status = joined(site("attic", renamed), site("barn", jammed))
    assert "At barn: Alarm on your band x " in words(status)
    alarmed = [line for line in render_metrics(status).decode().splitlines() if "band_alarm{" in line and "} 1" in line]
    assert alarmed == ['sdr_sense_band_alarm{band="x"} 1.0']


def test_new_advice_names_the_sites_that_it_cannot_speak_for():
    (told,) = SiteEvents().of(joined(site("attic", sensed(*ATTIC)), Site("barn", None, None, "it is offline")))
    assert told.details["silent"] == ["barn"] and told.message.endswith("It is not known to be free at barn.")


def test_a_sites_gain_does_not_matter_but_a_band_that_is_noisy_there_does():
    status = for_long(sensed(0, 0, 0))
    status = replace(status, bands=tuple(b._replace(forecast=0.01, noise_db=-40.0) for b in status.bands))
    loud = replace(status, bands=tuple(band._replace(noise_db=-10.0) for band in status.bands))
    for noisy in range(3):
        ranked = joined(site("a", with_band(status, noisy, noise_db=-32.0)), site("b", loud)).ranked()
        assert ranked[-1].band == f"{noisy}"


def test_a_simulated_site_does_not_count_among_real_ones():
    real = replace(sensed(*ATTIC), radios=())
    status = joined(site("attic", real), site("demo", sensed(*BARN)))
    assert (status.advice.best, status.sites[1].silent) == ("0", "it is simulated, and other sites are real")


@given(st.lists(st.permutations(ATTIC) | st.permutations(BARN), min_size=1, max_size=4))
def test_no_site_finds_a_band_busier_than_its_row_says(plans):
    def rearranged(duties):
        source = ATTIC if 0.6 in duties else BARN
        rows = sensed(*source).bands
        places = ({"band": row.band, "low_hz": row.low_hz, "high_hz": row.high_hz} for row in rows)
        bands = (rows[source.index(duty)]._replace(**place) for duty, place in zip(duties, places, strict=True))
        return replace(sensed(*source), bands=tuple(bands))

    status = joined(*(site(f"{k}", rearranged(duties)) for k, duties in enumerate(plans)))
    worst = [max(duties) for duties in zip(*plans, strict=True)]
    for number, band in enumerate(status.bands):
        assert band.occupancy == max(each.bands[number].occupancy for each in status.sites)
    assert status.advice.best is None if min(worst) == 1 else worst[int(status.advice.best)] == min(worst)


def test_a_restart_is_no_news_but_a_site_that_stays_silent_is():
    up, down = (joined(site("attic", sensed(*ATTIC), 0, silent)) for silent in (None, "it is offline"))
    site_events = SiteEvents()
    story = [(0, up), (1, down), (9, up), (20, down), (40, down), (50, down), (60, up)]
    told = [(t_s, event.event) for t_s, status in story for event in site_events.of(replace(status, t_s=t_s))]
    assert told == [(0, "advice"), (40, "site_silent"), (60, "site_back")]


def test_a_sites_alarm_keeps_one_start_on_the_reports_clock():
    site_events, details = SiteEvents(), {"alarm": 1, "start_s": 1000.0}
    raised = site_events.relay("barn", Event("alarm", None, 1003.0, details, "Alarm."), t_s=20.0)
    ended = site_events.relay("barn", Event("alarm_end", None, 1030.0, details, "Over."), t_s=47.5)
    assert raised.details == ended.details == {"alarm": 1, "start_s": 17.0, "site": "barn"}
    assert (raised.t_s, raised.message) == (20.0, "At barn: Alarm.")
