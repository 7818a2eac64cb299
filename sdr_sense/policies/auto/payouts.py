"""Graded rewards: what a band pays when it is idle, and how much one look at it says."""

import numpy as np

from sdr_sense.policies.auto.axes import Bands

_KEPT = 0.98  # of the sums, at each look
_NUDGE = 1e-6  # keeps the sums above 0, and lets a band that has long paid nothing be thought to pay in full


class Payouts:
    """Discounted sums of each band's rewards. While all are 0 or 1, `if_idle` and the sharpness are exactly 1."""

    def __init__(self, bands: int) -> None:
        self.graded = False  # whether any reward has lain between 0 and 1
        self.looks, self.total, self.squares = np.zeros((3, bands), np.float32)
        self.if_idle = np.ones(bands, np.float32)

    def observe(self, seen: Bands, reward: np.ndarray) -> np.ndarray | None:
        """Each look's sharpness: how many tosses of a coin it is worth, from 1 to 4. None if all are 1.

        Rewards that scatter less than a coin of the same mean would pin that mean down sooner.
        """
        self.looks[seen] = looks = _KEPT * self.looks[seen] + 1
        self.total[seen] = total = _KEPT * self.total[seen] + reward + _NUDGE
        self.squares[seen] = squares = _KEPT * self.squares[seen] + reward * reward + _NUDGE
        self.graded = self.graded or bool(np.count_nonzero(total != squares))
        if not self.graded:
            return None
        self.if_idle[seen] = squares / total
        coin_scatter = total - total * total / looks + 0.1  # the 0.1 holds back a verdict on the first few looks
        return 1 / (1 - 0.75 * (total - squares) / coin_scatter)
