"""Which radio a source opens, and what is said when none does."""

import re
import socket
import threading

import pytest

from sdr_sense import Band, InputError, RadioError, Sensor, open_radio
from sdr_sense.radios.live import diagnosis
from tests.radios.live.probes import LOUD_HZ, is_running, read


def test_with_only_a_sound_card_there_is_no_radio_and_nothing_is_simulated(standin, cli):
    done = cli("run", "-f", "433M:434M", status=1)
    assert "no radio found" in done.stderr and "sdr-sense run sim" in done.stderr
    assert len(done.stderr.splitlines()) == 1 and not done.stdout
    standin.plug("rtlsdr0")
    with open_radio("soapy:any=thing") as radio:  # every module is asked, and the sound card answers first
        assert "audio" not in radio.name


def test_a_wrong_serial_is_answered_with_those_that_are_attached(standin):
    standin.plug("rtlsdr0")
    with pytest.raises(RadioError, match=r"as 'rtlsdr:9'; name one that is attached: rtlsdr:00000001$"):
        open_radio("rtlsdr:9")
    standin.cause("rtlsdr0", "forbidden")
    with pytest.raises(RadioError, match=r"^cannot open rtlsdr: .*permission"):
        open_radio("rtlsdr")


@pytest.mark.parametrize("serials", [("A", "B"), ("00000001", "00000001")])
def test_a_source_given_twice_takes_two_dongles_even_with_one_serial(standin, serials):
    for port, serial in enumerate(serials):
        standin.plug(f"rtlsdr{port}", serial)
    with open_radio("rtlsdr") as first, open_radio("rtlsdr") as second:
        read(first, LOUD_HZ), read(second, LOUD_HZ)
        assert first.name != second.name
        assert {event.unit for event in standin.events("tune")} == {"rtlsdr0", "rtlsdr1"}
        with pytest.raises(RadioError, match="already in use in this run"):
            open_radio(second.name)


def test_a_radio_works_without_soapysdr_and_with_a_library_that_pyrtlsdr_rejects(standin, monkeypatch):
    standin.plug("rtlsdr0")
    standin.plug("hackrf0")
    monkeypatch.setenv("LD_LIBRARY_PATH", standin.environment("debian")["LD_LIBRARY_PATH"])
    monkeypatch.setenv("SDR_SENSE_SOAPY", "/nowhere/libSoapySDR.so")
    for source in ("", "pyrtlsdr:00000001"):
        with open_radio(source) as radio:
            assert radio.settings["driver"] == "librtlsdr" and len(read(radio, LOUD_HZ, 100)[0]) == 200
    with open_radio("hackrf") as radio:
        assert radio.settings["driver"] == "libhackrf"
    with pytest.raises(RadioError, match="SDR_SENSE_SOAPY"):
        open_radio("airspy")


def test_pyrtlsdr_without_a_library_names_the_extra_that_has_one(standin, monkeypatch, tmp_path):
    (tmp_path / "rtlsdr.py").write_text("raise ImportError('Error loading librtlsdr')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(RadioError, match=r"finds no librtlsdr; run: \S*python\S* -m pip install 'pyrtlsdr\[lib\]'"):
        open_radio("pyrtlsdr")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("rtlsdr", {"center_hz": 1e8}, "--center is for recordings"),
        ("hackrf", {"span_hz": 1e6}, "--span is for recordings"),
        ("rtlsdr", {"ppm": 5e4}, "parts per million"),
        ("rtlsdr", {"amp": True}, "RTL-SDR has none"),
        ("rtlsdr", {"sample_rate_hz": 500e3}, "cannot sample at 500 kS/s"),
        ("hackrf", {"gain": "LNA=48"}, "give 0 to 40"),
        ("soapy:driver=other", {"bias_tee": True}, "no bias tee"),
        ("rtlsdr", {"antenna": "RX"}, "has only one"),
        ("rtlsdr", {"direct_sampling": True, "gain": 20}, "no gain to set"),
        ("rtlsdr", {"shift_hz": -2e9}, "below 0 Hz"),
        ("hackrf", {"direct_sampling": True}, "no such mode"),
        ("sdrplay", {"antenna": "Hi-Z"}, "choose from: Antenna A, Antenna B"),
        ("soapy:driver=rtlsdr,offset_tune=true", {}, "'offset_tune' does not reach"),
        ("soapy:rtlsdr", {}, "KEY=VALUE"),
        ("soapy:driver=RTL-SDR", {}, "did you mean .rtlsdr"),
        ("rtl_tcp://127.0.0.1:port", {}, "not an address"),
    ],
)
def test_options_that_do_not_apply_are_refused(standin, source, options, message):
    for unit in ("rtlsdr0", "hackrf0", "other0", "sdrplay0"):
        standin.plug(unit)
    with pytest.raises(InputError, match=message):
        open_radio(source, **options)


def test_other_radios_go_by_their_names_and_a_missing_module_is_named(standin):
    standin.plug("rtlsdr0")
    standin.plug("sdrplay0")
    for source, name in [("SDRplay:1904AB", "soapy:driver=sdrplay"), ("soapy:driver=rtlsdr", "rtlsdr:00000001")]:
        with open_radio(source) as radio:
            assert radio.name.startswith(name)
    with pytest.raises(RadioError, match="apt install --no-install-recommends soapysdr-module-lms7"):
        open_radio("limesdr")


def test_a_sensor_that_fails_to_start_closes_the_radios_that_it_opened(standin):
    standin.plug("rtlsdr0")
    with pytest.raises(InputError, match="outside what"):
        Sensor(["rtlsdr"], [Band("far", 5e9, 5.1e9)])
    assert not any(map(is_running, standin.values("open")))
    open_radio("rtlsdr").close()


