"""One comparison: find its worlds, run the policies, and report."""

import logging
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import Field
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TimeElapsedColumn

from sdr_sense.cli.signals import on_stop_signal
from sdr_sense.documents import Document, read_yaml
from sdr_sense.errors import InputError
from sdr_sense.files import real_path, user_path
from sdr_sense.lab import (
    Comparison,
    HuntResult,
    Hunts,
    RaceResult,
    Races,
    dask_workers,
    hunt_report,
    load_experiment,
    local_workers,
    race_report,
    report,
)
from sdr_sense.lab.experiment import BUILT_IN
from sdr_sense.lab.figures import figure_names
from sdr_sense.lab.worlds import MAX_RUNS, MAX_SLOTS
from sdr_sense.outputs.terminal import make_console
from sdr_sense.policies import policy_factory

log = logging.getLogger(__name__)

_ON_RECORDINGS = ["auto", "nrbe", "wrbe", "d-ucb", "ucb"]
_REPORTS: dict[type, ModuleType] = {RaceResult: race_report, HuntResult: hunt_report}


class Choices(Document):
    """The options of `compare` that `run` does not share."""

    experiment: str
    policy: list[str] = []
    scenario: list[str] = []
    runs: int | None = Field(default=None, ge=1, le=MAX_RUNS)
    slots: int | None = Field(default=None, ge=1, le=MAX_SLOTS)
    seed: int | None = Field(default=None, ge=0)
    output: Path | None = None
    overwrite: bool = False
    workers: int | None = Field(default=None, ge=1, le=1024)
    dask: str | None = None


def run_comparison(given: dict[str, Any]) -> None:
    choices = Choices.check(
        {key: value for key, value in given.items() if key in Choices.model_fields}, as_options=True
    )
    for text in choices.policy:
        if "," in text.partition(":")[0]:
            raise InputError(
                f"'{text}' is several policies; give each its own: --policy {text.replace(',', ' --policy ')}"
            )
    sensing = {key: value for key, value in given.items() if key not in Choices.model_fields}
    if choices.workers and choices.dask:
        raise InputError("--workers counts local processes and --dask uses a cluster's; give only one")
    errors = make_console(stderr=True)
    columns = SpinnerColumn(), "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    progress = Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)
    with on_stop_signal(_interrupt), progress:
        if source := _spectrum_source(choices.experiment):
            results, paths = _on_spectrum(source, choices, sensing, progress)
        else:
            results, paths = _on_experiment(choices, sensing, progress)
    shown: ModuleType = _REPORTS.get(type(results[0]), report) if results else report
    try:
        console = make_console(stderr=False)
        for group in report.by_world(results):
            console.print(shown.table(group), "", sep="\n")
    finally:  # a closed pipe must not cost the files
        if choices.output and results:
            _save(results, paths, shown)


def _interrupt() -> None:
    raise KeyboardInterrupt


def _spectrum_source(text: str) -> str | None:
    """What `open_radio` should open, unless `text` names an experiment."""
    path = user_path(text)
    if text.lower() in BUILT_IN:
        return None
    if text.lower().startswith("sim:") or path.suffix.lower() not in (".yaml", ".yml"):
        if text.isalpha() and text.lower() != "sim" and not path.exists():
            ways_out = "paper, advice, beacons, sim, a YAML file or a recording"
            raise InputError(f"there is no experiment or file '{text}'; give {ways_out}")
        return text
    content = read_yaml(path)
    keys = {str(key).strip().lower() for key in content} if isinstance(content, dict) else set()
    return (
        f"sim:{text}"
        if keys & {"bands", "emitters"} and not keys & {"scenarios", "races", "hunts", "policies"}
        else None
    )


def _refuse(options: list[str], reason: str) -> None:
    if options:
        raise InputError(f"--{options[0].replace('_', '-')} {reason}; leave it out")


