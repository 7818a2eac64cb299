"""Makes a command of a verb's function and its settings, and lays out its --help."""

import inspect
import io
import re
import sys
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand

from sdr_sense.cli.options import Group, Option, flag
from sdr_sense.errors import InputError

_MOST_WITHOUT_HEADINGS = 12  # options
_OUTPUT_FLAG = re.compile(r"-F|--output=?")
_SOURCES_WITH_URLS = ("rtl_tcp:", "soapy:", "mqtt:", "mqtts:")


def own_option(*flags: str, value: str | None = None, help: str) -> Any:
    """An option that one verb's function takes and uses itself, and that no file of settings holds."""
    return typer.Option(*flags, metavar=value, help=help, show_default=False)


Config = Annotated[str | None, own_option("-c", "--config", value="FILE", help="Read these options from a YAML file.")]


def use_utf8_on_stdout() -> None:
    """For data that programs read, as in the files. The locale's encoding would turn some names into question marks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")


def add_verb(app: typer.Typer, function: Callable[..., None], *groups: type[Group]) -> None:
    """The command takes the function's own parameters, and each setting of `groups` that names this verb.

    Typer reads a signature, so one is made for it. Every value reaches the function as text, by keyword.
    """
    verb = function.__name__
    parameters = {
        name: parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind != parameter.VAR_KEYWORD
    }
    for group in groups:
        for heading, name, option in group.options():
            if verb in option.verbs:
                parameters[name] = _parameter(verb, heading, name, option)

    def command(**given: Any) -> None:
        function(**given)

    command.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    app.command(verb, cls=_Verb, help=inspect.getdoc(function))(command)


def _parameter(verb: str, heading: str, name: str, option: Option) -> inspect.Parameter:
    value, help = option.value_for.get(verb, option.value), option.help_for.get(verb, option.help)
    if option.is_argument:
        default = typer.Argument(None, metavar=value, help=help, show_default=False)
    else:
        flags = filter(None, (option.short, flag(name)))
        default = typer.Option(
            None if value else False, *flags, metavar=value, help=help, show_default=False, rich_help_panel=heading
        )
    annotation = list[str] | None if option.repeats else str | None if value else bool
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


class _Verb(TyperCommand):
    """Its --help shows no Python types, and its usage errors repeat no URL, since one may hold a password."""

    allow_extra_args = True  # `parse_args` refuses them

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _refuse_unquoted_output(args)
        if extra := super().parse_args(ctx, args):
            shown = " ".join(re.sub(r"(?s)://.*", "://...", word) for word in extra)
            ctx.fail(f"Got unexpected extra arguments: {shown!r}")
        return []

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(str(p.metavar) for p in self.params if isinstance(p, TyperArgument))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments = [p for p in self.params if isinstance(p, TyperArgument)]
        options = [p for p in self.get_params(ctx) if p not in arguments]
        sections: dict[str, list[Any]] = {"Arguments": [(str(p.metavar).strip("[]."), p.help) for p in arguments]}
        if len(options) <= _MOST_WITHOUT_HEADINGS:
            sections["Options"] = [option.get_help_record(ctx) for option in options]
        else:
            for option in options:
                heading = getattr(option, "rich_help_panel", None) or "Other options"
                sections.setdefault(heading, []).append(option.get_help_record(ctx))
            sections["Other options"] = sections.pop("Other options")  # these come last
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows, col_max=24)


def _refuse_unquoted_output(words: list[str]) -> None:
    """Without quotes, the shell splits `-F exec:curl URL` in two. Any message about that URL could show its token."""
    kind = None
    for before, word in pairwise(["", *words]):
        if _OUTPUT_FLAG.fullmatch(before) or _OUTPUT_FLAG.match(word):
            found = re.match(rf"(?:{_OUTPUT_FLAG.pattern})?((?i:exec|notify))\b", word)
            kind = found[1].lower() if found else kind
        elif kind and "://" in word and not word.lower().startswith(_SOURCES_WITH_URLS):
            example = "'exec:curl -d @- URL'" if kind == "exec" else "'notify:ntfy://TOPIC'"
            raise InputError(f"a URL stands on its own after -F {kind}; give all of it in quotes, as in -F {example}")
