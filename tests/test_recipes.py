"""Every command of the recipes is typed into a shell in an empty folder, on the real drivers over stand-in radios.

A test may change a command in one way only: `swap` replaces a piece of its text, which must be a duration, or an
address that becomes one on loopback. The test stops a command that has no end. Only the lines in NOT_RUN are left out.

To test another install, set SDR_SENSE_BIN to the folder that holds its `sdr-sense` and `python`.
"""

import csv
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import combinations, permutations
from pathlib import Path
from urllib.request import urlopen

import pytest

from hardware.standin import StandIn, missing_packages
from tests.brokers import MOSQUITTO, Broker, free_port
from tests.waiting import wait_for

ROOT = Path(__file__).parents[1]
RECIPES = ROOT / "docs" / "recipes"
BIN = Path(os.environ.get("SDR_SENSE_BIN") or Path(sys.executable).parent).absolute()
# These install packages or need root.
NOT_RUN = {"pip install apprise", "sudo apt install --no-install-recommends soapysdr-module-airspy"}
DURATION = re.compile(r"(-e |--slots |duration_s=)[\d.]+[smh]?")
# A line after the prompt, with its here-document if it has one.
COMMAND = re.compile(r"^\$ (.*<<'END'\n(?s:.*?)\nEND|.*)$", re.MULTILINE)


def commands_in(page):
    return COMMAND.findall(page.read_text(encoding="utf-8"))


class Reader:
    """Follows one recipe from top to bottom."""

    def __init__(self, page, folder, air):
        self.page, self.folder, self.air = page, folder, air
        self.untyped = [command for command in commands_in(page) if command not in NOT_RUN]
        self.printed = ""
        self._environment = os.environ | air.environment() | {"STANDIN_RETUNE_MS": "10", "COLUMNS": "120"}
        self._environment["LOKY_MAX_CPU_COUNT"] = "1"  # each worker of `compare` would load the libraries again
        self._environment["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
        if "SDR_SENSE_BIN" in os.environ:
            self._environment.pop("PYTHONPATH", None)

    def type(self, swap=None):
        """Run the next command to its end, and return what it printed."""
        with self.start(swap) as process:
            return self._finish(process)

    @contextmanager
    def leave_running(self, swap=None):
        """Start the next command, and press Ctrl-C when the block ends."""
        with self.start(swap, "exec ") as process:  # in place of the shell, so that it gets the signal
            yield
            process.send_signal(signal.SIGINT)
            self._finish(process)

    def rows(self, name):
        with (self.folder / name).open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def _next(self, swap):
        command = self.untyped.pop(0)
        for old, new in (swap or {}).items():
            assert old in command
            assert (DURATION.fullmatch(old) and DURATION.fullmatch(new)) or "127.0.0.1" in new
            command = command.replace(old, new)
        assert set(re.findall(r"(?:://|rtl_tcp -a )([\w.-]+)", command)) <= {"127.0.0.1"}
        return command

    @contextmanager
    def start(self, swap, prefix=""):
        """Start the next command. If it still runs when the block ends, it is killed."""
        with subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", prefix + self._next(swap)],
            cwd=self.folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)

    def _finish(self, process):
        printed = process.communicate()[0]
        assert process.returncode == 0 and "Traceback" not in printed, printed
        self.printed += printed
        return printed


@pytest.fixture
def follow(tmp_path):
    """Opens a recipe, with one radio plugged in and these carriers on the air: {hertz: SNR in dB}."""
    if missing := missing_packages():
        pytest.skip(f"needs Debian's {' '.join(missing)}")

    @contextmanager
    def follow(name, unit, carriers):
        air = StandIn(tmp_path / "standin")
        air.plug(unit)
        air.transmit(carriers)
        (tmp_path / "home").mkdir()
        reader = Reader(RECIPES / f"{name}.md", tmp_path / "home", air)
        yield reader
        assert reader.untyped == []
        # The tables that the page shows have the columns that were really printed. A column may be absent when empty.
        for heading in re.findall(r"^(.+)\n─+$", reader.page.read_text(encoding="utf-8"), re.MULTILINE):
            assert set(heading.split()) - {"period", "note"} <= set(reader.printed.split())

    return follow


def best_band(printed):
    return re.search(r"^Best band: (\S+)", printed, re.MULTILINE)[1]


def always_busy(printed):
    return ", ".join(re.findall(r"^Left out (.+?): busy at ", printed, re.MULTILINE)).split(", ")


def listed_mhz(printed):
    """The frequencies in the second column of a table of signals, microphones or video channels."""
    return [float(mhz) for mhz in re.findall(r"^ *(?:spare )?\w+  +(\d{3,4}(?:\.\d+)?)  ", printed, re.MULTILINE)]


