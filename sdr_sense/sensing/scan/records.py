"""What a scan reports. Frequencies are in Hz, and times are seconds from the start of the scan."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sdr_sense.sensing.status import Status

Range = tuple[float, float]


class Signal(NamedTuple):
    """One emitter on the list."""

    signal: int  # its number
    center_hz: float
    width_hz: float  # its occupied bandwidth, which holds 99% of its power
    snr_db: float  # its mean PSD over the noise's, while it is on
    first_s: float
    last_s: float
    transmissions: int  # the number that the radio caught
    duty: float
    period_s: float | None
    channel: str | None  # the channel of a band plan that it fits
    new: bool | None  # no earlier scan in the history heard it; None without a history
    on: bool  # at the latest look


@dataclass(frozen=True)
class ScanStatus(Status):
    """A scan advises no band. Its `bands` are only the ranges of its tunings."""

    signals: tuple[Signal, ...] = field(kw_only=True)  # in order of frequency
    ranges_hz: tuple[Range, ...] = field(kw_only=True)
    covered: float = field(kw_only=True)  # the share of those ranges that has been looked at

    def summary(self) -> dict[str, Any]:
        common = super().summary()
        own = {"signals": [s._asdict() for s in self.signals], "ranges_hz": self.ranges_hz, "covered": self.covered}
        first = {key: common[key] for key in ("event", "time", "t_s")}
        return first | own | {key: common[key] for key in ("unreferenced", "slots", "radios", "settings", "dropped")}
