"""The policies that are entered in a comparison or a race."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sdr_sense.errors import InputError, SenseError


def _label(policy: Any) -> str:
    return policy if isinstance(policy, str) else getattr(policy, "__name__", type(policy).__name__)


def by_label(policies: Any, world_name: str) -> dict[str, Any]:
    """From one policy, a list of them, or a mapping that already gives their labels."""
    if isinstance(policies, str) or callable(policies):
        policies = [policies]
    named = policies if isinstance(policies, dict) else {_label(policy): policy for policy in policies}
    if not named:
        raise InputError(f"no policy to try on {world_name}; list some under `policies`, or give --policy")
    if len(named) < len(policies):
        raise InputError(f"two policies have the same name among {', '.join(map(_label, policies))}; keep one")
    return named


@contextmanager
def blaming(label: str) -> Iterator[None]:
    """Turn a failure while this policy runs into a message that names it."""
    try:
        yield
    except SenseError as error:
        raise InputError(f"policy {label}: {error}") from error
    except Exception as error:  # in a user's own policy, most likely
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}, line {frame.lineno}"
        raise InputError(f"policy {label} failed in {place}: {type(error).__name__}: {error}") from error
