"""A dataset's own settings: its description, its source, its release lags and its units."""

from typing import Annotated

from pydantic import Field

from tailcast.core.specs import NAME_PATTERN, Fields, Prose
from tailcast.data.names import MAX_NAME_LENGTH, suggestion
from tailcast.data.units import ColumnUnit
from tailcast.errors import InputError
from tailcast_store import audit, datasets
from tailcast_store.database import database
from tailcast_store.schema import StoredDataset
from tailcast_workers.operations.refits import queue_refits_for
from tailcast_workers.sources.settings import Source

ColumnName = Annotated[str, Field(pattern=NAME_PATTERN, max_length=MAX_NAME_LENGTH)]
Lag = Annotated[int, Field(ge=0, le=1_000, strict=True)]


class DatasetDefinition(Fields):
    """A field that is left out stays as it was."""

    description: Prose = ""
    source: Source | None = None
    """Where `refresh` and due model runs fetch it from."""
    release_lags: dict[ColumnName, Lag] = Field(default_factory=dict, max_length=20_000)
    """The periods after its own before a column is public, in place of the publisher's usual."""
    units: dict[ColumnName, ColumnUnit] = Field(default_factory=dict, max_length=20_000)
    """The unit of each column named, in place of what its file says."""


def define_dataset(name: str, definition: DatasetDefinition) -> None:
    """Create or update a dataset, and rerun its models if a lag or a unit changed."""
    with database().write() as session:
        is_new = session.get(StoredDataset, name) is None
        dataset = datasets.lock(session, name)
        if vintage := datasets.latest_vintage(session, name):
            for column in sorted(definition.release_lags.keys() - set(vintage.column_names)):
                advice = suggestion(column, vintage.column_names)
                raise InputError(f"release_lags: {name} has no column {column!r}. {advice}")
            if definition.units:
                from_file = dataset.habits.get("unit") != "decimal"
                table = datasets.load(session, vintage.id)
                table.require_units(definition.units, from_file=from_file)
        changed = {
            field: value
            for field, value in definition.model_dump(include=definition.model_fields_set).items()
            if value != getattr(dataset, field)
        }
        for field, value in changed.items():
            setattr(dataset, field, value)
        if changed or is_new:
            audit.record(session, "dataset.define", name, **changed)
        if changed.keys() & {"release_lags", "units"}:
            session.flush()
            queue_refits_for(session, [name])
