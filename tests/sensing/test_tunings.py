import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import Band
from sdr_sense.plans import load_plan
from sdr_sense.sensing.tunings import plan_groups

RANGES, SPAN_HZ, NOTCH_HZ = [(24e6, 1766e6)], 1.92e6, 24e3
some_bands = st.lists(
    st.tuples(st.floats(430e6, 440e6), st.sampled_from([5e3, 12.5e3, 25e3, 125e3, 500e3, 1.8e6, 1.9e6, 8e6])),
    min_size=1,
    max_size=40,
).map(lambda pairs: [Band(str(k), low, low + width) for k, (low, width) in enumerate(pairs)])


@given(some_bands)
def test_every_frequency_of_every_band_is_seen_inside_the_passband_and_clear_of_dc(bands):
    groups = plan_groups(bands, RANGES, SPAN_HZ, tunable=True)
    assert sorted(np.concatenate([group.bands for group in groups])) == list(range(len(bands)))
    for group in groups:
        tunings = [tuning for visit in group.visits for tuning in visit]
        assert all(
            max(t.high_hz.max() - t.center_hz, t.center_hz - t.low_hz.min()) < SPAN_HZ / 2 + 1
            for t in tunings
            if len(t.bands)
        )
        for number in group.bands:
            probes_hz = np.linspace(bands[number].low_hz, bands[number].high_hz, 400)
            seen = np.zeros(400, bool)
            for t in tunings:
                for k in np.flatnonzero(t.bands == number):
                    seen |= (
                        (t.low_hz[k] <= probes_hz)
                        & (probes_hz <= t.high_hz[k])
                        & (abs(probes_hz - t.center_hz) > NOTCH_HZ)
                    )
            assert seen.all()


def test_plans_take_as_few_tunings_as_fit():
    def tunings(name):
        return sum(len(group.visits[0]) for group in plan_groups(load_plan(name).bands, RANGES, SPAN_HZ, tunable=True))

    assert [tunings(name) for name in ("meshtastic-us", "ism433", "pmr446", "frs-gmrs", "tv-eu")] == [15, 1, 1, 2, 140]
