"""`-F table`: the closing view with every row and column, as plain text."""

import sys

from sdr_sense.files import try_writing, whole_file
from sdr_sense.outputs.base import Output, OutputOptions, output_path
from sdr_sense.outputs.listing import View
from sdr_sense.outputs.terminal import ranking_view
from sdr_sense.sensing import Run, Status


def plain_text(view: View) -> str:
    text = "".join(f"{part.plain}\n" for part in view)
    return text.encode(errors="replace").decode()  # a file's name may hold bytes that are not text


class FullTable(Output):
    """Written once, at the end. A verb that lists something other than bands overrides `view`."""

    def __init__(self, target: str, run: Run, options: OutputOptions) -> None:
        self.uses_stdout = target in ("", "-")
        self._path = None if self.uses_stdout else output_path(target, options)

    def view(self, status: Status) -> View:
        return ranking_view(status, full=True)

    def open(self) -> None:
        if self._path:
            try_writing(self._path)

    def close(self, status: Status) -> None:
        if self.abandoned:
            return
        text = plain_text(self.view(status))
        if self._path:
            with whole_file(self._path, "w") as file:
                file.write(text)
        else:
            sys.stdout.write(text)
            sys.stdout.flush()
