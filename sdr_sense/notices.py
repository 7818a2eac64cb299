"""The warnings of a run, kept so that a page can repeat them to someone who never saw the terminal."""

import logging

from sdr_sense.errors import as_text, without_passwords

_ABOUT_THE_AIR = tuple(f"sdr_sense.{package}" for package in ("radios", "detection", "sensing", "plans"))
_MOST_KEPT = 20


class Notices(logging.Handler):
    """Keeps the first warnings that bear on the measurements, each once. It starts with those that others have kept."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._logger = logging.getLogger("sdr_sense")
        self.kept: tuple[str, ...] = kept_so_far()

    def listen(self) -> None:
        self._logger.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith(_ABOUT_THE_AIR) and len(self.kept) < _MOST_KEPT:
            self.kept = tuple(dict.fromkeys([*self.kept, as_text(without_passwords(record.getMessage()))]))
        # Python prints warnings by itself only while there is no handler, and listening must not end that.
        handlers = [*self._logger.handlers, *logging.root.handlers]
        if logging.lastResort and handlers[0] is self and all(isinstance(each, Notices) for each in handlers):
            logging.lastResort.handle(record)

    def close(self) -> None:
        self._logger.removeHandler(self)
        super().close()


def kept_so_far() -> tuple[str, ...]:
    """By the one that has listened the longest."""
    handlers = logging.getLogger("sdr_sense").handlers
    return next((handler.kept for handler in handlers if isinstance(handler, Notices)), ())
