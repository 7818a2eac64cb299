"""Why a radio does not open, and the command that fixes it."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sdr_sense.errors import RadioError
from sdr_sense.radios.live.driver import Busy

INSTALL_PYRTLSDR = "pip install 'pyrtlsdr[lib]'"
OPTIONAL = ""  # the message for a missing driver that nobody need install
OLD_DRIVER = (
    "an RTL-SDR Blog V4 needs librtlsdr 2.0 or later, and this one would tune it to wrong frequencies; "
    f"for a newer one, run: {INSTALL_PYRTLSDR}"
)

_NO_PERMISSION, _BUSY = -3, -6  # libusb's codes
_USB_IDS = {"rtlsdr": {"0bda:2832", "0bda:2838"}, "hackrf": {"1d50:6089", "1d50:604b", "1d50:cc15"}}
_UDEV_PACKAGES = {"rtlsdr": "rtl-sdr", "hackrf": "hackrf"}
_TV_DRIVER = "dvb_usb_rtl28xxu"


class UsbDevice(NamedTuple):
    node: Path
    drivers: set[str]  # of the kernel, that hold it; "usbfs" stands for a program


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


def missing(what: str, *kinds: str) -> str:
    if sys.platform == "darwin":
        command = "brew install " + " ".join(f"soapy{kind}" for kind in kinds)
    elif sys.platform == "win32":
        command = "conda install -c conda-forge " + " ".join(f"soapysdr-module-{kind}" for kind in kinds)
    else:
        command = "sudo apt install --no-install-recommends " + " ".join(f"soapysdr-module-{kind}" for kind in kinds)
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
            f"sudo tee /etc/modprobe.d/sdr-sense.conf && sudo rmmod {_TV_DRIVER}"
        )
    if code == _BUSY or any("usbfs" in device.drivers for device in devices):
        return Busy(f"it is busy, in use by another program; close that one. To see which, run: {holder}")
    if code is None:
        return Busy(f"it is in use by another program (see: {holder}), or you have no permission (run: {permit})")
    return RadioError(f"USB error {code}; replug it, or try another port or a powered hub")
