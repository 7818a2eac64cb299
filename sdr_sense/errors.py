"""The errors that users see. Each message names the cause and the way out."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


def as_text(text: str) -> str:
    """With control characters spelled out, so that a terminal shows them and does not obey them."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def without_passwords(text: str) -> str:
    """For a message that may quote an address. A path has lost one of the two slashes."""
    return re.sub(r"(\w:/{1,2}[^\s:/]{0,200}:).{0,1000}@", r"\1***@", text)


class SenseError(Exception):
    """Base of every error that the command line prints without a traceback."""

    exit_status = 1

    def __init__(self, message: object = "") -> None:
        super().__init__(as_text(without_passwords(str(message))))  # it quotes what users typed, and their files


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
