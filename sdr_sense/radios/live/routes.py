"""From a source to an open driver. A route is a module with `find(kind, which) -> Iterable[Device]`."""

from collections.abc import Collection, Iterator
from contextlib import closing
from importlib import import_module
from typing import NamedTuple

from sdr_sense.errors import RadioError
from sdr_sense.radios.base import RadioOptions
from sdr_sense.radios.kinds import ROUTES
from sdr_sense.radios.live.driver import UNREADABLE, Busy, Description, Device, Driver, MissingDriver

_ATTACHED = ("rtlsdr", "hackrf", "soapy")  # where an empty source looks
_OWN_ROUTES = len(ROUTES["rtlsdr"] + ROUTES["hackrf"])
_WITHOUT_ONE = "to try without a radio: sdr-sense run sim"


class Opened(NamedTuple):
    name: str
    twins: int  # how many attached devices share its serial
    description: Description


class Inventory(NamedTuple):
    radios: dict[str, Description | str]  # by name: what it is, or why it does not open
    missing: list[str]  # software, each with its fix


def _split(source: str) -> tuple[str, str]:
    kind, _, which = source.partition(":")
    return kind.lower(), which.strip()


def _serial(name: str) -> str:
    return name.partition("#")[0]


def _found(source: str, missing: list[MissingDriver]) -> Iterator[list[Device]]:
    """Each route's devices. A later route is loaded only if it is asked for."""
    kind, which = _split(source)
    for each in [kind] if kind else _ATTACHED:
        for route in ROUTES[each]:
            try:
                yield list(import_module(f"{__package__}.{route}").find(each, which))
            except MissingDriver as error:
                missing.append(error)


def open_first(source: str, options: RadioOptions, taken: Collection[str]) -> tuple[Driver, Opened]:
    """The first device that `source` names, that this program has not taken, and that opens."""
    missing: list[MissingDriver] = []
    errors: list[RadioError] = []
    names: list[str] = []
    searched = False
    for devices in _found(source, missing):
        searched = True
        names += [device.name for device in devices]
        for device in devices:
            if device.name not in taken:
                try:
                    driver = device.open(options)
                except RadioError as error:
                    shown = device.name.removesuffix(f":{UNREADABLE}")
                    errors.append(RadioError(f"cannot open {shown}: {error}"))
                    continue
                twins = sum(_serial(other.name) == _serial(device.name) for other in devices)
                return driver, Opened(device.name, twins, driver.description)
    if errors:
        raise errors[0]
    if names:
        raise RadioError(
            f"{names[0]} is already in use in this run, and no other radio matches '{source}'; "
            "`sdr-sense devices` lists the attached ones"
        )
    if not searched or (not source and len(missing) >= _OWN_ROUTES):
        raise RadioError(f"no radio can be reached: {missing[0]}\nOr, {_WITHOUT_ONE}")
    kind, which = _split(source)
    others = {device.name for devices in _found(kind, []) for device in devices} if which else set()
    if others:
        raise RadioError(f"no radio found as '{source}'; name one that is attached: {', '.join(sorted(others))}")
    named = f" as '{source}'" if source else ""
    raise RadioError(f"no radio found{named}; plug one in and check it with `sdr-sense devices`, or, {_WITHOUT_ONE}")


def reopen(source: str, options: RadioOptions, before: Opened) -> tuple[Driver, Opened]:
    """The same device again, and never another radio that happens to be attached."""
    for devices in _found(source, []):
        twins = [device for device in devices if _serial(device.name) == _serial(before.name)]
        # Twins differ only by their place on the bus, which shifts while one is away and may have swapped after.
        if len(twins) >= before.twins:
            for device in sorted(twins, key=lambda device: device.name != before.name):
                try:
                    return device.open(options), before
                except Busy:
                    continue
                except RadioError:
                    break  # the next route may be the one that works
    raise RadioError("it is not attached, or is in use")


def inventory() -> Inventory:
    """Open every attached radio for a moment, to see that it can be done."""
    missing: list[MissingDriver] = []
    radios: dict[str, Description | str] = {}
    for devices in _found("", missing):
        for device in devices:
            if not isinstance(radios.get(device.name), Description):
                try:
                    with closing(device.open(RadioOptions())) as driver:
                        radios[device.name] = driver.description
                except RadioError as error:
                    radios.setdefault(device.name, str(error))
    return Inventory(radios, list(dict.fromkeys(filter(None, map(str, missing)))))