def _on_experiment(choices: Choices, sensing: dict, progress: Progress) -> tuple[list, dict[str, Path]]:
    _refuse(list(sensing), "is for recordings and scenes, but an experiment brings its own bands and slots")
    experiment = load_experiment(choices.experiment)
    scenarios = [experiment.scenario(name) for name in dict.fromkeys(choices.scenario)] or experiment.worlds()
    _refuse(["slots"] if experiment.races and choices.slots else [], "is for scenarios; a race has `times`")
    _refuse(["slots"] if experiment.hunts and choices.slots else [], "is for scenarios; a hunt has a `duration`")
    sizes = choices.model_dump(include={"runs", "slots"}, exclude_none=True)
    worlds: list = [scenario.model_copy(update=sizes) for scenario in scenarios]
    policies = experiment.narrowed(choices.policy)
    work: Any
    work, shown = (Races, race_report) if experiment.races else (Comparison, report)
    work, shown = (Hunts, hunt_report) if experiment.hunts else (work, shown)
    comparison = work(worlds, policies, experiment.seed if choices.seed is None else choices.seed)
    paths = _paths(choices, shown.FIGURE, [world.name for world in worlds])
    return _finish(comparison, choices, progress), paths


def _on_spectrum(source: str, choices: Choices, sensing: dict, progress: Progress) -> tuple[list, dict[str, Path]]:
    from sdr_sense.cli.selection import Selection
    from sdr_sense.cli.settings import Settings
    from sdr_sense.lab.recorded import record
    from sdr_sense.radios import open_radio
    from sdr_sense.sensing import Sensor

    _refuse([key for key in ("scenario", "slots") if getattr(choices, key)], "is for experiments; -e shortens this one")
    settings = Settings.check(sensing | {"seed": choices.seed}, as_options=True)
    name, policies = Path(source.removeprefix("sim:")).name, list(dict.fromkeys(choices.policy or _ON_RECORDINGS))
    for policy in choices.policy:
        policy_factory(policy, 0)  # a slip should not wait until the recording has been read
    paths = _paths(choices, report.FIGURE, [name])
    with open_radio(source, **settings.radio_options() | {"span_hz": None}) as radio:
        if radio.tunable and radio.live:
            raise InputError("policies can only be compared on the same signals; make a file with `sdr-sense record`")
        if radio.tunable and not (settings.duration or radio.duration_s):
            raise InputError("this scene has no end; give it a `duration`, or add -e TIME")
        radio.retune_s = 0.0  # a pass over a scene's bands then comes closest to one moment
        bands = Selection(settings).bands([radio])
        options = {"duration_s": settings.duration, "dwell_s": settings.dwell, "floor_db": settings.floor}
        with Sensor([radio], bands, policy="sweep", policy_only=True, seed=0, **options) as sensor:  # type: ignore[arg-type]
            bar = progress.add_task("Sensing", total=1)

            def show() -> None:
                progress.update(bar, completed=max(sensor.now_s / sensor.end_s, radio.progress or 0))

            world = replace(record(sensor, name, settings.span, show), runs=choices.runs or 1)
    comparison = Comparison([world], policies + ["sweep"] * ("sweep" not in policies), choices.seed or 0)
    return _finish(comparison, choices, progress) + world.hindsight(), paths


def _finish(comparison: Comparison | Races | Hunts, choices: Choices, progress: Progress) -> list:
    bar = progress.add_task("Comparing", total=1)
    workers = dask_workers(choices.dask) if choices.dask else local_workers(choices.workers, len(comparison.tasks))
    with suppress(KeyboardInterrupt), workers as executor:
        return comparison.run(executor, lambda share: progress.update(bar, completed=share))
    log.warning("Stopped early: only the runs that had finished are shown.")
    return comparison.results()


def _paths(choices: Choices, figure: str, names: list[str]) -> dict[str, Path]:
    """Each world's figure, and under "" the CSV file. They are checked before any time is spent."""
    if not choices.output:
        return {}
    folder = user_path(choices.output)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; -o takes a folder")
    files = {"": "results.csv"} | dict(zip(names, figure_names(figure, names), strict=True))
    paths = {name: folder / file for name, file in files.items()}
    for path in filter(Path.exists, paths.values()):
        if real_path(user_path(choices.experiment)) == real_path(path):
            raise InputError(f"{path} is the input; choose another folder")
        if not choices.overwrite:
            raise InputError(f"{path} exists; choose another folder, or add --overwrite")
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"cannot write in {nearest}; choose another folder for -o")
    return paths


def _save(results: list, paths: dict[str, Path], shown: ModuleType) -> None:
    paths[""].parent.mkdir(parents=True, exist_ok=True)
    shown.write_csv(results, paths[""])
    for group in report.by_world(results):
        shown.draw(group, paths[group[0].world.name])
    log.info("Wrote results.csv and the figures to %s.", paths[""].parent)
