"""What holds for an RTL-SDR by whichever route it is reached."""

from collections.abc import Sequence
from typing import NamedTuple

from sdr_sense.capture import USUAL_CLOCK_HZ
from sdr_sense.errors import InputError, RadioError
from sdr_sense.radios.base import RadioOptions
from sdr_sense.radios.live.driver import Description, RangesHz, checked_rate, corrected_hz, refuse
from sdr_sense.radios.live.gain import Gains, parse_gain

QUEUE_S = 1.0  # of samples that may wait for a slow reader
Q_BRANCH = 2  # the input for direct sampling that a Blog V3 has wired
_DIRECT_RANGES_HZ = ((0.1e6, 28.8e6),)  # the upper half is the mirror image of the lower
# An R82xx's oscillator stops at 1770 / 64 MHz, and below that librtlsdr silently sets one near 1700 MHz. With a narrow
# filter's low IF that bites under this frequency. The widest filter's IF of 4.57 MHz reaches down to 24 MHz.
NARROW_FROM_HZ, WIDEST_FILTER_HZ = 26.5e6, 8_000_000
_RATES_HZ = ((225_001, 300_000), (900_001, 3_200_000))
_USUAL_RATE_HZ = 2.4e6  # the highest that loses no samples


class Tuner(NamedTuple):
    name: str
    ranges_hz: RangesHz
    tenths_db: Sequence[int]  # librtlsdr's gain steps


_R82XX_TENTHS_DB = (
    *(0, 9, 14, 27, 37, 77, 87, 125, 144, 157, 166, 197, 207, 229, 254),
    *(280, 297, 328, 338, 364, 372, 386, 402, 421, 434, 439, 445, 480, 496),
)
_FC0013_TENTHS_DB = (
    *(-99, -73, -65, -63, -60, -58, -54, 58, 61, 63, 65, 67),
    *(68, 70, 71, 179, 181, 182, 184, 186, 188, 191, 197),
)
# By librtlsdr's number for each.
TUNERS = {
    1: Tuner("E4000", ((52e6, 1100e6), (1250e6, 2200e6)), (-10, *range(15, 241, 25), 290, 340, 420)),
    2: Tuner("FC0012", ((22e6, 948.6e6),), (-99, -40, 71, 179, 192)),
    3: Tuner("FC0013", ((22e6, 1100e6),), _FC0013_TENTHS_DB),
    4: Tuner("FC2580", ((146e6, 308e6), (438e6, 924e6)), (0,)),
    5: Tuner("R820T", ((24e6, 1764e6),), _R82XX_TENTHS_DB),
    6: Tuner("R828D", ((24e6, 1764e6),), _R82XX_TENTHS_DB),
}
USUAL_TUNER = TUNERS[5]
# Dongles with an upconverter inside, by their USB product string. Only a driver that knows one can steer it.
WITH_UPCONVERTER = {
    product: USUAL_TUNER._replace(name=f"{product}'s {chip}", ranges_hz=((0.5e6, 1764e6),))
    for product, chip in (("Blog V4", "R828D"), ("Blog V4L", "R828S"))
}


def tuner_of(number: int, options: RadioOptions) -> Tuner:
    """Where librtlsdr finds no tuner it samples directly, and then accepts any frequency without going there."""
    if number not in TUNERS and not options.direct_sampling:
        raise RadioError("its tuner does not answer; replug it, or give --direct-sampling for shortwave alone")
    return TUNERS.get(number, USUAL_TUNER._replace(name="unknown"))


def describe(route: str, tuner: Tuner, options: RadioOptions, product: str = "") -> Description:
    """Also refuses options that an RTL-SDR cannot honour."""
    refuse(options, "an RTL-SDR", "amp", "antenna")
    tuner = WITH_UPCONVERTER.get(product, tuner)
    if options.direct_sampling:
        if product in WITH_UPCONVERTER:
            raise InputError(f"an RTL-SDR {product} tunes to shortwave by itself; leave --direct-sampling out")
        if parse_gain(options.gain):
            raise InputError("--direct-sampling bypasses the tuner, so there is no gain to set; leave -g out")
        tuner = Tuner(f"bypassed {tuner.name}", _DIRECT_RANGES_HZ, (0,))
    rate_hz = round(checked_rate(options, _USUAL_RATE_HZ, _RATES_HZ, "an RTL-SDR"))
    steps_db = [tenths / 10 for tenths in tuner.tenths_db]
    gains = Gains.of_one_stage("TUNER", steps_db, {"TUNER": steps_db})
    model = f"RTL-SDR, {tuner.name} tuner"
    return Description(model, route, float(rate_hz), tuner.ranges_hz, gains, "uint8", clock_hz=USUAL_CLOCK_HZ)


def tuned_hz(center_hz: float, ppm: float) -> int:
    """The dongle corrects whole parts per million itself; this takes up the fraction."""
    return corrected_hz(center_hz, ppm - round(ppm))


def settle_s(sample_rate_hz: float) -> float:
    """librtlsdr does not wait for the PLL to lock. This is what rtl_power allows: 5 ms, and then 2048 samples."""
    return 0.005 + 2048 / sample_rate_hz


def named(serials: Sequence[str], which: str) -> dict[int, str]:
    """The names of the dongles that `which` selects, by place. Most ship with one serial, so twins are numbered."""
    names = {}
    for place, serial in enumerate(serials):
        twin = serials[: place + 1].count(serial)
        numbered = serial if twin == 1 else f"{serial}#{twin}"
        if which in ("", serial, numbered):
            names[place] = f"rtlsdr:{numbered}"
    return names
