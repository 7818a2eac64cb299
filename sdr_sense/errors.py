"""The errors that users see. Each message names the cause and the way out."""

from collections.abc import Iterable
from difflib import get_close_matches


class SenseError(Exception):
    """Base of every error that the command line prints without a traceback."""

    exit_status = 1


class RadioError(SenseError):
    """A radio cannot be found or opened, or has failed for good."""


class InputError(SenseError, ValueError):
    """An option, a file or an argument is wrong."""

    exit_status = 2


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the likeliest correction."""
    choices = list(known)
    close = get_close_matches(name.lower(), choices, n=1)
    hint = (
        f"did you mean '{close[0]}'?"
        if close
        else f"choose from: {', '.join(choices[:40])}{'...' * (len(choices) > 40)}"
    )
    return InputError(f"unknown {kind} '{name}'; {hint}")
