"""Paths as users type them, and files that are written whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any


def user_path(name: str | os.PathLike[str]) -> Path:
    """With `~` expanded. An unknown `~name` is a name in this folder, as in a shell, where pathlib would raise."""
    expanded = os.path.expanduser(name)  # noqa: PTH111
    return Path(expanded).absolute() if expanded.startswith("~") else Path(expanded)


def real_path(path: Path) -> Path:
    """With links followed as far as they lead. pathlib would raise on a loop."""
    return Path(os.path.realpath(path))


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """A failed write does not say which file it was for; this adds that."""
    try:
        yield
    except OSError as error:
        error.filename = str(path)
        raise


class Draft:
    """A hidden file beside `path`, which takes its place on `publish`. Until then an old file stays as it is.

    What cannot be replaced is written in place: a device, a pipe, or a file in a folder that takes no new ones. So is
    an empty file, which a shell or a calling program may hold open.
    """

    def __init__(self, path: Path, mode: str = "wb", **options: Any) -> None:
        self._target = real_path(path)
        self.replaces = path.is_file() and path.stat().st_size > 0
        replaceable = not path.exists() or (self.replaces and os.access(self._target.parent, os.W_OK))
        self._hidden = self._target.with_name(f".sdr-sense-{secrets.token_hex(6)}.part") if replaceable else None
        self.file: IO[Any] = (
            self._hidden.open(mode.replace("w", "x"), **options) if self._hidden else path.open(mode, **options)
        )
        if self._hidden:
            with suppress(OSError):  # there may be no old file, and FAT has no modes
                shutil.copymode(self._target, self._hidden)

    def publish(self) -> None:
        """The file stays open, so more can be written to it under its real name."""
        self.file.flush()
        if self._hidden:
            os.fsync(self.file.fileno())  # a full disk may only show here
            self._hidden.replace(self._target)
            self._hidden = None

    def close(self) -> None:
        """What has not been published is thrown away."""
        try:
            self.file.close()
        finally:
            if self._hidden:
                self._hidden.unlink(missing_ok=True)


def try_writing(path: Path) -> None:
    """Fail now, and not after a long run, if a file cannot be made here. Nothing is left behind."""
    if not path.exists():
        with naming(path):
            Draft(path).close()


@contextmanager
def whole_file(path: Path, mode: str = "wb", **options: Any) -> Iterator[IO[Any]]:
    """As `open`, but `path` changes only if the block ends without an error. Text is UTF-8."""
    with naming(path):
        draft = Draft(path, mode, **({} if "b" in mode else {"encoding": "utf-8"}) | options)
        try:
            yield draft.file
            draft.publish()
        finally:
            draft.close()
