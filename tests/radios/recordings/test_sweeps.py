import csv
import gzip
import io
import json
import logging
import os
import re
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import Band, Sensor, open_radio
from sdr_sense.errors import InputError
from sdr_sense.radios.recordings.sweeps import replay as sweep_replay
from sdr_sense.radios.recordings.sweeps import text as sweep_text

START = datetime(2024, 3, 15, 20, 15, 40)


def noise_db(sweeps=6, hops=4, bins=5):
    return np.random.default_rng(1).normal(-60, 0.2, (sweeps, hops, bins)).round(2)


def lines_of(levels_db, tool="rtl_power", start=START, period_s=10.0):
    """As each tool prints them. `levels_db` is (sweeps, hops, bins)."""
    _, hops, bins = levels_db.shape
    width_hz, lines = 5_000_000 if tool == "hackrf_sweep" else 2_000_000, []
    for number, sweep in enumerate(levels_db):
        for turn in range(hops):
            hop = turn + (0, 1, -1, 0)[turn % 4] * (tool == "hackrf_sweep" and hops % 4 == 0)
            moment = start + timedelta(seconds=number * period_s)
            low_hz, cells = 2_400_000_000 + hop * width_hz, [f"{level:.2f}" for level in sweep[hop]]
            if tool == "rtl_power":
                lead = f"{moment:%Y-%m-%d, %H:%M:%S}, {low_hz}, {low_hz + width_hz}, {width_hz / bins:.2f}, 384"
                cells += cells[-1:]
            elif tool == "hackrf_sweep":
                moment += timedelta(microseconds=137 * turn)
                lead = (
                    f"{moment:%Y-%m-%d, %H:%M:%S.%f}, {low_hz}, {low_hz + width_hz}, {width_hz / bins:.2f}, {4 * bins}"
                )
            else:
                moment += timedelta(seconds=turn)
                lead = f"{moment:%Y-%m-%d, %H:%M:%S}, {low_hz:.1f}, {low_hz + width_hz:.1f}, {width_hz / bins}, 262144"
            lines.append(", ".join([lead, *cells]) + "\n")
    return lines


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """All that the radio gives for this content."""
    path = tmp_path_factory.mktemp("log") / "log.csv"

    def read(content, most_looks=1000, **options):
        path.write_bytes(content if isinstance(content, bytes) else "".join(content).encode())
        captures = []
        with open_radio(path, **{"timezone": "UTC"} | options) as radio, suppress(EOFError):
            preview = list(radio.preview())
            while True:
                captures.append(radio.capture(0, most_looks))
        return SimpleNamespace(
            levels_db=10 * np.log10(np.concatenate([capture.power[:, 0] for capture in captures])),
            t_s=np.concatenate([capture.t_s for capture in captures]),
            bins_hz=captures[0].bins_hz,
            radio=radio,
            preview=preview,
        )

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """So that a small log crosses every boundary that a large one does."""
    monkeypatch.setattr(sweep_text, "BLOCK_BYTES", 333)
    monkeypatch.setattr(sweep_replay, "BLOCK_BYTES", 333)
    monkeypatch.setattr(sweep_replay, "_START_BYTES", 500)
    monkeypatch.setattr(sweep_replay, "_EXCERPTS", 8)
    monkeypatch.setattr(sweep_replay, "_EXCERPTS_BYTES", 8000)


def assert_levels(found, levels_db):
    np.testing.assert_allclose(found.levels_db, levels_db.reshape(len(levels_db), -1), atol=1e-3)


@given(
    tool=st.sampled_from(["rtl_power", "hackrf_sweep", "soapy_power"]),
    shape=st.tuples(st.integers(1, 10), st.sampled_from([1, 2, 3, 4, 8]), st.integers(1, 20)),
    packed=st.booleans(),
    most_looks=st.sampled_from([1, 3, 1000]),
)
def test_what_a_tool_writes_reads_back(read, small_blocks, tool, shape, packed, most_looks):
    levels_db = noise_db(*shape)
    content = "".join(lines_of(levels_db, tool)).encode()
    found = read(gzip.compress(content) if packed else content, most_looks)
    assert_levels(found, levels_db)
    assert found.t_s.tolist() == [10.0 * number for number in range(shape[0])]
    assert found.radio.epoch_s == START.replace(tzinfo=UTC).timestamp()
    assert found.radio.settings["format"] == tool
    assert len(found.radio.ranges_hz) == 1


