"""The records that the sensing loop yields.

A `Step` holds the `Looks` and the `Event`s of one turn of the loop. `Looks` are arrays of (looks, bands), and an
`Observation` is one cell of them. Levels are in dBFS, and `t_s` is in seconds from the start of the run.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.detection import VERDICT_OF, Cause, Spectrum, Verdict
from sdr_sense.radios import Radio
from sdr_sense.units import format_time

IDLE, UNKNOWN, BUSY = map(int, Verdict)  # numpy compares with a plain integer five times faster
CAUSE_NAMES = [cause.name.lower() for cause in Cause]
VERDICT_NAMES = [Verdict(verdict).name.lower() for verdict in VERDICT_OF]  # by cause
BY_LOOK_AND_BAND = ("cause", "verdict", "power_db", "noise_db", "snr_db", "strong", "airtime", "rate_bps", "reward")


class Observation(NamedTuple):
    """One band's verdict from one look."""

    time: str | None  # ISO 8601 in UTC; None if a recording does not say
    t_s: float  # the start of the look, from the start of the run or recording
    duration_s: float
    slot: int
    radio: str
    band: str
    verdict: str  # "idle", "busy" or "unknown"
    cause: str
    power_db: float | None  # dBFS in the band
    noise_db: float | None
    rate_bps: float
    reward: float


class Looks(NamedTuple):
    """Observations as columns, which is how the loop and the outputs pass them on. Arrays are (looks, bands)."""

    radio: str
    slot: int  # of the first look; each further look is the next slot
    t_s: np.ndarray  # (looks,)
    epoch_s: float | None  # the Unix time at which t_s was 0
    duration_s: float
    bands: np.ndarray  # (bands,) numbers in the sensor's list
    cause: np.ndarray  # values of `Cause`
    verdict: np.ndarray  # IDLE, UNKNOWN or BUSY
    power_db: np.ndarray
    noise_db: np.ndarray
    snr_db: np.ndarray  # of the signal over the noise, where the verdict is busy
    strong: np.ndarray  # busy beyond any false alarm
    airtime: np.ndarray  # the share of a busy look for which the signal was on
    rate_bps: np.ndarray
    reward: np.ndarray  # from 0 to 1; see `rewards.py`

    def rows(self, first: int, end: int) -> "Looks":
        """Only these of its looks."""
        kept = {name: getattr(self, name)[first:end] for name in ("t_s", *BY_LOOK_AND_BAND)}
        return self._replace(slot=self.slot + first, **kept)

    def columns(self, keep: slice) -> "Looks":
        """Only these of its bands."""
        return self._replace(**{name: getattr(self, name)[..., keep] for name in ("bands", *BY_LOOK_AND_BAND)})

    def times(self) -> list[str | None]:
        return [None if self.epoch_s is None else format_time(self.epoch_s + t_s) for t_s in self.t_s.tolist()]

    def observations(self, names: Sequence[str]) -> Iterator[Observation]:
        bands = [names[band] for band in self.bands.tolist()]
        levels = (np.where(np.isfinite(level), level, None) for level in (self.power_db, self.noise_db))  # type: ignore[call-overload]
        rows = zip(*(column.tolist() for column in (self.cause, *levels, self.rate_bps, self.reward)), strict=True)
        for slot, (time, t_s, row) in enumerate(zip(self.times(), self.t_s.tolist(), rows, strict=True), self.slot):
            look = (time, t_s, self.duration_s, slot, self.radio)
            for band, cause, *numbers in zip(bands, *row, strict=True):
                yield Observation(*look, band, VERDICT_NAMES[cause], CAUSE_NAMES[cause], *numbers)


class Event(NamedTuple):
    """Something other than a verdict: `radio_lost`, `radio_back`, `advice`, `alarm`, `alarm_end` or `floor_rise`."""

    event: str
    time: str | None
    t_s: float
    details: dict[str, object]
    message: str  # the same, as a sentence

    def as_dict(self) -> dict[str, object]:
        return {"event": self.event, "time": self.time, "t_s": round(self.t_s, 6), **self.details}


class WeightedLooks(NamedTuple):
    """Unbiased looks at segments, and the time that each stands for."""

    looks: Looks
    weight_s: np.ndarray  # (looks, segments)


class Run(NamedTuple):
    """What stays the same throughout a run."""

    bands: tuple[Band, ...]
    live: bool  # the source does not wait for a slow reader
    recording: Radio | None  # the source, if it is one

    @property
    def names(self) -> list[str]:
        return [band.name for band in self.bands]


class Step(NamedTuple):
    """One turn of the loop: one visit by each radio, or many slots of a replay. It is empty while no radio works."""

    looks: list[Looks]
    spectra: list[Spectrum]  # one for each capture, with t_s as in `looks`
    events: list[Event]
    weighted: Sequence[WeightedLooks] = ()
