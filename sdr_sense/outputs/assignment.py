"""A set of frequencies as a table, CSV and JSON. The sheet to print or to serve is the page of `web/`."""

from rich.text import Text

from sdr_sense.assignment.needs import Assigned
from sdr_sense.errors import InputError
from sdr_sense.outputs import assignment_wording, make_output, parse_output
from sdr_sense.outputs.base import Output, OutputOptions
from sdr_sense.outputs.closing_csv import ClosingCsv
from sdr_sense.outputs.lines import JsonLines
from sdr_sense.outputs.listing import Column, Listing, View, answer
from sdr_sense.outputs.table import FullTable
from sdr_sense.outputs.terminal import LiveTerminal
from sdr_sense.sensing import Run, Status, Step
from sdr_sense.sensing.assigner import AssignStatus
from sdr_sense.units import format_mhz, format_seconds


def _own(status: Status) -> AssignStatus:
    assert isinstance(status, AssignStatus)
    return status


def _table(status: AssignStatus) -> View:
    cells = assignment_wording.columns(status)
    columns = [Column(name, cells[name], "prose" if name in ("name", "note") else "number") for name in cells]
    styles = [""] * len(status.assignment.assigned) + ["dim"] * len(status.assignment.spares)
    return [Listing(columns, styles), Text()] if columns else []


def _closing_view(status: AssignStatus) -> View:
    return _table(status) + answer(assignment_wording.headline(status), assignment_wording.explanation(status))


class SetTerminal(LiveTerminal):
    def live_view(self, status: Status, rows: int) -> View:
        # The headline comes first, since a long set runs off the foot of the screen.
        doing = Text(f"Sensed for {format_seconds(round(status.t_s))} so far. Ctrl-C ends it early.", "dim")
        return [Text(assignment_wording.headline(_own(status)), "bold"), doing, *_table(_own(status))]

    def closing_view(self, status: Status) -> View:
        return _closing_view(_own(status))


class SetTable(FullTable):
    def view(self, status: Status) -> View:
        return _closing_view(_own(status))


class _SetJson(JsonLines):
    """Events and the summary. Looks at thousands of cells would bury them."""

    def write(self, step: Step) -> None:
        super().write(step._replace(looks=[]))


class _SetCsv(ClosingCsv):
    header = (*Assigned._fields, "spare", "center_mhz")

    def rows(self, status: Status) -> list[tuple[object, ...]]:
        result = _own(status).assignment
        return [(*row, row in result.spares, format_mhz(row.center_hz)) for row in (*result.assigned, *result.spares)]


_KINDS: dict[str, type[Output]] = {"json": _SetJson, "csv": _SetCsv, "table": SetTable}
_PAGES = ("html", "http")


def make_set_output(text: str, run: Run, options: OutputOptions) -> Output:
    """Build the output that `-F text` names."""
    kind, target = parse_output(text)
    if kind in _PAGES:
        return make_output(text, run, options)
    if kind not in _KINDS:
        raise InputError(f"-F {kind} is not for a set of frequencies; choose from: {', '.join([*_KINDS, *_PAGES])}")
    return _KINDS[kind](target, run, options)
