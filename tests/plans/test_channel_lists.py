import json
import logging
from contextlib import suppress

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from sdr_sense import InputError
from sdr_sense.plans import load_plan

ENTRY = "<MemoryEntry><Name>{}</Name><Frequency>{}</Frequency><DetectorType>NFM</DetectorType>{}</MemoryEntry>"
BOOKMARKS = {
    "Net": {"frequency": 7.1e6, "bandwidth": 2800.0, "mode": 6},
    "Tower": {"frequency": 118.3e6, "bandwidth": 8000.0, "mode": 2},
}
# Each file, and its channels: the name, the centre in megahertz and the width in kilohertz.
LISTS = {
    "chirp.csv": (
        "Location,Name,Frequency,Duplex,Offset,Mode,Comment\n0,Hill,145.725000,-,0.600000,FM,\n"
        "1,,446.006250,,0.000000,NFM,\n2,,0.000000,,0.000000,FM,\n3,Dial,5.330500,,0.000000,USB,\n",
        [("Hill", 145.725, 25), ("446.00625", 446.00625, 12.5), ("Dial", 5.332, 3)],
    ),
    "gqrx.csv": (
        "# Tag name ; color\nTime ; #c0c0c0\n\n# Frequency ; Name ; Modulation ; Bandwidth; Tags\n"
        "  77500; Clock   ; AM ; 500; Time,Long\n"
        "# 1000000; Off; AM; 500; Time\n 98100000; Pop ; WFM (stereo) ; 0; Time\n",
        [("Clock", 0.0775, 0.5), ("Pop", 98.1, 200)],
    ),
    "trunk.csv": (
        "TG Number,Frequency,Tone,Alpha Tag,Description\n1,154.4300,94.8,Fire,x\n2,460125000,,Fire,y\n",
        [("Fire (154.43)", 154.43, 20), ("Fire (460.125)", 460.125, 20)],
    ),
    "county.csv": (
        '"Frequency Output","Frequency Input",Description,"Alpha Tag",Mode\n154.815000,0.00000,d,"Roads",FMN\n'
        "154.815000,0.00000,d,Roads,FMN\n154.815000,159.00000,d,Parks,NXDN48E\n",
        [("Roads", 154.815, 12.5), ("Parks", 154.815, 6.25)],
    ),
    "sites.csv": (
        "RFSS,Site Dec,Description,Lat,Range,Frequencies\n1,002,Ridge,43.43,30,851.012500c,852.500000\n",
        [("Ridge (851.0125)", 851.0125, 20), ("Ridge (852.5)", 852.5, 20)],
    ),
    "tinysa.csv": (
        "name,preset,startF,stopF,value,colour\nLong,a,0.15,0.25,1,red\n21,b,474,,1,red\nBeacon,c,10368.9,0,1,red\n",
        [("Long", 0.2, 100), ("21", 474, 20), ("Beacon", 10368.9, 20)],
    ),
    "modes.csv": (
        "name,frequency,mode\na,98M,Wide FM (mono)\nb,145M,Narrow FM/DMR\nc,146M,FM DMR\nd,147M,FM (narrow)\n",
        [("a", 98, 200), ("b", 145, 12.5), ("c", 146, 25), ("d", 147, 12.5)],
    ),
    "beside.csv": ("name,frequency,unit,channel bandwidth,unit\na,198,kHz,9,kHz\n", [("a", 0.198, 9)]),
    "mics.csv": ("ID,Frequency,Name\n1,470125,Total\n", [("Total", 470.125, 20)]),
    "bare.csv": ("name,frequency,width\na,606.5,200\nTotal,608.5,200\n", [("a", 606.5, 200), ("Total", 608.5, 200)]),
    "summed.csv": ("name,MHz,width\na,600,1M\nb,601,1M\nTotal,1201,\n", [("a", 600, 1000), ("b", 601, 1000)]),
    "units.csv": ("name,centre,width\n,MHz,MHz\n# a, b, c\na,2412,20\nspare,TBD,-\n", [("a", 2412, 20000)]),
    "wrapped.csv": ('Frequency\nname,"Frequency\n(MHz)",note\na,600,"one,\ntwo"\n', [("a", 600, 20)]),
    "frequencies.xml": (
        '<?xml version="1.0"?><ArrayOfMemoryEntry>'
        + ENTRY.format("Bühne &amp; Co", 145500000, "<FilterBandwidth>8000</FilterBandwidth>")
        + ENTRY.format("", 145525000, "")
        + "</ArrayOfMemoryEntry>",
        [("Bühne & Co", 145.5, 8), ("145.525", 145.525, 12.5)],
    ),
    "sdrpp.json": (
        json.dumps({"lists": {"a": {"bookmarks": BOOKMARKS, "showOnWaterfall": True}, "b": {"bookmarks": None}}}),
        [("Net", 7.0986, 2.8), ("Tower", 118.3, 8)],
    ),
    "export.json": (json.dumps({"bookmarks": BOOKMARKS}), [("Net", 7.0986, 2.8), ("Tower", 118.3, 8)]),
    "config.json": (
        json.dumps({"systems": [{"shortName": "city", "type": "p25", "control_channels": [851125000]}]}),
        [("city", 851.125, 12.5)],
    ),
}


