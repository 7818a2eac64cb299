"""Maps bands to tunings, for a radio that sweeps by itself. Frequencies are in Hz.

Such a radio can tune only to a raster of cells: cell k is centred on k × step_hz + one of the raster's offsets.
A band that no single cell shows is cut into segments at the cells' borders, so a tuning may hold those of many bands.
`SweepPlan.gather` puts the looks of a pass together again, by segment for the ledger and by band for the policy.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.capture import Tuning
from sdr_sense.radios import Radio
from sdr_sense.radios.base import Raster
from sdr_sense.sensing.ledger import Segments
from sdr_sense.sensing.records import BUSY, BY_LOOK_AND_BAND, Looks
from sdr_sense.sensing.tunings import EDGE_SHARE, ChannelGroup, Visit, clear_of_notch, edges_hz, reachable, within
from sdr_sense.sensing.wide_bands import join_segments

# With fewer tunings than this, ordinary captures hear more, since a sweep listens only a third of the time.
_FEWEST_TUNINGS = 4
_SWEEP_HOPS_PER_HOP = 8  # an ordinary hop takes about as long as this many of a sweep's


class Gathered(NamedTuple):
    """The passes of one sweep."""

    by_segment: Looks
    columns: np.ndarray  # of those segments, in the account
    continued: np.ndarray  # (passes, segments): a signal extended in from the segment below
    by_band: Looks


class _Layout(NamedTuple):
    """Where the segments of a visit's complete bands lie, among the ranges of all its tunings laid end to end."""

    columns: np.ndarray  # of those segments, in the account
    positions: np.ndarray  # of each column's segment
    edges: np.ndarray  # the position of its lower edge; -1 for a band's first segment
    firsts: np.ndarray  # each band's first, in `columns`


