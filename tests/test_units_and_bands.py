import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import Band, InputError
from sdr_sense.bands import check_bands, parse_bands, round_grid
from sdr_sense.units import format_mhz, parse_hz, parse_seconds


@pytest.mark.parametrize("text", ["868.1M", "868.1MHz", "868.1 mhz", "868.1e6", "868100000", "868100k", "0.8681G"])
def test_every_spelling_of_a_frequency_is_the_same(text):
    assert parse_hz(text) == 868_100_000


@pytest.mark.parametrize(
    ("text", "hint"), [("433.92", "433.92M"), ("2412", "2412M"), ("433,92M", "decimal point"), ("nan", "868.1M")]
)
def test_a_bad_frequency_is_told_the_way_out(text, hint):
    with pytest.raises(InputError, match=hint):
        parse_hz(text)


@pytest.mark.parametrize(("text", "seconds"), [("4ms", 0.004), ("0.004s", 0.004), ("5m", 300), ("2h", 7200), ("9", 9)])
def test_durations(text, seconds):
    assert parse_seconds(text) == pytest.approx(seconds)


@pytest.mark.parametrize(("text", "seconds"), [("1h30m", 5400), ("2m 30s", 150), ("5 minutes", 300), ("1e1s", 10)])
def test_durations_as_they_are_spoken(text, seconds):
    assert parse_seconds(text) == seconds


@pytest.mark.parametrize("text", ["1h30", "1:30", "1h30x", "-5s"])
def test_an_unclear_duration_is_refused(text):
    with pytest.raises(InputError, match="1h30m"):
        parse_seconds(text)


@pytest.mark.parametrize("text", ["433M-434M", "433-434M", "433MHz to 434MHz", "433M..434M"])
def test_a_range_with_no_colon_is_shown_its_form(text):
    with pytest.raises(InputError, match="LOW:HIGH"):
        parse_bands(text)


@pytest.mark.parametrize("fields", [(1, 902e6, 903e6), ("a", "902M", "903M")])
def test_a_band_of_the_wrong_types_is_shown_an_example(fields):
    with pytest.raises(InputError, match="902e6"):
        Band(*fields)


@given(st.integers(1, 10**10))
def test_a_printed_frequency_reads_back(hz):
    assert parse_hz(format_mhz(hz) + "M") == hz


@given(st.text(alphabet="0123456789.:=-+eEkMG ,nab", max_size=24))
def test_any_text_gives_bands_or_a_refusal(text):
    try:
        bands = parse_bands(text)
    except InputError as error:
        assert "; " in str(error)
    else:
        assert bands and all(band.low_hz < band.high_hz for band in bands)


def test_a_grid_has_exact_edges_and_names():
    bands = parse_bands("slot=902M:928M:250k")
    assert (len(bands), bands[0], bands[-1].high_hz) == (104, Band("slot-1", 902e6, 902.25e6), 928e6)
    assert parse_bands("433.8M:434M")[0].name == "433.9"


@given(st.floats(1e4, 5e9), st.floats(1e3, 1e9))
def test_the_grid_picked_for_a_recording_fits_it_and_a_screen(low_hz, width_hz):
    bands = round_grid([(low_hz, low_hz + width_hz)])
    check_bands(bands)
    assert 6 <= len(bands) <= 20
    slack_hz = bands[0].width_hz * 0.011
    assert bands[0].low_hz >= low_hz - slack_hz and bands[-1].high_hz <= low_hz + width_hz + slack_hz


def test_the_grid_keeps_a_band_that_a_log_misses_by_a_bin():
    bands = round_grid([(88_001_563, 107_998_000)])
    assert (bands[0].low_hz, bands[-1].high_hz) == (88e6, 108e6)
