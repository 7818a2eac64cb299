"""YAML files (settings, scenes, plans, experiments), checked against a model."""

from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from sdr_sense.errors import InputError, unknown_name
from sdr_sense.files import user_path
from sdr_sense.units import format_bytes, parse_hz, parse_seconds

MAX_BYTES = 4_000_000
MAX_DEPTH = 20
MAX_VALUES = 150_000  # keys count too; the longest plan has 110,000

Hertz = Annotated[float, BeforeValidator(parse_hz)]
Seconds = Annotated[float, BeforeValidator(parse_seconds)]

# In place of PyYAML's and pydantic's words, which are a programmer's.
_COLONS = "check the indentation, and that a plain space follows the colon of each key, here and on the line before"
_YAML_SLIPS = {"'\\t'": "indent with spaces, not tabs", "mapping values": _COLONS, "expected ':'": _COLONS}
_EXPECTED = {
    "int_parsing": "a whole number, in digits alone",
    "float_parsing": "a number, like 10 or 0.5",
    "bool_parsing": "yes or no",
    "string_type": "one value",
    "list_type": "a list, like [a, b]",
    "model_type": "`key: value` lines",
}


class Document(BaseModel):
    """A mapping with fixed keys. Letter case, and `-` or a space for `_`, make no difference to a key."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True, populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        keys = {field.alias or name: name for name, field in cls.model_fields.items()}
        tidy = {}
        for key, value in data.items():
            name = str(key).strip("- ").lower().replace("-", "_").replace(" ", "_")
            if name not in keys and name not in cls.model_fields:
                raise unknown_name("key", key, keys)
            if keys.get(name, name) in tidy:
                raise InputError(f"'{key}' is given twice; keep one")
            if value != "":  # a key with nothing after it keeps its default
                tidy[keys.get(name, name)] = value
        return tidy

    @classmethod
    def check(cls, data: Any, origin: object = "", as_options: bool = False) -> Self:
        """Validate `data`, or raise an `InputError` that says where in `origin`, or in which option, it is wrong."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            place = " ".join(f"item {p + 1}" if isinstance(p, int) else p for p in first["loc"])
            if as_options and place:
                place = "--" + place.replace("_", "-")
            if first["type"] == "value_error":
                problem = str(first["ctx"]["error"])
            elif first["type"] == "missing":
                problem = "this key is required; add it"
            elif first["type"] in _EXPECTED:
                problem = f"expected {_EXPECTED[first['type']]}, not {first['input']!r:.60}"
            else:
                problem = f"{first['msg'].replace('Input should', 'should')}, not {first['input']!r:.60}"
            raise InputError(": ".join(filter(None, (str(origin), place, problem)))) from None

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.check(read_yaml(path), path)


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text, since YAML's own typing reads the serial 00000010 as 8."""

    depth = nodes = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        # Aliases let a tiny file stand for a huge one.
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(
                problem="aliases are not read; write the value out", problem_mark=self.get_mark()
            )
        if self.depth == MAX_DEPTH:
            raise yaml.MarkedYAMLError(problem=f"nested over {MAX_DEPTH} deep", problem_mark=self.get_mark())
        if self.nodes == MAX_VALUES:
            raise yaml.MarkedYAMLError(problem=f"over {MAX_VALUES:,} keys and values", problem_mark=self.get_mark())
        self.nodes += 1
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_scalar(self, node: Any) -> Any:
        is_null = not node.style and node.value in ("~", "null", "Null", "NULL")
        return "" if is_null else super().construct_scalar(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"'{key.value}' is given twice; keep one, or make its value a list"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_small_file(path: Path, most_bytes: int = MAX_BYTES) -> bytes:
    try:
        with user_path(path).open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > most_bytes:
        raise InputError(f"{path} is over the limit of {format_bytes(most_bytes)}; is it the file you meant?")
    return content


def read_yaml(path: Path, text: str | None = None) -> Any:
    """The file's content, or its `text` if that is at hand, with every value as text. Empty is an empty mapping."""
    try:
        return yaml.load(read_small_file(path) if text is None else text, _TextLoader) or {}
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = next((plain for words, plain in _YAML_SLIPS.items() if words in str(error.problem)), error.problem)
        raise InputError(f"{path}{line}: not valid YAML: {problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not YAML text; save it as UTF-8, with no control characters") from None
