"""Why a radio does not open, and the command that fixes it."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sdr_sense.errors import RadioError
from sdr_sense.radios.live.driver import Busy

# With this very interpreter, since a bare `pip` would miss the environment of pipx or of the service.
INSTALL_PYRTLSDR = (
    "pipx inject sdr-sense 'pyrtlsdr[lib]'"
    if Path(sys.prefix, "pipx_metadata.json").exists()
    else f"{shlex.quote(sys.executable)} -m pip install 'pyrtlsdr[lib]'"
)
OPTIONAL = ""  # the message for a missing driver that nobody need install

_NO_PERMISSION, _BUSY = -3, -6  # libusb's codes
_USB_IDS = {"rtlsdr": {"0bda:2832", "0bda:2838"}, "hackrf": {"1d50:6089", "1d50:604b", "1d50:cc15"}}
_UDEV_PACKAGES = {"rtlsdr": "rtl-sdr", "hackrf": "hackrf"}
_TV_DRIVER = "dvb_usb_rtl28xxu"  # it cannot be unloaded while it holds a dongle
_DEBIAN_MODULES = {"lime": "lms7", "miri": "mirisdr"}  # where the package is not named after the driver
_NOT_IN_DEBIAN = {"airspyhf": "SoapyAirspyHF", "plutosdr": "SoapyPlutoSDR", "sdrplay": "SoapySDRPlay3"}


class UsbDevice(NamedTuple):
    node: Path
    drivers: set[str]  # of the kernel, that hold it; "usbfs" stands for a program


def old_driver(product: str) -> str:
    return (
        f"this librtlsdr does not know the RTL-SDR {product}, and would tune it to wrong frequencies; "
        f"install the RTL-SDR Blog's own, or run: {INSTALL_PYRTLSDR}"
    )


def attached(kind: str, root: Path = Path("/")) -> Iterator[UsbDevice]:
    """The radios of this kind that Linux sees, whether or not a driver for them is installed."""
    for device in sorted(root.glob("sys/bus/usb/devices/*")):
        with suppress(OSError):  # interfaces are listed here too, and have no ids
            vendor, product, bus, number = (
                (device / name).read_text().strip() for name in ("idVendor", "idProduct", "busnum", "devnum")
            )
            if f"{vendor}:{product}" in _USB_IDS[kind]:
                drivers = {driver.resolve().name for driver in device.glob("*:*/driver")}
                yield UsbDevice(root / f"dev/bus/usb/{int(bus):03}/{int(number):03}", drivers)


def missing(what: str, driver: str) -> str:
    """A SoapySDR module's package also brings the radio's own library."""
    if driver in _NOT_IN_DEBIAN:
        return f"{what} is not installed; build it from https://github.com/pothosware/{_NOT_IN_DEBIAN[driver]}"
    if sys.platform == "darwin":
        command = f"brew install soapy{driver}"
    elif sys.platform == "win32":
        command = f"conda install -c conda-forge soapysdr-module-{_DEBIAN_MODULES.get(driver, driver)}"
    else:
        command = f"sudo apt install --no-install-recommends soapysdr-module-{_DEBIAN_MODULES.get(driver, driver)}"
    return f"{what} is not installed; run: {command}"


def open_failure(kind: str, code: int | None = None, root: Path = Path("/")) -> RadioError:
    """The error for libusb's `code`, or for an open that failed without giving one."""
    devices = list(attached(kind, root))
    permit = (
        f"sudo apt install {_UDEV_PACKAGES[kind]} && sudo usermod -aG plugdev $USER, then replug it and log in again"
    )
    holder = f"sudo fuser -v {' '.join(str(device.node) for device in devices) or '/dev/bus/usb/*/*'}"
    if code == _NO_PERMISSION or (code is None and any(not os.access(d.node, os.R_OK | os.W_OK) for d in devices)):
        return RadioError(f"you have no permission to use it; run: {permit}")
    if any(_TV_DRIVER in device.drivers for device in devices):
        return Busy(
            f"the kernel's TV driver holds it; run: echo 'blacklist {_TV_DRIVER}' | "
            "sudo tee /etc/modprobe.d/sdr-sense.conf, then reboot"
        )
    if code == _BUSY or any("usbfs" in device.drivers for device in devices):
        return Busy(f"it is busy, in use by another program; close that one. To see which, run: {holder}")
    if code is None:
        return Busy(f"it is in use by another program (see: {holder}), or you have no permission (run: {permit})")
    return RadioError(f"USB error {code}; replug it, or try another port or a powered hub")
