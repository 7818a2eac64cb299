"""Unplugs, stalls, refused retunes, crashes and hangs."""

import json
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from sdr_sense import Band, Sensor, open_radio
from sdr_sense.radios import CaptureFailed
from tests.radios.live.probes import LOUD_HZ, QUIET_HZ, TONE_HZ, N, has_tone, is_running, read
from tests.waiting import wait_for


def hop_until_lost(radio):
    losses = radio.losses
    with pytest.raises(CaptureFailed):
        for _ in range(1000):
            assert has_tone(radio.read(LOUD_HZ, N)[0])
            assert not has_tone(radio.read(QUIET_HZ, N)[0])
    assert radio.losses > losses


def strike(standin, radio, fault):
    """Cause the fault, see the radio lost, and end the fault."""
    standin.unplug(radio.unit) if fault == "unplug" else standin.cause(radio.unit, fault)
    hop_until_lost(radio)
    if fault == "unplug":
        standin.plug(radio.unit)
    elif standin.has(radio.unit, fault):
        standin.cure(radio.unit, fault)


@pytest.mark.parametrize(
    ("route", "faults"),
    [
        ("rtlsdr", ["unplug", "stall", "crash", "untunable"]),
        ("pyrtlsdr", ["unplug", "hang"]),
        ("hackrf", ["unplug", "untunable"]),
        ("rtl_tcp", ["stall"]),
    ],
)
def test_a_lost_radio_comes_back_with_its_settings_and_leaks_nothing(standin, plugged, route, faults):
    def resources():
        return len(list(Path("/proc/self/fd").iterdir())), threading.active_count()

    standin.transmit({TONE_HZ: 10})
    radio = plugged(route, gain=20, ppm=7, bias_tee=True)
    read(radio, QUIET_HZ)
    settings = ("rate", "gain", "lna", "vga")
    in_force, before = {e.setting: e.value for e in standin.events(*settings)}, resources()
    for fault in faults:
        strike(standin, radio, fault)
        struck_s = time.monotonic()
        wait_for(lambda: radio.healthy)
        assert has_tone(read(radio, LOUD_HZ)[0])
        assert {e.setting: e.value for e in standin.events(*settings)} == in_force
        assert standin.values("bias_tee")[-1] == 1
        assert route == "hackrf" or standin.values("ppm")[-1] == 7
        assert standin.events("tune")[-1].time_s > struck_s
    wait_for(lambda: resources() <= before)
    radio.close()
    assert standin.values("bias_tee")[-1] == 0
    assert route == "rtl_tcp" or not any(map(is_running, standin.values("open")))


@pytest.mark.parametrize("route", ["rtlsdr", "rtl_tcp"])
def test_one_refused_retune_costs_no_capture(standin, plugged, route):
    standin.transmit({TONE_HZ: 10})
    radio = plugged(route)
    read(radio, QUIET_HZ)
    standin.cause(radio.unit, "refuse")
    assert has_tone(radio.read(LOUD_HZ, N)[0])
    assert radio.healthy and not standin.has(radio.unit, "refuse")


def test_a_short_loss_is_still_seen_and_a_crash_does_not_leave_the_bias_tee_on(standin, plugged):
    radio = plugged("rtlsdr", bias_tee=True)
    for closes in (False, True):
        standin.cause(radio.unit, "crash")
        with pytest.raises(CaptureFailed):
            radio.read(LOUD_HZ + closes, 100_000)
        if not closes:
            read(radio, LOUD_HZ)
            assert (radio.healthy, radio.healthy, radio.losses) == (True, True, 1)
    radio.close()
    assert standin.values("bias_tee")[-1] == 0


