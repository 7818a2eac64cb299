"""One comparison: find its worlds, run the policies, and report."""

import logging
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TimeElapsedColumn

from sdr_sense.cli.options import flag
from sdr_sense.cli.settings import Comparing, Sensing, Settings
from sdr_sense.cli.signals import on_stop_signal
from sdr_sense.documents import read_yaml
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


def run_comparison(given: dict[str, Any]) -> None:
    """`given` holds the `experiment`, and the options that were typed."""
    own = {name for _, name, _ in Comparing.options()}
    experiment, choices = given["experiment"], Comparing.gather({name: given[name] for name in own & given.keys()})
    shared = {name: value for name, value in given.items() if name not in own and name != "experiment"}
    settings = Settings.gather(shared)
    for name, count, most in (("runs", choices.runs, MAX_RUNS), ("slots", choices.slots, MAX_SLOTS)):
        if count and count > most:
            raise InputError(f"{flag(name)}: should be less than or equal to {most}, not '{count}'")
    for text in choices.policy:
        if "," in text.partition(":")[0]:
            raise InputError(
                f"'{text}' names several policies; give each its own: --policy {text.replace(',', ' --policy ')}"
            )
    if choices.workers and choices.dask:
        raise InputError("--workers runs on this machine and --dask on a cluster; give only one of them")
    errors = make_console(stderr=True)
    columns = SpinnerColumn(), "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    progress = Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)
    with on_stop_signal(_interrupt), progress:
        if source := _spectrum_source(experiment):
            results, paths = _on_spectrum(source, choices, settings, progress)
        else:
            unused = [name for name in shared if name not in ("seed", "overwrite")]
            _refuse(unused, "is for recordings and scenes, and an experiment brings its own bands and timing")
            results, paths = _on_experiment(experiment, choices, settings, progress)
    shown: ModuleType = _REPORTS.get(type(results[0]), report) if results else report
    try:
        console = make_console(stderr=False)
        for group in report.by_world(results):
            console.print(shown.table(group), "", sep="\n")
        if results and shown is report:
            log.info("A slot is one step of time, in which a policy chooses where each radio looks once.")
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
        is_bare_word = text.isalpha() and text.lower() != "sim"
        # A SigMF recording goes by its stem, too.
        if is_bare_word and not path.exists() and not any(Path().glob(f"{text}.sigmf*")):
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
        raise InputError(f"{flag(options[0])} {reason}; leave it out")


def _on_experiment(
    name: str, choices: Comparing, settings: Settings, progress: Progress
) -> tuple[list, dict[str, Path]]:
    experiment = load_experiment(name)
    scenarios = [experiment.scenario(each) for each in dict.fromkeys(choices.scenario)] or experiment.worlds()
    _refuse(["slots"] if experiment.races and choices.slots else [], "is for scenarios, and a race has `times`")
    _refuse(["slots"] if experiment.hunts and choices.slots else [], "is for scenarios, and a hunt has a `duration`")
    sizes = {size: getattr(choices, size) for size in ("runs", "slots") if choices.is_given(size)}
    worlds: list = [scenario.model_copy(update=sizes) for scenario in scenarios]
    policies = experiment.narrowed(choices.policy)
    work: Any
    work, shown = (Races, race_report) if experiment.races else (Comparison, report)
    work, shown = (Hunts, hunt_report) if experiment.hunts else (work, shown)
    comparison = work(worlds, policies, experiment.seed if settings.seed is None else settings.seed)
    paths = _paths(name, choices.output, settings.overwrite, shown.FIGURE, [world.name for world in worlds])
    return _finish(comparison, choices, progress), paths


def _on_spectrum(
    source: str, choices: Comparing, settings: Settings, progress: Progress
) -> tuple[list, dict[str, Path]]:
    from sdr_sense.cli.selection import Selection
    from sdr_sense.lab.recorded import record
    from sdr_sense.radios import open_radio
    from sdr_sense.sensing import Sensor

    _refuse(
        [key for key in ("scenario", "slots") if getattr(choices, key)],
        "is for experiments, and -e shortens a recording or a scene",
    )
    name, policies = Path(source.removeprefix("sim:")).name, list(dict.fromkeys(choices.policy or _ON_RECORDINGS))
    for policy in choices.policy:
        policy_factory(policy, 0)  # a slip should not wait until the recording has been read
    paths = _paths(source.removeprefix("sim:"), choices.output, settings.overwrite, report.FIGURE, [name])
    with open_radio(source, **settings.radio_options() | {"span_hz": None}) as radio:
        if radio.tunable and radio.live:
            raise InputError("policies can only be compared on the same signals; make a file with `sdr-sense record`")
        if radio.tunable and not (settings.duration or radio.duration_s):
            raise InputError("this scene has no end; give it a `duration`, or add -e TIME")
        radio.retune_s = 0.0  # a pass over a scene's bands then comes closest to one moment
        bands = Selection(settings).bands([radio])
        options: dict[str, Any] = settings.keywords(Sensing) | {"policy": "sweep", "seed": 0}
        with Sensor([radio], bands, policy_only=True, **options) as sensor:
            bar = progress.add_task("Sensing", total=1)

            def show() -> None:
                progress.update(bar, completed=max(sensor.now_s / sensor.end_s, radio.progress or 0))

            world = replace(record(sensor, name, settings.span, show), runs=choices.runs or 1)
    comparison = Comparison([world], policies + ["sweep"] * ("sweep" not in policies), settings.seed or 0)
    return _finish(comparison, choices, progress) + world.hindsight(), paths


def _finish(comparison: Comparison | Races | Hunts, choices: Comparing, progress: Progress) -> list:
    bar = progress.add_task("Comparing", total=1)
    workers = dask_workers(choices.dask) if choices.dask else local_workers(choices.workers, len(comparison.tasks))
    with suppress(KeyboardInterrupt), workers as executor:
        return comparison.run(executor, lambda share: progress.update(bar, completed=share))
    log.warning("Stopped early: only the runs that had finished are shown.")
    return comparison.results()


def _paths(source: str, folder: Path | None, overwrite: bool, figure: str, names: list[str]) -> dict[str, Path]:
    """Each world's figure, and under "" the CSV file. They are checked before any time is spent."""
    if not folder:
        return {}
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; -o takes a folder")
    files = {"": "results.csv"} | dict(zip(names, figure_names(figure, names), strict=True))
    paths = {name: folder / file for name, file in files.items()}
    for path in filter(Path.exists, paths.values()):
        if real_path(user_path(source)) == real_path(path):
            raise InputError(f"{path} is the input; choose another folder")
        if not overwrite:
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
    log.info("Wrote results.csv and the plots to the folder %s.", paths[""].parent)
