"""`sdr-sense devices`: the attached radios, what keeps any from working, and a short test of each."""

import logging
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sdr_sense.cli.settings import Settings
from sdr_sense.cli.verbs import own_option
from sdr_sense.errors import InputError, RadioError

if TYPE_CHECKING:
    from sdr_sense.radios.live import LiveRadio
    from sdr_sense.radios.live.driver import Description


def devices(
    source: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...", show_default=False, help="List only these radios, such as rtl_tcp://HOST:PORT."
        ),
    ] = None,
    check: Annotated[
        bool, own_option("--check", help="Test each radio for a few seconds, and print a report that is safe to share.")
    ] = False,
    **given: Any,
) -> None:
    """List the attached radios, and how to fix any that do not open."""
    from sdr_sense.radios import RadioOptions
    from sdr_sense.radios.kinds import ROUTES
    from sdr_sense.radios.live import open_source

    for name in source or []:
        if name.partition(":")[0].lower() not in ROUTES:
            raise InputError(f"'{name}' is not a live radio; name one by {', '.join(ROUTES)}, or leave it out")
    if any(given.values()) and not (source or check):
        raise InputError("radio settings have no effect on the list of radios; add --check, or name a radio")
    radio_options = RadioOptions(**Settings.gather(given).radio_options())
    names = source or _list_attached(publicly=check)
    if not check:
        for name in source or []:
            with open_source(name, radio_options) as radio:
                print(_described(radio.name, radio.description))
        return
    if not names:
        raise RadioError("there is no working radio to check")
    logging.getLogger("sdr_sense.radios").setLevel(logging.ERROR)  # its messages name serials and addresses
    _print_system()
    passed = []
    for name in names:
        with open_source(name, radio_options) as radio:
            passed.append(_print_check(radio))
    if not all(passed):
        raise RadioError("a radio failed the check, so its verdicts cannot be trusted; please report the lines above")


def _public(name: str) -> str:
    """A radio's name without its serial or address."""
    return name.partition(":")[0]


def _list_attached(publicly: bool) -> list[str]:
    """Returns those that open. For the public, only troubles are shown."""
    from sdr_sense.radios.live.process import OPEN_S, DriverFailed, DriverProcess

    try:
        with DriverProcess() as process:
            radios, missing = process.call("inventory", within_s=2 * OPEN_S)
    except DriverFailed as error:
        raise RadioError(f"the search for radios failed: {error}; replug the radio, and try again") from None
    for name, found in radios.items():
        if isinstance(found, str):
            reason = "`sdr-sense devices` says why" if publicly else found
            print(f"{_public(name) if publicly else name}  does not open: {reason}")
        elif not publicly:
            print(_described(name, found))
    if not radios:
        print("No radio found. Plug in an RTL-SDR or a HackRF, or try without one: sdr-sense run sim")
    for message in () if publicly and radios else missing:
        print(f"Missing: {message}")
    return [name for name, found in radios.items() if not isinstance(found, str)]


def _described(name: str, description: "Description") -> str:
    from sdr_sense.units import format_db, format_number, format_range

    ranges = ", ".join(format_range(*range_hz) for range_hz in description.ranges_hz)
    gains = f"gain {format_number(min(description.gains.totals), 6)} to {format_db(max(description.gains.totals))}"
    return f"{name}  {description.model}, {ranges}, {gains}, via {description.route}"


def _print_system() -> None:
    import platform
    from importlib.metadata import version

    print(f"sdr-sense {version('sdr-sense')}, Python {platform.python_version()}, {platform.platform()}")


def _print_check(radio: "LiveRadio") -> bool:
    """Nothing here tells whose radio it is, or what is on the air there. Returns whether it passed."""
    from dataclasses import replace

    from sdr_sense.radios.live.check import check
    from sdr_sense.units import format_sample_rate, format_seconds

    description = radio.description
    print(_described(_public(radio.name), replace(description, model=description.public_model or description.model)))
    found = check(radio)
    too_quiet = "not tested: no steady signal was loud enough; attach an antenna"
    gain, settling_s, sweep = found.gain, found.settling_s, found.sweep
    rows = {
        "sample rate": format_sample_rate(radio.sample_rate_hz),
        "gain": radio.settings["gain"],
        "gain holds": gain
        and f"{'yes' if gain.holds else 'NO'}: the level followed {gain.followed_db:.0f} of {gain.range_db:.0f} dB, "
        f"and came back within {gain.wander_db:.1f} dB",
        "retune time": f"{format_seconds(found.retune_s)} ({found.hops_per_s:.1f} hops a second)",
        "settling time": too_quiet
        if settling_s is None
        else f"{format_seconds(settling_s)} at the most, {'within' if found.settles else 'BEYOND'} "
        f"the {format_seconds(found.allowed_s)} allowed",
        "stale samples": too_quiet if found.stale is None else f"in {found.stale} of {found.hops} captures",
        "sweep": sweep
        and f"{sweep.hz_per_s / 1e9:.1f} GHz a second; it {'agrees' if sweep.agrees else 'DISAGREES'} with ordinary "
        f"captures: noise {sweep.noise_db:+.1f} dB, "
        + ("no steady signal to compare" if sweep.signal_db is None else f"signal {sweep.signal_db:+.1f} dB"),
        "noise level": f"{found.noise_dbfs:.1f} dBFS ({found.noise_steps:.1f} converter steps rms)",
        "clipping": f"{found.clipped:.2%} of values on the loudest tuning",
    }
    complete = settling_s is not None and found.stale is not None
    result = "FAILED" if not found.passed else "passed" if complete else "incomplete: attach an antenna and try again"
    lines = [*rows.items(), *(("caution", f"it {caution}") for caution in description.cautions)]
    for label, value in (*lines, ("result", result)):
        if value is not None:
            print(f"  {label:<15}{value}")
    return found.passed
