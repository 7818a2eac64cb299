"""What each band is expected to cost its user, and how far that could still be out.

A band's busy share p has the posterior prior(p) p^k (1 - p)^(n - k), for k busy ones among n effective samples. The
prior is fitted to all the bands (empirical Bayes). It starts at the false-alarm rate, so empty bands come out equal.
The cost is the share of the time that the band does not serve the goal, plus a little for each dB of noise.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from sdr_sense.bands import Band
from sdr_sense.plans import is_regional
from sdr_sense.sensing.occupancy import Estimate, Goal, wilson

_GRID_POINTS = 96
_MOST_SAMPLES = 4000  # a sharper posterior would fall between the points
_EMPTY_PRIOR = 0.1  # the chance that a band holds nothing at all
_PRIOR_BANDS = 8  # the starting prior weighs as much as this many bands
_PRIOR_ROUNDS = 2
_QUANTILES, _DRAWS, _MOST_CONTENDERS = 64, 256, 256

_COST_PER_DB, _MOST_DB = 0.001, 10.0  # a tenth of a point: it decides only between bands that are about equally free
_LEAK_DB = -20.0  # of a neighbour's signal into a cheap receiver on the next channel
_DB_PER_RATE_LOST = 11.5  # d(SNR) / d(ln rate) in Shannon's bound, at the default link SNR
_REGIONAL_COST = 0.25  # a channel that some region bars is advised only where it is far freer than the rest

_LEAST_IDLE = 0.02  # of the time, for a band to be advised: below it, its idle looks may all be misses
_HYSTERESIS = 0.25  # of that, for the advised band to stay: or the advice would flap among bands at the limit
_MOST_UNKNOWN = 0.8
_FALSE_ACTIVITY = 0.01  # the chance that false alarms make any one of the bands pass for active

# Why a band cannot be advised; the first that applies is given.
WATCH_ONLY, NOT_SEEN, UNKNOWN, ALWAYS_BUSY, NEVER_BUSY = (
    "watch only",
    "not seen",
    "unknown",
    "busy at nearly every look",
    "no activity",
)


class Ranking(NamedTuple):
    """By band."""

    cost: np.ndarray  # expected, from 0 to about 1
    draws: np.ndarray  # (contenders, draws) of the cost
    contenders: np.ndarray  # the bands that have a row in `draws`
    active: np.ndarray  # it holds more than false alarms
    left_out: dict[str, np.ndarray]
    advisable: np.ndarray

    def improvement(self) -> np.ndarray:
        """The expected improvement: by how much the choice would gain if each band's true cost were known."""
        gain = np.zeros(len(self.cost))
        if len(self.contenders) > 1:
            costs = self.draws.mean(axis=1)
            leader, runner_up = np.argsort(costs)[:2]
            gain[self.contenders] = np.maximum(costs[leader] - self.draws, 0).mean(axis=1)
            gain[self.contenders[leader]] = np.maximum(self.draws[leader] - costs[runner_up], 0).mean()
        return gain

    def chance_of_beating(self, band: int, other: int) -> float:
        return float(np.mean(self.regrets(band) < self.regrets(other)))

    def regrets(self, band: int) -> np.ndarray:
        """Draws of how much more this band costs than the best."""
        row = self.draws[self.contenders == band]
        return row[0] - self.draws.min(axis=0) if len(row) else np.ones(_DRAWS)


@cache
def _shuffles() -> np.ndarray:
    """A fixed Latin hypercube, so that the same evidence always gives the same answer."""
    quantiles = np.tile(np.arange(_DRAWS) % _QUANTILES, (_MOST_CONTENDERS, 1))
    return np.random.default_rng(0).permuted(quantiles, axis=1) + _QUANTILES * np.arange(_MOST_CONTENDERS)[:, None]


