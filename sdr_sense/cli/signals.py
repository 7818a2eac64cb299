"""Ctrl-C, SIGTERM and a closed terminal (SIGHUP) ask a verb to finish what it has."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def on_stop_signal(stop: Callable[[], object]) -> Iterator[None]:
    terminals = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]

    def handle(*_: object) -> None:
        for descriptor in terminals:
            if not os.isatty(descriptor):  # it has hung up, and every write to it would now fail
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        stop()

    numbers = [signal.SIGINT, signal.SIGTERM]
    # Windows has no SIGHUP, and under nohup it stays ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
