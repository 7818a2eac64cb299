"""Finds radios through SoapySDR."""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import partial

from sdr_sense.errors import InputError, RadioError, unknown_name
from sdr_sense.radios.base import RadioOptions
from sdr_sense.radios.live import diagnosis, libhackrf, librtlsdr, rtl
from sdr_sense.radios.live.driver import UNREADABLE, Device, Driver, MissingDriver
from sdr_sense.radios.live.soapy_api import soapy
from sdr_sense.radios.live.soapy_drivers import SoapyDriver, SoapyHackRF, SoapyRtlSdr

# Searched when no driver is named. Other modules offer sound cards, or search the network.
_USB_DRIVERS = ("rtlsdr", "hackrf", "airspy", "airspyhf", "bladerf", "lime", "miri", "sdrplay")


def require_module(driver: str) -> None:
    installed = soapy().drivers()
    if driver in installed:
        return
    if driver not in _USB_DRIVERS and get_close_matches(driver.lower(), installed, cutoff=0.8):
        raise unknown_name("SoapySDR driver", driver, installed)
    raise MissingDriver(diagnosis.missing(f"SoapySDR's {driver} module", driver))


def find(kind: str, which: str) -> Iterator[Device]:
    if kind == "rtlsdr":
        dongles = _search({"driver": kind})
        serials = [dongle["serial"] for dongle in dongles]
        # The module opens only the first of dongles that share a serial, and sets only an R82xx's gain steps truly.
        dongles = [d for d in dongles if serials.count(d["serial"]) == 1 and "R82" in d.get("tuner", "R82")]
        found = [dongle for dongle in dongles if which in ("", dongle["serial"])]
    elif kind == "hackrf":
        found = [device for device in _search({"driver": kind}) if libhackrf.selects(which, device["serial"])]
    else:
        found = _matching(asked := _parse(which))
        # These modules leave out a device that they may not open; its own library tells why.
        if not found and asked.get("driver") == "rtlsdr":
            yield from librtlsdr.find(kind, UNREADABLE)
        elif not found and asked == {"driver": "hackrf"}:
            yield from libhackrf.find(kind, "")
    for name, args in {_name(args): args for args in found}.items():
        yield Device(name, partial(_open, args))


def _parse(text: str) -> dict[str, str]:
    pairs = [part.partition("=") for part in text.split(",") if part.strip()]
    if not all(key.strip() and equals for key, equals, _ in pairs):
        raise InputError(f"'soapy:{text}' needs KEY=VALUE pairs, as in soapy:driver=airspy,serial=1234")
    return {key.strip(): value.strip() for key, _, value in pairs}


def _search(args: dict[str, str]) -> list[dict[str, str]]:
    require_module(args["driver"])
    return soapy().enumerate(args)


def _matching(args: dict[str, str]) -> list[dict[str, str]]:
    if "driver" in args:
        found = _search(args)
    elif args:
        found = [device for device in soapy().enumerate(args) if device["driver"] != "audio"]
    else:
        found = [device for driver in _USB_DRIVERS for device in soapy().enumerate({"driver": driver})]
    return [args | device for device in found]


def _name(args: dict[str, str]) -> str:
    if args["driver"] == "rtlsdr":
        return f"rtlsdr:{args['serial']}"
    if args["driver"] == "hackrf":
        return libhackrf.name_of(args["serial"])
    return "soapy:" + ",".join(f"{key}={args[key]}" for key in ("driver", "serial") if key in args)


def _open(args: dict[str, str], options: RadioOptions) -> Driver:
    if args["driver"] != "rtlsdr":
        return (SoapyHackRF if args["driver"] == "hackrf" else SoapyDriver)(args, options)
    if args.get("product") == rtl.BLOG_V4:
        librtlsdr.check_knows_blog_v4(librtlsdr.system_library())
    try:
        return SoapyRtlSdr(args, options)
    except RadioError:
        # The module does not pass libusb's code on; a direct open raises the error that names the cause.
        for device in librtlsdr.find("rtlsdr", args["serial"]):
            device.open(RadioOptions()).close()
        raise
