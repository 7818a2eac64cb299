"""The results of races as tables, as results.csv, and as figures of loss against seconds."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path

from rich.table import Table
from rich.text import Text

from sdr_sense.files import whole_file
from sdr_sense.lab.figures import Curve, draw_curves, policy_table
from sdr_sense.lab.races import RaceResult
from sdr_sense.units import format_seconds, spreadsheet_text

FIGURE = "loss"


def _title(results: Sequence[RaceResult]) -> str:
    race = results[0].world
    return f"{race.name}: {race.channels:,} channels, bursts of {format_seconds(race.burst)}, {race.runs:,} runs"


def table(results: Sequence[RaceResult]) -> Table:
    """One race's results, the least loss first."""
    shown = policy_table(_title(results))
    shown.caption, shown.caption_justify = "Points of duty by which the advice is worse than the best, ± s.e.", "left"
    for heading in [*(f"at {format_seconds(time_s)}" for time_s in results[0].world.times), "regret"]:
        shown.add_column(heading, justify="right", no_wrap=True)
    for result in sorted(results, key=lambda result: result.losses.mean()):
        losses = zip(100 * result.losses.mean(axis=0), 100 * result.errors(), strict=True)
        cells = [f"{loss:.1f}" + ("" if math.isnan(error) else f" ± {error:.1f}") for loss, error in losses]
        shown.add_row(Text(result.policy), *cells, f"{result.regret.mean():.1f}")
    return shown


def write_csv(results: Sequence[RaceResult], path: Path) -> None:
    with whole_file(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["race", "policy", "runs", "t_s", "loss", "stderr", "final_regret"])
        for result in results:
            names = [spreadsheet_text(result.world.name), spreadsheet_text(result.policy)]
            for row in zip(result.world.times, result.losses.mean(axis=0), result.errors(), strict=True):
                numbers = ("" if math.isnan(number) else f"{number:.8g}" for number in (*row, result.regret.mean()))
                writer.writerow([*names, len(result.losses), *numbers])


def draw(results: Sequence[RaceResult], path: Path) -> None:
    times_s = results[0].world.times
    curves = [Curve(result.policy, times_s, 100 * result.losses.mean(axis=0)) for result in results]
    draw_curves(curves, _title(results), ("seconds", "loss of the advice, in points of duty"), path, marker="o")
