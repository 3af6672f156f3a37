"""Rewrite stored JSON inside a migration. Released migrations call this, so it must not change."""

from collections.abc import Callable
from typing import Any

import orjson
import sqlalchemy as sa
from alembic import op

_HOLDING_SPECS = {
    "jobs": ("id",),
    "model_versions": ("model_id", "version"),
    "pinned_records": ("job_id", "model"),
}


def update(table: str, key: dict[str, Any], **values: Any) -> None:
    """Set columns of the row with that key. A dict or a list is stored as JSON."""
    cells = {
        n: orjson.dumps(v).decode() if isinstance(v, dict | list) else v for n, v in values.items()
    }
    rows = sa.table(table, *map(sa.column, [*key, *values]))
    op.get_bind().execute(sa.update(rows).filter_by(**key).values(cells))


def rewrite_specs(analysis: str, change: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    """Apply `change` to every spec of the analysis that may be run again.

    A result's provenance is left as it was, since it says what ran.
    """
    for table, keys in _HOLDING_SPECS.items():
        query = sa.text(f"SELECT spec, {', '.join(keys)} FROM {table} WHERE analysis = :analysis")
        for text, *key in op.get_bind().execute(query, {"analysis": analysis}).all():
            if (spec := change(orjson.loads(text))) != orjson.loads(text):
                update(table, dict(zip(keys, key, strict=True)), spec=spec)
