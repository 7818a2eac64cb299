"""Retrospective change detection: each segment's regime, which is the time since its latest change.

Binary segmentation over the ledger's windows. A split into a recent part, with n1 effective samples and the lost share
q, and an earlier part, with n0 and p, is scored by its log likelihood ratio, where m is the share of both together:

    G = n1 KL(q, m) + n0 KL(p, m)

The lost share is that of the time in which the segment did not serve the goal. Three rules may each shorten a regime:

1. The split with the highest G, if G > 12. A change for the better must also have lasted 10 s.
2. A jam: the last 10 s are at least 70% lost, with G > 6 on samples that are not discounted for long bursts.
3. An outage that the CUSUM tests have found (`cusum.py`), so that the advice and the alarms never disagree.

KL is the Kullback-Leibler divergence of two Bernoulli variables. Shares are from 0 to 1, and times in seconds.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from sdr_sense.sensing.correlation import correlation_times, effective_samples
from sdr_sense.sensing.ledger import Evidence
from sdr_sense.sensing.totals import WINDOW_ROWS, Totals, ratio

_LEAST_G = 12.0  # random variation reaches this about once a day, in a band that is looked at all the time
_LONGEST_BURST_S = 2.7  # one packet can keep an empty band busy this long, so a smaller difference is no change
PROOF_S = 10.0  # a change for the better must last this long, and a jam that lasts this long needs no other proof
_JAM_SHARE, _JAM_RISE = 0.7, 0.1  # a jam's least lost share, and its least rise over the earlier share
_JAM_G, _JAM_SAMPLES = 6.0, 5.0
_MOST_SPLITS = 3

LostTime = Callable[[Totals], np.ndarray]  # the seconds in which each segment did not serve the goal


class Regime(NamedTuple):
    """By segment, the evidence since its latest change, or all of it."""

    totals: Totals  # the window fields
    change: np.ndarray  # of the lost share; positive is for the worse, and 0 means that it never changed
    tau_s: np.ndarray  # the correlation time, with that change left out


def bernoulli_kl(share: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The Kullback-Leibler divergence between two Bernoulli variables, in nats."""
    share, reference = share.clip(0, 1), reference.clip(1e-9, 1 - 1e-9)
    return rel_entr(share, reference) + rel_entr(1 - share, 1 - reference)


def split_score(share: np.ndarray, samples: np.ndarray, other: np.ndarray, other_samples: np.ndarray) -> np.ndarray:
    """G above: how significantly two shares differ."""
    mean = ratio(share * samples + other * other_samples, samples + other_samples, 0.5)
    return samples * bernoulli_kl(share, mean) + other_samples * bernoulli_kl(other, mean)


class _Split(NamedTuple):
    """A regime cut in two: at one window, or at each of them along a leading axis."""

    recent: Totals
    earlier: Totals
    recent_share: np.ndarray  # q
    earlier_share: np.ndarray  # p

    @classmethod
    def of(cls, regime: np.ndarray, window: np.ndarray, lost_s: LostTime) -> "_Split":
        recent, earlier = Totals(window), Totals(np.maximum(regime - window, 0))
        shares = (ratio(lost_s(part), part.watched_s, 0.0) for part in (recent, earlier))
        return cls(recent, earlier, *shares)

    @property
    def change(self) -> np.ndarray:
        return self.recent_share - self.earlier_share

    @property
    def lasting(self) -> np.ndarray:
        """The difference adds up to more than one burst, and a change for the better has lasted PROOF_S."""
        change = self.change
        shorter_s = np.minimum(self.recent.watched_s, self.earlier.watched_s)
        long_enough = (change > 0) | (self.recent.watched_s >= PROOF_S)
        return long_enough & (np.abs(change) * shorter_s > _LONGEST_BURST_S)

    def score(self, tau_s: np.ndarray | float = 0.0) -> np.ndarray:
        recent_samples = effective_samples(self.recent.samples, self.recent.watched_s, tau_s)
        earlier_samples = effective_samples(self.earlier.samples, self.earlier.watched_s, tau_s)
        return split_score(self.recent_share, recent_samples, self.earlier_share, earlier_samples)


def current_regime(evidence: Evidence, lost_s: LostTime, most_borrowed_s: float) -> Regime:
    """`most_borrowed_s` caps the correlation time that a segment takes over from the others."""
    totals, windows, outage_s = evidence.totals, evidence.windows, evidence.outage_s
    regime = totals.values[WINDOW_ROWS].copy()  # (fields, segments)
    change, columns = np.zeros(regime.shape[1]), np.arange(regime.shape[1])

    def tau_s(change: np.ndarray, since: Totals, borrows: np.ndarray | bool) -> np.ndarray:
        own_s, borrowed_s = correlation_times(totals, evidence.outages, change, since.watched_s)
        borrows = borrows | (own_s > 0)  # a few bursts of its own do not show how long the next may be
        return np.maximum(own_s, borrows * np.minimum(borrowed_s, most_borrowed_s))

    def window_at(numbers: np.ndarray) -> np.ndarray:
        """(fields, segments): for each segment, the window with its number."""
        return windows.values[numbers, :, columns].T

    def accept(split: _Split, changed: np.ndarray) -> None:
        np.copyto(regime, split.recent.values, where=changed)
        np.copyto(change, split.change, where=changed)

    if not len(windows.values):
        return Regime(Totals(regime), change, tau_s(change, Totals(regime), borrows=True))

    # Rule 1. A change for the better must be significant even at the correlation time of the other segments.
    for _ in range(_MOST_SPLITS):
        splits = _Split.of(regime, windows.values, lost_s)
        lasting = splits.lasting
        if not lasting.any():
            break
        best = _Split.of(regime, window_at((splits.score() * lasting).argmax(axis=0)), lost_s)
        candidate = best.change * best.lasting
        significant = best.score(tau_s(candidate, best.recent, borrows=candidate < 0)) > _LEAST_G
        changed = best.lasting & significant
        if not changed.any():
            break
        accept(best, changed)

    # Rule 2. Long bursts could explain any one busy stretch, but a band that is jammed now is of no use now.
    long_enough = (windows.watched_s >= PROOF_S) & (windows.samples >= _JAM_SAMPLES)
    latest = _Split.of(regime, window_at(long_enough.argmax(axis=0)), lost_s)
    jammed = latest.recent_share >= np.maximum(_JAM_SHARE, latest.earlier_share + _JAM_RISE)
    accept(latest, long_enough.any(axis=0) & jammed & (latest.score() > _JAM_G))

    # Rule 3. Take the longest window that lies inside the outage, or else the shortest that holds a look.
    if np.any(outage_s):
        seen = windows.watched_s > 0
        inside = seen & (windows.watched_s <= outage_s)
        longest_inside = np.where(inside, np.arange(len(seen))[:, None], 0).max(axis=0)
        window = window_at(np.maximum(longest_inside, seen.argmax(axis=0)))
        outage = _Split.of(totals.values[WINDOW_ROWS], window, lost_s)
        regime_is_longer = Totals(regime).watched_s > outage_s
        accept(outage, (outage_s > 0) & (outage.recent.watched_s > 0) & regime_is_longer)
    return Regime(Totals(regime), change, tau_s(change, Totals(regime), borrows=True))
