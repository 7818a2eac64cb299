"""Remembers carriers from one tuning to the next, because DC or a spur may hide a carrier at the next.

A carrier is noted in the last look before a retune. It is forgotten when a tuning that could show it no longer does.
Only the last look matters, so a radio that stays on one tuning spends next to nothing here.

A carrier is a narrow peak of power / noise over a single bin's threshold. It is kept as a frequency in Hz.
"""

import numpy as np

from sdr_sense.capture import Capture
from sdr_sense.detection.bands import BandTests
from sdr_sense.detection.hits import Hits, narrow_peaks

_CARRIER_HALF_WIDTH = 4  # bins; a wider signal shows beside the spur that hides its middle


class CarrierMemory:
    def __init__(self) -> None:
        self._carriers_hz = np.empty(0)
        self._previous: Hits | None = None

    def hidden_in_bands(self, hits: Hits, tests: BandTests) -> np.ndarray | None:
        """Which bands hold a carrier that this tuning hides, (bands,). It is None if none does."""
        previous, self._previous = self._previous, hits
        if previous and previous.capture.center_hz != hits.capture.center_hz:
            self._learn(previous, tests.carrier_threshold)
        if not self._any_inside(hits.capture):
            return None
        carrier_bins, visible = self._locate(hits)
        bins = len(hits.capture.bins_hz)
        hidden = carrier_bins[~visible & (carrier_bins > 0) & (carrier_bins < bins - 1)]
        return tests.span.sums(np.bincount(hidden, minlength=bins)) > 0 if len(hidden) else None

    def _learn(self, hits: Hits, threshold: float) -> None:
        """Replace the carriers that this capture could show by those in its last look."""
        peaks = (narrow_peaks(hits.ratio[-1], _CARRIER_HALF_WIDTH) > threshold) & hits.noise.floor.shows_carriers
        if self._any_inside(hits.capture):
            _, visible = self._locate(hits)
            self._carriers_hz = self._carriers_hz[~visible]
        if np.count_nonzero(peaks):
            self._carriers_hz = np.append(self._carriers_hz, hits.capture.bins_hz[peaks])

    def _any_inside(self, capture: Capture) -> bool:
        hz = self._carriers_hz
        return bool(len(hz) and np.count_nonzero((hz > capture.bins_hz[0]) & (hz < capture.bins_hz[-1])))

    def _locate(self, hits: Hits) -> tuple[np.ndarray, np.ndarray]:
        """Each carrier's bin, clamped to the capture's ends, and whether the capture would show a carrier there."""
        last_bin = len(hits.capture.bins_hz) - 1
        carrier_bins = hits.capture.place_of(self._carriers_hz).round().clip(0, last_bin).astype(int)
        return carrier_bins, hits.noise.floor.shows_carriers[carrier_bins]
