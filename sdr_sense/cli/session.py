"""One run: open the sources and outputs that the settings name, and drive the loop between them."""

import logging
import math
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime, tzinfo
from functools import cache
from itertools import chain
from pathlib import Path

from rich.console import Console

from sdr_sense.bands import Band
from sdr_sense.cli.selection import Selection
from sdr_sense.cli.settings import Settings
from sdr_sense.cli.signals import on_stop_signal
from sdr_sense.errors import InputError
from sdr_sense.files import user_path
from sdr_sense.history import History
from sdr_sense.outputs import Output, OutputOptions, make_output, parse_output
from sdr_sense.outputs.base import is_repeatable, output_path
from sdr_sense.outputs.terminal import Terminal, make_console
from sdr_sense.outputs.watchdog import Watchdog
from sdr_sense.radios import Radio, open_radio
from sdr_sense.sensing import Event, Sensor, Status, Step
from sdr_sense.sensing.records import Run
from sdr_sense.units import parse_zone

log = logging.getLogger(__name__)

NO_ADVICE = 3  # the exit status of -F best with no band to advise
_SHOW_S = 0.5


class _Keeping(History, Output):
    """A history is opened, written and closed along with the outputs."""


def run_session(settings: Settings, config: Path | None) -> int:
    """Returns the exit status."""
    names_best = _asks_for(settings, "best")
    with suppress(BrokenPipeError, KeyboardInterrupt), ExitStack() as stack:
        selection = Selection(settings)
        radios = open_radios(settings, stack)
        sensor = stack.enter_context(_sensor(settings, radios, selection.bands(radios)))
        outputs = make_outputs(settings, sensor, [config], notify_address=os.environ.get("NOTIFY_SOCKET"))
        status = drive(sensor, outputs, _is_demonstration(settings, sensor), parse_zone(settings.timezone))
        return NO_ADVICE if names_best and status.advice.best is None else 0
    return NO_ADVICE if names_best else 0  # cut short before there was a result


def open_radios(settings: Settings, stack: ExitStack) -> list[Radio]:
    return [stack.enter_context(open_radio(source, **settings.radio_options())) for source in settings.source or [""]]


def mention_unused(settings: Settings, only_for_run: Sequence[str]) -> None:
    """One file of settings may serve several verbs."""
    if unused := [key for key in only_for_run if key in settings.model_fields_set]:
        log.info("These settings are for `run`, and are not used here: %s.", ", ".join(unused))


def _asks_for(settings: Settings, kind: str) -> bool:
    return kind in {parse_output(text).kind for text in settings.output}


def serves_page(settings: Settings) -> bool:
    return _asks_for(settings, "http")


def _is_demonstration(settings: Settings, sensor: Sensor) -> bool:
    """A scene that someone is watching, with no end asked for, plays in real time."""
    watched = serves_page(settings) or (sys.stdout.isatty() and not settings.output)
    return watched and not sensor.live and sensor.radios[0].tunable and not (settings.duration or settings.slots)


def _sensor(settings: Settings, radios: list[Radio], bands: list[Band]) -> Sensor:
    return Sensor(
        radios,
        bands,
        policy=settings.policy,
        goal=settings.goal,
        seed=settings.seed,
        duration_s=settings.duration or (math.inf if serves_page(settings) else None),
        slots=settings.slots,
        dwell_s=settings.dwell,
        pfa=settings.pfa,
        link_snr_db=settings.link_snr,
        floor_db=settings.floor,
        squelch_db=settings.squelch,
        current=settings.current,
    )


