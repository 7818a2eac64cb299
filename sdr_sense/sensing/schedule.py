"""Where each radio looks next: where the policy says, or where the clock says."""

from dataclasses import dataclass

import numpy as np

from sdr_sense.policies import Policy
from sdr_sense.sensing.occupancy import Tally
from sdr_sense.sensing.receiver import Receiver
from sdr_sense.sensing.records import Looks
from sdr_sense.sensing.visits import Stop, Visit

_TIMED_SHARE = 0.2  # of the radio's time
_ALTERNATE_S = 5.0  # how long a radio that stays put keeps one offset


@dataclass
class Errand:
    """What one radio is doing."""

    stop: Stop
    visit: Visit
    arrived_s: float
    timed: bool = False
    looks: int = 1
    left: int = 0  # of those looks, this one included


class Scheduler:
    def __init__(self, policy: Policy, tally: Tally, rng: np.random.Generator, survey: bool, policy_only: bool) -> None:
        self.policy, self._tally, self._rng = policy, tally, rng
        self._policy_only = not survey and (policy_only or not getattr(policy, "adaptive", True))
        self._timed_share = 1.0 if survey else _TIMED_SHARE
        self._errands: dict[Receiver, Errand] = {}
        self._offsets: dict[Stop, int] = {}
        self._due_s = 0.0

    def assign(self, receivers: list[Receiver], now_s: float) -> dict[Receiver, Errand]:
        """An errand for each radio that has something to look at; no two share a stop."""
        free = np.ones(len(self._tally.cause), bool)
        errands = {r: e for r in receivers if (e := self._errands.get(r)) and e.left > 1}
        for errand in errands.values():
            errand.left -= 1
            free[errand.stop.bands] = False
        timed = not self._policy_only and now_s >= self._due_s
        for receiver in receivers:
            if receiver in errands or not (allowed := free & receiver.reach).any():
                continue
            if timed:
                waited_s = self._tally.watched_s - self._tally.credited_s + 1e-3
                band = int(np.argmax(allowed * waited_s * self._rng.uniform(0.7, 1, len(free))))
            else:
                band = int(self.policy.choose(None if allowed.all() else allowed[np.newaxis])[0])
            errands[receiver] = errand = self._errand(receiver, band, now_s)
            errand.timed = timed or self._policy_only
            free[errand.stop.bands] = False
            if timed:
                cost_s = receiver.look_s + 2 * receiver.radio.retune_s
                self._due_s = now_s + cost_s * (1 / self._timed_share - 1) * self._rng.uniform(0.5, 1.5)
        self._errands = errands
        return errands

    def _errand(self, receiver: Receiver, band: int, now_s: float) -> Errand:
        stop, last = receiver.stop_of[band], self._errands.get(receiver)
        if last and last.stop is stop and now_s < last.arrived_s + _ALTERNATE_S and band in last.visit[0].bands:
            return Errand(stop, last.visit, last.arrived_s, left=1)
        for _ in stop.visits:
            offset = self._offsets[stop] = (self._offsets.get(stop, -1) + 1) % len(stop.visits)
            if band in stop.visits[offset][0].bands:
                break
        return Errand(stop, stop.visits[offset], now_s, left=1)

    def learn(self, slot: list[Looks]) -> None:
        reward, seen = np.zeros((1, len(self._tally.cause))), np.zeros((1, len(self._tally.cause)), bool)
        for looks in slot:
            reward[0, looks.bands], seen[0, looks.bands] = looks.reward[0], True
        self.policy.update(reward, seen)
