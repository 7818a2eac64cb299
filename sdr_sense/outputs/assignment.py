"""A set of frequencies as a table, CSV and JSON. The sheet to print or to serve is the page of `web/`."""

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from sdr_sense.assignment.needs import Assigned
from sdr_sense.errors import InputError
from sdr_sense.outputs import assignment_wording, make_output, parse_output
from sdr_sense.outputs.base import Output, OutputOptions
from sdr_sense.outputs.closing_csv import ClosingCsv
from sdr_sense.outputs.lines import JsonLines
from sdr_sense.sensing import Run, Status, Step
from sdr_sense.sensing.assigner import AssignStatus
from sdr_sense.units import format_mhz


def _own(status: Status) -> AssignStatus:
    assert isinstance(status, AssignStatus)
    return status


class SetTerminal(Output):
    def __init__(self, console: Console, animate: bool) -> None:
        self._console = console
        self._live = Live(Text("Measuring the noise floor...", "dim"), console=console, transient=True)
        self._animate = animate

    def open(self) -> None:
        if self._animate:
            self._live.start()

    def show(self, status: Status) -> None:
        if self._animate and status.slots:
            doing = (
                f"{assignment_wording.headline(_own(status))}; listening for {status.t_s:.0f} s. Ctrl-C ends it early."
            )
            self._live.update(Group(Text(doing, "bold"), *self._table(_own(status))))

    def _table(self, status: AssignStatus) -> list[Table | str]:
        if not (columns := assignment_wording.columns(status)):
            return []
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for name in columns:
            is_text = name in ("name", "note")
            table.add_column(name, justify="left" if is_text else "right", no_wrap=not is_text)
        for number, cells in enumerate(zip(*columns.values(), strict=True)):
            table.add_row(*map(Text, cells), style="dim" if number >= len(status.assignment.assigned) else "")
        return [table, ""]

    def close(self, status: Status) -> None:
        if self._animate:
            self._live.stop()
        for part in self._table(_own(status)):
            self._console.print(part)
        lines = (
            Text(assignment_wording.headline(_own(status)), "bold"),
            *map(Text, assignment_wording.explanation(_own(status))),
        )
        self._console.print(*lines, sep="\n", soft_wrap=True)


class _SetJson(JsonLines):
    """Events and the summary. Looks at thousands of cells would bury them."""

    def write(self, step: Step) -> None:
        super().write(step._replace(looks=[]))


class _SetCsv(ClosingCsv):
    header = (*Assigned._fields, "spare", "center_mhz")

    def rows(self, status: Status) -> list[tuple[object, ...]]:
        result = _own(status).assignment
        return [(*row, row in result.spares, format_mhz(row.center_hz)) for row in (*result.assigned, *result.spares)]


_KINDS: dict[str, type[Output]] = {"json": _SetJson, "csv": _SetCsv}
_PAGES = ("html", "http")


def make_set_output(text: str, run: Run, options: OutputOptions) -> Output:
    """Build the output that `-F text` names."""
    kind, target = parse_output(text)
    if kind in _PAGES:
        return make_output(text, run, options)
    if kind not in _KINDS:
        raise InputError(f"-F {kind} is not for a set of frequencies; choose from: {', '.join([*_KINDS, *_PAGES])}")
    return _KINDS[kind](target, run, options)
