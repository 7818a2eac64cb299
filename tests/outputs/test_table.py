import io
import time
from dataclasses import replace

import pytest
from rich.console import Console

from sdr_sense import Band, Sensor
from sdr_sense.cli.report import report
from sdr_sense.history import History
from sdr_sense.history.signals import SignalStore
from sdr_sense.outputs import OutputOptions
from sdr_sense.outputs.table import FullTable
from sdr_sense.outputs.terminal import Terminal
from sdr_sense.sensing import Run
from sdr_sense.sensing.scan import Signal
from sdr_sense.sensing.wording import explanation, headline, looks_each, strength

RUN = Run((), False, None)


@pytest.fixture(scope="module")
def status():
    bands = [Band(f"[b]頻道{number}", 902e6 + 25e3 * number, 902.025e6 + 25e3 * number) for number in range(40)]
    with Sensor(["sim"], bands, seed=1, slots=20) as sensor:
        list(sensor)
        return sensor.status()


def written(status, path, abandoned=False):
    table = FullTable(str(path), RUN, OutputOptions(overwrite=True))
    table.open()
    table.abandoned = abandoned
    table.close(status)
    return path.read_text("utf-8").splitlines()


def test_the_table_is_the_closing_view_with_every_band(status, tmp_path):
    Terminal(Console(file=(screen := io.StringIO()), width=160), animate=False).close(status)
    closing, table = screen.getvalue().splitlines(), written(status, tmp_path / "table.txt")
    assert "... and 10 more. Add -F table to list them all." in closing
    assert [line.split() for line in table[:1] + table[2:32]] == [line.split() for line in closing[:1] + closing[2:32]]
    assert [line.split()[0] for line in table[2:42]] == [band.band for band in status.ranked()]
    assert headline(status) in table


def test_ten_thousand_bands_take_under_a_second(status, tmp_path):
    more = (status.bands[0]._replace(band=f"extra{rank}", rank=rank) for rank in range(41, 10_001))
    large, began_s = replace(status, bands=(*status.bands, *more)), time.process_time()
    lines = written(large, tmp_path / "table.txt")
    assert time.process_time() - began_s < 1
    assert lines[10_001].startswith("extra10000 ")


def test_a_run_that_broke_off_leaves_the_old_table(status, tmp_path):
    (path := tmp_path / "table.txt").write_text("old\n")
    assert written(status, path, abandoned=True) == ["old"]


def test_looks_are_counted_by_band_and_not_by_slot():
    with Sensor(["sim", "sim"], [Band("a", 902e6, 902.1e6), Band("b", 940e6, 940.1e6)], seed=1, slots=50) as sensor:
        names = [observation.band for observation in sensor]
        fewest, most = sorted(map(names.count, "ab"))
        assert looks_each(sensor.status()) in (f"{fewest} to {most} looks", f"{most} looks" * (fewest == most))


def test_a_least_bad_band_with_no_level_is_not_called_the_weakest(status):
    bands = tuple(band._replace(snr_db=None) for band in status.bands)
    blocked = replace(status, bands=bands, advice=status.advice._replace(best=None, least_bad=bands[0].band))
    assert "could not be measured" in explanation(blocked)[0]
    assert [strength(bands[0]._replace(snr_db=db)) for db in (None, -9.0)] == ["-", "-9 dB"]


@pytest.mark.parametrize("with_a_run", [False, True])
def test_a_report_lists_every_signal_that_scans_have_stored(tmp_path, capsys, with_a_run):
    path, page = tmp_path / "site.db", tmp_path / "page.html"
    with Sensor(["sim"], seed=1, slots=20) as sensor:
        if with_a_run:
            (history := History(path, sensor)).open()
            for step in sensor.steps():
                history.write(step)
            history.close(sensor.status())
        epoch_s = sensor.epoch_s
    signals = [Signal(n, 433.0125e6 + 1e5 * n, 8e3, 9.0, 0.0, 1.0, 1, 0.5, None, None, None, False) for n in range(201)]
    (store := SignalStore(path, True, None)).open(epoch_s)
    store.save(signals, epoch_s)
    store.close()
    report([str(path)], output=["table", f"html:{page}"])
    printed = capsys.readouterr()
    assert (printed.out + printed.err).count(" 8 kHz ") == 201  # one more than the closing view has room for
    assert page.read_text("utf-8").count("<td>8 kHz") == 201
