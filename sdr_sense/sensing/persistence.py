"""What one more look at the same tuning is worth, to weigh against the cost of a retune."""

import numpy as np

from sdr_sense.sensing.occupancy import Estimate
from sdr_sense.sensing.records import BUSY, Looks

_EMPTY_SHARE = 0.02  # no more than false alarms


class Persistence:
    """Counts how often a burst on a mostly quiet band lasts into the very next look."""

    def __init__(self, bands: int) -> None:
        self._quiet = np.zeros(bands, bool)
        self._many_empty = False
        self._last: dict[str, Looks] = {}
        self._bursts, self._lasted = 2.0, 0.0

    def review(self, found: Estimate) -> None:
        self._quiet = found.occupancy < 0.5
        # After n looks, about 1.5 in n + 1 of the bands that are in use have been missed every time.
        self._many_empty = bool(np.mean(found.occupancy < _EMPTY_SHARE) * (np.median(found.looks) + 1) >= 2.5)

    def add(self, looks: Looks) -> None:
        before, self._last[looks.radio] = self._last.get(looks.radio), looks
        if before is None or before.bands is not looks.bands:
            return
        bursts = (before.verdict[0] == BUSY) & self._quiet[looks.bands]
        if count := np.count_nonzero(bursts):
            kept = 0.99**count
            self._bursts = kept * self._bursts + count
            self._lasted = kept * self._lasted + np.count_nonzero(looks.verdict[0, bursts] == BUSY)

    @property
    def next_look_worth(self) -> float:
        """What one more look at the same tuning shows, as a share of what an independent one would."""
        if self._many_empty:  # the contenders are empty, so the bursts of other bands say nothing about them
            return 1.0
        correlation = self._lasted / self._bursts
        return (1 - correlation) / (1 + correlation)
