import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection.findings import Cause
from sdr_sense.detection.passband import Passband
from sdr_sense.detection.tiles import Tiles

BINS, LOOKS = 128, 12
EDGES = st.tuples(st.floats(0, BINS - 2), st.floats(0.3, BINS)).map(lambda at: (at[0], min(sum(at), BINS - 1)))


def judge(power, edges):
    """Each bin is 1 Hz wide, and the noise in it is 1."""
    looks, (low, high) = len(power), np.transpose(edges)
    capture = Capture(power, np.arange(float(BINS)), 1.0, np.zeros(looks), 1.0, np.zeros(looks))
    tuning = Tuning(BINS / 2, np.arange(len(edges)), low, high, np.ones(len(edges)))
    tiles, floor = Tiles(capture, tuning, Passband(np.ones(BINS), np.ones(BINS), 0.0), 0.01), np.ones(looks)
    pooled = tiles.pool(power)
    return tiles.test(pooled, floor)[0], tiles.airtime(pooled, floor)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(EDGES, min_size=2, max_size=4), st.sampled_from([3, 15, 64, 127]), st.integers(0, 99))
def test_a_verdict_depends_on_no_other_band_or_look(edges, frames, seed):
    rng = np.random.default_rng(seed)
    power = rng.exponential(size=(LOOKS, frames, BINS)).astype(np.float32)
    for look in power:
        look[:, rng.integers(BINS)] *= 4
        look[rng.integers(frames), rng.integers(BINS) :][:3] *= 60
    cause, airtime = judge(power, edges)
    for looks in slice(None), slice(5, 6):
        cause_alone, airtime_alone = judge(power[looks], edges[:1])
        np.testing.assert_array_equal(cause_alone, cause[looks, :1])
        np.testing.assert_allclose(airtime_alone, airtime[looks, :1])


def test_a_burst_in_the_last_frames_of_a_look_is_found():
    power = np.full((2, 127, BINS), 0.5, np.float32)  # so low that only a short tile can fire
    power[1, -1, 60:62] = 50
    cause, _ = judge(power, [(30, 64), (70, 100)])
    assert cause.tolist() == [[Cause.NOISE_ONLY] * 2, [Cause.BURST, Cause.NOISE_ONLY]]
