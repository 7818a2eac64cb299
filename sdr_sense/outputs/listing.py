"""A table of text for people, drawn to fit a screen or written out in full."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal, NamedTuple

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

GAP = 2  # spaces between columns


class Column(NamedTuple):
    heading: str
    cells: Sequence[str]
    kind: Literal["number", "word", "prose"] = "number"  # numbers are set right, and only prose may wrap
    styles: Mapping[str, str] = {}  # by a cell's text

    @property
    def width(self) -> int:
        return max(map(cell_len, {self.heading, *self.cells}))


@dataclass(frozen=True)
class Listing:
    columns: Sequence[Column]
    row_styles: Sequence[str] = ()
    caption: str | None = None
    spare: Sequence[str] = ()  # the headings of columns that a narrow screen can do without, the least useful first

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        columns = list(self.columns)
        for heading in self.spare:  # a narrow screen loses whole columns, never digits
            if sum(column.width + GAP for column in columns) - GAP > options.max_width:
                columns = [column for column in columns if column.heading != heading]
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
        for heading, _, kind, _ in columns:
            table.add_column(Text(heading), justify="right" if kind == "number" else "left", no_wrap=kind != "prose")
        texts = ([Text(cell, column.styles.get(cell, "")) for cell in column.cells] for column in columns)
        for row, style in zip_longest(zip(*texts, strict=True), self.row_styles):
            table.add_row(*row, style=style)
        yield table
        if self.caption:
            yield Text(self.caption, "dim")

    @property
    def plain(self) -> str:
        """With every column, and one line to a row. Rich would take seconds to lay out 10,000 rows."""
        rows = zip(*map(_padded, self.columns), strict=True)
        return "\n".join((" " * GAP).join(row).rstrip() for row in rows)


View = list[Listing | Text]  # tables and lines, from top to bottom


def _padded(column: Column) -> list[str]:
    width = column.width
    cells = [column.heading, "-" * width, *column.cells]
    if column.kind == "number":
        return [" " * (width - cell_len(cell)) + cell for cell in cells]
    return [cell + " " * (width - cell_len(cell)) for cell in cells]


def more(hidden: int, noun: str = "more") -> str | None:
    """The caption of a table that leaves rows out."""
    return f"... and {hidden:,} {noun}. Add -F table to list them all." if hidden > 0 else None


def answer(headline: str, sentences: Iterable[str]) -> View:
    return [Text(headline, "bold"), *map(Text, sentences)]


def print_view(console: Console, view: View) -> None:
    for part in view:
        console.print(part, soft_wrap=isinstance(part, Text))
