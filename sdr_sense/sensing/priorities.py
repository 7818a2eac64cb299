"""What the goal tells the scheduler: where more looks would help most, and which bands must be monitored.

For the goal of one best band, with costs as shares of the time (see `ranking.py`):

    improvement[b] = the expected gain from knowing band b's true cost
    uncertainty    = min(E[cost of the advised band - lowest cost] / 0.002, 1)
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sdr_sense.sensing.advice import Answer

_SETTLED_REGRET = 0.002  # below this expected regret, as a share of the time, the search for the best band eases off
_TINY = 1e-12  # makes the shares equal where no band promises any improvement


class GroupPriorities(NamedTuple):
    """The priorities for one radio. Arrays are (channel groups,), and the lists hold numbers of groups."""

    improvement: np.ndarray  # each group's share of the expected improvement of all bands
    watched: np.ndarray
    uncertainty: float
    slow_tau_s: float  # the bands' correlation time, weighted by their improvement
    own: Sequence[int]
    suspects: Sequence[int]
    survey: bool

    @property
    def contenders(self) -> float:
        """The effective number of groups that share the improvement: (sum w)² / sum w²."""
        return self.improvement.sum() ** 2 / max(self.improvement @ self.improvement, 1e-9)


class Priorities(NamedTuple):
    """The priorities by band. Arrays are (bands,), and the lists hold numbers of bands."""

    improvement: np.ndarray  # expected from more looks; only the proportions matter
    watched: list[int]  # the bands in which a change must show at once
    uncertainty: float  # about the result, from 0 to 1
    tau_s: np.ndarray  # the correlation time of slow bursts
    own: Sequence[int] = ()  # the user's bands, which get regular looks under any policy
    suspects: Sequence[int] = ()  # bands in which a few more looks would raise or end an alarm
    survey: bool = False  # what counts is how often each band is visited, so a visit is one look

    @classmethod
    def for_best_band(cls, answer: Answer, watched: list[int]) -> "Priorities":
        """For finding the best band, and for watching it along with `watched`."""
        regret = 1.0
        if answer.best is not None:
            regret = float(answer.ranking.regrets(answer.best).mean())
            watched = [answer.best, *watched]
        uncertainty = min(regret / _SETTLED_REGRET, 1.0)
        return cls(answer.ranking.improvement(), watched, uncertainty, answer.estimate.tau_s)

    def by_group(self, group_of: np.ndarray, groups: int) -> GroupPriorities:
        """`group_of` gives each band's channel group, or `groups` for a band that the radio cannot tune to."""

        def groups_with(bands: Sequence[int]) -> list[int]:
            return sorted({int(group_of[band]) for band in bands} - {groups})

        shares = (self.improvement + _TINY) / np.sum(self.improvement + _TINY)
        return GroupPriorities(
            improvement=np.bincount(group_of, shares, groups + 1)[:groups],
            watched=np.bincount(group_of[self.watched], minlength=groups + 1)[:groups] > 0,
            uncertainty=self.uncertainty,
            slow_tau_s=float(shares @ self.tau_s),
            own=groups_with(self.own),
            suspects=groups_with(self.suspects),
            survey=self.survey,
        )
