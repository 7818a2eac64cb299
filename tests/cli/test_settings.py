import pytest

from sdr_sense import InputError
from sdr_sense.cli.settings import Settings


def from_file(tmp_path, text):
    (path := tmp_path / "site.yaml").write_text(text, encoding="utf-8")
    return Settings.gather({}, path)


def test_a_value_may_carry_its_unit():
    typed = {"link_snr": "12 dB", "floor": "-95.5dBFS/Hz", "ppm": "-30ppm", "pfa": "0.5%", "dwell": "0.004"}
    assert Settings.gather(typed) == Settings(link_snr=12, floor=-95.5, ppm=-30, pfa=0.005, dwell=0.004)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"dwell": "4"}, "--dwell: '4' has no unit; write 4ms"),
        ({"link_snr": "ten"}, "--link-snr: expected a number"),
        ({"floor": "-105dBm"}, "--floor: expected a number"),
        ({"slots": "1e3"}, "--slots: expected a whole number"),
        ({"history": ""}, "--history is empty"),
        ({"retention": "90d"}, "add --history"),
    ],
)
def test_a_slip_is_named_by_its_option(typed, message):
    with pytest.raises(InputError, match=message):
        Settings.gather(typed)


@pytest.mark.parametrize(
    "text",
    [
        "band: gate=433M:434M\noutput: json:log\nsample_rate: 2M",
        "band:\n  gate: 433M:434M\noutput:\n  - json: log\nSample rate: 2 MHz\nhistory: null\nplan: ~",
        "\ufeff--band:\r\n- gate: 433M:434M\r\n--output: [json:log]\r\n--sample-rate: 2e6  # slow\r\nbias-tee: off",
    ],
)
def test_a_file_reads_the_same_however_it_is_typed(tmp_path, text):
    assert from_file(tmp_path, text) == Settings(band=["gate=433M:434M"], output=["json:log"], sample_rate=2e6)


def test_a_quoted_null_is_text(tmp_path):
    assert from_file(tmp_path, "name: 'null'").name == "null"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("plan: ism433\nPlan: pmr446", "given twice"),
        ("band:\n\t- 433M:434M", "line 2.*not tabs"),
        ("plan:ism433\nppm: 3", "space follows the colon"),
        ("ppm: 3\nplan:ism433\n", "space follows the colon"),
        ("plan = ism433", "`key: value` lines"),
        ("policy: [nrbe, wrbe]", "policy: expected one value"),
    ],
)
def test_a_slip_in_a_file_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        from_file(tmp_path, text)
