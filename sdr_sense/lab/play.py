"""One policy in one world, and its score."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from sdr_sense.errors import InputError
from sdr_sense.lab.worlds import Stretch
from sdr_sense.policies.base import Policy, check_choice

_CURVE_POINTS = 400


class World(Protocol):
    """A `Scenario`, or a `Recorded` spectrum."""

    @property
    def name(self) -> str: ...

    @property
    def slots(self) -> int: ...

    @property
    def runs(self) -> int: ...

    @property
    def radios(self) -> int: ...

    @property
    def rho(self) -> float: ...

    @property
    def measure(self) -> str: ...

    @property
    def tuning_of(self) -> np.ndarray: ...

    def stretches(self, runs: int, seed: Any = 0) -> Iterator[Stretch]: ...


@dataclass(frozen=True)
class Score:
    """How a policy did."""

    regret: np.ndarray  # (runs,) at the end
    reward: np.ndarray  # (runs,) the mean of a look
    best_share: np.ndarray  # (runs,) of the looks, those at a band that was the best at the time
    busy_share: np.ndarray  # (runs,) of the looks, those at a busy band
    unknown_share: np.ndarray  # (runs,) of the looks, those with no verdict
    curve: np.ndarray  # the mean regret after each of `curve_slots(slots)`

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        """The score of all the runs of these parts."""
        by_run = {key: np.concatenate([vars(part)[key] for part in parts]) for key in vars(parts[0]) if key != "curve"}
        curve = np.average([part.curve for part in parts], axis=0, weights=[len(part.regret) for part in parts])
        return cls(**by_run, curve=curve)


def curve_slots(slots: int) -> np.ndarray:
    return np.unique(np.ceil(np.arange(1, _CURVE_POINTS + 1) * slots / _CURVE_POINTS).astype(int))


class Scorer:
    """Adds up a policy's looks, a stretch at a time."""

    def __init__(self, world: World, runs: int) -> None:
        self.world, self.slots = world, 0
        self.loss, self.reward, self.square, self.best_worth = np.zeros((4, runs))
        self.best_looks, self.busy_looks, self.unpaid_looks = np.zeros((3, runs))
        self.marks, self.curve = curve_slots(world.slots).tolist(), list[float]()

    def add(self, stretch: Stretch, chosen: np.ndarray) -> None:
        """`chosen` is (slots, radios, runs)."""
        best = self._best(stretch.worth)
        reward, worth = _pick(stretch.reward, chosen), _pick(stretch.worth, chosen)
        unpaid = np.count_nonzero(reward == 0, axis=(0, 1))
        self.unpaid_looks += unpaid
        self.busy_looks += unpaid if stretch.busy is None else _pick(stretch.busy, chosen).sum(axis=(0, 1))
        start = 0
        while start < len(chosen):  # in pieces that end where the curve has a point
            mark = self.marks[len(self.curve)]
            piece = slice(start, min(start + mark - self.slots, len(chosen)))
            self._add(reward[piece], worth[piece], best[piece])
            if self.slots == mark:
                self.curve.append(float(self._regret().mean()))
            start = piece.stop

    def _best(self, worth: np.ndarray) -> np.ndarray:
        """The worth of the best bands that the radios could take, (slots, radios, runs), the least first."""
        if self.world.radios == 1:
            return worth.max(axis=1, keepdims=True)
        firsts = np.unique(self.world.tuning_of, return_index=True)[1]
        return np.sort(np.maximum.reduceat(worth, firsts, axis=1), axis=1)[:, -self.world.radios :]

    def _add(self, reward: np.ndarray, worth: np.ndarray, best: np.ndarray) -> None:
        looks = (0, 1)
        self.slots += len(reward)
        self.loss += (best - worth).sum(axis=looks)
        self.reward += reward.sum(axis=looks)
        self.best_looks += (worth >= best[:, :1]).sum(axis=looks)
        if self.world.measure == "mean-variance":
            self.square += (reward**2).sum(axis=looks)
            self.best_worth += best.sum(axis=looks)

    def _regret(self) -> np.ndarray:
        if self.world.measure != "mean-variance":
            return self.loss
        # Of all the rewards together, so that switching between bands counts as variance too (Sani et al.).
        mean = self.reward / self.slots
        return self.best_worth / self.slots - (self.world.rho * mean - (self.square / self.slots - mean**2))

    def score(self) -> Score:
        looks = self.slots * self.world.radios
        shares = self.reward / looks, self.best_looks / looks, self.busy_looks / looks
        unknown = np.maximum(self.unpaid_looks - self.busy_looks, 0) / looks
        return Score(self._regret(), *shares, unknown, np.array(self.curve))


def _pick(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """`take_along_axis` over the bands, by flat positions, which is several times faster."""
    slots, bands, runs = values.shape
    return values.take((chosen + bands * np.arange(slots)[:, np.newaxis, np.newaxis]) * runs + np.arange(runs))


def play(
    world: World, make: Callable[..., Policy], runs: int, seed: tuple[int, ...], count_slot: Callable[[], object]
) -> Score:
    """Run the policy that `make(bands, runs, seed)` builds. With one seed, every policy meets the same draws."""
    tuning_of = world.tuning_of
    world_seed, policy_seed = np.random.SeedSequence(seed).spawn(2)
    policy = make(len(tuning_of), runs, int(policy_seed.generate_state(1)[0]))
    scorer = Scorer(world, runs)
    for stretch in world.stretches(runs, world_seed):
        chosen = _choices(policy, stretch.reward, tuning_of, world.radios, count_slot)
        scorer.add(stretch, chosen if policy.adaptive else _any_of_tuning(chosen, tuning_of, policy.rng))
    return scorer.score()


def _any_of_tuning(chosen: np.ndarray, tuning_of: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A sweep has no favourite among the bands of a tuning, so it is scored on one of them at random."""
    sizes, tuning = np.bincount(tuning_of), tuning_of[chosen]
    if sizes.max() == 1:
        return chosen
    return np.argsort(tuning_of, kind="stable")[(sizes.cumsum() - sizes)[tuning] + rng.integers(sizes[tuning])]


def _choices(
    policy: Policy, rewards: np.ndarray, tuning_of: np.ndarray, radios: int, count_slot: Callable[[], object]
) -> np.ndarray:
    slots, bands, runs = rewards.shape
    chosen = np.empty((slots, radios, runs), np.intp)
    column = tuning_of[:, np.newaxis]
    for reward, picks in zip(rewards, chosen, strict=True):
        picks[0] = pick = check_choice(policy.choose(), (runs, bands))
        seen = column == tuning_of.take(pick)
        for radio in range(1, radios):
            picks[radio] = pick = check_choice(policy.choose(~seen.T), (runs, bands))
            if seen[pick, np.arange(runs)].any():
                raise InputError("choose(allowed) returned a band that was not allowed")
            seen |= column == tuning_of.take(pick)
        policy.update(reward.T, seen.T)
        count_slot()
    return chosen
