"""A set-up: the datasets, models and jobs that one TOML file declares."""

import json
import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from tailcast.core.specs import Fields, Identifier, Prose, distinct_names
from tailcast.data.reading.options import DecimalMark
from tailcast.data.units import ColumnUnit
from tailcast.errors import InputError
from tailcast_workers.operations.dataset_admin import DatasetDefinition
from tailcast_workers.operations.model_admin import ModelDefinition


class DatasetEntry(DatasetDefinition):
    """A dataset's definition, and the file to upload if it has no source."""

    file: Path | None = None
    """Relative to the set-up file."""
    table: str | None = None
    date_format: str | None = None
    decimal: DecimalMark | None = None
    unit: ColumnUnit | None = None
    confirm: bool = False
    """Store the file even if it would be held back."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if self.file and self.source:
            raise ValueError("give a file or a source, not both")
        if not self.file and (self.table or self.date_format or self.decimal or self.unit):
            raise ValueError(
                "table, date_format, decimal and unit describe a file; a source has its table"
            )
        return self

    def definition(self) -> DatasetDefinition:
        """Without the file's fields, and with only those that were set."""
        own = self.model_fields_set & DatasetDefinition.model_fields.keys()
        return DatasetDefinition.model_validate(self.model_dump(include=own))


class JobEntry(Fields):
    """One analysis to run, as a set-up or a spec file gives it."""

    title: Prose = ""
    analysis: Identifier
    spec: dict[str, Any]
    """A `job` field in it may name an earlier job of the same set-up."""


class Setup(Fields):
    """Everything that one file declares, by name."""

    datasets: dict[Identifier, DatasetEntry] = Field(default_factory=dict)
    models: dict[Identifier, ModelDefinition] = Field(default_factory=dict)
    jobs: dict[Identifier, JobEntry | Path] = Field(default_factory=dict)
    """Each is a table, or the path of a file that holds one."""


def read_document(path: Path) -> Any:
    """A JSON file's content, or a TOML file's."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".toml":
            return tomllib.loads(text)
        return json.loads(text, object_pairs_hook=distinct_names)
    except ValueError as error:
        raise InputError(f"{path} cannot be read: {error}") from None