class SweepPlan:
    """The segments and tunings for a set of bands. Bands that take the same cells make a channel group."""

    def __init__(self, bands: Sequence[Band], radio: Radio, raster: Raster) -> None:
        self.raster, self._span_hz = raster, radio.span_hz
        numbers = np.flatnonzero(reachable(bands, radio.ranges_hz))
        low_hz, high_hz = (edge_hz[numbers] for edge_hz in edges_hz(bands))
        middle_hz = float(np.mean(raster.offsets_hz))  # of cell 0
        first, last = self._cells_of(low_hz - middle_hz, high_hz - middle_hz, radio.ranges_hz)

        # These are (segments,): a band has one segment in each cell from its first to its last.
        counts = last - first + 1
        band_of = np.repeat(np.arange(len(numbers)), counts)  # an index into `numbers`
        number_in_band = np.arange(len(band_of)) - (np.cumsum(counts) - counts)[band_of]
        self._parts = counts[band_of]  # how many segments its band has
        self._cell = first[band_of] + number_in_band
        self._continues = number_in_band > 0
        self.segments = Segments(
            numbers[band_of],
            np.where(self._continues, middle_hz + (self._cell - 0.5) * raster.step_hz, low_hz[band_of]),
            np.where(self._cell < last[band_of], middle_hz + (self._cell + 0.5) * raster.step_hz, high_hz[band_of]),
        )

        self._columns: dict[Tuning, tuple[np.ndarray, np.ndarray]] = {}  # of its segments, and of their edges
        self._tunings = {
            cell: tuple(self._tuning(cell, offset_hz) for offset_hz in raster.offsets_hz)
            for cell in np.unique(self._cell).tolist()
        }
        spans, group_of = np.unique(np.stack([first, last], axis=1), axis=0, return_inverse=True)
        self._spans = [range(low, high + 1) for low, high in spans.tolist()]  # each group's cells
        self.groups = [
            ChannelGroup(numbers[group_of == group], tuple(zip(*map(self._tunings.__getitem__, span), strict=True)))
            for group, span in enumerate(self._spans)
        ]
        self._layout = lru_cache(16)(self._make_layout)

    @classmethod
    def if_faster(cls, bands: Sequence[Band], radio: Radio, ordinary: Sequence[ChannelGroup]) -> Self | None:
        """None if the radio cannot sweep these bands, or does better with the `ordinary` groups."""
        tunings = sum(len(group.visits[0]) for group in ordinary)
        if radio.raster is None or tunings < _FEWEST_TUNINGS:
            return None
        if min(bands[band].width_hz for group in ordinary for band in group.bands) < radio.raster.narrowest_hz:
            return None
        plan = cls(bands, radio, radio.raster)
        faster = plan.hops(np.arange(len(plan.groups))) < _SWEEP_HOPS_PER_HOP * tunings
        return plan if faster and plan._shows_every_segment() else None

    def _shows_every_segment(self) -> bool:
        """Behind a converter, the raster's first or last cell may end short of the range."""
        return all(
            within(tuning.low_hz, tuning.high_hz, tuning.center_hz + np.array([-0.5, 0.5]) * self._span_hz).all()
            for tunings in self._tunings.values()
            for tuning in tunings
        )

    def _cells_of(
        self, low_hz: np.ndarray, high_hz: np.ndarray, ranges_hz: Sequence[tuple[float, float]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The first and last cell of bands whose edges are given from the middle of cell 0. Cells overlap a little."""
        step_hz, offsets_hz = self.raster.step_hz, self.raster.offsets_hz
        half_hz = (self._span_hz - np.ptp(offsets_hz)) / 2  # what every offset shows
        first, last = np.floor((low_hz + half_hz) / step_hz), np.ceil((high_hz - half_hz) / step_hz)
        # If last <= first, any cell from last to first shows the whole band, and the most central one is taken.
        nearest = np.rint((low_hz + high_hz) / 2 / step_hz).clip(last, first)
        lowest = max(np.ceil((ranges_hz[0][0] - min(offsets_hz)) / step_hz), 0)
        highest = np.floor((ranges_hz[-1][1] - max(offsets_hz)) / step_hz)
        first, last = np.where(last <= first, nearest, [first, last]).clip(lowest, highest).astype(int)
        return first, last

    def _tuning(self, cell: int, offset_hz: float) -> Tuning:
        """Its ranges are its segments, and then the lower edges of those that continue a band."""
        center_hz = float(round(cell * self.raster.step_hz + offset_hz))
        band, low_hz, high_hz = self.segments
        own = np.flatnonzero(self._cell == cell)
        own = own[clear_of_notch(low_hz[own], high_hz[own], center_hz, self._span_hz) | (self._parts[own] > 1)]
        edged = own[self._continues[own]]
        edge_hz = np.minimum(low_hz[edged] + EDGE_SHARE * self.raster.step_hz, high_hz[edged])
        both = np.append(own, edged)
        tuning = Tuning(center_hz, band[both], low_hz[both], np.append(high_hz[own], edge_hz), self._parts[both])
        self._columns[tuning] = own, edged
        return tuning

    def _cells(self, groups: np.ndarray) -> list[int]:
        return sorted({cell for group in groups.tolist() for cell in self._spans[group]})

    def hops(self, groups: np.ndarray) -> int:
        """How many cells one pass over these groups takes."""
        return sum(map(len, self.raster.runs(np.array(self._cells(groups)))))

    def visit(self, groups: np.ndarray, round_number: int) -> Visit:
        """The tunings of one pass over these groups. Each round takes the next offset."""
        offset = round_number % len(self.raster.offsets_hz)
        return tuple(self._tunings[cell][offset] for cell in self._cells(groups))

    def gather(self, visit: Visit, seen: Sequence[Looks]) -> Gathered | None:
        """`seen` has the looks of each tuning that has a range. Only bands that the visit shows whole are kept."""
        layout = self._layout(visit)
        if not len(layout.columns):
            return None
        joined = {name: np.concatenate([getattr(looks, name) for looks in seen], axis=1) for name in BY_LOOK_AND_BAND}
        # As in a sweep log, a look is a pass: it begins with the first tuning, and lasts until the next pass does.
        segments: dict[str, Any] = {name: values[:, layout.positions] for name, values in joined.items()}
        by_segment = seen[0]._replace(
            duration_s=float(seen[-1].t_s[0] - seen[0].t_s[0]) + self.raster.hop_s,
            bands=self.segments.band[layout.columns],
            **segments,
        )
        continued = (joined["verdict"][:, layout.edges] == BUSY) & (layout.edges >= 0)
        return Gathered(by_segment, layout.columns, continued, join_segments(by_segment, layout.firsts))

    def _make_layout(self, visit: Visit) -> _Layout:
        positions, edges = np.full((2, len(self._cell)), -1)
        position = 0
        for own, edged in map(self._columns.__getitem__, visit):
            positions[own] = position + np.arange(len(own))
            edges[edged] = position + len(own) + np.arange(len(edged))
            position += len(own) + len(edged)
        band = self.segments.band
        incomplete_bands = band[positions < 0]
        columns = np.flatnonzero(~np.isin(band, incomplete_bands))
        return _Layout(columns, positions[columns], edges[columns], np.flatnonzero(~self._continues[columns]))
