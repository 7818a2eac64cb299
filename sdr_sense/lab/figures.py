"""How the lab's tables and figures look."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rich import box
from rich.table import Table
from rich.text import Text

from sdr_sense.files import whole_file

# Okabe and Ito's colours, which colour-blind readers can tell apart. The line style changes when they run out.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_LINES = ("-", "--", ":", "-.")


class Curve(NamedTuple):
    policy: str
    x: Any
    y: Any


def policy_table(title: str) -> Table:
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, title_justify="left")
    shown.title = Text(title, "bold")
    shown.add_column("policy", overflow="fold")
    return shown


def figure_names(kind: str, names: Sequence[str]) -> list[str]:
    """A safe file name for each world's figure, no two alike."""
    stems = [re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:80] for name in names]
    return [f"{kind}-{stem}{f'.{k}' if stems.count(stem) > 1 else ''}.png" for k, stem in enumerate(stems, 1)]


def draw_curves(curves: Sequence[Curve], title: str, labels: tuple[str, str], path: Path, marker: str = "") -> None:
    """A policy's colour follows its place in the list given; the legend follows where the curves end."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4.5), dpi=120, layout="constrained")
    axes = figure.subplots()
    handles, names = [], []
    for number, curve in sorted(enumerate(curves), key=lambda pair: -pair[1].y[-1]):
        style, colour = divmod(number, len(_COLOURS))
        line = _LINES[style % len(_LINES)]
        handles += axes.plot(curve.x, curve.y, color=_COLOURS[colour], linestyle=line, linewidth=1.8, marker=marker)
        names.append(curve.policy if len(curve.policy) < 45 else f"…{curve.policy[-43:]}")
    axes.set(xlabel=labels[0], ylabel=labels[1], xlim=(0, None), ylim=(0, None))
    axes.set_title(title, loc="left", parse_math=False)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    legend = axes.legend(handles, names, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)
    with whole_file(path) as file:
        figure.savefig(file, format="png")
