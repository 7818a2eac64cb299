"""The command line: one file a verb. Each imports what it needs only when it runs, so that --help is quick."""

import atexit
import gc
import logging
import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from sdr_sense.cli import assign, calibrate, compare, devices, plans, record, report, run, scan
from sdr_sense.cli.settings import AssignSettings, Comparing, ScanSettings, Settings
from sdr_sense.cli.verbs import add_verb
from sdr_sense.errors import SenseError, as_text, without_passwords
from sdr_sense.notices import Notices

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    # Typer loads pydantic to check any value but a plain bool. Here that would slow every verb's --help.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110, "default_map": {"help": False}},
)
add_verb(app, run.run, Settings)
add_verb(app, scan.scan, ScanSettings)
add_verb(app, assign.assign, AssignSettings)
add_verb(app, devices.devices, Settings)
add_verb(app, plans.plans, Settings)
add_verb(app, record.record, Settings)
add_verb(app, calibrate.calibrate, Settings)
add_verb(app, report.report, Settings)
add_verb(app, compare.compare, Comparing, Settings)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"sdr-sense {version('sdr-sense')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Finds the freest radio band, right now, with one cheap SDR dongle. It never transmits.

    With no radio at hand, try: sdr-sense run sim
    """


def _tell(message: str) -> None:
    with suppress(OSError):  # a terminal that has been closed must not cost the run its files
        print(as_text(without_passwords(message)), file=sys.stderr)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since the live table redirects stderr while it is drawn.
        _tell(("Warning: " if record.levelno > logging.INFO else "") + record.getMessage())


def _run_verb() -> None:
    try:
        app(prog_name="sdr-sense")
    except SystemExit as ending:
        # typer and rich answer a closed pipe with status 1, which here would mean a failed radio.
        if not isinstance(ending.__context__, BrokenPipeError):
            sys.stdout.flush()
            raise


def main() -> None:
    # The arrays are small: more BLAS threads only burn processor time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The libraries' many objects live to the end, so searching them for cycles only slows the start and the exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # a name the locale cannot spell is no error
    logger = logging.getLogger("sdr_sense")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Messages())
    Notices().listen()  # from before the source is opened, for a page to repeat
    try:
        _run_verb()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
    except SenseError as error:
        _tell(f"Error: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        _tell(f"Error: {error.filename or 'cannot read or write'}: {error.strerror or error}")
        sys.exit(2)
    except MemoryError:
        _tell("Error: out of memory; use fewer bands, a shorter --dwell or a smaller file")
        sys.exit(2)
