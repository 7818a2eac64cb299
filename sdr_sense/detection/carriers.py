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

    def hidden(self, capture: Capture, tiles: Tiles, over_floor: np.ndarray, any_busy: bool) -> np.ndarray | None:
        """Take in one look's spectrum. Return which bands hold a carrier that it cannot see, if any do."""
        clear, hiding = tiles.passband.clear, None
        if len(self._known_hz):
            places = np.rint((self._known_hz - capture.bins_hz[0]) / capture.bin_hz).astype(int)
            inside = (places > 0) & (places < len(clear) - 1)
            near = places[inside]
            # Its frequency is known only to the nearest bin of another tuning.
            in_view = clear[near - 1] & clear[near] & clear[near + 1]
            if not in_view.all():
                hiding = tiles.span.sums(np.bincount(near[~in_view], minlength=len(clear))) > 0
            inside[inside] = in_view
            self._known_hz = self._known_hz[~inside]
        if any_busy:
            found = np.flatnonzero(lines(over_floor, _WIDEST_BINS)[1:-1] > tiles.line_limit) + 1
            found = found[clear[found - 1] & clear[found] & clear[found + 1]]
            self._known_hz = np.append(self._known_hz, capture.bins_hz[found])
        return hiding