@pytest.mark.parametrize(
    ("tool", "bins", "centers_mhz"),
    [
        ("rtl_power", 5, [2400.0, 2400.4]),
        ("soapy_power", 5, [2400.0, 2400.4]),
        ("hackrf_sweep", 5, [2400.5, 2401.5]),
        ("rtl_power", 1, [2401.0, 2403.0]),
    ],
)
def test_bins_lie_where_each_tool_puts_them(read, tool, bins, centers_mhz):
    assert (read(lines_of(noise_db(bins=bins), tool)).bins_hz[:2] / 1e6).tolist() == centers_mhz


def test_a_long_row_with_a_rounded_step_keeps_its_bins(read):
    cells = ", ".join(["-60.00"] * 32768)
    found = read(f"2024-03-15, 20:15:40, 100000000, 102000000, 61, 8, {cells}\n")
    assert len(found.bins_hz) == 32768
    assert found.bins_hz[-1] == pytest.approx(102e6 - 61, abs=1)


def test_overlapping_hops_and_separate_ranges(read):
    rows = [f"2024-03-15, 20:15:40, {low}000000, {low + 4}000000, 1000000, 8, -1, -2, -3, -4\n" for low in (10, 13, 50)]
    found = read(rows)
    assert (found.bins_hz / 1e6).tolist() == [10, 11, 12, 13, 14, 15, 16, 50, 51, 52, 53]
    assert found.radio.ranges_hz == [(10e6, 17e6), (50e6, 54e6)]


def resaved(lines, cell=lambda number, text: text, **dialect):
    out = io.StringIO()
    rows = ([cell(*item) for item in enumerate(line.strip().split(", "))] for line in lines)
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def commas(_, text):
    return text.replace(".", ",")


def dated(spelling):
    return lambda lines: resaved(lines, lambda k, text: spelling if k == 0 else text)


FORMS = {
    "semicolons": lambda lines: resaved(lines, delimiter=";"),
    "decimal commas": lambda lines: resaved(lines, commas, delimiter=";"),
    "quoted decimal commas": lambda lines: resaved(lines, commas),
    "tabs": lambda lines: resaved(lines, commas, delimiter="\t"),
    "all quoted": lambda lines: resaved(lines, quoting=csv.QUOTE_ALL),
    "thousands": lambda lines: resaved(lines, lambda k, text: f"{float(text):,.0f}" if 2 <= k <= 4 else text),
    "short decimals": lambda lines: resaved(lines, lambda k, text: f"{float(text):.12g}" if k >= 2 else text),
    "title and header": lambda lines: ["Messung März;;\n", "\n", "date,time,low,high,step,samples,dB\n", *lines],
    "padding": lambda lines: [line.strip() + ",,,,,,\n,,,,,,,,,,,\n" for line in lines],
    "margin": lambda lines: ["," + line for line in lines],
    "row in one cell": lambda lines: [f'"{line.strip()}"\r\n' for line in lines],
    "row in one cell, padded": lambda lines: [f"{line.strip()};;\r\n" for line in lines],
    "byte-order mark": lambda lines: "".join(lines).encode("utf-8-sig"),
    "UTF-16": lambda lines: "".join(lines).encode("utf-16"),
    "returns": lambda lines: "".join(lines).replace("\n", "\r"),
    "no last newline": lambda lines: "".join(lines).strip(),
    "console messages": lambda lines: ["Found 1 device(s):\n", *lines[:5], "9 sweeps, 8.9 sweeps/second\n", *lines[5:]],
    **{
        text: dated(text) for text in ("15.03.2024", "3/15/24", "15/03/2024", "2024/03/15", "15-Mar-24", "Mar 15, 2024")
    },
    "12 hours": lambda lines: [re.sub(r" 20:(\S+),", r" 8:\1 PM,", line) for line in lines],
}


