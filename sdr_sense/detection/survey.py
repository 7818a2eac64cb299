"""Which tunings a radio must measure before a look can be judged.

A few tunings on each side show the receiver's shape, and whether the floor is lower anywhere around. Where it is,
the gap is halved until the fall has proved smooth, or its edge lies in view. Last, the floor's own samples are tested.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from sdr_sense.detection.features import FloorTest
from sdr_sense.detection.fitting import REACH_HZ, Fitter
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.tolerances import TOLERANCES
from sdr_sense.detection.views import View, Views

_SHAPE_VIEWS = 10  # that the first shape is fitted to
_RINGS_HZ = ((8e6, 24e6), (30e6, 60e6), (70e6, REACH_HZ))  # on each side, each must hold a view
_GOLDEN = 0.618034  # steps of this share of a range fall on no raster
_TRIES, _RETRY_S = 2, 300.0  # in a row at a tuning that gives nothing, and the longest wait for the next
_WITNESS_EVERY_S = 1.0
_RETEST_S = 600.0
_BROADCAST_UNDER_HZ = 900e6


class Measurement(NamedTuple):
    center_hz: float
    looks: int = 1


class Survey:
    """`ranges_hz` is where the radio can tune."""

    def __init__(self, ranges_hz: Sequence[tuple[float, float]], fitter: Fitter) -> None:
        self._ranges_hz, self._fitter = ranges_hz, fitter
        self._views, self._span_hz = Views(), 0.0  # until the first capture has shown the framing
        self._asked: dict[float, tuple[int, float]] = {}  # how often a tuning has been, and when last
        self._done_until_s: dict[float, float] = {}  # by the centre of a look
        self._witnessed_s, self._witness_side = -math.inf, 1
        width_hz = max(high for _, high in ranges_hz) - min(low for low, _ in ranges_hz)
        self.witness_hz = max(min(REACH_HZ, width_hz) * 3 / 4, TOLERANCES.everywhere_hz)  # counts as everywhere

    def begin(self, views: Views, span_hz: float) -> None:
        self._views, self._span_hz = views, span_hz

    def welcome(self, view: View) -> None:
        """A view is new, or has been begun afresh."""
        self.answered(view.center_hz)
        self._done_until_s.pop(view.center_hz, None)
        other = self._other_offset(view.center_hz)
        if other and other.test and other.test.cause and view.floor_db > other.floor_db - TOLERANCES.wander_db:
            view.test = other.test

    def retest(self, view: View, floor: Floor, now_s: float) -> None:
        view.test = FloorTest(floor, view.bin_hz, now_s, broadcast=view.center_hz < _BROADCAST_UNDER_HZ)
        self._done_until_s.pop(view.center_hz, None)

    def answered(self, center_hz: float) -> None:
        self._asked.pop(center_hz, None)

    def gap(self, center_hz: float, now_s: float) -> Measurement | None:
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

    def witness(self, center_hz: float, now_s: float) -> Measurement | None:
        """The furthest tuning that shows noise, on each side in turn."""
        if now_s < self._witnessed_s + _WITNESS_EVERY_S:
            return None
        self._witnessed_s, self._witness_side = now_s, -self._witness_side
        far = (
            self._views.outward(center_hz, side, REACH_HZ)[::-1] for side in (self._witness_side, -self._witness_side)
        )
        plain = (view for view in chain(*far) if not self._fitter.floor(view, self._views).filled)
        return next((Measurement(view.center_hz) for view in plain), None)

    def confirmation(self, center_hz: float, now_s: float) -> Measurement | None:
        """A lower floor that was seen only once, and is why this tuning reads as filled. It may have been a dip."""
        own = self._views.by_center.get(center_hz)
        if not (own and own.floor and own.floor.filled):
            return None
        around = chain(*(self._views.outward(center_hz, side, REACH_HZ) for side in (-1, 1)))
        lower = [view for view in around if not view.proved and view.floor_db < own.floor_db - TOLERANCES.wander_db]
        oldest = min(lower, key=lambda view: view.asked_s, default=None)
        if oldest is None or now_s < oldest.asked_s + 2 * _WITNESS_EVERY_S:
            return None
        oldest.asked_s = now_s + (now_s - oldest.born_s) / 4
        return Measurement(oldest.center_hz, looks=2)

    def _wanted(self, center_hz: float, now_s: float) -> Iterator[Measurement]:
        if not self._span_hz:
            yield Measurement(center_hz, looks=2)
            return
        unstated = self._fitter.stated_db(center_hz) is None
        if unstated:
            yield from self._rings(center_hz)
        yield from self._for_shape(center_hz)
        own = self._views.by_center.get(center_hz) or self._other_offset(center_hz)
        if own is None:
            yield Measurement(center_hz)
        elif not own.clipped:
            self._fitter.fit_shape(self._views)
            yield from self._edges(own) if unstated else ()
            yield from self._for_test(own, now_s) if self._fitter.floor_db is None else ()

    def _rings(self, center_hz: float) -> Iterator[Measurement]:
        for number, (near_hz, far_hz) in enumerate(_RINGS_HZ):
            for side in (-1, 1):
                if not any(
                    abs(v.center_hz - center_hz) >= near_hz for v in self._views.outward(center_hz, side, far_hz)
                ):
                    short_hz = (far_hz - near_hz) / 4 * ((2 * number + side + 2) * _GOLDEN % 1)
                    yield from self._if_new(center_hz + side * (far_hz - short_hz))

    def _for_shape(self, center_hz: float) -> Iterator[Measurement]:
        step_hz = min(2 * self._span_hz, max(high - low for low, high in self._ranges_hz) / _SHAPE_VIEWS)
        for step in range(2, 2 * _SHAPE_VIEWS):
            if len(self._views.centers_hz) < _SHAPE_VIEWS:
                yield from self._if_new(center_hz + (-1) ** step * (step // 2 + step * _GOLDEN % 1) * step_hz)

    def _edges(self, own: View) -> Iterator[Measurement]:
        for side in (-1, 1):
            for near, far in pairwise([own, *self._views.alive(own.center_hz, side, REACH_HZ)]):
                lower_db, higher_db = sorted((near.floor_db, far.floor_db))
                falls = min(higher_db, own.floor_db) - lower_db > TOLERANCES.hop_step_db
                if falls and abs(near.center_hz - far.center_hz) > self._span_hz:
                    yield from self._if_new((near.center_hz + far.center_hz) / 2)

    def _for_test(self, own: View, now_s: float) -> Iterator[Measurement]:
        """A floor needs no test of its own if one nearby, and no lower, has proved to be plain noise."""
        if own.test is None or now_s > own.test.began_s + _RETEST_S:
            nearby = chain(*(self._views.outward(own.center_hz, side, _RINGS_HZ[0][1]) for side in (-1, 1)))
            tested = ((view, view.test) for view in nearby if view.test and now_s < view.test.began_s + _RETEST_S)
            if any(test.plain and own.floor_db < view.floor_db + TOLERANCES.least_edge_db for view, test in tested):
                own.test = None
                return
            if (floor := self._fitter.floor(own, self._views)).filled:
                return
            self.retest(own, floor, now_s)
        if own.test and not own.test.done:
            yield Measurement(own.center_hz, own.test.looks_wanted)

    def _if_new(self, wanted_hz: float) -> Iterator[Measurement]:
        """At the nearest frequency in range. The first views take two looks, since the shape rests on them."""
        in_range_hz = (min(max(float(round(wanted_hz)), low), high) for low, high in self._ranges_hz)
        center_hz = min(in_range_hz, key=lambda hz: abs(hz - wanted_hz))
        if center_hz not in self._views.by_center:
            yield Measurement(center_hz, looks=1 + (len(self._views.centers_hz) < _SHAPE_VIEWS))

    def _other_offset(self, center_hz: float) -> View | None:
        """Another view that shows most of what a look at this tuning would."""
        return next(chain(*(self._views.outward(center_hz, side, self._span_hz / 2) for side in (-1, 1))), None)
