"""The results of hunts as tables, as results.csv, and as figures of the bursts caught against seconds."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rich.table import Table
from rich.text import Text

from sdr_sense.files import whole_file
from sdr_sense.lab.experiment import standard_error
from sdr_sense.lab.figures import Curve, draw_curves, policy_table
from sdr_sense.lab.hunts import STAGES, HuntResult
from sdr_sense.units import format_seconds, spreadsheet_text

FIGURE = "caught"


def _title(results: Sequence[HuntResult]) -> str:
    hunt = results[0].world
    return f"{hunt.name}: {hunt.emitters:,} emitters in {hunt.tunings:,} tunings, {hunt.runs:,} runs"


def _figures(result: HuntResult) -> list[float]:
    means = (float(values.mean()) for values in (result.periods, result.wrong, result.delay_s))
    return [float(result.shares.mean()), standard_error(result.shares), *means]


def table(results: Sequence[HuntResult]) -> Table:
    """One hunt's results, the most caught first."""
    shown = policy_table(_title(results))
    shown.caption = f"In the last {format_seconds(results[0].world.duration / 2)}, ± s.e."
    shown.caption_justify = "left"
    for heading in ("bursts caught", "periods right", "wrong", "newcomer found after"):
        shown.add_column(heading, justify="right", no_wrap=True)
    for result in sorted(results, key=lambda result: -result.shares.mean()):
        caught, error, periods, wrong, delay_s = _figures(result)
        spread = "" if math.isnan(error) else f" ± {100 * error:.1f}"
        shown.add_row(
            Text(result.policy), f"{caught:.1%}{spread}", f"{periods:.0%}", f"{wrong:.0%}", format_seconds(delay_s)
        )
    return shown


def write_csv(results: Sequence[HuntResult], path: Path) -> None:
    with whole_file(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["hunt", "policy", "runs", "caught", "stderr", "periods_right", "periods_wrong", "delay_s"])
        for result in results:
            numbers = ("" if math.isnan(number) else f"{number:.8g}" for number in _figures(result))
            names = [spreadsheet_text(result.world.name), spreadsheet_text(result.policy)]
            writer.writerow([*names, len(result.shares), *numbers])


def draw(results: Sequence[HuntResult], path: Path) -> None:
    times_s = (np.arange(STAGES) + 0.5) * results[0].world.duration / STAGES
    curves = [Curve(r.policy, times_s, 100 * r.caught.sum(axis=0) / np.maximum(r.sent.sum(axis=0), 1)) for r in results]
    draw_curves(curves, _title(results), ("seconds", "bursts caught, in %"), path, marker="o")
