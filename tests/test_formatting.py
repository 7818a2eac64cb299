"""Numbers for people: no exponent, no decimal minutes, and close to the value that they stand for."""

import re

import numpy as np
import pytest

from sdr_sense import units

VALUES = (10 ** np.random.default_rng(1).uniform(-6, 13, 2000)).tolist()
# Just under each step to a larger unit, where rounding would give 1000 kb/s, 1e+03 or 60 s.
EDGES = [step * (1 - gap) for step in (1, 60, 1e3, 3600, 172_800, 1e6, 1e9, 1e12) for gap in (0, 1e-6, 4e-4, 6e-4)]
SECONDS = {"ms": 1e-3, "s": 1, "min": 60, "h": 3600, "days": 86400}
PREFIXES = {"k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (units.format_rate, 1.7297e9, "1.73 Gb/s"),
        (units.format_rate, 999_700, "1 Mb/s"),
        (units.format_width, 12_512, "12.5 kHz"),
        (units.format_sample_rate, 2.048e6, "2.048 MS/s"),
        (units.format_bytes, 1e9, "1 GB"),
        (units.format_seconds, 0, "0 s"),
        (units.format_seconds, 59.99, "1 min"),
        (units.format_seconds, 351.6, "5 min 52 s"),
        (units.format_seconds, 3599.6, "1 h"),
        (units.format_seconds, 3652 * 86400, "3,652 days"),
        (units.format_number, 1e-5, "0.00001"),
        (units.format_number, float("nan"), "nan"),
        (units.format_relative_db, -0.2, "+0 dB"),
    ],
)
def test_it_is_written_as_people_write_it(write, value, text):
    assert write(value) == text


@pytest.mark.parametrize("write", [units.format_rate, units.format_width, units.format_bytes, units.format_hz])
def test_a_quantity_has_no_exponent_and_three_true_digits(write):
    for value in VALUES + EDGES:
        number, unit = re.fullmatch(r"(\d+(?:\.\d*[1-9])?) (\S+)", write(value)).groups()
        assert float(number) * PREFIXES.get(unit[0], 1) == pytest.approx(value, rel=0.005)
        assert float(number) < 1000 or unit in ("kHz", "MHz") * (write is units.format_hz) or value >= 999e9


def test_a_duration_has_whole_minutes_and_no_unit_that_overflows():
    for seconds in VALUES + EDGES:
        text = units.format_seconds(seconds)
        assert re.fullmatch(r"[\d.]+ m?s|\d+ min( \d+ s)?|\d+ h( \d+ min)?|[\d,]+ days( \d+ h)?", text)
        parts = [(float(count.replace(",", "")), unit) for count, unit in re.findall(r"(\S+) (\S+)", text)]
        assert all(count < {"ms": 1000, "s": 60, "min": 60, "h": 48}.get(unit, np.inf) for count, unit in parts)
        # The worst case is half an hour in two days.
        assert sum(count * SECONDS[unit] for count, unit in parts) == pytest.approx(seconds, rel=0.011)
