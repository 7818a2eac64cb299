"""Results as tables, as results.csv, and as regret figures."""

import csv
import math
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from rich.table import Table
from rich.text import Text

from sdr_sense.files import whole_file
from sdr_sense.lab.experiment import Result
from sdr_sense.lab.figures import Curve, draw_curves, policy_table
from sdr_sense.lab.play import curve_slots
from sdr_sense.units import spreadsheet_text

FIGURE = "regret"
_REGRET_NAMES = {"mean": "regret", "mean-variance": "mean-variance regret", "cvar": "CVaR regret"}


def by_world(results: Sequence[Any]) -> list[list[Any]]:
    return [list(group) for _, group in groupby(results, key=lambda result: id(result.world))]


def _title(results: Sequence[Result]) -> str:
    world = results[0].world
    bands, tunings = len(world.tuning_of), world.tuning_of.max() + 1
    parts = [f"{bands:,} bands" + (f" in {tunings:,} tunings" if tunings < bands else ""), f"{world.slots:,} slots"]
    parts += [f"{count:,} {noun}" for count, noun in ((world.radios, "radios"), (world.runs, "runs")) if count > 1]
    return f"{world.name}: {', '.join(parts)}"


def table(results: Sequence[Result]) -> Table:
    """One world's results, the least regret first."""
    world = results[0].world
    shown = policy_table(_title(results))
    digits = 4 if world.measure == "mean-variance" else 1
    rows = []
    for result in sorted(results, key=lambda result: result.regret):
        score = result.score
        cells = {
            _REGRET_NAMES[world.measure]: f"{result.regret:.{digits}f}",
            "± s.e.": "" if math.isnan(result.stderr) else f"{result.stderr:.{digits}f}",
            "runs": f"{len(score.regret):,}" if len(score.regret) != world.runs else "",
            "reward": f"{score.reward.mean():.3f}",
            "at best": f"{score.best_share.mean():.1%}",
            "busy": f"{score.busy_share.mean():.1%}",
            "unknown": f"{score.unknown_share.mean():.1%}" if score.unknown_share.any() else "",
        }
        rows.append((result.policy, cells))
    columns = [name for name in rows[0][1] if any(cells[name] for _, cells in rows)]
    for name in columns:
        shown.add_column(name, justify="right", no_wrap=True)
    for policy, cells in rows:
        shown.add_row(Text(policy), *(cells[name] for name in columns))
    return shown


def write_csv(results: Sequence[Result], path: Path) -> None:
    shares = ("reward", "best_share", "busy_share", "unknown_share")
    with whole_file(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["scenario", "policy", "runs", "slots", "measure", "regret", "stderr", *shares])
        for result in results:
            world, score = result.world, result.score
            numbers = [result.regret, result.stderr, *(getattr(score, name).mean() for name in shares)]
            writer.writerow(
                [
                    *map(spreadsheet_text, (world.name, result.policy)),
                    *(len(score.regret), world.slots, world.measure),
                    *("" if math.isnan(number) else f"{number:.8g}" for number in numbers),
                ]
            )


def draw(results: Sequence[Result], path: Path) -> None:
    """One world's regret as the slots pass."""
    world = results[0].world
    curves = [Curve(result.policy, curve_slots(world.slots), result.score.curve) for result in results]
    measure = ("" if world.measure == "mean-variance" else "cumulative ") + _REGRET_NAMES[world.measure]
    draw_curves(curves, _title(results), ("slot", measure), path)
