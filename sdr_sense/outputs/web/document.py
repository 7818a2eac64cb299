"""The page's HTML, from the template, the style and the script in `static/`, and BokehJS from Bokeh's wheel."""

import base64
import hashlib
import json
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import jinja2
import numpy as np
import orjson

from sdr_sense.errors import InputError
from sdr_sense.outputs.web.period import Json, deflated
from sdr_sense.outputs.web.text import printable
from sdr_sense.outputs.web.view import View

_STATIC = Path(__file__).with_name("static")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)
_SERVED_ROWS = 30  # of a long table, until the script has asked for them all
LIBRARY_PATH = "bokeh.js"


@cache
def library() -> str:
    """Read from the package's folder, since importing Bokeh would take a second."""
    if not (spec := find_spec("bokeh")) or not spec.origin:
        raise InputError("the page needs the bokeh package for its charts; install it with `pip install bokeh`")
    folder = Path(spec.origin).parent / "server" / "static" / "js"
    return "\n".join((folder / name).read_text("utf-8") for name in ("bokeh.min.js", "bokeh-api.min.js"))


@cache
def _script() -> str:
    """All modules as one, each after those that it imports: a saved page can load no other file."""
    texts: dict[str, str] = {}

    def add(name: str) -> None:
        text = (_STATIC / name).read_text("utf-8")
        for needed in _IMPORT.findall(text):
            if needed not in texts:
                add(needed)
        texts[name] = _IMPORT.sub("", text)

    add("main.js")
    return "\n".join(texts.values())


@cache
def digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(_STATIC),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def to_json(data: object) -> bytes:
    try:
        return orjson.dumps(data, default=np.ndarray.tolist, option=orjson.OPT_SERIALIZE_NUMPY)
    except TypeError:  # some name holds bytes that are not text
        text = json.dumps(data, default=lambda array: array.tolist(), ensure_ascii=False)
        return orjson.dumps(json.loads(printable(text)))


def view_json(view: View) -> Json:
    return {"kind": view.kind, "state": view.state, "tables": view.tables}


def parts(view: View) -> dict[str, str]:
    """The page's running text as HTML, by the id of its place. The dashboard sends it afresh with each update."""
    return {name: _environment().get_template(f"{name}.html").render(view=view) for name in ("top", "setup")}


def render(view: View, data: Json, served: bool) -> bytes:
    """A served page loads the library and its data. A saved one holds them, and may ask for nothing."""
    scripts = [_script()] if served else [_script(), library()]
    allowed = " ".join(f"'sha256-{digest(script)}'" for script in scripts) + " 'self'; connect-src 'self'" * served
    values = {
        "view": view,
        "policy": f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src {allowed}",
        # No "<" is left, so no name can end the script element or open a comment in it.
        "data": to_json(data if served else view_json(view) | data).decode().replace("<", "\\u003c"),
        "first_rows": _SERVED_ROWS if served else None,
        "library": None if served else deflated(library().encode(), level=6),
        "library_url": f"{LIBRARY_PATH}?{digest(library())[:8]}",
        "script": _script(),
    }
    return printable(_environment().get_template("page.html").render(values)).encode()