def assert_compatible(mhz):
    """The distances that the manual promises for analogue gear, less 1 Hz for rounding."""
    assert min(abs(a - b) for a, b in combinations(mhz, 2)) > 0.35 - 1e-6
    assert min(abs(2 * a - b - c) for a, b, c in permutations(mhz, 3)) > 0.1 - 1e-6
    assert min(abs(a + b - c - d) for a, b, c, d in permutations(mhz, 4)) > 0.05 - 1e-6


def test_the_four_commands_of_the_readme_are_steps_of_the_recipes_and_so_are_run_here():
    rows = re.findall(r"\?\]\((docs/recipes/[\w.-]+).*\| `(sdr-sense .+)` \|", (ROOT / "README.md").read_text("utf-8"))
    assert [command.split()[1] for _, command in rows] == ["run", "scan", "assign", "report"]
    for page, command in rows:
        assert command in commands_in(ROOT / page)


def test_each_recipe_has_a_test_and_only_the_lines_that_install_packages_are_not_run():
    pages = list(RECIPES.glob("*.md"))
    followed = re.findall(r'with follow\("([\w-]+)"', Path(__file__).read_text(encoding="utf-8"))
    assert sorted(followed) == sorted(page.stem for page in pages)
    commands = {command for page in pages for command in commands_in(page)}
    assert {command for command in commands if re.match(r"(sudo apt|pip) install ", command)} == NOT_RUN


@pytest.mark.skipif(not MOSQUITTO, reason="needs the package mosquitto")
def test_a_mesh_operator_gets_a_channel_that_is_free_at_both_sites(follow, tmp_path):
    public_hz = 906.875e6  # channel 20
    with follow("mesh", "rtlsdr0", {public_hz: 0}) as reader, ExitStack() as stack:
        assert reader.type().startswith("rtlsdr:00000001")

        home = reader.type({"-e 10m": "-e 2s"})
        at_home = best_band(home)
        assert "20" in always_busy(home) and at_home != "20"
        assert f"meshtastic --set lora.channel_num {at_home}\n" in home

        # On the hill, someone uses the very channel that is best at home.
        reader.air.transmit({public_hz: 0, 902.125e6 + 250e3 * (int(at_home) - 1): 0})
        assert best_band(reader.type({"-e 10m": "-e 2s"})) not in ("20", at_home)
        both = reader.type()
        assert best_band(both) not in ("20", at_home)
        assert re.search(r"^band .* hill +home *$", both, re.MULTILINE)

        reader.air.transmit({public_hz: 0})
        broker = Broker(tmp_path, stack)
        broker.start()
        listener = broker.listen()
        with reader.leave_running({"mqtt://homeassistant.local": broker.url}):
            advice = wait_for(lambda: [m for m in map(json.loads, listener.on("sdr-sense/home/advice")) if m["band"]])
            own = wait_for(lambda: listener.on("sdr-sense/home/own/16"))
        assert advice[0]["band"] != "20"
        assert json.loads(own[0])["center_hz"] == 905.875e6


def test_a_sound_engineer_gets_compatible_frequencies_away_from_other_transmitters(follow):
    others_mhz = [470.3, 494.4]  # near the low ends of the ranges, where a set would otherwise begin
    with follow("microphones", "rtlsdr0", {mhz * 1e6: 0 for mhz in others_mhz}) as reader:
        first = listed_mhz(reader.type({"-e 5m": "-e 2.5s"}))
        assert len(first) == 8 + 2 and all(470 < mhz < 506 for mhz in first)
        assert_compatible(first)
        sheet = (reader.folder / "sheet.html").read_text(encoding="utf-8")
        assert all(f"{mhz:.3f}" in sheet for mhz in first)

        reader.type()
        reader.type({"-e 5m": "-e 2.5s"})
        rows = [row for row in reader.rows("set.csv") if row["spare"].lower() in ("", "no", "false")]
        vocals, ears = ([float(row["center_mhz"]) for row in rows if row["group"] == g] for g in ("Vocals", "Ears"))
        assert len(vocals) == 4 and 471.35 in vocals and all(470.1 <= mhz <= 476 for mhz in vocals)
        assert len(ears) == 2 and all(494 <= mhz <= 500 for mhz in ears)
        assert_compatible(vocals + ears)
        assert min(abs(mhz - other) for mhz in first + vocals + ears for other in others_mhz) > 0.34


def test_video_pilots_get_channels_apart_from_each_other_and_from_a_stranger(follow):
    with follow("video", "hackrf0", {5658e6: 5}) as reader:  # on R1, which an empty field would be given
        printed = reader.type({"-e 2m": "-e 0.7s"})
        pilots_mhz = listed_mhz(printed)[:4]
        assert len(pilots_mhz) == 4 and all(5658 <= mhz <= 5917 for mhz in pilots_mhz)
        assert min(abs(a - b) for a, b in combinations([*pilots_mhz, 5658], 2)) >= 37
        assert "rating" in printed


