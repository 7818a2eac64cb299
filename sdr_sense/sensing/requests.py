"""What a receiver is asked to do, what its looks are worth, and what it hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sdr_sense.capture import Tuning
from sdr_sense.detection import (
    Measurement,
    Spectrum,
    bits_per_hz,
)
from sdr_sense.sensing.occupancy import Goal
from sdr_sense.sensing.records import BUSY, IDLE, Looks
from sdr_sense.sensing.tunings import Visit


class Request(NamedTuple):
    """What a radio is to do next: a visit, or a measurement of the noise at a tuning."""

    visit: Visit = ()
    looks: int = 1  # at each of its tunings; in a sweep, the passes
    unbiased: bool = False  # its moment does not depend on what the bands are doing
    noise_hz: float | None = None
    lowered: bool = False  # the noise is measured at the radio's lower gain; a visit's gain follows from its tunings
    then_hz: float | None = None  # where the next request will begin, if that is settled

    @classmethod
    def measuring(cls, wanted: Measurement | None, lowered: bool = False) -> "Request | None":
        return wanted and cls(looks=wanted.looks, noise_hz=wanted.center_hz, lowered=lowered)


@dataclass(frozen=True)
class Rewards:
    """What a look is worth. The scale is fixed by the settings, so that rewards stay between 0 and 1."""

    goal: Goal
    link_snr_db: float
    widths_hz: np.ndarray  # (bands,)

    def of(self, tuning: Tuning, verdict: np.ndarray, interference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The achievable rate in bit/s, and the reward."""
        bits = np.where(verdict == IDLE, bits_per_hz(self.link_snr_db, interference), 0.0).astype(float)
        reward = np.minimum(bits / bits_per_hz(self.link_snr_db), 1.0)
        if self.goal == "rate":
            reward *= self.widths_hz[tuning.bands] / self.widths_hz.max()
        elif self.goal == "busy":
            reward = (verdict == BUSY).astype(float)
        return bits * (tuning.high_hz - tuning.low_hz), reward


class Entry(NamedTuple):
    """Looks at segments, for the ledger."""

    looks: Looks
    columns: np.ndarray
    continued: np.ndarray | None = None


@dataclass
class Result:
    """What one request showed."""

    entries: list[Entry] = field(default_factory=list)
    looks: list[Looks] = field(default_factory=list)  # the same by band
    spectra: list[Spectrum] = field(default_factory=list)
    rises_db: list[tuple[Tuning, float]] = field(default_factory=list)
    slots: int = 0  # none if it failed

    def cut(self, bounds: Sequence[int]) -> list["Result"]:
        """A replay's batch in parts, from each of these rows to the next."""
        ((looks, columns, _),) = self.entries
        pieces = [looks.rows(first, end) for first, end in pairwise(bounds)]
        parts = [Result([Entry(piece, columns)], [piece], slots=len(piece.t_s)) for piece in pieces]
        parts[-1].spectra, parts[-1].rises_db = self.spectra, self.rises_db
        return parts
