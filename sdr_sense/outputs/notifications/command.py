"""`-F exec:COMMAND`. An event reaches the command only as JSON on standard input, and there is no shell."""

import os
import shlex
import shutil
import signal
import subprocess
from contextlib import suppress

import orjson

from sdr_sense.errors import InputError
from sdr_sense.files import user_path
from sdr_sense.outputs.base import OutputOptions
from sdr_sense.outputs.notifications.backlog import Rate
from sdr_sense.outputs.notifications.notifier import Notifier, Undelivered
from sdr_sense.sensing import Event, Run
from sdr_sense.units import format_seconds

_TIMEOUT_S = 30.0
_STDERR = 2  # what the command prints goes there, since standard output may hold data
_SHELL_WORDS = {"|", "||", "&", "&&", ">", ">>", "<"}


class Exec(Notifier):
    rate = Rate(burst=30, every_s=2.0)
    retries = False  # it may have done half of its work

    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        super().__init__(target, run, options)
        # The arguments may hold a token, so messages name only the program.
        try:
            program, *arguments = shlex.split(target)
        except ValueError:
            raise InputError("-F exec needs a command, with its quotes closed, as in -F 'exec:./tell.sh now'") from None
        if _SHELL_WORDS.intersection(arguments, target.split()):  # as words of their own, and not in quotes
            raise InputError("-F exec uses no shell, so it has no pipes or redirections; put those in a script")
        program = str(user_path(program)) if program.startswith("~") else program
        if not (path := shutil.which(program)):
            shown = program.partition("=")[0].partition("://")[0]
            raise InputError(f"-F exec cannot run '{shown}'; give the path of a program that may be executed")
        self._command = [path, *arguments]
        self._process: subprocess.Popen[bytes] | None = None
        self.receiver = f"The command {program}"

    def deliver(self, event: Event) -> None:
        fields = event.as_dict() | {"message": event.message, "sensor": self.name.encode(errors="replace").decode()}
        line = orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)
        try:
            # In a session of its own, it outlives Ctrl-C, and can be ended together with its children.
            process = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=_STDERR, start_new_session=True)
        except OSError as error:
            raise Undelivered(f"cannot be started ({error.strerror})") from None
        self._process = process
        with process:
            try:
                process.communicate(line, _TIMEOUT_S)
            except subprocess.TimeoutExpired:
                self.interrupt()
                raise Undelivered(f"was ended after {format_seconds(_TIMEOUT_S)}") from None
        if process.returncode:
            raise Undelivered(f"failed with exit status {process.returncode}")

    def interrupt(self) -> None:
        if (process := self._process) and process.returncode is None:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
