"""How long occupancy stays correlated, and so how many independent samples a stretch of looks is worth.

If occupancy p is correlated over a time tau, its mean over T seconds and n samples has the variance

    p (1 - p) / n_eff,    1 / n_eff = 1 / n + 2 tau / T.

tau is read from the Allan variance of blocks of several lengths L: tau = L (scatter - sampling noise) / 2 p (1 - p),
at the length that gives most. That needs no model of the traffic, so false alarms do not hide long bursts.

An outage is either an incident of its own bands, or the first of slow bursts that all bands have. The others borrow its
tau only by the chance that they would have had none so far: exp(-their time / (outages × the pause of slow traffic)).
"""

from typing import NamedTuple

import numpy as np

from sdr_sense.sensing.totals import BLOCKS_S, Totals, ratio

# The scatter must pass its sampling noise by so many standard errors, plus a share for the count of samples being
# approximate, plus what a single busy look can add.
_SIGNIFICANT, _MISFIT, _ONE_LOOK = 3.0, 0.25, 1.0
_FEWEST_EVENTS, _LEAST_SHARE = 10, 0.03  # in the rarer state, for a band to have shown its own bursts

_SLOW_PAUSE_S = 1200.0  # between bursts of a minute that keep a band 5% busy, the least that `sure` must allow for


class Correlation(NamedTuple):
    """Times in seconds, by column."""

    own_s: np.ndarray  # what the column's own looks prove
    borrowed_s: np.ndarray  # what the other columns suggest, as far as its own looks leave that open


def correlation_times(
    totals: Totals, outages: np.ndarray | float, step: np.ndarray | float = 0.0, since_s: np.ndarray | float = np.inf
) -> Correlation:
    """`outages` is as in `Evidence`. A change by `step`, which has lasted `since_s`, is not taken for a burst."""
    samples = totals.samples - totals.unknown_samples
    share = ratio(totals.busy_samples, samples, 0.0).clip(0, 1)
    variance = share * (1 - share) * (1 + 1 / np.maximum(samples - 1, 1))
    pairs, scatter, weight = totals.blocks.swapaxes(0, 1)
    sampling = variance * pairs
    block_step = step * np.minimum(since_s / BLOCKS_S[:, None], 1)  # it moves a longer block's mean by less
    excess = np.maximum(scatter - weight / np.maximum(pairs, 1) * np.square(block_step) / 2, 0) - sampling
    error = variance * np.sqrt(3 * pairs)
    per_second = 2 * variance * weight / BLOCKS_S[:, None]  # the excess that a tau of one second gives

    def proved_s(excess: np.ndarray, error: np.ndarray, sampling: np.ndarray, per_second: np.ndarray) -> np.ndarray:
        beyond_chance = excess > _SIGNIFICANT * error + _MISFIT * sampling + _ONE_LOOK
        return ratio(excess * beyond_chance, per_second, 0.0).max(axis=0)

    def pool_s(lends: np.ndarray) -> np.ndarray:
        return proved_s(excess @ lends, np.sqrt(error**2 @ lends), sampling @ lends, per_second @ lends)

    own_s = np.minimum(proved_s(excess, error, sampling, per_second), totals.known_s)
    pooled_s = pool_s(np.ones(len(share)))
    if np.any(outages):
        spared = np.equal(outages, 0)
        shared = np.exp(-totals.known_s[spared].sum() / (np.sum(outages) * _SLOW_PAUSE_S))
        pooled_s = np.where(spared, np.maximum(pool_s(spared), shared * pooled_s), pooled_s)

    rarer = np.minimum(share, 1 - share)
    shown = (rarer > _LEAST_SHARE) & (rarer * effective_samples(samples, totals.known_s, own_s) > _FEWEST_EVENTS)
    at_most_s = ratio(excess + 2 * error, per_second, 0.0).max(axis=0)
    return Correlation(own_s, np.where(shown, np.minimum(pooled_s, at_most_s), pooled_s))


def effective_samples(samples: np.ndarray, time_s: np.ndarray, tau_s: np.ndarray | float) -> np.ndarray:
    """n_eff above. However long the bursts, any look is worth one sample."""
    return np.maximum(ratio(samples * time_s, time_s + 2 * tau_s * samples, 0.0), np.minimum(samples, 1))
