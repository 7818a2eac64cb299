"""The list of signals, from scenes with known truth through the whole chain."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.scan_recordings import list_recordings
from benchmarks.scan_scenes import score
from sdr_sense import InputError, Scanner, scan
from sdr_sense.detection.valleys import valleys
from sdr_sense.sensing.scan.mean_spectrum import Extent, MeanSpectrum
from sdr_sense.sensing.scan.track import Detection, LookRun, Track
from sdr_sense.sensing.scan.tracker import Tracker
from tests.scenes import scene


def emitter(mhz, khz, snr_db, **keys):
    return {"center": mhz * 1e6, "width": khz * 1e3, "snr_db": snr_db, **keys}


def test_each_emitter_is_one_row_and_the_receivers_own_lines_are_none():
    emitters = [
        emitter(145.5, 8, 10),
        emitter(145.5125, 8, 14, kind="narrowband"),
        emitter(147.4, 10, 46),  # its image stands well above the noise
        emitter(149.0, 125, 12, burst=0.1),
        emitter(153.0, 5380, 8, kind="ofdm"),  # over four tunings
    ]
    radio = scene(["143M:157M"], *emitters, receiver={"clock_lines_db": -15, "retune": 0.005})
    signals = scan([radio], duration_s=2.5, seed=1)
    assert not any(score(radio.scene, signals))
    assert [s.snr_db for s in signals] == pytest.approx([e["snr_db"] for e in emitters], abs=2)
    assert [s.transmissions == 1 and s.duty > 0.9 for s in signals] == [True, True, True, False, True]


def test_neighbours_that_run_together_in_one_look_are_parted_by_their_mean_spectrum():
    radio = scene(["145.3M:145.7M"], emitter(145.5, 10, 12), emitter(145.5125, 10, 12))
    assert not any(score(radio.scene, scan([radio], duration_s=1.2, seed=1)))


def test_a_transmission_is_reported_as_it_ends_with_its_times_and_its_channel():
    radio = scene(["446M:446.2M"], emitter(446.03125, 9, 20, period=0.5, duty=0.2, phase=0.2), emitter(446.15, 9, 20))
    with Scanner([radio], exclude="446.14M:446.16M", duration_s=3.1, seed=1) as scanner:
        events = [(event, scanner.now_s) for step in scanner.steps() for event in step.events]
        (signal,) = scanner.status().signals
    assert [event.t_s for event, _ in events] == pytest.approx([0.8, 1.3, 1.8, 2.3, 2.8], abs=0.002)
    assert [event.details["duration_s"] for event, _ in events] == pytest.approx([0.1] * 5, abs=0.003)
    assert all(0.1 < now_s - event.t_s < 0.2 for event, now_s in events)
    assert (signal.period_s, signal.duty) == pytest.approx((0.5, 0.2), rel=0.03)
    assert (signal.transmissions, signal.channel) == (5, "pmr446 3")


def test_a_wide_burst_over_a_steady_carrier_is_a_row_of_its_own():
    # Measuring the noise takes about 0.5 s, so the bursts from 0.8 s to 2 s are the ones to be heard.
    radio = scene(["433M:434.5M"], emitter(433.5, 400, 12, period=0.4, duty=0.2), emitter(433.6, 8, 20))
    wide, carrier = scan([radio], duration_s=2.2, seed=1)
    assert (wide.width_hz, wide.transmissions) == (pytest.approx(400e3, rel=0.05), 4)
    assert (carrier.center_hz, carrier.transmissions) == (pytest.approx(433.6e6, abs=1e3), 1)


def test_a_wide_signal_is_listed_although_stronger_silent_channels_span_it():
    channels = [emitter(mhz, 10, 35, period=4, duty=0.1, phase=3.5) for mhz in (145.21, 145.79)]
    wide = emitter(145.5, 600, 10, period=4, duty=0.2, phase=3)
    signals = scan([scene(["145M:146M"], *channels, wide)], duration_s=2, seed=1)
    assert [s.width_hz > 500e3 for s in sorted(signals, key=lambda s: s.center_hz)] == [False, True, False]


def test_a_lone_packet_is_listed_though_the_radio_leaves_as_it_ends():
    track = Track(MeanSpectrum(0, 1e3), Extent(-1e4, 1e4, 0, 1e6), None)
    track.sustained, looks = True, LookRun(0, 0.02, 3, center_hz=1e5, look_s=0.0067, resolution_s=0.002)
    track.add_detection(looks, Detection(0, 0.02, excess=150, on_looks=3, strong=True))
    assert not track.is_confirmed(retunes=True)  # so far, it could be a spur
    track.add_detection(
        looks._replace(start_s=0.02, end_s=0.04), Detection(0.02, 0.036, excess=120, on_looks=2.4, strong=True)
    )
    assert track.is_confirmed(retunes=True)


def test_a_signal_in_a_capture_from_before_the_start_is_first_heard_at_0(monkeypatch):
    add = Tracker.add
    monkeypatch.setattr(Tracker, "add", lambda tracker, boxes, t_s: add(tracker, boxes, t_s - 1))
    (signal,) = scan([scene(["433M:434M"], emitter(433.2, 50, 20))], duration_s=1.2, seed=1)
    assert signal.first_s == 0


def test_squelch_leaves_out_weak_signals():
    radio = scene(["433M:434.5M"], emitter(433.2, 50, 10), emitter(433.6, 50, 20))
    assert [s.center_hz for s in scan([radio], duration_s=1, squelch_db=15)] == pytest.approx([433.6e6], abs=2e3)


def test_a_whole_tuner_needs_no_grid_and_says_how_much_it_has_seen():
    with Scanner([scene([])], duration_s=0.7) as scanner:
        list(scanner.steps())
        status = scanner.status()
    assert status.ranges_hz == ((1e6, 6e9),) and 0 < status.covered < 0.01


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ranges": ["9G:10G"]}, "outside what sim can tune"),
        ({"ranges": [(146e6, 144e6)]}, "reversed"),
        ({"ranges": "144M:146M", "exclude": "100M:200M"}, "leaves nothing"),
        ({"ranges": "144M:146M"}, "has no end"),
    ],
)
def test_what_cannot_be_scanned_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        scan([scene([])], **options)


@given(st.lists(st.floats(1, 1e4), min_size=3, max_size=40))
def test_every_cut_lies_far_under_the_peaks_on_both_sides(levels):
    level, depth = np.array([0, *levels, 0, 0]), np.array([5.0])
    cuts = valleys(level, level, np.array([1]), np.array([len(levels) + 1]), depth, np.zeros(1))
    peaks = np.maximum.reduceat(level, np.append(1, cuts))
    assert np.all(np.minimum(peaks[:-1], peaks[1:]) >= depth * level[cuts] * (1 - 1e-9))
    prominent = [min(level[:k].max(), level[k:].max()) > 5.001 * level[k] for k in range(2, len(levels))]
    assert bool(len(cuts)) >= any(prominent)


def test_real_recordings_list_their_labelled_boxes_in_few_rows(real_data):
    listed = {each.file: each for each in list_recordings(real_data)}
    boxes = [(each, box) for each in listed.values() for box in each.busy_hz]
    assert np.mean([each.holds_middle(*box) for each, box in boxes]) >= 0.9
    assert max(each.rows_in(*box) for each, box in boxes) <= 3
    assert [s.period_s for s in listed["dmr_call_48k.sigmf-data"].signals] == pytest.approx([0.06], rel=0.01)
    # A time-division cell that fills the capture shows its floor only between bursts.
    cell = listed["f2360_s19.2_bw20_0.04s_hackrf.bin"].signals
    assert len(cell) <= 2 and max(s.width_hz for s in cell) == pytest.approx(18e6, rel=0.1)
    # Lines that ran together in some sweeps are not listed again when they are parted.
    lines = listed["hackrf_45-245MHz.csv.gz"].signals
    assert all(b.center_hz - a.center_hz > max(a.width_hz, b.width_hz) / 2 for a, b in pairwise(lines))
    assert {126, 131} <= {round(line.center_hz / 1e6) for line in lines}
    # Two tones of FSK are one emitter, and noise with one spur in it is one row.
    assert [len(listed[name].signals) for name in ("lucky7.cf32", "dfmIQ.wav", "noise_433.92M_250k.cu8")] == [1, 2, 1]
