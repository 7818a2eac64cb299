"""Carriers that one tuning saw and another hides, under its DC spike or one of its spurs."""

import numpy as np

from sdr_sense.capture import Capture
from sdr_sense.detection.passband import lines
from sdr_sense.detection.tiles import Tiles

_WIDEST_BINS = 4  # on each side of its peak; a wider signal shows beside the spike


class Carriers:
    """A carrier is remembered until a tuning that has a clear view of its frequency no longer finds it."""

    def __init__(self) -> None:
        self._known_hz = np.empty(0)
        self._latest: tuple[np.ndarray, Tiles, np.ndarray | None] | None = None
        self._hiding: np.ndarray | None = None

    def hidden(self, capture: Capture, tiles: Tiles, over_floor: np.ndarray | None) -> np.ndarray | None:
        """Which bands hold a carrier that this look cannot see, if any do. `over_floor` is None if all were quiet."""
        # Only the last look before a retune matters, so a radio that stays put costs nothing here.
        if self._latest and self._latest[1] is not tiles:
            self._remember(*self._latest)
            places, in_view = self._place(capture.bins_hz, tiles)
            bins = len(capture.bins_hz)
            under = places[~in_view & (places > 0) & (places < bins - 1)]
            self._hiding = tiles.span.sums(np.bincount(under, minlength=bins)) > 0 if len(under) else None
        self._latest = capture.bins_hz, tiles, over_floor
        return self._hiding

    def _remember(self, bins_hz: np.ndarray, tiles: Tiles, over_floor: np.ndarray | None) -> None:
        self._known_hz = self._known_hz[~self._place(bins_hz, tiles)[1]]
        if over_floor is not None:
            found = (lines(over_floor, _WIDEST_BINS) > tiles.line_limit) & tiles.passband.open_view
            self._known_hz = np.append(self._known_hz, bins_hz[found])

    def _place(self, bins_hz: np.ndarray, tiles: Tiles) -> tuple[np.ndarray, np.ndarray]:
        """The bin of each known carrier, held to the capture's ends, and whether that tuning would see it there."""
        places = np.rint((self._known_hz - bins_hz[0]) / (bins_hz[1] - bins_hz[0])).clip(0, len(bins_hz) - 1)
        return places.astype(int), tiles.passband.open_view[places.astype(int)]