def test_a_frequency_out_of_range_is_refused_though_the_driver_would_take_it(standin, plugged):
    with pytest.raises(InputError, match="24-1764 MHz"):
        plugged("rtlsdr").read(2405e6, 4096)
    assert 2405e6 not in standin.values("tune")


def test_a_server_that_is_not_rtl_tcp_is_named_as_such():
    def greet():
        with server.accept()[0] as client:
            client.sendall(b"HTTP/1.1 400 Bad Request\r\n")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=greet, daemon=True).start()
        with pytest.raises(RadioError, match="not an rtl_tcp server"):
            open_radio(f"rtl_tcp://127.0.0.1:{server.getsockname()[1]}")


def test_a_dongle_whose_tuner_does_not_answer_only_samples_directly(standin):
    standin.plug("rtlsdr0", product="No tuner")
    with pytest.raises(RadioError, match="tuner does not answer"):
        open_radio("rtlsdr")
    with open_radio("rtlsdr", direct_sampling=True) as radio:
        assert radio.ranges_hz[-1][1] < 30e6


def test_a_driver_that_knows_the_blog_v4_is_too_old_for_the_v4l(standin):
    standin.plug("rtlsdr0", product="Blog V4L")
    with pytest.raises(RadioError, match="does not know the RTL-SDR Blog V4L"):
        open_radio("rtlsdr")


def test_devices_gives_each_trouble_its_fix(standin, cli, monkeypatch):
    for port in range(3):
        standin.plug(f"rtlsdr{port}")
    standin.plug("rtlsdr3", product="Blog V4")
    standin.plug("hackrf0")
    standin.cause("rtlsdr2", "forbidden")
    with open_radio("rtlsdr:00000004") as v4:
        assert v4.ranges_hz[0][0] < 1e6
    monkeypatch.setenv("LD_LIBRARY_PATH", standin.environment("debian")["LD_LIBRARY_PATH"])
    with open_radio("rtlsdr:00000002"):
        lines = dict(line.split("  ", 1) for line in cli("devices").stdout.splitlines())
    assert "R820T tuner, 24-1764 MHz" in lines["rtlsdr:00000001"]
    assert "another program" in lines["rtlsdr:00000002"]
    assert "plugdev" in lines["rtlsdr:?"]
    assert "pyrtlsdr[lib]" in lines["rtlsdr:00000004"]
    assert "1-6000 MHz" in lines["hackrf:c0ffee0012345678"]


def test_devices_names_the_package_of_a_missing_module(standin, cli, monkeypatch, tmp_path):
    standin.plug("hackrf0")
    (tmp_path / "libhackrf.so.0").write_text("not a library, so the module does not load")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{tmp_path}:{standin.environment()['LD_LIBRARY_PATH']}")
    assert "apt install --no-install-recommends soapysdr-module-hackrf" in cli("devices").stdout


def checked(cli, *arguments, status=0):
    done = cli("devices", "--check", *arguments, status=status)
    assert "SECRET" not in done.stdout + done.stderr
    return {line[:17].strip(): line[17:] for line in done.stdout.splitlines()}


def test_the_check_measures_a_sound_radio_and_names_no_serial(standin, cli):
    standin.plug("rtlsdr0", "SECRET")
    standin.transmit({100.3e6: 50})
    rows = checked(cli, "-g", "25.4")
    assert float(rows["retune time"].split()[0]) > 3
    assert 1 < float(rows["settling time"].split()[0]) < 4  # the stand-in takes 3 ms
    assert rows["stale samples"].startswith("in 0 of") and rows["gain holds"].startswith("yes")
    assert float(rows["noise level"].split()[0]) == pytest.approx(-31.4, abs=0.7)  # 2.5 steps on each axis
    assert float(rows["clipping"].partition("%")[0]) > 50


def test_the_check_fails_a_radio_whose_agc_stays_on(standin, cli):
    standin.plug("rtlsdr0", "SECRET")
    standin.cause("rtlsdr0", "agc")
    assert checked(cli, status=1)["gain holds"].startswith("NO")


def test_the_check_compares_a_sweep_with_ordinary_captures(standin, cli):
    standin.plug("hackrf0")
    standin.transmit({552e6: 10})
    assert re.search(r"agrees.*signal [+-]0\.", checked(cli)["sweep"])


@pytest.mark.parametrize("settle_ms", ["12", "55"])
def test_the_check_fails_a_tuner_that_settles_late(standin, cli, monkeypatch, settle_ms):
    monkeypatch.setenv("STANDIN_SETTLE_MS", settle_ms)
    standin.plug("rtlsdr0", "SECRET")
    standin.transmit({100.3e6: 20})
    assert "BEYOND" in checked(cli, status=1)["settling time"]


def test_the_kernels_tv_driver_is_told_from_another_program(tmp_path):
    device = tmp_path / "sys/bus/usb/devices/1-2"
    (device / "1-2:1.0").mkdir(parents=True)
    for name, text in {"idVendor": "0bda", "idProduct": "2838", "busnum": "1", "devnum": "7"}.items():
        (device / name).write_text(text + "\n")
    for driver, fix in [("dvb_usb_rtl28xxu", "sdr-sense.conf, then reboot"), ("usbfs", "dev/bus/usb/001/007")]:
        (tmp_path / driver).mkdir()
        (device / "1-2:1.0/driver").unlink(missing_ok=True)
        (device / "1-2:1.0/driver").symlink_to(tmp_path / driver)
        assert fix in str(diagnosis.open_failure("rtlsdr", -6, tmp_path))
