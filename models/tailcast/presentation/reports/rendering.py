"""The templates, and the scripts and styles that a self-contained page carries."""

import base64
import datetime as dt
import hashlib
import importlib.util
import json
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tailcast.presentation import wording
from tailcast.presentation.reports.sheets import PAPER, SCREEN, plain

_STATIC = Path(__file__).with_name("static")


def package_file(package: str, *parts: str) -> Path:
    """A file that an installed package ships, found without importing the package."""
    spec = importlib.util.find_spec(package)
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent.joinpath(*parts)


def shared_files() -> dict[str, Path]:
    """The scripts and styles that both the dashboard and reports use, by public name."""
    return {
        "plotly.js": package_file("plotly", "package_data", "plotly.min.js"),
        "charts.js": _STATIC / "charts.js",
        "base.css": _STATIC / "base.css",
    }


@cache
def inline(name: str) -> str:
    """The text of one of `shared_files`, to embed in a page."""
    return shared_files()[name].read_text(encoding="utf-8")


@cache
def standalone_policy() -> str:
    """A Content-Security-Policy that runs the two inlined scripts and allows no request at all."""
    digests = [
        hashlib.sha256(inline(name).encode()).digest() for name in ("plotly.js", "charts.js")
    ]
    scripts = " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
    # Plotly writes its styles into the page.
    return (
        f"default-src 'none'; script-src {scripts}; style-src 'unsafe-inline'; "
        "img-src data: blob:; base-uri 'none'; form-action 'none'"
    )


def instant(moment: dt.datetime | None) -> str:
    """To the minute, in UTC."""
    return f"{moment.astimezone(dt.UTC):%Y-%m-%d %H:%M} UTC" if moment else wording.MISSING


def breakable(name: str) -> Markup:
    """A name that wraps after its underscores, and elsewhere only if it must."""
    return Markup("_<wbr>").join(name.split("_"))


def pretty_json(value: Any) -> str:
    """Indented, but with each short list or object on one line."""
    flat = json.dumps(value, ensure_ascii=False)
    if len(flat) <= 70 or not isinstance(value, dict):
        return flat
    members = [f"{json.dumps(key)}: {pretty_json(item)}" for key, item in value.items()]
    return "{\n  " + ",\n".join(members).replace("\n", "\n  ") + "\n}"


def new_environment(loader: Any) -> Environment:
    """One that escapes all text, refuses undefined names and has our filters."""
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals.update(
        PAPER=PAPER, SCREEN=SCREEN, inline=inline, standalone_policy=standalone_policy
    )
    environment.filters.update(
        breakable=breakable,
        counted=wording.count,
        instant=instant,
        number=wording.number,
        periods=wording.periods,
        plain=plain,
        pretty_json=pretty_json,
        sentence=wording.sentence,
        typeset=wording.typeset,
        words=wording.words,
    )
    return environment


LOADER = PackageLoader("tailcast.presentation.reports")


@cache
def templates() -> Environment:
    """The environment for reports, which needs no service."""
    return new_environment(LOADER)
