"""What the scheduler asks of a receiver (`Request`), and what the receiver hands back (`Response`)."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sdr_sense.capture import Tuning
from sdr_sense.detection import Measurement, Spectrum
from sdr_sense.sensing.records import Looks
from sdr_sense.sensing.tunings import Visit


class Request(NamedTuple):
    """What a radio is to do next: a visit, or else a measurement of the noise at `noise_hz`."""

    visit: Visit = ()
    looks: int = 1  # at each of its tunings; in a sweep, the passes
    unbiased: bool = False  # its timing does not depend on what the bands are doing
    noise_hz: float | None = None
    lowered: bool = False  # the noise is measured at the radio's lower gain; a visit's gain follows from its tunings
    next_hz: float | None = None  # where the next request will begin, if that is settled

    @classmethod
    def for_noise(cls, wanted: Measurement | None, lowered: bool = False) -> "Request | None":
        return None if wanted is None else cls(looks=wanted.looks, noise_hz=wanted.center_hz, lowered=lowered)

    @property
    def first_hz(self) -> float | None:
        """The centre frequency at which it begins."""
        return self.visit[0].center_hz if self.visit else self.noise_hz


class SegmentLooks(NamedTuple):
    """Looks by segment, as the ledger counts them."""

    looks: Looks
    columns: np.ndarray  # (segments,) in the radio's account
    continued: np.ndarray | None = None  # (looks, segments): the signal extends in from the segment below


@dataclass
class Response:
    """What one request showed. It is empty after a noise measurement."""

    by_segment: list[SegmentLooks] = field(default_factory=list)  # for the ledger
    by_band: list[Looks] = field(default_factory=list)  # the same looks, for the policy and the outputs
    spectra: list[Spectrum] = field(default_factory=list)
    floor_rises_db: list[tuple[Tuning, float]] = field(default_factory=list)  # over the modelled noise floor
    slots: int = 0  # 0 if the capture failed
