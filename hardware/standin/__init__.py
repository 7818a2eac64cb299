"""Stand-ins for librtlsdr, libhackrf, SoapySDR modules and libusb, so that the program and its peers run with no radio.

They pace samples in real time, and keep sending the old tuning during a retune, as the real drivers do. A folder
controls them, from any process and at any time:

    rtlsdr0, hackrf1, other0,  an attached unit: "SERIAL PRODUCT". Deleting the file unplugs it
    pluto0, sdrplay0, usb0
    rtlsdr0.FAULT              `stall`, `untunable`, `forbidden`, `agc` (stuck on) and `old` (firmware) last;
                               `refuse`, `hang`, `crash` and `unmarked` (a block of a sweep) strike once
    tones                      what is on the air: "HZ SNR_DB" a line, against the noise of the whole sample rate
    events                     every setting made: "TIME UNIT SETTING VALUE", on the monotonic clock

STANDIN_RETUNE_MS, STANDIN_SETTLE_MS, STANDIN_PPM (the crystal's error) and STANDIN_NOISE_DB adjust every unit of a
process. `usb0` is a dongle at the level of its registers, for the real librtlsdr: see `StandIn.usb_environment`.
"""

import hashlib
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

SOURCES = Path(__file__).parent
# Where the tests look for pyrtlsdr's own librtlsdr. Installed beside pyrtlsdr, it would hide the stand-in.
PYRTLSDRLIB = SOURCES.parents[1] / "build" / "pyrtlsdrlib"
HACKRF_SERIAL = "0000000000000000c0ffee0012345678"
# Each Debian package that they need, and a file that shows it is there.
_PACKAGES = {
    "g++": "usr/bin/g++",
    "librtlsdr-dev": "usr/include/rtl-sdr.h",
    "libhackrf-dev": "usr/include/libhackrf/hackrf.h",
    "libusb-1.0-0-dev": "usr/include/libusb-1.0/libusb.h",
    "libsoapysdr-dev": "usr/include/SoapySDR/Device.hpp",
    "rtl-sdr": "usr/bin/rtl_tcp",
    "soapysdr-module-rtlsdr": "usr/lib/*/SoapySDR/modules*/librtlsdrSupport.so",
}


def missing_packages() -> list[str]:
    return [package for package, pattern in _PACKAGES.items() if not any(Path("/").glob(pattern))]


def build() -> Path:
    """Compile them, unless these very sources have been compiled before."""
    import fcntl

    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(SOURCES.glob("*.*")))).hexdigest()
    built = SOURCES.parents[1] / "build" / "standin" / digest[:12]
    built.mkdir(parents=True, exist_ok=True)
    with (built / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (built / "done").exists():
            _compile(built)
            (built / "done").touch()
    return built


def _compile(built: Path) -> None:
    def link(compiler: str, source: str, library: str, *flags: str) -> None:
        (built / library).parent.mkdir(exist_ok=True)
        # Symbolic, so that each library calls its own copy of unit.c.
        shared = ["-shared", "-fPIC", "-Wall", f"-Wl,-Bsymbolic,-soname,{Path(library).name}", "-o", library]
        subprocess.run([compiler, *shared, SOURCES / source, "unit.o", "-lm", *flags], cwd=built, check=True)

    subprocess.run(["gcc", "-c", "-fPIC", "-Wall", "-O3", "-ffast-math", SOURCES / "unit.c"], cwd=built, check=True)
    for folder, flags in (("debian", ["-O3"]), ("fork", ["-O3", "-DFORK"]), ("blog", ["-O3", "-DFORK", "-DBLOG"])):
        link("gcc", "rtlsdr.c", f"{folder}/librtlsdr.so.0", *flags)
        shutil.copy(built / folder / "librtlsdr.so.0", built / folder / "librtlsdr.so")  # pyrtlsdr's name for it
    link("gcc", "hackrf.c", "common/libhackrf.so.0")
    link("gcc", "libusb.c", "usb/libusb.so")
    link("g++", "other.cpp", "modules/libother.so", "-lSoapySDR")


class Event(NamedTuple):
    time_s: float
    unit: str
    setting: str
    value: float


class StandIn:
    """A controlling folder. Programs that run in its `environment` see its units instead of real radios."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)
        (folder / "events").touch()

    def environment(self, librtlsdr: str = "fork") -> dict[str, str]:
        built = build()
        return {
            "STANDIN_FOLDER": str(self.folder),
            "LD_LIBRARY_PATH": f"{built / librtlsdr}:{built / 'common'}",
            "SOAPY_SDR_PLUGIN_PATH": str(built / "modules"),
        }

    def usb_environment(self) -> dict[str, str]:
        """In place of `environment`: every library is the real one, down to libusb."""
        return {"STANDIN_FOLDER": str(self.folder), "LD_PRELOAD": str(build() / "usb/libusb.so")}

    def plug(self, unit: str, serial: str | None = None, product: str = "Stand-in") -> None:
        usual = HACKRF_SERIAL if unit.startswith("hackrf") else f"{int(unit[-1]) + 1:08}"
        (self.folder / unit).write_text(f"{serial or usual} {product}\n")

    def unplug(self, unit: str) -> None:
        (self.folder / unit).unlink()

    def cause(self, unit: str, fault: str) -> None:
        (self.folder / f"{unit}.{fault}").touch()

    def has(self, unit: str, fault: str) -> bool:
        return (self.folder / f"{unit}.{fault}").exists()

    def cure(self, unit: str, fault: str) -> None:
        (self.folder / f"{unit}.{fault}").unlink()

    def transmit(self, snr_db_by_hz: Mapping[float, float]) -> None:
        draft = self.folder / "tones.draft"
        draft.write_text("".join(f"{hz} {snr_db}\n" for hz, snr_db in snr_db_by_hz.items()))
        draft.replace(self.folder / "tones")

    def events(self, *settings: str) -> list[Event]:
        rows = map(str.split, (self.folder / "events").read_text().splitlines())
        return [Event(float(t), unit, name, float(value)) for t, unit, name, value in rows if name in settings]

    def values(self, setting: str) -> list[float]:
        return [event.value for event in self.events(setting)]

    @contextmanager
    def rtl_tcp(self, port: int = 0, dongle: int = 0, librtlsdr: str = "fork") -> Iterator[str]:
        """Run the real server on loopback, and give its address."""
        with socket.create_server(("127.0.0.1", port)) as probe:
            port = probe.getsockname()[1]
        command = ["rtl_tcp", "-a", "127.0.0.1", "-p", str(port), "-d", str(dongle)]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(
            command, env=os.environ | self.environment(librtlsdr), stdout=quiet, stderr=quiet
        ) as server:
            try:
                # Connecting to see whether it listens would use up its one client.
                while server.poll() is None and f"0100007F:{port:04X} 00000000:0000 0A" not in _sockets():
                    time.sleep(0.01)
                yield f"rtl_tcp://127.0.0.1:{port}"
            finally:
                server.kill()


def _sockets() -> str:
    return Path("/proc/net/tcp").read_text()
