"""The exit status of a run on a dongle."""

import subprocess
import sys


def test_a_plan_beyond_the_tuner_is_refused(standin, cli):
    standin.plug("rtlsdr0")
    assert "24-1764 MHz" in cli("run", "--plan", "zigbee", status=2).stderr


def test_a_run_whose_dongle_is_gone_at_the_end_prints_its_summary_and_fails(standin):
    standin.plug("rtlsdr0")
    command = [sys.executable, "-m", "sdr_sense", "run", "-f", "433M:433.2M", "-g", "20", "-e", "4s", "-F", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
        child.stdout.readline()
        standin.unplug("rtlsdr0")
        lines = child.stdout.readlines()
    assert child.returncode == 1 and '"summary"' in lines[-1] and any('"radio_lost"' in line for line in lines)