def channels(path, width_hz=20e3):
    bands = load_plan(path, width_hz).bands
    return [(band.name, round(band.center_hz / 1e6, 6), round(band.width_hz / 1e3, 3)) for band in bands]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", LISTS)
def test_a_programs_list_opens_as_it_is(tmp_path, name, encoding):
    text, expected = LISTS[name]
    (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert channels(tmp_path / name) == expected


def test_what_was_inferred_or_left_out_is_said(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    for name in ("chirp.csv", "bare.csv"):
        (tmp_path / name).write_text(LISTS[name][0])
        load_plan(tmp_path / name)
    for words in ("FM 25 kHz", "line 4", "'frequency' have no unit, and are read as MHz", "read as kHz"):
        assert words in caplog.text


def test_a_table_above_another_is_not_dropped_as_a_title(tmp_path):
    (tmp_path / "a.csv").write_text("name,frequency\na,433.5\n\nname,frequency,width\nb,868.1,125k\n")
    with pytest.raises(InputError, match="line 4: a second table"):
        load_plan(tmp_path / "a.csv", 25e3)


def test_a_column_of_widths_that_is_not_read_is_named(tmp_path, caplog):
    (tmp_path / "a.csv").write_text("name,frequency,rough width,mode\na,433.5,200,FM\n")
    load_plan(tmp_path / "a.csv")
    assert "'rough width' is not read" in caplog.text


@given(
    centers_hz=st.lists(
        st.integers(24_000, 6_000_000).map(lambda khz: khz * 1000), min_size=1, max_size=4, unique=True
    ),
    unit=st.sampled_from(["Hz", "kHz", "MHz"]),
    marks=st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), ("\xa0", ","), ("'", ".")]),
    separator=st.sampled_from(",;\t"),
    in_heading=st.booleans(),
)
def test_a_frequency_is_read_right_or_refused(tmp_path, centers_hz, unit, marks, separator, in_heading):
    assume(in_heading or unit != "kHz" or max(centers_hz) < 1.6e9)  # or they are shortwave in hertz, which wins
    scale, decimals = {"Hz": (1, 0), "kHz": (1e3, 1), "MHz": (1e6, 3)}[unit]
    cells = [f"{hz / scale:,.{decimals}f}".translate(dict(zip(b",.", marks, strict=True))) for hz in centers_hz]
    rows = [f"name{separator}frequency {unit * in_heading}", *(f'{k}{separator}"{c}"' for k, c in enumerate(cells))]
    (tmp_path / "a.csv").write_text("\n".join(rows), encoding="utf-8")
    try:
        assert [band.center_hz for band in load_plan(tmp_path / "a.csv", 25e3).bands] == centers_hz
    except InputError as error:
        assert not in_heading and "no unit" in str(error)


@given(name=st.sampled_from(sorted(LISTS)), data=st.data())
def test_a_damaged_list_is_read_or_refused_and_never_crashes(tmp_path, name, data):
    text = LISTS[name][0]
    at = data.draw(st.integers(0, len(text)))
    damaged = text[:at] + data.draw(st.text('",;\n-0e.\x1b{<', max_size=3)) + text[at + data.draw(st.integers(0, 9)) :]
    (tmp_path / name).write_text(damaged, encoding="utf-8")
    with suppress(InputError):
        assert all(0 <= band.low_hz < band.high_hz for band in load_plan(tmp_path / name, 20e3).bands)


def test_plans_add_up_and_escape_codes_stay_text(cli, tmp_path):
    (tmp_path / "a.yaml").write_text(
        'title: "\\e[2J"\nnotice: "\\e]0;x\\a"\nchannels: [{name: 1, center: 433.5M, note: "\\e[31m"}]'
    )
    shown = cli("plans", "a.yaml", "--width", "25k").stdout
    assert "\x1b" not in shown and shown.count("\\x1b") == 3
    done = cli("run", "sim", "--plan", "a.yaml", "--plan", "pmr446", "--width", "25k", "--slots", 2, "-F", "json")
    names = {band["band"] for band in json.loads(done.stdout.splitlines()[-1])["bands"]}
    assert len(names) == 17 and {"1 (433.5)", "1 (446.00625)"} < names and "\x1b" not in done.stderr
