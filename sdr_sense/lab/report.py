"""Results as tables, as results.csv, and as regret figures."""

import csv
import math
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from rich import box
from rich.table import Table
from rich.text import Text

from sdr_sense.files import whole_file
from sdr_sense.lab.experiment import Result
from sdr_sense.lab.play import curve_slots
from sdr_sense.units import spreadsheet_text

_REGRET_NAMES = {"mean": "regret", "mean-variance": "mean-variance regret", "cvar": "CVaR regret"}
# Okabe and Ito's colours, which colour-blind readers can tell apart. The line style changes when they run out.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_LINES = ("-", "--", ":", "-.")


def by_world(results: Sequence[Result]) -> list[list[Result]]:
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
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, title_justify="left")
    shown.title = Text(_title(results), "bold")
    shown.add_column("policy", overflow="fold")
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


def figure_names(names: Sequence[str]) -> list[str]:
    """A safe file name for each world's figure, no two alike."""
    stems = [re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:80] for name in names]
    return [f"regret-{stem}{f'.{k}' if stems.count(stem) > 1 else ''}.png" for k, stem in enumerate(stems, 1)]


def draw(results: Sequence[Result], path: Path) -> None:
    """One world's regret as the slots pass. A policy's colour follows its place in the list given."""
    from matplotlib.figure import Figure

    world = results[0].world
    figure = Figure(figsize=(9, 4.5), dpi=120, layout="constrained")
    axes = figure.subplots()
    lines = []
    for number, result in sorted(enumerate(results), key=lambda pair: -pair[1].regret):
        style, colour = divmod(number, len(_COLOURS))
        look = {"color": _COLOURS[colour], "linestyle": _LINES[style % len(_LINES)], "linewidth": 1.8}
        lines.append((*axes.plot(curve_slots(world.slots), result.score.curve, **look), result.policy))  # type: ignore[arg-type]
    averaged = world.measure == "mean-variance"
    axes.set(xlabel="slot", ylabel=("" if averaged else "cumulative ") + _REGRET_NAMES[world.measure])
    axes.set(xlim=(0, world.slots), ylim=(0, None))
    axes.set_title(_title(results), loc="left", parse_math=False)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    handles, labels = zip(*lines, strict=True)
    labels = tuple(label if len(label) < 45 else f"…{label[-43:]}" for label in labels)
    legend = axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)
    with whole_file(path) as file:
        figure.savefig(file, format="png")
