import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import InputError
from sdr_sense.assignment.air import Air, carriers, stations
from sdr_sense.assignment.gear import GearRules, Group
from sdr_sense.assignment.problem import Distances, Pool, Problem
from sdr_sense.assignment.request import make_needs
from sdr_sense.assignment.search import repair, solve
from tests.assignment.checker import Member, clashes, spaced_sets, video_rating

ANALOGUE = Distances(350e3, 100e3, 50e3)


def air_with(bands, signals=(), unknown=(0, 0), noisy=(0, 0)):
    """Each signal is its low edge, its high edge and its SNR."""
    low, high = np.array([(band.low_hz, band.high_hz) for band in bands]).T
    snr_db, zeros = np.zeros(len(bands)), np.zeros(len(bands))
    for start, end, level_db in signals:
        share = (np.minimum(high, end) - np.maximum(low, start)) / (high - low)
        snr_db[share > 0] = np.maximum(snr_db[share > 0], level_db + 10 * np.log10(share[share > 0]))
    heard, hidden = snr_db > 0, (high > unknown[0]) & (low < unknown[1])
    cost = 0.01 + 0.006 * ((high > noisy[0]) & (low < noisy[1]))
    states = ~heard & ~hidden, heard, hidden, zeros == 0
    return Air(low, high, *states, snr_db, cost, 1.0 * heard, 1.0 * heard, zeros, snr_db)


def pick(needs, effort=0.1, **on_the_air):
    air = air_with(needs.bands([]), **on_the_air)
    problem = needs.problem(air)
    return needs.describe(air, problem, needs.solve(problem, (), effort, 0))


def mhz(result):
    return [one.center_hz / 1e6 for one in result.assigned]


@st.composite
def groups(draw):
    low_hz = 470e6 + 5e3 * draw(st.integers(0, 1500))
    locked = draw(st.lists(st.integers(0, 1000).map(lambda k: 470e6 + 12.5e3 * k), max_size=2, unique=True))
    return {
        "count": len(locked) + draw(st.integers(1, 6)),
        "range": (low_hz, low_hz + draw(st.sampled_from([0.3e6, 2e6, 9e6]))),
        "locked": locked,
        "step": draw(st.sampled_from([12.5e3, 25e3, 125e3])),
        "spacing": draw(st.sampled_from([200e3, 350e3, 600e3])),
        "imd2": draw(st.sampled_from([0, 40e3, 100e3, 200e3])),
        "imd3": draw(st.sampled_from([0, 25e3, 50e3, 110e3])),
    }


@given(gear=st.lists(groups(), min_size=1, max_size=3), others=st.sets(st.integers(0, 12), max_size=3))
def test_a_brute_force_check_passes_every_set(gear, others):
    others_hz = [470.3e6 + 0.725e6 * k for k in others]
    signals = [(hz - 50e3, hz + 50e3, 30) for hz in others_hz] + [(480e6, 483e6, 10)]
    needs = make_needs(gear=[Group(name=str(k), **gear_rules) for k, gear_rules in enumerate(gear)])
    result = pick(needs, effort=0.02, signals=signals, unknown=(473e6, 473.2e6))

    members = [
        Member(hz, 0, *(max(g[key] for g in gear) for key in ("imd2", "imd3")), True) for hz in result.transmitters_hz
    ]
    for one in (*result.assigned, *result.spares):
        gear_rules = gear[int(one.group)]
        members.append(Member(one.center_hz, gear_rules["spacing"], gear_rules["imd2"], gear_rules["imd3"], one.locked))
        if not one.locked:
            low_hz, high_hz = gear_rules["range"]
            assert low_hz <= one.center_hz <= high_hz and (one.center_hz - low_hz) % gear_rules["step"] == 0
            assert not 479.6e6 < one.center_hz < 483.4e6 and not 472.9e6 < one.center_hz < 473.3e6
            assert all(abs(one.center_hz - hz) >= gear_rules["spacing"] for hz in others_hz)
    assert clashes(members) == []
    assert sorted(one.center_hz for one in result.assigned if one.locked) == sorted(
        f for g in gear for f in g["locked"]
    )


@pytest.mark.parametrize(("room_mhz", "fit"), [(6, 10), (24, 19)])
def test_a_room_is_packed_at_least_as_tightly_as_from_the_bottom_up(room_mhz, fit):
    centers_hz = 470e6 + 25e3 * np.arange(40 * room_mhz + 1)
    chosen = solve(Problem([Pool.on_empty_air(60, centers_hz, ANALOGUE)]), effort=0.1)
    assert len(chosen) >= fit and clashes([Member(centers_hz[choice.candidate]) for choice in chosen]) == []


def test_sixty_digital_frequencies_in_ranges_that_overlap():
    gear = [Group(name=str(k), count=20, profile="digital", range=f"{470 + 8 * k}M:{482 + 8 * k}M") for k in range(3)]
    result = pick(make_needs(gear=gear))
    assert result.complete and len(result.spares) == 6
    assert np.diff(sorted(one.center_hz for one in (*result.assigned, *result.spares))).min() >= 400e3