class Ranker:
    """Holds what follows from the bands and the settings alone."""

    def __init__(self, bands: Sequence[Band], goal: Goal, pfa: float) -> None:
        self.bands, self.goal, self.pfa = bands, goal, pfa
        self.watch_only = np.array([band.watch_only for band in bands])
        self._regional = np.array([is_regional(band) for band in bands])
        low_hz, high_hz = np.array([(band.low_hz, band.high_hz) for band in bands]).T
        self._widths_hz = high_hz - low_hz
        rising = np.argsort(low_hz + high_hz, kind="stable")
        lower, upper = rising[:-1], rising[1:]
        adjacent = low_hz[upper] - high_hz[lower] < np.minimum(self._widths_hz[lower], self._widths_hz[upper])
        self._neighbours = lower[adjacent], upper[adjacent]
        # Even steps in arcsin(sqrt(p)), in which a share's standard error is the same everywhere.
        self._grid = np.sin(np.linspace(np.arcsin(pfa**0.5), np.arcsin(0.999), _GRID_POINTS)) ** 2
        self._logs = np.log([self._grid, 1 - self._grid]).astype(np.float32)
        self._prior = np.full(_GRID_POINTS, (1 - _EMPTY_PRIOR) / _GRID_POINTS, np.float32)
        self._prior[0] += _EMPTY_PRIOR

    def rank(self, found: Estimate, advised: int | None = None) -> Ranking:
        active = self._active(found)
        left_out = {WATCH_ONLY: self.watch_only, NOT_SEEN: found.share_samples <= 0}
        left_out[UNKNOWN] = found.unknown > _MOST_UNKNOWN
        if self.goal == "busy":
            left_out[NEVER_BUSY] = ~active
        else:
            left_out[ALWAYS_BUSY] = found.idle < _LEAST_IDLE * np.where(
                np.arange(len(active)) == advised, _HYSTERESIS, 1
            )
        advisable = ~np.any(list(left_out.values()), axis=0)

        posterior, (offset, slope) = self._posterior(found), self.cost_line(found, active)
        cost = offset + slope * (posterior @ self._grid)
        hope = offset + slope * wilson(found.share, found.share_samples)[self.goal == "busy"]
        contenders = np.argsort(np.where(self.watch_only, np.inf, hope + cost), kind="stable")
        contenders = np.sort(contenders[: min(_MOST_CONTENDERS, np.count_nonzero(~self.watch_only))])
        shares = self._quantiles(posterior[contenders]).take(_shuffles()[: len(contenders)])
        draws = offset[contenders, None] + slope[contenders, None] * shares
        return Ranking(cost, draws, contenders, active, left_out, advisable)

    def _active(self, found: Estimate) -> np.ndarray:
        """Real noise may give twice the false alarms that were asked for."""
        known_looks, busy_looks = (found.looks - found.unknown_looks).round(), found.busy_looks.round()
        by_chance = bdtrc(np.minimum(busy_looks, known_looks) - 1, known_looks.astype(int), min(2 * self.pfa, 0.9))
        return (found.strong_looks > 0) | (by_chance < _FALSE_ACTIVITY / len(self.bands))

    def _posterior(self, found: Estimate) -> np.ndarray:
        """(bands, grid points)."""
        samples = np.minimum(found.share_samples, _MOST_SAMPLES)
        counts = np.stack([found.share * samples, (1 - found.share) * samples], axis=1, dtype=np.float32)
        likelihood = counts @ self._logs
        likelihood = np.exp(np.maximum(likelihood - likelihood.max(axis=1, keepdims=True), -50))
        prior = self._prior
        for _ in range(_PRIOR_ROUNDS):  # of expectation-maximisation
            bands_by_point = prior * ((1 / (likelihood @ prior)) @ likelihood)
            prior = (bands_by_point + _PRIOR_BANDS * self._prior) / (len(samples) + _PRIOR_BANDS)
        return likelihood * prior / (likelihood @ prior)[:, None]

    def _quantiles(self, posterior: np.ndarray) -> np.ndarray:
        """(bands, quantiles). Each row's distribution function is lifted by its number, so one search serves all."""
        rows = np.arange(len(posterior))[:, None]
        places = np.searchsorted((posterior.cumsum(axis=1) + rows).ravel(), rows + _MIDPOINTS)
        return self._grid.take(places - rows * _GRID_POINTS, mode="clip")

    def cost_line(self, found: Estimate, active: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """cost = offset + slope × busy share."""
        ones = np.ones(len(self.bands))
        if self.goal == "busy":
            return ones, -ones
        level_cost = _COST_PER_DB * self._excess_noise_db(found, active) + _REGIONAL_COST * self._regional
        if self.goal != "rate":
            return level_cost, ones
        # A band that has not been idle yet may do as well, for its width, as any.
        bits_per_hz = found.idle_rate_bps / self._widths_hz
        rate_bps = np.where(bits_per_hz > 0, bits_per_hz, max(bits_per_hz.max(), 1e-9)) * self._widths_hz
        worth = rate_bps / rate_bps.max()
        return level_cost + 1 - worth, worth

    def _excess_noise_db(self, found: Estimate, active: np.ndarray) -> np.ndarray:
        """Over the quietest band: noise, signals too weak to count, and what leaks in from the neighbours."""
        bits_per_hz = found.idle_rate_bps / self._widths_hz
        weak_db = _DB_PER_RATE_LOST * (bits_per_hz > 0) * (1 - bits_per_hz / max(bits_per_hz.max(), 1e-9))
        leaks = np.nan_to_num(active * found.occupancy * 10 ** ((found.snr_db + _LEAK_DB) / 10))
        (lower, upper), leaked = self._neighbours, np.ones(len(leaks))
        leaked[lower] += leaks[upper]
        leaked[upper] += leaks[lower]
        level_db = found.noise_db + weak_db + 10 * np.log10(leaked / self._widths_hz)
        measured = (found.looks > 0) & np.isfinite(level_db)
        return np.where(measured, np.minimum(level_db - level_db[measured].min(initial=np.inf), _MOST_DB), 0)


_MIDPOINTS = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
