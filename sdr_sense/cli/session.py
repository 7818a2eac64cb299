"""What `run`, `scan` and `assign` share: open the sources and outputs that the settings name, and drive the loop."""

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
from typing import Any

from rich.console import Console

from sdr_sense.cli.selection import Selection
from sdr_sense.cli.settings import Advising, Sensing, Settings
from sdr_sense.cli.signals import on_stop_signal
from sdr_sense.files import user_path
from sdr_sense.history import History
from sdr_sense.outputs import RUN, Menu, Output, OutputOptions, kind_on_stdout, make_outputs, parse_output
from sdr_sense.outputs.base import is_repeatable, output_path
from sdr_sense.outputs.terminal import LiveTerminal, Terminal, make_console
from sdr_sense.outputs.watchdog import Watchdog
from sdr_sense.radios import Radio, open_radio
from sdr_sense.sensing import Event, Sensor, Status, Step
from sdr_sense.units import format_seconds, parse_zone

log = logging.getLogger(__name__)

NO_ADVICE = 3  # the exit status of -F best with no band to advise
_SHOW_S = 0.5


class _Keeping(History, Output):
    """A history is opened, written and closed along with the outputs."""


class Session:
    """The settings of one command, with each -F read. `config` is the file that they came from."""

    def __init__(self, settings: Settings, config: str | None) -> None:
        self._settings, self._config = settings, config
        self._destinations = [parse_output(text) for text in settings.output]

    def asks_for(self, kind: str) -> bool:
        return any(destination.kind == kind for destination in self._destinations)

    def open_radios(self, stack: ExitStack) -> list[Radio]:
        options = self._settings.radio_options()
        return [stack.enter_context(open_radio(source, **options)) for source in self._settings.source or [""]]

    def sensor_options(self) -> dict[str, Any]:
        """A page is served until Ctrl-C, even if its scene has a length, unless -e is given."""
        endless = {"duration_s": math.inf} if self.asks_for("http") else {}
        return endless | self._settings.keywords(Sensing)

    def is_paced(self, sensor: Sensor, terminal_counts: bool = True) -> bool:
        """A scene that someone is watching, with no end asked for, plays in real time."""
        watched = self.asks_for("http") or (terminal_counts and sys.stdout.isatty() and not self._destinations)
        is_scene = not sensor.live and sensor.radios[0].tunable
        return watched and is_scene and not (self._settings.duration or self._settings.slots)

    def outputs(
        self,
        sensor: Sensor,
        menu: Menu,
        terminal: Callable[[Console, bool], LiveTerminal],
        *,
        history: Callable[[Path], Output] | None = None,
        inputs: Sequence[Path | str | None] = (),
        tells_systemd: bool = True,
    ) -> dict[str, Output]:
        """All outputs by name, with the terminal last. None may replace one of `inputs`, or a file in the settings."""
        settings = self._settings
        if settings.plan:  # for the summary, the history and the page
            sensor.settings["plan"] = ", ".join(Path(name).name for name in settings.plan)
        recordings = tuple(path for radio in sensor.radios for path in radio.files)
        sources = [source.removeprefix("sim:") for source in settings.source]
        named = [*inputs, self._config, settings.history, *settings.plan, *sources]
        options = OutputOptions(
            inputs=(*(user_path(name) for name in named if name), *recordings),
            overwrite=settings.overwrite,
            name=settings.name,
            level_offset_db=settings.level_offset,
            retention_s=settings.retention,
            history=settings.history if menu is RUN else None,  # the page reads a history of bands
            timezone=settings.timezone,
        )
        outputs: dict[str, Output] = {}
        if history and settings.history:
            # The history counts as an input, so that no other output replaces it. It may not be a recording.
            allowed = replace(options, inputs=recordings, overwrite=True)
            outputs["history"] = history(output_path(str(settings.history), allowed))
        outputs |= make_outputs(self._destinations, sensor.run, options, menu)
        if tells_systemd and (address := os.environ.get("NOTIFY_SOCKET")):
            outputs["systemd"] = Watchdog(address)
        on_stdout = kind_on_stdout(outputs)
        console = make_console(stderr=bool(on_stdout))
        # Lines that scroll past on the same screen would tear the live table.
        scrolling = sys.stdout.isatty() and on_stdout not in (None, "best", "table")
        screen = terminal(console, console.is_terminal and not scrolling)
        screen.prints_closing_view = on_stdout != "table"  # which is the same view, in full
        return outputs | {"terminal": screen}


def run_session(settings: Settings, config: str | None) -> int:
    """Returns the exit status."""
    session = Session(settings, config)
    names_best = session.asks_for("best")
    with suppress(BrokenPipeError, KeyboardInterrupt), ExitStack() as stack:
        selection = Selection(settings)
        radios = session.open_radios(stack)
        sensor = Sensor(radios, selection.bands(radios), **session.sensor_options(), **settings.keywords(Advising))
        stack.enter_context(sensor)
        zone = parse_zone(settings.timezone)
        outputs = session.outputs(
            sensor, RUN, Terminal, history=lambda path: _Keeping(path, sensor, settings.retention, zone)
        )
        status = drive(sensor, outputs, session.is_paced(sensor), zone)
        return NO_ADVICE if names_best and status.advice.best is None else 0
    return NO_ADVICE if names_best else 0  # cut short before there was a result


def mention_unused(settings: Settings, only_for_run: Sequence[str]) -> None:
    """One file of settings may serve several verbs."""
    if unused := list(filter(settings.is_given, only_for_run)):
        log.info("These settings are for `run`, and are not used here: %s.", ", ".join(unused))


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
        return f"{format_seconds(event.t_s)} into the recording"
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
