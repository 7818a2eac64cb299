"""The report: the page in one file, with its data inside."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo

from sdr_sense.files import try_writing, whole_file
from sdr_sense.history import Reader
from sdr_sense.history.reader import StoredSignal
from sdr_sense.history.series import Series
from sdr_sense.outputs.base import Output, OutputOptions, output_path
from sdr_sense.outputs.web import document
from sdr_sense.outputs.web.past import read_past, read_resumed
from sdr_sense.outputs.web.period import Period
from sdr_sense.outputs.web.recorder import Recorder
from sdr_sense.outputs.web.view import SAVED, Context, View
from sdr_sense.sensing import Run, Status, Step
from sdr_sense.sensing.status import Advice


def _render(status: Status, context: Context, periods: Sequence[Period]) -> bytes:
    data = {"periods": [period.as_json(status.bands) for period in periods]}
    return document.render(View(status, context), data, served=False)


def history_report(
    reader: Reader, series: Series, status: Status, asked_s: tuple[float, float], zone: tzinfo | None
) -> bytes:
    """The page for the bands of `series`, between two Unix times, which may be infinite."""
    context = Context(
        SAVED, OutputOptions(), zone, reader.extent(*asked_s) or asked_s, stored_signals=reader.signals(*asked_s)
    )
    if not (past := read_past(reader, series, status, asked_s, zone)):
        return _render(status, context, [])
    return _render(status, past.alone(context), [past.period])


def signals_report(signals: Sequence[StoredSignal], zone: tzinfo | None) -> bytes:
    """The page for a history that only scans have written."""
    heard_s = min(signal.first_s for signal in signals), max(signal.last_s for signal in signals)
    no_advice = Advice(best=None, tied=(), sure=False, overtaken=False, standing=None)
    status = Status("survey", bands=(), advice=no_advice, slots=0, t_s=0.0, time_s=heard_s[1])
    return _render(status, Context(SAVED, OutputOptions(), zone, heard_s, stored_signals=signals), [])


class HtmlReport(Output):
    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        self._path = output_path(target, options)
        self._run, self._options, self._recorder = run, options, Recorder(run, options, live=False)
        document.library()  # or its absence would be noticed only at the end
        self._recorder.notices.listen()

    def open(self) -> None:
        try_writing(self._path)

    def write(self, step: Step) -> None:
        self._recorder.write(step)

    def close(self, status: Status) -> None:
        self._recorder.notices.close()
        if self.abandoned:
            return
        periods = [self._recorder.period(status)]
        context = replace(self._recorder.context(status, SAVED), by_hour=periods[0].hours)
        if past := read_resumed(self._run.bands, status, self._options):
            context = past.before(context)
            periods.append(past.period)
        with whole_file(self._path) as file:
            file.write(_render(status, context, periods))
