"""Experiments: policies times scenarios, cut into tasks whose results do not depend on who runs them."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from sdr_sense.documents import Document
from sdr_sense.errors import InputError, unknown_name
from sdr_sense.files import user_path
from sdr_sense.lab.entrants import blaming, by_label
from sdr_sense.lab.hunts import Hunt
from sdr_sense.lab.play import Score, World, play
from sdr_sense.lab.progress import REPORT_EVERY_S, Board, Counter
from sdr_sense.lab.races import Race
from sdr_sense.lab.worlds import MAX_RUNS, MAX_SLOTS, Policies, Scenario
from sdr_sense.policies import Policy, policy_factory

BUILT_IN = ("paper", "advice", "beacons")

# A task has at most this many runs, and this many bands times runs. Changing either changes the draws.
_TASK_RUNS = 1000
_TASK_CELLS = 5000
_MOST_CELLS = 50_000_000  # bands times runs, in all


class Experiment(Document):
    """A YAML file of scenarios, races or hunts. Its `slots`, `runs` and `policies` hold for each that gives none."""

    scenarios: list[Scenario] = Field(default=[], max_length=1000)
    races: list[Race] = Field(default=[], max_length=1000)
    hunts: list[Hunt] = Field(default=[], max_length=1000)
    policies: Policies = []
    slots: int = Field(default=20_000, ge=1, le=MAX_SLOTS)
    runs: int = Field(default=100, ge=1, le=MAX_RUNS)
    seed: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _share_defaults(self) -> Self:
        worlds: list[list[Any]] = [self.scenarios, self.races, self.hunts]
        names = [world.name for group in worlds for world in group]
        if sum(map(bool, worlds)) != 1:
            raise ValueError("it needs a list of `scenarios` or of `races` or of `hunts`, and only one of those")
        for group in worlds:
            for number, world in enumerate(group):
                if names.count(world.name) > 1:
                    raise ValueError(f"two scenarios are named '{world.name}'; rename one")
                shared = {"slots", "runs", "policies"} & type(world).model_fields.keys() - world.model_fields_set
                group[number] = world.model_copy(update={key: getattr(self, key) for key in shared})
        return self

    def worlds(self) -> list[Scenario | Race | Hunt]:
        return [*self.scenarios, *self.races, *self.hunts]

    def scenario(self, name: str) -> Any:
        """A `Scenario`, a `Race` or a `Hunt`."""
        by_name = {world.name: world for world in self.worlds()}
        if name not in by_name:
            raise unknown_name("scenario", name, by_name)
        return by_name[name]

    def narrowed(self, wanted: Sequence[str]) -> list[str]:
        """These policies. A bare name stands for this experiment's own entries of that name, with their parameters."""
        own = [policy for world in self.worlds() for policy in world.policies if isinstance(policy, str)]
        found = ([policy for policy in own if policy.partition(":")[0] == name.lower()] or [name] for name in wanted)
        return list(dict.fromkeys(policy for entries in found for policy in entries))


def load_experiment(source: str | Path) -> Experiment:
    """One of `BUILT_IN`, or a YAML file. A policy's .py file is found from the YAML file's folder."""
    name = str(source).lower()
    path = user_path(str(files("sdr_sense") / "data" / f"{name}.yaml") if name in BUILT_IN else source)
    experiment = Experiment.load(path)
    for world in experiment.worlds():
        world.policies[:] = [_beside(path, policy) for policy in world.policies]
    return experiment


def _beside(path: Path, policy: Any) -> Any:
    file, found, rest = str(policy).partition(".py:")
    return f"{path.parent / user_path(file)}{found}{rest}" if found else policy


@dataclass(frozen=True)
class Result:
    """One policy in one world."""

    world: World
    policy: str
    score: Score

    @property
    def regret(self) -> float:
        return float(self.score.regret.mean())

    @property
    def stderr(self) -> float:
        """Of the regret; NaN for a single run."""
        return standard_error(self.score.regret)