def test_the_quiet_half_of_a_range_wins_and_spare_room_becomes_margin():
    result = pick(make_needs(4, ranges=["470M:510M"]), effort=1, noisy=(460e6, 490e6))
    assert min(mhz(result)) > 490
    assert clashes([Member(one.center_hz, 1400e3, 400e3, 200e3) for one in result.assigned]) == []


def test_a_lost_frequency_is_replaced_and_the_others_stay():
    needs = make_needs(6, ranges=["470M:490M"])
    bands = needs.bands([])
    before = solve(problem := needs.problem(air_with(bands)), effort=0.1)
    lost_hz = problem.pools[0].centers_hz[before[2].candidate]
    after = repair(needs.problem(air_with(bands, [(lost_hz - 20e3, lost_hz + 20e3, 8)])), before, 0.1)
    assert len(after) == len(before) and set(before) - set(after) == {before[2]}


def test_locked_frequencies_that_clash_or_are_in_use_are_kept_and_pointed_out():
    group = Group(count=4, range="470M:480M", locked=["471M", "472M", "473M"])
    result = pick(make_needs(gear=[group]), signals=[(470.95e6, 471.05e6, 30)])
    assert result.complete and mhz(result)[:3] == [471, 472, 473] and not result.transmitters_hz
    assert "signal is on it" in result.assigned[0].note and result.notes[0].startswith("473 MHz is locked, but")


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"count": 2, "ranges": ["100M:1700M"]}, "narrow them"),
        ({"count": 2, "ranges": ["470M:480M:25k"]}, "--step"),
        ({"count": 2}, "say where to look"),
        ({"gear": [Group(count=1, range="470M:480M")], "ranges": ["500M:510M"]}, "can tune to no frequency"),
        ({"gear": [Group(name="a", count=1)] * 2}, "two groups are named 'a'"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_sensing(asked, message):
    with pytest.raises(InputError, match=message):
        make_needs(**asked).bands([])


def test_a_pilot_tone_belongs_to_its_station_and_a_microphone_beside_it_does_not():
    bands = make_needs(1, ranges=["470M:484M"]).bands([])
    air = air_with(bands, [(476.3e6, 481.7e6, 20), (476.2875e6, 476.3125e6, 32), (481.8e6, 482e6, 40)])
    assert [carrier.center_hz for carrier in carriers(air)] == [481.9e6]
    assert stations(air).tolist() == [[476.2875e6, 481.7125e6]]


def test_a_microphone_whose_middle_was_missed_is_still_one_transmitter():
    bands = make_needs(1, ranges=["470M:472M"]).bands([])
    air = air_with(bands, [(470.925e6, 470.9625e6, 28), (471.0375e6, 471.075e6, 28)])
    assert [carrier.center_hz for carrier in carriers(air)] == [471e6]


def test_six_video_channels_have_the_best_rating_of_all_sets():
    needs = make_needs(6, plans=["fpv"])
    every_mhz = sorted({band.center_hz / 1e6 for band in needs.bands([])})
    best = max(map(video_rating, spaced_sets(every_mhz, 6, 37)))
    result = pick(needs)
    assert video_rating(mhz(result)) == pytest.approx(best) == pytest.approx(result.rating, abs=0.05)


def test_a_pilot_in_the_air_is_kept_at_a_distance():
    result = pick(make_needs(5, plans=["fpv-us"]), signals=[(5790e6, 5810e6, 25)])
    assert result.complete and result.transmitters_hz == (5800e6,)
    assert np.diff(sorted([5800, *mhz(result)])).min() >= 37


def test_product_distances_that_the_user_gives_bind_a_rated_plan_too():
    result = pick(make_needs(5, plans=["fpv-us"], gear_rules=GearRules(imd2="15M", imd3="10M")))
    members = [Member(one.center_hz, 37e6, 15e6, 10e6) for one in (*result.assigned, *result.spares)]
    assert result.complete and clashes(members) == []


@pytest.mark.parametrize(("plan", "highest"), [("wifi-2g", "11"), ("wifi-2g-us", "11"), ("wifi-2g-eu", "13")])
def test_a_quieter_channel_13_is_used_only_where_it_is_known_to_be_allowed(plan, highest):
    result = pick(make_needs(3, plans=[plan]), effort=1, noisy=(2400e6, 2462e6))
    assert result.assigned[-1].name == highest and np.diff(mhz(result)).min() >= 25


def test_gear_stays_wholly_inside_the_channels_that_a_plan_allows():
    result = pick(make_needs(30, plans=["tv-us"], ranges=["604M:614M"], profile="digital"))
    assert len(result.assigned) == 10 and max(mhz(result)) <= 607.9