def test_a_sensor_carries_on_with_one_radio_and_takes_the_other_back(standin, plugged):
    standin.transmit({TONE_HZ: 10})
    bands = [Band("busy", 400.2e6, 400.4e6), Band("free", 460.2e6, 460.4e6), Band("spare", 480.2e6, 480.4e6)]
    standin.plug("rtlsdr1")
    events, heard_while_lost, verdicts = [], set(), set()
    with Sensor([plugged("rtlsdr"), open_radio("rtlsdr")], bands, seed=1) as sensor:
        for number, step in enumerate(sensor.steps()):
            observations = [o for looks in step.looks for o in looks.observations(sensor.names)]
            verdicts |= {o.verdict for o in observations if o.band == "busy"}
            if len(events) == 1:
                heard_while_lost |= {o.radio for o in observations}
            events += [(e.event, e.details["radio"]) for e in step.events if e.event.startswith("radio_")]
            if number == 10:
                standin.unplug("rtlsdr0")
            if heard_while_lost and not (standin.folder / "rtlsdr0").exists():
                standin.plug("rtlsdr0")
            if len(events) == 2:
                break
    assert events == [("radio_lost", "rtlsdr:00000001"), ("radio_back", "rtlsdr:00000001")]
    assert "rtlsdr:00000002" in heard_while_lost and verdicts == {"busy"}


def test_a_restarted_server_is_found_again(standin):
    standin.plug("rtlsdr0")
    standin.transmit({TONE_HZ: 10})
    with standin.rtl_tcp() as address:
        radio = open_radio(address, gain=25.4)
    with radio:
        hop_until_lost(radio)
        with standin.rtl_tcp(int(address.rpartition(":")[2])):
            wait_for(lambda: radio.healthy)
            assert has_tone(read(radio, LOUD_HZ)[0])


def test_a_link_too_slow_for_the_samples_is_dropped_and_its_backlog_never_passes_as_new():
    def serve_at_half_speed():
        with server.accept()[0] as client, suppress(OSError):
            client.sendall(b"RTL0" + struct.pack(">II", 5, 29))
            while True:
                client.sendall(bytes(2 * 131072))
                time.sleep(2 * 131072 / 2.4e6)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve_at_half_speed, daemon=True).start()
        with open_radio(f"rtl_tcp://127.0.0.1:{server.getsockname()[1]}") as radio:
            with pytest.raises(CaptureFailed, match="fell behind"):
                while True:
                    asked_s = radio.now_s
                    assert radio.read(LOUD_HZ, N)[1] > asked_s - 0.2
            server.close()


def test_no_child_outlives_a_killed_script_even_with_its_driver_hung(standin, tmp_path):
    standin.plug("rtlsdr0")
    script = tmp_path / "unguarded.py"
    script.write_text("import sdr_sense\nr = sdr_sense.open_radio('rtlsdr', bias_tee=True)\ninput()\nr.read(4e8, 4096)")
    with subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE, bufsize=0) as program:
        wait_for(lambda: standin.events("gain"))
        standin.cause("rtlsdr0", "hang")
        program.stdin.write(b"\n")
        wait_for(lambda: not standin.has("rtlsdr0", "hang"))
        program.kill()
    wait_for(lambda: not any(map(is_running, standin.values("open"))))
    assert standin.values("bias_tee") == [1, 0]


def test_ctrl_c_prints_the_result_with_no_chatter_and_switches_everything_off(standin):
    standin.plug("hackrf0")
    command = [sys.executable, "-m", "sdr_sense", "run", "-f", "400M:401M", "-s", "2M", "--amp", "--bias-tee", "-Fjson"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as program:
        first = program.stdout.readline()
        os.killpg(program.pid, signal.SIGINT)  # as a terminal does
        lines, messages = [first, *program.stdout], program.stderr.read()
    assert program.returncode == 0 and "stand-in" not in messages
    assert [json.loads(line) for line in lines][-1]["event"] == "summary"
    for switch in ("amp", "bias_tee"):
        assert any(standin.values(switch))
        assert standin.values(switch)[-1] == 0
    assert not any(map(is_running, standin.values("open")))


def test_a_loss_that_is_over_before_the_sensor_looks_is_still_reported(standin, plugged):
    radio = plugged("rtlsdr")
    with Sensor([radio], [Band("a", 400.2e6, 400.4e6)], duration_s=20) as sensor:
        steps = sensor.steps()
        next(steps)
        standin.cause(radio.unit, "crash")
        hop_until_crashed = (radio.read(QUIET_HZ + k, N) for k in range(1000))
        with pytest.raises(CaptureFailed):
            list(hop_until_crashed)
        wait_for(lambda: radio.healthy)  # as a page might, and so must not use the news up
        events = [event.event for _ in range(3) for event in next(steps).events if event.event != "advice"]
    assert events == ["radio_lost", "radio_back"]
