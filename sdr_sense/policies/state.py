"""What a policy has learnt, as named arrays that can be stored without pickle."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

_KIND = "kind"  # the key that names the policy's class


class _Field(NamedTuple):
    key: str  # such as "memory.weight"
    owner: Any
    name: Any
    value: Any


def _fields(owner: Any, prefix: str = "", above: tuple[int, ...] = ()) -> Iterator[_Field]:
    """Every array and number in `owner`, and in the objects, lists and dicts that it holds."""
    if id(owner) in above or callable(owner) or inspect.ismodule(owner):
        return
    if isinstance(owner, list | tuple):
        members = dict(enumerate(owner))
    else:
        members = owner if isinstance(owner, dict) else getattr(owner, "__dict__", {})
    for name, value in members.items():
        if isinstance(value, np.ndarray):
            if value.flags.writeable and value.dtype.kind in "biuf":
                yield _Field(f"{prefix}{name}", owner, name, value)
        elif isinstance(value, int | float | np.number | np.bool_):
            if not isinstance(owner, tuple):
                yield _Field(f"{prefix}{name}", owner, name, value)
        else:
            yield from _fields(value, f"{prefix}{name}.", (*above, id(owner)))


def _kind(policy: object) -> np.ndarray:
    return np.frombuffer(type(policy).__name__.encode(), np.uint8).copy()


def save_state(policy: object) -> dict[str, np.ndarray]:
    return {field.key: np.array(field.value) for field in _fields(policy)} | {_KIND: _kind(policy)}


def _grows(field: _Field) -> bool:
    """A part lists under `growing` the arrays whose length depends on what it has seen."""
    return field.name in getattr(field.owner, "growing", ())


def _fits(field: _Field, saved: np.ndarray, parameters: set[str]) -> bool:
    if saved.dtype.kind not in "biuf":
        return False
    if field.key in parameters:
        return np.array_equal(saved, field.value)
    return saved.ndim == 1 if _grows(field) else saved.shape == np.shape(field.value)


def restore_state(policy: object, state: Mapping[str, np.ndarray]) -> bool:
    saved = {key: np.asarray(value) for key, value in state.items()}
    fields = list(_fields(policy))
    parameters = set(inspect.signature(type(policy)).parameters)
    if set(saved) != {_KIND, *(field.key for field in fields)} or not np.array_equal(saved[_KIND], _kind(policy)):
        return False
    if not all(_fits(field, saved[field.key], parameters) for field in fields):
        return False
    for field in fields:
        value = saved[field.key]
        if _grows(field):
            vars(field.owner)[field.name] = value.astype(field.value.dtype)
        elif isinstance(field.value, np.ndarray):
            field.value[...] = value  # in place, so that views of it stay views
        else:
            holder = field.owner if isinstance(field.owner, list | dict) else vars(field.owner)
            holder[field.name] = value[()] if isinstance(field.value, np.generic) else value.item()
    return True