@pytest.mark.parametrize("tool", ["rtl_power", "hackrf_sweep"])
@pytest.mark.parametrize("form", FORMS)
def test_a_resaved_log_reads_the_same(read, small_blocks, form, tool):
    lines = lines_of(noise_db(), tool)
    clean, found = read(lines), read(FORMS[form](lines))
    for part in ("levels_db", "t_s", "bins_hz"):
        np.testing.assert_array_equal(getattr(found, part), getattr(clean, part))
    assert found.radio.epoch_s == clean.radio.epoch_s


def test_an_ambiguous_date_gives_no_absolute_time_and_says_why(read, caplog):
    found = read(dated("04/03/2024")(lines_of(noise_db())))
    assert found.radio.epoch_s is None
    assert found.t_s[-1] == 50
    assert "'04/03/2024' may have its day or its month first" in caplog.text


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y"])
def test_the_next_day_settles_an_ambiguous_date(read, spelling):
    start = datetime(2024, 3, 4, 23, 59, 40, tzinfo=UTC)
    lines = [f"{datetime.fromisoformat(line[:10]):{spelling}}{line[10:]}" for line in lines_of(noise_db(), start=start)]
    found = read(lines)
    assert (found.radio.epoch_s, found.t_s[-1]) == (start.timestamp(), 50)


def test_times_that_lost_their_hour_still_count_up(read, caplog):
    found = read([line.replace(" 20:", " ") for line in lines_of(noise_db(), "hackrf_sweep")])
    assert (found.radio.epoch_s, found.t_s[-1]) == (None, 50)
    assert "lost its hour" in caplog.text


@pytest.mark.parametrize(("tool", "ahead_s"), [("rtl_power", 3600), ("hackrf_sweep", 3600), ("soapy_power", 0)])
def test_times_are_local_except_soapy_powers(read, tool, ahead_s):
    found = read(lines_of(noise_db(), tool), timezone="Europe/Berlin")
    assert found.radio.epoch_s == START.replace(tzinfo=UTC).timestamp() - ahead_s


@pytest.mark.parametrize(
    ("zone", "day", "times"),
    [
        ("Europe/Berlin", "2024-10-27", "01:40 02:10 02:40 02:10 02:40 03:10"),
        ("Europe/Berlin", "2024-03-31", "01:10 01:40 03:10 03:40 04:10 04:40"),
        ("UTC", "2024-10-27", "01:40 02:10 02:40 02:10 02:40 03:10"),
    ],
)
def test_time_runs_on_through_a_clock_change(read, zone, day, times):
    rows = [f"{day}, {time}:00, 1000000, 2000000, 1000000, 12, -7.43\n" for time in times.split()]
    assert read(rows, timezone=zone).t_s.tolist() == [0, 1800, 3600, 5400, 7200, 9000]


def dates_of(source):
    with Sensor([open_radio(source, timezone="UTC")], [Band("a", 2400e6, 2402e6)]) as sensor:
        observations = list(sensor)
    assert [found.t_s for found in observations] == sorted(found.t_s for found in observations)
    return [datetime.fromisoformat(found.time).replace(tzinfo=None) for found in observations]


@given(days=st.lists(st.sampled_from([0, 0.02, 1, 40, 3652]), min_size=2, unique=True), packed=st.booleans())
def test_joined_logs_are_replayed_in_order_of_date_with_their_own_levels(read, small_blocks, days, packed):
    logs = [lines_of(noise_db(3) + day % 7, start=START + timedelta(days=day)) for day in days]
    content = "".join(line for lines in logs for line in lines).encode()
    found = read(gzip.compress(content) if packed else content)
    assert_levels(found, np.concatenate([noise_db(3) + day % 7 for day in sorted(days)]))
    expected_s = [START.replace(tzinfo=UTC).timestamp() + d * 86400 + k for d in sorted(days) for k in (0, 10, 20)]
    assert (found.radio.epoch_s + found.t_s).tolist() == expected_s


