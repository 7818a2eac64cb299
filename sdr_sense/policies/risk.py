"""Policies that prefer a steady band to a bursty one, from Zeng's survey of variance in UCB.

An always-busy band is perfectly steady, so the published formulas can prefer it to one that is sometimes free. Two
guards of our own rule that out: the floor in `mean_variance`, and `RiskAverse.hopeless`.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import log
from typing import Literal

import numpy as np

from sdr_sense.errors import InputError
from sdr_sense.policies.memory import Forgetful
from sdr_sense.policies.ucb import HORIZON

_LIMIT = 1e9  # an index stays within this, so that a hopeless band can be put below every other
_LEVEL = 0.05  # of the bounds on the variance
_NORMAL_QUANTILE = 1.6449  # at that level
_STEPS = 64  # of reward, in which the tail policies keep a band's distribution


def mean_variance(mean: np.ndarray, variance: np.ndarray, rho: float) -> np.ndarray:
    """rho * mean - variance: a larger `rho` puts up with more variance.

    Below rho = 1 that can fall as a band is free more often, so there the variance takes at most 3/4 of the worth.
    """
    worth = rho * mean - variance
    return worth if rho >= 1 else np.maximum(worth, rho * mean / 4)


@dataclass(eq=False, kw_only=True)
class RiskAverse(Forgetful):
    """Remembers the reward, what `spread` makes of it, and whether the band was idle."""

    def spread(self, reward: np.ndarray) -> np.ndarray:
        return reward[np.newaxis] ** 2

    def features(self, reward: np.ndarray) -> np.ndarray:
        return np.concatenate([reward[np.newaxis], self.spread(reward), reward[np.newaxis] > 0])

    @abstractmethod
    def optimistic_worth(self) -> np.ndarray:
        """The published index, written so that more is better."""

    def hopeless(self) -> np.ndarray:
        """Bands idle for under half of the best mean, once that is sure or they have had more looks than the best.

        The doubt grows with time, so such a band is tried again.
        """
        idle, looks, best = self.memory.means[-1], self.memory.weight, self.mean.max(axis=1, keepdims=True)
        looks_at_best = (looks * (self.mean == best)).max(axis=1, keepdims=True)
        doubt = (looks <= looks_at_best) * self.log_slots / looks
        return idle + np.sqrt(2 * idle * doubt) + doubt < best / 2

    def index(self) -> np.ndarray:
        return np.where(self.hopeless(), -2 * _LIMIT, self.optimistic_worth().clip(-_LIMIT, _LIMIT))


@dataclass(eq=False, kw_only=True)
class MeanVarianceLCB(RiskAverse):
    """Sani, Lazaric and Munos (2012), with δ = 1 / horizon²."""

    rho: float = 1.0
    horizon: int = HORIZON

    def optimistic_worth(self) -> np.ndarray:
        return mean_variance(self.mean, self.variance, self.rho) + (5 + self.rho) * self.radius(log(self.horizon))


@dataclass(eq=False, kw_only=True)
class MeanVarianceUCB(RiskAverse):
    """After Vakili and Zhao (2016): needs no horizon. The bonus's factor, 2 + rho, is our own."""

    rho: float = 1.0

    def optimistic_worth(self) -> np.ndarray:
        return mean_variance(self.mean, self.variance, self.rho) + (2 + self.rho) * self.radius(self.log_slots)


