"""A set-up: the datasets, models and jobs that one TOML file declares."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from tailcast.core.specs import Fields, Identifier
from tailcast.data.reading.options import DecimalMark
from tailcast.data.units import ColumnUnit
from tailcast_app.cli.documents import JobEntry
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


class Setup(Fields):
    """Everything that one file declares, by name."""

    datasets: dict[Identifier, DatasetEntry] = Field(default_factory=dict)
    models: dict[Identifier, ModelDefinition] = Field(default_factory=dict)
    jobs: dict[Identifier, JobEntry | Path] = Field(default_factory=dict)
    """Each is a table, or the path of a file that holds one."""
