"""What the detector reports: for each look and band a cause, which implies the verdict, and the measured levels.

Levels in `_db` are dBFS, in which a full-scale complex tone is 0, or ratios in dB. Other powers are linear.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Verdict(IntEnum):
    """In rising order of precedence: a band that spans several tunings takes the highest verdict of its segments."""

    IDLE = 0
    UNKNOWN = 1
    BUSY = 2


class Cause(IntEnum):
    """Why a verdict was given. Outputs show the name, in lower case."""

    NOISE_ONLY = 0
    ENERGY = 1
    CLIPPING = 2
    MISSING = 3
    RAISED_FLOOR = 4
    NO_FLOOR = 5
    BURST = 6
    CARRIER = 7
    WIDE_SIGNAL = 8
    OFDM = 9
    PROBABLE_SPUR = 10
    DEAD_TUNING = 11
    MASKED = 12


# For each cause, its verdict and, for `unknown`, what it means and how to settle it.
CAUSES = {
    Cause.NOISE_ONLY: (Verdict.IDLE, ""),
    Cause.ENERGY: (Verdict.BUSY, ""),
    Cause.CLIPPING: (
        Verdict.UNKNOWN,
        "a strong signal overloads the receiver; lower the gain if you set it with -g, or else use an attenuator",
    ),
    Cause.MISSING: (Verdict.UNKNOWN, "the recording has no value there"),
    Cause.RAISED_FLOOR: (
        Verdict.UNKNOWN,
        "the noise is higher than nearby or earlier, which may be a weak, wide signal; "
        "state the receiver's own noise with --floor or, for a live radio, store it with `sdr-sense calibrate`",
    ),
    Cause.NO_FLOOR: (
        Verdict.UNKNOWN,
        "nothing shows what noise alone looks like there; state its level with --floor",
    ),
    Cause.BURST: (Verdict.BUSY, ""),
    Cause.CARRIER: (Verdict.BUSY, ""),
    Cause.WIDE_SIGNAL: (Verdict.BUSY, ""),
    Cause.OFDM: (Verdict.BUSY, ""),
    Cause.PROBABLE_SPUR: (Verdict.BUSY, ""),
    Cause.DEAD_TUNING: (
        Verdict.UNKNOWN,
        "the receiver gives constant samples or far too little noise there; raise the gain with -g, "
        "or check that it can tune there",
    ),
    Cause.MASKED: (
        Verdict.UNKNOWN,
        "the receiver's DC spike, a spur or its filter hides most of the band; "
        "widen the band, or record with another centre frequency",
    ),
}
VERDICT_OF = np.array([CAUSES[cause][0] for cause in Cause], np.uint8)


class Spectrum(NamedTuple):
    """Each look's mean power by bin, with the receiver's passband divided out."""

    t_s: np.ndarray  # (looks,)
    bins_hz: np.ndarray  # (bins,)
    bin_hz: float
    power: np.ndarray  # (looks, bins) linear, 1 at full scale; NaN in bins that show nothing of the air


class Findings(NamedTuple):
    """One capture's results. The arrays are (looks, bands) unless marked."""

    cause: np.ndarray  # uint8 values of `Cause`
    power_db: np.ndarray  # in the whole band, dBFS; NaN if not measured
    noise_db: np.ndarray  # what the band would hold if empty
    snr_db: np.ndarray  # of the signal over the noise, where the verdict is busy
    strong: np.ndarray  # busy beyond any false alarm
    interference: np.ndarray  # power above the noise, as a multiple of it, from this capture alone; at least 0
    airtime: np.ndarray  # the share of the look in which a signal was on; 0 unless busy
    rise_db: np.ndarray  # (looks,) the capture's own floor over the baseline, whatever raised it
    spectrum: Spectrum
