"""An RTL-SDR through pyrtlsdr, whose `lib` extra brings a recent librtlsdr and so needs no system package.

It uses pyrtlsdr's binding of the library, not its `RtlSdr` class, which closes the device after one refused retune.
"""

from collections.abc import Iterator

from sdr_sense.radios.live import diagnosis, librtlsdr
from sdr_sense.radios.live.driver import Device, MissingDriver


def find(kind: str, which: str) -> Iterator[Device]:
    try:
        from rtlsdr import librtlsdr as library
    except AttributeError:
        # It found the system's library, and demands calls that only a fork has and that sensing does not need.
        return librtlsdr.find(kind, which)
    except ImportError as error:
        if kind != "pyrtlsdr":  # only a fallback here, so nothing is amiss
            raise MissingDriver(diagnosis.OPTIONAL) from None
        problem = "is not installed" if error.name == "rtlsdr" else "finds no librtlsdr"
        raise MissingDriver(f"pyrtlsdr {problem}; run: {diagnosis.INSTALL_PYRTLSDR}") from None
    return librtlsdr.devices(library, "pyrtlsdr", which)