def test_a_scanner_listener_gets_the_list_the_busiest_frequency_and_a_clip(follow):
    with follow("scanner", "rtlsdr0", {146.94e6: 0, 162.55e6: 0}) as reader:
        assert listed_mhz(reader.type({"-e 10m": "-e 2s"})) == pytest.approx([146.94, 162.55], abs=0.002)
        repeater = reader.rows("heard.csv")[0]["name"]

        reader.air.transmit({146.94e6: 0, 433.92e6: 0})
        assert f"Most active band: {repeater}" in reader.type({"-e 10m": "-e 0.5s"})

        assert listed_mhz(reader.type({"-e 5m": "-e 1.7s"})) == pytest.approx([433.92], abs=0.002)
        [clip] = (reader.folder / "clips").glob("*.sigmf-meta")
        assert json.loads(clip.read_text())["captures"][0]["core:frequency"] == pytest.approx(433.92e6, abs=2e3)
        assert clip.with_suffix(".sigmf-data").stat().st_size > 0


@pytest.fixture
def phone():
    """A notification service on loopback, which keeps the text of each message."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def sensed_s(dashboard):
    time.sleep(0.5)  # each request costs the sensor processor time
    with suppress(OSError), urlopen(f"{dashboard}/status.json") as response:
        return json.load(response).get("t_s") or 0
    return 0


def test_an_interference_hunter_gets_an_alarm_the_outage_and_the_jammers_frequency(follow, phone):
    dashboard = f"http://127.0.0.1:{free_port()}"
    addresses = {
        "http://127.0.0.1:8080": dashboard,
        "ntfys://ntfy.example.org/my-topic": f"json://127.0.0.1:{phone.server_port}",
    }

    def alarms():
        return [message for message in phone.messages if "Alarm on" in message]

    with follow("interference", "rtlsdr0", {}) as reader:
        with reader.leave_running(addresses):
            wait_for(lambda: sensed_s(dashboard) > 10.5)  # nothing alarms in the first 10 s
            assert alarms() == []
            reader.air.transmit({868.12e6: 0})
            assert "868.1" in wait_for(alarms)[0]

        report = reader.type()
        assert re.search(r"^\d{4}-\d\d-\d\d .* \+\d+ dB .*868\.1$", report, re.MULTILINE)
        assert best_band(report) != "868.1"
        assert "868.1" in (reader.folder / "week.html").read_text(encoding="utf-8")

        assert listed_mhz(reader.type({"-e 1m": "-e 0.7s"})) == pytest.approx([868.12], abs=0.002)


def test_a_researcher_reruns_the_paper_and_scores_a_policy_on_a_recording(follow):
    busy_hz = [867.3e6, 867.5e6, 868.3e6, 868.7e6]  # four of the eight bands
    with follow("research", "rtlsdr0", dict.fromkeys(busy_hz, -10)) as reader:
        reader.type({"--slots 20000": "--slots 500"})
        regret = {row["policy"].partition(":")[0]: float(row["regret"]) for row in reader.rows("paper/results.csv")}
        assert set(regret) == {"nrbe", "wrbe", "d-ucb", "sw-ucb", "exp3s", "ucb"}
        # The means are still 0.5, 0.4 and 0.3, so a choice at random would lose 0.1 a slot.
        assert 0 < regret["nrbe"] < 0.1 * 500 * 0.7
        assert (reader.folder / "paper/regret-abrupt.png").read_bytes().startswith(b"\x89PNG")

        reader.type()
        reader.type({"-e 1m": "-e 1s"})
        busy_percent = dict(re.findall(r"^(\S+) .* ([\d.]+)% *$", reader.type(), re.MULTILINE))
        assert float(busy_percent["sweep"]) == pytest.approx(50, abs=10)
        assert float(busy_percent["mine.py:StayWhileIdle"]) < 20


def test_the_owner_of_another_radio_finds_the_busy_channel_by_each_of_four_routes(follow):
    carriers = {446.05625e6: -10, 906.875e6: 0, 433.92e6: 0}  # PMR446 channel 5, and Meshtastic's 20
    with follow("other-radio", "sdrplay0", carriers) as reader:
        assert reader.type().startswith("soapy:driver=sdrplay")
        printed = reader.type({"-e 1m": "-e 0.5s"})
        assert "SDRplay" in printed and "5" in always_busy(printed) and best_band(printed) != "5"

        reader.air.plug("rtlsdr0")
        port = free_port()
        with reader.start({"192.168.1.20 -p 1234": f"127.0.0.1 -p {port}"}):
            # Connecting to see whether it listens would use up its one client.
            wait_for(lambda: f":{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text())
            printed = reader.type({"192.168.1.20:1234": f"127.0.0.1:{port}", "-e 1m": "-e 0.5s"})
        assert "5" in always_busy(printed) and best_band(printed) != "5"

        printed = reader.type({"-e 5m": "-e 4s"})
        assert "20" in always_busy(printed) and best_band(printed) != "20"

        reader.type({"duration_s=60": "duration_s=0.5"})
        printed = reader.type()
        assert "middle busy" in printed and "middle idle" not in printed and printed.endswith("Best: low\n")
