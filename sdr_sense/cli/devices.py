"""`sdr-sense devices`: the attached radios, what keeps any from working, and a short test of each."""

from typing import TYPE_CHECKING, Annotated

import typer

from sdr_sense.cli import options
from sdr_sense.cli.options import option
from sdr_sense.errors import InputError, RadioError

if TYPE_CHECKING:
    from sdr_sense.radios.live import LiveRadio
    from sdr_sense.radios.live.driver import Description


def devices(
    source: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...", show_default=False, help="Only these radios, such as rtl_tcp://HOST:PORT."
        ),
    ] = None,
    check: Annotated[bool, option("--check", help="Test each for a few seconds, for a bug report.")] = False,
    gain: options.Gain = None,
    sample_rate: options.SampleRate = None,
) -> None:
    """List the attached radios, and how to fix any that do not open."""
    from sdr_sense.radios import RadioOptions
    from sdr_sense.radios.kinds import ROUTES
    from sdr_sense.radios.live import open_source
    from sdr_sense.units import parse_hz

    for name in source or []:
        if name.partition(":")[0].lower() not in ROUTES:
            raise InputError(f"'{name}' is not a live radio; name one by {', '.join(ROUTES)}, or leave it out")
    radio_options = RadioOptions(gain=gain, sample_rate_hz=parse_hz(sample_rate) if sample_rate else None)
    names = source or _list_attached()
    if check and names:
        _print_system()
    for name in names if source or check else []:
        with open_source(name, radio_options) as radio:
            print(_described(radio.name, radio.description))
            if check:
                _print_check(radio)
    if check and not names:
        raise RadioError("there is no working radio to check")


def _list_attached() -> list[str]:
    """Returns those that open."""
    from sdr_sense.radios.live.process import OPEN_S, DriverFailed, DriverProcess

    try:
        with DriverProcess() as process:
            radios, missing = process.call("survey", within_s=2 * OPEN_S)
    except DriverFailed as error:
        raise RadioError(f"the search for radios failed: {error}; replug the radio, and try again") from None
    for name, found in radios.items():
        print(f"{name}  does not open: {found}" if isinstance(found, str) else _described(name, found))
    if not radios:
        print("No radio found. Plug in an RTL-SDR or a HackRF, or try without one: sdr-sense run sim")
    for message in missing:
        print(f"Missing: {message}")
    return [name for name, found in radios.items() if not isinstance(found, str)]


def _described(name: str, description: "Description") -> str:
    from sdr_sense.units import format_range

    ranges = ", ".join(format_range(*range_hz) for range_hz in description.ranges_hz)
    gains = f"gain {min(description.gains.totals):g} to {max(description.gains.totals):g} dB"
    return f"{name}  {description.model}, {ranges}, {gains}, via {description.route}"


def _print_system() -> None:
    import platform
    from importlib.metadata import version

    print(f"\nsdr-sense {version('sdr-sense')}, Python {platform.python_version()}, {platform.platform()}")


def _print_check(radio: "LiveRadio") -> None:
    from sdr_sense.radios.live.check import check
    from sdr_sense.units import format_hz

    found = check(radio)
    rows = {
        "sample rate": format_hz(radio.sample_rate_hz),
        "gain": radio.settings["gain"],
        "retune time": f"{found.retune_s * 1e3:.1f} ms ({found.hops_per_s:.1f} hops a second)",
        "stale samples": "not tested: nothing was loud enough"
        if found.stale is None
        else f"in {found.stale} of {found.hops} captures",
        "noise level": f"{found.noise_dbfs:.1f} dBFS ({found.noise_steps:.1f} converter steps rms)",
        "clipping": f"{found.clipped:.2%} of values on the loudest tuning",
    }
    for label, value in rows.items():
        print(f"  {label:<15}{value}")
