"""Real radios.

The program holds a `LiveRadio` (radio.py), whose connection (connection.py) talks through a pipe (process.py) to a
child process (worker.py). The child finds the device by one of the routes (routes.py), and cuts the driver's blocks
into captures (reader.py).
"""

from sdr_sense.errors import InputError
from sdr_sense.radios.base import RadioOptions
from sdr_sense.radios.live.radio import LiveRadio
from sdr_sense.units import format_number

__all__ = ["LiveRadio", "open_source"]

_MOST_PPM = 1000


def open_source(source: str, options: RadioOptions) -> LiveRadio:
    for flag, value in (
        ("--center", options.center_hz),
        ("--format", options.format),
        ("--span", options.span_hz),
    ):
        if value is not None:
            raise InputError(f"{flag} is for recordings; leave it out with a live radio, which tunes to the bands (-f)")
    if not abs(options.ppm) <= _MOST_PPM:
        given = format_number(options.ppm)
        raise InputError(f"-p {given} is no tuning error; give parts per million, within ±{_MOST_PPM}")
    return LiveRadio(source, options)
