"""What a scan reports."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sdr_sense.sensing.status import Status

Range = tuple[float, float]


class Signal(NamedTuple):
    """One emitter."""

    signal: int  # its number
    center_hz: float
    width_hz: float  # that holds 99% of its power
    snr_db: float  # its mean density over the noise's, while it is on
    first_s: float
    last_s: float
    transmissions: int  # that were caught
    duty: float
    period_s: float | None
    channel: str | None  # of a band plan
    new: bool | None  # to the history; None without one
    on: bool  # at the latest look


@dataclass(frozen=True)
class ScanStatus(Status):
    """The list is the answer, so it names no best band. Its bands are only the pieces that the tunings show."""

    signals: tuple[Signal, ...] = field(kw_only=True)  # rising in frequency
    ranges_hz: tuple[Range, ...] = field(kw_only=True)
    covered: float = field(kw_only=True)  # the share of those that has been looked at

    def summary(self) -> dict[str, Any]:
        common = super().summary()
        own = {"signals": [s._asdict() for s in self.signals], "ranges_hz": self.ranges_hz, "covered": self.covered}
        first = {key: common[key] for key in ("event", "time", "t_s")}
        return first | own | {key: common[key] for key in ("unreferenced", "slots", "radios", "settings", "dropped")}
