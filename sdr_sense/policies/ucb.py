"""Upper confidence bounds on the mean. Those that use the variance only learn faster by it: none avoids risk."""

from dataclasses import dataclass
from math import log

import numpy as np

from sdr_sense.policies.memory import Forgetful, MemoryPolicy

HORIZON = 10_000  # slots, for the policies that want to know how long they will run


@dataclass(eq=False, kw_only=True)
class UCB(Forgetful):
    """mean + sqrt(xi ln t / looks), as Oksanen and Koivunen use it."""

    xi: float = 0.5

    def index(self) -> np.ndarray:
        return self.mean + self.radius(self.xi * self.log_slots)


@dataclass(eq=False, kw_only=True)
class UCB1(UCB):
    """Auer, Cesa-Bianchi and Fischer (2002): twice the bonus."""

    xi: float = 2.0


@dataclass(eq=False, kw_only=True)
class SlidingWindowUCB(UCB):
    """Garivier and Moulines: the same formula over the last `window` slots."""

    window: int | None = 1780
    xi: float = 0.6


@dataclass(eq=False, kw_only=True)
class DiscountedUCB(MemoryPolicy):
    """Garivier and Moulines: discounted mean + 2 sqrt(xi ln(all looks) / looks), with the looks discounted too."""

    gamma: float = 0.9982
    xi: float = 0.15

    def index(self) -> np.ndarray:
        all_looks = np.maximum(self.memory.weight.sum(axis=1, keepdims=True), 1.001)
        return self.mean + self.radius(4 * self.xi * np.log(all_looks))


@dataclass(eq=False, kw_only=True)
class UCBDelta(Forgetful):
    """Lattimore and Szepesvári: mean + sqrt(2 ln(1/δ) / looks), with δ = 1 / horizon²."""

    horizon: int = HORIZON

    def index(self) -> np.ndarray:
        return self.mean + self.radius(4 * log(self.horizon))


@dataclass(eq=False, kw_only=True)
class _WithVariance(Forgetful):
    def features(self, reward: np.ndarray) -> np.ndarray:
        return np.stack([reward, reward**2])


@dataclass(eq=False, kw_only=True)
class UCB1Tuned(_WithVariance):
    """Auer, Cesa-Bianchi and Fischer (2002): the bonus scales with a bound on the variance, of at most a quarter."""

    def index(self) -> np.ndarray:
        variance_bound = np.minimum(self.variance + self.radius(2 * self.log_slots), 0.25)
        return self.mean + self.radius(variance_bound * self.log_slots)


@dataclass(eq=False, kw_only=True)
class UCBV(_WithVariance):
    """Audibert, Munos and Szepesvári (2009): Bernstein's bound, with the exploration function zeta ln t."""

    zeta: float = 1.2

    def index(self) -> np.ndarray:
        exploration = self.zeta * self.log_slots
        return self.mean + self.radius(2 * self.variance * exploration) + 3 * exploration / self.memory.weight
