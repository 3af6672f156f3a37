"""Spec files. `tailcast run` reads them without importing the store."""

import json
import tomllib
from pathlib import Path
from typing import Any

from tailcast.core.specs import Fields, Identifier, Prose, distinct_names
from tailcast.errors import InputError


class JobEntry(Fields):
    """One analysis to run, as a set-up or a spec file gives it."""

    title: Prose = ""
    analysis: Identifier
    spec: dict[str, Any]
    """A `job` field in it may name an earlier job of the same set-up."""


def read_document(path: Path) -> Any:
    """A JSON file's content, or a TOML file's."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".toml":
            return tomllib.loads(text)
        return json.loads(text, object_pairs_hook=distinct_names)
    except ValueError as error:
        raise InputError(f"{path} cannot be read: {error}") from None
