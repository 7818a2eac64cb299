"""Experiments: policies times scenarios, cut into tasks whose results do not depend on who runs them."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from sdr_sense.documents import Document
from sdr_sense.errors import InputError, SenseError, unknown_name
from sdr_sense.lab.play import Score, World, play
from sdr_sense.lab.worlds import MAX_RUNS, MAX_SLOTS, Scenario
from sdr_sense.policies import Policy, policy_factory

log = logging.getLogger(__name__)

# A task has at most this many runs, and this many bands times runs. Changing either changes the draws.
_TASK_RUNS = 1000
_TASK_CELLS = 5000


class Experiment(Document):
    """A YAML file of scenarios. Its `slots`, `runs` and `policies` hold for each that does not give its own."""

    scenarios: list[Scenario] = Field(min_length=1)
    policies: list[Any] = []
    slots: int = Field(default=20_000, ge=1, le=MAX_SLOTS)
    runs: int = Field(default=100, ge=1, le=MAX_RUNS)
    seed: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _share_defaults(self) -> Self:
        names = [scenario.name for scenario in self.scenarios]
        for number, scenario in enumerate(self.scenarios):
            if names.count(scenario.name) > 1:
                raise ValueError(f"two scenarios are named '{scenario.name}'; rename one")
            shared = {"slots", "runs", "policies"} - scenario.model_fields_set
            self.scenarios[number] = scenario.model_copy(update={key: getattr(self, key) for key in shared})
        return self

    def scenario(self, name: str) -> Scenario:
        by_name = {scenario.name: scenario for scenario in self.scenarios}
        if name not in by_name:
            raise unknown_name("scenario", name, by_name)
        return by_name[name]


def load_experiment(source: str | Path) -> Experiment:
    """`paper`, or a YAML file. A policy's .py file is found from the YAML file's folder."""
    path = Path(str(files("sdr_sense") / "data" / "paper.yaml") if source == "paper" else source).expanduser()
    experiment = Experiment.load(path)
    for scenario in experiment.scenarios:
        scenario.policies[:] = [_beside(path, policy) for policy in scenario.policies]
    return experiment


def _beside(path: Path, policy: Any) -> Any:
    if isinstance(policy, dict):  # as YAML reads `- nrbe: gamma=0.9`
        raise InputError(f"{path}: write each policy without spaces, like nrbe:gamma=0.98,max_gap=1700, not {policy}")
    file, found, rest = str(policy).partition(".py:")
    return f"{path.parent / Path(file).expanduser()}{found}{rest}" if found else policy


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


class _Task(NamedTuple):
    world: World
    label: str
    make: Callable[..., Policy]
    runs: int
    seed: tuple[int, ...]

    @property
    def effort(self) -> int:
        return self.world.slots * (self.runs * len(self.world.tuning_of) + 2000)


def _label(policy: Any) -> str:
    return policy if isinstance(policy, str) else getattr(policy, "__name__", type(policy).__name__)


def _tasks(world: World, policies: Any, seed: int) -> Iterator[_Task]:
    if isinstance(policies, str) or callable(policies):
        policies = [policies]
    named = policies if isinstance(policies, dict) else {_label(policy): policy for policy in policies}
    if not named:
        raise InputError(f"no policy to try on {world.name}; list some under `policies`, or give --policy")
    if len(named) < len(policies):
        raise InputError(f"two policies have the same name among {', '.join(map(_label, policies))}; keep one")
    blocks = math.ceil(world.runs / min(_TASK_RUNS, max(_TASK_CELLS // len(world.tuning_of), 1)))
    for label, policy in named.items():
        make = policy_factory(policy, math.ceil((world.tuning_of.max() + 1) / world.radios))
        for block in range(blocks):
            # Seeded by name, so that leaving other scenarios or policies out changes nothing.
            yield _Task(world, label, make, (world.runs + block) // blocks, (seed, block, *world.name.encode()))


def _run(task: _Task) -> Score:
    try:
        return play(task.world, task.make, task.runs, task.seed)
    except SenseError as error:
        raise InputError(f"policy {task.label}: {error}") from error
    except Exception as error:
        raise InputError(f"policy {task.label} failed: {type(error).__name__}: {error}") from error


def compare(
    worlds: Experiment | Sequence[World],
    policies: Any = None,
    *,
    seed: int | None = None,
    executor: Executor | None = None,
    progress: Callable[[float], object] = lambda share: None,
) -> list[Result]:
    """Score policies in each world, in this process or on `executor`; the numbers are the same.

    `policies` is a list of whatever `make_policy` takes, or a mapping from labels to those. By default each scenario
    brings its own. `progress` is called with the share of the work that is done.
    """
    if isinstance(worlds, Experiment):
        seed = worlds.seed if seed is None else seed
        worlds = worlds.scenarios
    tasks = [task for w in worlds for task in _tasks(w, policies or getattr(w, "policies", []), seed or 0)]
    scores: dict[int, Score] = {}
    done, total = 0, sum(task.effort for task in tasks)
    for number, score in _execute(tasks, executor):
        scores[number] = score
        done += tasks[number].effort
        progress(done / total)
    parts: dict[tuple[int, str], list[int]] = {}
    for number, task in enumerate(tasks):
        parts.setdefault((id(task.world), task.label), []).append(number)
    return [
        Result(tasks[numbers[0]].world, label, Score.join([scores[number] for number in numbers]))
        for (_, label), numbers in parts.items()
    ]


def _execute(tasks: list[_Task], executor: Executor | None) -> Iterator[tuple[int, Score]]:
    if executor is None:
        yield from enumerate(map(_run, tasks))
        return
    longest_first = sorted(range(len(tasks)), key=lambda number: -tasks[number].effort)
    futures = {executor.submit(_run, tasks[number]): number for number in longest_first}
    for future in as_completed(futures):
        yield futures[future], future.result()


def evaluate(world: World, policy: Any, *, runs: int | None = None, seed: int = 0) -> Result:
    """One policy in one world, in this process."""
    return compare([resized(world, runs=runs)], [policy], seed=seed)[0]


def resized(world: Any, runs: int | None = None, slots: int | None = None) -> Any:
    """The same world, with other numbers of runs or slots."""
    return world.model_copy(update={"runs": runs or world.runs, "slots": slots or world.slots})
