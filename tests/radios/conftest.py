from contextlib import ExitStack

import pytest

from hardware.standin import StandIn, missing_packages
from sdr_sense import open_radio

# Each route's unit and source. The address of rtl_tcp is known once its server runs.
ROUTES = {
    "rtlsdr": ("rtlsdr0", "rtlsdr"),
    "hackrf": ("hackrf0", "hackrf"),
    "pyrtlsdr": ("rtlsdr0", "pyrtlsdr"),
    "rtl_tcp": ("rtlsdr0", None),
    "other": ("other0", "soapy:driver=other"),
    "pluto": ("pluto0", "pluto"),
    "sdrplay": ("sdrplay0", "sdrplay"),
}


@pytest.fixture
def standin(tmp_path, monkeypatch):
    """Stand-in drivers in place of the real ones, with nothing plugged in yet."""
    if missing := missing_packages():
        pytest.skip(f"needs Debian's {' '.join(missing)}")
    standin = StandIn(tmp_path / "standin")
    for name, value in (standin.environment() | {"STANDIN_RETUNE_MS": "3"}).items():
        monkeypatch.setenv(name, value)
    return standin


@pytest.fixture
def plugged(standin):
    """Plugs in a unit, and opens it by the route named."""
    with ExitStack() as stack:

        def open_by(route, **options):
            unit, source = ROUTES[route]
            standin.plug(unit)
            if route == "hackrf":
                options.setdefault("sample_rate_hz", 8e6)  # less work for the stand-in
            radio = stack.enter_context(open_radio(source or stack.enter_context(standin.rtl_tcp()), **options))
            radio.unit = unit
            return radio

        yield open_by
