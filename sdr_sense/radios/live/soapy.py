"""Finds radios through SoapySDR. An RTL-SDR or a HackRF is handed to its own library, on which its module is built."""

from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import partial

from sdr_sense.errors import InputError, unknown_name
from sdr_sense.radios.kinds import SOAPY_DRIVERS
from sdr_sense.radios.live import diagnosis, libhackrf, librtlsdr
from sdr_sense.radios.live.driver import Device, MissingDriver
from sdr_sense.radios.live.soapy_api import has_soapy, soapy
from sdr_sense.radios.live.soapy_driver import SoapyDriver

# Searched when no driver is named. Other modules offer sound cards, or search the network.
_USB_DRIVERS = ("airspy", "airspyhf", "bladerf", "lime", "miri", "sdrplay")
_OWN_LIBRARIES = {"rtlsdr": librtlsdr, "hackrf": libhackrf}


def find(kind: str, which: str) -> Iterator[Device]:
    if kind in SOAPY_DRIVERS:
        asked = (_parse(which) if "=" in which or not which else {"serial": which}) | {"driver": SOAPY_DRIVERS[kind]}
    else:
        asked = _parse(which)
    if (driver := asked.get("driver")) in _OWN_LIBRARIES:
        if others := sorted(asked.keys() - {"driver", "serial"}):
            raise InputError(f"'{others[0]}' does not reach this radio; use the options in `sdr-sense run --help`")
        yield from _OWN_LIBRARIES[driver].find(driver, asked.get("serial", ""))
        return
    if not asked:
        for driver, library in _OWN_LIBRARIES.items():
            with suppress(MissingDriver):
                yield from library.find(driver, "")
    for args in {_name(args): args for args in _matching(asked)}.values():
        if args["driver"] in _OWN_LIBRARIES:
            yield from _OWN_LIBRARIES[args["driver"]].find(args["driver"], args["serial"])
        else:
            yield Device(_name(args), partial(SoapyDriver, args))


def _parse(text: str) -> dict[str, str]:
    pairs = [part.partition("=") for part in text.split(",") if part.strip()]
    if not all(key.strip() and equals for key, equals, _ in pairs):
        raise InputError(f"'soapy:{text}' needs KEY=VALUE pairs, as in soapy:driver=airspy,serial=1234")
    return {key.strip(): value.strip() for key, _, value in pairs}


def _require_module(driver: str) -> None:
    installed = soapy().drivers() if has_soapy() else set()
    if driver in installed:
        return
    known = {*installed, *_OWN_LIBRARIES}
    if driver not in SOAPY_DRIVERS.values() and get_close_matches(driver.lower(), known, cutoff=0.8):
        raise unknown_name("SoapySDR driver", driver, known)
    raise MissingDriver(diagnosis.missing(f"SoapySDR's {driver} module", driver))


def _matching(args: dict[str, str]) -> list[dict[str, str]]:
    if "driver" in args:
        _require_module(args["driver"])
        found = soapy().enumerate(args)
    elif args:
        found = [device for device in soapy().enumerate(args) if device["driver"] != "audio"]
    else:
        drivers = _USB_DRIVERS if has_soapy() else ()  # an RTL-SDR and a HackRF do without it
        found = [device for driver in drivers for device in soapy().enumerate({"driver": driver})]
    return [args | device for device in found]


def _name(args: dict[str, str]) -> str:
    return "soapy:" + ",".join(f"{key}={args[key]}" for key in ("driver", "serial") if key in args)
