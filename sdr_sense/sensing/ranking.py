"""The expected cost of each band, and the uncertainty of that cost.

A band's busy share p, with k busy samples among n effective ones, has the posterior

    prior(p) p^k (1 - p)^(n - k)

on a grid of p. The prior is fitted to all the bands (empirical Bayes). The grid starts at the false-alarm rate, so
empty bands come out equal. The cost is a share of the time, and is linear in p:

    goals free and survey    p + 0.001 × (dB of noise over the quietest band, up to 10)
    goal rate                1 - (1 - p) × rate / (the highest rate), plus the same term for noise
    goal busy                1 - p

Except for the goal busy, a channel that some region bars costs 0.25 more.
Random draws from the posteriors then give each band's regret and expected improvement.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from sdr_sense.bands import Band
from sdr_sense.plans import is_regional
from sdr_sense.sensing.occupancy import Estimate, Goal, wilson
from sdr_sense.sensing.tunings import edges_hz

_GRID_POINTS = 96
_MOST_SAMPLES = 4000  # a sharper posterior would fall between the points
_EMPTY_PRIOR = 0.1  # the prior probability that a band holds nothing at all
_PRIOR_BANDS = 8  # the starting prior weighs as much as this many bands
_PRIOR_ROUNDS = 2  # of expectation-maximisation
_LEAST_LOG_LIKELIHOOD = -50  # relative to the peak; it keeps float32 from underflowing
_QUANTILES, _DRAWS = 64, 256  # each posterior is cut into quantiles, and the draws are taken from those
_MOST_CONTENDERS = 256  # the bands that get draws
_MIDPOINTS = (np.arange(_QUANTILES) + 0.5) / _QUANTILES

_COST_PER_DB, _MOST_DB = 0.001, 10.0  # small, so that noise decides only between bands that are about equally free
_LEAK_DB = -20.0  # of a neighbour's signal into a cheap receiver on the next channel
_DB_PER_RATE_LOST = 11.5  # d(SNR) / d(ln rate) in Shannon's bound, at the default link SNR
_REGIONAL_COST = 0.25  # a channel that some region bars is advised only where it is far freer than the rest

_LEAST_IDLE = 0.02  # of the time, for a band to be advised: below it, its idle looks may all be misses
_HYSTERESIS = 0.25  # the advised band needs only this share of that, so the advice does not flap at the threshold
_MOST_UNKNOWN = 0.8  # of the time, for a band to be advised
_FALSE_ACTIVITY = 0.01  # the probability that false alarms make any one of the bands pass for active

# Why a band cannot be advised; the first that applies is given.
WATCH_ONLY = "watch only"
NOT_SEEN = "not seen"
UNKNOWN = "unknown"
ALWAYS_BUSY = "busy at nearly every look"
NEVER_BUSY = "no activity"


class Ranking(NamedTuple):
    """Arrays are (bands,), unless marked."""

    cost: np.ndarray  # expected, from 0 to about 1
    draws: np.ndarray  # (contenders, draws) of the cost
    contenders: np.ndarray  # the bands that have a row in `draws`
    active: np.ndarray  # it holds more than false alarms
    left_out: dict[str, np.ndarray]  # for each reason, the bands that it applies to
    advisable: np.ndarray  # no reason applies

    def improvement(self) -> np.ndarray:
        """The expected improvement: by how much the choice would gain if each band's true cost were known."""
        gain = np.zeros(len(self.cost))
        if len(self.contenders) > 1:
            costs = self.draws.mean(axis=1)
            leader, runner_up = np.argsort(costs)[:2]
            gain[self.contenders] = np.maximum(costs[leader] - self.draws, 0).mean(axis=1)
            gain[self.contenders[leader]] = np.maximum(self.draws[leader] - costs[runner_up], 0).mean()
        return gain

    def probability_better(self, band: int, other: int) -> float:
        """P(`band` costs less than `other`)."""
        return float(np.mean(self.regrets(band) < self.regrets(other)))

    def regrets(self, band: int) -> np.ndarray:
        """Draws of how much more this band costs than the best."""
        row = self.draws[self.contenders == band]
        return row[0] - self.draws.min(axis=0) if len(row) else np.ones(_DRAWS)


@cache
def _latin_hypercube() -> np.ndarray:
    """(contenders, draws): flat indices of quantiles. It is fixed, so the same evidence gives the same answer."""
    quantiles = np.tile(np.arange(_DRAWS) % _QUANTILES, (_MOST_CONTENDERS, 1))
    return np.random.default_rng(0).permuted(quantiles, axis=1) + _QUANTILES * np.arange(_MOST_CONTENDERS)[:, None]


