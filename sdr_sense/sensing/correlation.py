"""The correlation time of each segment's occupancy, and from it the effective number of samples.

If occupancy p is correlated over a time tau, its mean over T seconds and n samples has the variance

    p (1 - p) / n_eff,    1 / n_eff = 1 / n + 2 tau / T.

tau is read from the Allan variance of blocks of several lengths L (`burst_statistics.py`), at the L that gives most:

    tau = L (Allan variance - sampling variance) / (2 p (1 - p))

That needs no model of the traffic, so false alarms do not hide long bursts.

A segment may not have shown its own bursts yet, so it also borrows the tau of all segments pooled. An outage may be an
incident in its own bands, or the first of slow bursts that all bands have. Segments with no outage therefore borrow its
tau only in proportion to P(they have had none so far) = exp(-their time / (outages × the pause of slow traffic)).
"""

from typing import NamedTuple

import numpy as np

from sdr_sense.sensing.totals import BLOCKS_S, Totals, ratio

# To be significant, the scatter must exceed its sampling variance by the sum of these three:
_SIGNIFICANT_SIGMAS = 3.0  # standard errors
_MISFIT_SHARE = 0.25  # of the sampling variance, since the count of samples is approximate
_ONE_LOOK = 1.0  # what a single busy look can add

# A segment has shown its own bursts once its rarer state has this many effective samples, and this share of the time.
_FEWEST_EVENTS, _LEAST_SHARE = 10, 0.03

_SLOW_PAUSE_S = 1200.0  # between bursts of a minute that keep a band 5% busy, the least that `sure` must allow for


class Correlation(NamedTuple):
    """Correlation times, each (segments,)."""

    own_s: np.ndarray  # from the segment's own looks; 0 unless it is significant
    borrowed_s: np.ndarray  # from all segments pooled, as far as its own looks do not rule that out


def correlation_times(
    totals: Totals, outages: np.ndarray | float, change: np.ndarray | float = 0.0, since_s: np.ndarray | float = np.inf
) -> Correlation:
    """`outages` is as in `Evidence`. A `change` of occupancy that has lasted `since_s` is not taken for a burst."""
    samples = totals.samples - totals.unknown_samples
    share = ratio(totals.busy_samples, samples, 0.0).clip(0, 1)
    variance = share * (1 - share) * (1 + 1 / np.maximum(samples - 1, 1))  # with Bessel's correction

    # These are (block lengths, segments).
    pairs, scatter, weight = totals.blocks.swapaxes(0, 1)
    sampling = variance * pairs  # the scatter that independent samples would give
    block_change = change * np.minimum(since_s / BLOCKS_S[:, None], 1)  # it moves a longer block's mean by less
    from_change = weight / np.maximum(pairs, 1) * np.square(block_change) / 2
    excess = np.maximum(scatter - from_change, 0) - sampling
    error = variance * np.sqrt(3 * pairs)  # the standard error of the scatter
    per_second = 2 * variance * weight / BLOCKS_S[:, None]  # the excess that a tau of one second gives

    def tau_s(excess: np.ndarray, error: np.ndarray, sampling: np.ndarray, per_second: np.ndarray) -> np.ndarray:
        significant = excess > _SIGNIFICANT_SIGMAS * error + _MISFIT_SHARE * sampling + _ONE_LOOK
        return ratio(excess * significant, per_second, 0.0).max(axis=0)

    def pooled_tau_s(included: np.ndarray) -> np.ndarray:
        return tau_s(excess @ included, np.sqrt(error**2 @ included), sampling @ included, per_second @ included)

    own_s = np.minimum(tau_s(excess, error, sampling, per_second), totals.known_s)
    pooled_s = pooled_tau_s(np.ones(len(share)))
    if np.any(outages):
        no_outage = np.equal(outages, 0)
        p_none_yet = np.exp(-totals.known_s[no_outage].sum() / (np.sum(outages) * _SLOW_PAUSE_S))
        pooled_s = np.where(no_outage, np.maximum(pooled_tau_s(no_outage), p_none_yet * pooled_s), pooled_s)

    rarer_share = np.minimum(share, 1 - share)
    events = rarer_share * effective_samples(samples, totals.known_s, own_s)
    has_shown_bursts = (rarer_share > _LEAST_SHARE) & (events > _FEWEST_EVENTS)
    upper_bound_s = ratio(excess + 2 * error, per_second, 0.0).max(axis=0)
    return Correlation(own_s, np.where(has_shown_bursts, np.minimum(pooled_s, upper_bound_s), pooled_s))


def effective_samples(samples: np.ndarray, time_s: np.ndarray, tau_s: np.ndarray | float) -> np.ndarray:
    """n_eff above. However long the bursts, it is at least 1 once n is."""
    return np.maximum(ratio(samples * time_s, time_s + 2 * tau_s * samples, 0.0), np.minimum(samples, 1))
