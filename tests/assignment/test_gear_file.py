import pytest

from sdr_sense import InputError
from sdr_sense.assignment.gear import Group
from sdr_sense.assignment.gear_file import read_gear
from sdr_sense.tables import decode

GEAR = [
    Group(name="Vocals", count=4, range="470.1M:476M", spacing="400k", imd3=0, locked=["471.35M", "472.125M"]),
    Group(name="Bühne", count=2, range="494M:500M", profile="in-ear"),
]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "gear.yaml",
            "groups:\n- {name: Vocals, count: 4, range: 470.1M:476M, spacing: 400k, imd3: 0,"
            " locked: [471.35M, 472.125M]}\n"
            "- {Name: Bühne, count: 2, range: [494M, 500M], profile: IEM}",
        ),
        (
            "gear.yaml",
            "- {name: Vocals, count: 4, range: 470.1-476, spacing: 400k, imd3: 0, locked: [471.35, 472.125]}\n"
            "- {name: Bühne, count: 2, range: [494 to 500 MHz], profile: IEM}",
        ),
        (
            "gear.csv",
            "name,count,low,high,spacing,imd3,locked,profile\nVocals,4,470.1M,476M,400k,0,471.35M 472.125M,\n"
            "Bühne,2,494M,500M,,,,in-ear",
        ),
        (
            "gear.csv",
            "Spring tour\r\n\r\nGroup;Qty;Range (MHz);Spacing (kHz);IMD3;Locked;Type\r\n"
            "Vocals;4;470,1 - 476;400;0;471,350 / 472,125;\r\n;;;;;;\r\nBühne;2;494-500 MHz;;;;In Ear\r\nTotal;6",
        ),
    ],
)
def test_gear_reads_the_same_however_it_was_saved(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode("cp1252" if ";" in text else "utf-8"))
    assert read_gear(tmp_path / name) == GEAR


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.yaml", "- {count: 1, locked: [470M, 471M]}", "count includes the 2 locked"),
        ("g.yaml", "- locked: 471,350", "ambiguous"),
        ("g.yaml", "- {name: a}", "needs a count"),
        ("g.yaml", "- {count: 2, profile: digitl}", "did you mean 'digital'"),
        ("g.yaml", "- {count: 2, range: 480M:470M}", "reversed"),
        ("g.csv", "name,count,low,high\na,2,470,", "line 2: a range needs both"),
        ("g.csv", "name,count,spacing\na,2,350", "line 2: '350' has no unit"),
        ("g.csv", "name,count\na,two", "line 2: count: expected a whole number"),
        ("g.csv", "name,count,locked\na,2,470.1,471.2", "more cells than the header"),
        ("g.csv", "name,count,spaceing\na,2,500k", "did you mean 'spacing'"),
        ("g.csv", "a,2", "no header row"),
    ],
)
def test_a_slip_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_gear(tmp_path / name)


def test_bytes_that_are_not_text_bring_no_stray_warning(caplog):
    assert decode(bytes(range(120, 160)) * 9) and not caplog.records