class Ranker:
    """Ranks estimates. It keeps only what follows from the bands and the settings, so `rank` is a pure function."""

    def __init__(self, bands: Sequence[Band], goal: Goal, pfa: float) -> None:
        self.bands, self.goal, self.pfa = bands, goal, pfa
        self.watch_only = np.array([band.watch_only for band in bands])
        self._regional = np.array([is_regional(band) for band in bands])
        low_hz, high_hz = edges_hz(bands)
        self._widths_hz = high_hz - low_hz
        rising = np.argsort(low_hz + high_hz, kind="stable")
        lower, upper = rising[:-1], rising[1:]
        adjacent = low_hz[upper] - high_hz[lower] < np.minimum(self._widths_hz[lower], self._widths_hz[upper])
        self._neighbours = lower[adjacent], upper[adjacent]  # pairs that are less than a band's width apart
        # Even steps in arcsin(sqrt(p)), in which a share's standard error is the same everywhere.
        self._grid = np.sin(np.linspace(np.arcsin(pfa**0.5), np.arcsin(0.999), _GRID_POINTS)) ** 2
        self._log_grid = np.log([self._grid, 1 - self._grid]).astype(np.float32)
        self._prior = np.full(_GRID_POINTS, (1 - _EMPTY_PRIOR) / _GRID_POINTS, np.float32)
        self._prior[0] += _EMPTY_PRIOR

    def rank(self, found: Estimate, advised: int | None = None) -> Ranking:
        active = self._active(found)
        left_out = {WATCH_ONLY: self.watch_only, NOT_SEEN: found.share_samples <= 0}
        left_out[UNKNOWN] = found.unknown > _MOST_UNKNOWN
        if self.goal == "busy":
            left_out[NEVER_BUSY] = ~active
        else:
            is_advised = np.arange(len(active)) == advised
            left_out[ALWAYS_BUSY] = found.idle < _LEAST_IDLE * np.where(is_advised, _HYSTERESIS, 1)
        advisable = ~np.any(list(left_out.values()), axis=0)

        posterior = self._posterior(found)
        offset, slope = self.cost_line(found, active)
        cost = offset + slope * (posterior @ self._grid)

        # The contenders are the bands with the lowest sum of expected and best-case cost.
        low, high = wilson(found.share, found.share_samples)
        best_case = offset + slope * (high if self.goal == "busy" else low)
        order = np.argsort(np.where(self.watch_only, np.inf, best_case + cost), kind="stable")
        contenders = np.sort(order[: min(_MOST_CONTENDERS, np.count_nonzero(~self.watch_only))])
        shares = self._quantiles(posterior[contenders]).take(_latin_hypercube()[: len(contenders)])
        draws = offset[contenders, None] + slope[contenders, None] * shares
        return Ranking(cost, draws, contenders, active, left_out, advisable)

    def _active(self, found: Estimate) -> np.ndarray:
        """The bands with a strong look, or with more busy looks than false alarms explain (a binomial test)."""
        known_looks = (found.looks - found.unknown_looks).round()
        busy_looks = np.minimum(found.busy_looks.round(), known_looks)
        pfa = min(2 * self.pfa, 0.9)  # real noise may give twice the false alarms that were asked for
        p_value = bdtrc(busy_looks - 1, known_looks.astype(int), pfa)
        return (found.strong_looks > 0) | (p_value < _FALSE_ACTIVITY / len(self.bands))

    def _posterior(self, found: Estimate) -> np.ndarray:
        """(bands, grid points)."""
        samples = np.minimum(found.share_samples, _MOST_SAMPLES)
        counts = np.stack([found.share * samples, (1 - found.share) * samples], axis=1, dtype=np.float32)
        log_likelihood = counts @ self._log_grid
        log_likelihood -= log_likelihood.max(axis=1, keepdims=True)
        likelihood = np.exp(np.maximum(log_likelihood, _LEAST_LOG_LIKELIHOOD))
        prior = self._prior
        for _ in range(_PRIOR_ROUNDS):
            bands_by_point = prior * ((1 / (likelihood @ prior)) @ likelihood)  # the sum of all posteriors
            prior = (bands_by_point + _PRIOR_BANDS * self._prior) / (len(samples) + _PRIOR_BANDS)
        return likelihood * prior / (likelihood @ prior)[:, None]

    def _quantiles(self, posterior: np.ndarray) -> np.ndarray:
        """(bands, quantiles). Adding its row number to each cumulative distribution lets one search serve all."""
        rows = np.arange(len(posterior))[:, None]
        places = np.searchsorted((posterior.cumsum(axis=1) + rows).ravel(), rows + _MIDPOINTS)
        return self._grid.take(places - rows * _GRID_POINTS, mode="clip")

    def cost_line(self, found: Estimate, active: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The offset and the slope, by band, in cost = offset + slope × busy share."""
        ones = np.ones(len(self.bands))
        if self.goal == "busy":
            return ones, -ones
        level_cost = _COST_PER_DB * self._excess_noise_db(found, active) + _REGIONAL_COST * self._regional
        if self.goal != "rate":
            return level_cost, ones
        # A band that has not been idle yet is credited with the best spectral efficiency of any.
        bits_per_hz = found.idle_rate_bps / self._widths_hz
        rate_bps = np.where(bits_per_hz > 0, bits_per_hz, max(bits_per_hz.max(), 1e-9)) * self._widths_hz
        relative_rate = rate_bps / rate_bps.max()
        return level_cost + 1 - relative_rate, relative_rate

    def _excess_noise_db(self, found: Estimate, active: np.ndarray) -> np.ndarray:
        """The noise density over the quietest band's. It includes undetected signals and the neighbours' leakage."""
        # Signals too weak to count as busy show as a loss of rate in the idle looks.
        bits_per_hz = found.idle_rate_bps / self._widths_hz
        rate_lost = np.where(bits_per_hz > 0, 1 - bits_per_hz / max(bits_per_hz.max(), 1e-9), 0)
        weak_db = _DB_PER_RATE_LOST * rate_lost

        leakage = np.nan_to_num(active * found.occupancy * 10 ** ((found.snr_db + _LEAK_DB) / 10))  # over the noise
        lower, upper = self._neighbours
        with_leakage = np.ones(len(leakage))
        with_leakage[lower] += leakage[upper]
        with_leakage[upper] += leakage[lower]

        density_db = found.noise_db + weak_db + 10 * np.log10(with_leakage / self._widths_hz)
        measured = (found.looks > 0) & np.isfinite(density_db)
        quietest_db = density_db[measured].min(initial=np.inf)
        return np.where(measured, np.minimum(density_db - quietest_db, _MOST_DB), 0)