@dataclass(eq=False, kw_only=True)
class PhiLCB(RiskAverse):
    """Zimin, Ibsen-Jensen and Chatterjee (2014): the least `risk(mean, variance)`; by default variance - rho * mean.

    `phi(x)` bounds how far the risk moves when its arguments move by x. A risk with a step has no such bound, so
    without `phi` it is taken at the most hopeful mean and variance. `max_variance` is such a risk, ready made.
    """

    rho: float = 1.0
    horizon: int = HORIZON
    risk: Callable | None = None
    phi: Callable | None = None
    max_variance: float | None = None

    def prepare(self) -> None:
        if self.risk and self.max_variance is not None:
            raise InputError("phi-lcb takes either risk or max_variance; put the cap inside your risk function")
        if self.phi and not self.risk:
            raise InputError("phi-lcb takes phi only together with the risk function that it bounds")
        self._risk = _on_arrays(self.risk, 2) if self.risk else self._capped
        self._phi = _on_arrays(self.phi, 1) if self.phi else None

    def _capped(self, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        return _LIMIT / 1000 * (variance > self.max_variance) - mean

    def optimistic_worth(self) -> np.ndarray:
        radius = self.radius(log(self.horizon))
        if not self.risk and self.max_variance is None:
            return mean_variance(self.mean, self.variance, self.rho) + max(1, self.rho) * 6 * radius
        if self._phi:
            worth = self._phi(6 * radius) - self._risk(self.mean, self.variance)
        else:
            worth = -self._risk(self.mean + radius, np.maximum(self.variance - radius, 0))
        return np.where(np.isnan(worth), np.inf, worth)  # such as 0 / 0 before a band has any spread: look again


def _on_arrays(function: Callable, arguments: int) -> Callable:
    """The user's function, made to take arrays if it was written for single numbers."""
    try:
        if np.shape(function(*np.full((arguments, 2, 2), 0.2))) == (2, 2):
            return function
    except (TypeError, ValueError):
        pass
    return np.vectorize(function, otypes=[float])


@dataclass(eq=False, kw_only=True)
class _BoundedVariance(RiskAverse):
    """Liu, Derakhshani, Lambotharan and van der Schaar (2021): bounds on both mean and variance, after two looks.

    The published bound on the variance is the `upper` one, which two unlucky looks can turn against the best band.
    """

    rho: float = 1.0
    bound: Literal["lower", "upper"] = "lower"

    @abstractmethod
    def variance_bound(self, unbiased: np.ndarray, freedom: np.ndarray) -> np.ndarray: ...

    def optimistic_worth(self) -> np.ndarray:
        variance, freedom = self.variance, np.maximum(self.memory.weight - 1, 1)
        margin = self.variance_bound(variance * (freedom + 1) / freedom, freedom) - variance
        worth = mean_variance(self.mean, variance, self.rho) - margin + self.rho * self.radius(self.log_slots)
        return np.where(self.memory.weight < 1.5, np.inf, worth)


@cache
def _chi_square_table(bound: str) -> tuple[np.ndarray, np.ndarray]:
    """Degrees of freedom, and each over its χ² quantile. Interpolating is much quicker than the quantile itself."""
    from scipy.special import chdtri

    freedom = np.concatenate([np.arange(1, 100), np.geomspace(100, 1e9, 400)])
    return freedom, freedom / chdtri(freedom, _LEVEL if bound == "lower" else 1 - _LEVEL)


@dataclass(eq=False, kw_only=True)
class GaussianRiskUCB(_BoundedVariance):
    """GRA-UCB: the χ² bound, which is exact for Gaussian rewards."""

    def variance_bound(self, unbiased: np.ndarray, freedom: np.ndarray) -> np.ndarray:
        return unbiased * np.interp(freedom, *_chi_square_table(self.bound))


@dataclass(eq=False, kw_only=True)
class AsymptoticRiskUCB(_BoundedVariance):
    """ARA-UCB: the bound from the sample variance's limit law, for any rewards. Our reconstruction."""

    def spread(self, reward: np.ndarray) -> np.ndarray:
        square = reward**2
        return np.stack([square, square * reward, square**2])

    def variance_bound(self, unbiased: np.ndarray, freedom: np.ndarray) -> np.ndarray:
        mean, square, cube, fourth = self.memory.means[:4]
        central_fourth = fourth - mean * (4 * cube - mean * (6 * square - 3 * mean**2))
        margin = _NORMAL_QUANTILE * self.radius(np.maximum(central_fourth - unbiased**2, 0))
        return unbiased - margin if self.bound == "lower" else unbiased + margin


@dataclass(eq=False, kw_only=True)
class _Distribution(RiskAverse):
    """Keeps the share of a band's rewards above each of some even steps, instead of every reward."""

    alpha: float = 0.25
    horizon: int = HORIZON

    def prepare(self) -> None:
        if not self.alpha:
            raise InputError("alpha is the share of the worst slots that count, so it must be above 0")

    def spread(self, reward: np.ndarray) -> np.ndarray:
        """How much of each step lies below the reward."""
        return np.add.outer(-np.arange(_STEPS), reward.T * _STEPS).clip(0, 1).swapaxes(1, -1)

    @property
    def above(self) -> np.ndarray:
        return self.memory.means[1:-1]

    @property
    def error(self) -> np.ndarray:
        """The Dvoretzky-Kiefer-Wolfowitz bound on the error of those shares."""
        return self.radius(log(2 * self.horizon**2) / 2)

    def cvar(self, lifted: np.ndarray | float = 0.0) -> np.ndarray:
        """The mean of the worst `alpha` of the rewards, after the lowest share `lifted` has been raised to 1."""
        return (self.above + (lifted + self.alpha - 1)).clip(0, self.alpha).mean(axis=0) / self.alpha


@dataclass(eq=False, kw_only=True)
class CVaRUCB(_Distribution):
    """The CVaR of the most hopeful distribution, in the form of Tamkin, Keramati, Dann and Brunskill."""

    def optimistic_worth(self) -> np.ndarray:
        return self.cvar(self.error)


@dataclass(eq=False, kw_only=True)
class RiskAverseLCB(_Distribution):
    """After Xu, Haskell and Ye (2018): CVaR, or mean - weight * mean deviation, plus a bonus of our own."""

    risk: Literal["cvar", "deviation"] = "cvar"
    weight: float = 0.5

    def optimistic_worth(self) -> np.ndarray:
        if self.risk == "cvar":
            return self.cvar() + self.error / self.alpha
        # The deviation below the mean equals that above it.
        deviation = 2 * (self.above * (1 - self.spread(self.mean))).mean(axis=0)
        return self.mean - self.weight * deviation + (1 + 2 * self.weight) * self.error
