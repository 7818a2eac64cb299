"""Plans the reference measurements: the other tunings that a radio must measure to know the noise at this one.

Before the first look at a tuning, they are, in order:

1. three on each side, at growing distances, to show whether the floor is lower anywhere nearby;
2. enough tunings in all to fit the receiver's shape, and the tuning itself;
3. wherever the floor falls between two of them, the midpoint, until the fall has proved smooth or shown an edge;
4. samples of the tuning's own floor, for the feature test.

Later ones check whether a change of gain is the same far away, and confirm a low floor that was seen only once.
Frequencies are in Hz, and times are in seconds on the radio's clock.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from sdr_sense.detection.features import FeatureTest
from sdr_sense.detection.fitting import EDGE_SEARCH_HZ, FloorFitter
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.noise_map import NoiseMap, TuningStats
from sdr_sense.detection.statistics import to_db
from sdr_sense.detection.tolerances import TOLERANCES

_SHAPE_TUNINGS = 10  # that the first shape is fitted to
_OFFSET_RANGES_HZ = ((8e6, 24e6), (30e6, 60e6), (70e6, EDGE_SEARCH_HZ))  # each must hold a tuning, on each side
_SAME_VIEW_SHARE = 0.9  # a measured tuning stands in for a new one that it overlaps by this much
_GOLDEN = 0.618034  # multiples of the golden ratio, modulo 1, fall on no channel raster
_QUICK_TRIES, _MAX_RETRY_S = 2, 300.0  # at a tuning that gives nothing; after these tries the wait doubles each time
_GAIN_CHECK_INTERVAL_S = 1.0
_RETEST_S = 600.0  # how long the result of a feature test holds
_BROADCAST_UNDER_HZ = 900e6  # television and DAB lie below


class Measurement(NamedTuple):
    center_hz: float
    looks: int = 1


class ReferencePlanner:
    """`ranges_hz` is where the radio can tune."""

    def __init__(self, ranges_hz: Sequence[tuple[float, float]], fitter: FloorFitter) -> None:
        self._ranges_hz, self._fitter = ranges_hz, fitter
        self._map, self._span_hz = NoiseMap(), 0.0  # placeholders until the first capture
        self._unanswered: dict[float, tuple[int, float]] = {}  # by centre: the number of tries, and the last one's time
        self._done_until_s: dict[float, float] = {}  # by the centre of a look: it needs nothing until then
        self._gain_checked_s, self._gain_check_side = -math.inf, 1
        tuning_range_hz = max(high for _, high in ranges_hz) - min(low for low, _ in ranges_hz)
        # A change of gain that shows over this span is the receiver's own.
        self.gain_check_span_hz = max(min(EDGE_SEARCH_HZ, tuning_range_hz) * 3 / 4, TOLERANCES.wideband_hz)

    def begin(self, noise_map: NoiseMap, span_hz: float) -> None:
        """`span_hz` is the usable width of one tuning."""
        self._map, self._span_hz = noise_map, span_hz

    def note_new(self, stats: TuningStats) -> None:
        """A tuning is new, or is being learnt afresh. It shares a signal that was found in an overlapping one."""
        self.answered(stats.center_hz)
        self._done_until_s.pop(stats.center_hz, None)
        other = self._overlapping(stats.center_hz, share=0.5)
        if not (other and other.feature_test and other.feature_test.cause):
            return
        if stats.floor_db > other.floor_db - TOLERANCES.wander_db:
            stats.feature_test = other.feature_test

    def retest(self, stats: TuningStats, floor: Floor, now_s: float) -> None:
        stats.feature_test = FeatureTest(floor, stats.bin_hz, now_s, broadcast=stats.center_hz < _BROADCAST_UNDER_HZ)
        self._done_until_s.pop(stats.center_hz, None)

    def answered(self, center_hz: float) -> None:
        self._unanswered.pop(center_hz, None)

    def required(self, center_hz: float, now_s: float) -> Measurement | None:
        """The next measurement that a look at this tuning needs. One that keeps giving nothing is backed off."""
        if now_s < self._done_until_s.get(center_hz, -math.inf):
            return None
        done_until_s = now_s + _RETEST_S
        for wanted in self._wanted(center_hz, now_s):
            tries, last_s = self._unanswered.get(wanted.center_hz, (0, now_s))
            retry_s = last_s + min(2.0 ** min(tries, 16), _MAX_RETRY_S)
            if tries < _QUICK_TRIES or now_s >= retry_s:
                self._unanswered[wanted.center_hz] = tries + 1, now_s
                return wanted
            done_until_s = min(done_until_s, retry_s)
        self._done_until_s[center_hz] = done_until_s
        return None

    def gain_check(self, center_hz: float, now_s: float) -> Measurement | None:
        """The furthest tuning that shows noise, on each side in turn, to see whether the gain has moved there too."""
        if now_s < self._gain_checked_s + _GAIN_CHECK_INTERVAL_S:
            return None
        side = -self._gain_check_side
        self._gain_checked_s, self._gain_check_side = now_s, side
        for stats in chain(*(self._map.outward(center_hz, each, EDGE_SEARCH_HZ)[::-1] for each in (side, -side))):
            if not self._fitter.floor(stats, self._map).fully_occupied:
                return Measurement(stats.center_hz)
        return None

    def confirmation(self, center_hz: float, now_s: float) -> Measurement | None:
        """A lower floor that makes this tuning read as fully occupied, but was seen only once, perhaps in a dip."""
        own = self._map.by_center.get(center_hz)
        if not (own and own.floor and own.floor.fully_occupied):
            return None
        unconfirmed = (stats for stats in self._map.neighbours(center_hz, EDGE_SEARCH_HZ) if not stats.confirmed)
        lower = [stats for stats in unconfirmed if stats.floor_db < own.floor_db - TOLERANCES.wander_db]
        oldest = min(lower, key=lambda stats: stats.asked_s, default=None)
        if oldest is None or now_s < oldest.asked_s + 2 * _GAIN_CHECK_INTERVAL_S:
            return None
        oldest.asked_s = now_s + (now_s - oldest.first_seen_s) / 4  # the wait grows with the tuning's age
        return Measurement(oldest.center_hz, looks=2)

    def _wanted(self, center_hz: float, now_s: float) -> Iterator[Measurement]:
        if not self._span_hz:  # the first capture shows how wide a tuning is
            yield Measurement(center_hz, looks=2)
            return
        level_is_unknown = self._fitter.stated_db(center_hz) is None
        if level_is_unknown:
            yield from self._on_both_sides(center_hz)
        yield from self._for_shape(center_hz)
        own = self._map.by_center.get(center_hz) or self._overlapping(center_hz, _SAME_VIEW_SHARE)
        if own is None:
            yield Measurement(center_hz)
        elif not own.clipped:
            self._fitter.fit_shape(self._map)
            if level_is_unknown:
                yield from self._bisect_falls(own)
            if self._fitter.floor_db is None:
                yield from self._for_feature_test(own, now_s)

    def _on_both_sides(self, center_hz: float) -> Iterator[Measurement]:
        for number, (near_hz, far_hz) in enumerate(_OFFSET_RANGES_HZ):
            for side in (-1, 1):
                known = self._map.outward(center_hz, side, far_hz)
                if not any(abs(stats.center_hz - center_hz) >= near_hz for stats in known):
                    dither = (2 * number + side + 2) * _GOLDEN % 1
                    offset_hz = far_hz - (far_hz - near_hz) / 4 * dither  # in the outer quarter of the range
                    yield from self._if_new(center_hz + side * offset_hz)

    def _for_shape(self, center_hz: float) -> Iterator[Measurement]:
        step_hz = min(2 * self._span_hz, max(high - low for low, high in self._ranges_hz) / _SHAPE_TUNINGS)
        for number in range(2, 2 * _SHAPE_TUNINGS):
            if len(self._map.centers_hz) < _SHAPE_TUNINGS:
                side, steps = (-1) ** number, number // 2 + number * _GOLDEN % 1
                yield from self._if_new(center_hz + side * steps * step_hz)

    def _bisect_falls(self, own: TuningStats) -> Iterator[Measurement]:
        for side in (-1, 1):
            for near, far in pairwise([own, *self._map.alive(own.center_hz, side, EDGE_SEARCH_HZ)]):
                lower_db, higher_db = sorted((near.floor_db, far.floor_db))
                falls = min(higher_db, own.floor_db) - lower_db > TOLERANCES.hop_step_db
                if falls and abs(near.center_hz - far.center_hz) > self._span_hz:
                    yield from self._if_new((near.center_hz + far.center_hz) / 2)

    def _for_feature_test(self, own: TuningStats, now_s: float) -> Iterator[Measurement]:
        if own.feature_test is None or now_s > own.feature_test.began_s + _RETEST_S:
            floor = self._fitter.floor(own, self._map)
            if self._has_tested_neighbour(own.center_hz, floor, now_s):
                own.feature_test = None
                return
            if floor.fully_occupied:  # it is known to be a signal already
                return
            self.retest(own, floor, now_s)
        if own.feature_test and not own.feature_test.done:
            yield Measurement(own.center_hz, own.feature_test.looks_wanted)

    def _has_tested_neighbour(self, center_hz: float, floor: Floor, now_s: float) -> bool:
        """Whether a floor nearby has lately proved to be noise, and no part of this one is higher.

        This one then needs no test. Its highest part counts, since a signal may cover only some of a tuning.
        """
        _, nearby_hz = _OFFSET_RANGES_HZ[0]
        highest_db = to_db(floor.level[floor.reference_bins].max())
        for stats in self._map.neighbours(center_hz, nearby_hz):
            test = stats.feature_test
            is_noise = test and now_s < test.began_s + _RETEST_S and test.found_only_noise
            if is_noise and highest_db < stats.floor_db + TOLERANCES.min_edge_db:
                return True
        return False

    def _if_new(self, wanted_hz: float) -> Iterator[Measurement]:
        """The nearest frequency that the radio can tune to, unless it has been measured."""
        in_range_hz = (min(max(float(round(wanted_hz)), low), high) for low, high in self._ranges_hz)
        center_hz = min(in_range_hz, key=lambda hz: abs(hz - wanted_hz))
        if center_hz not in self._map.by_center:
            shape_rests_on_it = len(self._map.centers_hz) < _SHAPE_TUNINGS
            yield Measurement(center_hz, looks=2 if shape_rests_on_it else 1)

    def _overlapping(self, center_hz: float, share: float) -> TuningStats | None:
        """Another tuning that shows at least this share of what a look at this one would."""
        return next(iter(self._map.neighbours(center_hz, (1 - share) * self._span_hz)), None)
