"""Opening a source for the verbs that need to tune it."""

from pathlib import Path
from typing import Any

from sdr_sense.errors import InputError
from sdr_sense.radios import IQRadio, open_radio


def open_receiver(source: str, options: dict[str, Any], refusal: str) -> IQRadio:
    """A real or simulated radio. A recording is refused with `refusal` after its name, and without being read."""
    if source != "-" and not Path(source).is_file():
        radio = open_radio(source, **options)
        if isinstance(radio, IQRadio):
            return radio
        radio.close()
    raise InputError(f"{source} {refusal}")
