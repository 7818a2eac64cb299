import math
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense.history import layout, read_history
from sdr_sense.history.layout import DAY, HOUR, MINUTE
from sdr_sense.outputs.history import read_timeline
from sdr_sense.sensing.totals import FIELDS
from tests.history.stored import covering

SAMPLE = Path(__file__).with_name("version-1.db")


@given(st.integers(-5000, 5000), st.integers(0, 5000))
def test_a_range_is_tiled_without_gap_or_overlap(first, minutes):
    reached_s = first * MINUTE
    for span_s, since_s, until_s in layout.cover(reached_s, (first + minutes) * MINUTE, (DAY, HOUR, MINUTE)):
        assert since_s == reached_s and since_s % span_s == until_s % span_s == 0
        assert span_s == DAY or until_s - since_s < 2 * {HOUR: DAY, MINUTE: HOUR}[span_s]
        reached_s = until_s
    assert reached_s == (first + minutes) * MINUTE


@given(st.integers(0, 2**50))
def test_counts_survive_packing_exactly(count):
    values = np.full((len(FIELDS), 3), float(count))
    assert (layout.unpack(layout.pack(values, single=count < 1 << 24), values.shape) == values).all()


def test_any_range_holds_just_the_looks_of_its_minutes(running, path, bands):
    times_s = []
    with running(pause_s=1234) as run:
        for _ in range(250):
            run.sense(1)
            times_s.append((run.sensor.epoch_s + run.sensor.now_s - 0.001) // 60 * 60)

    @given(st.integers(-10, 6000), st.integers(1, 6000), st.sampled_from([60, 420, 7200, 86400]))
    def check(first, minutes, bucket_s):
        since_s = run.radio.epoch_s + 60 * first
        inside = [time_s for time_s in times_s if since_s <= time_s < since_s + 60 * minutes]
        assert reader.total(covering(reader, bands), since_s, since_s + 60 * minutes).slots == len(inside)
        timeline = reader.timeline(covering(reader, bands), since_s, since_s + 60 * minutes, bucket_s)
        starts_s, looks = np.unique(np.array(inside) // bucket_s * bucket_s, return_counts=True)
        assert [(start_s, t.looks.sum()) for start_s, t in timeline] == list(zip(starts_s, looks, strict=True))

    with read_history(path) as reader:
        check()


def test_a_timeline_follows_the_order_of_the_names(running, path):
    with running() as run:
        status = run.sense(30)
    [(_, totals)] = read_timeline(path, ["free", "unheard of", "busy"], 0, math.inf, 3600)
    assert totals.looks.tolist() == [status.band("free").looks, 0, status.band("busy").looks]


def test_fields_are_read_by_name_and_a_missing_one_is_zero(running, path):
    with running() as run:
        run.sense(30)
    with closing(sqlite3.connect(path)) as db, db:
        described = orjson.loads(db.execute("SELECT description FROM series").fetchone()[0])
        described["fields"][FIELDS.index("noise_db")] = "retired"
        db.execute("UPDATE series SET description = ?", (orjson.dumps(described),))
    with running() as later:
        assert later.sensor.status().totals.looks.tolist() == run.sensor.status().totals.looks.tolist()
        assert not later.sensor.status().totals.noise_db.any()


def test_the_sample_of_version_1_opens_whole_and_resumes(cli, tmp_path):
    """Never make the sample anew: it stands for the files that users already have."""
    (tmp_path / "old.db").write_bytes(SAMPLE.read_bytes())
    expected = orjson.loads(SAMPLE.with_suffix(".json").read_bytes())
    *events, summary = map(orjson.loads, cli("report", "old.db", "-F", "json").stdout.splitlines())
    assert (summary["slots"], len(events)) == (expected["slots"], expected["events"])
    for band, known in zip(summary["bands"], expected["bands"], strict=True):
        assert {key: band[key] for key in known} == pytest.approx(known, abs=0.011)
    resumed = cli("run", "sim", "--slots", 10, "--history", "old.db", "-F", "json").stdout.splitlines()[-1]
    assert orjson.loads(resumed)["slots"] == expected["slots"] + 10
    again = orjson.loads(cli("report", "old.db", "-F", "json").stdout.splitlines()[-1])
    assert sum(band["looks"] for band in again["bands"]) == sum(band["looks"] for band in expected["bands"]) + 10
    with closing(sqlite3.connect(tmp_path / "old.db")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