def standard_error(values: np.ndarray) -> float:
    return float(values.std(ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else math.nan


@dataclass(frozen=True, eq=False)
class _Task:
    """Some of the runs of one policy in one world."""

    world: World
    label: str
    make: Callable[..., Policy]
    runs: int
    seed: tuple[int, ...]

    @property
    def effort(self) -> int:
        """Roughly in proportion to the time that it takes."""
        return self.world.slots * (self.runs * len(self.world.tuning_of) + 2000)

    def run(self, report: Callable[[float], object]) -> Score:
        with blaming(self.label):
            return play(self.world, self.make, self.runs, self.seed, Counter(self.world.slots, report))


def _tasks(world: World, policies: Any, seed: int) -> Iterator[_Task]:
    named = by_label(policies, world.name)
    if world.runs > (most_runs := _MOST_CELLS // len(world.tuning_of)):
        raise InputError(f"{world.name} has so many bands that it takes at most {most_runs:,} runs; use fewer")
    blocks = math.ceil(world.runs / min(_TASK_RUNS, max(_TASK_CELLS // len(world.tuning_of), 1)))
    for label, policy in named.items():
        make = policy_factory(policy, math.ceil((world.tuning_of.max() + 1) / world.radios))
        for block in range(blocks):
            # Seeded by name, so that leaving other scenarios or policies out changes nothing.
            yield _Task(world, label, make, (world.runs + block) // blocks, (seed, block, *world.name.encode()))


class Comparison:
    """The work of `compare`, checked and cut into tasks. If it is interrupted, `results` has what was finished."""

    def __init__(self, worlds: Sequence[World], policies: Any = None, seed: int = 0) -> None:
        self.tasks = [task for w in worlds for task in _tasks(w, policies or getattr(w, "policies", []), seed)]
        self._scores: dict[_Task, Score] = {}

    def run(self, executor: Executor | None = None, progress: Callable[[float], object] = float) -> list[Result]:
        """`progress` is called with the share of the work that is done."""
        efforts, shares = [task.effort for task in self.tasks], np.zeros(len(self.tasks))

        def advance(which: int | slice, share: float | np.ndarray) -> None:
            shares[which] = np.maximum(shares[which], share)
            progress(float(np.average(shares, weights=efforts)))

        scores: Iterator[tuple[int, Score]]
        if executor is None:
            scores = enumerate(task.run(partial(advance, number)) for number, task in enumerate(self.tasks))
        else:
            scores = self._scores_from(executor, partial(advance, slice(None)))
        for number, score in scores:
            self._scores[self.tasks[number]] = score
            advance(number, 1.0)
        return self.results()

    def _scores_from(self, executor: Executor, report: Callable[[np.ndarray], object]) -> Iterator[tuple[int, Score]]:
        """Each task's number and score, as they finish. Meanwhile it reports the share of each that is done."""
        finished: SimpleQueue[Future[Score]] = SimpleQueue()
        numbers: dict[Future[Score], int] = {}
        with Board.temporary(len(self.tasks)) as board:
            for number, task in sorted(enumerate(self.tasks), key=lambda pair: -pair[1].effort):
                future = executor.submit(task.run, partial(board.post, number))
                numbers[future] = number
                future.add_done_callback(finished.put)
            while numbers:
                try:
                    future = finished.get(timeout=REPORT_EVERY_S)
                except Empty:
                    report(board.shares())
                else:
                    yield numbers.pop(future), future.result()

    def results(self) -> list[Result]:
        finished = (task for task in self.tasks if task in self._scores)
        groups = (list(group) for _, group in groupby(finished, key=lambda task: (id(task.world), task.label)))
        return [Result(g[0].world, g[0].label, Score.join([self._scores[task] for task in g])) for g in groups]


def compare(
    worlds: Experiment | Sequence[World],
    policies: Any = None,
    *,
    seed: int | None = None,
    executor: Executor | None = None,
) -> list[Result]:
    """Score policies in each world, in this process or on `executor`; the numbers are the same.

    `policies` is a list of whatever `make_policy` takes, or a mapping from labels to those. By default each scenario
    brings its own.
    """
    if isinstance(worlds, Experiment):
        if worlds.races:
            raise InputError("this experiment holds races; run them with Races(experiment.races).run()")
        if worlds.hunts:
            raise InputError("this experiment holds hunts; run them with Hunts(experiment.hunts).run()")
        return compare(worlds.scenarios, policies, seed=worlds.seed if seed is None else seed, executor=executor)
    return Comparison(worlds, policies, seed or 0).run(executor)


def evaluate(scenario: Scenario, policy: Any, *, runs: int | None = None, seed: int = 0) -> Result:
    """One policy in one scenario, in this process."""
    return compare([scenario.model_copy(update={"runs": runs or scenario.runs})], [policy], seed=seed)[0]
