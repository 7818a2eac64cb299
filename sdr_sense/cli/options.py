"""How a setting is declared, and how it is read from the command line and from a YAML file.

A setting is a field of a dataclass, with `option(...)` as its default. The field's name is its key in a file and its
long flag. Its annotation says how the text is read. Annotations are resolved only when there are values to read, so
that --help imports neither pydantic nor numpy.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from inspect import get_annotations
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, get_type_hints

from sdr_sense.errors import InputError


class Option(NamedTuple):
    value: str  # what --help calls its value. A switch has none
    help: str
    verbs: Sequence[str]  # those that take it on the command line
    short: str  # a second flag, such as -e
    unit: str  # the library's keyword ends in it: --dwell, in "s", is passed as `dwell_s`
    repeats: bool
    is_argument: bool  # it is given with no flag
    help_for: Mapping[str, str]  # by verb, where the usual help does not fit
    value_for: Mapping[str, str]


def option(
    value: str,
    help: str,
    verbs: Sequence[str],
    *,
    short: str = "",
    unit: str = "",
    repeats: bool = False,
    is_argument: bool = False,
    value_for: Mapping[str, str] | None = None,
    **help_for: str,
) -> Any:
    """A setting that is not given is None, False or empty, and so the library's own default applies."""
    metadata = {"option": Option(value, help, verbs, short, unit, repeats, is_argument, help_for, value_for or {})}
    if repeats:
        return field(default_factory=list, metadata=metadata)
    return field(default=None if value else False, metadata=metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Group:
    """Settings that belong together. A verb's settings are a class that inherits from its groups."""

    heading: ClassVar[str]  # in --help

    @classmethod
    def options(cls) -> Iterator[tuple[str, str, Option]]:
        """The heading, name and declaration of each setting, in the order in which the groups are inherited."""
        declared = {each.name: each.metadata["option"] for each in fields(cls)}
        for group in cls.__mro__:
            for name in get_annotations(group):
                if name in declared:
                    yield vars(group)["heading"], name, declared.pop(name)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**_model(cls).load(path).model_dump(exclude_unset=True))

    @classmethod
    def gather(cls, options: Mapping[str, Any], config: str | Path | None = None) -> Self:
        """The options that were given, over what the file `config` says."""
        for name, value in {**options, "config": config}.items():
            values = value if name in ("plan", "current") and isinstance(value, list | tuple) else [value]
            if "" in values:  # most likely a script's unset variable
                raise InputError(f"{flag(name)} is empty; give it a value, or leave it out")
        typed = {name: value for name, value in options.items() if value}
        given = _model(cls).check(typed, as_options=True).model_dump(exclude_unset=True) if typed else {}
        return replace(cls.load(Path(config)) if config else cls(), **given)

    def is_given(self, name: str) -> bool:
        value = getattr(self, name)
        return not (value is None or value is False or value == [])

    def keywords(self, *groups: type["Group"]) -> dict[str, Any]:
        """The settings of these groups that were given, under the names that the library has for them."""
        return {
            f"{name}_{declared.unit}" if declared.unit else name: getattr(self, name)
            for group in groups
            for _, name, declared in group.options()
            if self.is_given(name)
        }


def _model(group: type[Group]) -> Any:
    """The pydantic model that reads a group's text."""
    from pydantic import create_model

    from sdr_sense.cli import values
    from sdr_sense.documents import Document

    types = get_type_hints(group, localns={"values": values}, include_extras=True)
    definitions: dict[str, Any] = {name: (types[name], None) for _, name, _ in group.options()}
    return create_model(group.__name__, __base__=Document, **definitions)
