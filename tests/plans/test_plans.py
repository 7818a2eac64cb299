import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense import Band, InputError
from sdr_sense.plans import load_plan, plan_names
from sdr_sense.plans.spreadsheet import write_csv_plan

MINE = [Band("Vocal 1", 606.4e6, 606.6e6), Band("Mic ü", 607.025e6, 607.225e6)]


@pytest.mark.parametrize(
    ("plan", "count", "channel", "center_mhz"),
    [
        ("meshtastic-us", 104, "20", 906.875),
        ("Meshtastic-US-LONG_SLOW", 208, "27", 905.3125),
        ("meshtastic-EU_868", 1, "1", 869.525),
        ("meshtastic-anz433", 7, "6", 434.425),
        ("lorawan-us915", 80, "71", 914.2),
        ("ism433", 69, "69", 434.775),
        ("pmr446", 16, "16", 446.19375),
        ("frs-gmrs", 30, "22", 462.725),
        ("tv-eu", 28, "48", 690),
        ("tv-us", 24, "36", 605),
        ("wifi-2g", 13, "13", 2472),
        ("wifi-5g", 25, "165", 5825),
        ("zigbee", 16, "26", 2480),
        ("fpv", 40, "A1", 5865),
        ("fpv", 40, "E1", 5705),
    ],
)
def test_channels_are_where_users_know_them(plan, count, channel, center_mhz):
    bands = {band.name: band for band in load_plan(plan).bands}
    assert len(bands) == count and bands[channel].center_hz == pytest.approx(center_mhz * 1e6, abs=1)


def test_reserved_channels_are_watch_only_and_the_public_mesh_is_marked():
    assert [band.name for band in load_plan("tv-us").bands if band.watch_only] == ["37"]
    assert [band.name for band in load_plan("meshtastic-kz433").bands if band.watch_only] == ["7"]
    assert [band.name for band in load_plan("meshtastic-us-mediumfast").bands if "public" in band.note] == ["45"]


def exported(bands, path):
    write_csv_plan(bands, text := io.StringIO())
    path.write_text(text.getvalue(), encoding="utf-8")
    return load_plan(path).bands


def test_every_plan_reads_back_unchanged(tmp_path):
    for name in plan_names():
        assert exported(load_plan(name).bands, tmp_path / "plan.csv") == load_plan(name).bands


@given(
    name=st.text("=+-@,;\"' a1é#", min_size=1).filter(lambda name: name == " ".join(name.split()) and name[0] != "'")
)
def test_any_name_reads_back_and_never_starts_a_formula(tmp_path, name):
    bands = [Band(name, 1e6, 2e6)]
    assert exported(bands, tmp_path / "plan.csv") == bands
    assert (tmp_path / "plan.csv").read_text(encoding="utf-8").splitlines()[1].removeprefix('"')[0] not in "=+-@"


@pytest.mark.parametrize(
    "text",
    [
        "name,center,width\nVocal 1,606.5M,200k\nMic ü,607.125M,200k\n",
        "\ufeffMics;;\r\n\r\nName;Frequency (MHz);Bandwidth (kHz)\r\nVocal 1;606,5;200\r\n;;\r\nMic ü;607,125;200\r\n",
        "CHANNEL\tLOW_HZ\tHIGH_HZ\nVocal 1\t606,400,000\t606,600,000\nMic ü\t6.07025E+08\t607.225.000\n",
        'name, centre_mhz, width\n"Vocal 1", "606,5", 200 kHz\n# spare\nMic ü, 607.125, 200000\n',
    ],
)
def test_a_spreadsheet_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "mine.csv").write_bytes(text.encode())
    assert load_plan(tmp_path / "mine.csv").bands == MINE


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "name,center,width\na,1M,0\n", "line 2: .*no width"),
        ("a.csv", "name,center,width\na,5800,25k\n", "line 2: .*no unit.*kHz or MHz"),
        ("a.csv", "name,MHz,width\na,433,92,25k\n", "line 2: .*more cells"),
        ("a.csv", "name;MHz;width (kHz)\na;433;1.200\n", "line 2: .*decimals or thousands"),
        ("a.csv", 'name,Frequency (MHz),width\na,"2,405",2M\n', "line 2: '2,405' is ambiguous"),
        ("a.csv", 'name,MHz,width,note\na,600,1M,"12 inch\nb,601,1M,ok\n', "line 2: a quote"),
        ("a.csv", 'name,MHz,width,note\na,600,1M,"12 inch\nb,601,1M,6 inch"\n', "line 2: a quote"),
        ("a.csv", 'name,MHz,width\na,600,1M\n"b,601,1M', "line 3: a quote"),
        ("a.csv", "name,low,high\na,-1M,1M\n", "line 2: .*negative"),
        ("a.csv", "name,center,width\na,1M,3M\n", "line 2: .*negative low edge"),
        ("a.csv", "name,center,mode\na,100M,RAW\n", "line 2: .*'RAW'.*--width"),
        ("a.xml", '<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "c">]><a/>', "DOCTYPE"),
        ("a.json", '{"lists": {"a": {"bookmarks": {"b": 3}}}}', "bookmark 'b'"),
        ("a.yaml", "[{center: 1M, width: 3M}]", "item 1: .*negative low edge"),
        ("a.yaml", "- {center: 1M, width: 1k, numbers: 1-10000}\n" * 200, "2,000,000 channels"),
        ("a.csv", "1,2,3\n", "no header"),
        ("a.yaml", "channels: [{name: a, center: 1M, widht: 1k}]", "did you mean 'width'"),
    ],
    ids=lambda value: value[:40],
)
def test_a_wrong_plan_names_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        load_plan(tmp_path / name)
