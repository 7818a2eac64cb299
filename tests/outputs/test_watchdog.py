import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from sdr_sense import Sensor, open_radio
from sdr_sense.outputs.watchdog import Watchdog


@pytest.fixture(params=["path", "abstract"])
def manager(request):
    """A stand-in for systemd's socket, and its address as NOTIFY_SOCKET gives it."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        address = ("@" if request.param == "abstract" else "") + str(Path(folder, "notify"))
        listener.bind(address.replace("@", "\0", 1))
        listener.settimeout(60)
        yield listener, address


@pytest.mark.parametrize("manager", ["path"], indirect=True)
def test_a_service_reports_ready_feeds_the_watchdog_and_saves_all_on_sigterm(manager, cli, tmp_path):
    listener, address = manager
    command = [sys.executable, "-m", "sdr_sense", "run", "sim", "-e", "1d", "--history", "h.db", "-F", "csv:seen.csv"]
    environment = os.environ | {"NOTIFY_SOCKET": address}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.DEVNULL) as service:
        try:
            heard = [listener.recv(999).split()[0] for _ in range(3)]
        finally:
            service.terminate()
        while listener.recv(999) != b"STOPPING=1":
            pass
    assert (heard, service.returncode) == ([b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"], 0)
    stored = sum(int(row.split(",")[3]) for row in cli("report", "h.db", "-F", "csv").stdout.splitlines()[1:])
    assert stored == len((tmp_path / "seen.csv").read_text().splitlines()) - 1


def test_it_is_fed_while_the_radio_is_lost(manager):
    listener, address = manager
    with Sensor([open_radio("sim")]) as sensor:
        sensor.radios[0].healthy = False
        steps = sensor.steps()
        assert next(steps).events[0].event == "radio_lost"
        assert not next(steps).looks
        Watchdog(address).show(sensor.status())
    assert listener.recv(999) == b"WATCHDOG=1\nSTATUS=sim is lost."


def test_a_manager_that_does_not_read_never_blocks_the_loop(manager):
    listener, address = manager
    for _ in range(2000):
        Watchdog(address).open()
    assert listener.recv(999) == b"READY=1"
