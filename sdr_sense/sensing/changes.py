"""Change detection: the stretch of each segment's past that still speaks for its present.

Binary segmentation over the ledger's windows. A split of n samples with share m into a recent part (n1, q) and an
earlier one (n0, p) is scored by its log likelihood ratio, G = n1 KL(q, m) + n0 KL(p, m), with n as effective samples.
Bad news is believed sooner than good news.

Windows are coarse, so the split for a jam is also followed look by look, in `spells.py`. An outage that is found there
is the segment's latest change here, and raises the alarm: the advice and the alarm never disagree.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from sdr_sense.sensing.correlation import correlation_times, effective_samples
from sdr_sense.sensing.ledger import Evidence
from sdr_sense.sensing.totals import WINDOW_ROWS, Totals, ratio

_LEAST_G = 12.0  # chance gets there about once a day in a band that is looked at all the time
_LONGEST_BURST_S = 2.7  # one packet can keep a spotless band busy this long, so less than that is no change
PROOF_S = 10.0  # a change for the better must last this long, and a jam that lasts this long needs no other proof
_JAM_SHARE, _JAM_G = 0.7, 6.0
_MOST_SPLITS = 3

Lost = Callable[[Totals], np.ndarray]  # the seconds in which a segment did not serve the goal


class Regime(NamedTuple):
    """By segment, the evidence since its latest change, or all of it."""

    totals: Totals  # the window fields
    step: np.ndarray  # by how much the lost share changed; 0 if it never did
    tau_s: np.ndarray  # the correlation time, with that change left out


def divergence(share: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Kullback-Leibler, between two Bernoulli variables."""
    share, usual = share.clip(0, 1), usual.clip(1e-9, 1 - 1e-9)
    return rel_entr(share, usual) + rel_entr(1 - share, 1 - usual)


def split_score(share: np.ndarray, samples: np.ndarray, other: np.ndarray, other_samples: np.ndarray) -> np.ndarray:
    """G above: how far two shares differ beyond chance."""
    mean = ratio(share * samples + other * other_samples, samples + other_samples, 0.5)
    return samples * divergence(share, mean) + other_samples * divergence(other, mean)


class _Split(NamedTuple):
    recent: Totals
    earlier: Totals
    share: np.ndarray  # lost, in the recent part
    usual: np.ndarray  # and in the earlier

    @classmethod
    def of(cls, regime: np.ndarray, windows: np.ndarray, lost: Lost) -> "_Split":
        recent, earlier = Totals(windows), Totals(np.maximum(regime - windows, 0))
        shares = (ratio(lost(part), part.watched_s, 0.0) for part in (recent, earlier))
        return cls(recent, earlier, *shares)

    @property
    def lasting(self) -> np.ndarray:
        """Whether the difference adds up to more than one burst, and good news has had time to prove itself."""
        shorter_s = np.minimum(self.recent.watched_s, self.earlier.watched_s)
        proved = (self.share > self.usual) | (self.recent.watched_s >= PROOF_S)
        return proved & (np.abs(self.share - self.usual) * shorter_s > _LONGEST_BURST_S)

    def score(self, tau_s: np.ndarray | float = 0.0) -> np.ndarray:
        recent, earlier = (effective_samples(part.samples, part.watched_s, tau_s) for part in self[:2])
        return split_score(self.share, recent, self.usual, earlier)


def current_regime(evidence: Evidence, lost: Lost, most_borrowed_s: float) -> Regime:
    totals, windows, outage_s = evidence.totals, evidence.windows, evidence.outage_s
    regime = totals.values[WINDOW_ROWS].copy()
    step, columns = np.zeros(regime.shape[1]), np.arange(regime.shape[1])

    def tau_s(step: np.ndarray, since: Totals, borrows: np.ndarray | bool) -> np.ndarray:
        own_s, borrowed_s = correlation_times(totals, evidence.outages, step, since.watched_s)
        borrows = borrows | (own_s > 0)  # a few bursts of its own do not show how long the next may be
        return np.maximum(own_s, borrows * np.minimum(borrowed_s, most_borrowed_s))

    def accept(split: _Split, changed: np.ndarray) -> None:
        np.copyto(regime, split.recent.values, where=changed)
        np.copyto(step, split.share - split.usual, where=changed)

    for _ in range(_MOST_SPLITS if len(windows.values) else 0):
        splits = _Split.of(regime, windows.values, lost)
        if not (lasting := splits.lasting).any():
            break
        best = _Split.of(regime, windows.values[(splits.score() * lasting).argmax(axis=0), :, columns].T, lost)
        rise = (best.share - best.usual) * best.lasting
        changed = best.lasting & (best.score(tau_s(rise, best.recent, borrows=rise < 0)) > _LEAST_G)
        if not changed.any():
            break
        accept(best, changed)

    if len(windows.values):
        # Long bursts can excuse any one spell, but a band that is jammed now is of no use now.
        splits = _Split.of(regime, windows.values, lost)
        proof = (splits.recent.watched_s >= PROOF_S) & (splits.recent.samples >= _JAM_G - 1)
        latest = _Split.of(regime, windows.values[proof.argmax(axis=0), :, columns].T, lost)
        risen = proof.any(axis=0) & (latest.share >= np.maximum(_JAM_SHARE, latest.usual + 0.1))
        accept(latest, risen & (latest.score() > _JAM_G))
    if len(windows.values) and np.any(outage_s):
        # The longest window that lies inside the outage, or else the shortest that holds a look.
        seen = windows.watched_s > 0
        inside = np.where(seen & (windows.watched_s <= outage_s), np.arange(len(seen))[:, None], 0).max(axis=0)
        window = windows.values[np.maximum(inside, seen.argmax(axis=0)), :, columns].T
        outage = _Split.of(totals.values[WINDOW_ROWS], window, lost)
        accept(outage, (outage_s > 0) & (outage.recent.watched_s > 0) & (Totals(regime).watched_s > outage_s))
    return Regime(Totals(regime), step, tau_s(step, Totals(regime), borrows=True))
