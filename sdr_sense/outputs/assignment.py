"""A set of frequencies as a table and as CSV. The sheet to print or to serve is the page of `web/`."""

from rich.text import Text

from sdr_sense.assignment.needs import Assigned
from sdr_sense.outputs import assignment_wording
from sdr_sense.outputs.closing_csv import ClosingCsv
from sdr_sense.outputs.listing import Column, Listing, View, answer
from sdr_sense.outputs.table import FullTable
from sdr_sense.outputs.terminal import LiveTerminal
from sdr_sense.sensing import Status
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


class SetCsv(ClosingCsv):
    header = (*Assigned._fields, "spare", "center_mhz")

    def rows(self, status: Status) -> list[tuple[object, ...]]:
        result = _own(status).assignment
        return [(*row, row in result.spares, format_mhz(row.center_hz)) for row in (*result.assigned, *result.spares)]
