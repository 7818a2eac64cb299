"""Which tunings a radio must measure before a look can be judged.

A few tunings on each side show the receiver's shape, and whether the floor is lower anywhere around. Where it is,
the gap is halved until the fall has proved smooth, or its edge lies in view. Last, the floor's own samples are tested.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from sdr_sense.detection.features import FeatureTest
from sdr_sense.detection.fitting import EDGE_SEARCH_HZ, FloorFitter
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.noise_map import NoiseMap, TuningStats
from sdr_sense.detection.tolerances import TOLERANCES

_SHAPE_VIEWS = 10  # that the first shape is fitted to
_RINGS_HZ = ((8e6, 24e6), (30e6, 60e6), (70e6, EDGE_SEARCH_HZ))  # on each side, each must hold a view
_GOLDEN = 0.618034  # steps of this share of a range fall on no raster
_TRIES, _RETRY_S = 2, 300.0  # in a row at a tuning that gives nothing, and the longest wait for the next
_WITNESS_EVERY_S = 1.0
_RETEST_S = 600.0
_BROADCAST_UNDER_HZ = 900e6


class Measurement(NamedTuple):
    center_hz: float
    looks: int = 1


class ReferencePlanner:
    """`ranges_hz` is where the radio can tune."""

    def __init__(self, ranges_hz: Sequence[tuple[float, float]], fitter: FloorFitter) -> None:
        self._ranges_hz, self._fitter = ranges_hz, fitter
        self._map, self._span_hz = NoiseMap(), 0.0  # until the first capture has shown the framing
        self._asked: dict[float, tuple[int, float]] = {}  # how often a tuning has been, and when last
        self._done_until_s: dict[float, float] = {}  # by the centre of a look
        self._witnessed_s, self._witness_side = -math.inf, 1
        width_hz = max(high for _, high in ranges_hz) - min(low for low, _ in ranges_hz)
        self.gain_check_span_hz = max(
            min(EDGE_SEARCH_HZ, width_hz) * 3 / 4, TOLERANCES.wideband_hz
        )  # counts as everywhere

    def begin(self, noise_map: NoiseMap, span_hz: float) -> None:
        self._map, self._span_hz = noise_map, span_hz

    def note_new(self, stats: TuningStats) -> None:
        """A view is new, or has been begun afresh."""
        self.answered(stats.center_hz)
        self._done_until_s.pop(stats.center_hz, None)
        other = self._other_offset(stats.center_hz)
        if (
            other
            and other.feature_test
            and other.feature_test.cause
            and stats.floor_db > other.floor_db - TOLERANCES.wander_db
        ):
            stats.feature_test = other.feature_test

    def retest(self, stats: TuningStats, floor: Floor, now_s: float) -> None:
        stats.feature_test = FeatureTest(floor, stats.bin_hz, now_s, broadcast=stats.center_hz < _BROADCAST_UNDER_HZ)
        self._done_until_s.pop(stats.center_hz, None)

    def answered(self, center_hz: float) -> None:
        self._asked.pop(center_hz, None)

    def required(self, center_hz: float, now_s: float) -> Measurement | None:
        """The first measurement that is worth trying now. A tuning that gives nothing is tried ever more seldom."""
        if now_s < self._done_until_s.get(center_hz, -math.inf):
            return None
        done_until_s = now_s + _RETEST_S
        for wanted in self._wanted(center_hz, now_s):
            tries, last_s = self._asked.get(wanted.center_hz, (0, now_s))
            retry_s = last_s + min(2.0 ** min(tries, 16), _RETRY_S)
            if tries < _TRIES or now_s >= retry_s:
                self._asked[wanted.center_hz] = tries + 1, now_s
                return wanted
            done_until_s = min(done_until_s, retry_s)
        self._done_until_s[center_hz] = done_until_s
        return None

    def gain_check(self, center_hz: float, now_s: float) -> Measurement | None:
        """The furthest tuning that shows noise, on each side in turn."""
        if now_s < self._witnessed_s + _WITNESS_EVERY_S:
            return None
        self._witnessed_s, self._witness_side = now_s, -self._witness_side
        far = (
            self._map.outward(center_hz, side, EDGE_SEARCH_HZ)[::-1]
            for side in (self._witness_side, -self._witness_side)
        )
        plain = (stats for stats in chain(*far) if not self._fitter.floor(stats, self._map).fully_occupied)
        return next((Measurement(stats.center_hz) for stats in plain), None)

    def confirmation(self, center_hz: float, now_s: float) -> Measurement | None:
        """A lower floor that was seen only once, and is why this tuning reads as filled. It may have been a dip."""
        own = self._map.by_center.get(center_hz)
        if not (own and own.floor and own.floor.fully_occupied):
            return None
        around = chain(*(self._map.outward(center_hz, side, EDGE_SEARCH_HZ) for side in (-1, 1)))
        lower = [
            stats for stats in around if not stats.confirmed and stats.floor_db < own.floor_db - TOLERANCES.wander_db
        ]
        oldest = min(lower, key=lambda stats: stats.asked_s, default=None)
        if oldest is None or now_s < oldest.asked_s + 2 * _WITNESS_EVERY_S:
            return None
        oldest.asked_s = now_s + (now_s - oldest.first_seen_s) / 4
        return Measurement(oldest.center_hz, looks=2)

    def _wanted(self, center_hz: float, now_s: float) -> Iterator[Measurement]:
        if not self._span_hz:
            yield Measurement(center_hz, looks=2)
            return
        unstated = self._fitter.stated_db(center_hz) is None
        if unstated:
            yield from self._rings(center_hz)
        yield from self._for_shape(center_hz)
        own = self._map.by_center.get(center_hz) or self._other_offset(center_hz)
        if own is None:
            yield Measurement(center_hz)
        elif not own.clipped:
            self._fitter.fit_shape(self._map)
            yield from self._edges(own) if unstated else ()
            yield from self._for_test(own, now_s) if self._fitter.floor_db is None else ()

    def _rings(self, center_hz: float) -> Iterator[Measurement]:
        for number, (near_hz, far_hz) in enumerate(_RINGS_HZ):
            for side in (-1, 1):
                if not any(abs(v.center_hz - center_hz) >= near_hz for v in self._map.outward(center_hz, side, far_hz)):
                    short_hz = (far_hz - near_hz) / 4 * ((2 * number + side + 2) * _GOLDEN % 1)
                    yield from self._if_new(center_hz + side * (far_hz - short_hz))

    def _for_shape(self, center_hz: float) -> Iterator[Measurement]:
        step_hz = min(2 * self._span_hz, max(high - low for low, high in self._ranges_hz) / _SHAPE_VIEWS)
        for step in range(2, 2 * _SHAPE_VIEWS):
            if len(self._map.centers_hz) < _SHAPE_VIEWS:
                yield from self._if_new(center_hz + (-1) ** step * (step // 2 + step * _GOLDEN % 1) * step_hz)

    def _edges(self, own: TuningStats) -> Iterator[Measurement]:
        for side in (-1, 1):
            for near, far in pairwise([own, *self._map.alive(own.center_hz, side, EDGE_SEARCH_HZ)]):
                lower_db, higher_db = sorted((near.floor_db, far.floor_db))
                falls = min(higher_db, own.floor_db) - lower_db > TOLERANCES.hop_step_db
                if falls and abs(near.center_hz - far.center_hz) > self._span_hz:
                    yield from self._if_new((near.center_hz + far.center_hz) / 2)

    def _for_test(self, own: TuningStats, now_s: float) -> Iterator[Measurement]:
        """A floor needs no test of its own if one nearby, and no lower, has proved to be plain noise."""
        if own.feature_test is None or now_s > own.feature_test.began_s + _RETEST_S:
            nearby = chain(*(self._map.outward(own.center_hz, side, _RINGS_HZ[0][1]) for side in (-1, 1)))
            tested = (
                (stats, stats.feature_test)
                for stats in nearby
                if stats.feature_test and now_s < stats.feature_test.began_s + _RETEST_S
            )
            if any(test.plain and own.floor_db < stats.floor_db + TOLERANCES.min_edge_db for stats, test in tested):
                own.feature_test = None
                return
            if (floor := self._fitter.floor(own, self._map)).fully_occupied:
                return
            self.retest(own, floor, now_s)
        if own.feature_test and not own.feature_test.done:
            yield Measurement(own.center_hz, own.feature_test.looks_wanted)

    def _if_new(self, wanted_hz: float) -> Iterator[Measurement]:
        """At the nearest frequency in range. The first views take two looks, since the shape rests on them."""
        in_range_hz = (min(max(float(round(wanted_hz)), low), high) for low, high in self._ranges_hz)
        center_hz = min(in_range_hz, key=lambda hz: abs(hz - wanted_hz))
        if center_hz not in self._map.by_center:
            yield Measurement(center_hz, looks=1 + (len(self._map.centers_hz) < _SHAPE_VIEWS))

    def _other_offset(self, center_hz: float) -> TuningStats | None:
        """Another view that shows most of what a look at this tuning would."""
        return next(chain(*(self._map.outward(center_hz, side, self._span_hz / 2) for side in (-1, 1))), None)
