"""The layout of a verb's --help."""

from typing import Any, ClassVar

from typer.core import TyperArgument, TyperCommand


class Verb(TyperCommand):
    """Shows each argument as its metavar spells it, with no Python type, and the options under their headings."""

    headings: ClassVar[dict[str, str]] = {}

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(str(p.metavar) for p in self.params if isinstance(p, TyperArgument))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Any]] = {}
        heading = "Options"
        for parameter in self.get_params(ctx):
            if isinstance(parameter, TyperArgument):
                sections.setdefault("Arguments", []).append((str(parameter.metavar).strip("[]."), parameter.help))
            else:
                heading = self.headings.get(str(parameter.name), heading)
                sections.setdefault(heading, []).append(parameter.get_help_record(ctx))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows, col_max=24)


def with_headings(**headings: str) -> type[Verb]:
    """Each heading goes above the option that its keyword names."""
    return type("Verb", (Verb,), {"headings": headings})
