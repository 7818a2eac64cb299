"""`sdr-sense calibrate`: measure a receiver's own noise and spurs, and store them."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sdr_sense.cli.settings import Settings
from sdr_sense.errors import InputError, RadioError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from sdr_sense.bands import Band
    from sdr_sense.capture import Capture
    from sdr_sense.radios import IQRadio

log = logging.getLogger(__name__)

_MOST_LOST = 20  # captures in a row


def calibrate(
    radio: Annotated[
        str,
        typer.Argument(
            metavar="[SOURCE]",
            help="Leave it out to use the attached radio, or name one as for `run`.",
            show_default=False,
        ),
    ] = "",
    **given: Any,
) -> None:
    """Measure and store the receiver's own noise floor and spurs.

    Take the antenna off first. It measures at points across the whole tuning range, or, with -f or --plan, in all of
    those bands. Without -g, it measures at each gain that `run` may pick.
    """
    settings = Settings.gather(given)
    with _open(radio, settings) as receiver:
        gains = (
            getattr(receiver, "gain_choices", None) if settings.gain is None and not settings.direct_sampling else None
        )
        bands = _bands(settings, receiver)
    log.info("Calibrating %s. Its antenna must be off, or signals will be stored as its own noise.", receiver.name)
    if gains:  # the radio's advice on gain is beside the point when each is tried in turn
        logging.getLogger("sdr_sense.radios").setLevel(logging.ERROR)
    stored = [_store(radio, replace(settings, gain=gain), bands) for gain in gains or [settings.gain]]
    if not any(stored):
        raise RadioError(f"{receiver.name} showed no plain noise; take the antenna off, or try another gain with -g")


def _open(source: str, settings: Settings) -> "IQRadio":
    from sdr_sense.cli.receivers import open_receiver

    refusal = "is a recording; calibrate a radio, or state a recording's floor with `run --floor`"
    return open_receiver(source, settings.radio_options(), refusal)


def _bands(settings: Settings, radio: "IQRadio") -> "list[Band]":
    from sdr_sense.cli.selection import Selection
    from sdr_sense.sensing.tunings import reachable

    bands = Selection(settings).given
    inside = [band for band, reached in zip(bands, reachable(bands, radio.ranges_hz), strict=True) if reached]
    if bands and not inside:
        raise InputError(f"{radio.name} cannot tune to any of these bands; choose others, or leave them out")
    return inside


def _store(source: str, settings: Settings, bands: "list[Band]") -> bool:
    """Calibrate at one gain."""
    import numpy as np

    from sdr_sense.detection.calibrator import calibration_centers_hz, measure

    with _open(source, settings) as radio:
        wanted_hz = [(band.low_hz, band.high_hz) for band in bands or radio.default_bands()]
        centers_hz = calibration_centers_hz(radio.ranges_hz, radio.span_hz, wanted_hz, whole=not bands)
        radio.start(centers_hz, radio.span_hz, None)
        calibration = measure(_captures(radio, centers_hz), radio.ranges_hz)
        gain = f" at gain {radio.settings['gain']}" if "gain" in radio.settings else ""
        if calibration is None:
            log.warning("%s%s showed no plain noise, so nothing is stored for it.", radio.name, gain)
            return False
        path = calibration.save(radio.name, radio.settings)
    floor_db, spurs = np.median(calibration.floors[:, 1]), len(calibration.spurs)
    print(f"{radio.name}{gain}: floor {floor_db:.1f} dBFS/Hz, {spurs} spur{'s' * (spurs != 1)}; stored in {path}")
    return True


def _captures(radio: "IQRadio", centers_hz: list[float]) -> "Iterator[Capture]":
    from sdr_sense.radios import CaptureFailed

    lost = 0
    for center_hz in centers_hz:
        try:
            yield radio.capture(center_hz)
            lost = 0
        except CaptureFailed:
            lost += 1
            if lost == _MOST_LOST:
                raise RadioError(f"{radio.name} stopped giving samples; check the cable, and calibrate again") from None
            radio.wait_until(radio.now_s + 0.25)