def test_one_sweep_with_a_wrong_date_moves_no_other_in_a_file_or_a_pipe(tmp_path):
    lines = lines_of(noise_db())
    lines[8:12] = [line.replace("2024", "2034", 1) for line in lines[8:12]]
    expected = [START.replace(year=2034 if k == 2 else 2024) + timedelta(seconds=10 * k) for k in range(6)]
    (tmp_path / "log.csv").write_text("".join(lines))
    assert dates_of(tmp_path / "log.csv") == sorted(expected)
    with subprocess.Popen(["cat", tmp_path / "log.csv"], stdout=subprocess.PIPE) as cat:
        assert dates_of(f"/dev/fd/{cat.stdout.fileno()}") == expected


@given(
    shape=st.tuples(st.integers(1, 6), st.integers(1, 3), st.sampled_from([4, 64])),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_rtl_power_fftw_reads_back_in_utc(read, small_blocks, shape, ending):
    levels_db, lines = noise_db(*shape), []
    for (number, hop), _ in np.ndenumerate(levels_db[..., 0]):
        stamp = f"{START + timedelta(seconds=10 * number + hop)} UTC"
        lines += ["# rtl-power-fftw output", f"# Acquisition start: {stamp}", f"# Acquisition end: {stamp}", "#"]
        lines += [f"{433e6 + 2e6 * (hop + k / shape[2]):.8e} {level}" for k, level in enumerate(levels_db[number, hop])]
        lines += [""] * (1 + (hop == shape[1] - 1))
    found = read(ending.join(lines) + ending, timezone="Asia/Tokyo")
    assert_levels(found, levels_db)
    assert found.bins_hz == pytest.approx(433e6 + 2e6 / shape[2] * np.arange(shape[1] * shape[2]))
    assert (found.radio.epoch_s, found.t_s[-1]) == (START.replace(tzinfo=UTC).timestamp(), 10 * (shape[0] - 1))


@pytest.mark.parametrize("separator", ",;\t")
def test_rf_explorers_cumulative_file_reads_back(read, separator):
    levels_db = noise_db(3, 1, 9)
    rows = [["Sweep", "Date", "Time", "Milliseconds", *(f"{470 + k / 4:08.3f}" for k in range(9))]]
    rows += [[str(k), "3/15/2024", f"20:15:4{k}", ".250", *map(str, sweep[0])] for k, sweep in enumerate(levels_db)]
    found = read(["RF Explorer CSV data file\r\n", *(separator.join(row) + "\r\n" for row in rows)])
    assert_levels(found, levels_db)
    assert (found.bins_hz[-1], found.radio.epoch_s) == (472e6, START.replace(tzinfo=UTC).timestamp() + 0.25)


def test_a_wide_log_gets_a_grid_that_finds_the_gaps(tmp_path):
    levels_db = noise_db(3, 400, 2)
    levels_db[:, ::5] += 20
    (tmp_path / "log.csv").write_text("".join(lines_of(levels_db)))
    with Sensor([open_radio(tmp_path / "log.csv")]) as sensor:
        assert np.mean([found.verdict == "idle" for found in sensor]) == pytest.approx(0.8, abs=0.03)


def test_sweeps_that_share_a_second_are_spread_over_it(read):
    assert read(lines_of(noise_db(12), period_s=0.25)).t_s.tolist() == [k / 4 for k in range(12)]


def test_non_numbers_are_missing_and_a_cut_row_is_skipped_and_counted(read, caplog):
    levels_db = noise_db()
    lines = lines_of(levels_db)
    for row, word in enumerate(["-1.#J", "nan", "-inf", "inf", "-nan(ind)", "1.#QNAN", "", "-999"]):
        cells = lines[row].split(", ")
        lines[row], levels_db[row // 4, row % 4, 1] = ", ".join([*cells[:7], word, *cells[8:]]), np.nan
    levels_db[-1, -1] = np.nan
    assert_levels(read([*lines[:-1], "\n", lines[-1][:-20]]), levels_db)
    assert caplog.text.count("Skipped 1 row") == caplog.text.count("13 missing values") == 1


@given(cut=st.integers(2, 90))
def test_a_row_cut_anywhere_never_gives_a_wrong_level(read, cut):
    levels_db = noise_db()
    expected_db = levels_db.copy()
    expected_db[-1, -1] = np.nan
    assert_levels(read("".join(lines_of(levels_db, "hackrf_sweep"))[:-cut]), expected_db)


def test_half_a_row_joined_to_a_restart_is_skipped(read):
    levels_db = noise_db()
    lines = lines_of(levels_db)
    lines[7], levels_db[1, 3], levels_db[2, 0] = lines[7][:-20], np.nan, np.nan
    assert_levels(read(lines), levels_db)


@given(lost=st.integers(0, 47), tool=st.sampled_from(["rtl_power", "soapy_power"]))
def test_a_lost_row_shifts_no_other(read, lost, tool):
    levels_db = noise_db(12)
    lines = lines_of(levels_db, tool)
    del lines[lost]
    levels_db[lost // 4, lost % 4] = np.nan
    assert_levels(read(lines), levels_db)


def test_rows_in_any_order_make_one_sweep_until_one_repeats(read):
    levels_db, rng = noise_db(20), np.random.default_rng(2)
    assert_levels(read(rng.permuted(np.reshape(lines_of(levels_db), (20, 4)), axis=1).ravel()), levels_db)


def test_rows_made_with_other_settings_are_skipped_and_counted(read, caplog):
    levels_db = noise_db()
    assert_levels(read(lines_of(noise_db(1, bins=10)) + lines_of(levels_db)), levels_db)
    assert "Skipped 4 rows" in caplog.text


def test_linear_levels_are_recognised(read, caplog):
    caplog.set_level(logging.INFO)
    levels_db = noise_db()
    lines = lines_of(levels_db, "soapy_power")
    assert_levels(read(resaved(lines, lambda k, text: 10 ** (float(text) / 10) if k > 5 else text)), levels_db)
    assert "linear levels" in caplog.text
    assert_levels(read(lines_of(levels_db + 70)), levels_db + 70)


def test_a_cut_gzip_file_is_read_up_to_the_cut(read, caplog):
    levels_db = noise_db(400)
    found = read(gzip.compress("".join(lines_of(levels_db)).encode())[:-500])
    np.testing.assert_allclose(found.levels_db[:300], levels_db[:300].reshape(300, -1), atol=1e-3)
    assert "cut off or damaged" in caplog.text


def test_a_log_that_is_still_growing_is_read_as_far_as_it_had_got(small_blocks, tmp_path):
    lines = lines_of(noise_db(20))
    (tmp_path / "log.csv").write_text("".join(lines[:40]))
    with open_radio(tmp_path / "log.csv") as radio, Sensor([radio], slots=100) as sensor:
        with (tmp_path / "log.csv").open("a") as file:
            file.writelines(lines[40:])
        assert len(list(sensor)) == 10 * len(sensor.bands)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_preview_is_bounded_and_reaches_the_end(read, small_blocks, monkeypatch, pack):
    monkeypatch.setattr(sweep_replay, "BLOCK_BYTES", 1 << 20)
    found = read(pack("".join(lines_of(noise_db(2000))).encode()))
    t_s = np.concatenate([capture.t_s for capture in found.preview])
    assert len(t_s) < 100
    assert t_s[-1] == found.t_s[-1]
    assert np.diff(t_s).max() < found.t_s[-1] / 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"SDRFF\x02" + bytes(300), "soapy_power's binary"),
        (struct.pack("<IQQ5f", 36, 2400000000, 2405000000, *[-60.0] * 5) * 9, "without -B"),
        (b"# Acquisition start: 2024-03-15 20:15:40\n#\n1e8 -60\n", "no whole row"),
        pytest.param(b"2024-03-15, 20:15:40, 1000, 2000, 1000, 1, -60\n" + b"," * 7_000_000, "cells", id="commas"),
        (b"2024-03-15, 20:15:40, 2.4E+09, 2.4E+09, 1000000, 20, -60, -60, -60\n", "every digit"),
        (b"2024-03-15, 20:15:40, 100000000, 102000000, 1000, 20, -60, -6", "no whole row"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@given(
    st.lists(st.tuples(st.integers(0, 2500), st.integers(0, 30), st.text('019,;.-e:"\n\r é', max_size=4)), max_size=6)
)
def test_any_damage_gives_verdicts_or_a_refusal(tmp_path, edits):
    text = "".join(lines_of(noise_db()))
    for place, length, new in edits:
        text = text[:place] + new + text[place + length :]
    (tmp_path / "log.csv").write_text(text)
    with suppress(InputError), open_radio(tmp_path / "log.csv") as radio, Sensor([radio]) as sensor:
        t_s = [observation.t_s for observation in sensor]
        assert t_s == sorted(t_s)
        assert len(t_s) == sensor.slots * len(sensor.bands) > 0


def test_a_pipe_gives_each_sweep_as_soon_as_it_is_whole(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    lines = lines_of(noise_db(), "hackrf_sweep")
    with ThreadPoolExecutor(1) as pool:
        opening = pool.submit(open_radio, tmp_path / "pipe")
        with (tmp_path / "pipe").open("w", buffering=1) as pipe:
            pipe.write("call hackrf_sample_rate_set(20.000 MHz)\n")
            pipe.writelines(lines[:5])
            with opening.result(30) as radio:
                assert pool.submit(radio.capture, 0, 99).result(30).t_s.tolist() == [0]
                pipe.write("".join(lines[5:8]) + lines[8][:30])
                assert pool.submit(radio.capture, 0, 99).result(30).t_s.tolist() == [10]


def test_the_advice_follows_each_sweep_that_comes_down_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    lines = lines_of(noise_db(205, hops=1, bins=20))
    with ThreadPoolExecutor(1) as pool:
        opening = pool.submit(open_radio, tmp_path / "pipe")
        with (tmp_path / "pipe").open("w", buffering=1) as pipe:
            pipe.write("".join(lines[:200]))
            with Sensor([opening.result(30)]) as sensor:
                steps = sensor.steps()
                while sensor.slots < 199:
                    next(steps)
                for line in lines[200:]:
                    before = sensor.answer
                    pipe.write(line)
                    next(steps)
                    assert sensor.answer is not before


@pytest.fixture
def busy_log(tmp_path):
    levels_db = noise_db(30, bins=20)
    levels_db[:, 0, 5:10] += 20
    levels_db[::2, 2] += 15
    (tmp_path / "log.csv").write_text("".join(lines_of(levels_db)[:-1]))
    return tmp_path / "log.csv"


def test_the_command_gives_every_band_a_verdict_in_every_sweep_of_gzipped_stdin(busy_log):
    command = [sys.executable, "-m", "sdr_sense", "run", "-", "-f", "2400M:2408M:2M", "-F", "json"]
    done = subprocess.run(command, input=gzip.compress(busy_log.read_bytes()), capture_output=True, check=True)
    *events, summary = map(json.loads, done.stdout.splitlines())
    verdicts = [event["verdict"] for event in events if event["event"] == "observation"]
    both = ["busy", "idle", "busy", "idle", "busy", "idle", "idle", "idle"]
    assert verdicts == [*both * 14, *both[:-1], "unknown"]
    assert summary["best"] in ("2403", "2407")


def test_a_band_in_the_very_last_bin_is_observed(busy_log):
    with Sensor([open_radio(busy_log)], [Band("top", 2407.9e6, 2408e6)]) as sensor:
        assert len(list(sensor)) == 30


def test_with_a_span_a_slot_is_one_sweep_at_one_tuning(busy_log):
    bands = [Band(str(k), 2400e6 + k * 2e6, 2402e6 + k * 2e6) for k in range(4)]
    with Sensor([open_radio(busy_log, span_hz=2e6)], bands, seed=1) as sensor:
        assert [(found.slot, found.t_s) for found in sensor] == [(k, 10.0 * k) for k in range(30)]


def test_an_export_replays(cli, busy_log, tmp_path):
    cli("run", busy_log, "-f", "2400M:2408M:2M", "-F", "rtl_power:out.csv")
    with Sensor([open_radio(tmp_path / "out.csv")], [Band("a", 2400e6, 2402e6), Band("b", 2402e6, 2403.5e6)]) as sensor:
        assert {(found.band, found.verdict) for found in sensor} == {("a", "busy"), ("b", "idle")}
