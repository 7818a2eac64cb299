import json

import numpy as np
import pytest

from sdr_sense import Band, Sensor, open_radio
from sdr_sense.errors import InputError
from sdr_sense.history import History, read_history
from tests.history.stored import covering

BANDS = [Band("a", 433.90e6, 433.91e6), Band("b", 433.92e6, 433.93e6)]


def record(folder, seconds, seed=1, start="2026-03-01T11:59:59Z"):
    """A longer recording with the same seed begins like a shorter one."""
    noise = np.random.default_rng(seed).normal(127.5, 5, 2 * 100_000 * seconds)
    noise.astype(np.uint8).tofile(folder / "noise.sigmf-data")
    capture = {"core:sample_start": 0, "core:frequency": 433.92e6} | ({"core:datetime": start} if start else {})
    header = {"core:datatype": "cu8", "core:sample_rate": 100e3, "core:version": "1.0.0"}
    (folder / "noise.sigmf-meta").write_text(json.dumps({"global": header, "captures": [capture], "annotations": []}))
    return str(folder / "noise.sigmf-meta")


def replay(source, path, bands=BANDS, **options):
    """The slots in the summary, and in the file."""
    with Sensor([open_radio(source)], bands, **options) as sensor:
        history = History(path, sensor)
        sensor.start()
        history.open()
        for step in sensor.steps():
            history.write(step)
        history.close(sensor.status())
    with read_history(path) as reader:
        return sensor.status().slots, reader.total(covering(reader, bands)).slots


@pytest.mark.parametrize("start", ["2026-03-01T11:59:59Z", None])
def test_a_recording_counts_once_however_often_it_is_replayed(tmp_path, path, start):
    source = record(tmp_path, 2, start=start)
    slots, stored = replay(source, path)
    assert stored == slots > 0
    assert replay(source, path) == (slots, slots)
    assert replay(source, path, slots=3) == (3, slots)


def test_a_recording_that_has_grown_adds_only_its_new_part(tmp_path, path):
    replay(record(tmp_path, 2), path)
    assert replay(record(tmp_path, 3), path) == replay(record(tmp_path, 3), tmp_path / "fresh.db")


def test_another_recording_under_the_same_name_adds_up(tmp_path, path):
    slots, _ = replay(record(tmp_path, 2), path)
    assert replay(record(tmp_path, 2, seed=2), path) == (2 * slots, 2 * slots)


def test_a_replay_that_would_count_a_band_twice_is_refused(tmp_path, path):
    replay(source := record(tmp_path, 1), path)
    with pytest.raises(InputError, match="with other bands"):
        replay(source, path, BANDS[:1])


def test_looks_go_to_the_minute_in_which_they_were_taken(tmp_path, path):
    slots, _ = replay(record(tmp_path, 4), path)
    with read_history(path) as reader:
        (_, before), (_, after) = reader.timeline(covering(reader, BANDS), 0, 1e10, 60)
    assert (before.looks[0], after.looks[0]) == pytest.approx((slots / 4, 3 * slots / 4), abs=1)