def make_outputs(
    settings: Settings,
    sensor: Sensor,
    files: Sequence[Path | str | None],
    make: Callable[[str, Run, OutputOptions], Output] = make_output,
    terminal: Callable[[Console, bool], Output] = Terminal,
    notify_address: str | None = None,
) -> dict[str, Output]:
    """By kind, numbered if repeated. The name is shown to users, so it never holds a URL, which may hold a password.

    No output may replace one of `files`, or a file that the settings name.
    """
    if settings.plan:  # for the summary, the history and the page
        sensor.settings["plan"] = ", ".join(Path(name).name for name in settings.plan)
    named = [*files, settings.history, *settings.plan, *(s.removeprefix("sim:") for s in settings.source)]
    inputs = [user_path(name) for name in named if name] + [p for radio in sensor.radios for p in radio.files]
    options = OutputOptions(
        inputs=tuple(inputs),
        overwrite=settings.overwrite,
        name=settings.name,
        level_offset_db=settings.level_offset,
        retention_s=settings.retention,
        history=settings.history,
        timezone=settings.timezone,
    )
    outputs: dict[str, Output] = {}
    if settings.history:
        # The history is an input of the run, so that no other output replaces it, but it may not be any other input.
        recordings = tuple(path for radio in sensor.radios for path in radio.files)
        path = output_path(str(settings.history), replace(options, inputs=recordings, overwrite=True))
        outputs["history"] = _Keeping(path, sensor, settings.retention, parse_zone(settings.timezone))
    for number, text in enumerate(settings.output, 1):
        kind = parse_output(text).kind
        outputs[f"{kind} {number}" if kind in outputs else kind] = make(text, sensor.run, options)
    if notify_address:
        outputs["systemd"] = Watchdog(notify_address)
    on_stdout = [name for name, output in outputs.items() if output.uses_stdout]
    if len(on_stdout) > 1:
        raise InputError(f"{' and '.join(on_stdout)} would mix on standard output; give one a file, as in json:PATH")
    console = make_console(stderr=bool(on_stdout))
    # Lines that scroll past on the same screen would tear the live table.
    scrolling = sys.stdout.isatty() and on_stdout not in ([], ["best"])
    return outputs | {"terminal": terminal(console, console.is_terminal and not scrolling)}


def drive(sensor: Sensor, outputs: dict[str, Output], paced: bool, zone: tzinfo | None = None) -> Status:
    """Alarms are logged on the clock of `zone`, or of this machine."""

    def with_drops(status: Status) -> Status:
        return replace(status, dropped={name: o.dropped for name, o in opened.items() if name != "terminal"})

    def close(output: Output) -> None:
        output.close(with_drops(closing_status()))

    def stop() -> None:
        # A pipe may never deliver again, so that wait is broken. A live radio's always ends soon.
        sensor.stop()
        if sensor.measuring and (not sensor.live or not sensor.slots):
            raise KeyboardInterrupt

    opened: dict[str, Output] = {}
    closing_status = cache(sensor.status)  # taken once, so that every output tells the same story
    with on_stop_signal(stop), ExitStack() as stack:
        try:
            sensor.start()
        except KeyboardInterrupt:  # nothing was sensed: say so, and leave every file as it is
            outputs = {name: output for name, output in outputs.items() if output.uses_stdout or name == "terminal"}
        # The terminal opens last, so that an output which fails to open brings no empty ranking.
        for name, output in outputs.items():
            output.open()
            opened[name] = output
            stack.callback(close, output)
        try:
            _loop(sensor, list(outputs.values()), lambda: with_drops(sensor.status()), paced, zone)
        except KeyboardInterrupt:
            step = sensor.conclude()
            for output in outputs.values():
                output.write(step)
        except OSError as error:
            for output in outputs.values():
                output.abandoned = is_repeatable(sensor.run) and not isinstance(error, BrokenPipeError)
            raise
    return closing_status()


def _moment(event: Event, zone: tzinfo | None) -> str:
    """An alarm may be read hours later, so its line says when it came."""
    if event.time is None:
        return f"{event.t_s:.0f} s into the recording"
    return f"{datetime.fromisoformat(event.time).astimezone(zone):%Y-%m-%d %H:%M:%S %Z}"


def _loop(
    sensor: Sensor, outputs: list[Output], snapshot: Callable[[], Status], paced: bool, zone: tzinfo | None
) -> None:
    began_s = show_at_s = time.monotonic()
    for step in chain([Step([], [], [])], sensor.steps()):
        for output in outputs:
            output.write(step)
        news = [event for event in step.events if event.event != "transmission"]  # a scan has many a second
        for event in news:
            if event.event in ("alarm", "alarm_end"):
                log.warning("%s: %s", _moment(event, zone), event.message)
            elif event.event != "advice":
                log.warning("%s", event.message)
        # After an event at once, so that no view names the band that the event has just replaced.
        if (now_s := time.monotonic()) >= show_at_s or (news and (sensor.live or paced)):
            began_cpu_s, status = time.thread_time(), snapshot()
            for output in outputs:
                output.show(status)
            # Thousands of bands make a snapshot slow; it may take a twentieth of the time.
            show_at_s = now_s + min(max(_SHOW_S, 20 * (time.thread_time() - began_cpu_s)), 3.0)
        if paced:
            time.sleep(max(0.0, began_s + sensor.now_s - time.monotonic()))
